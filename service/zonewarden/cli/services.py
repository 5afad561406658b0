"""What the commands that write history share. Imported only once such a command runs."""

from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from zonewarden.core.errors import ZonewardenError
from zonewarden.core.parallel import in_child
from zonewarden.history.queries.filters import RepoFilter
from zonewarden.history.queries.health import list_repos
from zonewarden.jobs.heartbeat import is_alive_here
from zonewarden.jobs.queue import Wake
from zonewarden.logs import configure_logging
from zonewarden.output.summary import render_repos
from zonewarden.settings import Settings, load_settings
from zonewarden.store.database import Database, open_database
from zonewarden.store.schema import is_current
from zonewarden.store.states import Role


@contextmanager
def started(one_shot: bool = False) -> Iterator[tuple[Database, Settings]]:
    settings = load_settings()
    configure_logging(settings, one_shot)
    _migrate_in_child(settings)
    with open_database(settings) as database:
        yield database, settings


def _migrate_in_child(settings: Settings) -> None:
    """Alembic would otherwise stay in this process and in each worker. What fails there fails again here."""
    with Database(settings) as database:
        if not database.embedded:
            return
        with database.read() as connection:
            if is_current(connection):
                return
    with in_child(lambda: open_database(settings).close()) as wait:
        wait()


def broker(settings: Settings, must_answer: bool = False) -> AbstractContextManager[Wake | None]:
    if not settings.broker_url:
        return nullcontext()
    # Celery takes longer to import than a small repository takes to sync.
    from zonewarden.workers.broker import waker

    return waker(settings, must_answer)


def health_table(database: Database, names: Collection[str] | None = None) -> Iterator[str]:
    """A line for each repository, worst first."""
    with database.read() as connection:
        repos = list_repos(connection, RepoFilter())
    return render_repos(repo for repo in repos if names is None or repo.name in names)


def check_alive(role: Role) -> None:
    with started() as (database, _), database.read() as connection:
        if not is_alive_here(connection, role):
            raise ZonewardenError(f"no {role} on this host has reported to the database lately")
