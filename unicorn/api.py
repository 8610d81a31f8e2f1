"""What the command line does, as functions. The engine is imported on first use, so that checking stays quick."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TextIO, cast

from unicorn.campaign.manual import suggesting, telling
from unicorn.comparison.findings import Comparison
from unicorn.errors import InputError
from unicorn.interop.findings import Audit
from unicorn.interop.graphs import to_dag
from unicorn.io.files import check_not_input, save_text
from unicorn.io.hints import quoted, suggestion
from unicorn.io.patterns import matching
from unicorn.lenses.archives.findings import ArchiveDiff, Verification
from unicorn.lenses.queueing.findings import Capacity, TraceSummary
from unicorn.measure.git.pinning import load_pinned, with_checkouts_in
from unicorn.query.loader import parse_question
from unicorn.query.masking import mask_for, masking_errors
from unicorn.query.spec import Query
from unicorn.query.systems import CommandSystem, ManualSystem, ModelSystem, TableSystem
from unicorn.query.variables import filled
from unicorn.query.workloads import with_runs
from unicorn.report.sharing import restored, shared, shared_runs
from unicorn.results import RESULT_FILE, Answer, Displayable, Progress, Result, ScaleAnswer, Suggestion
from unicorn.store.export import write_csv
from unicorn.store.folder import output_path
from unicorn.store.reusable import require_reusable
from unicorn.store.store import Store


def _notebook_page(shown: Result | Answer) -> str:
    from unicorn.report.html import render_answers

    return render_answers(shown.answers, shown.graph) if isinstance(shown, Result) else render_answers([shown])


def _notebook_text(shown: Result | Answer) -> str:
    from unicorn.report.notebook import as_text

    return as_text(shown)


Displayable.render_page, Displayable.render_text = _notebook_page, _notebook_text


def _loaded(path: Path) -> Query:
    if not (query := load_pinned(path)).ready_system:
        return query
    from unicorn.campaign.server_settings import with_server_settings

    return with_server_settings(query)


def check(query: str | Path) -> Query:
    """Read and validate a query file, without measuring. Raises `InputError` for anything that would stop a run."""
    checked = _loaded(Path(query))
    filled(checked, os.environ)
    for source in () if isinstance(checked.system, TableSystem) else checked.reuse:
        require_reusable(source, checked)
    if isinstance(checked.system, TableSystem):
        from unicorn.data.tables.runs import read_runs
        from unicorn.lenses.archives.readings import table as read_archives

        read_runs(checked.system.path, checked, read_archives)
    if isinstance(checked.system, ModelSystem):
        from unicorn.lenses.queueing.adapter import ModelAdapter

        ModelAdapter(checked).close()
    if isinstance(checked.system, CommandSystem) and checked.system.archive:
        from unicorn.lenses.archives.readings import reader

        reader(checked.system)
    return checked


def run(
    query: str | Path,
    out: str | Path | None = None,
    *,
    trials: int | None = None,
    seed: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    on_progress: Callable[[Progress], None] | None = None,
) -> Result:
    """Measure the system, answer the query, and write `result.json` and `report.html` to `out`.

    The same `out` again resumes. `trials` and `seed` override the query's. `on_progress` is called after each trial.
    `workers` trials run at once: on this machine or, with the address of a Dask `scheduler`, on its cluster.
    Where the system is a table, nothing is measured, and the same `out` again answers afresh.
    """
    checked = _loaded(Path(query))  # a campaign that has begun outlives its sources
    if isinstance(checked.system, ManualSystem):
        raise InputError(
            f"{query} has a manual system, which Unicorn cannot run. Get its trials with `unicorn suggest`, "
            "and store their readings with `unicorn tell`."
        )
    if trials is not None:
        if trials < 1:
            raise InputError(f"The budget must be at least 1 trial, not {trials}.")
        checked = with_runs(checked, trials)
    if seed is not None:
        checked = replace(checked, seed=seed)
    folder = default_folder(query) if out is None else Path(out)
    if isinstance(checked.system, TableSystem):
        from unicorn.campaign.tables import run_table

        return run_table(checked, checked.system.path, folder)
    from unicorn.campaign.parallelism import Parallelism

    parallelism = Parallelism(workers, scheduler)  # before the engine's slow import
    from unicorn.campaign.runner import run_campaign
    from unicorn.report.notebook import showing_progress

    with masking_errors(mask_for(checked)), showing_progress(checked, on_progress) as on_trial:
        return run_campaign(with_checkouts_in(folder, checked), folder, on_trial, parallelism)


def tune(
    function: Callable[..., object],
    options: Mapping[str, object],
    ask: str | Sequence[str],
    out: str | Path | None = None,
    *,
    trials: int | None = None,
    seed: int | None = None,
    workers: int | None = None,
    on_progress: Callable[[Progress], None] | None = None,
    timeout: float | str | None = None,
    warmup: int | None = None,
    **keys: Any,
) -> Result:
    """`run` for a function, with no query file: `tune(train, {"batch": [32, 64], "depth": range(9)}, "minimize loss")`.

    The function takes the options by name, or as one dict. It returns a dict of readings, or the one number that is
    asked about. To time it, ask about `wall_time`. Further `keys` are a query's, such as `configurations`.
    Nothing is kept, except in `out`, which also gets the query as `tune.yaml`. A changed function begins afresh there.
    """
    from unicorn.drafts.function import draft_function, saved

    system = {name: value for name, value in (("timeout", timeout), ("warmup", warmup)) if value is not None}
    files = draft_function(function, options, ask, system, keys)
    with (
        TemporaryDirectory(prefix="unicorn-") if out is None else nullcontext(out) as folder,
        saved(files, Path(folder)) as query,
    ):
        return run(query, folder, trials=trials, seed=seed, workers=workers, on_progress=on_progress)


def suggest(query: str | Path, out: str | Path | None = None, *, count: int = 1) -> list[Suggestion]:
    """Up to `count` different trials of a manual system, to run and to `tell`. Any number of processes may call it.

    There are none while the campaign waits for those that are `pending`, and none once it has ended. Then it writes
    `result.json` and `report.html` to `out`.
    """
    folder = default_folder(query) if out is None else Path(out)
    return suggesting.next_batch(load_pinned(Path(query)), folder, count).trials


def tell(
    folder: str | Path,
    trial: int,
    readings: Mapping[str, float | str] | None = None,
    *,
    status: telling.Ending = "ok",
    detail: str = "",
    replace: bool = False,
) -> None:
    """Store a suggested trial's readings: numbers, or text such as "12ms". If it raises, nothing has changed.

    `status` is "failed" or "timeout" where the configuration was at fault, with the reason as `detail`, and "lost"
    where the trial never ran. Only with `replace` may a trial be told again.
    """
    telling.tell(Store.read(folder), trial, {} if readings is None else readings, status, detail, replace=replace)


def pending(folder: str | Path) -> list[Suggestion]:
    """The trials that were suggested, and are neither told nor lost."""
    return suggesting.pending_in(Store.read(folder))


def ask(folder: str | Path, question: str) -> Answer:
    """Answer a question from a campaign's stored trials, without measuring. `when` can also be asked of a table."""
    if is_table(Path(folder)):
        from unicorn.campaign.tables import ask_table

        return ask_table(Path(folder), question)
    store = Store.read(folder)
    parse_question(question, store.query())  # refuses a bad one before the engine's slow import
    from unicorn.campaign.runner import answer_from_store

    with masking_errors(mask_for(store.query())):
        return shared(answer_from_store(store, question), _query_with_values(store))


