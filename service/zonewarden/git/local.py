"""Finds the repository that a folder belongs to."""

import os
from pathlib import Path
from typing import NamedTuple

from zonewarden.core.text import printable
from zonewarden.git.command import GitError, run


class Whereabouts(NamedTuple):
    git_dir: Path
    # The folder's path within the work tree; empty at its top.
    folder: str


def find_repository(path: Path, at_root: bool = False) -> Whereabouts:
    try:
        path = Path(os.path.realpath(path, strict=True))
        for root in (path, *path.parents):
            if git_dir := _git_dir(root):
                break
    except OSError as error:
        raise GitError(f"cannot read {path}: {error.strerror}") from None
    if git_dir is None:
        raise GitError(f"{path} is not a Git repository")
    if at_root and root != path:
        raise GitError(f"{path} is not a Git repository, but a folder of the one at {root}")
    return Whereabouts(git_dir, printable("/".join(path.relative_to(root).parts)))


def ignored_paths(path: Path) -> set[str]:
    """The files and folders under a folder of a work tree that Git ignores and does not track."""
    git_dir, folder = find_repository(path)
    path = path.resolve()
    root = path.parents[folder.count("/")] if folder else path
    # A repository's own configuration must not start a program.
    where = ("-c", "core.fsmonitor=false", f"--work-tree={root}", "-C", str(path))
    listed = run(git_dir, *where, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    return {printable(name.removesuffix("/")) for name in os.fsdecode(listed).split("\0") if name}


def _git_dir(root: Path) -> Path | None:
    marker = root / ".git"
    if marker.is_dir():
        return marker
    if marker.is_file():
        # A linked work tree or a submodule.
        return root / os.fsdecode(marker.read_bytes()).removeprefix("gitdir:").strip()
    return root if (root / "HEAD").is_file() and (root / "objects").is_dir() and (root / "refs").is_dir() else None
