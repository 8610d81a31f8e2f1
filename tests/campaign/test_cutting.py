"""Which trials are cut, and what the answers make of them. Most campaigns here compute a run's time."""

import csv
import io
import json
import math
from contextlib import closing

import numpy as np
import pytest

import unicorn
from unicorn.campaign.loop import Campaign, Request
from unicorn.campaign.workers.executor import InlineExecutor, SubprocessExecutor
from unicorn.data.dataset import Dataset
from unicorn.measure.adapter import Outcome
from unicorn.model.learner import Learner
from unicorn.query.loader import parse_query, parse_question
from unicorn.questions.result import answer_one, conclude
from unicorn.store.export import write_csv
from unicorn.store.store import Store
from unicorn.store.trial import Trial

OPTIONS = "options: {a: [p, q, r, s], b: [p, q, r, s]}\nconfigurations: {start: {a: p, b: p}, other: {a: r, b: q}}"
TIMES = {"p": 1.0, "q": 0.7, "r": 20.0, "s": 30.0}


def query_of(tmp_path, *lines, options=OPTIONS):
    return parse_query("\n".join(["system: {python: 'f.py:f'}", options, *lines]), tmp_path / "q.yaml")


def seconds(config):
    return math.prod(TIMES[value] for value in config.values())


def tune(query, seconds=seconds, readings=lambda config, s: {"wall_time": s}, history=()):
    """The dataset that a store would give, and the trials."""
    campaign, trials, rng = Campaign(query, history), list(history), np.random.default_rng(0)
    while len(trials) < query.budget.trials and (request := campaign.ask(query.budget.trials - len(trials))):
        whole_s, cut_s = seconds(request.config) * rng.lognormal(0, 0.01), campaign.cut_after_s(request)
        outcome = Outcome("ok", readings(request.config, whole_s))
        if whole_s > cut_s:
            outcome = Outcome("timeout", {"wall_time": cut_s} if "wall_time" in outcome.readings else {})
            request = request._replace(purpose="cut")
        trials.append(Trial(len(trials) + 1, request.config, outcome, *request[1:], 0, min(whole_s, cut_s)))
        campaign.tell(trials[-1])
    return Dataset.empty(query).extended(trials), trials


def cut(trials):
    return [trial for trial in trials if trial.purpose == "cut"]


def after(query, *runs):
    """A campaign that has had these runs: the settings, the seconds, and the readings or an outcome."""
    outcomes = [run[2] if isinstance(run[2], Outcome) else Outcome("ok", run[2]) for run in runs]
    configs = [dict(zip("ab", run[0], strict=True)) for run in runs]
    purposes = ["search" if outcome.status == "ok" else "cut" for outcome in outcomes]
    trials = [Trial(n + 1, configs[n], outcomes[n], purposes[n], duration_s=run[1]) for n, run in enumerate(runs)]
    return Campaign(query, trials)


def limit_s(campaign, settings, purpose="search", question=0):
    text = campaign.dataset.query.questions[question].text
    return campaign.cut_after_s(Request(dict(zip("ab", settings, strict=True)), purpose, text))


def test_slow_trials_are_cut_and_count_as_no_failures(tmp_path):
    query = query_of(tmp_path, "budget: 30", "ask: minimize wall_time")
    dataset, trials = tune(query)
    assert cut(trials) == [trial for trial in trials if seconds(trial.config) > 10]
    assert len(cut(trials)) == len({tuple(trial.config.values()) for trial in cut(trials)}) > 5
    answer = conclude(dataset, len(trials), "").answers[0]
    assert (answer.configuration, answer.improved) == ({"a": "q", "b": "q"}, True)
    assert [cause.share for cause in answer.root_causes] == pytest.approx([0.5, 0.5], abs=0.05)
    assert not any("did not end well" in caveat for caveat in answer.caveats)
    assert any("were cut" in caveat for caveat in answer.caveats)
    failures = answer_one(dataset, parse_question("why failures", query))
    assert (failures.failures, failures.conditions) == (0, ())


