"""How a cause acts: amounts through planted phases, and no path through what only moves along."""

from itertools import pairwise

import numpy as np
import pytest
from planted import investigate, query_of

OPTIONS = """
options: {cache: [large, small], codec: [lz4, gzip], banner: [0, 1], colour: [red, blue]}
objectives: {latency: minimize}
configurations: {slow: {cache: small, codec: gzip, banner: 1, colour: blue}, fast: {}}
budget: 28
"""


def phased(seed):
    """A small cache adds 60 to `read`. gzip adds 30 to `parse`, takes 10 from `read` and adds 20 untimed."""
    rng = np.random.default_rng(seed)

    def measure(config):
        is_small, is_gzip, slowness = config["cache"] == "small", config["codec"] == "gzip", rng.lognormal(0, 0.05)
        misses = (300 + 600 * is_small - 100 * is_gzip) * rng.lognormal(0, 0.05)
        read, parse, rest = np.array([misses / 10, 20 + 30 * is_gzip, 5 + 20 * is_gzip]) * rng.lognormal(0, 0.01, 3)
        latency = (read + parse + rest) * slowness
        return {
            "misses": misses,
            "read": read * slowness,
            "parse": parse * slowness,
            "lines": 7000 * (1 + is_small) * rng.lognormal(0, 0.03),  # costs nothing
            "ticks": 250 * latency * rng.lognormal(0, 0.02),
            "latency": latency,
        }

    return measure


@pytest.fixture(scope="module", params=range(2))
def result(request):
    asked = "ask: [why latency at slow versus fast, why read at slow versus fast]"
    units = "units: {latency: ms, read: ms, parse: ms}"
    return investigate(query_of(OPTIONS, units, asked, f"seed: {request.param}"), phased(request.param))[0]


def test_each_share_is_split_among_the_phases_and_the_rest(result):
    truth = {"cache": {"read": 0.6}, "codec": {"parse": 0.3, None: 0.2, "read": -0.1}}
    causes = {cause.option: cause for cause in result.answers[0].root_causes}
    assert causes.keys() == truth.keys()
    for option, cause in causes.items():
        assert sum(part.share for part in cause.through) == pytest.approx(cause.share)
        assert [part.event for part in cause.through[: len(truth[option])]] == list(truth[option])
        for part in cause.through:
            assert part.share == pytest.approx(truth[option].get(part.event, 0), abs=0.06)
            assert part.interval[0] <= part.share <= part.interval[1]
    assert causes["cache"].moves["latency"].value == pytest.approx(60, rel=0.12)
    assert causes["cache"].moves["read"].value == pytest.approx(60, rel=0.12)


def test_no_path_holds_a_decoy_a_follower_or_two_phases(result):
    steps = {step for cause in result.answers[0].root_causes for path in cause.paths for step in pairwise(path)}
    true = {("cache", "misses"), ("codec", "misses"), ("misses", "read"), ("codec", "parse")}
    skipping = {("cache", "read"), ("codec", "read"), ("codec", "latency")}
    assert (
        {("read", "latency"), ("parse", "latency")}
        <= steps
        <= true | skipping | {("read", "latency"), ("parse", "latency")}
    )
    assert not [edge for edge in result.graph.edges if edge.source == "ticks" and edge.kind != "bidirected"]


def test_why_goes_one_step_down_to_an_event(result):
    leading = result.answers[1].root_causes[0]
    assert (leading.option, leading.through[0].event) == ("cache", "misses")
    assert leading.share == pytest.approx(1.2, abs=0.15)


def test_a_count_that_only_follows_the_objective_explains_nothing():
    measure = phased(0)
    query = query_of(OPTIONS, "events: [ticks]\nask: why latency at slow versus fast")
    causes = investigate(query, measure)[0].answers[0].root_causes
    assert [(cause.paths, [part.event for part in cause.through]) for cause in causes] == [
        (((option, "latency"),), [None]) for option in ("cache", "codec")
    ]
