"""Takes results in whatever order they come, and turns them into violations in the order of the history.

A worker first compares the results whose turn it is, with no lock held. It then takes the repository's lock, checks
that they are still the ones whose turn it is, and writes what it found.
"""

from collections.abc import Mapping
from functools import cached_property

from sqlalchemy import Connection, bindparam, case, delete, func, insert, select, text, update

from zonewarden.core.finding import Finding, Json, Reason, Trigger
from zonewarden.core.records import from_json, to_json
from zonewarden.engine.delta import EvaluationDelta
from zonewarden.engine.diff import Comparison, ComparisonState, OpenViolation, Verification, changes_nothing, compare
from zonewarden.engine.field_history import FieldHistory
from zonewarden.history.write.writer import Moment, ViolationWriter
from zonewarden.store.columns import OPEN, Row, now
from zonewarden.store.states import BACKLOG, EvaluationState
from zonewarden.store.tables import evaluations, exact_cause, fold_memories, repos, tip_findings, violations
from zonewarden.store.tables import violation_versions as versions

EVALUATION_COLUMNS = (
    *evaluations.c["seq", "commit", "time", "author", "state", "error", "by_repo", "by_commit"],
    exact_cause,
)
_JOINING_LOCK = 0x6A6F696E
VERIFICATION = {False: Verification.VERIFIED, True: Verification.UNVERIFIED, None: Verification.SUSPENDED}


def lock_joining(connection: Connection) -> None:
    """It is held until the transaction ends, and is taken before any repository's lock."""
    if connection.dialect.name == "postgresql":
        connection.execute(text("SELECT pg_advisory_xact_lock(:key)"), {"key": _JOINING_LOCK})


def lock_repo(connection: Connection, repo_id: int) -> Row | None:
    """Returns the repository's row, locked until the transaction ends. On SQLite every writer is alone anyway."""
    return connection.execute(select(repos).where(repos.c.id == repo_id).with_for_update(key_share=True)).one_or_none()


def end_backfill(connection: Connection, repo_id: int) -> None:
    """Once no evaluation is waiting, the violations take over from the tip's findings."""
    waiting = select(evaluations.c.seq).where(evaluations.c.repo_id == repo_id, evaluations.c.state.in_(BACKLOG))
    filled = update(repos).where(repos.c.id == repo_id, repos.c.backfilling, ~waiting.exists())
    if connection.execute(filled.values(backfilling=False)).rowcount:
        connection.execute(delete(tip_findings).where(tip_findings.c.repo_id == repo_id))


def count_failed(connection: Connection, repo_id: int) -> int:
    """A retry that succeeds lowers the count, which tells a worker that its comparisons are out of date."""
    failed = select(func.count()).select_from(evaluations).filter_by(repo_id=repo_id, state=EvaluationState.FAILED)
    return connection.execute(failed).scalar_one()


class Reconciler:
    """Compares evaluations one after another with the open violations, and later writes the outcome."""

    def __init__(self, connection: Connection, repo_id: int) -> None:
        """`connection` only reads, and is used until the last call of `add`."""
        self._connection, self._repo_id = connection, repo_id
        self._ids: dict[str, int] = {}
        self._steps: list[tuple[Moment, EvaluationDelta, Comparison | None, bool]] = []
        stored = connection.scalar(select(fold_memories.c.memory).filter_by(repo_id=repo_id))
        self._memory = self._stored = self._decode(stored) if stored else ComparisonState()

    def add(self, evaluation: Row, delta: EvaluationDelta) -> None:
        trigger, comparison, is_first = Trigger(evaluation.cause), None, self._memory.reason is Reason.BASELINE
        if not changes_nothing(self._memory, delta, trigger):
            comparison = compare(self._open, self._memory, delta, trigger)
            self._open, self._memory = comparison.applied_to(self._open), comparison.memory
            # Thousands of results may be waiting, so only what is to be written is kept of each.
            comparison = comparison._replace(memory=ComparisonState())
        to_write = EvaluationDelta(waivers=delta.waivers, coverage=delta.coverage)
        self._steps.append((Moment.of(evaluation), to_write, comparison, is_first))

    def write(self, connection: Connection) -> None:
        writer = ViolationWriter(connection, self._repo_id)
        for moment, delta, comparison, is_first in self._steps:
            if delta.waivers is not None:
                writer.record_waivers(moment, delta.waivers)
            if delta.coverage:
                writer.record_coverage(moment, delta.coverage)
            if comparison:
                writer.record(moment, comparison, self._ids, is_first)
        if self._memory != self._stored:
            connection.execute(delete(fold_memories).filter_by(repo_id=self._repo_id))
            connection.execute(insert(fold_memories), {"repo_id": self._repo_id, "memory": self._encode(self._memory)})

    @cached_property
    def _open(self) -> dict[str, OpenViolation]:
        unended = (versions.c.violation_id == violations.c.id) & versions.c.to_seq.is_(None)
        rows = self._connection.execute(
            select(violations.c.id, violations.c.finding, versions.c.unverified)
            .select_from(violations.outerjoin(versions, unended))
            .where(violations.c.repo_id == self._repo_id, violations.c.lifetime == OPEN)
        ).all()
        rows = sorted(rows, key=lambda row: row.id)
        self._ids = {row.finding["fingerprint"]: row.id for row in rows}
        found = (OpenViolation(Finding.from_json(row.finding), VERIFICATION[row.unverified]) for row in rows)
        return {violation.finding.fingerprint: violation for violation in found}

    def _encode(self, memory: ComparisonState) -> Json:
        """The keys, and the ids in `protected`, are those of schema 0001."""
        data: Json = to_json(memory._replace(fields=FieldHistory()))
        del data["fields"]
        protected = memory.protected and {self._ids[key] for key in memory.protected}
        data["doubts"] = data.pop("unknowns")
        return data | {"watch": memory.fields.to_json(), "protected": to_json(protected)}

    def _decode(self, data: Json) -> ComparisonState:
        fields, protected = FieldHistory.from_json(data.pop("watch")), data.pop("protected")
        memory = from_json(ComparisonState, {"unknowns": data.pop("doubts"), **data})._replace(fields=fields)
        if protected is None:
            return memory
        ids = set(protected)
        return memory._replace(protected=frozenset(key for key in self._open if self._ids[key] in ids))


