"""Keeps a library's printing, logging and warnings out of our streams."""

from __future__ import annotations

import io
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout


@contextmanager
def silenced() -> Iterator[None]:
    earlier = logging.root.manager.disable
    logging.disable()
    try:
        # Recorded and not just ignored: dowhy resets the filters as it is imported.
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()), warnings.catch_warnings(record=True):
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(earlier)
