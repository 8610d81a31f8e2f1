from contextlib import ExitStack, closing
from pathlib import Path

import pytest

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
        found = []
        for process in Path("/proc").glob("[0-9]*"):  # a glob that looks inside raises if a process ends meanwhile
            try:
                arguments = (process / "cmdline").read_bytes()  # none once it is exiting
                if (process / "cwd").readlink() == tmp_path and arguments and b"supervisor_main" not in arguments:
                    found.append(int(process.name))
            except OSError:
                continue
        return found

    return find
