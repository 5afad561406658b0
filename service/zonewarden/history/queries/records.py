"""The records that queries return. The commands print them, and the OpenAPI document is made from them.

A string in `Annotated` describes a field, and a `Layout` there changes how the field appears in JSON.
"""

from datetime import date, datetime
from enum import StrEnum
from functools import cache
from typing import Annotated, Any, Generic, Literal, NamedTuple, Self, TypeVar

from zonewarden.config.waivers import Waiver
from zonewarden.core.coverage import Gap
from zonewarden.core.finding import Finding, Json, Resource, Severity
from zonewarden.core.foreign import with_readable_paths
from zonewarden.core.records import Layout, to_json
from zonewarden.core.text import listing
from zonewarden.engine.clusters import ClusterRecord, UnboundUnit
from zonewarden.history.queries.filters import NotFoundError, quoted
from zonewarden.history.times import stamp
from zonewarden.placement.outage import LostService
from zonewarden.placement.records import PlacementRecord
from zonewarden.placement.reservation_report import ReservationItem
from zonewarden.store.states import Reason

Item = TypeVar("Item")
NextCursor = Annotated[str | None, "The `cursor` of the following page; null on the last."]


@cache
def layouts(record: type) -> dict[str, Layout]:
    notes = {name: getattr(hint, "__metadata__", ()) for name, hint in record.__annotations__.items()}
    return {name: note for name in notes for note in notes[name] if isinstance(note, Layout)}


def with_public_paths(data: Any) -> Any:
    """Spells each `path` of another repository's file as `REPO:PATH`, in place of the mount that is stored."""
    if isinstance(data, list):
        return [with_public_paths(item) for item in data]
    if not isinstance(data, dict):
        return data
    return {k: with_readable_paths(v) if k == "path" and v else with_public_paths(v) for k, v in data.items()}


def public_json(value: Any) -> Any:
    """Converts a record to the JSON that is printed and served."""
    if hasattr(value, "to_json"):
        return with_public_paths(value.to_json())
    if hasattr(value, "_fields"):
        data: Json = {}
        layout = layouts(value.__class__)
        for name, field in zip(value._fields, value, strict=True):
            if layout.get(name) is Layout.INLINE:
                data |= {key: item for key, item in public_json(field).items() if key not in data}
            elif field is not None or name not in layout:
                data[name] = with_readable_paths(field) if name == "path" and field else public_json(field)
        return data
    if isinstance(value, list | tuple):
        return [public_json(item) for item in value]
    return stamp(value) if isinstance(value, datetime) else to_json(value)


class Page(NamedTuple, Generic[Item]):
    items: list[Item]
    next: NextCursor = None


class Event(NamedTuple):
    commit: str
    time: datetime
    author: Annotated[str | None, "Null where no commit was the cause."]
    reason: Reason
    repo: Annotated[str | None, "Whose commit it was; older reports lack it.", Layout.OPTIONAL]


class Violation(NamedTuple):
    id: Annotated[int | None, "Null, like `opened`, while the repository's history is being filled in."]
    repo: str
    team: str | None
    owners: Annotated[
        tuple[str, ...], "Those of its file in the tip's CODEOWNERS; older reports lack it.", Layout.OPTIONAL
    ]
    state: Literal["open", "closed"]
    unverified: Annotated[bool, "An input that it rests on cannot be read or rendered."]
    finding: Annotated[Finding, Layout.INLINE]
    waiver: Waiver | None
    opened: Event | None
    closed: Event | None


class WaiverStatus(NamedTuple):
    repo: Annotated[str | None, "Null for a waiver of the central policy."]
    team: str | None
    waiver: Annotated[Waiver, Layout.INLINE]
    status: Literal["active", "expiring", "expired"]
    matches: Annotated[int, "How many open violations it matches, whether or not it has expired."]
    scope: Annotated[str | None, "The central policy's `repos[].name` that it is under, if any.", Layout.OPTIONAL]


class Counts(NamedTuple):
    open: Annotated[int, "The sum of the other four. A waived violation counts only as waived."]
    error: int
    warning: int
    info: int
    waived: int


class NamedCounts(NamedTuple):
    name: str | None
    counts: Annotated[Counts, Layout.INLINE]


class TrendDay(NamedTuple):
    date: date
    counts: Annotated[Counts, Layout.INLINE]
    opened: int
    closed: int
    not_begun: Annotated[int | None, "How many repositories' histories had not begun.", Layout.OPTIONAL]
    gaps: Annotated[int | None, "The coverage gaps of the others; missing where that is unknown.", Layout.OPTIONAL]


class Status(StrEnum):
    """How completely a repository is checked. The worst status comes first."""

    FAILING = "failing"
    STALE = "stale"
    BEHIND = "behind"
    # Only an answer about the past has this status: the history had not begun, or its coverage was not recorded.
    UNKNOWN = "unknown"
    GAPS = "gaps"
    OK = "ok"


class Incomplete(NamedTuple):
    repo: Annotated[str | None, "Null only where a command reads a PATH."]
    status: Status
    reasons: list[str]
    gaps: Annotated[list[Gap] | None, "Its coverage gaps then; missing where they are unknown.", Layout.OPTIONAL]


