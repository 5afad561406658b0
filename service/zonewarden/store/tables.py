"""Every table. A change here needs a migration."""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Date,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
    Text,
    false,
    func,
    text,
)

from zonewarden.store.columns import Id, UtcTime

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)
Document = JSON(none_as_null=True)
_FILTERS = ("repo_id", "rule", "severity", "cluster", "namespace")
_COUNTED = ("rule", "cluster", "severity", "closed_time")


def _repo_id(primary_key: bool = False) -> Column[int]:
    return Column("repo_id", Id, ForeignKey("repos.id", ondelete="CASCADE"), nullable=False, primary_key=primary_key)


def _finding() -> list[Column[Any]]:
    return [
        Column("rule", Text, nullable=False),
        Column("severity", Text, nullable=False),
        Column("cluster", Text),
        Column("namespace", Text),
        # `kind/name` in lower case, as a waiver matches it.
        Column("resource", Text),
        Column("finding", Document, nullable=False),
    ]


def _event(name: str, nullable: bool) -> list[Column[Any]]:
    return [
        Column(f"{name}_seq", BigInteger, nullable=nullable),
        Column(f"{name}_commit", Text, nullable=nullable),
        # The repository whose commit it is, if that is another.
        Column(f"{name}_repo", Text),
        Column(f"{name}_time", UtcTime, nullable=nullable),
        Column(f"{name}_author", Text),
        Column(f"{name}_reason", Text, nullable=nullable),
        Column(f"{name}_recorded_at", UtcTime, nullable=nullable),
    ]


def _where_set(name: str, column: str, *columns: str) -> Index:
    where = text(f"{column} IS NOT NULL")
    return Index(name, *(columns or [column]), postgresql_where=where, sqlite_where=where)


def _delivery() -> list[Column[Any]]:
    return [
        Column("channel", Text, primary_key=True),
        Column("attempt", Integer, nullable=False, default=0),
        # It is null once the message is delivered or given up.
        Column("next_attempt_at", UtcTime),
        Column("delivered_at", UtcTime),
        Column("error", Text),
    ]


# Each central policy that has been in force; the highest id is now.
policies = Table(
    "policies",
    metadata,
    Column("id", Id, primary_key=True),
    # The policy file's name, and the text of it and of the files that it refers to.
    Column("name", Text, nullable=False),
    Column("files", Document, nullable=False),
    Column("adopted_at", UtcTime, nullable=False),
    sqlite_autoincrement=True,
)

