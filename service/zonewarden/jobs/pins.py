"""What a repository gives the others, and what one evaluation sees of them."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

from zonewarden.core.finding import Trigger
from zonewarden.core.foreign import repository_address
from zonewarden.store.columns import Row

# Each export job asks for the address of every repository.
_address_of = lru_cache(maxsize=2**16)(repository_address)


class TreePin(NamedTuple):
    repo: str
    commit: str
    # The target follows the tracked branch, and names no tag or commit.
    is_tip: bool


class StoredExport(NamedTuple):
    # The digest of each part, by its key.
    parts: Mapping[str, str] = {}
    # The keys that the repository's own files ask for.
    named: frozenset[str] = frozenset()
    # By `tree_key`, these are the trees that its targets name. One that is not tracked is None.
    trees: Mapping[str, TreePin | None] = {}
    # Its commit could not be read, so the rest is that of the last one that could.
    failed: bool = False
    # These repositories could not be fetched or read then, so it may lack what is in their trees.
    unavailable: frozenset[str] = frozenset()


class Pins(NamedTuple):
    """With these an evaluation is a pure function, and can be repeated at any time. The default sees nothing."""

    # The digest of each part, by repository and key.
    parts: Mapping[str, Mapping[str, str]] = {}
    trees: Mapping[str, TreePin] = {}
    failed: frozenset[str] = frozenset()
    held_with: tuple[str, ...] = ()


class Step(NamedTuple):
    """One evaluation in a batch. Steps sort into the order of the organisation's history."""

    time: datetime
    repo: str
    # It is 0 for the commit that the repository was at before the batch.
    seq: int
    commit: str
    cause: Trigger
    policy_id: int | None


class ExportTask(NamedTuple):
    steps: tuple[Step, ...]
    # After a crash the job notes which step it is at, and in the end leaves out a step that keeps crashing.
    current: tuple[str, int] | None = None
    skipped: tuple[tuple[str, int], ...] = ()


class ExportVersion(NamedTuple):
    """An export from one step on. That is another repository's step where a target names its tree."""

    repo: str
    seq: int
    export: StoredExport


def tree_key(address: str, revision: str) -> str:
    return f"{address} {revision}"


def is_unavailable(repo: Row) -> bool:
    """The poller cannot fetch it, or the workers cannot get at its commits."""
    return bool(repo.poll_error or repo.work_error)


def repos_by_address(repos: Iterable[Row]) -> dict[str, Row]:
    """Of several with one address, the one that lists it earliest counts, and then the first by name.

    Remotes are listed first, so no configuration can take over the address by which another repository is tracked.
    """
    claims = [(position, repo.name, url, repo) for repo in repos for position, url in enumerate(repo.urls or ())]
    claims.sort(key=lambda claim: claim[:2], reverse=True)
    return {address: repo for _, _, url, repo in claims if (address := _address_of(url))}
