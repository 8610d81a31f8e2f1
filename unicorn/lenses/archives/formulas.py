"""A formula's text, compiled to a function. It is evaluated for many rows at once, a column at a time."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from itertools import accumulate, pairwise
from typing import Any, NamedTuple, TypeAlias

from lark import Lark, Token, Tree, UnexpectedInput

from unicorn.errors import InputError
from unicorn.io.hints import quoted, suggestion
from unicorn.io.quantities import read_number
from unicorn.lenses.archives.functions import AGGREGATES, FUNCTIONS, OPERATORS, item

LONGEST_FORMULA = 2000  # characters
DEEPEST_FORMULA = 50
CONSTANTS = {"true": True, "false": False, "null": None}

Column: TypeAlias = list[Any]
Evaluate: TypeAlias = Callable[["Frame"], Column]


class Input(NamedTuple):
    """`name` of `scope`. Without a scope it is the row's own, and without a name it is the member itself."""

    scope: str
    name: str


class Names(NamedTuple):
    """What a formula may read: its row's own values, and the values of each scope."""

    own: Sequence[str]
    single: Mapping[str, Sequence[str]] = {}  # scopes that can be read outside an aggregate
    many: Mapping[str, Sequence[str]] = {}  # scopes that an aggregate can run over


class Frame(NamedTuple):
    """Rows to evaluate for. `members` gives each row's members in a scope, and a reader of those members' values."""

    size: int
    read: Callable[[Input], Column]
    members: Callable[[str], tuple[Sequence[Sequence[int]], Callable[[str], Column]]] | None = None


class Formula:
    """Its `inputs` and `values` are known once it is compiled."""

    def __init__(self, text: str) -> None:
        self._written, self.text = text, " ".join(text.split())

    def compile(self, names: Names) -> None:
        if len(text := self._written) > LONGEST_FORMULA:
            raise InputError(f"a formula may be {LONGEST_FORMULA:,} characters long.")
        try:
            tree = _parser().parse(text)
        except UnexpectedInput as error:
            ended = getattr(getattr(error, "token", None), "type", "") == "$END"
            problem = "ends too soon" if ended else f"cannot be read from {quoted(text[error.pos_in_stream :])} on"
            raise InputError(f"the formula {quoted(text)} {problem}.") from None
        compiler = _Compiler(names)
        self.values = compiler.compile(tree, 0)
        self.inputs = list(dict.fromkeys(wanted for wanted, _ in compiler.reads))
        for (scope, name), is_aggregated in compiler.reads:
            if scope and not is_aggregated and not (name and scope in names.single):
                read, aggregate = (f"{scope}.{name}", "sum") if name else (scope, "count")
                raise InputError(f"`{read}` may be many values. Aggregate it, as in `{aggregate}({read})`.")


@cache
def _parser() -> Lark:
    return Lark.open("formula.lark", rel_to=__file__, parser="lalr", maybe_placeholders=True)


