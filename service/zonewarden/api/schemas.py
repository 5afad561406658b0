"""The replies of the API, as its OpenAPI document describes them."""

from typing import Annotated, Any, Generic, Literal, TypeVar

from pydantic import BaseModel, Field

Item = TypeVar("Item")
Time = Annotated[str, Field(json_schema_extra={"format": "date-time"})]
Day = Annotated[str, Field(json_schema_extra={"format": "date"})]
Severity = Literal["error", "warning", "info"]
RepoStatus = Literal["failing", "stale", "behind", "gaps", "ok"]


class Page(BaseModel, Generic[Item]):
    items: list[Item]
    next: str | None = Field(description="The `cursor` of the following page; null on the last.")


class Resource(BaseModel):
    api_version: str
    kind: str
    namespace: str | None
    name: str
    path: str


class Span(BaseModel):
    path: str
    line: int
    column: int
    length: int
    source: str = Field(description="The line's text from `source_column` on; empty inside a Secret.")
    source_column: int


class Related(Span):
    message: str


class Waiver(BaseModel):
    rule: str
    reason: str
    owner: str
    expires: Day = Field(description="The last day, in UTC, on which it holds.")
    resource: str | None
    path: str | None
    cluster: str | None
    origin: str = Field(description="The `path:line` at which it is written.")


class WaiverStatus(Waiver):
    repo: str | None = Field(description="Null for one of the central policy.")
    team: str | None
    status: Literal["active", "expiring", "expired"]
    matches: int = Field(description="How many open violations it matches, whether or not it has expired.")


class Event(BaseModel):
    commit: str
    time: Time
    author: str | None = Field(description="Null where no commit was the cause.")
    reason: Literal["introduced", "baseline", "fixed", "removed", "policy-changed", "history-rewritten"]


class Violation(Span):
    id: int | None = Field(description="Null, like `opened`, while the repository's history is being filled in.")
    repo: str
    team: str | None
    state: Literal["open", "closed"]
    unverified: bool = Field(description="An input that it rests on cannot be read or rendered.")
    rule: str
    severity: Severity
    message: str
    fix: str
    label: str
    resource: Resource | None
    cluster: str | None
    unit: str
    roots: list[str]
    subject: str
    fingerprint: str
    related: list[Related]
    waived: bool
    waiver: Waiver | None
    opened: Event | None
    closed: Event | None


class Counts(BaseModel):
    open: int = Field(description="The sum of the other four. A waived violation counts only as waived.")
    error: int
    warning: int
    info: int
    waived: int


class NamedCounts(Counts):
    name: str | None


class TrendDay(Counts):
    date: Day
    opened: int
    closed: int


class Incomplete(BaseModel):
    repo: str
    status: RepoStatus
    reasons: list[str]


class Durations(BaseModel):
    closed: int
    median_days: float | None
    mean_days: float | None


class TimeToClose(BaseModel):
    days: int = Field(description="The length of each of the two periods.")
    current: Durations
    previous: Durations
    direction: Literal["improving", "steady", "worsening"] | None


class Summary(BaseModel):
    at: Time
    repos: int
    total: Counts
    by_team: list[NamedCounts]
    by_repo: list[NamedCounts]
    by_cluster: list[NamedCounts]
    by_rule: list[NamedCounts]
    by_severity: list[NamedCounts]
    time_to_close: TimeToClose
    incomplete: list[Incomplete] = Field(description="The repositories that are not fully checked now.")


class Gap(BaseModel):
    path: str
    line: int
    reason: str


class Coverage(BaseModel):
    files: int
    objects: int
    workloads: int
    skipped: int
    gaps: list[Gap]


class Repo(BaseModel):
    name: str
    source: str
    branch: str | None
    team: str | None
    status: RepoStatus
    reasons: list[str] = Field(description="Why it is not `ok`.")
    tip: str | None
    evaluated: str | None = Field(description="The commit that `coverage` is about.")
    last_poll: Time | None = Field(description="The last good one.")
    last_error: str | None
    backlog: int
    failed_commits: int
    coverage: Coverage | None
    open: Counts


class Commit(BaseModel):
    repo: str
    commit: str
    time: Time
    author: str
    subject: str
    cause: Literal["commit", "policy", "rewrite"]
    state: Literal["pending", "done", "failed", "superseded"]
    error: str | None
    dropped: bool = Field(description="A force push took it off the branch.")
    opened: list[int] = Field(description="Ids of violations.")
    closed: list[int]


class ServiceRef(BaseModel):
    unit: str
    resource: Resource


class Workload(BaseModel):
    resource: Resource
    path: str
    line: int
    cluster: str | None
    unit: str
    template: str
    zones: list[str] | None = Field(description="Null where nothing bounds them.")
    failure_domains: int | None
    compute_class: str | None
    machine_families: list[str] | None
    replicas: int | None
    long_running: bool
    services: list[ServiceRef]


class Placement(Workload):
    repo: str
    team: str | None


class LostService(ServiceRef):
    repo: str
    team: str | None
    cluster: str | None
    zones: list[str]
    workloads: list[Workload]


class Outage(Page[LostService]):
    zone: str
    failure_domain: str
    unbounded: int = Field(description="Long-running workloads whose zones nothing in Git bounds.")
    not_judged: list[Incomplete]


class Delivery(BaseModel):
    channel: str
    state: Literal["sent", "pending", "failed"]
    tries: int
    error: str | None


class ReportEntry(BaseModel):
    date: Day
    made_at: Time
    totals: dict[str, int]
    deliveries: list[Delivery]


class Report(BaseModel):
    date: Day
    timezone: str
    made_at: Time
    since: Time
    until: Time
    totals: dict[str, int]
    not_fully_checked: list[dict[str, Any]]
    opened: list[Violation]
    closed: list[Violation]
    open: list[Violation]
    by_team: list[NamedCounts]
    by_repo: list[NamedCounts]
    by_cluster: list[NamedCounts]
    by_rule: list[NamedCounts]
    time_to_close: TimeToClose
    waivers: list[WaiverStatus]
    trend: list[TrendDay]


class Rule(BaseModel):
    id: str
    severity: Severity
    summary: str
    page: str = Field(description="Its manual page, in Markdown.")


class Health(BaseModel):
    status: Literal["ok"] = "ok"
