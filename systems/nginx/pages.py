"""The document that nginx serves, the settings that keep it in its scratch folder, and the check of what it sends."""

from __future__ import annotations

import grp
import gzip
import json
import os
import pwd
import random
import sys
from contextlib import suppress
from http.client import HTTPConnection
from pathlib import Path

MAIN = "daemon off;\npid nginx.pid;\nerror_log stderr;\n"
HTTP = """\
client_body_temp_path temp;
proxy_temp_path temp;
fastcgi_temp_path temp;
uwsgi_temp_path temp;
scgi_temp_path temp;
access_log off;
default_type application/json;
server {
  listen 127.0.0.1:PORT;
  root www;
  location = /status { stub_status; }
}
"""


def create(folder: Path, port: int) -> None:
    rng = random.Random(0)
    orders = [
        {"id": number, "customer": f"c{rng.randrange(300)}", "items": [rng.randrange(900) for _ in range(8)]}
        for number in range(585)
    ]
    document = json.dumps(orders).encode()
    os.umask(0o022)
    (folder / "www").mkdir()
    (folder / "www/orders.json").write_bytes(document)
    (folder / "www/orders.json.gz").write_bytes(gzip.compress(document))
    user = ""
    if os.geteuid() == 0:  # root's workers run as another user, who must be able to read the document
        group = grp.getgrgid(pwd.getpwnam("nobody").pw_gid)
        user = f"user nobody {group.gr_name};\n"
        os.chown(folder, -1, group.gr_gid)
        folder.chmod(0o710)
    (folder / "scratch-main.conf").write_text(MAIN + user)
    (folder / "scratch-http.conf").write_text(HTTP.replace("PORT", str(port)))


def fetch(port: int, path: str) -> bytes:
    connection = HTTPConnection("127.0.0.1", port)
    connection.request("GET", path, headers={"Accept-Encoding": "gzip"})
    response = connection.getresponse()
    if response.status != 200:
        sys.exit(f"{path} has the status {response.status}.")
    body = response.read()
    return gzip.decompress(body) if response.getheader("Content-Encoding") == "gzip" else body


def status(folder: Path, port: int) -> str:
    """nginx's own page, and the microseconds that its workers have run."""
    page, master = fetch(port, "/status").decode(), (folder / "nginx.pid").read_text().strip()
    with suppress(OSError):  # some kernels have neither file
        workers = Path(f"/proc/{master}/task/{master}/children").read_text().split()
        ran_ns = sum(int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) for pid in workers)
        page += f"worker_time {ran_ns // 1000} per {page.splitlines()[2].split()[2]}\n"
    return page


def main(action: str, folder: Path, port: int) -> None:
    if action == "create":
        create(folder, port)
    elif action == "status":
        sys.stdout.write(status(folder, port))
    elif fetch(port, "/orders.json") != (folder / "www/orders.json").read_bytes():
        sys.exit("The response differs from the document.")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]))