def is_table(path: Path) -> bool:
    """Whether it is a file or a pattern, and so no campaign's folder."""
    return os.path.isfile(path) or bool(not os.path.exists(path) and matching(path))  # noqa: PTH110, PTH113


def _query_with_values(store: Store) -> Query:
    """The values of a table's options are in its rows."""
    from unicorn.data.loading import load_dataset

    return load_dataset(store).query if isinstance((query := store.query()).system, TableSystem) else query


def load(folder: str | Path) -> Result:
    """The result that a campaign last wrote."""
    return Result.read(output_path(Path(folder), RESULT_FILE))


def export(folder: str | Path, stream: TextIO) -> None:
    """Write a campaign's trials, or the rows used of a table, as CSV."""
    store = Store.read(folder)
    query = store.query()
    if isinstance(query.system, TableSystem):
        from unicorn.data.loading import load_dataset
        from unicorn.data.tables.stored import export_rows

        export_rows(shared_runs(load_dataset(store)), stream)
    else:
        write_csv(query, store.trials(), stream)


def trials(folder: str | Path) -> Any:
    """A campaign's trials, or the rows used of a table, as a `pandas.DataFrame`: status, options and readings."""
    store = Store.read(folder)
    from unicorn.data.loading import load_dataset
    from unicorn.interop.frames import all_runs

    return all_runs(shared_runs(load_dataset(store)))


def compare(
    baseline: str | Path,
    candidate: str | Path,
    *,
    options: Sequence[str] = (),
    minimize: Sequence[str] = (),
    maximize: Sequence[str] = (),
    tolerance: float = 0.02,
) -> Comparison:
    """Whether two campaigns or tables differ beyond noise and the `tolerance`, a fraction. See `passed`.

    A campaign, and a benchmark tool's own file, know their options and objectives. For other tables, name them.
    """
    if not 0 <= tolerance < math.inf:
        raise InputError(f"The tolerance must be zero or more, not {tolerance}.")
    from unicorn.comparison.comparing import compare_runs

    objectives = dict.fromkeys(minimize, "minimize") | dict.fromkeys(maximize, "maximize")
    return compare_runs([Path(baseline), Path(candidate)], options, objectives, tolerance)


