"""A folder on disk as a tree of files."""

import os
import stat
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property, partial
from operator import itemgetter
from pathlib import Path

from zonewarden.core.errors import ZonewardenError
from zonewarden.core.parallel import cores, map_forked
from zonewarden.core.text import printable, printable_path
from zonewarden.core.tree import MAX_FILE_BYTES, TOO_LARGE, Entry, EntryKind, UnreadableFileError

# Should a listed file turn into a link or a pipe before it is read, it is neither followed nor waited for.
_OPEN_FLAGS = os.O_RDONLY | sum(getattr(os, flag, 0) for flag in ("O_NOFOLLOW", "O_NONBLOCK", "O_BINARY"))
_FOLDERS_PER_CHILD = 500
_MOST_CHILDREN = 3
# A name, its kind, its version or else why it cannot be read, and whether it can. A plain tuple pickles fastest.
_Listed = tuple[str, EntryKind, str, bool]


class FolderTree:
    """The files under `root`, or `only` the named ones, for which no folder is walked.

    A checked-out submodule is read like any folder. One that is not, and a folder that cannot be listed, is a
    `SUBMODULE` entry: content that is there and cannot be seen. Reading such an entry raises with the reason.
    """

    def __init__(self, root: Path, only: str | Collection[str] | None = None, parallel: bool = False) -> None:
        self._root = f"{root}{os.sep}"
        self._only = [only] if isinstance(only, str) else only
        self._parallel = parallel
        self._on_disk: dict[str, str] = {}
        self._unreadable: dict[str, str] = {}

    @cached_property
    def entries(self) -> Mapping[str, Entry]:
        found = self._walk() if self._only is None else map(self._named, self._only)
        return dict(sorted(found, key=itemgetter(0)))

    def find(self, path: str) -> Entry | None:
        """Works like `entries.get`, but also finds what `only` leaves out, such as the configuration."""
        if path in self.entries or self._only is None:
            return self.entries.get(path)
        on_disk = Path(self._root + path)
        try:
            behind_link = on_disk.parent.resolve() != (Path(self._root).resolve() / path).parent
            return None if behind_link else self._enter(_described(path, on_disk.lstat()))[1]
        except (OSError, RuntimeError, ValueError):
            return None

    def read(self, path: str) -> bytes:
        entry = self.entries.get(path) or self.find(path)
        if entry is None:
            raise UnreadableFileError("there is no such file")
        if path in self._unreadable:
            raise UnreadableFileError(self._unreadable[path])
        on_disk = self._on_disk.get(path) or self._root + path
        try:
            if entry.kind is EntryKind.SYMLINK:
                return os.fsencode(Path(on_disk).readlink())
            return _read_file(on_disk)
        except OSError as error:
            raise UnreadableFileError(f"the file cannot be read: {error.strerror}") from None

    def _named(self, name: str) -> tuple[str, Entry]:
        # The user named this file, so a link to it is theirs to follow.
        target = os.path.realpath(self._root + name)
        try:
            path, entry = self._enter(_described(name, Path(target).stat()))
        except OSError as error:
            raise ZonewardenError(f"{printable(self._root + name)} cannot be read: {error.strerror}") from None
        self._on_disk[path] = target
        return path, entry

    def _walk(self) -> Iterator[tuple[str, Entry]]:
        level = [""]
        while folders := level:
            level = []
            children = min(len(folders) // _FOLDERS_PER_CHILD, cores() - 1, _MOST_CHILDREN) if self._parallel else 0
            for _, (inner, listed) in map_forked(self._list, folders, children):
                level += inner
                yield from map(self._enter, listed)

    def _list(self, folder: str) -> tuple[list[str], list[_Listed]]:
        """Returns the folders in a folder, and all else. It changes nothing, so a child process can do it."""
        try:
            with os.scandir(self._root + folder) as listing:
                children = [child for child in listing if child.name != ".git"]
        except OSError as error:
            if not folder:
                raise ZonewardenError(f"{printable(self._root)} cannot be read: {error.strerror}") from None
            return [], [(folder[:-1], EntryKind.SUBMODULE, f"the folder cannot be listed: {error.strerror}", False)]
        if not children and folder[:-1] in self._submodules:
            return [], [(folder[:-1], EntryKind.SUBMODULE, "the submodule is not checked out", False)]
        inner, listed = [], []
        for child in children:
            name = folder + child.name
            try:
                if child.is_dir(follow_symlinks=False):
                    inner.append(name + "/")
                else:
                    listed.append(_described(name, child.stat(follow_symlinks=False)))
            except OSError as error:
                listed.append((name, EntryKind.FILE, f"the file cannot be read: {error.strerror}", False))
        return inner, listed

    def _enter(self, listed: _Listed) -> tuple[str, Entry]:
        name, kind, version, is_readable = listed
        path = printable_path(name)
        if not is_readable:
            self._unreadable[path] = version
        elif path != name:
            self._on_disk[path] = self._root + name
        return path, Entry(kind, version)

    @cached_property
    def _submodules(self) -> frozenset[str]:
        declared = self._root + ".gitmodules"
        try:
            lines = os.fsdecode(_read_file(declared)).splitlines() if Path(declared).is_file() else []
        except (OSError, UnreadableFileError):
            return frozenset()
        settings = (line.partition("=") for line in lines)
        return frozenset(value.strip().strip('"/') for key, _, value in settings if key.strip() == "path")


def _described(name: str, status: os.stat_result) -> _Listed:
    is_link = stat.S_ISLNK(status.st_mode)
    if not is_link and not stat.S_ISREG(status.st_mode):
        return name, EntryKind.FILE, "it is not a regular file", False
    version = f"{status.st_dev}:{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
    return name, EntryKind.SYMLINK if is_link else EntryKind.FILE, version, True


def _read_file(on_disk: str) -> bytes:
    descriptor = os.open(on_disk, _OPEN_FLAGS)
    try:
        if (size := os.fstat(descriptor).st_size) > MAX_FILE_BYTES:
            raise UnreadableFileError(TOO_LARGE)
        data = os.read(descriptor, size + 1)
        return data if len(data) == size else data + b"".join(iter(partial(os.read, descriptor, size + 1), b""))
    finally:
        os.close(descriptor)
