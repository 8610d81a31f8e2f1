"""The graph that is shown is the graph that answered."""

from itertools import pairwise

import numpy as np
import pytest
from planted import SERVER, query_of, random_runs, server
from tabled import dataset_of

from unicorn.estimation.terms import Arm, Contrast
from unicorn.questions import identifiability
from unicorn.questions.evidence import Evidence
from unicorn.questions.result import conclude_from, evidence_of


@pytest.mark.parametrize("runs", [14, 40, 400])
def test_the_picture_holds_every_path_and_the_edges_of_the_mechanisms(runs):
    query = query_of(SERVER, "ask: [why latency at slow versus fast, rank causes of latency]")
    evidence = evidence_of(random_runs(query, server(noise=0.08), runs))
    result = conclude_from(evidence, runs, "Done.")
    shown = {(edge.source, edge.target) for edge in result.graph.edges}
    causes = [*result.answers[0].root_causes, *result.answers[1].causes]
    assert causes
    assert {step for cause in causes for path in cause.paths for step in pairwise(path)} <= shown
    assert {edge for edge, share in evidence.mediated.confidence.items() if share >= 0.95} <= shown
    assert all(edge.confidence < 1 for edge in result.graph.edges)
    arrows = [(edge.source, edge.target) for edge in result.graph.edges if edge.kind == "directed"]
    assert all(
        evidence.mediated.confidence[arrow] >= 0.5 for arrow in arrows if arrow[1] in evidence.mediated.mechanisms
    )


@pytest.mark.parametrize("has_effect", [False, True])
def test_a_hidden_cause_that_only_fci_sees_closes_the_gate(has_effect):
    hour, hidden, noise = np.random.default_rng(0).normal(size=(3, 3000))
    cache = (hour + hidden > 0).astype(int)
    latency = (cache + hour if has_effect else np.sinh(1.5 * hidden).clip(-9, 9)) + 0.3 * noise
    dataset = dataset_of({"cache": cache}, {"hour": hour, "latency": latency}, randomized=False, context=["hour"])
    change = Contrast("latency", (Arm(-1, {"cache": 0}), Arm(1, {"cache": 1})))
    assert (identifiability.obstacle(Evidence(dataset, ["latency"]), change) is None) == has_effect
