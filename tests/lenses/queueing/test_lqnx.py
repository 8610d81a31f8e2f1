"""The export against the rules of LQNS 5: its schema, and its checks of entries and activities."""

import random
from collections import Counter, defaultdict
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml
from lenses.queueing.models import model_file

from unicorn import InputError
from unicorn.lenses.queueing.lqnx import lqnx_text
from unicorn.lenses.queueing.model import Workload
from unicorn.lenses.queueing.model_file import load_model
from unicorn.lenses.queueing.moments import Timing

WORKLOADS = pytest.mark.parametrize("workload", [Workload(users=5), Workload(rate=2.0)], ids=["closed", "open"])


class Export:
    """Reading it checks the rules."""

    def __init__(self, text):
        self.root = root = ElementTree.fromstring(text)
        for tag in ("processor", "task", "entry"):
            assert max(Counter(each.get("name") for each in root.iter(tag)).values()) == 1, "a name is used twice"
        assert all(len(each) for each in root.iter("processor")), "a processor has no task"
        self.entries = {entry.get("name"): entry for entry in root.iter("entry")}
        self.activities, self.next, self.starts, self.replies = {}, {}, {}, defaultdict(list)
        for task in root.iter("task"):
            self._read(task)
        kinds = defaultdict(set)
        for tag, kind in (("synch-call", "call"), ("forwarding", "call"), ("asynch-call", "send")):
            for call in root.iter(tag):
                kinds[call.get("dest")].add(kind)
        self.sources = {name: float(e.get("open-arrival-rate", 0)) for name, e in self.entries.items()}
        self.sources |= {entry.get("name"): 1 for entry in root.iterfind(".//task[@scheduling='ref']/entry")}
        assert set(kinds) <= set(self.entries) == {entry for _, entry in self.starts}
        for name, entry in self.entries.items():
            assert len(kinds[name]) + bool(self.sources[name]) == 1, "an entry takes one kind of request"
            assert sum(float(forward.get("prob")) for forward in entry.iter("forwarding")) <= 1
            assert len(self.replies[name]) == ("call" in kinds[name]), "only a call has a reply, and only one"

    def _read(self, task):
        name, graph = task.get("name"), task[-1]
        assert [child.tag for child in task] == ["entry"] * max(len(task) - 1, 1) + ["task-activities"]
        assert [child.tag for child in graph] == sorted(child.tag for child in graph)
        for activity in graph.iterfind("activity"):
            assert self.activities.setdefault((name, activity.get("name")), activity) is activity
            if entry := activity.get("bound-to-entry"):
                self.starts[name, entry] = activity.get("name")
        for before, after in graph.iterfind("precedence"):
            assert len(before) and len(after), "a list is empty"
            assert after.tag != "post-OR" or sum(float(way.get("prob")) for way in after) == pytest.approx(1, abs=1e-9)
            for activity in before:
                assert self.next.setdefault((name, activity.get("name")), (before, after))[0] is before
        for reply in graph.iterfind("reply-entry"):
            self.replies[reply.get("name")] += [activity.get("name") for activity in reply]

    def run(self, entry):
        """The mean work by task for one visit, and the mean time to the reply if nothing waits or overlaps."""
        task = next(task for task, name in self.starts if name == entry)
        work, state = Counter(), {"replied": False, "time_s": 0.0}

        def visit(target, times, is_awaited):
            below, time_s = self.run(target)
            work.update({name: times * each for name, each in below.items()})
            state["time_s"] += times * time_s * is_awaited

        def follow(name, times, is_nested):
            """Up to a join, after which it gives the next activity."""
            while True:
                activity = self.activities[task, name]
                work[task] += (own_s := times * float(activity.get("host-demand-mean")))
                state["time_s"] += own_s * (not state["replied"])
                for call in activity:
                    visit(call.get("dest"), times, call.tag == "synch-call" and not state["replied"])
                if name in self.replies[entry]:
                    assert not is_nested, "a reply is within a branch"
                    state["replied"] = True
                if (task, name) not in self.next:
                    return None
                before, after = self.next[task, name]
                if before.tag != "pre":
                    return after[0].get("name")
                name = after[0].get("name")
                if after.tag != "post":
                    assert after.tag != "post-OR" or not state["replied"], "a branch follows the reply"
                    rates = {way.get("name"): float(way.get("prob") or way.get("count") or 1) for way in after}
                    (joined,) = {follow(way, times * rate, True) for way, rate in rates.items()}
                    name = after.get("end", joined)

        follow(self.starts[task, entry], 1.0, False)
        assert state["replied"] == bool(self.replies[entry])
        for forward in self.entries[entry].iter("forwarding"):
            visit(forward.get("dest"), float(forward.get("prob")), True)
        return work, state["time_s"]


def assert_faithful(model, workload):
    export, work = Export(lqnx_text(model, workload)), Counter()
    for entry, rate in export.sources.items():
        if rate:
            work.update({task: each * rate / (workload.rate or 1) for task, each in export.run(entry)[0].items()})
    assert dict(+work) == pytest.approx(dict(+Counter(model.demands_s)))
    return export


