"""A ready system that this machine lacks is skipped, but CI must have the databases."""

import os

import pytest

from unicorn.query.ready import Needs, ready_systems


def require(name):
    lacking = Needs.read(name, ready_systems()[name]).lacking()
    if lacking and not (os.environ.get("CI") and name in ("postgresql", "redis")):
        pytest.skip(f"this machine lacks {', '.join(lacking)}")
