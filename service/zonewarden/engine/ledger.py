"""The sum of all outcomes, kept up to date as single ones change."""

from collections.abc import Hashable, Iterable
from typing import Generic, TypeVar

from zonewarden.core.coverage import Gap
from zonewarden.core.evaluation import WatchedField
from zonewarden.core.finding import Finding
from zonewarden.core.placements import PlacementRecord
from zonewarden.engine.merging import merge_drafts
from zonewarden.engine.outcome import NOTHING, Draft, Outcome

T = TypeVar("T", bound=Hashable)
R = TypeVar("R", PlacementRecord, WatchedField)


class Tally(Generic[T]):
    """A set whose items can be added more than once."""

    def __init__(self) -> None:
        self.counts: dict[T, int] = {}
        self._was_there: dict[T, bool] = {}

    def change(self, items: Iterable[T], by: int) -> None:
        for item in items:
            count = self.counts.pop(item, 0)
            self._was_there.setdefault(item, count > 0)
            if count + by:
                self.counts[item] = count + by

    def step(self) -> tuple[list[T], list[T]]:
        """What came and what went since the last step."""
        touched, self._was_there = self._was_there, {}
        came = [item for item, was_there in touched.items() if not was_there and item in self.counts]
        return came, [item for item, was_there in touched.items() if was_there and item not in self.counts]


class Keyed(Generic[R]):
    """Records by their key. Of an object that one file defines twice, the last counts, as it does for kubectl."""

    def __init__(self) -> None:
        self.current: dict[str, R] = {}
        self._all: dict[str, list[R]] = {}
        self._touched: set[str] = set()

    def change(self, records: Iterable[R], by: int) -> None:
        for record in records:
            key = record.key
            self._touched.add(key)
            alike = self._all.setdefault(key, [])
            (alike.append if by > 0 else alike.remove)(record)

    def step(self) -> dict[str, tuple[R | None, R | None]]:
        """Before and after, for each key whose record differs since the last step."""
        steps: dict[str, tuple[R | None, R | None]] = {}
        for key in self._touched:
            before, alike = self.current.pop(key, None), self._all[key]
            after = max(alike, key=_position) if len(alike) > 1 else alike[0] if alike else None
            if after is None:
                del self._all[key]
            else:
                self.current[key] = after
            if before != after:
                steps[key] = before, after
        self._touched = set()
        return steps


def _position(record: PlacementRecord | WatchedField) -> tuple[int, str]:
    return record.line if isinstance(record, PlacementRecord) else record.location.line, repr(record)


class Ledger:
    def __init__(self) -> None:
        self._outcomes: dict[Hashable, Outcome] = {}
        self._drafts: Tally[Draft] = Tally()
        self._findings: tuple[Finding, ...] = ()
        self.doubts: Tally[tuple[str, str, str]] = Tally()
        self.gaps: Tally[Gap] = Tally()
        self.placements: Keyed[PlacementRecord] = Keyed()
        self.watched: Keyed[WatchedField] = Keyed()

    def set(self, owner: Hashable, outcome: Outcome = NOTHING) -> None:
        for side, by in ((self._outcomes.pop(owner, NOTHING), -1), (outcome, 1)):
            if side is not NOTHING:
                self._drafts.change(side.drafts, by)
                self.doubts.change(side.doubts, by)
                self.gaps.change(side.gaps, by)
                self.placements.change(side.placements, by)
                self.watched.change(side.watched, by)
        if any(outcome):
            self._outcomes[owner] = outcome

    def findings(self) -> tuple[Finding, ...]:
        """The same tuple as long as nothing in it changes."""
        if any(self._drafts.step()):
            merged = merge_drafts(self._drafts.counts)
            self._findings = self._findings if merged == self._findings else merged
        return self._findings