TIMED = [("pp", 1, {"wall_time": 1, "size": 9}), ("qq", 0.6, {"wall_time": 0.6, "size": 20})]


@pytest.mark.parametrize(
    ("ask", "expected_s"),
    [
        ("ask: minimize wall_time", 1.8),
        ("ask: minimize wall_time subject to size < 10", 3),
        ("ask: minimize wall_time subject to size < 5", math.inf),
        ("ask: minimize wall_time\nsearch: {cut_trials: false}", math.inf),
        ("ask: maximize wall_time", math.inf),
        ("ask: minimize size subject to wall_time < 2s", math.inf),
        ("ask: minimize wall_time and minimize size", math.inf),
        ("ask: [minimize wall_time, minimize size]", math.inf),
        ("ask: [minimize wall_time, why failures]", math.inf),
        ("ask: [minimize wall_time, why wall_time at start]", 1.8),
        ("ask: [minimize wall_time, why wall_time at start versus other]", math.inf),
        ("ask: [why wall_time at start, minimize wall_time]", math.inf),
        ("objectives: {wall_time: minimize}\nask: fix start so that wall_time improves by 30%", 2.1),
        ("objectives: {wall_time: minimize}\nask: fix start so that wall_time < 0.1s", 1.8),
        ("objectives: {size: minimize}\nask: fix start so that size < 5 and wall_time < 2s", math.inf),
    ],
)
def test_the_limit_suits_every_question(tmp_path, ask, expected_s):
    assert limit_s(after(query_of(tmp_path, ask), *TIMED), "rp") == pytest.approx(expected_s)


def test_repeats_confirmations_and_the_parts_of_a_fix_run_whole(tmp_path):
    query = query_of(tmp_path, "objectives: {wall_time: minimize}", "ask: fix start so that wall_time < 1s")
    campaign = after(query, ("pp", 20, {"wall_time": 20}), ("qq", 0.6, {"wall_time": 0.6}))
    assert limit_s(campaign, "rr") == 30
    assert {limit_s(campaign, "qq"), limit_s(campaign, "rr", "confirm"), limit_s(campaign, "pq")} == {math.inf}


@pytest.mark.parametrize(
    ("readings", "units", "expected_s"),
    [
        ({"wall_time": 0.002}, "{}", 0.25),
        ({"wall_time": 1000}, "{wall_time: ms}", 3),
        ({"wall_time": 4, "machine.lost_share": 0.75}, "{}", 12),
    ],
)
def test_the_limit_allows_for_quick_runs_units_and_load(tmp_path, readings, units, expected_s):
    campaign = after(query_of(tmp_path, f"units: {units}", "ask: minimize wall_time"), ("pp", 1, readings))
    assert limit_s(campaign, "rr") == pytest.approx(expected_s)


@pytest.mark.parametrize(
    ("ask", "reading", "lasts", "is_duration"),
    [
        ("minimize t", lambda s: 1000 * s, lambda s: s + 0.2, True),
        ("maximize t", lambda s: 500 / s, lambda s: s + 0.2, True),
        ("minimize t", lambda s: 1000 * s, lambda s: 10 + s / 100, False),  # a load test of one length
        ("maximize t", lambda s: 1000 * s, lambda s: s, False),  # more work is better
        ("minimize t", lambda s: 1000 * s, lambda s: 5 if s == 0.7 else s, False),  # the best has a long set-up
        ("minimize t", lambda s: 100 + s, lambda s: s, False),
    ],
)
def test_a_printed_reading_counts_where_it_follows_the_duration(tmp_path, ask, reading, lasts, is_duration):
    times = {"pp": 1, "qq": 0.7, "rp": 20, "pr": 9}
    runs = [(settings, lasts(s), {"t": reading(s)}) for settings, s in times.items()]
    query = query_of(tmp_path, f"ask: {ask}")
    assert limit_s(after(query, *runs), "rr") == pytest.approx(2.3 if is_duration else math.inf)
    assert limit_s(after(query, *runs), "sp") == math.inf  # no run shows where `s` spends its time
    dataset = after(query, *runs, ("rr", 2.3, Outcome("timeout"))).dataset
    assert dataset.capped(["t"])[-1] == is_duration
    assert dataset.readings["t"][-1] == pytest.approx(reading(2.1) if is_duration else math.nan, nan_ok=True)


