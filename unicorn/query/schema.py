"""The shape of a query file. What its names mean is checked later, against each other."""

from __future__ import annotations

import re
import unicodedata
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import BeforeValidator, Field, PlainValidator

from unicorn.io.amounts import suffix_of
from unicorn.io.hints import quoted, suggestion
from unicorn.io.quantities import NUMBER, read_quantity
from unicorn.query import blocks
from unicorn.query.blocks import Block, Count, Flag, Keyed, Name, Names, Seconds, Text, Written, read_by
from unicorn.query.document import Place, Tree, read_document
from unicorn.query.questions import Direction
from unicorn.query.scalars import Scalar
from unicorn.query.spec import Budget
from unicorn.query.systems import BuiltInKind

USERS = "{command}"  # an argument that stands for the user's own command, or for a workload's
_DIRECTIONS: dict[str, Direction] = {
    **dict.fromkeys(("minimize", "minimise", "min"), "minimize"),
    **dict.fromkeys(("maximize", "maximise", "max"), "maximize"),
}
_END = rf"{NUMBER}(?: ?[^\W\d_]+)?"
RANGE = re.compile(rf"(?P<min>{_END}) ?\.\. ?(?P<max>{_END})(?::(?:(?P<log>log)|(?P<step>{_END})))?")


def _value(tree: Tree) -> Scalar:
    if not isinstance(tree, Scalar) or (tree.null and not tree.text):
        raise blocks.expected("a number or a word", tree)
    blocks.as_text(tree)
    return tree


def _flags(tree: Tree) -> Scalar:
    return Scalar.of_arguments([] if blocks.is_null(tree) else [*map(blocks.as_text, blocks.as_arguments(tree))])


def _setting(tree: Tree) -> Scalar:
    return _flags(tree) if isinstance(tree, list) else _value(tree)


def _alternatives(tree: Tree) -> list[Scalar]:
    if not isinstance(tree, dict):
        if not isinstance(tree, list):
            raise blocks.problem("list the alternatives, or name them. For one that is on or off, write `flag`.")
        return [*map(_flags, tree)]
    named = blocks.as_mapping(tree).items()
    return [replace(Scalar.bare(name), arguments=_flags(flags).arguments) for name, flags in named]


def _direction(tree: Tree) -> Direction:
    word = unicodedata.normalize("NFKC", blocks.as_text(tree)).removesuffix(".")
    if word.lower() not in _DIRECTIONS:
        raise blocks.problem(f"{quoted(word)} is not a direction.{suggestion(word, ('minimize', 'maximize'))}")
    return _DIRECTIONS[word.lower()]


def _options(tree: Tree) -> Tree:
    if not isinstance(tree, list):
        return blocks.as_mapping(tree)
    options: dict[str, Tree] = {}
    for index, item in enumerate(tree):
        entries: dict[str, Tree] = blocks.as_mapping(item) if isinstance(item, dict) else {blocks.as_name(item): {}}
        for name in entries.keys() & options.keys():
            raise blocks.problem(f"{quoted(name)} is listed twice.", index)
        options |= entries
    return options


def _option(tree: Tree) -> Tree:
    block = blocks.as_mapping(tree if isinstance(tree, dict) or blocks.is_null(tree) else {"values": tree})
    values = block.get("values")
    if isinstance(values, Scalar) and not values.is_quoted and (found := RANGE.fullmatch(values.text)):
        ends = {key: Scalar.bare("true" if key == "log" else text) for key, text in found.groupdict().items() if text}
        if ends.keys().isdisjoint(block):
            return {key: given for key, given in block.items() if key != "values"} | ends
    return block


def _end(tree: Tree) -> Scalar:
    if isinstance(tree, Scalar) and ((end := Scalar.bare(tree.text)).number is not None or suffix_of(end.text)):
        return end
    raise blocks.expected("a number, a size such as 64MB or a duration such as 250ms", tree)


def _levels(tree: Tree) -> Levels:
    if isinstance(tree, Scalar) and tree.text.lower() in ("higher", "lower"):
        return "higher" if tree.text.lower() == "higher" else "lower"
    if not isinstance(tree, list) or len(tree) < 2:
        raise blocks.expected(
            "two or more levels, the weakest first, such as [off, on], or else `higher` or `lower`", tree
        )
    return [[*map(_value, level if isinstance(level, list) else [level])] for level in tree]


def _workloads(tree: Tree) -> dict[str, Tree] | list[Scalar]:
    if isinstance(tree, dict):
        return blocks.as_mapping(tree)
    return [*map(_value, tree if isinstance(tree, list) else [tree])]


def _combine(tree: Tree) -> str:
    word = blocks.as_text(tree).lower().removesuffix("case").rstrip(" -_")
    if word not in ("mean", "worst"):
        raise blocks.expected("`mean` or `worst`", tree)
    return word


def _budget(tree: Tree) -> Tree:
    if not isinstance(tree, Scalar):
        return tree
    quantity = read_quantity(tree.text)
    if quantity and quantity.unit.lower() in ("", "trial", "trials"):
        return {"trials": Scalar.bare(str(quantity.number))}
    return {"time": tree}


Levels: TypeAlias = list[list[Scalar]] | Literal["higher", "lower"]
_WrittenLevels: TypeAlias = list[Written | list[Written]] | Literal["higher", "lower"]
_Flags: TypeAlias = Written | list[Written]
WrittenValue: TypeAlias = Annotated[Scalar, PlainValidator(_setting, json_schema_input_type=_Flags)]
Guarantees: TypeAlias = Keyed[Annotated[Levels, PlainValidator(_levels, json_schema_input_type=_WrittenLevels)]]
_Workloads: TypeAlias = Annotated[
    dict[str, Any] | list[Scalar],
    PlainValidator(_workloads, json_schema_input_type=dict[str, list[Written] | str] | list[Written]),
]
Number: TypeAlias = Annotated[Scalar, PlainValidator(_end, json_schema_input_type=float | str)]


