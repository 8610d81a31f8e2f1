"""One long-lived `sh`, here or behind a prefix, that takes its commands on standard input.

No argument passes through the prefix, so it does not matter whether that parses them, as ssh does, or not.
"""

from __future__ import annotations

import os
import secrets
import shlex
import signal
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from unicorn.errors import MeasurementError
from unicorn.measure.output import Tail
from unicorn.measure.signals import uninterrupted
from unicorn.measure.supervisor import PIPE_BYTES, Sink, readable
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
        pipe = subprocess.PIPE
        try:  # in its own session, it outlives a signal to Unicorn's group
            self._process = subprocess.Popen(
                [*prefix, "sh"],
                stdin=pipe,
                stdout=pipe,
                stderr=pipe,
                cwd=folder,
                bufsize=0,
                start_new_session=True,
                pass_fds=locks,
            )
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
        deadline_s = None if timeout_s is None else time.monotonic() + timeout_s
        streams = _Stream(mark.encode(), stdout), _Stream(mark.encode(), stderr)
        waiting = {file.fileno(): stream for file, stream in zip(self._outputs, streams, strict=True)}
        is_lost = False
        while waiting and (deadline_s is None or time.monotonic() < deadline_s):
            left_s = 0.2 if deadline_s is None else min(deadline_s - time.monotonic(), 0.2)
            ready = readable(list(waiting), left_s)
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
        except subprocess.TimeoutExpired:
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
