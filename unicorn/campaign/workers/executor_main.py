"""An executor's process: it keeps one adapter open, and measures the configurations that arrive on a socket.

The socket's end, however its owner went, interrupts the trial and closes the adapter.
"""

from __future__ import annotations

import os
import signal
import threading
from contextlib import closing, suppress
from queue import SimpleQueue
from typing import Any

from unicorn.campaign.workers.executor import InlineExecutor
from unicorn.errors import UnicornError
from unicorn.measure.processes.launch import Link
from unicorn.measure.signals import interruptible


def serve(link: Link) -> None:
    def listen() -> None:
        with suppress(EOFError):
            while True:
                messages.put(link.receive_message())
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)

    query, messages = link.receive_message(), SimpleQueue[Any]()
    threading.Thread(target=listen, daemon=True).start()
    with closing(InlineExecutor()) as executor:
        executor.open(query)
        link.send_message(None)
        while True:
            link.send_message(executor.measure(*messages.get()))


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a background job inherits it ignored
    to_campaign = Link(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    with suppress(KeyboardInterrupt, EOFError), interruptible():
        try:
            serve(to_campaign)
        except UnicornError as error:
            to_campaign.send_message(error)
