"""The process group of this machine: Unicorn's side of `supervisor_main`."""

from __future__ import annotations

import socket
import sys
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path

from unicorn.errors import MeasurementError
from unicorn.measure.events import Watch, tree
from unicorn.measure.events.watch import RunWatch
from unicorn.measure.processes.launch import NOTHING, Exit, Launch, Link, Process, start_python
from unicorn.measure.processes.streams import OutputPipe, Sink, pump_until, readable


class Supervisor:
    """Runs one program at a time, and ends all that it leaves. Its process starts on first use, and after `close`."""

    def __init__(self, *scratch: Path, beside: Collection[object] = ()) -> None:
        """If Unicorn is killed, it also removes the `scratch` folders.

        What the groups `beside` it run, such as a server, works for its programs, and so is a part of their time.
        """
        self._beside = beside
        self._arguments = ["-I", "-S", str(Path(__file__).with_name("supervisor_main.py")), *map(str, scratch)]
        self._running: tuple[Process, Link] | None = None
        self._ended: Exit | None = None

    def open(self) -> tuple[Process, Link]:
        if sys.platform != "linux":
            raise MeasurementError("Measuring a system needs Linux.")
        self._running = self._running or start_python(self._arguments, {}, stdout=NOTHING)
        return self._running

    @property
    def pid(self) -> int:
        """Of the supervisor itself: the root of all that it runs, orphans included."""
        return self.open()[0].pid

    def fileno(self) -> int:
        """Readable once the program has ended."""
        return self.open()[1].fileno()

    def run(self, launch: Launch, stdout: Sink, stderr: Sink, *, watched: bool = False) -> Exit:
        """Run a program to its end, with no input. If `watched`, the readings include those of a `Watch`."""
        with ExitStack() as held:
            pipes = [held.enter_context(closing(OutputPipe(sink))) for sink in (stdout, stderr)]
            watch: RunWatch | None = None
            with self._exchange() as link:
                self.start(launch, [pipe.writer for pipe in pipes], watched=watched)
                while pump_until([link.fileno()], pipes) and (reply := link.receive_message()) == "paused":
                    if watch:
                        watch.end()
                    else:
                        watch = held.enter_context(RunWatch(self.pid, self._pids_beside()))
                    link.send_message("go on")
            ended = Exit(**reply)
            if watch is None:
                return ended
            if ended.timed_out:
                return replace(ended, readings={**ended.readings, **watch.lost_share(ended.readings["wall_time"])})
            # The supervisor's own figures are finer, and stand first, but it knows only the largest process's memory.
            sampled = watch.readings()
            peak = max(ended.readings["peak_memory"], sampled.get("peak_memory", 0))
            readings = {**ended.readings, **sampled, **ended.readings, "peak_memory": peak}
            return replace(ended, readings=readings | watch.split(readings, ended.late_s))

    def start(self, launch: Launch, streams: Sequence[int], *, watched: bool = False) -> None:
        """`streams` are its standard output and error, after its input if it has any."""
        folder, self._ended = str(Path(launch.folder or "").absolute()), None
        self._request(vars(launch) | {"folder": folder, "env": launch.environment(), "watched": watched}, streams)

    def start_server(self, launch: Launch, log: Path) -> None:
        with log.open("ab") as output:
            self.start(replace(launch, keep_background=True, timeout_s=None), [output.fileno()] * 2)

    def ended(self) -> Exit | None:
        """How the program that was started ended, if it has."""
        if self._ended is None and readable([self.fileno()], 0):
            with self._exchange() as link:
                self._ended = Exit(**link.receive_message())
        return self._ended

    @contextmanager
    def watch(self) -> Iterator[Callable[[], dict[str, float]]]:
        """Gives a function for the readings of all that runs in the group, from now until it is called."""
        family = tree.Family()
        family.refresh()
        if not (members := family.tree(self.pid)[1:]):  # an init system or a container engine runs it
            yield dict
            return
        has_one_root = len(family.tree(members[0])) == len(members)
        with Watch(members[0]) if has_one_root else Watch(self.pid, is_supervisor=True) as watch:
            yield watch.readings

    def end_background(self) -> None:
        if self._running:
            with self._exchange() as link:
                self._request({}, [])
                link.receive_message()

    def close(self) -> None:
        """End everything that was started, and return when it is gone."""
        if self._running:
            (process, link), self._running = self._running, None
            process.terminate()
            link.close()
            process.wait()

    def _pids_beside(self) -> list[int]:
        others = (group for group in self._beside if isinstance(group, Supervisor) and group is not self)
        return [group.pid for group in others if group._running]

    def _request(self, request: Mapping[str, object], streams: Sequence[int]) -> None:
        with self._exchange() as link:
            socket.send_fds(link, [b"."], streams)
            link.send_message(request)

    @contextmanager
    def _exchange(self) -> Iterator[Link]:
        """One that is cut short, by an interrupt too, cannot be taken up again."""
        try:
            yield self.open()[1]
        except BaseException as error:
            self.close()
            if isinstance(error, EOFError | ConnectionError):
                raise MeasurementError("The process that supervises the trials was ended from outside.") from error
            raise
