import pytest

from tests.support import pipeline
from tests.support.joined import Organisation
from zonewarden.engine.evaluator import Evaluator
from zonewarden.engine.version import engine_version
from zonewarden.jobs import heartbeat
from zonewarden.jobs.poller import poll
from zonewarden.jobs.repos import RepoSpec, track
from zonewarden.jobs.worker import Worker
from zonewarden.settings import Settings
from zonewarden.store.states import Role


@pytest.fixture
def settings(request, tmp_path):
    """It gives SQLite, unless the test is marked with `pipeline.on_both_databases`."""
    is_postgres = getattr(request, "param", None) == "postgres"
    return Settings(
        database_url=request.getfixturevalue("postgres_url") if is_postgres else None, data_dir=tmp_path / "data"
    )


@pytest.fixture
def sync(database, settings, git_repo):
    """Syncs `git_repo`, and returns why that failed."""
    return lambda **how: pipeline.sync(database, settings, git_repo.path, **how)


@pytest.fixture
def worker(database, settings):
    heartbeat.announce(database, Role.WORKER, engine_version(), 600)
    return Worker(database, settings)


@pytest.fixture
def plan(database, settings, git_repo, worker):
    """Polls a repository, `git_repo` by default, and leaves the jobs to the test."""

    def poll_once(repo=git_repo):
        (row,) = track(database, [RepoSpec(str(repo.path))])
        poll(database, settings, row.id)

    return poll_once


@pytest.fixture
def poisoned(monkeypatch):
    """Commits on which the engine raises."""
    commits, evaluate = set(), Evaluator.evaluate

    def evaluate_or_raise(self, tree, *rest):
        if tree.commit in commits:
            raise RecursionError("a secret value")
        return evaluate(self, tree, *rest)

    monkeypatch.setattr(Evaluator, "evaluate", evaluate_or_raise)
    return commits


@pytest.fixture
def org(tmp_path, database, settings):
    return Organisation(tmp_path, database, settings)
