"""Hogs at known times beside three programs under `unicorn watch`: python -m experiments.hogs [ROUNDS]

Each program runs once with a CPU, a memory and an I/O hog in turn, and once alone. It needs mpicc and mpiexec.
A hog is found if episodes cover half of it. An episode is right if half of it lies within a hog.
A hog bites if, by the program's own clock, passes were a quarter slower than between the hogs for most of it.
"""

from __future__ import annotations

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

PROGRAMS = Path(__file__).with_name("programs")
HOG_S, PAUSE_S, SLACK_S = 2.0, 2.0, 0.3
BITE = 1.25
KINDS = ("cpu", "memory", "io")
_STREAMING = "a = bytearray(200 << 20); b = bytearray(200 << 20)\nwhile True: a[:] = b"
_SYNCING = "while :; do dd if=/dev/zero of=hog bs=8M count=4 oflag=direct conv=fsync,notrunc status=none; done"


class Hog(NamedTuple):
    kind: str
    start_s: float
    end_s: float
    bites: bool = False


@contextmanager
def hog(kind: str, folder: Path) -> Iterator[None]:
    """The memory hog takes one core. The others take all that they can."""
    commands = {
        "cpu": [["sh", "-c", "while :; do :; done"]] * 2 * len(os.sched_getaffinity(0)),
        "memory": [[sys.executable, "-S", "-c", _STREAMING]],
        "io": [["sh", "-c", _SYNCING]] * 4,
    }
    # Linux shares the cores out by session first.
    hogs = [subprocess.Popen(command, cwd=folder, start_new_session=True) for command in commands[kind]]
    try:
        yield
    finally:
        for process in hogs:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def watched(command: Sequence[object], kinds: Sequence[str], folder: Path) -> tuple[dict, list[Hog]]:
    announced = ["sh", "-c", 'echo; exec "$@"', "sh", *map(str, command)]
    wrapper, hogs = [sys.executable, "-m", "unicorn", "watch", "--out", "out", "--"], []
    with subprocess.Popen([*wrapper, *announced], cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as run:
        run.stdout.readline()
        began_s = time.monotonic()
        for kind in kinds:
            time.sleep(PAUSE_S)
            start_s = time.monotonic() - began_s
            with hog(kind, folder):
                time.sleep(HOG_S)
            hogs.append(Hog(kind, start_s, time.monotonic() - began_s))
        passes_s = np.array(run.stdout.read().split(), float) - began_s
    return json.loads((folder / "out" / "result.json").read_bytes()), with_bites(hogs, passes_s)


def with_bites(hogs: Sequence[Hog], passes_s: np.ndarray) -> list[Hog]:
    moments_s = np.arange(passes_s[0], passes_s[-1], 0.01)
    took_s = np.diff(passes_s)[np.searchsorted(passes_s, moments_s, side="right") - 1]
    during = [(moments_s >= one.start_s) & (moments_s < one.end_s) for one in hogs]
    usual_s = np.median(took_s[~np.any(during, axis=0)])
    return [
        one._replace(bites=bool(np.median(took_s[inside]) >= BITE * usual_s))
        for one, inside in zip(hogs, during, strict=True)
    ]


def score(episodes: Sequence[dict], hogs: Sequence[Hog]) -> Counter[str]:
    def shared_s(episode: dict, start_s: float, end_s: float) -> float:
        return max(min(episode["end_s"], end_s) - max(episode["start_s"], start_s), 0)

    tally = Counter(episodes=len(episodes))
    for episode in episodes:
        inside_s = sum(shared_s(episode, one.start_s - SLACK_S, one.end_s + SLACK_S) for one in hogs)
        tally["right"] += inside_s >= (episode["end_s"] - episode["start_s"]) / 2
    for kind, *span, bites in hogs:
        tally["biting"] += bites
        if sum(shared_s(episode, *span) for episode in episodes) >= HOG_S / 2:
            tally[kind] += 1
            tally["biting found"] += bites
            tally["named"] += max(episodes, key=lambda episode: shared_s(episode, *span))["cause"] == kind
    return tally


def main() -> None:
    rounds, seconds = int(sys.argv[1]) if sys.argv[1:] else 3, round((HOG_S + PAUSE_S) * len(KINDS) + 1)
    heads = [
        "Program",
        "Coverage, when quiet",
        "Episodes right",
        *(f"{kind} hogs found" for kind in KINDS),
        "Biting hogs found",
        "Cause as planted",
    ]
    print(f"| {' | '.join(heads)} | Episodes in quiet runs |\n" + "| --- " * (len(heads) + 1) + "|")
    with tempfile.TemporaryDirectory(dir=".") as name:  # on a disk, where /tmp may be in memory
        folder = Path(name).resolve()
        for compiler, source in (("cc", "threaded"), ("mpicc", "ranks")):
            subprocess.run([compiler, "-O2", "-pthread", PROGRAMS / f"{source}.c", "-o", folder / source], check=True)
        commands = {"C, threads": ["./threaded"], "Python": [sys.executable, PROGRAMS / "looping.py"]}
        for label, command in (commands | {"MPI, two ranks": ["mpiexec", "-n", "2", "./ranks"]}).items():
            tally = Counter()
            for _ in range(rounds):
                result, hogs = watched([*command, seconds, "data"], KINDS, folder)
                tally += score(result["episodes"], hogs)
                result, _ = watched([*command, seconds, "data"], (), folder)
                tally["quiet"] += len(result["episodes"])
            found = [f"{tally[kind]} of {rounds}" for kind in KINDS]
            found.append(f"{tally['biting found']} of {tally['biting']}")
            right, named = (
                f"{tally['right']} of {tally['episodes']}",
                f"{tally['named']} of {sum(map(tally.get, KINDS, [0] * 3))}",
            )
            print(
                f"| {label} | {result['coverage']:.0%} | {right} | {' | '.join(found)} | {named} | {tally['quiet']} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
