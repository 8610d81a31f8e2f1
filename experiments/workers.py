"""Eight Dask workers beside one, on a local cluster whose trials sleep.

    python -m experiments.workers loss [--trials N] [--sleep SECONDS]    eight workers, of which one is killed
    python -m experiments.workers speed [--trials N] [--sleep SECONDS]   the same, and then one worker
    python -m experiments.workers regret [--trials N] [--sleep SECONDS] [--seeds N]

Each run of `regret` is kept under `--out`, and is not made again while its file is there.
"""

from __future__ import annotations

import argparse
import json
import logging
import math
import os
import signal
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import dask
import numpy as np
from distributed import Client, LocalCluster

import unicorn
from experiments.product import query_for
from experiments.systems.generated import generate

WORKERS = 8
SYSTEMS = ("store-12", "pipeline-12")
SLEEPER = """\
import sys, time
sys.path.insert(0, {root!r})
import numpy as np
from experiments.systems.generated import generate

system, rng = generate({name!r}), np.random.default_rng()

def measure(options):
    time.sleep({sleep_s})
    return system.observe(system.row(options), rng)
"""


@contextmanager
def cluster_of(workers: int) -> Iterator[Client]:
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": logging.CRITICAL}
    with (
        dask.config.set({"distributed.worker.multiprocessing-method": "forkserver"}),
        LocalCluster(
            n_workers=workers, threads_per_worker=1, scheduler_kwargs={"dashboard": False}, **settings
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def tune(
    name: str,
    trials: int,
    sleep_s: float,
    scheduler: str | None,
    seed: int = 0,
    on_progress: Callable[[unicorn.Progress], None] | None = None,
) -> tuple[unicorn.Result, float, float]:
    """The result, the seconds from the call to the answer, and how far the answer truly is from the best."""
    system = generate(name)
    start = system.random_row(np.random.default_rng(seed))
    with tempfile.TemporaryDirectory() as folder:
        query, root = Path(folder, "query.yaml"), str(Path(__file__).parents[1])
        Path(folder, "sleeper.py").write_text(SLEEPER.format(root=root, name=name, sleep_s=sleep_s))
        question = f"{system.direction} {system.objective}"
        query.write_text(query_for("unicorn", system, start, question, "sleeper.py:measure"))
        began_s = time.monotonic()
        result = unicorn.run(
            query, Path(folder, "out"), trials=trials, seed=seed, scheduler=scheduler, on_progress=on_progress
        )
        took_s = time.monotonic() - began_s
    answer = result.answers[0]
    assert isinstance(answer, unicorn.OptimumAnswer)
    return result, took_s, math.expm1(system.true_loss(system.row(answer.configuration)) - system.losses.min())


def timed(workers: int, trials: int, sleep_s: float) -> tuple[int, float]:
    """Of several workers, one is killed midway. Its nanny starts another."""
    with cluster_of(workers) as client:
        victim = min(client.run(os.getpid).values())

        def kill_midway(progress: unicorn.Progress) -> None:
            if workers > 1 and progress.trial == trials // 2:
                os.kill(victim, signal.SIGKILL)

        result, took_s, regret = tune(SYSTEMS[0], trials, sleep_s, client.scheduler.address, on_progress=kill_midway)
    print(
        f"{workers} at once: {result.trials} trials of {sleep_s:g} s in {took_s:.1f} s, regret {regret:.1%}", flush=True
    )
    for disturbance in result.disturbances:
        print(f"  {disturbance.finding}")
    return result.trials, took_s


def loss(trials: int, sleep_s: float) -> float:
    """Eight workers alone. No single worker could beat the sum of the sleeps."""
    done, took_s = timed(WORKERS, trials, sleep_s)
    print(f"One worker would sleep for {done * sleep_s:g} s: at least {done * sleep_s / took_s:.2f} times sooner")
    return took_s


def speed(trials: int, sleep_s: float) -> None:
    many_s = loss(trials, sleep_s)
    print(f"{timed(1, trials, sleep_s)[1] / many_s:.2f} times sooner")


def regret(trials: int, sleep_s: float, seeds: int, out: Path) -> None:
    """A single worker has no trial in flight, so it need not sleep."""
    from scipy.special import stdtrit  # every worker imports this module

    out.mkdir(parents=True, exist_ok=True)
    runs = [(name, seed) for seed in range(seeds) for name in SYSTEMS]
    files = {(n, seed, w): out / f"{n}-{trials}-{seed}-{w}.json" for n, seed in runs for w in (1, WORKERS)}
    if missing := [key for key, file in files.items() if not file.exists()]:
        with cluster_of(WORKERS) as client:
            for name, seed, workers in missing:
                where = (0, None) if workers == 1 else (sleep_s, client.scheduler.address)
                files[name, seed, workers].write_text(json.dumps(tune(name, trials, *where, seed)[2]))
    for name in SYSTEMS:
        for workers in (1, WORKERS):
            regrets = np.array([json.loads(files[name, seed, workers].read_text()) for seed in range(seeds)])
            margin = stdtrit(seeds - 1, 0.975) * regrets.std(ddof=1) / math.sqrt(seeds)
            print(
                f"{name}, {workers} at once: mean {regrets.mean():.1%} ± {margin:.1%}, median {np.median(regrets):.1%}"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["loss", "speed", "regret"])
    parser.add_argument("--trials", type=int, help="default: 64 for regret, else 160")
    parser.add_argument("--sleep", type=float, help="seconds a trial; default: 1.5 for regret, else 10")
    parser.add_argument("--seeds", type=int, default=6)
    parser.add_argument("--out", type=Path, default=Path(__file__).with_name("results") / "workers")
    given = parser.parse_args()
    if given.what == "regret":
        regret(given.trials or 64, given.sleep or 1.5, given.seeds, given.out)
    else:
        {"loss": loss, "speed": speed}[given.what](given.trials or 160, given.sleep or 10.0)


if __name__ == "__main__":
    main()
