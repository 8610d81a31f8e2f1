"""What a campaign found: the typed form of `result.json`. Every interval is a 95% interval."""

from __future__ import annotations

import html
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, TypeAlias

from pydantic import BaseModel, ConfigDict, Discriminator, Field, Tag, ValidationError

from unicorn.errors import InputError
from unicorn.io.hints import quoted
from unicorn.query.space import Value

RESULT_FILE = "result.json"
REPORT_FILE = "report.html"
PATCH_FILE = "fix.patch"  # of a query that compares two configuration files

Basis: TypeAlias = Literal["measured", "estimated", "unidentified"]
Interval: TypeAlias = tuple[float, float]
Paths: TypeAlias = tuple[tuple[str, ...], ...]
Role: TypeAlias = Literal["option", "context", "event", "objective"]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, populate_by_name=True)


class Displayable(Record):
    """Shows itself in a notebook. Reports are built on results, so `unicorn.api` supplies the renderer from above."""

    render_page: ClassVar[Callable[[Any], str]]
    render_text: ClassVar[Callable[[Any], str]]

    def __str__(self) -> str:
        return self.render_text()

    def _repr_pretty_(self, printer: Any, _is_cycle: bool) -> None:
        """For IPython in a terminal, and wherever a notebook's pages are not shown."""
        printer.text(self.render_text())

    def _repr_html_(self) -> str:
        """The frame keeps the page's styles and the notebook's apart."""
        page, style = html.escape(self.render_page()), "width: 100%; height: 36rem; border: 0"
        return f'<iframe title="Answers" sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'


class Estimate(Record):
    """A reading's expected value at one configuration."""

    value: float
    interval: Interval
    basis: Basis
    runs: int = 0  # of this very configuration


class Part(Record):
    """How much of a cause's share takes its last step through one event."""

    event: str | None  # None: what no reading explains
    share: float
    interval: Interval


class RootCause(Record):
    """An option's Shapley part of the difference between two configurations."""

    option: str
    share: float
    interval: Interval
    paths: Paths
    at: Value  # the option's value in the configuration asked about
    versus: Value  # and in the other
    through: tuple[Part, ...] = ()  # signed, the largest first; they add up to `share`
    # By how much it moves the objective, each event on its paths, and a few others, in their own units.
    moves: dict[str, Estimate] = Field(default_factory=dict)


class Interaction(Record):
    """Two root causes that do not simply add up."""

    options: tuple[str, str]
    kind: Literal["both", "either"]  # the difference needs both set, or either one is enough
    share: float  # of the difference, that undoing both removes
    interval: Interval


class Cause(Record):
    """An option's average causal effect, in the objective's units."""

    option: str
    effect: float
    interval: Interval
    paths: Paths
    best: Value  # the value with the best average objective


class Repair(Record):
    """A candidate for a fix."""

    changes: dict[str, Value]
    probability: float  # that the runs of the start would have met the goal with these changes
    runs: int  # of this very configuration


class Side(Record):
    """One of the two configurations that an answer compares."""

    name: str | None = None
    configuration: dict[str, Value]
    readings: dict[str, Estimate]  # empty where the configuration never ran to its end


class WorkloadGain(Record):
    """One objective on one workload, at the start and as recommended."""

    workload: str
    reading: str
    before: Estimate | None  # None where the configuration never ran to its end
    after: Estimate | None
    gain: Estimate | None  # a fraction of `before`, above zero where it is better. None without a change or a ratio


class Conflict(Record):
    """An option on which workloads surely lose by each other's best value."""

    option: str
    reading: str
    best: dict[str, Value]  # of each of those workloads


class BaseAnswer(Displayable):
    question: str
    basis: Basis
    caveats: tuple[str, ...] = ()


class GeneralAnswer(BaseAnswer):
    """What any question may return. It is saved, loaded and shown with no code of its own."""

    kind: str
    headline: str  # the answer, as a sentence
    found: bool = True  # false where the answer is "nothing" or "cannot tell"
    estimates: dict[str, Estimate] = Field(default_factory=dict)  # one that is named after a reading has its unit
    reading: str | None = None  # whose unit the other estimates have
    configuration: dict[str, Value] = Field(default_factory=dict)  # that the answer is about


