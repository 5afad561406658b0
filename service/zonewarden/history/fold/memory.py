"""What the fold knows of a repository besides its open violations."""

from collections.abc import Mapping
from typing import NamedTuple, Self

from zonewarden.core.evaluation import Doubts
from zonewarden.core.finding import Json
from zonewarden.history.fold.watch import Watch
from zonewarden.store.states import Reason


class Memory(NamedTuple):
    """The default is that of a repository with no history yet."""

    doubts: Doubts = Doubts()
    watch: Watch = Watch({}, {})
    # Keys of the objects that have an open violation or a watched field, and were not found.
    absent: frozenset[str] = frozenset()
    # Files that moved and cannot be read where they are now: the old path to the new.
    followed: Mapping[str, str] = {}
    # The reason for whatever the next evaluation to succeed opens or closes, where its commit is not to blame.
    reason: Reason | None = Reason.BASELINE
    # During a rewrite, the ids of the violations that were open before it.
    protected: frozenset[int] | None = None

    def to_json(self) -> Json:
        return {
            "doubts": self.doubts.to_json(),
            "watch": self.watch.to_json(),
            "absent": sorted(self.absent),
            "followed": dict(self.followed),
            "reason": self.reason,
            "protected": None if self.protected is None else sorted(self.protected),
        }

    @classmethod
    def from_json(cls, data: Json) -> Self:
        return cls(
            Doubts.from_json(data["doubts"]),
            Watch.from_json(data["watch"]),
            frozenset(data["absent"]),
            data["followed"],
            data["reason"] and Reason(data["reason"]),
            None if data["protected"] is None else frozenset(data["protected"]),
        )
