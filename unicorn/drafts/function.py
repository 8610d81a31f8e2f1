"""A query for a Python function, from Python's own values, and the files that let it run like any other."""

from __future__ import annotations

import hashlib
import inspect
import math
import os
import sys
from collections.abc import Callable, Collection, Coroutine, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from numbers import Real
from pathlib import Path
from typing import Any, cast

import numpy as np

from unicorn.drafts import writing
from unicorn.drafts.headers import Header
from unicorn.errors import InputError
from unicorn.io.files import replacing
from unicorn.io.hints import quoted, slip_of
from unicorn.measure.pickling import pickled
from unicorn.query.configurations import DEFAULT_NAMES
from unicorn.query.document import QUERY_LIMITS
from unicorn.query.loader import parse_query, without_place
from unicorn.query.options import value_of
from unicorn.query.readings import reported_by
from unicorn.query.scalars import Scalar
from unicorn.query.schema import RANGE
from unicorn.query.space import Value
from unicorn.query.spec import WORKLOAD, Query
from unicorn.query.syntax import Node, branches, name_of, parse
from unicorn.store.folder import OWNER_ONLY, check_outputs, foreign
from unicorn.store.schema import FILE_NAME

QUERY_FILE, LOADER_FILE, PICKLE_FILE = "tune.yaml", "tuned_function.py", "tuned_function.pickle"
MOST_EVENTS = 100  # a larger dict from a function that is only timed is its product, and not readings

_LOADER = """\
# The function's digest is {digest}.
import os, pickle, sys

with open(__file__.removesuffix(".py") + ".pickle", "rb") as file:
    folder, sys.path[:] = pickle.load(file)
    os.chdir(folder)
    measure = pickle.load(file)
"""


def draft_function(
    function: Callable[..., object],
    options: Mapping[str, object],
    ask: str | Sequence[str],
    system: Mapping[str, object],
    keys: Mapping[str, Any],
) -> dict[str, bytes]:
    """Each file's content, by its name. `system` and `keys` are further keys of that block and of the query."""
    if (loader := sys.modules.get(LOADER_FILE.removesuffix(".py"))) and not hasattr(loader, "measure"):
        raise InputError(  # or each worker would start another
            "The function's module calls `tune` when it is imported. Put that under `if __name__ == '__main__':`."
        )
    if not callable(function) or inspect.isgeneratorfunction(function):
        raise InputError(f"Give a function that does the work when it is called, and not {quoted(repr(function))}.")
    if not (isinstance(options, Mapping) and options and all(isinstance(name, str) for name in options)):
        raise InputError("Give the options by name, as in {'threads': [1, 2, 4], 'level': range(1, 20)}.")
    questions = list(ask) if isinstance(ask, list | tuple) else [cast(str, ask)]
    if not questions or not all(isinstance(question, str) for question in questions):
        raise InputError("Give a question, such as 'minimize wall_time', or a list of them.")
    if "system" in keys:
        raise InputError("The function is the system. Its keys are `timeout` and `warmup`.")
    blocks = {name: _block(name, domain) for name, domain in options.items()}
    objects = {name: _objects(block.get("values", ())) for name, block in blocks.items()}
    for block in blocks.values():
        block |= {"values": list(map(_plain, block["values"]))} if "values" in block else {}
        block |= {"default": _plain(block["default"])} if "default" in block else {}
    if isinstance(named := keys.get("configurations"), Mapping) and all(isinstance(c, Mapping) for c in named.values()):
        keys = {**keys, "configurations": {n: {k: _plain(v) for k, v in c.items()} for n, c in named.items()}}
    if reuse := keys.get("reuse"):  # the query's folder is not the caller's
        keys = {**keys, "reuse": [Path(p).absolute() for p in ([reuse] if isinstance(reuse, str | Path) else reuse)]}
    defaults = _keyword_defaults(function, [*options, *[WORKLOAD] * bool(keys.get("workloads"))])
    tree = {"system": {"python": f"{LOADER_FILE}:measure", **system}, "options": blocks, **keys, "ask": questions}
    if not keys.get("objectives"):
        tree["objectives"] = _objectives(questions, [*options, *(keys.get("configurations") or ()), *DEFAULT_NAMES])
    query = _checked(tree)
    for name, default in (defaults or {}).items():
        with suppress(InputError, KeyError):  # it is not on offer, or it is the workload
            value_of(query.space.options[name], Scalar.bare(str(_plain(default))))
            blocks[name].setdefault("default", _plain(default))
    asked = [*query.objectives, *(name for question in query.questions for name in question.readings)]
    own = [name for name in dict.fromkeys(asked) if name not in (*options, *reported_by(query.system))]
    packed = pickled(_as_system(function, objects, own, takes_keywords=defaults is not None), (function, objects))
    return {
        PICKLE_FILE: packed.content,
        LOADER_FILE: _sealed(_LOADER.format(digest=packed.digest).encode()),
        QUERY_FILE: _sealed(_checked(tree).text.encode()),
    }


