"""Flags on a real JVM, with the ready system and without."""

import re
import shutil
from contextlib import closing
from pathlib import Path

import pytest

import unicorn
from unicorn.campaign.adapters import open_adapter
from unicorn.drafts.ready import draft_ready
from unicorn.errors import InputError
from unicorn.query.loader import load_query, parse_query

FAULTS = Path(__file__).parents[2] / "experiments" / "programs" / "faults"
needs_java = pytest.mark.skipif(not shutil.which("javac"), reason="this machine lacks a JDK")

BY_HAND = """\
system:
  setup: javac -d {trial_dir}/.. Sessions.java
  command: java -Xmx{heap} {collector} {pretouch} -cp {trial_dir}/.. Sessions
options:
  heap: 20m..1g
  collector: {flags: {serial: -XX:+UseSerialGC, parallel: -XX:+UseParallelGC -XX:ParallelGCThreads=2}}
  pretouch: {flag: -XX:+AlwaysPreTouch}
objectives: {wall_time: minimize}
configurations: {slow: {heap: 20m}, fast: {heap: 256m, collector: parallel, pretouch: on}}
ask: why wall_time at slow versus fast
"""
READY = """\
system:
  use: jvm
  setup: javac -d {trial_dir}/.. Sessions.java
  command: java -Xmx1g -XX:+UseG1GC -cp {trial_dir}/.. Sessions
options: {heap: 20m..1g, collector: [serial, parallel], pretouch: }
budget: 25
ask: fix stock so that wall_time improves by 50%
"""


def written(folder, text):
    shutil.copy(FAULTS / "Sessions.java", folder)
    (folder / "query.yaml").write_text(text)
    return folder / "query.yaml"


@needs_java
def test_every_ready_flag_reaches_the_jvm_and_wins_over_the_command(tmp_path):
    command = "sh -c 'java -Xmx300m -XX:+UseG1GC -XX:+PrintFlagsFinal -version >flags'"
    query = load_query(written(tmp_path, f'system: {{use: jvm, command: "{command}"}}\nask: minimize wall_time'))

    def flags(config):
        outcome = adapter.measure(query.space.complete(config))
        assert (outcome.status, outcome.detail) == ("ok", "")
        return dict(re.findall(r"(\w+) += (\S+)", (tmp_path / "flags").read_text()))

    with closing(open_adapter(query)) as adapter:
        stock = flags({})
        first, last = (flags({n: o.values[end] for n, o in query.space.options.items()}) for end in (1, -1))
        parallel = flags({"collector": "parallel"})
    assert [int(each["MaxHeapSize"]) >> 20 for each in (stock, first, last)] == [300, 128, 2048]
    assert (stock["UseG1GC"], first["UseSerialGC"], parallel["UseParallelGC"], last["UseG1GC"]) == ("true",) * 4
    assert (first["TieredStopAtLevel"], last["TieredCompilation"], last["ParallelGCThreads"]) == ("1", "false", "4")
    assert (stock["AlwaysPreTouch"], first["AlwaysPreTouch"], int(last["NewSize"]) >> 20) == ("false", "true", 256)


def test_a_query_selects_among_the_ready_flags(tmp_path):
    space = load_query(written(tmp_path, READY)).space
    assert space.options["collector"].values == ("serial", "parallel")
    assert not parse_query(draft_ready("jvm"), tmp_path / "draft.yaml").configurations["current"]["heap"]
    with pytest.raises(InputError, match="Did you mean 'parallel'"):
        load_query(written(tmp_path, READY.replace("parallel", "paralel")))


@needs_java
@pytest.mark.slow
def test_ten_lines_blame_the_heap(tmp_path):
    cause = unicorn.run(written(tmp_path, BY_HAND), tmp_path / "out").answers[0].root_causes[0]
    assert (cause.option, cause.at, cause.versus) == ("heap", "20m", "256m")


@needs_java
@pytest.mark.slow
def test_the_ready_system_finds_a_heap_that_is_large_enough(tmp_path):
    fix = unicorn.run(written(tmp_path, READY), tmp_path / "out").answers[0]
    assert fix.fixed
    assert list(fix.changes) == ["heap"]
    assert fix.before.configuration["heap"] == "20m"
