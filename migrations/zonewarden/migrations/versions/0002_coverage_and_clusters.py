"""Coverage over time, each tip's clusters and owners, alerts, and joined repositories."""

from itertools import product
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def _create_access_and_discovery_tables() -> None:
    op.create_table(
        "api_tokens",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("revoked_at", sa.DateTime(timezone=True), nullable=True),
        sa.PrimaryKeyConstraint("digest", name="pk_api_tokens"),
    )
    op.create_table(
        "ended_sessions",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_ended_sessions"),
    )
    op.create_table(
        "repo_lists",
        sa.Column("address", sa.Text(), nullable=False),
        sa.Column("settings", sa.JSON(), nullable=True),
        sa.Column("sources", sa.JSON(), nullable=False),
        sa.Column("next_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("error", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("address", name="pk_repo_lists"),
    )


def _join_repositories() -> None:
    columns: list[tuple[str, str, sa.types.TypeEngine[Any]]] = [
        ("repos", "urls", sa.JSON()),
        ("repos", "held_with", sa.JSON()),
        ("repos", "held_seq", sa.BigInteger()),
        ("evaluations", "by_repo", sa.Text()),
        ("evaluations", "by_commit", sa.Text()),
        ("evaluations", "pins", sa.JSON()),
        ("evaluations", "other_cause", sa.Text()),
        ("violations", "opened_repo", sa.Text()),
        ("violations", "closed_repo", sa.Text()),
        ("tips", "inventory", sa.JSON()),
    ]
    for table, name, kind in columns:
        op.add_column(table, sa.Column(name, kind, nullable=True))
    op.create_table(
        "exports",
        sa.Column("repo_id", ID, nullable=False),
        *(sa.Column(name, sa.Text(), nullable=True) for name in ("commit", "batch")),
        *(sa.Column(name, sa.JSON(), nullable=True) for name in ("export", "pins", "task", "result")),
        sa.Column("changed_at", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(["repo_id"], ["repos.id"], name="fk_exports_repo_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("repo_id", name="pk_exports"),
    )
    op.create_table(
        "export_parts",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("stored_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("digest", name="pk_export_parts"),
    )


def _link_handovers() -> None:
    for table, name, kind in (
        ("evaluations", "handover", sa.BigInteger()),
        ("violations", "origin_id", ID),
        ("violations", "first_id", ID),
    ):
        op.add_column(table, sa.Column(name, kind, nullable=True))
        where = sa.text(f"{name} IS NOT NULL")
        op.create_index(f"ix_{table}_{name}", table, [name], postgresql_where=where, sqlite_where=where)
    op.add_column("violations", sa.Column("is_handed_over", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("repos", sa.Column("handovers", sa.BigInteger(), nullable=False, server_default="0"))


def _keep_totals() -> None:
    """They start empty. Queries count the violations themselves until a poller or `sync` has filled them."""
    op.add_column("violations", sa.Column("owner_set", sa.Text(), nullable=True))
    op.add_column("violations", sa.Column("waived_until", sa.Date(), nullable=True))
    for name, label, first in (("owned", "owner_set", ["owner_set"]), ("waived", "waived_until", [])):
        columns, where = [*first, "lifetime", "opened_time", "id"], sa.text(f"{label} IS NOT NULL")
        op.create_index(f"ix_violations_{name}", "violations", columns, postgresql_where=where, sqlite_where=where)
    for column in ("opened_recorded_at", "closed_recorded_at"):
        op.create_index(f"ix_violations_{column}", "violations", [column])
    numbers = ("error", "warning", "info", "waived", "opened", "closed")
    op.create_table(
        "totals",
        sa.Column("repo_id", ID, nullable=False),
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("is_present", sa.Boolean(), nullable=False),
        sa.Column("time", sa.DateTime(timezone=True), nullable=False),
        *(sa.Column(name, sa.Integer(), nullable=False) for name in numbers),
        sa.Column("seconds_to_close", sa.JSON(), nullable=True),
        *(sa.Column(name, sa.JSON(), nullable=False) for name in ("by_rule", "by_cluster")),
        sa.ForeignKeyConstraint(["repo_id"], ["repos.id"], name="fk_totals_repo_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("repo_id", "owner", "is_present", "time", name="pk_totals"),
    )
    op.create_index("ix_totals_owner_is_present_time", "totals", ["owner", "is_present", "time"])
    op.create_table(
        "countings",
        sa.Column("repo_id", ID, nullable=False),
        sa.Column("counted_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("seq", sa.BigInteger(), nullable=False),
        sa.Column("failed", sa.Integer(), nullable=False),
        sa.Column("handovers", sa.BigInteger(), nullable=False),
        sa.Column("tip_seq", sa.BigInteger(), nullable=True),
        sa.Column("tip_evaluated_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("codeowners", sa.Text(), nullable=False),
        sa.Column("sources", sa.JSON(), nullable=True),
        *(sa.Column(name, sa.JSON(), nullable=False) for name in ("owner_sets", "matches", "counted_as")),
        sa.ForeignKeyConstraint(["repo_id"], ["repos.id"], name="fk_countings_repo_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("repo_id", name="pk_countings"),
    )


def _leave_old_processes_only_reading() -> None:
    """They know nothing of joined histories, and would credit a violation to the wrong commit."""
    if not sa.inspect(op.get_bind()).has_table("alembic_version"):
        op.create_table("alembic_version", sa.Column("version_num", sa.String(32), primary_key=True))
        op.execute("INSERT INTO alembic_version VALUES ('0001')")
    # Their jobs are free at once, and count as no failed try.
    op.execute("DELETE FROM processes")
    op.execute("UPDATE jobs SET owner = NULL, available_at = '2000-01-01 00:00:00.000000' WHERE owner IS NOT NULL")

    # Each transaction of theirs that writes changes one of these. They take either error for an outage, and wait.
    tables = ("repos", "jobs", "policies", "processes", "reports", "report_deliveries")
    if op.get_bind().dialect.name == "sqlite":
        for table, verb in product(tables, ("insert", "update", "delete")):
            body = "SELECT needs_a_newer_zonewarden() WHERE 0"
            op.execute(f"CREATE TRIGGER fence_{table}_{verb} BEFORE {verb} ON {table} BEGIN {body}; END")
        return
    op.execute(
        """
        CREATE FUNCTION refuse_old_writer() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            RAISE insufficient_privilege USING MESSAGE = 'it has schema 0002, so only a newer zonewarden may write';
        END $$
        """
    )
    is_old = "coalesce(current_setting('zonewarden.schema', true), '') < '0002'"
    for table in tables:
        op.execute(
            f"CREATE TRIGGER fence BEFORE INSERT OR UPDATE OR DELETE ON {table} "
            f"FOR EACH STATEMENT WHEN ({is_old}) EXECUTE FUNCTION refuse_old_writer()"
        )


def upgrade() -> None:
    _leave_old_processes_only_reading()
    _keep_totals()
    _join_repositories()
    _link_handovers()
    _create_access_and_discovery_tables()
    op.add_column("tips", sa.Column("clusters", sa.JSON(), nullable=True))
    op.add_column("tips", sa.Column("unbound", sa.JSON(), nullable=True))
    op.add_column("tips", sa.Column("codeowners", sa.JSON(), nullable=True))
    op.add_column("tips", sa.Column("retry_at", sa.DateTime(timezone=True), nullable=True))
    op.add_column("repos", sa.Column("backfill_seq", sa.BigInteger(), nullable=False, server_default="0"))
    op.execute("UPDATE repos SET backfill_seq = planned_seq")
    op.create_table(
        "period_reports",
        *(sa.Column(name, sa.Date(), nullable=False) for name in ("since", "until")),
        sa.Column("scope", sa.Text(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("since", "until", "scope", name="pk_period_reports"),
    )
    op.create_table(
        "alerts",
        sa.Column("violation_id", ID, nullable=False),
        sa.Column("channel", sa.Text(), nullable=False),
        sa.Column("attempt", sa.Integer(), nullable=False),
        sa.Column("next_attempt_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("delivered_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("error", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["violation_id"], ["violations.id"], name="fk_alerts_violation_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("violation_id", "channel", name="pk_alerts"),
    )
    op.create_table(
        "coverage_versions",
        sa.Column("repo_id", ID, nullable=False),
        sa.Column("from_seq", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("from_time", sa.DateTime(timezone=True), nullable=False),
        sa.Column("gaps", sa.JSON(), nullable=False),
        sa.Column("gap_count", sa.Integer(), nullable=False),
        sa.Column("checked_nothing", sa.Boolean(), nullable=True),
        sa.ForeignKeyConstraint(["repo_id"], ["repos.id"], name="fk_coverage_versions_repo_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("repo_id", "from_seq", name="pk_coverage_versions"),
    )
    # Schema 0001 knows the coverage of the tip alone. Earlier days get no row, which means unknown.
    gaps = (
        "t.coverage -> 'gaps'" if op.get_bind().dialect.name == "postgresql" else "json_extract(t.coverage, '$.gaps')"
    )
    op.execute(
        f"""
        INSERT INTO coverage_versions (repo_id, from_seq, from_time, gaps, gap_count, checked_nothing)
        SELECT t.repo_id, t.seq, e.time, {gaps}, t.gaps,
               CASE WHEN t.objects = 0 THEN TRUE WHEN t.workloads > 0 THEN FALSE END
        FROM tips t
        JOIN evaluations e ON e.repo_id = t.repo_id AND e.seq = t.seq
        WHERE e.state = 'done'
        """
    )