repos = Table(
    "repos",
    metadata,
    Column("id", Id, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("source", Text, nullable=False),
    # Null follows the remote's default branch.
    Column("branch", Text),
    Column("team", Text, index=True),
    # Null follows the setting.
    Column("poll_seconds", Integer),
    # How far back the first poll goes; both null is all the way.
    Column("max_commits", Integer),
    Column("since", UtcTime),
    Column("added_at", UtcTime, nullable=False),
    Column("removed_at", UtcTime),
    # What the last good poll saw, and when. An empty repository has no head.
    Column("head_branch", Text),
    Column("head_commit", Text),
    Column("polled_at", UtcTime),
    Column("next_poll_at", UtcTime, nullable=False, index=True),
    # Why the last poll failed, and why workers cannot get at the commits; null when all is well.
    Column("poll_error", Text),
    Column("work_error", Text),
    # What the newest evaluation is planned with.
    Column("engine", Text),
    Column("policy_id", Id, ForeignKey("policies.id")),
    # The newest evaluation, and the one up to which the violations are complete.
    Column("planned_seq", BigInteger, nullable=False, default=0),
    Column("folded_seq", BigInteger, nullable=False, default=0),
    # Its remotes, and the names of the repositories against whose clusters its unbound units are held.
    Column("urls", Document),
    Column("held_with", Document),
    # The evaluations from this one on have no job yet, since they wait for their place among other repositories'.
    Column("held_seq", BigInteger),
    # The last evaluation of the first poll. What opened up to there is no news.
    Column("backfill_seq", BigInteger, nullable=False, server_default="0"),
    # It rises whenever a handover changes its violations.
    Column("handovers", BigInteger, nullable=False, server_default="0"),
    # While true, its open violations are the rows of `tip_findings`.
    Column("backfilling", Boolean, nullable=False, default=False),
    sqlite_autoincrement=True,
)

# One evaluation of one commit, numbered by `seq` in the order of the repository's history.
evaluations = Table(
    "evaluations",
    metadata,
    _repo_id(primary_key=True),
    Column("seq", BigInteger, primary_key=True, autoincrement=False),
    Column("commit", Text, nullable=False, index=True),
    Column("author", Text, nullable=False),
    Column("subject", Text, nullable=False),
    Column("committed_at", UtcTime, nullable=False),
    Column("cause", Text, nullable=False),
    # The time of its events, which never falls as `seq` rises.
    Column("time", UtcTime, nullable=False),
    Column("state", Text, nullable=False),
    Column("error", Text),
    # A force push took the commit off the branch.
    Column("dropped", Boolean, nullable=False, default=False),
    Column("engine", Text, nullable=False),
    Column("policy_id", Id, ForeignKey("policies.id")),
    # The worker's result, which is kept only until it is recorded as violations.
    Column("result", Document),
    # A job's last evaluation has a checksum of its result, so that the next job may store only what differs from it.
    Column("digest", Text),
    Column("recorded_at", UtcTime),
    # Another repository's commit caused it. The author, subject and commit time are then that commit's.
    Column("by_repo", Text),
    Column("by_commit", Text),
    # What it sees of other repositories: see `zonewarden.jobs.pins.Pins`.
    Column("pins", Document),
    # The first release's API fails on a cause that it does not know, so such a one is kept here, under `policy`.
    Column("other_cause", Text),
    # The evaluations with one number may have handed violations to each other, and are not linked yet.
    Column("handover", BigInteger),
    _where_set("ix_evaluations_handover", "handover"),
    Index(None, "state", "repo_id", "seq"),
    Index(None, "repo_id", "time"),
)
exact_cause = func.coalesce(evaluations.c.other_cause, evaluations.c.cause).label("cause")

# The finding columns and `unverified` are those of its last version.
violations = Table(
    "violations",
    metadata,
    Column("id", Id, primary_key=True),
    _repo_id(),
    Column("state", Text, nullable=False),
    # See `zonewarden.store.columns.lifetime_class`.
    Column("lifetime", Integer, nullable=False),
    Column("unverified", Boolean, nullable=False),
    *_finding(),
    *_event("opened", nullable=False),
    *_event("closed", nullable=True),
    # These two labels are written with the totals, and hold while those do: see `zonewarden.history.write.totals`.
    Column("owner_set", Text),
    Column("waived_until", Date),
    # The row whose opening it shares, since it was split off that one or handed over from it.
    Column("origin_id", Id),
    # A violation has a row for each stay in a repository: see `zonewarden.history.write.handovers`. The later rows
    # have the id of the first here, and 0 as their `opened_seq`. All but the last are handed over.
    Column("first_id", Id),
    Column("is_handed_over", Boolean, nullable=False, server_default=false()),
    *(_where_set(f"ix_violations_{name}", name) for name in ("origin_id", "first_id")),
    _where_set("ix_violations_owned", "owner_set", "owner_set", "lifetime", "opened_time", "id"),
    _where_set("ix_violations_waived", "waived_until", "lifetime", "opened_time", "id"),
    *(Index(None, f"{event}_recorded_at") for event in ("opened", "closed")),
    *(Index(None, name, "lifetime", "opened_time", "id") for name in _FILTERS if name != "repo_id"),
    Index(None, "resource", "lifetime", "opened_time", "id"),
    *(Index(None, "repo_id", f"{event}_seq") for event in ("opened", "closed")),
    *(Index(None, name, "closed_time", "id") for name in _FILTERS),
    Index("ix_violations_opening", "lifetime", "opened_time", "id", "repo_id", *_COUNTED),
    Index("ix_violations_repo_opening", "repo_id", "lifetime", "opened_time", "id", *_COUNTED),
    Index("ix_violations_closing", "closed_time", "id", "repo_id", "closed_reason", "opened_time"),
    sqlite_autoincrement=True,
)
violation_id = func.coalesce(violations.c.first_id, violations.c.id)
# Of a violation's rows, only the first has its opening and only the last its closing.
HAS_EVENT = {"opened": violations.c.first_id.is_(None), "closed": ~violations.c.is_handed_over}

# A violation as it was from one evaluation up to, and not including, another.
violation_versions = Table(
    "violation_versions",
    metadata,
    Column("violation_id", Id, ForeignKey("violations.id", ondelete="CASCADE"), primary_key=True),
    Column("from_seq", BigInteger, primary_key=True, autoincrement=False),
    Column("to_seq", BigInteger),
    Column("from_time", UtcTime, nullable=False),
    Column("to_time", UtcTime),
    _repo_id(),
    Column("unverified", Boolean, nullable=False),
    *_finding(),
    Index(None, "from_time", "severity", "repo_id"),
    Index(None, "to_time", "severity", "repo_id"),
    Index(None, "repo_id", "to_seq"),
)

# What a repository had open from one time until the next row's.
totals = Table(
    "totals",
    metadata,
    _repo_id(primary_key=True),
    # An owner in lower case, or empty for the whole repository.
    Column("owner", Text, primary_key=True),
    # These rows count what is open now. They differ only by the waivers that have expired.
    Column("is_present", Boolean, primary_key=True),
    Column("time", UtcTime, primary_key=True),
    # By how many each level changed at that time, and how many violations opened and closed.
    *(Column(name, Integer, nullable=False) for name in ("error", "warning", "info", "waived", "opened", "closed")),
    # The seconds for which each violation that was fixed or removed then had been open.
    Column("seconds_to_close", Document),
    # Lists of name, severity, whether waived, and count.
    *(Column(name, Document, nullable=False) for name in ("by_rule", "by_cluster")),
    Index(None, "owner", "is_present", "time"),
)

# What a repository's totals were counted from: see `zonewarden.history.queries.countings`.
countings = Table(
    "countings",
    metadata,
    _repo_id(primary_key=True),
    Column("counted_at", UtcTime, nullable=False),
    Column("seq", BigInteger, nullable=False),
    Column("failed", Integer, nullable=False),
    Column("handovers", BigInteger, nullable=False),
    Column("tip_seq", BigInteger),
    Column("tip_evaluated_at", UtcTime),
    # A hash of its CODEOWNERS and of those of `sources`, the repositories whose files it deploys.
    Column("codeowners", Text, nullable=False),
    Column("sources", Document),
    # The owners for which each `owner_set` stands.
    Column("owner_sets", Document, nullable=False),
    # How many open violations each of the tip's waivers matches.
    Column("matches", Document, nullable=False),
    # By id, a hash of what each violation that the next counting reads again was counted under.
    Column("counted_as", Document, nullable=False),
)

# The waivers in force, the central policy's included, from one evaluation until the next row's.
waiver_sets = Table(
    "waiver_sets",
    metadata,
    _repo_id(primary_key=True),
    Column("from_seq", BigInteger, primary_key=True, autoincrement=False),
    Column("from_time", UtcTime, nullable=False),
    Column("waivers", Document, nullable=False),
)

# What could not be checked, from one evaluation until the next row's. Before a repository's first row it is unknown.
coverage_versions = Table(
    "coverage_versions",
    metadata,
    _repo_id(primary_key=True),
    Column("from_seq", BigInteger, primary_key=True, autoincrement=False),
    Column("from_time", UtcTime, nullable=False),
    Column("gaps", Document, nullable=False),
    Column("gap_count", Integer, nullable=False),
    # Null where an older version did not say.
    Column("checked_nothing", Boolean),
)

# What the comparison remembers besides the open violations: see `zonewarden.engine.diff.ComparisonState`.
fold_memories = Table(
    "fold_memories",
    metadata,
    _repo_id(primary_key=True),
    Column("memory", Document, nullable=False),
)

# The newest commit that has been evaluated. `placements` and `tip_findings` belong to it.
tips = Table(
    "tips",
    metadata,
    _repo_id(primary_key=True),
    Column("seq", BigInteger, nullable=False),
    Column("commit", Text, nullable=False),
    Column("evaluated_at", UtcTime, nullable=False),
    Column("policy_digest", Text, nullable=False),
    # Counts, of which the last two are the lengths of the lists in `coverage`.
    *(Column(name, Integer, nullable=False) for name in ("files", "objects", "workloads", "gaps", "skipped")),
    Column("coverage", Document, nullable=False),
    # Those in force, the central policy's included.
    Column("waivers", Document, nullable=False),
    # The engine's cluster records, and the units that are bound to no cluster. Null if an older version stored it.
    Column("clusters", Document),
    Column("unbound", Document),
    # The `text` and `is_gitlab` of its CODEOWNERS file, if it has one.
    Column("codeowners", Document),
    # What it defines and what can consume its reservations. Null if an older version stored it.
    Column("inventory", Document),
    # If a render or a download was interrupted, the commit is evaluated again from this time on.
    Column("retry_at", UtcTime),
)

tip_findings = Table(
    "tip_findings",
    metadata,
    _repo_id(primary_key=True),
    Column("position", Integer, primary_key=True, autoincrement=False),
    *_finding(),
)

placements = Table(
    "placements",
    metadata,
    _repo_id(primary_key=True),
    # Hashes of the record's key, and of the whole record.
    Column("key", Text, primary_key=True),
    Column("digest", Text, nullable=False),
    Column("cluster", Text),
    Column("namespace", Text),
    # The one failure domain that it is confined to, if there is one.
    Column("only_domain", Text),
    Column("record", Document, nullable=False),
    Index(None, "only_domain", "repo_id"),
)

# What each repository gives the others: see `zonewarden.jobs.joining`.
exports = Table(
    "exports",
    metadata,
    _repo_id(primary_key=True),
    # The newest export that the others may see, the commit that it is of, and what the repository last saw of them.
    Column("commit", Text),
    Column("export", Document),
    Column("changed_at", UtcTime),
    Column("pins", Document),
    # While it is in a batch: the batch, the commits to export, and then their exports.
    Column("batch", Text),
    Column("task", Document),
    Column("result", Document),
)

# The text of each part of an export, by its hash.
export_parts = Table(
    "export_parts",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("text", Text, nullable=False),
    # When an export job last gave it.
    Column("stored_at", UtcTime, nullable=False),
)

# Work still to do; a finished job is deleted.
jobs = Table(
    "jobs",
    metadata,
    Column("id", Id, primary_key=True),
    _repo_id(),
    Column("kind", Text, nullable=False),
    # `first_seq` rises as the work is stored.
    Column("first_seq", BigInteger, nullable=False),
    Column("last_seq", BigInteger, nullable=False),
    Column("engine", Text, nullable=False),
    # Lowest first.
    Column("priority", Integer, nullable=False),
    # When it may be claimed: for a job that has an owner, the end of the lease.
    Column("available_at", UtcTime, nullable=False),
    Column("owner", Text),
    # Rises with each claim, and so fences earlier owners.
    Column("attempt", Integer, nullable=False, default=0),
    # How many tries at `first_seq` failed, and why the last one did.
    Column("strikes", Integer, key="failures", nullable=False, default=0),
    Column("error", Text),
    Index(None, "priority", "id"),
    Index(None, "repo_id"),
    sqlite_autoincrement=True,
)

# Each version of rules, catalog and renderers that a worker has run.
engines = Table(
    "engines",
    metadata,
    Column("version", Text, primary_key=True),
    Column("first_seen_at", UtcTime, nullable=False),
)

# The oldest revision whose code can open this database. The first release takes it for the schema's own revision, and
# refuses any but 0001, so Alembic keeps that in `zonewarden.store.schema.VERSION_TABLE`.
oldest_revision = Table("alembic_version", metadata, Column("version_num", String(32), primary_key=True))

# Running pollers and workers.
processes = Table(
    "processes",
    metadata,
    Column("name", Text, primary_key=True),
    Column("role", Text, primary_key=True),
    Column("engine", Text),
    Column("alive_until", UtcTime, nullable=False),
)

reports = Table(
    "reports",
    metadata,
    Column("day", Date, primary_key=True),
    Column("claimed_until", UtcTime, nullable=False),
    # The rest is null until it is made.
    Column("made_at", UtcTime),
    Column("covers_until", UtcTime),
    # By repository id, the last evaluation that this report or an earlier one lists.
    Column("marks", Document),
    Column("totals", Document),
    Column("content", Document),
)

# The evidence for a period, as it was first given once the period's history was complete.
period_reports = Table(
    "period_reports",
    metadata,
    *(Column(name, Date, primary_key=True) for name in ("since", "until")),
    # The repository, team or owner that it is about, or empty for the organisation.
    Column("scope", Text, primary_key=True),
    # The JSON that is served, compressed with gzip.
    Column("content", LargeBinary, nullable=False),
)

# The message to one channel about one new violation.
alerts = Table(
    "alerts",
    metadata,
    Column("violation_id", Id, ForeignKey("violations.id", ondelete="CASCADE"), primary_key=True),
    *_delivery(),
)

report_deliveries = Table(
    "report_deliveries",
    metadata,
    Column("day", Date, ForeignKey("reports.day", ondelete="CASCADE"), primary_key=True),
    *_delivery(),
)

api_tokens = Table(
    "api_tokens",
    metadata,
    # This is the token's SHA-256. The token itself is never stored.
    Column("digest", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("created_at", UtcTime, nullable=False),
    Column("revoked_at", UtcTime),
)

# A session that was signed out is listed here until its cookie would have expired.
ended_sessions = Table(
    "ended_sessions",
    metadata,
    Column("id", Text, primary_key=True),
    Column("expires_at", UtcTime, nullable=False),
)

# Each GitHub organisation, GitLab group or file that lists repositories to track.
repo_lists = Table(
    "repo_lists",
    metadata,
    # This is the address of the API's list, or the file's path.
    Column("address", Text, primary_key=True),
    # The poller lists it again with these settings. A file has none.
    Column("settings", Document),
    # These are the sources that it has brought in.
    Column("sources", Document, nullable=False),
    Column("next_at", UtcTime),
    Column("error", Text),
)
