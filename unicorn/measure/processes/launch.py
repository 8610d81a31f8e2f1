"""What to run, how it ended, and the one call that starts a process."""

from __future__ import annotations

import os
import pickle
import signal
import socket
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

from unicorn.errors import InputError

PIPE, NOTHING, TimeoutExpired = subprocess.PIPE, subprocess.DEVNULL, subprocess.TimeoutExpired

Process: TypeAlias = "subprocess.Popen[bytes]"
Variables: TypeAlias = Mapping[str, str | None]  # on top of Unicorn's own; None removes one


@dataclass(frozen=True)
class Launch:
    arguments: Sequence[str]
    folder: Path | None = None
    env: Variables = field(default_factory=dict)
    timeout_s: float | None = None  # this and the next hold in a process group
    keep_background: bool = False  # if it succeeds, what it started lives until `end_background` or `close`

    def environment(self) -> dict[str, str]:
        return {name: value for name, value in {**os.environ, **self.env}.items() if value is not None}


@dataclass(frozen=True)
class Exit:
    status: int = 0  # negative for a signal
    timed_out: bool = False
    readings: Mapping[str, float] = field(default_factory=dict)
    error: str = ""  # why it never started
    late_s: float = 0.0  # the part of its wall time in which the supervisor waited for a core, to see the end

    @property
    def succeeded(self) -> bool:
        return not (self.status or self.timed_out or self.error)

    def describe(self, subject: str, output: str = "") -> str:
        """A sentence on what became of the subject, and then its output."""
        if self.error:
            ending = f"could not start: {self.error}"
        elif self.timed_out:
            ending = f"timed out after {self.readings['wall_time']:.3g} s"
        elif self.status < 0:
            ending = f"was ended by signal {-self.status} ({signal.strsignal(-self.status)})"
        else:
            ending = f"exited with status {self.status}"
        return f"{subject} {ending}.\n{output}".rstrip()


def start(
    launch: Launch,
    stdin: int | None = None,
    stdout: int | None = None,
    stderr: int | None = None,
    *,
    detached: bool = False,
    descriptors: Sequence[int] = (),
) -> Process:
    """A `detached` process has its own session, so it outlives a signal to Unicorn's group, and can clean up."""
    return subprocess.Popen(
        launch.arguments,
        cwd=launch.folder,
        env=launch.environment(),
        stdin=stdin,
        stdout=stdout,
        stderr=stderr,
        bufsize=0,
        start_new_session=detached,
        close_fds=detached,
        pass_fds=descriptors,
    )


def run_tool(arguments: Sequence[str], given: str = "") -> tuple[int, str, str]:
    """The status, output and error output of a short job, such as the compiler's."""
    with start(Launch(arguments), PIPE, PIPE, PIPE) as process:
        stdout, stderr = process.communicate(given.encode())
    return process.returncode, stdout.decode(errors="replace"), stderr.decode(errors="replace")


def run_attached(launch: Launch, on_start: Callable[[int], None] = lambda _pid: None) -> int:
    """Run a command that keeps the terminal and its signals. Returns its status as a shell reports it."""
    try:
        process = start(launch)
    except OSError as error:
        raise InputError(f"Cannot run {launch.arguments[0]}: {error.strerror}.") from None

    def pass_on(number: int, _frame: object) -> None:
        if number != signal.SIGINT:  # the terminal sends Ctrl-C to the command itself
            process.send_signal(number)

    with ExitStack() as held:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
                held.callback(signal.signal, number, signal.signal(number, pass_on))
        on_start(process.pid)
        status = process.wait()
    return status if status >= 0 else 128 - status


class Link(socket.socket):
    """A socket between Unicorn and a child Python, whose standard input it is. The two take turns to send a pickle."""

    @classmethod
    def pair(cls) -> tuple[Link, socket.socket]:
        near_end, far_end = socket.socketpair()
        return cls(fileno=near_end.detach()), far_end

    def send_message(self, message: object) -> None:
        with suppress(OSError):  # the other side has gone, which `receive_message` will find
            self.sendall(pickle.dumps(message))

    def receive_message(self) -> Any:
        """Raises EOFError once the other side has gone."""
        try:
            with self.makefile("rb") as messages:
                return pickle.load(messages)
        except (OSError, pickle.UnpicklingError):
            raise EOFError from None


def start_python(arguments: Sequence[str], env: Variables, stdout: int | None = None) -> tuple[Process, Link]:
    link, far_end = Link.pair()
    with far_end:
        return start(Launch([sys.executable, *arguments], env=env), far_end.fileno(), stdout, detached=True), link
