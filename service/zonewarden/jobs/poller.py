"""The poller's loop: polls what is due, keeps up with the policy, and wakes workers."""

import logging
import threading
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, suppress
from datetime import timedelta
from functools import partial
from typing import Self

from sqlalchemy import select, update

from zonewarden.config.files import CONFIG_NAMES, read_document
from zonewarden.core.errors import ConfigError, ZonewardenError
from zonewarden.core.text import printable
from zonewarden.core.tree import UnreadableFileError
from zonewarden.git.addresses import without_secrets
from zonewarden.git.command import GitAbortedError, GitError, GitTimeoutError, abort_running
from zonewarden.git.remote import CommitGoneError, Head, Remote, remote_for
from zonewarden.git.repository import Commit, MissingObjectError
from zonewarden.history.policies import PolicyFile
from zonewarden.history.write.advance import lock_repo
from zonewarden.history.write.handovers import HandoverLinker
from zonewarden.history.write.totals import update_totals
from zonewarden.jobs import heartbeat
from zonewarden.jobs.export_parts import prune_parts
from zonewarden.jobs.heartbeat import repeating
from zonewarden.jobs.joining import Joiner, if_remote_hangs
from zonewarden.jobs.planner import EvaluationPlanner, follow_rules_and_policy
from zonewarden.jobs.queue import Wake, wake_workers
from zonewarden.settings import Settings
from zonewarden.store.columns import Row, now
from zonewarden.store.database import Database, DatabaseUnavailableError
from zonewarden.store.states import Role
from zonewarden.store.tables import repos

_TICK_SECONDS = 0.25
_UPKEEP_SECONDS = 1
_POLICY_SECONDS = 5
_REPORT_SECONDS = 5
_PRUNE_SECONDS = 3600
_log = logging.getLogger(__name__)


@contextmanager
def polling(database: Database, settings: Settings, wake: Wake | None) -> Iterator[None]:
    """Does a poller's work, in threads, for the length of the block. Each duty has its own, so none delays another."""
    # These load an HTTP client and templates, which `sync` does not need.
    from zonewarden.jobs.discovery import discover_due
    from zonewarden.reports.nightly import run_due
    from zonewarden.reports.settings import load_report_settings

    load_report_settings()
    policy_file = PolicyFile(settings.policy_file)
    policy_file.adopt(database)
    joiner, stopping = Joiner(database), threading.Event()
    with ExitStack() as stack:
        stack.enter_context(heartbeat.announced(database, settings, Role.POLLER))
        polls = stack.enter_context(Polls(database, settings))
        stack.enter_context(repeating(polls.start_due, _TICK_SECONDS))
        stack.enter_context(repeating(partial(_adopt, policy_file, database), _POLICY_SECONDS, at_once=False))
        stack.enter_context(repeating(partial(follow_rules_and_policy, database), _UPKEEP_SECONDS))
        stack.enter_context(repeating(lambda: joiner.advance(hanging=polls.hanging), _UPKEEP_SECONDS / 2))
        stack.enter_context(repeating(HandoverLinker(database).link_due, _UPKEEP_SECONDS / 2))
        stack.enter_context(repeating(partial(update_totals, database, stopping), _UPKEEP_SECONDS))
        stack.enter_context(repeating(partial(wake_workers, database, wake), _UPKEEP_SECONDS))
        stack.enter_context(repeating(partial(run_due, database, settings), _REPORT_SECONDS))
        stack.enter_context(repeating(partial(discover_due, database, settings), _POLICY_SECONDS))
        stack.enter_context(repeating(partial(prune_parts, database), _PRUNE_SECONDS))
        stack.callback(stopping.set)
        yield


def _adopt(policy_file: PolicyFile, database: Database) -> None:
    if policy_file.adopt(database):
        _log.info("the central policy has changed; every tip is evaluated again")


POLLS_AT_ONCE = 32
_POLLS_WAITING = 4 * POLLS_AT_ONCE
_TRIES = 5
# A poller has none of a worker's limits.
_LARGEST_POLLED_CONFIG = 2**18
_LONGEST_WAIT_AFTER_FAILURE = 300


def claim_due(database: Database, settings: Settings, most: int, busy: set[int]) -> list[int]:
    """Returns the repositories to poll now. A claim only saves work: any number of polls of one repository are safe."""
    due = repos.c.removed_at.is_(None) & (repos.c.next_poll_at <= now())
    with database.read() as connection:
        oldest_first = select(repos.c.id).where(due, repos.c.id.not_in(busy)).order_by(repos.c.next_poll_at)
        candidates = connection.scalars(oldest_first.limit(most)).all()
    if not candidates:
        return []
    with database.write() as connection:
        free = (
            select(repos.c.id).where(due, repos.c.id.in_(candidates)).with_for_update(skip_locked=True, key_share=True)
        )
        claim = update(repos).where(repos.c.id.in_(free.scalar_subquery())).returning(repos.c.id)
        return list(connection.scalars(claim.values(next_poll_at=now() + timedelta(seconds=settings.lease_seconds))))


