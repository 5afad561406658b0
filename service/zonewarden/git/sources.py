"""Revisions of a path or URL as trees, for a look that stores nothing."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from zonewarden.core.tree import Tree
from zonewarden.git.addresses import check_url, default_name, is_url, redact
from zonewarden.git.command import GitError, GitTimeoutError, run
from zonewarden.git.local import find_repository
from zonewarden.git.repository import Repository
from zonewarden.git.transport import create_bare, fetch, list_refs
from zonewarden.git.tree import GitTree

__all__ = ["default_name", "is_url", "open_revision", "open_revisions"]

_LIST_SECONDS = 30
_FETCH_SECONDS = 900
_SILENT_SECONDS = 60


@contextmanager
def open_revision(source: str, ref: str | None) -> Iterator[Tree]:
    with open_revisions(source, [ref]) as (tree,):
        yield tree


@contextmanager
def open_revisions(source: str, refs: Sequence[str | None]) -> Iterator[Sequence[Tree]]:
    """A tree for each ref, None being HEAD. For a folder inside a work tree, each holds that folder only."""
    names = ["HEAD" if ref is None else ref for ref in refs]
    with ExitStack() as stack:
        if is_url(source):
            git_dir, folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="zonewarden-"))), ""
            _copy(source, names, git_dir)
        else:
            git_dir, folder = find_repository(Path(source))
        repository = stack.enter_context(Repository(git_dir))
        yield [GitTree(repository, _commit(repository, source, name), folder) for name in names]


def _commit(repository: Repository, source: str, ref: str) -> str:
    if commit := repository.resolve(ref):
        return commit
    where = redact(source, source)
    if ref == "HEAD":
        raise GitError(f"{where} has no commit on its default branch")
    hint = "; it is a shallow clone, so fetch more of it" if (repository.git_dir / "shallow").exists() else ""
    raise GitError(f"{where} has no branch, tag or commit {ref!r}{hint}")


def _copy(url: str, names: Sequence[str], git_dir: Path) -> None:
    check_url(url)
    offered, _ = list_refs(url, "*", _LIST_SECONDS)
    create_bare(git_dir, next(iter(offered.values()), ""))
    # HEAD is fetched into a branch that no remote is likely to have.
    head = "refs/heads/zonewarden-remote-head"
    run(git_dir, "symbolic-ref", "HEAD", head)
    refspecs = {ref: f"+{ref}:{head if ref == 'HEAD' else ref}" for ref in offered if not ref.endswith("^{}")}
    named = [
        next((ref for folder in ("", "refs/", "refs/tags/", "refs/heads/") if (ref := folder + name) in refspecs), "")
        for name in names
    ]
    wanted = sorted({refspecs[ref] for ref in named if ref})
    if all(named):
        try:
            fetch(git_dir, url, wanted, _FETCH_SECONDS, _SILENT_SECONDS, shallow=True)
            return
        except GitTimeoutError:
            raise
        except GitError:
            # Not every server can leave history out.
            pass
    everything = ["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*", *filter(None, [refspecs.get("HEAD")])]
    if offered:
        fetch(git_dir, url, sorted({*wanted, *everything}), _FETCH_SECONDS, _SILENT_SECONDS)
