"""Other repositories' trees, which are read under paths that no file of this repository can have."""

import re
from collections.abc import Callable
from typing import NamedTuple
from urllib.parse import quote, unquote

from zonewarden.core.tree import Tree

# No Git tree has a folder of this name. A foreign tree is mounted at `.git/REPO` or `.git/REPO@REVISION`.
MOUNTS = ".git/"
# These revisions mean the tip of a repository's tracked branch.
TIP_REVISIONS = ("", "HEAD", "main", "master")

_ADDRESS = re.compile(r"(?:[a-z+]+://(?:[^/]*@)?([^/:@]+)(?::\d+)?/|[^/:@]+@([^/:]+):/?)([^?#]+)")
_MOUNTED = re.compile(r"(?<![\w/-])\.git/([\w.%~-]+)(?:@[\w.%~-]+)?/?", re.ASCII)


class ForeignTree(NamedTuple):
    # The repository is tracked under this name.
    repo: str
    tree: Tree
    # Equal versions mean equal trees, as commit ids do. With an empty one the entries are compared.
    version: str = ""
    # The revision that was asked for is the tracked branch, so the tree is the tip.
    is_tip: bool = False


# This finds a tree by its repository's address and a revision, which is empty for the tip. It returns None for one
# that is not tracked, and raises `UnreadableFileError` for one that cannot be read now.
FindTree = Callable[[str, str], ForeignTree | None]


def repository_address(url: str) -> str | None:
    """Returns `host/owner/name` for any spelling of a remote; None for a path on disk."""
    found = _ADDRESS.match(url.strip().lower().removeprefix("git::"))
    return f"{found[1] or found[2]}/{found[3].strip('/').removesuffix('.git')}" if found else None


def mount_point(repo: str, revision: str) -> str:
    return MOUNTS + "@".join(quote(part, safe="", errors="replace") for part in (repo, revision) if part)


def split_mount(path: str) -> tuple[str, str]:
    """Returns the root of the path's repository, which is empty for this one, and the path from that root."""
    if not path.startswith(MOUNTS):
        return "", path
    name, _, inner = path.removeprefix(MOUNTS).partition("/")
    return MOUNTS + name, inner


def is_at_tip(path: str) -> bool:
    return "@" not in split_mount(path)[0]


def split_path(path: str) -> tuple[str | None, str]:
    """Returns the name of the path's repository, which is None for this one, and the path in it."""
    root, inner = split_mount(path)
    return unquote(root.removeprefix(MOUNTS).partition("@")[0]) if root else None, inner


def with_readable_paths(text: str) -> str:
    """Spells each foreign path in a message as `REPO:PATH`."""
    return _MOUNTED.sub(lambda found: f"{unquote(found[1])}:", text) if MOUNTS in text else text
