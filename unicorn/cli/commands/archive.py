"""`unicorn archive`."""

from pathlib import Path
from typing import Annotated

import typer
from rich.tree import Tree

from unicorn import api
from unicorn.cli import arguments, streams
from unicorn.cli.status import Status
from unicorn.io.files import save_text
from unicorn.lenses.archives.explaining import Step, whole_tree
from unicorn.lenses.archives.explaining import explain as explain_value
from unicorn.lenses.archives.highlights import Highlights
from unicorn.report.jobs import check_conclusion, diff_conclusion, job_conclusion, verification_conclusion
from unicorn.report.text import conclusion_summary, plain

QUOTED_BYTES = 300

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Archive a job's log, and see where its time went.")

Logs = Annotated[list[Path], typer.Argument(metavar="LOG...", help="One job's log files, or folders of them.")]
Model = Annotated[str, typer.Option(metavar="NAME_OR_FILE", help="spark, mapreduce, granula, trace, or a YAML file.")]
ArchiveFile = Annotated[Path, typer.Argument(metavar="ARCHIVE", help="A file that 'unicorn archive build' wrote.")]


@app.command()
def build(
    logs: Logs,
    model: Model,
    out: Annotated[Path, typer.Option(metavar="ARCHIVE", help="The file to write.")],
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="A setting that the log lacks. Repeats.")
    ] = None,
) -> None:
    """Read a log through a performance model, into one file that proves itself."""
    from unicorn.lenses.archives.container import build_archive

    job = build_archive(logs, model, out, arguments.assignments(settings))
    streams.show(conclusion_summary(job_conclusion(job, Highlights.of(job))))


@app.command()
def check(logs: Logs, model: Model) -> None:
    """List the lines that a model leaves unexplained, and the time that no child accounts for."""
    from unicorn.lenses.archives.container import read_job
    from unicorn.lenses.archives.loader import load_model
    from unicorn.lenses.archives.logs import open_logs

    loaded = load_model(model)
    opened = open_logs(logs, loaded.format)
    streams.show(conclusion_summary(check_conclusion(read_job(loaded, opened, {}), [log.name for log in opened])))


@app.command()
def verify(archive: ArchiveFile, as_json: arguments.Json = False) -> None:
    """Derive every value again. Exits with 1 if one differs."""
    found = api.verify_archive(archive)
    streams.answer(found, verification_conclusion(archive.name, found), as_json)
    if not found.passed:
        raise typer.Exit(Status.FAILED)


@app.command()
def show(
    archive: ArchiveFile,
    depth: Annotated[int | None, typer.Option(min=0, metavar="N", help="The levels of children in the JSON.")] = None,
    report: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write a page to explore it in.")] = None,
    as_json: arguments.Json = False,
) -> None:
    """Say where the job's time went."""
    from unicorn.lenses.archives.container import open_archive

    with open_archive(archive) as opened:
        job = opened.intact_job()
        if report is not None:
            from unicorn.report.job_page import render_job

            save_text(report, render_job(opened, job), inputs=[archive])
    if as_json:
        streams.dump(whole_tree(job, depth))
    else:
        streams.show(conclusion_summary(job_conclusion(job, Highlights.of(job))))


@app.command()
def explain(
    archive: ArchiveFile,
    value: Annotated[str, typer.Argument(metavar="VALUE", help="Such as duration.")],
    of: Annotated[
        str | None, typer.Option(metavar="'KIND ID'", help="Such as 'stage 3'. By default, the root.")
    ] = None,
) -> None:
    """Trace one value through its formulas, down to the log's lines."""
    from unicorn.lenses.archives.container import open_archive

    with open_archive(archive) as opened:
        top = explain_value(opened.intact_job(), value, of)
        lines, logs = opened.lines(top.sources(), QUOTED_BYTES), opened.manifest.logs

    def grown(step: Step) -> Tree:
        said, _, more = step.said.partition("\n")
        if step.source in lines:
            more += f"\n{logs[step.source[0]].name}:{step.source[1]}: {lines[step.source]}"
        tree = Tree(plain(said, "bold") + plain(f"\n{more}".rstrip(), "not bold"))
        tree.children = list(map(grown, step.inputs))
        return tree

    streams.show(grown(top))


@app.command()
def diff(
    before: Annotated[Path, typer.Argument(metavar="A")],
    after: Annotated[Path, typer.Argument(metavar="B")],
    as_json: arguments.Json = False,
) -> None:
    """Show where two runs of a job part."""
    found = api.diff_archives(before, after)
    streams.answer(found, diff_conclusion(f"{before.name} -> {after.name}", found), as_json)