class WhyAnswer(BaseAnswer):
    kind: Literal["why"] = "why"
    objective: str
    root_causes: tuple[RootCause, ...]
    at: Side
    versus: Side
    difference: Estimate | None = None  # at minus versus
    interactions: tuple[Interaction, ...] = ()


class Culprit(RootCause):
    """A commit, or another value, at which a reading steps. `option` is its full hash, or the value as written."""

    subject: str = ""
    probability: float  # that the step is at this very commit
    alternatives: tuple[Value, ...] = ()  # where else it may be
    absent_with: dict[str, tuple[Value, ...]] = Field(default_factory=dict)  # values of the other options


class Level(Record):
    """The runs of one commit in a bisection."""

    value: Value
    place: int  # in the history, in which parents come first
    reading: Estimate


class BisectAnswer(BaseAnswer):
    kind: Literal["bisect"] = "bisect"
    objective: str
    option: str
    root_causes: tuple[Culprit, ...] = ()
    at: Side  # the bad end
    versus: Side  # the good end
    differs: bool = False  # surely
    difference: Estimate | None = None  # at minus versus
    levels: tuple[Level, ...] = ()
    skipped: tuple[Value, ...] = ()  # they did not build or run


class FixAnswer(BaseAnswer):
    kind: Literal["fix"] = "fix"
    objective: str  # the reading that `root_causes` explain
    fixed: bool  # only ever true of a configuration that was run
    probability: float | None = None  # that the changes meet the goal
    changes: dict[str, Value]
    root_causes: tuple[RootCause, ...]
    before: Side
    after: Side
    candidates: tuple[Repair, ...] = ()  # the likely ones first, and of those the smallest
    workloads: tuple[WorkloadGain, ...] = ()
    conflicts: tuple[Conflict, ...] = ()


class OptimumAnswer(BaseAnswer):
    kind: Literal["optimize"] = "optimize"
    objective: str  # the reading that `root_causes` explain
    configuration: dict[str, Value]
    improved: bool
    steadier: bool = False  # the start crashes, always or now and then, and this configuration does not
    root_causes: tuple[RootCause, ...]  # of the gain
    before: Side
    after: Side
    front: tuple[Side, ...] = ()  # for several objectives: the configurations that no other beats on all of them
    workloads: tuple[WorkloadGain, ...] = ()
    conflicts: tuple[Conflict, ...] = ()
    gain_left: Estimate | None = None  # of one objective: how much better another configuration may be

    @property
    def is_advised(self) -> bool:
        return self.improved or self.steadier


class FailureRate(Record):
    runs: int
    failures: int  # among them
    rate: float
    interval: Interval
    statuses: tuple[str, ...] = ()  # of those failures


class FailureRule(FailureRate):
    """The runs that meet one condition."""

    condition: str  # as a constraint would be written


class FailuresAnswer(BaseAnswer):
    kind: Literal["failures"] = "failures"
    conditions: tuple[str, ...]
    rules: tuple[FailureRule, ...]  # the evidence for each condition
    elsewhere: FailureRate | None = None  # the runs that meet none
    runs: int
    failures: int


class RankAnswer(BaseAnswer):
    kind: Literal["rank"] = "rank"
    objective: str
    causes: tuple[Cause, ...]


class EffectAnswer(BaseAnswer):
    """To `effect of`, `E(…)` and `P(…)`."""

    kind: Literal["effect", "expectation", "probability"]
    outcome: str
    identifiable: bool
    value: float | None = None
    interval: Interval | None = None
    estimand: str | None = None  # as a formula
    cause: str | None = None  # of `effect of`
    levels: tuple[Value, Value] | None = None  # from which value of the cause, to which
    hedge: tuple[str, ...] = ()  # the variables whose hidden causes defeat identification
    experiment: str | None = None  # that would settle it


