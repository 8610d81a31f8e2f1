"""JSON with one object a run: on a line each, in a list, or in an object's only such list."""

from __future__ import annotations

from itertools import islice
from typing import Any

from unicorn.data.tables.files import Format, TableFile
from unicorn.data.tables.records import Records, table_of
from unicorn.data.tables.table import Table
from unicorn.errors import InputError


def _read(file: TableFile) -> Table | None:
    if not file.is_json:
        return None
    return table_of(file.path, _items(file.path.name, file.document) if _is_one_document(file) else file.json_lines())


def _is_one_document(file: TableFile) -> bool:
    try:
        return not file.is_json_lines and file.document is not None and len(list(islice(file.documents(), 2))) == 1
    except InputError:  # the rest may be valid line by line, as where each line ends in a comma
        return False


def _items(name: str, document: Any) -> Records:
    members = document.values() if isinstance(document, dict) else ()
    lists = [member for member in members if isinstance(member, list) and member and isinstance(member[0], dict)]
    items = document if isinstance(document, list) else lists[0] if len(lists) == 1 else [document]
    for number, item in enumerate(items, 1):
        if not isinstance(item, dict):
            raise InputError(f"{name}, item {number}: each run must be a JSON object.")
        yield f"item {number}", item


FORMAT = Format("JSON", _read)
