"""Before anything is measured, a ready system's server says which settings it has, and judges the query's values."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

from pydantic import TypeAdapter, ValidationError

from unicorn.campaign.adapters import first_folders
from unicorn.errors import MeasurementError
from unicorn.measure.service.adapter import reach
from unicorn.measure.service.probes import NoAnswer, ask
from unicorn.query.loader import with_kept
from unicorn.query.masking import mask_for, masking_errors
from unicorn.query.ready import build_system
from unicorn.query.schema import Source
from unicorn.query.server_settings import LINES_FILE, Line, Listed, lines_to_judge, offered_values
from unicorn.query.spec import Query
from unicorn.query.systems import Arguments, CommandSystem
from unicorn.query.variables import filled


def with_server_settings(query: Query) -> Query:
    """The query, with values for the settings that it only names."""
    source = Source.parse(query.text, query.path)
    system, ready = build_system(source, query.kept, open_files=True)
    if not (ready and ready.settings and isinstance(system, CommandSystem) and system.service):
        return query
    lines = list(lines_to_judge(source, query.space, system.service.files[ready.settings.file]))
    if not (lines or ready.added):
        return query
    try:
        folders = first_folders(system, query)
    except MeasurementError:
        if ready.added:
            raise
        return query  # which can be checked on a machine without the server
    runnable, referenced = filled(query, os.environ)
    with masking_errors(mask_for(query, referenced)):
        listing = _listing(runnable, ready.settings.command, folders, ready.added, lines)
        own = [name for name in ready.file.options or () if name not in ready.added]
        offered = offered_values(source, ready.added, lines, listing, own)
    return with_kept(query, settings=offered) if offered else query


def _listing(
    query: Query, command: Arguments, folders: list[str], added: Sequence[str], lines: list[Line]
) -> dict[str, Listed]:
    system, wanted = query.system, {name: list[str]() for name in added}
    assert isinstance(system, CommandSystem) and system.service
    for line in lines:
        wanted.setdefault(line.setting, []).append(line.text)
    with ExitStack() as held:
        commands = reach(held, query, system.service.prefix or system.prefix, folders)
        folder = commands.site.scratch / "service-1"
        commands.site.write(folder, {LINES_FILE: json.dumps(wanted)})
        names = {"service_dir": str(folder)}
        commands = replace(commands, names=names, env=system.service.env, timeout_s=system.service.timeout_s)
        try:
            text = ask(commands, "Listing the server's settings", command, "service")
            return TypeAdapter(dict[str, Listed]).validate_json(text)
        except NoAnswer as error:
            raise MeasurementError(str(error)) from None
        except ValidationError as error:
            raise MeasurementError(
                f"`server_settings.command` printed no listing: {error.errors()[0]['msg']}."
            ) from None
