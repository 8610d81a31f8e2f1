"""Dates in questions and answers: ISO 8601 as text, and seconds since 1970 as numbers."""

from __future__ import annotations

import re
from datetime import UTC, datetime, timedelta

from unicorn.errors import InputError
from unicorn.io.hints import quoted

DATE_UNIT = "UTC"  # the unit of a column of dates
DAY_S = 86400
ISO_DATE = re.compile(r"\d{4}-\d\d?-\d\d?")
_EPOCH = datetime(1970, 1, 1)


def read_date_s(text: str) -> float | None:
    """None for a text that does not begin like a date. A time without a zone is UTC."""
    if not ISO_DATE.match(text):
        return None
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise InputError(f"{quoted(text)} is no date. Write one as 2024-01-31, or 2024-01-31T12:00.") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def written_date(seconds: float) -> str:
    moment = _EPOCH + timedelta(seconds=seconds)
    return f"{moment.isoformat()}Z" if seconds % DAY_S else moment.date().isoformat()
