"""The Metropolis steps of a `Chain`, compiled: how well a search does hangs on how many of them a trial can afford.

n  runs      c  candidate parents      d  draws
`weights` (c × 2) are each candidate's joint and additive weight (see `process`), and zero where it is absent.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple, ParamSpec, TypeVar, cast

import numba
import numpy as np

from unicorn.data.arrays import Floats, Indices, Mask
from unicorn.model.process import LEVEL_VARIANCE

NOISE_CENTRE, NOISE_SPREAD = -6.0, 3.5  # of its log-normal prior
LEAST_NOISE = 1e-7
AMPLITUDE_RUNS, AMPLITUDE_VARIANCE = 1.0, 0.5  # the prior: as if this many runs had shown this variance
SLAB_SPREAD = 1.5  # of a weight's log-normal prior
ADD, REMOVE, SWAP, REWEIGH, RESCALE = 0.25, 0.5, 0.62, 0.87, 0.92  # cumulative shares; the rest change the noise
UNIFORMS, NORMALS = 4, 2  # random numbers for one step

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def compiled(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    dispatcher = numba.njit(error_model="numpy", fastmath={"contract", "reassoc"})(function)
    with suppress(RuntimeError):  # no folder is writable, so each process compiles for itself
        dispatcher.enable_caching()
    return cast("Callable[_Arguments, _Result]", dispatcher)


class Problem(NamedTuple):
    features: Floats  # features × n, contiguous
    outputs: Floats  # n
    blocks: Indices  # c × 2: each candidate's first feature, and one past its last
    centres: Floats  # c × 2: of the weights' log-normal priors
    is_free: Mask  # c; the others are required
    prior_log_odds: Floats  # c: log odds of being a parent, beside those of their number
    count_odds: Floats  # log odds of one more free parent, by how many there are


class Fit(NamedTuple):
    cholesky: Floats  # n × n, lower; of the runs' covariance over the amplitude
    misfit: float
    log_likelihood: float  # with the amplitude integrated out


@compiled
def _exp(exponent: float) -> float:
    """For exponents up to 0, within 1e-13. A loop of these is vectorised, and one of `math.exp` is not."""
    x = max(exponent, -40.0) / 128
    value = 1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120 + x * (1 / 720 + x * (1 / 5040)))))))
    for _ in range(7):
        value *= value
    return value


@compiled
def _set(problem: Problem, kernel: Floats, weights: Floats, candidate: int, joint: float, additive: float) -> None:
    """`kernel` (2 × n × n) holds the joint term's exponent and the additive term, in its lower triangles."""
    more_joint, more_additive = joint - weights[candidate, 0], additive - weights[candidate, 1]
    weights[candidate, 0], weights[candidate, 1] = joint, additive
    for feature in range(problem.blocks[candidate, 0], problem.blocks[candidate, 1]):
        values = problem.features[feature]
        for row in range(len(values)):
            value = values[row]
            for column in range(min((row | 7) + 1, len(values))):  # whole vectors cost less than the exact triangle
                kernel[0, row, column] -= more_joint * (value - values[column]) ** 2
                kernel[1, row, column] += more_additive * value * values[column]


@compiled
def _kernel(problem: Problem, weights: Floats) -> Floats:
    runs = len(problem.outputs)
    kernel, added = np.zeros((2, runs, runs)), np.zeros(weights.shape)
    for candidate in range(len(weights)):
        if weights[candidate, 0]:
            _set(problem, kernel, added, candidate, weights[candidate, 0], weights[candidate, 1])
    return kernel