def test_a_programs_own_wall_time_is_not_taken_for_its_duration(tmp_path):
    own = Outcome("ok", {"wall_time": 1}, units={"wall_time": "s"})
    assert limit_s(after(query_of(tmp_path, "ask: minimize wall_time"), ("pp", 30, own)), "rr") == math.inf


@pytest.mark.parametrize(("lost", "tries"), [(0.0, 1), (0.8, 0)])
def test_a_run_that_load_held_up_rules_nothing_out(tmp_path, lost, tries):
    held_up = Outcome("timeout", {"wall_time": 3, "machine.lost_share": lost})
    query = query_of(tmp_path, "ask: minimize wall_time")
    dataset = after(query, ("pp", 1, {"wall_time": 1}), ("qq", 3, held_up)).dataset
    assert dataset.counts(dataset.rows[-1:]) == tries


def test_the_best_configuration_is_found_although_its_first_run_stalls(tmp_path):
    stalls = [50.0]
    query = query_of(tmp_path, "budget: 40", "ask: minimize wall_time")
    dataset, trials = tune(query, lambda c: stalls.pop() if stalls and c == {"a": "q", "b": "q"} else seconds(c))
    assert {"a": "q", "b": "q"} in [trial.config for trial in cut(trials)]
    answer = conclude(dataset, len(trials), "").answers[0]
    assert (answer.configuration, answer.improved) == ({"a": "q", "b": "q"}, True)


def test_a_later_why_runs_the_mixtures_that_were_cut(tmp_path):
    history = tune(query_of(tmp_path, "budget: 30", "ask: minimize wall_time"))[1]
    assert {"a": "r", "b": "p"} in [trial.config for trial in cut(history)]
    query = query_of(
        tmp_path, "budget: 60", "objectives: {wall_time: minimize}", "ask: why wall_time at other versus start"
    )
    dataset, trials = tune(query, history=history)
    assert cut(trials) == cut(history)
    shares = {cause.option: cause.share for cause in conclude(dataset, len(trials), "").answers[0].root_causes}
    assert shares == pytest.approx({"a": (19 + 13.3) / 26, "b": -(0.3 + 6) / 26}, abs=0.05)


@pytest.mark.parametrize(("ask", "power"), [("minimize", 1), ("maximize", -1)])
def test_the_model_puts_a_cut_run_beyond_its_bound(tmp_path, ask, power):
    query = query_of(tmp_path, f"ask: {ask} t", options="options: {x: {min: 0.0, max: 4.0}}")
    whole = [
        Trial(1, {"x": x}, Outcome("ok", {"t": math.exp(power * x)}), duration_s=math.exp(x))
        for x in (0, 0.5, 1, 1.5, 2, 2.5, 3.5, 4)
    ]
    dataset = Dataset.empty(query).extended([*whole, Trial(2, {"x": 3.0}, Outcome("timeout"), "cut", duration_s=3)])
    model = Learner(["t"], np.random.default_rng(0)).direct(dataset)
    expected = model.design.scales["t"].raw(model.predict(dataset.rows[-1:], ["t"])["t"].mean)
    assert power * math.log(expected[0]) == pytest.approx(3, abs=0.3)  # the bound is 1.1


COMMAND = {"command": "sh run.sh {n}", "prepare": "sleep 0.4", "cleanup": "touch cleaned"}
SYSTEMS = {
    "command": COMMAND,
    "python": {"python": "f.py:f"},
    "service": COMMAND | {"service": {"start": "sh -c 'touch up; sleep 600'", "ready": "test -f up", "stop": "rm up"}},
    "prefix": COMMAND | {"prefix": "env"},
}
FUNCTION = """import time
calls = []
def f(c):
    time.sleep(600 * (c["n"] == "slow"))
    calls.append(c)
    return {"calls": len(calls)}
"""


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))

    def write(system, script="[ $1 != slow ] || sleep 600"):
        (tmp_path / "run.sh").write_text(script)
        (tmp_path / "f.py").write_text(FUNCTION)
        text = f"system: {json.dumps(system)}\noptions: {{n: [a, slow]}}\nbudget: 8\nask: minimize wall_time\n"
        (tmp_path / "q.yaml").write_text(text)
        return tmp_path / "q.yaml"

    return write


