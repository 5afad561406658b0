"""Makes one violation of two rows, where a change closed a fault in one repository and opened it in another.

Repositories are recorded side by side and in any order, so the rows are linked afterwards. Joining gives the
evaluations of such a change one `handover` number, which is taken off once they are linked.
"""

from collections import defaultdict
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, func, select, update

from zonewarden.core.finding import Finding, Reason, Trigger
from zonewarden.engine.diff import OpenViolation
from zonewarden.engine.handover import RepoFinding, handovers, may_be_handed_over
from zonewarden.history.write.advance import VERIFICATION, lock_joining, lock_repo
from zonewarden.history.write.writer import ViolationWriter
from zonewarden.store.columns import Row
from zonewarden.store.database import Database
from zonewarden.store.states import EvaluationState
from zonewarden.store.tables import evaluations, repos, violations
from zonewarden.store.tables import violation_versions as versions

_Rows = dict[Finding, Row]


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
    opened, closed, staying = (defaultdict[str, _Rows](dict) for _ in range(3))
    for side in handover.recorded:
        lock_repo(connection, side.repo_id)
        is_new = violations.c.opened_seq.between(_first_seq(connection, side), side.seq)
        opened[side.name] |= _open_then(connection, side, is_new & violations.c.origin_id.is_(None))
    rules = {finding.rule for rows in opened.values() for finding in rows}
    for side in handover.recorded if rules else ():
        closed[side.name] |= _closed(connection, side)
        is_older = (violations.c.opened_seq < _first_seq(connection, side)) & violations.c.rule.in_(rules)
        staying[side.name] |= _open_then(connection, side, is_older)
    still_open = {
        repo: [OpenViolation(finding, VERIFICATION[row.was_unverified]) for finding, row in rows.items()]
        for repo, rows in staying.items()
    }
    continued = set[RepoFinding]()
    for old, new in handovers(closed, still_open, opened, opened.keys()):
        ended = closed[old.repo].get(old.finding)
        earlier, later = ended or staying[old.repo][old.finding], opened[new.repo][new.finding]
        _share_opening(connection, earlier, later, keeps_id=bool(ended) and old not in continued)
        continued.add(old)
    if handover.is_complete:
        connection.execute(update(evaluations).filter_by(handover=handover.number).values(handover=None))


def _first_seq(connection: Connection, side: _Side) -> int:
    """A force push may have opened a violation at any commit that it brought."""
    earlier = select(evaluations.c.seq).where(evaluations.c.repo_id == side.repo_id, evaluations.c.seq < side.seq)
    earlier = earlier.where(evaluations.c.cause != Trigger.REWRITE_STEP).order_by(evaluations.c.seq.desc())
    return (connection.scalar(earlier.limit(1)) or 0) + 1


def _closed(connection: Connection, side: _Side) -> _Rows:
    """Of several that become one, the first keeps its id, so one that was handed over before comes first."""
    ended = select(violations).filter_by(repo_id=side.repo_id, closed_seq=side.seq, is_handed_over=False)
    rows = sorted(connection.execute(ended), key=lambda row: (not row.first_id, row.id))
    found = {Finding.from_json(row.finding): row for row in rows}
    return {finding: row for finding, row in found.items() if may_be_handed_over(finding, Reason(row.closed_reason))}


def _open_then(connection: Connection, side: _Side, which: ColumnElement[bool]) -> _Rows:
    then = (versions.c.from_seq <= side.seq) & (versions.c.to_seq.is_(None) | (versions.c.to_seq > side.seq))
    rows = select(*violations.c["id", "repo_id", "first_id"], versions.c.finding)
    rows = rows.add_columns(versions.c.unverified.label("was_unverified")).join(versions).where(then, which)
    rows = rows.where(*(table.c.repo_id == side.repo_id for table in (violations, versions)))
    return {Finding.from_json(row.finding): row for row in connection.execute(rows.order_by(violations.c.id))}


def _share_opening(connection: Connection, earlier: Row, later: Row, keeps_id: bool) -> None:
    """What has come of the later row meanwhile, by a split or another handover, takes the opening too."""
    if keeps_id:
        ViolationWriter(connection, earlier.repo_id).mark_handed_over(earlier.id, True)
    due = [(later, earlier.id, (earlier.first_id or earlier.id) if keeps_id else None)]
    while due:
        row, origin_id, first_id = due.pop()
        lock_repo(connection, row.repo_id)
        ViolationWriter(connection, row.repo_id).take_opening(row.id, origin_id, first_id)
        for heir in connection.execute(select(violations).filter_by(origin_id=row.id)).all():
            due.append((heir, row.id, heir.first_id and (first_id or heir.first_id)))


def take_back(connection: Connection, repo_id: int) -> None:
    """Before a repository is purged, each violation that ends there is made to end where it was last before."""
    ends = select(violations).where(violations.c.first_id.is_not(None), ~violations.c.is_handed_over)
    for end in connection.execute(ends.where(violations.c.repo_id == repo_id)).all():
        row: Row | None = end
        while row and row.repo_id == repo_id:
            row = connection.execute(select(violations).filter_by(id=row.origin_id)).first() if row.first_id else None
        if row and lock_repo(connection, row.repo_id):
            ViolationWriter(connection, row.repo_id).mark_handed_over(row.id, False)
