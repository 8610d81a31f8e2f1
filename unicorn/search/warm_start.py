"""The initial design under `reuse`: a source's best configuration, then runs that test its mechanisms."""

from __future__ import annotations

import numpy as np

from unicorn.data.arrays import Floats
from unicorn.model.source_check import LEAST_CONFIGURATIONS
from unicorn.model.transfer import Transfer
from unicorn.search.candidates import far_from, random_rows, valid
from unicorn.search.goals import Aim, Goal
from unicorn.search.state import Proposal, SearchState

BORROWED, PROBE = "borrowed", "probe"
MOST_BORROWED = 3
CANDIDATES = 800
MOST_SCORED = 2000  # of a source's runs
# Quantiles of the loss that the source predicts. The poor band tests it over its whole range; the others may also win.
BANDS = ((0.0, 0.1), (0.6, 1.0), (0.0, 0.3), (0.0, 0.05), (0.0, 0.15), (0.0, 0.03))


def is_warm(state: SearchState, goal: Goal) -> bool:
    """Whether a source has passed its first check. It has then surveyed the space for us."""
    return len(state.dataset.working) >= LEAST_CONFIGURATIONS and bool(_offers(state, goal))


def warm_start(state: SearchState, goal: Goal) -> Proposal | None:
    """What to run in place of a space-filling run. None where no source has anything to offer."""
    borrowed, probed = (int((state.dataset.purpose == purpose).sum()) for purpose in (BORROWED, PROBE))
    if not (offers := _offers(state, goal)) or borrowed + probed > len(BANDS):
        return None
    if borrowed < min(len(offers), MOST_BORROWED) and (row := _best_run(state, *offers[borrowed])) is not None:
        return Proposal(row, BORROWED)
    if not len(rows := state.untried(random_rows(state.encoding, CANDIDATES, state.rng))):
        return None
    ranked, (low, high) = _ranked(rows, *offers[0]), BANDS[probed % len(BANDS)]
    band = ranked[int(low * len(ranked)) : int(high * len(ranked)) + 1]
    return Proposal(far_from(state.encoding, band, state.dataset.rows), PROBE)


def _offers(state: SearchState, goal: Goal) -> list[tuple[Transfer, Aim]]:
    return [(transfer, aim) for transfer in state.sources() for aim in goal.aims if aim.reading in transfer.shared]


def _ranked(rows: Floats, transfer: Transfer, aim: Aim) -> Floats:
    losses = aim.sign * transfer.total_effects.predict(rows, [aim.reading])[aim.reading].mean
    return rows[np.argsort(losses, kind="stable")]


def _best_run(state: SearchState, transfer: Transfer, aim: Aim) -> Floats | None:
    """By the source's model, which discounts a lucky run. Options that it did not vary stay as in our first run."""
    runs = transfer.source.runs
    rows = runs.rows[np.argsort(aim.sign * runs.readings[aim.reading], kind="stable")[:MOST_SCORED]]
    if len(state.dataset):
        rows = np.where(np.isin(state.encoding.names, transfer.source.options), rows, state.dataset.rows[0])
    rows = state.untried(valid(state.encoding, rows))
    return _ranked(rows, transfer, aim)[0] if len(rows) else None
