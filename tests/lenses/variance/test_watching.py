"""The detector on planted timings, and the command on real programs."""

import random
import sys
import threading
import tracemalloc
from contextlib import closing

import pytest
from cli.running import unicorn as command

import unicorn
from experiments.hogs import PROGRAMS, hog, score, watched
from unicorn.campaign.adapters import open_adapter
from unicorn.lenses.variance.watching.detector import Detector
from unicorn.lenses.variance.watching.sampler import FIXED, Kind, Sample, Tally
from unicorn.query.loader import load_query


def detect(
    seconds=8, *, compute=1.0, io=1.0, peer=1.0, delay=0.0, others=0.0, instructions=None, fixed=0, during=(3, 5)
):
    """One process spends 6, 2 and 2 ms of each pass computing, in I/O and waiting. The arguments hold `during`."""
    detector, rng = Detector(), random.Random(0)
    for step in range(10 * seconds):
        began_s, is_hit = step / 10, during[0] <= step / 10 < during[1]
        factors = (compute / (1 - delay), io, peer) if is_hit else (1, 1, 1)
        each_s = [
            usual_s * factor * rng.gauss(1, 0.05)
            for usual_s, factor in zip((0.006, 0.002, 0.002), factors, strict=True)
        ]
        passes = round(1000 / sum(each_s) / 10) / 1000
        for kind in (Kind.COMPUTE, Kind.IO, Kind.PEER):
            detector.add_tally(
                Tally(kind, round(1e9 * passes * each_s[kind]), 0, 0, passes, 7, kind + fixed), began_s, began_s + 0.1
            )
        ready_s, waiting = passes * each_s[0], delay * is_hit
        counted = instructions and passes * (instructions if is_hit else 1)
        detector.add_sample(
            Sample({7: ready_s * (1 - waiting)}, {7: ready_s * waiting}, 0.1 * others * is_hit, counted),
            began_s + 0.1,
            {},
        )
        detector.advance()
    detector.finish()
    return detector


@pytest.mark.parametrize(
    ("planted", "cause", "slowdown"),
    [
        ({"delay": 0.5, "others": 1}, "cpu", 1.6),
        ({"compute": 2, "others": 1}, "memory", 1.6),
        ({"compute": 2, "instructions": 1}, "memory", 1.6),
        ({"compute": 1.38, "others": 1}, "memory", 1.23),
        ({"io": 6}, "io", 2),
        ({"peer": 6}, "peer", 2),
        ({"compute": 3, "fixed": FIXED}, "unknown", 2.2),
    ],
)
def test_each_cause_is_named(planted, cause, slowdown):
    detector = detect(**planted)
    (episode,) = detector.episodes.found
    assert (episode.cause, episode.start_s, episode.end_s) == (cause, 3, 5)
    assert episode.slowdown == pytest.approx(slowdown, rel=0.06)
    assert detector.coverage == pytest.approx(1)


@pytest.mark.parametrize("planted", [{}, {"others": 1}, {"compute": 3}, {"compute": 3, "instructions": 3}])
def test_noise_a_harmless_neighbour_and_other_work_are_no_episodes(planted):
    assert detect(**planted).episodes.found == []


@pytest.mark.slow
def test_memory_stays_bounded_and_a_late_episode_is_found():
    peaks = []
    for seconds in (100, 400):
        tracemalloc.start()
        detector = detect(seconds, io=6, during=(seconds - 80, seconds - 70))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]
    assert [(one.start_s, one.end_s) for one in detector.episodes.found] == [(320, 330)]
    assert len(detector.heat.map().slowdowns[0]) <= 400


@pytest.mark.slow
def test_output_input_errno_and_status_are_the_commands_own(tmp_path, open_page):
    script = "import os,sys\ntry: os.read(99, 1)\nexcept OSError as e: print(e.errno, sys.argv[1:])\n"
    script += "sum(range(30_000_000)); sys.exit(5)"
    ran = command(tmp_path, "watch", sys.executable, "-c", script, "--out", "<img src=x>")
    assert (ran.stdout, ran.returncode) == ("9 ['--out', '<img src=x>']\n", 5)
    page = open_page(tmp_path / "unicorn-out/watch/report.html")
    assert (page.locator(".heatmaplayer image").count(), page.locator("img").count()) == (1, 0)
    assert command(tmp_path, "watch", "--", "sh", "-c", "kill -TERM $$").returncode == 143
    assert "Cannot run absent" in command(tmp_path, "watch", "--", "absent").stderr


@pytest.mark.slow
def test_a_real_cpu_hog_is_found(tmp_path, build):
    program = build((PROGRAMS / "threaded.c").read_text().replace("fdatasync(file);", ""), "-O2")
    result, hogs = watched([program, 5, "data"], ["cpu"], tmp_path)
    assert score(result["episodes"], hogs)["named"] == 1, result["episodes"]


@pytest.mark.slow
def test_a_campaign_disturbed_by_a_hog_blames_no_innocent_option(tmp_path, build):
    """The hog comes whenever `innocent` is first tried in some setting, which is as misleading as it can be."""
    program = build(
        "#include <stdlib.h>\nint main(int n, char **v) { for (volatile long i = atol(v[1]) * 1000000; i--;); }", "-O1"
    )
    (tmp_path / "query.yaml").write_text(f"""
        system: {{command: '{program} {{work}}', prepare: 'sh prepare.sh {{innocent}}', watch: true}}
        options: {{work: [200, 100], innocent: [1, 0]}}
        events: []
        objectives: {{wall_time: minimize}}
        configurations: {{fast: {{work: 100, innocent: 0}}}}
        budget: 12
        ask: why wall_time at defaults versus fast
    """)
    (tmp_path / "prepare.sh").write_text(
        "if [ $1 = 1 ] && ! rm was-hit 2>/dev/null; then touch was-hit now; sleep 0.1; else rm -f now; sleep 0.1; fi"
    )
    stop = threading.Event()

    def disturb():
        while not stop.wait(0.01):
            if (tmp_path / "now").exists():
                with hog("cpu", tmp_path):
                    while (tmp_path / "now").exists() and not stop.wait(0.01):
                        pass

    (thread := threading.Thread(target=disturb)).start()
    try:
        (answer,) = unicorn.run(tmp_path / "query.yaml", tmp_path / "out").answers
    finally:
        stop.set()
        thread.join()
    assert "innocent" not in [cause.option for cause in answer.root_causes]
    assert unicorn.trials(tmp_path / "out")["watch.reruns"].sum() > 0


def test_a_disturbed_run_that_crashed_is_not_made_again(tmp_path, monkeypatch):
    (tmp_path / "query.yaml").write_text(
        "system: {command: 'false {x}', watch: true}\noptions: {x: [1, 2]}\nask: minimize wall_time"
    )
    monkeypatch.setattr("unicorn.lenses.variance.watching.adapter.DISTURBED", 0.5)  # so that every run counts as one
    with closing(open_adapter(load_query(tmp_path / "query.yaml"))) as adapter:
        outcome = adapter.measure({"x": 1})
    assert (outcome.status, outcome.readings["watch.reruns"]) == ("failed", 0)
