"""One long-lived `sh`, here or behind a prefix, that takes its commands on standard input.

No argument passes through the prefix, so it does not matter whether that parses them, as ssh does, or not.
"""

from __future__ import annotations

import math
import os
import secrets
import shlex
import signal
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from unicorn.errors import MeasurementError
from unicorn.measure.events import tree
from unicorn.measure.processes.launch import PIPE, Exit, Launch, TimeoutExpired, start
from unicorn.measure.processes.streams import PIPE_BYTES, TAIL_BYTES, Sink, Tail, readable
from unicorn.measure.signals import uninterrupted
from unicorn.query.systems import Arguments

PATIENCE_S = 60.0  # for connecting, and for the shell's own small jobs
CHORES = "chores"  # the name of their process group


class Shell:
    def __init__(self, prefix: Arguments, folder: Path | None, locks: Sequence[int] = ()) -> None:
        self.name = f"`{shlex.join(prefix)}`" if prefix else "this machine"
        self._advice = (
            "\nA prefix must run `sh` without asking for a password, and pass it standard input, "
            "as `ssh HOST` and `docker exec -i NAME` do." * bool(prefix)
        )
        try:
            self._process = start(Launch([*prefix, "sh"], folder), PIPE, PIPE, PIPE, detached=True, descriptors=locks)
        except OSError as error:
            raise MeasurementError(f"Cannot start a shell on {self.name}: {error}.") from error
        assert self._process.stdin and self._process.stdout and self._process.stderr
        self._input, self._outputs = self._process.stdin, (self._process.stdout, self._process.stderr)
        self.is_open = True
        try:
            self.send(Path(__file__).with_name("shell.sh").read_text(encoding="utf-8"))
            self.scratch = Path(self.ask('echo; echo "$scratch"').splitlines()[-1])  # a login may print a banner
        except BaseException:
            self.close()
            raise
        self._advice = ""

    @uninterrupted()
    def send(self, script: str) -> None:
        if not self.is_open:
            raise MeasurementError(f"The shell on {self.name} has ended.")
        rest = memoryview(os.fsencode(script + "\n"))
        try:
            while rest:
                rest = rest[self._input.write(rest) :]
        except BrokenPipeError:
            pass  # the next read finds the end, and with it the reason
        except BaseException:  # half a command cannot be taken back
            self.close()
            raise

    def call(self, script: str, group: str, stdout: Sink, stderr: Sink, timeout_s: float | None) -> int | None:
        """The script's status, or None if it still runs after `timeout_s`."""
        mark = f"unicorn-{secrets.token_hex(12)}"
        report = f'printf "{mark}%03d" $?; printf {mark}000 >&2'
        self.send(f'{{ (\n{script}\n); {report}; }} </dev/null 9>>"$own/{group}.group" &')
        deadline_s = time.monotonic() + (math.inf if timeout_s is None else timeout_s)
        streams = _Stream(mark.encode(), stdout), _Stream(mark.encode(), stderr)
        waiting = {file.fileno(): stream for file, stream in zip(self._outputs, streams, strict=True)}
        is_lost = False
        while waiting and (left_s := deadline_s - time.monotonic()) > 0:
            ready = readable(waiting, min(left_s, 0.2))
            for descriptor in ready:
                data = os.read(descriptor, PIPE_BYTES)
                is_lost |= not data
                if not data or waiting[descriptor].feed(data):
                    del waiting[descriptor]
            if not ready and self._process.poll() is not None:  # a child of it may hold the pipes open
                is_lost = True
                break
        for stream in streams:
            stream.flush()
        if is_lost:
            self.close()
            said = f"\n{streams[1].tail.text()}".rstrip()
            raise MeasurementError(
                f"The shell on {self.name} ended with status {self._process.returncode}.{said}{self._advice}"
            )
        return None if waiting else streams[0].status

    @uninterrupted()  # its answer would end up in the next one
    def ask(self, script: str) -> str:
        """What a small job prints. If that fails, nothing can be measured."""
        output, errors = bytearray(), Tail()
        status = self.call(script, CHORES, output.extend, errors.feed, PATIENCE_S)
        if status is None:
            self.close(patience_s=0)
            raise MeasurementError(f"The shell on {self.name} did not answer within {PATIENCE_S:g} s.{self._advice}")
        if status:
            raise MeasurementError(f"Cannot use the scratch folder on {self.name}: {errors.text()}")
        return output.decode(errors="replace")

    def close(self, patience_s: float = 3 * PATIENCE_S) -> None:
        """Return once the shell has put everything back."""
        self.is_open = False
        for file in (self._input, *self._outputs):
            file.close()
        try:
            self._process.wait(patience_s)
        except TimeoutExpired:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
                self._process.wait()