class ViolationPage(NamedTuple):
    items: list[Violation]
    next: NextCursor
    incomplete: Annotated[list[Incomplete] | None, "With `at`: what was not fully checked then.", Layout.OPTIONAL]


class Durations(NamedTuple):
    closed: int
    median_days: float | None
    mean_days: float | None


class TimeToClose(NamedTuple):
    days: Annotated[int, "The length of each of the two periods."]
    current: Durations
    previous: Durations
    direction: Literal["improving", "steady", "worsening"] | None


class Summary(NamedTuple):
    at: datetime
    repos: int
    total: Counts
    by_team: list[NamedCounts]
    by_repo: list[NamedCounts]
    by_cluster: list[NamedCounts]
    by_rule: list[NamedCounts]
    by_severity: list[NamedCounts]
    time_to_close: TimeToClose
    incomplete: Annotated[list[Incomplete], "The repositories that were not fully checked at `at`."]


class TipCoverage(NamedTuple):
    files: int
    objects: int
    workloads: int
    skipped: int
    gaps: list[Gap]


class Repo(NamedTuple):
    name: str
    source: str
    branch: str | None
    team: str | None
    status: Status
    reasons: Annotated[list[str], "Why it is not `ok`."]
    tip: str | None
    evaluated: Annotated[str | None, "The commit that `coverage` is about."]
    last_poll: Annotated[datetime | None, "The last good poll."]
    last_error: str | None
    backlog: int
    failed_commits: int
    coverage: TipCoverage | None
    open: Counts


class Commit(NamedTuple):
    repo: str
    commit: str
    time: datetime
    author: str
    subject: str
    cause: Literal["commit", "policy", "rewrite", "other-baseline", "other-unavailable"]
    state: Literal["pending", "done", "failed", "superseded"]
    error: str | None
    dropped: Annotated[bool, "A force push took it off the branch."]
    opened: Annotated[list[int], "Ids of violations."]
    closed: list[int]
    by_repo: Annotated[str | None, "Another repository whose commit caused it, and gives its author and subject."]
    by_commit: str | None


class Placement(NamedTuple):
    repo: str
    team: str | None
    workload: Annotated[PlacementRecord, Layout.INLINE]


class RepoService(NamedTuple):
    repo: str | None
    team: str | None
    service: Annotated[LostService, Layout.INLINE]


class NotJudged(NamedTuple):
    """A repository that is not fully checked or, if it has a `resource`, one workload."""

    repo: str | None
    status: Status
    reasons: list[str]
    resource: Resource | None = None
    cluster: str | None = None
    unit: str | None = None
    path: str | None = None
    line: int | None = None
    unresolved: tuple[str, ...] = ()
    target: str | None = None

    @classmethod
    def of_workload(cls, repo: str | None, workload: PlacementRecord) -> Self:
        cluster = f", cluster {workload.cluster}" if workload.cluster else ""
        where = with_readable_paths(f"{workload.path}:{workload.line}") + cluster
        # `impact` also cannot judge a workload whose only pool in view is lost, if its cluster may have more.
        missing = listing(workload.unresolved) or "the cluster's other pools"
        reason = f"{workload.resource} ({where}) depends on what is not in view: {missing}"
        return cls(repo, Status.GAPS, [reason], **{name: getattr(workload, name) for name in cls._fields[3:]})


class Outage(NamedTuple):
    zone: str
    failure_domain: str
    items: list[RepoService]
    unbounded: Annotated[int, "Long-running workloads whose zones nothing in Git bounds."]
    not_judged: list[NotJudged]
    next: NextCursor = None


class Impact(NamedTuple):
    of: str
    items: list[RepoService]
    not_judged: list[NotJudged]
    next: NextCursor = None


class Reservations(NamedTuple):
    items: list[ReservationItem]
    incomplete: list[Incomplete]
    next: NextCursor = None


class Unbound(NamedTuple):
    repo: str | None
    unit: Annotated[UnboundUnit, Layout.INLINE]


class Clusters(NamedTuple):
    items: list[ClusterRecord]
    unbound: list[Unbound]
    incomplete: list[Incomplete]
    next: NextCursor = None

    def only(self, name: str | None) -> Self:
        """Keeps the clusters that have this name or id, and the units that are held against them."""
        if name is None:
            return self
        items = [cluster for cluster in self.items if name in (cluster.name, cluster.id)]
        if not items:
            raise NotFoundError("cluster", f"no cluster in view is named {quoted(name)}")
        unbound = [entry for entry in self.unbound if any(cluster.id in entry.unit.candidates for cluster in items)]
        return self._replace(items=items, unbound=unbound)


class FailureDomain(NamedTuple):
    name: str
    zones: Annotated[dict[str, list[str | None]], "The names of the pools in each of its zones."]


class ClusterDetail(NamedTuple):
    cluster: ClusterRecord
    failure_domains: list[FailureDomain]
    workloads: list[Placement]
    incomplete: list[Incomplete]


class Rule(NamedTuple):
    id: str
    severity: Severity
    summary: str
    page: Annotated[str, "Its manual page, in Markdown."]
