"""Python, through its own parser: to the steps of `analysis`, and back with sensors."""

from __future__ import annotations

import ast
from collections.abc import Collection, Sequence
from pathlib import Path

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

# These take the same time whatever they are given: sizes and views, and arithmetic.
_QUICK = {"len", "range", "enumerate", "zip", "reversed"}
_QUICK |= {"abs", "int", "float", "round", "divmod", "pow", "ord", "chr", "bool", "isinstance"}
_GROWING = {"append", "add", "pop", "popleft", "appendleft", "setdefault", "discard"}
_CHANCE = {"random", "randrange", "randint", "uniform", "gauss", "choice", "get", "seek", "flush"}
# The work of these grows with the size of what they are given.
_SIZED: dict[str, Activity] = {
    **dict.fromkeys(("sum", "min", "max", "sorted", "list", "tuple", "bytes", "bytearray"), "computation"),
    **dict.fromkeys(("copy", "dot", "matmul", "sha256", "sha1", "md5", "crc32"), "computation"),
    **dict.fromkeys(("write", "pwrite", "pread", "read", "fsync", "fdatasync"), "io"),
    **dict.fromkeys(("sendall", "Send", "Recv", "Bcast", "Allreduce", "Barrier", "barrier"), "communication"),
}
_SWITCH = "_unicorn_on_{0}"
_TICK = "_unicorn_began_{0} = _unicorn_on_{0} and _unicorn_.now()"
_TOCK = "if _unicorn_began_{0}: _unicorn_.tock({0}, {1}, _unicorn_began_{0})"
# The runtime is written into each file, so that the copy runs wherever the original does.
_OPENING = """
_unicorn_ = __import__('types').ModuleType('unicorn_sensors')
exec({!r}, vars(_unicorn_))
_unicorn_.switch_on(__import__('builtins').globals(), {})
"""


class PythonSource:
    def __init__(self, name: str, text: bytes) -> None:
        self._name, self._tree = name, ast.parse(text)
        self._first_line = text.partition(b"\n")[0] + b"\n" if text.startswith(b"#!") else b""
        self._definitions = [node for node in ast.walk(self._tree) if isinstance(node, ast.FunctionDef)]
        self.names = [node.name for node in self._definitions]

    def functions(self, known: Collection[str]) -> list[Function]:
        functions = [Function("<module>", self._name, [], _Reader(known).steps(self._tree.body))]
        for node in self._definitions:
            inside = list(ast.walk(node))
            if any(isinstance(each, ast.Yield | ast.YieldFrom) for each in inside):  # its caller runs in between
                functions.append(Function(node.name, self._name, [], [Work(UNKNOWN)]))
                continue
            parameters = [argument.arg for argument in (*node.args.posonlyargs, *node.args.args)]
            own = {each.id for each in inside if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)}
            own -= {name for each in inside if isinstance(each, ast.Global | ast.Nonlocal) for name in each.names}
            body = _Reader(known).steps(node.body)
            functions.append(Function(node.name, self._name, parameters, body, own | set(parameters)))
        return functions

    def instrumented(self, sensors: Sequence[tuple[Statement, int]]) -> bytes:
        marks = {statement.handle: (number, kind) for number, (statement, kind) in enumerate(sensors)}

        def around(node: ast.stmt) -> list[ast.stmt]:
            if node not in marks:
                return [node]
            timed = [*ast.parse(_TICK.format(*marks[node])).body, node, *ast.parse(_TOCK.format(*marks[node])).body]
            if isinstance(node, ast.For | ast.While):  # it may hold a `global`, which cannot stand twice
                return timed
            # A call may be in a tight loop. Written twice, it costs one test of the switch once that is off.
            return [ast.If(ast.Name(_SWITCH.format(*marks[node])), timed, [node])]

        for holder in list(ast.walk(self._tree)):
            for key in ("body", "orelse", "finalbody"):
                if isinstance(block := getattr(holder, key, None), list):
                    setattr(holder, key, [each for node in block for each in around(node)])
        runtime = Path(__file__).with_name("runtime.py").read_text(encoding="utf-8")
        body = self._tree.body
        place = (ast.get_docstring(self._tree) is not None) + sum(
            getattr(n, "module", "") == "__future__" for n in body
        )
        body[place:place] = ast.parse(_OPENING.format(runtime, len(sensors))).body
        return self._first_line + ast.unparse(self._tree).encode() + b"\n"


