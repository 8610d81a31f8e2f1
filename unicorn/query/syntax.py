"""Text to a parse tree, or to an error that says what was expected."""

from __future__ import annotations

import re
from functools import cache
from pathlib import Path
from typing import Literal, TypeAlias

from lark import Lark, Token, Tree, UnexpectedInput

from unicorn.errors import InputError
from unicorn.io.hints import nearest, quoted
from unicorn.query.questions import KINDS
from unicorn.query.scalars import Scalar

MAX_CHARACTERS = 10_000
MAX_DEPTH = 50

Start: TypeAlias = Literal["question", "condition", "arrows"]
Node: TypeAlias = Tree[Token]
Operator: TypeAlias = Literal["<", "<=", ">", ">=", "==", "!="]

OPERATORS: dict[str, Operator] = {
    "<": "<", "<=": "<=", "≤": "<=", ">": ">", ">=": ">=", "≥": ">=", "==": "==", "=": "==", "!=": "!=", "≠": "!=",
}  # fmt: skip

# Every other terminal is a keyword, named after itself.
_DESCRIPTIONS = {
    "WORD": "a name or a value",
    "GROUPED": "a name or a value",
    "BACKQUOTED": "a name or a value",
    "QUOTED": "a name or a value",
    "COMPARATOR": "an operator such as = or <=",
    "ARROW": "an arrow such as ->",
    "$END": "the end",
    "_E": "'E(…)'",
    "_P": "'P(…)'",
    "_DO": "'do(…)'",
    "LPAR": "'('",
    "RPAR": "')'",
    "LSQB": "'['",
    "RSQB": "']'",
    "RBRACE": "'}'",
    "VBAR": "'|'",
    "COMMA": "','",
    **dict.fromkeys(("PLUS", "MINUS", "STAR", "SLASH", "PERCENT", "LBRACE", "QMARK", "DOT"), ""),
}
_AFTER_A_VALUE = ("and", "at", "from", "to")


def parse(text: str, start: Start) -> Node:
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"{quoted(text)} is longer than the limit of {MAX_CHARACTERS:,} characters.")
    try:
        tree = _parser(tuple(KINDS)).parse(text, start=start)
    except UnexpectedInput as error:
        raise InputError(_explain(error, text)) from None
    level = [tree]
    for _ in range(MAX_DEPTH):
        level = [child for node in level for child in branches(node)]
    if level:
        raise InputError(f"{quoted(text)} is nested deeper than the limit of {MAX_DEPTH} levels.")
    return tree


def branches(node: Node) -> list[Node]:
    return [child for child in node.children if isinstance(child, Tree)]


def tokens(node: Node) -> list[Token]:
    return [child for child in node.children if isinstance(child, Token)]


def scalar_of(token: Token) -> Scalar:
    if token.type == "GROUPED":
        return Scalar.bare(token.replace(",", ""))
    return Scalar.bare(str(token)) if token.type == "WORD" else Scalar.word(token[1:-1])


def name_of(node: Node) -> str:
    return scalar_of(tokens(node)[0]).text


@cache
def _parser(kinds: tuple[str, ...]) -> Lark:
    grammar = Path(__file__).with_name("grammar.lark").read_text(encoding="utf-8")
    grammar += "".join(f"\n{kind}: {KINDS[kind].syntax}" for kind in kinds) + f"\n_question: {' | '.join(kinds)}"
    for keyword in sorted(set(re.findall(r"\b_([A-Z]+)\b", grammar)) - set(re.findall(r"(?m)^_([A-Z]+)", grammar))):
        grammar += f'\n_{keyword}.2: "{keyword.lower()}"i _END'
    return Lark(grammar, parser="lalr", start=["question", "condition", "arrows"], maybe_placeholders=True)


def _explain(error: UnexpectedInput, text: str) -> str:
    token = getattr(error, "token", None)
    position = len(text) if token is not None and token.type == "$END" else error.pos_in_stream or 0
    accepted: set[str] = error.interactive_parser.accepts()  # type: ignore[no-untyped-call]
    terminals = sorted(accepted, key=lambda name: (name == "$END", name.lstrip("_")))
    keywords = [name.lstrip("_").lower() for name in terminals if name not in _DESCRIPTIONS]
    wanted = dict.fromkeys([*map(repr, keywords), *filter(None, map(_DESCRIPTIONS.get, terminals))])
    found = re.match(r"[\w.:-]+|\S", text[position:])
    message = f"cannot read {quoted(text)}: expected {' or '.join(wanted)}, "
    if found is None:
        return message + "but it ends."
    message += f"but found {quoted(found[0])} at character {position + 1}."
    # A mistyped keyword after a value is taken for its unit, so the parser stops one word late.
    unit = re.search(r"(?:\b\d\S*|[=<>]\s*\S+)\s+(\w+)\s+$", text[:position][-100:])
    if unit and unit[1].lower() not in _AFTER_A_VALUE and (meant := nearest(unit[1], _AFTER_A_VALUE, 0.65)):
        return f"{message} Did you mean {quoted(meant)} for {quoted(unit[1])}?"
    meant = nearest(found[0], keywords)
    return f"{message} Did you mean {quoted(meant)}?" if meant else message
