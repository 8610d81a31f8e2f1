"""The log that `sampler.c` writes in every process of a run, with its addresses named."""

from __future__ import annotations

import os
import re
import struct
from collections import Counter, defaultdict
from collections.abc import Collection
from pathlib import Path

from unicorn.measure.profiling.stacks import Frame, Owner, Stacks, frame_of, python_frame, summed
from unicorn.measure.profiling.symbols import functions_at

SOURCE = Path(__file__).with_suffix(".c")
LOG_BYTES = 64 << 20  # only what is written takes memory

_TOTALS, _HEADER, _FRAME = struct.Struct("=QQ8xQ"), struct.Struct("=HHI"), struct.Struct("=II")
_ENCODINGS = {1: "latin-1", 2: "utf-16", 4: "utf-32"}
_NATIVE_STACK, _PYTHON_STACK, _JAVA_STACK = 5, 6, 7
_RUNTIME = re.compile(r"(lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+|c\+\+|g?omp|jemalloc|tcmalloc)|ld|linux)([-._].*)?\.so")
_SAMPLER = re.compile(r"sampler-[0-9a-f]{16}\.so")
_INTERPRETER = re.compile(r"(lib)?python\d")
_INSTALLED = ("/lib", "/usr/lib", "/usr/local/lib", "/usr/include/", "/rustc/")
_BRACKETED = re.compile(r"(?<=[\w>\]])<[^<>]*>|\([^()]*\)| ?\[(clone|abi)[^\]]*\]")
_COMPILER_SUFFIX = re.compile(r"(\.(constprop|isra|part|cold|lto_priv|llvm|_omp_fn|\d+))+$|::h[0-9a-f]{16}$| const$")


class SampleLog:
    """It lies in memory, so that writing it is no I/O of the program's."""

    def __init__(self) -> None:
        self._file = os.memfd_create("samples")
        os.ftruncate(self._file, LOG_BYTES)
        self.path = f"/proc/{os.getpid()}/fd/{self._file}"

    def close(self) -> None:
        os.close(self._file)

    def cost_s(self) -> float:
        """The CPU time that sampling took from the program."""
        return self._totals()[1] / 1e9

    def background_s(self) -> float:
        """The CPU time of a JVM's own threads, which run none of the program's functions."""
        return self._totals()[2] / 1e9

    def stacks(self, folder: Path) -> Stacks:
        """`folder` is where the program ran. Its files must still be there."""
        texts, samples = self._records()
        offsets = defaultdict[str, set[int]](set)
        for kind, frames in samples:
            for module, offset in _FRAME.iter_unpack(frames) if kind == _NATIVE_STACK else ():
                offsets[texts.get(module, "")].add(offset)
        native = {
            module: _native_frames(folder / os.fsdecode(module.encode("latin-1", "replace").strip(b"\0")), own)
            for module, own in offsets.items()
            if module
        }

        def named(kind: int, file: int, place: int) -> list[Frame]:
            if kind == _NATIVE_STACK:
                return native[texts[file]][place] if texts.get(file) else [Frame("generated code", Owner.UNKNOWN)]
            if kind == _JAVA_STACK:
                return _java_frames(texts.get(place, "").rstrip("\0").encode("latin-1").decode(errors="replace"))
            return [python_frame(texts[place], texts.get(file, ""))] if place in texts else []

        return summed(
            (reversed([frame for pair in _FRAME.iter_unpack(frames) for frame in named(kind, *pair)]), spent / 1e6)
            for (kind, frames), spent in samples.items()
        )

    def _totals(self) -> tuple[int, ...]:
        return _TOTALS.unpack(os.pread(self._file, _TOTALS.size, 0))

    def _records(self) -> tuple[dict[int, str], Counter[tuple[int, bytes]]]:
        """Texts by their places, and each stack's microseconds. A process that was killed may have left zeros."""
        data = os.pread(self._file, min(8 * self._totals()[0], LOG_BYTES), _TOTALS.size)
        texts, samples, end = {}, Counter[tuple[int, bytes]](), 0
        while end < len(data):
            kind, size, microseconds = _HEADER.unpack_from(data, end)
            start = end + _HEADER.size
            content, end = data[start : start + size], start + size + -size % 8
            if kind in _ENCODINGS:
                texts[start // 8] = content.decode(_ENCODINGS[kind], "replace")
            elif kind in (_NATIVE_STACK, _PYTHON_STACK, _JAVA_STACK):
                samples[kind, content] += microseconds
        return texts, samples


def _java_frames(method: str) -> list[Frame]:
    """Of `java/util/HashMap;put`. A JVM that was killed has named none, and a hidden class has a new name each run."""
    if not method or "." in method:
        return []
    return [frame_of(method.rpartition("/")[2].replace(";", "."), frame_of(method).owner)]


def _native_frames(module: Path, offsets: Collection[int]) -> dict[int, list[Frame]]:
    """Code without a name goes by its module's."""
    owner = Owner.LIBRARY if str(module).startswith(_INSTALLED) and ".so" in module.name else Owner.PROGRAM
    unnamed = Frame(module.name.encode(errors="replace").decode(), Owner.UNKNOWN)
    if _SAMPLER.match(module.name):
        return {offset: [] for offset in offsets}
    if _INTERPRETER.match(module.name):  # as it starts or ends
        return {offset: [Frame("python", Owner.LIBRARY)] for offset in offsets}
    if _RUNTIME.match(module.name):
        owner, unnamed = Owner.RUNTIME, unnamed._replace(owner=Owner.RUNTIME)
    found = functions_at(str(module), offsets, inlined=owner is Owner.PROGRAM)
    return {
        offset: [
            frame_of(_bare(function), Owner.RUNTIME if source.startswith(_INSTALLED) or function == "_start" else owner)
            for function, source in found.get(offset, ())
        ]
        or [unnamed]
        for offset in offsets
    }


def _bare(function: str) -> str:
    """Without arguments, its type, and what the compiler added: these may differ from build to build."""
    function = function.replace("(anonymous namespace)::", "")
    while (shorter := _BRACKETED.sub("", function)) != function:
        function = shorter
    function = _COMPILER_SUFFIX.sub("", function)
    return function if "operator" in function or "<" in function else function.rpartition(" ")[2]
