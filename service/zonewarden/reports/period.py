"""Evidence for a period: the opening balance, each change with its reason, and the closing balance.

Days are in UTC, and a change has its commit's time, as in every answer about the past.
"""

from collections import Counter, defaultdict
from datetime import date, datetime, timedelta
from typing import Annotated, Any, Literal, NamedTuple

from sqlalchemy import Connection, Text, case, cast, func, select

from zonewarden.config.waivers import Waiver
from zonewarden.core.finding import Severity
from zonewarden.core.records import Layout
from zonewarden.history.queries.counts import as_counts, levels_by, open_groups
from zonewarden.history.queries.filters import FilterError, RepoFilter, day_parameter
from zonewarden.history.queries.incomplete import incomplete_repos
from zonewarden.history.queries.records import Counts, Incomplete, TrendDay
from zonewarden.history.queries.repos import named
from zonewarden.history.queries.trend import trend
from zonewarden.history.queries.view import View, view_of, view_of_repos
from zonewarden.history.queries.waiver_matches import read_waivers
from zonewarden.history.times import day_end, day_start
from zonewarden.store.columns import UtcTime, now
from zonewarden.store.states import BACKLOG, Reason
from zonewarden.store.tables import (
    HAS_EVENT,
    engines,
    evaluations,
    policies,
    repos,
    violation_id,
    violations,
    waiver_sets,
)
from zonewarden.store.tables import violation_versions as versions

_HANDED_OVER = "handed-over"
FirstDay = Annotated[date, day_parameter("The period's first day, in UTC.")]
LastDay = Annotated[date, day_parameter("The period's last day, in UTC.")]


class Change(NamedTuple):
    """One violation's opening or closing. It holds nothing that a later commit can alter."""

    id: int
    repo: str
    time: datetime
    reason: Annotated[str, "An event's reason, or `split`, `handed-over` or `untracked`."]
    commit: str | None
    commit_repo: Annotated[str | None, "The repository of the commit, if it is another."]
    author: str | None
    rule: str
    severity: Severity
    message: str
    path: str
    line: int
    cluster: str | None


class PeriodWaiver(NamedTuple):
    repo: str
    waiver: Annotated[Waiver, Layout.INLINE]
    first_day: Annotated[date, "The first day of the period on which it was in force."]
    last_day: date
    adopted_at: Annotated[datetime | None, "When its central policy was adopted, if that was after its first day."]


class PolicyChange(NamedTuple):
    time: datetime
    kind: Literal["central-policy", "rules", "effect"]
    description: str


class DayCoverage(NamedTuple):
    date: date
    repos: int
    not_fully_checked: list[Incomplete]


class PeriodReport(NamedTuple):
    since: date
    until: date
    scope: Annotated[str | None, "The repository, team or owner that it is about."]
    is_over: Annotated[bool, "False while the last day has not ended."]
    waiting_for: Annotated[list[str], "The repositories that are still to be polled or evaluated up to its end."]
    stored_at: Annotated[datetime | None, "From then on it never changes. Null if it is not the stored report."]
    opening: Counts
    opened: list[Change]
    closed: list[Change]
    closing: Annotated[Counts, "Its `open` is that of `opening`, plus `opened`, minus `closed`."]
    waivers: list[PeriodWaiver]
    policy_changes: list[PolicyChange]
    coverage: list[DayCoverage]
    trend: list[TrendDay]

    @property
    def is_complete(self) -> bool:
        return self.is_over and not self.waiting_for and any(day.repos for day in self.coverage)


def period_report(connection: Connection, since: FirstDay, until: LastDay, scope: RepoFilter) -> PeriodReport:
    if until > now().date():
        raise FilterError("until", f"{until} is in the future")
    later = _later_repos(connection, day_end(until))
    days = trend(connection, scope, since, until, unmentioned=later)
    eve, end = day_start(since) - timedelta.resolution, day_end(until)
    # A tip's findings have no events to balance them, so a history that is being filled in counts as far as it goes.
    first, last = (view_of(connection, scope, at)._replace(provisional=frozenset()) for at in (eve, end))
    opened, closed = _opened(connection, first, eve, end), _closed(connection, first, last, eve, end)
    return PeriodReport(
        since=since,
        until=until,
        scope=scope.description,
        is_over=end < now(),
        waiting_for=_waiting_for(connection, scope, end),
        stored_at=None,
        opening=_balance(connection, first),
        opened=opened,
        closed=closed,
        closing=_balance(connection, last),
        waivers=_waivers(connection, first, eve, end),
        policy_changes=_policy_changes(connection, opened, closed, eve, end),
        coverage=[_coverage(connection, scope, day.date, later) for day in days],
        trend=days,
    )


