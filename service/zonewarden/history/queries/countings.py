"""Says which repositories' stored totals and labels are current.

A counting notes what it read, and holds only while that is still what is stored. So no writer has to keep totals right.
"""

from collections.abc import Collection
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, Text, case, cast, func, or_, select

from zonewarden.core.records import checksum
from zonewarden.history.queries.repos import Condition
from zonewarden.store.states import EvaluationState
from zonewarden.store.tables import countings, evaluations, repos, tips

# This is the `seq` of a counting during a backfill, which reads the tip's findings and no history.
BACKFILLING = -1

_COUNT = select(func.count()).where(evaluations.c.repo_id == repos.c.id).correlate(repos, tips)
_SHOWS_TIP = repos.c.backfilling & (_COUNT.where(evaluations.c.seq == tips.c.seq).scalar_subquery() > 0)
# A violation changes only by a recorded result, a retry or a handover. Waivers and owners are the tip's.
_INPUTS: dict[str, ColumnElement[Any]] = {
    "seq": case((_SHOWS_TIP, BACKFILLING), else_=repos.c.folded_seq),
    "failed": _COUNT.where(evaluations.c.state == EvaluationState.FAILED.value).scalar_subquery(),
    "handovers": repos.c.handovers,
    "tip_seq": tips.c.seq,
    "tip_evaluated_at": tips.c.evaluated_at,
}


def counting_inputs(connection: Connection, repo_id: int) -> dict[str, Any] | None:
    """Returns the columns of `countings` that say what a counting reads now, or None if the repository is gone."""
    inputs = _of_repos(*(value.label(name) for name, value in _INPUTS.items()))
    row = connection.execute(inputs.where(repos.c.id == repo_id)).one_or_none()
    return row._asdict() if row else None


def failed_through(connection: Connection, repo_id: int, seq: int) -> int:
    failed = select(func.count()).select_from(evaluations).filter_by(repo_id=repo_id, state=EvaluationState.FAILED)
    return connection.execute(failed.where(evaluations.c.seq <= seq)).scalar_one()


def changed_since_counted(connection: Connection, which: Condition, by_owner: bool = True) -> frozenset[int]:
    """With `by_owner`, a change to the CODEOWNERS of a repository that it deploys from counts too."""
    has_changed = or_(*(countings.c[name].is_distinct_from(value) for name, value in _INPUTS.items()))
    changed = set(connection.scalars(_of_repos(repos.c.id).where(which, has_changed)))
    if by_owner:
        deploying = _of_repos(repos.c.id, *countings.c["sources", "codeowners"]).where(countings.c.sources.is_not(None))
        for id, sources, counted_with in connection.execute(deploying.where(which)):
            if counted_with != codeowners_digest(connection, id, sources):
                changed.add(id)
    return frozenset(changed)


def codeowners_digest(connection: Connection, repo_id: int, sources: Collection[str]) -> str:
    stored = select(repos.c.name, cast(tips.c.codeowners, Text)).join(tips).where(tips.c.codeowners.is_not(None))
    theirs = stored.where((repos.c.id == repo_id) | repos.c.name.in_(sources))
    return digest(sorted(map(tuple, connection.execute(theirs))))


def owner_sets_with(connection: Connection, which: Condition, owner: str) -> frozenset[str]:
    """Returns the values of `violations.owner_set` that include the owner."""
    stored = connection.scalars(select(countings.c.owner_sets).join(repos).where(which))
    return frozenset(label for sets in stored for label, owners in sets.items() if owner in owners)


def digest(value: object) -> str:
    return checksum(value)[:8].hex()


def _of_repos(*columns: ColumnElement[Any]) -> Select[*tuple[Any, ...]]:
    return select(*columns).select_from(repos.outerjoin(tips).outerjoin(countings, countings.c.repo_id == repos.c.id))
