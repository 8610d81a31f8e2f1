"""Each line that is marked must get a sensor of that kind, and no other line may."""

import json
import os
import re
import subprocess
import sys

import pytest
from cli.running import unicorn as command

from unicorn import InputError
from unicorn.lenses.variance.sensors.instrumenting import instrument

C_PROGRAM = """\
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#define SIZE 300000
double grid[SIZE];
int budget, limits[2] = {5, 5};
pthread_barrier_t barrier;
static double relax(double *cells, int n) {
    double sum = 0;
    for (int i = 1; i < n; i++) sum += cells[i] = (cells[i - 1] + i) / 2;
    return sum;
}
static int count_to(int n) { int i = 0; while (i < n) i++; return i; }
static int spend(void) { int i; for (i = 0; i < budget; i++) continue; return i; }
static void bump(int *values) { values[0]++; }
static void step(int pass, int width) {
    for (int i = 0; i < width; i++) grid[i] += pass; // computation
    for (int i = 0; i < pass % 7; i++) grid[i] += 1;
}
int main(int count, char **arguments) {
    int passes = atoi(arguments[1]), width = SIZE / count, k;
    double total = 0;
    FILE *file = fopen("/dev/null", "w");
    pthread_barrier_init(&barrier, NULL, 1);
    for (k = 0; k < SIZE; k++) grid[k] = k;
    for (int pass = 0; pass < passes; pass++) {
        int half = width / 2;
        total += relax(grid, half); // computation
        total += count_to(pass % 5);
        budget = pass % 3;
        total += spend();
        step(pass, width);
        for (k = 0; k < 100; k++) if (grid[k] > pass) total++;
        bump(limits);
        for (k = 0; k < limits[0] % 9; k++) total++;
        for (k = 0; k < rand() % 9; k++) total++;
        fwrite(grid, 8, width, file); // io
        fwrite(grid, 8, pass % 9, file);
        pthread_barrier_wait(&barrier); // communication
#pragma GCC unroll 2
        for (k = 0; k < 8; k++) total++;
    }
    printf("%d %.0f\\n", __LINE__, total);
    return 3;
}
"""
PYTHON_PROGRAM = '''\
"""A program."""
from __future__ import annotations
import os, random, sys
SIZE = 20000
def squares(count):
    total = 0
    for number in range(count):
        total += number * number
    return total
def count_to(count):
    return sum([1 for _ in range(count)])
def step(turn, cells):
    for place in range(len(cells)):  # computation
        cells[place] += turn
    for place in range(turn % 7):
        cells[place] += 1
def main(turns):
    cells, seen, total, page = [0] * 100, [], 0, b"x" * 512
    file = os.open(os.devnull, os.O_WRONLY)
    for turn in range(turns):
        total += squares(SIZE)  # computation
        total += count_to(turn % 5)
        step(turn, cells)
        seen.append(turn)
        for each in seen:
            total += 1
        for cell in cells:
            if cell % 2:
                total += 1
        while random.random() < 0.5:
            pass
        os.write(file, page)  # io
        os.write(file, page[: turn % 9])
    print(__doc__, total)
main(int(sys.argv[1]))
sys.exit(3)
'''


def marked(source):
    return [
        (number, mark[1])
        for number, line in enumerate(source.splitlines(), 1)
        if (mark := re.search(r"(?://| #) (\w+)$", line))
    ]


def run_for_a_second(program, folder):
    """The watcher needs 0.4 s to learn how long work usually takes, and processors differ in how much that is."""
    for doublings in range(12):
        run, before_s = [*program, str(200 << doublings)], os.times().children_user
        ran = subprocess.run(run, cwd=folder, capture_output=True, text=True)
        if os.times().children_user - before_s >= 1:
            return ran
    pytest.fail(f"The program does no work: {ran.stderr}")


@pytest.mark.parametrize(("name", "source"), [("p.c", C_PROGRAM), ("p.py", PYTHON_PROGRAM)], ids=["c", "python"])
def test_fixed_work_is_found_and_the_copy_does_the_same(tmp_path, name, source):
    (tmp_path / name).write_text(source)
    sensors, _ = instrument(tmp_path, tmp_path / "copy")
    assert [(sensor.line, sensor.activity) for sensor in sensors] == marked(source)
    assert (tmp_path / name).read_text() == source
    for folder in (tmp_path, tmp_path / "copy") if name == "p.c" else ():
        subprocess.run(["cc", "-O1", "-Wall", "-Werror", "-pthread", name, "-o", "p"], cwd=folder, check=True)
    plain = run_for_a_second(["./p"] if name == "p.c" else [sys.executable, name], tmp_path)
    watched = command(tmp_path / "copy", "watch", "--sensors-only", "--out", "out", "--", *plain.args)
    assert (watched.stdout, watched.returncode) == (plain.stdout, 3)
    assert json.loads((tmp_path / "copy/out/result.json").read_text())["coverage"] > 0.2


def test_a_file_that_cannot_be_parsed_is_only_copied_and_nothing_is_replaced(tmp_path):
    (tmp_path / "old.py").write_text("print 'old'")
    (tmp_path / "deep.c").write_text("int f(void) { return " + "(" * 5000 + "1" + ")" * 5000 + "; }")
    sensors, notes = instrument(tmp_path, tmp_path / "copy")
    assert (sensors, len(notes), (tmp_path / "copy/old.py").read_text()) == ([], 2, "print 'old'")
    with pytest.raises(InputError, match="is not empty"):
        instrument(tmp_path / "old.py", tmp_path / "copy")
