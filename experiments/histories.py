"""How often `when` finds a planted step, and how often it reports one that is not there.

A step counts as found if one of its sign is reported within five points of it. It is eight or more from an end.
"""

from __future__ import annotations

import argparse
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.signal import lfilter
from threadpoolctl import threadpool_limits

import unicorn

NOISE = 0.05
NEAR = 5
MARGIN = 8
FIRST_DAY = np.datetime64("2024-01-01")

Shape = Callable[[np.random.Generator, int], np.ndarray]  # of the logarithm


def plain(rng: np.random.Generator, points: int) -> np.ndarray:
    return rng.normal(0, NOISE, points)


def weekly_with_spikes(rng: np.random.Generator, points: int) -> np.ndarray:
    """Two days a week are 20% slower, and one run in 25 is 1.2 to 3 times slower."""
    weekends = np.log(1.2) * ((np.arange(points) + rng.integers(7)) % 7 > 4)
    return plain(rng, points) + weekends + (rng.random(points) < 0.04) * rng.uniform(np.log(1.2), np.log(3), points)


def heavy_tailed(rng: np.random.Generator, points: int) -> np.ndarray:
    return NOISE * rng.standard_t(3, points)


def correlated(rng: np.random.Generator, points: int) -> np.ndarray:
    return lfilter([np.sqrt(0.75)], [1, -0.5], plain(rng, points + 50))[50:]


def wandering(rng: np.random.Generator, points: int) -> np.ndarray:
    return plain(rng, points) + np.cumsum(plain(rng, points)) / 5


def growing_by(share: float) -> Shape:
    return lambda rng, points: plain(rng, points) + np.linspace(0, np.log1p(share), points)


@dataclass(frozen=True)
class Kind:
    noise: Shape = plain
    points: int = 64
    steps: int = 0  # every second one goes back
    sizes: tuple[float, float] = (0.1, 0.3)


KINDS = {
    "flat": Kind(),
    "flat, 24 points": Kind(points=24),
    "flat, 365 points": Kind(points=365),
    "flat, weekly rhythm and spikes": Kind(weekly_with_spikes),
    "flat, weekly rhythm and spikes, 365 points": Kind(weekly_with_spikes, 365),
    "flat, heavy tails": Kind(heavy_tailed),
    "flat, autocorrelation 0.5": Kind(correlated),
    "a random walk of 1% a night under the noise": Kind(wandering),
    "a trend of 15%": Kind(growing_by(0.15)),
    "a trend of 30%": Kind(growing_by(0.3)),
    "a step of 10% to 30%": Kind(steps=1),
    "a step of 10%": Kind(steps=1, sizes=(0.1, 0.1)),
    "a step of 10% to 30%, 24 points": Kind(points=24, steps=1),
    "a step of 10%, 365 points": Kind(points=365, steps=1, sizes=(0.1, 0.1)),
    "a step of 10% to 30%, weekly rhythm and spikes": Kind(weekly_with_spikes, steps=1),
    "a step of 10% to 30%, autocorrelation 0.5": Kind(correlated, steps=1),
    "a step of 10% to 30% that comes back": Kind(steps=2),
}


def score(kind: Kind, histories: int, seed: int = 0) -> dict[str, float]:
    """The share of histories with a `false` step, of steps `found`, and of those that are right in each way."""
    rng, tally = np.random.default_rng(seed), Counter[str]()
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(histories):
            tally += _score_one(kind, rng, Path(folder) / "nightly.csv")
    shares = {"false": tally["false"] / histories}
    if kind.steps:
        shares["found"] = tally["found"] / (histories * kind.steps)
        shares |= {name: tally[name] / max(tally["found"], 1) for name in ("exact", "place covered", "size covered")}
    return shares


def _score_one(kind: Kind, rng: np.random.Generator, path: Path) -> Counter[str]:
    room = kind.points - MARGIN * (kind.steps + 1)
    places = np.sort(rng.integers(room + 1, size=kind.steps)) + MARGIN * np.arange(1, kind.steps + 1)
    size = rng.uniform(*kind.sizes)
    levels = 100 * (1 + size * (np.searchsorted(places, np.arange(kind.points), "right") % 2))
    values = levels * np.exp(kind.noise(rng, kind.points))
    if kind.noise is weekly_with_spikes:
        levels *= 1.2 ** (2 / 7)  # a level is that of the whole week
    path.write_text("date,latency\n" + "".join(f"{FIRST_DAY + day},{value:.3f}\n" for day, value in enumerate(values)))
    steps, tally = list(unicorn.ask(path, "when did latency change over date").steps), Counter[str]()
    for place in places:
        day, change = FIRST_DAY + place, levels[place] - levels[place - 1]
        apart = {
            j: abs(int((np.datetime64(step.at) - day).astype(int)))
            for j, step in enumerate(steps)
            if (step.after - step.before) * change > 0
        }
        if apart and apart[nearest := min(apart, key=apart.__getitem__)] <= NEAR:
            step = steps.pop(nearest)
            tally["found"] += 1
            tally["exact"] += step.at == str(day)
            tally["place covered"] += step.earliest <= str(day) <= step.latest
            tally["size covered"] += bool(step.interval[0] <= change <= step.interval[1])
    tally["false"] += bool(steps)
    return tally


def seconds_for(rows: int) -> float:
    """CPU time for four hosts that are measured in turn, of which one has five steps."""
    rng, row = np.random.default_rng(0), np.arange(rows)
    values = np.exp(plain(rng, rows) + row % 4 + 0.2 * (row % 4 == 0) * (row * 6 // rows % 2))
    times = FIRST_DAY + row * np.timedelta64(10, "m")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "runs.csv"
        path.write_text("date,host,latency\n" + "".join(f"{times[i]},h{i % 4},{values[i]:.4f}\n" for i in range(rows)))
        start = time.process_time()
        assert len(unicorn.ask(path, "when did latency change over date").steps) == 5
        return time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--histories", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with threadpool_limits(1):
        for name, kind in KINDS.items():
            shares = score(kind, arguments.histories, arguments.seed)
            print(f"{name}: {', '.join(f'{what} {share:.1%}' for what, share in shares.items())}", flush=True)
        for rows in (1_000, 10_000, 100_000):
            print(f"{rows:,} rows: {seconds_for(rows):.2f} s")


if __name__ == "__main__":
    main()
