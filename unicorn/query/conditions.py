"""The text of a constraint or a `when`, checked against the options."""

from __future__ import annotations

from collections.abc import Mapping

from unicorn.errors import InputError
from unicorn.io.amounts import suffix_of
from unicorn.io.hints import nearest, quoted, unknown
from unicorn.io.quantities import read_quantity
from unicorn.io.units import convert
from unicorn.query.dimensions import in_base_units
from unicorn.query.expressions import AllOf, AnyOf, Arithmetic, Compare, Constant, Not, Rule, Term, Test, Variable
from unicorn.query.options import find_value, is_inferred, not_a_value
from unicorn.query.space import Choice, Option
from unicorn.query.syntax import OPERATORS, Node, branches, name_of, parse, scalar_of, tokens


def parse_condition(text: str, options: Mapping[str, Option], units: Mapping[str, str]) -> Rule:
    resolver = _Resolver(options, units)
    test = resolver.test(branches(parse(text, "condition"))[0])
    if not resolver.names:
        raise InputError(f"{quoted(text)} names no option.")
    return Rule(text.strip(), frozenset(resolver.names), test)


def _has_only_words(option: Option) -> bool:
    return isinstance(option, Choice) and not option.amounts and {type(value) for value in option.values} == {str}


class _Resolver:
    def __init__(self, options: Mapping[str, Option], units: Mapping[str, str]) -> None:
        self._options = options
        self._units = units
        self.names: set[str] = set()

    def test(self, node: Node) -> Test:
        parts = branches(node)
        match node.data:
            case "any":
                return AnyOf(tuple(map(self.test, parts)))
            case "all":
                return AllOf(tuple(map(self.test, parts)))
            case "negation":
                return Not(self.test(parts[0]))
            case "chain":
                links = zip(parts, tokens(node), parts[1:], strict=False)
                tests = tuple(self._compare(left, OPERATORS[symbol], right) for left, symbol, right in links)
                return tests[0] if len(tests) == 1 else AllOf(tests)
            case "among":
                return AnyOf(tuple(self._compare(parts[0], "==", member) for member in branches(parts[1])))
            case "not_among":
                return AllOf(tuple(self._compare(parts[0], "!=", member) for member in branches(parts[1])))
        return self._switch(node)

    def _switch(self, node: Node) -> Test:
        """An option on its own, as in `when: cache`."""
        option = self._option(node)
        if isinstance(option, Choice) and set(option.values) <= {False, True}:
            return Compare(self._variable(option), "==", Constant(True))
        if option is None:
            self._number(node)  # an unknown name is the likelier mistake
            raise InputError("a number is not a condition. Compare it with something.")
        raise InputError(
            f"{quoted(option.name)} is not true or false. "
            f"Compare it, as in `{option.name} == {option.spell(option.default)}`."
        )

    def _compare(self, left: Node, symbol: str, right: Node) -> Compare:
        test = self._as_written(left, symbol, right)
        if symbol in ("==", "!=") and (
            self._is_listed(test.left, test.right) or self._is_listed(test.right, test.left)
        ):
            return test
        return in_base_units(test, self._options, self._units)

    def _is_listed(self, one: Term, other: Term) -> bool:
        """Whether `one` is a list, whose values are told from `other` as they stand."""
        if not isinstance(one, Variable) or not isinstance(option := self._options[one.name], Choice):
            return False
        if isinstance(other, Constant):
            return other.value in option.values or is_inferred(option)
        return isinstance(other, Variable) and not option.ordered

    def _as_written(self, left: Node, symbol: str, right: Node) -> Compare:
        one, other = self._option(left), self._option(right)
        if symbol not in ("==", "!="):
            return Compare(self._number(left, other), symbol, self._number(right, one))
        if one is not None:
            return Compare(self._variable(one), symbol, self._counterpart(right, one))
        if other is not None:
            return Compare(self._counterpart(left, other), symbol, self._variable(other))
        return Compare(self._number(left), symbol, self._number(right))

    def _counterpart(self, node: Node, option: Option) -> Term:
        """What `option` is said to equal. Its own values come first: in `mode == cache`, cache may be both."""
        if node.data != "atom" or not isinstance(option, Choice):
            return self._number(node, option)
        token, other = tokens(node)[0], self._option(node)
        written = scalar_of(token)
        if (value := find_value(option, written)) is not None and not (other and token.type == "BACKQUOTED"):
            return Constant(value)
        if other is not None:
            return self._variable(other)
        if is_inferred(option) or (written.number is not None and not _has_only_words(option)):
            return Constant(written.value)
        numeric = read_quantity(written.text) or nearest(written.text, self._options)
        if option.ordered and numeric:
            return self._number(node, option)
        raise InputError(not_a_value(option, written))

    def _number(self, node: Node, beside: Option | None = None) -> Term:
        parts = branches(node)
        match node.data:
            case "sum" | "product":
                first, *rest = map(self._number, parts)
                return Arithmetic(first, tuple(zip(map(str, tokens(node)), rest, strict=True)))
            case "negative":
                return Arithmetic(Constant(0), (("-", self._number(parts[0])),))
            case "atom":
                return self._atom(node, beside)
        raise InputError("a condition cannot be used as a number. Join conditions with `and` or `or`.")

    def _atom(self, node: Node, beside: Option | None) -> Term:
        if (option := self._option(node)) is not None:
            return self._numeric_variable(option)
        text = name_of(node)
        if text.startswith("-") and text[1:] in self._options:
            return Arithmetic(Constant(0), (("-", self._numeric_variable(self._options[text[1:]])),))
        quantity = read_quantity(text)
        if quantity is not None and not quantity.unit:
            return Constant(convert(quantity, text, None))
        if beside is not None:
            self._numeric_variable(beside)  # in `mode > fast`, the order is the mistake and not the word
        if suffix_of(text) and (beside is None or beside.amounts):
            return Constant(text)  # what it comes to depends on the rest of the comparison
        if quantity is not None:
            if beside is not None and beside.amounts:
                raise InputError(f"{quoted(text)} is no size or duration, such as {beside.default}.")
            if beside is None:
                raise InputError(f"{quoted(text)} has a unit, so it must be compared directly with one option.")
            return Constant(convert(quantity, beside.name, self._units.get(beside.name)))
        if "-" in text and all(part in self._options or read_quantity(part) for part in text.split("-")):
            raise InputError(f"unknown option {quoted(text)}. A minus needs spaces: `{text.replace('-', ' - ')}`.")
        raise InputError(unknown("option", text, self._options))

    def _option(self, node: Node) -> Option | None:
        if node.data != "atom":
            return None
        token = tokens(node)[0]
        written = scalar_of(token)
        return None if token.type == "QUOTED" or written.number is not None else self._options.get(written.text)

    def _numeric_variable(self, option: Option) -> Variable:
        if _has_only_words(option):
            raise InputError(f"the values of {quoted(option.name)} are words, which allow only ==, != and `in`.")
        return self._variable(option)

    def _variable(self, option: Option) -> Variable:
        self.names.add(option.name)
        return Variable(option.name)
