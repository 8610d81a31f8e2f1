"""Where the data speaks against what the user has stated. The knowledge is still honoured; these are notes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from unicorn.data.drift import DRIFT
from unicorn.graph.admg import Admg
from unicorn.graph.independence import p_value
from unicorn.graph.rules import Rules, Tier
from unicorn.graph.scoring import Input, Scorer, family_of
from unicorn.graph.search import Link, Search
from unicorn.query.spec import Pair

PLAINLY = 10.0  # the gain in cost, beyond an edge's own, before the user is told that they are wrong
AMPLE_RUNS = 300
NO_TRACE = 0.1  # a p-value
MOST_NOTES = 5  # of one kind


def wanted_but_forbidden(search: Search, never: Sequence[Pair]) -> list[str]:
    notes = []
    for cause, effect in sorted(never):
        rules, tier = search.rules, search.rules.tier
        if cause not in search.scorer.variables or effect not in search.open or (effect, cause) in rules.required:
            continue
        way = search.joinings(cause, effect, despite=(cause, effect)).get(Link(cause, effect))
        if way is None or tier[cause] > tier[effect] or way.cost > search.cost(cause, effect) - PLAINLY / 2:
            continue
        family = way.families[effect]
        if search.scorer.support(effect, family, family - {Input(cause)}) > PLAINLY:
            notes.append(
                f"The knowledge says never {cause} -> {effect}, but the runs fit much better with that edge. "
                "It is left out, and other edges may stand in for it."
            )
    return _few(notes)


def stated_without_trace(scorer: Scorer, stated: Sequence[Pair], directed: Sequence[Pair]) -> list[str]:
    notes = []
    for cause, effect in stated if scorer.runs >= AMPLE_RUNS else ():
        if cause not in scorer.variables or effect not in scorer.variables:
            continue
        others = [a for a, b in directed if b == effect and a != cause and a in scorer.variables]
        is_useless = scorer.support(effect, family_of([*others, cause]), family_of(others)) < 0
        if is_useless and p_value(scorer, cause, effect, others) > NO_TRACE:
            is_related = p_value(scorer, cause, effect) <= NO_TRACE / 2
            known = f" once the other causes of {effect} are known" if is_related else ""
            notes.append(
                f"The knowledge says {cause} -> {effect}, but the runs show no trace of it{known}. The edge is kept."
            )
    return _few(notes)


def missing_from_complete(scorer: Scorer, rules: Rules, graph: Admg) -> list[str]:
    """Tests the ordered local Markov property: given its pillow, a variable is independent of all earlier ones."""
    notes = []
    for place, name in enumerate(graph.nodes):
        if name not in scorer.variables or name in rules.assigned or name in rules.sums:
            continue
        given = [other for other in graph.pillow(name) if other in scorer.variables]
        offered = [other for other in graph.nodes[:place] if other not in given and other in scorer.variables]
        if other := next(_predictors(scorer, name, given, offered), None):
            known = f" once {', '.join(given)} {'is' if len(given) == 1 else 'are'} known" if given else ""
            notes.append(
                f"The knowledge is marked complete, and by it {name} is independent of {other}{known}. The runs reject "
                "that: an edge or a hidden cause is missing, and answers that rest on this graph may be wrong."
            )
    return _few(notes)


def predicted_though_randomized(scorer: Scorer, rules: Rules) -> list[str]:
    # Time predicts the options of any tool that runs one setting after another, and the model allows for that.
    context = [name for name in rules.names(Tier.CONTEXT) if name in scorer.variables and name != DRIFT]
    return _few(
        [
            f"The table is marked as randomized, but {name} predicts {option}. If {name} influenced how {option} was "
            "set, remove `randomized: true`."
            for option in rules.names(Tier.OPTION)
            if option in scorer.variables
            for name in _predictors(scorer, option, (), context)
        ]
    )


def _predictors(scorer: Scorer, name: str, given: Sequence[str], offered: Sequence[str]) -> Iterator[str]:
    family = family_of(given)
    for other in scorer.promising(name, family, offered, 3):
        if scorer.support(name, family | {Input(other)}, family) > PLAINLY:
            yield other


def _few(notes: list[str]) -> list[str]:
    if len(notes) <= MOST_NOTES:
        return notes
    return [*notes[: MOST_NOTES - 1], f"{notes[MOST_NOTES - 1]} There are {len(notes) - MOST_NOTES} more such cases."]
