"""A program's output on its way to Unicorn."""

from __future__ import annotations

import fcntl
import math
import os
import re
import select
import threading
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from typing import TypeAlias

PIPE_BYTES = 1 << 20
TAIL_BYTES = 2000

Sink: TypeAlias = Callable[[bytes], None]

_CONTROL = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])")


def plain_text(text: str) -> str:
    """Without colours and other terminal codes, and with one kind of line end."""
    text = _CONTROL.sub("", text.replace("\ufeff", ""))
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


class Tail(bytearray):
    """The end of a stream, for messages."""

    def feed(self, data: bytes) -> None:
        self[:] = (self + data[-TAIL_BYTES:])[-TAIL_BYTES:]

    def text(self) -> str:
        """What is left of a line that was cut goes too: without its name, a credential in it would not be masked."""
        text = plain_text(self.decode(errors="replace")).strip()
        return text if len(self) < TAIL_BYTES else text.partition("\n")[2] or text.partition(" ")[2] or text


class OutputPipe:
    """Carries a program's output to a sink."""

    def __init__(self, sink: Sink) -> None:
        self._sink = sink
        self.reader, self.writer = os.pipe()
        os.set_blocking(self.reader, False)
        with suppress(OSError):  # a roomy pipe seldom makes the program wait for us
            fcntl.fcntl(self.writer, fcntl.F_SETPIPE_SZ, PIPE_BYTES)

    def pump(self) -> None:
        """Pass on all that the pipe holds now."""
        with suppress(BlockingIOError):
            self._sink(os.read(self.reader, PIPE_BYTES))

    def close(self) -> None:
        os.close(self.writer)
        if readable([self.reader], 0).get(self.reader) == select.POLLHUP:
            os.close(self.reader)
        else:  # a background process still writes here, and must neither block nor get SIGPIPE
            threading.Thread(target=self._discard_until_end, daemon=True).start()

    def _discard_until_end(self) -> None:
        os.set_blocking(self.reader, True)
        while os.read(self.reader, PIPE_BYTES):
            pass
        os.close(self.reader)


def readable(descriptors: Collection[int], timeout_s: float) -> dict[int, int]:
    """Waits for any to be, and gives those that are, with their events."""
    poller = select.poll()
    for descriptor in descriptors:
        poller.register(descriptor, select.POLLIN)
    return dict(poller.poll(min(max(timeout_s, 0) * 1000, 2**31 - 1)))


def pump_until(descriptors: Collection[int], pipes: Sequence[OutputPipe], deadline_s: float = math.inf) -> set[int]:
    """Keeps the pipes flowing until some descriptors are readable, and gives those. At the deadline it gives none."""
    while True:
        ready = readable([*descriptors, *(pipe.reader for pipe in pipes)], deadline_s - time.monotonic())
        for pipe in pipes:
            pipe.pump()
        if (found := ready.keys() & descriptors) or time.monotonic() >= deadline_s:
            return found
