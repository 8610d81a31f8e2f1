"""Folders with a known truth, whose results are written by the test and not by the engine."""

import numpy as np
import pandas as pd

from unicorn.data.tables.runs import read_runs
from unicorn.data.tables.stored import to_parquet
from unicorn.query.loader import parse_query
from unicorn.results import Edge, EffectAnswer, Graph, Node, Result
from unicorn.store.store import Store

ROLES = {"cache": "option", "load": "context", "latency": "objective"}
CONFOUNDED = "load -> cache, load -> latency, cache -> misses, misses -> latency"
FRONT_DOOR = "cache -> misses, misses -> latency, cache <-> latency"
TRUE_EFFECT = -12.0


def log(rows=500, seed=0):
    """Load turns the cache on, and slows the system by more than the cache gains."""
    rng = np.random.default_rng(seed)
    load = rng.normal(size=rows)
    cache = (rng.random(rows) < 1 / (1 + np.exp(-1.5 * load))).astype(int)
    misses = 1000 - 200 * cache + 100 * rng.normal(size=rows)
    latency = 0.06 * misses + 15 * load + 2 * rng.normal(size=rows)
    return pd.DataFrame({"cache": cache, "load": load, "misses": misses, "latency": latency})


def graph(edges):
    parts = [edge.split() for edge in edges.split(", ")]
    kinds = {"->": "directed", "<->": "bidirected", "--": "undecided"}
    names = dict.fromkeys(name for source, _, target in parts for name in (source, target))
    return Graph(
        nodes=[Node(name=name, role=ROLES.get(name, "event")) for name in names],
        edges=[
            Edge(source=source, target=target, kind=kinds[arrow], confidence=0.9) for source, arrow, target in parts
        ],
    )


def effect(value):
    """With None, the answer that the effect cannot be identified."""
    return EffectAnswer(
        kind="effect",
        question="effect of cache on latency",
        basis="estimated",
        cause="cache",
        outcome="latency",
        levels=(0, 1),
        identifiable=value is not None,
        value=value,
        interval=None if value is None else (value - 0.5, value + 0.5),
    )


def write_folder(folder, frame, edges, *answers):
    frame.to_csv(folder / "runs.csv", index=False)
    context = "context: load" if "load" in frame else ""
    text = f"system: {{table: runs.csv}}\noptions: [cache]\nobjectives: {{latency: minimize}}\n{context}"
    query = parse_query(text, folder / "query.yaml")
    result = Result(trials=len(frame), stopped="", graph=graph(edges), answers=answers)
    with Store.open(folder, query) as store:
        (store.folder / "campaign.parquet").write_bytes(to_parquet(read_runs(folder / "runs.csv", query)[0]))
        (store.folder / "result.json").write_text(result.to_json())
    (folder / "runs.csv").unlink()
    return folder
