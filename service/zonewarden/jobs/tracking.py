"""Which repositories are tracked, and how."""

import os
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import Connection, delete, insert, select, update
from sqlalchemy.exc import IntegrityError

from zonewarden.core.errors import ZonewardenError
from zonewarden.core.spelling import nearest
from zonewarden.git.addresses import check_url, default_name, is_url, redact, refuse_secrets
from zonewarden.git.local import find_repository
from zonewarden.git.remote import Mirror
from zonewarden.history.fold.advance import lock_repo
from zonewarden.jobs.planning import add_job
from zonewarden.settings import Settings
from zonewarden.store.columns import LONGEST_INDEXED, Row, now
from zonewarden.store.database import Database, DatabaseUnavailableError
from zonewarden.store.states import EvaluationState, JobKind
from zonewarden.store.tables import evaluations, jobs, repos


class Wish(NamedTuple):
    """A repository to track. What is None stays as it is, or takes its default."""

    source: str
    name: str | None = None
    branch: str | None = None
    team: str | None = None
    poll_seconds: int | None = None
    max_commits: int | None = None
    since: datetime | None = None

    def checked(self) -> "Wish":
        """With its source as it is stored."""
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


def track(database: Database, wishes: Sequence[Wish]) -> list[Row]:
    """Adds or updates all of them, or none."""
    checked = [wish.checked() for wish in wishes]
    try:
        with database.write() as connection:
            return [_track(connection, wish) for wish in checked]
    except IntegrityError:
        # Another process added one of them meanwhile.
        with database.write() as connection:
            return [_track(connection, wish) for wish in checked]


def track_each(database: Database, sources: Sequence[str]) -> tuple[list[Row], list[str]]:
    """The repositories that are now tracked, and why each of the other sources cannot be."""
    added, errors = [], []
    with database.read() as connection:
        by_name = {repo.name: repo for repo in tracked(connection)} if sources else {}
    for source in sources:
        try:
            is_name = source in by_name and not os.path.lexists(source)
            added += [by_name[source]] if is_name else track(database, [Wish(source)])
        except DatabaseUnavailableError:
            raise
        except ZonewardenError as error:
            errors.append(str(error))
    return added, errors


def untrack(database: Database, settings: Settings, names: Sequence[str], purge: bool) -> None:
    with database.write() as connection:
        found = [named(connection, name) for name in names]
        for repo in found:
            this = repos.c.id == repo.id
            connection.execute(
                delete(repos).where(this) if purge else update(repos).where(this).values(removed_at=now())
            )
        in_use = set(connection.scalars(select(repos.c.source).where(repos.c.removed_at.is_(None))))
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


def tracked(connection: Connection) -> list[Row]:
    return list(connection.execute(select(repos).where(repos.c.removed_at.is_(None)).order_by(repos.c.name)))


def named(connection: Connection, name: str) -> Row:
    repo = connection.execute(select(repos).where(repos.c.name == name)).one_or_none() if name.isprintable() else None
    if repo is None:
        guess = nearest(name, list(connection.scalars(select(repos.c.name))))
        hint = f"did you mean {guess}?" if guess else "`zonewarden repos list` shows the names"
        raise ZonewardenError(f"no repository is named {redact(name, name)}; {hint}")
    return repo


def _track(connection: Connection, wish: Wish) -> Row:
    given = {name: value for name, value in wish._asdict().items() if value is not None}
    given |= {"removed_at": None, "next_poll_at": now()}
    known = _known(connection, wish)
    # A tracked folder that has gone is for the poll to report, so that it shows as failing.
    if not is_url(wish.source) and (known is None or known.source != wish.source):
        find_repository(Path(wish.source), at_root=True)
    if known:
        return connection.execute(update(repos).where(repos.c.id == known.id).values(given).returning(repos)).one()
    new = {"name": default_name(wish.source), "added_at": now()} | given
    return connection.execute(insert(repos).values(new).returning(repos)).one()


def _known(connection: Connection, wish: Wish) -> Row | None:
    """The row that the wish is about. Only a name that is given can point a history at another source."""
    name = wish.name or default_name(wish.source)
    namesake = connection.execute(select(repos).where(repos.c.name == name)).one_or_none()
    if wish.name or (namesake and _place(namesake.source) == _place(wish.source)):
        return namesake
    same_source = (
        select(repos).where(repos.c.source == wish.source).order_by(repos.c.removed_at.is_not(None), repos.c.id)
    )
    if renamed := connection.execute(same_source.limit(1)).one_or_none():
        return renamed
    if namesake:
        raise ZonewardenError(
            f"the name {name} belongs to {namesake.source}; give {wish.source} another with `repos add --name`"
        )
    return None


def _place(source: str) -> str:
    return source.rstrip("/").removesuffix(".git").rstrip("/") if is_url(source) else source.removesuffix("/.git")
