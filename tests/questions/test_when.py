"""`when`, on histories with planted steps."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import unicorn
from experiments import histories
from unicorn.cli.app import app
from unicorn.questions.when.noise import NOISES

NIGHTS = pd.date_range("2024-01-01", periods=90)
DAY = np.arange(90)


def noise(count=90, size=0.03, seed=0):
    return np.exp(np.random.default_rng(seed).normal(0, size, count))


def nightly():
    """On 10 February the version changes, misses double, and latency rises by 25%. The kernel changes in vain."""
    after = DAY >= 40
    return pd.DataFrame(
        {
            "date": NIGHTS,
            "build": DAY + 1001,
            "commit": [f"{number:x}" for number in np.random.default_rng(1).integers(2**36, 2**40, 90)],
            "version": np.where(after, "1.10", "1.9"),
            "kernel": np.where(DAY >= 65, "6.8-generic", "6.5-generic"),
            "runner": np.random.default_rng(2).choice(["red", "blue"], 90),
            "misses": (1000 * (1 + after) * noise(seed=3)).round(),
            "uptime": DAY * 24 + noise(seed=4),
            "load": noise(size=0.3, seed=5),
            "latency": 100 * (1 + 0.25 * after) * noise(),
        }
    )


@pytest.fixture
def ask(tmp_path):
    def ask(frame, over="date"):
        pd.DataFrame(frame).to_csv(tmp_path / "runs.csv", index=False)
        return unicorn.ask(tmp_path / "runs.csv", f"when did latency change over {over}")

    return ask


def run(folder, frame, *lines):
    frame.to_csv(folder / "runs.csv", index=False)
    (folder / "query.yaml").write_text("\n".join(["system: {table: runs.csv}", *lines]))
    return unicorn.run(folder / "query.yaml", folder / "out")


def test_every_column_that_is_named_like_a_result_is_searched(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rps = np.where(DAY == 40, np.nan, 1000 * noise(seed=1))
    columns = {"date": NIGHTS, "p99 (ms)": nightly().latency, "rps": rps, "load": noise(seed=2)}
    pd.DataFrame(columns).to_csv("nightly.csv", index=False)
    CliRunner().invoke(app, ["when", "nightly.csv", "--out", "out"], catch_exceptions=False)
    found = {answer.reading: [step.at for step in answer.steps] for answer in unicorn.load("out").answers}
    assert found == {"rps": [], "p99 (ms)": ["2024-02-10"]}


def test_one_command_says_when_the_nightly_got_slower(tmp_path, monkeypatch, open_page):
    monkeypatch.chdir(tmp_path)
    nightly().rename(columns={"latency": "latency_ms"}).to_csv("nightly.csv", index=False)
    printed = CliRunner().invoke(app, ["when", "nightly.csv", "--out", "out"], catch_exceptions=False).stdout
    assert "at 2024-02-10, along with version and misses" in " ".join(printed.split())
    [step] = json.loads((tmp_path / "out/result.json").read_text())["answers"][0]["steps"]
    assert (step["at"], step["with"]) == ("2024-02-10", ["version", "misses"])
    assert (step["before"], step["after"]) == pytest.approx((100, 125), rel=0.015)
    assert step["interval"][0] < 25 < step["interval"][1] < 28
    assert step["between"]["commit"] == list(nightly().commit[39:41])
    assert "version from 1.9 to 1.10" in CliRunner().invoke(app, ["report", "out", "--markdown"]).stdout
    assert unicorn.ask("out", "when did misses change over commit").steps[0].at == nightly().commit[40]
    unicorn.export("out", exported := io.StringIO())
    assert "2024-02-10" in exported.getvalue()
    CliRunner().invoke(app, ["report", "out"], catch_exceptions=False)
    page = open_page(tmp_path / "out/report.html")
    assert page.locator("#answer-1 .plot .point").count() == 90
    assert {"2024-02-10", "latency_ms (ms)"} <= set(page.locator("#answer-1 .plot text").all_text_contents())


@pytest.mark.parametrize(
    "roles",
    [
        "",
        "options: [version, kernel]\ncontext: [date, runner]\nobjectives: {latency: minimize}",
        "events: [misses, latency]",
    ],
)
def test_a_query_needs_no_roles_and_takes_any(tmp_path, roles):
    [step] = run(tmp_path, nightly(), roles, "ask: when did latency change over date?").answers[0].steps
    assert (step.at, set(step.with_)) == ("2024-02-10", {"version", "misses"})


@pytest.mark.parametrize(
    ("cells", "at"),
    [
        (NIGHTS.strftime("%d.%m.%Y"), "2024-02-10"),
        (NIGHTS.strftime("%b %d, %Y 2:30 AM"), "2024-02-10T02:30:00Z"),
        (NIGHTS.strftime("%Y%m%d"), "2024-02-10"),
        (NIGHTS.strftime("%Y-%m-%dT03:00:00+01:00"), "2024-02-10T02:00:00Z"),
        (1704067200_000 + DAY * 86400_000, "2024-02-10"),
        (DAY * 3 + 7, 127),
        ([f"build-{day}" for day in DAY], "build-40"),
        ([f"v2.{day // 10 + 6}.0" for day in DAY], "v2.10.0"),
        ([f"3.{day // 20}" + "-rc1" * (day % 20 < 10) for day in range(90)], "3.2-rc1"),
    ],
)
def test_shuffled_rows_with_gaps_are_put_in_order(ask, cells, at):
    frame = pd.DataFrame({"stamp": cells, "latency": nightly().latency}).drop(range(10, 17))
    assert [step.at for step in ask(frame.sample(frac=1, random_state=0), "stamp").steps] == [at]


def test_days_as_a_spreadsheet_counts_them(ask):
    assert [step.at for step in ask({"date": DAY + 45292, "latency": nightly().latency}).steps] == ["2024-02-10"]


def test_versions_that_look_like_numbers_and_hashes_in_the_order_of_the_rows(ask):
    assert [step.at for step in ask(nightly()[["version", "latency"]][::-1], "version").steps] == ["1.10"]
    assert [step.at for step in ask(nightly()[["commit", "latency"]], "commit").steps] == [nightly().commit[40]]


def test_a_level_that_comes_back_late_leaves_the_first_step_in_its_place(ask):
    latency = nightly().latency * np.where(DAY >= 78, 0.8, np.where(DAY == 70, 1.6, 1))
    steps = ask({"date": NIGHTS, "latency": latency}).steps
    assert [(step.at, step.returns) for step in steps] == [("2024-02-10", False), ("2024-03-19", True)]


def test_one_bad_release_is_two_steps(ask):
    answer = ask({"version": [f"2.{day // 10}" for day in DAY], "latency": noise() * (1 + (DAY // 10 == 5))}, "version")
    assert [(step.at, step.returns) for step in answer.steps] == [("2.5", False), ("2.6", True)]


def test_repeats_of_a_night_share_its_luck(ask):
    times = NIGHTS.repeat(10) + pd.to_timedelta(np.tile(np.arange(10), 90), "s")
    latency = (noise(size=0.05) * (1 + 0.3 * (DAY >= 40))).repeat(10) * noise(900, 0.005)
    assert [step.at for step in ask({"date": times, "latency": latency}).steps] == ["2024-02-10"]


@pytest.mark.parametrize("hosts", [("small", "large"), (1, 2)])
def test_a_change_in_the_mix_is_no_step(ask, hosts):
    is_slow = np.random.default_rng(0).random(450) < np.where(DAY.repeat(5) < 45, 0.15, 0.85)
    answer = ask({"date": NIGHTS.repeat(5), "host": np.where(is_slow, *hosts), "latency": (1 + is_slow) * noise(450)})
    assert (answer.steps, answer.split_by) == ((), ("host",))
    assert any("mix of host" in caveat for caveat in answer.caveats)


def test_a_step_of_one_series_is_its_own_and_that_of_all_counts_once(ask):
    day, suite = DAY.repeat(6), np.tile(np.arange(6), 90)
    latency = 3.0**suite * (1 + 0.2 * (day >= 30) * (suite == 3)) * (1 + 0.15 * (day >= 60)) * noise(540)
    frame = pd.DataFrame({"date": NIGHTS[day], "name": np.array(["get", "put", "scan"])[suite // 2]})
    frame = frame.assign(size=np.where(suite % 2, 1024, 64), jdk=np.where(day >= 60, 21, 17), latency=latency)
    own, shared = ask(frame[(suite < 5) | (day > 45)]).steps  # the slowest joins late
    assert (own.at, own.series, own.with_) == ("2024-01-31", {"name": "put", "size": 1024}, ())
    assert (shared.at, shared.series, shared.with_) == ("2024-03-01", {}, ("jdk",))
    assert shared.after / shared.before == pytest.approx(1.15, abs=0.015)


def test_hosts_that_are_measured_in_turn_do_not_share_the_steps_of_one(ask):
    row = np.arange(1000)
    latency = noise(1000, 0.05) * np.exp(row % 4 + 0.2 * (row % 4 == 0) * (row * 6 // 1000 % 2))
    steps = ask(
        {"date": pd.date_range("2024-01-01", periods=1000, freq="10min"), "host": row % 4, "latency": latency}
    ).steps
    assert [step.series for step in steps] == [{"host": 0}] * 5


def test_a_move_to_another_host_is_a_step_and_so_is_each_stage_of_a_rollout(ask):
    [step] = ask({"date": NIGHTS, "host": np.where(DAY < 40, "old", "new"), "latency": nightly().latency}).steps
    assert step.changes == {"host": ("old", "new")}
    day, host = DAY.repeat(2), np.tile([0, 1], 90)
    is_new = day >= 20 + 40 * host
    frame = {"date": NIGHTS[day], "box": np.where(host, "b", "a"), "version": np.where(is_new, "v2", "v1")}
    steps = ask(frame | {"latency": (1 + 0.3 * is_new) * noise(180)}).steps
    assert [(s.at, s.series["box"], s.with_) for s in steps] == [
        ("2024-01-21", "a", ("version",)),
        ("2024-03-01", "b", ("version",)),
    ]


def test_a_rounded_counter_that_moves_along_parts_no_series(ask):
    latency = nightly().latency.to_numpy().repeat(4) * noise(360, seed=7)
    answer = ask({"date": NIGHTS.repeat(4), "pauses": (latency / 4).round(), "latency": latency})
    assert [(step.at, step.with_) for step in answer.steps] == [("2024-02-10", ("pauses",))]


@pytest.mark.parametrize("shape", [DAY / 89, np.clip((DAY - 35) / 20, 0, 1)], ids=["throughout", "for 20 nights"])
def test_a_slow_rise_is_a_trend(ask, shape):
    answer = ask({"date": NIGHTS, "latency": 100 * 1.4**shape * noise()})
    [trend] = answer.trends
    assert answer.steps == ()
    assert trend.after - trend.before == pytest.approx(40, abs=4)


def test_daily_and_weekly_rhythms_hide_no_step_and_make_none(ask):
    hours = pd.date_range("2024-01-01", periods=24 * 42, freq="h")
    latency = (1 + 0.3 * np.sin(hours.hour / 24 * 2 * np.pi)) * (1 - 0.3 * (hours.day_of_week > 4)) * noise(len(hours))
    assert ask({"date": hours, "latency": latency}).steps == ()
    [step] = ask({"date": hours, "latency": latency * (1 + 0.2 * (hours >= "2024-01-24 09:00"))}).steps
    assert step.at == "2024-01-24T09:00:00Z"


def test_a_spike_is_named_and_one_in_the_latest_run_is_left_open(ask):
    answer = ask({"date": NIGHTS, "latency": noise() * (1 + np.isin(DAY, (20, 50, 51, 89)))})
    assert answer.steps == ()
    assert "2024-01-21" in " ".join(answer.caveats)
    assert "too early to tell" in " ".join(answer.caveats)


@pytest.mark.parametrize(("before", "after"), [(0, 0), (7, 7), (0, 3), (112, 113)])
def test_readings_without_noise(ask, before, after):
    frame = {"date": NIGHTS, "latency": np.where(DAY < 40, before, after)}
    expected = [("2024-02-10", pytest.approx(after - before))] * (before != after)
    assert [(step.at, step.after - step.before) for step in ask(frame).steps] == expected


@pytest.mark.parametrize("rows", [1, 2, 3, 4, 5, 13])
def test_few_rows_give_no_step(ask, rows):
    answer = ask(nightly()[:rows])
    assert (answer.steps, answer.basis == "unidentified") == ((), rows < 4)


def test_failed_nights_are_left_out(ask):
    answer = ask(
        nightly().astype({"latency": object}).assign(latency=lambda f: f.latency.mask(DAY % 9 == 1, "timeout"))
    )
    assert [step.at for step in answer.steps] == ["2024-02-10"]
    assert "10 of 90 runs are left out" in " ".join(answer.caveats)


def test_a_password_in_a_column_that_nobody_named_is_not_copied(tmp_path):
    urls = np.where(DAY < 40, "postgres://app:s3cretPw9@old/db", "postgres://app:s3cretPw9@new/db")
    [step] = run(tmp_path, nightly().assign(dsn=urls), "ask: when did latency change over date").answers[0].steps
    assert "dsn" in step.with_
    assert not any(b"s3cretPw9" in path.read_bytes() for path in (tmp_path / "out").iterdir())


def test_dates_in_questions_compare_before_with_after(tmp_path):
    pool, log = np.where(DAY < 40, 64, 8), np.where(DAY // 10 % 2, "debug", "info")
    frame = pd.DataFrame({"date": NIGHTS.strftime("%d/%m/%Y"), "pool": pool, "log": log})
    why, when = run(
        tmp_path,
        frame.assign(latency=nightly().latency),
        "options: [pool, log]\nobjectives: {latency: minimize}",
        "ask: [why latency after 2024-02-10, when did latency change over date]",
    ).answers
    assert (why.at.configuration, why.versus.configuration) == (
        {"pool": 8, "log": "info"},
        {"pool": 64, "log": "debug"},
    )
    assert [cause.option for cause in why.root_causes] == ["pool"]
    assert set(when.steps[0].with_) == {"pool", "log"}
    why = unicorn.ask(tmp_path / "out", "why latency at 2024-02-12 versus 2024-01-02")
    assert why.difference.value == pytest.approx(25, abs=3)
    assert unicorn.ask(tmp_path / "out", "E(latency | date >= 2024-02-10)").value == pytest.approx(125, abs=3)
    with pytest.raises(unicorn.InputError, match=r"No run is before 2023-06-01.*from 2024-01-01 to 2024-03-30"):
        unicorn.ask(tmp_path / "out", "why latency after 2023-06-01 versus before")


@pytest.mark.parametrize(
    ("question", "message"),
    [
        ("when did latency change over dte", "no column 'dte'. Did you mean 'date'"),
        ("when did kernel change over date", "not a number"),
        ("when did date change over date", "both the reading and"),
        ("why latency after 2024-02-30", "is no date"),
        ("rank causes of latency", "under `options`"),
    ],
)
def test_bad_questions_are_refused_before_anything_is_written(tmp_path, question, message):
    objectives = "objectives: {latency: minimize}"
    with pytest.raises(unicorn.InputError, match=message):
        run(tmp_path, nightly(), objectives, f"ask: {question}")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("noise", NOISES, ids=str)
def test_the_products_of_steps_are_those_of_their_whitened_columns(noise):
    places = np.arange(30)
    white = noise.whitened((places[:, None] >= places).astype(float))
    assert noise.between_steps(places[:, None], places, 30) == pytest.approx(white.T @ white)
    assert noise.with_steps(white) == pytest.approx(white.T @ white)


def test_simulated_steps_are_found_and_flat_histories_have_none():
    shares = histories.score(histories.KINDS["a step of 10% to 30%"], 40)
    assert shares["found"] >= 0.95
    assert min(shares["place covered"], shares["size covered"]) >= 0.85
    for name in ("flat", "flat, weekly rhythm and spikes"):
        assert histories.score(histories.KINDS[name], 40)["false"] <= 0.05
