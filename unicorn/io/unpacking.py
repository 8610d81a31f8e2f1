"""A file's bytes, unpacked if it is compressed, and refused once they pass a limit. The first bytes tell the codec.

Reading raises InputError past the limit, EOFError where a gzip file is cut short, and OSError for any other damage.
"""

from __future__ import annotations

import gzip
import io
import re
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any, cast

import pyarrow as pa

from unicorn.errors import InputError

SMALL_BYTES = 50_000_000  # any file may unpack to this much
_CHUNK_BYTES = 1 << 16
_ARROW_CHUNK_BYTES = 1 << 12  # small, since a stream that is cut short loses its last chunk
_LARGEST_BLOCK = 1 << 26


@dataclass(frozen=True)
class Limit:
    what: str  # as in "the limit for a table"
    most_bytes: int  # unpacked
    most_expansion: int  # as a multiple of the file's size
    remedy: str = "Keep a part of it."

    def check(self, name: object, unpacked_bytes: int, packed_bytes: int) -> None:
        if unpacked_bytes > self.most_bytes:
            raise InputError(
                f"{name} holds more than {self.most_bytes:,} bytes, the limit for {self.what}. {self.remedy}"
            )
        if unpacked_bytes > max(SMALL_BYTES, self.most_expansion * packed_bytes):
            raise InputError(
                f"{name} unpacks to more than {self.most_expansion} times its size, the limit for {self.what}. "
                "If that is right, unpack it first."
            )

    def counted(self, chunks: Iterable[bytes], name: object, packed_bytes: int) -> Iterator[bytes]:
        """A file's own record of its size can lie, so the bytes are counted as they come."""
        total = 0
        for chunk in chunks:
            total += len(chunk)
            self.check(name, total, packed_bytes)
            yield chunk


def open_unpacked(path: Path, limit: Limit) -> io.BufferedReader:
    """A stream that counts as it goes. Its `read1` gives all that comes before a cut, which `read` may hold back."""
    size = path.stat().st_size
    limit.check(path, size, size)
    file = path.open("rb")
    return as_stream(limit.counted(unpacked(file), path, size), file.close)


def check_size(path: Path, limit: Limit) -> None:
    """For a reader that holds the whole file in memory: it is unpacked once, into nothing."""
    size = path.stat().st_size
    limit.check(path, size, size)
    with path.open("rb") as file:
        if _codec(file):
            for _ in limit.counted(unpacked(file), path, size):
                pass


def unpacked(file: IO[bytes]) -> Iterator[bytes]:
    """The chunks of a buffered file or of a ZIP's member, for `Limit.counted`."""
    try:
        yield from (_codec(file) or _plain)(file)
    except (ValueError, IndexError, struct.error, zlib.error, zipfile.BadZipFile, pa.ArrowException) as error:
        raise OSError(f"its compressed data is damaged ({error})") from error


def as_stream(chunks: Iterable[bytes], on_close: Callable[[], None] = lambda: None) -> io.BufferedReader:
    return io.BufferedReader(_Chunks(chunks, on_close), _CHUNK_BYTES)


class _Chunks(io.RawIOBase):
    def __init__(self, chunks: Iterable[bytes], on_close: Callable[[], None]) -> None:
        self._chunks, self._rest, self._on_close = filter(None, chunks), memoryview(b""), on_close

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        chunk = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(chunk))
        buffer[:size], self._rest = chunk[:size], chunk[size:]
        return size

    def close(self) -> None:
        self._on_close()
        super().close()


def _codec(file: IO[bytes]) -> Callable[[IO[bytes]], Iterator[bytes]] | None:
    start = cast("io.BufferedReader", file).peek(16)
    return next((codec for magic, codec in _CODECS.items() if re.match(magic, start, re.DOTALL)), None)


def _plain(file: IO[bytes]) -> Iterator[bytes]:
    return iter(partial(cast("io.BufferedReader", file).read1, _CHUNK_BYTES), b"")


def _gzip(file: IO[bytes]) -> Iterator[bytes]:
    """Unlike Arrow's, this reader tells a cut from other damage."""
    return iter(partial(gzip.open(file).read1, _CHUNK_BYTES), b"")


def _arrow(codec: str, file: IO[bytes]) -> Iterator[bytes]:
    return iter(partial(pa.CompressedInputStream(file, codec).read, _ARROW_CHUNK_BYTES), b"")


def _lz4_blocks(file: IO[bytes]) -> Iterator[bytes]:
    while header := file.read(21):
        _, method, packed_bytes, size, _ = struct.unpack("<8sBiii", header)
        block = file.read(_block_size(packed_bytes))
        is_stored = method >> 4 == 1
        yield block if is_stored else pa.decompress(block, _block_size(size), "lz4_raw", asbytes=True)


def _snappy_blocks(file: IO[bytes]) -> Iterator[bytes]:
    while header := file.read(4):
        if header == b"\x82SNA":  # each stream of several begins with its own 16 bytes
            file.read(12)
            continue
        block, size = file.read(_block_size(int.from_bytes(header))), 0
        for place, byte in enumerate(block[:5]):  # the block begins with its size, seven bits to a byte
            size |= (byte & 0x7F) << 7 * place
            if byte < 0x80:
                break
        yield pa.decompress(block, _block_size(size), "snappy", asbytes=True)


def _lzf_blocks(file: IO[bytes]) -> Iterator[bytes]:
    while start := file.read(3):
        if start == b"ZV\0":  # stored as it is
            yield file.read(int.from_bytes(file.read(2)))
            continue
        packed_bytes, size = struct.unpack(">HH", file.read(4))
        if start != b"ZV\1" or len(block := _lzf(file.read(packed_bytes))) != size:
            raise ValueError("a block is not as its header says")
        yield block


def _lzf(packed: bytes) -> bytes:
    """A control byte's top three bits give the length of a copy of earlier output, or are zero before literal bytes."""
    block, place = bytearray(), 0
    while place < len(packed):
        length, low = divmod(packed[place], 32)
        if not length:
            block += packed[place + 1 : (place := place + low + 2)]
            continue
        if length == 7:
            length += packed[place := place + 1]
        back, length, place = (low << 8) + packed[place + 1] + 1, length + 2, place + 2
        if back > len(block):
            raise ValueError("a copy begins before its block")
        block += (block[-back : len(block) - back + length] * -(-length // back))[:length]  # a copy may overlap itself
    return bytes(block)


def _block_size(size: int) -> int:
    if not 0 <= size <= _LARGEST_BLOCK:
        raise ValueError(f"a block of {size:,} bytes")
    return size


# Where a magic number is made of letters, enough follows that no text matches.
_CODECS: dict[bytes, Callable[[IO[bytes]], Iterator[bytes]]] = {
    rb"\x1f\x8b": _gzip,
    rb"\x28\xb5\x2f\xfd": partial(_arrow, "zstd"),
    rb"BZh\d(1AY&SY|\x17rE8)": partial(_arrow, "bz2"),
    rb"\x04\x22\x4d\x18": partial(_arrow, "lz4"),
    # Spark's lz4, snappy and lzf are Java libraries' own framings of plain blocks.
    rb"LZ4Block.{4}[\0-\4]": _lz4_blocks,
    rb"\x82SNAPPY\0": _snappy_blocks,
    rb"ZV[\0\1]": _lzf_blocks,
}
