"""The dashboard's templates, and what they may call."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import Any
from urllib.parse import urlencode

import jinja2
from markdown_it import MarkdownIt
from markupsafe import Markup
from starlette.requests import Request
from starlette.responses import HTMLResponse

from zonewarden.api.access import SESSION_COOKIE
from zonewarden.api.source import commit_url, excerpts, line_url
from zonewarden.core.finding import Json
from zonewarden.core.foreign import with_readable_paths
from zonewarden.core.text import counted, listing, printable
from zonewarden.history.queries.filters import NONE
from zonewarden.history.queries.records import Event, public_json
from zonewarden.history.times import rough_duration, stamp
from zonewarden.output.chart import trend_chart
from zonewarden.output.clusters import BOUND_BY, asked, cluster_facts, consumers, pool_traits
from zonewarden.placement.records import PlacementRecord
from zonewarden.reports.content import ends_soon


def render(request: Request, template: str, status: int = 200, **values: Any) -> HTMLResponse:
    text = _TEMPLATES.get_template(f"{template}.html").render(
        section=request.scope["path"].split("/")[1],
        given={name: printable(value) for name, value in request.query_params.items()},
        user=getattr(request.state, "user", None),
        has_session=SESSION_COOKIE in request.cookies,
        path=request.scope["path"],
        # Asking again cannot mend a wrong address.
        refreshes=not 400 <= status < 500,
        now=datetime.now(UTC),
        **{"mistake": None} | values,
    )
    return HTMLResponse(text, status)


def url(path: str, given: Json | None = None, **changed: object) -> str:
    query = urlencode({name: value for name, value in ((given or {}) | changed).items() if value not in (None, "")})
    return f"{path}?{query}" if query else path


def _lasted(opened: Event, closed: Event | None) -> str:
    return rough_duration((closed.time if closed else datetime.now(UTC)) - opened.time)


def _workloads_in(workloads: list[PlacementRecord], zones: Iterable[str], pool: str = "") -> list[PlacementRecord]:
    """Returns the workloads that can run in one of the zones, and on the pool if one is given."""
    there = (w for w in workloads if w.zones is None or any(zone in w.zones for zone in zones))
    return [workload for workload in there if not pool or pool in workload.pools]


_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable("table").disable("image")
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("zonewarden.api"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals |= {
    "url": url,
    "NONE": NONE,
    "commit_url": commit_url,
    "line_url": line_url,
    "excerpts": excerpts,
    "cluster_facts": cluster_facts,
    "asked": asked,
    "consumers": consumers,
    "ends_soon": ends_soon,
    "pool_traits": pool_traits,
    "bound_by": BOUND_BY,
    "workloads_in": _workloads_in,
    "trend_chart": lambda days: Markup(trend_chart(public_json(days))),
}
_TEMPLATES.filters |= {
    "ago": lambda time: f"{rough_duration(datetime.now(UTC) - time)} ago",
    "stamp": stamp,
    "lasted": _lasted,
    "days": lambda days: counted(round(days, 1), "day") if days >= 2 else rough_duration(timedelta(days)),
    "counted": counted,
    "readable": with_readable_paths,
    "listing": listing,
    "number": "{:,}".format,
    "utc": lambda time: f"{time:%Y-%m-%d %H:%M} UTC",
    "person": lambda author: author.partition(" <")[0],
    "markdown": lambda text: Markup(_MARKDOWN.render(text)),
    "inline_markdown": lambda text: Markup(_MARKDOWN.renderInline(text)),
}
