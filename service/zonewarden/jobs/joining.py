"""Gives the commits of several repositories one order, and plans an evaluation wherever one of them reaches.

With more than one repository tracked, new evaluations are held back. They are gathered into a batch, and a job
exports each repository in it. The batch is then replayed in the order of time: each held evaluation is released with
the exports of its moment pinned, and a repository whose pins a commit changes gets an evaluation credited to it.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager

from sqlalchemy import Connection, delete, insert, select, update

from zonewarden.core.finding import Trigger
from zonewarden.core.records import from_json, to_json
from zonewarden.git.command import on_silent_remote
from zonewarden.history.write.advance import lock_joining, lock_repo
from zonewarden.jobs.pins import ExportTask, ExportVersion, Step, is_unavailable, repos_by_address
from zonewarden.jobs.planner import SHORT_HISTORY, add_job
from zonewarden.jobs.replay import BEFORE_ALL, Replay
from zonewarden.settings import Settings
from zonewarden.store.columns import Row
from zonewarden.store.database import Database
from zonewarden.store.states import EvaluationState, JobKind
from zonewarden.store.tables import evaluations, exports, jobs, repos

# New repositories have a batch of their own, so that a long history holds up no other repository's commits.
NEW_BATCH, LIVE_BATCH = "new", "live"
# A remote that is silent for this much of the time that it may take is not waited for.
_SHARE_OF_REMOTE_TIMEOUT = 1 / 3


class Joiner:
    """Any number of processes may have one."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._settled: list[object] | None = None

    def advance(self, all_polled: bool = False, hanging: Collection[int] = ()) -> set[int]:
        """Does what is due, and returns the repositories for which it made work or that wait in a batch.

        New repositories wait until each has been polled, unless `all_polled` says that no more polls are coming.
        They do not wait for those whose polls are `hanging`.
        """
        with self._database.read() as connection:
            tracked = _tracked(connection)
        if len(tracked) < 2 and not any(repo.held_seq or repo.has_state for repo in tracked):
            return set()
        waiting = {repo.id for repo in tracked if repo.batch}
        # A batch's progress matters only once its last job has ended.
        running = {repo.batch for repo in tracked if repo.has_job and not repo.work_error}
        outlook = [all_polled, set(hanging), *(repo.id if repo.batch in running else repo for repo in tracked)]
        if outlook == self._settled:
            return waiting
        with self._database.write() as connection:
            lock_joining(connection)
            touched = _finish_batches(connection)
            touched |= _start_batches(connection, all_polled, hanging)
        self._settled = None if touched else outlook
        return touched | waiting


def if_remote_hangs(settings: Settings, notify: Callable[[], None]) -> AbstractContextManager[None]:
    """The others wait for a remote that is merely slow, since going on without it changes who is credited."""
    return on_silent_remote(settings.remote_timeout_seconds * _SHARE_OF_REMOTE_TIMEOUT, notify)


def leave_batch(connection: Connection, repo_id: int) -> None:
    """A repository that cannot be read goes on by itself, so that it holds up nobody."""
    connection.execute(update(exports).filter_by(repo_id=repo_id).values(batch=f"alone-{repo_id}"))


def _tracked(connection: Connection) -> Sequence[Row]:
    newest = (evaluations.c.repo_id == repos.c.id) & (evaluations.c.seq == repos.c.planned_seq)
    job = select(jobs.c.id).where(jobs.c.repo_id == repos.c.id, jobs.c.kind == JobKind.EXPORT)
    columns = repos.c[
        "id", "name", "urls", "head_branch", "held_with", "held_seq", "engine", "poll_error", "work_error"
    ]
    return connection.execute(
        select(*columns, *exports.c["batch", "commit"], evaluations.c.commit.label("newest"))
        .add_columns(repos.c.polled_at.is_(None).label("is_unpolled"), exports.c.export.is_not(None).label("has_state"))
        .add_columns(job.exists().label("has_job"), job.where(jobs.c.attempt > 0).exists().label("was_tried"))
        .select_from(repos.outerjoin(exports).outerjoin(evaluations, newest))
        .where(repos.c.removed_at.is_(None))
        .order_by(repos.c.id)
    ).all()


def _finish_batches(connection: Connection) -> set[int]:
    tracked, touched = _tracked(connection), set[int]()
    batches = defaultdict(list)
    for repo in tracked:
        if repo.batch in (NEW_BATCH, LIVE_BATCH) and repo.was_tried and repo.work_error:
            leave_batch(connection, repo.id)
        elif repo.batch:
            batches[repo.batch].append(repo)
    for batch, members in sorted(batches.items()):
        if any(repo.has_job for repo in members):
            continue
        for repo in members:
            lock_repo(connection, repo.id)
        ours = (exports.c.batch == batch) & exports.c.repo_id.in_(select(repos.c.id).filter_by(removed_at=None))
        states = connection.execute(select(*exports.c["repo_id", "task", "result"]).where(ours)).all()
        tasks = {state.repo_id: from_json(ExportTask, state.task).steps for state in states}
        results = {state.repo_id: from_json(list[ExportVersion], state.result or []) for state in states}
        connection.execute(update(exports).where(ours).values(batch=None, task=None, result=None))
        # After a force push or an upgrade the batch is void, and its repositories start another.
        if all(results[r.id] and _steps(connection, r)[: len(tasks[r.id])] == list(tasks[r.id]) for r in members):
            visible = members if batch == NEW_BATCH else _tracked(connection)
            touched |= Replay(connection, visible).run(tasks, results)
        touched.update(tasks)
    return touched


