"""The files in a campaign's folder. The folder may be the user's own, so a name alone never makes a file ours."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from unicorn.errors import InputError, MeasurementError
from unicorn.io.files import PATCH_HEADER, Kind, check_target, replacing
from unicorn.results import PATCH_FILE, REPORT_FILE, RESULT_FILE
from unicorn.store import schema

LOCK_FILE = "campaign.lock"
OWNER_ONLY = 0o600
_OUTPUTS: dict[str, Kind] = {RESULT_FILE: "result", REPORT_FILE: "page", PATCH_FILE: "patch"}
_USUAL_OUTPUTS = (RESULT_FILE, REPORT_FILE)
_SQLITE_SIDE_FILES = tuple(f"{schema.FILE_NAME}-{suffix}" for suffix in ("wal", "shm", "journal"))


def check_outputs(folder: Path) -> None:
    """Refuses a folder in which a result or a report would replace somebody else's file."""
    for name in _USUAL_OUTPUTS:
        check_target(folder / name, kind=_OUTPUTS[name])


def check_folder(folder: Path, *, holds_campaign: bool) -> None:
    """Refuses a folder in which a campaign would replace somebody else's file."""
    if not holds_campaign:
        check_outputs(folder)
    if _has_content(folder / LOCK_FILE):
        raise foreign(folder / LOCK_FILE)
    for path in (folder / name for name in _SQLITE_SIDE_FILES):
        # In this order: another call may be creating the store, which is there before its side files.
        if _has_content(path) and not (folder / schema.FILE_NAME).exists():
            raise foreign(path)


def foreign(path: Path) -> InputError:
    return InputError(f"{path} exists already, and Unicorn did not write it. Move it away, or choose another --out.")


def create_private(path: Path) -> None:
    """SQLite gives its log and its index the permissions of this file."""
    with suppress(FileExistsError):  # closing a database that exists would drop this process's locks on it
        os.close(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, OWNER_ONLY))
        path.chmod(OWNER_ONLY)


def make_private(folder: Path, *names: str) -> None:
    for name in (LOCK_FILE, schema.FILE_NAME, *_SQLITE_SIDE_FILES, *names):
        with suppress(OSError):  # absent, another user's, or on a file system without permissions
            (folder / name).chmod(OWNER_ONLY)


def output_path(folder: Path, name: str) -> Path:
    """Where the result or the report is. If the system under test has taken the name, ours stands beside its file."""
    return folder / name if _is_ours(folder / name, name) else _spare_path(folder, name)


def about_taken_names(folder: Path) -> list[str]:
    return [
        f"{name} in the campaign's folder is not Unicorn's, and was left alone. Unicorn's own is {path.name}."
        for name in _USUAL_OUTPUTS
        if (path := output_path(folder, name)).name != name
    ]


def write_output(folder: Path, name: str, text: str) -> Path:
    path, spare = output_path(folder, name), _spare_path(folder, name)
    check_target(path, kind=_OUTPUTS[name])
    with replacing(path) as file:
        file.write(text.encode(errors="backslashreplace"))
    if path != spare:
        _remove(spare, name)
    return path


def write_patch(folder: Path, patch: bytes) -> None:
    """Only its owner may read it, since a changed line may hold a secret. Without one, an earlier patch goes."""
    remove_outputs(folder, [PATCH_FILE])
    if patch:
        check_target(path := output_path(folder, PATCH_FILE), kind="patch")
        with replacing(path) as file:
            os.fchmod(file.fileno(), OWNER_ONLY)
            file.write(PATCH_HEADER + patch)


def remove_outputs(folder: Path, names: Iterable[str] = _OUTPUTS) -> None:
    for name in names:
        _remove(folder / name, name)
        _remove(_spare_path(folder, name), name)


@contextmanager
def clearing_drafts(folder: Path) -> Iterator[None]:
    """Removes what a killed write left. A draft that outlasts a whole campaign is nobody's work in progress."""
    drafts = list(folder.glob(".unicorn-" + "[0-9a-f]" * 32))
    yield
    for draft in drafts:
        with suppress(OSError):
            draft.unlink()


def _has_content(path: Path) -> bool:
    try:
        return path.is_symlink() or path.stat().st_size > 0
    except FileNotFoundError:
        return False


def _spare_path(folder: Path, name: str) -> Path:
    return folder / f"campaign.{name}"


def _is_ours(path: Path, name: str) -> bool:
    """Or free."""
    try:
        check_target(path, kind=_OUTPUTS[name])
    except InputError:
        return False
    return True


def _remove(path: Path, name: str) -> None:
    try:
        if path.is_file() and _is_ours(path, name):
            path.unlink(missing_ok=True)
    except OSError as error:
        raise MeasurementError(f"Cannot remove {path}: {error.strerror}.") from error
