"""What a report says."""

from collections.abc import Iterator, Mapping
from datetime import date, datetime, timedelta
from heapq import nsmallest
from itertools import islice
from typing import NamedTuple

from sqlalchemy import Connection, select

from zonewarden.core.finding import Json, Severity
from zonewarden.history.filters import Scope, ViolationFilter
from zonewarden.history.health import repo_health
from zonewarden.history.summary import summarise
from zonewarden.history.times import stamp
from zonewarden.history.trend import trend
from zonewarden.history.violations import all_violations, changed_between
from zonewarden.history.waiver_status import list_waivers
from zonewarden.reports.schedule import ONE_DAY, Schedule
from zonewarden.store.tables import evaluations, reports, repos

TREND_DAYS = 30
# A report is one stored document. Its totals are always whole; past these, its lists keep the most severe.
MOST_CHANGES = 10_000
MOST_OPEN = 1_000

# By repository id, as text because it is stored as JSON: the number of an evaluation.
Marks = Mapping[str, int]


class Draft(NamedTuple):
    content: Json
    covers_until: datetime
    marks: Marks


def draft_report(connection: Connection, schedule: Schedule, day: date, now: datetime) -> Draft:
    """The report for `day`: up to now if no later one is due, and otherwise up to the time when it was due."""
    current = day >= schedule.latest_due(now)
    until = now if current else schedule.due(day)
    since, earlier_marks = _previous_end(connection, schedule, day)
    marks = {**earlier_marks}
    for repo, seq in _marks_at(connection, until).items():
        marks[repo] = max(seq, marks.get(repo, 0))
    opened, closed, totals = _changes(connection, earlier_marks, marks)
    at = None if current else until
    summary, health = summarise(connection, Scope(), at), repo_health(connection, Scope())
    attention = [
        {name: repo[name] for name in ("name", "team", "status", "reasons", "last_poll")}
        for repo in health
        if repo["status"] != "ok"
    ]
    content = {
        "date": day.isoformat(),
        "timezone": schedule.zone.key,
        "made_at": stamp(now),
        "since": stamp(since),
        "until": stamp(until),
        "totals": {"repos": len(health), "not_fully_checked": len(attention), **summary["total"], **totals},
        "not_fully_checked": attention,
        "opened": opened,
        "closed": closed,
        "open": list(islice(_open_worst_first(connection, at), MOST_OPEN)),
        **{name: summary[name] for name in ("by_team", "by_repo", "by_cluster", "by_rule", "time_to_close")},
        "waivers": [w for w in list_waivers(connection, Scope()) if w["status"] != "active" or not w["matches"]],
        "trend": trend(connection, Scope(), day - timedelta(days=TREND_DAYS - 1), day, schedule.zone),
    }
    return Draft(content, until, marks)


def _previous_end(connection: Connection, schedule: Schedule, day: date) -> tuple[datetime, Marks]:
    """Where the report of the day before ended, or would have."""
    made = select(reports.c.covers_until, reports.c.marks).where(reports.c.made_at.is_not(None))
    if previous := connection.execute(made.where(reports.c.day == day - ONE_DAY)).first():
        return previous.covers_until, previous.marks
    due = schedule.due(day - ONE_DAY)
    return due, _marks_at(connection, due)


def _marks_at(connection: Connection, moment: datetime) -> Marks:
    """How far each history had been recorded. What this snapshot cannot see yet is left for the next report."""
    last = (
        select(evaluations.c.seq)
        .where(evaluations.c.repo_id == repos.c.id, evaluations.c.seq <= repos.c.folded_seq)
        .where(evaluations.c.recorded_at <= moment)
        .order_by(evaluations.c.seq.desc())
        .limit(1)
    )
    return {str(repo): seq for repo, seq in connection.execute(select(repos.c.id, last.scalar_subquery())) if seq}


def _changes(connection: Connection, after: Marks, upto: Marks) -> tuple[list[Json], list[Json], Json]:
    kept: dict[str, list[Json]] = {"opened": [], "closed": []}
    totals = dict.fromkeys(kept, 0)
    for repo, name in connection.execute(select(repos.c.id, repos.c.name)).all():
        first, last = after.get(str(repo), 0), upto.get(str(repo), 0)
        if first < last:
            for change, items in zip(kept, changed_between(connection, name, first, last), strict=True):
                totals[change] += len(items)
                kept[change] += items
                if len(kept[change]) > 2 * MOST_CHANGES:
                    kept[change] = _worst(kept[change])
    return _worst(kept["opened"]), _worst(kept["closed"]), totals


def _worst(items: list[Json]) -> list[Json]:
    return nsmallest(MOST_CHANGES, items, lambda v: (v["waived"], -Severity(v["severity"]).rank, v["repo"], v["id"]))


def _open_worst_first(connection: Connection, at: datetime | None) -> Iterator[Json]:
    for severity in Severity:
        yield from all_violations(connection, ViolationFilter(at=at, severity=severity, waived=False))