class _Stream:
    """Passes output on, up to the mark that ends one call. Three digits follow the mark."""

    def __init__(self, mark: bytes, sink: Sink) -> None:
        self._mark, self._sink = mark, sink
        self._held = b""
        self.tail = Tail()
        self.status = 0

    def feed(self, data: bytes) -> bool:
        """Whether the call has ended."""
        self._held += data
        output, mark, digits = self._held.partition(self._mark)
        if mark and len(digits) >= 3:
            self._held, self.status = output, int(digits[:3])
            return True
        self.flush(keep=len(self._mark) + 3)
        return False

    def flush(self, keep: int = 0) -> None:
        cut = max(len(self._held) - keep, 0)
        output, self._held = self._held[:cut], self._held[cut:]
        self.tail.feed(output)
        self._sink(output)


class ShellGroup:
    """As a `Supervisor`, behind a prefix, and with the readings of the far side."""

    def __init__(self, shell: Shell, name: str) -> None:
        self._shell, self._name = shell, name

    def run(self, launch: Launch, stdout: Sink, stderr: Sink, *, watched: bool = False) -> Exit:
        script = as_script(launch, f"{'measure' if watched else 'run'} {self._name}")
        if launch.keep_background:  # what it leaves behind must not write into later calls
            script = f"""
                out=$(mktemp "$own/out-XXXXXX"); {script} >"$out" 2>&1; status=$?
                tail -c {TAIL_BYTES} "$out" >&2; rm "$out"; exit $status"""
        started_s = time.perf_counter()
        try:
            status = self._shell.call(script, self._name, stdout, stderr, launch.timeout_s)
        except KeyboardInterrupt:
            self.end_background()
            raise
        readings = {"wall_time": time.perf_counter() - started_s}
        if status != 0 or not launch.keep_background:
            self.end_background()
        if status is None:
            return Exit(timed_out=True, readings=readings)
        if watched:
            usage = self._shell.ask('cat "$own/usage"')
            readings |= _totals_in(usage)
            clock = _parts(usage, "clock")
            if len(clock) == 2 and all(len(moment) >= 19 and moment.isdigit() for moment in clock):
                readings["wall_time"] = (int(clock[1]) - int(clock[0])) / 1e9  # some `date`s have no nanoseconds
        return Exit(status, readings=readings)

    def start_server(self, launch: Launch, log: Path) -> None:
        self._shell.ask('rm -f "$own/status"')
        self._shell.send(
            f'( {as_script(launch, f"run {self._name}")}; echo $? >"$own/status" )'
            f' </dev/null >>{shlex.quote(str(log))} 2>&1 9>>"$own/{self._name}.group" &'
        )

    def ended(self) -> Exit | None:
        status = self._shell.ask('cat "$own/status" 2>/dev/null; true').strip()
        return Exit(int(status)) if status else None

    @contextmanager
    def watch(self) -> Iterator[Callable[[], dict[str, float]]]:
        before = self._shell.ask(script := f"usage $(members {self._name})")

        def readings() -> dict[str, float]:
            after = self._shell.ask(script)
            grown = tree.growth(_totals_in(before), _totals_in(after))
            return grown and grown | {"peak_memory": max(_resident_bytes(before), _resident_bytes(after))}

        yield readings

    def end_background(self) -> None:
        if self._shell.is_open:
            self._shell.ask(f"end {self._name}")

    close = end_background


def as_script(launch: Launch, runner: str = "env --") -> str:
    """A line of sh. Where the far side has no such folder, it runs in the one that the shell began in."""
    words = [*(f"{name}={value}" for name, value in launch.env.items()), *launch.arguments]
    return f"cd {shlex.quote(str(launch.folder))} 2>/dev/null; {runner} {shlex.join(words)}"


def _totals_in(usage: str) -> dict[str, float]:
    """What the processes in the output of `usage` have used, with the children that they reaped."""
    totals: Counter[str] = Counter()
    for used in (*map(tree.usage_in, _parts(usage, "stat")), *map(tree.io_in, _parts(usage, "io"))):
        totals.update(used)
    return dict(totals)


def _resident_bytes(usage: str) -> int:
    """Of all the processes together, with a page that they share counted once where the kernel says which."""
    own, shared_out = (
        [1024 * int(line.split()[1]) for line in _parts(usage, part) if line.startswith(field)]
        for part, field in (("status", "VmRSS:"), ("smaps_rollup", "Pss:"))
    )
    return max([*own, sum(shared_out or own)])


def _parts(usage: str, part: str) -> list[str]:
    return [line.removeprefix(f"{part} ") for line in usage.splitlines() if line.startswith(f"{part} ")]
