"""A table's bytes as text."""

import random

from unicorn.data.tables import limits
from unicorn.data.tables.files import TableFile
from unicorn.data.tables.reading import read_table


def test_valid_utf_8_is_never_taken_for_another_encoding(tmp_path):
    rng, path = random.Random(0), tmp_path / "runs.csv"
    for _ in range(300):
        text = rng.choice(["", "x,y\n1,"]) + "".join(rng.choices("a,1 \nµéÑ€→✅ж日§±\xa0", k=rng.randrange(1, 12)))
        path.write_bytes(text.encode())
        with TableFile(path).open_text() as stream:
            assert stream.read() == text


def test_colour_codes_do_not_make_a_table_utf_16(tmp_path):
    for end in ("", "\n"):
        (tmp_path / "runs.csv").write_text("bench,ns\n" + "\x1b[32mencode\x1b[0m,257.8\n" * 6 + end)
        assert read_table(tmp_path / "runs.csv").words(0).texts.to_pylist() == ["encode"]


def test_a_long_line_is_not_cut_within_a_character(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "LONGEST_LINE", 50)
    for start in ("", "a", "ab"):
        (tmp_path / "runs.json").write_text(text := start + "€" * 100, encoding="utf-8")
        with TableFile(tmp_path / "runs.json").open_text() as stream:
            assert stream.read() == text
