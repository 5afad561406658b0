"""Lists of violations, newest first. A page reads a few short ranges of an index, however much is stored."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from enum import IntEnum
from typing import Any

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    FromClause,
    Select,
    and_,
    func,
    literal,
    select,
    true,
    tuple_,
    union_all,
)

from zonewarden.config.waivers import Waiver
from zonewarden.core.spelling import near_miss
from zonewarden.history.queries.filters import (
    NONE,
    PAGE_SIZE,
    Cursor,
    FilterError,
    Limit,
    NotFoundError,
    RepoFilter,
    ViolationFilter,
    ViolationId,
    quoted,
)
from zonewarden.history.queries.incomplete import incomplete_repos
from zonewarden.history.queries.paging import Key, Keyed, bad_cursor, page, read_cursor
from zonewarden.history.queries.records import Page, Violation, ViolationPage
from zonewarden.history.queries.repos import Condition, among, cluster_ids, named
from zonewarden.history.queries.view import View, view_of
from zonewarden.history.queries.violation_rows import rows_of, stored_violations, tip_violations
from zonewarden.history.queries.waiver_matches import may_match, waivers_in
from zonewarden.store.columns import LONGEST, indexable, unindexed
from zonewarden.store.tables import HAS_EVENT, repos, tip_findings, violations

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_EVERY_TIME = range(*((datetime(year, 1, 1, tzinfo=UTC) - _EPOCH) // _MICROSECOND for year in (2, 9999)))
_LARGEST_BATCH = 1000
# The first of these filters usually selects the fewest violations, so its index is the best.
_RAREST_FIRST = ("namespace", "rule", "cluster", "severity")


class _Part(IntEnum):
    """A list starts with the findings of tips. The rest is in the order of opening or, if asked about, of closing."""

    TIPS = 0
    BY_OPENING = 1
    BY_LAST_CHANGE = 2


def list_violations(
    connection: Connection, wanted: ViolationFilter, limit: Limit = PAGE_SIZE, cursor: Cursor = None
) -> ViolationPage:
    """Lists violations newest first, as `zonewarden violations` prints them."""
    items, next_cursor = violations_page(connection, wanted, limit, cursor)
    incomplete = incomplete_repos(connection, wanted.scope, wanted.at) if wanted.at else None
    return ViolationPage(items, next_cursor, incomplete)


def violations_page(
    connection: Connection, wanted: ViolationFilter, limit: Limit = PAGE_SIZE, cursor: Cursor = None
) -> Page[Violation]:
    after = read_cursor(cursor, int, int, int)
    if cursor and after and (after[0] not in (_Part.TIPS, _order(wanted)) or after[1] not in _EVERY_TIME):
        raise bad_cursor(cursor)
    return page(_listed(connection, wanted, after, limit + 1), limit)


def all_violations(connection: Connection, wanted: ViolationFilter) -> Iterator[Violation]:
    """A bad filter is refused at once, before anything is printed."""
    return (item for _, item in _listed(connection, wanted, None, _LARGEST_BATCH))


def count_violations(connection: Connection, wanted: ViolationFilter, most: int) -> int | None:
    """Stops at `most`, so that it costs the same however much is stored. Returns None if SQL cannot decide a filter."""
    view = _view_for(connection, wanted)
    if wanted.waiver or (wanted.waived is not None and (wanted.at or view.uncounted_history)):
        return None
    heads = [_head(clock, within, None, most) for clock, within in _selected(connection, view, wanted)]
    found = len(connection.execute(union_all(*heads).limit(most)).all()) if heads else 0
    if _lists_tips(view, wanted):
        at_tips = select(func.count()).select_from(tip_findings)
        found += (
            connection.scalar(at_tips.where(view.at_tips(), *_filter_columns(connection, wanted, tip_findings))) or 0
        )
    return min(found, most)


def one_violation(connection: Connection, id: ViolationId) -> Violation:
    """Returns one violation, as it was last seen."""
    for item in stored_violations(connection, View(None), rows_of(id)).values():
        return item
    raise NotFoundError("id", f"there is no violation {id}")


def _listed(
    connection: Connection, wanted: ViolationFilter, after: Key | None, batch: int
) -> Iterator[Keyed[Violation]]:
    view = _view_for(connection, wanted)

    def entries() -> Iterator[Keyed[Violation]]:
        in_tips = after is None or after[0] == _Part.TIPS
        if in_tips:
            yield from _from_tips(connection, view, wanted, after, batch)
        yield from _from_history(connection, view, wanted, None if in_tips else after, batch)

    matches_waiver = _waiver_test(connection, view, wanted.waiver)
    return ((key, v) for key, v in entries() if wanted.waived in (None, v.finding.waived) and matches_waiver(v))


def _view_for(connection: Connection, wanted: ViolationFilter) -> View:
    if wanted.at and wanted.state == "closed":
        raise FilterError("state", "'closed' does not go with `at`, which lists what was open then")
    view = view_of(connection, wanted.scope, wanted.at)
    if wanted.includes_closed and not wanted.at:
        view = _with_removed_repos(connection, view, wanted.scope)
    _check_rule(connection, wanted.rule)
    return view


def _waiver_test(connection: Connection, view: View, origin: str | None) -> Callable[[Violation], bool]:
    if origin is None:
        return lambda _: True
    ids = dict(connection.execute(select(repos.c.name, repos.c.id)).all())
    waivers = waivers_in(connection, view)

    def matches(violation: Violation) -> bool:
        index = waivers.get(ids[violation.repo])
        matching = index.matching(violation.finding) if index else ()
        return any(_is_written_at(origin, waiver, violation.repo) for waiver in matching)

    return matches


def _is_written_at(origin: str | None, waiver: Waiver, repo: str) -> bool:
    """`REPO:PATH:LINE` names one repository's waiver, also where another has inherited it."""
    return origin in (waiver.origin, f"{waiver.inherited_from or repo}:{waiver.origin}")


