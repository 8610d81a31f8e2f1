"""The shape of a query file. What its names mean is checked later, against each other."""

from __future__ import annotations

import shlex
import unicodedata
from collections.abc import Callable
from typing import Annotated, Any, ClassVar, Literal, TypeAlias, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationError,
    WithJsonSchema,
    model_validator,
)
from pydantic_core import PydanticCustomError

from unicorn.errors import InputError
from unicorn.query.document import Tree
from unicorn.query.hints import quoted, suggestion
from unicorn.query.place import Place
from unicorn.query.quantities import read_duration_s, read_quantity
from unicorn.query.questions import Direction
from unicorn.query.scalars import FLAGS, Scalar
from unicorn.query.spec import Budget
from unicorn.query.units import scaled

_DIRECTIONS: dict[str, Direction] = {
    **dict.fromkeys(("minimize", "minimise", "min"), "minimize"),
    **dict.fromkeys(("maximize", "maximise", "max"), "maximize"),
}


def _problem(message: str, *keys: str | int) -> PydanticCustomError:
    """An error under `keys` of the value being validated."""
    return PydanticCustomError("query", "{message}", {"keys": keys, "message": message})


def _expected(wanted: str, tree: Tree) -> PydanticCustomError:
    if isinstance(tree, Scalar):
        found = quoted(tree.text) if tree.text else "nothing"
    else:
        found = "a list" if isinstance(tree, list) else "a mapping (`key: value`)"
    return _problem(f"expected {wanted}, but found {found}.")


def _is_null(tree: Tree) -> bool:
    return isinstance(tree, Scalar) and tree.null


def _value(tree: Tree) -> Scalar:
    if not isinstance(tree, Scalar) or (tree.null and not tree.text):
        raise _expected("a number or a word", tree)
    _text(tree)
    return tree


def _text(tree: Tree) -> str:
    if isinstance(tree, dict) and list(tree.values()) == [Scalar.bare("")]:
        return f"{{{next(iter(tree))}}}"  # YAML reads an unquoted {placeholder} as a mapping
    if not isinstance(tree, Scalar):
        raise _expected("text", tree)
    if any(character == "\0" or "\ud800" <= character <= "\udfff" for character in tree.text):
        raise _problem("text cannot hold a null character or half of a surrogate pair.")
    return tree.text


def _name(tree: Tree) -> str:
    if not _text(tree).strip():
        raise _expected("text", tree)
    return _text(tree)


def _number(tree: Tree) -> Scalar:
    if not isinstance(tree, Scalar) or (number := Scalar.bare(tree.text)).number is None:
        raise _expected("a number", tree)
    return number


def _whole(tree: Tree) -> int:
    quantity = read_quantity(tree.text) if isinstance(tree, Scalar) else None
    number = scaled(quantity, None) if quantity else _number(tree).number
    if number is None or number % 1 != 0:
        raise _expected("a whole number", tree)
    return int(number)


def _flag(tree: Tree) -> bool:
    if not isinstance(tree, Scalar) or tree.text.lower() not in FLAGS:
        raise _expected("true or false", tree)
    return FLAGS[tree.text.lower()]


def _duration_s(tree: Tree) -> float:
    try:
        return read_duration_s(_text(tree))
    except InputError as error:
        raise _problem(str(error)) from None


def _direction(tree: Tree) -> Direction:
    word = unicodedata.normalize("NFKC", _text(tree)).removesuffix(".")
    if word.lower() not in _DIRECTIONS:
        raise _problem(f"{quoted(word)} is not a direction.{suggestion(word, ('minimize', 'maximize'))}")
    return _DIRECTIONS[word.lower()]


def _arguments(tree: Tree) -> list[Tree]:
    try:
        arguments: list[Tree] = tree if isinstance(tree, list) else [*map(Scalar.word, _split(_text(tree)))]
    except ValueError as error:
        raise _problem(f"cannot be split into arguments: {str(error).lower().rstrip('.')}.") from None
    if not arguments or not _text(arguments[0]):
        raise _problem("the command is empty.")
    return arguments


def _split(command: str) -> list[str]:
    return shlex.split(command.replace("\\\n", ""))  # a shell joins continued lines; shlex does not


def _listed(tree: Tree) -> Tree:
    if isinstance(tree, dict):
        raise _expected("a list", tree)
    return tree if isinstance(tree, list) else [tree]


def _mapping(tree: Tree) -> dict[str, Tree]:
    if _is_null(tree):
        return {}
    if not isinstance(tree, dict):
        raise _expected("a mapping (`key: value`)", tree)
    for key in tree:
        _name(Scalar.word(key))
    return tree


