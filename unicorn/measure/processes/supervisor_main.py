"""The supervisor: a small process that starts programs for Unicorn, times them and ends all that they leave.

It is a script that imports only the standard library. Standard input is a `Link`, with one reply a request.
Before its reply, a `watched` run pauses twice, off the clock: just before the program starts, and as it ends.
On TERM, or at the socket's end, which means that Unicorn was killed, it ends every descendant and exits.
"""

# pathlib is slow to import.
# ruff: noqa: PTH123, PTH208
from __future__ import annotations

import ctypes
import os
import pickle
import resource
import select
import signal
import socket
import sys
import time
from contextlib import suppress
from typing import Any

TERM_GRACE_S = 1.0
KILL_PATIENCE_S = 5.0  # a process of another user, or one stuck in the kernel, cannot be ended
PR_SET_CHILD_SUBREAPER = 36

# A process's peak memory starts at the size of the process that it was forked from, and survives exec. A fork of
# Python would put a floor of 5 MB or more under each reading, so the fork is made by the smallest program that every
# system has. This text is all that sh ever parses. The fork says that it exists, waits for the clock, and execs.
LAUNCHER = '(echo >&3; read -r unicorn_gate <&3 && exec "$@" 3>&-); exit'
LAUNCHER_IO = {"syscr": 1, "syscw": 1, "rchar": 1, "wchar": 1}
RESET_BY_LAUNCHER = frozenset({"IFS", "OPTIND", "PPID", "PS1", "PS2", "PS4", "LINENO"})

USAGE_READINGS = {
    "ru_utime": "user_time",
    "ru_stime": "system_time",
    "ru_minflt": "minor_faults",
    "ru_majflt": "major_faults",
    "ru_nvcsw": "voluntary_switches",
    "ru_nivcsw": "involuntary_switches",
}
IO_READINGS = {
    "syscr": "read_calls",
    "syscw": "write_calls",
    "rchar": "read_bytes",
    "wchar": "written_bytes",
    "read_bytes": "disk_read_bytes",
    "write_bytes": "disk_written_bytes",
}


class Reaper:
    def __init__(self, link: socket.socket) -> None:
        self._link, self._messages = link, link.makefile("rb")
        self._reaped: list[resource.struct_rusage] = []  # since the program started
        # As a subreaper we inherit every orphan below us, so no descendant escapes by setsid or a double fork.
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))
        self._child_signals, writer = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())

    def serve(self) -> None:
        try:
            while True:
                self._reap_until()  # somebody may be waiting for a daemon's pid to go
                streams = socket.recv_fds(self._link, 1, 3)[1]
                request = pickle.load(self._messages)
                reply = self._run(request, streams) if request else {}
                if "status" not in reply:
                    self._end_descendants()
                self._link.sendall(pickle.dumps(reply))
        except (EOFError, ConnectionError, pickle.UnpicklingError):
            pass
        finally:
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
            self._end_descendants()

    def _run(self, request: dict[str, Any], streams: list[int]) -> dict[str, Any]:
        if len(streams) < 3:
            streams.insert(0, os.open(os.devnull, os.O_RDONLY))
        for stream in streams:
            os.set_inheritable(stream, False)
        try:
            os.chdir(request["folder"])
            pid, gate = _fork_at_gate(request["arguments"], request["env"], streams)
        except (OSError, ValueError) as error:
            return {"error": str(error)}
        finally:
            for stream in streams:
                os.close(stream)

        self._reaped.clear()
        io_before = _io_of_reaped()
        with gate:
            self._pause(request)
            started = time.perf_counter()
            gate.sendall(b"\n")
            waited_before_s = _waited_for_core_s()
            ending = self._reap_until(pid, None if request["timeout_s"] is None else started + request["timeout_s"])
            readings = {"wall_time": time.perf_counter() - started}
            late_s = _waited_for_core_s() - waited_before_s  # to stop the clock
        if ending == "message":  # Unicorn sends nothing during a run, so this is the socket's end
            raise EOFError
        self._pause(request)
        if ending == "deadline":
            self._end_descendants()
            # It tells a command that hung from one that was still working.
            readings["cpu_time"] = sum(usage.ru_utime + usage.ru_stime for usage in self._reaped)
            return {"status": 0, "timed_out": True, "readings": readings}

        _, status, usage = os.wait4(pid, 0)
        self._reaped.append(usage)
        if status or not request["keep_background"]:
            self._end_descendants()
        readings |= _usage_of(self._reaped)
        for key, count in _io_of_reaped().items():
            readings[IO_READINGS[key]] = max(count - io_before[key] - LAUNCHER_IO.get(key, 0), 0)
        return {"status": os.waitstatus_to_exitcode(status), "readings": readings, "late_s": late_s}

    def _pause(self, request: dict[str, Any]) -> None:
        """Let Unicorn look at the processes."""
        if request["watched"]:
            self._link.sendall(pickle.dumps("paused"))
            pickle.load(self._messages)

    def _reap_until(self, pid: int | None = None, deadline: float | None = None) -> str:
        """Which came first: the `exit` of `pid`, which stays unreaped, the `deadline` or a `message`."""
        while True:
            with suppress(ChildProcessError):
                while exited := os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT):
                    if exited.si_pid == pid:
                        return "exit"
                    self._reaped.append(os.wait4(exited.si_pid, 0)[2])
            left_s = None if deadline is None else deadline - time.perf_counter()
            if left_s is not None and left_s <= 0:
                return "deadline"
            ready, _, _ = select.select([self._link.fileno(), self._child_signals], [], [], left_s)
            if self._link.fileno() in ready:
                return "message"
            if ready:
                os.read(self._child_signals, 4096)

    def _end_descendants(self) -> None:
        kill_at = time.monotonic() + TERM_GRACE_S
        asked: set[int] = set()
        pause_s = 0.001
        while self._has_live_children() and (now := time.monotonic()) < kill_at + KILL_PATIENCE_S:
            for pid in _descendants():
                with suppress(ProcessLookupError, PermissionError):
                    if now >= kill_at or pid not in asked:
                        asked.add(pid)
                        os.kill(pid, signal.SIGKILL if now >= kill_at else signal.SIGTERM)
            time.sleep(pause_s)
            pause_s = min(2 * pause_s, 0.02)

    def _has_live_children(self) -> bool:
        try:
            while (child := os.wait4(-1, os.WNOHANG))[0]:
                self._reaped.append(child[2])
        except ChildProcessError:
            return False
        return True


