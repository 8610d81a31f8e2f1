"""A column of dates in any usual spelling, as seconds since 1970."""

from __future__ import annotations

import math
import re
import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from unicorn.data.arrays import Floats
from unicorn.data.tables.spellings import matches
from unicorn.data.tables.table import Table, Words
from unicorn.errors import InputError

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\.?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +)?"
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?"
_FIELDS = r"(\d{4}|\d\d?)([-/.]) ?(\d\d?)[-/.] ?(\d{4}|\d\d?)(?:$|(?:T|,? +|_)(\d.*))"
_COMPACT = r"((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)(?:[-T_ ]?(\d\d)(\d\d)(\d\d)?Z?)?"
_STARTS = (
    _FIELDS,
    rf"\d\d?(?:st|nd|rd|th)?[-/. ]*{_MONTH}(?:$|[-/, ]*\d)|{_MONTH}(?: +|[-/]\d)\d|\d{{4}}[-/ ]{_MONTH}",
    r"\d\d?\.?[- ][a-zà-ÿ]{3,9}\.?[- ](?:19|20)\d\d",  # with a month's name in another language
    r"(?:19|20)\d\d[-/](?:0[1-9]|1[0-2])$|\d\d?/(?:19|20)\d\d$",  # a month
    rf"{_COMPACT}$|\d{{4}}年",
    rf"{_CLOCK}(?: ?[ap]m)?$",
)
_DATE = rf"(?i)^{_WEEKDAY}(?:{'|'.join(_STARTS)})"
_DATE_NAME = re.compile(r"(?i)dat[eu]|day|time|when|stamp|start|created")
_STAMP_NAME = re.compile(r"(?i)date|timestamp|ts|(?:start|creat|finish)ed[_ ]at")
_UNIX_NAME = re.compile(r"(?i).*(?:date|stamp|epoch|unix|start|creat|[_ ]at$).*|time|when|(?:.*[_ ])?ts?(?:_[mun]?s)?")
_UNIX_TIMES_S = (9e8, 4e9)  # 1998 to 2096
_SHEET_NAME = re.compile(r"(?i)(?:.*[_ ])?date(?:time)?")
_SHEET_DAYS, _SHEET_1970 = (36_000, 70_000), 25_569  # as a spreadsheet counts days: 1998 to 2091
RELEASE_NAME = re.compile(r"(?i)version|release")
_ZONES = {"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "BST": 1, "CET": 1}
_ZONES |= {"CEST": 2, "EET": 2, "EEST": 3, "JST": 9}
_ZONE = re.compile(rf"\b({'|'.join(_ZONES)})\b")
_ORDERS = ("dmy", "mdy", "ymd")
_YEAR_S = 365 * 86400
_CENTURY_FROM = 69  # as strptime reads a year of two digits
_LEAST_SORTED = 5  # different dates, for their order to mean anything
_MOST_MAJOR_VERSIONS = 5
_SAMPLED_ROWS = 500
_REMEDY = "Write dates as 2024-01-31, or 2024-01-31T12:00."


def read_dates(table: Table, column: int, words: Words) -> Floats | None:
    """One number a text, and NaN for a sign such as NA. None for a column of something else."""
    if _DATE_NAME.search(table.names[column]):  # 9/30 may be a ratio elsewhere. A leap year has every day.
        words = replace(words, texts=pc.replace_substring_regex(words.texts, r"^(\d\d?/\d\d?)( |$)", r"\1/2000\2"))
    uses, is_blank = words.uses(), words.is_blank
    is_date = words.matching(_DATE)
    if 2 * uses[is_date].sum() <= uses[~is_blank].sum() or _are_versions(table.names[column], words.texts):
        return None
    texts = [text if date else "" for text, date in zip(words, is_date.tolist(), strict=True)]
    readings = _readings(texts, words.texts.filter(is_date))
    fewest = min(np.isnan(seconds).sum() for seconds in readings.values())
    readings = {order: seconds for order, seconds in readings.items() if np.isnan(seconds).sum() == fewest}
    if (unread := np.isnan(next(iter(readings.values()))) & ~is_blank).any():
        if unread[is_date].mean() > 0.5 and matches(words.texts.filter(is_date), r"^\d\d?([-/]\d\d?){2}$").all():
            return None  # such as the split 70/20/10
        raise InputError(
            f"{table.describe(column, words.first_row(unread))}, which is not a date like the column's others. "
            + _REMEDY
        )
    return _likeliest(readings, words, table, column)


def are_compact_dates(table: Table, column: int, numbers: Floats) -> bool:
    """As a number, 20240131 would lie 70 days before 20240201."""
    return bool((numbers >= 19000101).any() and table.words(column).matching(f"^{_COMPACT}$").all())


def times_in(table: Table, column: int) -> Floats | None:
    """Each row's date, also where that is a number. None for a column of something else."""
    numbers = table.numbers(column)
    may_be_unix = numbers.is_numeric and _UNIX_NAME.fullmatch(table.names[column])
    if may_be_unix and (ticks := unix_time_ticks(numbers.values)):
        return numbers.values / ticks
    if numbers.is_numeric and _SHEET_NAME.fullmatch(table.names[column]) and _are_sheet_days(numbers.values):
        return np.round((numbers.values - _SHEET_1970) * 86400)
    if numbers.is_numeric and not are_compact_dates(table, column, numbers.values):
        return None
    words = table.words(column)
    return None if (seconds := read_dates(table, column, words)) is None else words.spread(seconds)


def _are_sheet_days(values: Floats) -> bool:
    return bool(_SHEET_DAYS[0] < np.nanmin(values) and np.nanmax(values) < _SHEET_DAYS[1])


def unix_time_ticks(values: Floats) -> int | None:
    """How many make a second, if these are Unix times. A duration as long would vary by more."""
    low, high = np.nanmin(values), np.nanmax(values)
    fitting = (ticks for ticks in (1, 10**3, 10**6, 10**9) if _UNIX_TIMES_S[0] < low / ticks < _UNIX_TIMES_S[1])
    return next(fitting, None) if high < 1.2 * low else None


def is_in_time_order(table: Table) -> bool:
    """Whether a column of times rises from row to row, as in a log."""
    rows = np.unique(np.linspace(0, len(table) - 1, _SAMPLED_ROWS).astype(np.intp))
    firsts = matches(pa.array([str(cells[0].as_py()).strip() for cells in table.columns]), _DATE)
    for name, cells, is_date in zip(table.names, table.columns, firsts, strict=True):
        is_stamp = bool(_STAMP_NAME.fullmatch(name))
        if pa.types.is_nested(cells.type) or not (is_stamp or is_date):
            continue
        sample = Table(table.path, (name,), (cells.take(rows),), str)
        words = sample.words(0)
        try:
            seconds = read_dates(sample, 0, words)
            times = sample.numbers(0).values if seconds is None else words.spread(seconds)  # numbers, as Unix times are
        except InputError:  # nobody asked for this column
            continue
        # A time without a date may be a duration, by which the rows were sorted.
        is_dated = is_stamp or (seconds is not None and not words.matching(rf"^{_CLOCK}$").any())
        if is_dated and 2 * len(np.unique(times[np.isfinite(times)])) > len(rows) and _rises(times):
            return True
    return False


def _are_versions(name: str, texts: pa.Array) -> bool:
    """1.2.10 is one, and 01.02.10 is a date."""
    if not matches(texts, r"^\d+\.\d+\.\d\d?$").any() or matches(texts, r"^\d{4}\.\d\d\.\d\d$").all():
        return False
    if RELEASE_NAME.search(name) or matches(texts, r"\.\d$").any():
        return True
    has_many_days = len({text.partition(".")[0] for text in texts.to_pylist()}) > _MOST_MAJOR_VERSIONS
    return not (_DATE_NAME.search(name) or has_many_days or matches(texts, r"^0\d|\.0\d\.").any())


def _readings(texts: Sequence[str], dates: pa.Array) -> dict[str, Floats]:
    """The seconds, for each order that day, month and year may have. An empty text gives NaN."""
    if matches(dates, r"^\d{4}-\d\d-\d\d(?:[T ][\d:.]+(?:Z|[-+][\d:]+)?)?$").all():
        return {"ymd": _seconds(texts, "ISO8601")}
    pattern = re.compile(f"(?i){_WEEKDAY}{_FIELDS}")
    fields = [pattern.fullmatch(text) for text in texts]
    # pandas would guess the order anew for each text, so it is only given the times of day and the month names.
    rests = [
        f"1970-01-01 {_with_colons(found[5] or '')}" if found else _for_pandas(text)
        for found, text in zip(fields, texts, strict=True)
    ]
    codes, distinct = pd.factorize(np.array(rests, object))
    seconds = _seconds([_ZONE.sub(lambda zone: f"{_ZONES[zone[1]]:+03}00", text) for text in distinct], "mixed")[codes]
    days = {order: ["1970-01-01" if found is None else _iso(found, order) for found in fields] for order in _ORDERS}
    readings = {order: seconds + _seconds(days[order], "%Y-%m-%d") for order in _ORDERS}
    if all(found[2] == "." for found in fields if found) and not np.isnan(readings["dmy"][np.array(texts) != ""]).any():
        del readings["mdy"]  # those who write points put the day first
    return readings


def _with_colons(time: str) -> str:
    """10-30-00 and 10.30, as in a file's name."""
    return re.sub(r"^\d\d?([-.])\d\d(?:\1\d\d)?$", lambda found: found[0].replace(found[1], ":"), time)


def _for_pandas(text: str) -> str:
    if found := re.fullmatch(_COMPACT, text):
        return "{}-{}-{} {}:{}:{}".format(*found.groups("00"))
    if re.fullmatch(rf"(?i){_CLOCK}(?: ?[ap]m)?", text):
        return f"1970-01-01 {text}"
    if found := re.fullmatch(rf"(?i)({_MONTH})-(\d\d)", text):  # Excel's month and year
        return f"1 {found[1]} 20{found[2]}"
    if re.fullmatch(rf"(?i)(?:{_MONTH} +\d\d?|\d\d?[-. ]+{_MONTH})(?: {_CLOCK})?", text):  # a leap year has every day
        return f"{text} 2000"
    text = re.sub(r"(\d+)年(\d+)月(\d+)日", r"\1-\2-\3 ", text)
    return re.sub(r"(?<=/\d{4}):", " ", text)  # as a web server logs it


def _iso(found: re.Match[str], order: str) -> str:
    parts = found[1], found[3], found[4]
    if len(parts[0]) == 4:
        order = "ymd"
    elif order == "ymd" and (len(parts[2]) == 4 or len(parts[0]) == 1):
        return ""
    year, month, day = (parts[order.index(letter)] for letter in "ymd")
    if len(year) == 2:
        year = f"{19 if int(year) >= _CENTURY_FROM else 20}{year}"
    return f"{year}-{month}-{day}"


def _seconds(texts: Sequence[str], spelling: str) -> Floats:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about a text that is then NaT
        times = pd.to_datetime(pd.Series(texts, dtype=object), format=spelling, utc=True, errors="coerce")
    return np.array((times - pd.Timestamp("1970-01-01", tz="UTC")).dt.total_seconds(), float)


def _likeliest(readings: dict[str, Floats], words: Words, table: Table, column: int) -> Floats:
    """Of the orders that make every text a date."""
    spans = {order: float(np.nanmax(seconds) - np.nanmin(seconds)) for order, seconds in readings.items()}
    year_last = min((span for order, span in spans.items() if order != "ymd"), default=math.inf)
    if "ymd" in readings and year_last > max(5 * spans["ymd"], 3 * _YEAR_S):  # days, misread as years
        return readings["ymd"]
    first, *others = (seconds for order, seconds in readings.items() if order != "ymd")
    if not others or not (differs := np.abs(first - others[0]) > 0).any():
        return first
    ordered = [s for s in (first, *others) if _rises(words.spread(s)) or _rises(-words.spread(s))]
    if len(ordered) == 1 and len(words.texts) >= _LEAST_SORTED:
        return ordered[0]
    raise InputError(
        f"{table.describe(column, words.first_row(differs))}, and nothing in the column shows whether the day or the "
        f"month comes first. {_REMEDY}"
    )


def _rises(seconds: Floats) -> bool:
    return bool((np.diff(seconds[np.isfinite(seconds)]) >= 0).all())
