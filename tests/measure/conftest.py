from contextlib import ExitStack, closing

import pytest
from waiting import processes_in

from unicorn.campaign.adapters import open_adapter
from unicorn.query.space import Choice, Space
from unicorn.query.spec import Query


@pytest.fixture
def opened():
    """Open a query's adapter, and close it when the test ends."""
    with ExitStack() as adapters:
        yield lambda query: adapters.enter_context(closing(open_adapter(query)))


@pytest.fixture
def adapter_for(opened):
    def build(system, objective="wall_time", options=(), **more):
        space = Space({option.name: option for option in options or [Choice("x", (1, 2, 9), 1)]})
        return opened(Query(system, space, {objective: "minimize"}, **more))

    return build


@pytest.fixture
def survivors(tmp_path):
    """The live processes whose working folder is the test's."""

    def find():
        return [pid for pid, line in processes_in(tmp_path).items() if line and b"supervisor_main" not in line]

    return find
