"""A commit as a tree of files, which moves to another commit at the cost of their difference."""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import TypeVar

from zonewarden.core.tree import Entry, EntryKind, UnreadableFileError
from zonewarden.git.repository import MOST_FILES, Diff, MissingObjectError, Repository, TooManyPathsError

T = TypeVar("T")
# Their ids are written to Git before anything is read, so they must fit in a pipe.
_COMMITS_PER_DIFF = 250


class GitTree:
    """The files of `commit`, or of one folder in it. With no commit it is empty."""

    def __init__(self, repository: Repository, commit: str | None = None, folder: str = "") -> None:
        self.repository = repository
        self.commit = commit
        # Each read that failed adds its path and entry.
        self._missing: dict[str, Entry] = {}
        self.refusal: TooManyPathsError | None = None
        self._prefix = f"{folder}/" if folder else ""
        self.entries: dict[str, Entry] = self._listing(commit) if commit else {}

    @property
    def lacks_objects(self) -> bool:
        """Some read has failed, at this commit or an earlier one."""
        return bool(self._missing)

    @property
    def missing(self) -> frozenset[str]:
        """The files of this commit that were asked for and whose contents the repository lacks."""
        return frozenset(path for path, entry in self._missing.items() if self.entries.get(path) == entry)

    def read(self, path: str) -> bytes:
        entry = self.entries.get(path)
        if entry is None:
            raise UnreadableFileError("there is no such file")
        if entry.kind is EntryKind.SUBMODULE:
            raise UnreadableFileError("it is a submodule, whose files are in another repository")
        try:
            return self.repository.read_file(entry.version)
        except MissingObjectError:
            self._missing[path] = entry
            raise UnreadableFileError(
                "its contents are missing from the Git repository, as in a partial clone"
            ) from None

    def walk(self, commits: Sequence[str]) -> Iterator[set[str]]:
        """Moves to each commit in turn, and yields the paths that changed.

        It passes over a commit with too many paths: the tree then stays where it was, and `refusal` says why.
        """
        diffs: deque[Diff] = deque()
        at_once = _COMMITS_PER_DIFF
        for position, commit in enumerate(commits):
            self.refusal = None
            if not diffs and commit != self.commit and self.commit and self.repository.has_commit(self.commit):
                try:
                    diffs.extend(self.repository.diffs([self.commit, *commits[position : position + at_once]]))
                except TooManyPathsError:
                    at_once = 1
            try:
                yield self._apply(commit, self._within(diffs.popleft()) if diffs else self._diff_by_listing(commit))
            except TooManyPathsError as error:
                self.refusal, diffs = error, deque()
                yield set()

    def _diff_by_listing(self, commit: str) -> Diff:
        new = self.entries if commit == self.commit else self._listing(commit)
        changed = () if new is self.entries else self.entries.keys() | new.keys()
        return {path: new.get(path) for path in changed if self.entries.get(path) != new.get(path)}

    def _apply(self, commit: str, diff: Diff) -> set[str]:
        growth = sum((entry is not None) - (path in self.entries) for path, entry in diff.items())
        if len(self.entries) + growth > MOST_FILES:
            raise TooManyPathsError
        for path, entry in sorted(diff.items()):
            if entry is None:
                self.entries.pop(path, None)
            else:
                self.entries[path] = entry
        self.commit = commit
        return set(diff)

    def _listing(self, commit: str) -> dict[str, Entry]:
        return self._within(self.repository.entries(commit))

    def _within(self, by_path: dict[str, T]) -> dict[str, T]:
        if not self._prefix:
            return by_path
        return {path.removeprefix(self._prefix): it for path, it in by_path.items() if path.startswith(self._prefix)}
