"""What `go test -bench` prints, with or without `-json`. A row is one line of results."""

from __future__ import annotations

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from unicorn.data.tables import limits
from unicorn.data.tables.files import Format, TableFile
from unicorn.data.tables.formats.results import Reading, Result, table_of_results
from unicorn.data.tables.spellings import COLOUR_CODE
from unicorn.data.tables.table import Roles, Table
from unicorn.errors import InputError
from unicorn.io.hints import quoted
from unicorn.io.quantities import read_quantity
from unicorn.io.units import dimension_of
from unicorn.query.questions import Direction

_NAME = r"Benchmark(?![a-z])\S*+"
_FIGURES = r"\d++[^\S\n]++(?:[-+.\d]\S*+|NaN)[^\S\n]++[^\s\d]\S*+"  # the iterations, and one measurement
_START = re.compile(
    rf"^[^\S\n]*+(?:{_NAME}[^\S\n]++(?=\d+\s.*\w/\w){_FIGURES}|goos: \w++\s++goarch: |--- FAIL: {_NAME})", re.MULTILINE
)
_EVENT = re.compile(r'^\{(?=.*?"Action": ?"output")(?=.*?"Package")', re.MULTILINE)
_LINE = re.compile(rf"(?:({_NAME})\s*+)?(.*)")
_FAILED = re.compile(rf"--- FAIL: ({_NAME})")
_END = re.compile(r"(ok|FAIL)\s+(\S+)\s+(?:[\d.]+s|\(cached\)|(\[.*failed\]))")
_BETTER = re.compile(r"Unit (\S+) .*\bbetter=(higher|lower)")
_FACT = re.compile(r"(date|commit|commit-time|branch|host|cpu|goos|goarch|goversion|toolchain): +(.{1,200})")
_PROCS = re.compile(r"(.+)-(\d+)")
_COSTS = ("ns/op", "B/op", "allocs/op")


@dataclass
class _Line:
    number: int
    name: str
    package: str
    readings: dict[str, Reading]  # none, if it failed
    facts: dict[str, str]


@dataclass
class _Log:
    path: Path
    lines: list[_Line] = field(default_factory=list)
    better: dict[str, Direction] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    strays: list[int] = field(default_factory=list)  # lines with figures of no known benchmark
    facts: dict[str, str] = field(default_factory=dict)  # from lines such as `commit: 7cd9055`
    package: str = ""
    package_start: int = 0  # a place in `lines`
    running: str = ""  # what a benchmark prints comes between its name and its figures

    def read(self, number: int, text: str) -> None:
        name, rest = found.groups() if (found := _LINE.match(text)) else ("", "")
        self.running = name or self.running
        if failed := _FAILED.search(text):
            if not (self.lines and self.lines[-1].name.startswith(f"{failed[1]}/") and not self.lines[-1].readings):
                self._add(number, failed[1], {})
        elif self.running and re.match(_FIGURES, rest) and (readings := self._readings(number, rest, bool(name))):
            self._add(number, self.running, readings if int(rest.split()[0]) else {})
        elif self.running and rest.startswith(("panic: ", "fatal error: ", "signal: ", "*** Test killed")):
            self._add(number, self.running, {})
        elif text.startswith("pkg: "):
            self.package = text.removeprefix("pkg: ").strip()
        elif fact := _FACT.fullmatch(text):
            self.facts = self.facts | {fact[1]: fact[2]}
        elif end := _END.match(text):
            # A benchmark that fails first does so before the line that names its package.
            for line in self.lines[self.package_start :]:
                line.package = line.package or end[2]
            self.notes += [f"{end[2]} has no results: {end[3]}."] if end[3] else []
            self.package, self.package_start, self.running = "", len(self.lines), ""
        elif better := _BETTER.match(text):
            self.better[better[1]] = "maximize" if better[2] == "higher" else "minimize"
        elif re.search(r"\d\s++ns/op", text):
            self.strays.append(number)

    def _add(self, number: int, name: str, readings: dict[str, Reading]) -> None:
        limits.check_shape(self.path, len(self.lines), len(readings))
        self.lines.append(_Line(number, name, self.package, readings, self.facts))
        self.running = ""

    def _readings(self, number: int, figures: str, has_name: bool) -> dict[str, Reading]:
        fields = figures.split()[1:]
        amounts = [read_quantity(text) for text in fields[::2]]
        if len(fields) % 2 or not all(amount and not amount.unit for amount in amounts):
            if has_name and "ns/op" in fields:
                raise InputError(
                    f"{self.path.name}, line {number}: {quoted(figures)} is not pairs of a number and a unit, "
                    "as Go writes them. Complete the line, or remove it."
                )
            return {}
        if not has_name and not any("/" in unit for unit in fields[1::2]):
            return {}
        pairs = zip(amounts, fields[1::2], strict=True)
        return {unit: _reading(amount.number, unit) for amount, unit in pairs if amount}


