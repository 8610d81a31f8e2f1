"""How often `unicorn bisect` names the exact commits, and in how many runs: python -m experiments.bisection

The product's own plan runs in process on simulated histories. Its runs include the discarded one of each commit.
`git bisect` measures its two ends and each step ten times, and calls a commit bad if its mean is nearer the bad end's.
"""

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from unicorn.data.dataset import Dataset
from unicorn.drafts.bisection import budget_for
from unicorn.measure.adapter import Outcome
from unicorn.query.commits import Commit, pinned
from unicorn.query.loader import parse_query
from unicorn.questions.bisect.answer import from_runs
from unicorn.search.state import SearchState
from unicorn.store.trial import Trial

COMMITS, NOISE, REPEATS, HISTORIES = 64, 0.05, 10, 100


@dataclass(frozen=True)
class Scenario:
    steps: int
    least: float = 0.1
    most: float = 0.1
    machine: Callable[[np.random.Generator], np.ndarray] = lambda _: np.ones(1000)  # a factor for each run


def _busy(rng: np.random.Generator) -> np.ndarray:
    """It gets 20% slower at some run, and one run in twenty takes up to twice as long."""
    spikes = np.where(rng.random(1000) < 0.05, rng.uniform(1.2, 2, 1000), 1)
    return spikes * np.where(np.arange(1000) >= rng.integers(5, 40), 1.2, 1)


SCENARIOS = {
    "No change": Scenario(0),
    "One step of 10%": Scenario(1),
    "One step of 10% to 100%": Scenario(1, most=1),
    "Two steps of 10% to 100%": Scenario(2, most=1),
    "Three steps of 10% to 100%": Scenario(3, most=1),
    "Two steps of 10%": Scenario(2),
    "No change, busy machine": Scenario(0, machine=_busy),
    "One step of 10% to 100%, busy machine": Scenario(1, most=1, machine=_busy),
}


def query_of(parents, *lines, ends=None):
    """Of a history whose hashes are its places."""
    log = [Commit(f"{place:040x}", own, "") for place, own in enumerate(parents)]
    head = ["system: {command: bench}", "objectives: {time: minimize}", "ask: bisect time over commit"]
    text = "\n".join([*head, "options:", "  commit: {commits: good..bad}", *lines])
    option = parse_query(text, Path("/query.yaml")).space.options["commit"]
    return parse_query(text, Path("/query.yaml"), pinned(option, ends or (0, len(log) - 1), log))


def line(commits):
    return [(), *((place,) for place in range(commits))]


def bisect(query, measure, budget):
    """The answer and the trials. `measure` takes a place and the configuration, and gives a time or None."""
    [question], state, trials = query.questions, SearchState(Dataset.empty(query), None, None, budget), []
    plan = question.plan(state)
    try:
        proposal = next(plan)
        while len(trials) < budget:
            config = state.encoding.config(proposal.row)
            time = measure(int(config["commit"], 16), config)
            outcome = Outcome("failed") if time is None else Outcome("ok", {"time": time})
            trials.append(Trial(len(trials) + 1, config, outcome, proposal.purpose, question.text))
            state = SearchState(state.dataset.extended(trials[-1:]), None, None, budget - len(trials))
            proposal = plan.send(state)
    except StopIteration:
        pass
    return from_runs(state.dataset, question), trials


def git_bisect(measure):
    def mean(place):
        return np.mean([measure(place, {}) for _ in range(REPEATS)])

    good, bad = 0, COMMITS
    border = (mean(good) + mean(bad)) / 2
    while bad - good > 1:
        middle = (good + bad) // 2
        good, bad = (good, middle) if mean(middle) > border else (middle, bad)
    return bad


def measuring(times, scenario, rng):
    factors = iter(scenario.machine(rng))
    return lambda place, _: times[place] * rng.lognormal(0, NOISE) * next(factors)


def simulate(scenario, histories, seed=0):
    """For each history: whether Unicorn is exact, its runs, its commits, the share of its intervals that hold, and
    whether `git bisect` names a culprit.
    """
    query, rows = query_of(line(COMMITS)), []
    for history in range(histories):
        rng = np.random.default_rng([seed, history, scenario.steps])
        culprits = 1 + rng.choice(COMMITS, scenario.steps, replace=False)
        factors = np.ones(COMMITS + 1)
        factors[culprits] += np.exp(rng.uniform(*np.log([scenario.least, scenario.most]), scenario.steps))
        times = np.cumprod(factors)
        answer, trials = bisect(query, measuring(times, scenario, rng), budget_for(COMMITS))
        named = {int(cause.option, 16): cause for cause in answer.root_causes}
        built = len({trial.config["commit"] for trial in trials})
        shares = {place: (times[place] - times[place - 1]) / (times[-1] - 1) for place in culprits if place in named}
        held = [named[place].interval[0] <= share <= named[place].interval[1] for place, share in shares.items()]
        by_git = git_bisect(measuring(times, scenario, rng)) in culprits
        rows.append((set(named) == set(culprits), len(trials) + built, built, np.mean(held or math.nan), by_git))
    return np.array(rows, float).T


def main() -> None:
    print(f"{HISTORIES} histories each. git bisect takes {REPEATS * (2 + round(math.log2(COMMITS)))} runs.\n")
    print("| Scenario | Exact | Mean runs | 90th percentile | Builds | Intervals that hold | git bisect names one |")
    print("| --- " * 7 + "|")
    for name in sys.argv[1:] or SCENARIOS:
        with threadpool_limits(1):
            exact, runs, builds, held, by_git = simulate(SCENARIOS[name], HISTORIES)
        shown = f"{np.nanmean(held):.0%} | {by_git.mean():.0%}" if SCENARIOS[name].steps else " | "
        print(
            f"| {name} | {exact.mean():.0%} | {runs.mean():.0f} | {np.quantile(runs, 0.9):.0f} | {builds.mean():.0f} "
            f"| {shown} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
