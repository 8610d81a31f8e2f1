import os
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from unicorn import suggest
from unicorn.errors import InputError
from unicorn.measure.adapter import Call, Outcome
from unicorn.query.loader import parse_query
from unicorn.query.spec import Budget
from unicorn.store.store import Store
from unicorn.store.trial import Trial

TEXT = """\
system:
  command: bench --level {level} --mode {mode}
  timeout: 5s
options:
  level: [1, 2]
  mode: [fast, safe]
objectives: {wall_time: minimize}
budget: {trials: 10}
ask: [minimize wall_time]
"""
WRITER = """
import itertools, resource, sys
from pathlib import Path
from unicorn.errors import MeasurementError
from unicorn.measure.adapter import Outcome
from unicorn.query.space import Choice, Space
from unicorn.query.systems import CommandSystem
from unicorn.query.spec import Query
from unicorn.store.store import Store
from unicorn.store.trial import Trial

query = Query(CommandSystem(Path(), ("true",)), Space({"x": Choice("x", (1,), 1)}), {})
with Store.open(sys.argv[1], query) as store:
    if sys.argv[2:]:
        resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[2]),) * 2)
    try:
        for number in itertools.count(len(store.trials()) + 1):
            store.add(Trial(number, {"x": 1}, Outcome("ok", {"y": number})))
            print(number, flush=True)
    except MeasurementError as error:
        print(error, file=sys.stderr)
"""
FILLER = """
import shutil, sys
from pathlib import Path
from store.test_store import Store, query, trial
from unicorn.errors import MeasurementError

disk = Path(sys.argv[1])
for free_kib in range(0, 68, 4):
    folder, stored = disk / "out", 1
    with Store.open(folder, query()) as store:
        store.add(trial(1))
    (disk / "ballast").write_bytes(bytes(shutil.disk_usage(disk).free - free_kib * 1024))
    try:
        with Store.open(folder, query()) as store:
            while True:
                store.add(trial(stored + 1))
                stored += 1
    except MeasurementError as error:
        assert "disk" in str(error) and "full" in str(error), error
    (disk / "rest").write_bytes(bytes(shutil.disk_usage(disk).free))
    assert len(Store.read(folder).trials()) == stored
    print(stored)
    shutil.rmtree(folder), (disk / "ballast").unlink(), (disk / "rest").unlink()
"""
READER = "import sys; from unicorn.store.store import Store; print(len(Store.read(sys.argv[1]).trials()))"


def query(old="", new=""):
    assert old in TEXT
    return parse_query(TEXT.replace(old, new), Path("query.yaml"))


def trial(number, status="ok"):
    outcome = Outcome(status, {"wall_time": number / 10})
    return Trial(number, {"level": 2, "mode": "safe"}, outcome, "confirm", "minimize wall_time", 1.7e9, 0.25)


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "out #1? 100%"
    with Store.open(folder, query()) as store:
        store.add(trial(1))
    return folder


def test_a_campaign_resumes_where_it_stopped(folder):
    with Store.open(folder, query()) as store:
        store.add(trial(2, "timeout"))
        assert store.trials() == [trial(1), trial(2, "timeout")]
    assert sorted(path.name for path in folder.iterdir()) == ["campaign.lock", "campaign.sqlite"]


@pytest.mark.parametrize("value", [True, 1, 1.0, "1", 2**70, 0.1 + 0.2, "größe\0"])
def test_values_keep_their_types(folder, value):
    with Store.open(folder, query()) as store:
        store.add(replace(trial(2), config={"level": value, "mode": "fast"}))
    assert repr(Store.read(folder).trials()[1].config["level"]) == repr(value)


def test_the_latest_query_and_the_environment_are_kept(folder):
    Store.open(folder, replace(query("[1, 2]", "[1, 2, 3]"), seed=7, budget=Budget(99, 5.0))).close()
    store = Store.read(folder)
    stored = store.query()
    assert (stored.space.options["level"].values, stored.seed, stored.budget) == ((1, 2, 3), 7, Budget(99, 5.0))
    assert store.environment().keys() == {"host", "cpu", "cores", "memory", "os", "counters", "python", "unicorn"}
    assert store.environment()["host"] == os.uname().nodename


@pytest.mark.parametrize(
    ("old", "new"),
    [("[1, 2]", "[1, 2, 3]"), ("trials: 10", "trials: 99"), ("5s", "1m"), ("[minimize", "[rank causes of")],
)
def test_a_harmless_edit_keeps_history(folder, old, new):
    with Store.open(folder, query(old, new)) as store:
        assert store.trials() == [trial(1)]


