"""How each run ended, from the columns that say so: in words, as an exit code, or as yes and no."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from unicorn.data.tables.spellings import plain, truth_of
from unicorn.data.tables.table import Table, Words
from unicorn.errors import InputError
from unicorn.query.hints import quoted
from unicorn.query.quantities import read_number

Statuses: TypeAlias = NDArray[np.str_]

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


class StatusColumn(NamedTuple):
    column: int
    statuses: Statuses  # one a row
    note: str


def failure_named(text: str) -> str | None:
    """The status that a text such as OOM stands for, where a number should be."""
    status = _status_of(text)
    return None if status == "ok" else status


def status_columns(table: Table, taken: Collection[int] = ()) -> Iterator[StatusColumn]:
    """Leaves alone the `taken` columns, and those whose cells show that their name means something else."""
    for column, written in enumerate(table.names):
        name = _spaced(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", written.rpartition(".")[2])).rstrip("?")
        is_named = any(kind.fullmatch(name) for kind in (_STATUS, _CODE, _SUCCEEDED, _FAILED, _TIMED_OUT))
        is_option = table.roles is not None and written in table.roles.options
        if not is_named or column in taken or is_option or pa.types.is_nested(table.columns[column].type):
            continue
        words = table.words(column)
        if not 0 < len(words.texts) <= _MOST_WORDS or (statuses := _statuses(table, column, name, words)) is None:
            continue
        of_rows = np.array([*statuses, "ok"], "U10")[words.codes]
        failures = [
            quoted(t) for t, s in zip(words.texts.to_pylist(), statuses, strict=True) if s not in ("ok", UNFINISHED)
        ]
        count = np.isin(of_rows, ("ok", UNFINISHED), invert=True).sum()
        note = (
            f"{count:,} of {len(table):,} rows count as failures, since their `{written}` is "
            f"{' or '.join(failures[:_SHOWN_WORDS])}{' or the like' * (len(failures) > _SHOWN_WORDS)}."
        )
        yield StatusColumn(column, of_rows, note if count else "")


def _spaced(text: str) -> str:
    return plain(re.sub("[_-]", " ", text))


def _status_of(text: str) -> str | None:
    text = _spaced(text[:200])
    found = next((status for status, pattern in _WORDS.items() if re.search(pattern, text)), None)
    return found or ("ok" if _SUCCESS.match(text) else None)


def _statuses(table: Table, column: int, name: str, words: Words) -> Sequence[str] | None:
    """One for each distinct text."""
    texts = words.texts.to_pylist()
    truths, numbers = [truth_of(text) for text in texts], [read_number(text) for text in texts]
    if _SUCCEEDED.fullmatch(name) or _FAILED.fullmatch(name) or _TIMED_OUT.fullmatch(name):
        is_good, bad = bool(_SUCCEEDED.fullmatch(name)), "timeout" if _TIMED_OUT.fullmatch(name) else "failed"
        if None not in truths:
            return ["ok" if truth == is_good else bad for truth in truths]
        if not is_good and not table.numbers(column).is_numeric:  # a message where there was an error
            is_none = [truth_of(text) is False or _spaced(text) in ("", "none", "null", "na", "n/a") for text in texts]
            if any(is_none) or (words.codes < 0).any():
                return ["ok" if none else _status_of(t) or bad for t, none in zip(texts, is_none, strict=True)]
        return _from_words(texts, words, is_sure=False)
    is_sure = name.endswith(("status", "code")) or bool(_CODE.fullmatch(name))
    if all(number is not None for number in numbers):
        codes = np.array(numbers, float)
        return _from_codes(table, column, codes, words, is_exit=bool(_CODE.fullmatch(name))) if is_sure else None
    if _CODE.fullmatch(name) and 0 in numbers:
        return ["ok" if number == 0 else _status_of(t) or "failed" for t, number in zip(texts, numbers, strict=True)]
    if (
        None not in truths
        and is_sure
        and not any(plain(text) in ("on", "off", "enabled", "disabled") for text in texts)
    ):
        return ["ok" if truth else "failed" for truth in truths]
    return _from_words(texts, words, is_sure=is_sure)


def _from_words(texts: Sequence[str], words: Words, *, is_sure: bool) -> Sequence[str] | None:
    """`OK` among `TX` and `CA` is a state, and `idle` and `running` say nothing of success."""
    known, uses = [_status_of(text) for text in texts], words.uses()
    has_success = "ok" in known
    has_failure = any(status not in (None, "ok", UNFINISHED) for status in known)
    understood = uses[[status is not None for status in known]].sum() / uses.sum()
    says_ok = is_sure and any(re.fullmatch(r"ok|succe\w+|pass(?:ed)?", plain(text)) for text in texts)
    if not (has_failure or says_ok or (has_success and understood > 0.5)):
        return None
    # Beside a word for success, any other means failure. Beside words for failure alone, it means success.
    return [
        status or ("failed" if has_success and not _HARMLESS.fullmatch(plain(text)) else "ok")
        for text, status in zip(texts, known, strict=True)
    ]


def _from_codes(
    table: Table, column: int, codes: NDArray[np.float64], words: Words, *, is_exit: bool
) -> Sequence[str] | None:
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
