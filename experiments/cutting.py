"""A campaign that cuts hopeless trials beside one that waits for them, on a real command that sleeps.

    python -m experiments.cutting [--seeds N] [--trials N] [--start SECONDS] [--systems NAME ...] [--at-once N]

In each system most configurations are 10 to 60 times slower than the start, and the best takes half its time.
"""

from __future__ import annotations

import argparse
import itertools
import math
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np

import unicorn
from unicorn.store.store import Store

Levels = tuple[int, ...]
Times = dict[Levels, float]  # of each configuration, over the start's, whose levels are all 0


def needles(rng: np.random.Generator) -> Times:
    """One option of 16 values. Three are fast."""
    times = [1.0, *rng.permutation([0.5, 0.8, *rng.uniform(10, 60, 13)])]
    return {(level,): float(ratio) for level, ratio in enumerate(times)}


def traps(rng: np.random.Generator) -> Times:
    """Four options of five values. Two values of each are slow, whatever the others are."""
    effects = [[1.0, *rng.permutation([0.5**0.25, 1.1, *rng.uniform(10, 60, 2)])] for _ in range(4)]
    times = {}
    for levels in itertools.product(range(5), repeat=4):
        own = [float(effect[level]) for effect, level in zip(effects, levels, strict=True)]
        times[levels] = max(own) if max(own) >= 10 else math.prod(own)
    return times


def basin(rng: np.random.Generator) -> Times:
    """Three numbers of eight values. The time grows with the distance from the best, so slow runs point towards it."""
    best, times = rng.permutation([1, 1, 2]), {}
    for levels in itertools.product(range(8), repeat=3):
        distance = float(np.linalg.norm(levels - best) / np.linalg.norm(best))
        times[levels] = 0.5 + 0.5 * distance if distance <= 1.25 else min(10 + 25 * (distance - 1.25), 60)
    return times


SYSTEMS: dict[str, Callable[[np.random.Generator], Times]] = {"needles": needles, "traps": traps, "basin": basin}


class Campaign(NamedTuple):
    whole_s: float  # from the call to the answer
    measuring_s: float
    found: float  # the answer's true time, over the best one's
    purposes: Counter[str]


def options_of(name: str, times: Times) -> dict[str, list[str | int]]:
    counts = [level + 1 for level in max(times)]
    return {f"o{n}": [v if name == "basin" else f"v{v}" for v in range(count)] for n, count in enumerate(counts)}


def tune(name: str, seed: int, trials: int, start_s: float, *, cuts: bool) -> Campaign:
    times = SYSTEMS[name](np.random.default_rng(seed))
    options = options_of(name, times)
    spelled = {levels: [own[level] for own, level in zip(options.values(), levels, strict=True)] for levels in times}
    cases = "".join(
        f"{'-'.join(map(str, spelled[levels]))}) exec sleep {start_s * times[levels]};;\n" for levels in times
    )
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "run.sh").write_text(f"case $1 in\n{cases}esac\n")
        Path(folder, "query.yaml").write_text(
            f"system:\n  command: sh run.sh {'-'.join(f'{{{option}}}' for option in options)}\n"
            f"options: {options}\nsearch: {{cut_trials: {cuts}}}\nask: minimize wall_time\n"
        )
        began_s = time.monotonic()
        answer = unicorn.run(Path(folder, "query.yaml"), Path(folder, "out"), trials=trials, seed=seed).answers[0]
        whole_s, stored = time.monotonic() - began_s, Store.read(Path(folder, "out")).trials()
    assert isinstance(answer, unicorn.OptimumAnswer)
    found = times[tuple(own.index(answer.configuration[option]) for option, own in options.items())]  # type: ignore[arg-type]
    purposes = Counter[str](trial.purpose for trial in stored)
    return Campaign(whole_s, sum(trial.duration_s for trial in stored), found / min(times.values()), purposes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--trials", type=int, default=50)
    parser.add_argument("--start", type=float, default=0.5, help="the start's seconds")
    parser.add_argument("--systems", nargs="+", choices=list(SYSTEMS), default=list(SYSTEMS))
    parser.add_argument("--at-once", type=int, default=1, help="campaigns; they mostly sleep")
    arguments = parser.parse_args()
    tune("needles", 0, 12, 0.01, cuts=True)  # so that no timed campaign has to compile the engine
    jobs = list(itertools.product(arguments.systems, (False, True), range(arguments.seeds)))
    with ProcessPoolExecutor(arguments.at_once) as processes:
        futures = {
            (name, cuts, seed): processes.submit(tune, name, seed, arguments.trials, arguments.start, cuts=cuts)
            for name, cuts, seed in jobs
        }
        for name in arguments.systems:
            sides = [[futures[name, cuts, seed].result() for seed in range(arguments.seeds)] for cuts in (False, True)]
            for label, side in zip(("waiting", "cutting"), sides, strict=True):
                print(
                    f"{name}, {label}: {np.mean([c.whole_s for c in side]):.0f} s, "
                    f"{np.mean([c.measuring_s for c in side]):.0f} s of them in trials; "
                    f"{np.mean([c.purposes['cut'] for c in side]):.0f} of "
                    f"{np.mean([c.purposes.total() for c in side]):.0f} trials cut; "
                    f"answer over optimum {', '.join(f'{c.found:.2f}' for c in side)}"
                )
            ratios = [cutting.whole_s / waiting.whole_s for waiting, cutting in zip(*sides, strict=True)]
            print(f"{name}: cutting takes {', '.join(f'{ratio:.2f}' for ratio in ratios)} of the time", flush=True)


if __name__ == "__main__":
    main()
