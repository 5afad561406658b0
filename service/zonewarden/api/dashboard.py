"""The dashboard's pages. Each function asks the same queries as the API, and returns its template's values."""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse
from sqlalchemy import Connection

from zonewarden.api.problems import status_of
from zonewarden.api.rendering import render, url
from zonewarden.api.state import ask, is_tracking_parameter
from zonewarden.core.finding import Json
from zonewarden.history.queries import placements
from zonewarden.history.queries.clusters import ClusterId, cluster_detail, clusters_page, reservations_page
from zonewarden.history.queries.commits import commits_page, timeline
from zonewarden.history.queries.counts import levels_by, open_groups
from zonewarden.history.queries.filters import (
    BOOLEANS,
    PAGE_SIZE,
    AnyCluster,
    AtCommitOrTime,
    AtTime,
    Cursor,
    FilterError,
    Limit,
    NotFoundError,
    Parameter,
    RepoFilter,
    RepoName,
    ViolationFilter,
    ViolationId,
    number_parameter,
    quoted,
)
from zonewarden.history.queries.health import list_repos, repo_states, repos_page, skipped_files
from zonewarden.history.queries.incomplete import incomplete_repos, outdated_repos
from zonewarden.history.queries.mistakes import check_for_mistakes, check_not_future
from zonewarden.history.queries.owners import has_code_owners
from zonewarden.history.queries.paging import one_page
from zonewarden.history.queries.placements import (
    defined_names,
    list_impact,
    losses_by_domain,
    targets_of,
    unresolved_workloads,
)
from zonewarden.history.queries.records import TrendDay
from zonewarden.history.queries.repos import (
    check_scope,
    removed_repos,
    repo_names,
    sources_of,
    stored_spelling,
    team_names,
)
from zonewarden.history.queries.summary import summarise
from zonewarden.history.queries.trend import MOST_DAYS, USUAL_DAYS, trend
from zonewarden.history.queries.view import view_of
from zonewarden.history.queries.violations import count_violations, one_violation, violations_page
from zonewarden.history.queries.waivers import (
    CENTRAL_UNREADABLE,
    AnyOwner,
    AnyStatus,
    central_waivers,
    list_waivers,
    waivers_page,
)
from zonewarden.history.queries.what_if import DEPENDENCY, ZONE
from zonewarden.reports.archive import reports_page
from zonewarden.rules.registry import all_rules
from zonewarden.store.columns import now

router = APIRouter(include_in_schema=False)

_NEWEST = 6
_SUGGESTED_REPOS = 500
_MOST_COUNTED = 1000
# The overview's tiles compare with a week before.
_TrendDays = Annotated[int, number_parameter("The length of the trend.", 8, MOST_DAYS)]


def _page(path: str, has_form: bool = False) -> Callable[[Callable[..., Json]], None]:
    """Serves the template that has the function's name. A page with a form shows a bad filter under that form."""

    def register(values: Callable[..., Json]) -> None:
        @router.get(path)
        def endpoint(request: Request) -> Response:
            options, given = _form_options(request) if has_form else {}, _tidy_parameters(request)
            if given is not None:
                return RedirectResponse(url(quote(request.scope["path"]), given), 303)
            try:
                return render(request, values.__name__, **options, **ask(request, values))
            except FilterError as error:
                if not has_form:
                    raise
                return render(request, values.__name__, status_of(error), **options, mistake=str(error))

    return register


def _tidy_parameters(request: Request) -> dict[str, str] | None:
    """Returns the parameters in the one spelling that the forms show and people share, or None if they have it."""
    given = dict(request.query_params)
    tidy = {
        name: text.strip(" ") for name, text in given.items() if text.strip(" ") and not is_tracking_parameter(name)
    }
    if (waived := BOOLEANS.get(tidy.get("waived", "").lower())) is not None:
        tidy["waived"] = str(waived).lower()
    for name, column in (("repo", "name"), ("team", "team")):
        if name in tidy:
            with request.app.state.database.read() as connection:
                tidy[name] = stored_spelling(connection, column, tidy[name])
    return None if tidy == given else tidy


def _form_options(request: Request) -> Json:
    with request.app.state.database.read() as connection:
        return {
            "has_owners": has_code_owners(connection),
            "teams": team_names(connection),
            "repos": repo_names(connection, _SUGGESTED_REPOS),
            "rules": sorted(all_rules()),
        }


@_page("/", has_form=True)
def overview(connection: Connection, scope: RepoFilter, at: AtTime = None, days: _TrendDays = USUAL_DAYS) -> Json:
    check_not_future("at", at)
    return {
        "summary": summarise(connection, scope, at),
        "trend": _trend(connection, scope, days, at),
        "newest": violations_page(connection, ViolationFilter(*scope, at=at), _NEWEST).items,
    }


@_page("/violations", has_form=True)
def violations(
    connection: Connection, wanted: ViolationFilter, limit: Limit = PAGE_SIZE, cursor: Cursor = None
) -> Json:
    page, scope, at = violations_page(connection, wanted, limit, cursor), wanted.scope, wanted.at
    incomplete = incomplete_repos(connection, scope, at)
    check_for_mistakes(connection, wanted)
    total = _total(connection, wanted, len(page.items)) if page.next or cursor else len(page.items)
    return {"page": page, "total": total, "incomplete": incomplete, "removed": removed_repos(connection)}


def _total(connection: Connection, wanted: ViolationFilter, on_this_page: int) -> int | str:
    counted = count_violations(connection, wanted, _MOST_COUNTED + 1)
    if counted is None:
        return f"More than {on_this_page:,}"
    return counted if counted <= _MOST_COUNTED else f"More than {_MOST_COUNTED:,}"


