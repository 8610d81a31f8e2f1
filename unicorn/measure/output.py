"""Find readings in a program's output, off the clock and in bounded memory however much it prints."""

from __future__ import annotations

import codecs
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from typing import NamedTuple

from unicorn.errors import InputError
from unicorn.io.units import Quantity
from unicorn.measure.adapter import Outcome
from unicorn.measure.json_output import JsonSearch
from unicorn.measure.metrics import Match, Metric, MetricSearch
from unicorn.measure.processes.launch import Exit
from unicorn.measure.processes.streams import Tail, plain_text
from unicorn.query.builtin_readings import BUILT_IN_UNITS

BATCH_BYTES = 4 << 20
MOST_SPOOLED_BYTES = 2 << 30
DOUBTFUL_RUNS = 4


class Stream:
    """One stream of one run. It waits in a nameless file, since searching it now would hold the program up."""

    def __init__(self, metrics: Mapping[str, Metric], *, with_json: bool) -> None:
        self.tail = Tail()
        self._metrics = {name: MetricSearch(metric) for name, metric in metrics.items()}
        self._json = JsonSearch()
        self._searches: list[MetricSearch | JsonSearch] = [*self._metrics.values(), *[self._json] * with_json]
        self._spool = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115  # see `close`
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._open_line = ""

    def feed(self, data: bytes) -> None:
        self.tail.feed(data)
        if not self._searches:
            return
        spooled = self._spool.tell()
        try:
            fits = spooled < MOST_SPOOLED_BYTES and self._spool.write(data) == len(data)
        except OSError:  # the disk is full
            fits = False
        if not fits:
            self._search_spool(spooled)
            self._search(data, final=False)

    def finish(self) -> tuple[dict[str, Quantity], dict[str, Match]]:
        """What its JSON holds, and the metrics' matches."""
        self._search_spool(self._spool.tell())
        self._search(b"", final=True)
        return self._json.found, {name: found for name, search in self._metrics.items() if (found := search.found)}

    def close(self) -> None:
        self._spool.close()

    def _search_spool(self, size: int) -> None:
        self._spool.seek(0)
        for start in range(0, size, BATCH_BYTES):
            self._search(self._spool.read(min(BATCH_BYTES, size - start)), final=False)
        self._spool.seek(0)
        self._spool.truncate()

    def _search(self, data: bytes, *, final: bool) -> None:
        text = self._open_line + self._decoder.decode(data, final)
        # A colour code or a CRLF is never cut in two, unless its line is endless.
        end = len(text) if final or len(text) - text.rfind("\n") > BATCH_BYTES else text.rfind("\n") + 1
        plain, self._open_line = plain_text(text[:end]), text[end:]
        for search in self._searches:
            search.feed(plain, final=final)


class Output(NamedTuple):
    stdout: Stream
    stderr: Stream


class OutputReader:
    """Reads the runs of one command."""

    def __init__(self, patterns: Mapping[str, str]) -> None:
        self._metrics = {name: Metric(pattern) for name, pattern in patterns.items()}
        self._disagreements: dict[str, list[tuple[Quantity, Quantity]]] = defaultdict(list)

    @contextmanager
    def capture(self) -> Iterator[Output]:
        with (
            closing(Stream(self._metrics, with_json=True)) as stdout,
            closing(Stream(self._metrics, with_json=False)) as stderr,
        ):
            yield Output(stdout, stderr)

    def outcome(self, output: Output, ended: Exit) -> Outcome:
        """The program's own readings replace built-in ones."""
        built_in = {name: value for name, value in ended.readings.items() if name not in self._metrics}
        if not ended.succeeded:
            detail = ended.describe("The command", output.stderr.tail.text() or output.stdout.tail.text())
            return Outcome("timeout" if ended.timed_out else "failed", built_in, detail)
        (printed, first), (_, second) = output.stdout.finish(), output.stderr.finish()
        printed |= {name: self._choose(name, first.get(name), second.get(name)) for name in second | first}
        return Outcome(
            "ok",
            built_in | {name: float(quantity.number) for name, quantity in printed.items()},
            output.stderr.tail.text(),  # shown only if the readings turn out invalid
            {name: quantity.unit for name, quantity in printed.items() if quantity.unit or name in BUILT_IN_UNITS},
        )

    def _choose(self, name: str, stdout: Match | None, stderr: Match | None) -> Quantity:
        """Programs buffer their streams, so the order of the two says nothing."""
        if stdout and stderr and stdout.is_warm_up == stderr.is_warm_up and stdout.quantity != stderr.quantity:
            seen = self._disagreements[name]
            seen.append((stdout.quantity, stderr.quantity))
            outs, errs = (set(values) for values in zip(*seen, strict=True))
            if len(seen) >= DOUBTFUL_RUNS and len(outs) == 1 < len(errs):
                raise InputError(
                    f"The pattern of the metric `{name}` matches in standard output, where it gives "
                    f"{stdout.quantity.number:g} in every run, and in standard error, where it varies. Make it match "
                    "only the line of the result: `^` is the start of a line."
                )
        return min(filter(None, (stdout, stderr)), key=lambda match: match.is_warm_up).quantity
