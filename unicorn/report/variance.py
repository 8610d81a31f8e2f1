"""Episodes, sensors, locks and placements, in words and plots."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence

from unicorn.lenses.variance.findings import Episode, Lock, Locks, Placement, Ratio, Sensor, Variance
from unicorn.report.blocks import Block, Conclusion, Plots, Statements
from unicorn.report.charts import Axis, Chart, HeatMap
from unicorn.report.notation import count, percent, quantity

MOST_LISTED = 10
CAUSES = {
    "cpu": "CPU contention",
    "memory": "memory contention",
    "io": "slow I/O",
    "peer": "a slow peer",
    "unknown": "no known cause",
}


def episode_words(episode: Episode) -> str:
    others = f" and {len(episode.processes) - 1} more" * (len(episode.processes) > 1)
    slower = _times(Ratio(value=episode.slowdown, interval=episode.interval))
    return f"{slower} slower, from {CAUSES[episode.cause]}, in {episode.processes[0].process}{others}"


def variance_conclusion(found: Variance) -> Conclusion:
    episodes = sorted(found.episodes, key=lambda one: -one.lost_s)
    blocks: list[Block] = []
    if episodes:
        rows = [(f"{one.start_s:.1f} to {one.end_s:.1f} s", episode_words(one)) for one in episodes]
        blocks.append(Statements.first("Episodes, the costliest first", rows, MOST_LISTED))
    if (heat := found.heat_map).processes:
        times = [(column + 0.5) * heat.step_s for column in range(len(heat.slowdowns[0]))]
        cells = [[math.nan if cell is None else cell for cell in row] for row in heat.slowdowns]
        worst = max([2.0, *(one.slowdown for one in episodes)])
        mark = HeatMap("times slower", times, range(len(cells)), cells, (1, worst))
        axes = Axis("time", "s"), Axis(labels=heat.processes)
        note = "A gap is a time in which the process was idle."
        blocks.append(Plots("Over the run", (Chart("", *axes, [mark], note, 150 + 14 * len(cells), zoom=True),)))
    return Conclusion(
        " ".join(found.command),
        bool(episodes),
        f"Equal work ran slower in {count(len(episodes), 'episode')}."
        if episodes
        else "Nothing stands out from the noise.",
        f"Slices of equal work cover {percent(found.coverage)} of the work, over {quantity(found.duration_s, 's')}.",
        tuple(blocks),
        found.caveats,
    )


def sensors_conclusion(source: str, out: str, sensors: Sequence[Sensor], notes: Sequence[str]) -> Conclusion:
    if not sensors:
        return Conclusion(
            source, False, "No repeated statement surely does a fixed amount of work.", "", (), tuple(notes)
        )
    kinds = ", ".join(f"{number} for {kind}" for kind, number in Counter(one.activity for one in sensors).items())
    rows = [(f"{one.file}:{one.line}", f"{one.activity}: a {one.snippet} in {one.function}") for one in sensors]
    detail = f"Build the copy in {out} as usual, and run it under `unicorn watch`."
    blocks = (Statements.first("Sensors", rows, 3 * MOST_LISTED),)
    return Conclusion(source, True, f"{count(len(sensors), 'sensor')}: {kinds}.", detail, blocks, tuple(notes))


def locks_conclusion(found: Locks) -> Conclusion:
    is_hot = bool(found.locks) and found.locks[0].wait_s > 0.01 * found.duration_s
    rows = [(lock.site, _lock_words(lock)) for lock in found.locks]
    return Conclusion(
        " ".join(found.command),
        is_hot,
        f"Threads waited longest in {found.locks[0].site}." if is_hot else "No lock is waited for much.",
        found.locks[0].advice if is_hot else "",
        (Statements.first(f"Locks, in a run of {quantity(found.duration_s, 's')}", rows, MOST_LISTED),) * bool(rows),
        found.caveats,
    )


def placement_conclusion(name: str, found: Placement) -> Conclusion:
    profiles = [
        (
            one.name,
            f"{one.cores:.1f} cores; "
            + "; ".join(
                f"{kind}: slowed {_times(one.slowdowns[kind])}, exerts {one.pressures[kind].value:.2f}"
                for kind in one.slowdowns
            ),
        )
        for one in found.profiles
    ]
    lists: dict[str, list[tuple[str, str]]] = {
        "Profiles, measured": profiles,
        "The plan, as Slurm options": [(one.program, one.slurm) for one in found.plan],
        "Policies, simulated": [
            (one.policy, f"slowed {one.mean_slowdown:.2f}×; all end after {quantity(one.makespan_s, 's')}")
            for one in found.simulated
        ],
        "Real pairs": [
            (f"{one.program} beside {one.beside}", f"predicted {one.predicted:.2f}×, measured {_times(one.measured)}")
            for one in found.pairs
        ],
    }
    is_sure = any(one.sensitive_to for one in found.profiles)
    spread, compact, _ = found.simulated
    gain = percent(1 - spread.mean_slowdown / compact.mean_slowdown)
    headline = f"In simulation, spreading saves {gain} of the time that packing takes."
    agreement = found.order_agreement
    return Conclusion(
        name,
        is_sure,
        headline if is_sure else "Nothing stands out from the noise.",
        ""
        if agreement is None
        else f"Of the real pairs that surely differ, {percent(agreement)} are in the predicted order.",
        tuple(Statements(title, tuple(rows)) for title, rows in lists.items() if rows),
        found.caveats,
    )


def _lock_words(lock: Lock) -> str:
    which = lock.name or count(lock.instances, f"unnamed {lock.kind} lock")
    taken = f"taken {count(lock.acquisitions, 'time')}, {lock.contended:,} with a wait"
    return f"waited {quantity(lock.wait_s, 's')}, held {quantity(lock.hold_s, 's')}; {taken}; {which}"


def _times(ratio: Ratio) -> str:
    return f"{ratio.value:.2f}× ({ratio.interval[0]:.2f} to {ratio.interval[1]:.2f})"
