"""Kills `unicorn run` at random moments, resumes it, and checks the store and the process table after each kill.

    python -m experiments.kills [--kills 100] [--seed 0]

Each run of the system logs a token of its own, reports it as a reading, and leaves a process in another session.
A kill is aimed at a random phase: start-up, the trials, or the writing of the answers. The status is 1 on any fault.
"""

from __future__ import annotations

import argparse
import csv
import io
import os
import random
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import unicorn
from unicorn.store.store import Store

TRIALS = 16
PATIENCE_S = 60.0
CLEAN_UP_S = 10.0
QUERY = f"""\
system:
  setup: sh -c 'setsid sleep 600 &'
  command: sh system.sh {{a}} {{b}}
  check: 'true'
options:
  a: {{min: 1, max: 1000}}
  b: {{min: 1, max: 1000}}
events: []
objectives: {{cost: minimize}}
budget: {{trials: {TRIALS}}}
ask: [minimize cost]
"""
SYSTEM = """\
echo >>started
token=$(wc -l <started)
(setsid sleep 600 &)
sleep 0.03
echo "{\\"cost\\": $((100 + $1 + $2 + token % 7)), \\"token\\": $token}"
"""


@dataclass
class Tally:
    kills: Counter[str] = field(default_factory=Counter)  # by the phase that they hit
    campaigns: int = 0
    trials: int = 0
    faults: list[str] = field(default_factory=list)