class _Compiler:
    def __init__(self, names: Names) -> None:
        self._names, self._scopes = names, {**names.single, **names.many}
        self.reads: list[tuple[Input, bool]] = []  # each with whether an aggregate runs over it

    def compile(self, tree: Tree[Token], depth: int) -> Evaluate:
        if depth > DEEPEST_FORMULA:
            raise InputError(f"a formula may nest {DEEPEST_FORMULA} deep.")
        word = next((str(child) for child in tree.children if isinstance(child, Token)), "")
        branches = [child for child in tree.children if isinstance(child, Tree)]
        if tree.data == "attribute" and branches[0].data == "name" and branches[0].children[0] in self._scopes:
            return self._member(str(branches[0].children[0]), word)
        earlier_reads = len(self.reads)
        parts = [self.compile(branch, depth + 1) for branch in branches]
        match tree.data:
            case "number":
                return _constant(read_number(word))
            case "text":
                return _constant(word[1:-1])
            case "name":
                return self._name(word)
            case "attribute":
                return _entry(parts[0], word)
            case "index" if branches[1].data == "text":
                return _entry(parts[0], str(branches[1].children[0])[1:-1])
            case "negate":
                return _call(OPERATORS["-"], [_constant(0), *parts])
            case "call":
                where = parts.pop() if tree.children[-1] is not None else None
                return self._function(word, parts, where, earlier_reads)
        return _call(OPERATORS[word or tree.data], parts)

    def _name(self, name: str) -> Evaluate:
        if name in CONSTANTS:
            return _constant(CONSTANTS[name])
        if name not in (known := [*self._names.own, *self._scopes]):
            raise InputError(f"unknown name {quoted(name)}.{suggestion(name, known)}")
        return self._read(Input(name, "") if name in self._scopes else Input("", name))

    def _member(self, scope: str, name: str) -> Evaluate:
        if name not in self._scopes[scope]:
            raise InputError(f"`{scope}` has no {quoted(name)}.{suggestion(name, self._scopes[scope])}")
        return self._read(Input(scope, name))

    def _read(self, wanted: Input) -> Evaluate:
        self.reads.append((wanted, False))
        return lambda frame: frame.read(wanted)

    def _function(self, name: str, arguments: list[Evaluate], where: Evaluate | None, earlier_reads: int) -> Evaluate:
        if (function := FUNCTIONS.get(name) or AGGREGATES.get(name)) is None:
            raise InputError(f"unknown function {quoted(name)}.{suggestion(name, [*FUNCTIONS, *AGGREGATES])}")
        if not function.fewest <= len(arguments) <= function.most:
            wanted = " to ".join(map(str, sorted({function.fewest, function.most})))
            other = {"min": " For the smaller of two, use `least`.", "max": " For the larger of two, use `greatest`."}
            raise InputError(f"`{name}` takes {wanted} argument{'s' * (function.most > 1)}.{other.get(name, '')}")
        if name in FUNCTIONS:
            if where:
                raise InputError(f"`where` belongs in an aggregate, and `{name}` is none.")
            return _call(function.compute, arguments)
        reads, many = self.reads[earlier_reads:], self._names.many
        if any(is_aggregated for _, is_aggregated in reads):
            raise InputError("an aggregate cannot hold another. Make the inner one a metric of its own.")
        if len(scopes := {read.scope for read, _ in reads} & many.keys()) != 1:
            choices = f": {', '.join(many)}" if many else ", and here there is none"
            raise InputError(f"`{name}` runs over exactly one kind of record or operation{choices}.")
        self.reads[earlier_reads:] = [(read, read.scope in scopes) for read, _ in reads]
        return partial(_aggregate, function.compute, arguments, where, scopes.pop())


def _constant(value: Any) -> Evaluate:
    return lambda frame: [value] * frame.size


def _call(function: Callable[..., Any], arguments: Sequence[Evaluate]) -> Evaluate:
    return lambda frame: list(map(function, *(argument(frame) for argument in arguments)))


def _entry(holder: Evaluate, key: str) -> Evaluate:
    """Most of the work on a large log is this, so a plain key spares the call of `item`."""
    if key == "*":
        return _call(item, [holder, _constant(key)])
    return lambda frame: [one.get(key) if type(one) is dict else None for one in holder(frame)]


def _aggregate(
    function: Callable[..., Any], arguments: Sequence[Evaluate], where: Evaluate | None, scope: str, frame: Frame
) -> Column:
    """The arguments are evaluated once, for every pair of a row and a member of it."""
    assert frame.members is not None
    groups, read_member = frame.members(scope)
    members = [member for group in groups for member in group]

    def read(wanted: Input) -> Column:
        if wanted.scope != scope:
            return [value for value, group in zip(frame.read(wanted), groups, strict=True) for _ in group]
        return list(map(read_member(wanted.name).__getitem__, members)) if wanted.name else [True] * len(members)

    pairs = Frame(len(members), read)
    columns = [argument(pairs) for argument in arguments]
    if where:
        kept = where(pairs)
        columns = [[value if keep else None for value, keep in zip(one, kept, strict=True)] for one in columns]
    of_nothing = function(*([] for _ in columns))
    bounds = pairwise(accumulate(map(len, groups), initial=0))
    return [function(*(one[a:b] for one in columns)) if b > a else of_nothing for a, b in bounds]