@_page("/violations/{id}")
def violation(connection: Connection, id: ViolationId, at: AtCommitOrTime = None) -> Json:
    """The page shows today's state. `at` says only that the reader came from a list of the past."""
    item = one_violation(connection, id)
    story = timeline(connection, item.id or id)
    return {
        "item": item,
        "repo": repo_states(connection, RepoFilter(item.repo))[0],
        "targets": targets_of(connection, item.repo, item.finding),
        "story": story,
        "sources": sources_of(connection, (event.repo for event in story.events)),
        "rule": all_rules().get(item.finding.rule),
    }


@_page("/repos", has_form=True)
def repos(connection: Connection, scope: RepoFilter, limit: Limit = PAGE_SIZE, cursor: Cursor = None) -> Json:
    page = repos_page(connection, scope, limit, cursor, by_status=True)
    return {"page": page, "total": len(repo_states(connection, scope) if page.next or cursor else page.items)}


# The name is a parameter because it may hold any character, and a browser would resolve `..` in a path.
@_page("/repos/detail")
def repo(connection: Connection, repo: RepoName, limit: Limit = PAGE_SIZE, cursor: Cursor = None) -> Json:
    return {
        "repo": list_repos(connection, RepoFilter(repo))[0],
        "trend": _trend(connection, RepoFilter(repo), USUAL_DAYS, None),
        "skipped": skipped_files(connection, repo),
        "page": commits_page(connection, repo, limit, cursor),
    }


@_page("/clusters", has_form=True)
def clusters(
    connection: Connection,
    scope: RepoFilter,
    cluster: AnyCluster = None,
    limit: Limit = PAGE_SIZE,
    cursor: Cursor = None,
) -> Json:
    return {"page": clusters_page(connection, scope, cluster, limit, cursor)}


@_page("/clusters/detail")
def cluster(connection: Connection, repo: RepoName, cluster: ClusterId) -> Json:
    return cluster_detail(connection, repo, cluster)._asdict()


@_page("/outage", has_form=True)
def outage(
    connection: Connection,
    scope: RepoFilter,
    zone: Annotated[str | None, ZONE] = None,
    limit: Limit = PAGE_SIZE,
    cursor: Cursor = None,
) -> Json:
    domains = losses_by_domain(connection, scope)
    if (chosen := zone or next(iter(domains), None)) is None:
        unknown = {
            "incomplete": incomplete_repos(connection, scope),
            "unresolved": unresolved_workloads(connection, scope),
        }
        return {"domains": domains, "outage": None, **unknown}
    answer = placements.outage(connection, chosen, scope)
    return {"domains": domains, "outage": one_page(answer, limit, cursor), "total": len(answer.items)}


@_page("/impact", has_form=True)
def impact(
    connection: Connection,
    scope: RepoFilter,
    of: Annotated[str | None, DEPENDENCY] = None,
    cluster: AnyCluster = None,
    limit: Limit = PAGE_SIZE,
    cursor: Cursor = None,
) -> Json:
    answer = list_impact(connection, of, scope, cluster) if of else None
    return {
        "defined": defined_names(connection),
        "impact": answer and one_page(answer, limit, cursor),
        "total": answer and len(answer.items),
    }


@_page("/reservations", has_form=True)
def reservations(connection: Connection, scope: RepoFilter, limit: Limit = PAGE_SIZE, cursor: Cursor = None) -> Json:
    return {"page": reservations_page(connection, scope, limit, cursor)}


@_page("/waivers", has_form=True)
def waivers(
    connection: Connection,
    scope: RepoFilter,
    status: AnyStatus = None,
    owner: AnyOwner = None,
    limit: Limit = PAGE_SIZE,
    cursor: Cursor = None,
) -> Json:
    page = waivers_page(connection, scope, status, owner, limit, cursor)
    return {
        "page": page,
        "total": len(list_waivers(connection, scope, status, owner) if page.next or cursor else page.items),
        "incomplete": outdated_repos(connection, scope._replace(owner=None)),
        "warning": CENTRAL_UNREADABLE if central_waivers(connection) is None else None,
    }


@router.get("/reports/period")
def period(request: Request) -> Response:
    """The form on the page of reports sends its empty fields too, which the route does not take."""
    return RedirectResponse(url("/api/v1/reports/period", dict(request.query_params)), 303)


@_page("/reports", has_form=True)
def reports(connection: Connection, scope: RepoFilter, limit: Limit = PAGE_SIZE, cursor: Cursor = None) -> Json:
    check_scope(connection, scope)
    return {"page": reports_page(connection, limit, cursor), "scope": scope}


@_page("/rules")
def rules(connection: Connection) -> Json:
    groups = open_groups(connection, view_of(connection, RepoFilter()))
    counts = {name: levels.total() for name, levels in levels_by(groups, lambda group: str(group.name)).items()}
    return {
        "rules": [rule for _, rule in sorted(all_rules().items())],
        "open": counts,
        "custom": sorted(counts.keys() - all_rules()),
    }


@_page("/rules/{name:path}")
def rule(connection: Connection, name: Annotated[str, Parameter("The rule's id.")]) -> Json:
    if name in all_rules():
        return {"name": name, "rule": all_rules()[name]}
    # A custom rule has no manual, so its page shows its newest violations.
    newest = violations_page(connection, ViolationFilter(rule=name, state="all"), _NEWEST).items
    if not newest:
        raise NotFoundError("rule", f"{quoted(name)} is not built in, and has no stored violation")
    return {"name": name, "rule": None, "newest": newest}


def _trend(connection: Connection, scope: RepoFilter, days: int, at: datetime | None) -> list[TrendDay]:
    last = (at or now()).date()
    return trend(connection, scope, last - timedelta(days=days - 1), last)
