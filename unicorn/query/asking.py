"""A question's text to its value, with its names checked and its numbers converted."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from unicorn.errors import InputError
from unicorn.io.dates import DATE_UNIT, read_date_s
from unicorn.io.hints import quoted, suggestion
from unicorn.io.quantities import read_amount, read_quantity
from unicorn.io.units import convert, same_unit
from unicorn.query.configurations import Configurations
from unicorn.query.options import find_value, value_of
from unicorn.query.questions import KINDS, Comparison, Direction, Improvement, Question
from unicorn.query.readings import Readings
from unicorn.query.scalars import Scalar
from unicorn.query.space import Choice, Config, Space, Value
from unicorn.query.syntax import OPERATORS, Node, branches, name_of, parse, scalar_of, tokens
from unicorn.query.workloads import for_each_workload


@dataclass(frozen=True)
class Scope:
    """Everything that a question may name. Each method reads a node of the grammar, or refuses it."""

    space: Space
    readings: Readings
    configurations: Configurations
    is_table: bool = False  # whose rows may have dates

    def question(self, text: str) -> Question:
        form = branches(parse(text, "question"))[0]
        return for_each_workload(KINDS[form.data].read(text.strip(), self, *form.children), self.readings.workloads)

    def declared_objectives(self, text: str) -> tuple[tuple[str, Direction], ...]:
        form = branches(parse(text, "question"))[0]
        return KINDS[form.data].declared_objectives(self, *form.children)

    def reading(self, node: Node, *, or_option: bool = False) -> str:
        return self.readings.require(name_of(node), or_option=or_option, certain=tokens(node)[0].type == "BACKQUOTED")

    def variable(self, node: Node) -> str:
        return self.reading(node, or_option=True)

    def objective(self, node: Node) -> str:
        name, objectives = name_of(node), self.readings.objectives
        if name in objectives:
            return name
        if name in self.readings.known or not objectives:
            raise InputError(
                f"{quoted(name)} is not an objective, so it is not known which way is better. "
                f"Add `{name}: minimize` or `{name}: maximize` under `objectives`."
            )
        raise InputError(f"{quoted(name)} is not under `objectives`.{suggestion(name, objectives)}")

    def configuration(self, node: Node) -> str:
        """In a table, a date stands for the configuration that was run then."""
        name = name_of(node)
        is_date = self.is_table and name not in self.configurations.usable and read_date_s(name) is not None
        return name if is_date else self.configurations.require(name)

    def periods(self, node: Node) -> tuple[str, str]:
        """The names of the configurations that were run first after a date, and last before it."""
        if not self.is_table or read_date_s(date := name_of(node)) is None:
            raise InputError("`after` needs a table as the system, and a date such as 2024-01-31.")
        return f"after {date}", f"before {date}"

    def is_unordered(self, name: str) -> bool:
        return isinstance(option := self.space.options.get(name), Choice) and not option.ordered

    def bound(self, node: Node) -> Comparison:
        """A limit or a goal: a reading against a number."""
        subject, value = branches(node)
        if name_of(subject) in self.space.options:
            raise InputError(f"{quoted(name_of(subject))} is an option. Limit it under `constraints`.")
        name, operator = self.reading(subject), OPERATORS[tokens(node)[0]]
        if name in self.readings.context:
            raise InputError(f"{quoted(name)} is context, which no option changes. No configuration can be held to it.")
        if operator in ("==", "!="):
            raise InputError(f"a measurement is never exact: compare {quoted(name)} with <, <=, > or >=.")
        return Comparison(name, operator, float(self.number(name, value)))

    def improvement(self, node: Node) -> Improvement:
        subject, value = branches(node)
        name, quantity = self.objective(subject), read_quantity(_written(value).text)
        relative = quantity is not None and same_unit(quantity.unit, "%")
        amount = float(convert(quantity, name, "fraction") if quantity and relative else self.number(name, value))
        if amount <= 0:
            raise InputError("an improvement must be above zero.")
        if relative and amount > 1 and self.readings.objectives[name] == "minimize":
            raise InputError(f"{quoted(name)} cannot fall by more than 100%. Twice as fast is `improves by 50%`.")
        return Improvement(name, amount, relative)

    def interventions(self, settings: Iterable[Node]) -> Config:
        values: dict[str, Value] = {}
        for setting in settings:
            subject, value = branches(setting)
            name = self.variable(subject)
            if OPERATORS[tokens(setting)[0]] != "==":
                raise InputError(f"an intervention sets one value: write `{name} = {_written(value).text}`.")
            if name in values:
                raise InputError(f"{quoted(name)} is set twice.")
            values[name] = self.level(name, value)
        return values

    def observation(self, node: Node) -> Comparison:
        subject, value = branches(node)
        name, operator = self.variable(subject), OPERATORS[tokens(node)[0]]
        if operator in ("==", "!="):
            return Comparison(name, operator, self.level(name, value))
        if self.is_unordered(name):
            raise InputError(f"the values of {quoted(name)} have no order. Compare it with == or !=.")
        return Comparison(name, operator, self.number(name, value))

    def level(self, name: str, node: Node) -> Value:
        """A value that an option or a reading takes."""
        option, written = self.space.options.get(name), _written(node)
        if isinstance(option, Choice) and (listed := find_value(option, written)) is not None:
            return listed
        if option is None and self._date_s(node) is not None:
            return self.number(name, node)
        # With no unit declared, 64MB may be a word among an option's values.
        counts = option is None or (name in self.readings.units and not option.amounts)
        if tokens(node)[0].type in ("WORD", "GROUPED") and counts and read_quantity(written.text):
            written = Scalar.bare(str(self.number(name, node)))
        if option is not None:
            return value_of(option, written)
        if written.number is None and (name in self.readings.objectives or name in self.readings.units):
            return self.number(name, node)
        return written.value

    def number(self, name: str, node: Node) -> int | float:
        if (seconds := self._date_s(node)) is not None:
            if name in self.readings.objectives or self.readings.units.get(name, DATE_UNIT) != DATE_UNIT:
                raise InputError(f"{quoted(name)} holds no dates, so it cannot be compared with one.")
            return seconds
        option, text = self.space.options.get(name), _written(node).text
        if option is None or option.amounts is None:
            return read_amount(text, name, self.readings.units.get(name))
        if (number := option.amounts.number(text)) is None:
            raise InputError(f"{quoted(name)} takes values such as {option.default}, and {quoted(text)} is not one.")
        return number

    def _date_s(self, node: Node) -> float | None:
        return read_date_s(_written(node).text) if self.is_table else None


def _written(node: Node) -> Scalar:
    first, *rest = tokens(node)
    if not rest:
        return scalar_of(first)
    return Scalar.word(first + "".join(f" {t}" if t.type == "WORD" and i == 0 else t for i, t in enumerate(rest)))
