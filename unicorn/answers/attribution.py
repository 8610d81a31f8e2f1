"""Splits the difference between two configurations among the options in which they differ."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from unicorn.answers.evidence import Evidence
from unicorn.model.causal import CausalModel, World
from unicorn.model.shapley import coalitions
from unicorn.query.spec import Pair
from unicorn.results import Interaction, RootCause
from unicorn.store.arrays import Floats, Indices, Mask

MOST_COALITIONS = 256
MOST_INTERACTING = 5
NEARLY_NONE = 0.2  # of two options' joint effect
INTERACTION_SUPPORT = 0.9  # of the worlds
SUSPECT_SHARE = 0.15
LEAST_SHARE = 0.002  # smaller ones are of no use to anybody, however sure


@dataclass(frozen=True)
class Attribution:
    causes: tuple[RootCause, ...]
    differences: Floats  # `at` minus `versus`, in each world
    unnamed_share: float  # of the options that cannot be told from zero, together
    suspects: tuple[str, ...] = ()  # those of them that may hold a large share
    interactions: tuple[Interaction, ...] = ()


def attribute(evidence: Evidence, reading: str, at: Floats, versus: Floats) -> Attribution:
    encoding, rng = evidence.encoding, evidence.rng(f"shares of {reading}")
    players = np.flatnonzero(at != versus)
    ensembles = evidence.worlds(reading, rng)
    parts = np.array(
        [_parts(model, world, at, versus, players, rng) for model, worlds in ensembles for world in worlds]
    )
    differences = parts.sum(axis=1)
    if not differences.mean():
        return Attribution((), differences, 1.0)
    shares = parts.mean(axis=0) / differences.mean()
    lows, highs = np.quantile(parts / np.where(differences == 0, np.inf, differences)[:, None], [0.025, 0.975], axis=0)
    at_config, versus_config = encoding.config(at), encoding.config(versus)
    causes = [
        RootCause(
            option=(name := encoding.names[player]),
            share=share,
            interval=(min(low, share), max(high, share)),
            paths=evidence.paths(name, reading),
            at=at_config[name],
            versus=versus_config[name],
        )
        for player, share, low, high in zip(players, shares.tolist(), lows.tolist(), highs.tolist(), strict=True)
        if low * high > 0 and abs(share) >= LEAST_SHARE
    ]
    causes.sort(key=lambda cause: -cause.share)
    suspects = tuple(encoding.names[player] for player in players[(lows * highs <= 0) & (highs > SUSPECT_SHARE)])
    culprits = [cause.option for cause in causes[:MOST_INTERACTING] if cause.share > 0]
    interactions = _interactions(ensembles, list(itertools.combinations(culprits, 2)), at, versus)
    unnamed_share = 1 - sum(cause.share for cause in causes)
    return Attribution(tuple(causes), differences, unnamed_share, suspects, interactions)


def _interactions(
    ensembles: Sequence[tuple[CausalModel, Sequence[World]]], pairs: Sequence[Pair], at: Floats, versus: Floats
) -> tuple[Interaction, ...]:
    """Undo one option of each pair, the other, and both, and see whether their effects add up."""
    if not pairs:
        return ()
    encoding, rows = ensembles[0][0].encoding, [at]
    for pair in pairs:
        first, second = (np.arange(len(at)) == encoding.column[name] for name in pair)
        rows += [*(np.where(undone, versus, at) for undone in (first, second, first | second)), versus]
    values = []
    for model, worlds in ensembles:
        features = model.features(encoding.completed(np.array(rows)))
        values += [world(features.copy()) for world in worlds]
    removed = np.array([value[0] - value[1:] for value in values]).reshape(len(values), len(pairs), 4)
    return tuple(filter(None, map(_interaction, pairs, removed.swapaxes(0, 1))))


def _interaction(pair: Pair, removed: Floats) -> Interaction | None:
    """`removed` (worlds × 4) is what undoing the first, the second, both and every option takes away."""
    if not (removed[:, 2] * removed[:, 3] > 0).all():
        return None
    alone, share = removed[:, :2] / removed[:, 2:3], removed[:, 2] / removed[:, 3]
    low, middle, high = np.quantile(share, [0.025, 0.5, 0.975]).tolist()
    kinds: dict[Literal["both", "either"], Mask] = {"both": alone > 1 - NEARLY_NONE, "either": alone < NEARLY_NONE}
    for kind, holds in kinds.items():
        if holds.all(axis=1).mean() >= INTERACTION_SUPPORT:
            return Interaction(options=pair, kind=kind, share=middle, interval=(low, high))
    return None


def _parts(
    model: CausalModel, world: World, at: Floats, versus: Floats, players: Indices, rng: np.random.Generator
) -> Floats:
    """Each player's Shapley value in one world. Those that it leaves unconnected get zero, at no cost."""
    encoding, space = model.encoding, model.encoding.space
    matter = set(world.causes)
    for name in reversed(space.conditional):
        if name in matter and (when := space.options[name].when) is not None:
            matter |= when.names
    playing: Mask = np.array([encoding.names[player] in matter for player in players], bool)
    parts = np.zeros(len(players))
    if playing.any():
        members, weights = coalitions(int(playing.sum()), MOST_COALITIONS, rng)
        rows = np.tile(versus, (len(members), 1))
        rows[:, players[playing]] = np.where(members, at[players[playing]], versus[players[playing]])
        parts[playing] = weights @ world(model.features(encoding.completed(rows)))
    return parts
