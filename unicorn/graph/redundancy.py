"""Readings that add nothing, and readings that are exact sums. Both break tests of independence."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from unicorn.data.arrays import Floats, Mask
from unicorn.data.dataset import Dataset
from unicorn.data.scales import Scale
from unicorn.graph.accounts import parts_of
from unicorn.graph.carriers import only_follows
from unicorn.query.builtin_readings import WALL_TIME_PARTS, is_of_wall_time

DUPLICATE_CORRELATION = 0.9995
SUM_TOLERANCE = 2e-3  # relative; readings are often printed with few digits
SPARE_ROWS = 4  # beyond a sum's parts, so that it is not exact by chance
SUM_ROWS = 400
LEAST_PRESENT = 0.8  # of the runs, for a reading to be modelled


@dataclass(frozen=True)
class Redundancy:
    kept: tuple[str, ...]  # context, events and objectives worth modelling
    constant: tuple[str, ...]
    scarce: tuple[str, ...]  # missing from too many runs
    merged: Mapping[str, str]  # a duplicate, to the reading that stands for it
    sums: Mapping[str, Mapping[str, float]]  # a total, to its parts and their factors
    accounts: Mapping[str, Mapping[str, float]]  # likewise, where the parts may leave a rest


def find_redundancy(dataset: Dataset, protected: Collection[str] = ()) -> Redundancy:
    """Objectives, `protected` readings and the parts of a sum are always kept."""
    objectives = tuple(dataset.query.objectives)
    values = {name: dataset.readings[name][dataset.ok] for name in (*dataset.context, *dataset.events, *objectives)}
    needed = {*objectives, *protected}
    present = {name: np.isfinite(column) for name, column in values.items()}
    scarce = [n for n in values if not present[n].any() or (present[n].mean() < LEAST_PRESENT and n not in needed)]
    constant = [n for n in values if n not in scarce and n not in needed and np.ptp(values[n][present[n]]) == 0]
    values = {name: column for name, column in values.items() if name not in scarce and name not in constant}

    tiers = (dataset.context, dataset.events)
    needed.update(filter(is_of_wall_time, values))  # so that `cpu_time` is merged into these, and not the reverse
    merged = _duplicates(values, tiers, needed, threshold=1 - 1e-12)
    distinct = {name: column for name, column in values.items() if name not in merged and name not in dataset.context}
    sums = _sums(distinct, objectives)
    accounts = {}
    for total in () if dataset.is_observational else [name for name in objectives if name in distinct]:
        # A program's own parts say more than the general ones, which always add up.
        if total not in sums or not set(sums[total]).isdisjoint(WALL_TIME_PARTS):
            events = {name: column for name, column in distinct.items() if name not in objectives}
            parts = parts_of(dataset, total, {n: v for n, v in events.items() if not only_follows(dataset, n)})
            # One that follows the total is its largest part, if there are others; else it is the total again.
            if not parts and len(with_followers := parts_of(dataset, total, events)) > 1:
                parts = with_followers
            if parts:
                accounts[total] = parts
                sums.pop(total, None)
    needed |= {name for total, parts in (sums | accounts).items() for name in (total, *parts)}
    near = _duplicates({n: v for n, v in values.items() if n not in merged}, tiers, needed, DUPLICATE_CORRELATION)
    merged = {name: near.get(twin, twin) for name, twin in merged.items()} | near
    return Redundancy(
        tuple(n for n in values if n not in merged), tuple(constant), tuple(scarce), merged, sums, accounts
    )


def _duplicates(
    values: Mapping[str, Floats], tiers: tuple[tuple[str, ...], ...], needed: Collection[str], threshold: float
) -> dict[str, str]:
    merged: dict[str, str] = {}
    for tier in tiers:
        names = sorted((name for name in tier if name in values), key=lambda name: name not in needed)
        if len(names) < 2:
            continue
        scores = np.nan_to_num([Scale.of(values[n][np.isfinite(values[n])]).scores(values[n]) for n in names])
        if scores.shape[1] <= SPARE_ROWS:
            continue
        scores /= np.maximum(np.linalg.norm(scores, axis=1, keepdims=True), 1e-300)
        alike = np.abs(scores @ scores.T) >= threshold
        for later, name in enumerate(names):
            twins = [names[j] for j in np.flatnonzero(alike[later, :later]) if names[j] not in merged]
            if twins and name not in needed:
                merged[name] = twins[0]
    return merged


def _sums(values: Mapping[str, Floats], objectives: Collection[str]) -> dict[str, dict[str, float]]:
    names = [name for name, column in values.items() if np.nanmin(column) >= 0 and np.nanmax(column) > 0]
    if len(names) < 2:
        return {}
    table = np.column_stack([values[name] for name in names])
    table = table[np.isfinite(table).all(axis=1)]
    table = np.unique(table[:: len(table) // max(SUM_ROWS, 3 * len(names)) + 1], axis=0)
    sums: dict[str, dict[str, float]] = {}
    spanned = [name for name, is_spanned in zip(names, _spanned(table), strict=True) if is_spanned]
    for total in sorted(spanned, key=lambda name: name not in objectives):
        # No cycle, and no objective inside an event.
        barred = {total} | {other for other in sums if total in _all_parts(other, sums)}
        offered = [j for j, n in enumerate(names) if n not in barred and (total in objectives or n not in objectives)]
        factors = _exact_factors(table[:, offered], table[:, names.index(total)])
        if len(factors) > (total not in objectives):  # an event with one part is a duplicate
            sums[total] = {names[offered[j]]: factor for j, factor in factors.items()}
    return sums


def _spanned(table: Floats) -> Mask:
    """The columns that the others give with factors of any sign. One inverse spares most columns their own fit."""
    columns = table / np.maximum(np.linalg.norm(table, axis=0), 1e-300)
    precision = np.linalg.inv(columns.T @ columns + 1e-11 * np.eye(table.shape[1]))
    return precision.diagonal() * (2 * SUM_TOLERANCE) ** 2 * (1 + 1e-6 * len(table)) >= 1


def _all_parts(total: str, sums: Mapping[str, Mapping[str, float]]) -> set[str]:
    return {name for part in sums.get(total, ()) for name in (part, *_all_parts(part, sums))}


def _exact_factors(parts: Floats, total: Floats) -> dict[int, float]:
    """The fewest columns that give `total` with positive factors, or nothing."""
    if not parts.shape[1] or len(total) <= SPARE_ROWS or np.ptp(total) <= 20 * SUM_TOLERANCE * total.max():
        return {}
    size = np.maximum(total, 1e-3 * total.max())
    constant = parts.shape[1]
    relative, wanted = np.column_stack([parts, np.ones(len(total))]) / size[:, None], total / size
    lengths = np.maximum(np.linalg.norm(relative, axis=0), 1e-300)
    relative = relative / lengths

    def fit(columns: list[int]) -> tuple[Floats, float]:
        factors = nnls(relative[:, columns], wanted, maxiter=50 * len(columns))[0]
        return factors, float(np.abs(relative[:, columns] @ factors - wanted).max())

    factors, error = fit(list(range(parts.shape[1])))
    if error > SUM_TOLERANCE:
        return {}
    columns = [int(j) for j in np.argsort(factors) if factors[j] > 0]
    for column in list(columns):
        fewer = [j for j in columns if j != column]
        if fewer and fit(fewer)[1] <= 3 * error + 1e-9:
            columns = fewer
    columns.sort()
    factors, error = fit(columns)
    if error > SUM_TOLERANCE or len(total) < 2 * len(columns) + SPARE_ROWS - 2:
        return {}
    # In "exits = forks + 1", any steady reading times a tiny factor would pass for the 1.
    if any(fit([constant if j == column else j for j in columns])[1] < error / 2 - 1e-9 for column in columns):
        return {}
    return {j: float(factor / lengths[j]) for j, factor in zip(columns, factors, strict=True)}
