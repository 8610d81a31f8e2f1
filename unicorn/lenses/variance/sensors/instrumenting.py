"""A copy of a program's sources, with a sensor around each fixed statement."""

from __future__ import annotations

import shutil
from collections import defaultdict
from pathlib import Path

from unicorn.errors import InputError, UnicornError
from unicorn.lenses.variance.findings import Sensor
from unicorn.lenses.variance.sensors.analysis import Found, Function, find_sensors
from unicorn.lenses.variance.sensors.c_source import CSource
from unicorn.lenses.variance.sensors.python_source import PythonSource
from unicorn.lenses.variance.watching.sampler import Kind

LARGEST_FILE = 2_000_000  # bytes
MOST_FILES = 2000
_LANGUAGES: dict[str, type[CSource | PythonSource]] = {".c": CSource, ".py": PythonSource}
_KINDS = {"computation": Kind.COMPUTE, "io": Kind.IO, "communication": Kind.PEER}


def instrument(source: Path, out: Path) -> tuple[list[Sensor], list[str]]:
    """The sensors, and a sentence on each file that was only copied. `source` is a file or a folder."""
    if not source.exists():
        raise InputError(f"There is no {source}.")
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} is not empty. Choose a new folder.")
    root = source if source.is_dir() else source.parent
    names = [path.relative_to(root) for path in (sorted(source.rglob("*")) if source.is_dir() else [source])]
    names = [
        name
        for name in names
        if name.suffix in _LANGUAGES and (root / name).is_file() and not any(part[0] == "." for part in name.parts)
    ]
    if not 0 < len(names) <= MOST_FILES:
        raise InputError(f"{source} has {len(names):,} C and Python files. It takes 1 to {MOST_FILES:,}.")
    sensors, notes = list[Sensor](), list[str]()
    try:
        if source.is_dir():
            shutil.copytree(
                source,
                out,
                symlinks=True,
                dirs_exist_ok=True,
                ignore=lambda at, listed: [n for n in listed if n == ".git" or Path(at, n).resolve() == out.resolve()],
            )
        else:
            out.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, out)
        for suffix in _LANGUAGES:
            sensors += _instrument(root, [name for name in names if name.suffix == suffix], out, notes)
    except OSError as error:
        raise UnicornError(f"Cannot copy {source} to {out}: {error}") from None
    except RecursionError:
        raise InputError(f"The calls in {source} are nested too deep to follow.") from None
    return sorted(sensors, key=lambda sensor: (sensor.file, sensor.line)), notes


def _instrument(root: Path, names: list[Path], out: Path, notes: list[str]) -> list[Sensor]:
    sources, functions = {}, list[Function]()
    for name in names:
        try:
            if (root / name).stat().st_size > LARGEST_FILE:
                raise ValueError(f"it has more than {LARGEST_FILE:,} bytes")
            sources[str(name)] = _LANGUAGES[name.suffix](str(name), (root / name).read_bytes())
        except (SyntaxError, ValueError, RecursionError) as error:
            notes.append(f"{name} is copied as it is: {error}.")
    known = {name for source in sources.values() for name in source.names}
    for file, source in sources.items():
        try:
            functions += source.functions(known)
        except RecursionError:
            notes.append(f"{file} is copied as it is: it is nested too deep.")
    by_file: dict[str, list[Found]] = defaultdict(list)
    for found in find_sensors(functions):
        by_file[found.function.file].append(found)
    for file, own in by_file.items():
        (out / file).unlink()  # a link would lead back to the original
        (out / file).write_bytes(sources[file].instrumented([(one.statement, _KINDS[one.activity]) for one in own]))
        shutil.copymode(root / file, out / file)
    return [one.sensor for own in by_file.values() for one in own]
