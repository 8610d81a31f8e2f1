"""A ready system in a folder of one's own, under one's own command."""

import shutil
from contextlib import closing

import pytest

from unicorn.campaign.adapters import open_adapter
from unicorn.errors import InputError
from unicorn.query.loader import load_query
from unicorn.store.store import Store

READY = r"""
system:
  service:
    start: sh serve.sh {service_dir} {size}
    ready: test -f {service_dir}/up
    stop: rm {service_dir}/up
    stats: cat {service_dir}/up
    gauges: {served_size: 'size (\d+)'}
  command: "true {depth}"
  check: "false"
options: {size: [1, 2], depth: [4, 8]}
events: [served_size]
reports: [latency]
objectives: {latency: minimize}
own_command:
  system:
    service: {fresh: true}
    command: env STORE={service_dir} {command}
  objectives: {wall_time: minimize, latency: minimize, rate: maximize}
"""


@pytest.fixture
def project(tmp_path):
    (tmp_path / "ours").mkdir()
    (tmp_path / "ours/system.yaml").write_text(READY)
    (tmp_path / "ours/serve.sh").write_text('echo >>"$1/starts"; echo "size $2" >"$1/up"; exec sleep 600')
    (tmp_path / "load.sh").write_text('echo "rows $(wc -l <"$STORE/rows") starts $(wc -l <"$STORE/starts")"')

    def loaded(text):
        (tmp_path / "query.yaml").write_text(text)
        return load_query(tmp_path / "query.yaml")

    return loaded


def test_the_users_command_runs_in_their_folder_on_data_that_was_loaded_once(project):
    query = project(r"""
system:
  use: ./ours
  setup: sh -c 'test -f load.sh && cat "$1/up" >>"$1/rows"' sh {service_dir}
  command: sh load.sh
  metrics: {rows: 'rows (\d+)', starts: 'starts (\d+)'}
ask: minimize rows""")
    assert list(query.space.options) == ["size"]  # depth was the ready load's
    assert (query.objectives, query.events) == ({"rows": "minimize"}, ("served_size", "starts"))
    with closing(open_adapter(query)) as adapter:
        runs = [adapter.measure({"size": size}).readings for size in (2, 2)]
    assert [(run["rows"], run["starts"], run["served_size"]) for run in runs] == [(1, 2, 2), (1, 3, 2)]


@pytest.mark.parametrize(
    ("ask", "objectives"),
    [("rank causes of rate", {"rate": "maximize"}), ("why failures", {"wall_time": "minimize"})],
)
def test_only_the_objectives_that_are_asked_about_are_needed(project, ask, objectives):
    query = project(f"system: {{use: ./ours, command: 'load {{depth}}'}}\nask: {ask}")
    assert (query.objectives, list(query.space.options)) == (objectives, ["size", "depth"])


@pytest.mark.parametrize(
    ("system", "message"),
    [
        ("use: ./ours, setup: make", "`setup` belongs to a load of your own"),
        ("use: ./ours, command: 'load > out'", "no shell runs this command"),
        ("use: ./ours, comand: load", "Did you mean 'command'?"),
        ("use: ./theirs", "theirs/system.yaml: cannot be read"),
        ("use: ours/system.yaml", "name the folder"),
        ("use: ours", "written as ./NAME"),
        ("use: zstd, command: load", "takes no other"),
    ],
)
def test_a_bad_use_is_refused(project, system, message):
    with pytest.raises(InputError, match="yaml:1: ") as caught:
        project(f"system: {{{system}}}")
    assert message in str(caught.value)


def test_a_system_without_a_load_asks_for_one(project, tmp_path):
    (tmp_path / "ours/system.yaml").write_text(READY.replace('  command: "true {depth}"\n', ""))
    with pytest.raises(InputError, match="Add your `command`"):
        project("system: {use: ./ours}")


def test_a_campaign_outlives_its_ready_folder(project, tmp_path):
    query = project("system: {use: ./ours}\nask: minimize latency")
    Store.open(tmp_path / "out", query).close()
    shutil.rmtree(tmp_path / "ours")
    assert Store.read(tmp_path / "out").query().space == query.space