def _options(tree: Tree) -> Tree:
    if not isinstance(tree, list):
        return _mapping(tree)
    options: dict[str, Tree] = {}
    for index, item in enumerate(tree):
        entries: dict[str, Tree] = _mapping(item) if isinstance(item, dict) else {_name(item): {}}
        for name in entries.keys() & options.keys():
            raise _problem(f"{quoted(name)} is listed twice.", index)
        options |= entries
    return options


def _option(tree: Tree) -> Tree:
    return tree if isinstance(tree, dict) or _is_null(tree) else {"values": tree}


def _levels(tree: Tree) -> Levels:
    if isinstance(tree, Scalar) and tree.text.lower() in ("higher", "lower"):
        return "higher" if tree.text.lower() == "higher" else "lower"
    if not isinstance(tree, list) or len(tree) < 2:
        raise _expected("two or more levels, the weakest first, such as [off, on], or else `higher` or `lower`", tree)
    return [[*map(_value, level if isinstance(level, list) else [level])] for level in tree]


def _budget(tree: Tree) -> Tree:
    if not isinstance(tree, Scalar):
        return tree
    quantity = read_quantity(tree.text)
    if quantity and quantity.unit.lower() in ("", "trial", "trials"):
        return {"trials": Scalar.bare(str(quantity.number))}
    return {"time": tree}


def _template(tree: Tree) -> Tree:
    return tree if isinstance(tree, dict) and list(tree.values()) != [Scalar.bare("")] else {"text": tree}


def _from(read: Callable[[Tree], object], written_as: Any) -> BeforeValidator:
    return BeforeValidator(read, json_schema_input_type=written_as)


_Item = TypeVar("_Item")
_Written: TypeAlias = str | float | bool
Levels: TypeAlias = list[list[Scalar]] | Literal["higher", "lower"]
_WrittenLevels: TypeAlias = list[_Written | list[_Written]] | Literal["higher", "lower"]

Text: TypeAlias = Annotated[str, _from(_text, _Written)]
Name: TypeAlias = Annotated[str, BeforeValidator(_name)]
Names: TypeAlias = Annotated[list[Name], _from(_listed, list[str] | str)]
Keyed: TypeAlias = Annotated[dict[str, _Item], BeforeValidator(_mapping)]
WrittenValue: TypeAlias = Annotated[Scalar, PlainValidator(_value, json_schema_input_type=_Written)]
Number: TypeAlias = Annotated[Scalar, PlainValidator(_number), WithJsonSchema({"type": "number"})]
Count: TypeAlias = Annotated[int, Field(ge=0), BeforeValidator(_whole)]
Flag: TypeAlias = Annotated[bool, BeforeValidator(_flag)]
Seconds: TypeAlias = Annotated[float, _from(_duration_s, str | float)]
Command: TypeAlias = Annotated[tuple[Text, ...], _from(_arguments, list[_Written] | str)]


class Block(BaseModel):
    """A mapping with known keys. A key with nothing after it counts as left out."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)
    null_is_a_word: ClassVar[tuple[str, ...]] = ()

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, tree: Tree) -> Tree:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        entries = _mapping(tree)
        for key in entries:
            if key not in known:
                raise _problem(f"unknown key {quoted(key)}.{suggestion(key, known)}", key)
        return {key: value for key, value in entries.items() if key in cls.null_is_a_word or not _is_null(value)}


class OptionBlock(Block):
    """Listed values, or a range."""

    null_is_a_word = ("default",)

    values: Annotated[list[WrittenValue], _from(_listed, list[_Written] | _Written)] | None = Field(
        None, description="The values that it takes. Numbers are ordered; words are not."
    )
    min: Number | None = Field(None, description="The lowest value of a range.")
    max: Number | None = Field(None, description="The highest value of a range.")
    step: Number | None = Field(None, description="Take only `min` plus multiples of this.")
    log: Flag = Field(False, description="Search the range on a logarithmic scale.")
    whole: Flag | None = Field(None, description="Take only whole numbers. By default, true if both ends are whole.")
    default: WrittenValue | None = Field(None, description="By default the first value listed, or `min`.")
    when: Name | None = Field(None, description="A condition on other options. Where it is false, the default is used.")
    guarantees: Keyed[Annotated[Levels, PlainValidator(_levels, json_schema_input_type=_WrittenLevels)]] = Field(
        {}, description="A guarantee, such as durability, to the values from the weakest to the strongest."
    )


class TemplateBlock(Block):
    """A file that is written into each trial's folder."""

    null_is_a_word = ("text",)

    text: Text | None = Field(None, description="The template itself.")
    source: Name | None = Field(None, alias="from", description="A file that holds the template.")


