"""Finds the repositories that a query reads, by their name or team."""

import json
import re
from collections.abc import Collection, Iterable
from typing import Any

from sqlalchemy import BigInteger, ColumnElement, Connection, Text, bindparam, cast, func, select, true

from zonewarden.config.clusters import bare_name
from zonewarden.core.foreign import MOUNTS
from zonewarden.core.text import printable
from zonewarden.history.queries.filters import NONE, NotFoundError, RepoFilter, quoted
from zonewarden.store.columns import Row, indexable
from zonewarden.store.tables import countings, placements, repos, tips

Condition = ColumnElement[bool]


def among(column: ColumnElement[Any], numbers: Collection[int]) -> Condition:
    """The numbers are written into the SQL, so that there is no limit on how many and the planner sees them."""
    return column.in_(bindparam(None, sorted(numbers), BigInteger, expanding=True, literal_execute=True))


def named(scope: RepoFilter) -> Condition:
    """Selects rows of `repos`, whether they are still tracked or not."""
    by_name = repos.c.name == scope.repo if scope.repo is not None else true()
    in_team = func.coalesce(repos.c.team, "") == "" if scope.team == NONE else repos.c.team == scope.team
    return by_name & (in_team if scope.team is not None else true()) & _naming(scope.owner)


def _naming(owner: str | None) -> Condition:
    """Selects the repositories whose CODEOWNERS names the owner, and those that deploy from them, or once did."""
    if owner is None:
        return true()
    text = func.lower(tips.c.codeowners["text"].as_string())
    names_owner = text.regexp_match(rf"[\s,]{re.escape(owner.lower())}([\s,#]|$)")
    naming = select(tips.c.repo_id).where(names_owner).correlate(None)
    source, path = repos.alias(), placements.c.record["path"].as_string()
    # The name is quoted in the path. Each `%` of that is a wildcard here, which can only let in a repository too many.
    mount = MOUNTS + func.replace(source.c.name, "/", "%2F", type_=Text)
    deploying = select(placements.c.repo_id).join(source, path.startswith(mount + "/") | path.startswith(mount + "@"))
    deploying = deploying.where(path.startswith(MOUNTS), source.c.id.in_(naming)).correlate(None)
    # A closed violation can outlast every workload from its source.
    is_counted = cast(countings.c.sources, Text).contains('"' + source.c.name + '"')
    counted = select(countings.c.repo_id).join(source, is_counted).where(source.c.id.in_(naming)).correlate(None)
    return repos.c.id.in_(naming) | repos.c.id.in_(deploying) | repos.c.id.in_(counted)


def tracked(scope: RepoFilter) -> Condition:
    """A removed repository keeps its history, and answers when it is asked for by name."""
    return named(scope) & (repos.c.removed_at.is_(None) if scope.repo is None else true())


def check_scope(connection: Connection, scope: RepoFilter) -> None:
    """A misspelt name must not pass for a clean result."""
    if scope.repo is not None:
        find_repo(connection, scope.repo)
    in_team = select(repos.c.id).where(named(RepoFilter(team=scope.team))).limit(1)
    if scope.team is not None and not connection.scalar(in_team):
        raise NotFoundError("team", f"no repository belongs to {quoted(scope.team)}")
    if scope.owner is not None and not connection.scalar(select(repos.c.id).where(_naming(scope.owner)).limit(1)):
        raise NotFoundError("owner", f"no repository's CODEOWNERS names {quoted(scope.owner)}")


def find_repo(connection: Connection, name: str) -> Row:
    repo = connection.execute(select(repos).where(repos.c.name == name)).first()
    if repo is None:
        raise NotFoundError("repo", f"no repository is named {quoted(name)}")
    return repo


def stored_spelling(connection: Connection, column: str, text: str) -> str:
    """Returns the `name` or `team` as it is stored, if it differs from the text only in letter case."""
    alike = select(repos.c[column]).where(func.lower(repos.c[column]) == printable(text).lower()).distinct()
    found: list[str] = list(connection.scalars(alike))
    return found[0] if len(found) == 1 else text


def cluster_ids(connection: Connection, name: str) -> list[str]:
    """Returns what a `cluster` column holds for this name. A name that several clusters have means each of them."""
    has_namesakes = cast(tips.c.clusters, Text).contains(json.dumps(f"{name} (")[:-1], autoescape=True)
    lists = connection.scalars(select(tips.c.clusters).where(has_namesakes))
    stored = (cluster["id"] for clusters in lists for cluster in clusters)
    return sorted({indexable(found) for found in (name, *stored) if name in (found, bare_name(found))})


def sources_of(connection: Connection, names: Iterable[str | None]) -> dict[str, str]:
    stored = select(repos.c.name, repos.c.source).where(repos.c.name.in_({name for name in names if name}))
    return {row.name: row.source for row in connection.execute(stored)}


def removed_repos(connection: Connection) -> set[str]:
    return set(connection.scalars(select(repos.c.name).where(repos.c.removed_at.is_not(None))))


def team_names(connection: Connection) -> list[str]:
    return sorted(connection.scalars(select(repos.c.team).where(tracked(RepoFilter()), repos.c.team != "").distinct()))


def repo_names(connection: Connection, most: int) -> list[str]:
    return sorted(connection.scalars(select(repos.c.name).where(tracked(RepoFilter())).limit(most)))
