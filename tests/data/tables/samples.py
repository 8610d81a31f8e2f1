"""The files in formats/, and what the tests of formats share.

The tools' samples are real output, without what named the machine: hyperfine 1.20, Google Benchmark 1.7,
pytest-benchmark 5.3, Go 1.19, k6 1.2 and Optuna. JMH's are made up, after its JSONResultFormat and XSVResultFormat.
"""

import json
from pathlib import Path

from unicorn.drafts.command import Flags
from unicorn.drafts.table import draft_table
from unicorn.query.loader import parse_query

FOLDER = Path(__file__).with_name("formats")


def contents(table):
    return table.names, str([cells.to_pylist() for cells in table.columns]), table.roles


def saved(path, content):
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def drafted(path):
    return parse_query(draft_table(path, str(path), Flags()), path.with_name("query.yaml"))
