"""Charts as plain values, which `plotly_figure` turns into what plotly.js draws. See `page.py` for their use.

    Chart("Throughput by load", Axis("load"), Axis("latency", unit="s"), (Line("model", x, y, low, high), Points(...)))

Numbers are in the axis's `unit`, and are shown in the multiple of it that reads best. NaN leaves a gap.
On an axis with `labels`, a position is a label's index. Every mark is drawn as SVG, so keep to a few thousand points.
"""

from __future__ import annotations

import html
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from unicorn.io.dates import written_date
from unicorn.report.notation import best_unit
from unicorn.report.printable import printable, shortened

Numbers: TypeAlias = Iterable[float]  # that can be read more than once: a list, a tuple or an array
Tone: TypeAlias = Literal["accent", "good", "bad", "caution", "muted", "reference", "ink", "second", "third"]
Json: TypeAlias = dict[str, Any]

LOGARITHMIC_FROM = 20.0  # the ratio of the largest value to the smallest
_LONGEST_TITLE = 40
_LONGEST_LABEL = 24
_FEW_TICKS = 12
_CROWD = 300  # points, beyond which they are drawn small


@dataclass(frozen=True)
class Axis:
    title: str = ""
    unit: str | None = None
    log: bool = False
    from_zero: bool = False
    labels: Sequence[str] = ()  # on a vertical axis, the first is at the top
    span: tuple[float, float] | None = None  # by default, that of the marks
    whole: bool = False  # no ticks at fractions
    ticks: Sequence[tuple[float, str]] = ()  # each with its label. By default, round numbers
    is_time: bool = False  # positions are seconds since 1970


@dataclass(frozen=True)
class Line:
    name: str
    x: Numbers
    y: Numbers
    low: Numbers | None = None  # with `high`, a band around the line
    high: Numbers | None = None
    tone: Tone = "accent"
    style: Literal["solid", "dashed", "steps"] = "solid"


@dataclass(frozen=True)
class Points:
    name: str
    x: Numbers
    y: Numbers
    low: Numbers | None = None  # with `high`, a vertical whisker
    high: Numbers | None = None
    left: Numbers | None = None  # with `right`, a horizontal one
    right: Numbers | None = None
    tone: Tone = "accent"
    symbol: Literal["circle", "circle-open", "diamond", "x"] = "circle"
    notes: Sequence[str] = ()  # one for each point, shown under the pointer


@dataclass(frozen=True)
class HeatMap:
    name: str  # of the value that the colour shows
    x: Numbers
    y: Numbers
    rows: Iterable[Numbers]  # one for each y, with a value for each x
    span: tuple[float, float] | None = None  # the values of the palest and the deepest colour
    tone: Tone = "bad"


@dataclass(frozen=True)
class Rule:
    """A labelled line across the chart, at one `x` or one `y`."""

    name: str
    x: float | None = None
    y: float | None = None
    tone: Tone = "muted"


Mark: TypeAlias = Line | Points | HeatMap | Rule


@dataclass(frozen=True)
class Chart:
    """Marks with a name stand in the legend, if there are several."""

    title: str
    x: Axis
    y: Axis
    marks: Sequence[Mark]
    note: str = ""  # under the chart
    height_px: int = 280
    zoom: bool = False  # by dragging; a double click goes back


def spans_decades(values: Numbers) -> bool:
    """Whether a logarithmic axis shows these values better."""
    finite = [float(value) for value in values if math.isfinite(value)]
    return bool(finite) and min(finite) > 0 and max(finite) >= LOGARITHMIC_FROM * min(finite)


def plotly_figure(chart: Chart) -> Json:
    """Colours are the names of `page.css`, such as `--accent`. `page.js` looks them up, and adds the common style."""
    drawn = [mark for mark in chart.marks if not isinstance(mark, Rule)]
    x = _Scale(chart.x, [mark.x for mark in drawn])
    y = _Scale(chart.y, [mark.y for mark in drawn])
    layout = {
        "height": chart.height_px,
        "xaxis": x.layout(chart.zoom),
        "yaxis": y.layout(chart.zoom, downward=bool(chart.y.labels)),
        "showlegend": sum(bool(mark.name) for mark in drawn if not isinstance(mark, HeatMap)) > 1,
        "dragmode": "zoom" if chart.zoom else False,
        "shapes": [_rule(mark, x, y) for mark in chart.marks if isinstance(mark, Rule)],
    }
    return {"data": [trace for mark in drawn for trace in _traces(mark, x, y)], "layout": layout}