@contextmanager
def saved(files: Mapping[str, bytes], folder: Path) -> Iterator[Path]:
    """Gives the query's path. If the folder's campaign refuses that query, the earlier files are put back."""
    try:
        earlier = {name: (folder / name).read_bytes() for name in files if os.path.lexists(folder / name)}
    except OSError as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from None
    for name in earlier:
        content = earlier.get(LOADER_FILE if name == PICKLE_FILE else name, b"")
        if content != _sealed(content.partition(b"\n")[2]):
            raise foreign(folder / name)
    if not (folder / FILE_NAME).exists():
        check_outputs(folder)
    _write(files, folder)
    try:
        yield folder / QUERY_FILE
    except InputError:
        _write(earlier, folder)
        raise


def _write(files: Mapping[str, bytes], folder: Path) -> None:
    for name, content in files.items():
        with replacing(folder / name) as file:
            os.fchmod(file.fileno(), OWNER_ONLY)  # a function takes the values of its globals along
            file.write(content)


def _sealed(content: bytes) -> bytes:
    checksum = hashlib.sha256(content).hexdigest()[:16]
    return f"# `unicorn.tune` replaces this file only while it is unedited. Checksum: {checksum}\n".encode() + content


def _as_system(
    function: Callable[..., Any],
    objects: Mapping[str, Mapping[Value, object]],
    own: Sequence[str],
    *,
    takes_keywords: bool,
) -> Callable[[dict[str, Any]], object]:
    """From a dict of options to a dict of readings. `own` are the readings that Unicorn does not take itself.

    Being local, it is pickled whole. It uses nothing of Unicorn's, whose import would count in `peak_memory`.
    """

    def measure(config: dict[str, Any]) -> object:
        values = {name: objects.get(name, {}).get(value, value) for name, value in config.items()}
        result = function(**values) if takes_keywords else function(values)
        if isinstance(result, Coroutine):
            import asyncio

            result = asyncio.run(result)
        if isinstance(result, Mapping):
            return result if own or (len(result) <= MOST_EVENTS and all(isinstance(k, str) for k in result)) else None
        if own and result is None:
            raise TypeError(f"The function returned nothing. Return its `{own[0]}`, or ask about `wall_time`.")
        if len(own) > 1:
            raise TypeError(f"The function returned one value. Return a dict with {' and '.join(own)}.")
        return dict.fromkeys(own, result)

    return measure


def _keyword_defaults(function: Callable[..., object], options: Collection[str]) -> dict[str, object] | None:
    """None where the function takes the options as one dict."""
    try:
        signature = inspect.signature(function)
    except ValueError:  # a built-in one
        return None
    parameters = signature.parameters
    try:
        signature.bind(**dict.fromkeys(options))
    except TypeError as error:
        if not any(_is_an_option(first, options) for first in list(parameters.values())[:1]):
            with suppress(TypeError):
                signature.bind({})
                return None
        raise InputError(
            f"The function must take the options ({', '.join(options)}) by their names, or as one dict: {error}."
        ) from None
    return {
        name: each.default for name, each in parameters.items() if name in options and each.default is not each.empty
    }


