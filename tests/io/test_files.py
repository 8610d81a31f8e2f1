import json
import os
import shutil
import zipfile
from pathlib import Path

import pytest
from cli.running import unicorn as command

import unicorn
from unicorn.errors import InputError
from unicorn.io.files import check_target, replacing, save_text
from unicorn.report.page import render_conclusions
from unicorn.results import Graph, Result

TESTS = Path(__file__).parents[1]
RESULT = Result(trials=0, stopped="It ended.", graph=Graph(), answers=()).to_json()


@pytest.fixture
def trace(tmp_path):
    def write(duration_us=1000):
        endpoint = {"localEndpoint": {"serviceName": "api"}, "name": "get", "kind": "SERVER", "duration": duration_us}
        spans = [{"traceId": f"{n:016x}", "id": f"{n:016x}", "timestamp": n * 10**6, **endpoint} for n in range(1, 9)]
        (tmp_path / "trace.json").write_text(json.dumps(spans))
        return [tmp_path / "trace.json"]

    return write


@pytest.mark.parametrize(
    "content",
    [b"notes", b'{"format": 1, "trials": []}', b'{"results": []}', b"<!doctype html><title>Unicorn</title>", b"PK\3\4"],
)
def test_a_users_file_is_never_replaced(tmp_path, trace, content):
    path = tmp_path / "mine"
    path.write_bytes(content)
    for write in (
        lambda: check_target(path, []),
        lambda: save_text(path, RESULT),
        lambda: save_text(path, render_conclusions([])),
        lambda: unicorn.build_model(trace(), path),
        lambda: unicorn.build_archive(trace(), "trace", path),
    ):
        with pytest.raises(InputError, match=r"did not write it\. Move it away"):
            write()
    assert path.read_bytes() == content


def test_output_replaces_an_empty_file_and_its_own_kind_and_keeps_the_permissions(tmp_path):
    path = tmp_path / "out"
    path.touch(0o600)
    save_text(path, RESULT)
    save_text(path, RESULT.replace("ended", "ended again"))
    with pytest.raises(InputError, match="holds Unicorn's result"):
        save_text(path, render_conclusions([]))
    assert ("ended again" in path.read_text(), path.stat().st_mode & 0o777) == (True, 0o600)
    save_text(tmp_path / "page", render_conclusions([]))
    check_target(tmp_path / "page", kind="page")


@pytest.mark.parametrize("edit", [lambda text: text.replace("unlimited", "4"), lambda text: text + "# measured\n"])
def test_a_model_is_replaced_until_it_is_edited(tmp_path, trace, edit):
    path = tmp_path / "model.yaml"
    unicorn.build_model(trace(1000), path)
    unicorn.build_model(trace(7000), path)
    assert "7ms" in path.read_text()
    path.write_text(edited := edit(path.read_text()))
    with pytest.raises(InputError, match="was edited"):
        unicorn.build_model(trace(7000), path)
    assert path.read_text() == edited


def test_a_model_without_a_checksum_is_replaced_only_by_its_like(tmp_path, trace):
    path = tmp_path / "model.yaml"
    unicorn.build_model(trace(), path)
    sealed = path.read_text()
    path.write_text("".join(sealed.splitlines(keepends=True)[:-1]))
    with pytest.raises(InputError, match="may have been edited"):
        unicorn.build_model(trace(7000), path)
    unicorn.build_model(trace(), path)
    assert path.read_text() == sealed


def test_an_archive_is_replaced_until_a_file_is_added_to_it(tmp_path, trace):
    path = shutil.copy(TESTS / "lenses/archives/format-1.zip", tmp_path / "job.zip")
    unicorn.build_archive(trace(), "trace", path)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("notes.txt", "mine")
    with pytest.raises(InputError, match="did not write it"):
        unicorn.build_archive(trace(), "trace", path)


def test_a_link_is_followed_only_to_unicorns_own_file(tmp_path):
    link, target = tmp_path / "link", tmp_path / "target"
    link.symlink_to(target)
    with pytest.raises(InputError, match="leads nowhere"):
        save_text(link, RESULT)
    target.write_text("mine")
    with pytest.raises(InputError, match="did not write it"):
        save_text(link, RESULT)
    target.write_text(RESULT + "\n")
    save_text(link, RESULT)
    assert (link.is_symlink(), target.read_text()) == (True, RESULT)


def test_a_pipe_is_written_into(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    save_text(pipe, RESULT)
    assert os.read(reader, 1000).decode() == RESULT
    os.close(reader)


def test_an_interrupted_write_leaves_the_earlier_file_and_no_draft(tmp_path):
    def interrupted(path):
        with replacing(path) as file:
            file.write(b"half")
            raise KeyboardInterrupt

    save_text(path := tmp_path / "result.json", RESULT)
    with pytest.raises(KeyboardInterrupt):
        interrupted(path)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], RESULT)


@pytest.mark.parametrize(
    "words",
    [["watch", "--out", ".", "--", "touch", "ran"], ["tune", "touch ran {n}", "--option", "n=1,2", "--out", "."]],
)
def test_a_command_is_refused_before_it_runs(tmp_path, words):
    (tmp_path / "report.html").write_text("mine")
    refused = command(tmp_path, *words)
    assert (refused.returncode, [path.name for path in tmp_path.iterdir()]) == (2, ["report.html"])


def test_init_writes_the_same_query_again_and_no_other(tmp_path):
    assert [command(tmp_path, "init", name).returncode for name in ("sqlite", "sqlite", "zstd")] == [0, 0, 2]
