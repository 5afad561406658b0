"""What a report says."""

from collections.abc import Iterator, Mapping
from datetime import date, datetime, timedelta
from heapq import nsmallest
from itertools import islice
from typing import Annotated, NamedTuple

from sqlalchemy import Connection, select

from zonewarden.core.finding import Json, Severity
from zonewarden.core.records import Layout
from zonewarden.history.queries.clusters import list_reservations
from zonewarden.history.queries.filters import EVERYTHING, RepoFilter, ViolationFilter
from zonewarden.history.queries.records import (
    Incomplete,
    NamedCounts,
    TimeToClose,
    TrendDay,
    Violation,
    WaiverStatus,
    public_json,
)
from zonewarden.history.queries.repos import among
from zonewarden.history.queries.summary import summarise
from zonewarden.history.queries.trend import trend
from zonewarden.history.queries.view import View, view_of
from zonewarden.history.queries.violation_rows import stored_violations
from zonewarden.history.queries.violations import all_violations
from zonewarden.history.queries.waivers import list_waivers
from zonewarden.history.times import parse_time
from zonewarden.placement.reservation_report import ReservationItem
from zonewarden.reports.settings import ONE_DAY, Schedule
from zonewarden.store.tables import HAS_EVENT, evaluations, reports, repos, violations

TREND_DAYS = 30
_ENDING_WITHIN = timedelta(days=30)
# A report is one stored document. Its totals count everything, but its lists keep only the most severe.
MOST_CHANGES = 10_000
MOST_OPEN = 1_000

# A mark is the number of a repository's evaluation. The repository's id is text, because marks are stored as JSON.
Marks = Mapping[str, int]


class Position(NamedTuple):
    """How far the histories had been recorded at some time."""

    time: datetime
    marks: Marks


class Report(NamedTuple):
    date: date
    scope: Annotated[str | None, "The repository, team or owner that it is about.", Layout.OPTIONAL]
    timezone: str
    made_at: datetime
    since: datetime
    until: datetime
    checked_at: Annotated[datetime | None, "The time of `not_fully_checked`; else `made_at`.", Layout.OPTIONAL]
    totals: dict[str, int]
    not_fully_checked: list[Incomplete]
    opened: list[Violation]
    closed: list[Violation]
    open: list[Violation]
    by_team: list[NamedCounts]
    by_repo: list[NamedCounts]
    by_cluster: list[NamedCounts]
    by_rule: list[NamedCounts]
    time_to_close: TimeToClose
    waivers: list[WaiverStatus]
    trend: list[TrendDay]
    reservations: Annotated[list[ReservationItem] | None, "Those that end within 30 days.", Layout.OPTIONAL]


def build_report(
    connection: Connection, schedule: Schedule, day: date, now: datetime, scope: RepoFilter = EVERYTHING
) -> tuple[Json, Position]:
    """Returns the JSON of a day's report, and where it ends.

    It ends where the day's stored report does. Without one it ends now, unless a later report is due.
    """
    start, end = _previous_end(connection, schedule, day), _stored_end(connection, day)
    is_current = end is None and day >= schedule.latest_due(now)
    if end is None:
        until = now if is_current else schedule.due(day)
        reached = {repo: max(seq, start.marks.get(repo, 0)) for repo, seq in _marks_at(connection, until).items()}
        end = Position(until, {**start.marks, **reached})
    until, at = end.time, None if is_current else end.time
    view = View(None) if scope == EVERYTHING else view_of(connection, scope, start.time)
    opened, all_opened = _changes(connection, view, "opened", start, end)
    closed, all_closed = _changes(connection, view, "closed", start, end)
    summary, waivers = summarise(connection, scope, at), list_waivers(connection, scope, owner=scope.owner)
    repo_counts = {"repos": summary.repos, "not_fully_checked": len(summary.incomplete)}
    report = Report(
        date=day,
        scope=scope.description,
        timezone=schedule.zone.key,
        made_at=now,
        since=start.time,
        until=until,
        checked_at=until,
        totals=repo_counts | summary.total._asdict() | {"opened": all_opened, "closed": all_closed},
        not_fully_checked=summary.incomplete,
        opened=opened,
        closed=closed,
        open=list(islice(_open_worst_first(connection, scope, at), MOST_OPEN)),
        **{name: getattr(summary, name) for name in ("by_team", "by_repo", "by_cluster", "by_rule", "time_to_close")},
        waivers=[w for w in waivers if w.status != "active" or not w.matches],
        trend=trend(connection, scope, day - timedelta(days=TREND_DAYS - 1), day, schedule.zone),
        reservations=[item for item in list_reservations(connection, scope).items if ends_soon(item, until)],
    )
    return public_json(report), end


def ends_soon(reservation: ReservationItem, time: datetime) -> bool:
    ends = parse_time(reservation.ends or "")
    return ends is not None and time <= ends <= time + _ENDING_WITHIN


def _stored_end(connection: Connection, day: date) -> Position | None:
    made = select(reports.c.covers_until, reports.c.marks).where(reports.c.made_at.is_not(None), reports.c.day == day)
    return Position(*row) if (row := connection.execute(made).first()) else None


def _previous_end(connection: Connection, schedule: Schedule, day: date) -> Position:
    """Finds where the report of the day before ended, or would have."""
    due = schedule.due(day - ONE_DAY)
    return _stored_end(connection, day - ONE_DAY) or Position(due, _marks_at(connection, due))


def _marks_at(connection: Connection, moment: datetime) -> Marks:
    """Finds how far each history had been recorded. What this snapshot cannot see is left for the next report."""
    last = (
        select(evaluations.c.seq)
        .where(evaluations.c.repo_id == repos.c.id, evaluations.c.seq <= repos.c.folded_seq)
        .where(evaluations.c.recorded_at <= moment)
        .order_by(evaluations.c.seq.desc())
        .limit(1)
    )
    return {str(repo): seq for repo, seq in connection.execute(select(repos.c.id, last.scalar_subquery())) if seq}


def _changes(
    connection: Connection, view: View, event: str, start: Position, end: Position
) -> tuple[list[Violation], int]:
    """Returns the most severe violations that `opened` or `closed` between the two, and the number of all."""
    seq, recorded_at = violations.c[f"{event}_seq"], violations.c[f"{event}_recorded_at"]
    rows = select(violations.c.id, violations.c.repo_id, violations.c.severity, seq)
    rows = rows.where(view.has(violations), HAS_EVENT[event])
    # A commit that is retried adds to a part of the history that was already passed.
    found = set(connection.execute(rows.where(recorded_at > start.time, recorded_at <= end.time)))
    found = {row for row in found if row[-1] <= start.marks.get(str(row.repo_id), 0)}
    for repo, last in end.marks.items():
        if (passed := start.marks.get(repo, 0)) < last:
            found.update(connection.execute(rows.where(violations.c.repo_id == int(repo), seq > passed, seq <= last)))
    worst = nsmallest(MOST_CHANGES, found, lambda row: (-Severity(row.severity).rank, row.id))
    items = stored_violations(connection, View(None), among(violations.c.id, [row.id for row in worst])).values()
    return sorted(items, key=lambda v: (v.finding.waived, -v.finding.severity.rank, v.repo)), len(found)


def _open_worst_first(connection: Connection, scope: RepoFilter, at: datetime | None) -> Iterator[Violation]:
    for severity in Severity:
        yield from all_violations(connection, ViolationFilter(*scope, at=at, severity=severity, waived=False))