class WhatIfAnswer(BaseAnswer):
    kind: Literal["what_if"] = "what_if"
    identifiable: bool
    changes: dict[str, Value]
    before: Side  # the runs as they were
    after: Side  # and as they would have been
    objective: str  # the first; `after` has them all
    value: float | None = None
    interval: Interval | None = None


LawName: TypeAlias = Literal["linear", "amdahl", "usl"]


class Quantity(Record):
    value: float
    stderr: float
    interval: Interval


class LawFit(Record):
    law: LawName
    coefficients: dict[str, float]
    chi_square: float
    freedom: int
    r_squared: float
    aic: float
    bic: float


class LoadPoint(Record):
    """The runs at one load."""

    load: float
    throughput: float
    stderr: float | None  # where repeats or a column show it
    runs: int
    residual: float
    efficiency: float

    @property
    def margin(self) -> float:
        """Half the width of the throughput's interval; zero where that is unknown."""
        return 1.96 * (self.stderr or 0)


class OperatingPoint(Record):
    """What a scalability law predicts."""

    given: Literal["load", "latency", "throughput"] = "load"
    load: Quantity
    throughput: Quantity
    latency: Quantity
    queue_length: Quantity
    efficiency: Quantity
    extrapolated: bool


class CoefficientChange(Record):
    coefficient: str
    baseline: float
    difference: Quantity
    verdict: Literal["worse", "better", "same"]


class ScaleAnswer(BaseAnswer):
    kind: Literal["scale"] = "scale"
    throughput: str
    load: str
    sigma: Quantity | None = None  # these three are None only where the law cannot be fitted
    kappa: Quantity | None = None
    lambda_: Quantity | None = Field(None, validation_alias="lambda", serialization_alias="lambda")
    peak_load: Quantity | None = None
    peak_throughput: Quantity | None = None
    optimal_load: Quantity | None = None  # 1 / σ, where linear scaling would reach the limit
    limit_throughput: Quantity | None = None  # λ / σ
    supported: LawName | None = None
    noise: Literal["constant", "proportional", "given"] | None = None
    laws: tuple[LawFit, ...] = ()
    correlations: dict[str, float] = Field(default_factory=dict)
    points: tuple[LoadPoint, ...] = ()
    curve: tuple[OperatingPoint, ...] = ()
    predictions: tuple[OperatingPoint, ...] = ()
    changes: tuple[CoefficientChange, ...] = ()  # against a baseline


class Shift(Record):
    """A change in a reading's level."""

    at: Value  # the first run after it, as the column names that; ISO 8601 for a time
    before: float
    after: float
    interval: Interval  # of after minus before
    series: dict[str, Value] = Field(default_factory=dict)  # the rows that it concerns; empty for all


class Step(Shift):
    earliest: Value  # with `latest`, the interval of `at`
    latest: Value
    with_: tuple[str, ...] = Field((), validation_alias="with", serialization_alias="with")  # what else changed there
    changes: dict[str, tuple[Value, Value]] = Field(default_factory=dict)  # those columns, before and after
    between: dict[str, tuple[Value, Value]] = Field(default_factory=dict)  # ones that always change, as a commit does
    returns: bool = False  # to the level before the step before


class Trend(Shift):
    since: Value


class Course(Record):
    """One series, as it is drawn. Of a long one, some of the points."""

    series: dict[str, Value] = Field(default_factory=dict)
    at: tuple[Value, ...]
    positions: tuple[float, ...]  # of each point along the column: seconds since 1970, a number or a rank
    values: tuple[float, ...]
    levels: tuple[float, ...]
    spikes: tuple[int, ...] = ()  # among these points
    points: int  # of the whole series


class WhenAnswer(BaseAnswer):
    kind: Literal["when"] = "when"
    reading: str
    unit: str | None = None
    over: str
    axis: Literal["time", "number", "words"]
    steps: tuple[Step, ...] = ()  # in order
    trends: tuple[Trend, ...] = ()
    split_by: tuple[str, ...] = ()  # the columns that part the rows into series
    series: int = 1
    courses: tuple[Course, ...] = ()


