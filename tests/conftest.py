"""Fixtures that any test may use."""

import os

import pytest

from tests.support.repos import GitRepo
from tests.support.servers import Postgres, Redis
from zonewarden.settings import PREFIX, Settings
from zonewarden.store.database import Database, migrate


@pytest.fixture(scope="session", autouse=True)
def _own_environment(tmp_path_factory):
    """No test sees the developer's settings or data."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(PREFIX)]:
            patch.delenv(name)
        patch.setenv(f"{PREFIX}DATA_DIR", str(tmp_path_factory.mktemp("data")))
        yield


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def redis_server():
    with Redis() as server:
        yield server


@pytest.fixture
def postgres_url(postgres):
    """An empty database, not migrated."""
    url = postgres.create_database()
    yield url
    postgres.drop_database(url)


@pytest.fixture
def broker_url(redis_server):
    with redis_server.client() as client:
        client.flushall()
    return redis_server.url


@pytest.fixture(params=["sqlite", "postgres"])
def settings(request, tmp_path):
    """Settings for an empty database of each kind."""
    url = request.getfixturevalue("postgres_url") if request.param == "postgres" else None
    return Settings(database_url=url, data_dir=tmp_path / "data")


@pytest.fixture
def database(settings):
    """The database of `settings`, migrated."""
    with Database(settings) as opened:
        migrate(opened)
        yield opened


@pytest.fixture
def cli_env(settings, database):
    """The variables that point a command at `database`."""
    return {f"{PREFIX}DATABASE_URL": settings.database_url or "", f"{PREFIX}DATA_DIR": str(settings.data_dir)}


@pytest.fixture
def git_repo(tmp_path):
    return GitRepo(tmp_path / "deploy")
