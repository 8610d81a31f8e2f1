"""A performance model: its file, and the values that every model has. Most of those are formulas like its own."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from graphlib import TopologicalSorter
from typing import NamedTuple

from unicorn.lenses.archives.formulas import Formula
from unicorn.lenses.archives.job import PHASE, TEXT, WORKER, Derivation, Meaning, ModelText
from unicorn.lenses.archives.schema import ModelFile

PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
LABELS = ("id", "name", "worker", "phase", "status")
FROM_RECORDS = (*LABELS, "start", "end")  # known before the operations are linked
GROUPS = {WORKER: "Whoever runs operations.", PHASE: "Operations that do one part of the work."}
LEAST_PEERS = 4  # below this, a median says little
_STATUS_RULE = "ok unless said; unfinished with no end; with no times, skipped, or pending if its parent is unfinished"
_PATH_RULE = "from the parent's end backwards, each step goes to the child that ends nearest to the last step's start"


class Definition(NamedTuple):
    unit: str
    description: str
    formula: Formula | None  # None where only the rule applies
    rule: str = ""  # in words, what the engine does beyond the formula
    rule_inputs: Sequence[tuple[str, str]] = ()

    def meaning(self) -> Meaning:
        rule, formula = Derivation(text=self.rule, inputs=list(self.rule_inputs)), self.formula
        return Meaning(
            unit=self.unit,
            description=self.description,
            formula=Derivation(text=formula.text, inputs=list(formula.inputs)) if formula else rule,
            rule=rule if formula and self.rule else None,
        )


class Model(ModelFile):
    texts: Sequence[ModelText]  # its own file, then each that it extends
    archive_format: int  # an older archive is derived again by the rules that it was built with

    @property
    def format(self) -> str:
        return self.log.format

    @property
    def root(self) -> str:
        return next(name for name, kind in self.operations.items() if not kind.parent)

    def kinds_in(self, name: str, scope: str) -> list[str]:
        """The kinds of operation that a scope stands for, in a formula of the kind `name`."""
        if scope == "parent":
            return [link.kind for link in self.operations[name].parent]
        if scope == "children":
            return [kind for kind in self.operations if name in self.kinds_in(kind, "parent")]
        return [] if scope in self.records else [scope or name]

    def below(self, name: str) -> list[str]:
        found = self.kinds_in(name, "children")
        for kind in found:
            found += [child for child in self.kinds_in(kind, "children") if child not in found]
        return found

    @cached_property
    def definitions(self) -> dict[str, dict[str, Definition]]:
        """Of each kind's values: the root first, and the groups last."""
        definitions = {name: self.built_in(name) for name in (self.root, *self.operations)}
        for name, kind in self.operations.items():
            definitions[name] |= {key: Definition(m.unit, m.description, m.formula) for key, m in kind.metrics.items()}
        return definitions | self._of_groups()

    @cached_property
    def order(self) -> list[tuple[str, str, Formula]]:
        """Each value that is derived from the tree, after those that it needs. Raises CycleError."""
        formulas = {
            (name, key): definition.formula
            for name, definitions in self.definitions.items()
            for key, definition in definitions.items()
            if definition.formula and key not in FROM_RECORDS
        }
        needs = {
            (name, key): [(kind, read.name) for read in formula.inputs for kind in self.kinds_in(name, read.scope)]
            for (name, key), formula in formulas.items()
            if name not in GROUPS
        }
        order = dict.fromkeys([*TopologicalSorter(needs).static_order(), *formulas])
        return [(*value, formulas[value]) for value in order if value in formulas]

    def built_in(self, name: str) -> dict[str, Definition]:
        kind, clock, children = self.operations[name], self.log.time_unit, self.kinds_in(name, "children")
        is_phase = not any(one.phase for one in self.operations.values()) and self.root in self.kinds_in(name, "parent")
        end_rule = "the last end of its children", [("children", "end")] * bool(children)
        if kind.parent and kind.end:
            end_rule = "the end of its parent, as the log gives none", [("parent", "end")]
        values = {
            "id": Definition(TEXT, "Which one it is.", kind.id, "" if kind.id else f"its key ({', '.join(kind.key)})"),
            "name": Definition(TEXT, "What it does.", kind.name),
            "worker": Definition(TEXT, "Who does it.", kind.worker),
            "phase": Definition(
                TEXT, "The phase that it counts toward.", Formula(f'"{name}"') if is_phase else kind.phase
            ),
            "status": Definition(TEXT, "How it ended.", kind.status, _STATUS_RULE),
            "start": Definition(
                clock,
                "When it began, on the log's clock.",
                kind.start,
                "the first start of its children",
                [("children", "start")] * bool(children),
            ),
            "end": Definition(clock, "When it ended, on the log's clock.", kind.end, *end_rule),
            "duration": _derived("s", "How long it took.", f"first({self._seconds('(end - start)')}, 0)"),
            "critical": Definition(
                "s",
                "The part of the critical path that runs through it.",
                None,
                _PATH_RULE,
                [(scope, time) for scope in (("", "parent") if kind.parent else ("",)) for time in ("start", "end")],
            ),
        }
        if children:
            formula = self._seconds(
                "(end - start - covered(greatest(children.start, start), least(children.end, end)))"
            )
            values["unaccounted"] = _derived("s", "The time in which none of its children runs.", formula)
        for child in (child for child in children if self.operations[child].parallel):
            ran = f"{child}.duration where {child}.start != null"
            formula = f"if(count({ran}) >= {LEAST_PEERS}, max({child}.duration) / {child}_median, null)"
            values[f"{child}_median"] = _derived("s", f"The median duration of a {child} in it.", f"median({ran})")
            values[f"{child}_skew"] = _derived("x", f"Its longest {child}, as a multiple of the median.", formula)
        if kind.parallel:
            formula = f"if(parent.{name}_skew == null, null, duration / parent.{name}_median)"
            values["lag"] = _derived("x", "Its duration, as a multiple of the median of its like.", formula)
        return values

    def _of_groups(self) -> dict[str, dict[str, Definition]]:
        """A group's children are the outermost operations that name it, and its parent is the root."""
        busy = self._seconds("covered(children.start, children.end)")
        shared = {
            "id": Definition(TEXT, "Its name.", None, "as its operations give it"),
            "operations": _derived("count", "How many operations it has.", "count(children)"),
            "work": _derived("s", "The durations of its operations, added up.", "sum(children.duration)"),
        }
        of_worker = {
            "busy": _derived("s", "The time in which it runs anything.", busy),
            "idle": _derived("s", "The time of the whole job in which it runs nothing.", "parent.duration - busy"),
        }
        of_phase = {"duration": _derived("s", "The time in which any of its operations runs.", busy)}
        return {WORKER: shared | of_worker, PHASE: shared | of_phase}

    def _seconds(self, span: str) -> str:
        # Seconds since 1970 leave a float some seven decimals.
        return f"round({span}, 6)" if self.log.time_unit == "s" else f"{span} / {PER_SECOND[self.log.time_unit]}"


def _derived(unit: str, description: str, formula: str) -> Definition:
    return Definition(unit, description, Formula(formula))