class _Scale:
    """An axis in the unit that is shown."""

    def __init__(self, axis: Axis, series: Sequence[Numbers]) -> None:
        sizes = (abs(value) for values in ([axis.span] if axis.span else series) for value in values)
        self._axis = axis
        finite = [size for size in sizes if 0 < size < math.inf]
        least, self._largest = min(finite, default=0), max(finite, default=0)
        self._decades = math.log10(self._largest / least) if finite else 0
        typical = math.sqrt(least * self._largest) if axis.log else self._largest
        self._factor, self.suffix = best_unit(typical, axis.unit)

    def __call__(self, values: Numbers) -> Sequence[float | str | None]:
        if self._axis.is_time:  # as numbers, they would be shown in the reader's zone
            return [written_date(seconds).removesuffix("Z") for seconds in values]
        return _rounded(value * self._factor for value in values)

    def between(self, starts: Numbers, ends: Numbers) -> Sequence[float | str | None]:
        return self(end - start for start, end in zip(starts, ends, strict=True))

    def layout(self, zoom: bool, downward: bool = False) -> Json:
        axis = self._axis
        remarks = ", ".join(filter(None, [self.suffix.strip(), "log scale" * axis.log]))
        title = _text(shortened(axis.title, _LONGEST_TITLE) + (f" ({remarks})" if remarks else ""))
        layout: Json = {"title": {"text": title}, "type": "log" if axis.log else "linear", "fixedrange": not zoom}
        if axis.is_time:
            layout["type"] = "date"
        if axis.from_zero:
            layout["rangemode"] = "tozero"
        if axis.log and 0.7 < self._decades < 6:
            layout["dtick"] = "D2" if self._decades < 2.5 else 1  # D2 is 1, 2, 5, 10
        if axis.whole and self._largest <= _FEW_TICKS:
            layout["dtick"] = 1
        if axis.ticks:
            layout |= {"tickvals": [at for at, _ in axis.ticks], "ticktext": [_text(label) for _, label in axis.ticks]}
        if axis.labels:
            layout["tickvals"] = list(range(len(axis.labels)))
            layout["ticktext"] = [_text(shortened(label, _LONGEST_LABEL)) for label in axis.labels]
            layout |= {"range": sorted([-0.5, len(axis.labels) - 0.5], reverse=downward), "showgrid": False}
        elif axis.span:
            ends = [end * self._factor for end in axis.span]
            layout["range"] = [math.log10(end) for end in ends] if axis.log else ends
        return layout


def _traces(mark: Line | Points | HeatMap, x: _Scale, y: _Scale) -> list[Json]:
    colour = f"--{mark.tone}"
    trace: Json = {"name": _text(shortened(mark.name, _LONGEST_TITLE)), "showlegend": bool(mark.name)}
    trace |= {"x": x(mark.x), "y": y(mark.y), "hoverinfo": "x+y+text+name"}
    match mark:
        case Line():
            shape, dash = "hv" if mark.style == "steps" else "linear", "dash" if mark.style == "dashed" else "solid"
            trace |= {"mode": "lines", "line": {"color": colour, "width": 2, "shape": shape, "dash": dash}}
            if mark.low is not None and mark.high is not None:
                edge = {"x": trace["x"], "mode": "lines", "line": {"width": 0, "shape": shape}, "showlegend": False}
                edge |= {"hoverinfo": "y+name", "name": "95% interval"}
                filled = {"y": y(mark.high), "fill": "tonexty", "fillcolor": f"{colour} 18%"}
                return [edge | {"y": y(mark.low)}, edge | filled, trace]
        case Points():
            trace |= {"mode": "markers", "cliponaxis": False, "hovertext": list(map(_text, mark.notes))}
            trace["marker"] = {"color": colour, "symbol": mark.symbol, "size": 4 if len(trace["x"]) > _CROWD else 7}
            whiskers = [("error_y", y, mark.y, mark.low, mark.high), ("error_x", x, mark.x, mark.left, mark.right)]
            for key, scale, values, low, high in whiskers:
                if low is not None and high is not None:
                    reach = {"array": scale.between(values, high), "arrayminus": scale.between(low, values)}
                    trace[key] = reach | {"color": colour, "thickness": 1.5, "width": 4}
        case HeatMap():
            trace |= {"type": "heatmap", "z": [_rounded(row) for row in mark.rows], "showlegend": False}
            trace |= {"colorscale": [[0, "--panel"], [1, colour]], "hoverinfo": "x+y+z", "hoverongaps": False}
            trace["colorbar"] = {"title": {"text": trace["name"], "side": "right"}, "thickness": 10, "outlinewidth": 0}
            if mark.span:
                trace["zmin"], trace["zmax"] = mark.span
    return [trace]


def _rule(rule: Rule, x: _Scale, y: _Scale) -> Json:
    along, across, at = ("x", "y", x([rule.x])[0]) if rule.x is not None else ("y", "x", y([rule.y or 0.0])[0])
    corner = {"xanchor": "right", "yanchor": "top" if along == "x" else "bottom", "textposition": "end", "textangle": 0}
    return {
        "type": "line",
        f"{along}0": at,
        f"{along}1": at,
        f"{across}0": 0,
        f"{across}1": 1,
        f"{across}ref": "paper",
        "line": {"color": f"--{rule.tone}", "width": 1.25, "dash": "dot"},
        "label": {"text": _text(rule.name), "font": {"color": f"--{rule.tone}", "size": 11}, **corner},
    }


def _rounded(values: Numbers) -> list[float | None]:
    return [float(f"{value:.7g}") if math.isfinite(value) else None for value in values]


def _text(words: str) -> str:
    """plotly.js reads tags and entities in every label."""
    return html.escape(printable(words), quote=False)
