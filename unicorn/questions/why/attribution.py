"""Splits the difference between two configurations among the options in which they differ."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from unicorn.data.arrays import Floats, Mask
from unicorn.data.encoding import Encoding
from unicorn.model.causal import PosteriorSample
from unicorn.model.coverage import Coverage
from unicorn.model.shapley import coalitions
from unicorn.query.spec import Pair
from unicorn.questions import caveats, identifiability
from unicorn.questions.evidence import Evidence
from unicorn.questions.why.mediation import Game, Mediation, about_the_ways
from unicorn.results import Interaction, RootCause

MOST_COALITIONS = 256
MOST_INTERACTING = 5
NEARLY_NONE = 0.2  # of two options' joint effect
INTERACTION_SUPPORT = 0.9  # of the posterior samples
SUSPECT_SHARE = 0.15
LEAST_SHARE = 0.002  # smaller ones are of no use to anybody, however sure
# Fitted to a few chosen runs, the model is surer than it should be of the mixtures that were not run. Its intervals
# held 88% of the true shares of recorded and generated systems, and hold 95% like this.
WIDENING, LEAST_MARGIN = 1.2, 0.01


@dataclass(frozen=True)
class Attribution:
    causes: tuple[RootCause, ...]
    differences: Floats  # `at` minus `versus`, in each posterior sample
    unnamed_share: float  # of the options that cannot be told from zero, together
    suspects: tuple[str, ...] = ()  # those of them that may hold a large share
    interactions: tuple[Interaction, ...] = ()
    caveats: tuple[str, ...] = ()


def attribute(evidence: Evidence, reading: str, at: Floats, versus: Floats) -> Attribution:
    """The options whose own effect cannot be known play as one, and their part gets no figure."""
    encoding, rng = evidence.encoding, evidence.rng(f"shares of {reading}")
    obstacles, bound = identifiability.between(evidence, reading, at, versus), _bound(encoding, at, versus)
    is_unknown = np.isin(encoding.names, [*obstacles, *bound])
    known = np.flatnonzero((at != versus) & ~is_unknown)
    players = np.vstack([np.eye(len(at), dtype=bool)[known], *[is_unknown] * bool(is_unknown.any())])
    samples, coverage = evidence.samples(reading, rng), evidence.coverage(reading)
    game = partial(_game, gappy=coverage.options, at=at, versus=versus, players=players, rng=rng)
    expected, parts = np.array([_parts(sample, game, coverage, rng) for sample in samples]).swapaxes(0, 1)
    differences, whole = parts.sum(axis=1), expected.sum(axis=1).mean()
    notes = [*identifiability.caveats_of(obstacles)]
    if bound:
        notes.append(f"The constraints let none of {', '.join(bound)} change alone, so none has a share of its own.")
    if not whole:
        return Attribution((), differences, 1.0, caveats=tuple(notes))
    shares, parts = expected.mean(axis=0) / whole, parts[:, : len(known)]
    lows, highs = np.quantile(parts / np.where(differences == 0, np.inf, differences)[:, None], [0.025, 0.975], axis=0)
    mixtures = _mixtures(
        encoding, at, versus, players, coalitions(len(players), MOST_COALITIONS, evidence.rng("gaps"))[0]
    )
    widening, least = (1.0, 0.0) if evidence.dataset.counts(mixtures).all() else (WIDENING, LEAST_MARGIN)
    at_config, versus_config = encoding.config(at), encoding.config(versus)
    causes = [
        RootCause(
            option=(name := encoding.names[player]),
            share=share,
            interval=(
                share - math.hypot(widening * max(share - low, 0), least),
                share + math.hypot(widening * max(high - share, 0), least),
            ),
            paths=(),
            at=at_config[name],
            versus=versus_config[name],
        )
        for player, share, low, high in zip(known, shares.tolist(), lows.tolist(), highs.tolist(), strict=False)
        if low * high > 0 and abs(share) >= LEAST_SHARE
    ]
    if causes:
        mediation, places = Mediation(evidence, reading, game, rng), known.tolist()
        own = [places.index(encoding.column[cause.option]) for cause in causes]
        causes = [
            mediation.explained(c, p, expected[:, p], expected.sum(axis=1)) for c, p in zip(causes, own, strict=True)
        ]
    causes.sort(key=lambda cause: -cause.share)
    suspects = tuple(encoding.names[player] for player in known[(lows * highs <= 0) & (highs > SUSPECT_SHARE)])
    culprits = [cause.option for cause in causes[:MOST_INTERACTING] if cause.share > 0]
    gaps = list(caveats.about_gaps(evidence, reading, mixtures))
    interactions = _interactions(samples, [] if gaps else list(itertools.combinations(culprits, 2)), at, versus)
    unnamed_share = float(shares[: len(known)].sum()) - sum(cause.share for cause in causes)
    notes += [*gaps, *about_the_ways(causes), *caveats.about_waiting(evidence, reading, culprits)]
    return Attribution(tuple(causes), differences, unnamed_share, suspects, interactions, tuple(notes))


def _bound(encoding: Encoding, at: Floats, versus: Floats) -> list[str]:
    """The options that the constraints let change in no mixture, unless another changes too."""
    constrained = {name for constraint in encoding.space.constraints for name in constraint.names}
    players = np.eye(len(at), dtype=bool)[(at != versus) & np.isin(encoding.names, list(constrained))]
    if len(players) < 2:
        return []
    members = coalitions(len(players), MOST_COALITIONS, np.random.default_rng(0))[0]
    bound = []
    for own, player in zip(np.eye(len(players), dtype=bool), players, strict=True):
        sides = (np.where(side @ players, at, versus) for side in (members | own, members & ~own))
        if not np.all([encoding.allows(rows) for rows in sides], axis=0).any():
            bound.append(encoding.names[int(player.argmax())])
    return bound


def _mixtures(encoding: Encoding, at: Floats, versus: Floats, players: Mask, members: Mask) -> Floats:
    return encoding.completed(np.where(members @ players, at, versus))


def _interactions(
    samples: Sequence[PosteriorSample], pairs: Sequence[Pair], at: Floats, versus: Floats
) -> tuple[Interaction, ...]:
    """Undo one option of each pair, the other, and both, and see whether their effects add up."""
    if not pairs:
        return ()
    encoding, rows = samples[0].model.encoding, [at]
    for pair in pairs:
        first, second = (np.arange(len(at)) == encoding.column[name] for name in pair)
        rows += [*(np.where(undone, versus, at) for undone in (first, second, first | second)), versus]
    features = encoding.features(encoding.completed(np.array(rows)))
    values = np.array([sample(features) for sample in samples])
    removed = (values[:, :1] - values[:, 1:]).reshape(len(values), len(pairs), 4)
    return tuple(filter(None, map(_interaction, pairs, removed.swapaxes(0, 1))))


def _interaction(pair: Pair, removed: Floats) -> Interaction | None:
    """`removed` (samples × 4) is what undoing the first, the second, both and every option takes away."""
    if not (removed[:, 2] * removed[:, 3] > 0).all():
        return None
    alone, share = removed[:, :2] / removed[:, 2:3], removed[:, 2] / removed[:, 3]
    low, middle, high = np.quantile(share, [0.025, 0.5, 0.975]).tolist()
    kinds: dict[Literal["both", "either"], Mask] = {"both": alone > 1 - NEARLY_NONE, "either": alone < NEARLY_NONE}
    for kind, holds in kinds.items():
        if holds.all(axis=1).mean() >= INTERACTION_SUPPORT:
            return Interaction(options=pair, kind=kind, share=middle, interval=(low, high))
    return None


def _parts(sample: PosteriorSample, game: Game, coverage: Coverage, rng: np.random.Generator) -> Floats:
    """Each player's Shapley value in one sample: as the model has it, and with a surprise in each gap of a table."""
    playing, rows, weights = game(sample)
    values, parts = sample(sample.model.encoding.features(rows)), np.zeros((2, len(playing)))
    parts[:, playing] = weights @ values, weights @ coverage.shifted(rows, values[None], rng)[0]
    return parts


def _game(
    sample: PosteriorSample, gappy: set[str], at: Floats, versus: Floats, players: Mask, rng: np.random.Generator
) -> tuple[Mask, Floats, Floats]:
    """A player is a mask of options. Those that the sample leaves unconnected get zero, at no cost."""
    encoding, space = sample.model.encoding, sample.model.encoding.space
    matter = set(sample.causes) | gappy
    for name in reversed(space.conditional):
        if name in matter and (when := space.options[name].when) is not None:
            matter |= when.names
    playing: Mask = players @ np.array([name in matter for name in encoding.names])
    members, weights = coalitions(int(playing.sum()), MOST_COALITIONS, rng)
    return playing, _mixtures(encoding, at, versus, players[playing], members), weights
