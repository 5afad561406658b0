"""Who owns a violation or a workload. Like a repository's team, the owners are today's: the tip's CODEOWNERS."""

import json
from collections.abc import Collection
from functools import lru_cache, reduce
from typing import Any

from sqlalchemy import ColumnElement, Connection, FromClause, Text, bindparam, cast, func, select, true

from zonewarden.config.codeowners import CodeOwners
from zonewarden.core.finding import Finding
from zonewarden.core.foreign import split_path
from zonewarden.history.queries.filters import RepoFilter
from zonewarden.history.queries.repos import Condition, named
from zonewarden.placement.records import PlacementRecord
from zonewarden.store.tables import repos, tips

# Each member joins the values that decide a row's owners: see `_deciding_columns`. None stands for every row.
OwnedFiles = frozenset[str] | None


class Owners:
    """Looks owners up in any repository's CODEOWNERS, and reads each of those once."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._read: dict[str, CodeOwners] = {}

    @property
    def repos_read(self) -> set[str]:
        return set(self._read)

    def of_finding(self, repo: str, finding: Finding) -> tuple[str, ...]:
        """One file gives the owners: that of the line to edit.

        If it is deployed from another repository, the finding sits on what deploys it, and it is the first related one.
        """
        primary, first = finding.primary, next(iter(finding.related), None)
        source = split_path(finding.resource.path)[0] if finding.resource else None
        if first and source and first.repo == source and primary.path in finding.declared_in:
            return self._of_files((source, first.path))
        return self._of_files((repo, primary.path))

    def of_workload(self, repo: str, workload: PlacementRecord) -> tuple[str, ...]:
        source, path = split_path(workload.path)
        declaring = [(repo, workload.declared_at.rpartition(":")[0])] if source and workload.declared_at else []
        return self._of_files((source or repo, path), *declaring)

    def _of_files(self, *files: tuple[str, str]) -> tuple[str, ...]:
        for repo in {repo for repo, _ in files} - self._read.keys():
            stored = select(cast(tips.c.codeowners, Text)).join(repos).where(repos.c.name == repo)
            self._read[repo] = _parsed(self._connection.scalar(stored) or "{}")
        return tuple(dict.fromkeys(owner for repo, path in files for owner in self._read[repo].of(path)))


@lru_cache(maxsize=256)
def _parsed(document: str) -> CodeOwners:
    return CodeOwners(**json.loads(document))


def has_code_owners(connection: Connection) -> bool:
    return bool(connection.scalar(select(tips.c.repo_id).where(tips.c.codeowners.is_not(None)).limit(1)))


def is_among(owner: str, owners: Collection[str]) -> bool:
    return owner.lower() in map(str.lower, owners)


def owned_files(connection: Connection, scope: RepoFilter, *tables: FromClause) -> OwnedFiles:
    """Finds what belongs to the scope's owner among the tables' findings or placements, by one row of each file."""
    if scope.owner is None:
        return None
    owners, owned = Owners(connection), set()
    for table in tables:
        rows = select(_deciding_columns(table).label("place"), repos.c.name, _document(table).label("document"))
        theirs = rows.join_from(table, repos).where(named(scope)).subquery()
        one_each = select(theirs.c.place, theirs.c.name, func.min(cast(theirs.c.document, Text)))
        for place, repo, text in connection.execute(one_each.group_by(theirs.c.place, theirs.c.name)):
            if "finding" in table.c:
                found = owners.of_finding(repo, Finding.from_json(json.loads(text)))
            else:
                found = owners.of_workload(repo, PlacementRecord.from_json(json.loads(text)))
            if is_among(scope.owner, found):
                owned.add(place)
    return frozenset(owned)


def in_files(table: FromClause, files: OwnedFiles) -> Condition:
    if files is None:
        return true()
    return _deciding_columns(table).in_(bindparam(None, sorted(files), Text, expanding=True, literal_execute=True))


def _document(table: FromClause) -> ColumnElement[Any]:
    return table.c["finding" if "finding" in table.c else "record"]


def _deciding_columns(table: FromClause) -> ColumnElement[str]:
    """Joins all that `Owners` reads of a row, so rows with the same text have the same owners."""
    of_finding = [("resource", "path"), ("related", 0, "repo"), ("related", 0, "path"), ("declared_in",)]
    paths = [("path",), *(of_finding if "finding" in table.c else [("declared_at",)])]
    parts = (func.coalesce(_document(table)[path].as_string(), "", type_=Text) for path in paths)
    start: ColumnElement[str] = cast(table.c.repo_id, Text)
    return reduce(lambda joined, part: joined + "|" + part, parts, start)
