"""causal-learn's FCI, on a few variables at a time and with our test. The only module that imports that library."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from enum import IntEnum
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from unicorn.graph.independence import p_value
from unicorn.graph.scoring import Scorer
from unicorn.io.silence import silenced
from unicorn.query.spec import Pair

MOST_VARIABLES = 6  # the possible-d-sep phase tries every subset, whatever `depth` says
SIGNIFICANCE = 0.01
TEST_NAME = "unicorn"


class Mark(IntEnum):
    """One end of an edge, in causal-learn's numbering."""

    TAIL = -1  # this end causes the other
    ARROW = 1  # it does not
    CIRCLE = 2  # independence cannot tell


def find_marks(scorer: Scorer, names: Sequence[str], assigned: Collection[str] = ()) -> dict[Pair, Mark]:
    """For each edge of the partial ancestral graph, `marks[a, b]` is the mark at b, and `marks[b, a]` that at a.

    Only the first few names that vary are used. Leaving a variable out is sound, since FCI allows for hidden ones.
    """
    names = [name for name in names if name in scorer.variables and scorer.variables[name].levels > 1][:MOST_VARIABLES]
    if len(names) < 2:
        return {}

    @cache
    def test(pair: frozenset[int], given: frozenset[int]) -> float:
        one, other = (names[place] for place in sorted(pair))
        if one in assigned and other in assigned:  # trials that were chosen correlate the options: that is no edge
            return float(not given)
        return p_value(scorer, one, other, [names[place] for place in given])

    with silenced():
        matrix = _run(test, [name in assigned for name in names])
    return {
        (names[j], names[i]): Mark(matrix[i, j]) for i, j in np.argwhere(matrix).tolist()
    }  # [i, j] is the mark at i


def _run(test: Callable[[frozenset[int], frozenset[int]], float], is_assigned: Sequence[bool]) -> Any:
    from causallearn.graph.GraphNode import GraphNode
    from causallearn.search.ConstraintBased.FCI import fci
    from causallearn.utils.cit import CIT_Base, register_ci_test
    from causallearn.utils.PCUtils.BackgroundKnowledge import BackgroundKnowledge

    class Test(CIT_Base):  # type: ignore[misc]
        method = TEST_NAME

        def __init__(self, data: object, answer: Callable[[frozenset[int], frozenset[int]], float]) -> None:
            self._answer = answer

        def __call__(self, one: int, other: int, given: Iterable[int] | None = None) -> float:
            return self._answer(frozenset((int(one), int(other))), frozenset(map(int, given or ())))

    register_ci_test(TEST_NAME, Test)
    labels, knowledge = [f"v{place}" for place in range(len(is_assigned))], BackgroundKnowledge()
    # The library reads "b cannot cause a" as a -> b. That holds for an assigned a; elsewhere it would erase a <-> b.
    for label, assigned in zip(labels, is_assigned, strict=True):
        knowledge.add_node_to_tier(GraphNode(label), int(not assigned))
    stand_in = np.zeros(
        (len(labels), len(labels))
    )  # the test holds the data, so no gap or duplicate reaches the library
    with threadpool_limits(1):
        graph, _ = fci(
            stand_in,
            TEST_NAME,
            SIGNIFICANCE,
            background_knowledge=knowledge,
            show_progress=False,
            node_names=labels,
            answer=test,
        )
    return graph.graph