class Advance:
    """Stores a job's results, and the violations of every result whose turn has come with them."""

    def __init__(self, connection: Connection, repo_id: int, results: Mapping[int, EvaluationDelta]) -> None:
        """This only reads. `results` is by `seq`."""
        self._repo_id, self._results = repo_id, results
        self._ours = evaluations.c.repo_id == repo_id
        self._seen = self._due(connection)
        self._reconciler = Reconciler(connection, repo_id) if self._seen else None
        if self._seen and self._reconciler:
            due = select(*EVALUATION_COLUMNS, evaluations.c.result).where(self._ours, evaluations.c.state.in_(BACKLOG))
            due = due.where(evaluations.c.seq <= self._seen[0][-1]).order_by(evaluations.c.seq)
            for row in connection.execute(due):
                self._reconciler.add(row, results.get(row.seq) or EvaluationDelta.from_json(row.result or {}))

    def is_current(self, connection: Connection) -> bool:
        """The caller holds the lock. If another worker has got in between, the comparison must be made again."""
        return self._due(connection) == self._seen

    def write(self, connection: Connection, digest: str | None) -> None:
        """`digest` belongs to the job's last result."""
        last = max(self._results)
        rows = [
            {"which": seq, "error": delta.error, "digest": digest if seq == last else None}
            | {"result": None if self._reconciler else delta.to_json()}
            for seq, delta in self._results.items()
        ]
        ours = update(evaluations).where(self._ours)
        evaluated = EvaluationState.EVALUATED
        connection.execute(ours.where(evaluations.c.seq == bindparam("which")).values(state=evaluated), rows)
        if not (self._seen and self._reconciler):
            return
        self._reconciler.write(connection)
        through = self._seen[0][-1]
        outcome = case((evaluations.c.error.is_(None), EvaluationState.DONE.value), else_=EvaluationState.FAILED.value)
        recorded = ours.where(evaluations.c.state == evaluated, evaluations.c.seq <= through)
        connection.execute(recorded.values(state=outcome, result=None, recorded_at=now()))
        connection.execute(update(repos).where(repos.c.id == self._repo_id).values(folded_seq=through))
        end_backfill(connection, self._repo_id)

    def _due(self, connection: Connection) -> tuple[list[int], int] | None:
        """Returns the results that have no pending evaluation before them, and the number of failed evaluations."""
        first, last = min(self._results), max(self._results)
        pending = select(func.min(evaluations.c.seq)).where(self._ours, evaluations.c.state == EvaluationState.PENDING)
        blocker = connection.scalar(pending.where(~evaluations.c.seq.between(first, last)))
        if blocker is not None and blocker < first:
            return None
        due = select(evaluations.c.seq).where(self._ours, evaluations.c.state.in_(BACKLOG)).order_by(evaluations.c.seq)
        seqs = list(connection.scalars(due if blocker is None else due.where(evaluations.c.seq < blocker)))
        return (seqs, count_failed(connection, self._repo_id)) if seqs else None
