"""Unicorn as a contender, through `unicorn.run`."""

from __future__ import annotations

import math
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

import yaml

import unicorn
from experiments import replay
from experiments.meter import Attempt
from experiments.systems.system import Row, System
from unicorn.search.strategies.base import STRATEGIES
from unicorn.search.strategies.causal import CausalSearch

# The default strategy, with one device turned off. Each is registered as a strategy of its own.
ABLATIONS = {
    "unicorn-no-direct": CausalSearch(direct_every=sys.maxsize),
    "unicorn-no-off-path": CausalSearch(off_path_share=0),
    "unicorn-no-random-candidates": CausalSearch(random_candidates=0),
    "unicorn-no-climbs": CausalSearch(climbs=0),
    "unicorn-no-cliffs": CausalSearch(least_fall=math.inf),
    "unicorn-no-novelty": CausalSearch(novelty_variance=0),
    "unicorn-no-widening": CausalSearch(widening=1),
}
STRATEGIES.update(ABLATIONS)

# Each variant's keys of the query file.
VARIANTS: dict[str, Mapping[str, object]] = {
    "unicorn": {},
    "unicorn-no-events": {"events": []},
    "unicorn-no-ace": {"search": {"rank_paths": False}},
    "unicorn-no-model": {"search": {"strategy": "random"}},
    **{name: {"search": {"strategy": name}} for name in ABLATIONS},
}


class _EnoughError(Exception):
    pass


def tune(variant: str, system: System, start: Row, budget: int, seed: int) -> Attempt:
    answer, rows, clock_s = _run(variant, system, start, f"{system.direction} {system.objective}", budget, seed)
    assert isinstance(answer, unicorn.OptimumAnswer)
    most_left = answer.gain_left.interval[1] if answer.gain_left else None
    return Attempt(rows, system.row(answer.configuration), clock_s, _blamed(system, answer), most_left)


def fix(variant: str, system: System, fault: Row, goal: float, budget: int, seed: int) -> Attempt:
    limit = f"{'<=' if system.sign > 0 else '>='} {math.exp(system.sign * goal)!r}"
    question = f"fix defaults so that {system.objective} {limit}"
    answer, rows, clock_s = _run(variant, system, fault, question, budget, seed)
    assert isinstance(answer, unicorn.FixAnswer)
    repaired = system.row({**system.configuration(fault), **answer.changes})
    return Attempt(rows, repaired, clock_s, _blamed(system, answer))


def clock(variant: str, system: System, start: Row, budget: int, seed: int, until: int) -> list[float]:
    """The CPU time at each trial of a tuning campaign that is abandoned after `until` trials."""
    clock_s: list[float] = []

    def tick(_: unicorn.Progress) -> None:
        clock_s.append(time.process_time())
        if len(clock_s) == until:
            raise _EnoughError

    with suppress(_EnoughError):
        _campaign(variant, system, start, f"{system.direction} {system.objective}", budget, seed, tick)
    return clock_s


def query_for(variant: str, system: System, start: Row, question: str, target: str) -> str:
    defaults = system.configuration(start)
    query = {
        "system": {"python": target},
        "options": {
            name: {"values": list(values), "default": defaults[name]} for name, values in system.options.items()
        },
        "events": list(system.events),
        "objectives": {system.objective: system.direction},
        "ask": [question],
        **VARIANTS[variant],
    }
    return yaml.safe_dump(query, sort_keys=False)


def _run(
    variant: str, system: System, start: Row, question: str, budget: int, seed: int
) -> tuple[unicorn.Answer, list[Row], list[float]]:
    clock_s: list[float] = []
    answer, rows = _campaign(
        variant, system, start, question, budget, seed, lambda _: clock_s.append(time.process_time())
    )
    return answer, rows, clock_s


def _campaign(
    variant: str,
    system: System,
    start: Row,
    question: str,
    budget: int,
    seed: int,
    on_progress: Callable[[unicorn.Progress], None],
) -> tuple[unicorn.Answer, list[Row]]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        query = folder / "query.yaml"
        target = replay.install(folder, system, seed)
        query.write_text(query_for(variant, system, start, question, target), encoding="utf-8")
        result = unicorn.run(query, folder / "out", trials=budget, seed=seed, on_progress=on_progress)
        rows = replay.logged_rows(folder)
    if len(rows) > budget or rows[0] != start:
        raise RuntimeError(f"{variant} overspent or skipped the start on {system.name}, seed {seed}.")
    return result.answers[0], rows


def _blamed(system: System, answer: unicorn.OptimumAnswer | unicorn.FixAnswer) -> list[int]:
    return [list(system.options).index(cause.option) for cause in answer.root_causes]
