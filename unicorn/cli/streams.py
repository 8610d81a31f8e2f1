"""Results go to standard output; progress and errors go to standard error."""

from __future__ import annotations

import errno
import io
import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

from pydantic import BaseModel
from rich.console import Console, RenderableType
from rich.text import Text

from unicorn.errors import UnicornError
from unicorn.query.masking import Mask, secrets_among
from unicorn.report.blocks import Conclusion
from unicorn.report.text import conclusion_summary, plain


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """A reader that has left, as `head` does, must not end a campaign or change its status."""
        _discard(self.file.fileno())


_stdout = _Console()
stderr = _Console(stderr=True)


def show(content: RenderableType) -> None:
    with output():
        _stdout.print(content)


def say(line: str) -> None:
    """A result that is not wrapped, so that a path in it can be copied."""
    with output():
        _stdout.print(plain(line), soft_wrap=True)


def write(text: str) -> None:
    with output() as stream:
        stream.write(text)


def dump(tree: object) -> None:
    write(json.dumps(Mask(has_settings=True).tree(tree), indent=2) + "\n")


def answer(record: BaseModel, said: Conclusion, as_json: bool) -> None:
    if as_json:
        dump(record.model_dump(mode="json"))
    else:
        show(conclusion_summary(said))


def is_terminal() -> bool:
    return sys.stdout.isatty()


def screen_lines() -> int:
    """Of the terminal. Output to a file or a pipe may be as long as a printed page."""
    return max(_stdout.height, 24) if _stdout.is_terminal else 60


def tell(line: str, style: str = "") -> None:
    stderr.print(plain(line, style), soft_wrap=True)


def complain(message: str) -> None:
    masked = Mask(secrets_among(os.environ))(message)  # it may end up in a CI log
    stderr.print(Text.assemble(("error: ", "bold red"), plain(masked)), soft_wrap=True)


@contextmanager
def output() -> Iterator[TextIO]:
    """Standard output, flushed at the end. A closed pipe is quiet; any other failure to write is an error."""
    try:
        yield sys.stdout
        sys.stdout.flush()
    except OSError as error:
        _discard(sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            raise UnicornError(f"cannot write the output: {error.strerror}") from error


def escape_what_cannot_be_encoded() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def leave_closed_terminal() -> None:
    """Every write to a terminal that has hung up fails, which must not end a campaign or change its status."""
    for descriptor in (1, 2):
        try:
            os.write(descriptor, b"")
        except OSError as error:
            if error.errno == errno.EIO:
                _discard(descriptor)


def _discard(descriptor: int) -> None:
    """Python flushes the stream again as it exits, and would print that failure."""
    null = os.open(os.devnull, os.O_WRONLY)
    os.dup2(null, descriptor)
    os.close(null)