@compiled
def _factorise(matrix: Floats, runs: int) -> bool:
    """Cholesky's method in place, on the first `runs` columns. At these sizes it is twice as fast as LAPACK's.

    Four rows at a time share each load of an earlier one. A row past the `runs` comes out whitened.
    """
    inverses = np.empty(runs)
    for row in range(0, len(matrix), 4):
        for column in range(min(row + 4, runs)):
            first, second, third, fourth = 0.0, 0.0, 0.0, 0.0
            for earlier in range(column):
                value = matrix[column, earlier]
                first += matrix[row, earlier] * value
                second += matrix[row + 1, earlier] * value
                third += matrix[row + 2, earlier] * value
                fourth += matrix[row + 3, earlier] * value
            if column >= row:
                own = first if column == row else second if column == row + 1 else third
                pivot = matrix[column, column] - (fourth if column == row + 3 else own)
                if not pivot > 0:
                    return False
                inverses[column] = 1 / math.sqrt(pivot)
            matrix[row, column] = (matrix[row, column] - first) * inverses[column]
            matrix[row + 1, column] = (matrix[row + 1, column] - second) * inverses[column]
            matrix[row + 2, column] = (matrix[row + 2, column] - third) * inverses[column]
            matrix[row + 3, column] = (matrix[row + 3, column] - fourth) * inverses[column]
    return True


@compiled
def _room(runs: int) -> Floats:
    """For a covariance with the outputs below it, in whole blocks of rows."""
    return np.zeros(((runs | 3) + 1, runs))


@compiled
def _fit(kernel: Floats, noise: float, outputs: Floats, room: Floats) -> tuple[float, float]:
    """The misfit and the log likelihood. The `room` is left with the Cholesky factor in its lower triangle."""
    runs = len(outputs)
    for row in range(runs):
        for column in range(min((row | 7) + 1, runs)):
            room[row, column] = _exp(kernel[0, row, column]) + kernel[1, row, column] + LEVEL_VARIANCE
        room[row, row] += noise
        room[runs, row] = outputs[row]
    if not _factorise(room, runs):
        room[runs:] = 0
        return math.inf, -math.inf
    misfit, log_determinant = AMPLITUDE_RUNS * AMPLITUDE_VARIANCE * min(1.0, 1 / noise), 0.0
    for row in range(runs):
        misfit += room[runs, row] ** 2
        log_determinant += math.log(room[row, row])
    return misfit, -0.5 * (runs + AMPLITUDE_RUNS) * math.log(misfit) - log_determinant


@compiled
def _whole_fit(kernel: Floats, noise: float, outputs: Floats) -> Fit:
    room = _room(len(outputs))
    misfit, log_likelihood = _fit(kernel, noise, outputs, room)
    for row in range(len(outputs)):
        room[row, row + 1 :] = 0
    return Fit(room[: len(outputs)], misfit, log_likelihood)


def fit(problem: Problem, weights: Floats, noise: float) -> Fit:
    return _whole_fit(_kernel(problem, weights), noise, problem.outputs)


@compiled
def _copy(source: Floats, target: Floats) -> None:
    """Numba's own assignment of arrays is several times slower."""
    flat_source, flat_target = source.reshape(-1), target.reshape(-1)
    for place in range(len(flat_source)):
        flat_target[place] = flat_source[place]


@compiled
def noise_log_prior(noise: float) -> float:
    return -0.5 * ((math.log(noise) - NOISE_CENTRE) / NOISE_SPREAD) ** 2


@compiled
def _weights_log_prior(problem: Problem, weights: Floats) -> float:
    total = 0.0
    for candidate in range(len(weights)):
        if weights[candidate, 0]:
            for term in range(2):
                total -= (
                    0.5 * ((math.log(weights[candidate, term]) - problem.centres[candidate, term]) / SLAB_SPREAD) ** 2
                )
    return total


@compiled
def _pick(odds: Floats, weights: Floats, present: bool, uniform: float) -> tuple[int, float]:
    """One of the present, or of the absent, candidates by its `odds`, and the sum of those. -1 if there is none."""
    total, chosen = 0.0, -1
    for candidate in range(len(odds)):
        total += odds[candidate] * ((weights[candidate, 0] > 0) == present)
    left = uniform * total
    for candidate in range(len(odds)):
        if left >= 0 and odds[candidate] and (weights[candidate, 0] > 0) == present:
            chosen = candidate
            left -= odds[candidate]
    return chosen, total


