"""Claims jobs and runs them, and decides what each kind of trouble means for the job."""

import hashlib
import logging
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import lru_cache, partial

from sqlalchemy import update

from zonewarden.config.central import CentralPolicy
from zonewarden.core.errors import ZonewardenError
from zonewarden.core.text import printable
from zonewarden.engine.version import engine_version
from zonewarden.git.command import GitError, abort_running
from zonewarden.git.remote import DETACHED, CommitGoneError, Mirror, Remote, remote_for
from zonewarden.history.policies import stored_policy
from zonewarden.history.write.advance import lock_repo
from zonewarden.jobs import heartbeat, queue
from zonewarden.jobs.evaluator import Origin, RepoEvaluator, evaluator_cache
from zonewarden.jobs.export import ExportRun
from zonewarden.jobs.heartbeat import repeating
from zonewarden.jobs.joining import if_remote_hangs
from zonewarden.jobs.limits import SetDeadline
from zonewarden.jobs.others import OtherRepos
from zonewarden.jobs.queue import Job, LeaseLostError
from zonewarden.jobs.run import EvaluationRun, InterruptedEvaluationError, UnavailableError
from zonewarden.settings import Settings
from zonewarden.store.columns import now
from zonewarden.store.database import Database, DatabaseUnavailableError
from zonewarden.store.states import JobKind
from zonewarden.store.tables import repos

_log = logging.getLogger(__name__)
_TICK_SECONDS = 0.5


class _Stopping(BaseException):
    """It unwinds an evaluation. It is no `Exception`, which the engine would turn into a coverage gap."""


