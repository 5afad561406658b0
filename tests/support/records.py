"""What is stored, read straight from the tables in forms that tests can compare."""

from collections import defaultdict

from sqlalchemy import or_, select

from zonewarden.store.tables import evaluations, placements, repos, tips, violations, waiver_sets
from zonewarden.store.tables import violation_versions as versions


def rows(database, table, *conditions):
    with database.read() as connection:
        return connection.execute(select(table).where(*conditions).order_by(*table.primary_key)).all()


def stretches(database, rule):
    """Opening commit and reason, and closing commit and reason, of each violation of a rule, oldest first."""
    found = rows(database, violations, violations.c.rule == rule)
    return [(v.opened_commit, v.opened_reason, v.closed_commit, v.closed_reason) for v in found]


def open_at(connection, repo_id, commit):
    """The versions of the violations that were open at the last good evaluation of a commit; None if it has none."""
    looks = select(evaluations.c.seq).filter_by(repo_id=repo_id, commit=commit, state="done")
    seq = connection.scalar(looks.order_by(evaluations.c.seq.desc()).limit(1))
    if seq is None:
        return None
    then = versions.c.from_seq <= seq, or_(versions.c.to_seq.is_(None), versions.c.to_seq > seq)
    return connection.execute(select(versions).filter_by(repo_id=repo_id).where(*then)).all()


def whole_record(database, name):
    """All that is kept of a repository, without ids and what only says when the work happened to run."""
    (repo,) = rows(database, repos, repos.c.name == name)

    def ours(table):
        return rows(database, table, table.c.repo_id == repo.id)

    looks = [row for row in ours(evaluations) if row.state != "superseded"]
    place = {row.seq: number for number, row in enumerate(looks)} | {None: None}
    # From the first event that no commit caused, times are those of the clock.
    first_seen = min((row.seq for row in looks if row.cause != "commit"), default=float("inf"))
    times = {row.seq: row.time for row in looks} | {None: None}

    def when(seq, time):
        if seq == 0:
            return "in another repository"
        assert time == times[seq]
        return place[seq], time if seq and seq < first_seen else None

    lives = defaultdict(list)
    for v in ours(versions):
        lives[v.violation_id].append(
            (when(v.from_seq, v.from_time), when(v.to_seq, v.to_time), v.unverified, v.finding)
        )
    return {
        "evaluations": [(e.commit, e.cause, e.state, e.error, e.dropped, when(e.seq, e.time)) for e in looks],
        "violations": [
            {
                "opened": (when(v.opened_seq, v.opened_time), v.opened_commit, v.opened_author, v.opened_reason),
                "closed": (when(v.closed_seq, v.closed_time), v.closed_commit, v.closed_author, v.closed_reason),
                "now": (v.state, v.unverified, v.finding, v.is_handed_over, bool(v.first_id)),
                "versions": lives[v.id],
            }
            for v in ours(violations)
        ],
        "waivers": [(place[row.from_seq], row.waivers) for row in ours(waiver_sets)],
        "tip": [(row.commit, row.coverage, row.waivers) for row in ours(tips)],
        "placements": sorted((row.key, row.digest) for row in ours(placements)),
    }
