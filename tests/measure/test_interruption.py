"""However Unicorn ends in the middle of a trial, it leaves no process and no scratch file."""

import os
import signal
import subprocess
import sys

import pytest
from waiting import eventually

CAMPAIGN = """
import signal, sys
from contextlib import closing
from pathlib import Path
from unicorn.campaign.adapters import open_adapter
from unicorn.query.space import Space
from unicorn.query.systems import CommandSystem, PythonSystem
from unicorn.query.spec import Query

signal.signal(signal.SIGINT, signal.default_int_handler)
folder = Path(sys.argv[1])
hooks = {"setup": ("sh", "-c", "sleep 600 &"), "cleanup": ("touch", "cleaned")}
systems = {
    "command": CommandSystem(folder, ("sh", "hang.sh"), **hooks),
    "python": PythonSystem(folder, "hang.py:measure"),
}
with closing(open_adapter(Query(systems[sys.argv[2]], Space({}), {}))) as adapter:
    adapter.measure({})
"""


@pytest.mark.parametrize("kind", ["command", "python"])
@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT], ids=["KILL", "INT"])
def test_nothing_outlives_unicorn(tmp_path, survivors, kind, ending):
    (tmp_path / "hang.sh").write_text("(setsid sleep 600 &); touch running; sleep 600")
    (tmp_path / "hang.py").write_text("import os\ndef measure(config): os.system('sh hang.sh')")
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    arguments = [sys.executable, "-c", CAMPAIGN, tmp_path, kind]
    env = os.environ | {"TMPDIR": str(scratch)}
    with subprocess.Popen(arguments, env=env, stderr=subprocess.DEVNULL, process_group=0) as campaign:
        try:
            eventually((tmp_path / "running").exists, within_s=20)
            assert len(survivors()) >= 2
        finally:
            os.killpg(campaign.pid, ending)
    assert campaign.returncode == -ending
    eventually(lambda: not survivors() and not any(scratch.iterdir()), within_s=20)
    assert (tmp_path / "cleaned").exists() == (kind == "command" and ending == signal.SIGINT)
