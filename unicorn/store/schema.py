"""The store's file format. A change here needs a new FORMAT, and a new sample store in the tests."""

from collections.abc import Iterator

FILE_NAME = "campaign.sqlite"
ROWS_FILE = "campaign.parquet"  # in place of trials, where the system is a table
FORMAT = 5
APPLICATION_ID = int.from_bytes(b"UNIC")

_FIRST_FORMAT = (
    """CREATE TABLE openings (
        id INTEGER PRIMARY KEY,
        opened_at REAL NOT NULL,
        query_text TEXT NOT NULL,
        query_path TEXT NOT NULL,
        seed TEXT NOT NULL,
        budget TEXT NOT NULL,
        defaults TEXT NOT NULL,
        definition TEXT NOT NULL,
        environment TEXT NOT NULL
    )""",
    """CREATE TABLE trials (
        number INTEGER PRIMARY KEY,
        opening INTEGER NOT NULL REFERENCES openings (id),
        config TEXT NOT NULL,
        status TEXT NOT NULL,
        readings TEXT NOT NULL,
        detail TEXT NOT NULL,
        purpose TEXT NOT NULL,
        question TEXT NOT NULL,
        started_at REAL NOT NULL,
        duration_s REAL NOT NULL
    )""",
    f"PRAGMA application_id = {APPLICATION_ID}",
)
SUGGESTIONS_SINCE = 5
# The trials that were handed to the user of a manual system. Each that comes back is stored under the same number.
_SUGGESTIONS = """CREATE TABLE suggestions (
    number INTEGER PRIMARY KEY,
    config TEXT NOT NULL,
    purpose TEXT NOT NULL,
    question TEXT NOT NULL,
    suggested_at REAL NOT NULL,
    state TEXT NOT NULL
)"""
# Each later column, to the format that added it and to its value in older rows.
ADDED_COLUMNS: dict[str, dict[str, tuple[int, str | int]]] = {
    "openings": {
        "revision": (3, 1),
        "changes": (3, "[]"),
        "fingerprint": (3, "{}"),
        "stopped": (3, ""),
        "journal": (5, "{}"),
    },
    "suggestions": {},
    "trials": {"host": (2, ""), "units": (3, "{}"), "revision": (3, 1), "calls": (4, "[]")},
}
JSON_COLUMNS = {
    "openings": {"seed", "budget", "defaults", "definition", "environment", "changes", "fingerprint", "journal"},
    "suggestions": {"config"},
    "trials": {"config", "readings", "units", "calls"},
}


def upgrade(format: int) -> Iterator[str]:
    """The statements that bring a store up to date. An empty file has format 0."""
    yield from () if format else _FIRST_FORMAT
    yield from [_SUGGESTIONS] * (format < SUGGESTIONS_SINCE)
    for table, columns in ADDED_COLUMNS.items():
        for name, (since, default) in columns.items():
            if since > format:
                kind = "TEXT" if isinstance(default, str) else "INTEGER"
                yield f"ALTER TABLE {table} ADD COLUMN {name} {kind} NOT NULL DEFAULT {default!r}"
    yield f"PRAGMA user_version = {FORMAT}"
