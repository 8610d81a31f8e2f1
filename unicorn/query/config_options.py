"""`config: {good: FILE, bad: FILE}`: each difference between the two files is an option."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Collection, Iterator, Sequence

from unicorn.configs.differences import Difference
from unicorn.errors import InputError
from unicorn.query.masking import Mask, held_by
from unicorn.query.readings import reported_by
from unicorn.query.scalars import Scalar
from unicorn.query.schema import Source
from unicorn.query.systems import CommandSystem, ConfigFiles

MOST_DIFFERENCES = 1000
ABSENT, EMPTY = "(unset)", "(empty)"
_LONGEST_VALUE, _LONGEST_NAME = 60, 120
_BARE = re.compile(r"-?\d{1,18}(\.\d+)?|true|false")


def with_differences(source: Source, text: str, system: CommandSystem, files: ConfigFiles) -> str:
    """The query with its options, and the configurations `bad` and `good`, written out.

    A campaign stores that text, so it opens whatever becomes of the files. A value there only stands for its side.
    """
    file, place = source.file, source.place.at("system", "config")
    assert files.versions
    for key in {"options", "configurations", "sweep", "workloads"} & file.model_fields_set:
        raise source.place.at(key).error(f"`{key}` cannot go with `config`, whose differences are the options.")
    if not (differences := files.versions.diff.differences):
        raise place.error(
            f"{files.good.name} and {files.bad.name} have the same settings. They differ at most in comments, quotes "
            "and order. If the order matters, use the format `text`."
        )
    if len(differences) > MOST_DIFFERENCES:
        raise place.error(f"the files have {len(differences):,} differences, and the limit is {MOST_DIFFERENCES:,}.")
    secrets = list(held_by(system))
    mask, name_mask = Mask(secrets), Mask(secrets, has_settings=True)  # a section may be called like a weak password
    taken = {"status", "trial_dir", *reported_by(system), *file.objectives, *(file.events or ()), *(file.context or ())}
    options = dict(
        zip(_names(differences, name_mask, taken), (_values(each, mask) for each in differences), strict=True)
    )
    lines = ["options:", *(f"  {name}: [{bad}, {good}]" for name, (bad, good) in options.items())]
    lines += [
        "configurations:",
        "  bad: {}",
        "  good:",
        *(f"    {name}: {good}" for name, (_, good) in options.items()),
    ]
    lines += [f"budget: {trials_for(len(options))}"] * ("budget" not in file.model_fields_set)
    indent = re.search(r"(?m)^( *)[^\s#-]", text)
    whole = text + "".join(f"\n{indent[1] if indent else ''}{line}" for line in lines) + "\n"
    try:
        Source.parse(whole, place.file)
    except InputError:
        raise place.error(
            "write this query as plain YAML, with each of its main keys at the start of a line."
        ) from None
    return whole


def trials_for(differences: int) -> int:
    """Each doubling adds about one run for each cause that is to be found, and some for the noise."""
    doublings = math.log2(differences)
    return round(min(20 + 6 * doublings, 50 + 10 * max(doublings - 8, 0)))


def _names(differences: Sequence[Difference], mask: Mask, taken: Collection[str]) -> Iterator[str]:
    used: set[str] = set()
    for difference in differences:
        first = _shown(mask(difference.name), _LONGEST_NAME) or EMPTY
        name, number = (first := f"config.{first}" if first in taken else first), 1
        while name in used:
            name = f"{first}.{(number := number + 1)}"
        used.add(name)
        yield json.dumps(name, ensure_ascii=False)


def _values(difference: Difference, mask: Mask) -> tuple[str, str]:
    bad, good = (
        ABSENT if value is None else _shown(mask.value(difference.name, value), _LONGEST_VALUE) or EMPTY
        for value in (difference.bad, difference.good)
    )
    if bad == good:
        bad, good = f"{bad} (bad)", f"{good} (good)"
    are_apart = Scalar.bare(bad).value != Scalar.bare(good).value
    bad, good = (
        text if are_apart and _BARE.fullmatch(text) else json.dumps(text, ensure_ascii=False) for text in (bad, good)
    )
    return bad, good


def _shown(text: str, most: int) -> str:
    text = " ".join(text.split())
    text = text if len(text) <= most else text[: most - 1] + "…"
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)
