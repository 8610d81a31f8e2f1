import math
import resource
import signal
from contextlib import contextmanager

import pytest

from unicorn.errors import InputError
from unicorn.measure.json_output import MAX_OBJECT_CHARACTERS
from unicorn.measure.metrics import MAX_MATCH_CHARACTERS
from unicorn.measure.output import BATCH_BYTES, OutputReader
from unicorn.measure.processes.launch import Exit

NAN = "nan"
IPERF = """\
[  5]   9.00-10.00  sec   112 MBytes   941 Mbits/sec    0    400 KBytes
[  5]   0.00-10.00  sec  1.21 GBytes  1.04 Gbits/sec    0             sender
[  5]   0.00-10.04  sec  1.20 GBytes  1.03 Gbits/sec                  receiver
"""
FIO = """\
    clat (msec): min=2, max=120, avg=7.90, stdev=12.34
    clat percentiles (usec):
     | 90.00th=[   90], 95.00th=[  100],
     | 99.00th=[  112], 99.50th=[  120]
   bw (  KiB/s): min=40000, max=52000, per=100.00%, avg=49234.12, stdev=1200.00, samples=119
"""


def run(reader, stdout, stderr=""):
    with reader.capture() as output:
        for stream, text in zip(output, (stdout, stderr), strict=True):
            data = text if isinstance(text, bytes) else text.encode()
            for start in range(0, len(data), 1 << 20):
                stream.feed(data[start : start + (1 << 20)])
        outcome = reader.outcome(output, Exit())
    return {
        name: NAN if math.isnan(value) else (value, outcome.units[name]) if name in outcome.units else value
        for name, value in outcome.readings.items()
    }


def read(stdout, stderr="", **metrics):
    return run(OutputReader(metrics), stdout, stderr)


@pytest.mark.parametrize(
    ("output", "readings"),
    [
        ('{"a": 1, "b": 1}\n{"b": 2}\ndone {ok}\n{broken}\n[3]\n', {"a": 1, "b": 2}),
        ('  {"a": 1e3, "flag": true, "word": "7", "none": null, "list": [1]}\r\n', {"a": 1000}),
        (b'{"read": {"p99": 4}, "name": "\xff"}', {"read.p99": 4}),
        ('{"a": 1' + "0" * 5000 + "}", {"a": math.inf}),
        ('{"a": 1}\n' + '{"a":' * 10_000 + "1" + "}" * 10_000, {"a": 1}),
        ('log: {"a": 1}\n', {}),
        ('{"a": 1}\n{"level": "info", "msg": "done"}\n', {"a": 1}),
        ('{"a": 1}\n{"level": 30, "time": 1700000000, "pid": 7, "a": 9, "msg": "closed"}\n', {"a": 1}),
        ('{"level": "info", "a": 9}\n{"level": "info", "a": 2}\n{"level": "info"}\n', {"a": 2}),
        ('{"a": 1}\n{"msg": "flushed", "a": 9}\n{"message": "closed", "a": null}\n', {"a": 1}),
        ('{"message": "pass 1", "time": 9}\n{"message": "done", "time": 2}\n', {"time": 2}),
        ('{"level": 3, "time": 2}\n', {"level": 3, "time": 2}),
        ('start\n{\n  "a": 1,\n  "runs": [\n    {"a": 5}\n  ]\n}\nend\n', {"a": 1}),
        ('\ufeff\x1b[1;39m{\x1b[0m"a": \x1b[0;32m1\x1b[0m}\n', {"a": 1}),
        ('50%\r{"a": "1.5ms", "b": .5}\n', {"a": (1.5, "ms"), "b": 0.5}),
        *[(f'{{"a": 5}}\n{{"a": {last}}}\n', {"a": NAN}) for last in ("NaN", "-nan", "null", '"n/a"', "")],
    ],
    ids=lambda value: repr(value)[:30],
)
def test_json_objects_give_their_numbers(output, readings):
    assert read(output) == readings


