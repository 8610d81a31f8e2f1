"""What `profile: true` adds to a campaign's measured objective: python -m experiments.profiling [PAIRS]

Each pair is a trial with and a trial without, in random order, through the adapter that a campaign uses. Most programs
run for a few tenths of a second, so starting the profiler counts. They also time their own functions, which gives the
error of the profile. On a busy machine `wall_time` is noisy, so the two clocks that other work disturbs less are added.
"""

from __future__ import annotations

import math
import os
import random
import shutil
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
from scipy.special import stdtrit

import unicorn
from unicorn.campaign.adapters import open_adapter
from unicorn.measure.adapter import Adapter, Outcome

PROGRAMS = Path(__file__).with_name("programs")
COMMANDS = {
    "C": "./phases {n} {n} {n}",
    "Python": "{python} phases.py {n} {n} {n}",
    "Java": "java -cp . Phases {n} {n} {n}",  # so short that each trial has a second run for its profile
    "Java, longer": "java -cp . Phases {n} {n} {n}",
}
ROUNDS = {"C": 150, "Python": 100, "Java": 100, "Java, longer": 1000}
FUNCTIONS = ("copy_rows", "hash_keys", "sort_runs")
CLOCKS = ("wall_time", "running_time", "cpu_time")


def build(folder: Path) -> None:
    subprocess.run(["cc", "-O2", "-g", "-pthread", PROGRAMS / "phases.c", "-o", folder / "phases"], check=True)
    subprocess.run(["javac", "-d", folder, PROGRAMS / "Phases.java"], check=True)
    shutil.copy(PROGRAMS / "phases.py", folder)


def adapter_for(folder: Path, language: str, *, profile: bool) -> Adapter:
    system = f"system: {{command: '{COMMANDS[language]}', profile: {profile}}}"
    (folder / "query.yaml").write_text(f"{system}\noptions: {{n: [1, {ROUNDS[language]}]}}\nask: minimize wall_time")
    return open_adapter(unicorn.check(folder / "query.yaml"))


def pairs_of(folder: Path, language: str, count: int) -> list[tuple[Outcome, Outcome]]:
    """Each without the profiler, and then with it."""
    pairs, order = [], random.Random(0)
    with (
        closing(adapter_for(folder, language, profile=False)) as plain,
        closing(adapter_for(folder, language, profile=True)) as profiled,
    ):
        for _ in range(count):
            runs = {side: side.measure({"n": ROUNDS[language]}) for side in order.sample([plain, profiled], 2)}
            if details := [run.detail for run in runs.values() if run.status != "ok"]:
                raise RuntimeError(details[0])
            pairs.append((runs[plain], runs[profiled]))
    return pairs


def overhead(pairs: list[tuple[Outcome, Outcome]], clock: str) -> str:
    logs = np.log([profiled.readings[clock] / plain.readings[clock] for plain, profiled in pairs])
    margin = stdtrit(len(logs) - 1, 0.975) * logs.std(ddof=1) / math.sqrt(len(logs))
    return "{:+.1%} ({:+.1%} to {:+.1%})".format(*np.expm1(logs.mean() + np.array([0, -margin, margin])))


def share_error(runs: list[Outcome]) -> float:
    """The largest among the functions, between its mean share by the profile and by the program's own clock."""
    own = np.array([sum(run.readings[function] for run in runs) for function in FUNCTIONS])
    times = [item for run in runs for item in run.readings.items() if item[0].startswith("profile.")]
    sampled = np.array([sum(seconds for name, seconds in times if name.endswith(function)) for function in FUNCTIONS])
    return float(np.abs(sampled / sampled.sum() - own / own.sum()).max())


def main(count: int) -> None:
    print(f"| Program | Run | {' | '.join(CLOCKS)} | Error of a share | Load |\n{'| --- ' * 7}|")
    with tempfile.TemporaryDirectory() as scratch:
        build(folder := Path(scratch))
        for language in COMMANDS:
            pairs = pairs_of(folder, language, count)
            run_s = np.median([plain.readings["wall_time"] for plain, _ in pairs])
            cells = [language, f"{run_s:.2f} s", *(overhead(pairs, clock) for clock in CLOCKS)]
            cells += [f"{share_error([profiled for _, profiled in pairs]):.3f}", f"{os.getloadavg()[0]:.1f}"]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 60)
