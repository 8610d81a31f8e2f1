"""The user's own load on the real servers, with the settings that those list."""

from contextlib import closing

import pytest
from cli.running import unicorn as command_line
from installed import require

import unicorn
from unicorn.campaign.adapters import open_adapter
from unicorn.errors import InputError

SORT = "SELECT count(*) FROM (SELECT * FROM orders ORDER BY note OFFSET 0) AS sorted;"
ORDERS = "CREATE TABLE orders AS SELECT id, repeat(md5(id::text), 60) AS note FROM generate_series(1, 4000) AS id;"


@pytest.fixture
def written(tmp_path):
    def write(name, text):
        require(name)
        (tmp_path / "orders.sql").write_text(ORDERS)
        (tmp_path / "sort.sql").write_text(SORT)
        (tmp_path / "query.yaml").write_text(text)
        return tmp_path / "query.yaml"

    return write


def measured(path, *changes):
    query = unicorn.check(path)
    with closing(open_adapter(query)) as adapter:
        return [adapter.measure(query.space.complete(each)) for each in changes]


def test_every_trial_of_redis_starts_from_the_data_that_was_loaded(written):
    query = r"""
system:
  use: redis
  setup: redis-cli RPUSH queue a b c
  command: sh -c 'echo length $(redis-cli LLEN queue) $(redis-cli CONFIG GET maxmemory);
    redis-benchmark -q -n 500 rpush queue x'
  metrics: {length: 'length (\d+)', limit: 'maxmemory (\d+)', printed: 'x: ([\d.]+) requests per second'}
options: {maxmemory: [64mb, 1gb], appendonly: }
ask: minimize latency_p99"""
    outcomes = measured(written("redis", query), {}, {"appendonly": "yes", "maxmemory": "1gb"}, {})
    assert [(each.readings["length"], each.readings["limit"]) for each in outcomes] == [
        (3, 2**26),
        (3, 2**30),
        (3, 2**26),
    ]
    readings = outcomes[0].readings
    assert readings["throughput"] == pytest.approx(readings["printed"])
    assert 0 < readings["latency_p50"] <= readings["latency_p95"] <= readings["latency_p99"]
    assert 0 < readings["command_time"] < 1000 * readings["latency"]


@pytest.mark.parametrize("name", ["redis", pytest.param("postgresql", marks=pytest.mark.slow)])
def test_a_load_that_never_reaches_the_server_fails(written, name):
    [outcome] = measured(written(name, f"system: {{use: {name}, command: 'true'}}"), {})
    assert outcome.status == "failed"
    assert "never reached the scratch server" in outcome.detail


def test_a_named_setting_takes_the_servers_values_and_keeps_its_guarantee(written):
    text = """
system: {use: redis}
options: [maxmemory-policy, lazyfree-lazy-expire, zset-max-listpack-entries, maxmemory]
configurations: {capped: {maxmemory: 1gb}}"""
    query = unicorn.check(written("redis", text))
    options = query.space.options
    assert (options["maxmemory-policy"].default, len(options["maxmemory-policy"].values)) == ("noeviction", 8)
    assert options["lazyfree-lazy-expire"].values == ("no", "yes")
    assert options["zset-max-listpack-entries"].values == (8, 32, 128, 512, 2048)
    assert options["maxmemory"].values == (0, "1gb")
    assert not next(g for g in query.guarantees if g.option == "maxmemory-policy").keeps("noeviction", "allkeys-lru")