@compiled
def _change_parents(
    problem: Problem,
    kernel: Floats,
    weights: Floats,
    proposal_odds: Floats,
    free: Floats,
    uniforms: Floats,
    normals: Floats,
) -> float:
    """Add a parent, remove one, or both. Returns the log ratio of the priors and the proposals."""
    adds, removes = not ADD <= uniforms[0] < REMOVE, uniforms[0] >= ADD
    new, absent_odds = _pick(proposal_odds, weights, False, uniforms[1])
    old, count = _pick(free, weights, True, uniforms[2])
    if (adds and new < 0) or (removes and old < 0):
        return -math.inf
    if not adds:
        _set(problem, kernel, weights, old, 0.0, 0.0)
        proposal = math.log(count * proposal_odds[old] / (absent_odds + proposal_odds[old]))
        return float(proposal - problem.count_odds[int(count) - 1] - problem.prior_log_odds[old])
    joint = math.exp(problem.centres[new, 0] + SLAB_SPREAD * normals[0])
    additive = math.exp(problem.centres[new, 1] + SLAB_SPREAD * normals[1])
    log_ratio = math.log(absent_odds / proposal_odds[new]) + problem.prior_log_odds[new]
    if removes:
        if problem.centres[old, 0] == problem.centres[new, 0]:
            joint, additive = weights[old, 0], weights[old, 1]
        _set(problem, kernel, weights, old, 0.0, 0.0)
        log_ratio += (
            math.log(proposal_odds[old] / (absent_odds - proposal_odds[new] + proposal_odds[old]))
            - problem.prior_log_odds[old]
        )
    else:
        log_ratio += problem.count_odds[int(count)] - math.log(count + 1)
    _set(problem, kernel, weights, new, joint, additive)
    return float(log_ratio)


@compiled
def _change_weights(
    problem: Problem, kernel: Floats, weights: Floats, ones: Floats, uniforms: Floats, normals: Floats
) -> float:
    """Move one parent's weights, or one term of all together, along a ridge that single steps climb slowly."""
    parent, before = _pick(ones, weights, True, uniforms[1])[0], _weights_log_prior(problem, weights)
    if parent < 0:
        return -math.inf
    if uniforms[0] < REWEIGH:
        joint, additive = weights[parent, 0] * math.exp(normals[0]), weights[parent, 1] * math.exp(normals[1])
        _set(problem, kernel, weights, parent, joint, additive)
    else:
        term, factor = int(2 * uniforms[2]), math.exp(0.5 * normals[0])
        for candidate in range(len(weights)):
            weights[candidate, term] *= factor
        for row in range(kernel.shape[1]):
            for column in range(kernel.shape[2]):
                kernel[term, row, column] *= factor
    return _weights_log_prior(problem, weights) - before


@compiled
def run_steps(
    problem: Problem, weights: Floats, noise: float, proposal_odds: Floats, uniforms: Floats, normals: Floats
) -> tuple[Floats, float, Fit]:
    """A step for each row of the random numbers. `proposal_odds` (c) are the odds of proposing an absent candidate."""
    kernel, free, ones = _kernel(problem, weights), np.ones(len(weights)), np.ones(len(weights))
    for candidate in range(len(weights)):
        free[candidate] = problem.is_free[candidate]
    room, new_kernel = _room(len(problem.outputs)), kernel.copy()
    log_likelihood = _fit(kernel, noise, problem.outputs, room)[1]
    for step in range(len(uniforms)):
        _copy(kernel, new_kernel)
        new_weights, new_noise, move = weights.copy(), noise, uniforms[step, 0]
        if move < SWAP:
            log_ratio = _change_parents(
                problem, new_kernel, new_weights, proposal_odds, free, uniforms[step], normals[step]
            )
        elif move < RESCALE:
            log_ratio = _change_weights(problem, new_kernel, new_weights, ones, uniforms[step], normals[step])
        else:
            new_noise = noise * math.exp(normals[step, 0] * (0.5 if uniforms[step, 1] < 0.5 else 2.0))
            log_ratio = noise_log_prior(new_noise) - noise_log_prior(noise) if new_noise >= LEAST_NOISE else -math.inf
        if log_ratio > -math.inf:
            proposed = _fit(new_kernel, new_noise, problem.outputs, room)[1]
            if proposed - log_likelihood + log_ratio > math.log(uniforms[step, 3]):
                kernel, new_kernel = new_kernel, kernel
                weights, noise, log_likelihood = new_weights, new_noise, proposed
    return weights, noise, _whole_fit(kernel, noise, problem.outputs)
