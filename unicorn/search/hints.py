"""The changes from the start that are worth trying, and what names and ranges say of them before any run.

The hints hold for programs in general. They only order the trials: the runs decide what is kept.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from unicorn.data.arrays import Floats
from unicorn.data.axes import Axis

FEW_VALUES, MOST_VALUES = 8, 7  # that are tried of an option with an order: all of few; of many, at most
WAYS_UP = np.array([0.35, 0.9])  # of the way from the start to the range's end
SHORT = 0.02, 0.1, 0.4  # of a range: worth a step down to its end, steps up, and a further step down
UNLIMITED, FACTORS_UP = 1e5, np.array([4.0, 32.0])  # an end so many times the start is no limit that anyone means
FURTHER_ODDS = 0.4  # that a second step the same way has an effect, against the first
USUAL_SPAN = 2.5  # the logarithm of a step's ratio; a longer step is likelier to do something
LEANING = 0.6

_ROOM = re.compile("buf|cache|mem|heap|pool|worker|thread|batch|parallel|concurr", re.IGNORECASE)
_FEATURE = re.compile("enable|(^|[^a-z])use[^a-z]", re.IGNORECASE)
_CHORE = re.compile("sync|debug|trace|verbose|assert|verif|(^|[^a-z])log", re.IGNORECASE)
_OFF = ("off", "false", "no", "none", "0")


class Change(NamedTuple):
    code: float
    is_a_step: bool  # along an order: a value further that way takes this step too
    odds: float  # a factor on those of any effect
    leaning: float  # towards a gain


@lru_cache(maxsize=2048)
def changes_of(name: str, axis: Axis, start: float, tried: tuple[float, ...], objective: str) -> tuple[Change, ...]:
    """`tried` are the codes that were run, the newest last."""
    return tuple(_changes(name, axis, start, tried, objective))


def _changes(name: str, axis: Axis, start: float, tried: tuple[float, ...], objective: str) -> Iterator[Change]:
    codes = _codes(axis, start, tried)
    own, *numbers = axis.numbers(np.append(start, codes)).tolist()
    for code, number in zip(codes.tolist(), numbers, strict=True):
        if not axis.ordered:
            turned = _is_off(axis, start) - _is_off(axis, code)  # 1 for on, -1 for off
            leaning = -turned if _CHORE.search(name) else min(turned, 0) * bool(_FEATURE.search(name))
            yield Change(code, False, 1.0, LEANING * leaning)
        elif number in (0, -1) and number == axis.bounds[0] and isinstance(axis.decode(code), int):
            yield Change(code, False, 2.0, 0.0)  # it often means off, unlimited or automatic, and not the least
        else:
            is_further = ((codes - start) * (code - codes) > 0).any()
            span = abs(math.log((abs(number) + 1e-9) / (abs(own) + 1e-9))) / USUAL_SPAN
            # More room mostly buys time, at the cost of room.
            leaning = bool(_ROOM.search(name)) * (-1 if _ROOM.search(objective) else 1) * (1 if code > start else -1)
            yield Change(code, True, FURTHER_ODDS if is_further else min(max(span, 0.2), 2.0), LEANING * leaning)


def _is_off(axis: Axis, code: float) -> int:
    return int(str(axis.decode(code)).lower() in _OFF)


def _codes(axis: Axis, start: float, tried: tuple[float, ...]) -> Floats:
    """Other than the start's. Of many, a few that span the range, and the latest others that were run."""
    if axis.size <= FEW_VALUES or not axis.ordered:
        codes = axis.at(np.linspace(0, 1, 8 * int(axis.size)))
        return np.unique(codes[codes != start])
    here, number = float(axis.position(np.array([start]))[0]), float(axis.numbers(np.array([start]))[0])
    down = axis.at(np.array([0.0] * (here > SHORT[0]) + [here / 2] * (here > SHORT[2])))
    up = axis.at(here + WAYS_UP * (1 - here)) if 1 - here > SHORT[1] else down[:0]
    if 0 < UNLIMITED * number < axis.bounds[1]:
        up = axis.nearest(number * FACTORS_UP)
    codes = np.array(list(dict.fromkeys([*down.tolist(), *up.tolist(), *tried[::-1]])))
    return np.sort(codes[codes != start][:MOST_VALUES])
