"""A campaign's folder: its trials, the query that asked for them, and the machine that ran them."""

from __future__ import annotations

import fcntl
import json
import os
import shutil
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import asdict, replace
from itertools import groupby
from pathlib import Path
from typing import Self

from unicorn.errors import InputError, MeasurementError
from unicorn.measure.readings import common_units, comparable
from unicorn.query.spec import Budget, Query
from unicorn.query.systems import ManualSystem
from unicorn.store import schema
from unicorn.store.definition import KEPT, define
from unicorn.store.environment import describe_environment
from unicorn.store.fingerprint import NamedFiles
from unicorn.store.folder import LOCK_FILE, check_folder, clearing_drafts, create_private, make_private, remove_outputs
from unicorn.store.records import Database, Row, Stop, next_revision
from unicorn.store.resuming import Resumption, resume
from unicorn.store.trial import VERIFY, Suggested, Trial

BUSY_TIMEOUT_S = 30.0
LOG_INDEX_BYTES = 32 << 10


class Store:
    """Get one from `Store.open`, to run a campaign, or from `Store.read`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._path = folder.absolute() / schema.FILE_NAME
        self._writer: Database | None = None
        self._query: Query | None = None  # of the campaign that is writing
        self._files: NamedFiles | None = None
        self._held = ExitStack()

    @classmethod
    def open(cls, folder: Path | str, query: Query) -> Self:
        """Create the campaign or resume it, and keep other campaigns out until `close`. Manual ones take turns."""
        store = cls(Path(folder))
        try:
            store._lock(wait=isinstance(query.system, ManualSystem))
            store._begin(query)
        except BaseException:
            store.close()
            raise
        return store

    @classmethod
    def read(cls, folder: Path | str) -> Self:
        """Look at a campaign, which may be running. The store holds nothing open, and needs no `close`."""
        store = cls(Path(folder))
        with store._reading():
            return store

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with suppress(sqlite3.Error):
            self._note_writes()
        self._writer = None
        self._held.close()

    def comparable(self, trials: Sequence[Trial]) -> list[Trial]:
        """Readings are stored as printed. What one means can depend on the others of its revision."""
        if not any(t.outcome.units or min(t.outcome.readings.values(), default=0) < 0 for t in trials):
            return list(trials)  # and the query need not be parsed
        query, result = self._query or self.query(), []
        query = replace(query, units=common_units(query.units, (trial.outcome for trial in trials)))
        for _, group in groupby(trials, key=lambda trial: trial.revision):
            own = list(group)
            for trial, outcome in zip(own, comparable(query, [trial.outcome for trial in own]), strict=True):
                result.append(trial if outcome is trial.outcome else replace(trial, outcome=outcome))
        return result

    def add(self, trial: Trial) -> None:
        """Commit one trial."""
        with self._writing(f"trial {trial.number}") as database:
            self._note_writes()
            database.add_trial(trial)

    def begin_revision(self, changes: Sequence[str]) -> None:
        """From now on, the trials so far are of another system."""
        remove_outputs(self.folder)
        with self._writing("that the system has changed") as database:
            database.update_opening(**next_revision(database.opening(), changes))

    def record_stop(self, stop: Stop) -> None:
        with self._writing("why the campaign stopped") as database:
            database.update_opening(stopped=stop)

    @contextmanager
    def transaction(self, what: str) -> Iterator[Database]:
        """All of a change or none. It needs no `open`, so any number of processes may tell while one suggests."""
        try:
            with closing(self._connect("mode=rw")) as database, database:
                database.execute("BEGIN IMMEDIATE")
                yield database
        except sqlite3.Error as error:
            raise MeasurementError(f"Cannot store {what} in {self.folder}: {error}. Nothing has changed.") from error

    def suggestions(self) -> list[Suggested]:
        with self._reading() as database:
            return database.suggestions()

    def journal(self) -> Row:
        """What a manual campaign needs to go on where it was. A changed query has none."""
        return dict(self._opening()["journal"])

    def trials(self) -> list[Trial]:
        """Every trial of every revision in order, each with exactly the options of the latest query."""
        with self._reading() as database:
            trials = database.as_trials(database.rows("trials"))
        return self.comparable(trials)

    def current_trials(self) -> list[Trial]:
        """Those of the system as it is now, which count against the budget.

        The runs that verify count only where they left the budget room, and that resume went on to use it.
        """
        with self._reading() as database:
            budgets = {opening["id"]: opening["budget"]["trials"] for opening in database.rows("openings")}
            counted: list[Row] = []
            for opening, group in groupby(database.current_rows(), key=lambda row: row["opening"]):
                rows = list(group)
                own = [row for row in rows if row["purpose"] != VERIFY]
                left_room = len(counted) + len(rows) - len(own) < budgets[opening]
                counted += rows if own and left_room else own
            trials = database.as_trials(counted)
        return self.comparable(trials)

    def revision(self) -> int:
        return int(self._opening()["revision"])

    def about_revision(self) -> str:
        """For the user: what set the earlier trials aside, if anything did."""
        with self._reading() as database:
            if (opening := database.opening())["revision"] == 1:
                return ""
            last = database.value("SELECT max(number) FROM trials WHERE revision < ?", opening["revision"])
        return (
            f"The system has changed: {'; '.join(opening['changes'])}. The campaign began afresh. "
            f"Trials up to number {last} stay in the store and the export, and no answer rests on them."
        )

    def stop(self) -> Stop:
        """A query that was settled stays so until its text or the system changes."""
        return Stop(self._opening()["stopped"])

    def query(self) -> Query:
        """The latest query, with the seed and the budget that it really ran under."""
        from unicorn.query.loader import parse_query  # slow to import, and a campaign has its query already

        opening = self._opening()
        query = parse_query(opening["query_text"], Path(opening["query_path"]), opening["definition"].get(KEPT))
        return replace(query, seed=opening["seed"], budget=Budget(**opening["budget"]))

    def environment(self) -> dict[str, str]:
        """The machine that ran the latest trial, or that opened the campaign if there is none."""
        with self._reading() as database:
            ran = database.rows("openings", "WHERE id = (SELECT max(opening) FROM trials)")
            return dict((ran[0] if ran else database.opening())["environment"])

    def _opening(self) -> Row:
        with self._reading() as database:
            return database.opening()

    @contextmanager
    def _writing(self, what: str) -> Iterator[Database]:
        if self._writer is None:
            raise ValueError("This store is not open for writing.")
        try:
            yield self._writer
        except sqlite3.OperationalError as error:
            raise MeasurementError(
                f"Cannot store {what} in {self.folder}: {error}. Earlier trials are safe. "
                "If the disk is full, free some space and run the same command to resume."
            ) from error

    def _note_writes(self) -> None:
        if self._writer and self._files and self._files.note_writes():
            self._writer.update_opening(fingerprint=self._files.fingerprint)

    def _lock(self, *, wait: bool) -> None:
        """A folder that is refused gains no file."""
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            check_folder(self.folder, holds_campaign=self._is_begun())
            create_private(self.folder / LOCK_FILE)
            lock = self._held.enter_context((self.folder / LOCK_FILE).open("ab"))
            fcntl.flock(lock, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))  # the kernel releases it, however we end
            create_private(self._path)
            self._held.enter_context(clearing_drafts(self.folder))
        except BlockingIOError:
            raise InputError(
                f"Another campaign is running in {self.folder}. Wait for it, or choose another folder with --out."
            ) from None
        except OSError as error:
            raise InputError(f"Cannot use {self.folder} as a campaign's folder: {error.strerror}.") from error

    def _is_begun(self) -> bool:
        """Refuses a file that is no campaign."""
        if not self._path.is_file():
            return False
        try:
            with closing(self._connect("immutable=1" if self._is_frozen() else "mode=rw")) as database:
                return self._format(database) > 0
        except sqlite3.Error as error:
            raise self._unusable(error) from error

    def _begin(self, query: Query) -> None:
        files = NamedFiles(query)
        try:
            database = self._held.enter_context(closing(self._connect("mode=rwc")))
            resumed = (
                resume(self.folder, database, query, files) if (format := self._format(database)) else Resumption()
            )
            make_private(self.folder, *[schema.ROWS_FILE] * resumed.held_table)
            if resumed.has_changed:
                remove_outputs(self.folder)
            # A commit is one append to the log, with no fsync to disturb the next measurement. Told readings are
            # worth the fsync, and may come from several machines, which cannot share the log's index.
            if not isinstance(query.system, ManualSystem):
                database.execute("PRAGMA journal_mode = WAL")
                database.execute("PRAGMA synchronous = NORMAL")
                self._held.callback(_fold_log_into_file, database)
            with database:
                for statement in ("BEGIN IMMEDIATE", *schema.upgrade(format)):
                    database.execute(statement)
                database.execute("DELETE FROM trials WHERE revision = ?", [resumed.repaired_revision])
                if not resumed.keeps_opening:
                    database.insert(
                        "openings",
                        opened_at=time.time(),
                        query_text=query.text,
                        query_path=str(query.path.absolute()),
                        seed=query.seed,
                        budget=asdict(query.budget),
                        defaults={name: option.default for name, option in query.space.options.items()},
                        definition=define(query) | ({KEPT: query.kept} if query.kept else {}),
                        environment=describe_environment(),
                        fingerprint=files.fingerprint,
                        **resumed.columns,
                    )
        except (sqlite3.Error, json.JSONDecodeError) as error:
            if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_FULL", "SQLITE_IOERR")):
                raise MeasurementError(f"Cannot write {self._path}: {error}. Is the disk full?") from error
            raise self._unusable(error) from error
        self._writer, self._query, self._files = database, query, files

    @contextmanager
    def _reading(self) -> Iterator[Database]:
        try:
            if self._path.is_file():
                mode = "mode=rw" if Path(f"{self._path}-journal").exists() else "mode=ro"  # to undo a killed commit
                with closing(self._connect("immutable=1" if self._is_frozen() else mode)) as database:
                    database.execute("BEGIN")
                    if self._format(database):
                        yield database
                        return
        except (sqlite3.Error, json.JSONDecodeError, OSError) as error:
            raise self._unusable(error) from error
        raise InputError(f"There is no campaign in {self.folder}. Start one with `unicorn run QUERY --out DIR`.")

    def _is_frozen(self) -> bool:
        """SQLite may want to index its log even to read. Where it cannot, and the log is empty, the file is whole."""
        folder = self._path.parent
        if os.access(folder, os.W_OK) and shutil.disk_usage(folder).free >= LOG_INDEX_BYTES:
            return False
        try:
            return Path(f"{self._path}-wal").stat().st_size == 0
        except FileNotFoundError:
            return True

    def _connect(self, parameters: str) -> Database:
        uri = f"{self._path.as_uri()}?{parameters}"
        return sqlite3.connect(uri, uri=True, timeout=BUSY_TIMEOUT_S, isolation_level=None, factory=Database)

    def _format(self, database: Database) -> int:
        """0 where the file is still empty."""
        if not database.value("SELECT count(*) FROM sqlite_master"):
            return 0
        if database.value("PRAGMA application_id") != schema.APPLICATION_ID:
            raise InputError(f"{self._path} is a database of another program, not a campaign.")
        if (format := int(database.value("PRAGMA user_version"))) > schema.FORMAT:
            raise InputError(
                f"{self._path} has format {format}, and this Unicorn reads up to {schema.FORMAT}. Upgrade Unicorn."
            )
        return format

    def _unusable(self, error: Exception) -> InputError:
        return InputError(f"{self._path} is damaged or cannot be opened: {error}.")


def _fold_log_into_file(database: Database) -> None:
    """Leave one self-contained file. With a reader at work or a full disk the log stays, which loses nothing."""
    with suppress(sqlite3.Error):
        database.execute("PRAGMA busy_timeout = 0")
        database.execute("PRAGMA journal_mode = DELETE")