class _Reader:
    def __init__(self, known: Collection[str]) -> None:
        self._known = known

    def steps(self, block: Sequence[ast.stmt]) -> list[Step]:
        return [step for node in block for step in self._statement(node)]

    def _statement(self, node: ast.stmt) -> list[Step]:
        steps: list[Step] = []
        match node:
            case ast.For():
                steps.append(self._loop(node.target, node.iter, self.steps(node.body), steps))
                return [Statement([*steps, *self.steps(node.orelse)], node.lineno, node, is_loop=True)]
            case ast.While():
                loop = Loop(self._value(node.test, steps), [*self.steps(node.body), *steps])
                return [Statement([*steps, loop, *self.steps(node.orelse)], node.lineno, node, is_loop=True)]
            case ast.If():
                choice = Choice(self._value(node.test, steps), [self.steps(node.body), self.steps(node.orelse)])
                return [*steps, choice]
            case ast.With():
                for item in node.items:
                    self._assign(item.optional_vars, self._value(item.context_expr, steps), steps)
                return [*steps, Work(UNKNOWN), *self.steps(node.body)]
            case ast.Try():
                handled = [Choice(UNKNOWN, [self.steps(handler.body), []]) for handler in node.handlers]
                return [*self.steps(node.body), *handled, *self.steps([*node.orelse, *node.finalbody])]
            case ast.Match():
                return [Choice(UNKNOWN, [[], *(self.steps(case.body) for case in node.cases)])]
            case ast.Assign() | ast.AnnAssign() | ast.AugAssign():
                uses = self._value(node.value, steps)
                uses |= self._value(node.target, []) if isinstance(node, ast.AugAssign) else NOTHING
                for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                    self._assign(target, uses, steps)
            case ast.Expr() | ast.Return() | ast.Assert():
                self._value(node, steps)
            case ast.Delete():
                steps.append(Assign(self._value(node, []), UNKNOWN, is_whole=False))
        return steps if isinstance(node, ast.Return) or not steps else [Statement(steps, node.lineno, node)]

    def _loop(self, target: ast.expr, over: ast.expr, body: list[Step], steps: list[Step]) -> Loop:
        uses, taken = self._value(over, steps), list[Step]()
        self._assign(target, uses | contents(uses), taken)
        # The variable differs from one pass to the next.
        again = Assign(self._value(target, []), NOTHING, is_whole=False)
        return Loop(uses, [*taken, again, *body])

    def _assign(self, target: ast.expr | None, uses: Names, steps: list[Step]) -> None:
        if isinstance(target, ast.Name):
            steps += assignment(target.id, uses)
        elif isinstance(target, ast.Subscript | ast.Attribute):
            steps.append(Assign(contents(self._holder(target)), uses, is_whole=False))
        elif target is not None:
            for part in (part for part in ast.iter_child_nodes(target) if isinstance(part, ast.expr)):
                self._assign(part, uses | contents(uses), steps)

    def _holder(self, node: ast.expr) -> Names:
        return self._holder(node.value) if isinstance(node, ast.Subscript | ast.Attribute) else self._value(node, [])

    def _value(self, node: ast.AST | None, steps: list[Step]) -> Names:
        """What an expression's value, or its size, depends on. Its effects are added to `steps`."""
        match node:
            case None | ast.Lambda():
                return NOTHING
            case ast.Name():
                return frozenset([node.id])
            case ast.Call():
                return self._call(node, steps)
            case ast.NamedExpr():
                self._assign(node.target, uses := self._value(node.value, steps), steps)
                return uses
            case ast.ListComp() | ast.SetComp() | ast.GeneratorExp() | ast.DictComp():
                body: list[Step] = []
                for part in [node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt]:
                    self._value(part, body)
                for clause in reversed(node.generators):
                    outer: list[Step] = []
                    tests = NOTHING.union(*(self._value(test, body) for test in clause.ifs))
                    outer.append(self._loop(clause.target, clause.iter, [Choice(tests, [body, []])], outer))
                    body = outer
                steps += body
                is_plain = len(node.generators) == 1 and not node.generators[0].ifs and isinstance(node, ast.ListComp)
                return self._value(node.generators[0].iter, []) if is_plain else UNKNOWN
        uses = NOTHING.union(*(self._value(child, steps) for child in ast.iter_child_nodes(node)))
        return uses | contents(self._holder(node)) if isinstance(node, ast.Subscript | ast.Attribute) else uses

    def _call(self, node: ast.Call, steps: list[Step]) -> Names:
        receiver = node.func.value if isinstance(node.func, ast.Attribute) else None
        name, home = getattr(node.func, "attr", None) or getattr(node.func, "id", ""), getattr(receiver, "id", "")
        given = [*([receiver] if home == "self" and receiver else []), *node.args]
        arguments, of = [self._value(each, steps) for each in given], self._value(receiver, steps)
        everything = NOTHING.union(*arguments, *(self._value(keyword.value, steps) for keyword in node.keywords))
        if name in self._known and (receiver is None or home == "self") and not node.keywords:
            steps.append(Call(name, arguments, list(map(ast.unparse, given))))
        elif (receiver is None and name in _QUICK) or home == "math" or (name in ("min", "max") and len(given) > 1):
            return everything
        elif name in _SIZED and (given or name != "read"):
            sized = everything | (of if name in ("copy", "dot") else NOTHING)
            sized = arguments[1] if home == "os" and len(given) > 1 else sized
            steps.append(Work(sized, _SIZED[name], is_heavy=True))
        elif name not in _CHANCE:
            steps += [] if name in _GROWING else [Work(UNKNOWN)]
            steps.append(Assign((of | contents(of | everything)) - UNKNOWN, UNKNOWN, is_whole=False))
        return UNKNOWN
