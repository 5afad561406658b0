"""Places an unbound workload on each of the nearest clusters, and solves as few of them as it can."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

from zonewarden.core.coverage import Gap
from zonewarden.engine.meanings import Meanings
from zonewarden.model.context import Context
from zonewarden.model.entity import Entity
from zonewarden.model.index import Address, Index
from zonewarden.model.workload import Workload
from zonewarden.placement.records import PlacementRecord, has_record, placement_gaps, placement_record
from zonewarden.placement.solver import place

V = TypeVar("V")


class Placed(NamedTuple):
    """What is kept of a workload's placement on one cluster. It points at no line of another object."""

    record: PlacementRecord | None
    gaps: list[Gap]


def placed(workload: Workload, context: Context) -> Placed:
    gaps = placement_gaps(workload, context)
    return Placed(placement_record(workload, context) if has_record(workload) else None, gaps)


class _Outcome(NamedTuple):
    value: Any
    reads: set[Address]
    # It points at lines, and so changes when the objects that it has read merely move.
    has_lines: bool = False


# The key is what was worked out, and the cluster.
_Outcomes = dict[tuple[str, str | None], _Outcome]


class NearestPlacements:
    """Keeps each cluster's outcomes with their look-ups, so that a change to one cluster solves only that one again."""

    def __init__(self, index: Index) -> None:
        self._index = index
        self._meanings = Meanings(index)
        self._outcomes: dict[Entity, _Outcomes] = {}
        # The running check may take these over. It drops the others, since nothing would tell when they expire.
        self._earlier: _Outcomes = {}

    def where_it_can_run(self, workload: Workload, contexts: Sequence[Context]) -> dict[Context, Placed]:
        """Starts a workload's check. One that fits only some of the nearest clusters is meant for those."""
        self._earlier, self._outcomes[workload] = self._outcomes.get(workload, {}), {}
        fitting, solved = {}, dict[str | None, _Outcome]()
        for context in contexts:
            cluster = context.cluster_id
            outcome = self._earlier.get(("placed", cluster)) or self._as_on_another(cluster, solved)
            if outcome is None:
                outcome = solved[cluster] = _Outcome(*self._index.recorded(partial(_if_it_can_run, workload, context)))
            if found := self._keep("placed", context, outcome):
                fitting[context] = found
        return fitting or {context: placed(workload, context) for context in contexts}

    def verdict(self, context: Context, judge: Callable[[], V], has_lines: Callable[[V], bool]) -> V:
        """Returns what the rules say, on one cluster, of the workload that was placed last."""
        outcome = self._earlier.get(("verdict", context.cluster_id))
        if outcome is None:
            found, reads = self._index.recorded(judge)
            outcome = _Outcome(found, reads, has_lines(found))
        verdict: V = self._keep("verdict", context, outcome)
        return verdict

    def expire(self, stale: Iterable[Entity], touched: set[Address]) -> None:
        """`stale` has every entity that has read one of the addresses."""
        changed = self._meanings.changed_among(touched)
        for entity in filter(self._outcomes.__contains__, stale):
            self._outcomes[entity] = {
                key: outcome
                for key, outcome in self._outcomes[entity].items()
                if outcome.reads.isdisjoint(touched if outcome.has_lines else changed)
            }

    def forget(self, entity: Entity) -> None:
        self._outcomes.pop(entity, None)

    def _as_on_another(self, cluster: str | None, solved: dict[str | None, _Outcome]) -> _Outcome | None:
        for other, outcome in solved.items():
            if reads := self._index.same_reads(outcome.reads, other, cluster):
                return outcome._replace(reads=reads)
        return None

    def _keep(self, what: str, context: Context, outcome: _Outcome) -> Any:
        key = what, context.cluster_id
        if key not in self._earlier:
            self._meanings.note(outcome.reads)
        self._outcomes[context.entity][key] = outcome
        self._index.reads |= outcome.reads
        return outcome.value


def _if_it_can_run(workload: Workload, context: Context) -> Placed | None:
    return placed(workload, context) if any(one.candidates for one in place(workload, context)) else None
