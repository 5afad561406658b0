"""Which repositories are tracked, and how."""

import os
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from sqlalchemy import Connection, delete, insert, select, update
from sqlalchemy.exc import IntegrityError

from zonewarden.config.files import read_document
from zonewarden.config.schema import TrackedRepoSection
from zonewarden.core.errors import ConfigError, ZonewardenError
from zonewarden.core.spelling import nearest
from zonewarden.git.addresses import check_url, default_name, is_url, redact, refuse_secrets
from zonewarden.git.local import find_repository
from zonewarden.git.remote import Mirror
from zonewarden.history.times import parse_ago, parse_time
from zonewarden.history.write.advance import lock_joining, lock_repo
from zonewarden.history.write.handovers import take_back
from zonewarden.jobs.export_parts import prune_parts
from zonewarden.jobs.planner import add_job
from zonewarden.parse.decoding import decode
from zonewarden.parse.node import value_at
from zonewarden.settings import Settings
from zonewarden.store.columns import LONGEST_INDEXED, Row, now
from zonewarden.store.database import Database, DatabaseUnavailableError
from zonewarden.store.states import EvaluationState, JobKind
from zonewarden.store.tables import evaluations, jobs, repo_lists, repos


class RepoSpec(NamedTuple):
    """A repository to track. What is None stays as it is, or takes its default."""

    source: str
    name: str | None = None
    branch: str | None = None
    team: str | None = None
    poll_seconds: int | None = None
    max_commits: int | None = None
    since: datetime | None = None
    held_with: tuple[str, ...] | None = None

    def checked(self) -> "RepoSpec":
        """Returns it with its source as it is stored."""
        source = self.source
        if is_url(source):
            refuse_secrets(source)
            check_url(source)
        elif not source or not source.isprintable():
            raise ZonewardenError(f"{source!r} is neither a folder nor a Git URL")
        else:
            source = os.path.realpath(source)
        name = default_name(source) if self.name is None else self.name
        for what, text in (("name", name), ("team", self.team), ("branch", self.branch)):
            if text is not None and not (text.strip() and text.isprintable() and len(text) <= LONGEST_INDEXED):
                raise ZonewardenError(f"the {what} must be one line of 1 to {LONGEST_INDEXED} characters")
        if self.branch and (self.branch.startswith("-") or set(self.branch) & set(" ~^:?*[\\")):
            raise ZonewardenError(f"{self.branch!r} cannot be the name of a branch")
        return self._replace(source=source)


def track(database: Database, specs: Sequence[RepoSpec]) -> list[Row]:
    """Adds or updates all of them, or none."""
    checked = [spec.checked() for spec in specs]
    try:
        with database.write() as connection:
            return [_track(connection, spec) for spec in checked]
    except IntegrityError:
        # Another process added one of them meanwhile.
        with database.write() as connection:
            return [_track(connection, spec) for spec in checked]


def track_each(database: Database, sources: Sequence[str]) -> tuple[list[Row], list[str]]:
    """Returns the repositories that are now tracked, and why each of the other sources cannot be."""
    added, errors = [], []
    with database.read() as connection:
        by_name = {repo.name: repo for repo in tracked(connection)} if sources else {}
    for source in sources:
        try:
            is_name = source in by_name and not os.path.lexists(source)
            added += [by_name[source]] if is_name else track(database, [RepoSpec(source)])
        except DatabaseUnavailableError:
            raise
        except ZonewardenError as error:
            errors.append(str(error))
    return added, errors


def untrack(database: Database, settings: Settings, names: Sequence[str], purge: bool) -> None:
    with database.write() as connection:
        # A replay that had read a purged repository's export could otherwise pin parts that are being pruned.
        lock_joining(connection)
        found = [named(connection, name) for name in names]
        for repo in found:
            this = repos.c.id == repo.id
            if purge:
                take_back(connection, repo.id)
            connection.execute(
                delete(repos).where(this) if purge else update(repos).where(this).values(removed_at=now())
            )
        in_use = set(connection.scalars(select(repos.c.source).where(repos.c.removed_at.is_(None))))
    if purge:
        prune_parts(database)
    for source in {repo.source for repo in found if is_url(repo.source)} - in_use:
        Mirror(source, settings).discard()


def retry(database: Database, name: str, commit: str | None = None) -> int:
    """Queues the failed commits of a repository, or one of them, again. Says how many."""
    with database.write() as connection:
        repo = lock_repo(connection, named(connection, name).id)
        if repo is None or repo.removed_at:
            raise ZonewardenError(f"{name} is no longer tracked")
        ours = evaluations.c.repo_id == repo.id
        failed = select(evaluations.c.seq).where(
            ours, evaluations.c.state == EvaluationState.FAILED, ~evaluations.c.dropped
        )
        if commit is not None:
            failed = failed.where(evaluations.c.commit.startswith(commit.lower(), autoescape=True))
        seqs = connection.scalars(failed.order_by(evaluations.c.seq)).all()
        if commit is not None and not seqs:
            raise ZonewardenError(f"{name} has no failed commit {commit}")
        connection.execute(
            delete(jobs).where(jobs.c.repo_id == repo.id, jobs.c.kind == JobKind.RETRY, jobs.c.first_seq.in_(failed))
        )
        for seq in seqs:
            add_job(connection, repo.id, JobKind.RETRY, seq, seq, repo.engine, 1)
    return len(seqs)


def has_repo_lists(database: Database) -> bool:
    with database.read() as connection:
        return connection.execute(select(repo_lists).limit(1)).first() is not None