@pytest.mark.parametrize(
    ("pattern", "output", "reading"),
    [
        (r"took (\S+) [µm]s", "took 5 µs\ntook 1.5e2 µs\n", (150, "µs")),
        (r"^\d+$", "7\n42\r\nx\n", 42),
        (r"n=(\d+)", "n=1\nand a long line after it\n", 1),
        (r"rate: (\w+)", "rate: fast", NAN),
        (r"Latency\s+([\d.]+)", "Latency   850.00us  12.1us  3ms", (850, "us")),
        (r"Latency\s+(\S+)", "Latency 1.20s", (1.2, "s")),
        (r"Latency\s+([\d.]+)ms", "Latency 850.00us", (850, "us")),
        (r"took (\d+) ms", "took 12.5 ms", (12.5, "ms")),
        (r"time: ([\d.]+) ms", "time: 12 ms\ntotal time: 3 s", (12, "ms")),
        (r"time: ([\d.]+) ms", "time: 1.2 s\ntotal time: 3 s", None),
        (r"time ([\d.]+) ms", "warm-up time 5 ms\ntime 1.2 s", (1.2, "s")),
        (r"([\d.]+) requests/s", "1,234.5 requests/s", (1234.5, "requests/s")),
        (r"rate ([\d.]+) requests", "rate 7 requests\nrate 1,234.5 requests", 1234.5),
        (r"latency (\d+)", "latency 12,5 ms", (12.5, "ms")),
        (r"^(\d+),", "100,200,300", 100),
        (r"latency ([\d.]+)", "latency 1.5e-3", 0.0015),
        (r"latency.*(\d+)", "latency is 125.", 125),
        (r"delta\D*([\d.]+)", "delta: -3.5", -3.5),
        (r"latency\D*([\d.]+)", "latency: \x1b[32m10\x1b[0m ms", (10, "ms")),
        (r"latency ([\d.]+)", "latency 5\nlatency nan", NAN),
        (r"latency (?P<value>\d+\.\d+) ms", "latency 5.0 ms\nlatency N/A ms", NAN),
        (r"latency\D*([\d.]+)", "latency 5\nlatency nan\nexit 0", NAN),
        (r"latency ([\d.]+)", "latency 5\nlatency inf", math.inf),
        (r"latency ([\d.]+)", "latency 5\nlatency info follows", 5),
        (r"latency ([\d.]+)", "latency 5\nlatency -1", -1),
        (r"(\d+\.\d+)", "2.5 then 1,000 rows", 2.5),
        (r"real\s+\d+m([\d.]+)s", "real\t1m2.500s", (62.5, "s")),
        (r"Req/Sec\s+([\d.]+)", "Req/Sec    12.50k   1.1k", (12.5, "k")),
        (r"(?i)mean=(\d+)|avg=(\d+)", "AVG=35%", (35, "%")),
        (r"([\d.]+) MB/s", "1048576000 bytes (1.0 GB, 1000 MiB) copied, 0.52 s, 2.0 GB/s", (2, "GB/s")),
        (r"([\d.]+) MFLOPS", "speed 1.2 GFLOPS", (1.2, "GFLOPS")),
        (r"Latency\s+(\d+\.\d+)m?s", "Latency 635.91us 0.89ms", (635.91, "us")),
        (r"(?x) took \s (\d+)ms", "took 2s", (2, "s")),
        (r"IOPS=(\d+), BW", "read: IOPS=12.3k, BW=48.1MiB/s", (12.3, "k")),
        (r"([\d.]+) Mbits/sec", IPERF, (1.03, "Gbits/sec")),
        (r"([\d.]+) Mbits/sec.*sender", IPERF, (1.04, "Gbits/sec")),
        (r"took ([\d.]+) ms", "took 950 ms\ntook 1.2 s", (1.2, "s")),
        (r"took ([\d.]+) ms", "took 950 ms a query\ntook 1.2 s in all", (950, "ms")),
        (r"([\d.]+) ms", "p50 12 ms\ntotal 3 s", (12, "ms")),
        (r"latency ([\d.]+) ms", "latency 5 ms\nlatency nan", NAN),
        (r"latency ([\d.]+) ms", "latency 5 ms\nlatency -1", -1),
        (r"latency ([\d.]+) ms", "latency 5 ms\nlatency 12 samples", (5, "ms")),
        (r"clat.*avg=([\d.]+)", FIO, (7.9, "msec")),
        (r"clat \(usec\).*avg=([\d.]+)", FIO, (7.9, "msec")),
        (r"99.00th=\[\s*(\d+)", FIO, (112, "usec")),
        (r"bw .*avg=([\d.]+)", FIO, (49234.12, "KiB/s")),
        (r"samples=(\d+)", FIO, 119),
        (r"request:\s+([\d.]+)", "Time per request:  1.230 [ms] (mean)", (1.23, "ms")),
        *[(r": (\d+)", line, 12) for line in ("request(s): 12", "latency (min): 12", "size (b): 12")],
        (r"kopiert, ([\d.]+) s", "(1,0 GB) kopiert, 0,523 s, 2,1 GB/s", (0.523, "s")),
        (r"Total time:\s+([\d.]+)", "[INFO] Total time:  01:02 min", (62, "s")),
        (r"Total time:\s+([\d.]+)", "[INFO] Total time:  01:02 h", (3720, "s")),
        (r"([\d.]+)$", "put,64,125.5", 125.5),
        (r"^(\d+)", "64,125,ok", 64),
        (r"(\d+)$", "threads,ops\n8,125", 125),
        (r"(\d+)$", "8,1500", 1500),
        (r"(\d+)$", "done\n8,125", 8125),
        (r"ops=(\d+)", "n=4,ops=1,234,ok", 1234),
        (r"(\d+)", "1,234, at best", 1234),
    ],
)
def test_a_metric_is_the_whole_quantity_at_its_last_match(pattern, output, reading):
    assert read(output, x=pattern).get("x") == reading


