"""Which waivers exist, and which need somebody's attention."""

from collections import Counter
from collections.abc import Iterator
from datetime import date, timedelta
from typing import Annotated, Literal

from sqlalchemy import Connection, select

from zonewarden.config.waivers import Waiver
from zonewarden.core.errors import ConfigError
from zonewarden.history.policies import policy_in_force, stored_policy
from zonewarden.history.queries.filters import PAGE_SIZE, Cursor, Limit, Parameter, RepoFilter, choice_parameter
from zonewarden.history.queries.paging import page_of_groups
from zonewarden.history.queries.records import Page, WaiverStatus
from zonewarden.history.queries.repo_counter import RepoCounter
from zonewarden.history.queries.view import View, view_of
from zonewarden.history.queries.waiver_matches import waivers_in
from zonewarden.store.tables import countings, repos

# From any day of a month, this reaches the month's end.
EXPIRING_WITHIN = timedelta(days=31)

_STATUS_HELP = "expiring: within 31 days. unused: it matches no open violation."
AnyStatus = Annotated[str | None, choice_parameter(_STATUS_HELP, "active", "expiring", "expired", "unused")]
AnyOwner = Annotated[str | None, Parameter("Only this owner's waivers.")]
CENTRAL_UNREADABLE = "this version cannot read the stored central policy, so some of its waivers may be missing"


def list_waivers(
    connection: Connection, scope: RepoFilter, status: AnyStatus = None, owner: AnyOwner = None
) -> list[WaiverStatus]:
    """A waiver of the central policy is listed once, without a repository."""
    # Here `owner` is the waiver's own, and not that of a file.
    scope = scope._replace(owner=None)
    view = view_of(connection, scope)
    names = {row.id: (row.name, row.team) for row in connection.execute(select(*repos.c["id", "name", "team"]))}
    ids, central = {name: id for id, (name, _) in names.items()}, central_waivers(connection) or {}
    in_scope = view.among(names)
    view = _with_deployers(connection, view, {names[id][0] for id in in_scope})
    waivers = waivers_in(connection, view)

    def is_listed(repo: int, waiver: Waiver) -> bool:
        return (ids.get(waiver.inherited_from) if waiver.inherited_from else repo) in in_scope

    def entry(repo: int, waiver: Waiver) -> tuple[int | None, Waiver]:
        """What a waiver matches in the repositories that inherit it counts for the one that has written it."""
        if waiver.inherited_from:
            repo, waiver = ids[waiver.inherited_from], waiver._replace(inherited_from=None)
        is_own = waiver not in central and waiver.is_in_config_file
        return repo if is_own else None, waiver

    written = ((repo, w) for repo in in_scope & waivers.keys() for w in waivers[repo].waivers if not w.inherited_from)
    matches = Counter({entry(repo, w): 0 for repo, w in written})
    if scope == RepoFilter():
        # A central waiver may be for a repository that is not tracked.
        matches.update(dict.fromkeys(((None, waiver) for waiver in central), 0))
    for repo, numbers in _matches(connection, view):
        if repo in waivers:
            counted = zip(waivers[repo].waivers, numbers, strict=True)
            # Two waivers that are alike in everything are one entry. The first is the one that is not inherited.
            matches.update(dict(reversed([(entry(repo, w), n) for w, n in counted if n and is_listed(repo, w)])))
    items = [
        WaiverStatus(*names.get(repo, (None, None)), waiver, _status(waiver, view.day), number, central.get(waiver))
        for (repo, waiver), number in matches.items()
        if owner is None or owner.casefold() == waiver.owner.casefold()
    ]
    return sorted((item for item in items if _has_status(item, status)), key=_order)


def _with_deployers(connection: Connection, view: View, names: set[str]) -> View:
    """Adds the repositories that have violations in the files of these."""
    if view.repo_ids is None:
        return view
    deploying = connection.execute(select(*countings.c["repo_id", "sources"]).where(countings.c.sources.is_not(None)))
    added = {id for id, sources in deploying if not names.isdisjoint(sources)} - view.removed - view.repo_ids
    return view_of(connection, RepoFilter()).only(view.repo_ids | added) if added else view


def _matches(connection: Connection, view: View) -> Iterator[tuple[int, list[int]]]:
    """Yields for each repository how many open violations each of its waivers matches."""
    counted = view.without(view.uncounted_present).covers(countings.c.repo_id)
    yield from connection.execute(select(countings.c.repo_id, countings.c.matches).where(counted))
    for repo_id in view.uncounted_present:
        counter = RepoCounter(connection, repo_id)
        counter.count_present(repo_id in view.backfilling)
        yield repo_id, counter.waiver_matches


def waivers_page(
    connection: Connection,
    scope: RepoFilter,
    status: AnyStatus = None,
    owner: AnyOwner = None,
    limit: Limit = PAGE_SIZE,
    cursor: Cursor = None,
) -> Page[WaiverStatus]:
    """Lists the repositories' and the central policy's waivers, soonest expiry first."""
    items = list_waivers(connection, scope, status, owner)
    return page_of_groups(items, lambda item: f"{item.waiver.expires} {item.repo or ''}", limit, cursor)


def central_waivers(connection: Connection) -> dict[Waiver, str | None] | None:
    """Returns each with the pattern of the repositories that it is for, or None if the policy cannot be read."""
    try:
        policy = stored_policy(connection, policy_in_force(connection))
    except ConfigError:
        # Another version stored it. The repositories that it applies to still show its waivers.
        return None
    if policy is None:
        return {}
    return dict.fromkeys(policy.waivers) | {waiver: entry.name for entry in policy.repos for waiver in entry.waivers}


def _order(item: WaiverStatus) -> list[str]:
    w = item.waiver
    return [str(part or "") for part in (w.expires, item.repo, w.rule, w.resource, w.path, w.cluster, w.origin)]


def _status(waiver: Waiver, today: date) -> Literal["active", "expiring", "expired"]:
    if not waiver.is_active(today):
        return "expired"
    return "expiring" if waiver.expires - today <= EXPIRING_WITHIN else "active"


def _has_status(item: WaiverStatus, status: str | None) -> bool:
    if status == "unused":
        return not item.matches
    return status in (None, item.status) or (status, item.status) == ("active", "expiring")
