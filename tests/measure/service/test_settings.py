import pytest

from unicorn.errors import MeasurementError
from unicorn.query.loader import load_query

SET = 'test "$0" != bad && test ! -e frozen && echo "$0" >knob && echo "$0" >>diary'
BY_COMMANDS = {"x": {"get": "cat knob", "set": ["sh", "-c", SET, "{x}"]}}


@pytest.fixture
def knob(tmp_path):
    (tmp_path / "knob").write_text("4096\t'$x'\n")
    return tmp_path / "knob"


def test_a_setting_is_set_when_it_changes_and_restored_at_the_end(opened, query_of, place, knob, tmp_path):
    system = {"settings": BY_COMMANDS, "command": "cat knob", "metrics": {"seen": r"\d+"}, **place}
    adapter = opened(query_of(system, {"x": [1, 2, "bad"]}))
    outcomes = [adapter.measure({"x": value}) for value in (1, 1, 2, "bad", 2)]
    assert [outcome.readings.get("seen") for outcome in outcomes] == [1, 1, 2, None, 2]
    assert outcomes[3].detail == "Setting `x` exited with status 1."
    adapter.close()
    assert (tmp_path / "diary").read_text().splitlines() == ["1", "2", "2", "4096\t'$x'"]


def test_a_choice_as_sysfs_shows_it_is_restored_as_a_word(opened, query_of, knob):
    knob.write_text("always [madvise] never\n")
    adapter = opened(query_of({"settings": {"x": {"file": "knob"}}, "command": "grep -x never knob"}, {"x": ["never"]}))
    assert adapter.measure({"x": "never"}).status == "ok"
    adapter.close()
    assert knob.read_text() == "madvise\n"


def test_what_cannot_be_read_is_never_changed(opened, query_of, tmp_path):
    with pytest.raises(MeasurementError, match=r"(?s)setting `x`.*absent"):
        opened(query_of({"settings": {"x": {"file": "absent"}}, "command": "true"}, {"x": [1]}))
    assert not (tmp_path / "absent").exists()


def test_a_failed_restore_gives_the_command_to_run(opened, query_of, knob, tmp_path, scratch):
    adapter = opened(query_of({"settings": BY_COMMANDS, "command": "touch frozen"}, {"x": [1]}))
    adapter.measure({"x": 1})
    with pytest.raises(MeasurementError, match=r"Restore it by hand: sh -c .*4096"):
        adapter.close()
    assert list(scratch.iterdir()) == []


def test_a_copy_of_the_query_never_takes_a_trials_value_for_the_original(opened, query_of, knob, tmp_path, monkeypatch):
    monkeypatch.setattr("unicorn.measure.service.settings.PATIENCE_S", 0.1)
    opened(query_of({"settings": {"x": {"file": str(knob)}}, "command": "true"}, {"x": [1, 2]})).measure({"x": 2})
    (copy := tmp_path / "copy").mkdir()
    (copy / "query.yaml").write_text((tmp_path / "query.yaml").read_text())
    with pytest.raises(MeasurementError, match="Another campaign is changing"):
        opened(load_query(copy / "query.yaml"))
