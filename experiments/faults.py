"""Ask why six real programs are slow, each among decoy options and beside a hog that comes and goes.

python -m experiments.faults OUT [NAME…] [--quick]

The status is 1 unless each answer has the planted option as its first cause, and the right event as its largest part.
It needs PostgreSQL, a JDK and a C compiler. The quick form needs only the compiler.
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

import unicorn
from experiments.ready_systems import print_row

PROGRAMS = Path(__file__).with_name("programs") / "faults"
TRIALS, QUICK_TRIALS = 30, 20


class Fault(NamedTuple):
    option: str
    events: tuple[str, ...]  # the largest event's name holds one of these


FAULTS = {
    "work_mem": Fault("work_mem_kb", ("sort_time", "temp_io_time", "temp_bytes", "spills")),
    "heap": Fault("heap_mb", ("jvm.gc_time",)),
    "synchronous": Fault("synchronous", ("sync_time", "syncs")),
    "backoff": Fault("backoff_ms", ("sleep_time",)),
    "c": Fault("buckets", ("find_entry",)),
    "python": Fault("cache_size", ("work_out_rate",)),
}
QUICK = ("backoff", "c")
HEADER = ("Fault", "First cause", "Its share", "Largest event", "Its share", "First path", "Trials", "Seconds", "Right")


@contextmanager
def hogs(seed: int) -> Iterator[None]:
    """One for each core. Linux shares the cores out by session first, so each has its own."""
    command = [sys.executable, "-I", "-S", PROGRAMS / "hog.py", str(seed)]
    with ExitStack() as running:
        for _ in os.sched_getaffinity(0):
            running.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True))
        yield


def campaign(name: str, out: Path, trials: int, seed: int) -> tuple[tuple[str, ...], bool]:
    began_s, fault = time.monotonic(), FAULTS[name]
    with hogs(seed):
        result = unicorn.run(PROGRAMS / f"{name}.yaml", out / name, trials=trials, seed=seed)
    found, is_right = ["–"] * 5, False
    for cause in result.answers[0].root_causes[:1]:
        found[:2] = f"`{cause.option}`", share_of(cause)
        found[4] = " → ".join(cause.paths[0]) if cause.paths else "–"
        for part in cause.through[:1]:
            found[2:4] = f"`{part.event}`" if part.event else "unexplained", share_of(part)
            is_right = cause.option == fault.option and any(event in (part.event or "") for event in fault.events)
    return (
        name,
        *found,
        str(result.trials),
        f"{time.monotonic() - began_s:.0f}",
        "yes" if is_right else "no",
    ), is_right


def share_of(part) -> str:
    return "{:.2f} [{:.2f}, {:.2f}]".format(part.share, *part.interval)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of: {', '.join(FAULTS)}")
    parser.add_argument("--quick", action="store_true", help=f"{' and '.join(QUICK)}, with {QUICK_TRIALS} trials each")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - FAULTS.keys():
        parser.error(f"no fault is called: {', '.join(sorted(unknown))}")
    print_row(HEADER)
    print_row(["---"] * len(HEADER))
    missed = []
    for name in arguments.names or (QUICK if arguments.quick else FAULTS):
        try:
            row, is_right = campaign(name, arguments.out, QUICK_TRIALS if arguments.quick else TRIALS, arguments.seed)
            print_row(row)
        except unicorn.UnicornError as error:
            print(f"{name}: {error}", file=sys.stderr)
            is_right = False
        missed += [name] * (not is_right)
    sys.exit(f"Not explained: {', '.join(missed)}." if missed else None)


if __name__ == "__main__":
    main()
