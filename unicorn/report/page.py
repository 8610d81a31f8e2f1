"""The shell of every HTML page: one file that needs no network, in light and dark, on a phone and in print.

    render_page("lens.html.jinja", "What the tab says", curve=Chart(...))

The template, in `templates/`, is the body: a `<header>`, then a `<main>` of `<section>`s. Everything is escaped.

    {% from "parts.html.jinja" import chart, facts, caveats %}
    {{ chart(curve) }}    a `charts.Chart`: lines with bands, points with whiskers, or a heat map
    {{ facts(pairs) }}  {{ caveats("Before you act on this", sentences) }}

`page.css` has the colours and the common classes. `styles` and `scripts` name more files in `templates/`; no other
script runs, not even an `onclick`. Tests open a page with the `open_page` fixture of `tests/conftest.py`.
"""

from __future__ import annotations

import base64
import hashlib
import re
import zlib
from collections.abc import Iterable, Sequence
from functools import cache
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from unicorn.report.blocks import Conclusion, Contribution, Reading
from unicorn.report.charts import plotly_figure
from unicorn.report.notation import chance, count, percent, quantity
from unicorn.report.printable import printable

_CHART_MARK = '<div class="plot"'  # users' text cannot hold it, since that is escaped


def render_page(
    template: str, title: str, /, *, styles: Sequence[str] = (), scripts: Sequence[str] = (), **values: object
) -> str:
    body = _templates().get_template(template).render(**values)
    script = "\n".join(map(_asset, ("page.js", *scripts)))
    library, library_hash = _packed_plotly() if _CHART_MARK in body else ("", "")
    shell = _templates().get_template("page.html.jinja")
    return shell.render(
        title=title,
        body=Markup(body),
        style=Markup("\n".join(map(_asset, ("page.css", *styles)))),
        script=Markup(script),
        library=Markup(library),
        allowed_scripts=Markup(f"{_script_hash(script.encode())} {library_hash}"),
    )


def render_conclusions(conclusions: Sequence[Conclusion]) -> str:
    title = conclusions[0].headline if conclusions else "Unicorn"
    return render_page(
        "answers.html.jinja", title, styles=["report.css"], conclusions=conclusions, front_charts=lambda _: ()
    )


def _asset(name: str) -> str:
    return (files("unicorn.report") / "templates" / name).read_text(encoding="utf-8")


@cache
def _packed_plotly() -> tuple[str, str]:
    """The library, at half its size, and its hash. Tighter packing would save a tenth more in thrice the time."""
    source = (files("plotly") / "package_data" / "plotly.min.js").read_bytes()
    return base64.b64encode(zlib.compress(source, 1)).decode(), _script_hash(source)


def _script_hash(source: bytes) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source).digest()).decode()}'"


def _bar(row: Reading | Contribution, peers: Iterable[Reading | Contribution], whole: float = 0.0) -> dict[str, float]:
    """Where a bar and its whisker lie, in percent of a track that holds zero, `whole`, and every peer's interval."""
    ends = [0.0, whole, *(end for peer in (row, *peers) for end in (peer.value, *peer.interval))]
    least, span, (low, high) = min(ends), max(ends) - min(ends) or 1.0, row.interval
    places = {"zero": 0, "start": min(0, row.value), "end": max(0, row.value), "low": low, "high": high}
    return {name: round(100 * (value - least) / span, 2) for name, value in places.items()}


def _coded(sentence: str) -> Markup:
    """With what stands in backquotes as code."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(printable(sentence)))))


def _shown(value: object) -> object:
    # Markup, which macros return, is a subclass of str and must stay one.
    return printable(value) if type(value) is str else value


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("unicorn.report"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    templates.filters.update(percent=percent, chance=chance, counted=count, quantity=quantity, coded=_coded)
    templates.globals.update(bar=_bar, plotly_figure=plotly_figure)
    return templates
