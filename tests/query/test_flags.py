"""Options whose values are any number of arguments."""

import json
from contextlib import closing

import pytest
from query.writing import query, refusal

from unicorn.campaign.adapters import open_adapter
from unicorn.data.encoding import Encoding
from unicorn.data.tables.options import option_codes
from unicorn.data.tables.reading import read_table
from unicorn.drafts.command import Flags, draft_command
from unicorn.errors import InputError
from unicorn.measure.adapter import Outcome
from unicorn.query.filling import Filling
from unicorn.query.loader import load_query, parse_query
from unicorn.query.masking import mask_for
from unicorn.report.notation import Notation
from unicorn.report.remedy import native_lines
from unicorn.results import Side
from unicorn.store.export import write_csv
from unicorn.store.store import Store
from unicorn.store.trial import Trial

OPTIONS = """
  fast: {flag: --fast}
  gc: {flags: {none: , serial: -XX:+UseSerialGC, parallel: -XX:+UseParallelGC -XX:ParallelGCThreads=2}}
  heap: [[], 64m, 1g]
  odd: [[], ["a; touch x", "$(touch y)", "it's {fast}", "", "*"]]
  plain: ["", -a -b]"""
ODD = ["a; touch x", "$(touch y)", "it's {fast}", "", "*"]
PARALLEL = ["-XX:+UseParallelGC", "-XX:ParallelGCThreads=2"]
SPACE = query(options=OPTIONS).space
EVERY = {"fast": True, "gc": "parallel", "heap": "1g", "odd": SPACE.options["odd"].values[1], "plain": "-a -b"}


def loaded(folder, system, options=OPTIONS, more=""):
    text = f"system: {json.dumps(system)}\noptions: {options}\nobjectives: {{wall_time: minimize}}\n{more}"
    (folder / "query.yaml").write_text(text)
    return load_query(folder / "query.yaml")


def received(folder, system, configs):
    (folder / "show").write_text('printf "%s\\n" "$#" "$@" "${OPTS-unset}" >seen')
    with closing(open_adapter(loaded(folder, system))) as adapter:
        for config in configs:
            assert adapter.measure(SPACE.complete(config)).status == "ok"
            yield (folder / "seen").read_text().splitlines()[1:]


@pytest.mark.parametrize(
    "system",
    [
        {"command": "sh show {fast} {gc} -Xmx{heap} {odd} end"},
        {"command": ["sh", "show", "{fast}", "{gc}", "-Xmx{heap}", "{odd}", "end"]},
        {"command": ["sh", "-c", "sh show {fast} {gc} -Xmx{heap} {odd} end | cat"]},
        {"command": ["sh", "-c", 'sh show "$@"', "sh", "{fast}", "{gc}", "-Xmx{heap}", "{odd}", "end"]},
        {"command": "sh {trial_dir}/job", "files": {"job": "sh show {fast} {gc} -Xmx{heap} {odd} end\n"}},
        {"command": "sh show {fast} {gc} -Xmx{heap} {odd} end", "prefix": "env"},
    ],
)
def test_flags_arrive_as_they_are_written_or_not_at_all(tmp_path, system):
    absent, present = received(tmp_path, system, [{}, EVERY])
    assert absent == ["end", "unset"]
    assert present == ["--fast", *PARALLEL, "-Xmx1g", *ODD, "end", "unset"]
    assert not {"x", "y"} & {path.name for path in tmp_path.iterdir()}


def test_a_plain_value_is_always_one_argument_and_a_variable_may_be_absent(tmp_path):
    system = {"command": "sh show {plain}", "env": {"OPTS": "{fast} -Xmx{heap} {gc}"}}
    assert list(received(tmp_path, system, [{}, {"heap": "64m"}, EVERY])) == [
        ["", "unset"],
        ["", "-Xmx64m"],
        ["-a -b", " ".join(["--fast", "-Xmx1g", *PARALLEL])],
    ]


def test_a_failure_points_out_a_plain_value_that_looks_like_flags(tmp_path):
    with closing(open_adapter(loaded(tmp_path, {"command": "false {plain} {gc}"}))) as adapter:
        empty, several = (adapter.measure(SPACE.complete(config)).detail for config in ({}, EVERY))
    assert "{plain} passed an empty argument" in empty
    assert "{plain} passed '-a -b' as one argument" in several


def test_an_absent_flag_takes_nothing_else_from_a_file():
    template = '    {fast} a\nOPTS="-Xmx{heap} -server {gc}"\nsize = {heap}\nx{fast}y --size={heap}b;\n'
    assert Filling(SPACE.options, SPACE.complete({})).text(template) == '    a\nOPTS="-server "\nsize =\nxy ;\n'


def test_a_server_restarts_with_its_flags(tmp_path):
    (tmp_path / "serve").write_text('echo "$#" >up; exec sleep 60')
    service = {"start": "sh serve {fast} {gc}", "ready": "test -s up", "stop": "rm up"}
    system = {"service": service, "command": "cat up", "metrics": {"count": r"(\d+)"}}
    with closing(open_adapter(loaded(tmp_path, system))) as adapter:
        assert [adapter.measure(SPACE.complete(config)).readings["count"] for config in ({}, EVERY)] == [0, 3]