def _form_of(answer: object) -> str:
    """A question may choose any `kind`, so it is the headline that marks a general answer."""
    is_general = "headline" in answer if isinstance(answer, dict) else isinstance(answer, GeneralAnswer)
    return "general" if is_general else "specific"


SpecificAnswer: TypeAlias = (
    BisectAnswer
    | ScaleAnswer
    | WhyAnswer
    | FixAnswer
    | OptimumAnswer
    | RankAnswer
    | EffectAnswer
    | WhatIfAnswer
    | FailuresAnswer
    | WhenAnswer
)
Answer: TypeAlias = SpecificAnswer | GeneralAnswer
_StoredAnswer: TypeAlias = Annotated[
    Annotated[SpecificAnswer, Field(discriminator="kind"), Tag("specific")] | Annotated[GeneralAnswer, Tag("general")],
    Discriminator(_form_of),
]


class Node(Record):
    name: str
    role: Role
    unit: str | None = None


class Edge(Record):
    source: str = Field(validation_alias="from", serialization_alias="from")
    target: str = Field(validation_alias="to", serialization_alias="to")
    kind: Literal["directed", "bidirected", "undecided"]
    confidence: float


class Graph(Record):
    nodes: tuple[Node, ...] = ()
    edges: tuple[Edge, ...] = ()

    @property
    def linked(self) -> set[str]:
        """The variables with an edge."""
        return {end for edge in self.edges for end in (edge.source, edge.target)}


class Reused(Record):
    """What became of one source under `reuse`."""

    source: str
    runs: int
    used: bool
    held: tuple[str, ...] = ()  # readings whose mechanism still holds, up to a common factor
    changed: tuple[str, ...] = ()
    undecided: tuple[str, ...] = ()  # the runs cannot tell


class Disturbance(Record):
    """Something other than the options that moved the readings."""

    kind: Literal["warm-up", "outliers", "stalls", "drift", "busy", "workers"]
    finding: str
    remedy: str
    trials: tuple[int, ...] = ()  # by number: those affected, or the first after a sudden drift


class Result(Displayable):
    format: Literal[1] = 1
    trials: int
    stopped: str  # why measuring ended, as a sentence
    graph: Graph
    answers: tuple[_StoredAnswer, ...]
    notes: tuple[str, ...] = ()  # on the campaign as a whole
    reuse: tuple[Reused, ...] = ()
    disturbances: tuple[Disturbance, ...] = ()

    @classmethod
    def read(cls, path: Path) -> Result:
        try:
            result = cls.model_validate_json(path.read_bytes())
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from error
        except ValidationError as error:
            problem = error.errors()[0]
            where = ".".join(map(str, problem["loc"])) or "the file"
            raise InputError(f"{path} is not a result that this Unicorn reads ({where}: {problem['msg']}).") from error
        if strays := result.graph.linked - {node.name for node in result.graph.nodes}:
            raise InputError(f"{path} has an edge at {quoted(min(strays))}, which is not among the graph's nodes.")
        return result

    def to_frame(self) -> Any:
        """The causes in all answers as a `pandas.DataFrame`, one a row."""
        import pandas as pd

        rows = [
            (answer.question, cause.option, measure, getattr(cause, measure), *cause.interval, cause.paths)
            for answer in self.answers
            for field, measure in (("root_causes", "share"), ("causes", "effect"))
            for cause in getattr(answer, field, ())
        ]
        return pd.DataFrame(rows, columns=["question", "option", "measure", "value", "low", "high", "paths"])

    def to_json(self) -> str:
        return self.model_dump_json(by_alias=True, indent=2)


class Suggestion(Record):
    """A trial for the user to run, and to tell under this number."""

    trial: int
    configuration: dict[str, Value]


class Progress(Record):
    """The state of a campaign after one trial."""

    trial: int
    budget: int
    question: str
    purpose: str
    status: str
    readings: dict[str, float]  # the objectives of this trial
    best: dict[str, float]  # each objective's best single run so far
    leading_cause: str | None = None  # a first guess, and no answer
    detail: str = ""  # why the trial is not ok
