"""What every kind of question must do. A new kind needs an `example`, and no new test."""

import pytest
from planted import SERVER, investigate, query_of, server

from unicorn.query.questions import KINDS
from unicorn.report.markdown import render_markdown
from unicorn.results import Result


@pytest.mark.parametrize("kind", KINDS.values(), ids=lambda kind: kind.__name__)
def test_a_question_is_read_planned_answered_and_shown(kind):
    query = query_of(SERVER, "budget: 12", f"ask: ['{kind.example}']")
    [question] = query.questions
    assert type(question) is kind
    assert set(question.configurations) <= {None, *query.configurations}

    result, trials = investigate(query, server())
    assert 0 < len(trials) <= 12
    assert all(query.space.allows(trial.config) for trial in trials)
    [answer] = result.answers
    assert answer.question == kind.example
    assert Result.model_validate_json(result.to_json()) == result
    assert kind.example.split()[0].partition("(")[0] in render_markdown(result, query, ())
