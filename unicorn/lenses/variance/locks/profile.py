"""Each lock's wait and hold time, with advice: for a command, or as readings of each trial."""

from __future__ import annotations

import os
import re
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from unicorn.errors import MeasurementError
from unicorn.lenses.variance.findings import Lock, Locks, LockSite
from unicorn.lenses.variance.locks.tallies import Tally, read_tallies
from unicorn.measure.processes.compiling import compiler, preloading
from unicorn.measure.processes.launch import Launch, run_attached
from unicorn.measure.readers import Fill

SOURCE = Path(__file__).parents[1] / "native" / "locks.c"
MOST_LOCKS = 100
MOST_READINGS = 8
NEGLIGIBLE = 0.01  # of the run
LONG_HOLD_S = 50e-6
NO_COMPILER = "pthread locks need a C compiler, and there is none. Install gcc or clang, or set CC."


def variables(folder: str) -> dict[str, str]:
    folders = filter(None, (str(Path(__file__).with_name("startup")), os.environ.get("PYTHONPATH")))
    native = preloading(SOURCE, "`locks`") if compiler() else {}
    return {"UNICORN_LOCKS": folder, "PYTHONPATH": os.pathsep.join(folders), **native}


def profile(command: Sequence[str]) -> Locks:
    if not compiler() and not re.match(r"python|.*\.py$", Path(command[0]).name):
        raise MeasurementError(NO_COMPILER)
    with tempfile.TemporaryDirectory(prefix="unicorn-", ignore_cleanup_errors=True) as folder:
        launch, began_s = Launch(command, env=variables(folder)), time.monotonic()
        status = run_attached(launch)
        duration_s = time.monotonic() - began_s
        locks = _locks(read_tallies(Path(folder)), duration_s)
    caveats = ["Timing makes each lock slower to take, so the shortest holds look longer than they are."]
    if not locks:
        caveats = ["No lock was taken. A static binary's, and those made directly of futexes, cannot be seen."]
    if any("+0x" in lock.site for lock in locks[:3]):
        caveats.append("Some sites have no name. Build with `-g`, and do not strip.")
    return Locks(
        command=tuple(command),
        exit_status=status,
        duration_s=duration_s,
        locks=tuple(locks[:MOST_LOCKS]),
        caveats=(*caveats, *[NO_COMPILER] * (not compiler())),
    )


def read(fill: Fill) -> dict[str, float]:
    """After a trial whose command had the `variables` for its own folder."""
    locks, waits_s = _locks(read_tallies(Path(fill("{trial_dir}"))), 0), defaultdict[str, float](float)
    for lock in locks:
        for site in lock.sites:
            waits_s[re.sub(r"[^\w.:]+", "_", site.site.partition("(")[0].strip())] += site.wait_s
    readings = {f"lock.{name}.wait": waits_s[name] for name in list(waits_s)[:MOST_READINGS]}
    return readings | {"lock.wait": sum(waits_s.values()), "lock.hold": sum(lock.hold_s for lock in locks)}


def _locks(tallies: Iterable[Tally], duration_s: float) -> list[Lock]:
    alike: dict[str, list[Tally]] = defaultdict(list)
    for lock, own in _grouped(tallies, lambda tally: tally.lock).items():
        alike[lock if own[0].name else _sites(own)[0].site] += own
    return sorted((_lock(group, duration_s) for group in alike.values()), key=lambda lock: (-lock.wait_s, -lock.hold_s))


def _grouped(tallies: Iterable[Tally], key: Callable[[Tally], str]) -> dict[str, list[Tally]]:
    groups = defaultdict(list)
    for tally in tallies:
        groups[key(tally)].append(tally)
    return groups


def _summed(site: str, tallies: Sequence[Tally]) -> LockSite:
    sums = {name: sum(getattr(tally, name) for tally in tallies) for name in LockSite.model_fields.keys() - {"site"}}
    return LockSite(site=site, **sums)


def _sites(tallies: Iterable[Tally]) -> list[LockSite]:
    sites = (_summed(*group) for group in _grouped(tallies, lambda tally: tally.site).items())
    return sorted(sites, key=lambda site: -site.wait_s - site.hold_s)


def _lock(tallies: list[Tally], duration_s: float) -> Lock:
    sites = _sites(tallies)
    whole = _summed(sites[0].site, tallies)
    return Lock(
        **dict(whole),
        name=tallies[0].name,
        kind=tallies[0].kind,
        instances=len({tally.lock for tally in tallies}),
        longest_wait_s=max(tally.longest_wait_s for tally in tallies),
        sites=tuple(sites[:20]),
        advice=_advice(whole, sites, tallies, duration_s),
    )


def _advice(whole: LockSite, sites: Sequence[LockSite], tallies: Sequence[Tally], duration_s: float) -> str:
    holder = max(sites, key=lambda site: site.hold_s)
    if whole.wait_s <= NEGLIGIBLE * duration_s:
        return "It is hardly waited for. Leave it."
    if tallies[0].kind == "rwlock" and sum(t.wait_s for t in tallies if t.is_writer) > whole.wait_s * 0.8:
        return "Writers wait for readers. Shorten the reads, prefer writers, or let readers use a copy."
    if holder.hold_s > LONG_HOLD_S * holder.acquisitions:
        return f"It is held long in {holder.site}. Move slow work and I/O out of it, or split what it guards."
    return "It is taken often and briefly. Give each thread its own data, take it once for a batch, or use atomics."