def test_of_two_streams_the_first_counts_unless_it_is_a_warm_up():
    assert read("latency 10", "latency 999", x=r"latency (\d+)") == {"x": 10}
    assert read("Warm-up latency 999", "latency 10", x=r"latency (\d+)") == {"x": 10}


def test_a_constant_on_standard_output_is_not_taken_for_a_result_that_varies():
    reader = OutputReader({"x": r"latency (\d+)"})
    with pytest.raises(InputError, match="999 in every run"):
        for latency in (30, 10, 20, 10):
            run(reader, "target latency 999", f"latency {latency}")


@pytest.mark.parametrize("edge", [0, MAX_MATCH_CHARACTERS, 2 * MAX_MATCH_CHARACTERS, MAX_OBJECT_CHARACTERS])
@pytest.mark.parametrize("shift", [3, 9, 15, 21])
def test_readings_survive_the_edges_of_a_batch(edge, shift):
    filler = b"-" * 63 + b"\n"
    before = (filler * (BATCH_BYTES // 64))[edge + shift :]
    output = before + b'n=\x1b[1m12345\n{\n "a": 67\n}\n' + filler * 20_000
    assert read(output, n=r"n=(\d+)$") == {"n": 12345, "a": 67}


@contextmanager
def files_up_to(size):
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


@pytest.mark.parametrize("room", [1 << 20, pytest.param(6_500_000, marks=pytest.mark.slow)])
def test_a_full_disk_loses_no_reading(room):
    lines = [f"r{line}={line}\n" + "-" * 700_000 + "\n" for line in range(24)]
    with files_up_to(room):
        readings = read("".join(lines), **{f"r{line}": rf"^r{line}=(\d+)" for line in range(0, 24, 2)})
    assert readings == {f"r{line}": line for line in range(0, 24, 2)}
