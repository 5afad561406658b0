"""Runs one job: evaluates its commits, and stores the results as it goes."""

import logging
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, select, update

from zonewarden.config.central import CentralPolicy
from zonewarden.config.policy import Policy
from zonewarden.core.errors import ConfigError
from zonewarden.core.records import from_json
from zonewarden.engine.delta import EvaluationDelta
from zonewarden.git.repository import MissingObjectError, TooManyPathsError
from zonewarden.history.write.advance import Advance, lock_repo
from zonewarden.history.write.retry import Retry, next_success
from zonewarden.history.write.tip import Tip, carry_tip, store_tip, tip_has_policy
from zonewarden.jobs.evaluator import RepoEvaluator, waivers_json
from zonewarden.jobs.others import OtherRepos
from zonewarden.jobs.pins import Pins
from zonewarden.jobs.planner import plan_last_good_tip
from zonewarden.jobs.queue import MOST_TRIES, Job, LeaseLostError, is_held, record_progress
from zonewarden.store.columns import Row
from zonewarden.store.database import Database
from zonewarden.store.states import EvaluationState, JobKind, Trigger
from zonewarden.store.tables import evaluations, repos

INVALID_CONFIGURATION = "the configuration is invalid: "
SECONDS_PER_TRANSACTION = 2

INTERRUPTED = "a renderer was interrupted"
_log = logging.getLogger(__name__)
_COLUMNS = [
    evaluations.c[name] for name in ("seq", "commit", "cause", "state", "digest", "engine", "policy_id", "pins")
]


class InterruptedEvaluationError(Exception):
    """A renderer was cut short."""


class UnavailableError(Exception):
    """Something that the job needs cannot be had just now, through no fault of its commits."""


@dataclass(eq=False)
class JobRun:
    """What a worker hands to every kind of job."""

    _database: Database
    _job: Job
    _central: Callable[[int | None], CentralPolicy | None]
    # It is called before each commit, and raises when the work is to end.
    _checkpoint: Callable[[], None]
    _others: OtherRepos

    def __post_init__(self) -> None:
        """Reads what the job is to do. Raises `LeaseLostError` if that is gone."""

    def _wait_for_trees(self, known_to_fail: Collection[str] = ()) -> None:
        """Joining takes it that the job saw each tree of a sound repository, and hands violations over on that."""
        if awaited := self._others.awaited().difference(known_to_fail):
            self._checkpoint()
            raise UnavailableError(f"it deploys files of {min(awaited)}, which cannot be fetched or read")