def generated(rng, is_parallel=True):
    """Any step anywhere, with chances of zero and empty bodies among them."""
    targets = [f"t{rng.randrange(4)}/e{number}" for number in range(5)]

    def steps(callees, depth, may_reply):
        kinds = [
            "work",
            *["call", "call", "send"] * bool(callees),
            *["reply", "forward"][: 1 + bool(callees)] * may_reply,
        ]
        kinds += ["branch", "branch", "loop", *["fan", "fork"] * is_parallel] * (depth < 2)
        return [step(rng.choice(kinds), callees, depth + 1, may_reply) for _ in range(rng.randint(0, 3))]

    def step(kind, callees, depth, may_reply):
        match kind:
            case "reply":
                return kind
            case "work":
                return {kind: f"{rng.randint(1, 50)}ms"}
            case "loop" | "fan":
                return {kind: rng.choice([0, 0.5, 1, 2.5, 3]), "do": steps(callees, depth, False)}
            case "fork":
                return {kind: [steps(callees, depth, False) for _ in range(rng.randint(0, 3))]}
            case "branch":
                chances = [1, *rng.choices([0, 1, 1, 4], k=rng.randint(0, 3))]
                return {kind: [{"chance": chance, "do": steps(callees, depth, may_reply)} for chance in chances]}
        return {kind: rng.choice(callees)}

    tasks = {}
    for place, target in enumerate(targets):
        name, entry = target.split("/")
        task = tasks.setdefault(name, {"entries": {}} | rng.choice([{}, {"servers": 2}, {"processor": "host"}]))
        task["entries"][entry] = [{"work": "1ms"}, *steps(targets[place + 1 :], 0, True)]
    requests = {targets[0]: 1} | {target: rng.choice([0, 0, 1]) for target in targets[1:]}
    return {"format": 1, "requests": requests, "processors": {"host": {"cores": 2}}, "tasks": tasks}


def loaded(folder, document):
    (folder / "model.yaml").write_text(yaml.safe_dump(document))
    return load_model(folder / "model.yaml")


@WORKLOADS
def test_the_sample_keeps_its_work_and_limits(workload):
    root = assert_faithful(load_model(Path(__file__).with_name("format-1.yaml")), workload).root
    assert root.find(".//task[@name='db']").get("multiplicity") == "2"
    assert root.find(".//reply-entry[@name='mail_post']") is None
    assert root.find(".//pragma") is None
    assert set(root.find("solver-params").attrib) == {"conv_val", "it_limit", "underrelax_coeff"}


@WORKLOADS
@pytest.mark.parametrize(
    "steps",
    [
        pytest.param("[call: a/x, send: a/x]", id="a call beside a send"),
        pytest.param(f"{{branch: [{'{chance: 1, do: [call: a/x]}, ' * 7}]}}", id="shares of a seventh"),
        pytest.param("{branch: [{chance: 1, do: [reply, work: 1s]}, {chance: 2}]}", id="a reply on one way"),
        pytest.param("[reply, {branch: [{chance: 1, do: [work: 1s]}, {chance: 2}]}]", id="a branch after the reply"),
        pytest.param("[forward: a/x, forward: a/x, reply]", id="three replies"),
        pytest.param("[fork: [], work: 1s]", id="an empty fork"),
    ],
)
def test_what_lqns_would_reject_is_recast(tmp_path, workload, steps):
    tasks = f"web: {{entries: {{get: {steps}}}}}\na: {{entries: {{x: {{work: 2s}}}}}}"
    assert_faithful(load_model(model_file(tmp_path, tasks, "{web/get: 1, a/x: 2}")), workload)


@WORKLOADS
def test_generated_models_keep_the_rules_and_their_work(tmp_path, workload):
    for seed in range(25):
        assert_faithful(loaded(tmp_path, generated(random.Random(seed))), workload)


def test_generated_models_keep_their_time_to_reply(tmp_path):
    for seed in range(25):
        model = loaded(tmp_path, generated(random.Random(seed), is_parallel=False))
        idle = Timing(model, {}, {})
        time_s = sum(share * idle.response(target).mean for target, share in model.requests.items())
        assert Export(lqnx_text(model, Workload(users=1))).run("request")[1] == pytest.approx(time_s)


def test_a_call_back_into_a_task_is_allowed_for(tmp_path):
    path = model_file(
        tmp_path, "web: {entries: {get: {call: a/x}, back: {work: 1s}}}\na: {entries: {x: {call: web/back}}}"
    )
    root = assert_faithful(load_model(path), Workload(users=1)).root
    assert root.find("solver-params/pragma").attrib == {"param": "cycles", "value": "yes"}


def test_a_wide_fan_stays_parallel_and_a_vast_one_is_refused(tmp_path):
    def exported(fan):
        path = model_file(tmp_path, f"web: {{entries: {{get: {{fan: {fan}, do: [work: 1s]}}}}}}")
        return assert_faithful(load_model(path), Workload(users=1)).root

    root = exported("50, every: 1s")
    assert len(root.find(".//post-AND")) == 50
    assert [int(each.get("think-time")) for each in root.iterfind(".//activity[@think-time]")] == [*range(1, 50)]
    with pytest.raises(InputError, match="Give large fans a `width`"):
        exported("1e9")
