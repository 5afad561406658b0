"""Brings some repositories up to date, once."""

import logging
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from datetime import datetime, timedelta
from functools import partial
from typing import NamedTuple

from sqlalchemy import Connection, case, func, select, update

from zonewarden.core.errors import ZonewardenError
from zonewarden.history.policies import PolicyFile
from zonewarden.history.write.handovers import HandoverLinker
from zonewarden.history.write.totals import update_totals
from zonewarden.jobs import heartbeat
from zonewarden.jobs.export_parts import prune_parts
from zonewarden.jobs.heartbeat import repeating
from zonewarden.jobs.joining import Joiner
from zonewarden.jobs.planner import follow_rules_and_policy
from zonewarden.jobs.poller import Polls
from zonewarden.jobs.queue import Wake, wake_workers
from zonewarden.jobs.run import INVALID_CONFIGURATION
from zonewarden.settings import Settings
from zonewarden.store.columns import now
from zonewarden.store.database import Database, DatabaseUnavailableError
from zonewarden.store.states import EvaluationState, JobKind
from zonewarden.store.tables import evaluations, jobs, repos

_log = logging.getLogger(__name__)
# A long wait looks less often, which leaves the processor to the workers.
_TICK_SECONDS, _SLOWEST_TICK_SECONDS, _TICK_SHARE = 0.05, 1.0, 0.02
# A look costs more with more repositories, so the pause after it grows with its cost.
_PAUSE_PER_COST = 20
_WAKE_SECONDS = 0.5
_PATIENCE_SECONDS = 10
# A force push while the jobs ran is overcome by polling again.
_EXTRA_POLLS = 2
_COMMITS_LEFT = func.sum(
    case((jobs.c.kind.in_([JobKind.TIP, JobKind.EXPORT]), 0), else_=jobs.c.last_seq - jobs.c.first_seq + 1)
)
_TIPS_LEFT = func.count(case((jobs.c.kind == JobKind.TIP, 1)))
_EXPORTS_LEFT = func.count(case((jobs.c.kind == JobKind.EXPORT, 1)))


class Progress(NamedTuple):
    repos_to_poll: int
    commits_left: int
    # Every new repository's tip is evaluated before any history, which can take minutes.
    tips_left: int = 0
    repos_to_join: int = 0


def sync(
    database: Database,
    settings: Settings,
    repo_ids: Sequence[int],
    wake: Wake | None = None,
    report: Callable[[Progress], None] = lambda _: None,
    stop: threading.Event | None = None,
) -> dict[str, str]:
    """Polls, and waits for the workers. Returns why each repository that failed did so, by name."""
    started, ids, stop = now(), list(repo_ids), stop or threading.Event()
    PolicyFile(settings.policy_file).adopt(database)
    with ExitStack() as stack:
        polls = stack.enter_context(Polls(database, settings))
        stack.enter_context(repeating(partial(wake_workers, database, wake), _WAKE_SECONDS))
        waiting = _Wait(database, settings, polls, ids)
        began = last_contact = time.monotonic()
        # The cheapest of the last looks counts, since one that replays a batch says nothing of the next.
        costs = deque([0.0], maxlen=3)
        while True:
            used = time.thread_time()
            try:
                progress = waiting.look()
                last_contact = time.monotonic()
            except DatabaseUnavailableError:
                if time.monotonic() - last_contact > settings.lease_seconds:
                    raise
            else:
                if progress is None:
                    break
                report(progress)
            costs.append(time.thread_time() - used)
            tick = min(_TICK_SECONDS + _TICK_SHARE * (time.monotonic() - began), _SLOWEST_TICK_SECONDS)
            if stop.wait(max(tick, _PAUSE_PER_COST * min(costs))):
                raise ZonewardenError("stopped; what was evaluated is stored, and the next sync goes on from there")
    # No answer depends on either, so the next sync may as well do them.
    with suppress(DatabaseUnavailableError):
        update_totals(database, stop)
        if waiting.has_joined:
            prune_parts(database)
    with database.read() as connection:
        return _failures(connection, ids, started)


def outstanding(connection: Connection) -> Progress:
    """Returns what a running poller and its workers have still to do, leaving out repositories that are failing."""
    sound = repos.c.removed_at.is_(None) & repos.c.poll_error.is_(None) & repos.c.work_error.is_(None)
    unpolled = repos.c.polled_at.is_(None) | (repos.c.next_poll_at <= now())
    to_poll = connection.scalar(select(func.count()).select_from(repos).where(sound, unpolled))
    commits, tips = connection.execute(select(_COMMITS_LEFT, _TIPS_LEFT).join_from(jobs, repos).where(sound)).one()
    held = connection.scalar(select(func.count(repos.c.held_seq)).where(sound))
    return Progress(to_poll or 0, int(commits or 0), tips, held or 0)


