"""Unicorn's search as an Optuna sampler: `optuna.create_study(sampler=UnicornSampler())`."""

from __future__ import annotations

import json
import math
import threading
import zlib
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import count, takewhile
from numbers import Real
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.samplers import BaseSampler, RandomSampler
from optuna.samplers._base import _process_constraints_after_trial
from optuna.search_space import intersection_search_space
from optuna.study import Study, StudyDirection
from optuna.trial import FrozenTrial, TrialState
from threadpoolctl import threadpool_limits

from unicorn.data.dataset import Dataset
from unicorn.measure.adapter import Outcome
from unicorn.query.questions import Direction
from unicorn.query.space import Choice, Config, Option, Range, Space
from unicorn.query.spec import Query
from unicorn.query.systems import PluginSystem
from unicorn.search.goals import Aim, Bound, Goal, sign_of
from unicorn.search.models import Models
from unicorn.search.pending import with_pending
from unicorn.search.state import SearchState
from unicorn.search.strategies.base import Strategy, strategy_named
from unicorn.store.trial import Trial

__all__ = ["UnicornSampler"]

Distributions: TypeAlias = Mapping[str, BaseDistribution]
Codes: TypeAlias = dict[str, float]  # parameters in Optuna's internal form, where a category is its place in the list

PROPOSAL_KEY = "unicorn:proposal"
LONGEST_ATTRIBUTE = 2000  # Optuna's SQL storages hold no more in one
MOST_CLASHES = 8  # with other processes, for one trial
MOST_DRAWS = 64  # of one random parameter


class UnicornSampler(BaseSampler):
    """Searches the parameters that every completed trial has, and draws the others at random.

    Numbers set with `trial.set_user_attr` are events. Failed and pruned trials are steered away from. Constraints come
    from `trial.set_constraint` or `constraints_func`, and hold at zero or below. `strategy` is as in a query file.
    """

    def __init__(
        self,
        seed: int | None = None,
        *,
        constraints_func: Callable[[FrozenTrial], Sequence[float]] | None = None,
        strategy: str = Query.strategy,
    ) -> None:
        self._seed, self._constraints_func = seed, constraints_func
        self._strategy_name, self._strategy = strategy, strategy_named(strategy)
        self._search: _Search | None = None
        self._subject: object = None  # what the search is for
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Callable[[], UnicornSampler], tuple[()]]:
        """The model is rebuilt from the study."""
        settings = partial(UnicornSampler, constraints_func=self._constraints_func, strategy=self._strategy_name)
        return partial(settings, self._seed), ()

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> dict[str, BaseDistribution]:
        shared = intersection_search_space(_trials_beside(study, trial))
        return {name: distribution for name, distribution in shared.items() if not distribution.single()}

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        if not search_space:
            return {}
        with self._lock, threadpool_limits(1):
            rng, others = self._rng(trial), _trials_beside(study, trial)
            for _ in range(MOST_CLASHES):
                codes = self._search_for(study, search_space, others).suggest(others, rng)
                _publish(study, trial, codes)
                # Of two processes that chose one point at once, at least the later to publish it sees the other.
                others = _trials_beside(study, trial)
                if not codes or all(_codes_of(other, search_space) != codes for other in others):
                    break
        params = {name: search_space[name].to_external_repr(code) for name, code in codes.items()}
        for name, distribution in () if codes else search_space.items():  # every point has been tried
            params[name] = self._draw(study, trial, name, distribution, params)
        return params

    def sample_independent(
        self, study: Study, trial: FrozenTrial, param_name: str, param_distribution: BaseDistribution
    ) -> Any:
        return self._draw(study, trial, param_name, param_distribution, trial.params)

    def after_trial(self, study: Study, trial: FrozenTrial, state: TrialState, values: Sequence[float] | None) -> None:
        if self._constraints_func is not None:
            _process_constraints_after_trial(self._constraints_func, study, trial, state)

    def _draw(
        self, study: Study, trial: FrozenTrial, name: str, distribution: BaseDistribution, chosen: Mapping[str, Any]
    ) -> Any:
        """Of several random values, the one that the fewest trials have along with the parameters `chosen` so far."""
        code_of = distribution.to_internal_repr
        taken = Counter(
            code_of(other.params[name])
            for other in _trials_beside(study, trial)
            if other.distributions.get(name) == distribution and chosen.items() <= other.params.items()
        )
        random, draws = RandomSampler(int(self._rng(trial, name).integers(2**32))), []
        for _ in range(MOST_DRAWS):
            draws.append(value := random.sample_independent(study, trial, name, distribution))
            if not taken[code_of(value)]:
                break
        return min(draws, key=lambda value: taken[code_of(value)])

    def _rng(self, trial: FrozenTrial, name: str = "") -> np.random.Generator:
        """Each trial has its own, so copies of the sampler in threads or processes need no `reseed_rng`."""
        return np.random.default_rng(
            None if self._seed is None else [self._seed, trial.number, zlib.crc32(name.encode())]
        )

    def _search_for(self, study: Study, space: Distributions, trials: Sequence[FrozenTrial]) -> _Search:
        constraints = {name for trial in trials if trial.state is TrialState.COMPLETE for name in _constraints(trial)}
        subject = study._storage, study._study_id, space, constraints
        if self._search is None or subject != self._subject:
            self._subject, self._search = subject, _Search(self._strategy, study.directions, space, sorted(constraints))
        return self._search