class Worker:
    """Runs one job at a time. Once `stopping` says so, the job in hand is handed back."""

    def __init__(
        self,
        database: Database,
        settings: Settings,
        stopping: Callable[[], bool] = lambda: False,
        set_deadline: SetDeadline = lambda _: None,
    ) -> None:
        self._database, self._settings, self._stopping = database, settings, stopping
        self._engine, self._set_deadline = worker_version(settings), set_deadline
        self._evaluators = evaluator_cache()
        self._others = OtherRepos(database, settings)
        self._central = lru_cache(maxsize=4)(self._read_central)
        self._renewed_at = 0.0
        self._lease_lost = False

    def drain(self) -> None:
        """Runs jobs until none is left to claim."""
        while not self._stopping() and self.run_one():
            pass

    def run_one(self) -> bool:
        name, lease_seconds = heartbeat.process_name(), self._settings.lease_seconds
        job = queue.claim(self._database, name, self._engine, lease_seconds, list(self._evaluators))
        if job is None:
            return False
        self._renewed_at, self._lease_lost = time.monotonic(), False
        with repeating(partial(self._keep_lease, job), min(_TICK_SECONDS, self._lease_third), at_once=False):
            try:
                with self._until_done():
                    self._run(job)
            except (_Stopping, LeaseLostError, DatabaseUnavailableError) as reason:
                _log.debug("job %d is handed back: %r", job.id, reason)
                self._hand_back(job)
            except (SystemExit, KeyboardInterrupt):
                self._hand_back(job)
                raise
            except UnavailableError as error:
                self._hand_back(job, unavailable=error)
            except (ZonewardenError, InterruptedEvaluationError) as error:
                self._hand_back(job, failure=str(error))
            except MemoryError:
                self._evaluators.clear()
                self._hand_back(job, "it needs more memory than ZONEWARDEN_WORKER_MEMORY_MB allows")
            except Exception as error:
                _log.exception("job %d crashed", job.id, extra={"job": job.id})
                # Only the kind of error is stored: its text could quote a Secret.
                crash = f"zonewarden crashed with {type(error).__name__}"
                even_giving_up = job.failures >= queue.MOST_TRIES
                self._hand_back(job, crash, UnavailableError(crash) if even_giving_up else None)
        return True

    @property
    def _lease_third(self) -> float:
        return self._settings.lease_seconds / 3

    @contextmanager
    def _until_done(self) -> Iterator[None]:
        try:
            yield
        finally:
            self._set_deadline(math.inf)
            self._others.close()

    def _run(self, job: Job) -> None:
        kind = ExportRun if job.kind is JobKind.EXPORT else EvaluationRun
        run: ExportRun | EvaluationRun = kind(self._database, job, self._central, self._next_commit, self._others)
        if job.failures >= queue.MOST_TRIES:
            run.give_up_on_first()
            self._hand_back(job)
            return
        with if_remote_hangs(self._settings, run.leave_batch) if isinstance(run, ExportRun) else nullcontext():
            self._evaluate(job, run)

    def _evaluate(self, job: Job, run: ExportRun | EvaluationRun) -> None:
        remote, branch = remote_for(run.repo.source, self._settings), run.repo.head_branch or DETACHED
        with _no_fault_of_the_commit():
            repository = remote.open(branch, run.last_commit)
        evaluator, origin = self._evaluators.pop(job.repo_id, None), Origin(remote.urls(), run.repo.head_branch)
        if evaluator is None or evaluator.origin != origin:
            evaluator = RepoEvaluator(repository, run.repo.name, self._check, origin)
        evaluator.tree.repository = repository
        try:
            with repository:
                run.run(evaluator, holds_own_copy=isinstance(remote, Mirror))
        except GitError:
            self._check()
            self._repair(remote, branch)
            raise
        if not (evaluator.tree.lacks_objects or evaluator.interrupted or self._others.interrupted):
            self._evaluators[job.repo_id] = evaluator
        _log.debug("job %d is done", job.id, extra={"repo": run.repo.name, "job": job.id})

    def _repair(self, remote: Remote, branch: str) -> None:
        self._set_deadline(math.inf)
        with _no_fault_of_the_commit():
            if remote.repair(branch):
                _log.warning("a mirror could not be read, and was fetched anew")

    def _read_central(self, policy_id: int | None) -> CentralPolicy | None:
        with _no_fault_of_the_commit(), self._database.read() as connection:
            return stored_policy(connection, policy_id)

    def _check(self, *_: int) -> None:
        if self._stopping() or self._lease_lost:
            raise _Stopping

    def _next_commit(self) -> None:
        self._set_deadline(self._settings.commit_timeout_seconds)
        self._check()

    def _keep_lease(self, job: Job) -> None:
        if self._stopping():
            abort_running()
        if time.monotonic() - self._renewed_at >= self._lease_third:
            self._lease_lost = not queue.renew(self._database, job, self._settings.lease_seconds)
            self._renewed_at = time.monotonic()

    def _hand_back(self, job: Job, failure: str | None = None, unavailable: UnavailableError | None = None) -> None:
        """Waits a while for a database that is away, since a lease that runs out counts against the commit."""
        if self._stopping():
            failure = unavailable = None
        deadline = time.monotonic() + self._settings.lease_seconds
        while True:
            try:
                self._release(job, failure and printable(failure), unavailable)
                return
            except DatabaseUnavailableError:
                if self._stopping() or time.monotonic() > deadline:
                    raise
                time.sleep(_TICK_SECONDS)

    def _release(self, job: Job, failure: str | None, unavailable: UnavailableError | None) -> None:
        with self._database.write() as connection:
            repo = lock_repo(connection, job.repo_id)
            held = queue.hand_back(connection, job, self._lease_third if unavailable else 0, failure)
            if not (repo and held and unavailable):
                return
            values: dict[str, object] = {"work_error": printable(str(unavailable))}
            if isinstance(unavailable.__cause__, CommitGoneError):
                values["next_poll_at"] = now()
            connection.execute(update(repos).where(repos.c.id == repo.id).values(values))
        if repo.work_error != values["work_error"]:
            _log.error("%s", unavailable, extra={"repo": repo.name, "job": job.id})


def worker_version(settings: Settings) -> str:
    """Workers with the same version give the same findings. The sources of charts decide what can be rendered."""
    sources = hashlib.sha256(repr(settings.chart_sources).encode()).hexdigest()[:8]
    return f"{engine_version()}-{sources}" if settings.chart_sources else engine_version()


@contextmanager
def _no_fault_of_the_commit() -> Iterator[None]:
    try:
        yield
    except DatabaseUnavailableError:
        raise
    except (ZonewardenError, OSError) as error:
        raise UnavailableError(str(error)) from error
