"""Numbers that a benchmark prints in place of a measurement, such as a latency of -1."""

from __future__ import annotations

import re
from collections.abc import Sequence

from unicorn.io.units import dimension_of

CODES = (-1, -99, -999, -9999)
SMALL_SCORE = 10  # -1, 0, 1, 2 is a scale, and -1 among 0 and 500 is not

_AMOUNTS = re.compile(
    r"(wall|cpu|run)?time|latenc(y|ies)|lat|duration|elapsed|delay|rtt|p\d{2,}|[nuµm]s|(milli|micro|nano)?sec(ond)?s?"
    r"|millis|size|bytes|[kmg]i?b|mem(ory)?|rss|throughput|bandwidth|rate|[rqtf]ps|iops|ops"
)
_SIGNED = re.compile(
    r"delta|diff(erence)?|change|offset|skew|drift|bias|gain|sav(ed|ings?)|improvement|growth|slack|margin|headroom"
    r"|lateness|residual|excess|deviation|neg(ative|ated)?|minus|signed|vs|versus|relative|reduction|(in|de)crease"
)
# As in net_latency and log_write_time, these often mean nothing signed.
_MAYBE_SIGNED = re.compile(r"net|log|lead|balance|overhead|err(or)?|return|interest|remaining|freed")


def no_measurement(name: str, unit: str | None, values: Sequence[float]) -> list[bool]:
    """Which of one reading's values stand for a run that measured nothing. NaN is a value that is absent.

    A time, size or rate cannot be negative, unless its name says that it is a difference or all its values are
    negated. Any other reading may be, except for one code among positive values.
    """
    negative = {value for value in values if value < 0}
    words = re.findall(r"[a-zµ]+\d*", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    others = [value for value in values if value >= 0]
    is_code = len(negative) == 1 and min(negative) in CODES
    is_amount = re.search("time|size", dimension_of(unit or "") or "") or any(map(_AMOUNTS.fullmatch, words))
    if any(map(_SIGNED.fullmatch, words)):
        is_wrong = False
    elif is_amount and not any(map(_MAYBE_SIGNED.fullmatch, words)):
        is_negated = not others or (len(negative) > 1 and not any(others))  # zero is its own negative
        is_wrong = is_code or not is_negated
    elif is_amount:
        is_wrong = is_code
    else:
        is_wrong = is_code and bool(others) and (min(others) > 0 or max(others) > SMALL_SCORE)
    return [is_wrong and value < 0 for value in values]
