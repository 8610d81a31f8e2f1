"""Runs the benchmarks whose scores are not cached yet, then writes the tables and plots of docs/benchmarks.md.

python -m experiments.bench --data FOLDER
"""

from __future__ import annotations

import argparse
import math
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path

from threadpoolctl import threadpool_limits

from experiments.cache import Cache, Key
from experiments.systems.fitted import read_fitted
from experiments.systems.generated import generate
from experiments.systems.recorded import read_recorded, recorded_names
from experiments.systems.system import System
from experiments.tasks import debugging, growth, pace, tuning, wide

ROOT = Path(__file__).parents[1]
GENERATED = ("store-20", "pipeline-30", "store-60")
TASKS = {"tuning": tuning, "wide": wide, "debugging": debugging, "pace": pace, "growth": growth}
MAX_SEEDS = {"pace": pace.MAX_SEEDS, "growth": growth.MAX_SEEDS}


def parse(argv: list[str] | None) -> argparse.Namespace:
    contenders = list(dict.fromkeys(name for task in TASKS.values() for name in task.CONTENDERS))
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, help="the folder of recorded systems")
    parser.add_argument("--only", nargs="+", choices=contenders, default=contenders, metavar="NAME", help="%(choices)s")
    parser.add_argument("--tasks", nargs="+", choices=list(TASKS), default=list(TASKS))
    parser.add_argument("--systems", nargs="+", metavar="SYSTEM")
    parser.add_argument("--seeds", type=int, default=5, help="how many; 0 only writes the docs")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--fresh", action="store_true", help="first drop the cached scores of what is selected")
    parser.add_argument("--stop-after", type=float, default=math.inf, metavar="SECONDS", help="start no run later")
    parser.add_argument("--cache", type=Path, default=ROOT / "experiments" / "results")
    parser.add_argument("--page", type=Path, default=ROOT / "docs" / "benchmarks.md")
    arguments = parser.parse_args(argv)
    arguments.recorded = recorded_names(arguments.data) if arguments.data else []
    arguments.fitted = recorded_names(arguments.data, "fitted_options") if arguments.data else []
    if arguments.data and not (arguments.recorded or arguments.fitted):
        parser.error(f"{arguments.data} holds no recorded system (NAME.yaml beside NAME.csv.gz).")
    known = [*arguments.recorded, *arguments.fitted, *GENERATED, *growth.CHECKPOINTS]
    if unknown := set(arguments.systems or ()) - set(known):
        parser.error(f"no system is called {min(unknown)}. Choose from: {', '.join(known)}.")
    if arguments.jobs < 1:
        parser.error("--jobs must be at least 1.")
    try:
        for name in arguments.systems or arguments.recorded:
            load_system(name, arguments.data)
    except ValueError as error:
        parser.error(str(error))
    return arguments


def selected(arguments: argparse.Namespace) -> list[Key]:
    """Seed by seed, so that a benchmark which is cut short still covers the systems evenly."""
    scored = (*arguments.recorded, *GENERATED)
    systems = {"pace": [name for name in scored if name in pace.SYSTEMS], "growth": list(growth.CHECKPOINTS)}
    systems["wide"] = arguments.fitted
    return [
        Key(task, contender, system, seed)
        for seed in range(arguments.seeds)
        for task in arguments.tasks
        if seed < MAX_SEEDS.get(task, arguments.seeds)
        for system in systems.get(task, scored)
        if system in (arguments.systems or [system])
        for contender in TASKS[task].CONTENDERS
        if contender in arguments.only
        if contender not in ("unicorn-no-events", "unicorn-no-direct") or load_system(system, arguments.data).events
    ]


@cache
def load_system(name: str, data: Path | None) -> System:
    if data and name in recorded_names(data, "fitted_options"):
        return read_fitted(data, name)
    return read_recorded(data, name) if data and name in recorded_names(data) else generate(name)


def measure(key: Key, data: Path | None, results: Cache, deadline: float) -> None:
    if time.monotonic() > deadline:
        return
    import scipy.linalg  # noqa: F401  # the limit on threads reaches only libraries that are loaded

    system, started_s = load_system(key.system, data), time.process_time()
    with threadpool_limits(1):
        try:
            results.store(key, system.origin, TASKS[key.task].run(key.contender, system, key.seed))
        except Exception as error:
            error.add_note(f"In {key}.")
            raise
    print(*key, f"{time.process_time() - started_s:.1f} CPU s", file=sys.stderr, flush=True)


def main(argv: list[str] | None = None) -> None:
    arguments = parse(argv)
    if not arguments.data:
        print("Skipping the recorded systems: no folder was given (make bench DATA=FOLDER).", file=sys.stderr)
    results, keys = Cache(arguments.cache), selected(arguments)
    for key in keys if arguments.fresh else ():
        results.forget(key)
    missing = sorted(set(keys) - results.keys(), key=keys.index)
    work = partial(measure, data=arguments.data, results=results, deadline=time.monotonic() + arguments.stop_after)
    if arguments.jobs == 1:
        for key in missing:
            work(key)
    else:
        with ProcessPoolExecutor(arguments.jobs) as pool:
            list(pool.map(work, missing))
    if left := len(set(missing) - results.keys()):
        print(f"{left} runs are left; the same command without --fresh continues.", file=sys.stderr)
    from experiments.reporting.page import write_page

    write_page(arguments.page, results.runs())


if __name__ == "__main__":
    main()
