"""Takes a core in about half of all seconds, until its input ends: hog.py SEED

Hogs with one seed come and go together.
"""

import random
import select
import sys
import time

while True:
    is_busy = random.Random(f"{sys.argv[1]} {int(time.monotonic())}").random() < 0.5
    if select.select([sys.stdin], [], [], 0 if is_busy else 0.02)[0]:
        break
    sum(range(100_000 * is_busy))