def test_an_option_that_never_reached_the_command_may_come_and_go(folder):
    with Store.open(folder, query("options:", "options:\n  decoy: [a, b]")) as store:
        assert store.trials()[0].config == {"decoy": "a", "level": 2, "mode": "safe"}
        store.add(replace(trial(2), config={"decoy": "b", "level": 2, "mode": "safe"}))
    with Store.open(folder, query()) as store:
        assert store.trials() == [trial(1), trial(2)]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("--level", "--depth", r'- command: .*"--level".*\n +\+ command: .*"--depth"'),
        ("timeout: 5s", "env: {LANG: C}", r'\+ env: {"LANG": "\*\*\*"}'),
        ("wall_time", "cpu_time", "did not record the objective `cpu_time`"),
    ],
)
def test_an_edit_that_invalidates_history_is_refused(folder, old, new, message):
    with pytest.raises(InputError, match=message) as refusal:
        Store.open(folder, query(old, new))
    assert "`reuse`" in str(refusal.value)
    assert Store.read(folder).query().text == TEXT
    with Store.open(folder, query()) as store:
        assert store.trials() == [trial(1)]


def test_a_function_cannot_gain_an_option(tmp_path):
    (tmp_path / "f.py").write_text("def f(config): pass")
    text = TEXT.replace("command: bench --level {level} --mode {mode}", "python: f.py:f")
    with Store.open(tmp_path, parse_query(text, tmp_path / "query.yaml")) as store:
        store.add(trial(1))
    with pytest.raises(InputError, match=r'\+ options: \["level", "mode", "threads"\]'):
        Store.open(tmp_path, parse_query(text.replace("options:", "options:\n  threads: [1, 2]"), tmp_path / "q.yaml"))


def test_repairing_a_system_that_never_worked_starts_afresh(tmp_path):
    with Store.open(tmp_path, query("bench", "bnech")) as store:
        store.add(trial(1, "failed"))
    with Store.open(tmp_path, query("bench", "bnech")) as store:
        assert len(store.trials()) == 1
    with Store.open(tmp_path, query()) as store:
        assert store.trials() == []


def test_a_second_campaign_is_refused_and_a_reader_is_not(folder):
    with Store.open(folder, query()) as store:
        with pytest.raises(InputError, match="Another campaign"):
            Store.open(folder, query())
        reader = Store.read(folder)
        store.add(trial(2))
        assert reader.trials() == [trial(1), trial(2)]
        with pytest.raises(ValueError, match="not open for writing"):
            reader.add(trial(3))


def kill_while_writing(folder, after):
    """Return the last trial that the writer saw committed."""
    with subprocess.Popen([sys.executable, "-c", WRITER, folder], stdout=subprocess.PIPE) as writer:
        lines = [writer.stdout.readline() for _ in range(after)]
        writer.kill()
        return int(b"".join([*lines, writer.stdout.read()]).split()[-1])


def test_calls_that_create_a_store_at_once_do_not_take_its_journal_for_a_file_of_the_users(tmp_path):
    manual = query("command: bench --level {level} --mode {mode}\n  timeout: 5s", "manual: true")
    folders = [tmp_path / str(number) for number in range(200)]  # one start in twenty meets the journal
    with ThreadPoolExecutor(6) as pool:
        for folder in folders:
            list(pool.map(lambda out: Store.open(out, manual).close(), [folder] * 6))
    assert {Store.read(folder).revision() for folder in folders} == {1}


def test_kill_loses_and_doubles_nothing(tmp_path):
    for after in (1, 30, 1500):
        finished = kill_while_writing(tmp_path, after)
        stored = [trial.outcome.readings["y"] for trial in Store.read(tmp_path).trials()]
        assert stored == list(range(1, len(stored) + 1))
        assert len(stored) - finished in (0, 1)


def test_a_full_disk_is_a_clear_error_and_the_store_still_opens(tmp_path):
    done = subprocess.run(
        [sys.executable, "-c", WRITER, tmp_path, "100000"], capture_output=True, text=True, check=True
    )
    assert "If the disk is full" in done.stderr
    assert len(Store.read(tmp_path).trials()) == int(done.stdout.split()[-1])


