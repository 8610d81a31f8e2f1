"""A model's YAML file, read and written. An error in reading names the line."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from graphlib import CycleError
from pathlib import Path
from typing import Any, TypeVar

import yaml

from unicorn.io.hints import quoted, suggestion
from unicorn.io.quantities import read_quantity
from unicorn.io.units import convert
from unicorn.lenses.queueing import model as lqn
from unicorn.lenses.queueing.model import LARGEST, Branch, Call, Demand, Fan, Fork, Loop, Model, Reply, Step, Task, Work
from unicorn.query.document import Limits, Place, Tree, read_document, read_text
from unicorn.query.scalars import Scalar

FORMAT = 1
LIMITS = Limits(bytes=5_000_000, values=500_000, depth=60)

_KINDS = ("work", "call", "send", "forward", "async", "loop", "fan", "branch", "fork")
_Key = TypeVar("_Key")


def load_model(path: Path) -> Model:
    top = _Node(*read_document(read_text(path, LIMITS), path, LIMITS))
    if "format" not in (keys := top.mapping()):
        raise top.place.error(f"this is no queueing model, which begins with `format: {FORMAT}`.")
    if keys["format"].whole() != FORMAT:
        raise keys["format"].place.error(f"this Unicorn reads format {FORMAT}. A newer one wrote the file.")
    keys = top.fields("format", "requests", "tasks", notes="", processors=None)
    hosts = keys["processors"].mapping() if "processors" in keys else {}
    processors = {name: node.fields("cores")["cores"].whole(least=1) for name, node in hosts.items()}
    blocks = {
        name: node.fields("entries", servers=lqn.UNLIMITED, speed="1", processor=None, evidence="")
        for name, node in keys["tasks"].mapping().items()
    }
    for name in (name for name in blocks if "/" in name):
        raise keys["tasks"].place.at(name).error("a task's name cannot hold `/`, which leads to an entry's.")
    targets = {f"{name}/{entry}" for name, block in blocks.items() for entry in block["entries"].mapping()}
    model = Model(
        requests=keys["requests"].chances((key.target(targets), share) for key, share in keys["requests"].pairs()),
        tasks={name: _task(block, targets, processors) for name, block in blocks.items()},
        processors=processors,
        notes=tuple(note.text() for note in keys["notes"].items()),
    )
    _check_layers(model, keys["tasks"].place)
    return model


def _task(keys: Mapping[str, _Node], targets: Collection[str], processors: Collection[str]) -> Task:
    processor = keys["processor"].text() if "processor" in keys else None
    if processor is not None and processor not in processors:
        hint = suggestion(processor, processors)
        raise keys["processor"].place.error(f"{quoted(processor)} is not under `processors`.{hint}")
    return Task(
        entries={name: _steps(node, targets) for name, node in keys["entries"].mapping().items()},
        servers=None if keys["servers"].text().lower() == lqn.UNLIMITED else keys["servers"].whole(least=1),
        speed=keys["speed"].number(least=1 / LARGEST),
        processor=processor,
        evidence=keys["evidence"].text(),
    )


def _check_layers(model: Model, place: Place) -> None:
    try:
        layers = dict.fromkeys(model.entries, 1)
    except CycleError as error:
        raise place.error(f"the calls go in a cycle: {' -> '.join(error.args[1][::-1])}.") from None
    for target, steps in model.entries.items():
        for call, _ in lqn.calls_in(steps):
            layers[call.target] = max(layers[call.target], layers[target] + 1)
    if max(layers.values()) > lqn.MOST_LAYERS:
        raise place.error(f"the calls are nested more than {lqn.MOST_LAYERS} deep.")


def _steps(node: _Node, targets: Collection[str], may_reply: bool = True) -> list[Step]:
    steps = [_step(item, targets) for item in node.items()]
    if not may_reply and lqn.replies_early(steps):
        raise node.place.error("a request has one reply, so no loop, fan or fork can `reply` or `forward`.")
    return steps


def _step(node: _Node, targets: Collection[str]) -> Step:
    if isinstance(node.tree, Scalar) and node.tree.text.lower() == "reply":
        return Reply()
    written = list(node.mapping())
    match kind := next((key for key in written if key in _KINDS), "".join(written[:1])):
        case "work":
            keys = node.fields(kind, name="")
            return Work(_demand(keys[kind]), keys["name"].text())
        case "call" | "send" | "forward":
            keys = node.fields(kind, delay="0s")
            return Call(keys[kind].target(targets), kind, keys["delay"].seconds())
        case "async":
            keys = node.fields(kind, "meanwhile", delay="0s")
            call = Call(keys[kind].target(targets), "call", keys["delay"].seconds())
            return Fork([[call], _steps(keys["meanwhile"], targets, may_reply=False)], is_async=True)
        case "loop":
            keys = node.fields(kind, "do")
            return Loop(_counts(keys[kind]), _steps(keys["do"], targets, may_reply=False))
        case "fan":
            keys = node.fields(kind, "do", width=None, every="0s")
            width, every_s = keys["width"].whole(least=1) if "width" in keys else None, keys["every"].seconds()
            return Fan(_counts(keys[kind]), _steps(keys["do"], targets, may_reply=False), width, every_s)
        case "fork":
            return Fork([_steps(way, targets, may_reply=False) for way in node.fields(kind)[kind].items()])
        case "branch":
            ways = [way.fields("chance", do="") for way in node.fields(kind)[kind].items()]
            chances = node.mapping()[kind].chances((way["do"], way["chance"]) for way in ways)
            return Branch([(chance, _steps(way, targets)) for way, chance in chances.items()])
    raise node.place.error(f"unknown step {quoted(kind)}.{suggestion(kind, [*_KINDS, 'reply'])}")


def _demand(node: _Node) -> Demand:
    if isinstance(node.tree, Scalar):
        return Demand(node.seconds())
    if "values" in node.mapping():
        keys = node.fields("values", runs="0")
        values = keys["values"].chances((key.seconds(), chance) for key, chance in keys["values"].pairs())
        return Demand.of_values(values, keys["runs"].whole())
    keys = node.fields("mean", cv="1", runs="0")
    return Demand(keys["mean"].seconds(), keys["cv"].number(most=100), runs=keys["runs"].whole())


def _counts(node: _Node) -> lqn.Counts:
    if isinstance(node.tree, dict):
        return node.chances((key.whole(), chance) for key, chance in node.pairs())
    whole, part = divmod(node.number(), 1)
    return {int(whole): 1 - part, int(whole) + 1: part} if part else {int(whole): 1.0}


class _Node:
    """A value of the file, with its place."""

    def __init__(self, tree: Tree, place: Place) -> None:
        self.tree, self.place = tree, place

    def mapping(self) -> dict[str, _Node]:
        if not isinstance(self.tree, dict):
            raise self.place.error("expected a mapping (`key: value`).")
        return {key: _Node(tree, self.place.at(key)) for key, tree in self.tree.items()}

    def fields(self, *required: str, **defaults: str | None) -> dict[str, _Node]:
        """A mapping with these keys. Defaults are written as in the file; a key with None may stay absent."""
        given, known = self.mapping(), [*required, *defaults]
        for key in (key for key in given if key not in known):
            raise given[key].place.error(f"unknown key {quoted(key)}.{suggestion(key, known)}")
        for key in (key for key in required if key not in given):
            raise self.place.error(f"`{key}` is missing.")
        return {key: _Node(Scalar.bare(text), self.place) for key, text in defaults.items() if text is not None} | given

    def pairs(self) -> list[tuple[_Node, _Node]]:
        return [(_Node(Scalar.bare(key), node.place), node) for key, node in self.mapping().items()]

    def chances(self, pairs: Iterable[tuple[_Key, _Node]]) -> dict[_Key, float]:
        """Its weights, as shares of their total."""
        weights: dict[_Key, float] = defaultdict(float)
        for key, weight in pairs:
            weights[key] += weight.number()
        if not (total := sum(weights.values())):
            raise self.place.error("at least one chance must be above zero.")
        return {key: weight / total for key, weight in weights.items()}

    def items(self) -> list[_Node]:
        """A list of one item may be written as that item."""
        if isinstance(self.tree, list):
            return [_Node(tree, self.place.at(index)) for index, tree in enumerate(self.tree)]
        return [] if isinstance(self.tree, Scalar) and self.tree.null else [self]

    def text(self) -> str:
        if not isinstance(self.tree, Scalar):
            raise self.place.error("expected one value, but found a list or a mapping.")
        return self.tree.text

    def target(self, targets: Collection[str]) -> str:
        if (name := self.text()) not in targets:
            hint = suggestion(name, sorted(targets))
            raise self.place.error(f"there is no entry {quoted(name)}, as task/entry.{hint}")
        return name

    def number(self, least: float = 0, most: float = LARGEST) -> float:
        number = Scalar.bare(self.text()).number
        if number is None or not least <= number <= most:
            raise self.place.error(f"expected a number from {least:g} to {most:,.0f}, but found {quoted(self.text())}.")
        return number

    def whole(self, least: int = 0) -> int:
        if (number := self.number(least)) % 1:
            raise self.place.error(f"expected a whole number, but found {number}.")
        return int(number)

    def seconds(self) -> float:
        with self.place.blamed():
            quantity = read_quantity(self.text())
            if quantity is None or not 0 <= (seconds := convert(quantity, "a time", "s")) <= LARGEST:
                raise self.place.error(f"expected a time, such as 20ms, but found {quoted(self.text())}.")
        return seconds


class _Inline(dict[Any, Any]):
    """A mapping that stands on one line."""


class _Dumper(yaml.SafeDumper):
    """Holds the representer, which would otherwise be every dumper's."""