class Campaign:
    """One folder, from its first start to its answers."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.scratch = folder, folder / "scratch"
        self.scratch.mkdir()
        (folder / "query.yaml").write_text(QUERY, encoding="utf-8")
        (folder / "system.sh").write_text(SYSTEM, encoding="utf-8")
        (folder / "started").touch()
        self.rows: list[dict[str, str]] = []  # as stored at the last check
        self.started_at_launch = 0

    def launch(self) -> subprocess.Popen[bytes]:
        self.started_at_launch = self.started()
        with (self.folder / "progress").open("wb") as progress:
            return subprocess.Popen(
                [sys.executable, "-m", "unicorn", "run", "query.yaml", "--out", "out"],
                cwd=self.folder,
                env=os.environ | {"TMPDIR": str(self.scratch)},
                stdout=subprocess.DEVNULL,
                stderr=progress,
                process_group=0,
            )

    def started(self) -> int:
        return (self.folder / "started").stat().st_size

    def runs_since_launch(self) -> int:
        return self.started() - self.started_at_launch

    def announced(self) -> int:
        """The number of the last trial that the latest launch reported as finished."""
        numbers = re.findall(r"(\d+)/\d+", (self.folder / "progress").read_text(encoding="utf-8"))
        return max(map(int, numbers), default=0)

    def counted(self) -> int:
        """Against the budget, which the runs that verify a resume may go beyond."""
        return len(Store.read(self.folder / "out").current_trials()) if self.rows else 0

    def survivors(self) -> list[int]:
        """Every descendant inherits the variable, wherever it goes."""
        mark, found = f"TMPDIR={self.scratch}\0".encode(), []
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if mark in (process / "environ").read_bytes():
                    found.append(int(process.name))
        return found

    def check(self) -> Iterator[str]:
        if not _wait_for(lambda: not self.survivors(), CLEAN_UP_S):
            yield f"processes were left: {self.survivors()}"
        earlier, self.rows = self.rows, self._stored()
        tokens = [int(row["token"]) for row in self.rows]
        if any(row.get("revision", "1") != "1" for row in self.rows):
            yield f"the system was taken to have changed: {Store.read(self.folder / 'out').about_revision()}"
        elif self.rows[: len(earlier)] != earlier:
            yield "trials that were stored have changed or gone"
        if len(self.rows) < self.announced():
            yield f"trial {self.announced()} was announced, but only {len(self.rows)} are stored"
        if len(set(tokens)) < len(tokens) or self.counted() > TRIALS:
            yield f"a run is stored twice, or the budget is overspent: {tokens}"
        if lost := set(range(self.started_at_launch + 1, self.started())) - set(tokens):  # the last was under way
            yield f"finished runs are not stored: {sorted(lost)}"
        out = self.folder / "out"
        if (out / "result.json").exists() and unicorn.load(out).trials != self.counted():
            yield "result.json does not describe the stored trials"

    def _stored(self) -> list[dict[str, str]]:
        table = io.StringIO()
        try:
            unicorn.export(self.folder / "out", table)
        except unicorn.InputError as error:
            if "There is no campaign" not in str(error):
                raise
        return list(csv.DictReader(table.getvalue().splitlines()))


def _wait_for(condition: Callable[[], bool], patience_s: float = PATIENCE_S) -> bool:
    deadline = time.monotonic() + patience_s
    while not (holds := condition()) and time.monotonic() < deadline:
        time.sleep(0.005)
    return holds


def _kill_once(campaign: Campaign, rng: random.Random) -> str | None:
    """Returns the phase that the kill hit, or None if the campaign ended first."""
    left = TRIALS - campaign.counted()
    opened = campaign.folder / "out" / "campaign.sqlite-wal"

    def stamp() -> int:
        with suppress(OSError):
            return opened.stat().st_mtime_ns
        return 0

    before, runs = stamp(), min(rng.randint(1, 8), left)
    # Start-up is mostly imports, where a kill proves nothing: aim at its end, when the store and the system open.
    moments: list[tuple[Callable[[], bool], float]] = [
        (lambda: stamp() != before, 0.05),
        (lambda: campaign.runs_since_launch() >= runs, 0.15),
        (lambda: campaign.announced() == TRIALS or (not left and stamp() != before), 1.0),
    ]
    has_come, spread_s = rng.choices(moments, weights=(2, 7, 1) if left else (1, 0, 3))[0]
    with campaign.launch() as process:
        _wait_for(lambda: has_come() or process.poll() is not None)
        time.sleep(rng.uniform(0, spread_s))
        if process.poll() is None:
            rng.choice([os.kill, os.killpg])(process.pid, signal.SIGKILL)
    if process.returncode != -signal.SIGKILL:
        _require_success(campaign, process)
        return None
    if not left or campaign.announced() == TRIALS:
        return "answering"
    return "measuring" if campaign.runs_since_launch() else "starting"


def _require_success(campaign: Campaign, process: subprocess.Popen[bytes]) -> None:
    if process.wait():
        raise RuntimeError(f"A resumed campaign failed:\n{(campaign.folder / 'progress').read_text(encoding='utf-8')}")


def kill_campaigns(kills: int, seed: int) -> Tally:
    tally, rng = Tally(), random.Random(seed)
    while tally.kills.total() < kills:
        with tempfile.TemporaryDirectory() as folder:
            campaign = Campaign(Path(folder))
            while tally.kills.total() < kills and (phase := _kill_once(campaign, rng)):
                tally.kills[phase] += 1
                tally.faults += [f"Kill {tally.kills.total()}, while {phase}: {fault}" for fault in campaign.check()]
                if phase == "answering":
                    break
            _require_success(campaign, campaign.launch())
            tally.faults += [f"At the end: {fault}" for fault in campaign.check()]
            if not (result := unicorn.load(campaign.folder / "out")).answers or "interrupted" in result.stopped:
                tally.faults.append(f"The campaign did not end with its answers: {result.stopped}")
            if litter := [*campaign.scratch.iterdir(), *(campaign.folder / "out").glob(".*")]:
                tally.faults.append(f"Files were left: {[path.name for path in litter]}")
            tally.campaigns += 1
            tally.trials += len(campaign.rows)
    return tally


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    tally = kill_campaigns(arguments.kills, arguments.seed)
    phases = ", ".join(f"{count} while {phase}" for phase, count in tally.kills.most_common())
    print(f"{tally.kills.total()} kills ({phases}) in {tally.campaigns} campaigns of {tally.trials} trials in all")
    print("\n".join(tally.faults) or "No trial was lost or doubled, and no process or file was left.")
    return int(bool(tally.faults))


if __name__ == "__main__":
    sys.exit(main())
