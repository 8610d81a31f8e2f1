"""Gunther's Universal Scalability Law, and what follows from it.

N  load      X  throughput      R  latency, N / X by Little's law
X(N) = λN / (1 + σ(N − 1) + κN(N − 1))
"""

from __future__ import annotations

import math
from typing import NamedTuple, TypeVar

import numpy as np

from unicorn.data.arrays import Floats

Load = TypeVar("Load", float, Floats)


class Law(NamedTuple):
    contention: float  # σ
    coherency: float  # κ
    rate: float  # λ, the throughput of one unit of load

    def stretch(self, load: Load) -> Load:
        """Latency, as a multiple of that at a load of 1."""
        return 1 + self.contention * (load - 1) + self.coherency * load * (load - 1)

    def throughput(self, load: Load) -> Load:
        return self.rate * load / self.stretch(load)

    def gradient(self, loads: Floats) -> Floats:
        """Of the throughput in σ, κ and λ: loads × 3."""
        pull = -self.throughput(loads) / self.stretch(loads) * (loads - 1)
        return np.column_stack([pull, pull * loads, loads / self.stretch(loads)])

    def peak_load(self) -> float:
        """NaN without a peak."""
        has_peak = self.coherency > 0 and self.contention < 1
        return math.sqrt((1 - self.contention) / self.coherency) if has_peak else math.nan

    def load_at_latency(self, latency: float) -> float:
        """NaN where no load has it."""
        return _root(self.coherency, self.contention - self.coherency, 1 - self.contention - self.rate * latency, 1)

    def load_at_throughput(self, throughput: float) -> float:
        """Below the peak. NaN for a throughput that is never reached."""
        linear = self.contention - self.coherency - self.rate / throughput
        return _root(self.coherency, linear, 1 - self.contention, -1)


def _root(square: float, linear: float, constant: float, branch: int) -> float:
    """Written so that it stays exact as `square` goes to zero."""
    if (discriminant := linear**2 - 4 * square * constant) < 0:
        return math.nan
    divisor = -linear - branch * math.sqrt(discriminant)
    return 2 * constant / divisor if divisor * constant > 0 else math.nan
