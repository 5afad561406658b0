"""Turns what a poll saw, and changes of rules or policy, into numbered evaluations and the jobs that run them."""

import math
from collections import deque
from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, bindparam, delete, func, insert, select, true, update

from zonewarden.core.finding import Json
from zonewarden.git.repository import Commit
from zonewarden.history.policies import policy_in_force
from zonewarden.history.write.advance import end_backfill, lock_repo
from zonewarden.history.write.tip import PROVISIONAL
from zonewarden.jobs.heartbeat import engine_in_force
from zonewarden.store.columns import Row, now
from zonewarden.store.database import Database
from zonewarden.store.states import BACKLOG, EvaluationState, JobKind, Trigger
from zonewarden.store.tables import evaluations, exact_cause, exports, jobs, repos, tips

# Long enough to be worth a worker's cold start, short enough for several workers to share a history.
COMMITS_PER_JOB = 250
# Exporting so few commits costs about as much as checking their tip.
SHORT_HISTORY = 20
# This is the version until a worker is seen.
_NO_ENGINE = ""
_CREDIT = ("author", "subject", "committed_at", "by_repo", "by_commit")
_COLUMNS = [exact_cause, *(column for column in evaluations.c if column.name not in ("cause", "result"))]


class EvaluationPlanner:
    """The changes of one transaction to one repository's evaluations. `repo` is its locked row."""

    def __init__(self, connection: Connection, repo: Row, releasing: bool = False) -> None:
        """With `releasing`, the held evaluations are taken out, so that others can be put before and between them."""
        self._connection, self._repo, self._releasing = connection, repo, releasing
        self._ours = evaluations.c.repo_id == repo.id
        self._our_jobs = jobs.c.repo_id == repo.id
        self._engine: str = (None if releasing else engine_in_force(connection)) or repo.engine or _NO_ENGINE
        self._held_seq: int | None = repo.held_seq
        self._is_joined = releasing or bool(repo.held_seq) or _is_joined(connection, repo.id)
        self._held = deque(self._take(evaluations.c.seq >= repo.held_seq) if releasing and repo.held_seq else ())
        self._next_seq: int = 1 + (connection.scalar(select(func.max(evaluations.c.seq)).where(self._ours)) or 0)
        self._last = self._newest()
        self._backfilling: bool = repo.backfilling
        self._added: list[dict[str, Any]] = []
        self._needs_tip = False

    @property
    def has_released(self) -> bool:
        return any(self._is_released(row) for row in self._added)

    @property
    def time(self) -> datetime | None:
        """No evaluation that is added can be earlier."""
        return self._last["time"] if self._last else None

    @property
    def can_repeat(self) -> bool:
        """In the middle of a rewrite there is no current commit."""
        return bool(self._last and not self._last["dropped"] and self._last["cause"] != Trigger.REWRITE_STEP)

    def release_next(self, pins: Json | None, earliest: datetime) -> dict[str, Any]:
        """Lets the oldest held evaluation be run, and returns its row."""
        row = self._held.popleft()
        return self._add(row | {"pins": pins}, row["cause"], max(row["time"], earliest), hold=False)

    def repeat(self, pins: Json | None, cause: dict[str, Any]) -> bool:
        """Evaluates the current commit again with other pins. `cause` may have the columns of another's commit."""
        if not self.can_repeat:
            return False
        credit = {name: cause[name] for name in _CREDIT if name in cause}
        self._add(self._own_last() | credit | {"pins": pins}, cause["cause"], cause.get("time") or _seen(), hold=False)
        return True

    def mark_handover(self, number: int) -> None:
        """Marks the evaluation that was added last: see `zonewarden.history.write.handovers`."""
        self._added[-1]["handover"] = number

    def extend(self, commits: Sequence[Commit]) -> None:
        """The branch has grown by these commits."""
        self.follow_engine()
        self._append(commits, Trigger.COMMIT)

    def replace(self, chain: Sequence[Commit]) -> None:
        """The branch is now this first-parent chain, whatever it was before."""
        position = {commit.sha: index for index, commit in enumerate(chain)}
        self._drop_all_but(position.keys())
        self.follow_engine()
        if self._last is None:
            self._append(self._recent(chain), Trigger.COMMIT)
            # Held commits may wait for a remote that hangs, so even a single one is first evaluated as the tip.
            self._backfilling = self._needs_tip = len(self._added) > 1 or self._held_seq is not None
        elif self._last["commit"] in position and self._last["cause"] != Trigger.REWRITE_STEP:
            self._append(chain[position[self._last["commit"]] + 1 :], Trigger.COMMIT)
        else:
            kept = select(evaluations.c.commit).where(self._ours, ~evaluations.c.dropped)
            known = [position[sha] for sha in self._connection.scalars(kept)]
            brought = chain[max(known) + 1 :] if known else self._recent(chain)
            self._append(brought[:-1], Trigger.REWRITE_STEP)
            self._append(chain[-1:], Trigger.REWRITE)

    def follow_engine(self) -> None:
        """New rules first evaluate the last recorded commit again, so that no later commit is blamed for them."""
        if self._last is None or self._repo.engine == self._engine:
            return
        held_seq = self._held_seq or math.inf
        waiting = self._take(true())
        self._connection.execute(delete(jobs).where(self._our_jobs, jobs.c.kind != JobKind.RETRY))
        self._connection.execute(update(jobs).where(self._our_jobs).values(engine=self._engine))
        self._last, self._needs_tip = self._newest(), self._backfilling
        last = self._last
        if last and last["engine"] != self._engine and self.can_repeat:
            # The commits of a history that is still being filled in keep their own times.
            time = last["time"] if self._backfilling else _seen()
            self._add(self._own_last(), Trigger.POLICY, time, hold=all(row["seq"] >= held_seq for row in waiting))
        for row in waiting:
            self._add(row, row["cause"], row["time"], hold=row["seq"] >= held_seq)

    def follow_policy(self) -> None:
        policy_id = policy_in_force(self._connection)
        is_retry_due = self._connection.scalar(_retry_due().where(repos.c.id == self._repo.id)) and not self._added
        if self._last and (self._last["policy_id"] != policy_id or is_retry_due):
            self._add(self._own_last() | {"policy_id": policy_id}, Trigger.POLICY, _seen())

    def store(self) -> None:
        while self._held:
            row = self._held.popleft()
            self._add(row, row["cause"], row["time"])
        last = self._last or {"seq": 0, "policy_id": None}
        if self._added:
            self._connection.execute(insert(evaluations), list(map(_stored, self._added)))
        # A repository's n-th job waits for every other's first, so a long history holds up nobody.
        seqs = [row["seq"] for row in self._added if self._is_released(row)]
        runs = [seqs[start : start + COMMITS_PER_JOB] for start in range(0, len(seqs), COMMITS_PER_JOB)]
        for number, run in enumerate(runs, start=1):
            add_job(self._connection, self._repo.id, JobKind.RUN, run[0], run[-1], self._engine, number)
        if self._releasing and self._repo.held_seq:
            self._move_tip(last["seq"])
        if self._needs_tip and self._last:
            # A short history is exported first, so that its tip is checked once, with the others in view.
            rank = int(self._held_seq is not None and last["seq"] <= SHORT_HISTORY)
            add_job(self._connection, self._repo.id, JobKind.TIP, last["seq"], last["seq"], self._engine, rank)
        values = {"planned_seq": last["seq"], "engine": self._engine, "policy_id": last["policy_id"]}
        if self._backfilling or not self._repo.planned_seq or self._repo.held_seq == 1:
            values["backfill_seq"] = last["seq"]
        this = update(repos).where(repos.c.id == self._repo.id)
        self._connection.execute(this.values(**values, backfilling=self._backfilling, held_seq=self._held_seq))
        end_backfill(self._connection, self._repo.id)

    def _append(self, commits: Sequence[Commit], cause: Trigger) -> None:
        policy_id = self._last["policy_id"] if self._last else policy_in_force(self._connection)
        seen = _seen()
        for commit in commits:
            facts = commit._asdict() | {"commit": commit.sha, "policy_id": policy_id}
            self._add(facts, cause, commit.committed_at if cause is Trigger.COMMIT else seen)

    def _add(self, facts: dict[str, Any], cause: Trigger, time: datetime, hold: bool = True) -> dict[str, Any]:
        row = {name: facts.get(name) for name in ("commit", "policy_id", "pins", "handover", *_CREDIT)}
        row |= {"repo_id": self._repo.id, "seq": self._next_seq, "cause": cause, "engine": self._engine}
        row |= {"time": max(time, self._last["time"]) if self._last else time}
        self._last = row | {"state": EvaluationState.PENDING, "dropped": False}
        self._added.append(self._last)
        if hold and self._is_joined:
            self._held_seq = self._held_seq or self._next_seq
        self._next_seq += 1
        return row

    def _is_released(self, row: dict[str, Any]) -> bool:
        return self._held_seq is None or row["seq"] < self._held_seq

    def _take(self, which: ColumnElement[bool]) -> list[dict[str, Any]]:
        """Deletes unrecorded evaluations, all the held ones among them, and returns them to be added again."""
        chosen = self._ours & evaluations.c.state.in_(BACKLOG) & which
        rows = self._connection.execute(select(*_COLUMNS).where(chosen).order_by(evaluations.c.seq)).all()
        self._connection.execute(delete(evaluations).where(chosen))
        self._held_seq = None
        return [row._asdict() for row in rows]

    def _own_last(self) -> dict[str, Any]:
        """Returns the newest evaluation, with its own commit's author in place of another repository's."""
        assert self._last
        own = next((row for row in reversed(self._added) if not row["by_repo"]), None)
        own = own or self._newest(evaluations.c.by_repo.is_(None)) or self._last
        return self._last | {name: own[name] for name in _CREDIT} | {"handover": None}

    def _move_tip(self, seq: int) -> None:
        """A tip that was evaluated while it was held has a new number now, and did not see the other repositories."""
        early = delete(jobs).where(self._our_jobs, jobs.c.kind == JobKind.TIP, jobs.c.first_seq >= self._repo.held_seq)
        was_waiting = bool(self._connection.execute(early).rowcount)
        # One job runs a short history with its tip. With more repositories than a worker keeps, two would both be cold.
        self._needs_tip = was_waiting and (seq > SHORT_HISTORY or self._held_seq is not None)
        held = (tips.c.repo_id == self._repo.id) & (tips.c.seq >= self._repo.held_seq)
        if commit := self._connection.scalar(select(tips.c.commit).where(held)):
            moved = max((row["seq"] for row in self._added if row["commit"] == commit), default=0)
            self._connection.execute(update(tips).where(held).values(seq=moved, policy_digest=PROVISIONAL))

    def _recent(self, chain: Sequence[Commit]) -> Sequence[Commit]:
        """Goes as far back as was asked for. The last commit before `since` is the baseline."""
        start = max(len(chain) - (self._repo.max_commits or len(chain)), 0)
        if since := self._repo.since:
            first = next((index for index, commit in enumerate(chain) if commit.committed_at >= since), len(chain))
            start = max(start, first - 1)
        return chain[start:]

    def _drop_all_but(self, commits: Collection[str]) -> None:
        """A dropped commit that was recorded can still be asked about. One that was not is superseded."""
        on_branch = select(evaluations.c.seq, evaluations.c.commit).where(self._ours, ~evaluations.c.dropped)
        gone = [{"which": seq} for seq, sha in self._connection.execute(on_branch) if sha not in commits]
        if not gone:
            return
        ours = update(evaluations).where(self._ours)
        self._connection.execute(ours.where(evaluations.c.seq == bindparam("which")).values(dropped=True), gone)
        unrecorded = ours.where(evaluations.c.dropped, evaluations.c.state.in_(BACKLOG))
        self._connection.execute(unrecorded.values(state=EvaluationState.SUPERSEDED, result=None, error=None))

        self._last = self._newest()
        kept = self._last["seq"] if self._last else 0
        if kept < (self._held_seq or math.inf):
            self._held_seq, pins = None, (self._last and self._last["pins"]) or {}
            self._connection.execute(update(exports).filter_by(repo_id=self._repo.id).values(pins=pins))
        dropped = select(evaluations.c.seq).where(self._ours, evaluations.c.dropped)
        self._connection.execute(delete(jobs).where(self._our_jobs, jobs.c.first_seq.in_(dropped)))
        cut_short = update(jobs).where(self._our_jobs, jobs.c.last_seq > kept)
        self._connection.execute(
            cut_short.values(last_seq=kept, attempt=jobs.c.attempt + 1, owner=None, available_at=now())
        )
        # Whatever is stored for a superseded tip gives way to the next that is evaluated.
        stale = update(tips).where(tips.c.repo_id == self._repo.id, tips.c.seq > kept).values(seq=0)
        self._needs_tip = bool(self._connection.execute(stale).rowcount) or self._backfilling

    def _newest(self, *which: ColumnElement[bool]) -> dict[str, Any] | None:
        query = select(*_COLUMNS).where(self._ours, evaluations.c.state != EvaluationState.SUPERSEDED, *which)
        row = self._connection.execute(query.order_by(evaluations.c.seq.desc()).limit(1)).one_or_none()
        return row._asdict() if row else None