_Files: TypeAlias = Keyed[Annotated[TemplateBlock, _from(_template, TemplateBlock | str)]]


class ServiceBlock(Block):
    """A long-lived server, which `command` loads."""

    start: Command = Field(description="Starts the server, in the foreground or as a daemon.")
    ready: Command = Field(description="A command, or an http:// or tcp:// address, that works once it serves.")
    setup: Command = Field((), description="Runs once, before the first start.")
    reload: Command = Field((), description="Puts the `live` options into effect.")
    stop: Command = Field((), description="Stops the server. By default it gets TERM, then KILL.")
    stats: Command = Field((), description="A command or an http:// address that gives the server's own metrics.")
    live: Names = Field([], description="Options that need no restart.")
    counters: Keyed[Name] = Field({}, description="A reading, to a regular expression for a total in the stats.")
    gauges: Keyed[Name] = Field({}, description="A reading, to a regular expression for a level in the stats.")
    env: Keyed[Text] = Field({}, description="Environment variables to add.")
    files: _Files = Field({}, description="A name in the service's folder, to a template or to `{from: path}`.")
    prefix: Command = Field((), description="Reaches the server's host or container. By default, the system's.")
    timeout: Seconds | None = Field(None, description="The longest that it may take to start, reload or stop.")


class SettingBlock(Block):
    """State outside the process, which is restored at the end."""

    file: Name | None = Field(None, description="A file that holds the value, such as one under /proc/sys.")
    get: Command = Field((), description="Prints the value.")
    set: Command = Field((), description="Sets the value.")


class ArchiveBlock(Block):
    """A job's log. Its phases and metrics are readings."""

    model: Name = Field(description="A ready performance model, such as spark, or a file.")
    log: Name = Field(description="The files that each run leaves, as a pattern.")


class RunBlock(Block):
    timeout: Seconds | None = Field(None, description="The longest that one run may take, such as 30s.")
    warmup: Count = Field(0, description="Discarded runs before each trial.")


class CommandBlock(RunBlock):
    """A program, run without a shell."""

    command: Command = Field(description="A list of arguments, or a string that is split once as a shell would.")
    env: Keyed[Text] = Field({}, description="Environment variables to add.")
    files: _Files = Field({}, description="A name in the trial's folder, to a template or to `{from: path}`.")
    cwd: Name | None = Field(None, description="The folder that commands run in. By default, the query's.")
    setup: Command = Field((), description="Runs once, before the first trial.")
    prepare: Command = Field((), description="Runs before each run, untimed.")
    check: Command = Field((), description="Runs after each run. A non-zero status fails the trial.")
    cleanup: Command = Field((), description="Runs after each run, whatever became of it.")
    metrics: Keyed[Name] = Field({}, description="A reading, to a regular expression over the output.")
    prefix: Command = Field((), description="Reaches another host or a container, such as `ssh db1`.")
    service: ServiceBlock | None = Field(None, description="A long-lived server, which the command loads.")
    settings: Keyed[SettingBlock] = Field({}, description="An option, to the state outside the process that it sets.")
    traces: Name | None = Field(None, description="Trace files that each run leaves. Their service times are readings.")
    archive: ArchiveBlock | None = Field(None, description="The log that each run leaves, and its model.")
    watch: Flag = Field(False, description="Watch each run for variance, and make a disturbed one again.")
    locks: Flag = Field(False, description="Time the command's locks. Their waits are readings.")


class PythonBlock(RunBlock):
    """A function from a dict of options to a dict of readings."""

    python: Name = Field(description="file.py:function or module:function.")


class TableBlock(Block):
    """Past runs. Nothing is measured."""

    table: Name = Field(description="A file with one run a row, or a folder of job archives.")
    randomized: Flag = Field(False, description="Whether the options were assigned at random.")
    study: Name | None = Field(None, description="Which study, in an Optuna file that holds several.")


class ModelBlock(Block):
    """A queueing model, which each trial simulates."""

    lqn: Name = Field(description="The model's file.")
    users: Count | None = Field(None, description="So many users, who each wait for their reply.")
    rate: Number | None = Field(None, description="Or so many arrivals a second.")
    think: Seconds | None = Field(None, description="A user's mean pause between requests.")


