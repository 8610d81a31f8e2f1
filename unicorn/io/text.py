"""Bytes as text, in the encodings that editors and spreadsheets save."""

from __future__ import annotations

import math

from charset_normalizer import from_bytes

# Most likely first. The library's own ranking goes by language, and takes some valid UTF-8 for Windows-1252.
_ENCODINGS = ["utf_32", "utf_16", "utf_8", "cp1252"]
_WIDE_ENCODINGS = ["utf_32", "utf_16", "utf_16_le", "utf_8"]


def encoding_of(data: bytes) -> str | None:
    """None where it is none of UTF-8, UTF-16, UTF-32 with a byte-order mark, and Windows-1252."""
    # Almost any bytes are UTF-16 without a mark, but only that text is full of zeros.
    names = _WIDE_ENCODINGS if 4 * data.count(0) > len(data) else _ENCODINGS
    matches = from_bytes(data, cp_isolation=names, threshold=math.inf, preemptive_behaviour=False)
    return next((name for name in names for match in matches if name in match.could_be_from_charset), None)


def decoded(data: bytes) -> str | None:
    return data.decode(encoding).removeprefix("\ufeff") if (encoding := encoding_of(data)) else None
