"""Many files of results as one table, with the file, the date and the commit of each row."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from os.path import commonpath
from pathlib import Path

import pyarrow as pa

from unicorn.data.tables import limits
from unicorn.data.tables.spellings import folded, natural_key
from unicorn.data.tables.table import Table
from unicorn.errors import InputError
from unicorn.store.schema import FILE_NAME

MOST_FILES = 20_000
_DATE = re.compile(
    r"(?<![0-9a-f])((?:19|20)\d\d)([-_./]?)(0[1-9]|1[0-2])\2(0[1-9]|[12]\d|3[01])"
    r"(?:[-T_ ]?([01]\d|2[0-3])[-_:.]?([0-5]\d)(?:[-_:.]?([0-5]\d))?)?(?![0-9a-f])"
)
_COMMIT = re.compile(r"(?<![0-9A-Za-z])g?([0-9a-f]{7,40})(?![0-9A-Za-z])")


def files_under(paths: Sequence[Path]) -> list[Path]:
    """Without hidden files, and without Unicorn's own output."""
    files = list[Path]()
    for file in (file for path in paths for file in _walk(path, set())):
        if len(files) == MOST_FILES:
            raise InputError(f"A history may have {MOST_FILES:,} files. Choose some with a pattern, such as 2024-*.")
        files.append(file)
    return sorted(files, key=lambda file: natural_key(str(file)))


def _walk(path: Path, seen: set[Path]) -> Iterator[Path]:
    if path.is_file():
        yield path
    elif path.is_dir() and path.resolve() not in seen and not (path / FILE_NAME).exists():
        seen.add(path.resolve())
        for entry in path.iterdir():
            yield from () if entry.name.startswith(".") else _walk(entry, seen)


def read_history(path: Path, files: Sequence[Path], read: Callable[[Path], Table]) -> Table:
    """One broken night, or a README, does not spoil the rest. The notes name what is left out."""
    if not files:
        raise InputError(f"{path} holds no file of results.")
    root, tables, problems = Path(commonpath([file.parent for file in files])), dict[str, Table](), list[str]()
    rows = 0
    for file in files:
        try:
            tables[str(file.relative_to(root))] = table = read(file)
        except InputError as error:
            problems.append(str(error))
        else:
            limits.check_shape(path, rows := rows + len(table), len(table.names))
    if not tables:
        raise InputError(f"No file of {path} can be read. {problems[0]}")
    kinds = Counter(map(_kind, tables.values()))
    usual = max(kinds, key=lambda kind: (kind[0], kinds[kind]))
    model = max((table for table in tables.values() if _kind(table) == usual), key=lambda table: len(table.names))
    in_names, parts = _facts_in(root, list(tables)), dict[str, dict[str, pa.Array]]()
    for name, table in tables.items():
        try:
            if _kind(table) != usual:
                raise InputError(f"{name} is of another kind than the other files.")
            parts[name] = _cells(table, model, in_names[name])
        except InputError as error:
            problems.append(str(error))
    notes = list(dict.fromkeys(note for name in parts for note in tables[name].notes))[:3]
    if problems:
        notes.append(f"Left out {len(problems):,} of {len(files):,} files. The first: {problems[0]}")
    return replace(_joined(path, [tables[name] for name in parts], parts, model), notes=tuple(notes))


def _kind(table: Table) -> tuple[bool, object]:
    return (True, tuple(table.roles.objectives.items())) if table.roles else (False, table.path.suffix.lower())


def _facts_in(root: Path, names: Sequence[str]) -> dict[str, dict[str, str]]:
    """What each file's name says of it."""
    facts, hashes = {name: {"file": name} for name in names}, dict[str, str]()
    for name, own in facts.items():
        # Folders such as 2024/03/01 may all share their year and month.
        date = _DATE.search(name) or _DATE.search("/".join([*root.resolve().parts[-2:], name]))
        if date and date.end() > len(date.string) - len(name):
            own["date"] = "{0}-{2}-{3}T{4}:{5}:{6}".format(*date.groups("00"))
        if found := _COMMIT.findall(_DATE.sub("_", name)):
            hashes[name] = max(found, key=len)
    if 2 * sum(not commit.isdigit() for commit in hashes.values()) > len(names):  # else they are build numbers
        for name, commit in hashes.items():
            facts[name]["commit"] = commit
    return facts


def _cells(table: Table, model: Table, facts: Mapping[str, str]) -> dict[str, pa.Array]:
    """A file's columns, in the model's units and spellings."""
    cells: dict[str, pa.Array] = {}
    units = _units(model)
    table, spellings = table.in_units(units), {folded(name): name for name in model.names}
    # An option's column may depend on the file's other benchmarks, and a benchmark's name does not.
    names = table.roles.benchmarks if table.roles else ()
    for key in dict.fromkeys(key for name in names for key in name):
        cells[key] = pa.array([name.get(key) for name in names], pa.string())
    for column, name in enumerate(table.names):
        if not name or not table.is_plain(column) or (names and table.roles and name in table.roles.options):
            continue
        is_measured = (table.roles and name in units) or table.marks[0] != "."
        if is_measured and (numbers := table.numbers(column)).is_numeric and not numbers.is_word.any():
            own = pa.array(numbers.values, from_pandas=True)
        else:
            own = table.columns[column].combine_chunks()
        cells[spellings.get(folded(name), name)] = own.cast(pa.string())
    held = {*map(folded, cells)}
    return cells | {key: pa.array([fact] * len(table)) for key, fact in facts.items() if key not in held}


def _units(table: Table) -> dict[str, str]:
    stated = {table.names[column]: unit for column, unit in table.units.items()}
    return {**stated, **(table.roles.units if table.roles else {})}


def _joined(path: Path, tables: Sequence[Table], parts: Mapping[str, Mapping[str, pa.Array]], model: Table) -> Table:
    names = tuple(dict.fromkeys(name for part in parts.values() for name in part))
    limits.check_shape(path, sum(map(len, tables)), len(names))
    sized = list(zip(parts.values(), map(len, tables), strict=True))
    columns = tuple(
        pa.chunked_array([pa.concat_arrays([part.get(name, pa.nulls(rows, pa.string())) for part, rows in sized])])
        for name in names
    )

    def place(row: int) -> str:
        for name, table in zip(parts, tables, strict=True):
            if row < len(table):
                return f"{name}, {table.place(row)}"
            row -= len(table)
        raise IndexError(row)

    if roles := model.roles:
        all_roles = [table.roles for table in tables if table.roles]
        keys = (key for own in all_roles for name in own.benchmarks for key in name)
        asides = {name for own in all_roles for name in own.asides}
        roles = replace(roles, options=tuple(dict.fromkeys(keys)), asides=asides, benchmarks=(), spreads={})
        roles = replace(roles, in_order=False)  # a change between files is no drift of the machine
    units = {names.index(name): unit for name, unit in _units(model).items() if name in names}
    return Table(path, names, columns, place, roles=roles, units=units)
