"""Which of a table's rows are runs, and how each ended. Every command that reads a table goes through this."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from unicorn.data.arrays import Floats, Mask
from unicorn.data.tables.spellings import plain, truth_of
from unicorn.data.tables.table import Numbers, Table, Words
from unicorn.errors import InputError
from unicorn.io.hints import quoted
from unicorn.io.quantities import read_number
from unicorn.query.sentinels import no_measurement

UNFINISHED = "unfinished"  # neither a success nor a failure; the others are those of a trial

_OF_RUN = r"(?:(?:run|job|test|trial|task|build|bench|benchmark|exec|execution|process|final|result|is|was|has) ?)?"
_STATUS = re.compile(rf"{_OF_RUN}(?:status|state|result|outcome|verdict|conclusion)|(?:http|response) ?(?:status|code)")
_CODE = re.compile(rf"{_OF_RUN}(?:(?:exit|return|ret|error|status) ?(?:code|status|val|value)|exit|rc|errno)")
_SUCCEEDED = re.compile(rf"{_OF_RUN}(?:success(?:ful)?|succeeded|ok|pass(?:ed)?|valid|completed)")
_FAILED = re.compile(
    rf"{_OF_RUN}(?:fail(?:ed|ure)?|err(?:or(?:ed)?)?(?: ?(?:message|msg))?|crash(?:ed)?|oom(?: ?killed)?)"
)
_TIMED_OUT = re.compile(rf"{_OF_RUN}timed ?out")
_WORDS = {  # the first that matches
    "ok": r"^(?:no (?:errors?|failures?)|0 errors?|(?:exit(?:ed)?(?: code| status)?|rc)[ :=(]*0\)?)$",
    "timeout": r"time(?:d)? ?out|time ?limit|deadline|^(?:tle|hang|hung|dnf)$",
    "invalid": r"^(?:invalid|wrong|incorrect|mismatch|corrupt)",
    "failed": r"fail|error|crash|abort|exception|kill|out ?of ?mem|segfault|segmentation|panic|fatal|refused|unsucc"
    r"|^(?:oom|err|nok|ko|bad|broken|dead|died|terminated|sig[a-z]{3,4}|fehler|✗|✘|❌)(?!\w)"
    r"|^not? (?:ok|succ|pass)|^(?:exit(?:ed)?(?: code| status)?|rc|signal)[ :=(-]*[1-9]",
    UNFINISHED: r"^(?:skip|cancel|prune|interrupt|pending|queued|running|waiting|in progress|not run|incomplete)",
}
_SUCCESS = re.compile(
    r"^(?:2\d\d )?(?:ok(?:ay)?|success\w*|succeed\w*|pass(?:ed)?|done|completed?|finished|good|valid|erfolg\w*"
    r"|✓|✔|✅)(?!\w)"
)
_HARMLESS = re.compile(r"warn(?:ing)?s?|cached|slow|retried|flaky")
_MOST_WORDS = 10_000
_SHOWN_WORDS = 5
_MOST_STRAY_WORDS = 1000


@dataclass
class Sieve:
    """The rows still in use, and why the others are not."""

    table: Table
    kept: Mask
    status: NDArray[np.str_]
    status_columns: list[int]
    notes: list[str]

    @classmethod
    def of(cls, table: Table, taken: Collection[int] = ()) -> Sieve:
        """The `taken` columns have another role, so they are no status."""
        sieve = cls(table, np.ones(len(table), bool), np.full(len(table), "ok", "U10"), [], list(table.notes))
        for column, name in enumerate(table.names):
            if column not in taken and not (table.roles and name in table.roles.options):
                sieve._read_status(column)
        return sieve

    @property
    def ok(self) -> Mask:
        """The rows in use that ended well."""
        ok: Mask = self.kept & (self.status == "ok")
        return ok

    def _read_status(self, column: int) -> None:
        """Leaves alone a column whose name or cells show that it is something else."""
        table, written = self.table, self.table.names[column]
        name = _spaced(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", written.rpartition(".")[2])).rstrip("?")
        is_named = any(kind.fullmatch(name) for kind in (_STATUS, _CODE, _SUCCEEDED, _FAILED, _TIMED_OUT))
        if not is_named or pa.types.is_nested(table.columns[column].type):
            return
        words = table.words(column)
        if not 0 < len(words.texts) <= _MOST_WORDS or (statuses := _statuses(table, column, name, words)) is None:
            return
        self.status_columns.append(column)
        is_failure = ~np.isin(statuses, ("ok", UNFINISHED))
        if failures := [quoted(text) for text in compress(words, is_failure)]:
            self.notes.append(
                f"{words.uses()[is_failure].sum():,} of {len(table):,} rows count as failures, since their `{written}` "
                f"is {' or '.join(failures[:_SHOWN_WORDS])}{' or the like' * (len(failures) > _SHOWN_WORDS)}."
            )
        self._mark(words.spread(statuses, "ok"), column)

    def _mark(self, statuses: NDArray[np.str_], column: int) -> None:
        self.drop(statuses == UNFINISHED, column, "that never finished")
        self.status = np.where(self.status == "ok", statuses, self.status)

    def objective(self, column: int, *, is_needed: bool = True) -> Numbers:
        """A run whose cell says OOM has failed, one with a code such as -1 is invalid, and one without is left out."""
        table, numbers = self.table, self.table.numbers(column)
        if (strays := numbers.is_word & self.ok).any():
            words = table.words(column)
            statuses = np.full(len(words.texts) + 1, "ok", "U10")
            for code in np.unique(words.codes[strays])[:_MOST_STRAY_WORDS].tolist():
                statuses[code] = status_named(words.texts[code].as_py()) or "ok"
            self._note_failures(strays & ~np.isin(statuses, ("ok", UNFINISHED))[words.codes], column, "as failures")
            self._mark(statuses[words.codes], column)
        table.checked(numbers, column, self.ok)
        if is_needed:
            self.drop(self.ok & np.isnan(numbers.values), column)
        codes = unmeasured(table.names[column], numbers, self.ok)
        self._note_failures(codes & self.ok, column, "as invalid, since they hold no measurement")
        self.status[codes & self.ok] = "invalid"
        return replace(numbers, values=np.where(codes, math.nan, numbers.values))

    def _note_failures(self, rows: Mask, column: int, verdict: str) -> None:
        if rows.any():
            first = self.table.describe(column, int(rows.argmax()))
            self.notes.append(f"{rows.sum():,} of {len(self.table):,} rows count {verdict} ({first}).")

    def drop(self, unusable: Mask, column: int, reason: str = "") -> None:
        """Leave out rows for what they hold in this column."""
        if not (unusable & self.kept).any():
            return
        table, name = self.table, quoted(self.table.names[column])
        is_empty, reason = table.words(column).codes < 0, reason or f"for a value that {name} cannot take"
        for rows, is_missing in ((unusable & is_empty & self.kept, True), (unusable & ~is_empty & self.kept, False)):
            if rows.any():
                first, count = int(rows.argmax()), f"{rows.sum():,} of {len(table):,} rows"
                self.notes.append(
                    f"Left out {count} that lack {name}, the first at {table.place(first)}."
                    if is_missing
                    else f"Left out {count} {reason} ({table.describe(column, first)})."
                )
        self.kept = self.kept & ~unusable
        if not self.kept.any():
            raise InputError(f"No row of {table.path} can be used. {' '.join(self.notes)}")


def unmeasured(name: str, numbers: Numbers, rows: Mask) -> Mask:
    """The cells that hold a code such as -1 in place of a measurement, as judged by `rows`."""
    values = numbers.values
    if not (values < 0).any():
        return np.zeros(len(values), bool)
    distinct = np.unique(values[rows & np.isfinite(values)])
    return np.isin(values, distinct[no_measurement(name, numbers.unit or None, distinct.tolist())])


def _spaced(text: str) -> str:
    return plain(re.sub("[_-]", " ", text))


def status_named(text: str) -> str | None:
    """The status that a text such as OOM stands for, if any."""
    text = _spaced(text[:200])
    found = next((status for status, pattern in _WORDS.items() if re.search(pattern, text)), None)
    return found or ("ok" if _SUCCESS.match(text) else None)


def _statuses(table: Table, column: int, name: str, words: Words) -> Sequence[str] | None:
    """One for each distinct text."""
    texts = list(words)
    truths, numbers = [truth_of(text) for text in texts], [read_number(text) for text in texts]
    if _SUCCEEDED.fullmatch(name) or _FAILED.fullmatch(name) or _TIMED_OUT.fullmatch(name):
        is_good, bad = bool(_SUCCEEDED.fullmatch(name)), "timeout" if _TIMED_OUT.fullmatch(name) else "failed"
        if None not in truths:
            return ["ok" if truth == is_good else bad for truth in truths]
        if not is_good and not table.numbers(column).is_numeric:  # a message where there was an error
            is_none = [truth_of(text) is False or _spaced(text) in ("", "none", "null", "na", "n/a") for text in texts]
            if any(is_none) or (words.codes < 0).any():
                return ["ok" if none else status_named(t) or bad for t, none in zip(texts, is_none, strict=True)]
        return _from_words(words, is_sure=False)
    is_exit = bool(_CODE.fullmatch(name))
    is_sure = is_exit or name.endswith(("status", "code"))
    if None not in numbers:
        return _from_codes(table, column, np.array(numbers, float), words, is_exit=is_exit) if is_sure else None
    if is_exit and 0 in numbers:
        return ["ok" if number == 0 else status_named(t) or "failed" for t, number in zip(texts, numbers, strict=True)]
    if None not in truths and is_sure and not {"on", "off", "enabled", "disabled"} & set(map(plain, texts)):
        return ["ok" if truth else "failed" for truth in truths]
    return _from_words(words, is_sure=is_sure)


def _from_words(words: Words, *, is_sure: bool) -> Sequence[str] | None:
    """`OK` among `TX` and `CA` is a state, and `idle` and `running` say nothing of success."""
    known, uses = [status_named(text) for text in words], words.uses()
    has_success = "ok" in known
    has_failure = any(status not in (None, "ok", UNFINISHED) for status in known)
    understood = uses[[status is not None for status in known]].sum() / uses.sum()
    says_ok = is_sure and any(re.fullmatch(r"ok|succe\w+|pass(?:ed)?", plain(text)) for text in words)
    if not (has_failure or says_ok or (has_success and understood > 0.5)):
        return None
    # Beside a word for success, any other means failure. Beside words for failure alone, it means success.
    return [
        status or ("failed" if has_success and not _HARMLESS.fullmatch(plain(text)) else "ok")
        for text, status in zip(words, known, strict=True)
    ]


def _from_codes(table: Table, column: int, codes: Floats, words: Words, *, is_exit: bool) -> Sequence[str] | None:
    uses, is_zero = words.uses(), codes == 0
    if (codes % 1).any():
        return None
    if ((codes >= 200) & (codes < 300)).any() and not is_zero.any() and codes.max() < 600 and codes.min() >= 100:
        return ["ok" if code < 400 else "timeout" if code in (408, 504) else "failed" for code in codes]
    if not is_exit and set(codes) == {0, 1} and uses[is_zero].sum() < 2 * uses[~is_zero].sum():
        raise InputError(
            f"{table.path}: {quoted(table.names[column])} holds 0 and 1, and either may mean success. "
            "Call the column `exit_code` if 0 does, `success` if 1 does, or something else if neither does."
        )
    if not is_exit and 2 * uses[is_zero].sum() <= uses.sum():
        return None
    return ["ok" if code == 0 else "timeout" if code == 124 else "failed" for code in codes]  # 124 is timeout(1)'s
