"""`unicorn scale`."""

from enum import StrEnum, auto
from pathlib import Path
from typing import Annotated

import typer

from unicorn import api
from unicorn.cli import streams
from unicorn.cli.arguments import amount
from unicorn.io.files import save_text
from unicorn.report.text import answer_summary


class Noise(StrEnum):
    CONSTANT = auto()
    PROPORTIONAL = auto()


def scale(
    table: Annotated[Path, typer.Argument(metavar="TABLE", help="Measurements, one a row.")],
    load: Annotated[str, typer.Option(metavar="COLUMN", help="Users, threads or nodes.")] = "load",
    throughput: Annotated[str, typer.Option(metavar="COLUMN", help="Work done in a unit of time.")] = "throughput",
    stddev: Annotated[str | None, typer.Option(metavar="COLUMN", help="Each throughput's standard deviation.")] = None,
    noise: Annotated[
        Noise | None, typer.Option(help="Whether errors grow with the throughput. By default, the runs decide.")
    ] = None,
    robust: Annotated[bool, typer.Option("--robust", help="Leave out outliers, and name them.")] = False,
    at_load: Annotated[
        list[float] | None, typer.Option(metavar="N", parser=amount("--at-load", None), help="Predict at this load.")
    ] = None,
    at_latency: Annotated[
        list[float] | None,
        typer.Option(metavar="R", parser=amount("--at-latency", "s"), help="The load that this allows."),
    ] = None,
    at_throughput: Annotated[
        list[float] | None,
        typer.Option(metavar="X", parser=amount("--at-throughput", "/s"), help="The load that this needs."),
    ] = None,
    baseline: Annotated[Path | None, typer.Option(metavar="TABLE", help="An earlier benchmark to compare.")] = None,
    report: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write a page with the plots.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the answer as JSON.")] = False,
) -> None:
    """Fit the Universal Scalability Law: where throughput peaks, and why."""
    answer = api.scale(
        table,
        load,
        throughput,
        stddev=stddev,
        noise=noise and noise.value,
        robust=robust,
        at_load=at_load or (),
        at_latency=at_latency or (),
        at_throughput=at_throughput or (),
        baseline=baseline,
    )
    if report is not None:
        from unicorn.report.html import render_answers

        save_text(report, render_answers([answer]), inputs=[table, baseline])
    if as_json:
        streams.dump(answer.model_dump(mode="json", by_alias=True))
    else:
        streams.show(answer_summary(answer))
