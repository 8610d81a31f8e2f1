from contextlib import closing
from importlib.resources import files
from pathlib import Path

import pytest
from unicorn_systems.sqlite import workload

from experiments.ready_systems import PLANTED
from unicorn.campaign.adapters import open_adapter
from unicorn.query.loader import load_query

DEMO = Path(str(files("unicorn_systems.sqlite") / "demo.yaml"))
QUERIES = Path(__file__).parents[2] / "queries"
EXAMPLES = sorted(path for path in QUERIES.glob("*.yaml") if path.stem not in PLANTED)  # those are in test_ready.py
assert EXAMPLES


@pytest.mark.parametrize("turn", range(4))
@pytest.mark.slow
def test_every_value_works_and_the_phases_add_up(turn):
    query = load_query(DEMO)
    options = query.space.options
    assert len(options) >= 8
    assert max(len(option.values) for option in options.values()) <= 4
    config = {name: option.values[turn % len(option.values)] for name, option in options.items()}
    with closing(open_adapter(query)) as adapter:
        outcome = adapter.measure(config)
    assert (outcome.status, outcome.detail) == ("ok", "")
    times = [outcome.readings[event] for event in query.events if query.units.get(event) == "ms"]
    assert sum(times) == pytest.approx(outcome.readings["latency"], 1e-12)


def stock_settings():
    return {name: str(value) for name, value in load_query(DEMO).configurations["stock"].items()}


def test_sqlite_s_own_counts_follow_the_settings(tmp_path_factory, monkeypatch):
    monkeypatch.setattr(workload, "CUSTOMER_LOOKUPS", 5)

    def run(**changes):
        return workload.run(str(tmp_path_factory.mktemp("db")), stock_settings() | changes, workload.OrderBook())

    stock, careless = run(), run(synchronous="off", index="none", cache_kib="256")
    commits = 1 + workload.ORDERS // 4000
    assert stock["syncs"] == 3 * commits  # the journal twice, and then the database
    assert (stock["cache_misses"], stock["rows_scanned"], stock["sync_time"] > 0) == (0, 0, True)
    assert (careless["syncs"], careless["sync_time"], careless["rows_scanned"]) == (0, 0, workload.ORDERS - 1)
    assert careless["cache_misses"] > 1000


def test_wrong_rows_fail_the_run(tmp_path):
    book = workload.OrderBook()
    book.orders.append((workload.ORDERS, 0, 0, 100, "never loaded"))
    with pytest.raises(SystemExit, match="lookup phase returned wrong rows"):
        workload.run(str(tmp_path), stock_settings(), book)


def test_a_setting_that_sqlite_ignores_fails_the_run(tmp_path):
    with pytest.raises(SystemExit, match="did not accept page_size"):
        workload.connect(str(tmp_path), stock_settings() | {"page_size": "1000"})


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.name)
@pytest.mark.slow
def test_each_example_can_be_measured(path):
    query = load_query(path)
    with closing(open_adapter(query)) as adapter:
        outcomes = [adapter.measure(config) for config in query.configurations.values()]
    assert {(outcome.status, outcome.detail) for outcome in outcomes} == {("ok", "")}
