"""Fresh, interleaved runs of two configurations: neither the luck of the search nor drift can favour one."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from unicorn.data.arrays import Floats
from unicorn.data.dataset import Dataset
from unicorn.model.noise import CONFIRM, Level, Noise, fresh_runs
from unicorn.search.reliability import is_eligible
from unicorn.search.state import Plan, Proposal, SearchState

REFERENCE = "reference"  # the purpose of the run that marks what `why` compares with, where the question names nothing
CHOSEN = (CONFIRM, REFERENCE)  # a plan proposes these once it has chosen a winner
MOST_PAIRS = 5
ERROR_RATE = 0.025
SURE = 1 - ERROR_RATE / MOST_PAIRS  # each look at the data is another chance to be fooled


def sure_of_one(objectives: int) -> float:
    """Each objective is another chance of a false gain, so they share the error rate."""
    return 1 - (1 - SURE) / objectives


def trials_to_confirm(allowance: int, gain: float = 0.0, noise_variance: float = 1.0) -> int:
    """The runs that should show a gain of this many scores, within a fifth of the `allowance`. By default, the most."""
    pairs = math.ceil(2 * noise_variance * (4 / max(gain, 1e-9)) ** 2)
    return 2 * min(max(pairs, 1), MOST_PAIRS, max(allowance // 10, 1)) if allowance >= 8 else 0


def confirm(
    state: SearchState, question: str, chosen: Floats, reference: Floats, is_decided: Callable[[SearchState], bool]
) -> Plan:
    """Alternate in the order A B B A, which cancels a steady drift."""
    while (done := len(fresh_runs(state.dataset, chosen, question))) < MOST_PAIRS and not (done and is_decided(state)):
        rows = [reference, chosen] if state.left > 1 and not np.array_equal(chosen, reference) else [chosen]
        for row in rows[:: -1 if done % 2 else 1]:
            state = yield Proposal(row, CONFIRM)
    return state


def fresh_difference(dataset: Dataset, noise: Noise, question: str, first: Floats, second: Floats) -> Level | None:
    """The first's score minus the second's, from confirming runs alone."""
    levels = [noise.level(fresh_runs(dataset, row, question)) for row in (first, second)]
    return None if levels[0] is None or levels[1] is None else levels[0].minus(levels[1])


def confirmed_choice(dataset: Dataset, question: str, reference: Floats) -> Floats | None:
    """The configuration that the question's last runs confirmed, unless it crashes or stalled in them.

    It is the `reference` itself only if no other was ever confirmed.
    """
    runs = np.flatnonzero(dataset.question == question)
    rivals = (dataset.purpose[runs] == CONFIRM) & (dataset.rows[runs] != reference).any(axis=1)
    for run in runs[:-3:-1]:
        if dataset.purpose[run] != CONFIRM:
            break
        row: Floats = dataset.rows[run]
        if not (rivals.any() and np.array_equal(row, reference)):
            has_stalled = dataset.stalled[fresh_runs(dataset, row, question)].any()
            return row if is_eligible(dataset, row) and not has_stalled else None
    return None
