"""Local search over mixed graphs, with non-linear mechanisms.

A hidden common cause is a link from one variable's noise into another's family. Links of both kinds form one acyclic
graph, so the families' costs add up to the cost of the whole. It takes one link to say o1 -> a <-> b <- o2, where
arrows alone need a -> b and a second arrow, o1 -> b, that cancels the first.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

import numpy as np

from unicorn.data.arrays import Floats
from unicorn.graph.rules import Rules, Tier
from unicorn.graph.scoring import Family, Input, Scorer, family_of
from unicorn.query.spec import Pair

MOST_PARENTS = 14
MOST_PASSES = 4
TRIED = 3  # inputs, of those that a scan suggests
WORK_A_VARIABLE = 250  # beyond this and the spare work, the search stops improving the graph
SPARE_WORK = 20_000


class Link(NamedTuple):
    source: str
    holder: str
    is_hidden: bool = False


class Joining(NamedTuple):
    """One way to join two variables, with the families that then suit them best."""

    cost: float
    families: Mapping[str, Family]


class Search:
    def __init__(self, scorer: Scorer, rules: Rules, links: Iterable[Link], is_spent: bool = False) -> None:
        self.scorer, self.rules = scorer, rules
        self._sources: dict[str, dict[str, bool]] = {name: {} for name in rules.tier}
        self._holders: dict[str, set[str]] = {name: set() for name in rules.tier}
        self._confounded = {frozenset(pair) for pair in rules.confounded}
        for link in (*(Link(*edge) for edge in sorted(rules.required)), *links):
            if link.source not in self._sources[link.holder] and link.source not in self.below(link.holder):
                self._sources[link.holder][link.source] = link.is_hidden
                self._holders[link.source].add(link.holder)
        self.open = [name for name in scorer.variables if name not in rules.assigned and name not in rules.sums]
        self._noises: dict[str, tuple[tuple[str, ...], Floats]] = {}
        self._budget = -1 if is_spent else scorer.work + SPARE_WORK + WORK_A_VARIABLE * len(self.open)
        self._allowed = {name: {other for other in scorer.variables if rules.allows(other, name)} for name in self.open}

    @property
    def is_spent(self) -> bool:
        return self.scorer.work > self._budget

    def links(self) -> list[Link]:
        return [Link(s, holder, hidden) for holder, sources in self._sources.items() for s, hidden in sources.items()]

    def link(self, one: str, other: str) -> Link | None:
        ways = ((one, other), (other, one))
        return next((Link(a, b, self._sources[b][a]) for a, b in ways if a in self._sources[b]), None)

    def causes(self, name: str) -> tuple[str, ...]:
        sources = self._sources[name]
        return tuple(sorted(source for source in sources if not sources[source] and source in self.scorer.variables))

    def family(self, name: str) -> Family:
        hidden = [Input(source, self.causes(source)) for source, is_hidden in self._sources[name].items() if is_hidden]
        return family_of(self.causes(name)).union(hidden)

    def stated(self, name: str) -> Family:
        return family_of([cause for cause in self.causes(name) if (cause, name) in self.rules.required])

    def below(self, name: str, ignored: Collection[str] = ()) -> set[str]:
        """The variable and all that its links lead to, leaving out the link between the two `ignored`."""
        found, waiting = {name}, [name]
        while waiting:
            source = waiting.pop()
            further = self._holders[source].difference(found, ignored if source in ignored else ())
            found |= further
            waiting += further
        return found

    def adopt(self, families: Mapping[str, Family]) -> None:
        for name, family in families.items():
            for source in self._sources[name]:
                self._holders[source].discard(name)
            self._sources[name] = {m.name: m.given is not None for m in sorted(family)}
            self._sources[name] |= {cause: False for cause, effect in sorted(self.rules.required) if effect == name}
            for source in self._sources[name]:
                self._holders[source].add(name)

    def run(self) -> None:
        """Alternately refit each family and try each link the other ways, until nothing changes."""
        waiting = set(self.open)
        for _ in range(MOST_PASSES):
            before = set(self.links())
            self.refit([name for name in self.open if name in waiting])
            touched = waiting | {link.holder for link in before.symmetric_difference(self.links())}
            for source, holder, _ in self.links():
                if not self.is_spent and not touched.isdisjoint((source, holder)):
                    self._relink(source, holder)
            changed = before.symmetric_difference(self.links())
            waiting = {name for link in changed for name in (link.source, link.holder, *self._holders[link.holder])}
            if not waiting or self.is_spent:
                break

    def refit(self, names: Iterable[str], swapping: bool = True) -> None:
        for name in sorted(names, key=lambda name: self.rules.tier[name] != Tier.OBJECTIVE):  # before work runs out
            below = self.below(name)
            offered = [other for other in self.scorer.variables if other not in below]
            family = self._improved(name, self.family(name), offered, self.stated(name), swapping)
            self.adopt({name: self._with_hidden(name, family, offered)})

    def is_settled(self, link: Link) -> bool:
        """Whether the rules fix the link, or the source's own causes plainly act through it."""
        source, holder, is_hidden = link
        if source in self.rules.assigned or (source, holder) in self.rules.required:
            return True
        causes, family = self.causes(source), self.family(holder)
        if is_hidden or not causes or not set(causes).isdisjoint(self._sources[holder]):
            return False
        instead = family - {Input(source)} | {Input(source, causes)}
        return self.scorer.cost(holder, instead) - self.scorer.cost(holder, family) > 3 * self.scorer.edge_cost

    def joinings(self, one: str, other: str, despite: Pair | None = None) -> dict[Link, Joining]:
        """Every way to join the two that the rules and the other links leave. The arrow `despite` counts as allowed."""
        pair, found = (one, other), {}
        below = {name: self.below(name, pair) for name in pair}
        starts = {name: frozenset(m for m in self.family(name) if m.name not in pair) for name in pair}
        nearby = sorted({member.name for family in starts.values() for member in family})
        for source, holder in (pair, pair[::-1]):
            is_allowed = self.rules.allows(source, holder) or (source, holder) == despite
            if source in below[holder] or holder not in self.open or not (is_allowed or self._may_hide(source, holder)):
                continue
            first = starts[source]
            if source in self.open:
                offered = [name for name in nearby if name not in below[source] | below[holder]]
                first = self._improved(source, first, offered, self.stated(source))
            causes = tuple(sorted(member.name for member in first if member.given is None))
            offered = [name for name in nearby if name not in below[holder]]
            for member in [Input(source)] * is_allowed + [Input(source, causes)] * self._may_hide(source, holder):
                fixed = self.stated(holder) | {member}
                second = self._improved(holder, starts[holder] | {member}, offered, fixed)
                if member.given is None or self._is_told_from_arrow(member, holder, second):
                    cost = self.scorer.cost(source, first) + self.scorer.cost(holder, second)
                    found[Link(source, holder, member.given is not None)] = Joining(
                        cost, {source: first, holder: second}
                    )
        return found

    def cost(self, *names: str) -> float:
        return sum(self.scorer.cost(name, self.family(name)) for name in names)

    def substitutes(self, name: str, member: Input) -> list[Family]:
        """The family with the likeliest stand-ins in the member's place."""
        rest, offered = self.family(name) - {member}, self.scorer.variables.keys() - self.below(name) - {member.name}
        return [rest | {Input(other)} for other in self._suggested(name, rest, offered, 2)]

    def _relink(self, one: str, other: str) -> None:
        if (link := self.link(one, other)) and not self.is_settled(link) and (ways := self.joinings(one, other)):
            best = min(ways.values(), key=lambda way: way.cost)
            if best.cost < self.cost(one, other) - 1e-6:
                self.adopt(best.families)

    def _may_hide(self, source: str, holder: str) -> bool:
        tier = self.rules.tier
        are_options = tier[source] == tier[holder] == Tier.OPTION
        is_random = source not in self.rules.assigned and source not in self.rules.sums
        return is_random and tier[source] <= tier[holder] and not are_options

    def _is_told_from_arrow(self, noise: Input, holder: str, family: Family) -> bool:
        """An arrow fits as well as a hidden cause unless its source has a cause that its target lacks: an instrument.

        Where it does fit as well, a difference in cost is an accident of the terms, and the arrow is preferred.
        """
        source, allows = noise.name, self.rules.allows
        theirs, ours = set(noise.given or ()), {member.name for member in family if member.given is None}
        is_arrow = (allows(source, holder) and theirs <= ours) or (allows(holder, source) and ours <= theirs)
        return not is_arrow or frozenset((source, holder)) in self._confounded

    def _suggested(self, name: str, family: Family, offered: Iterable[str], most: int) -> list[str]:
        allowed = self._allowed[name].intersection(offered).difference(member.name for member in family)
        return self.scorer.promising(name, family, allowed, most)

    def _pruned(self, name: str, family: Family, fixed: Family) -> Family:
        """Without the members that do not pay. One that adds next to nothing goes at once; else the weakest goes."""
        while True:
            best, cost = family, self.scorer.cost(name, family)
            for member in sorted(family - fixed - self.scorer.plainly_needed(name, family)):
                best = min(best, family - {member}, key=lambda fewer: self.scorer.cost(name, fewer))
                if self.scorer.cost(name, best) < cost - self.scorer.edge_cost / 2:
                    break
            if best == family:
                return family
            family = best

    def _improved(
        self, name: str, family: Family, offered: Collection[str], fixed: Family, swapping: bool = False
    ) -> Family:
        def cost(candidate: Family) -> float:
            return self.scorer.cost(name, candidate)

        def extensions(base: Family, but: str, most: int) -> Iterable[Family]:
            suggested = self._suggested(name, base, set(offered) - {but}, most)
            return (base | {Input(other)} for other in suggested)

        family = self._pruned(name, family, fixed)
        for _ in range(1 if self.is_spent and self.rules.tier[name] == Tier.EVENT else 2 * MOST_PARENTS):
            larger = list(extensions(family, name, TRIED)) if len(family) < MOST_PARENTS else []
            # An input that does not pay for itself may still make another needless.
            helpful = (f for f in larger if cost(f) < cost(family) + self.scorer.edge_cost / 2)
            better = next((f for f in (self._pruned(name, f, fixed) for f in helpful) if cost(f) < cost(family)), None)
            if better is None and swapping and not self.is_spent:
                loose = sorted(family - fixed)
                swapped = (f for member in loose for f in extensions(family - {member}, member.name, 1))
                better = next((self._pruned(name, f, fixed) for f in swapped if cost(f) < cost(family)), None)
            if better is None:
                break
            family = better
        return family

    def _with_hidden(self, name: str, family: Family, offered: Iterable[str]) -> Family:
        """With the noise of each variable that the residual still follows, where that pays."""
        sources = [other for other in offered if self._may_hide(other, name)]
        while sources and len(family) < MOST_PARENTS:
            sources = [other for other in sources if all(member.name != other for member in family)]
            residual = self.scorer.residual(name, family)
            gains = [(self._noise(other) @ residual) ** 2 for other in sources]
            if not gains or max(gains) * self.scorer.runs < self.scorer.hopeful:
                break
            source = sources.pop(int(np.argmax(gains)))
            noise = Input(source, self.causes(source))
            if self.scorer.cost(name, family | {noise}) >= self.scorer.cost(name, family):
                break
            larger = self._pruned(name, family | {noise}, self.stated(name))
            if self._is_told_from_arrow(noise, name, larger):
                family = larger
        return family

    def _noise(self, name: str) -> Floats:
        causes = self.causes(name)
        if name not in self._noises or self._noises[name][0] != causes:
            self._noises[name] = causes, self.scorer.residual(name, family_of(causes))
        return self._noises[name][1]