def scale(
    table: str | Path,
    load: str,
    throughput: str,
    *,
    stddev: str | None = None,
    noise: str | None = None,
    robust: bool = False,
    at_load: Sequence[float] = (),
    at_latency: Sequence[float] = (),
    at_throughput: Sequence[float] = (),
    baseline: str | Path | None = None,
) -> ScaleAnswer:
    """Fit the Universal Scalability Law to two columns of a table. The keywords are the flags of `unicorn scale`."""
    if noise not in (None, "constant", "proportional") or (noise and stddev):
        raise InputError("The noise is `constant` or `proportional`, or else a column gives it.")
    from unicorn.lenses.archives.readings import table as read_archives
    from unicorn.lenses.scaling.analysis import Request, analyse
    from unicorn.lenses.scaling.tables import LARGEST, read_loads

    if not all(1 / LARGEST < goal < LARGEST for goal in (*at_load, *at_latency, *at_throughput)):
        raise InputError("A load, latency or throughput to predict at must be a number above zero.")
    runs, notes = read_loads(Path(table), load, throughput, stddev, read_archives)
    before, earlier_notes = (
        read_loads(Path(baseline), load, throughput, stddev, read_archives) if baseline else (None, [])
    )
    question = f"scale {throughput} over {load}"
    request = Request(question, throughput, load, cast("Any", noise), robust, at_load, at_latency, at_throughput)
    return analyse(runs, request, before, [*notes, *earlier_notes])


def read_traces(files: Sequence[str | Path]) -> TraceSummary:
    """What trace files hold, and what had to be repaired."""
    from unicorn.lenses.queueing.service_times import summarise
    from unicorn.lenses.traces import reading

    return summarise(reading.read_traces(_paths(files)))


def build_model(files: Sequence[str | Path], out: str | Path) -> None:
    """Build a layered queueing model from trace files, and write it as YAML."""
    from unicorn.lenses.queueing.building import builder
    from unicorn.lenses.queueing.model_file import model_text
    from unicorn.lenses.traces import reading

    check_not_input(Path(out), _paths(files))
    save_text(Path(out), model_text(builder.build_model(reading.read_traces(_paths(files)))))


def solve_model(
    model: str | Path,
    *,
    users: int | None = None,
    rate: float | None = None,
    think_s: float = 0.0,
    settings: Mapping[str, float | str] | None = None,
    analytic: bool = False,
    seed: int = 0,
) -> Capacity:
    """Predict a queueing model's behaviour under `users`, or a `rate` a second, with settings such as `db.servers`."""
    from unicorn.lenses.queueing.model_file import load_model
    from unicorn.lenses.queueing.settings import changed, workload_of

    loaded, workload = changed(load_model(Path(model)), settings or {}), workload_of(users, rate, think_s)
    from unicorn.lenses.queueing.solving import approximate, simulate

    return approximate(loaded, workload, seed) if analytic else simulate(loaded, workload, seed)


def build_archive(
    logs: Sequence[str | Path], model: str | Path, out: str | Path, *, settings: Mapping[str, object] | None = None
) -> None:
    """Read one job's logs through a performance model, a ready one's name or a file, and write the archive."""
    from unicorn.lenses.archives import container

    written = {name: str(value) for name, value in (settings or {}).items()}
    container.build_archive(_paths(logs), str(model), Path(out), written)


def read_archive(archive: str | Path, *, depth: int | None = None) -> dict[str, Any]:
    """The root operation with its children, as `unicorn archive show --json` prints it."""
    from unicorn.lenses.archives.container import stored_job
    from unicorn.lenses.archives.explaining import whole_tree

    return whole_tree(stored_job(Path(archive)), depth)


def verify_archive(archive: str | Path) -> Verification:
    """Derive every value again, from the archive's own model and logs. See `passed`."""
    from unicorn.lenses.archives.verifying import verify

    return verify(Path(archive))


def diff_archives(before: str | Path, after: str | Path) -> ArchiveDiff:
    """Where two runs of a job part."""
    from unicorn.lenses.archives.comparing import diff
    from unicorn.lenses.archives.container import stored_job

    return diff(stored_job(Path(before)), stored_job(Path(after)))


def _paths(files: Sequence[str | Path]) -> list[Path]:
    return [Path(files)] if isinstance(files, str | Path) else list(map(Path, files))


def audit(folder: str | Path) -> Audit:
    """A second opinion from dowhy on a result's effects and graph. See `passed`."""
    store, result = Store.read(folder), load(folder)
    from unicorn.campaign.runner import stored_runs
    from unicorn.interop.auditing import audit_result

    runs = stored_runs(store)
    return shared(audit_result(restored(result, runs.query), runs), runs.query)


def to_dowhy(folder: str | Path, treatment: str, outcome: str) -> Any:
    """A `dowhy.CausalModel` of the stored runs and the result's graph, with hidden causes as unobserved nodes."""
    store, graph = Store.read(folder), load(folder).graph
    names = [node.name for node in graph.nodes]
    for name in (treatment, outcome):
        if name not in names:
            raise InputError(f"{quoted(name)} is not in the graph.{suggestion(name, names)}")
    from unicorn.campaign.runner import stored_runs
    from unicorn.interop.frames import to_frame
    from unicorn.interop.second_opinion import causal_model

    return causal_model(to_frame(stored_runs(store)).filter(names), to_dag(graph), treatment, outcome)


def default_folder(query: str | Path) -> Path:
    return Path("unicorn-out") / Path(query).stem