def _later_repos(connection: Connection, end: datetime) -> dict[int, str]:
    """A repository that was first tracked after the period, and has no commit up to its end, must not change it."""
    has_begun = select(evaluations).where(evaluations.c.repo_id == repos.c.id, evaluations.c.time <= end).exists()
    later = connection.execute(select(repos.c.id, repos.c.name).where(repos.c.added_at > end, ~has_begun))
    return {row.id: row.name for row in later}


def _waiting_for(connection: Connection, scope: RepoFilter, end: datetime) -> list[str]:
    """A failing repository may never catch up, so it is not waited for."""
    unrecorded = evaluations.c.state.in_(BACKLOG) & (evaluations.c.time <= end)
    has_backlog = repos.c.id.in_(select(evaluations.c.repo_id).where(unrecorded))
    is_behind = has_backlog | repos.c.polled_at.is_(None) | (repos.c.polled_at <= end)
    is_working = repos.c.removed_at.is_(None) & repos.c.poll_error.is_(None) & repos.c.work_error.is_(None)
    return sorted(connection.scalars(select(repos.c.name).where(named(scope), is_working, is_behind)))


def _balance(connection: Connection, view: View) -> Counts:
    return as_counts(levels_by(open_groups(connection, view), lambda _: None)[None])


def _opened(connection: Connection, view: View, eve: datetime, end: datetime) -> list[Change]:
    """A violation enters the balance with its first version, which is after its opening if it was split or moved."""
    earlier = versions.alias()
    has_earlier = select(earlier).where(
        earlier.c.violation_id == violations.c.id, earlier.c.from_seq < versions.c.from_seq
    )
    rows = connection.execute(
        select(violation_id.label("id"), repos.c.name, *versions.c["from_time", "from_seq", "finding"])
        .add_columns(case((HAS_EVENT["opened"], "split"), else_=_HANDED_OVER).label("why_later"))
        .add_columns(*violations.c["opened_seq", "opened_reason", "opened_commit", "opened_repo", "opened_author"])
        .select_from(violations.join(versions).join(repos, repos.c.id == violations.c.repo_id))
        .where(view.has(violations), versions.c.from_time > eve, versions.c.from_time <= end, ~has_earlier.exists())
        .where(repos.c.removed_at.is_(None) | (versions.c.from_time <= repos.c.removed_at))
    )
    causes = ((row, row[-4:] if row.from_seq <= row.opened_seq else (row.why_later, None, None, None)) for row in rows)
    return sorted((_change(row, row.from_time, *cause) for row, cause in causes), key=_in_order)


def _closed(connection: Connection, first: View, last: View, eve: datetime, end: datetime) -> list[Change]:
    closed_time, removed_at = violations.c.closed_time, repos.c.removed_at
    reason = case((HAS_EVENT["closed"], violations.c.closed_reason), else_=_HANDED_OVER)
    rows = select(violation_id.label("id"), *violations.c["finding", "closed_time"], *repos.c["name", "removed_at"])
    rows = rows.add_columns(reason, *violations.c["closed_commit", "closed_repo", "closed_author"]).join(repos)
    rows = rows.where(first.has(violations))
    left = ~last.covers(repos.c.id) & (violations.c.opened_time <= removed_at)
    left &= closed_time.is_(None) | (closed_time > removed_at)
    ended = rows.where(closed_time > eve, closed_time <= end, last.covers(repos.c.id) | (closed_time <= removed_at))
    changes = [_change(row, row.closed_time, *row[-4:]) for row in connection.execute(ended)]
    for row in connection.execute(rows.where(left)):
        changes.append(_change(row, row.removed_at, "untracked", None, None, None))
    return sorted(changes, key=_in_order)


