"""Stored totals and labels give the answers that counting the rows gives, however stale they are."""

import json
import os
from datetime import timedelta
from random import Random

import pytest
from sqlalchemy import delete, true, update

from tests.store.test_stored import load_stored, write_history
from tests.support import pipeline
from tests.support.manifests import BAD, CORRELATED, GOOD, TOGETHER, deployment
from tests.support.records import rows
from tests.support.repos import FIRST_DAY
from tests.support.stories import CONFIG, FOLDERS, Story
from tests.support.totals import Listed
from zonewarden.engine.version import engine_version
from zonewarden.history.queries import counts, view
from zonewarden.history.queries.countings import changed_since_counted, counting_inputs
from zonewarden.history.queries.filters import RepoFilter, ViolationFilter
from zonewarden.history.queries.summary import summarise
from zonewarden.history.queries.violations import all_violations
from zonewarden.history.write.totals import Counting, update_totals
from zonewarden.jobs import heartbeat, planner
from zonewarden.jobs.joining import Joiner
from zonewarden.jobs.poller import poll
from zonewarden.jobs.repos import RepoSpec, retry, track
from zonewarden.jobs.worker import Worker
from zonewarden.store.columns import now
from zonewarden.store.database import Database, migrate
from zonewarden.store.states import Role
from zonewarden.store.tables import countings, evaluations, jobs, totals

SEEDS = range(1, 1 + int(os.environ.get("HISTORY_SEEDS", "1")))
OWNERS = ["@acme/web", "@acme/shop"]
APPLICATION = """\
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: shop}
spec: {source: {repoURL: "https://example.com/acme/deploy", path: shop}, destination: {name: elsewhere}}
"""


class OwnedStory(Story):
    """It also has owners, waivers that expire, and more faults."""

    def __init__(self, path, random):
        super().__init__(path, random, overlays=False, invalid_configs=False)
        self.edits += [self._owners, self._waivers, self._fault] * 4

    def _owners(self):
        lines = (f"/{folder}/ {self.random.choice(OWNERS)} @Acme/Web\n" for folder in self.random.sample(FOLDERS, 2))
        return {"CODEOWNERS": "".join(line.replace(" @Acme/Web", "", self.random.randrange(2)) for line in lines)}

    def _waivers(self):
        days = [FIRST_DAY + timedelta(self.repo.commits + 2), now(), now() + timedelta(2)]
        shapes = [{}, {"resource": "Deployment/web"}, {"resource": "*/*a*"}, {"path": "shop/**"}]
        waivers = [
            {"rule": CORRELATED, "reason": "known", "owner": "sre", "expires": f"{self.random.choice(days):%F}"} | shape
            for shape in self.random.sample(shapes, 2)
        ]
        settings = self.random.choice(self.configs[:-2])
        return {CONFIG: settings + "waivers:\n" + "".join(f"- {json.dumps(waiver)}\n" for waiver in waivers)}

    def _fault(self):
        name = self.random.choice(["web", "cart", "search", "mail"])
        return {self._home(name): deployment(name, zones=TOGETHER)}


def check(database, random, monkeypatch):
    """Asks about the present on some day to come, and about one time and one commit."""
    evaluated = random.choice(rows(database, evaluations, evaluations.c.state == "done"))
    time = random.choice([evaluated.time, evaluated.time + timedelta(days=random.uniform(-1, 4))])
    today = now() + timedelta(random.choice([0, 1, 3]))
    with database.read() as connection, monkeypatch.context() as patch:
        patch.setattr(view, "now", lambda: today)
        listed = Listed(connection, random.choice([None, *OWNERS]))
        listed = listed if listed.is_known else Listed(connection)
        listed.check_present()
        listed.check_summary(time)
        listed.check_trend(time.date() - timedelta(1), time.date() + timedelta(1))
        listed.check_filters(random.choice([None, time, time if listed.scope.owner else evaluated.commit]))