@pytest.mark.parametrize(("kind", "place"), [*((k, InlineExecutor) for k in SYSTEMS), ("command", SubprocessExecutor)])
def test_a_cut_ends_the_run_alone_and_cleans_up(tmp_path, write, kind, place):
    with closing(place()) as executor:
        executor.open(unicorn.check(write(SYSTEMS[kind])))
        assert executor.measure({"n": "a"}, None, 1e-6).outcome.status == "ok"  # the first run may be cold
        (tmp_path / "cleaned").unlink(missing_ok=True)
        run = executor.measure({"n": "slow"}, None, 0.2)
        assert (run.outcome.status, run.outcome.was_cut, run.was_overdue) == ("timeout", True, False)
        assert run.duration_s >= run.outcome.readings["wall_time"] >= 0.2
        assert (tmp_path / "cleaned").exists() == (kind != "python")
        later = executor.measure({"n": "a"}, None, 60).outcome
    assert later.status == "ok"
    assert later.readings.get("calls", 2) == 2  # the new process has been warmed up


def test_a_warm_up_is_not_cut_and_an_earlier_timeout_is_no_cut(tmp_path, write):
    script = "[ $1 = a ] && exit; [ -e built ] && sleep 600; sleep 0.5; touch built"
    with closing(InlineExecutor()) as executor:
        executor.open(unicorn.check(write({"command": "sh run.sh {n}", "warmup": 1}, script)))
        executor.measure({"n": "a"}, None)
        outcome = executor.measure({"n": "slow"}, None, 0.1).outcome
        assert outcome.was_cut
        assert "warm-up" not in outcome.detail
    with closing(InlineExecutor()) as executor:
        executor.open(unicorn.check(write({"command": "sh run.sh {n}", "timeout": "1s"})))
        executor.measure({"n": "a"}, None)
        outcome = executor.measure({"n": "slow"}, None, 60).outcome
        assert (outcome.status, outcome.was_cut) == ("timeout", False)


@pytest.mark.slow
def test_a_campaign_shows_its_cuts_and_sees_a_cut_setting_become_the_best(tmp_path, write):
    system, out, seen = {"command": "sh run.sh {n}"}, tmp_path / "out", []
    query = write(system, "read a slow <times; eval exec sleep \\$$1")
    (tmp_path / "times").write_text("0.1 600\n")
    assert unicorn.run(query, out, on_progress=seen.append).answers[0].configuration == {"n": "a"}
    assert "cut" in {progress.purpose for progress in seen}
    store, stream = Store.read(out), io.StringIO()
    write_csv(store.query(), store.trials(), stream)
    rows = list(csv.DictReader(io.StringIO(stream.getvalue())))
    assert {(row["status"], row["purpose"]) for row in rows if row["n"] == "slow"} == {("timeout", "cut")}
    assert "cut here" in (out / "report.html").read_text()
    assert unicorn.compare(out, out).passed
    (tmp_path / "times").write_text("0.1 0\n")
    assert unicorn.run(query, out).answers[0].configuration == {"n": "slow"}


@pytest.mark.slow
def test_the_second_run_for_a_profile_is_not_cut(tmp_path, write):
    script = '[ $1 = a ] || [ -z "$UNICORN_SAMPLES" ] || { sleep 4; touch profiled; }'
    query = write({"command": "sh run.sh {n}", "profile": True}, script)
    query.write_text(query.read_text() + "objectives: {wall_time: minimize, peak_memory: minimize}\n")
    with closing(InlineExecutor()) as executor:
        executor.open(unicorn.check(query))
        executor.measure({"n": "a"}, None)
        assert executor.measure({"n": "slow"}, None, 3).outcome.status == "ok"
    assert (tmp_path / "profiled").exists()
