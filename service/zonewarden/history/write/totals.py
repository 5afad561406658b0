"""Stores each repository's totals and its violations' labels, so that queries need not count them."""

import threading
from collections import defaultdict
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, bindparam, delete, insert, select, true, update

from zonewarden.history.queries.countings import (
    BACKFILLING,
    changed_since_counted,
    codeowners_digest,
    counting_inputs,
    digest,
    failed_through,
)
from zonewarden.history.queries.repo_counter import MATCHED_IN_THE_PAST, Labels, RepoCounter
from zonewarden.history.queries.repos import among
from zonewarden.history.queries.running_totals import EARLIEST, RunningTotals, Total
from zonewarden.history.write.advance import lock_repo
from zonewarden.store.columns import Row, now
from zonewarden.store.database import Database
from zonewarden.store.tables import countings, evaluations, totals, violations

_IDS_PER_STATEMENT = 5_000


def update_totals(database: Database, stop: threading.Event | None = None) -> None:
    """Counts the repositories that have changed. Any number of processes may do so, beside any workers."""
    with database.read() as connection:
        due = changed_since_counted(connection, true())
    for repo_id in sorted(due):
        if stop and stop.is_set():
            return
        with database.read() as connection:
            inputs = counting_inputs(connection, repo_id)
            counting = Counting(connection, repo_id, inputs) if inputs else None
        if counting:
            with database.write() as connection:
                if lock_repo(connection, repo_id):
                    counting.write(connection)


class Counting:
    """Like `Advance`, it reads when it is made, and writes later under the repository's lock.

    If a worker writes in between, it is stored all the same. It is then not current, but the next goes on from it.
    """

    def __init__(self, connection: Connection, repo_id: int, inputs: dict[str, Any]) -> None:
        self._repo_id, self._counter = repo_id, RepoCounter(connection, repo_id)
        self._outdated_rows: list[dict[str, Any]] = []
        self._new_rows: list[dict[str, Any]] = []
        last = connection.execute(select(countings).filter_by(repo_id=repo_id)).one_or_none()
        self._last_counted_at = last and last.counted_at
        is_backfilling = inputs["seq"] == BACKFILLING
        if is_backfilling or not (last and self._can_go_on_from(connection, last, inputs["handovers"])):
            last = None

        self._compare(connection, self._counter.count_present(is_backfilling), EARLIEST, is_present=True)
        history, first = (RunningTotals(), EARLIEST) if is_backfilling else self._count_history(connection, last)
        self._compare(connection, history, first, is_present=False)
        self._labels = self._changed_labels()
        self._counting = inputs | self._notes(connection, inputs["seq"], last)

    def write(self, connection: Connection) -> None:
        """Does nothing if another process has stored a counting meanwhile."""
        ours = {"repo_id": self._repo_id}
        if connection.scalar(select(countings.c.counted_at).filter_by(**ours)) != self._last_counted_at:
            return
        connection.execute(delete(countings).filter_by(**ours))
        connection.execute(insert(countings), ours | self._counting | {"counted_at": now()})
        if self._outdated_rows:
            by_key = (column == bindparam(column.name) for column in totals.primary_key)
            connection.execute(delete(totals).where(*by_key), self._outdated_rows)
        if self._new_rows:
            connection.execute(insert(totals), self._new_rows)
        for labels, ids in self._labels.items():
            for start in range(0, len(ids), _IDS_PER_STATEMENT):
                which = among(violations.c.id, ids[start : start + _IDS_PER_STATEMENT])
                connection.execute(update(violations).where(which).values(labels._asdict()))

    def _can_go_on_from(self, connection: Connection, last: Row, handovers: int) -> bool:
        """A retried evaluation changes the past, and so do a handover and another CODEOWNERS."""
        return bool(
            last.seq != BACKFILLING
            and last.handovers == handovers
            and last.failed == failed_through(connection, self._repo_id, last.seq)
            and last.codeowners == codeowners_digest(connection, self._repo_id, last.sources or ())
        )

    def _count_history(self, connection: Connection, last: Row | None) -> tuple[RunningTotals, datetime]:
        """Counts from the first time at which the history may differ from the last counting, and returns that too."""
        first = self._time_of(connection, last.seq) if last else EARLIEST
        history = self._counter.count_history(first)
        # A violation that was split off an older one, or has another cluster or owner now, reaches back to its opening.
        openings = (
            violation.opened_time
            for id, violation in self._counter.violations.items()
            if last and last.counted_as.get(str(id)) != digest(tuple(violation.counted_as))
        )
        earliest = min(openings, default=first)
        return (self._counter.count_history(earliest), earliest) if earliest < first else (history, first)

    def _compare(self, connection: Connection, counted: RunningTotals, first: datetime, is_present: bool) -> None:
        """Finds the rows from `first` on that differ from the stored ones. After most commits none does."""
        series = {"repo_id": self._repo_id, "is_present": is_present}
        query = select(*totals.c[Total._fields]).filter_by(**series).where(totals.c.time >= first)
        stored = {(row.owner, row.time): Total(*row) for row in connection.execute(query)}
        for total in (total for owner in counted.owners for total in counted.of(owner, first) if total.time >= first):
            key = total.owner, total.time
            if key in stored and _comparable(stored[key]) == _comparable(total):
                del stored[key]
            else:
                self._new_rows.append(series | total._asdict())
        self._outdated_rows += (series | {"owner": owner, "time": time} for owner, time in stored)

    def _changed_labels(self) -> dict[Labels, list[int]]:
        changed = defaultdict(list)
        for id, violation in self._counter.violations.items():
            stored, owners = violation.stored_labels, violation.counted_as.owners
            # A waiver may have matched it before the period that was read.
            waived_until = self._counter.waived_until.get(id, stored.waived_until and MATCHED_IN_THE_PAST)
            if (labels := Labels(digest(owners) if owners else None, waived_until)) != stored:
                changed[labels].append(id)
        return changed

    def _notes(self, connection: Connection, seq: int, last: Row | None) -> dict[str, Any]:
        """Returns the columns of `countings` that queries and the next counting need."""
        counter, next_first = self._counter, self._time_of(connection, seq)
        owner_sets = {violation.counted_as.owners for violation in counter.violations.values()} - {()}
        sources = sorted(counter.sources.union((last and last.sources) or ()))
        return {
            "codeowners": codeowners_digest(connection, self._repo_id, sources),
            "sources": sources or None,
            "owner_sets": (last.owner_sets if last else {}) | {digest(owners): owners for owners in owner_sets},
            "matches": counter.waiver_matches,
            "counted_as": {
                id: digest(tuple(violation.counted_as))
                for id, violation in counter.violations.items()
                if violation.closed_time is None or violation.closed_time >= next_first
            },
        }

    def _time_of(self, connection: Connection, seq: int) -> datetime:
        """Whatever is recorded after this evaluation has its time or a later one."""
        return connection.scalar(select(evaluations.c.time).filter_by(repo_id=self._repo_id, seq=seq)) or EARLIEST


def _comparable(total: Total) -> tuple[object, ...]:
    """Subtotals have no order, and come back from JSON as lists."""
    subtotals = (set(map(tuple, listed)) for listed in (total.by_rule, total.by_cluster))
    return total._replace(by_rule=[], by_cluster=[]), *subtotals
