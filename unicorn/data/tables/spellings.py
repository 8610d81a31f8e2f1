"""Names and words as people type them: which spellings are one word, and which part of a name is a unit."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from unicorn.data.arrays import Mask
from unicorn.io.hints import quoted
from unicorn.io.units import dimension_of

COLOUR_CODE = r"\x1b\[[0-9;]*m"
_PAIRS = "false/true no/yes off/on disabled/enabled n/y f/t 0/1 0.0/1.0 falsch/wahr faux/vrai nein/ja non/oui ✗/✓"
TRUTHS = {word: bool(side) for pair in _PAIRS.split() for side, word in enumerate(pair.split("/"))}
_FAMILY = {word: pair for pair in _PAIRS.replace(".0", "").split() for word in pair.split("/")}
_CASE_MATTERS = re.compile(r"(^|\s)[-+]+\w|^[\d.]+ ?\w{1,4}$")  # -O and -o, or 1m and 1M
_RARE = 4  # `A` is a slip for `a` if it is so many times rarer
_BRACKETED = re.compile(r"(.*\S)\s*[(\[]\s*(?:in )?([^()\[\]]*?)\s*[)\]]")
_TRAILING = re.compile(r"(.*?\S)(?:\s*[,/]\s*|\s+in\s+|[\s_]+|(?=%))([^\s_]+)")
_STATISTIC = re.compile(r"(?i)max|mean|avg|median")
_LONGEST_NAME = 200  # characters; a longer one has no unit


def matches(texts: pa.Array | pa.ChunkedArray, pattern: str) -> Mask:
    found: Mask = pc.match_substring_regex(texts, pattern).fill_null(False).to_numpy(zero_copy_only=False)
    return found


def tidied(texts: pa.Array) -> pa.Array:
    """Without outer spaces, colour codes, or the apostrophe that an export puts before a text such as -O2."""
    texts = pc.replace_substring_regex(texts, COLOUR_CODE + r"|[\x00\x{feff}\x{200b}]", "")
    if not pc.all(pc.string_is_ascii(texts)).as_py():
        texts = pa.array([text and unicodedata.normalize("NFC", text) for text in texts.to_pylist()], pa.string())
    return pc.replace_substring_regex(pc.utf8_trim_whitespace(texts), r"^'(\s*[=+\-@])", r"\1")


def folded(name: str) -> str:
    """A name without what people vary in typing it: letter case, spaces and the form of an accent."""
    return "_".join(unicodedata.normalize("NFKC", name).casefold().split())


def natural_key(text: str) -> list[tuple[int, str]]:
    """Sorts run-9 before run-10."""
    return [(len(part), part) if part.isdigit() else (0, part) for part in re.split(r"0*(\d+)", text)]


def split_unit(name: str) -> tuple[str, str]:
    """`latency (ms)`, `latency in ms` and `latency_ms` are `latency` and `ms`. Brackets may hold any label."""
    if len(name) <= _LONGEST_NAME:
        if match := _BRACKETED.fullmatch(name):
            return match[1], match[2]
        if (match := _TRAILING.fullmatch(name)) and dimension_of(match[2]) and not _STATISTIC.fullmatch(match[2]):
            is_rate = folded(match[1]).endswith("_per") or name.endswith(("/s", "/sec")) or match[2] == "min"
            return (name, "") if is_rate else (match[1], match[2])
    return name, ""


def stated_units(names: Sequence[str]) -> dict[int, str]:
    """By column, the units that a header states for certain. The `us` of `sales_us` is none."""
    labels = [split_unit(name)[1] for name in names]
    # `(min)` beside `(max)` is no time, and a lone m or d is as likely a length or a variant.
    others = ("m", "d", *["min"] * any(map(_STATISTIC.fullmatch, labels)))
    return {
        column: label
        for column, (name, label) in enumerate(zip(names, labels, strict=True))
        if dimension_of(label) and label.lower() not in others and name.endswith((")", "]", "%", f" in {label}"))
    }


def plain(word: str) -> str:
    """Without letter case, repeated spaces or a closing full stop."""
    return re.sub(r"(?<=[^\W\d])\.$", "", " ".join(unicodedata.normalize("NFKC", word).casefold().split()))


def truth_of(word: str) -> bool | None:
    return TRUTHS.get(plain(word))


def mixes_truths(words: Iterable[str]) -> bool:
    """Whether they all say yes or no, in more than one way: as yes and true, or as 1 and off."""
    families = {_FAMILY.get(plain(word).removesuffix(".0")) for word in words}
    return None not in families and len(families) > 1


def usual_spellings(uses: Mapping[str, int]) -> dict[str, str]:
    """From each word to the commonest of those that mean the same. `uses` counts each word's rows."""
    are_truths, groups = mixes_truths(uses), defaultdict[str | bool, list[str]](list)
    for word, _ in Counter(uses).most_common():
        truth = truth_of(word)
        if truth is not None and (are_truths or (len(word) > 1 and word[0].isalpha())):
            groups[truth].append(word)
        else:
            groups[" ".join(word.split()) if _CASE_MATTERS.search(word) else plain(word)].append(word)
    return {
        word: word if len(word) == 1 and not are_truths and _RARE * uses[word] > uses[first] else first
        for first, *others in groups.values()
        for word in (first, *others)
    }


def about_spellings(name: str, usual: Mapping[str, str]) -> Iterator[str]:
    """Notes on the first pair that was merged, and the first that looks alike and was not."""
    if merged := next((word for word, own in usual.items() if word != own), None):
        yield f"{quoted(merged)} counts as {quoted(usual[merged])} in {quoted(name)}."
    seen: dict[str, str] = {}
    for word in dict.fromkeys(usual.values()):
        if (other := seen.setdefault(plain(word), word)) != word:
            yield (
                f"{quoted(other)} and {quoted(word)} count as two values of {quoted(name)}. "
                "If they are one, spell them alike."
            )
            return
