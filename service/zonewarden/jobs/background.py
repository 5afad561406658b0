"""Threads that repeat a task, and the signal that ends them."""

import logging
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from zonewarden.core.errors import ZonewardenError

_log = logging.getLogger(__name__)
_SECONDS_TO_END = 20


def repeat(task: Callable[[], object], seconds: float, stop: threading.Event) -> None:
    """Calls `task` until told to stop. A failure is logged, once while it lasts, and ends nothing."""
    last_failure = None
    while not stop.is_set():
        try:
            task()
            last_failure = None
        except Exception as error:
            if str(error) != last_failure:
                _log.error("%s", error, exc_info=not isinstance(error, ZonewardenError))
            last_failure = str(error)
        stop.wait(seconds)


@contextmanager
def repeating(task: Callable[[], object], seconds: float, at_once: bool = True) -> Iterator[None]:
    """Repeats `task` in a thread of its own for the length of the block."""
    stop = threading.Event()

    def run() -> None:
        stop.wait(0 if at_once else seconds)
        repeat(task, seconds, stop)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join(_SECONDS_TO_END)


@contextmanager
def stop_on_signal() -> Iterator[threading.Event]:
    """An event that SIGTERM and SIGINT set. A second signal ends the process at once."""
    stop = threading.Event()

    def handle(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        # The interrupted thread may hold the event's lock.
        threading.Thread(target=stop.set).start()

    earlier = {number: signal.signal(number, handle) for number in (signal.SIGTERM, signal.SIGINT)}
    try:
        yield stop
    finally:
        stop.set()
        for number, handler in earlier.items():
            signal.signal(number, handler)