def follow_rules_and_policy(database: Database, only: Collection[int] | None = None) -> None:
    """Plans an evaluation of each tip that was interrupted, or judged by other rules or another central policy."""
    with database.read() as connection:
        outdated = repos.c.policy_id.is_distinct_from(policy_in_force(connection))
        outdated |= repos.c.id.in_(_retry_due().correlate(None))
        if engine := engine_in_force(connection):
            outdated |= repos.c.engine != engine
        ids = connection.scalars(
            select(repos.c.id).where(repos.c.removed_at.is_(None), repos.c.planned_seq > 0, outdated)
        )
        wanted = [repo_id for repo_id in ids if only is None or repo_id in only]
    for repo_id in wanted:
        with database.write() as connection:
            if repo := lock_repo(connection, repo_id):
                plan = EvaluationPlanner(connection, repo)
                plan.follow_engine()
                plan.follow_policy()
                plan.store()


def plan_last_good_tip(connection: Connection, repo: Row) -> None:
    """Where the newest commit failed, the last that succeeded serves as the tip, whichever job it was in."""
    ours = select(func.max(evaluations.c.seq)).filter_by(repo_id=repo.id, dropped=False)
    if connection.scalar(ours.filter_by(state=EvaluationState.FAILED)) != repo.planned_seq:
        return
    good = connection.scalar(ours.filter_by(state=EvaluationState.DONE)) or 0
    # A commit may fail only once it sees the other repositories, so a tip that did not see them gives way.
    connection.execute(update(tips).filter_by(repo_id=repo.id, policy_digest=PROVISIONAL).values(seq=0))
    if good > (connection.scalar(select(tips.c.seq).filter_by(repo_id=repo.id)) or 0):
        add_job(connection, repo.id, JobKind.TIP, good, good, repo.engine, 0)


