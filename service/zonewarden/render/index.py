"""The loader's own record of a tree, and a view of it that remembers what was looked at."""

import posixpath
import threading
from bisect import bisect_left, insort
from collections.abc import Collection, Iterator

from zonewarden.core.tree import Entry, EntryKind, MemoryTree, Tree, UnreadableFileError

KUSTOMIZATION_NAMES = ("kustomization.yaml", "kustomization.yml", "Kustomization")
CHART_NAME = "Chart.yaml"

_MOST_LINKS = 40
_OUTSIDE = "leads outside the repository"


class UnreachableError(Exception):
    """A path names nothing that can be read. The text completes a sentence that starts with the path."""


class TreeIndex:
    """A copy of the entries, because a caller may change its tree in place between loads."""

    def __init__(self) -> None:
        self._tree: Tree = MemoryTree({})
        self.entries: dict[str, Entry] = {}
        self._sorted: list[str] | None = None
        self._reading = threading.Lock()

    def update(self, tree: Tree, changed: Collection[str] | None) -> set[str]:
        """Moves to this tree, and returns the paths that differ."""
        self._tree, entries = tree, tree.entries
        if changed is None or not self.entries:
            changed, self._sorted = self.entries.keys() | entries.keys(), None
        differing = {path for path in changed if entries.get(path) != self.entries.get(path)}
        for path in differing:
            if (entry := entries.get(path)) is None:
                del self.entries[path]
                if self._sorted is not None:
                    del self._sorted[bisect_left(self._sorted, path)]
            else:
                if self._sorted is not None and path not in self.entries:
                    insort(self._sorted, path)
                self.entries[path] = entry
        return differing

    def read(self, path: str) -> bytes:
        """Safe for threads, which a Git tree is not."""
        with self._reading:
            return self._tree.read(path)

    def below(self, prefix: str) -> tuple[str, ...]:
        """The paths that start with `folder/`; `/` stands for the root."""
        if self._sorted is None:
            self._sorted = sorted(self.entries)
        if prefix == "/":
            return tuple(self._sorted)
        after = prefix[:-1] + chr(ord("/") + 1)
        return tuple(self._sorted[bisect_left(self._sorted, prefix) : bisect_left(self._sorted, after)])

    def observe(self, subject: str) -> object:
        """What is at a path, or in a folder whose name ends in `/`."""
        return self.below(subject) if subject.endswith("/") else self.entries.get(subject)


class Inputs:
    """Reads a tree. What is made through it stays true while all of `seen` does, absent files included."""

    def __init__(self, index: TreeIndex) -> None:
        self._index = index
        self.seen: dict[str, object] = {}
        # False once something failed that may work next time, such as a renderer that was killed.
        self.repeatable = True

    def entry(self, path: str) -> Entry | None:
        entry = self.seen[path] = self._index.entries.get(path)
        return entry

    def below(self, folder: str) -> tuple[str, ...]:
        paths = self.seen[folder + "/"] = self._index.below(folder + "/")
        return paths

    def read(self, path: str) -> bytes:
        """The bytes at a resolved path."""
        if self.entry(path) is None:
            raise UnreachableError("is not in the repository")
        try:
            return self._index.read(path)
        except UnreadableFileError as error:
            raise UnreachableError(f"cannot be read: {error}") from error

    def resolve(self, folder: str, reference: str) -> str:
        """Where a relative reference leads, through links that stay in the tree. Nothing need be there."""
        if reference.startswith("/"):
            raise UnreachableError(_OUTSIDE)
        waiting, here, links = posixpath.join(folder, reference).split("/")[::-1], "", 0
        while waiting:
            part = waiting.pop()
            if part == "..":
                if not here:
                    raise UnreachableError(_OUTSIDE)
                here = folder_of(here)
            elif part not in ("", "."):
                here = join(here, part)
                entry = self.entry(here)
                if entry and entry.kind is EntryKind.SUBMODULE:
                    raise UnreachableError("is in a Git submodule")
                if entry and entry.kind is EntryKind.SYMLINK:
                    target, links = self.read(here).decode(errors="replace"), links + 1
                    if target.startswith("/") or links > _MOST_LINKS:
                        raise UnreachableError(_OUTSIDE if target.startswith("/") else "leads into a loop of links")
                    waiting += target.split("/")[::-1]
                    here = folder_of(here)
        return here


def folder_of(path: str) -> str:
    return path.rpartition("/")[0]


def name_of(path: str) -> str:
    return path.rpartition("/")[2]


def join(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder else name


def folders_above(path: str) -> Iterator[str]:
    """Nearest first; the root is the empty string."""
    while path:
        path = folder_of(path)
        yield path
