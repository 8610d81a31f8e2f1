"""A quick sparse regression, for where a Gaussian process would cost too much."""

from __future__ import annotations

import math

import numpy as np

from unicorn.data.arrays import Floats


def forward_selection(features: Floats, target: Floats, price: float = 1.0) -> tuple[list[int], Floats, float]:
    """The columns that pay for themselves by an extended BIC, times `price`; the residual; and the fit's cost.

    A cost is minus twice a log probability.
    """
    runs, chosen = len(target), list[int]()
    offered, rest = features - features.mean(axis=0), target - target.mean()
    offered /= np.maximum(np.linalg.norm(offered, axis=0), 1e-12)
    each, floor = price * (math.log(runs) + 2 * math.log(max(features.shape[1], 1))), 1e-6 * float(rest @ rest) + 1e-300
    for _ in range(min(runs // 4, features.shape[1], 12)):
        left = np.maximum(np.einsum("ij,ij->j", offered, offered), 1e-6)
        gains = (rest @ offered) ** 2 / left
        best = int(gains.argmax())
        if gains[best] <= -math.expm1(-each / runs) * (rest @ rest + floor):
            break
        chosen.append(best)
        direction = offered[:, best] / math.sqrt(left[best])
        rest, offered = rest - (rest @ direction) * direction, offered - np.outer(direction, direction @ offered)
    return chosen, rest, runs * math.log(rest @ rest + floor) + each * len(chosen)
