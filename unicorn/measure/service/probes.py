"""Ask a server something: by a command, over HTTP, or by connecting to it."""

from __future__ import annotations

import socket
import time
from dataclasses import replace
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from urllib.parse import urlsplit

from unicorn.measure.output import Tail
from unicorn.measure.service.site import Commands, ProcessGroup
from unicorn.query.systems import Arguments, is_address

MAX_ANSWER_BYTES = 16 << 20


class NoAnswer(Exception):
    """Its message is the rest of a sentence that starts with what was asked."""


def ask(commands: Commands, arguments: Arguments, group: ProcessGroup, timeout_s: float) -> str:
    answer = bytearray()
    if is_address(arguments):
        address = commands.fill(arguments[0])
        try:
            _fetch(address, answer, timeout_s)
        except (OSError, HTTPException, ValueError) as error:
            raise NoAnswer(f"got no answer from {address}: {error}.") from None
    else:

        def keep(data: bytes) -> None:
            answer.extend(data[: MAX_ANSWER_BYTES + 1 - len(answer)])

        stderr = Tail()
        ended = group.run(replace(commands.launch(arguments), timeout_s=timeout_s), keep, stderr.feed)
        if not ended.succeeded:
            raise NoAnswer(f"{ended.describe()}.\n{stderr.text()}".rstrip())
    if len(answer) > MAX_ANSWER_BYTES:
        raise NoAnswer(f"gave more than the limit of {MAX_ANSWER_BYTES >> 20} MiB.")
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