class OptionBlock(Block):
    """Listed values, a range, or flags."""

    null_is_a_word = ("default",)

    values: Annotated[list[WrittenValue], read_by(blocks.as_list, list[_Flags] | Written)] | None = Field(
        None, description="The values that it takes, or a range such as 32m..1g. Words have no order."
    )
    flag: Annotated[Scalar, PlainValidator(_flags, json_schema_input_type=_Flags)] | None = Field(
        None, description="Arguments that are passed when it is `on`, and left out when it is `off`."
    )
    flags: Annotated[list[Scalar], PlainValidator(_alternatives, list[_Flags] | dict[str, _Flags | None])] | None = (
        Field(
            None,
            description="Alternatives of any number of arguments, listed or named. Each is written as a command is.",
        )
    )
    commits: Name | None = Field(None, description="A range of the git repository's commits, such as v1.0..main.")
    min: Number | None = Field(None, description="The lowest value of a range.")
    max: Number | None = Field(None, description="The highest value of a range.")
    step: Number | None = Field(None, description="Take only `min` plus multiples of this.")
    log: Flag = Field(False, description="Search the range on a logarithmic scale.")
    whole: Flag | None = Field(None, description="Take only whole numbers. By default, true if both ends are whole.")
    base: Annotated[Literal[1000, 1024], BeforeValidator(blocks.as_whole)] = Field(
        1024, description="How many k make an m in its sizes, and how many kB an MB."
    )
    default: WrittenValue | None = Field(None, description="By default the first value listed, or `min`.")
    when: Name | None = Field(None, description="A condition on other options. Where it is false, the default is used.")
    guarantees: Guarantees = Field(
        {}, description="A guarantee, such as durability, to the values from the weakest to the strongest."
    )


class KnowledgeBlock(Block):
    """What is already known about the causal graph."""

    causes: Names = Field([], description="Edges that exist, as `a -> b`.")
    never: Names = Field([], description="Edges that do not exist, as `a -> b`.")
    confounded: Names = Field([], description="Pairs with a hidden common cause, as `a <-> b`.")
    complete: Flag | None = Field(None, description="Whether the graph is exactly what is listed.")


class BudgetBlock(Block):
    """A ceiling, shared by all questions."""

    trials: Annotated[int, Field(ge=1), BeforeValidator(blocks.as_whole)] | None = Field(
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
    cut_trials: Flag = Field(True, description="End a trial that is too slow to matter. If false, wait for each.")


_Option: TypeAlias = Annotated[OptionBlock, read_by(_option, OptionBlock | list[_Flags] | Written | None)]


class QueryFile(Block):
    """A query, or the system.yaml of a ready system."""

    description: Text = Field("", description="What this is, for the reader.")
    system: Annotated[dict[str, Any], read_by(blocks.as_mapping, BuiltInKind | dict[str, Any])] = Field(
        description="What to measure: `command`, `python`, `table`, `lqn`, `manual`, `use` or a registered adapter."
    )
    options: Annotated[dict[str, _Option], read_by(_options, dict[str, _Option] | list[str])] | None = Field(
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
    budget: Annotated[BudgetBlock, read_by(_budget, BudgetBlock | int | str)] | None = Field(
        None, description="How much may be measured. A bare number counts trials."
    )
    seed: Count = Field(0, description="The same seed and the same readings give the same campaign.")
    search: SearchBlock | None = Field(None, description="How the next trial is chosen.")
    apply: Text = Field("", description="The options in the system's own syntax, as `unicorn apply` prints them.")
    sweep: SweepBlock | None = Field(None, description="Makes the scalability coefficients readings.")
    workloads: _Workloads | None = Field(
        None, description="What each trial runs: values for {workload}, or a name to a command."
    )
    combine: Annotated[Literal["mean", "worst"], BeforeValidator(_combine)] = Field(
        "mean", description="Judge by the workloads' mean ratio to the start, or by the worst."
    )
    reuse: Names = Field([], description="Earlier campaigns or tables to learn from.")
    ask: Names = Field([], description="The questions, answered in this order.")


@dataclass(frozen=True)
class Source:
    file: QueryFile
    place: Place

    @classmethod
    def parse(cls, text: str, path: Path) -> Source:
        tree, place = read_document(text, path, if_empty="A query needs at least `system`, `options` and `ask`.")
        if isinstance(tree, dict) and isinstance(tree.get("workloads"), dict):  # they are the system's commands
            system = {} if blocks.is_null(tree.get("system", Scalar.bare(""))) else tree["system"]
            if isinstance(system, dict) and system.keys().isdisjoint(("python", "table", "lqn", "manual")):
                tree["system"] = {"command": Scalar.word(USERS), **system}
        return cls(blocks.validate(QueryFile, tree, place), place)

    def option_place(self, name: str) -> Place:
        """Options may be written as a mapping or as a list."""
        options = self.place.at("options")
        if name in options.children:
            return options.at(name)
        in_items = (item.at(name) for item in options.children.values() if name in item.children)
        return next(in_items, options.at(list(self.file.options or ()).index(name)))


def has_templates(source: Source) -> bool:
    system = source.file.system
    return any(isinstance(block, dict) and block.get("files") for block in (system, system.get("service")))