class EvaluationRun(JobRun):
    def __post_init__(self) -> None:
        job = self._job
        with self._database.read() as connection:
            repo = connection.execute(select(repos).where(repos.c.id == job.repo_id)).one_or_none()
            self._rows = self._evaluations(connection, evaluations.c.seq.between(job.first_seq, job.last_seq))
            self._before = self._previous(connection, job.first_seq)
        if repo is None or not self._rows:
            raise LeaseLostError
        self.repo = repo
        # After a crash each commit is stored alone, so that the next crash names the one at fault.
        self._one_by_one = job.error is not None
        self._holds_own_copy = False
        self._was_interrupted = job.failures > 0 and job.error == INTERRUPTED

    @property
    def last_commit(self) -> str:
        return str(self._rows[-1].commit)

    def give_up_on_first(self) -> None:
        """Marks the commit that has used up its tries as failed."""
        first, failure = self._rows[0], EvaluationDelta(error=f"{self._job.error}, in each of {MOST_TRIES} tries")
        self._store({first.seq: failure})

    def run(self, evaluator: RepoEvaluator, holds_own_copy: bool) -> None:
        self._holds_own_copy = holds_own_copy
        evaluator.forget_base()
        if self._job.kind is JobKind.RUN:
            if not self._only_waivers_changed(evaluator):
                self._run_commits(evaluator)
            return
        (row,) = self._rows
        result = self._snapshot_at(evaluator, row)
        tip = None if result.error else evaluator.tip(row.seq, row.commit)
        if self._job.kind is JobKind.RETRY and not result.error:
            self._retry(evaluator, row, result, tip)
        else:
            self._store({row.seq: result}, tip=tip)

    def _only_waivers_changed(self, evaluator: RepoEvaluator) -> bool:
        """Stores a new central policy that cannot change this repository's findings, with no evaluation."""
        row, before = self._rows[0], self._before
        if len(self._rows) > 1 or row.cause != Trigger.POLICY or before is None:
            return False
        if before.engine != row.engine or before.state != EvaluationState.DONE or before.pins != row.pins:
            return False
        evaluator.move_to(row.commit)
        self._show_others(evaluator, row)
        try:
            policy = evaluator.policy(self._central(row.policy_id))
        except (ConfigError, TooManyPathsError):
            return False
        waivers = waivers_json(policy)
        with self._database.read() as connection:
            if not tip_has_policy(connection, self.repo.id, before.seq, policy.digest):
                return False
        with self._writing({row.seq: EvaluationDelta(waivers=waivers)}) as (connection, _):
            carry_tip(connection, self.repo.id, before.seq, row.seq, waivers)
        return True

    def _run_commits(self, evaluator: RepoEvaluator) -> None:
        policy, continuous = self._start_from_previous(evaluator)
        results: dict[int, EvaluationDelta] = {}
        stored_at, last_good = time.monotonic(), None
        for row in self._walk(evaluator):
            result, policy = self._result(evaluator, row, policy, continuous)
            continuous, last_good = not result.error, last_good if result.error else row
            results[row.seq] = result
            if row is self._rows[-1]:
                tip = evaluator.tip(last_good.seq, last_good.commit) if last_good else None
                self._store(results, evaluator.digest() if continuous else None, tip)
            elif self._one_by_one or time.monotonic() - stored_at > SECONDS_PER_TRANSACTION:
                self._store(results)
                results, stored_at = {}, time.monotonic()

    def _walk(self, evaluator: RepoEvaluator) -> Iterator[Row]:
        for rows in [[row] for row in self._rows] if self._one_by_one else [self._rows]:
            for row, _ in zip(rows, evaluator.walk([row.commit for row in rows]), strict=True):
                self._checkpoint()
                yield row

    def _result(
        self, evaluator: RepoEvaluator, row: Row, former: Policy | None, continuous: bool
    ) -> tuple[EvaluationDelta, Policy | None]:
        """Returns the result for the current commit, and the last valid policy."""
        central = self._central(row.policy_id)
        self._show_others(evaluator, row)
        try:
            policy = evaluator.policy(central)
        except TooManyPathsError as error:
            return EvaluationDelta(error=str(error)), former
        except ConfigError as error:
            self._refuse_local_failure(evaluator, row)
            return EvaluationDelta(error=f"{INVALID_CONFIGURATION}{error}"), former
        if former and former.digest != policy.digest and row.cause == Trigger.COMMIT:
            under_former = evaluator.snapshot(former)
            result = evaluator.snapshot(policy)._replace(former=under_former)
        else:
            result = evaluator.difference(policy) if continuous else evaluator.snapshot(policy)
        self._refuse_local_failure(evaluator, row)
        return result, policy

    def _show_others(self, evaluator: RepoEvaluator, row: Row) -> None:
        evaluator.see(from_json(Pins, row.pins) if row.pins else Pins(), self._others)

    def _snapshot_at(self, evaluator: RepoEvaluator, row: Row) -> EvaluationDelta:
        former = self._last_valid_policy(evaluator, self._before) if self._job.kind is JobKind.RETRY else None
        evaluator.move_to(row.commit)
        return self._result(evaluator, row, former, continuous=False)[0]

    def _refuse_local_failure(self, evaluator: RepoEvaluator, row: Row) -> None:
        """Raises if objects or a tree were missing, or a renderer was interrupted: another try may do better."""
        if evaluator.tree.lacks_objects and (
            self._holds_own_copy or not evaluator.tree.repository.has_commit(row.commit)
        ):
            raise MissingObjectError("objects are missing from the Git repository")
        self._wait_for_trees()
        is_interrupted = evaluator.interrupted or self._others.interrupted
        if is_interrupted:
            self._checkpoint()
            # An interruption that happens twice in a row is stored, as a coverage gap.
            if not self._was_interrupted:
                raise InterruptedEvaluationError(INTERRUPTED)
        self._was_interrupted = is_interrupted

    def _start_from_previous(self, evaluator: RepoEvaluator) -> tuple[Policy | None, bool]:
        """Returns the last valid policy before the job, and whether its first result can be a difference."""
        before = self._before
        if before is None or not evaluator.tree.repository.has_commit(before.commit):
            return None, False
        policy = self._last_valid_policy(evaluator, before)
        if policy and before.digest and evaluator.tree.commit == before.commit and not self._one_by_one:
            return policy, self._rows[0].cause == Trigger.COMMIT and evaluator.agrees_with(
                before.seq, policy, before.digest
            )
        return policy, False

    def _last_valid_policy(self, evaluator: RepoEvaluator, row: Row | None) -> Policy | None:
        """It is read from Git, so that it is the same wherever a job begins."""
        while row and evaluator.tree.repository.has_commit(row.commit):
            self._checkpoint()
            if row.state != EvaluationState.FAILED:
                evaluator.move_to(row.commit)
                self._show_others(evaluator, row)
                central = self._central(row.policy_id)
                try:
                    return evaluator.policy(central)
                except (ConfigError, TooManyPathsError):
                    pass
            with self._database.read() as connection:
                row = self._previous(connection, row.seq)
        return None

    def _retry(self, evaluator: RepoEvaluator, row: Row, result: EvaluationDelta, tip: Tip | None) -> None:
        repo_id = self._job.repo_id
        with self._database.read() as connection:
            success = next_success(connection, repo_id, row.seq)
            later = self._evaluations(connection, evaluations.c.seq == success.seq) if success else []
        following = None
        if later:
            # Where a force push has taken that commit away, nothing is known to have changed by then.
            reachable = evaluator.tree.repository.has_commit(later[0].commit)
            following = self._snapshot_at(evaluator, later[0]) if reachable else result
            following, tip = result if following.error else following, None
        with self._database.read() as connection:
            if next_success(connection, repo_id, row.seq) != success:
                raise LeaseLostError
            retry = Retry(connection, repo_id, row.seq, result, following)
        with self._database.write() as connection:
            lock_repo(connection, repo_id)
            if not retry.is_current(connection):
                raise LeaseLostError
            record_progress(connection, self._job, row.seq)
            retry.write(connection)
            if tip:
                store_tip(connection, repo_id, tip, backfilling=False)

    def _store(self, results: dict[int, EvaluationDelta], digest: str | None = None, tip: Tip | None = None) -> None:
        job = self._job
        with self._writing(results, digest) as (connection, repo):
            # While the history is filled in, only the real tip may represent the repository.
            if tip and (not repo.backfilling or job.kind is JobKind.TIP or job.last_seq == repo.planned_seq):
                store_tip(connection, repo.id, tip._replace(interrupted=self._was_interrupted), repo.backfilling)
            if job.kind is JobKind.RETRY:
                failed_again = update(evaluations).filter_by(repo_id=repo.id, seq=job.first_seq)
                connection.execute(failed_again.values(error=results[job.first_seq].error))
            if repo.work_error:
                connection.execute(update(repos).where(repos.c.id == repo.id).values(work_error=None))
        if job.kind is not JobKind.TIP:
            self._log_failures(results)

    @contextmanager
    def _writing(
        self, results: dict[int, EvaluationDelta], digest: str | None = None
    ) -> Iterator[tuple[Connection, Row]]:
        """Yields the locked repository in the one transaction that stores the results and the job's progress."""
        job, advance = self._job, None
        while True:
            if job.kind is JobKind.RUN:
                with self._database.read() as connection:
                    if not is_held(connection, job):
                        raise LeaseLostError
                    advance = Advance(connection, job.repo_id, results)
            with self._database.write() as connection:
                repo = lock_repo(connection, job.repo_id)
                if advance and not advance.is_current(connection):
                    continue
                record_progress(connection, job, max(results))
                assert repo
                yield connection, repo
                if advance:
                    advance.write(connection, digest)
                    plan_last_good_tip(connection, repo)
                return

    def _log_failures(self, results: dict[int, EvaluationDelta]) -> None:
        for row in self._rows:
            if row.seq in results and (error := results[row.seq].error):
                context = {"repo": self.repo.name, "commit": row.commit, "job": self._job.id}
                _log.error("commit %s failed: %s", row.commit[:12], error, extra=context)

    def _evaluations(self, connection: Connection, condition: ColumnElement[bool]) -> list[Row]:
        query = select(*_COLUMNS).where(evaluations.c.repo_id == self._job.repo_id, condition)
        return list(connection.execute(query.order_by(evaluations.c.seq)))

    def _previous(self, connection: Connection, seq: int) -> Row | None:
        earlier = (evaluations.c.seq < seq) & (evaluations.c.state != EvaluationState.SUPERSEDED)
        query = select(*_COLUMNS).where(evaluations.c.repo_id == self._job.repo_id, earlier)
        return connection.execute(query.order_by(evaluations.c.seq.desc()).limit(1)).one_or_none()
