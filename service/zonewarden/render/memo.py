"""Results that are kept for as long as their inputs stay the same."""

from collections import OrderedDict
from collections.abc import Collection, Hashable, Iterable
from typing import Generic, TypeVar

from zonewarden.render.index import Inputs, TreeIndex, folders_above

Key = TypeVar("Key", bound=Hashable)
Result = TypeVar("Result")

_VERSIONS_PER_KEY = 4


class Recent(Generic[Key, Result]):
    """A cache that drops what was used least recently, once the weights pass its capacity."""

    def __init__(self, capacity: int) -> None:
        self._room = capacity
        self._items: OrderedDict[Key, tuple[Result, int]] = OrderedDict()

    def get(self, key: Key) -> Result | None:
        if key not in self._items:
            return None
        self._items.move_to_end(key)
        return self._items[key][0]

    def put(self, key: Key, value: Result, weight: int = 1) -> None:
        if key in self._items:
            self._room += self._items.pop(key)[1]
        self._items[key] = value, weight
        self._room -= weight
        while self._room < 0:
            self._room += self._items.popitem(last=False)[1][1]


class Memo(Generic[Key, Result]):
    """Holds the results that are true of the present tree, and up to `spare` that were true of earlier ones."""

    def __init__(self, index: TreeIndex, spare: int = 0) -> None:
        self._index = index
        self._live: dict[Key, tuple[Inputs, Result]] = {}
        self._watchers: dict[str, set[Key]] = {}
        self._retired: Recent[Key, list[tuple[Inputs, Result]]] = Recent(spare)

    def expire(self, changed: Iterable[str]) -> set[Key]:
        """Retires the results that these changes outdate, and returns their keys."""
        if not self._watchers:
            return set()
        subjects = {*changed}
        subjects |= {folder + "/" for path in subjects for folder in folders_above(path)}
        outdated: set[Key] = set()
        for subject in subjects & self._watchers.keys():
            now = self._index.observe(subject)
            outdated.update(key for key in self._watchers[subject] if self._live[key][0].seen[subject] != now)
        for key in outdated:
            self.retire(key)
        return outdated

    def get(self, key: Key) -> Result | None:
        if key in self._live:
            return self._live[key][1]
        for inputs, result in self._retired.get(key) or ():
            if all(self._index.observe(subject) == seen for subject, seen in inputs.seen.items()):
                self.put(key, inputs, result)
                return result
        return None

    def put(self, key: Key, inputs: Inputs, result: Result) -> None:
        self.retire(key)
        self._live[key] = inputs, result
        for subject in inputs.seen:
            self._watchers.setdefault(subject, set()).add(key)

    def keep_only(self, keys: Collection[Key]) -> None:
        for key in [key for key in self._live if key not in keys]:
            self.retire(key)

    def retire(self, key: Key) -> None:
        if key not in self._live:
            return
        inputs, result = self._live.pop(key)
        for subject in inputs.seen:
            self._watchers[subject].discard(key)
            if not self._watchers[subject]:
                del self._watchers[subject]
        if inputs.repeatable:
            others = [version for version in self._retired.get(key) or () if version[0] is not inputs]
            versions = [(inputs, result), *others][:_VERSIONS_PER_KEY]
            self._retired.put(key, versions, len(versions))
