"""Reads rows of violations as records, with their waivers applied."""

from collections.abc import Sequence
from datetime import date
from functools import cache, partial

from sqlalchemy import Connection, select

from zonewarden.config.waivers import WaiverIndex
from zonewarden.core.finding import Finding
from zonewarden.history.queries.owners import Owners
from zonewarden.history.queries.records import Event, Violation
from zonewarden.history.queries.repos import Condition, among
from zonewarden.history.queries.view import View
from zonewarden.history.queries.waiver_matches import waiver_set, waiver_set_at_closing, waivers_in
from zonewarden.store.columns import Row
from zonewarden.store.states import Reason
from zonewarden.store.tables import HAS_EVENT, repos, violations

_EVENTS = [f"{event}_{part}" for event in ("opened", "closed") for part in Event._fields]


def rows_of(id: int) -> Condition:
    """Selects a violation's rows. It has several if it was handed over."""
    return (violations.c.id == id) | (violations.c.first_id == id)


def stored_violations(connection: Connection, view: View, which: Condition) -> dict[int, Violation]:
    """Returns violations by the ids of their rows, in that order. One that was handed over is followed to its end."""
    rows = connection.execute(
        select(*violations.c[("id", "repo_id", "first_id", "is_handed_over", *_EVENTS)], repos.c.name, repos.c.team)
        .add_columns(*(view.as_then(name).label(name) for name in ("finding", "unverified")))
        .add_columns(waiver_set_at_closing().label("waivers_seq"))
        .select_from(violations.join(repos))
        .where(which)
    ).all()
    in_view, at_closing, found = _waivers_for(connection, view, rows), cache(partial(waiver_set, connection)), {}
    owners, ends = Owners(connection), _ends(connection, rows)
    for row in sorted(rows, key=lambda row: row.id):
        id, opened, closed = row.first_id or row.id, _event(row, "opened"), _event(row, "closed")
        if closed and view.period is None:
            violation = _violation(row, owners, at_closing(row.repo_id, row.waivers_seq), closed.time.date())
        else:
            violation = _violation(row, owners, in_view.get(row.repo_id), view.day)
        end = ends.get(id)
        closed = end.closed if end else closed
        violation = violation._replace(id=id, unverified=row.unverified, opened=opened)
        violation = violation._replace(state="closed", closed=closed) if closed else violation
        found[row.id] = end if end and view.period is None else violation
    return found


def _ends(connection: Connection, rows: Sequence[Row]) -> dict[int | None, Violation]:
    """Returns by id what has become of those that were handed over."""
    ids = {row.first_id or row.id for row in rows if row.is_handed_over}
    last_rows = among(violations.c.first_id, ids) & HAS_EVENT["closed"]
    return {end.id: end for end in stored_violations(connection, View(None), last_rows).values()} if ids else {}


def tip_violations(connection: Connection, view: View, rows: Sequence[Row]) -> list[Violation]:
    """Returns rows of `tip_findings` as open violations that have no history yet."""
    waivers, owners = _waivers_for(connection, view, rows), Owners(connection)
    return [_violation(row, owners, waivers.get(row.repo_id), view.day) for row in rows]


def _waivers_for(connection: Connection, view: View, rows: Sequence[Row]) -> dict[int, WaiverIndex]:
    theirs = frozenset(row.repo_id for row in rows)
    return waivers_in(connection, view._replace(repo_ids=theirs, provisional=view.provisional & theirs))


def _violation(row: Row, owners: Owners, waivers: WaiverIndex | None, day: date) -> Violation:
    finding = Finding.from_json(row.finding)
    waiver = waivers.covering(finding, day) if waivers else None
    finding = finding._replace(waived=waiver is not None)
    theirs = owners.of_finding(row.name, finding)
    return Violation(None, row.name, row.team, theirs, "open", False, finding, waiver, None, None)


def _event(row: Row, event: str) -> Event | None:
    commit, time, author, reason, repo = (getattr(row, f"{event}_{part}") for part in Event._fields)
    return Event(commit, time, author, Reason(reason), repo or row.name) if time else None