def _with_removed_repos(connection: Connection, view: View, scope: RepoFilter) -> View:
    if scope == RepoFilter() or scope.repo is not None:
        return view._replace(removed=frozenset())
    return view._replace(repo_ids=frozenset(connection.scalars(select(repos.c.id).where(named(scope)))))


def _check_rule(connection: Connection, rule: str | None) -> None:
    """Any id may be a custom rule's, but one that nearly names a built-in rule and was never seen is a typo."""
    if rule is None:
        return
    for table in (violations, tip_findings):
        seen = select(table.c.rule).where(table.c.rule == indexable(rule)).order_by(table.c.rule)
        if connection.scalar(seen.limit(1)):
            return
    from zonewarden.rules.registry import all_rules  # It is slow to import, and seldom needed.

    if meant := near_miss(rule, all_rules()):
        raise NotFoundError("rule", f"there is no rule {quoted(rule)}; did you mean {meant}?")


def _lists_tips(view: View, wanted: ViolationFilter) -> bool:
    asks_when = wanted.opened_since or wanted.opened_until or wanted.changed_since
    return bool(view.provisional and wanted.includes_open and not asks_when)


def _from_tips(
    connection: Connection, view: View, wanted: ViolationFilter, after: Key | None, batch: int
) -> Iterator[Keyed[Violation]]:
    if not _lists_tips(view, wanted):
        return
    key = tip_findings.c.repo_id, tip_findings.c.position
    query = select(*key, tip_findings.c.finding, repos.c.name, repos.c.team).join(repos)
    query = query.where(view.at_tips(), *_filter_columns(connection, wanted, tip_findings))
    while True:
        later = tuple_(*key) > tuple_(*(literal(part, BigInteger) for part in after[1:])) if after else true()
        rows = connection.execute(query.where(later).order_by(*key).limit(batch)).all()
        for row, item in zip(rows, tip_violations(connection, view, rows), strict=True):
            after = (_Part.TIPS, row.repo_id, row.position)
            yield after, item
        if len(rows) < batch:
            return