def _usage_of(reaped: list[resource.struct_rusage]) -> dict[str, float]:
    """Each process's figures hold those of the children that it waited for."""
    readings = {name: sum(getattr(usage, field) for usage in reaped) for field, name in USAGE_READINGS.items()}
    return {
        "cpu_time": readings["user_time"] + readings["system_time"],
        "peak_memory": max(usage.ru_maxrss for usage in reaped) * 1024,
        **readings,
    }


def _fork_at_gate(arguments: list[str], env: dict[str, str], streams: list[int]) -> tuple[int, socket.socket]:
    """Return a tiny child in its own process group, which becomes the program once a line is sent to its gate."""
    # sh drops a variable whose name it cannot spell, and resets a few; env(1) puts those back.
    lost = [name for name in env if name in RESET_BY_LAUNCHER or not (name.isascii() and name.isidentifier())]
    if lost:
        arguments = ["/usr/bin/env", "--", *(f"{name}={env[name]}" for name in lost), *arguments]
    gate, far_end = socket.socketpair()
    gate.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
    with far_end:
        launcher = os.posix_spawn(
            "/bin/sh",
            ["sh", "-c", LAUNCHER, "unicorn", *arguments],
            {name: value for name, value in env.items() if name not in lost},
            file_actions=[(os.POSIX_SPAWN_DUP2, old, new) for new, old in enumerate([*streams, far_end.fileno()])],
            setsigdef=(signal.SIGPIPE, signal.SIGXFSZ, signal.SIGINT, signal.SIGQUIT),
        )
    greeting, credentials, _, _ = gate.recvmsg(1, socket.CMSG_SPACE(12))
    os.kill(launcher, signal.SIGKILL)  # its fork, now an orphan, becomes our own child
    os.waitpid(launcher, 0)
    if not greeting:
        raise OSError("/bin/sh could not fork")
    pid = int.from_bytes(credentials[0][2][:4], sys.byteorder)  # struct ucred starts with the sender's pid
    os.setpgid(pid, pid)
    return pid, gate


def _io_of_reaped() -> dict[str, int]:
    """A process's counters take in those of each child that it reaps, and its thread's do not. Some kernels have none.

    They also take in the first of these two reads, which cancels between two calls but for the length of its text.
    """
    try:
        own, whole = _read_at_once("/proc/thread-self/io"), _read_at_once("/proc/self/io")
    except OSError:
        return {}
    own_counts, whole_counts = (dict(line.split(": ") for line in text.splitlines()) for text in (own, whole))
    counts = {key: int(whole_counts[key]) - int(own_counts[key]) for key in IO_READINGS}
    return counts | {"rchar": counts["rchar"] - len(own)}


def _waited_for_core_s() -> float:
    try:
        return int(_read_at_once("/proc/thread-self/schedstat").split()[1]) / 1e9
    except OSError:
        return 0.0


def _read_at_once(path: str) -> str:
    with open(path, "rb", buffering=0) as file:
        return file.read(4096).decode()


def _descendants() -> list[int]:
    children: dict[int, list[int]] = {}
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as stat:
            parent = int(stat.read().rpartition(b")")[2].split()[1])
            children.setdefault(parent, []).append(int(name))
    found = [os.getpid()]
    for pid in found:
        found += children.pop(pid, [])
    return found[1:]


if __name__ == "__main__":
    Reaper(socket.socket(fileno=0)).serve()
    for scratch in sys.argv[1:]:  # Unicorn was killed, and cannot remove it
        import shutil

        shutil.rmtree(scratch, ignore_errors=True)
