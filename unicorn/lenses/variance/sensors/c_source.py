"""C, through tree-sitter: to the steps of `analysis`, and back with sensors. Macros are not expanded."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import tree_sitter_c
from tree_sitter import Language, Node, Parser

from unicorn.lenses.variance.findings import Activity
from unicorn.lenses.variance.sensors.analysis import (
    NOTHING,
    UNKNOWN,
    Assign,
    Call,
    Choice,
    Function,
    Loop,
    Names,
    Statement,
    Step,
    Work,
    assignment,
    contents,
)

# A library function, to the arguments that decide its work, and what it does.
_SIZED: dict[str, tuple[tuple[int, ...], Activity]] = {
    **dict.fromkeys(("memcpy", "memset", "memmove"), ((2,), "computation")),
    **dict.fromkeys(("read", "write", "pread", "pwrite"), ((2,), "io")),
    **dict.fromkeys(("fread", "fwrite"), ((1, 2), "io")),
    **dict.fromkeys(("fsync", "fdatasync"), ((), "io")),
    **dict.fromkeys(("send", "recv", "MPI_Reduce", "MPI_Allreduce"), ((2,), "communication")),
    **dict.fromkeys(("MPI_Send", "MPI_Recv", "MPI_Sendrecv", "MPI_Bcast", "MPI_Alltoall"), ((1,), "communication")),
    **dict.fromkeys(("MPI_Gather", "MPI_Allgather", "MPI_Scatter"), ((1,), "communication")),
    **dict.fromkeys(("MPI_Barrier", "pthread_barrier_wait"), ((), "communication")),
}
_PURE = re.compile(
    r"(sqrt|cbrt|a?sinh?|a?cosh?|a?tan[h2]?|exp2?|log(2|10)?|pow|f?abs|floor|ceil|fm(in|ax|od|a))[fl]?|[A-Z_0-9]+"
)
_QUICK = ("rand", "random", "rand_r", "drand48")
_LOOPS = ("for_statement", "while_statement", "do_statement")
_NATIVE = Path(__file__).parents[1] / "native"
_OPENING = (
    b"static unsigned char unicorn_is_on[%d]; static __UINT64_TYPE__ unicorn_now(void); "
    b"static void unicorn_tock(unsigned, unsigned, __UINT64_TYPE__);\n#line 1\n"
)


class CSource:
    def __init__(self, name: str, text: bytes) -> None:
        self._name, self._text = name, text.removeprefix(b"\xef\xbb\xbf")
        tree = Parser(Language(tree_sitter_c.language())).parse(self._text)
        self._definitions = {_declared(node): node for node in _definitions(tree.root_node) if not node.has_error}
        self.names = list(self._definitions)

    def functions(self, known: Collection[str]) -> list[Function]:
        return [_Reader(name, self._name, known).function(node) for name, node in self._definitions.items()]

    def instrumented(self, sensors: Sequence[tuple[Statement, int]]) -> bytes:
        """Each statement comes with its kind, as in `native/tally.h`."""
        text = self._text
        for number, (statement, kind) in sorted(enumerate(sensors), key=lambda sensor: -sensor[1][0].handle.start_byte):
            start, end = statement.handle.byte_range
            tick = b"{ __UINT64_TYPE__ unicorn_began = unicorn_is_on[%d] ? unicorn_now() : 0; " % number
            tock = b" if (unicorn_began) unicorn_tock(%d, %d, unicorn_began); }" % (number, kind)
            text = text[:start] + tick + b"{ " + text[start:end] + b" }" + tock + text[end:]
        runtime = b"".join((_NATIVE / name).read_bytes() for name in ("tally.h", "sensors.h"))
        return _OPENING % len(sensors) + text + b"\n" + runtime


def _definitions(node: Node) -> Iterator[Node]:
    for child in node.named_children:
        if child.type == "function_definition":
            yield child
        elif child.type.startswith("preproc_") or child.type in ("ERROR", "linkage_specification", "declaration_list"):
            yield from _definitions(child)


def _text(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def _listed(node: Node | None, field: str) -> list[Node]:
    listed = node and node.child_by_field_name(field)
    return [child for child in listed.named_children if child.type != "comment"] if listed else []


def _declared(node: Node) -> str:
    while node.type != "identifier" and (
        inside := node.child_by_field_name("declarator") or node.named_child(0) if node.named_child_count else None
    ):
        node = inside
    return _text(node)


class _Reader:
    def __init__(self, name: str, file: str, known: Collection[str]) -> None:
        self._function, self._known = Function(name, file, []), known
        self._is_under_pragma = False

    def function(self, node: Node) -> Function:
        declarator = node.child_by_field_name("declarator")
        while declarator and declarator.type != "function_declarator":
            declarator = declarator.child_by_field_name("declarator")
        self._function.parameters = list(map(_declared, _listed(declarator, "parameters")))
        self._function.own.update(self._function.parameters)
        self._function.body = self._steps(node.child_by_field_name("body"))
        return self._function

    def _steps(self, node: Node | None) -> list[Step]:
        if node is None:
            return []
        field, steps = node.child_by_field_name, list[Step]()
        if node.type in _LOOPS:
            return self._loop(node)
        if node.type in ("if_statement", "switch_statement"):
            uses = self._value(field("condition"), steps)
            ways = [self._steps(field("consequence") or field("body")), self._steps(field("alternative"))]
            return [*steps, Choice(uses, ways)]
        if node.type == "declaration":
            for declarator in node.children_by_field_name("declarator"):
                if not _text(node).startswith("static"):
                    self._function.own.add(name := _declared(declarator))
                    if value := declarator.child_by_field_name("value"):
                        steps += assignment(name, self._value(value, steps))
            return steps
        if node.type == "goto_statement":
            return [Work(UNKNOWN)]
        if node.type == "expression_statement":
            self._value(node, steps)
            if self._is_under_pragma or _follows_pragma(node):
                return steps
            return [Statement(steps, node.start_point.row + 1, node)]
        if node.type in ("compound_statement", "else_clause", "labeled_statement"):
            return [step for child in node.named_children for step in self._steps(child)]
        if node.type == "case_statement" or node.type.startswith("preproc_"):
            return [Choice(NOTHING, [[step for child in node.named_children for step in self._steps(child)], []])]
        self._value(node, steps)
        return steps

    def _loop(self, node: Node) -> list[Step]:
        field, test = node.child_by_field_name, list[Step]()
        # A pragma must stand right before its loop, and may need the loops inside to be perfectly nested.
        was_under, self._is_under_pragma = self._is_under_pragma, self._is_under_pragma or _follows_pragma(node)
        first = self._steps(field("initializer"))
        uses = self._value(field("condition"), test)
        steps = [*first, *test, Loop(uses, [*self._steps(field("body")), *self._steps(field("update")), *test])]
        is_free, self._is_under_pragma = not self._is_under_pragma, was_under
        return [Statement(steps, node.start_point.row + 1, node, is_loop=True)] if is_free else steps

    def _value(self, node: Node | None, steps: list[Step]) -> Names:
        """What an expression's value depends on. Its effects are added to `steps`."""
        if node is None or node.type == "sizeof_expression":
            return NOTHING
        field = node.child_by_field_name
        if node.type == "identifier":
            return frozenset([_text(node)])
        if node.type == "call_expression":
            return self._call(node, steps)
        if node.type in ("assignment_expression", "update_expression"):
            target = field("left") or field("argument")
            uses, read = self._value(field("right"), steps), self._value(target, steps)
            if target is not None and target.type == "identifier":
                steps += assignment(_text(target), uses if _text(field("operator")) == "=" else uses | read)
            else:
                steps.append(Assign(frozenset(n for n in read if n.endswith("[]")), uses | read, is_whole=False))
            return uses | read
        uses = NOTHING.union(*(self._value(child, steps) for child in node.named_children))
        if node.type in ("subscript_expression", "field_expression") or (
            node.type == "pointer_expression" and _text(node)[0] == "*"
        ):
            return uses | contents(self._holder(field("argument")))
        return uses

    def _holder(self, node: Node | None) -> Names:
        while node and node.type == "subscript_expression":
            node = node.child_by_field_name("argument")
        return self._value(node, [])

    def _call(self, node: Node, steps: list[Step]) -> Names:
        name, given = _text(node.child_by_field_name("function")), _listed(node, "arguments")
        arguments = [self._value(child, steps) for child in given]
        everything = NOTHING.union(*arguments)
        if name in self._known:
            steps.append(Call(name, arguments, list(map(_text, given))))
        elif _PURE.fullmatch(name):
            return everything
        elif name in _SIZED:
            places, activity = _SIZED[name]
            uses = NOTHING.union(*(arguments[place] for place in places if place < len(arguments)))
            steps.append(Work(uses, activity, is_heavy=True))
        elif name not in _QUICK:
            steps.append(Work(UNKNOWN))
        addressed = NOTHING.union(
            *(names for names, child in zip(arguments, given, strict=True) if _text(child)[0] == "&")
        )
        written = addressed if name in self._known else addressed | contents(everything)
        steps.append(Assign(written - UNKNOWN, UNKNOWN, is_whole=False))
        return UNKNOWN


def _follows_pragma(node: Node) -> bool:
    earlier = node.prev_named_sibling
    while earlier and earlier.type == "comment":
        earlier = earlier.prev_named_sibling
    return earlier is not None and earlier.type == "preproc_call"
