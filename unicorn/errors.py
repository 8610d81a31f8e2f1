"""The errors that a user can act on. Each message names its cause and, where there is one, the remedy."""

from typing import Any


class UnicornError(Exception):
    """Base of every error that Unicorn raises on purpose."""


class InputError(UnicornError):
    """A query, question, file or folder cannot be used as given."""


class MeasurementError(UnicornError):
    """The system could not be measured, or its measurements could not be stored."""


class Interrupted(KeyboardInterrupt):
    """A campaign was interrupted. Its finished trials are stored, and `result` holds the answers so far."""

    def __init__(self, result: Any) -> None:  # a `Result`, which lies in a higher layer; or None
        super().__init__()
        self.result = result