class UseBlock(RunBlock):
    """A ready system."""

    use: Name = Field(description="The ready system's name.")
    env: Keyed[Text] = Field({}, description="Environment variables to add or replace.")
    prefix: Command = Field((), description="Reaches another host or a container, such as `ssh db1`.")


class KnowledgeBlock(Block):
    """What is already known about the causal graph."""

    causes: Names = Field([], description="Edges that exist, as `a -> b`.")
    never: Names = Field([], description="Edges that do not exist, as `a -> b`.")
    confounded: Names = Field([], description="Pairs with a hidden common cause, as `a <-> b`.")
    complete: Flag | None = Field(None, description="Whether the graph is exactly what is listed.")


class BudgetBlock(Block):
    """A ceiling, shared by all questions."""

    trials: Annotated[int, Field(ge=1), BeforeValidator(_whole)] | None = Field(
        None, description=f"Measured runs, with repeats but without warm-ups. {Budget.trials} unless `time` is given."
    )
    time: Seconds | None = Field(None, description="Time spent, such as 10m.")


class SweepBlock(Block):
    """Each trial runs every load, and reports sigma, kappa and lambda of the scalability law."""

    load: Name = Field(description="The option that is the load.")
    throughput: Name = Field(description="The reading that is the throughput.")


class SearchBlock(Block):
    """How the next trial is chosen."""

    strategy: Name = Field("causal", description="The search strategy: `causal` or `random`.")
    rank_paths: Flag = Field(True, description="Vary options by their causal effect. If false, vary all alike.")


_Option: TypeAlias = Annotated[OptionBlock, _from(_option, OptionBlock | list[_Written] | _Written | None)]
_SystemBlock: TypeAlias = CommandBlock | PythonBlock | TableBlock | ModelBlock | UseBlock | dict[str, Any]


class QueryFile(Block):
    """A query, or the system.yaml of a ready system."""

    description: Text = Field("", description="What this is, for the reader.")
    system: Annotated[dict[str, Any], _from(_mapping, _SystemBlock)] = Field(
        description="What to measure: one of `command`, `python`, `table`, `lqn` and `use`, or a registered adapter."
    )
    options: Annotated[dict[str, _Option], _from(_options, dict[str, _Option] | list[str])] | None = Field(
        None, description="What can be set."
    )
    events: Names | None = Field(
        None, description="Readings that may carry an effect from options to objectives. By default, all others."
    )
    reports: Names | None = Field(
        None, description="Every reading beside the built-in ones and `metrics`. With it, any other name is refused."
    )
    context: Names | None = Field(None, description="Readings that nobody sets and no option causes.")
    objectives: Keyed[Annotated[Direction, BeforeValidator(_direction)]] = Field(
        {}, description="A reading, to minimize or maximize."
    )
    units: Keyed[Name] = Field({}, description="A reading, to the unit that the system reports it in.")
    constraints: Names = Field([], description="Conditions on options. A violating configuration is never run.")
    may_give_up: Names = Field([], description="Guarantees, or options with them, that a recommendation may weaken.")
    knowledge: KnowledgeBlock | None = Field(None, description="What is already known about the causal graph.")
    configurations: Keyed[Keyed[WrittenValue]] = Field(
        {}, description="Named settings for questions to refer to. What is left out takes its default."
    )
    budget: Annotated[BudgetBlock, _from(_budget, BudgetBlock | int | str)] | None = Field(
        None, description="How much may be measured. A bare number counts trials."
    )
    seed: Count = Field(0, description="The same seed and the same readings give the same campaign.")
    search: SearchBlock | None = Field(None, description="How the next trial is chosen.")
    apply: Text = Field("", description="The options in the system's own syntax, as `unicorn apply` prints them.")
    sweep: SweepBlock | None = Field(None, description="Makes the scalability coefficients readings.")
    reuse: Names = Field([], description="Earlier campaigns or tables to learn from.")
    ask: Names = Field([], description="The questions, answered in this order.")


_Block = TypeVar("_Block", bound=Block)


def validate(block: type[_Block], tree: Tree, place: Place) -> _Block:
    """Read `tree` as `block`, or raise its first problem at its own line."""
    try:
        return block.model_validate(tree)
    except ValidationError as error:
        first = error.errors()[0]
    if first["type"] == "missing":
        raise place.at(*first["loc"]).error(f"`{first['loc'][-1]}` is missing or empty.")
    message = first["msg"] if first["type"] == "query" else first["msg"].replace("Input should", "must") + "."
    raise place.at(*first["loc"], *first.get("ctx", {}).get("keys", ())).error(message)
