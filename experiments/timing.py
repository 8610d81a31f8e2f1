"""Compares Unicorn's wall time with hyperfine's, on commands of 20 ms to 2 s.

    python -m experiments.timing [--seconds 30] [--case NAME]...

Each trial of a real campaign is paired with one run of hyperfine, by turns just before and just after it, so that both
meet the same machine. The ratio is the Hodges-Lehmann estimate over the pairs, with its 95% interval. The status is 1
if a ratio is off by more than 3%.
"""

from __future__ import annotations

import argparse
import json
import shlex
import sys
import tempfile
from pathlib import Path

import numpy as np
import yaml

import unicorn

TOLERANCE = 0.03
LEAST_PAIRS, TRIALS_A_CAMPAIGN = 10, 40
PAIR_OVERHEAD_S = 0.03
TURNS = ("before", "after")


def _hashing(megabytes: int) -> list[str]:
    return ["sh", "-c", f"head -c {megabytes}000000 /dev/zero | md5sum"]


def _looping(rounds: int) -> list[str]:
    return ["awk", f"BEGIN {{ for (i = 0; i < {rounds}; i++) sum += i }}"]


# Each with its rough duration in seconds, which decides only how many pairs are run.
CASES = {
    "sleep-20ms": (["sleep", "0.02"], 0.02),
    "sleep-200ms": (["sleep", "0.2"], 0.2),
    "sleep-2s": (["sleep", "2"], 2.0),
    "loop-short": (_looping(500_000), 0.03),
    "loop-long": (_looping(12_000_000), 0.5),
    "pipeline": (_hashing(80), 0.2),
}


def _hyperfine_hook(command: list[str], turn: str) -> list[str]:
    """Runs only while a file names its turn. As a hook it has its own session, and so the command's share of a core."""
    flags = ["-N", "--runs=1", "--style=none", "--output=pipe", "--export-json=hyperfine.json"]
    return ["sh", "-c", f'test "$(cat turn)" != {turn} || exec "$@"', "sh", "hyperfine", *flags, shlex.join(command)]


def campaign_pairs(command: list[str], trials: int) -> list[tuple[float, float]]:
    """Unicorn's seconds and hyperfine's, for each trial."""
    pairs: list[tuple[float, float]] = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        query = {
            "system": {
                "prepare": _hyperfine_hook(command, TURNS[0]),
                "command": command,
                "check": _hyperfine_hook(command, TURNS[1]),
                "env": {"UNUSED": "{unused}"},
            },
            "options": {"unused": {"min": 1, "max": 1000}},
            "events": [],
            "objectives": {"wall_time": "minimize"},
            "ask": ["rank causes of wall_time"],
        }
        (folder / "query.yaml").write_text(yaml.safe_dump(query), encoding="utf-8")
        turn, export = folder / "turn", folder / "hyperfine.json"
        turn.write_text(TURNS[0], encoding="utf-8")

        def follow(progress: unicorn.Progress) -> None:
            pairs.append((progress.readings["wall_time"], json.loads(export.read_bytes())["results"][0]["times"][0]))
            export.unlink()
            turn.write_text(TURNS[len(pairs) % 2], encoding="utf-8")

        unicorn.run(folder / "query.yaml", folder / "out", trials=trials, on_progress=follow)
    return pairs


def ratio_of(pairs: list[tuple[float, float]]) -> tuple[float, float, float]:
    """The median of the Walsh averages of the log ratios, and the signed-rank interval around it."""
    logs, count = np.log([ours / theirs for ours, theirs in pairs]), len(pairs)
    averages = np.sort((logs[:, None] + logs)[np.triu_indices(count)] / 2)
    cut = max(int(len(averages) / 2 - 1.96 * (count * (count + 1) * (2 * count + 1) / 24) ** 0.5), 0)
    ratio, low, high = np.exp([np.median(averages), averages[cut], averages[-cut - 1]]).tolist()
    return ratio, low, high


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seconds", type=float, default=30, help="roughly how long to measure each case")
    parser.add_argument("--case", action="append", choices=CASES)
    arguments = parser.parse_args()
    print("| Command | Pairs | Unicorn (ms) | hyperfine (ms) | Ratio | 95% interval |\n" + "| --- " * 6 + "|")
    agrees = True
    for name in arguments.case or CASES:
        command, rough_s = CASES[name]
        wanted = max(int(arguments.seconds / (2 * rough_s + PAIR_OVERHEAD_S)), LEAST_PAIRS)
        pairs: list[tuple[float, float]] = []
        while len(pairs) < wanted:
            pairs += campaign_pairs(command, min(wanted - len(pairs), TRIALS_A_CAMPAIGN))
        ours_ms, theirs_ms = 1000 * np.median(pairs, axis=0)
        ratio, low, high = ratio_of(pairs)
        agrees &= abs(ratio - 1) <= TOLERANCE
        cells = (name, len(pairs), f"{ours_ms:.1f}", f"{theirs_ms:.1f}", f"{ratio:.3f}", f"{low:.3f} to {high:.3f}")
        print("|", " | ".join(map(str, cells)), "|", flush=True)
    return int(not agrees)


if __name__ == "__main__":
    sys.exit(main())