def _start_batches(connection: Connection, all_polled: bool, hanging: Collection[int]) -> set[int]:
    tracked = _tracked(connection)
    running = {repo.batch for repo in tracked}
    due = (repo for repo in tracked if not repo.batch and repo.newest and (repo.held_seq or repo.commit != repo.newest))
    by_id = {repo.id: repo for repo in tracked}
    members: dict[str, dict[int, list[Step]]] = {NEW_BATCH: {}, LIVE_BATCH: {}}
    is_polling = not all_polled and any(r.is_unpolled and not r.poll_error and r.id not in hanging for r in tracked)
    for repo in due:
        must_wait = repo.held_seq == 1 and (is_polling or NEW_BATCH in running)
        if not must_wait and (steps := _steps(connection, repo)):
            members[NEW_BATCH if steps[0].seq else LIVE_BATCH][repo.id] = steps
    if LIVE_BATCH not in running:
        for repo in _tree_users(connection, tracked, set(members[LIVE_BATCH])):
            members[LIVE_BATCH][repo.id] = _steps(connection, repo)
    if is_polling:
        members[NEW_BATCH] = {}

    started = {id: (name, steps) for name in members.keys() - running for id, steps in members[name].items() if steps}
    for id, (name, steps) in sorted(started.items()):
        lock_repo(connection, id)
        values = {"batch": name, "task": to_json(ExportTask(tuple(steps))), "result": None}
        if not connection.execute(update(exports).filter_by(repo_id=id).values(values)).rowcount:
            connection.execute(insert(exports).values(repo_id=id, **values))
        connection.execute(delete(jobs).filter_by(repo_id=id, kind=JobKind.EXPORT))
        is_long = name == NEW_BATCH and len(steps) > SHORT_HISTORY
        add_job(connection, id, JobKind.EXPORT, 0, 0, by_id[id].engine, int(is_long))
    if LIVE_BATCH in running or members[LIVE_BATCH]:
        return set(started)
    return set(started) | Replay(connection, tracked).run({}, {})


def _steps(connection: Connection, repo: Row) -> list[Step]:
    """Returns the commit that the repository was last released at, if any, and then its held evaluations."""
    held_seq = connection.scalar(select(repos.c.held_seq).filter_by(id=repo.id))
    ours = select(*evaluations.c["time", "committed_at", "seq", "commit", "cause", "policy_id"]).where(
        evaluations.c.repo_id == repo.id, evaluations.c.state != EvaluationState.SUPERSEDED
    )
    released = ours.where(evaluations.c.seq < held_seq) if held_seq else ours
    base = connection.execute(released.order_by(evaluations.c.seq.desc()).limit(1))
    steps = [Step(BEFORE_ALL, repo.name, 0, row.commit, Trigger.POLICY, row.policy_id) for row in base]
    held = connection.execute(ours.where(evaluations.c.seq >= held_seq).order_by(evaluations.c.seq)) if held_seq else ()
    order = BEFORE_ALL
    for row in held:
        # After an upgrade every waiting commit has the time of the upgrade, so the commit's own time gives the order.
        if row.cause == Trigger.COMMIT:
            order = max(order, row.committed_at)
        elif row.cause != Trigger.POLICY or order > BEFORE_ALL:
            order = max(order, row.time)
        steps.append(Step(order, repo.name, row.seq, row.commit, Trigger(row.cause), row.policy_id))
    return steps


def _tree_users(connection: Connection, tracked: Sequence[Row], moving: set[int]) -> list[Row]:
    """Returns the repositories whose targets name a tree that is about to move, or is not as they saw it."""
    by_address, free = repos_by_address(tracked), {repo.id: repo for repo in tracked if not repo.batch}

    def is_outdated(user: int, key: str, pin: object) -> bool:
        address, _, revision = key.partition(" ")
        other = by_address.get(address)
        if other is None or other.id == user or other.commit is None:
            return pin is not None
        if revision in ("", other.head_branch):
            return other.id in moving or pin != {"repo": other.name, "commit": other.commit, "is_tip": True}
        return other.id in moving and pin is None

    query = select(*exports.c["repo_id", "export", "pins"]).where(exports.c.export.is_not(None))
    stored = [row for row in connection.execute(query) if not row.export["failed"]]
    exported = {row.repo_id for row in stored}
    sound = {repo.name for repo in tracked if repo.id in exported and not is_unavailable(repo)}

    def is_due(user: Row) -> bool:
        """An export may lack what is in a tree that could not be read."""
        trees, recovered = user.export["trees"], sound.intersection((user.pins or {}).get("failed", ()))
        return any(
            is_outdated(user.repo_id, key, pin) or (pin and pin["repo"] in recovered) for key, pin in trees.items()
        )

    return [free[user.repo_id] for user in stored if user.repo_id in free and is_due(user)]