def add_job(connection: Connection, repo_id: int, kind: JobKind, first: int, last: int, engine: str, rank: int) -> None:
    job = {"kind": kind, "first_seq": first, "last_seq": last, "engine": engine, "priority": rank}
    connection.execute(insert(jobs), job | {"repo_id": repo_id, "available_at": now()})


def _stored(row: dict[str, Any]) -> dict[str, Any]:
    is_other = row["cause"] in (Trigger.OTHER_BASELINE, Trigger.OTHER_UNAVAILABLE)
    return row | ({"cause": Trigger.POLICY, "other_cause": row["cause"]} if is_other else {"other_cause": None})


def _is_joined(connection: Connection, repo_id: int) -> bool:
    """A repository that has always been the only one needs no export, and its evaluations wait for nothing."""
    other = select(repos.c.id).where(repos.c.id != repo_id, repos.c.removed_at.is_(None)).exists()
    return bool(connection.scalar(select(other | select(exports.c.repo_id).filter_by(repo_id=repo_id).exists())))


def _retry_due() -> Select[int]:
    newest = (tips.c.repo_id == repos.c.id) & (tips.c.seq == repos.c.planned_seq)
    return select(tips.c.repo_id).join(repos, newest).where(tips.c.retry_at <= now())


def _seen() -> datetime:
    return now().replace(microsecond=0)
