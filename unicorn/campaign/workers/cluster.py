"""Workers of a Dask cluster. Each trial is pinned to one, so that Dask neither moves nor repeats it.

A worker keeps an executor for each campaign, for as long as the campaign holds its lease. A lease is a task's result.
The scheduler drops it once its client is gone, even one that was killed.
"""

from __future__ import annotations

import asyncio
import logging
import math
import multiprocessing
import os
import pickle
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import dask.config
from distributed import Client, KilledWorker, Worker, get_worker
from distributed.comm.addressing import get_address_host

from unicorn.campaign.workers.executor import Executor, Run, SubprocessExecutor, WorkerLostError
from unicorn.errors import InputError, MeasurementError, UnicornError
from unicorn.measure.events.tree import read
from unicorn.measure.processes.launch import Variables
from unicorn.query.space import Config
from unicorn.query.spec import Query

CONNECT_TIMEOUT_S = 10
LOOK_EVERY_S = 0.5  # at whether a trial's worker, or an executor's lease, is still there
REPLY_TIMEOUT_S = 60
NANNY_HASH_SEED = "6640"  # in its code, and not among its settings

T = TypeVar("T")


class ClusterBackend:
    def __init__(self, address: str) -> None:
        self._address = address
        self._present: dict[str, str] = {}
        try:
            self._client: Any = Client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)  # type: ignore[no-untyped-call]
        except (ValueError, TypeError) as error:
            raise InputError(f"`{address}` is not a scheduler's address, such as tcp://host:8786: {error}") from error
        except (OSError, RuntimeError) as error:
            raise MeasurementError(f"No Dask scheduler answers at {address}: {error}") from error

    def list_workers(self) -> Mapping[str, str]:
        with self._reaching_scheduler():
            self._present = {name: get_address_host(name) for name in sorted(self._client.nthreads())}
        return self._present

    def executor(self, name: str) -> Executor:
        return _RemoteExecutor(self._client, name, lambda: name in self._present)

    def close(self) -> None:
        # A client that has lost its scheduler logs its own cancelled attempt to reconnect, with a traceback.
        logger = logging.getLogger("distributed.client")
        was_disabled, logger.disabled = logger.disabled, True
        try:
            self._client.close()
        finally:
            logger.disabled = was_disabled

    @contextmanager
    def _reaching_scheduler(self) -> Iterator[None]:
        lost = MeasurementError(f"Lost the scheduler at {self._address}. Run the same command to resume.")
        if self._client.status != "running":
            raise lost
        try:
            yield
        except (OSError, RuntimeError, AttributeError, CancelledError) as error:  # a closing client has no `scheduler`
            raise lost from error


class _RemoteExecutor:
    def __init__(self, client: Any, address: str, is_present: Callable[[], bool]) -> None:
        self._client, self._address, self._is_present = client, address, is_present
        self._key, self._is_closed = f"unicorn-lease-{uuid.uuid4().hex}", False
        self._lease = client.submit(lease, self._key.encode(), key=self._key, workers=[address])

    def open(self, query: Query) -> None:
        self._call(open_executor, query)

    def measure(self, config: Config, limit_s: float | None, cut_s: float = math.inf) -> Run:
        return self._call(measure, (dict(config), limit_s, cut_s))

    def close(self) -> None:
        self._is_closed = True
        with suppress(Exception):  # should this fail, the end of the lease does the same
            if self._client.status == "running" and self._address in self._client.nthreads():
                # Not a task, which would queue behind the trial.
                self._client.run(close_executor, self._key, workers=[self._address], callback_timeout=REPLY_TIMEOUT_S)
        self._lease.release()

    def _call(self, function: Callable[[str, bytes], T], argument: object) -> T:
        try:
            # As bytes, since Dask would search a container for tasks, and rebuild it.
            future = self._client.submit(
                function, self._lease, pickle.dumps(argument), workers=[self._address], pure=False, retries=0
            )
            # A task pinned to a lost worker waits for ever. Dask's own timeout is no way to poll: as it expires, it
            # can raise the wrong error.
            done = threading.Event()
            future.add_done_callback(lambda _: done.set())
            while self._is_present() and not self._is_closed:
                if done.wait(LOOK_EVERY_S):
                    result: T = future.result(timeout=REPLY_TIMEOUT_S)
                    return result
        except UnicornError:
            raise
        except (KilledWorker, CancelledError, OSError) as error:
            raise WorkerLostError("It left the cluster.") from error
        except Exception as error:
            raise MeasurementError(
                f"Unicorn cannot run on {self._address}: {error!r}. Install the same version there."
            ) from error
        raise WorkerLostError("It left the cluster.")


# The rest runs on a worker.

_executors: dict[str, SubprocessExecutor] = {}


def lease(key: bytes) -> str:
    """Dask would take the key as text for a reference to this very task."""
    return key.decode()


def open_executor(key: str, query: bytes) -> None:
    executor = _executors[key] = SubprocessExecutor(_without_nanny_settings(get_worker()))
    threading.Thread(target=_watch, args=(get_worker(), key), daemon=True).start()
    executor.open(pickle.loads(query))


def measure(key: str, job: bytes) -> Run:
    if (executor := _executors.get(key)) is None:
        raise WorkerLostError("It was restarted.")
    return executor.measure(*pickle.loads(job))


async def close_executor(key: str) -> None:
    """Runs on the worker's event loop, which must not wait for a server to stop."""
    await asyncio.to_thread(_close, key)


def _without_nanny_settings(worker: Worker) -> Variables:
    """Undoes what a nanny sets unasked: one thread, an eager allocator and a fixed hash seed."""
    if not worker.nanny or (nanny := multiprocessing.parent_process()) is None:
        return {}
    # The nanny sets them in itself too. Only the kernel remembers what it was started with.
    started_with = dict(entry.partition("=")[::2] for entry in read(f"/proc/{nanny.pid}/environ").split("\0"))
    defaults = dask.config.merge(*dask.config.defaults)["distributed"]["nanny"]
    unasked = {"PYTHONHASHSEED": NANNY_HASH_SEED, **defaults["pre-spawn-environ"], **defaults["environ"]}
    asked = dask.config.get("distributed.nanny.environ").keys() - defaults["environ"].keys()
    return {
        name: started_with.get(name)
        for name, value in unasked.items()
        if os.environ.get(name) == str(value) and name not in asked
    }


def _close(key: str) -> None:
    if (executor := _executors.pop(key, None)) is not None:
        executor.close()


def _watch(worker: Worker, key: str) -> None:
    while key in _executors and key in worker.data and worker.status.name not in ("closing", "closed", "failed"):
        time.sleep(LOOK_EVERY_S)
    _close(key)