_Dumper.add_representer(_Inline, lambda dumper, pairs: dumper.represent_mapping("tag:yaml.org,2002:map", pairs, True))


def model_text(model: Model) -> str:
    tasks = {
        name: _present(
            servers=task.servers or lqn.UNLIMITED,
            speed=task.speed != 1 and task.speed,
            processor=task.processor,
            evidence=task.evidence,
            entries={entry: _write_steps(steps) for entry, steps in task.entries.items()},
        )
        for name, task in model.tasks.items()
    }
    tree = _present(
        format=FORMAT,
        notes=list(model.notes),
        requests={target: _rounded(share) for target, share in model.requests.items()},
        processors={name: _Inline(cores=cores) for name, cores in model.processors.items()},
        tasks=tasks,
    )
    text = yaml.dump(tree, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=110)
    return f"# A layered queueing model, for `unicorn lqn solve`. It may be edited.\n{text}"


def _present(**values: Any) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value}


def _write_steps(steps: lqn.Steps) -> list[Any]:
    return [_write_step(step) for step in steps]


def _write_step(step: Step) -> Any:
    match step:
        case Work():
            return _present(work=_Inline(_write_demand(step.demand) | _present(runs=step.demand.runs)), name=step.name)
        case Call():
            return {step.mode: step.target} | _present(delay=step.delay_s and _time(step.delay_s))
        case Reply():
            return "reply"
        case Loop():
            chances = _Inline({count: _rounded(chance) for count, chance in step.counts.items()})
            counts = chances if len(chances) > 1 else next(iter(chances))
            if not isinstance(step, Fan):
                return {"loop": counts, "do": _write_steps(step.body)}
            pace = _present(width=step.width, every=step.every_s and _time(step.every_s))
            return {"fan": counts, **pace, "do": _write_steps(step.body)}
        case Branch():
            return {
                "branch": [{"chance": _rounded(chance)} | _present(do=_write_steps(way)) for chance, way in step.ways]
            }
        case Fork(ways=[[call], meanwhile], is_async=True):
            written = _write_step(call)
            return {"async": written.pop("call"), **written, "meanwhile": _write_steps(meanwhile)}
        case Fork():
            return {"fork": [_write_steps(way) for way in step.ways]}


def _write_demand(demand: Demand) -> dict[str, Any]:
    values: dict[str, float] = {}
    for value, chance in demand.values.items():  # two may round to one
        values[_time(value)] = _rounded(values.get(_time(value), 0.0) + chance)
    return {"values": values} if values else {"mean": _time(demand.mean_s), "cv": round(demand.cv, 3)}


def _rounded(number: float) -> float:
    return float(f"{number:.4g}")


def _time(seconds: float) -> str:
    seconds = _rounded(seconds)
    unit, size = ("s", 1.0) if seconds >= 1 or not seconds else ("ms", 1e-3) if seconds >= 1e-3 else ("us", 1e-6)
    return f"{_rounded(seconds / size):g}{unit}"
