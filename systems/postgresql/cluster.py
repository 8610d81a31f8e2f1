"""Create and control a scratch cluster, which listens only on a socket in its own folder."""

from __future__ import annotations

import os
import pwd
import shutil
import subprocess
import sys
from pathlib import Path

FIXED_SETTINGS = """
listen_addresses = ''
port = 5432
unix_socket_directories = '{folder}'
autovacuum = off  # a vacuum comes before each run; in the middle of one, it would be noise
track_wal_io_timing = on
"""


def leave_root(folder: Path) -> None:
    """PostgreSQL refuses to run as root, so root hands the folder to `nobody` and becomes that user."""
    if os.geteuid() == 0:
        user = pwd.getpwnam("nobody")
        for path in (folder, folder / "postgresql.conf"):
            os.chown(path, user.pw_uid, user.pw_gid, follow_symlinks=False)
        os.setgroups([])
        os.setgid(user.pw_gid)
        os.setuid(user.pw_uid)


def create(folder: Path, programs: Path) -> None:
    data = folder / "data"

    def run(program: str, *arguments: str | Path) -> None:
        if subprocess.run([programs / program, *arguments], stdout=subprocess.DEVNULL, check=False).returncode:
            sys.exit(f"{program} failed.")

    run("initdb", "--no-sync", "--auth=trust", "--username=bench", "--locale=C", "--encoding=UTF8", data)
    settings = data / "postgresql.conf"
    fixed = settings.read_text() + FIXED_SETTINGS.format(folder=str(folder).replace("'", "''"))
    settings.write_text(fixed)
    run("pg_ctl", "start", "--pgdata", data, "--options", "-c fsync=off")
    run("pgbench", "--initialize", "--quiet", "--scale=2", "--host", folder, "--port=5432", "-U", "bench", "postgres")
    # Only this module times temporary files. Some distributions pack it apart, and then that time is unknown.
    client: list[str | Path] = [
        programs / "psql",
        "-X",
        "--host",
        folder,
        "--port=5432",
        "-U",
        "bench",
        "template1",
        "--command",
    ]
    if not subprocess.run([*client, "CREATE EXTENSION pg_stat_statements"], capture_output=True).returncode:
        fixed += "shared_preload_libraries = pg_stat_statements\n"
    run("pg_ctl", "stop", "--pgdata", data)
    settings.write_text(fixed + "include '../postgresql.conf'\n")


def main(action: str, folder: Path) -> None:
    if (server := shutil.which("postgres")) is None:
        sys.exit("postgres is not on the PATH.")
    programs = Path(server).resolve().parent  # one version for all of them
    for name in [name for name in os.environ if name.startswith("PG")]:  # they may point to the user's own database
        del os.environ[name]
    leave_root(folder)
    if not os.access(programs / "postgres", os.X_OK) or not os.access(folder, os.W_OK):
        sys.exit(
            f"PostgreSQL refuses to run as root, and the user `nobody` cannot reach {programs} or {folder}. "
            "Run Unicorn as an ordinary user, or keep both in folders that every user may enter."
        )
    os.chdir(folder)
    if action == "create":
        create(folder, programs)
    elif action == "serve":
        os.execv(programs / "postgres", (programs / "postgres", "-D", folder / "data"))
    else:
        os.execv(programs / "pg_ctl", (programs / "pg_ctl", action, "--pgdata", folder / "data"))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
