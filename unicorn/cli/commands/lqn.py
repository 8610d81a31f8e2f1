"""`unicorn lqn`."""

from pathlib import Path
from typing import Annotated

import typer

from unicorn import api
from unicorn.cli import streams
from unicorn.cli.arguments import Json, amount, assignments
from unicorn.io.files import save_text
from unicorn.io.quantities import read_duration_s, read_quantity
from unicorn.lenses.queueing.model_file import load_model
from unicorn.lenses.queueing.settings import changed, workload_of
from unicorn.report.capacity import capacity_conclusion, model_conclusion, traces_conclusion
from unicorn.report.text import conclusion_summary

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Build a queueing model from traces, and solve it.")

Files = Annotated[list[Path], typer.Argument(metavar="FILE...", help="OTLP, Jaeger, Zipkin v2 or Chrome traces.")]
ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A queueing model's YAML file.")]
Users = Annotated[int | None, typer.Option(metavar="N", help="So many users, who each wait for their reply.")]
Rate = Annotated[
    float | None,
    typer.Option(metavar="R", parser=amount("--rate", "/s"), help="Or so many arrivals a second, at random."),
]
Think = Annotated[str, typer.Option(metavar="TIME", help="A user's mean pause between requests, such as 2s.")]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="TASK.servers, TASK.speed or PROCESSOR.cores. Repeats."),
]


@app.command()
def traces(files: Files, as_json: Json = False) -> None:
    """Say what trace files hold, and what had to be repaired."""
    summary = api.read_traces(files)
    streams.answer(summary, traces_conclusion(summary), as_json)


@app.command()
def build(files: Files, out: Annotated[Path, typer.Option(metavar="MODEL", help="The YAML file to write.")]) -> None:
    """Build a layered queueing model. Traces under load show its locks and pools."""
    api.build_model(files, out)
    streams.show(conclusion_summary(model_conclusion(load_model(out))))


@app.command()
def solve(
    model: ModelFile,
    users: Users = None,
    rate: Rate = None,
    think: Think = "0",
    settings: Settings = None,
    analytic: Annotated[bool, typer.Option("--analytic", help="Use formulas where they can be trusted.")] = False,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="The simulation's random seed.")] = 0,
    report: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write a page that draws it.")] = None,
    as_json: Json = False,
) -> None:
    """Predict throughput, latency and the bottleneck under a load."""
    loaded, workload = changed(load_model(model), assignments(settings)), workload_of(users, rate, _think_s(think))
    from unicorn.lenses.queueing.solving import approximate, simulate

    capacity = approximate(loaded, workload, seed) if analytic else simulate(loaded, workload, seed)
    if report is not None:
        from unicorn.report.capacity_page import render_capacity

        save_text(report, render_capacity(loaded, capacity), inputs=[model])
    streams.answer(capacity, capacity_conclusion(capacity), as_json)


@app.command()
def export(
    model: ModelFile, users: Users = None, rate: Rate = None, think: Think = "0", settings: Settings = None
) -> None:
    """Print the model as .lqnx, for the LQNS solvers. By default it has one user."""
    from unicorn.lenses.queueing.lqnx import lqnx_text

    workload = workload_of(1 if users is None and rate is None else users, rate, _think_s(think))
    text = lqnx_text(changed(load_model(model), assignments(settings)), workload)
    with streams.output() as stream:
        stream.write(text)


@app.command()
def knowledge(
    model: ModelFile,
    objective: Annotated[str, typer.Option(metavar="NAME", help="The reading of a request's time.")] = "request_time",
) -> None:
    """Print the model's call graph as the `knowledge` of a query."""
    from unicorn.lenses.queueing.service_times import knowledge_text

    text = knowledge_text(load_model(model), objective)
    with streams.output() as stream:
        stream.write(text)


def _think_s(text: str) -> float:
    return 0.0 if (quantity := read_quantity(text)) and quantity.number == 0 else read_duration_s(text)
