import csv
import io
from pathlib import Path

import pytest

from unicorn.measure.adapter import Outcome
from unicorn.query.space import Choice, Space
from unicorn.query.spec import Query
from unicorn.query.systems import CommandSystem
from unicorn.store.export import write_csv
from unicorn.store.trial import Trial


def export(option, *outcomes):
    query = Query(CommandSystem(Path(), ("true",)), Space({option.name: option}), {"latency": "minimize"})
    trials = [Trial(number, {option.name: option.default}, outcome) for number, outcome in enumerate(outcomes, 1)]
    stream = io.StringIO(newline="")
    write_csv(query, trials, stream)
    stream.seek(0)
    return list(csv.reader(stream))


def test_status_options_and_readings_come_first():
    rows = export(
        Choice("version", (3.1,), 3.1, spellings={3.1: "3.10"}),
        Outcome("ok", {"misses": 1000.0, "latency": 0.1 + 0.2}),
        Outcome("failed", {"drift": -1e-7}, "It broke.\nTraceback"),
    )
    assert [row[:6] for row in rows] == [
        ["status", "version", "latency", "misses", "drift", "trial"],
        ["ok", "3.10", "0.30000000000000004", "1000", "", "1"],
        ["failed", "3.10", "", "", "-1e-07", "2"],
    ]
    assert rows[2][-1] == "It broke."


def test_an_empty_campaign_has_a_header():
    assert [row[:3] for row in export(Choice("x", (1,), 1))] == [["status", "x", "latency"]]


def test_columns_never_share_a_name():
    header, row = export(Choice("purpose", ("mine",), "mine"), Outcome("ok", {"trial": 7, "trial_": 8, "status": 200}))
    cells = dict(zip(header, row, strict=True))
    assert len(cells) == len(header)
    expected = {"status": "ok", "purpose": "mine", "trial": "7", "trial_": "8", "status_": "200", "trial__": "1"}
    assert cells.items() >= expected.items()


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-O2", "@SUM(A1)", " =1", "\t1", "\r=1", "-1+1"])
def test_a_formula_stays_text(text):
    header, row = export(Choice(text, (text,), text), Outcome("ok"))
    assert header[1] == row[1] == f"'{text}"


@pytest.mark.parametrize("value", [-5, -0.5, "a,b", 'say "hi"', "a\r=1", "a\nb", "<script>"])
def test_other_values_are_unchanged(value):
    _, row = export(Choice("x", (value,), value), Outcome("ok"))
    assert row[1] == str(value)
