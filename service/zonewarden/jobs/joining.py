"""Gives the commits of several repositories one order, and plans an evaluation wherever one of them reaches.

With more than one repository tracked, new evaluations are held back. They are gathered into a batch, and a job
exports each repository in it. The batch is then replayed in the order of time: each held evaluation is released with
the exports of its moment pinned, and a repository whose pins a commit changes gets an evaluation credited to it.
"""

from bisect import insort
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from datetime import UTC, datetime
from itertools import islice

from sqlalchemy import Connection, delete, insert, select, update

from zonewarden.core.finding import Trigger
from zonewarden.core.records import from_json, to_json
from zonewarden.engine.exports import Exports, read_part, repo_part, users_part, wanted_keys
from zonewarden.git.command import on_silent_remote
from zonewarden.history.write.advance import lock_joining, lock_repo
from zonewarden.history.write.handovers import next_handover
from zonewarden.jobs.export_parts import load_parts
from zonewarden.jobs.pins import ExportTask, ExportVersion, Pins, Step, StoredExport, repos_by_address
from zonewarden.jobs.planner import SHORT_HISTORY, EvaluationPlanner, add_job
from zonewarden.settings import Settings
from zonewarden.store.columns import Row
from zonewarden.store.database import Database
from zonewarden.store.states import EvaluationState, JobKind
from zonewarden.store.tables import evaluations, exports, jobs, repos

# New repositories have a batch of their own, so that a long history holds up no other repository's commits.
NEW_BATCH, LIVE_BATCH = "new", "live"
# A remote that is silent for this much of the time that it may take is not waited for.
_SHARE_OF_REMOTE_TIMEOUT = 1 / 3
_BEFORE_ALL = datetime.min.replace(tzinfo=UTC)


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
            touched |= _Replay(connection, visible).run(tasks, results)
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
    return set(started) | _Replay(connection, tracked).run({}, {})


def _steps(connection: Connection, repo: Row) -> list[Step]:
    """Returns the commit that the repository was last released at, if any, and then its held evaluations."""
    held_seq = connection.scalar(select(repos.c.held_seq).filter_by(id=repo.id))
    ours = select(*evaluations.c["time", "committed_at", "seq", "commit", "cause", "policy_id"]).where(
        evaluations.c.repo_id == repo.id, evaluations.c.state != EvaluationState.SUPERSEDED
    )
    released = ours.where(evaluations.c.seq < held_seq) if held_seq else ours
    base = connection.execute(released.order_by(evaluations.c.seq.desc()).limit(1))
    steps = [Step(_BEFORE_ALL, repo.name, 0, row.commit, Trigger.POLICY, row.policy_id) for row in base]
    held = connection.execute(ours.where(evaluations.c.seq >= held_seq).order_by(evaluations.c.seq)) if held_seq else ()
    order = _BEFORE_ALL
    for row in held:
        # After an upgrade every waiting commit has the time of the upgrade, so the commit's own time gives the order.
        if row.cause == Trigger.COMMIT:
            order = max(order, row.committed_at)
        elif row.cause != Trigger.POLICY or order > _BEFORE_ALL:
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
    sound = {repo.name for repo in tracked if repo.id in exported and not (repo.poll_error or repo.work_error)}

    def is_due(user: Row) -> bool:
        """An export may lack what is in a tree that could not be read."""
        trees, recovered = user.export["trees"], sound.intersection((user.pins or {}).get("failed", ()))
        return any(
            is_outdated(user.repo_id, key, pin) or (pin and pin["repo"] in recovered) for key, pin in trees.items()
        )

    return [free[user.repo_id] for user in stored if user.repo_id in free and is_due(user)]


