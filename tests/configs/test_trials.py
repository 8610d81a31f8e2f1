"""A query with two configuration files: its options, what each trial is given, and what stays secret."""

import json
import stat
from contextlib import closing

import numpy as np
import pytest

from unicorn.campaign.adapters import open_adapter
from unicorn.data.encoding import Encoding
from unicorn.errors import InputError
from unicorn.measure import config_file
from unicorn.query.loader import load_query, parse_query
from unicorn.query.masking import mask_for
from unicorn.report.remedy import native_lines
from unicorn.results import Side
from unicorn.store.definition import define


def query_for(folder, bad, good, script='cat "$1"', name="app.conf", more=""):
    for side, text in (("bad", bad), ("good", good)):
        (folder / side).mkdir(exist_ok=True)
        (folder / side / name).write_text(text)
    (folder / "query.yaml").write_text(
        f"system:\n  config: {{good: good/{name}, bad: bad/{name}}}\n"
        f"  command: {json.dumps(['sh', '-c', script, 'sh', '{config}'])}\nobjectives: {{wall_time: minimize}}\n{more}"
    )
    return load_query(folder / "query.yaml")


def values(query):
    return {name: option.values for name, option in query.space.options.items()}


def test_each_difference_is_an_option_also_once_the_files_are_gone(tmp_path):
    query = query_for(tmp_path, "n = 1\nx = 1\nstatus = a\nwall_time = 1\n", "n = 8\nx = 1.0\nstatus = b\nnew = true\n")
    assert values(query) == {
        "n": (1, 8),
        "x": ("1", "1.0"),
        "config.status": ("a", "b"),
        "config.wall_time": (1, "(unset)"),
        "new": ("(unset)", True),
    }
    stored = parse_query(query.text, tmp_path / "elsewhere" / "query.yaml")
    assert (stored.space, stored.configurations, stored.budget) == (query.space, query.configurations, query.budget)


@pytest.mark.parametrize(
    "pair", [("64MB", "65536kB"), ("0", "0s"), ("010", "10"), ("true", "1"), ("on", "ON"), ("-1", "1g")]
)
def test_values_that_may_mean_the_same_stay_two_sides(tmp_path, pair):
    query = query_for(tmp_path, *(f"a = {value}\n" for value in pair))
    encoding, sides = Encoding(query.space), [query.configurations[side] for side in ("bad", "good")]
    assert [encoding.config(row) for row in encoding.rows(sides)] == sides
    assert np.ptp(encoding.features(encoding.rows(sides)), axis=0).max() > 0
    assert [len(query.system.config.taken(query.space, side)) for side in sides] == [0, 1]


def test_a_trials_file_has_the_bad_ones_name_and_finds_what_it_includes(tmp_path):
    script = 'cd "${1%/*}" && cat "$1" conf.d/a.conf ../common.conf only-good.conf > "$OLDPWD/${1##*/}" && echo x >"$1"'
    bad = "port = 1 # ours\ninclude ../common.conf\n"
    query = query_for(tmp_path, bad, "include ../common.conf\nport = 2\n", f"port=; {script}; [ -z ${{port}} ]")
    (tmp_path / "bad" / "conf.d").mkdir()
    for name in ("bad/conf.d/a.conf", "common.conf", "good/only-good.conf"):
        (tmp_path / name).write_text(f"{name}\n")
    with closing(open_adapter(query)) as adapter:
        assert adapter.measure(query.configurations["good"]).detail == ""
    assert (tmp_path / "app.conf").read_text().splitlines() == [
        "port = 2 # ours",
        "include ../common.conf",
        "bad/conf.d/a.conf",
        "common.conf",
        "good/only-good.conf",
    ]
    assert (tmp_path / "bad" / "app.conf").read_text() == bad
    assert (tmp_path / "bad" / "conf.d" / "a.conf").exists()


def test_a_private_file_gives_private_trial_files(tmp_path):
    query = query_for(tmp_path, "a = 1\n", "a = 2\n", 'cp -p "$1" copy')
    (tmp_path / "good" / "app.conf").chmod(0o600)
    with closing(open_adapter(query)) as adapter:
        adapter.measure(query.configurations["bad"])
    assert stat.S_IMODE((tmp_path / "copy").stat().st_mode) == 0o600


def test_a_mixture_that_hangs_counts_as_one_that_does_not_start(tmp_path, monkeypatch):
    monkeypatch.setattr(config_file, "LEAST_HUNG_S", 0.2)
    query = query_for(tmp_path, "a = 1\nb = 1\n", "a = 2\nb = 2\n", '[ $(grep -c 1 "$1") != 1 ] || sleep 600')
    with closing(open_adapter(query)) as adapter:
        outcomes = [adapter.measure({"a": a, "b": b}) for a, b in ((1, 1), (2, 2), (1, 2))]
    assert [outcome.status for outcome in outcomes] == ["ok", "ok", "failed"]


@pytest.mark.parametrize(
    ("name", "template"),
    [
        ("redis.conf", "requirepass @\nn #\nuser default on >@x ~*\n"),
        ("postgresql.conf", "n = #\nprimary_conninfo = 'host=db password=@'\n"),
        (".env", "n=#\nDATABASE_URL=postgres://app:@@db/x?pool=#\nAPI_TOKEN=@\n"),
        ("app.yaml", "n: #\nenv:\n- name: DB_PASSWORD\n  value: @\npasswords: {a: 1}\ndb:\n  pass: @x\n"),
        ("app.json", '{"n": #, "clients": [{"api_key": "@"}, #]}'),
        ("app.toml", 'n = #\n[db]\npassword = "@"\n'),
        ("app.args", "--n # --password @\n"),
        ("app.xml", "<n>#</n>\n<password>@</password>\n"),
    ],
)
@pytest.mark.parametrize("secrets", [("swordfish", "marlinspike"), ("Tr0ub4dor", "Tr0ub4dor")])
def test_no_secret_is_in_an_option_the_store_the_output_or_the_fix(tmp_path, name, template, secrets):
    texts = (template.replace("@@", "@\0").replace("@", secret).replace("\0", "@") for secret in secrets)
    query = query_for(tmp_path, *(text.replace("#", str(n)) for n, text in enumerate(texts)), name=name)
    bad, good = (Side(configuration=query.configurations[side], readings={}) for side in ("bad", "good"))
    [(_, patch)] = native_lines(query, bad, good, is_shared=True)
    assert any(line.startswith("+") and "1" in line for line in patch)
    shown = [query.text, json.dumps(define(query)), *patch, mask_for(query)(f"refused {' and '.join(secrets)}")]
    assert not [text for text in shown for secret in secrets if secret in text]


def test_a_weak_password_does_not_hide_a_key_of_the_same_name(tmp_path):
    query = query_for(tmp_path, *(f"[postgres]\npassword = postgres\npool = {size}\n" for size in (1, 8)))
    assert values(query) == {"postgres.pool": (1, 8)}


@pytest.mark.parametrize(
    ("good", "more", "words"),
    [
        ("# moved\nb = '64MB'\na=1", "", "have the same settings"),
        ("a = 2\0", "", "not text"),
        ("a = 2\n", "options: {a: [1, 2]}", "cannot go with `config`"),
        ("".join(f"k{n} = 1\n" for n in range(1001)), "", "the limit is 1,000"),
    ],
    ids=["same", "binary", "options", "many"],
)
def test_bad_input_is_refused(tmp_path, good, more, words):
    with pytest.raises(InputError, match=words):
        query_for(tmp_path, "a = 1\nb = 64MB\n", good, more=more)
