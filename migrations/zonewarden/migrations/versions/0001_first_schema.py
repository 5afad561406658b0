"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
TIME = sa.DateTime(timezone=True)


def upgrade() -> None:
    op.create_table(
        "engines",
        sa.Column("version", sa.Text(), nullable=False),
        sa.Column("first_seen_at", TIME, nullable=False),
        sa.PrimaryKeyConstraint("version", name="pk_engines"),
    )
    op.create_table(
        "policies",
        sa.Column("id", ID, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("files", sa.JSON(), nullable=False),
        sa.Column("adopted_at", TIME, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_policies"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "processes",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("engine", sa.Text(), nullable=True),
        sa.Column("alive_until", TIME, nullable=False),
        sa.PrimaryKeyConstraint("name", "role", name="pk_processes"),
    )
    op.create_table(
        "reports",
        sa.Column("day", sa.Date(), nullable=False),
        sa.Column("claimed_until", TIME, nullable=False),
        sa.Column("made_at", TIME, nullable=True),
        sa.Column("covers_until", TIME, nullable=True),
        sa.Column("marks", sa.JSON(), nullable=True),
        sa.Column("totals", sa.JSON(), nullable=True),
        sa.Column("content", sa.JSON(), nullable=True),
        sa.PrimaryKeyConstraint("day", name="pk_reports"),
    )
    op.create_table(
        "report_deliveries",
        sa.Column("day", sa.Date(), nullable=False),
        sa.Column("channel", sa.Text(), nullable=False),
        sa.Column("attempt", sa.Integer(), nullable=False),
        sa.Column("next_attempt_at", TIME, nullable=True),
        sa.Column("delivered_at", TIME, nullable=True),
        sa.Column("error", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["day"], ["reports.day"], name="fk_report_deliveries_day", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("day", "channel", name="pk_report_deliveries"),
    )
    op.create_table(
        "repos",
        sa.Column("id", ID, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("branch", sa.Text(), nullable=True),
        sa.Column("team", sa.Text(), nullable=True),
        sa.Column("poll_seconds", sa.Integer(), nullable=True),
        sa.Column("max_commits", sa.Integer(), nullable=True),
        sa.Column("since", TIME, nullable=True),
        sa.Column("added_at", TIME, nullable=False),
        sa.Column("removed_at", TIME, nullable=True),
        sa.Column("head_branch", sa.Text(), nullable=True),
        sa.Column("head_commit", sa.Text(), nullable=True),
        sa.Column("polled_at", TIME, nullable=True),
        sa.Column("next_poll_at", TIME, nullable=False),
        sa.Column("poll_error", sa.Text(), nullable=True),
        sa.Column("work_error", sa.Text(), nullable=True),
        sa.Column("engine", sa.Text(), nullable=True),
        sa.Column("policy_id", ID, nullable=True),
        sa.Column("planned_seq", sa.BigInteger(), nullable=False),
        sa.Column("folded_seq", sa.BigInteger(), nullable=False),
        sa.Column("backfilling", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["policy_id"], ["policies.id"], name="fk_repos_policy_id"),
        sa.PrimaryKeyConstraint("id", name="pk_repos"),
        sa.UniqueConstraint("name", name="uq_repos_name"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_repos_next_poll_at", "repos", ["next_poll_at"])
    op.create_index("ix_repos_team", "repos", ["team"])
    op.create_table(
        "evaluations",
        sa.Column("repo_id", ID, nullable=False),
        sa.Column("seq", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("commit", sa.Text(), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("committed_at", TIME, nullable=False),
        sa.Column("cause", sa.Text(), nullable=False),
        sa.Column("time", TIME, nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("dropped", sa.Boolean(), nullable=False),
        sa.Column("engine", sa.Text(), nullable=False),
        sa.Column("policy_id", ID, nullable=True),
        sa.Column("result", sa.JSON(), nullable=True),
        sa.Column("digest", sa.Text(), nullable=True),
        sa.Column("recorded_at", TIME, nullable=True),
        sa.ForeignKeyConstraint(["policy_id"], ["policies.id"], name="fk_evaluations_policy_id"),
        sa.ForeignKeyConstraint(["repo_id"], ["repos.id"], name="fk_evaluations_repo_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("repo_id", "seq", name="pk_evaluations"),
    )
    op.create_index("ix_evaluations_commit", "evaluations", ["commit"])
    op.create_index("ix_evaluations_repo_id_time", "evaluations", ["repo_id", "time"])
    op.create_index("ix_evaluations_state_repo_id_seq", "evaluations", ["state", "repo_id", "seq"])
    op.create_table(
        "fold_memories",
        sa.Column("repo_id", ID, nullable=False),
        sa.Column("memory", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["repo_id"], ["repos.id"], name="fk_fold_memories_repo_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("repo_id", name="pk_fold_memories"),
    )
    op.create_table(
        "jobs",
        sa.Column("id", ID, nullable=False),
        sa.Column("repo_id", ID, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("first_seq", sa.BigInteger(), nullable=False),
        sa.Column("last_seq", sa.BigInteger(), nullable=False),
        sa.Column("engine", sa.Text(), nullable=False),
        sa.Column("priority", sa.Integer(), nullable=False),
        sa.Column("available_at", TIME, nullable=False),
        sa.Column("owner", sa.Text(), nullable=True),
        sa.Column("attempt", sa.Integer(), nullable=False),
        sa.Column("strikes", sa.Integer(), nullable=False),
        sa.Column("error", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["repo_id"], ["repos.id"], name="fk_jobs_repo_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name="pk_jobs"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_jobs_priority_id", "jobs", ["priority", "id"])
    op.create_index("ix_jobs_repo_id", "jobs", ["repo_id"])
    op.create_table(
        "placements",
        sa.Column("repo_id", ID, nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("cluster", sa.Text(), nullable=True),
        sa.Column("namespace", sa.Text(), nullable=True),
        sa.Column("only_domain", sa.Text(), nullable=True),
        sa.Column("record", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["repo_id"], ["repos.id"], name="fk_placements_repo_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("repo_id", "key", name="pk_placements"),
    )
    op.create_index("ix_placements_only_domain_repo_id", "placements", ["only_domain", "repo_id"])
    op.create_table(
        "tip_findings",
        sa.Column("repo_id", ID, nullable=False),
        sa.Column("position", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("rule", sa.Text(), nullable=False),
        sa.Column("severity", sa.Text(), nullable=False),
        sa.Column("cluster", sa.Text(), nullable=True),
        sa.Column("namespace", sa.Text(), nullable=True),
        sa.Column("resource", sa.Text(), nullable=True),
        sa.Column("finding", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["repo_id"], ["repos.id"], name="fk_tip_findings_repo_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("repo_id", "position", name="pk_tip_findings"),
    )
    op.create_table(
        "tips",
        sa.Column("repo_id", ID, nullable=False),
        sa.Column("seq", sa.BigInteger(), nullable=False),
        sa.Column("commit", sa.Text(), nullable=False),
        sa.Column("evaluated_at", TIME, nullable=False),
        sa.Column("policy_digest", sa.Text(), nullable=False),
        sa.Column("files", sa.Integer(), nullable=False),
        sa.Column("objects", sa.Integer(), nullable=False),
        sa.Column("workloads", sa.Integer(), nullable=False),
        sa.Column("gaps", sa.Integer(), nullable=False),
        sa.Column("skipped", sa.Integer(), nullable=False),
        sa.Column("coverage", sa.JSON(), nullable=False),
        sa.Column("waivers", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["repo_id"], ["repos.id"], name="fk_tips_repo_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("repo_id", name="pk_tips"),
    )
    op.create_table(
        "violations",
        sa.Column("id", ID, nullable=False),
        sa.Column("repo_id", ID, nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("lifetime", sa.Integer(), nullable=False),
        sa.Column("unverified", sa.Boolean(), nullable=False),
        sa.Column("rule", sa.Text(), nullable=False),
        sa.Column("severity", sa.Text(), nullable=False),
        sa.Column("cluster", sa.Text(), nullable=True),
        sa.Column("namespace", sa.Text(), nullable=True),
        sa.Column("resource", sa.Text(), nullable=True),
        sa.Column("finding", sa.JSON(), nullable=False),
        sa.Column("opened_seq", sa.BigInteger(), nullable=False),
        sa.Column("opened_commit", sa.Text(), nullable=False),
        sa.Column("opened_time", TIME, nullable=False),
        sa.Column("opened_author", sa.Text(), nullable=True),
        sa.Column("opened_reason", sa.Text(), nullable=False),
        sa.Column("opened_recorded_at", TIME, nullable=False),
        sa.Column("closed_seq", sa.BigInteger(), nullable=True),
        sa.Column("closed_commit", sa.Text(), nullable=True),
        sa.Column("closed_time", TIME, nullable=True),
        sa.Column("closed_author", sa.Text(), nullable=True),
        sa.Column("closed_reason", sa.Text(), nullable=True),
        sa.Column("closed_recorded_at", TIME, nullable=True),
        sa.ForeignKeyConstraint(["repo_id"], ["repos.id"], name="fk_violations_repo_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name="pk_violations"),
        sqlite_autoincrement=True,
    )
    op.create_index(
        "ix_violations_closing", "violations", ["closed_time", "id", "repo_id", "closed_reason", "opened_time"]
    )
    op.create_index("ix_violations_cluster_closed_time_id", "violations", ["cluster", "closed_time", "id"])
    op.create_index(
        "ix_violations_cluster_lifetime_opened_time_id", "violations", ["cluster", "lifetime", "opened_time", "id"]
    )
    op.create_index("ix_violations_namespace_closed_time_id", "violations", ["namespace", "closed_time", "id"])
    op.create_index(
        "ix_violations_namespace_lifetime_opened_time_id", "violations", ["namespace", "lifetime", "opened_time", "id"]
    )
    op.create_index(
        "ix_violations_opening",
        "violations",
        ["lifetime", "opened_time", "id", "repo_id", "rule", "cluster", "severity", "closed_time"],
    )
    op.create_index("ix_violations_repo_id_closed_seq", "violations", ["repo_id", "closed_seq"])
    op.create_index("ix_violations_repo_id_closed_time_id", "violations", ["repo_id", "closed_time", "id"])
    op.create_index("ix_violations_repo_id_opened_seq", "violations", ["repo_id", "opened_seq"])
    op.create_index(
        "ix_violations_repo_opening",
        "violations",
        ["repo_id", "lifetime", "opened_time", "id", "rule", "cluster", "severity", "closed_time"],
    )
    op.create_index(
        "ix_violations_resource_lifetime_opened_time_id", "violations", ["resource", "lifetime", "opened_time", "id"]
    )
    op.create_index("ix_violations_rule_closed_time_id", "violations", ["rule", "closed_time", "id"])
    op.create_index(
        "ix_violations_rule_lifetime_opened_time_id", "violations", ["rule", "lifetime", "opened_time", "id"]
    )
    op.create_index("ix_violations_severity_closed_time_id", "violations", ["severity", "closed_time", "id"])
    op.create_index(
        "ix_violations_severity_lifetime_opened_time_id", "violations", ["severity", "lifetime", "opened_time", "id"]
    )
    op.create_table(
        "waiver_sets",
        sa.Column("repo_id", ID, nullable=False),
        sa.Column("from_seq", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("from_time", TIME, nullable=False),
        sa.Column("waivers", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["repo_id"], ["repos.id"], name="fk_waiver_sets_repo_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("repo_id", "from_seq", name="pk_waiver_sets"),
    )
    op.create_table(
        "violation_versions",
        sa.Column("violation_id", ID, nullable=False),
        sa.Column("from_seq", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("to_seq", sa.BigInteger(), nullable=True),
        sa.Column("from_time", TIME, nullable=False),
        sa.Column("to_time", TIME, nullable=True),
        sa.Column("repo_id", ID, nullable=False),
        sa.Column("unverified", sa.Boolean(), nullable=False),
        sa.Column("rule", sa.Text(), nullable=False),
        sa.Column("severity", sa.Text(), nullable=False),
        sa.Column("cluster", sa.Text(), nullable=True),
        sa.Column("namespace", sa.Text(), nullable=True),
        sa.Column("resource", sa.Text(), nullable=True),
        sa.Column("finding", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["repo_id"], ["repos.id"], name="fk_violation_versions_repo_id", ondelete="CASCADE"),
        sa.ForeignKeyConstraint(
            ["violation_id"], ["violations.id"], name="fk_violation_versions_violation_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("violation_id", "from_seq", name="pk_violation_versions"),
    )
    op.create_index(
        "ix_violation_versions_from_time_severity_repo_id", "violation_versions", ["from_time", "severity", "repo_id"]
    )
    op.create_index("ix_violation_versions_repo_id_to_seq", "violation_versions", ["repo_id", "to_seq"])
    op.create_index(
        "ix_violation_versions_to_time_severity_repo_id", "violation_versions", ["to_time", "severity", "repo_id"]
    )
