"""A campaign on a database whose sorts spill to disk, with every amount known."""

from planted import query_of
from report.samples import edge, measured, nodes

from unicorn.data.dataset import Dataset
from unicorn.measure.adapter import Outcome
from unicorn.questions.exhibits.gathering import Exhibits
from unicorn.report.html import render_html
from unicorn.results import Estimate, FixAnswer, Graph, Part, Repair, Result, RootCause, Side, WhyAnswer
from unicorn.store.trial import Trial

SPILLS = (
    "work_mem = 64kB costs 81% of the gap (74% to 88%): "
    "it raises temp_bytes by 30.0 MB, which adds 430 ms of sort_time."
)
QUERY = query_of("""
options:
  work_mem: [64kB, 512kB, 4MB, 16MB]
  retry_ms: [100, 0]
  heap: [512m, 2g]
  flags: ["-O2,-g", "-O2"]
  ratio: {min: 0.0, max: 1.0, default: 0.5}
objectives: {latency: minimize}
units: {latency: s}
configurations: {production: {}}
ask: [why latency at production]
""")


def part(event, share, margin=0.04):
    return Part(event=event, share=share, interval=(share - margin, share + margin))


def moves(**amounts):
    return {n: Estimate(value=v, interval=sorted((0.9 * v, 1.1 * v)), basis="estimated") for n, v in amounts.items()}


def cause(option, at, versus, share, through, paths, moved):
    paths = tuple((option, *path.split(), "latency") for path in paths)
    ends = (share - 0.07, share + 0.07)
    return RootCause(
        option=option, at=at, versus=versus, share=share, interval=ends, through=through, paths=paths, moves=moved
    )


WORK_MEM = cause(
    "work_mem", "64kB", "4MB", 0.81, (part("sort_time", 0.86), part(None, -0.05, 0.06)),
    ["temp_bytes sort_time"], moves(temp_bytes=30e6, sort_time=0.43, latency=0.405),
)  # fmt: skip
RETRY = cause(
    "retry_ms", 100, 0, 0.19, (part("sleep_time", 0.27), part("core_wait_time", -0.08)),
    ["sleep_time", "core_wait_time"], moves(sleep_time=0.135, core_wait_time=-0.04, latency=0.095),
)  # fmt: skip
HEAP = cause(
    "heap",
    "512m",
    "2g",
    0.1,
    (part("jvm.gc_time", 0.1),),
    ["jvm.gc_time"],
    moves(**{"jvm.gc_time": 0.06}, latency=0.06),
)
GRAPH = Graph(
    nodes=(
        *nodes("option", " ".join(QUERY.space.options)),
        *nodes("event", "temp_bytes", "B"),
        *nodes("event", "sort_time sleep_time core_wait_time io_wait_time jvm.gc_time profile.parse", "s"),
        *nodes("objective", "latency", "s"),
    ),
    edges=(
        *(
            edge(*path[n : n + 2], 1.0)
            for c in (WORK_MEM, RETRY, HEAP)
            for path in c.paths
            for n in range(len(path) - 1)
        ),
        edge("temp_bytes", "io_wait_time", 0.6),
    ),
)
START = {"work_mem": "64kB", "retry_ms": 100, "heap": "512m", "flags": "-O2,-g", "ratio": 0.5}
CHANGES = {"work_mem": "4MB", "retry_ms": 0}
BEFORE = Side(name="production", configuration=START, readings={"latency": measured(1.2, 1.15, 1.25)})
FIX = FixAnswer(
    question="fix production so that latency improves by 35%",
    basis="measured",
    objective="latency",
    fixed=True,
    probability=1.0,
    changes=CHANGES,
    root_causes=(WORK_MEM, RETRY),
    before=BEFORE,
    after=Side(configuration=START | CHANGES, readings={"latency": measured(0.7, 0.66, 0.74)}),
    candidates=(Repair(changes={"work_mem": "16MB"}, probability=1.0, runs=0),),
)
WHY = WhyAnswer(
    question="why latency at production",
    basis="estimated",
    objective="latency",
    root_causes=(
        cause("work_mem", "64kB", "16MB", 0.7, (part("sort_time", 0.7),), ["temp_bytes sort_time"], WORK_MEM.moves),
        HEAP,
    ),
    at=BEFORE,
    versus=Side(
        configuration=START | {"work_mem": "16MB", "heap": "2g", "ratio": 0.123456789012},
        readings={"latency": measured(0.6, 0.57, 0.63)},
    ),
    difference=measured(0.6, 0.54, 0.66),
)
RESULT = Result(trials=4, stopped="Every question was settled.", graph=GRAPH, answers=(WHY, FIX))
TRIALS = [
    Trial(number, START | changes, Outcome("ok", {**{f"counter_{n}": number for n in range(30)}, **readings}))
    for number, changes, readings in (
        (1, {}, {"latency": 1.2, "sort_time": 0.5, "temp_bytes": 30e6}),
        (2, {"work_mem": "512kB", "flags": "-O2"}, {"latency": 0.95, "sort_time": 0.3, "temp_bytes": 9e6}),
        (3, CHANGES, {"latency": 0.7, "sort_time": 0.07, "temp_bytes": 0}),
        (4, WHY.versus.configuration, {"latency": 0.6, "sort_time": 0.07, "temp_bytes": 0}),
    )
]


def page_of(result=RESULT, query=QUERY, trials=TRIALS):
    """The dataset holds no run of either side, so there is no chart to wait for."""
    return render_html(result, Exhibits(Dataset.empty(query).extended(TRIALS[1:2])), trials, {})