def _is_an_option(parameter: inspect.Parameter, options: Collection[str]) -> bool:
    """Rather than the dict of them all, which would have no number or word as its default."""
    is_named = parameter.name in options or slip_of(parameter.name, options) is not None
    return is_named or isinstance(parameter.default, Real | str)


def _block(name: str, domain: Any) -> dict[str, Any]:
    if isinstance(domain, Mapping):
        return {**domain, **({"values": _values(name, domain["values"])} if "values" in domain else {})}
    if isinstance(domain, str) and (ends := RANGE.fullmatch(domain)):
        return {key: key == "log" or Scalar.bare(text).value for key, text in ends.groupdict().items() if text}
    if isinstance(domain, range) and domain[1:]:
        low, high, step = min(domain[0], domain[-1]), max(domain[0], domain[-1]), abs(domain.step)
        return {"min": low, "max": high, **({"step": step} if step > 1 else {})}
    if isinstance(domain, tuple) and len(domain) == 2 and all(type(end) in (int, float) for end in domain):
        raise InputError(
            f"{quoted(name)} is {domain}, which may be a range or two values. "
            f"Write {{'min': {domain[0]}, 'max': {domain[1]}}} or {list(domain)}."
        )
    return {"values": _values(name, domain)}


def _values(name: str, domain: Any) -> list[object]:
    if domain is bool:
        return [False, True]
    if isinstance(domain, type) and not isinstance(domain, Iterable):  # an enumeration lists its members
        raise InputError(f"{quoted(name)} needs a list, a `range`, `bool`, or a dict with `min` and `max`.")
    if isinstance(domain, str | bytes) or not isinstance(domain, Iterable):
        return [domain]
    values = [value for value, _ in zip(domain, range(QUERY_LIMITS.values + 1), strict=False)]
    if isinstance(domain, set | frozenset):
        values.sort(key=lambda value: (float(value), "") if isinstance(value, Real) else (0.0, str(_plain(value))))
    return values


def _objects(values: Iterable[object]) -> dict[Value, object]:
    return {_plain(value): value for value in values if _plain(value) is not value}


def _plain(value: Any) -> Value:
    """What stands for a value in a query and in the answers. The function gets the value itself."""
    value = value.item() if isinstance(value, np.generic) else value
    if type(value) in (bool, int) or (type(value) is float and math.isfinite(value)):
        return cast(Value, value)
    return str(getattr(value, "__name__", value))


def _objectives(questions: Sequence[str], others: Collection[str]) -> Mapping[str, str]:
    """Where no question optimizes, the first reading of each, which its name has to give a direction."""
    trees, objectives = [parse(question, "question") for question in questions], {}
    for tree in () if any(next(tree.find_data("target"), None) for tree in trees) else trees:
        names = [name_of(node) for node in _nodes(tree) if node.data == "name"]
        for name in [name for name in names if name not in others][:1]:
            if (direction := Header(name).direction) is None:
                raise InputError(f"Say which way {quoted(name)} is better, as in objectives={{{name!r}: 'minimize'}}.")
            objectives[name] = direction
    return objectives


def _nodes(tree: Node) -> list[Node]:
    """In the order written."""
    return [tree, *(node for branch in branches(tree) for node in _nodes(branch))]


def _checked(tree: Mapping[str, object]) -> Query:
    lines = []
    for key, value in ((key, value) for key, value in tree.items() if value is not None and value != {}):
        if isinstance(value, Mapping):
            lines += [f"{key}:", *(f"  {_yaml(name)}: {_yaml(item)}" for name, item in value.items())]
        else:
            lines.append(f"{key}: {_yaml(value)}")
    try:
        return parse_query("\n".join(lines) + "\n", Path(QUERY_FILE))
    except InputError as error:
        raise InputError(without_place(error, Path(QUERY_FILE))) from None


def _yaml(value: object) -> str:
    if isinstance(value, Mapping):
        return f"{{{', '.join(f'{_yaml(key)}: {_yaml(item)}' for key, item in value.items())}}}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_yaml, value))}]"
    text = str(value)
    return (
        writing.string(text)
        if isinstance(value, str) and Scalar.bare(text) != Scalar.word(text)
        else writing.scalar(text)
    )
