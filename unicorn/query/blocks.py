"""The kinds of value in a YAML file, and mappings with known keys, which pydantic reads from a document's tree."""

from __future__ import annotations

import shlex
from collections.abc import Callable
from dataclasses import MISSING, field, fields
from functools import cache
from typing import Annotated, Any, ClassVar, TypeAlias, TypeVar, cast

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationError, model_validator
from pydantic_core import PydanticCustomError

from unicorn.errors import InputError
from unicorn.io.hints import quoted, unknown
from unicorn.io.quantities import read_duration_s, read_quantity
from unicorn.io.units import scaled
from unicorn.query.document import Place, Tree
from unicorn.query.scalars import FLAGS, Scalar


def problem(message: str, *keys: str | int) -> PydanticCustomError:
    """An error under `keys` of the value being validated."""
    return PydanticCustomError("query", "{message}", {"keys": keys, "message": message})


def expected(wanted: str, tree: Tree) -> PydanticCustomError:
    if isinstance(tree, Scalar):
        found = quoted(tree.text) if tree.text else "nothing"
    else:
        found = "a list" if isinstance(tree, list) else "a mapping (`key: value`)"
    return problem(f"expected {wanted}, but found {found}.")


def is_null(tree: Tree) -> bool:
    return isinstance(tree, Scalar) and tree.null


def is_placeholder(tree: Tree) -> bool:
    """YAML reads an unquoted {placeholder} as a mapping."""
    return isinstance(tree, dict) and list(tree.values()) == [Scalar.bare("")]


def as_text(tree: Tree) -> str:
    if isinstance(tree, dict) and is_placeholder(tree):
        return f"{{{next(iter(tree))}}}"
    if not isinstance(tree, Scalar):
        raise expected("text", tree)
    if any(character == "\0" or "\ud800" <= character <= "\udfff" for character in tree.text):
        raise problem("text cannot hold a null character or half of a surrogate pair.")
    return tree.text


def as_name(tree: Tree) -> str:
    if not as_text(tree).strip():
        raise expected("text", tree)
    return as_text(tree)


def as_number(tree: Tree) -> Scalar:
    if not isinstance(tree, Scalar) or (number := Scalar.bare(tree.text)).number is None:
        raise expected("a number", tree)
    return number


def as_whole(tree: Tree) -> int:
    quantity = read_quantity(tree.text) if isinstance(tree, Scalar) else None
    number = scaled(quantity, None) if quantity else as_number(tree).number
    if number is None or number % 1 != 0:
        raise expected("a whole number", tree)
    return int(number)


def _flag(tree: Tree) -> bool:
    if not isinstance(tree, Scalar) or tree.text.lower() not in FLAGS:
        raise expected("true or false", tree)
    return FLAGS[tree.text.lower()]


def _duration_s(tree: Tree) -> float:
    try:
        return read_duration_s(as_text(tree))
    except InputError as error:
        raise problem(str(error)) from None


def as_arguments(tree: Tree) -> list[Tree]:
    if isinstance(tree, list):
        return tree
    command = as_text(tree).replace("\\\n", "")  # a shell joins continued lines; shlex does not
    try:
        return [*map(Scalar.word, shlex.split(command))]
    except ValueError as error:
        raise problem(f"cannot be split into arguments: {str(error).lower().rstrip('.')}.") from None


def _arguments(tree: Tree) -> list[Tree]:
    if not (tree := as_arguments(tree)) or not as_text(tree[0]):
        raise problem("the command is empty.")
    return tree


def as_list(tree: Tree) -> Tree:
    if isinstance(tree, dict):
        raise expected("a list", tree)
    return tree if isinstance(tree, list) else [tree]


def as_mapping(tree: Tree) -> dict[str, Tree]:
    if is_null(tree):
        return {}
    if not isinstance(tree, dict):
        raise expected("a mapping (`key: value`)", tree)
    for key in tree:
        as_name(Scalar.word(key))
    return tree


def read_by(read: Callable[[Tree], object], written_as: Any) -> BeforeValidator:
    return BeforeValidator(read, json_schema_input_type=written_as)


_Item = TypeVar("_Item")
Written: TypeAlias = str | float | bool

Text: TypeAlias = Annotated[str, read_by(as_text, Written)]
Name: TypeAlias = Annotated[str, BeforeValidator(as_name)]
Names: TypeAlias = Annotated[list[Name], read_by(as_list, list[str] | str)]
Keyed: TypeAlias = Annotated[dict[str, _Item], BeforeValidator(as_mapping)]
Count: TypeAlias = Annotated[int, Field(ge=0), BeforeValidator(as_whole)]
Flag: TypeAlias = Annotated[bool, BeforeValidator(_flag)]
Seconds: TypeAlias = Annotated[float, read_by(_duration_s, str | float | None)]
Command: TypeAlias = Annotated[tuple[Text, ...], read_by(_arguments, list[Written] | str)]


class Record:
    """A mapping with known keys. A key with nothing after it counts as left out.

    A dataclass that the program also builds itself derives from this, and declares each of its keys with `key`.
    """

    __pydantic_config__ = ConfigDict(extra="forbid")
    null_is_a_word: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def known_keys(cls) -> list[str]:
        return [each.metadata["alias"] or each.name for each in fields(cls) if each.metadata]  # type: ignore[arg-type]

    @model_validator(mode="before")
    @classmethod
    def _given(cls, tree: Tree) -> Tree:
        entries, known = as_mapping(tree), cls.known_keys()
        for name in entries:
            if name not in known:
                raise problem(unknown("key", name, known), name)
        return {name: value for name, value in entries.items() if name in cls.null_is_a_word or not is_null(value)}


def key(description: str, default: Any = MISSING, *, alias: str | None = None) -> Any:
    """A field of a `Record` that a file may give, under its own name or `alias`."""
    metadata = {"description": description, "alias": alias}
    if default == {}:
        return field(default_factory=dict, metadata=metadata)
    return field(default=default, metadata=metadata)


class Block(Record, BaseModel):
    """A record that only ever comes from a file, and that knows which of its keys were given."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    @classmethod
    def known_keys(cls) -> list[str]:
        return [each.alias or name for name, each in cls.model_fields.items()]


_Record = TypeVar("_Record", bound=Record)
_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


def validate(record: type[_Record], tree: Tree, place: Place, context: object = None) -> _Record:
    """Read `tree` as `record`, or raise its first problem at its own line. Validators are given `context`."""
    try:
        return cast(_Record, _adapter(record).validate_python(tree, context=context))
    except ValidationError as error:
        first = error.errors()[0]
    if first["type"] == "missing":
        raise place.at(*first["loc"]).error(f"`{first['loc'][-1]}` is missing or empty.")
    message = first["msg"] if first["type"] == "query" else first["msg"].replace("Input should", "must") + "."
    raise place.at(*first["loc"], *first.get("ctx", {}).get("keys", ())).error(message)
