"""Models and traces for tests."""

import heapq
import itertools
import json
import textwrap

import numpy as np

import unicorn
from unicorn.lenses.queueing.model_file import load_model


def model_file(folder, tasks, requests="{web/get: 1}", more=""):
    path = folder / "model.yaml"
    path.write_text(f"format: 1\nrequests: {requests}\n{more}\ntasks:\n{textwrap.indent(textwrap.dedent(tasks), '  ')}")
    return path


def built(folder, *files):
    unicorn.build_model(files, folder / "built.yaml")
    return load_model(folder / "built.yaml")


class Recorder:
    """Spans with planted times, in seconds."""

    def __init__(self):
        self.spans, self._ids = [], itertools.count(1)

    def add(self, parent, service, name, start, end, kind="SERVER"):
        span = {"id": f"{next(self._ids):x}", "name": name, "kind": kind, "localEndpoint": {"serviceName": service}}
        span |= {"traceId": parent["traceId"], "parentId": parent["id"]} if parent else {"traceId": span["id"]}
        self.spans.append(span | {"timestamp": round(start * 1e6), "duration": round(end * 1e6) - round(start * 1e6)})
        return span

    def write(self, folder):
        (folder / "spans.json").write_text(json.dumps(self.spans))
        return folder / "spans.json"


def in_turn(arrivals, services, servers):
    """When each job starts, first come first served."""
    free, starts = [0.0] * servers, []
    for arrival, service in zip(arrivals, services, strict=True):
        starts.append(max(arrival, free[0]))
        heapq.heapreplace(free, starts[-1] + service)
    return np.array(starts)


def shared(arrivals, services, cores):
    """When each job ends, where all share the cores."""
    left, ends, now = {}, np.zeros(len(arrivals)), 0.0
    for job, arrival in enumerate([*arrivals, np.inf]):
        while left:
            rate, first = min(1, cores / len(left)), min(left, key=left.get)
            step = min(left[first] / rate, arrival - now)
            is_done, now = step < arrival - now, now + step
            left = {other: work - step * rate for other, work in left.items()}
            if not is_done:
                break
            ends[first] = now
            del left[first]
        if arrival < np.inf:
            now, left[job] = arrival, services[job]
    return ends