def test_flags_are_named_in_configurations_conditions_and_questions():
    parsed = query(
        options=OPTIONS,
        constraints="[not fast or gc != serial, heap != absent or not heap > 64m]",
        configurations="{a: {fast: on, gc: [-XX:+UseParallelGC, -XX:ParallelGCThreads=2], heap: 1024m}, b: {gc: []}}",
        ask="""['what if fast = off and heap = absent and gc = "-XX:+UseSerialGC" at a']""",
    )
    assert parsed.configurations["a"] == SPACE.complete({"fast": True, "gc": "parallel", "heap": "1g"})
    assert parsed.configurations["b"]["gc"] == "none"
    assert parsed.questions[0].interventions == {"fast": False, "heap": "", "gc": "serial"}
    assert not parsed.space.allows(SPACE.complete({"fast": True, "gc": "serial"}))
    shown = [Notation.of(query=parsed).setting(name, SPACE.complete({})[name]) for name in ("fast", "gc", "heap")]
    assert shown == ["off", "none", "absent"]


@pytest.mark.parametrize(
    ("domain", "message"),
    [
        ("{flag: ''}", "such as --fast"),
        ("{flag: -a, values: [1]}", "cannot stand beside `values`"),
        ("{flags: -a}", "write `flag`"),
        ("{flags: []}", "empty"),
        ("{flags: [-a, [-a]]}", "listed twice"),
        ('{flag: "-a \'b"}', "no closing quotation"),
        ("[[-a, [-b]]]", "expected text"),
    ],
)
def test_bad_flags_are_refused(domain, message):
    assert message in refusal(options=f"\n  x: {domain}")


@pytest.mark.parametrize(
    ("system", "message"),
    [
        ({"command": ["sh", "-c", 'java $1 "$2"', "sh", "{gc}", "{plain}"]}, r"\$2 would not always"),
        ({"command": ["sh", "-c", 'echo "{odd}"']}, "quotes of its own"),
        ({"command": "sh job", "files": {"job": "A='{odd}'"}}, "quotes of its own"),
        ({"command": "{gc} -Xmx{heap}"}, "is empty"),
        ({"command": "true", "settings": {"gc": {"file": "x"}}}, "takes one value"),
        ({"command": "java {gc} {plain} | tail"}, r"""sh -c 'java \{gc\} "\$1" \| tail' sh \{plain\}"""),
    ],
)
def test_a_place_that_flags_would_not_survive_is_refused(tmp_path, system, message):
    with pytest.raises(InputError, match=message):
        loaded(tmp_path, system)


def applied(parsed, before, after):
    sides = (Side(configuration=parsed.space.complete(config), readings={}) for config in (before, after))
    return [line for _, lines in native_lines(parsed, *sides) for line in lines]


def test_a_fix_is_written_as_the_command_takes_it(tmp_path):
    parsed = loaded(tmp_path, {"command": "java {gc} -Xmx{heap} Main", "env": {"FAST": "{fast}"}})
    assert applied(parsed, {}, EVERY)[:2] == ["export FAST=--fast", f"java {' '.join(PARALLEL)} -Xmx1g Main"]
    assert applied(parsed, EVERY, {}) == ["unset FAST", "java Main", "odd: absent", "plain: ''"]


def test_a_credential_among_flags_is_masked(tmp_path):
    parsed = loaded(tmp_path, {"command": "app {login}"}, "{login: {flag: --password k8Jq2xw9Lm}}")
    assert "k8Jq2xw9Lm" not in str([applied(parsed, {}, {"login": True}), mask_for(parsed)("no k8Jq2xw9Lm here")])


def test_tune_takes_flags(tmp_path):
    flags = Flags(start=["fast=on", "gc=-a -b,c"], flags=["fast=--fast", "gc=", "gc=-a -b,c"])
    parsed = parse_query(draft_command("app {fast} {gc}", flags), tmp_path / "tune.yaml")
    current, defaults = (Filling(parsed.space.options, parsed.configurations[name]) for name in ("current", "defaults"))
    assert current.arguments(parsed.system.command) == ["app", "--fast", "-a", "-b,c"]
    assert defaults.arguments(parsed.system.command) == ["app"]


def test_a_campaign_resumes_with_more_flags_but_not_with_other_flags_under_a_measured_name(tmp_path):
    def resume(flags):
        parsed = loaded(tmp_path, {"command": "true {gc}"}, f"{{gc: {flags}}}")
        with closing(Store.open(tmp_path / "out", parsed)) as store:
            store.add(
                Trial(len(store.trials()) + 1, {"gc": "one"}, Outcome("ok", {"wall_time": 1.0}), "explore", "", 0, 0)
            )
            return len(store.trials())

    assert [resume("{flags: {one: -a, two: -b}}"), resume("{flags: {one: -a, two: -c, three: -d}}")] == [1, 2]
    for flags in ("{flags: {one: -a -e}}", "[one, two]"):
        with pytest.raises(InputError, match=r'- gc: \["-a"\]'):
            resume(flags)


def test_exported_flags_and_sizes_read_back_as_a_table(tmp_path):
    parsed = loaded(tmp_path, {"command": "true"}, "{gc: {flags: ['', -a, -a -b]}, x: {flag: -x}, heap: [[], 1m, 1g]}")
    configs = [{"gc": "", "x": True, "heap": "1g"}, {"gc": "-a -b", "x": False, "heap": ""}]
    with (tmp_path / "runs.csv").open("w") as stream:
        write_csv(parsed, [Trial(1, config, Outcome("ok", {"wall_time": 1.0})) for config in configs], stream)
    (tmp_path / "runs.csv").write_text((tmp_path / "runs.csv").read_text().replace("1g", "1024m"))
    table, encoding = read_table(tmp_path / "runs.csv", [*parsed.space.options]), Encoding(parsed.space)
    codes = [option_codes(option, table, table.find(name)).tolist() for name, option in parsed.space.options.items()]
    assert codes == encoding.rows(configs).T.tolist()
