"""What a run that was cut would have read: a draw from the model, beyond the run's bound, as in SMAC."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy.linalg import cho_solve
from scipy.special import log_ndtr, ndtri_exp

from unicorn.data.arrays import Floats, Indices
from unicorn.model.chain import Chain, Task
from unicorn.model.process import Process

SWEEPS = 4
WARM_UP_SHARE = 0.4  # of the draws, in which the imputed values move away from their bounds


def draws_beyond_bounds(
    chain: Chain, task: Task, runs: Indices, sign: float, draws: int, steps: int, rng: np.random.Generator
) -> list[Process]:
    """The task's outputs at those `runs` are bounds. The chain's steps and the imputation take turns."""
    bounds, processes = task.outputs[runs], list[Process]()
    for _ in range(draws + round(WARM_UP_SHARE * draws)):
        processes.append(_imputed(chain.run(task, 1, steps, rng)[0], runs, bounds, sign, rng))
        task = replace(task, outputs=processes[-1].outputs)
    return processes[-draws:]


def _imputed(process: Process, runs: Indices, bounds: Floats, sign: float, rng: np.random.Generator) -> Process:
    """With the outputs of those `runs` drawn anew by Gibbs sampling, such that sign · output ≥ sign · bound."""
    precision = cho_solve((process.cholesky, True), np.eye(len(process.outputs))[:, runs]).T
    own, outputs = precision[np.arange(len(runs)), runs], sign * process.outputs
    deviations = np.sqrt(process.amplitude / own)
    for log_uniforms in -rng.exponential(size=(SWEEPS, len(runs))):
        for place, run in enumerate(runs.tolist()):
            mean = outputs[run] - precision[place] @ outputs / own[place]
            log_tail = log_ndtr((mean - sign * bounds[place]) / deviations[place])
            outputs[run] = mean - deviations[place] * ndtri_exp(log_tail + log_uniforms[place])
    return replace(process, outputs=sign * outputs)
