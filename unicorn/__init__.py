"""Find out why a configurable system is slow, and the smallest change that fixes it.

The names in `__all__`, and `unicorn.optuna.UnicornSampler`, are the whole public API. Everything else may change.
"""

from unicorn.api import (
    ask,
    audit,
    build_archive,
    build_model,
    check,
    compare,
    diff_archives,
    export,
    load,
    pending,
    read_archive,
    read_traces,
    run,
    scale,
    solve_model,
    suggest,
    tell,
    to_dowhy,
    trials,
    tune,
    verify_archive,
)
from unicorn.comparison.findings import Comparison
from unicorn.errors import InputError, Interrupted, MeasurementError, UnicornError
from unicorn.interop.findings import Audit
from unicorn.interop.graphs import to_networkx, to_pgmpy
from unicorn.lenses.archives.findings import ArchiveDiff, Verification
from unicorn.lenses.queueing.findings import Capacity, TraceSummary
from unicorn.measure.adapter import Adapter, Outcome
from unicorn.query.spec import Query
from unicorn.questions import registry as _registry  # noqa: F401  # the layers below read its questions
from unicorn.results import (
    Answer,
    BisectAnswer,
    EffectAnswer,
    FailuresAnswer,
    FixAnswer,
    GeneralAnswer,
    OptimumAnswer,
    Progress,
    RankAnswer,
    Result,
    ScaleAnswer,
    Suggestion,
    WhatIfAnswer,
    WhenAnswer,
    WhyAnswer,
)

__all__ = [
    "Adapter",
    "Answer",
    "ArchiveDiff",
    "Audit",
    "BisectAnswer",
    "Capacity",
    "Comparison",
    "EffectAnswer",
    "FailuresAnswer",
    "FixAnswer",
    "GeneralAnswer",
    "InputError",
    "Interrupted",
    "MeasurementError",
    "OptimumAnswer",
    "Outcome",
    "Progress",
    "Query",
    "RankAnswer",
    "Result",
    "ScaleAnswer",
    "Suggestion",
    "TraceSummary",
    "UnicornError",
    "Verification",
    "WhatIfAnswer",
    "WhenAnswer",
    "WhyAnswer",
    "ask",
    "audit",
    "build_archive",
    "build_model",
    "check",
    "compare",
    "diff_archives",
    "export",
    "load",
    "pending",
    "read_archive",
    "read_traces",
    "run",
    "scale",
    "solve_model",
    "suggest",
    "tell",
    "to_dowhy",
    "to_networkx",
    "to_pgmpy",
    "trials",
    "tune",
    "verify_archive",
]
