"""A model as the YAML that `loader.py` reads."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import yaml

from unicorn.lenses.queueing.loader import FORMAT
from unicorn.lenses.queueing.model import UNLIMITED, Branch, Call, Demand, Fan, Fork, Loop, Model, Reply, Step, Work


class _Inline(dict[Any, Any]):
    """A mapping that stands on one line."""


class _Dumper(yaml.SafeDumper):
    """Holds the representer, which would otherwise be every dumper's."""


_Dumper.add_representer(_Inline, lambda dumper, pairs: dumper.represent_mapping("tag:yaml.org,2002:map", pairs, True))


def model_text(model: Model) -> str:
    tasks = {
        name: _present(
            servers=task.servers or UNLIMITED,
            speed=task.speed != 1 and task.speed,
            processor=task.processor,
            evidence=task.evidence,
            entries={entry: _steps(steps) for entry, steps in task.entries.items()},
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


def _steps(steps: Sequence[Step]) -> list[Any]:
    return [_step(step) for step in steps]


def _step(step: Step) -> Any:
    match step:
        case Work():
            return _present(work=_Inline(_demand(step.demand) | _present(runs=step.demand.runs)), name=step.name)
        case Call():
            return {step.mode: step.target} | _present(delay=step.delay_s and _time(step.delay_s))
        case Reply():
            return "reply"
        case Loop():
            chances = _Inline({count: _rounded(chance) for count, chance in step.counts.items()})
            counts = chances if len(chances) > 1 else next(iter(chances))
            if not isinstance(step, Fan):
                return {"loop": counts, "do": _steps(step.body)}
            pace = _present(width=step.width, every=step.every_s and _time(step.every_s))
            return {"fan": counts, **pace, "do": _steps(step.body)}
        case Branch():
            return {"branch": [{"chance": _rounded(chance)} | _present(do=_steps(way)) for chance, way in step.ways]}
        case Fork(ways=[[call], meanwhile], is_async=True):
            written = _step(call)
            return {"async": written.pop("call"), **written, "meanwhile": _steps(meanwhile)}
        case Fork():
            return {"fork": [_steps(way) for way in step.ways]}


def _demand(demand: Demand) -> dict[str, Any]:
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
