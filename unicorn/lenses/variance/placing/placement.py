"""From a request to profiles, a plan, and perhaps its launch."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import combinations, islice, product
from pathlib import Path
from typing import Annotated, TypeAlias

import numpy as np
from pydantic import Field

from unicorn.data.arrays import Floats
from unicorn.errors import InputError
from unicorn.lenses.variance.findings import Assignment, Pair, Placement, Profile
from unicorn.lenses.variance.placing.planning import POLICIES, Cluster
from unicorn.lenses.variance.placing.profiling import Profiler, pinned
from unicorn.measure.processes.launch import start
from unicorn.query.blocks import Block, Command, Count, Keyed, validate
from unicorn.query.document import read_document, read_text

MOST_PROGRAMS = 50
MOST_PROCESSES = 20_000

Positive: TypeAlias = Annotated[Count, Field(ge=1, le=2000)]


class ClusterBlock(Block):
    nodes: Positive
    cores: Positive


class ProgramBlock(Block):
    command: Command  # one process's work, cut down to a few seconds
    processes: Positive = 1


class Request(Block):
    """The file that `unicorn place` reads."""

    cluster: ClusterBlock | None = None  # by default, this machine
    programs: Keyed[ProgramBlock]
    rounds: Annotated[Count, Field(ge=2, le=100)] = 5


def load_request(path: Path) -> Request:
    tree, place = read_document(read_text(path), path)
    request = validate(Request, tree, place)
    processes = sum(program.processes for program in request.programs.values())
    if not 0 < len(request.programs) <= MOST_PROGRAMS or processes > MOST_PROCESSES:
        limit = f"there may be 1 to {MOST_PROGRAMS} programs, of {MOST_PROCESSES:,} processes in all."
        raise place.at("programs").error(limit)
    return request


def place(request: Request, folder: Path, *, with_pairs: bool) -> Placement:
    local = local_nodes()
    nodes, cores = (
        (request.cluster.nodes, request.cluster.cores) if request.cluster else (len(local), min(map(len, local)))
    )
    commands = {name: program.command for name, program in request.programs.items()}
    processes = [program.processes for program in request.programs.values()]
    with closing(Profiler(folder, request.rounds)) as profiler:
        _require_room(commands, processes, np.ones(len(processes)), nodes, cores)
        profiles, neighbours = profiler.profiles(commands), len(profiler.others)
        cluster = Cluster.of(nodes, cores, profiles, processes, neighbours)
        _require_room(commands, processes, cluster.widths, nodes, cores)
        pairs = [
            Pair(
                program=name,
                beside=other,
                predicted=1 + neighbours * cluster.harm[row, column],
                measured=profiler.slowdown_beside(commands[name], commands[other]),
            )
            for (row, name), (column, other) in product(enumerate(commands), repeat=2)
            if with_pairs
        ]
    simulated = [cluster.simulate(policy) for policy in POLICIES]
    layout = simulated[0][1]
    agreement = order_agreement(pairs)
    is_at_once = bool((cluster.widths @ layout <= cores).all())
    return Placement(
        profiles=tuple(profiles),
        plan=tuple(_assignment(name, cluster, layout, job, is_at_once) for job, name in enumerate(commands)),
        simulated=tuple(found for found, _ in simulated),
        pairs=tuple(pairs),
        order_agreement=agreement,
        caveats=tuple(_caveats(profiles, cores > 1 + neighbours, bool(pairs) and agreement is None, is_at_once)),
    )


def order_agreement(pairs: Sequence[Pair]) -> float | None:
    ordered = sorted(pairs, key=lambda pair: pair.measured.value)
    sure = [
        (low, high) for low, high in combinations(ordered, 2) if low.measured.interval[1] < high.measured.interval[0]
    ]
    return sum(low.predicted < high.predicted for low, high in sure) / len(sure) if sure else None


def local_nodes() -> list[list[int]]:
    """This machine's cores, grouped by the last cache that they share."""
    groups: dict[str, list[int]] = {}
    for core in sorted(os.sched_getaffinity(0)):
        caches = sorted(Path(f"/sys/devices/system/cpu/cpu{core}/cache").glob("index*/shared_cpu_list"))
        groups.setdefault(caches[-1].read_text(encoding="ascii") if caches else "", []).append(core)
    return list(groups.values())


def launch(request: Request, placement: Placement, folder: Path) -> list[int]:
    """Runs every process at once, each on cores of its own, and returns their exit statuses."""
    free, starts = [iter(cores) for cores in local_nodes()], []
    for assignment in placement.plan:
        for node, count in assignment.nodes.items():
            for _ in range(count):
                if len(cores := list(islice(free[node - 1], assignment.cores))) < assignment.cores:
                    raise InputError("The programs do not all fit on this machine at once.")
                starts.append(pinned(request.programs[assignment.program].command, cores, folder))
    with ExitStack() as stack:
        processes = [stack.enter_context(start(launch)) for launch in starts]
    return [process.returncode for process in processes]


def _require_room(names: Iterable[str], processes: Sequence[int], widths: Floats, nodes: int, cores: int) -> None:
    for name, count, width in zip(names, processes, widths, strict=True):
        if count > nodes * (cores // width):
            raise InputError(f"{name} needs {count} × {width:g} cores, and the cluster has {nodes} × {cores}.")


def _assignment(name: str, cluster: Cluster, layout: Floats, job: int, is_at_once: bool) -> Assignment:
    nodes = {int(node) + 1: int(layout[job, node]) for node in np.flatnonzero(layout[job])}
    options = {
        "nodes": len(nodes),
        "ntasks": sum(nodes.values()),
        "ntasks-per-node": max(nodes.values()),
        "cpus-per-task": int(cluster.widths[job]),
        "nodelist": ",".join(f"node{node}" for node in nodes),
    }
    beside = layout if is_at_once else layout * (np.arange(len(layout)) == job)[:, None]
    return Assignment(
        program=name,
        nodes=nodes,
        cores=int(cluster.widths[job]),
        slowdown=float(cluster.slowdowns(beside)[job]),
        slurm=" ".join(f"--{key}={value}" for key, value in options.items()),
    )


def _caveats(profiles: Sequence[Profile], is_larger: bool, pairs_tie: bool, is_at_once: bool) -> Iterator[str]:
    if not any(profile.sensitive_to for profile in profiles):
        yield "No program is surely slowed by either pressure here, so the plan only packs. More `rounds` may tell."
    if pairs_tie:
        yield "The real pairs' slowdowns are within the noise of each other here, so they have no order to predict."
    if is_larger:
        yield "A node has more cores than were profiled, so its slowdowns are extrapolated in a straight line."
    if not is_at_once:
        yield "The programs do not all fit at once. Some wait, and each one's slowdown leaves out the others."
    yield "The policies are compared in a simulation, which has no cost for communication between nodes."