def slow(*case):
    return pytest.param(*case, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("redis", "[maxmemory_policy]", "Did you mean 'maxmemory-policy'?"),
        ("redis", "{io_threads: [1, 500]}", "refuses '500': argument must be between 1 and 128"),
        ("redis", "{maxmemory-policy: [noeviction, lru]}", "one of the following: volatile-lru"),
        ("redis", "[maxmemory]", "list the values to try"),
        ("redis", "{port: [1, 2]}", "needs its own 'port'"),
        ("redis", "[io_threads, io-threads]", "'io_threads' sets this too"),
        ("postgresql", "{work_mem: 1kB..4MB}", "1 kB is outside the valid range"),
        slow("postgresql", "[random_pagecost]", "Did you mean 'random_page_cost'?"),
        slow("postgresql", "{huge_pages: [off, maybe]}", "Available values: off, on, try"),
    ],
)
def test_what_the_server_does_not_take_is_refused_before_anything_runs(written, tmp_path, name, options, message):
    with pytest.raises(InputError, match="yaml:2: options") as caught:
        unicorn.run(written(name, f"system: {{use: {name}}}\noptions: {options}"), tmp_path / "out")
    assert message in str(caught.value)
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_postgresql_times_any_client_wherever_the_environment_points(written, monkeypatch, tmp_path):
    monkeypatch.setenv("PGHOSTADDR", "not an address")
    monkeypatch.setenv("PGSERVICE", "other")
    monkeypatch.setenv("PGSERVICEFILE", str(tmp_path / "services"))
    (tmp_path / "services").write_text(f"[other]\nhost={tmp_path}\n")
    query = """
system:
  use: postgresql
  setup: sh -c 'createdb shop && psql -U postgres -f orders.sql shop'
  command: psql -h 127.0.0.1 -c 'SELECT 1' -c 'SELECT pg_sleep(0.2)' -c 'SELECT 1' -c 'SELECT 1' -f sort.sql shop
options: {work_mem: 64kB..64MB, fsync: [off, on], shared_buffers: }
ask: minimize latency_p99"""
    path = written("postgresql", query)
    options = unicorn.check(path).space.options
    assert (options["work_mem"].default, options["fsync"].default) == ("4MB", "on")
    assert options["shared_buffers"].values == ("8MB", "32MB", "128MB", "512MB", "2GB")
    tight, roomy = (each.readings for each in measured(path, {"work_mem": "64kB"}, {"work_mem": "64MB"}))
    assert roomy["latency_p50"] < roomy["latency"] < roomy["latency_p99"] >= 200
    assert tight["temp_bytes"] > roomy["temp_bytes"] == 0


@pytest.mark.slow
def test_nginx_serves_the_users_files(written):
    query = """
system:
  use: nginx
  setup: install -m 644 sort.sql ${NGINX_ROOT}
  command: wrk -t1 -c2 -d1 --latency ${NGINX_URL}/sort.sql
  metrics: {errors: 'Non-2xx.*: (\\d+)'}
ask: minimize latency_p99"""
    [outcome] = measured(written("nginx", query), {})
    assert (outcome.detail, outcome.readings.get("errors")) == ("", None)
    assert min(outcome.readings[name] for name in ("throughput", "latency", "latency_p50", "worker_time")) > 0


REDIS = """\
system:
  use: redis
  setup: redis-benchmark -n 12000 -r 4000 -P 16 hset users __rand_int__ x
  command: redis-benchmark -q -n 10000 -r 4000 -P 8 hget users __rand_int__
options: [hash-max-listpack-entries, hz, lazyfree-lazy-expire, maxmemory-samples]
configurations: {today: {hash-max-listpack-entries: 8192, hz: 100, lazyfree-lazy-expire: yes, maxmemory-samples: 10}}
budget: 30
ask: fix today so that throughput improves by 150%
"""
POSTGRESQL = """\
system:
  use: postgresql
  setup: psql -f orders.sql
  command: pgbench -n -t 10 -f sort.sql -f commit.sql@5 --random-seed 1
options: {commit_delay: [0, 100000], commit_siblings: [0], random_page_cost: , jit: , work_mem: 16MB..1GB}
configurations: {today: {commit_delay: 100000, random_page_cost: 1.1, jit: off, work_mem: 64MB}}
budget: 24
ask: fix today so that latency_p50 improves by 70%
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "query", "planted", "line"),
    [
        ("redis", REDIS, "hash-max-listpack-entries", "hash-max-listpack-entries "),
        ("postgresql", POSTGRESQL, "commit_delay", "commit_delay = 0"),
    ],
    ids=["redis", "postgresql"],
)
def test_ten_lines_undo_the_planted_fault_under_the_users_load(written, tmp_path, name, query, planted, line):
    assert len(query.splitlines()) <= 10
    (tmp_path / "commit.sql").write_text("UPDATE orders SET id = id WHERE id = 1;")
    ran = command_line(tmp_path, "run", str(written(name, query)), "--out", "out")
    print(ran.stdout)
    assert ran.returncode == 0, ran.stderr
    [answer] = unicorn.load(tmp_path / "out").answers
    assert (answer.fixed, list(answer.changes)) == (True, [planted])
    assert line in command_line(tmp_path, "apply", "out").stdout
