"""From a model's name or file, and those that it extends, to a checked `Model` whose formulas are compiled."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from functools import reduce
from graphlib import CycleError
from pathlib import Path

import regex

from unicorn.errors import InputError
from unicorn.io.hints import quoted, suggestion
from unicorn.lenses.archives.formulas import CONSTANTS, Formula, Names
from unicorn.lenses.archives.job import FORMAT, ModelText
from unicorn.lenses.archives.model import FROM_RECORDS, GROUPS, LABELS, Model
from unicorn.lenses.archives.schema import ModelFile
from unicorn.query.blocks import validate
from unicorn.query.document import Place, Tree, read_document, read_text
from unicorn.query.scalars import Scalar

MOST_EXTENDED = 10
_READY = Path(__file__).parent / "models"
_RESERVED = ("parent", "children", "and", "or", "not", "in", "where", *CONSTANTS)


def load_model(name: str, folder: Path = Path()) -> Model:
    """`name` is a ready model, or a file from `folder`."""
    paths, texts = [_locate(name, folder)], []
    while True:
        texts.append(ModelText(name=paths[-1].stem, text=read_text(paths[-1])))
        tree, place = _document(texts[-1].text, paths[-1])
        if not isinstance(base := tree.get("extends"), Scalar) or base.null:
            return parse_model(texts, paths)
        if len(paths) > MOST_EXTENDED:
            raise place.at("extends").error(f"models extend each other in a cycle, or more than {MOST_EXTENDED} deep.")
        with place.at("extends").blamed():
            paths.append(_locate(base.text, paths[-1].parent))


def parse_model(texts: Sequence[ModelText], paths: Sequence[Path] = (), *, archive_format: int = FORMAT) -> Model:
    """Opens no file. `paths` are for messages."""
    paths = paths or [Path(f"{one.name}.yaml") for one in texts]
    documents: list[tuple[Tree, Place]] = [_document(one.text, path) for one, path in zip(texts, paths, strict=True)]
    tree, place = reduce(_merged, reversed(documents))
    model = Model.model_construct(**dict(validate(ModelFile, tree, place)), texts=texts, archive_format=archive_format)
    for key in ("only", "skip", "pairs"):
        _check_pattern(getattr(model.log, key), place.at("log", key))
    if model.log.pairs and (regex.compile(model.log.pairs).groups != 2 or model.format != "text"):
        raise place.at("log", "pairs").error("this takes a text log, and a pattern with two groups: key and value.")
    for name in model.records:
        _compile_record(model, name, place.at("records", name))
    _compile_operations(model, place.at("operations"))
    _compile(model.settings, _names_in_records(model, model.root), place.at("settings"))
    return model


def _locate(name: str, folder: Path) -> Path:
    if name in (ready := sorted(path.stem for path in _READY.glob("*.yaml"))):
        return _READY / f"{name}.yaml"
    if not Path(name).suffix and "/" not in name and not (folder / name[:255]).is_file():
        raise InputError(f"no ready model or file is called {quoted(name)}.{suggestion(name, ready)}")
    return folder / name


def _document(text: str, path: Path) -> tuple[dict[str, Tree], Place]:
    tree, place = read_document(text, path) if text.strip() else (None, Place(path))
    if not isinstance(tree, dict):
        raise place.error("a model is a mapping with `records` and `operations`, or with `extends`.")
    return tree, place


def _merged(base: tuple[Tree, Place], own: tuple[Tree, Place]) -> tuple[Tree, Place]:
    """Mappings merge key by key, and anything else replaces. Every value keeps the file and line that it came from."""
    (base_tree, base_place), (tree, place) = base, own
    if not (isinstance(base_tree, dict) and isinstance(tree, dict)):
        return own
    entries = {key: (value, base_place.at(key)) for key, value in base_tree.items()}
    for key, value in tree.items():
        entries[key] = _merged(entries[key], (value, place.at(key))) if key in entries else (value, place.at(key))
    places: dict[str | int, Place] = {key: where for key, (_, where) in entries.items()}
    return {key: value for key, (value, _) in entries.items()}, Place(place.file, place.line, place.trail, places)


def _compile_record(model: Model, name: str, place: Place) -> None:
    kind = model.records[name]
    _check_name(name, LABELS, place)
    _check_pattern(kind.pattern, place.at("pattern"))
    if kind.pattern and model.format != "text":
        raise place.at("pattern").error("a pattern reads a text log. Add `log: {format: text}`, or use `when`.")
    for field, formula in kind.all_fields.items():
        _check_name(field, (), place.at("fields", field))
        _compile(formula, Names(["line", "item"] if kind.each else ["line"]), place.at("fields", field))
    _compile(kind.when, Names(["line"]), place.at("when"))
    _compile(kind.each, Names(["line"]), place.at("each"))


def _compile_operations(model: Model, place: Place) -> None:
    if len(roots := [name for name, kind in model.operations.items() if not kind.parent]) != 1:
        raise place.error(
            f"exactly one kind of operation has no `parent`, and here that is {', '.join(roots) or 'none'}."
        )
    for step in (_check_kind, _check_metric_names, _compile_kind):
        for name in model.operations:
            step(model, name, place)
    for name in GROUPS:
        names = Names(
            list(model.definitions[name]), {"parent": ["duration"]}, {"children": ["start", "end", "duration"]}
        )
        for definition in model.definitions[name].values():
            _compile(definition.formula, names, place)
    try:
        _ = model.order
    except CycleError as error:
        cycle = error.args[1][::-1]
        said = " needs ".join(map(".".join, cycle))
        raise place.at(cycle[0][0], "metrics", cycle[0][1]).error(f"metrics go in a cycle: {said}.") from None


def _check_kind(model: Model, name: str, operations: Place) -> None:
    kind, place = model.operations[name], operations.at(name)
    _check_name(name, model.records, place)
    _require(kind.records, model.records, "unknown record", place.at("records"))
    _require(model.kinds_in(name, "parent"), model.operations, "unknown operation", place.at("parent"))
    for record in kind.records:
        _require(kind.key, model.records[record].all_fields, f"the record `{record}` has no field", place.at("key"))
    if not kind.parent and (kind.key or kind.parallel):
        raise place.error("there is one root, so it takes neither `key` nor `parallel`.")
    if kind.parent and not kind.records:
        raise place.error("`records` is missing. Only the root can do without.")
    if kind.parent and len(kind.records) > 1 and not kind.key:
        raise place.error("`key` is missing: the fields by which its records belong together.")
    if any(link.unlike and link.kind != name for link in kind.parent):
        raise place.at("parent").error("`unlike` compares operations of one kind.")
    if any((link.own is None) != (link.its is None) for link in kind.parent):
        raise place.at("parent").error("`own` and `its` go together: the parent's `its` is the child's `own`.")


def _check_metric_names(model: Model, name: str, operations: Place) -> None:
    kind, built_in, below = model.operations[name], model.built_in(name), model.below(name)
    for metric in kind.metrics:
        _check_name(metric, [*built_in, *kind.records, *below], operations.at(name, "metrics", metric))
    if clash := next((child for child in below if child in built_in and child not in LABELS), None):
        raise operations.at(clash).error(f"every operation has a value {quoted(clash)}. Choose another name.")


def _compile_kind(model: Model, name: str, operations: Place) -> None:
    def offered(*scopes: str) -> dict[str, list[str]]:
        kinds = {scope: found for scope in scopes if (found := model.kinds_in(name, scope))}
        return {scope: [key for one in kinds[scope] for key in model.definitions[one]] for scope in kinds}

    kind, place, in_records = model.operations[name], operations.at(name), _names_in_records(model, name)
    # A record may well be called `start` or `end`, so a built-in formula sees no records.
    in_tree = Names(list(model.definitions[name]), offered("parent"), offered("children", *model.below(name)))
    in_both = Names(in_tree.own, {**in_records.single, **in_tree.single}, {**in_records.many, **in_tree.many})
    for key, definition in model.definitions[name].items():
        if key in kind.metrics:
            _compile(definition.formula, in_both, place.at("metrics", key, "formula"))
        else:
            _compile(definition.formula, in_records if key in FROM_RECORDS else in_tree, place.at(key))
    for index, link in enumerate(kind.parent):
        _compile(link.own, in_records, place.at("parent", index, "own"))
        _compile(link.its, _names_in_records(model, link.kind), place.at("parent", index, "its"))
        _compile(link.unlike, in_records, place.at("parent", index, "unlike"))


def _names_in_records(model: Model, name: str) -> Names:
    """What can be read before the tree is known: an operation's records, and its key by the fields' bare names."""
    kind = model.operations[name]
    scopes = {record: list(model.records[record].all_fields) for record in kind.records}
    return Names([key for key in kind.key if key not in scopes], scopes, scopes)


def _compile(formula: Formula | None, names: Names, place: Place) -> None:
    if formula:
        with place.blamed():
            formula.compile(names)


def _check_pattern(text: str | None, place: Place) -> None:
    if regex.search(r"\{\d*,?\d{4,},?\d*\}", text or ""):  # compiling unrolls a repeat
        raise place.error("a pattern may count to 999. Use + or *.")
    try:
        regex.compile(text or "")
    except (regex.error, OverflowError, RecursionError) as error:
        raise place.error(f"this is not a regular expression: {error}.") from None


def _check_name(name: str, taken: Collection[str], place: Place) -> None:
    if not name.isidentifier():
        raise place.error("a name is made of letters, digits and `_`, and starts with no digit.")
    if name in _RESERVED or name in taken:
        raise place.error(f"{quoted(name)} already means something else in a formula. Choose another name.")


def _require(names: Iterable[str], known: Collection[str], what: str, place: Place) -> None:
    for name in names:
        if name not in known:
            raise place.error(f"{what} {quoted(name)}.{suggestion(name, known)}")
