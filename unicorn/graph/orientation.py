"""Decides what each link that the search leaves in doubt is: by FCI's marks, then by entropy."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from itertools import chain, zip_longest
from typing import NamedTuple

import numpy as np

from unicorn.graph.entropy import entropy_lead, has_simple_hidden_cause
from unicorn.graph.fci import Mark, find_marks
from unicorn.graph.rules import Tier
from unicorn.graph.scoring import TEMPERATURE, Input, Scorer, family_of, probability
from unicorn.graph.search import Joining, Link, Search
from unicorn.graph.structure import SURE

DECIDED = 0.7
TESTING_WORK = 8000  # for FCI, which takes the most doubtful links first
TESTING_RUNS = 64  # with fewer, its tests miss too much to be worth the seconds of its import
MOST_CHANGES = 40  # each reopens the links around it, and two could undo each other for ever
AGAINST_A_MARK = 0.1  # the factor on the odds of a link that a mark rules out: FCI errs too, most of all on few runs
CHANCE = 1.5  # standard errors of an entropy's lead that count for nothing
HIDDEN_ODDS = 0.25  # of a hidden common cause against an arrow, where the data cannot tell
SIMPLE_CAUSE_CONFIDENCE = 0.8


class Orientation(NamedTuple):
    confidence: float  # that the link is of its kind and direction, given that the two are joined
    is_hidden: bool

    @property
    def is_decided(self) -> bool:
        return self.confidence >= DECIDED


def sure_links(search: Search) -> set[Link]:
    """The links that more runs will not turn. Where the ends share a cause, two arrows may be cancelling."""
    plain = (link for link in search.links() if set(search.causes(link.source)).isdisjoint(search.causes(link.holder)))
    return {link for link in plain if _doubt(search, link) < 1 - SURE}


def orient(search: Search, tester: Scorer, sure: Collection[Link], rng: np.random.Generator) -> dict[Link, Orientation]:
    """Changes the search's links where FCI or entropy says so. FCI's tests read `tester`."""
    doubts = {link: 0.0 if link in sure else _doubt(search, link) for link in search.links()}
    orientations, changes = {}, MOST_CHANGES
    while doubts:
        doubt = doubts.pop(link := max(doubts, key=doubts.__getitem__))
        chance: float | None = 1 - doubt
        if (link.is_hidden or doubt >= 1 - SURE) and not search.is_spent:
            before, ends = set(search.links()), {link.source, link.holder}
            link, chance = _examine(search, link, tester, may_change=changes > 0)
            if set(after := search.links()) != before:
                changes -= 1
                doubts = {other: doubts[other] for other in after if other in doubts}
                doubts |= {other: _doubt(search, other) for other in after if len(ends.intersection(other[:2])) == 1}
        if chance is not None:
            orientations[link] = _orientation(search, link, chance, rng)
    return orientations


def _examine(search: Search, link: Link, tester: Scorer, may_change: bool) -> tuple[Link, float | None]:
    """The likeliest way to join the link's ends, and its chance. None where FCI prunes the link."""
    ways = _ways(search, link)
    chances = _chances(ways)
    if tester.runs >= TESTING_RUNS and tester.work < TESTING_WORK and len(names := _neighbourhood(search, link)) > 2:
        marks = find_marks(tester, names, search.rules.assigned)
        if may_change and (link.source, link.holder) not in marks and _is_weak(search, link):
            search.adopt({link.holder: search.family(link.holder) - {_member(search, link)}})
            return link, None
        chances = {way: chance * _agreement(way, marks) for way, chance in chances.items()}
    chances = _by_noise_entropy(search.scorer, ways, chances)
    chances = {way: chance / sum(chances.values()) for way, chance in chances.items()}
    if may_change and (best := _best(search, chances)) != link:
        search.adopt(ways[best].families)
        return best, chances[best]
    return link, chances[link]


def _best(search: Search, chances: Mapping[Link, float]) -> Link:
    """An undecided link is read as an arrow, so a hidden cause wins only if that is decided.

    At an option it says that the option has no effect, and takes more evidence.
    """

    def is_eligible(way: Link) -> bool:
        return not way.is_hidden or chances[way] >= (SURE if search.rules.tier[way.source] == Tier.OPTION else DECIDED)

    return max(chances, key=lambda way: (is_eligible(way), chances[way]))