def tracked(connection: Connection) -> list[Row]:
    return list(connection.execute(select(repos).where(repos.c.removed_at.is_(None)).order_by(repos.c.name)))


def named(connection: Connection, name: str) -> Row:
    repo = connection.execute(select(repos).where(repos.c.name == name)).one_or_none() if name.isprintable() else None
    if repo is None:
        guess = nearest(name, list(connection.scalars(select(repos.c.name))))
        hint = f"did you mean {guess}?" if guess else "`zonewarden repos list` shows the names"
        raise ZonewardenError(f"no repository is named {redact(name, name)}; {hint}")
    return repo


def _track(connection: Connection, spec: RepoSpec) -> Row:
    given = {name: value for name, value in spec._asdict().items() if value is not None}
    given |= {"removed_at": None, "next_poll_at": now()}
    known = _known(connection, spec)
    # A tracked folder that has gone is for the poll to report, so that it shows as failing.
    if not is_url(spec.source) and (known is None or known.source != spec.source):
        find_repository(Path(spec.source), at_root=True)
    if known:
        return connection.execute(update(repos).where(repos.c.id == known.id).values(given).returning(repos)).one()
    new = {"name": default_name(spec.source), "added_at": now()} | given
    return connection.execute(insert(repos).values(new).returning(repos)).one()


def _known(connection: Connection, spec: RepoSpec) -> Row | None:
    """Returns the row that the spec is about. Only a name that is given can point a history at another source."""
    name = spec.name or default_name(spec.source)
    namesake = connection.execute(select(repos).where(repos.c.name == name)).one_or_none()
    if spec.name or (namesake and _place(namesake.source) == _place(spec.source)):
        return namesake
    same_source = (
        select(repos).where(repos.c.source == spec.source).order_by(repos.c.removed_at.is_not(None), repos.c.id)
    )
    if renamed := connection.execute(same_source.limit(1)).one_or_none():
        return renamed
    if namesake:
        raise ZonewardenError(
            f"the name {name} belongs to {namesake.source}; give {spec.source} another with `repos add --name`"
        )
    return None


def _place(source: str) -> str:
    return source.rstrip("/").removesuffix(".git").rstrip("/") if is_url(source) else source.removesuffix("/.git")


_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}
_LONGEST_INTERVAL = 366 * 86400


def parse_interval(text: str) -> int:
    found = re.fullmatch(r"([0-9]{1,9})([smhd]?)", text)
    if not found or not 0 < int(found[1]) * _SECONDS[found[2]] <= _LONGEST_INTERVAL:
        raise ZonewardenError("the interval must be like 30s, 5m or 1h, and between a second and a year")
    return int(found[1]) * _SECONDS[found[2]]


def parse_depth(text: str) -> int:
    if not re.fullmatch(r"[1-9][0-9]{0,8}", text):
        raise ZonewardenError("the depth must be a number of commits, 1 or more")
    return int(text)


def parse_since(text: str) -> datetime:
    if not (moment := parse_time(text) or parse_ago(text)):
        raise ZonewardenError("since must be a date such as 2026-01-31, an ISO 8601 time, or an age such as 90d")
    return moment


# What each key of a file, and each option of `repos add`, sets in a `RepoSpec`.
FIELDS: dict[str, tuple[str, Callable[[str], Any]]] = {
    "name": ("name", str),
    "branch": ("branch", str),
    "team": ("team", str),
    "interval": ("poll_seconds", parse_interval),
    "depth": ("max_commits", parse_depth),
    "since": ("since", parse_since),
    "with": ("held_with", lambda text: tuple(filter(None, map(str.strip, text.split(","))))),
}


def repo_spec(source: str, given: dict[str, str]) -> RepoSpec:
    return RepoSpec(source, **{FIELDS[key][0]: FIELDS[key][1](text) for key, text in given.items()}).checked()


def read_repo_specs(path: Path, defaults: dict[str, str]) -> list[RepoSpec]:
    """Reads a YAML or JSON list, or lines of `SOURCE [TEAM]`. Paths start at the file's folder."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise ZonewardenError(f"cannot read {path}: {error.strerror}") from error
    is_yaml = path.suffix.lower() in (".yaml", ".yml", ".json")
    specs = []
    for origin, given in _yaml_entries(path, data) if is_yaml else _lines(path, data):
        source = given.pop("source")
        try:
            specs.append(repo_spec(source if is_url(source) else str(path.parent / source), defaults | given))
        except ZonewardenError as error:
            raise ConfigError(f"{origin}: {error}") from None
    if not specs:
        raise ConfigError(f"{path}:1: it lists no repository")
    return specs


def _yaml_entries(path: Path, data: bytes) -> Iterator[tuple[str, dict[str, str]]]:
    root = read_document(str(path), data)
    if root and not isinstance(root.value, list):
        raise ConfigError(f"{path}:{root.line}: the file must be a list: start each entry with `- `")
    for node in root.elements:
        entry = TrackedRepoSection.read(node if node.fields else value_at({"source": node}, node))
        yield entry.origin(), entry.options()


def _lines(path: Path, data: bytes) -> Iterator[tuple[str, dict[str, str]]]:
    for number, line in enumerate(decode(data).splitlines(), start=1):
        try:
            words = shlex.split(line, comments=True)
            if words:
                yield f"{path}:{number}", dict(zip(("source", "team")[: len(words)], words, strict=True))
        except ValueError:
            raise ConfigError(f"{path}:{number}: a line must be a path or URL, and then a team if any") from None