def _change(row: Any, time: datetime, reason: str, commit: str | None, repo: str | None, author: str | None) -> Change:
    # Building the whole finding would take longer than all else that is done for the row.
    found = row.finding
    what = found["rule"], Severity(found["severity"]), found["message"], found["path"], found["line"], found["cluster"]
    return Change(row.id, row.name, time, reason, commit, repo, None if reason == Reason.BASELINE else author, *what)


def _in_order(change: Change) -> tuple[datetime, int]:
    return change.time, change.id


def _waivers(connection: Connection, view: View, eve: datetime, end: datetime) -> list[PeriodWaiver]:
    sets, found = waiver_sets.c, defaultdict[tuple[str, Waiver], list[PeriodWaiver]](list)
    replaced = func.lead(sets.from_time, type_=UtcTime).over(partition_by=sets.repo_id, order_by=sets.from_seq)
    evaluation = (evaluations.c.repo_id == sets.repo_id) & (evaluations.c.seq == sets.from_seq)
    stored = select(repos.c.name, sets.from_time, replaced, cast(sets.waivers, Text), *policies.c["name", "adopted_at"])
    stored = stored.select_from(waiver_sets.join(repos).outerjoin(evaluations, evaluation))
    stored = stored.outerjoin(policies, policies.c.id == evaluations.c.policy_id).where(view.covers(sets.repo_id))
    for repo, since, until, text, policy, adopted_at in connection.execute(stored.order_by(sets.from_seq)):
        start, stop = max(since, eve + timedelta.resolution), min(until or end, end)
        for waiver in read_waivers(text).waivers if start < stop else ():
            if waiver.is_active(start.date()):
                # A waiver stays the same one when its line shifts.
                days = start.date(), min(stop.date(), waiver.expires)
                # A history is filled in under the central policy of the day on which it is tracked.
                is_late = policy and waiver.origin_file == policy and adopted_at.date() > days[0]
                span = PeriodWaiver(repo, waiver, *days, adopted_at if is_late else None)
                _extend(found[repo, waiver._replace(origin="")], span)
    return sorted((entry for spans in found.values() for entry in spans), key=lambda w: (w.repo, w.first_day, str(w)))


def _extend(spans: list[PeriodWaiver], span: PeriodWaiver) -> None:
    if spans and span.first_day <= spans[-1].last_day:
        earlier = spans.pop()
        span = span._replace(first_day=earlier.first_day, adopted_at=earlier.adopted_at)
    spans.append(span)


def _policy_changes(
    connection: Connection, opened: list[Change], closed: list[Change], eve: datetime, end: datetime
) -> list[PolicyChange]:
    adopted = select(policies.c.adopted_at, policies.c.name).where(policies.c.adopted_at.between(eve, end))
    seen = select(engines.c.first_seen_at, engines.c.version).where(engines.c.first_seen_at.between(eve, end))
    changes = [
        *(PolicyChange(time, "central-policy", f"{name} was adopted") for time, name in connection.execute(adopted)),
        *(PolicyChange(time, "rules", f"version {name[:12]} first ran") for time, name in connection.execute(seen)),
    ]
    effects: defaultdict[tuple[datetime, str, str], Counter[str]] = defaultdict(Counter)
    for event, listed in (("opened", opened), ("closed", closed)):
        for change in listed:
            if change.reason == Reason.POLICY_CHANGED:
                effects[change.time, change.repo, change.commit or ""][event] += 1
    for (time, repo, commit), counts in effects.items():
        text = f"in {repo} at {commit[:10]}, a change of policy opened {counts['opened']} and closed {counts['closed']}"
        changes.append(PolicyChange(time, "effect", text))
    return sorted(changes)


def _coverage(connection: Connection, scope: RepoFilter, day: date, later: dict[int, str]) -> DayCoverage:
    view, left_out = view_of_repos(connection, scope, day_end(day)), set(later.values())
    tracked = set(connection.scalars(select(repos.c.name).where(view.covers(repos.c.id)))) - left_out
    incomplete = [entry for entry in incomplete_repos(connection, scope, day_end(day)) if entry.repo in tracked]
    return DayCoverage(day, len(tracked), incomplete)
