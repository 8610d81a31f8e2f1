import gzip

import pyarrow as pa
import pytest

from unicorn.errors import InputError
from unicorn.io.unpacking import SMALL_BYTES, Limit, check_size, open_unpacked

LIMIT = Limit("a test", 2 * SMALL_BYTES, 200)
TEXT = b"".join(b"%d,%d\n" % (n, n * n) for n in range(30_000))


def read(tmp_path, content, limit=LIMIT):
    (path := tmp_path / "file").write_bytes(content)
    with open_unpacked(path, limit) as stream:
        return stream.read()


@pytest.mark.parametrize("codec", ["gzip", "zstd", "bz2", "lz4"])
def test_the_codec_is_told_from_the_content_and_a_cut_is_an_error(tmp_path, codec):
    with pa.CompressedOutputStream(str(tmp_path / "packed"), codec) as stream:
        stream.write(TEXT)
    packed = (tmp_path / "packed").read_bytes()
    assert read(tmp_path, packed) == TEXT
    with pytest.raises(EOFError if codec == "gzip" else OSError):
        read(tmp_path, packed[:-20])


@pytest.mark.parametrize("start", [b"", b"LZ4Block,latency\n", b"BZh1,latency\n", b"ZV,latency\n"])
def test_text_is_never_taken_for_a_codec(tmp_path, start):
    assert read(tmp_path, start + TEXT) == start + TEXT


def test_limits_hold_for_plain_and_packed_files(tmp_path):
    for content, limit, words in [
        (TEXT, Limit("a test", 1000, 200), "more than 1,000 bytes, the limit for a test"),
        (gzip.compress(bytes(2000)), Limit("a test", 1000, 200), "more than 1,000 bytes"),
        (gzip.compress(bytes(1_000_000)) * 60, LIMIT, "200 times its size"),
    ]:
        with pytest.raises(InputError, match=words):
            read(tmp_path, content, limit)
        with pytest.raises(InputError, match=words):
            check_size(tmp_path / "file", limit)
