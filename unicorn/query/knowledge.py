"""The `knowledge` block: arrows between options and readings."""

from __future__ import annotations

from graphlib import CycleError, TopologicalSorter

from unicorn.errors import InputError
from unicorn.io.hints import quoted
from unicorn.query.document import Place
from unicorn.query.readings import Readings
from unicorn.query.schema import Source
from unicorn.query.spec import Knowledge, Pair
from unicorn.query.syntax import branches, name_of, parse, tokens
from unicorn.query.systems import System, TableSystem

_ARROWS = {"→": "->", "←": "<-", "↔": "<->"}


def build_knowledge(query: Source, ready: Source | None, system: System, readings: Readings) -> Knowledge:
    causes, never, confounded = (_pairs(query, key, readings) for key in ("causes", "never", "confounded"))
    observed = isinstance(system, TableSystem) and not system.randomized
    for (cause, effect), place in causes.items():
        if (cause, effect) in never:
            raise never[cause, effect].error(f"{cause} -> {effect} is also under `causes`, on line {place.line}.")
        if cause in readings.options and effect in readings.context:
            raise place.error(f"{quoted(effect)} is context, which no option causes. Make it an event.")
        if effect in readings.options and cause not in readings.options and not observed:
            raise place.error(f"{quoted(effect)} is an option that is assigned by experiment, so no reading causes it.")
    if ready is not None:
        # The query's word wins, and arrows to readings that it has dropped go with them.
        contradicted = {*never, *((effect, cause) for cause, effect in causes)}
        causes = {p: at for p, at in _inherited(ready, "causes", readings).items() if p not in contradicted} | causes
        never = {p: at for p, at in _inherited(ready, "never", readings).items() if p not in causes} | never
        confounded = _inherited(ready, "confounded", readings) | confounded
    _refuse_cycles(causes)
    blocks = [source.file.knowledge for source in (query, ready) if source and source.file.knowledge]
    complete = next((block.complete for block in blocks if block.complete is not None), False)
    unordered = {frozenset(pair): pair for pair in confounded}
    return Knowledge(tuple(causes), tuple(never), tuple(unordered.values()), complete)


def _inherited(ready: Source, key: str, readings: Readings) -> dict[Pair, Place]:
    kept = {*readings.options, *readings.objectives, *readings.context, *(readings.events or ())}
    pairs = _pairs(ready, key, None)
    return {pair: place for pair, place in pairs.items() if readings.events is None or kept.issuperset(pair)}


def _pairs(source: Source, key: str, readings: Readings | None) -> dict[Pair, Place]:
    pairs: dict[Pair, Place] = {}
    for index, text in enumerate(getattr(source.file.knowledge, key, ())):
        place = source.place.at("knowledge", key, index)
        with place.blamed():
            pairs |= dict.fromkeys(_read_arrows(text, key, readings), place)
    return pairs


def _read_arrows(text: str, key: str, readings: Readings | None) -> list[Pair]:
    tree = parse(text, "arrows")
    names = [name_of(node) for node in branches(tree)]
    if readings is not None:
        for node in branches(tree):
            readings.require(name_of(node), or_option=True, certain=tokens(node)[0].type == "BACKQUOTED")
    pairs = []
    for left, token, right in zip(names, tokens(tree), names[1:], strict=False):
        arrow = _ARROWS.get(token, str(token))
        if (arrow == "<->") != (key == "confounded"):
            raise InputError(f"write `{left} {'<->' if key == 'confounded' else '->'} {right}` under `{key}`.")
        if left == right:
            raise InputError(f"an arrow cannot join {quoted(left)} to itself.")
        pairs.append((right, left) if arrow == "<-" else (left, right))
    return pairs


def _refuse_cycles(causes: dict[Pair, Place]) -> None:
    sorter: TopologicalSorter[str] = TopologicalSorter()
    for cause, effect in causes:
        sorter.add(effect, cause)
    try:
        sorter.prepare()
    except CycleError as error:
        cycle = error.args[1]
        raise causes[cycle[-2], cycle[-1]].error(f"the causes go in a cycle: {' -> '.join(cycle)}.") from None