class _Replay:
    """Holds the exports of the repositories in view, and moves them through one batch."""

    def __init__(self, connection: Connection, visible: Sequence[Row]) -> None:
        self._connection, self._repos = connection, {repo.name: repo for repo in visible}
        self._names = {repo.id: repo.name for repo in visible}
        self._exports, self._current = Exports(), dict[str, StoredExport]()
        # By a part's key, and then by its digest and whether they fail, these repositories give it. They are sorted.
        self._providers: dict[str, dict[tuple[str, bool], list[str]]] = defaultdict(dict)
        self._wanted: dict[str, frozenset[str]] = {}
        self._wanted_by: dict[str, set[str]] = defaultdict(set)
        self._held_by: dict[str, set[str]] = defaultdict(set)
        self._pins: dict[str, Pins] = defaultdict(Pins)
        self._changed_at: dict[str, datetime] = defaultdict(lambda: _BEFORE_ALL)
        self._texts: dict[str, str] = {}
        self._plans: dict[str, EvaluationPlanner] = {}
        # The next evaluation of each of these repositories takes part in the handover with this number.
        self._handing_over, self._handover = set[str](), next_handover(connection)
        stored = select(*exports.c["repo_id", "export", "pins", "changed_at"]).where(exports.c.export.is_not(None))
        rows = [row for row in connection.execute(stored) if row.repo_id in self._names]
        self._load_texts(export := [from_json(StoredExport, row.export) for row in rows])
        for row, current in zip(rows, export, strict=True):
            name = self._names[row.repo_id]
            self._publish(name, current)
            self._pins[name], self._changed_at[name] = from_json(Pins, row.pins), row.changed_at or _BEFORE_ALL

    def run(self, tasks: dict[int, tuple[Step, ...]], results: dict[int, list[ExportVersion]]) -> set[int]:
        versions = defaultdict(list)
        self._load_texts(version.export for result in results.values() for version in result)
        for id, result in results.items():
            for repo, seq, export in result:
                versions[repo, seq].append((self._names[id], export))
        steps = sorted(step for task in tasks.values() for step in task)

        # What has changed with no commit to blame comes first: tracking, removal, failure and `--with`.
        for name, export in (version for step in steps if not step.seq for version in versions[step.repo, 0]):
            self._move(name, export)
        self._note_handovers(self._current)
        about_to_repeat = {task[1].repo for task in tasks.values() if task[1:] and task[1].cause is Trigger.POLICY}
        for name in sorted(self._current):
            # A failure gets an evaluation of its own, or a new policy would be blamed for what it hides.
            if name not in about_to_repeat or self._pins_of(name).failed != self._pins[name].failed:
                self._repin(name, None)
        for step in steps:
            if step.seq:
                self._take(step, versions[step.repo, step.seq])
        return self._save({task[-1].repo: task[-1].commit for task in tasks.values()})

    def _take(self, step: Step, versions: list[tuple[str, StoredExport]]) -> None:
        is_first, reached = step.repo not in self._current, set[str]()
        for name, export in versions:
            before = self._current.get(name, StoredExport())
            self._move(name, export)
            reached |= {name} | self._readers(name, before)
        reached |= self._note_handovers(reached | {step.repo}, step.repo)
        self._pins[step.repo] = pins = self._pins_of(step.repo)
        # Both sides of a handover take one time, so that the past never shows a violation twice or not at all.
        times = [*(self._changed_at[name] for name in pins.parts), *(self._plan(n).time for n in self._handing_over)]
        earliest = max(filter(None, times), default=_BEFORE_ALL)
        cause = self._plan(step.repo).release_next(to_json(pins) if pins != Pins() else None, earliest)
        self._mark_handover(step.repo)
        if versions:
            self._changed_at[step.repo] = cause["time"]
        trigger = Trigger.OTHER_BASELINE if is_first else step.cause
        for name in sorted(reached - {step.repo}):
            self._repin(name, cause | {"cause": trigger, "by_repo": step.repo, "by_commit": step.commit})

    def _repin(self, name: str, cause: dict[str, object] | None) -> None:
        before, pins = self._pins[name], self._pins_of(name)
        if pins != before or name in self._handing_over:
            trigger = Trigger.POLICY if pins.failed == before.failed else Trigger.OTHER_UNAVAILABLE
            if not cause or cause["cause"] == Trigger.POLICY:
                cause = (cause or {}) | {"cause": trigger}
            if self._plan(name).repeat(to_json(pins) if pins != Pins() else None, cause):
                self._pins[name] = pins
                self._mark_handover(name)
        self._handing_over.discard(name)

    def _note_handovers(self, names: Iterable[str], moving: str | None = None) -> set[str]:
        """Returns those of the repositories whose files are now deployed differently, with those that deploy them."""
        sides = set[str]()
        for name in sorted(name for name in names if name in self._current):
            before, now = self._pinned_deployers(name), self._deployers(name)
            if before != now and not self._is_failing(name) and (name == moving or self._plan(name).can_repeat):
                changed = {other for other, _ in before.items() ^ now.items()}
                objects = {other: read_part(self._texts[digest]).deployed for other, digest in now.items()}
                moved = frozenset[str]().union(*(objects.get(other, ()) for other in changed))
                # One that deploys the same object to the same cluster may have its violations already.
                sharing = (other for other, theirs in objects.items() if not moved.isdisjoint(theirs))
                sides |= {name, *sharing, *(changed & self._current.keys())}
        self._handover += bool(sides and not self._handing_over)
        self._handing_over |= sides
        return sides

    def _deployers(self, name: str) -> dict[str, str]:
        """Gives the digest of each one's part. Nothing is handed over to or from a repository that is failing."""
        if self._is_failing(name):
            return {other: part for other, part in self._pinned_deployers(name).items() if other in self._current}
        versions = self._providers.get(repo_part(name), {})
        return {other: digest for (digest, _), others in versions.items() for other in others if other != name}

    def _pinned_deployers(self, name: str) -> dict[str, str]:
        key = repo_part(name)
        return {other: parts[key] for other, parts in self._pins[name].parts.items() if key in parts}

    def _mark_handover(self, name: str) -> None:
        if name in self._handing_over:
            self._handing_over.remove(name)
            self._plan(name).mark_handover(self._handover)

    def _move(self, name: str, export: StoredExport) -> None:
        """What could not be read, its own commit or another's tree, leaves what the last export said of that."""
        before, unread = self._current.get(name, StoredExport()), set(map(repo_part, export.unavailable))
        parts = {key: digest for key, digest in export.parts.items() if key not in unread}
        parts |= {key: before.parts[key] for key in sorted(unread & before.parts.keys())}
        self._publish(name, before._replace(failed=True) if export.failed else export._replace(parts=parts))

    def _publish(self, name: str, export: StoredExport) -> None:
        before, self._current[name] = self._current.get(name, StoredExport()), export
        for key, digest in before.parts.items():
            version = digest, before.failed or self._is_unavailable(name)
            self._providers[key][version].remove(name)
            if not self._providers[key][version]:
                del self._providers[key][version]
        for key, digest in export.parts.items():
            insort(self._providers[key].setdefault((digest, export.failed or self._is_unavailable(name)), []), name)
        self._exports.set(name, {key: self._texts[digest] for key, digest in export.parts.items()})

    def _readers(self, name: str, before: StoredExport) -> set[str]:
        after = self._current[name]
        changed = {key for key, _ in before.parts.items() ^ after.parts.items()}
        if before.failed != after.failed:
            changed |= after.parts.keys()
        return self._held_by[name].union(*(self._wanted_by[key] for key in changed)) if changed else set()

    def _is_unavailable(self, name: str) -> bool:
        return bool(self._repos[name].poll_error or self._repos[name].work_error)

    def _is_failing(self, name: str) -> bool:
        return name in self._repos and (self._current.get(name, StoredExport()).failed or self._is_unavailable(name))

    def _providers_for(self, name: str, key: str) -> Iterator[str]:
        """One application stands for all that use the same classes, or each new one would repeat an evaluation."""
        most = 1 if key.startswith(users_part("")) else None
        for names in self._providers[key].values():
            yield from islice((other for other in names if other != name), most)

    def _pins_of(self, name: str) -> Pins:
        export = self._current.get(name, StoredExport())
        held_with = tuple(other for other in self._repos[name].held_with or () if other in self._current)
        wanted = wanted_keys(export.named, self._exports, held_with)
        for key in self._wanted.get(name, ()):
            self._wanted_by[key].discard(name)
        self._wanted[name] = wanted
        for key in wanted:
            self._wanted_by[key].add(name)
        for other in self._repos[name].held_with or ():
            self._held_by[other].add(name)
        parts: dict[str, dict[str, str]] = defaultdict(dict)
        for key in sorted((wanted & self._providers.keys()) - {repo_part(name)}):
            for other in sorted(self._providers_for(name, key)):
                parts[other][key] = self._current[other].parts[key]
        parts.update((other, dict(self._current[other].parts)) for other in held_with if other != name)
        for theirs in parts.values():
            theirs.pop(repo_part(name), None)
        for other, digest in self._deployers(name).items():
            parts[other][repo_part(name)] = digest
        trees, before = {key: pin for key, pin in export.trees.items() if pin}, self._pins[name]
        # It keeps the violations of files that it no longer deploys until their own repository can take them back.
        former = before.failed | {pin.repo for pin in before.trees.values()}
        in_use = {*parts, *(pin.repo for pin in trees.values())}
        in_use.update(other for other in former if name in self._pinned_deployers(other))
        return Pins(dict(parts), trees, export.unavailable.union(filter(self._is_failing, in_use)), held_with)

    def _plan(self, name: str) -> EvaluationPlanner:
        if name not in self._plans:
            repo = lock_repo(self._connection, self._repos[name].id)
            assert repo
            self._plans[name] = EvaluationPlanner(self._connection, repo, releasing=True)
        return self._plans[name]

    def _load_texts(self, stored: Iterable[StoredExport]) -> None:
        digests = {digest for export in stored for digest in export.parts.values()}
        self._texts |= load_parts(self._connection, digests - self._texts.keys())

    def _save(self, commits: dict[str, str]) -> set[int]:
        for plan in self._plans.values():
            plan.store()
        for name in sorted(commits.keys() | self._plans.keys()):
            changed_at = None if self._changed_at[name] == _BEFORE_ALL else self._changed_at[name]
            values = {"export": to_json(self._current[name]), "pins": to_json(self._pins[name])}
            values |= {"changed_at": changed_at} | ({"commit": commits[name]} if name in commits else {})
            self._connection.execute(update(exports).filter_by(repo_id=self._repos[name].id).values(values))
        return {self._repos[name].id for name, plan in self._plans.items() if plan.has_released}
