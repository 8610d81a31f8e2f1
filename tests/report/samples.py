"""Results such as a campaign on SQLite gives, to be shown."""

from pathlib import Path

from unicorn.measure.adapter import Outcome
from unicorn.query.space import Space
from unicorn.query.spec import Query
from unicorn.query.systems import PythonSystem
from unicorn.results import (
    Cause,
    Edge,
    Estimate,
    FixAnswer,
    Graph,
    Node,
    OptimumAnswer,
    RankAnswer,
    Result,
    RootCause,
    Side,
    WhyAnswer,
)
from unicorn.store.trial import Trial


def edge(source, target, confidence=0.99, kind="directed"):
    return Edge(source=source, target=target, kind=kind, confidence=confidence)


def nodes(role, names, unit=None):
    return tuple(Node(name=name, role=role, unit=unit) for name in names.split())


def measured(value, low, high):
    return Estimate(value=value, interval=(low, high), basis="measured", runs=3)


GRAPH = Graph(
    nodes=(
        *nodes("option", "index journal_mode cache_kib batch synchronous page_size temp_store mmap_size"),
        *nodes("context", "load"),
        *nodes("event", "lookup_time commit_time insert_time cpu_time", "s"),
        *nodes("event", "syncs page_faults major_faults"),
        *nodes("objective", "latency", "s"),
        *nodes("objective", "peak_memory", "B"),
    ),
    edges=(
        edge("batch", "syncs"),
        edge("synchronous", "syncs", 0.9),
        edge("journal_mode", "commit_time", 0.7),
        edge("syncs", "commit_time"),
        edge("commit_time", "latency"),
        edge("index", "lookup_time"),
        edge("index", "insert_time", 0.6),
        edge("insert_time", "latency", 0.8),
        edge("lookup_time", "latency"),
        edge("lookup_time", "cpu_time"),
        edge("cache_kib", "page_faults"),
        edge("page_faults", "peak_memory"),
        edge("load", "latency", 0.55),
        edge("insert_time", "lookup_time", 0.8, "bidirected"),
        edge("page_faults", "cpu_time", 0.65, "undecided"),
    ),
)
SLOW = Side(
    name="production",
    configuration={"batch": 1, "index": False, "journal_mode": "delete", "synchronous": "full"},
    readings={"latency": measured(1.204, 1.13, 1.29), "peak_memory": measured(21.4e6, 21.1e6, 21.8e6)},
)
FAST = Side(
    configuration={**SLOW.configuration, "batch": 500, "index": True},
    readings={"latency": measured(0.0851, 0.0802, 0.0913), "peak_memory": measured(23.0e6, 22.6e6, 23.3e6)},
)
BATCH_PATHS = (("batch", "syncs", "commit_time", "latency"),)
INDEX_PATHS = (("index", "lookup_time", "latency"), ("index", "insert_time", "latency"))
CAUSES = (
    RootCause(option="batch", share=0.72, interval=(0.63, 0.8), paths=BATCH_PATHS, at=1, versus=500),
    RootCause(option="index", share=0.36, interval=(0.27, 0.44), paths=INDEX_PATHS, at=False, versus=True),
)
COUNTERWEIGHT = RootCause(
    option="journal_mode", share=-0.08, interval=(-0.14, -0.02), paths=(), at="delete", versus="wal"
)
WHY = WhyAnswer(
    question="why latency at production",
    basis="measured",
    objective="latency",
    root_causes=(*CAUSES, COUNTERWEIGHT),
    at=SLOW,
    versus=FAST,
    difference=Estimate(value=1.119, interval=(1.04, 1.2), basis="measured"),
)
FIX = FixAnswer(
    question="fix production so that latency improves by 80%",
    basis="measured",
    objective="latency",
    fixed=True,
    changes={"batch": 500, "index": True},
    root_causes=CAUSES,
    before=SLOW,
    after=FAST,
    caveats=("batch is at the end of its range, so a larger value may be better still.",),
)
OPTIMUM = OptimumAnswer(
    question="minimize latency from production",
    basis="measured",
    objective="latency",
    configuration=FAST.configuration,
    improved=True,
    root_causes=CAUSES,
    before=SLOW,
    after=FAST,
)
FRONT = OPTIMUM.model_copy(
    update={
        "question": "minimize latency and minimize peak_memory from production",
        "front": tuple(
            Side(
                configuration={**FAST.configuration, "batch": 500 // 2**step},
                readings={
                    "latency": measured(*(0.0851 * 1.2**step * factor for factor in (1, 0.94, 1.07))),
                    "peak_memory": measured(*(23e6 - 2e5 * step + shift for shift in (0, -1e5, 1e5))),
                },
            )
            for step in range(9)
        ),
    }
)
RANK = RankAnswer(
    question="rank causes of latency",
    basis="estimated",
    objective="latency",
    causes=(
        Cause(option="batch", effect=0.41, interval=(0.3, 0.55), paths=BATCH_PATHS, best=500),
        Cause(option="index", effect=0.2, interval=(0.12, 0.27), paths=INDEX_PATHS, best=True),
    ),
)
RESULT = Result(
    trials=3,
    stopped="Every question was settled.",
    graph=GRAPH,
    answers=(FIX, WHY, OPTIMUM, RANK),
    notes=("One trial in three failed.",),
)
QUERY = Query(
    system=PythonSystem(Path(), "workload.py:run"),
    space=Space({}),
    objectives={"latency": "minimize"},
    path=Path("orders.yaml"),
    text="system:\n  use: sqlite\nask:\n  - why latency at production\n",
)
TRIALS = (
    Trial(1, SLOW.configuration, Outcome("ok", {"latency": 1.2}), duration_s=1.3),
    Trial(2, FAST.configuration, Outcome("failed", detail="OperationalError: database is locked"), duration_s=0.1),
    Trial(3, FAST.configuration, Outcome("ok", {"latency": 0.085}), duration_s=0.1),
)
ENVIRONMENT = {"system": "Linux 6.8 x86_64", "python": "3.11.9"}


def changed(record, **fields):
    return record.model_copy(update=fields)


def result_naming(words):
    """A result with the same words wherever a user's words can stand."""
    reading = f"{words}!"
    before = Side(name=words, configuration={words: words}, readings={reading: measured(2, 1, 3)})
    cause = RootCause(option=words, share=1, interval=(0.9, 1.1), paths=((words, reading),), at=words, versus="b")
    member = changed(before, readings={reading: measured(2, 1, 3), words: measured(5, 4, 6)})
    common = {"question": words, "objective": reading, "root_causes": (cause,), "caveats": (words,)}
    return Result(
        trials=1,
        stopped=words,
        notes=(words,),
        graph=Graph(
            nodes=(
                Node(name=words, role="option"),
                Node(name=f"{words}?", role="option"),
                Node(name=reading, role="objective", unit=words),
            ),
            edges=(edge(words, reading),),
        ),
        answers=(
            changed(WHY, **common, at=before, versus=before),
            changed(OPTIMUM, **common, before=before, after=before, configuration={words: f"{words}2"}),
            changed(OPTIMUM, **common, before=before, after=before, configuration={words: "b"}, front=(member, member)),
        ),
    )