def _member(search: Search, link: Link) -> Input:
    return Input(link.source, search.causes(link.source) if link.is_hidden else None)


def _ways(search: Search, link: Link) -> dict[Link, Joining]:
    """The link as it is and its rivals. Of the two ways to write one hidden cause, only one is kept."""
    pair = link.source, link.holder
    ways = search.joinings(*pair)
    if link not in ways or search.cost(*pair) < ways[link].cost:
        ways[link] = Joining(search.cost(*pair), {name: search.family(name) for name in pair})
    hidden = sorted((way for way in ways if way.is_hidden), key=lambda way: (way != link, ways[way].cost))
    return {way: joining for way, joining in ways.items() if way not in hidden[1:]}


def _chances(ways: Mapping[Link, Joining]) -> dict[Link, float]:
    least = min(joining.cost for joining in ways.values())
    odds = {way: math.exp((least - joining.cost) / (2 * TEMPERATURE)) for way, joining in ways.items()}
    return {way: odds[way] / sum(odds.values()) for way in ways}


def _doubt(search: Search, link: Link) -> float:
    if search.is_settled(link):
        return 0.0
    return 1 - (_unexamined(search, link) if search.is_spent else _chances(_ways(search, link))[link])


def _unexamined(search: Search, link: Link) -> float:
    """The chance of a link whose rivals there was no time to fit."""
    return 0.5 if link.is_hidden or search.rules.allows(link.holder, link.source) else 1 / (1 + HIDDEN_ODDS)


def _neighbourhood(search: Search, link: Link) -> list[str]:
    """The link's ends, then their causes: first those that only one end has, since they tell the direction."""
    ends = link.source, link.holder
    causes = [[cause for cause in search.causes(end) if cause not in ends] for end in ends]
    shared = [cause for cause in causes[0] if cause in causes[1]]
    own = [cause for cause in chain(*zip_longest(*causes)) if cause is not None and cause not in shared]
    return [*ends, *own[:2], *shared, *own[2:]]


def _is_weak(search: Search, link: Link) -> bool:
    family = search.family(link.holder)
    return probability(search.scorer.support(link.holder, family, family - {_member(search, link)})) < SURE


def _agreement(way: Link, marks: Mapping[tuple[str, str], Mark]) -> float:
    at_source, at_holder = marks.get((way.holder, way.source)), marks.get((way.source, way.holder))
    is_ruled_out = at_holder == Mark.TAIL or at_source == (Mark.TAIL if way.is_hidden else Mark.ARROW)
    return AGAINST_A_MARK if is_ruled_out else 1.0


def _by_noise_entropy(scorer: Scorer, ways: Mapping[Link, Joining], chances: Mapping[Link, float]) -> dict[Link, float]:
    """Shifts the odds between the two arrows towards the one whose noises have less entropy."""
    arrows = [way for way in ways if not way.is_hidden]
    if len(arrows) < 2 or max(chances.values()) >= SURE * sum(chances.values()):
        return dict(chances)
    noises = [[f.residual for n, family in ways[a].families.items() for f in scorer.fits(n, family)] for a in arrows]
    lead = entropy_lead(*noises)
    loser = arrows[1] if lead > 0 else arrows[0]
    return {**chances, loser: chances[loser] * math.exp(-max(lead**2 - CHANCE**2, 0) / 2)}


def _orientation(search: Search, link: Link, chance: float, rng: np.random.Generator) -> Orientation:
    """An arrow whose source has no cause of its own keeps a circle there: it could be a hidden cause."""
    source, holder, is_hidden = link
    rules, others = search.rules, [cause for cause in search.causes(holder) if cause != source]
    is_fixed = source in rules.assigned or source in rules.sums or (source, holder) in rules.required
    if is_hidden or is_fixed or not family_of(search.causes(source)) <= family_of(others):
        return Orientation(chance, is_hidden)
    if rules.tier[source] != Tier.OPTION and rules.tier[holder] != Tier.OPTION:
        ends = (source, search.causes(source)), (holder, others)
        one, other = (search.scorer.residual(name, family_of(causes)) for name, causes in ends)
        if has_simple_hidden_cause(one, other, rng):
            return Orientation(SIMPLE_CAUSE_CONFIDENCE, True)
    is_event = rules.tier[source] >= Tier.EVENT
    return Orientation(chance / (1 + HIDDEN_ODDS) if is_event else chance, False)
