"""List the settings of Redis, and have it judge lines of redis.conf. It tells a type only in refusing a value."""

from __future__ import annotations

import json
import re
import subprocess
import sys
import time
from pathlib import Path

PATIENCE_S = 30
END = "end-of-the-lines"  # no directive, so no server starts


def defaults(folder: Path) -> dict[str, str]:
    socket = str(folder / "redis.sock")
    start = ["redis-server", "--port", "0", "--unixsocket", socket, "--dir", str(folder), "--save", ""]
    ask = ["redis-cli", "-e", "-s", socket, "--raw", "CONFIG", "GET", "*"]
    with subprocess.Popen(start, stdout=subprocess.DEVNULL) as server:
        deadline_s = time.monotonic() + PATIENCE_S
        while (listed := subprocess.run(ask, capture_output=True, text=True)).returncode:
            if server.poll() is not None or time.monotonic() > deadline_s:
                server.kill()
                sys.exit(f"Redis did not start. {listed.stderr}")
            time.sleep(0.01)
        server.kill()
    lines = listed.stdout.split("\n")
    return dict(zip(lines[::2], lines[1::2], strict=False))


def refusal(line: str) -> str:
    read = subprocess.run(["redis-server", "-"], input=f"{line}\n{END}\n", capture_output=True, text=True)
    return "" if END in read.stderr else read.stderr.strip().rpartition("\n")[2]


def domain(name: str, default: str) -> dict[str, object]:
    said = refusal(f"{name} ?")
    if "'yes' or 'no'" in said:
        return {"values": [value for value in ("no", "yes") if not refusal(f"{name} {value}")]}  # a build may lack one
    if "one of the following: " in said:
        return {"values": said.partition("following: ")[2].split(", ")}
    if not re.fullmatch(r"-?\d+", default) or not said:
        return {}
    ranges = (re.search(r"between (-?\d+) and (\d+)", refusal(f"{name} {far}")) for far in (1 - 2**63, 0, 2**63 - 1))
    low, high = next((map(int, found.groups()) for found in ranges if found), (0, 2**63 - 1))
    suffixes = ["b", "kb", "mb", "gb"] if "memory" in said else []
    return {"number": int(default), "min": low, "max": high, "whole": True, "suffixes": suffixes}


def main(folder: Path, lines: dict[str, list[str]]) -> None:
    settings: dict[str, dict[str, object]] = {name: {"default": value} for name, value in defaults(folder).items()}
    for name in settings.keys() & lines.keys():
        settings[name] |= domain(name, str(settings[name]["default"]))
        settings[name]["refused"] = {line: said for line in lines[name] if (said := refusal(line))}
    json.dump(settings, sys.stdout)


if __name__ == "__main__":
    main(Path(sys.argv[1]), json.loads(Path(sys.argv[1], "lines.json").read_text()))