def poll(database: Database, settings: Settings, repo_id: int) -> None:
    """A failure is stored as the repository's `poll_error`."""
    for tries_left in reversed(range(_TRIES)):
        with database.read() as connection:
            repo = connection.execute(select(repos).where(repos.c.id == repo_id)).one_or_none()
        if repo is None or repo.removed_at:
            return
        try:
            if _poll(database, settings, repo):
                return
        except GitAbortedError:
            return
        except DatabaseUnavailableError:
            raise
        except ZonewardenError as error:
            # A force push between the question and the fetch is no failure.
            if not (isinstance(error, CommitGoneError) and tries_left):
                _record_failure(database, settings, repo, str(error))
                return


class Polls:
    """Polls in threads. A remote that hangs takes up one of them until its deadline, and nothing more."""

    def __init__(self, database: Database, settings: Settings) -> None:
        self._database, self._settings = database, settings
        self._threads = ThreadPoolExecutor(POLLS_AT_ONCE)
        self._started: dict[int, Future[None]] = {}
        self._hanging: set[int] = set()

    @property
    def hanging(self) -> frozenset[int]:
        """The remotes of these unfinished polls have fallen silent."""
        return frozenset(self._hanging)

    def start(self, repo_id: int) -> None:
        self._started[repo_id] = self._threads.submit(self._watched_poll, repo_id)

    def _watched_poll(self, repo_id: int) -> None:
        try:
            with if_remote_hangs(self._settings, partial(self._hanging.add, repo_id)):
                poll(self._database, self._settings, repo_id)
        finally:
            self._hanging.discard(repo_id)

    def start_due(self) -> None:
        busy = self.unfinished()
        for repo_id in claim_due(self._database, self._settings, _POLLS_WAITING - len(busy), busy):
            self.start(repo_id)

    def unfinished(self) -> set[int]:
        """Raises what a finished poll raised."""
        for repo_id in [repo_id for repo_id, future in self._started.items() if future.done()]:
            self._started.pop(repo_id).result()
        return set(self._started)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        while running := [future for future in self._started.values() if not future.done()]:
            abort_running()
            wait(running, timeout=0.1)


def _poll(database: Database, settings: Settings, repo: Row) -> bool:
    """Returns False if another poll got in between. This one may have seen an older tip, which is no rewrite."""
    remote = remote_for(repo.source, settings)
    head = remote.head(repo.branch)
    if head is None and repo.head_commit:
        raise GitError("the repository has lost all its branches")
    commits, grew = (
        _new_commits(remote, head, repo.head_commit) if head and head.commit != repo.head_commit else ([], False)
    )
    is_unread = commits or repo.urls is None
    urls = list(dict.fromkeys([*remote.urls(), *(_configured_urls(remote, head) if is_unread else repo.urls)]))

    with database.write() as connection:
        locked = lock_repo(connection, repo.id)
        if locked is None or _position(locked) != _position(repo):
            return False
        if commits:
            plan = EvaluationPlanner(connection, locked)
            (plan.extend if grew else plan.replace)(commits)
            plan.store()
        seen: dict[str, object] = {
            "head_branch": head and head.branch,
            "head_commit": head and head.commit,
            "polled_at": now(),
        }
        seen["urls"] = urls
        next_poll = now() + timedelta(seconds=repo.poll_seconds or settings.poll_seconds)
        connection.execute(
            update(repos).where(repos.c.id == repo.id).values(**seen, poll_error=None, next_poll_at=next_poll)
        )
    if head and commits and repo.head_commit and not grew:
        _log.warning("%s was rewritten, and is now at %s", head.branch, head.commit[:12], extra={"repo": repo.name})
    return True


def _configured_urls(remote: Remote, head: Head | None) -> list[str]:
    """Other repositories' exports need these before this one is evaluated. The evaluation reports a faulty file."""
    if head is None:
        return []
    with suppress(ConfigError, UnreadableFileError, MissingObjectError), remote.open(*head) as repository:
        text = repository.top_level_file(head.commit, CONFIG_NAMES)
        if text and len(text) <= _LARGEST_POLLED_CONFIG:
            root = read_document(CONFIG_NAMES[0], text).value
            urls = root["urls"].value if type(root) is dict and "urls" in root else None
            if type(urls) is list:
                return [printable(without_secrets(url.value)) for url in urls if type(url.value) is str]
    return []


def _position(repo: Row) -> tuple[object, ...]:
    return repo.source, repo.branch, repo.head_commit, repo.planned_seq, repo.removed_at


def _new_commits(remote: Remote, head: Head, last_seen: str | None) -> tuple[list[Commit], bool]:
    """Returns the commits that the branch grew by, and True; or else its whole first-parent chain, and False."""

    def walk() -> tuple[list[Commit], bool]:
        commits = repository.first_parents(head.commit, after=last_seen) if last_seen else []
        # Being an ancestor is not enough: a merge can make the old tip a second parent.
        if commits and commits[0].parent == last_seen:
            return commits, True
        return repository.first_parents(head.commit), False

    with remote.open(*head) as repository:
        try:
            return walk()
        except GitError as error:
            if isinstance(error, GitTimeoutError) or not remote.repair(head.branch):
                raise
        repository.close()
        return walk()


def _record_failure(database: Database, settings: Settings, repo: Row, error: str) -> None:
    pause = timedelta(seconds=min(repo.poll_seconds or settings.poll_seconds, _LONGEST_WAIT_AFTER_FAILURE))
    with database.write() as connection:
        connection.execute(
            update(repos).where(repos.c.id == repo.id).values(poll_error=error, next_poll_at=now() + pause)
        )
    if error != repo.poll_error:
        _log.error("%s", error, extra={"repo": repo.name})
