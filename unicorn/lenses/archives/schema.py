"""The shape of a model file. The loader checks what its names mean, and compiles its formulas."""

from __future__ import annotations

from functools import cached_property
from typing import Annotated, Literal, TypeAlias

import regex
from pydantic import BeforeValidator, GetPydanticSchema
from pydantic_core.core_schema import no_info_after_validator_function

from unicorn.lenses.archives.formulas import Formula
from unicorn.query.blocks import Block, Flag, Keyed, Name, Names, Text
from unicorn.query.document import Tree


def _links(tree: Tree) -> Tree:
    """`parent: job` is short for `parent: [{kind: job}]`."""
    return [link if isinstance(link, dict) else {"kind": link} for link in (tree if isinstance(tree, list) else [tree])]


_WORD = BeforeValidator(lambda tree: getattr(tree, "text", tree))
Written: TypeAlias = Annotated[
    Formula, GetPydanticSchema(lambda _, schema_of: no_info_after_validator_function(Formula, schema_of(Name)))
]


class LogFormat(Block):
    format: Annotated[Literal["json", "text", "trace"], _WORD] = "json"
    time_unit: Annotated[Literal["s", "ms", "us", "ns"], _WORD] = "s"
    only: Name | None = None  # a pattern that every line of interest has
    skip: Name | None = None  # a pattern of lines that are no records
    pairs: Name | None = None  # a pattern whose two groups are a key and its value


class RecordKind(Block):
    description: Text = ""
    pattern: Name | None = None
    when: Written | None = None
    each: Written | None = None
    once: Flag = False
    single: Flag = False  # a job has one, so two that differ are of two jobs
    fields: Keyed[Written] = {}  # noqa: RUF012  # pydantic copies a default

    @cached_property
    def all_fields(self) -> dict[str, Formula]:
        """With the pattern's named groups."""
        groups = regex.compile(self.pattern or "").groupindex
        return {group: Formula(f'line["{group}"]') for group in groups} | self.fields


class Link(Block):
    """The parent is of this kind, and `its` value is, or lists, the child's `own`."""

    kind: Name
    own: Written | None = None
    its: Written | None = None
    within: Flag = False  # it also runs all through the child
    unlike: Written | None = None  # and differs from the child in this


class Metric(Block):
    unit: Name
    description: Name
    formula: Written


class OperationKind(Block):
    description: Name
    records: Names = []  # noqa: RUF012
    key: Names = []  # noqa: RUF012
    parent: Annotated[list[Link], BeforeValidator(_links)] = []  # noqa: RUF012
    parallel: Flag = False
    id: Written | None = None
    name: Written | None = None
    worker: Written | None = None
    phase: Written | None = None
    status: Written | None = None
    start: Written | None = None
    end: Written | None = None
    metrics: Keyed[Metric] = {}  # noqa: RUF012


class ModelFile(Block):
    description: Text = ""
    extends: Name | None = None
    log: LogFormat = LogFormat.model_construct()
    records: Keyed[RecordKind]
    operations: Keyed[OperationKind]
    settings: Written | None = None
