import pytest
import yaml

from unicorn.query.loader import load_query

# ssh joins its arguments with spaces, and hands them to a shell that starts in another folder.
LIKE_SSH = ["sh", "-c", 'cd / && exec sh -c "$*"', "ssh"]


@pytest.fixture(params=["here", "behind a prefix"])
def place(request):
    return {"prefix": LIKE_SSH} if request.param != "here" else {}


@pytest.fixture
def like_ssh():
    return LIKE_SSH


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    (tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "scratch"))
    return tmp_path / "scratch"


@pytest.fixture
def query_of(tmp_path, scratch):
    def write(system, options, objective="wall_time", **more):
        query = {"system": system, "options": options, "objectives": {objective: "minimize"}, **more}
        (tmp_path / "query.yaml").write_text(yaml.safe_dump(query))
        return load_query(tmp_path / "query.yaml")

    return write
