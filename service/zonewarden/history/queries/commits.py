"""What happened at each commit of a repository, and at each step of one violation."""

from collections import defaultdict
from datetime import datetime
from itertools import pairwise, zip_longest
from typing import NamedTuple

from sqlalchemy import Connection, select, true

from zonewarden.history.queries.filters import PAGE_SIZE, Cursor, Limit, RepoName
from zonewarden.history.queries.paging import page, read_cursor
from zonewarden.history.queries.records import Commit, Page
from zonewarden.history.queries.repos import find_repo
from zonewarden.history.queries.violation_rows import rows_of
from zonewarden.store.columns import Row
from zonewarden.store.states import BACKLOG, Reason, Trigger
from zonewarden.store.tables import HAS_EVENT, evaluations, exact_cause, repos, violation_id, violations
from zonewarden.store.tables import violation_versions as versions

_SHOWN = ("seq", "commit", "time", "author", "subject", "state", "error", "dropped", "by_repo", "by_commit")
_MOST_STEPS = 30


class TimelineEntry(NamedTuple):
    what: str
    commit: str
    time: datetime
    # The author is None where no commit was the cause.
    author: str | None
    subject: str | None
    # This names the repository of the commit, if it is another.
    repo: str | None


class Timeline(NamedTuple):
    events: list[TimelineEntry]
    # The repository's address, and a commit at which the violation's line numbers hold.
    source: str
    located_at: str


def commits_page(
    connection: Connection, repo: RepoName, limit: Limit = PAGE_SIZE, cursor: Cursor = None
) -> Page[Commit]:
    """Lists each commit's state and what it opened and closed, newest first. One evaluated twice is listed twice."""
    repo_id, after = find_repo(connection, repo).id, read_cursor(cursor, int)
    rows = connection.execute(
        select(*evaluations.c[_SHOWN], exact_cause)
        .where(evaluations.c.repo_id == repo_id, evaluations.c.seq < after[0] if after else true())
        .order_by(evaluations.c.seq.desc())
        .limit(limit + 1)
    ).all()
    changes: dict[tuple[str, int], list[int]] = defaultdict(list)
    for event in ("opened", "closed") if rows else ():
        at = violations.c[f"{event}_seq"]
        theirs = select(at, violation_id).where(
            violations.c.repo_id == repo_id, at.between(rows[-1].seq, rows[0].seq), HAS_EVENT[event]
        )
        for seq, number in connection.execute(theirs.order_by(violation_id)):
            changes[event, seq].append(number)
    keyed = (((row.seq,), _commit(row, repo, changes["opened", row.seq], changes["closed", row.seq])) for row in rows)
    return page(keyed, limit)


def _commit(row: Row, repo: str, opened: list[int], closed: list[int]) -> Commit:
    stored = {name: getattr(row, name) for name in _SHOWN if name != "seq"}
    stored["cause"] = "rewrite" if row.cause == Trigger.REWRITE_STEP else row.cause
    stored["state"] = "pending" if row.state in BACKLOG else row.state
    return Commit(repo=repo, opened=opened, closed=closed, **stored)


def timeline(connection: Connection, number: int) -> Timeline:
    """Returns a stored violation's opening, its latest changes that matter to a reader, and its closing."""
    rows = _stays(connection, number)
    first, last, changes, seen = rows[0], rows[-1], list[TimelineEntry](), list[str]()

    def entry(what: str, row: Row, event: str) -> TimelineEntry:
        seq, commit, time, author, reason, repo = (
            getattr(row, f"{event}_{part}") for part in ("seq", "commit", "time", "author", "reason", "repo")
        )
        # The oldest evaluated commit only had the fault already, so its author did not bring it in.
        author = None if reason == Reason.BASELINE else author
        subject = connection.scalar(select(evaluations.c.subject).filter_by(repo_id=row.repo_id, seq=seq))
        return TimelineEntry(what.format(reason.replace("-", " ")), commit, time, author, subject, repo or row.name)

    for row, successor in zip_longest(rows, rows[1:]):
        at_start = (evaluations.c.repo_id == row.repo_id) & (evaluations.c.seq == versions.c.from_seq)
        steps = connection.execute(
            select(*versions.c["finding", "unverified"], *evaluations.c[_SHOWN], exact_cause)
            .select_from(versions.join(evaluations, at_start))
            .where(versions.c.violation_id == row.id)
            .order_by(versions.c.from_seq)
        ).all()
        changes += (_step(what, new, row.name) for old, new in pairwise(steps) if (what := _what_changed(old, new)))
        if successor:
            changes.append(entry("", row, "closed")._replace(what=f"Handed over from {row.name} to {successor.name}"))
        seen = [step.commit for step in steps if not step.unverified]
    events = [entry("Opened: {}", first, "opened"), *changes[-_MOST_STEPS:]]
    events += [entry("Closed: {}", last, "closed")] if last.closed_time else []
    events = [event._replace(repo=None) if event.repo == last.name else event for event in events]
    return Timeline(events, last.source, seen[-1] if seen else last.opened_commit)


def _stays(connection: Connection, number: int) -> list[Row]:
    """Returns a violation's rows in the order in which it was handed from repository to repository."""
    stored = select(violations, *repos.c["name", "source"]).join(repos)
    rows = connection.execute(stored.where(rows_of(number))).all()
    by_id, last = {row.id: row for row in rows}, min(rows, key=lambda row: row.is_handed_over)
    stays = [last]
    while earlier := by_id.get(stays[-1].origin_id):
        stays.append(earlier)
    return stays[::-1]


def _step(what: str, row: Row, repo: str) -> TimelineEntry:
    author = row.author if row.cause == Trigger.COMMIT else None
    return TimelineEntry(what, row.by_commit or row.commit, row.time, author, row.subject, row.by_repo or repo)


def _what_changed(before: Row, after: Row) -> str | None:
    if before.unverified != after.unverified:
        return "An input became unreadable" if after.unverified else "Verified again"
    if before.finding["severity"] != after.finding["severity"]:
        return f"Severity changed to {after.finding['severity']}"
    for old, new in ((before.finding, after.finding), (before.finding["resource"], after.finding["resource"])):
        if old and new and old["path"] != new["path"]:
            return f"Moved to {new['path']}"
    return "Changed, and still open" if before.finding["message"] != after.finding["message"] else None
