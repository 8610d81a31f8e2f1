"""How a cause acts: its share, split by the last step before the objective.

s  posterior samples      p  players
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TypeAlias

import numpy as np

from unicorn.data.arrays import Floats, Mask
from unicorn.model.causal import PosteriorSample
from unicorn.model.posterior import PATHS_SHOWN
from unicorn.questions.evidence import Evidence, summary
from unicorn.results import Part, Paths, RootCause

SAMPLES = 96
NOTABLE = 0.15  # of a cause's share: an event that may carry so much is listed, though it may carry nothing
LEAST = 0.01  # of a cause's share, however sure
LARGE, MOST_LEADS = 0.3, 2

# For a sample: which players take part, their coalitions' rows, and the weights that give Shapley values.
Game: TypeAlias = Callable[[PosteriorSample], tuple[Mask, Floats, Floats]]


class Mediation:
    def __init__(self, evidence: Evidence, reading: str, game: Game, rng: np.random.Generator) -> None:
        self._evidence, self._reading = evidence, reading
        model = evidence.ensemble.members[-1]
        events = [name for name in model.mechanisms if name != reading and name not in evidence.query.objectives]
        samples = model.samples([reading, *events], SAMPLES, rng) if len(model.mechanisms) > 1 else []
        games = [game(sample) for sample in samples]
        zeros = partial(np.zeros, (SAMPLES, len(games[0][0]) if games else 0))
        self._carried: dict[str | None, Floats] = defaultdict(zeros)  # s × p, in the objective's unit
        self._moved: dict[str, Floats] = defaultdict(zeros)  # s × p, in each event's
        for index, (sample, (playing, rows, weights)) in enumerate(zip(samples, games, strict=True)):
            values, steps = sample.by_last_step(model.features(rows), rng)
            for name, own in values.items():
                self._moved[name][index, playing] = weights @ own
            for name, own in steps.items():
                self._carried[name if name in model.mechanisms else None][index, playing] += weights @ own

    def explained(self, cause: RootCause, player: int, amounts: Floats, differences: Floats) -> RootCause:
        """`amounts` are the cause's Shapley values in the pooled samples, and `differences` all players' together."""
        through = tuple(self._parts(cause, player, amounts, differences))
        sizes = {name: _sure_change(self._evidence, name, own[:, player]) for name, own in self._moved.items()}
        paths = self._paths(cause.option, through, {name for name, size in sizes.items() if size})
        moved = {name: self._moved[name][:, player] for path in paths for name in path[1:-1]}
        # A large change in a count is a lead, also where the runs cannot put it on a path.
        leads = [name for name in sizes if sizes[name] > LARGE and name not in (*moved, self._reading)]
        moved |= {name: self._moved[name][:, player] for name in sorted(leads, key=lambda n: -sizes[n])[:MOST_LEADS]}
        moved[self._reading] = amounts * self._evidence.mean_over_median(self._reading)
        moves = {name: summary(own) for name, own in moved.items()}
        return cause.model_copy(update={"through": through, "paths": paths, "moves": moves})

    def _paths(self, option: str, through: Sequence[Part], moved: set[str]) -> Paths:
        """For each of the largest parts, the strongest way to it along events that the option surely moves."""
        known = self._evidence.posterior.paths(option, self._reading, most=None)
        strongest = {path[-2]: path for path in reversed(known) if moved.issuperset(path[1:-1])}
        paths = []
        for part in through:
            if (part.event or option) in strongest:
                paths.append(strongest[part.event or option])
            elif part.event and part.interval[0] * part.interval[1] > 0:
                paths.append((option, part.event, self._reading))
        return tuple(paths[:PATHS_SHOWN]) or ((option, self._reading),)

    def _parts(self, cause: RootCause, player: int, amounts: Floats, differences: Floats) -> list[Part]:
        """The model through events gives the split, and the pooled models the share. The parts divide their gap."""
        whole = float(amounts.mean()) / cause.share
        carried = {name: own[:, player] / whole for name, own in self._carried.items()}
        shares = np.resize(amounts / np.where(differences == 0, np.inf, differences), SAMPLES)
        shares = np.interp(shares, np.quantile(shares, [0.025, 0.975]), cause.interval)
        total, sizes = (
            np.sum([0 * shares, *carried.values()], axis=0),
            {n: abs(own.mean()) for n, own in carried.items()},
        )
        is_seen = total.mean() / cause.share > 0.5  # else that model has hardly found the cause
        listed, parts = np.zeros(SAMPLES), []
        for name, own in carried.items():
            pull = is_seen * sizes[name] / (sum(sizes.values()) or 1.0)
            share, own = float(own.mean() + pull * (cause.share - total.mean())), own + pull * (shares - total)
            low, high = np.quantile(own, [0.025, 0.975]).tolist()
            if name is not None and abs(share / cause.share) >= (LEAST if low * high > 0 else NOTABLE):
                parts.append(Part(event=name, share=share, interval=(min(low, share), max(high, share))))
                listed += own
        share, (low, high) = (
            cause.share - sum(part.share for part in parts),
            np.quantile(shares - listed, [0.025, 0.975]),
        )
        if abs(share) > 1e-12:
            parts.append(Part(event=None, share=share, interval=(min(low, share), max(high, share))))
        return sorted(parts, key=lambda part: -abs(part.share))


def _sure_change(evidence: Evidence, event: str, changes: Floats) -> float:
    """The least that the posterior allows, relative to the event's largest value."""
    low, high = np.quantile(changes, [0.025, 0.975]).tolist()
    return max(low, -high, 0.0) / (float(np.nanmax(np.abs(evidence.dataset.readings[event]))) or 1.0)


def about_the_ways(causes: Sequence[RootCause]) -> Iterator[str]:
    for cause in causes:
        notable = [part for part in cause.through if abs(part.share / cause.share) >= NOTABLE]
        doubtful = [part.event for part in notable if part.event and part.interval[0] * part.interval[1] <= 0]
        if doubtful and cause.share >= NOTABLE:
            yield (
                f"{cause.option} moves {' and '.join(doubtful)}, but the runs cannot tell whether its effect passes "
                "that way or another. A second option that moves only one of them would settle this."
            )
