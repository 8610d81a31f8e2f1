"""Install what the ready systems lack, from conda-forge and PyPI, into this Python environment."""

from __future__ import annotations

import argparse
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from unicorn.query.ready import Needs, is_folder, ready_systems

CONDA_CLIENTS = ("micromamba", "mamba", "conda")


def install(needs: Needs, *, even_if_present: bool) -> str:
    """Return what went wrong, if anything did."""
    commands = []
    if needs.conda and (even_if_present or needs.lacking_programs()):
        client = next(filter(shutil.which, CONDA_CLIENTS), None)
        if client is None:
            return f"its programs come from conda-forge, which takes one of: {', '.join(CONDA_CLIENTS)}."
        source = ["--override-channels", "--channel", "conda-forge"]
        commands.append([client, "create", "--yes", "--quiet", "--prefix", str(needs.home), *source, *needs.conda])
    if needs.pypi and (even_if_present or needs.lacking_modules()):
        commands.append([sys.executable, "-m", "pip", "install", "--quiet", *needs.pypi])
    for command in commands:
        sys.stderr.write(f"{shlex.join(command)}\n")
        if status := subprocess.run(command, check=False).returncode:
            return f"the installer exited with status {status}."
    return f"it still lacks {', '.join(lacking)}." if (lacking := needs.lacking()) else ""


def main() -> None:
    systems = ready_systems()
    parser = argparse.ArgumentParser(prog="python -m unicorn_systems.install", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="install for these alone, even if they lack nothing")
    names = parser.parse_args().names
    systems |= {name: Path(name) for name in names if is_folder(name) and Path(name).is_dir()}
    if unknown := [name for name in names if name not in systems]:
        parser.error(f"no ready system is called {unknown[0]!r}. Choose from: {', '.join(systems)}.")
    problems = [
        f"{name}: {problem}"
        for name in names or systems
        if (problem := install(Needs.read(name, systems[name]), even_if_present=bool(names)))
    ]
    sys.exit("\n".join(problems) or None)


if __name__ == "__main__":
    main()
