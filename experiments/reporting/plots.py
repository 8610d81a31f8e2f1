"""The page's plots, as small SVG files that are the same bytes for the same scores."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from experiments.reporting.metrics import METRICS, NAMES
from experiments.reporting.scores import Selection
from experiments.reporting.tables import PEERS
from experiments.tasks.tuning import BUDGET, FIRST_SCORED_TRIAL

# Okabe and Ito's, safe for colour blindness.
COLOURS = ("#d55e00", "#999999", "#56b4e9", "#0072b2", "#009e73", "#e69f00", "#000000", "#cc79a7")
STYLE = {"svg.fonttype": "none", "svg.hashsalt": "unicorn", "font.size": 9}


def draw(runs: Selection, task: str, path: Path) -> bool:
    """One panel for recorded systems and one for generated ones. Says whether there was anything to draw."""
    contenders = ("unicorn", *PEERS[task])
    panels = {origin: runs.where(task=task, origin=origin) for origin in ("recorded", "generated")}
    panels = {origin: ran for origin, ran in panels.items() if ran.complete(contenders)}
    if not panels:
        path.unlink(missing_ok=True)
        return False
    with matplotlib.style.context(STYLE):
        figure = Figure(figsize=(8, 3), layout="constrained")
        for axes, (origin, ran) in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True):
            axes.set_title(f"{origin.capitalize()} systems")
            axes.spines[["top", "right"]].set_visible(False)
            _PANELS[task](axes, ran, contenders)
        legend = {line.get_label(): line for axes in figure.axes for line in axes.get_legend_handles_labels()[0]}
        if legend:
            figure.legend(handles=list(legend.values()), loc="outside right center", frameon=False)
        path.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(path, metadata={"Date": None, "Creator": None})
    return True


def _regret_curves(axes: Axes, runs: Selection, contenders: tuple[str, ...]) -> None:
    for name in runs.complete(contenders):
        by_system = [runs.where(contender=name, system=system).runs for system in runs.systems]
        curve = np.mean([np.mean([run.scores["curve"] for run in own], axis=0) for own in by_system], axis=0)
        axes.plot(
            range(FIRST_SCORED_TRIAL, BUDGET + 1),
            curve[FIRST_SCORED_TRIAL - 1 :],
            color=COLOURS[contenders.index(name)],
            linewidth=2.4 if name == "unicorn" else 1.2,
            label=NAMES[name],
        )
    axes.set(xlabel="Trials", ylabel="Regret so far (lower is better)", ylim=(0, None))


def _fixed_bars(axes: Axes, runs: Selection, contenders: tuple[str, ...]) -> None:
    fixed = METRICS["debugging"][0]
    for name in runs.complete(contenders):
        share, interval = fixed.summary(runs.samples(name, fixed.score))
        errors = np.abs(np.subtract(interval or (share, share), share))[:, None]
        axes.barh(NAMES[name], share, xerr=errors, color=COLOURS[name != "unicorn"])
    axes.invert_yaxis()
    axes.set(xlabel="Share of faults fixed", xlim=(0, 1))


_PANELS: dict[str, Callable[[Axes, Selection, tuple[str, ...]], None]] = {
    "tuning": _regret_curves,
    "debugging": _fixed_bars,
}