def _read(file: TableFile) -> Table | None:
    is_events = bool(_EVENT.search(file.head))
    if not is_events and not _START.search(re.sub(COLOUR_CODE, "", file.head).replace("\r", "\n")):
        return None
    log = _Log(file.path)
    if is_events and (began := re.search(r'"Time": ?"([^"]+)"', file.head)):
        log.facts["date"] = began[1]
    for number, text in _printed(file) if is_events else file.lines():
        log.read(number, re.sub(COLOUR_CODE, "", text).replace("\ufeff", "").strip())
    if is_events and not log.lines:  # the events of ordinary tests are a table too
        return None
    if log.strays:
        log.notes.append(f"Lines that name no benchmark are left out: {len(log.strays):,}, from line {log.strays[0]}.")
    metrics = dict.fromkeys(name for line in log.lines for name in line.readings) or {"ns/op": None}
    gated = {name: way for name in metrics if (way := log.better.get(name) or _direction(name))}
    first = "ns/op" if "ns/op" in metrics else next(iter(gated or metrics))
    objectives, asides = {first: gated.get(first, "minimize")}, ["MB/s"] if "ns/op" in metrics else []
    roles = Roles(objectives, in_order=True, guessed=() if gated else (first,), gated=gated, asides=asides)
    return table_of_results(file.path, list(_results(log.lines, first)), roles, log.notes)


def _printed(file: TableFile) -> Iterator[tuple[int, str]]:
    """The text that `-json` wraps. An event may hold part of a line, and packages may take turns."""
    printed: dict[str, list[tuple[int, str]]] = defaultdict(list)
    for number, line in ((number, line) for number, line in file.lines() if line.lstrip("\ufeff").startswith("{")):
        try:
            event = json.loads(line.lstrip("\ufeff"))
        except (ValueError, RecursionError):
            raise InputError(f"{file.path.name}, line {number}: each line must be one whole JSON object.") from None
        package = str(event.get("Package"))
        if event.get("Action") in ("pass", "fail") and "Test" not in event:
            yield from printed.pop(package, ())
        elif isinstance(text := event.get("Output"), str):
            own = printed[package]
            is_begun = own and not own[-1][1].endswith("\n")
            own.append((number, own.pop()[1] + text if is_begun else text))
    yield from (line for own in printed.values() for line in own)


def _reading(number: float, metric: str) -> Reading:
    return Reading(number, metric if dimension_of(metric) else "")


def _direction(unit: str) -> Direction | None:
    """Of a metric that is a time, a size or a rate. MB/s only restates ns/op."""
    if unit.endswith(("/s", "/sec")):
        return None if unit == "MB/s" else "maximize"
    is_cost = dimension_of(re.split("[-_]", unit.partition("/")[0])[-1]) in ("time", "size")
    return "minimize" if is_cost or unit in _COSTS else None


def _results(lines: Sequence[_Line], objective: str) -> Iterator[Result]:
    split = _split_procs({line.name for line in lines if line.readings})
    usual = Counter(procs for _, procs in split.values()).most_common(1)[0][0] if split else "1"
    if not split:
        split = {line.name: (found[1], found[2]) for line in lines if (found := _PROCS.fullmatch(line.name))}
        split = {name: own for name, own in split.items() if "/" not in name}
    all_procs = {procs for _, procs in split.values()}
    has_packages = len({line.package for line in lines}) > 1
    for line in lines:
        found = _PROCS.fullmatch(line.name)  # a line that says FAIL may lack the suffix
        guess = (found[1], found[2]) if found and found[2] in all_procs else (line.name, usual)
        full_name, procs = split.get(line.name, guess)
        benchmark, *parts = full_name.split("/")
        parameters: dict[str, str] = {}
        for place, part in enumerate(parts):
            key, equals, value = part.partition("=")
            parameters |= {key: value} if key and equals and key not in parameters else {f"arg{place}": part}
        name = {"package": line.package} if line.package else {}
        yield Result(
            f"line {line.number}",
            {"benchmark": f"{line.package}.{benchmark}" if has_packages else benchmark, "procs": procs},
            parameters,
            line.readings or {objective: _reading(float("nan"), objective)},
            has_failed=not line.readings,
            labels=line.facts,
            name=name | {"benchmark": benchmark, "procs": procs},
        )


def _split_procs(names: set[str]) -> dict[str, tuple[str, str]]:
    """Each name without GOMAXPROCS, and that. Go leaves out `-1`, and then the 64 of `Pack/size-64` is the name's."""
    ends = {name: (found[1], found[2]) for name in sorted(names) if (found := _PROCS.fullmatch(name))}
    by_base = defaultdict(set)
    for base, procs in ends.values():
        by_base[base].add(procs)
    # Every benchmark runs at the same GOMAXPROCS, which a function's own name cannot hold.
    sure = {procs for base, procs in ends.values() if "/" not in base or base in names}
    if len(ends) == len(names) and by_base and names.isdisjoint(by_base):
        sure |= set.intersection(*by_base.values())
    return {name: ends[name] if name in ends and ends[name][1] in sure else (name, "1") for name in sorted(names)}


FORMAT = Format("go test", _read)