class _Search:
    """One study and space.

    Its names are prefixed, since Optuna lets a parameter and an attribute share one. Values and constraints are called
    signed, so that a -1 is not taken for a run that measured nothing.
    """

    def __init__(
        self, strategy: Strategy, directions: Sequence[StudyDirection], space: Distributions, constraints: Sequence[str]
    ) -> None:
        objectives: dict[str, Direction] = {
            f"signed value {place}": "maximize" if direction is StudyDirection.MAXIMIZE else "minimize"
            for place, direction in enumerate(directions)
        }
        options = {f"param {name}": _option(f"param {name}", distribution) for name, distribution in space.items()}
        query = Query(PluginSystem(Path(), "optuna", {}), Space(options), objectives)
        self._strategy, self._space, self._runs = strategy, space, Dataset.empty(query)
        self._aims = [Aim(name, sign_of(direction)) for name, direction in objectives.items()]
        self._bounds = [Bound(name, 1.0, 0.0) for name in constraints]
        self._models = Models([*objectives, *constraints], np.random.default_rng())
        self._known: set[int] = set()

    def suggest(self, trials: Sequence[FrozenTrial], rng: np.random.Generator) -> Codes:
        """Nothing, once every configuration has been tried."""
        finished, pending = [], []
        self._models.rng.bit_generator.state = rng.spawn(1)[0].bit_generator.state
        for trial in trials:
            if trial.number not in self._known and (codes := _codes_of(trial, self._space)):
                if trial.state.is_finished():
                    self._known.add(trial.number)
                    finished.append(Trial(trial.number + 1, self._config(codes), _outcome(trial)))
                else:
                    pending.append((self._config(codes), "search", ""))
        self._runs = self._runs.extended(finished)
        for _ in range(len(self._runs) + 1):
            # A study states no budget, so the end is never taken to be near.
            state = with_pending(SearchState(self._runs, self._models, self._strategy, len(self._runs) + 1), pending)
            goal = Goal(self._aims, [bound for bound in self._bounds if state.dataset.has(bound.reading)])
            if (proposal := self._strategy.next_trial(state, goal)) is None:
                break
            config = state.encoding.config(proposal.row)
            if not len(state.dataset.runs_of(proposal.row)):
                return {name: float(config[f"param {name}"]) for name in self._space}
            if not len(self._runs.runs_of(proposal.row)):  # only pending trials are left
                break
            # The search would give a failure a second chance. In a study, the first verdict stands.
            self._runs = self._runs.extended([Trial(0, config, Outcome("failed"))])
        return {}

    def _config(self, codes: Codes) -> Config:
        return {
            f"param {name}": str(int(code)) if isinstance(self._space[name], CategoricalDistribution) else code
            for name, code in codes.items()
        }


def _trials_beside(study: Study, trial: FrozenTrial) -> list[FrozenTrial]:
    """From the storage, since a pruner may show the sampler only a part of the study."""
    trials = study._storage.get_all_trials(study._study_id, deepcopy=False)
    return [other for other in trials if other.number != trial.number]


def _publish(study: Study, trial: FrozenTrial, codes: Codes) -> None:
    """Optuna stores a parameter only once the objective asks for it, which may be late or never."""
    text = json.dumps(codes)
    for part, start in enumerate(range(0, len(text), LONGEST_ATTRIBUTE)):
        study._storage.set_trial_system_attr(
            trial._trial_id, f"{PROPOSAL_KEY}:{part}", text[start : start + LONGEST_ATTRIBUTE]
        )


def _codes_of(trial: FrozenTrial, space: Distributions) -> Codes | None:
    """What a trial had or is going to have. None unless that is a point of the space."""
    attributes, codes = trial.system_attrs, {}
    parts = takewhile(bool, (attributes.get(f"{PROPOSAL_KEY}:{part}", "") for part in count()))
    with suppress(ValueError):  # there is none, or it is being written
        codes = json.JSONDecoder().raw_decode("".join(parts))[0]
    given = attributes.get("fixed_params", {}) | trial.params
    try:
        codes |= {name: space[name].to_internal_repr(value) for name, value in given.items() if name in space}
    except ValueError:
        return None
    is_inside = all(name in codes and distribution._contains(codes[name]) for name, distribution in space.items())
    return {name: codes[name] for name in space} if is_inside else None


def _constraints(trial: FrozenTrial) -> dict[str, float]:
    """Optuna 4 has only the list that `constraints_func` leaves."""
    named = getattr(trial, "constraints", None) or dict(enumerate(trial.system_attrs.get("constraints") or ()))
    return {f"signed constraint {name}": value for name, value in named.items()}


def _outcome(trial: FrozenTrial) -> Outcome:
    """A pruned trial's value is from part of a run, and cannot be compared."""
    constraints = _constraints(trial)
    if trial.state is not TrialState.COMPLETE or math.inf in constraints.values():
        return Outcome("failed")
    readings = {f"attr {name}": value for name, value in trial.user_attrs.items()} | constraints
    readings |= {f"signed value {place}": value for place, value in enumerate(trial.values)}
    return Outcome("ok", {name: float(v) for name, v in readings.items() if isinstance(v, Real) and math.isfinite(v)})


def _option(name: str, distribution: BaseDistribution) -> Option:
    """A category is its place in the list, as a word: Optuna's choices have no order, and may be None."""
    if isinstance(distribution, CategoricalDistribution):
        return Choice(name, tuple(map(str, range(len(distribution.choices)))), "0")
    assert isinstance(distribution, IntDistribution | FloatDistribution)
    low, is_whole = distribution.low, isinstance(distribution, IntDistribution)
    return Range(name, low, distribution.high, low, is_whole, distribution.log, distribution.step)
