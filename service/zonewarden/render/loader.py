"""A tree of files to deploy units, at a cost that follows the change."""

from collections.abc import Collection

from zonewarden.core.coverage import Skipped
from zonewarden.core.tree import Tree
from zonewarden.policy.policy import Policy
from zonewarden.render.files import PlainFiles, Progress
from zonewarden.render.index import TreeIndex
from zonewarden.render.units import Unit, UnitChanges


class Loader:
    """Follows one repository from tree to tree. Any tree may follow any other."""

    def __init__(self, parallel: bool = False, progress: Progress | None = None) -> None:
        self._progress: Progress = progress or (lambda done, total: None)
        self._index = TreeIndex()
        self._files = PlainFiles(self._index, parallel)
        self._policy_digest: str | None = None
        self._units: dict[str, Unit] = {}
        self._skip_reasons: dict[str, str] = {}
        self._skipped: tuple[Skipped, ...] | None = ()

    @property
    def files(self) -> int:
        """How many YAML and JSON files were read."""
        return self._files.read_count

    @property
    def skipped(self) -> tuple[Skipped, ...]:
        if self._skipped is None:
            self._skipped = tuple(Skipped(*pair) for pair in sorted(self._skip_reasons.items()))
        return self._skipped

    def load(self, tree: Tree, policy: Policy, changed: Collection[str] | None = None) -> UnitChanges:
        """`changed` holds every path that differs from the previous tree; with None the entries are compared."""
        paths = self._index.update(tree, changed)
        if policy.digest != self._policy_digest:
            self._policy_digest = policy.digest
            paths |= self._index.entries.keys()
        units: dict[str, Unit | None] = {}
        for path in self._files.update(paths, policy, self._progress):
            reading = self._files.readings.get(path)
            units[path] = reading.unit if reading else None
            self._skip(path, reading.skipped if reading else None)
        return self._publish(units)

    def _skip(self, path: str, reason: str | None) -> None:
        if self._skip_reasons.get(path) != reason:
            self._skipped = None
            if reason is None:
                del self._skip_reasons[path]
            else:
                self._skip_reasons[path] = reason

    def _publish(self, units: UnitChanges) -> UnitChanges:
        changes = {name: units[name] for name in sorted(units) if units[name] != self._units.get(name)}
        for name, unit in changes.items():
            if unit is None:
                del self._units[name]
            else:
                self._units[name] = unit
        return changes
