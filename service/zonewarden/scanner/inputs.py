"""What a scan reads: a folder, named files, a commit or standard input."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from zonewarden.config.files import CONFIG_NAMES
from zonewarden.core.errors import ZonewardenError
from zonewarden.core.folder import FolderTree
from zonewarden.core.tree import MAX_FILE_BYTES, EntryKind, MemoryTree, Tree
from zonewarden.git.addresses import is_url, without_secrets
from zonewarden.git.local import remote_urls, untracked_paths
from zonewarden.parse.manifest import is_candidate

STDIN = "-"
_STDIN_PATH = "stdin.yaml"


class ScanInput(NamedTuple):
    tree: Tree
    # The path or URL of its root; None for standard input.
    source: str | None
    # Only some files of a repository are read, so nothing follows from an object's absence.
    has_selected_files: bool = False
    # The whole revision to compare with.
    base: Tree | None = None


class Selection:
    """Some files of a tree."""

    def __init__(self, tree: Tree, paths: Iterable[str]) -> None:
        self.entries = {path: tree.entries[path] for path in paths if path in tree.entries}
        self._tree = tree

    def read(self, path: str) -> bytes:
        return self._tree.read(path)


@contextmanager
def open_input(
    sources: Sequence[str], ref: str | None = None, since: str | None = None, tracked_only: bool = False
) -> Iterator[ScanInput]:
    """With `tracked_only`, a folder is read without the files that Git's index lacks."""
    if "" in sources:
        raise ZonewardenError("the path is empty; write `.` for this folder")
    if STDIN in sources:
        if len(sources) > 1 or ref is not None or since is not None:
            raise ZonewardenError("standard input cannot be combined with other paths, --ref or --since")
        yield ScanInput(
            MemoryTree({_STDIN_PATH: sys.stdin.buffer.read(MAX_FILE_BYTES + 1)}), None, has_selected_files=True
        )
        return
    if len(sources) > 1 and any("://" in source for source in sources):
        raise ZonewardenError("a URL cannot be combined with other paths")
    paths = [Path(source) for source in sources]
    if len(paths) == 1 and not os.path.isfile(paths[0]) and (ref is not None or _only_in_git(sources[0])):  # noqa: PTH113
        with _revisions(sources[0], [ref] if since is None else [ref, since]) as trees:
            yield ScanInput(trees[0], sources[0], base=None if since is None else trees[1])
        return
    if ref is not None:
        raise ZonewardenError("--ref takes one repository, not files")
    target = local_input(paths, parallel=True)
    if tracked_only and not target.has_selected_files:
        target = _without_untracked(target, paths[0], only_ignored=False)
    if since is None:
        yield target
        return
    with _revisions(str(target.source), [since]) as (base,):
        if not target.has_selected_files:
            # What no commit can hold is not new.
            target = _without_untracked(target, paths[0], only_ignored=True, base=base)
        yield target._replace(base=base)


def local_input(paths: Sequence[Path], parallel: bool = False) -> ScanInput:
    """One folder, which is the root; or files, which are read together under the root of their repository."""
    for path in paths:
        try:
            path.stat()
        except OSError as error:
            raise ZonewardenError(f"cannot read {path}: {error.strerror}") from error
    if len(paths) == 1 and paths[0].is_dir():
        return ScanInput(FolderTree(paths[0], parallel=parallel), str(paths[0].resolve()))
    for path in paths:
        if path.is_dir():
            raise ZonewardenError(f"{path} is a folder: give one folder, or only files")
        if not path.is_file() or not is_candidate(path.name):
            raise ZonewardenError(f"{path} is not a .yaml, .yml or .json file; to scan it, use `scan - < {path}`")
    files = [path.parent.resolve() / path.name for path in paths]
    folder = Path(os.path.commonpath([file.parent for file in files]))
    root = repository_root(folder) or folder
    only = [file.relative_to(root).as_posix() for file in files]
    return ScanInput(FolderTree(root, only), str(root), has_selected_files=True)


def remotes_of(target: ScanInput) -> list[str]:
    source = target.source
    return [] if source is None else [without_secrets(source)] if is_url(source) else remote_urls(Path(source))


def repository_root(folder: Path) -> Path | None:
    """The nearest folder, from this one up, that has a configuration or is the top of a Git work tree."""
    marks = (*CONFIG_NAMES, ".git")
    return next((up for up in (folder, *folder.parents) if any(os.path.lexists(up / mark) for mark in marks)), None)


def _only_in_git(source: str) -> bool:
    """Whether it is a URL or a bare repository."""
    if not os.path.lexists(source):
        return ":" in source
    return all(os.path.lexists(Path(source, part)) for part in ("HEAD", "objects", "refs"))


def _without_untracked(target: ScanInput, folder: Path, only_ignored: bool, base: Tree | None = None) -> ScanInput:
    submodules = [path for path, entry in base.entries.items() if entry.kind is EntryKind.SUBMODULE] if base else []
    left_out = untracked_paths(folder, only_ignored)
    left_out.update(path for path in submodules if os.path.lexists(folder / path / ".git"))
    kept = (path for path in target.tree.entries if left_out.isdisjoint(accumulate(path.split("/"), "{}/{}".format)))
    return target._replace(tree=Selection(target.tree, kept)) if left_out else target


@contextmanager
def _revisions(source: str, refs: Sequence[str | None]) -> Iterator[Sequence[Tree]]:
    from zonewarden.git.sources import open_revisions

    with open_revisions(source, refs) as trees:
        yield trees
