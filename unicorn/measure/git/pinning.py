"""A query file with its range of commits as the repository has it now."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from unicorn.io.hints import quoted
from unicorn.measure.git.repository import Repository
from unicorn.query.commits import pinned, read_commits
from unicorn.query.document import read_text
from unicorn.query.loader import load_query
from unicorn.query.ready import build_system
from unicorn.query.schema import Source
from unicorn.query.spec import Query
from unicorn.query.systems import CommandSystem

CHECKOUTS_FOLDER = ".checkouts"  # hidden, so that the tools that search the user's tree pass it by


def load_pinned(path: Path) -> Query:
    """As `load_query`."""
    text, kept = read_text(path), None
    source = Source.parse(text, path.absolute())
    for name, block in (source.file.options or {}).items():
        if block.commits:
            option = read_commits(name, block.commits, place := source.option_place(name).at("commits"))
            folder = getattr(build_system(source, {}, open_files=True)[0], "folder", place.file.parent)
            with place.blamed():
                kept = pinned(option, *Repository(folder).history(*option.names))
    query = load_query(path, text, kept)
    if isinstance(system := query.system, CommandSystem):
        for name in (name for name in system.copy if not (system.folder / name).exists()):
            raise source.place.at("system", "copy").error(f"there is no {quoted(name)} in {system.folder.resolve()}.")
    return query


def with_checkouts_in(folder: Path, query: Query) -> Query:
    """In a campaign's folder they outlast the process, so that a resume builds nothing twice."""
    if isinstance(system := query.system, CommandSystem) and system.commit_option:
        return replace(query, system=replace(system, checkouts=folder.absolute() / CHECKOUTS_FOLDER))
    return query
