"""Runs an export job: works out what one repository gives the others at each step of a batch."""

import heapq
from functools import cached_property

from sqlalchemy import Connection, select, update

from zonewarden.core.errors import ConfigError
from zonewarden.core.finding import Trigger
from zonewarden.core.foreign import ForeignTree
from zonewarden.core.records import from_json, to_json
from zonewarden.git.repository import MissingObjectError, TooManyPathsError
from zonewarden.history.write.advance import lock_joining, lock_repo
from zonewarden.jobs.evaluator import RepoEvaluator
from zonewarden.jobs.export_parts import digest_of, store_parts
from zonewarden.jobs.joining import NEW_BATCH, leave_batch
from zonewarden.jobs.pins import (
    ExportTask,
    ExportVersion,
    Step,
    StoredExport,
    TreePin,
    is_unavailable,
    repos_by_address,
    tree_key,
)
from zonewarden.jobs.queue import LeaseLostError, is_held, record_progress
from zonewarden.jobs.run import INTERRUPTED, InterruptedEvaluationError, JobRun
from zonewarden.store.columns import Row
from zonewarden.store.tables import exports, jobs, repos


class ExportRun(JobRun):
    """It reads trees and no other export, so export jobs can run in any order, and once is enough."""

    def __post_init__(self) -> None:
        with self._database.read() as connection:
            query = select(repos, exports.c.batch, exports.c.task).join(exports).where(repos.c.id == self._job.repo_id)
            repo = connection.execute(query).one_or_none()
        if repo is None or repo.task is None:
            raise LeaseLostError
        self.repo, self._task = repo, from_json(ExportTask, repo.task)
        self.last_commit = self._task.steps[-1].commit if self._task.steps[-1].seq else repo.head_commit
        self._queue = [step for step in self._task.steps if step.cause is not Trigger.REWRITE_STEP]
        self._now = self._queue[0]
        # This holds the commit that each repository whose tree was asked for is at.
        self._tips: dict[str, str | None] = {}
        self._asked: dict[str, TreePin | None] = {}
        self._texts: dict[str, str] = {}

    def give_up_on_first(self) -> None:
        """Leaves out the step that has used up its tries. The repository's own evaluation of it reports the failure."""
        skipped = (*self._task.skipped, self._task.current or (self._now.repo, self._now.seq))
        with self._database.write() as connection:
            self._save_task(connection, self._task._replace(current=None, skipped=skipped))
            connection.execute(update(jobs).where(self._job.held).values(failures=0))

    def leave_batch(self) -> None:
        """Lets the rest of the batch go ahead while this job waits for a remote."""
        with self._database.write() as connection:
            lock_joining(connection)
            if not is_held(connection, self._job):
                raise LeaseLostError
            leave_batch(connection, self.repo.id)

    def run(self, evaluator: RepoEvaluator, holds_own_copy: bool) -> None:
        has_commit = evaluator.tree.repository.has_commit
        gone = {step.commit for step in self._queue if not step.seq and not has_commit(step.commit)}
        walk = evaluator.walk([step.commit for step in self._queue if step.commit not in gone])
        versions: list[ExportVersion] = []
        own = self._now
        while self._queue:
            self._checkpoint()
            self._now = step = heapq.heappop(self._queue)
            if self._job.error:
                with self._database.write() as connection:
                    self._save_task(connection, self._task._replace(current=(step.repo, step.seq)))
            if step.repo != self.repo.name:
                self._tips[step.repo] = step.commit
            elif (own := step).commit not in gone:
                next(walk)
            is_readable = own.commit not in gone and (step.repo, step.seq) not in self._task.skipped
            export = (self._export(evaluator, own) if is_readable else None) or StoredExport(failed=True)
            if not versions or export != versions[-1].export:
                versions.append(ExportVersion(step.repo, step.seq, export))
        if evaluator.tree.lacks_objects and holds_own_copy:
            raise MissingObjectError("objects are missing from the Git repository")
        if self._others.interrupted:
            self._wait_for_trees({repo.name for repo in self._by_address.values() if is_unavailable(repo)})
        if (evaluator.interrupted or self._others.interrupted) and self._job.error != INTERRUPTED:
            raise InterruptedEvaluationError(INTERRUPTED)
        with self._database.write() as connection:
            lock_repo(connection, self.repo.id)
            if connection.scalar(select(exports.c.batch).filter_by(repo_id=self.repo.id)) != self.repo.batch:
                # It has followed the steps of a batch that it has since left, so it starts again.
                raise LeaseLostError
            record_progress(connection, self._job, self._job.last_seq)
            store_parts(connection, self._texts)
            connection.execute(update(exports).filter_by(repo_id=self.repo.id).values(result=to_json(versions)))
            connection.execute(update(repos).filter_by(id=self.repo.id).values(work_error=None))

    def _export(self, evaluator: RepoEvaluator, own: Step) -> StoredExport | None:
        try:
            policy = evaluator.policy(self._central(own.policy_id))
        except (ConfigError, TooManyPathsError):
            return None
        export, named, trees = evaluator.export(policy, self._find_tree)
        parts = {key: digest_of(text) for key, text in export.items()}
        self._texts.update((parts[key], text) for key, text in export.items())
        pins = {tree_key(*pair): self._asked.get(tree_key(*pair)) for pair in trees}
        others = filter(None, (self._by_address.get(pair[0]) for pair in trees if pins[tree_key(*pair)]))
        unavailable = frozenset(other.name for other in others if is_unavailable(other))
        return StoredExport(parts, named, pins, unavailable=unavailable)

    def _find_tree(self, address: str, revision: str) -> ForeignTree | None:
        key, other = tree_key(address, revision), self._by_address.get(address)
        commit = self._tip_of(other) if other and other.id != self.repo.id else None
        self._asked[key] = pin = TreePin(other.name, commit, is_tip=True) if other and commit else None
        if pin and other and revision not in ("", other.head_branch):
            self._asked[key] = None
            self._asked[key] = pin = self._others.resolve(pin, revision)
        return self._others.tree(pin) if pin else None

    def _tip_of(self, other: Row) -> str | None:
        """From the first time that a repository's tree is asked for, its later steps are steps of this job too."""
        if other.name not in self._tips:
            with self._database.read() as connection:
                state = connection.execute(select(exports).filter_by(repo_id=other.id)).one_or_none()
            is_member = state is not None and state.batch == self.repo.batch
            self._tips[other.name] = state.commit if state and self.repo.batch != NEW_BATCH else None
            for step in from_json(ExportTask, state.task).steps if state and is_member else ():
                if step.cause is Trigger.REWRITE_STEP:
                    continue
                if step < self._now or not step.seq:
                    self._tips[other.name] = step.commit
                else:
                    heapq.heappush(self._queue, step)
        return self._tips[other.name]

    @cached_property
    def _by_address(self) -> dict[str, Row]:
        with self._database.read() as connection:
            tracked = select(*repos.c["id", "name", "urls", "head_branch", "poll_error", "work_error"])
            return repos_by_address(connection.execute(tracked.where(repos.c.removed_at.is_(None))))

    def _save_task(self, connection: Connection, task: ExportTask) -> None:
        lock_repo(connection, self.repo.id)
        if not is_held(connection, self._job):
            raise LeaseLostError
        connection.execute(update(exports).filter_by(repo_id=self.repo.id).values(task=to_json(task)))
