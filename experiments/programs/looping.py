"""looping.py SECONDS FILE: copies a large buffer, adds up squares and syncs a file. It prints the time of each pass."""

import os
import sys
import time

STEPS = 10_000


def squares(count):
    total = 0
    for number in range(count):
        total += number * number
    return total


buffer, page = bytearray(4 << 20), bytes(65536)
file = os.open(sys.argv[2], os.O_WRONLY | os.O_CREAT)
passes_s = [time.monotonic()]
while passes_s[-1] < passes_s[0] + float(sys.argv[1]):
    copy = bytes(buffer)
    squares(STEPS)
    os.pwrite(file, page, 0)
    os.fdatasync(file)
    passes_s.append(time.monotonic())
print(*passes_s, sep="\n")
