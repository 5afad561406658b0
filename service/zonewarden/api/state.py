"""What the routes share."""

import threading
import time
from collections.abc import Callable, Hashable
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Request

from zonewarden.store.database import Database

T = TypeVar("T")

_WORTH_KEEPING_SECONDS = 0.25
_KEPT_FOR_EACH_SECOND_SPENT = 30
_LONGEST_KEPT_SECONDS = 120
_MOST_KEPT = 64


class SlowAnswers:
    """Keeps a costly answer for a while, so that open dashboards cannot keep a large database busy.

    A cheap one is never kept: on a small database every page is live.
    """

    def __init__(self) -> None:
        self._kept: dict[Hashable, tuple[float, Any]] = {}
        self._lock = threading.Lock()

    def get(self, question: Hashable, work_out: Callable[[], T]) -> T:
        started = time.monotonic()
        answer: T
        until, answer = self._kept.get(question, (started, None))
        if started < until:
            return answer
        answer = work_out()
        finished = time.monotonic()
        if finished - started >= _WORTH_KEEPING_SECONDS:
            until = finished + min((finished - started) * _KEPT_FOR_EACH_SECOND_SPENT, _LONGEST_KEPT_SECONDS)
            with self._lock:
                fresh = [(key, entry) for key, entry in self._kept.items() if entry[0] > finished]
                self._kept = dict([*fresh[-_MOST_KEPT:], (question, (until, answer))])
        return answer


async def _database(request: Request) -> Any:
    return request.app.state.database


async def _slow_answers(request: Request) -> Any:
    return request.app.state.slow_answers


Store = Annotated[Database, Depends(_database)]
Kept = Annotated[SlowAnswers, Depends(_slow_answers)]
