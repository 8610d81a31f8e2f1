"""Times graph discovery beside causal-learn's plain FCI, and scores both against planted graphs.

    python -m experiments.discovery

Each contender reads the same Parquet file in a process of its own. Times are that process's CPU time, imports included.
"""

from __future__ import annotations

import argparse
import io
import json
import math
import os
import resource
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import yaml

from experiments.planted_graphs import OBJECTIVE, Planted, f1, plant

Edges: TypeAlias = list[tuple[str, str, str]]  # from, to, kind


class Case(NamedTuple):
    variables: int
    rows: int
    fci_limit_s: int  # of CPU time; 0 leaves FCI out


CASES = (
    Case(50, 100, 20),
    Case(50, 1000, 20),
    Case(50, 10_000, 0),
    Case(50, 100_000, 0),
    Case(200, 100, 60),
    Case(200, 1000, 120),
    Case(200, 10_000, 0),
    Case(200, 100_000, 0),
    Case(500, 1000, 0),
)


def run_unicorn(folder: Path) -> Edges:
    import unicorn

    graph = unicorn.run(folder / "query.yaml", folder / "out").graph
    return [(edge.source, edge.target, edge.kind) for edge in graph.edges]


def run_fci(folder: Path) -> Edges:
    """FCI as published for this job: Fisher's z and tiers, with circles read as tails. Log scales help it."""
    from causallearn.graph.GraphNode import GraphNode
    from causallearn.search.ConstraintBased.FCI import fci
    from causallearn.utils.PCUtils.BackgroundKnowledge import BackgroundKnowledge

    table, options = (
        pd.read_parquet(folder / "runs.parquet"),
        yaml.safe_load((folder / "query.yaml").read_text())["options"],
    )
    names, tiers = list(table), BackgroundKnowledge()
    for name in names:
        tiers.add_node_to_tier(GraphNode(name), 0 if name in options else 2 if name == OBJECTIVE else 1)
    data = np.array([table[n].map(options[n].index) if n in options else np.log(table[n]) for n in names], float).T
    with redirect_stdout(io.StringIO()):
        marks = fci(data, background_knowledge=tiers, node_names=names, show_progress=False)[0].graph
    edges = []
    for one, other in np.argwhere(np.triu(marks)).tolist():
        heads = marks[one, other] == 1, marks[other, one] == 1
        source, target = (names[other], names[one]) if heads[0] else (names[one], names[other])
        if target not in options:
            edges.append((source, target, "bidirected" if all(heads) else "directed" if any(heads) else "undecided"))
    return edges


CONTENDERS: dict[str, Callable[[Path], Edges]] = {"unicorn": run_unicorn, "fci": run_fci}


class Score(NamedTuple):
    cpu_s: float
    peak_mb: float
    arrow_f1: float
    confounder_f1: float


def contend(who: str, folder: Path, limit_s: int) -> None:
    """In the child: leave the edges and the costs in the folder."""
    if limit_s:
        resource.setrlimit(resource.RLIMIT_CPU, (limit_s, limit_s))
    edges = CONTENDERS[who](folder)
    # `ru_maxrss` would count the parent's memory too.
    peak_kb = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    (folder / f"{who}.json").write_text(json.dumps([edges, sum(os.times()[:2]), peak_kb / 1024]))


def score(who: str, folder: Path, planted: Planted, limit_s: int = 0) -> Score | None:
    """None where the limit was hit."""
    command = [sys.executable, "-m", "experiments.discovery", "--child", who, str(folder), str(limit_s)]
    one_thread = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")
    child = subprocess.run(command, env=os.environ | one_thread, cwd=Path(__file__).parent.parent, check=False)
    if limit_s and child.returncode in (-signal.SIGXCPU, -signal.SIGKILL):
        return None
    child.check_returncode()
    edges, cpu_s, peak_mb = json.loads((folder / f"{who}.json").read_text())
    arrows = {(source, target) for source, target, kind in edges if kind == "directed"}
    hidden = {frozenset((source, target)) for source, target, kind in edges if kind == "bidirected"}
    return Score(cpu_s, peak_mb, f1(arrows, planted.arrows), f1(hidden, planted.confounded))


def write_query(planted: Planted, folder: Path) -> Path:
    planted.table.to_parquet(folder / "runs.parquet")
    query = {
        "system": {"table": "runs.parquet", "randomized": True},
        "options": planted.options,
        "objectives": {OBJECTIVE: "minimize"},
    }
    (folder / "query.yaml").write_text(yaml.safe_dump(query))
    return folder / "query.yaml"


def compare(case: Case, seed: int) -> str:
    """One row of the table."""
    planted = plant(case.variables, case.rows, seed)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_query(planted, folder)
        ours = score("unicorn", folder, planted)
        theirs = score("fci", folder, planted, case.fci_limit_s) if case.fci_limit_s else None
    assert ours is not None
    if theirs:
        rest = [*_cells(theirs), f"{theirs.cpu_s / ours.cpu_s:.1f}"]
    elif case.fci_limit_s:
        rest = [f"> {case.fci_limit_s}", "", "", "", f"> {math.floor(10 * case.fci_limit_s / ours.cpu_s) / 10}"]
    else:
        rest = ["not run", "", "", "", ""]
    return _row([str(case.variables), f"{case.rows:,}", *_cells(ours), *rest])


def _cells(found: Score) -> list[str]:
    return [f"{found.cpu_s:.1f}", f"{found.peak_mb:.0f}", f"{found.arrow_f1:.2f}", f"{found.confounder_f1:.2f}"]


def _row(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--case", nargs=3, type=int, action="append", metavar=("VARIABLES", "ROWS", "FCI_LIMIT_S"))
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--child", nargs=3, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.child:
        who, folder, limit_s = arguments.child
        contend(who, Path(folder), int(limit_s))
        return
    columns = ["CPU s", "MB", "arrow F1", "confounder F1"]
    header = ["Variables", "Rows", *columns, *(f"FCI {column}" for column in columns), "Speed-up"]
    print(_row(header), _row(["---:"] * len(header)), sep="\n")
    for case in [Case(*numbers) for numbers in arguments.case] if arguments.case else CASES:
        print(compare(case, arguments.seed), flush=True)


if __name__ == "__main__":
    main()
