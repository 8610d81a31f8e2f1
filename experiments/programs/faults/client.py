"""Packs and sends records. Every fourth is refused twice: client.py BACKOFF_MS MOST_ATTEMPTS LEVEL CHUNK_KB"""

import sys
import time
import zlib

backoff_ms, most_attempts, level, chunk_kb = map(int, sys.argv[1:])
record = b"".join(b"order %d;" % (number * 7919) for number in range(10_000))
for number in range(20):
    packer = zlib.compressobj(level)
    for start in range(0, len(record), chunk_kb << 10):
        packer.compress(record[start : start + (chunk_kb << 10)])
    packer.flush()
    for attempt in range(most_attempts):
        if number % 4 or attempt == 2:
            break
        time.sleep(backoff_ms * 2**attempt / 1000)
