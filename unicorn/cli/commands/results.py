"""The commands that read a campaign's folder: `ask`, `report`, `apply`, `graph` and `audit`."""

from contextlib import suppress
from enum import StrEnum, auto
from typing import Annotated

import typer

from unicorn import api
from unicorn.cli import streams
from unicorn.cli.arguments import Folder
from unicorn.cli.status import Status
from unicorn.errors import InputError
from unicorn.io.files import check_target
from unicorn.query.loader import with_templates
from unicorn.query.masking import MASK
from unicorn.report.audit import audit_summary
from unicorn.report.graph_files import WRITERS
from unicorn.report.remedy import native_lines, remedy_in
from unicorn.report.text import answer_summary
from unicorn.results import REPORT_FILE
from unicorn.store.folder import output_path
from unicorn.store.store import Store


def ask(
    folder: Folder,
    question: Annotated[str, typer.Argument(metavar="QUESTION", help="Such as 'rank causes of latency'.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print the answer as it stands in result.json.")] = False,
) -> None:
    """Answer a question from stored trials, without measuring."""
    answer = api.ask(folder, question)
    if as_json:
        streams.dump(answer.model_dump(mode="json", by_alias=True))
        return
    if api.is_table(folder):
        streams.show(answer_summary(answer))
        return
    graph = None  # for the units
    with suppress(InputError):  # a campaign that is still running, or was killed, has trials but no result yet
        graph = api.load(folder).graph
    streams.show(answer_summary(answer, graph, Store.read(folder).query()))


def report(
    folder: Folder,
    markdown: Annotated[
        bool, typer.Option("--markdown", help="Print Markdown for a pull request, and write no file.")
    ] = False,
) -> None:
    """Rebuild report.html from stored trials, also during a run."""
    store = Store.read(folder)
    if not markdown and not output_path(folder, REPORT_FILE).exists():  # else the page has its other name already
        check_target(folder / REPORT_FILE, kind="page")
    from unicorn.campaign.reporting import markdown_of, rebuild_html  # slow, so after the folder is checked

    if markdown:
        streams.write(markdown_of(store))
    else:
        streams.say(f"Report: {rebuild_html(store)}")


def apply(folder: Folder) -> None:
    """Print the fix in the system's own syntax. Nothing is changed."""
    answer = remedy_in(api.load(folder))
    if answer is None:
        streams.tell("No fix and no sure gain was found, so there is nothing to apply.", "yellow")
        return
    streams.tell(f"For `{answer.question}` ({answer.basis}):", "dim")
    for caveat in answer.caveats:
        streams.tell(f"Caveat: {caveat}", "yellow")
    is_masked = False
    for place, lines in native_lines(with_templates(Store.read(folder).query()), answer.before, answer.after):
        is_masked |= any(MASK in line for line in lines)
        streams.tell(place, "bold")
        streams.write("".join(f"{line}\n" for line in lines))
    if is_masked:
        streams.tell(f"Put your own credentials where {MASK} stands.", "yellow")


class Format(StrEnum):
    DOT = auto()
    GRAPHML = auto()
    MERMAID = auto()


def graph(
    folder: Folder,
    file_format: Annotated[Format, typer.Option("--format", case_sensitive=False, help="What to write.")] = Format.DOT,
) -> None:
    """Print a result's causal graph."""
    streams.write(WRITERS[file_format](api.load(folder).graph))


def audit(
    folder: Folder, as_json: Annotated[bool, typer.Option("--json", help="Print the findings as JSON.")] = False
) -> None:
    """Check a result's effects and graph against dowhy."""
    findings = api.audit(folder)
    if as_json:
        streams.dump(findings.model_dump(mode="json"))
    else:
        streams.show(audit_summary(findings, api.load(folder).graph))
    if not findings.passed:
        raise typer.Exit(Status.FAILED)
