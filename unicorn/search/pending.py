"""Planning as if the pending trials had ended as the model expects (a kriging believer).

Imputed readings only choose the next trial. The noise, the failures, the trust in a source and the control runs rest
on real ones.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial.distance import cdist

from unicorn.measure.adapter import Outcome
from unicorn.query.space import Config
from unicorn.search.state import SearchState
from unicorn.store.trial import Trial

LEAST_CONFIGURATIONS = 4  # that really worked; until then, a pending trial only counts as tried


def with_pending(state: SearchState, pending: Sequence[tuple[Config, str, str]]) -> SearchState:
    """Each of the `pending` is a configuration, its purpose and its question."""
    if not pending:
        return state
    real, observed = state.dataset, replace(state, models=state.models.observed)
    trials = [Trial(0, config, Outcome("ok"), purpose, question) for config, purpose, question in pending]
    dataset = unimputed = real.extended(trials)
    if len(real.working) >= LEAST_CONFIGURATIONS:
        dataset = real.extended(_imputed(observed, trials))
    return replace(state, dataset=dataset, observed=observed, unimputed=unimputed)


def _imputed(state: SearchState, trials: Sequence[Trial]) -> list[Trial]:
    """One joint draw, with its noise. Bare means would fit too well, and teach the chains that there is none."""
    real, encoding, rng = state.dataset, state.encoding, state.rng
    model, rows = state.models.recent(real), encoding.rows(trial.config for trial in trials)
    # An event that leads to no objective has no mechanism. The nearest real run stands in for it.
    good = np.flatnonzero(real.ok)
    nearest = good[cdist(encoding.features(rows), encoding.features(real.rows[good])).argmin(axis=1)]
    readings = {name: values[nearest] for name, values in real.readings.items() if name not in real.context}
    features, draw = model.features(rows), int(rng.integers(model.draws))
    for name, draws in model.mechanisms.items():
        noise = rng.normal(0, np.sqrt(draws[draw].noise_variance), len(rows))
        scores, seen = draws[draw].sample(rng)(features) + noise, model.design.scores(name)
        # A wild guess would bend the scale, and lure the search to a place where nothing was found.
        features[:, model.design.blocks[name].start] = scores = np.clip(scores, seen.min(), seen.max())
        readings[name] = model.design.scales[name].raw(scores)
    return [
        replace(trial, outcome=Outcome("ok", {name: float(values[place]) for name, values in readings.items()}))
        for place, trial in enumerate(trials)
    ]
