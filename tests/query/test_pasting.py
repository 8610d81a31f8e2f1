"""Queries as people save and paste them."""

import random

import pytest
from query.writing import PATH

from unicorn.io.text import decoded
from unicorn.query.document import plain, read_document, read_text

CLEAN = """\
system:
  command: sh -c 'echo Zoë’s µs' {mode}
  timeout: 30s
options:
  mode: ["très sûr", 'fast']
ask:
  - minimize wall_time
"""


def read(text):
    return plain(read_document(text, PATH)[0])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_the_usual_encodings_give_the_same_text(tmp_path, encoding):
    (tmp_path / "q.yaml").write_text(CLEAN, encoding=encoding)
    assert read_text(tmp_path / "q.yaml") == CLEAN


def test_valid_utf_8_is_never_taken_for_another_encoding():
    rng = random.Random(0)
    for _ in range(200):
        text = rng.choice(["", "x = ", CLEAN * 30]) + "".join(rng.choices("a \nµéÑ€→✅ж日§±\xa0", k=rng.randrange(7)))
        assert decoded(text.encode()) == text


@pytest.mark.parametrize(
    "text",
    [
        f"```yaml\n{CLEAN}```\n",
        f"\n```\n{CLEAN}```".replace("\n", "\r\n"),
        CLEAN.replace("  ", "\t"),
        CLEAN.replace("  timeout", "\ttimeout"),
        CLEAN.replace(": ", ":\t").replace("30s", "30s\t# long"),
        CLEAN.replace(" ", "\xa0").replace("très\xa0", "très "),
        CLEAN.replace('"très sûr"', "“très sûr”").replace("'fast'", "‘fast’"),
        CLEAN.replace('"très sûr"', "„très sûr“"),
    ],
)
def test_pasting_changes_nothing(text):
    assert read(text) == read(CLEAN)


def test_quotes_and_templates_keep_every_character():
    kept = "a\t“b”\xa0c"
    assert read(f"a: '{kept}'\nb: \"{kept}\"\nc: |\n  all:\n  \t{kept}\n") == {
        "a": kept,
        "b": kept,
        "c": f"all:\n\t{kept}\n",
    }
