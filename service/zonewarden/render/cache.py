"""Results that are kept for as long as their inputs stay the same."""

from collections.abc import Callable, Hashable, Iterable
from typing import Generic, TypeVar

from zonewarden.render.inputs import KIND_SUFFIX, MOUNT_PREFIX, Inputs, TreeIndex, folders_above

Progress = Callable[[int, int], None]
Key = TypeVar("Key", bound=Hashable)
Result = TypeVar("Result")


class Memo(Generic[Key, Result]):
    """Keeps each result until a file that it was made from changes."""

    def __init__(self, index: TreeIndex) -> None:
        self._index = index
        self._results: dict[Key, tuple[Inputs, Result]] = {}
        self._watchers: dict[str, set[Key]] = {}
        self._interrupted: set[Key] = set()
        self._used: set[Key] = set()

    def __contains__(self, key: Key) -> bool:
        return key in self._results

    def __getitem__(self, key: Key) -> Result:
        self._used.add(key)
        return self._results[key][1]

    @property
    def has_interrupted(self) -> bool:
        """Whether any result came from a failure that may not recur."""
        return bool(self._interrupted)

    def inputs(self, key: Key) -> Inputs:
        return self._results[key][0]

    def made_from(self, path: str) -> list[Result]:
        """Returns the results that rest on a file's contents."""
        return [self._results[key][1] for key in self._watchers.get(path, ())]

    def expire(self, changed: Iterable[str]) -> dict[Key, Result]:
        """Forgets the results that these changes outdate, and returns them."""
        if not self._results:
            return {}
        lookups = {*changed}
        folders = {folder + "/" for path in lookups for folder in folders_above(path)}
        lookups |= folders | {path + KIND_SUFFIX for path in lookups}
        outdated = set(self._interrupted)
        for lookup in lookups & self._watchers.keys():
            now = self._index.observe(lookup)
            outdated.update(key for key in self._watchers[lookup] if self.inputs(key).seen[lookup] != now)
        expired = {key: self._results[key][1] for key in outdated}
        for key in outdated:
            self.forget(key)
        return expired

    def put(self, key: Key, inputs: Inputs, result: Result) -> None:
        self.forget(key)
        self._results[key] = inputs, result
        for lookup in inputs.seen:
            self._watchers.setdefault(lookup, set()).add(key)
            if lookup.startswith(MOUNT_PREFIX):
                self._index.mount_users[lookup] += 1
        if not inputs.repeatable:
            self._interrupted.add(key)

    def compute(self, key: Key, make: Callable[[Inputs], Result]) -> Result:
        """Returns the kept result, or else makes it."""
        if key not in self._results:
            inputs = Inputs(self._index)
            self.put(key, inputs, make(inputs))
        return self[key]

    def forget_unused(self) -> None:
        """Forgets the results that nothing has asked for since the last call."""
        for key in self._results.keys() - self._used:
            self.forget(key)
        self.mark_all_unused()

    def mark_all_unused(self) -> None:
        self._used = set()

    def forget(self, key: Key) -> None:
        if key not in self._results:
            return
        self._interrupted.discard(key)
        for lookup in self._results.pop(key)[0].seen:
            self._watchers[lookup].discard(key)
            if lookup.startswith(MOUNT_PREFIX):
                self._index.mount_users[lookup] -= 1
            if not self._watchers[lookup]:
                del self._watchers[lookup]
