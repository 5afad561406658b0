"""The routes under /api/v1. A route's parameters and reply are those of its query."""

import json
from collections.abc import Callable
from datetime import date
from inspect import isfunction
from typing import Annotated, Any, get_type_hints

from fastapi import APIRouter, Request, Response
from sqlalchemy import Connection

from zonewarden.api.gzipped import GzippedJson
from zonewarden.api.openapi import documented_parameters, model_of
from zonewarden.api.problems import documented
from zonewarden.api.state import ask
from zonewarden.core.finding import Json
from zonewarden.history.queries.clusters import cluster_detail, clusters_page, reservations_page
from zonewarden.history.queries.commits import commits_page
from zonewarden.history.queries.filters import (
    PAGE_SIZE,
    Cursor,
    Limit,
    NotFoundError,
    RepoFilter,
    boolean_parameter,
    choice_parameter,
    day_parameter,
)
from zonewarden.history.queries.health import repos_page
from zonewarden.history.queries.paging import page_of_list
from zonewarden.history.queries.placements import impact_page, outage_page, placements_page
from zonewarden.history.queries.records import Page, Rule, public_json
from zonewarden.history.queries.summary import summarise
from zonewarden.history.queries.trend import trend_page
from zonewarden.history.queries.violations import list_violations, one_violation
from zonewarden.history.queries.waivers import waivers_page
from zonewarden.reports.archive import reports_page, stored_report
from zonewarden.reports.content import Report
from zonewarden.reports.formats import FORMATS, render_report
from zonewarden.reports.period import FirstDay, LastDay, PeriodReport
from zonewarden.reports.period_archive import gzipped_evidence, period_evidence
from zonewarden.rules.registry import all_rules
from zonewarden.store.database import Database

router = APIRouter(prefix="/api/v1", responses=documented(400, 401, 403, 404, 503))

# A report carries its own styles, and needs nothing else.
_REPORT_POLICY = "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; frame-ancestors 'none'; sandbox"
_REPORT_HEADERS = {"Content-Security-Policy": _REPORT_POLICY}
_REPORT_TEXTS = ("html", "markdown", "csv")
_Format = Annotated[str, choice_parameter("The reply's format.", "json", *_REPORT_TEXTS)]
_Recount = Annotated[bool, boolean_parameter("Count it from today's history, in place of its stored report.")]


def _route(path: str, name: str, query: Callable[..., Any], reply: type | None = None, **options: Any) -> None:
    """Serves a query's record as JSON. A query that makes its own response names the record in `reply`.

    A query only reads. One that must also write returns a function, which is then called with the database.
    """

    def endpoint(request: Request) -> Response:
        answer = ask(request, query)
        if isfunction(answer):
            answer = answer(request.app.state.database)
        return answer if reply else Response(json.dumps(public_json(answer)), media_type="application/json")

    router.get(
        path,
        name=name,
        description=query.__doc__,
        response_model=model_of(reply or get_type_hints(query)["return"]),
        openapi_extra={"parameters": documented_parameters(query, path)},
        **options,
    )(endpoint)


def _report(
    connection: Connection,
    date: Annotated[date, day_parameter("The report's day.")],
    scope: RepoFilter,
    format: _Format = "json",
) -> Response:
    """Returns one day's report as it was stored, or its part for one repository, team or owner."""
    report = stored_report(connection, date, scope)
    if report is None:
        raise NotFoundError("date", f"no report was made for {date}")
    return _report_response(report, format, str(date))


def _period(
    _: Connection,
    since: FirstDay,
    until: LastDay,
    scope: RepoFilter,
    recount: _Recount = False,
    format: _Format = "json",
) -> Callable[[Database], Response]:
    """Returns a period's balances, changes, waivers, policy changes and coverage by day.

    A past period's report is stored when it is first asked for, and never changes.
    """
    if format == "json":
        return lambda database: GzippedJson(gzipped_evidence(database, since, until, scope, recount), _REPORT_HEADERS)
    name = f"{since}-to-{until}"
    return lambda database: _report_response(period_evidence(database, since, until, scope, recount), format, name)


def _report_response(report: Json, format: str, name: str) -> Response:
    headers = dict(_REPORT_HEADERS)
    if format == "csv":
        headers["Content-Disposition"] = f'attachment; filename="zonewarden-{name}.csv"'
    return Response(render_report(report, format), media_type=FORMATS[format], headers=headers)


def _rules(_: Connection, limit: Limit = PAGE_SIZE, cursor: Cursor = None) -> Page[Rule]:
    """Lists the built-in rules, with their manual pages."""
    keyed = (((rule.id,), Rule(rule.id, rule.severity, rule.summary, rule.page)) for rule in all_rules().values())
    return page_of_list(keyed, limit, cursor, str)


_route("/violations", "list_violations", list_violations)
_route("/violations/{id}", "get_violation", one_violation)
_route("/repos", "list_repos", repos_page)
_route("/commits", "list_commits", commits_page)
_route("/summary", "get_summary", summarise)
_route("/trend", "get_trend", trend_page)
_route("/clusters", "list_clusters", clusters_page)
_route("/clusters/detail", "get_cluster", cluster_detail)
_route("/placements", "list_placements", placements_page)
_route("/outage", "get_outage", outage_page)
_route("/impact", "get_impact", impact_page)
_route("/reservations", "list_reservations", reservations_page)
_route("/waivers", "get_waivers", waivers_page)
_route("/reports", "get_reports", reports_page)
_texts = {FORMATS[name]: {"schema": {"type": "string"}} for name in _REPORT_TEXTS}
_route("/reports/period", "get_period_report", _period, PeriodReport, responses={200: {"content": _texts}})
_route("/reports/{date}", "get_report", _report, Report, responses={200: {"content": _texts}})
_route("/rules", "list_rules", _rules)
