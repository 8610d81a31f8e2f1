"""The archive file: a ZIP of a manifest, the job's values and the logs. Nothing in it is ever unpacked to disk."""

from __future__ import annotations

import hashlib
import json
import platform
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from unicorn.errors import InputError
from unicorn.io.files import check_target, replacing
from unicorn.lenses.archives.deriving import derive
from unicorn.lenses.archives.job import FORMAT, Job, ModelText
from unicorn.lenses.archives.loader import load_model
from unicorn.lenses.archives.logs import BOUNDED_METHODS, LIMIT, Log, open_logs, split_lines
from unicorn.lenses.archives.masking import LogMask
from unicorn.lenses.archives.model import Model
from unicorn.lenses.archives.picking import Picker

MANIFEST, VALUES = "manifest.json", "values.json"
_Shape = TypeVar("_Shape", bound=BaseModel)


class DamagedError(InputError):
    """The file is not as it was written."""


class LogEntry(BaseModel):
    name: str
    is_cut_short: bool


class Manifest(BaseModel):
    format: int
    environment: dict[str, str]
    models: list[ModelText]  # its own, then each that it extends
    settings: dict[str, str]  # as given beside the log
    logs: list[LogEntry]
    digests: dict[str, str]  # the SHA-256 of every other member
    seal: str = ""

    def digest(self) -> str:
        """Of all but the seal, and so of the whole archive."""
        return hashlib.sha256(json.dumps(self.model_dump(exclude={"seal"}), sort_keys=True).encode()).hexdigest()


def log_member(number: int) -> str:
    return f"logs/{number}.log"


def read_job(model: Model, logs: Sequence[Log], settings: Mapping[str, str]) -> Job:
    """Without keeping the logs."""
    picker = Picker(model)
    for log in logs:
        for _ in picker.read(log):
            pass
    return derive(model, picker, settings)


def build_archive(logs: Sequence[Path], model_name: str, path: Path, settings: Mapping[str, str]) -> Job:
    check_target(path, [*logs, Path(model_name)], "archive")
    model = load_model(model_name)
    opened, mask = open_logs(logs, model.format), LogMask()
    for log in opened:
        log.lines = mask.lines(log.lines)
    return _write_archive(path, model, opened, mask.tree(settings))


def _write_archive(path: Path, model: Model, logs: Sequence[Log], settings: Mapping[str, str]) -> Job:
    picker, digests = Picker(model), {}
    with replacing(path) as file, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=2) as archive:
        for number, log in enumerate(logs):
            digests[log_member(number)] = _write(archive, log_member(number), picker.read(log))
        job = derive(model, picker, settings)
        digests[VALUES] = _write(archive, VALUES, [json.dumps(job, default=_fields, separators=(",", ":")).encode()])
        manifest = Manifest(
            format=FORMAT,
            environment=_environment(),
            models=list(model.texts),
            settings=dict(settings),
            logs=[LogEntry(name=log.name, is_cut_short=log.is_cut_short) for log in logs],
            digests=digests,
        )
        manifest.seal = manifest.digest()
        archive.writestr(MANIFEST, json.dumps(manifest.model_dump(), indent=1))
    return job


