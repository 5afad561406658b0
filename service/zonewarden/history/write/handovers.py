"""Makes one violation of two rows, where a change closed a fault in one repository and opened it in another.

Repositories are recorded side by side and in any order, so the rows are linked afterwards. Joining gives the
evaluations of such a change one `handover` number, which is taken off once they are linked.
"""

from collections import defaultdict
from typing import NamedTuple

from sqlalchemy import Connection, func, select, update

from zonewarden.core.finding import Finding, Reason, Trigger
from zonewarden.engine.handover import handovers
from zonewarden.history.write.advance import lock_joining, lock_repo
from zonewarden.history.write.writer import ViolationWriter
from zonewarden.store.columns import Row
from zonewarden.store.database import Database
from zonewarden.store.states import EvaluationState
from zonewarden.store.tables import evaluations, repos, violations
from zonewarden.store.tables import violation_versions as versions


class _Side(NamedTuple):
    """One repository's part in a handover."""

    repo_id: int
    name: str
    # The first evaluation from the handover on that succeeded, if there is one yet.
    seq: int | None
    is_failing: bool


class _Handover(NamedTuple):
    number: int
    recorded: tuple[_Side, ...]
    is_complete: bool


class HandoverLinker:
    """Any number of processes may have one."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._settled: list[_Handover] = []

    def link_due(self) -> None:
        with self._database.read() as connection:
            if _due(connection) == self._settled:
                return
        with self._database.write() as connection:
            lock_joining(connection)
            due = _due(connection)
            for handover in due:
                _link(connection, handover)
        self._settled = [handover for handover in due if not handover.is_complete]


def next_handover(connection: Connection) -> int:
    """The caller holds the joining lock."""
    highest = select(func.max(evaluations.c.handover)).where(evaluations.c.handover.is_not(None))
    return (connection.scalar(highest) or 0) + 1


def _due(connection: Connection) -> list[_Handover]:
    """A repository's handovers are linked in order. One that fails is not waited for, and is linked when it is back."""
    later = evaluations.alias()
    success = select(func.min(later.c.seq)).where(later.c.repo_id == repos.c.id, later.c.seq >= evaluations.c.seq)
    success = success.where(later.c.state == EvaluationState.DONE).correlate(repos, evaluations)
    is_failing = repos.c.work_error.is_not(None) | (repos.c.folded_seq == repos.c.planned_seq)
    marked = select(evaluations.c.handover, repos.c.id, repos.c.name, success.scalar_subquery(), is_failing)
    marked = marked.join_from(evaluations, repos).where(evaluations.c.handover.is_not(None))
    sides = defaultdict(list)
    for number, id, name, seq, fails in connection.execute(marked.where(repos.c.removed_at.is_(None))):
        sides[number].append(_Side(id, name, seq, fails and seq is None))
    due, waiting = [], set[int]()
    for number, all_sides in sorted(sides.items()):
        sound = sorted((side for side in all_sides if not side.is_failing), key=lambda side: side.repo_id)
        if any(side.seq is None or side.repo_id in waiting for side in sound):
            waiting.update(side.repo_id for side in sound)
        else:
            due.append(_Handover(number, tuple(sound), len(sound) == len(all_sides)))
    return due


def _link(connection: Connection, handover: _Handover) -> None:
    closed, opened = defaultdict[str, dict[Finding, Row]](dict), defaultdict[str, dict[Finding, Row]](dict)
    for side in handover.recorded:
        lock_repo(connection, side.repo_id)
        closed[side.name] |= _closed(connection, side)
    for side in handover.recorded if any(closed.values()) else ():
        opened[side.name] |= _opened(connection, side)
    linked = set[int]()
    for old, new in handovers(closed, opened):
        earlier, later = closed[old.repo][old.finding], opened[new.repo][new.finding]
        # Of two faults that have become one, the second stays closed.
        if later.id not in linked:
            _share_opening(connection, earlier, later, keeps_id=earlier.id not in linked)
            linked |= {earlier.id, later.id}
    if handover.is_complete:
        connection.execute(update(evaluations).filter_by(handover=handover.number).values(handover=None))


def _closed(connection: Connection, side: _Side) -> dict[Finding, Row]:
    """Of several that become one, the first keeps its id, so one that was handed over before comes first."""
    ended = select(violations).filter_by(repo_id=side.repo_id, closed_seq=side.seq, is_handed_over=False)
    rows = connection.execute(ended.where(violations.c.closed_reason != Reason.FIXED)).all()
    return {Finding.from_json(row.finding): row for row in sorted(rows, key=lambda row: (not row.first_id, row.id))}


def _opened(connection: Connection, side: _Side) -> dict[Finding, Row]:
    """Each is keyed by its finding of that time. A force push may have opened it at any commit that it brought."""
    earlier = select(evaluations.c.seq).where(evaluations.c.repo_id == side.repo_id, evaluations.c.seq < side.seq)
    earlier = earlier.where(evaluations.c.cause != Trigger.REWRITE_STEP).order_by(evaluations.c.seq.desc())
    is_new = violations.c.opened_seq.between((connection.scalar(earlier.limit(1)) or 0) + 1, side.seq)
    then = (versions.c.from_seq <= side.seq) & (versions.c.to_seq.is_(None) | (versions.c.to_seq > side.seq))
    begun = select(violations, versions.c.finding.label("finding_then")).join(versions).where(then, is_new)
    rows = connection.execute(begun.where(violations.c.repo_id == side.repo_id, violations.c.origin_id.is_(None)))
    return {Finding.from_json(row.finding_then): row for row in rows}


def _share_opening(connection: Connection, earlier: Row, later: Row, keeps_id: bool) -> None:
    """What has come of the later row meanwhile, by a split or another handover, takes the opening too."""
    ViolationWriter(connection, earlier.repo_id).mark_handed_over(earlier.id)
    due = [(later, earlier.id, (earlier.first_id or earlier.id) if keeps_id else None)]
    while due:
        row, origin_id, first_id = due.pop()
        lock_repo(connection, row.repo_id)
        ViolationWriter(connection, row.repo_id).take_opening(row.id, origin_id, first_id)
        for heir in connection.execute(select(violations).filter_by(origin_id=row.id)).all():
            due.append((heir, row.id, heir.first_id and (first_id or heir.first_id)))