def _from_history(
    connection: Connection, view: View, wanted: ViolationFilter, after: Key | None, batch: int
) -> Iterator[Keyed[Violation]]:
    ranges = _selected(connection, view, wanted)
    while ranges:
        heads = [_head(clock, within, after, batch) for clock, within in ranges]
        merged = union_all(*heads).subquery()
        keys = connection.execute(select(merged).order_by(merged.c.time.desc(), merged.c.id.desc()).limit(batch)).all()
        by_id = stored_violations(connection, view, among(violations.c.id, [key.id for key in keys]))
        for time, number in keys:
            after = (_order(wanted), (time - _EPOCH) // _MICROSECOND, number)
            yield after, by_id[number]
        if len(keys) < batch:
            return
        # Only the filters on waivers, which SQL cannot always decide, leave a page short.
        batch = max(batch, min(2 * batch, _LARGEST_BATCH))


def _selected(
    connection: Connection, view: View, wanted: ViolationFilter
) -> list[tuple[ColumnElement[Any], Condition]]:
    conditions = list(_bounds(wanted))
    if wanted.at:
        # The severity may have changed since.
        conditions += [
            *_filter_columns(connection, wanted._replace(severity=None), violations),
            view.had(wanted.severity),
        ]
    else:
        conditions += _filter_columns(connection, wanted, violations)
    if wanted.waiver:
        conditions.append(_may_match_waiver(connection, view, wanted))
    uses_labels = wanted.owner is not None or wanted.waived is not None or wanted.waiver
    return [
        (clock, and_(within, part.by_label(_waiver_label(part, wanted), true()), *conditions))
        for part in (view.split_by_labels() if uses_labels else [view])
        for clock, within in _ranges(part, wanted)
    ]


def _waiver_label(view: View, wanted: ViolationFilter) -> Condition:
    """For the present it decides `waived`. Otherwise it only spares `WaiverIndex` rows that it would refuse."""
    until = violations.c.waived_until
    if wanted.at:
        return until.is_not(None) if wanted.waived or wanted.waiver else true()
    # A closed violation's label says nothing of a waiver that came after it.
    has_matched = until.is_not(None) if wanted.waiver and not wanted.includes_closed else true()
    if wanted.waived is None:
        return has_matched
    return until >= view.day if wanted.waived else has_matched & (until.is_(None) | (until < view.day))


def _may_match_waiver(connection: Connection, view: View, wanted: ViolationFilter) -> Condition:
    in_force = ((repo, w) for repo, index in waivers_in(connection, view).items() for w in index.waivers)
    names = dict(connection.execute(select(repos.c.id, repos.c.name)).all())
    meant = ((repo, w) for repo, w in in_force if _is_written_at(wanted.waiver, w, names[repo]))
    # In the past its object may have had another name.
    return may_match((repo, w._replace(resource=None) if wanted.at else w) for repo, w in meant)


def _head(clock: ColumnElement[Any], where: Condition, after: Key | None, size: int) -> Select[Any]:
    """Selects the keys of one range's first rows after the cursor."""
    query = select(clock.label("time"), violations.c.id).where(where)
    if after:
        time = _EPOCH + after[1] * _MICROSECOND
        query = query.where(clock <= time, (clock < time) | (violations.c.id < after[2]))
    return select(query.order_by(clock.desc(), violations.c.id.desc()).limit(size).subquery())


def _order(wanted: ViolationFilter) -> _Part:
    return _Part.BY_LAST_CHANGE if wanted.is_about_closing and not wanted.at else _Part.BY_OPENING


def _ranges(view: View, wanted: ViolationFilter) -> list[tuple[ColumnElement[Any], Condition]]:
    """Returns each range of an index that holds part of the list, and the time by which it is sorted."""
    opened, closed = violations.c.opened_time, violations.c.closed_time
    since = wanted.changed_since
    opened_lately, closed_lately = (clock >= since if since else true() for clock in (opened, closed))
    if wanted.at:
        return [(opened, within & (opened_lately | closed_lately)) for within in view.open_ranges()]
    ranges: list[tuple[ColumnElement[Any], Condition]] = []
    if wanted.includes_open:
        ranges += [(opened, within & opened_lately) for within in view.open_ranges()]
    covered = view.has(violations) & HAS_EVENT["closed"]
    if wanted.includes_closed and _order(wanted) == _Part.BY_LAST_CHANGE:
        ranges.append((closed, covered & closed_lately))
    elif wanted.includes_closed:
        ranges += [(opened, covered & (violations.c.lifetime == lifetime)) for lifetime in LONGEST]
    return ranges


def _filter_columns(connection: Connection, wanted: ViolationFilter, table: FromClause) -> Iterator[Condition]:
    given = [name for name in _RAREST_FIRST if getattr(wanted, name) is not None]
    for name in given:
        column = table.c[name] if name == given[0] else unindexed(connection, table.c[name])
        value = str(getattr(wanted, name))
        values = cluster_ids(connection, value) if name == "cluster" else [indexable(value)]
        yield column.is_(None) if value == NONE else column.in_(values)


def _bounds(wanted: ViolationFilter) -> Iterator[Condition]:
    for clock, since, until in (
        (violations.c.opened_time, wanted.opened_since, wanted.opened_until),
        (violations.c.closed_time, wanted.closed_since, wanted.closed_until),
    ):
        if since:
            yield clock >= since
        if until:
            yield clock <= until