class Archive:
    def __init__(self, path: Path, members: zipfile.ZipFile) -> None:
        self.path, self._members = path, members
        self._packed_bytes, self._unpacked_bytes = path.stat().st_size, 0
        self.manifest = self._read(MANIFEST, Manifest)
        self.changed: list[str] = [] if self.manifest.seal == self.manifest.digest() else [MANIFEST]  # of those read

    def job(self) -> Job:
        """As stored. See `changed` afterwards."""
        return self._read(VALUES, Job)

    def intact_job(self) -> Job:
        job = self.job()
        if self.changed:
            raise DamagedError(f"{self.path} was changed after it was built. `unicorn archive verify` says where.")
        return job

    def logs(self) -> list[Log]:
        return [
            Log(entry.name, split_lines(self._chunks(log_member(number)), entry.name), entry.is_cut_short)
            for number, entry in enumerate(self.manifest.logs)
        ]

    def lines(self, wanted: set[tuple[int, int]], most_bytes: int) -> dict[tuple[int, int], str]:
        """By log and line, each cut to its start."""
        found, lasts, mask = {}, dict(sorted(wanted)), LogMask()  # not every version masked the logs that it kept
        for number, log in enumerate(self.logs()):
            for line, written in zip(range(1, lasts.get(number, 0) + 1), mask.lines(log.lines), strict=False):
                if (number, line) in wanted:
                    start = written[:most_bytes].decode("utf-8-sig", "replace").strip()
                    found[number, line] = start + "…" * (len(written) > most_bytes)
        return found

    def _chunks(self, name: str) -> Iterator[bytes]:
        digest = hashlib.sha256()
        try:
            if self._members.getinfo(name).compress_type not in BOUNDED_METHODS:
                raise zipfile.BadZipFile("it is packed in an unknown way")
            with self._members.open(name) as member:
                for chunk in iter(partial(member.read, 1 << 16), b""):
                    self._unpacked_bytes += len(chunk)
                    LIMIT.check(self.path, self._unpacked_bytes, self._packed_bytes)
                    digest.update(chunk)
                    yield chunk
        except (KeyError, OSError, EOFError, RuntimeError, ValueError, zipfile.BadZipFile, zlib.error) as error:
            problem = "it is missing" if isinstance(error, KeyError) else error
            kind = InputError if name == MANIFEST and isinstance(error, KeyError) else DamagedError
            raise kind(f"{self.path} is no whole archive. Cannot read {name}: {problem}.") from None
        if name != MANIFEST and digest.hexdigest() != self.manifest.digests.get(name):
            self.changed.append(name)

    def _read(self, name: str, shape: type[_Shape]) -> _Shape:
        try:
            tree = json.loads(b"".join(self._chunks(name)))
        except (ValueError, RecursionError):
            raise DamagedError(f"{self.path} is damaged: {name} is not JSON.") from None
        if isinstance(tree, dict) and isinstance(found := tree.get("format"), int) and found > FORMAT:
            raise InputError(f"{self.path} has format {found}, and this Unicorn reads format {FORMAT}. Upgrade it.")
        try:
            return shape.model_validate(tree)
        except ValidationError as error:
            problem = error.errors()[0]
            where = ".".join(map(str, (name, *problem["loc"])))
            raise DamagedError(f"{self.path} is damaged ({where}: {problem['msg']}).") from None


@contextmanager
def open_archive(path: Path) -> Iterator[Archive]:
    try:
        members = zipfile.ZipFile(path)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except (zipfile.BadZipFile, ValueError, NotImplementedError):
        with path.open("rb") as file:
            kind = DamagedError if file.read(4) == b"PK\3\4" else InputError
        raise kind(f"{path} is no whole archive. `unicorn archive build` makes one from a log.") from None
    with members:
        yield Archive(path, members)


def stored_job(path: Path) -> Job:
    with open_archive(path) as archive:
        return archive.intact_job()


def _write(archive: zipfile.ZipFile, name: str, chunks: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    with archive.open(name, "w", force_zip64=True) as member:
        for chunk in chunks:
            digest.update(chunk)
            member.write(chunk)
    return digest.hexdigest()


def _fields(record: BaseModel) -> dict[str, Any]:
    """Unlike `model_dump`, this copies no column."""
    return {name: getattr(record, name) for name in type(record).model_fields}


def _environment() -> dict[str, str]:
    return {
        "built": datetime.now(UTC).isoformat(timespec="seconds"),
        "unicorn": version("unicorn-perf"),
        "python": platform.python_version(),
        "host": platform.node(),
        "system": platform.platform(),
    }