class _Wait:
    def __init__(self, database: Database, settings: Settings, polls: Polls, ids: list[int]) -> None:
        self._poll_seconds, self._may_refresh = settings.poll_seconds, True
        self._database, self._polls, self._ids = database, polls, ids
        self._to_poll, self._joiner, self._linker = set(ids), Joiner(database), HandoverLinker(database)
        # A commit may reach other repositories, whose evaluations are waited for too.
        self._reached = set(ids)
        self.has_joined = False
        self._polls_made = Counter[int]()
        self._warn_at: float | None = time.monotonic() + _PATIENCE_SECONDS

    def look(self) -> Progress | None:
        """Starts what is to be started. Returns None when nothing is left to wait for."""
        self._start_polls()
        try:
            polling = self._polls.unfinished()
        except DatabaseUnavailableError:
            self._to_poll = set(self._ids)
            raise
        # After the poll, so that new commits are judged by the policy of their time.
        follow_rules_and_policy(self._database, only=self._reached - polling)
        joining = set() if polling - self._polls.hanging else self._joiner.advance(all_polled=True)
        self._reached |= joining
        self.has_joined |= bool(joining)
        unfinished = select(repos.c.id, repos.c.work_error, _COMMITS_LEFT, _TIPS_LEFT, _EXPORTS_LEFT).join_from(
            repos, jobs
        )
        unfinished = unfinished.group_by(repos.c.id)
        with self._database.read() as connection:
            rows = connection.execute(
                unfinished.where(repos.c.id.in_(self._reached), repos.c.removed_at.is_(None))
            ).all()
            self._warn_if_alone(connection)
        self._linker.link_due()
        stuck = {repo_id for repo_id, error, *_ in rows if error and repo_id not in polling}
        self._to_poll = {repo_id for repo_id in stuck if self._polls_made[repo_id] <= _EXTRA_POLLS}
        if left := [row for row in rows if row.id not in stuck]:
            return Progress(len(polling), *(sum(int(row[column]) for row in left) for column in (2, 3, 4)))
        if joining - stuck:
            return Progress(0, 0)
        if not (polling or self._to_poll) and self._may_refresh:
            self._to_poll, self._may_refresh = self._polled_long_ago(), False
        return Progress(len(polling | self._to_poll), 0) if polling or self._to_poll else None

    def _polled_long_ago(self) -> set[int]:
        """A long sync polls these once more, since it would otherwise end by calling them stale."""
        overdue = repos.c.polled_at < now() - timedelta(seconds=self._poll_seconds)
        with self._database.read() as connection:
            sound = select(repos.c.id).where(repos.c.id.in_(self._ids), repos.c.poll_error.is_(None))
            return set(connection.scalars(sound.where(overdue)))

    def _start_polls(self) -> None:
        if not self._to_poll:
            return
        with self._database.write() as connection:
            failing = repos.c.id.in_(self._to_poll) & repos.c.work_error.is_not(None)
            cleared = connection.scalars(
                update(repos).where(failing).values(work_error=None).returning(repos.c.id)
            ).all()
            delayed = jobs.c.repo_id.in_(cleared) & jobs.c.owner.is_(None)
            connection.execute(update(jobs).where(delayed).values(available_at=now()))
        for repo_id in sorted(self._to_poll):
            self._polls.start(repo_id)
        self._polls_made.update(self._to_poll)
        self._to_poll = set()

    def _warn_if_alone(self, connection: Connection) -> None:
        if self._warn_at and time.monotonic() > self._warn_at and not heartbeat.live_workers(connection):
            _log.warning("no worker is running; waiting for one (`zonewarden worker`)")
            self._warn_at = None


def _failures(connection: Connection, ids: list[int], started: datetime) -> dict[str, str]:
    """A configuration that was wrong once and has been corrected since is no failure of this sync."""
    crashed_now = (evaluations.c.recorded_at >= started) & ~evaluations.c.error.startswith(INVALID_CONFIGURATION)
    failed = select(repos.c.name, evaluations.c.commit, evaluations.c.error).join_from(repos, evaluations)
    failed = failed.where(repos.c.id.in_(ids), evaluations.c.state == EvaluationState.FAILED)
    failed = failed.where(crashed_now | (evaluations.c.seq == repos.c.planned_seq)).order_by(evaluations.c.seq)
    failures = {name: f"commit {commit[:12]} failed: {error}" for name, commit, error in connection.execute(failed)}
    troubles = select(repos.c.name, func.coalesce(repos.c.poll_error, repos.c.work_error)).where(repos.c.id.in_(ids))
    return failures | {name: error for name, error in connection.execute(troubles) if error}
