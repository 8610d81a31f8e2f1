"""Create and control a scratch cluster. It listens on a socket in its folder and, for a user's load, on loopback."""

from __future__ import annotations

import json
import os
import pwd
import re
import secrets
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

FIXED_SETTINGS = """
unix_socket_directories = '{folder}'
track_wal_io_timing = on
"""
READY_LOAD_SETTINGS = """
listen_addresses = ''
port = 5432
autovacuum = off  # a vacuum comes before each run; in the middle of one, it would be noise
"""
# The log gives each statement's time, and shows that the load came here.
OWN_LOAD_SETTINGS = """
listen_addresses = '127.0.0.1'
port = {port}
logging_collector = on
log_directory = '{folder}'
log_filename = 'statements.log'
log_line_prefix = '[%d] '
log_connections = on
log_min_duration_sample = 0
log_parameter_max_length = 0
"""
ROLES = "ALTER ROLE bench PASSWORD '{password}'; CREATE ROLE postgres SUPERUSER LOGIN PASSWORD '{password}'"


def leave_root(folder: Path) -> None:
    """PostgreSQL refuses to run as root, so root hands the folder to `nobody` and becomes that user."""
    if os.geteuid() == 0:
        user = pwd.getpwnam("nobody")
        for path in filter(os.path.lexists, (folder, folder / "postgresql.conf")):
            os.chown(path, user.pw_uid, user.pw_gid, follow_symlinks=False)
        os.setgroups([])
        os.setgid(user.pw_gid)
        os.setuid(user.pw_uid)


def run(*arguments: str | Path, given: str = "") -> str:
    ran = subprocess.run(arguments, input=given, stdout=subprocess.PIPE, text=True, check=False)
    if ran.returncode:
        sys.exit(f"{Path(arguments[0]).name} failed.")
    return ran.stdout


def initialize(data: Path, programs: Path) -> None:
    access = ("--auth-local=trust", "--auth-host=scram-sha-256", "--username=bench")
    run(programs / "initdb", "--no-sync", *access, "--locale=C", "--encoding=UTF8", data)


def equip_client(folder: Path, port: str) -> str:
    """What the user's commands need, where the server's user cannot change it. Returns the password for TCP."""
    client, password = folder.parent / "client", secrets.token_hex(16)
    client.mkdir(mode=0o700)
    (client / "bin").mkdir()
    (client / "statements.log").symlink_to(folder / "statements.log")
    pgbench = shlex.join([str(client / "client"), "pgbench", shutil.which("pgbench") or "false"])
    for name, mode, text in (
        ("client", 0o700, Path("client.sh").read_text()),
        ("bin/pgbench", 0o700, f'#!/bin/sh\nexec {pgbench} "$@"\n'),
        ("pgpass", 0o600, f"*:{port}:*:*:{password}\n"),
    ):
        (client / name).write_text(text)
        (client / name).chmod(mode)
    return password


def create(folder: Path, programs: Path, own_port: str, password: str) -> None:
    initialize(data := folder / "data", programs)
    settings, added = (
        data / "postgresql.conf",
        FIXED_SETTINGS + (OWN_LOAD_SETTINGS if own_port else READY_LOAD_SETTINGS),
    )
    fixed = settings.read_text() + added.format(folder=str(folder).replace("'", "''"), port=own_port)
    settings.write_text(fixed)
    run(programs / "pg_ctl", "start", "--pgdata", data, "--options", "-c fsync=off", "--log", folder / "setup.log")
    address = ("--host", str(folder), f"--port={own_port or 5432}", "-U", "bench")
    client: list[str | Path] = [programs / "psql", "-X", "-v", "ON_ERROR_STOP=1", *address, "template1"]
    if own_port:
        run(*client, given=ROLES.format(password=password))
    else:
        run(programs / "pgbench", "--initialize", "--quiet", "--scale=2", *address, "postgres")
    # Only this module times temporary files. Some distributions pack it apart, and then that time is unknown.
    if not subprocess.run([*client, "-c", "CREATE EXTENSION pg_stat_statements"], capture_output=True).returncode:
        fixed += "shared_preload_libraries = pg_stat_statements\n"
    run(programs / "pg_ctl", "stop", "--pgdata", data)
    settings.write_text(fixed + "include '../postgresql.conf'\n")


def list_settings(data: Path, programs: Path, sql: str, lines: dict[str, list[str]]) -> None:
    """Print every setting, with the server's reason for each of these lines that it refuses."""
    initialize(data, programs)
    printed = run(programs / "postgres", "--single", "-j", "-D", data, "postgres", given=sql)
    settings = json.loads(printed[printed.index("{") : printed.rindex('}"') + 1])
    for name in settings.keys() & lines.keys():
        settings[name]["refused"] = refused = {}
        for line in lines[name]:
            (data / "postgresql.conf").write_text(f"{line}\n")
            read = subprocess.run([programs / "postgres", "-C", name, "-D", data], capture_output=True, text=True)
            if read.returncode:
                said = re.findall(r"(?:LOG|DETAIL|HINT):  (.*?)\.?$", read.stderr, re.MULTILINE)
                refused[line] = ". ".join(said) + "." if said else read.stderr.strip()
    json.dump(settings, sys.stdout)


def main(action: str, folder: Path, own_port: str = "") -> None:
    if (server := shutil.which("postgres")) is None:
        sys.exit("postgres is not on the PATH.")
    programs = Path(server).resolve().parent  # one version for all of them
    for name in [name for name in os.environ if name.startswith("PG")]:  # they may point to the user's own database
        del os.environ[name]
    # The next user may not be able to read these.
    password = equip_client(folder, own_port) if own_port else ""
    sql = Path("settings.sql").read_text()
    lines = json.loads((folder / "lines.json").read_text()) if action == "list" else {}
    leave_root(folder)
    if not os.access(programs / "postgres", os.X_OK) or not os.access(folder, os.W_OK):
        sys.exit(
            f"PostgreSQL refuses to run as root, and the user `nobody` cannot reach {programs} or {folder}. "
            "Run Unicorn as an ordinary user, or keep both in folders that every user may enter."
        )
    os.chdir(folder)
    if action == "create":
        create(folder, programs, own_port, password)
    elif action == "list":
        list_settings(folder / "data", programs, sql, lines)
    elif action == "serve":
        os.execv(programs / "postgres", (programs / "postgres", "-D", folder / "data"))
    else:
        os.execv(programs / "pg_ctl", (programs / "pg_ctl", action, "--pgdata", folder / "data"))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), *sys.argv[3:])
