"""Small C parts, compiled on first use and kept in the user's cache."""

from __future__ import annotations

import hashlib
import os
import platform
import shlex
import shutil
import tempfile
from pathlib import Path

from unicorn.errors import MeasurementError
from unicorn.measure.processes.launch import run_tool


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "unicorn")  # noqa: PTH111


def compiler() -> list[str]:
    """Empty where there is none."""
    command = shlex.split(os.environ.get("CC") or "cc")
    return command if shutil.which(command[0]) else []


def compiled(source: Path, purpose: str, *, is_library: bool) -> Path:
    if not (command := compiler()):
        raise MeasurementError(f"{purpose} needs a C compiler, and there is none. Install gcc or clang, or set CC.")
    parts = [source.read_bytes(), *(header.read_bytes() for header in sorted(source.parent.glob("*.h")))]
    digest = hashlib.sha256(b"".join(parts) + repr((command, platform.machine(), platform.libc_ver())).encode())
    cache = cache_folder()
    target = cache / f"{source.stem}-{digest.hexdigest()[:16]}{'.so' * is_library}"
    try:
        if not target.exists():
            cache.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=cache) as scratch:
                flags = ["-shared", "-fPIC", "-fexceptions", "-ftls-model=initial-exec"] * is_library
                draft = Path(scratch, "draft")
                status, _, said = run_tool([*command, "-O2", *flags, "-pthread", str(source), "-o", str(draft), "-ldl"])
                if status:
                    raise MeasurementError(f"{purpose} cannot compile its C part:\n{said[-2000:]}")
                draft.replace(target)
    except OSError as error:
        raise MeasurementError(f"Cannot write to {cache}: {error.strerror}. Set XDG_CACHE_HOME.") from None
    return target


def preloading(source: Path, purpose: str) -> dict[str, str]:
    """The variables that load this C file into a program."""
    library = compiled(source, purpose, is_library=True)
    if any(separator in str(library) for separator in " :"):
        raise MeasurementError(f"LD_PRELOAD cannot name {library}. Set XDG_CACHE_HOME to a path without spaces.")
    return {"LD_PRELOAD": " ".join(filter(None, (os.environ.get("LD_PRELOAD"), str(library))))}
