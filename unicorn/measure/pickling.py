"""A function of this process, such as a notebook's, as bytes for a worker, and a digest that shows a change."""

from __future__ import annotations

import functools
import hashlib
import io
import os
import pickle
import site
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from importlib.machinery import PathFinder
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, NamedTuple

import cloudpickle

from unicorn.errors import InputError

_CachedFunction = type(functools.cache(int))
# Without the file and the lines, which change whenever a cell is edited or a kernel restarts.
_MEANING = ("code", "consts", "names", "varnames", "freevars", "cellvars", "flags", "argcount", "exceptiontable")


class Pickled(NamedTuple):
    content: bytes  # two pickles: this process's folder with its `sys.path`, and then the function
    digest: str  # of code, the values that it uses, and the user's modules that it imports


def pickled(function: Callable[..., object], essence: object) -> Pickled:
    """The digest is of the `essence`: what the function's readings depend on."""
    content, meaning = io.BytesIO(), io.BytesIO()
    pickle.dump((os.getcwd(), [os.path.abspath(entry) for entry in sys.path]), content)  # noqa: PTH100, PTH109
    try:
        _Pickler(content).dump(function)
        (describer := _Describer(meaning)).dump((Path.cwd(), essence))
    except Exception as error:
        raise InputError(
            f"The function runs in a process of its own, and something that it uses cannot be sent there: {error}. "
            "Open connections, files and locks inside the function."
        ) from error
    digest = hashlib.sha256(meaning.getbuffer())
    for path in sorted(_own_files(describer.modules)):
        with suppress(OSError):
            digest.update(path.read_bytes())
    return Pickled(content.getvalue(), digest.hexdigest()[:16])


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        """`functools.cache` would go by its name, which the worker's `__main__` lacks."""
        if isinstance(value, _CachedFunction) and (value.__module__ == "__main__" or "<" in value.__qualname__):
            settings = value.cache_parameters()
            return (lambda function: functools.lru_cache(**settings)(function)), (value.__wrapped__,)
        return super().reducer_override(value)


class _Describer(_Pickler):
    """Its output is only ever hashed."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.modules: set[str] = set()

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):
            self.modules.update(value.co_names)  # some are imports inside the function
            return tuple, ([getattr(value, f"co_{part}") for part in _MEANING],)
        self.modules.add(_module_of(value))
        return super().reducer_override(value)


def _module_of(value: object) -> str:
    name = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", "")
    return name if isinstance(name, str) else ""


def _own_files(modules: Iterable[str]) -> Iterator[Path]:
    """Of these modules and those that they import, apart from installed ones."""
    installed = [str(Path(os.__file__).parent), *site.getsitepackages(), site.getusersitepackages()]
    waiting, seen = set(modules), {"", "__main__"}
    while waiting := waiting - seen:
        seen.add(name := waiting.pop())
        members = vars(sys.modules[name]) if isinstance(sys.modules.get(name), ModuleType) else {}
        if name.partition(".")[0] == "unicorn" or not (file := members.get("__file__") or _file_of(name)):
            continue
        if not any(map(Path(file).is_relative_to, installed)):
            yield Path(file)
            waiting.update(_module_of(v) for v in list(members.values()) if callable(v) or isinstance(v, ModuleType))


def _file_of(name: str) -> str | None:
    """Of a module that only the worker is going to import. Nothing is run to find it."""
    spec = PathFinder.find_spec(name) if name.isidentifier() else None
    return spec.origin if spec else None
