"""The page's tables, in Markdown."""

from __future__ import annotations

from collections.abc import Sequence

from experiments.baselines.registry import DEBUGGERS, TUNERS
from experiments.product import VARIANTS
from experiments.reporting.metrics import GAIN, LEFT_COVERED, METRICS, MISSING, NAMES, PACE, REGRET, Metric
from experiments.reporting.scores import Selection, mean_over_systems
from experiments.tasks.growth import FEW_TRIALS, MANY_TRIALS

PEERS = {"tuning": tuple(TUNERS), "debugging": tuple(DEBUGGERS)}
NOT_MEASURED = "Not measured."


def standings(runs: Selection, task: str, contenders: Sequence[str] = ()) -> str:
    runs, metrics, rows = runs.where(task=task), METRICS[task], []
    for name in (contenders or ("unicorn", *PEERS[task])) if runs.runs else ():
        own = runs.where(contender=name)
        if runs.complete([name]):
            rows.append([NAMES[name], _seeds(own), *(each.level(own.samples(name, each.score)) for each in metrics)])
        else:
            coverage = f"ran on {len(own.systems)} of {len(runs.systems)} systems"
            rows.append([NAMES[name], coverage, *[MISSING] * len(metrics)])
    return _table(["Contender", "Seeds", *(metric.title for metric in metrics)], rows)


def regret_by_system(runs: Selection) -> str:
    runs, contenders = runs.where(task="tuning"), ("unicorn", *TUNERS)
    rows = [
        [f"`{system}`", *(REGRET.level(runs.where(system=system).samples(name, "regret")) for name in contenders)]
        for system in runs.systems
    ]
    return _table(["System", *(NAMES[name] for name in contenders)], rows)


def losses(runs: Selection, origin: str) -> str:
    """Every mean on which a peer is ahead, whether or not by more than the noise."""
    compared, rows = False, []
    for task, peers in PEERS.items():
        ran = runs.where(task=task, origin=origin)
        for peer in ran.complete(peers) if ran.complete(["unicorn"]) else ():
            compared = True
            for metric in METRICS[task]:
                rows += _if_behind(ran, f"All, {task}", peer, metric)
    tuned = runs.where(task="tuning", origin=origin)
    for system in tuned.where(contender="unicorn").systems:
        ran = tuned.where(system=system)
        for peer in ran.complete(TUNERS):
            compared = True
            rows += _if_behind(ran, f"`{system}`", peer, REGRET)
    if compared and not rows:
        return "No peer is ahead on anything that was measured for both."
    return _table(["System", "Peer that is ahead", "Score", "Unicorn minus peer", "Unicorn is"], rows)


def _if_behind(runs: Selection, label: str, peer: str, metric: Metric) -> list[list[str]]:
    gaps = runs.differences("unicorn", peer, metric.score)
    if not gaps or not metric.is_worse(metric.paired_summary(gaps).mean):
        return []
    verdict = metric.verdict(gaps)
    return [[label, NAMES[peer], metric.title, metric.difference(gaps), "**worse**" if verdict == "worse" else verdict]]


def ablations(runs: Selection) -> str:
    rows = []
    for origin in ("recorded", "generated"):
        ran = runs.where(task="tuning", origin=origin)
        for variant in (name for name in VARIANTS if name != "unicorn"):
            if gaps := ran.differences(variant, "unicorn", "regret"):
                systems = f"{len({system for system, _ in gaps})} {origin}"
                changes = [
                    each.difference(ran.differences(variant, "unicorn", each.score)) for each in METRICS["tuning"][:2]
                ]
                rows.append([NAMES[variant], systems, str(len(gaps)), *changes, REGRET.verdict(gaps)])
    return _table(["Variant", "Systems", "Pairs", "Change in regret", "Change in % off the best", "Regret is"], rows)


def change_in_gain(runs: Selection, variant: str) -> str:
    return GAIN.difference(runs.where(task="wide").differences(variant, "unicorn", GAIN.score))


def gain_left_covered(runs: Selection) -> str:
    return LEFT_COVERED.level(runs.where(task="tuning").samples("unicorn", LEFT_COVERED.score))


def pace(runs: Selection) -> str:
    runs, rows = runs.where(task="pace"), []
    for system in runs.systems:
        own = runs.where(system=system)
        rows.append([f"`{system}`", _seeds(own), *(_mean(own, metric) for metric in PACE)])
    if len(rows) > 1:
        rows.append(["Mean", _seeds(runs), *(each.level(runs.samples("unicorn", each.score)) for each in PACE)])
    return _table(["System", "Seeds", *(metric.title for metric in PACE)], rows)


def growth(runs: Selection) -> str:
    runs, rows = runs.where(task="growth"), []
    base = runs.where(system="store-30").samples("unicorn", f"think_s_at_{FEW_TRIALS}")
    for system, trial in (("store-30", FEW_TRIALS), ("store-30", MANY_TRIALS), ("store-300", FEW_TRIALS)):
        own = runs.where(system=system)
        if base and (samples := own.samples("unicorn", f"think_s_at_{trial}")):
            think_s = mean_over_systems(samples).mean
            figures = [_seeds(own), f"{think_s:.3f}", f"{think_s / mean_over_systems(base).mean:.1f}×"]
        else:
            figures = ["stopped sooner" if base and own.runs else "not measured", MISSING, MISSING]
        rows.append([system.partition("-")[2], f"{trial:,}", *figures])
    return _table(["Options", "Trial", "Seeds", "Seconds a trial", "Growth"], rows if runs.runs else [])


def _mean(runs: Selection, metric: Metric) -> str:
    return f"{mean_over_systems(runs.samples('unicorn', metric.score)).mean:.{metric.digits}f}"


def _seeds(runs: Selection) -> str:
    counts = [len(runs.where(system=system).runs) for system in runs.systems]
    return str(counts[0]) if len(set(counts)) == 1 else f"{min(counts)} to {max(counts)}"


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = (header, ["---"] * len(header), *rows)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines) if rows else NOT_MEASURED
