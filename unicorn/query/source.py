"""One file of query syntax, with its shape checked."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from unicorn.query.document import read_document
from unicorn.query.place import Place
from unicorn.query.schema import QueryFile, validate


@dataclass(frozen=True)
class Source:
    file: QueryFile
    place: Place

    @classmethod
    def parse(cls, text: str, path: Path) -> Source:
        tree, place = read_document(text, path, if_empty="A query needs at least `system`, `options` and `ask`.")
        return cls(validate(QueryFile, tree, place), place)

    @property
    def folder(self) -> Path:
        return self.place.file.parent

    def locate(self, written: str) -> Path:
        """A path in this file, which is relative to its folder."""
        try:
            return self.folder / Path(written).expanduser()
        except RuntimeError:  # ~name is nobody's home, so it is a file's name
            return self.folder / written

    def option_place(self, name: str) -> Place:
        """Options may be written as a mapping or as a list."""
        options = self.place.at("options")
        if name in options.children:
            return options.at(name)
        in_items = (item.at(name) for item in options.children.values() if name in item.children)
        return next(in_items, options.at(list(self.file.options or ()).index(name)))