def test_wherever_a_real_disk_runs_out_what_was_stored_opens(tmp_path):
    mounted = ["unshare", "--map-root-user", "--mount", "sh", "-c", 'mount -t tmpfs -o size=1m none "$0" && "$@"']
    if subprocess.run([*mounted, tmp_path, "true"], capture_output=True).returncode:
        pytest.skip("user namespaces are forbidden here")
    filler = [*mounted, tmp_path, sys.executable, "-c", FILLER, tmp_path]
    done = subprocess.run(filler, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    stored = list(map(int, done.stdout.split()))
    assert stored[0] == 1 < stored[-1]


@pytest.mark.parametrize("ending", ["closed", "killed", "log folded in"])
def test_a_read_only_folder_can_be_read(folder, tmp_path, ending):
    if ending != "closed":
        folder = tmp_path / "killed"
        kill_while_writing(folder, after=5)
    if ending == "log folded in":
        with closing(sqlite3.connect(folder / "campaign.sqlite")) as database:
            database.execute("PRAGMA wal_checkpoint")
    expected = len(Store.read(shutil.copytree(folder, tmp_path / "copy")).trials())
    for path in folder.iterdir():
        path.chmod(0o444)
    folder.chmod(0o555)
    obey_permissions = ["setpriv", "--bounding-set=-dac_override"] if os.getuid() == 0 else []
    try:
        output = subprocess.check_output([*obey_permissions, sys.executable, "-c", READER, folder])
    finally:
        folder.chmod(0o755)
    assert int(output) == expected > 0


def test_a_folder_without_a_campaign_is_named_and_left_alone(tmp_path):
    with pytest.raises(InputError, match="no campaign"):
        Store.read(tmp_path / "absent")
    assert list(tmp_path.iterdir()) == []


def test_a_file_cannot_be_the_folder(folder):
    with pytest.raises(InputError, match="Cannot use"):
        Store.open(folder / "campaign.sqlite", query())


@pytest.mark.parametrize("enter", [Store.read, lambda folder: Store.open(folder, query())], ids=["read", "open"])
@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (b"not a database" * 100, "damaged"),
        (5000, "damaged"),
        ("PRAGMA user_version = 6", "format 6.*Upgrade"),
        ("PRAGMA application_id = 1", "another program"),
    ],
    ids=["garbage", "cut short", "newer", "foreign"],
)
def test_an_unusable_file_is_refused_and_left_alone(folder, enter, damage, message):
    path = folder / "campaign.sqlite"
    if isinstance(damage, str):
        with closing(sqlite3.connect(path)) as database:
            database.execute(damage)
    else:
        path.write_bytes(damage if isinstance(damage, bytes) else path.read_bytes()[:damage])
    before = path.read_bytes()
    with pytest.raises(InputError, match=message):
        enter(folder)
    assert path.read_bytes() == before


def test_a_draft_that_a_kill_left_is_removed(folder):
    for name in (f".unicorn-{'0a' * 16}", ".unicorn-notes"):
        (folder / name).write_text("half")
    Store.open(folder, query()).close()
    assert [path.name for path in folder.glob(".*")] == [".unicorn-notes"]


def in_ms(number):
    return replace(trial(number), outcome=Outcome("ok", {"wall_time": 0.1, "latency": 0.85}, units={"latency": "ms"}))


def profiled(number):
    calls = (Call(0, "the whole run", 0.1), Call(1, "größe", 0.08))
    return replace(
        trial(number), outcome=replace(trial(number).outcome, calls=calls).with_times({"profile.größe": 0.08})
    )


def test_a_store_of_format_5_opens_with_its_suggestions_and_goes_on(tmp_path):
    shutil.copy(Path(__file__).with_name("format-5.sqlite"), tmp_path / "campaign.sqlite")
    store = Store.read(tmp_path)
    assert [(t.number, t.outcome) for t in store.trials()] == [
        (2, Outcome("ok", {"latency": 12}, units={"latency": "ms"}))
    ]
    assert [(each.number, each.state) for each in store.suggestions()] == [(1, "awaited"), (2, "awaited"), (3, "lost")]
    (tmp_path / "query.yaml").write_text(store.query().text)
    assert [each.trial for each in suggest(tmp_path / "query.yaml", tmp_path)] == [4]


def test_a_store_of_format_4_opens_with_its_calls_and_resumes(tmp_path):
    shutil.copy(Path(__file__).with_name("format-4.sqlite"), tmp_path / "campaign.sqlite")
    assert Store.read(tmp_path).trials() == [trial(1), profiled(2)]
    assert Store.read(tmp_path).suggestions() == []
    with Store.open(tmp_path, query()) as store:
        store.add(trial(3))
        assert (store.trials(), store.suggestions()) == ([trial(1), profiled(2), trial(3)], [])


def test_a_store_of_format_3_opens_with_its_units_and_resumes(tmp_path):
    shutil.copy(Path(__file__).with_name("format-3.sqlite"), tmp_path / "campaign.sqlite")
    assert Store.read(tmp_path).trials()[-1] == replace(in_ms(3), revision=2)
    with Store.open(tmp_path, query()) as store:
        store.add(profiled(4))
        assert store.trials()[-2:] == [replace(in_ms(3), revision=2), profiled(4)]


def test_a_store_of_format_2_opens_with_its_hosts_and_resumes(tmp_path):
    shutil.copy(Path(__file__).with_name("format-2.sqlite"), tmp_path / "campaign.sqlite")
    stored = [trial(1), replace(trial(2), host="10.0.0.2")]
    assert Store.read(tmp_path).trials() == stored
    with Store.open(tmp_path, query()) as store:
        store.add(in_ms(3))
        assert store.trials() == [*stored, in_ms(3)]


def test_a_store_of_format_1_opens_and_resumes(tmp_path):
    shutil.copy(Path(__file__).with_name("format-1.sqlite"), tmp_path / "campaign.sqlite")
    old = Store.read(tmp_path)
    assert old.trials() == [trial(1), trial(2, "timeout")]
    assert old.environment()["host"] == "example"
    with Store.open(tmp_path, old.query()) as store:
        store.add(trial(3))
        assert store.trials() == [trial(1), trial(2, "timeout"), trial(3)]
