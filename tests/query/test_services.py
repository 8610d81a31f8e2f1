import pytest
from query.writing import query, written

from unicorn.errors import InputError
from unicorn.query.loader import load_query
from unicorn.query.placeholders import server_options
from unicorn.store.definition import define, differences


def service(more="", start="serve {threads}", ready="ping"):
    return f"{{command: 'load {{level}}', service: {{start: '{start}', ready: '{ready}', {more}}}}}"


def test_only_some_options_reach_the_server():
    loaded = query(system=service("files: {a.conf: 'mode={mode}'}, reload: hup, live: mode"))
    assert server_options(loaded.system, loaded.space.options) == ["threads", "mode"]


def test_an_edited_service_cannot_resume_but_another_timeout_can():
    stored = define(query(system=service()))
    assert differences(stored, define(query(system=service("timeout: 5m")))) == []
    assert "--turbo" in differences(stored, define(query(system=service(start="serve --turbo {threads}"))))[1]


@pytest.mark.parametrize(
    ("system", "message"),
    [
        ("{service: {start: serve, ready: ping}}", "needs a `command`"),
        ("{command: load, service: {start: serve}}", "`ready` is missing"),
        (service("relaod: hup"), "Did you mean 'reload'?"),
        (service("live: thraeds"), "Did you mean 'threads'?"),
        (service("live: threads"), "only as it starts"),
        (service("reload: hup"), "list under `live`"),
        (service("reload: 'set {mode} {level}', live: mode"), "this sets 'level'"),
        (service("files: {a.conf: '{mode}'}, live: mode"), "add `reload`"),
        (service("files: {../a.conf: x}"), "must stay inside"),
        (service("setup: 'init {mode}'"), "would keep its default"),
        (service("counters: {hits: '(1)'}"), "Add `stats`"),
        (service("stats: info, gauges: {hits: '('}"), "not a regular expression"),
        (service(ready="redis://localhost"), "tcp://HOST:PORT"),
        (service(ready="tcp://localhost"), "tcp://HOST:PORT"),
        (service(start="serve {trial_dir}"), "`{service_dir}`"),
        (service(start="serve {servce_dir}"), "Did you mean '{service_dir}'?"),
        (service(start="serve {thraeds}"), "Did you mean '{threads}'?"),
        ("{command: run, prefix: 'taskset -c {threads}'}", "the same for all trials"),
        ("{command: run, settings: {mdoe: {file: a}}}", "Did you mean 'mode'?"),
        ("{command: run, settings: {mode: {get: a}}}", "both `get` and `set`"),
        ("{command: run, settings: {mode: {get: a, set: b}}}", "must hold '{mode}'"),
        ("{command: run, settings: {mode: {file: 'a{level}'}}}", "cannot depend on"),
    ],
)
def test_a_mistake_is_refused_at_its_line(tmp_path, system, message):
    (tmp_path / "q.yaml").write_text(written(system=system))
    with pytest.raises(InputError, match=r"q\.yaml:1: ") as caught:
        load_query(tmp_path / "q.yaml")
    assert message in str(caught.value)
