"""Ask a server something: by a command, over HTTP, or by connecting to it."""

from __future__ import annotations

import socket
import time
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from urllib.parse import urlsplit

from unicorn.measure.processes.shell import PATIENCE_S
from unicorn.measure.processes.site import ShellSite
from unicorn.measure.processes.streams import Tail
from unicorn.measure.templates import Commands
from unicorn.query.systems import Arguments, is_address

MAX_ANSWER_BYTES = 16 << 20


class NoAnswer(Exception):
    """Its message says what was asked, and what went wrong."""


def ask(commands: Commands[ShellSite], subject: str, arguments: Arguments, group: str) -> str:
    answer, stderr = bytearray(), Tail()

    def keep(data: bytes) -> None:
        answer.extend(data[: MAX_ANSWER_BYTES + 1 - len(answer)])

    if is_address(arguments):
        address = commands.fill(arguments[0])
        try:
            _fetch(address, answer, commands.timeout_s or PATIENCE_S)
        except (OSError, HTTPException, ValueError) as error:
            raise NoAnswer(f"{subject} got no answer from {address}: {error}.") from None
    elif not (ended := commands.site.group(group).run(commands.launch(arguments), keep, stderr.feed)).succeeded:
        raise NoAnswer(ended.describe(subject, stderr.text()))
    if len(answer) > MAX_ANSWER_BYTES:
        raise NoAnswer(f"{subject} gave more than the limit of {MAX_ANSWER_BYTES >> 20} MiB.")
    return answer.decode(errors="replace")


def _fetch(address: str, answer: bytearray, timeout_s: float) -> None:
    """Straight from that host: no proxy is used, and no redirect is followed."""
    parts, deadline_s = urlsplit(address), time.monotonic() + timeout_s
    if not parts.hostname:
        raise ValueError("it names no host")
    if parts.scheme == "tcp":
        socket.create_connection((parts.hostname, parts.port or 0), timeout_s).close()
        return
    kind = HTTPSConnection if parts.scheme == "https" else HTTPConnection
    connection = kind(parts.hostname, parts.port or kind.default_port, timeout=timeout_s)
    try:
        connection.request("GET", (parts.path or "/") + f"?{parts.query}" * bool(parts.query))
        with connection.getresponse() as response:
            if not 200 <= response.status < 300:
                raise HTTPException(f"status {response.status} {response.reason}")
            while len(answer) <= MAX_ANSWER_BYTES and (data := response.read1(1 << 16)):
                answer += data
                if time.monotonic() > deadline_s:
                    raise TimeoutError("timed out")
    finally:
        connection.close()