def stored_totals(database):
    """A row at which nothing changed says nothing."""
    listed = [
        (*row[:-2], sorted(map(str, row.by_rule)), sorted(map(str, row.by_cluster))) for row in rows(database, totals)
    ]
    return [
        row for before, row in zip([(), *listed], listed, strict=False) if any(row[4:11]) or row[-2:] != before[-2:]
    ]


@pytest.mark.parametrize(("seed", "episodes"), [(0, 3), *(pytest.param(n, 8, marks=pytest.mark.slow) for n in SEEDS)])
@pipeline.on_postgres_when_slow
def test_totals_equal_a_count_of_the_rows(settings, tmp_path, monkeypatch, poisoned, seed, episodes):
    random = Random(f"{seed} {bool(settings.database_url)}")
    deploy, gitops = (OwnedStory(tmp_path / name, random) for name in ("deploy", "gitops"))
    write_history(deploy.repo)
    deploy.repo.git("remote", "add", "origin", "https://example.com/acme/deploy")
    gitops.repo.commit({"application.yaml": APPLICATION})
    monkeypatch.setattr(planner, "COMMITS_PER_JOB", 3)
    load_stored(settings, "0001")

    with Database(settings) as database:
        migrate(database)
        check(database, random, monkeypatch)
        heartbeat.announce(database, Role.WORKER, engine_version(), 600)
        worker = Worker(database, settings)
        ids = [
            repo.id
            for repo in track(database, [RepoSpec(str(s.repo.path), s.repo.path.name) for s in (deploy, gitops)])
        ]
        for episode in range(episodes):
            poisoned.clear()
            for story, repo_id in zip((deploy, gitops), ids, strict=True):
                retry(database, story.repo.path.name)
                story.rewrite() if episode % 3 == 2 else story.grow(random.randint(3, 6))
                poisoned.update(story.chain()[-2:-1] if episode % 4 == 0 else ())
                poll(database, settings, repo_id)
            while Joiner(database).advance() or rows(database, jobs):
                with database.write() as connection:
                    connection.execute(
                        update(jobs).filter_by(id=random.choice(rows(database, jobs)).id).values(priority=-1)
                    )
                worker.run_one()
                if random.random() < 0.5:
                    update_totals(database)
                if random.random() < 0.2:
                    check(database, random, monkeypatch)
            update_totals(database)
            check(database, random, monkeypatch)

            step_by_step = stored_totals(database)
            if episode % 2:
                with database.write() as connection:
                    assert changed_since_counted(connection, true()) == set()
                    connection.execute(delete(countings))
                update_totals(database)
                assert stored_totals(database) == step_by_step != []


def test_after_a_sync_no_query_counts_violations(database, git_repo, sync, monkeypatch):
    git_repo.commit({"web.yaml": BAD})
    sync()
    monkeypatch.delattr(counts, "RepoCounter")
    with database.read() as connection:
        assert summarise(connection, RepoFilter()).total.error == 1


@pytest.mark.parametrize("is_overtaken", [False, True])
def test_a_counting_that_is_stored_late_hides_no_commit(database, git_repo, plan, worker, is_overtaken):
    git_repo.commit({"web.yaml": BAD})
    plan()
    worker.drain()
    with database.read() as connection:
        late = Counting(connection, 1, counting_inputs(connection, 1))
    git_repo.commit({"web.yaml": GOOD})
    plan()
    worker.drain()
    if is_overtaken:
        update_totals(database)
    with database.write() as connection:
        late.write(connection)
    for _ in range(2):
        with database.read() as connection:
            assert summarise(connection, RepoFilter()).total.open == 0
        update_totals(database)


def test_a_waiver_that_was_withdrawn_long_ago_still_holds_for_its_time(database, git_repo, sync):
    waiver = f"waivers: [{{rule: {CORRELATED}, reason: known, owner: sre, expires: 2999-01-01}}]"
    for files in ({"web.yaml": BAD, CONFIG: waiver}, {CONFIG: None}, {}, {}):
        git_repo.commit(files)
        sync()
    with database.read() as connection:
        assert [
            len(list(all_violations(connection, ViolationFilter(at=at, waived=True)))) for at in (FIRST_DAY, None)
        ] == [1, 0]
