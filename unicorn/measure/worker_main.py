"""The worker: a process that imports a Python function once and calls it for each trial.

It is a script that imports only the standard library. Standard input is a `Link`: a configuration comes in, and
a status goes out with its readings or its reason. The first reply, which nothing asks for, is about the import.
"""

# pathlib is slow to import.
# ruff: noqa: PTH100, PTH109, PTH113, PTH123
from __future__ import annotations

import _pickle  # the rest of pickle would count in peak_memory
import faulthandler
import importlib
import importlib.util
import math
import os
import resource
import sys
import time
import traceback
from collections.abc import Callable, Mapping
from contextlib import suppress
from types import ModuleType

Function = Callable[[dict[str, object]], object]
Reply = tuple[str, object]


class TargetNotFoundError(Exception):
    pass


def serve(target: str, wanted: list[str]) -> None:
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(0), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    faulthandler.enable()

    def send(reply: Reply) -> None:
        _pickle.dump(reply, replies)
        replies.flush()

    try:
        function = _load(target)
    except TargetNotFoundError as error:
        send(("invalid", str(error)))
    except BaseException as error:
        send(("failed", _describe(error)))
    else:
        send(("ok", ""))
        while requests.peek():
            send(_call(function, _pickle.load(requests), wanted))


def _load(target: str) -> Function:
    source, _, name = target.rpartition(":")
    sys.path.insert(0, os.getcwd())
    found: object = _import_file(source) if source.endswith(".py") else _import_module(source)
    for part in name.split("."):
        if not hasattr(found, part):
            import difflib

            nearest = difflib.get_close_matches(part, [known for known in dir(found) if not known.startswith("_")], 1)
            raise TargetNotFoundError(f"{source} has no `{name}`." + "".join(f" Did you mean `{n}`?" for n in nearest))
        found = getattr(found, part)
    if not callable(found):
        raise TargetNotFoundError(f"`{name}` is not a function.")
    return found


def _import_file(source: str) -> ModuleType:
    path = os.path.abspath(source)
    folder, file_name = os.path.split(path)
    spec = importlib.util.spec_from_file_location(file_name.removesuffix(".py"), path)
    if not (os.path.isfile(path) and spec):
        raise TargetNotFoundError(f"there is no file {path}.")
    sys.path.insert(0, folder)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    with open(path, "rb") as file:  # cached bytecode misses an edit that keeps the file's size and time
        code = compile(file.read(), path, "exec", dont_inherit=True)
    exec(code, vars(module))
    return module


def _import_module(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if f"{name}.".startswith(f"{error.name}."):  # and not something that the module itself imports
            raise TargetNotFoundError(f"there is no module `{name}`.") from None
        raise


def _call(function: Function, config: dict[str, object], wanted: list[str]) -> Reply:
    if "peak_memory" in wanted:
        _reset_peak_memory()
    cpu_before_s, started = _cpu_time_s(), time.perf_counter()
    try:
        result = function(config)
    except BaseException as error:
        return "failed", _describe(error)
    measured = {"wall_time": time.perf_counter() - started, "cpu_time": _cpu_time_s() - cpu_before_s}
    if "peak_memory" in wanted:
        measured["peak_memory"] = _peak_memory_bytes()
    if result is not None and not isinstance(result, Mapping):
        return "invalid", f"The function returned a value of type {type(result).__name__}, not a dict of readings."
    reported = {str(name): number for name, value in (result or {}).items() if (number := _number(value)) is not None}
    return "ok", (measured, reported)


def _number(value: object) -> float | None:
    if isinstance(value, str | bytes) or not hasattr(value, "__float__"):
        return None
    try:
        return float(value)
    except OverflowError:
        return math.inf
    except Exception:  # such as an array
        return None


def _describe(error: BaseException) -> str:
    summary = traceback.TracebackException.from_exception(error)
    summary.stack[:] = [f for f in summary.stack if f.filename != __file__ and "importlib" not in f.filename]
    return "".join(summary.format())


def _cpu_time_s() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def _reset_peak_memory() -> None:
    with suppress(OSError), open("/proc/self/clear_refs", "wb") as control:
        control.write(b"5")


def _peak_memory_bytes() -> float:
    with open("/proc/self/status", "rb") as status:
        return next((int(line.split()[1]) * 1024 for line in status if line.startswith(b"VmHWM:")), math.nan)


if __name__ == "__main__":
    target, *wanted = sys.argv[1:]
    del sys.argv[1:]  # the function's module may parse them
    serve(target, wanted)
