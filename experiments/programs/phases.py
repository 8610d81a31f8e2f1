"""Spends known shares of its time in three functions, and prints what each took. Arguments: rounds of each."""

import copy
import json
import sys
import threading
import time

ROWS, KEYS, taken = [[1, 2, 3]] * 10, list(range(10_000)), {}


def copy_rows():
    """Its time is all in the standard library."""
    for _ in range(60):
        copy.deepcopy(ROWS)


def hash_keys():
    """One instruction, after which the interpreter does not look for signals."""
    return -1 in KEYS


def sort_runs():
    return len([-key for _ in range(3) for key in KEYS])


def repeat(function, rounds):
    began = time.thread_time()
    for _ in range(rounds):
        function()
    taken[function.__name__] = time.thread_time() - began


repeat(copy_rows, int(sys.argv[1]))
repeat(hash_keys, 12 * int(sys.argv[2]))
thread = threading.Thread(target=repeat, args=(sort_runs, int(sys.argv[3])))
thread.start()
thread.join()
print(json.dumps(taken))
