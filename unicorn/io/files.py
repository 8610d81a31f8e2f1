"""Writing a file that the user named, without ever replacing one that is the user's own."""

from __future__ import annotations

import hashlib
import json
import os
import re
import shutil
import uuid
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Literal, TypeAlias

from unicorn.errors import InputError, UnicornError

Kind: TypeAlias = Literal["result", "page", "model", "archive", "query", "patch"]

PATCH_HEADER = b"Written by Unicorn: the smallest fix that it measured.\n\n"

_HEAD_BYTES = 1 << 16
_LARGEST_BYTES = 1 << 26  # of a model or a manifest
_HEADS: dict[Kind, re.Pattern[bytes]] = {
    "result": re.compile(
        rb'\{\s*"format":\s*\d+,(?:(?=.*"trials":)(?=.*"stopped":)(?=.*"graph":)|(?=.*"basis":)(?=.*"command":))', re.S
    ),
    "page": re.compile(
        rb"<!doctype html>\s*<html lang=\"en\">\s*<head>\s*(?:<meta [^>]*>\s*){0,9}"
        rb"<meta http-equiv=\"Content-Security-Policy\" "
        rb"content=\"default-src 'none'; style-src 'unsafe-inline'; img-src data:; script-src 'sha256-"
    ),
    "model": re.compile(rb"# A layered queueing model, for `unicorn lqn solve`"),
    "patch": re.compile(re.escape(PATCH_HEADER)),
}
_SEAL = b"# Unicorn replaces this file only while it is unedited. Checksum: "


def check_target(path: Path, inputs: Iterable[Path | None] = (), kind: Kind | None = None) -> None:
    """Refuses a path that holds anything but Unicorn's own earlier output: of this `kind`, where one is given."""
    check_not_input(path, inputs)
    try:
        objection = _objection(path, kind)
    except FileNotFoundError:  # another process has just removed it
        return
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
    if objection and os.path.lexists(path):
        raise InputError(f"{path} {objection}. Move it away, or write somewhere else.")


def check_not_input(path: Path, inputs: Iterable[Path | None]) -> None:
    if os.path.realpath(path) in [os.path.realpath(source) for source in inputs if source]:
        raise InputError(f"Writing to {path} would replace the input. Choose another name.")


def make_folder(path: Path) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {path}: {error.strerror}.") from None


def save_text(path: Path, text: str, inputs: Iterable[Path | None] = (), *, is_private: bool = False) -> None:
    """A model gains a checksum, which tells later whether it was edited. A query never replaces another."""
    content = text.encode(errors="backslashreplace")
    kind = _kind_by_head(content) or "query"
    if not _holds(path, content):
        check_target(path, inputs, kind)
    with replacing(path) as file:
        if is_private:
            os.fchmod(file.fileno(), 0o600)
        file.write(content + _seal(content) if kind == "model" else content)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """An earlier file stays whole until the new one is, and hands on its permissions. Call `check_target` first."""
    make_folder(path.parent)
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".unicorn-{uuid.uuid4().hex}")
    try:
        if _is_stream(path):
            with path.open("wb") as file:
                yield file
            return
        with draft.open("xb") as file:
            with suppress(FileNotFoundError):
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise UnicornError(f"Cannot write {path}: {error.strerror}.") from None
    finally:
        with suppress(OSError):
            draft.unlink()


def _objection(path: Path, kind: Kind | None) -> str | None:
    if not path.exists():
        return "is a link that leads nowhere" if path.is_symlink() else None
    if _is_stream(path):
        return None
    if not path.is_file():
        return "is not a file"
    if not os.access(path, os.W_OK):
        return "is read-only"
    if path.stat().st_size == 0:  # as `mktemp` leaves it
        return None
    if kind == "query":
        return "exists already"
    with path.open("rb") as file:
        found = _kind_by_head(file.read(_HEAD_BYTES)) or ("archive" if _is_archive(file) else None)
        if found is None:
            return "exists already, and Unicorn did not write it"
        if kind not in (None, found):
            return f"holds Unicorn's {found}, which this {kind} would replace"
        if found == "model":
            file.seek(0)
            body, mark, checksum = file.read(_LARGEST_BYTES).rpartition(_SEAL)
            if mark + checksum != _seal(body):
                return f"holds a model that {'was' if mark else 'may have been'} edited since Unicorn wrote it"
    return None


def _is_stream(path: Path) -> bool:
    """Such as /dev/stdout, where nothing is lost."""
    return path.is_char_device() or path.is_fifo()


def _holds(path: Path, content: bytes) -> bool:
    try:
        return path.is_file() and path.stat().st_size == len(content) and path.read_bytes() == content
    except OSError:
        return False


def _kind_by_head(content: bytes) -> Kind | None:
    return next((kind for kind, head in _HEADS.items() if head.match(content, 0, _HEAD_BYTES)), None)


def _is_archive(file: BinaryIO) -> bool:
    """One that holds nothing but what its manifest lists."""
    try:
        with zipfile.ZipFile(file) as members, members.open("manifest.json") as member:
            manifest = json.loads(member.read(_LARGEST_BYTES))
            return "seal" in manifest and set(members.namelist()) <= {"manifest.json", *manifest["digests"]}
    except (zipfile.BadZipFile, zlib.error, EOFError, LookupError, RuntimeError, TypeError, ValueError):
        return False


def _seal(content: bytes) -> bytes:
    return _SEAL + hashlib.sha256(content).hexdigest()[:16].encode() + b"\n"
