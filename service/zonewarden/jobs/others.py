"""Gives a worker the other repositories' exports and trees that an evaluation has pinned."""

from collections.abc import Callable
from datetime import timedelta
from functools import partial

from cachetools import LRUCache
from sqlalchemy import select

from zonewarden.core.errors import ZonewardenError
from zonewarden.core.foreign import ForeignTree
from zonewarden.core.tree import UnreadableFileError
from zonewarden.engine.exports import Exports, Others
from zonewarden.git.remote import DETACHED, CommitGoneError, remote_for
from zonewarden.git.repository import Repository, TooManyPathsError
from zonewarden.git.tree import GitTree
from zonewarden.jobs.export_parts import load_parts
from zonewarden.jobs.pins import Pins, TreePin, tree_key
from zonewarden.settings import Settings
from zonewarden.store.columns import now
from zonewarden.store.database import Database
from zonewarden.store.tables import repos

_MOST_CACHED_FILES = 200_000
# A repository that has not been fetched for this long is no longer waited for.
_LONGEST_WAIT = timedelta(hours=1)


class _WatchedTree(GitTree):
    """It calls `on_loss` when a read fails because the repository has gone since it was opened."""

    on_loss: Callable[[], None]

    def read(self, path: str) -> bytes:
        try:
            return super().read(path)
        except UnreadableFileError:
            if path in self.missing and self.commit and not self.repository.has_commit(self.commit):
                self.on_loss()
            raise


class OtherRepos:
    """A worker has one. It must be closed after each job, since it keeps a git running for each repository."""

    def __init__(self, database: Database, settings: Settings) -> None:
        self._database, self._settings = database, settings
        self._repositories: dict[str, Repository] = {}
        self._trees: LRUCache[tuple[str, str], GitTree] = LRUCache(
            _MOST_CACHED_FILES, lambda tree: min(len(tree.entries) + 1, _MOST_CACHED_FILES)
        )
        # A tree of each could not be read during this job. The value says whether another try may do better.
        self._unread: dict[str, bool] = {}

    @property
    def interrupted(self) -> bool:
        return bool(self._unread)

    def awaited(self) -> set[str]:
        """Names the repositories that could not be read, and whose outage may be short."""
        names = [name for name, may_return in self._unread.items() if may_return]
        if not names:
            return set()
        is_recent = repos.c.removed_at.is_(None) & (repos.c.polled_at > now() - _LONGEST_WAIT)
        with self._database.read() as connection:
            return set(connection.scalars(select(repos.c.name).where(repos.c.name.in_(names), is_recent)))

    def pinned(self, repo: str, pins: Pins) -> Others | None:
        if pins == Pins():
            return None
        with self._database.read() as connection:
            texts = load_parts(connection, {digest for parts in pins.parts.values() for digest in parts.values()})
        exports = Exports()
        for name in sorted(pins.failed.union(pins.parts)):
            parts = pins.parts.get(name, {})
            exports.set(name, {key: texts[digest] for key, digest in parts.items()}, failed=name in pins.failed)
        return Others(repo, exports, pins.held_with, partial(self._find, pins))

    def tree(self, pin: TreePin) -> ForeignTree:
        """Raises `UnreadableFileError`."""
        if (key := (pin.repo, pin.commit)) not in self._trees:
            self._trees[key] = self._load(pin)
        return ForeignTree(pin.repo, self._trees[key], pin.commit, pin.is_tip)

    def resolve(self, tip: TreePin, revision: str) -> TreePin | None:
        """Finds a tag, branch or commit in the copy that holds a repository's tip."""
        self.tree(tip)
        commit = self._repositories[tip.repo].resolve(revision)
        return TreePin(tip.repo, commit, is_tip=False) if commit else None

    def close(self) -> None:
        for key in [key for key in self._trees if key[0] in self._unread] if self._unread else ():
            del self._trees[key]
        self._unread.clear()
        for repository in self._repositories.values():
            repository.close()

    def _find(self, pins: Pins, address: str, revision: str) -> ForeignTree | None:
        pin = pins.trees.get(tree_key(address, revision))
        if pin and pin.repo in pins.failed:
            raise UnreadableFileError(f"{pin.repo} cannot be fetched or read")
        return self.tree(pin) if pin else None

    def _load(self, pin: TreePin) -> GitTree:
        try:
            with self._database.read() as connection:
                repo = connection.execute(select(repos).filter_by(name=pin.repo)).one_or_none()
            if repo is None:
                raise UnreadableFileError(f"{pin.repo} is no longer tracked")
            with remote_for(repo.source, self._settings).open(repo.head_branch or DETACHED, pin.commit) as opened:
                repository = self._repositories.setdefault(pin.repo, opened)
            repository.git_dir = opened.git_dir
            tree = _WatchedTree(repository, pin.commit)
        except ZonewardenError as error:
            self._unread[pin.repo] = not isinstance(error, CommitGoneError | TooManyPathsError)
            raise UnreadableFileError(f"{pin.repo} cannot be fetched or read") from None
        tree.on_loss = partial(self._unread.update, {pin.repo: True})
        return tree
