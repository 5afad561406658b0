"""Random faults while repositories grow and are rewritten. The history must end as that of an undisturbed run."""

import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import zip_longest
from random import Random

from sqlalchemy import func, select

from tests.faults.cluster import FAULTS, Cluster
from tests.support import pipeline
from tests.support.joined import APPLICATION
from tests.support.manifests import APART, CORRELATED, ON_PROD, TOGETHER, compute_class, deployment
from tests.support.records import open_at, rows, whole_record
from tests.support.repos import GitRepo
from tests.support.servers import wait_until
from tests.support.stories import Story
from tests.support.totals import Listed
from zonewarden.history.queries.filters import RepoFilter, ViolationFilter
from zonewarden.history.queries.health import repo_states
from zonewarden.history.queries.records import Status
from zonewarden.history.queries.violations import all_violations
from zonewarden.jobs.export_parts import digests_in_use, load_parts
from zonewarden.jobs.repos import RepoSpec, track
from zonewarden.settings import Settings
from zonewarden.store.database import DatabaseUnavailableError, open_database
from zonewarden.store.tables import evaluations, jobs, processes, repos, violations

REPOSITORIES = 3
COMMITS_PER_FAULT = 2
ONE_ZONE = "us-central1-a"
APP_URL = "\nurls: [https://example.com/acme/app]"


@dataclass
class Tally:
    faults: Counter = field(default_factory=Counter)
    # Faults that struck while there was work to do.
    during_work: int = 0
    rewrites: int = 0
    snapshots: int = 0
    evaluations: int = 0
    violations: int = 0
    longest_recovery: float = 0


class Campaign:
    def __init__(self, cluster, undisturbed, settings, random, kinds):
        self.kinds = kinds
        self.cluster, self.undisturbed, self.settings, self.random = cluster, undisturbed, settings, random
        self.tally = Tally()
        names = [f"repo-{number}" for number in range(REPOSITORIES)]
        self.stories = {name: Story(cluster.folder / name, Random(random.random())) for name in names}
        self.served = {name: GitRepo(cluster.git.root / name) for name in names}
        # The platform's class decides whether the application has a violation.
        self.joined = {name: GitRepo(cluster.git.root / name) for name in ("platform", "app", "gitops")}
        # The other fault is handed back and forth, as the third repository starts and ceases to deploy it.
        app = {"web.yaml": deployment(compute_class="general"), "deploy/cart.yaml": deployment("cart", ONE_ZONE)}
        self.joined["app"].commit(ON_PROD | app | {".zonewarden.yaml": ON_PROD[".zonewarden.yaml"] + APP_URL})
        self.joined["gitops"].commit({"README.md": "Notes."})
        self.joined["platform"].commit(ON_PROD | {"class.yaml": compute_class(zones=APART)})
        self.breaking = []
        sources = [cluster.git.url(name) for name in [*names[1:], *self.joined]]
        track(cluster.database, [RepoSpec(source) for source in [str(cluster.git.root / names[0]), *sources]])

    def round(self):
        """Every kind of fault once, in random order, as new commits arrive."""
        arrivals = {name: self._write_history(name) for name in self.stories}
        for number, fault in enumerate(self.random.sample(self.kinds, len(self.kinds)), start=1):
            for name, commits in arrivals.items():
                tip = commits[(len(commits) - 1) * number // len(self.kinds)]
                self.served[name].git("update-ref", "refs/heads/main", tip)
            self._move_class()
            self._hand_over()
            until = time.monotonic() + self.random.uniform(0.3, 1.7)
            wait_until(lambda until=until: self._watch() and time.monotonic() > until, "the next fault")
            busy = self._has_work()
            if fault(self.cluster) is not False:
                self.tally.faults[fault.__name__] += 1
                self.tally.during_work += busy

        wait_until(lambda: self._watch() and not self.cluster.is_hurt, "the faults to end")
        cured = time.monotonic()
        wait_until(lambda: self._watch() and self._caught_up(), "the history to catch up", seconds=120)
        self.tally.longest_recovery = max(self.tally.longest_recovery, time.monotonic() - cured)
        for name in self.stories:
            stored, expected = whole_record(self.cluster.database, name), whole_record(self.undisturbed, name)
            for part in expected:
                for ours, theirs in zip_longest(stored[part], expected[part]):
                    assert ours == theirs, f"{name}, {part}: {ours} is not {theirs}"
        self._check_joined()
        self._check_handed_over()
        self._check_derived()
        self.tally.evaluations = len(rows(self.undisturbed, evaluations))
        self.tally.violations = len(rows(self.undisturbed, violations))

    def _move_class(self):
        platform = self.joined["platform"]
        is_breaking = platform.commits % 2 == 1
        commit = platform.commit({"class.yaml": compute_class(zones=TOGETHER if is_breaking else APART)})
        self.breaking += [commit] * is_breaking

    def _hand_over(self):
        gitops = self.joined["gitops"]
        gitops.commit({"web.yaml": APPLICATION if gitops.commits % 2 else None})

    def _check_joined(self):
        """A commit that the platform made while it could not be fetched may be hidden, but no other is ever blamed."""
        (app,) = rows(self.cluster.database, repos, repos.c.name == "app")
        found = rows(self.cluster.database, violations, violations.c.repo_id == app.id, violations.c.rule == CORRELATED)
        is_broken = self.joined["platform"].head in self.breaking
        assert [v.unverified for v in found if v.state == "open"] == [False] * is_broken
        blamed = [v.opened_commit for v in found if v.opened_reason == "introduced"]
        assert blamed == [commit for commit in self.breaking if commit in blamed]

    def _check_handed_over(self):
        with self.cluster.database.read() as connection:
            found = all_violations(connection, ViolationFilter(state="all", rule="ha-single-zone"))
            carts = [(v.repo, v.state, v.opened.repo) for v in found if v.repo in self.joined]
        assert carts == [("app" if self.joined["gitops"].commits % 2 else "gitops", "open", "app")], carts

    def _check_derived(self):
        """The pollers have been counting and pruning through every fault."""
        with self.cluster.database.read() as connection:
            listed = Listed(connection)
            listed.check_present()
            listed.check_summary(listed.all[len(listed.all) // 2].opened.time)
            listed.check_filters(None)
            in_use = set(digests_in_use(connection))
            assert load_parts(connection, in_use).keys() == in_use

    def _write_history(self, name):
        """The tips to publish in turn. A force push is one step, since what it means depends on the tips seen."""
        story = self.stories[name]
        known = len(story.chain())
        if rewritten := known and self.random.random() < 0.3:
            story.rewrite()
            self.tally.rewrites += 1
        story.grow(COMMITS_PER_FAULT * len(self.kinds))
        self.served[name].git("fetch", "-q", story.repo.path, "+main:refs/unpublished")
        pipeline.sync(self.undisturbed, self.settings, story.repo.path)
        return story.chain()[-1 if rewritten else known :]

    def _watch(self):
        self.cluster.supervise()
        with suppress(DatabaseUnavailableError), self.cluster.database.read() as now, self.undisturbed.read() as truth:
            for repo, status, _ in repo_states(now, RepoFilter()):
                self._check_not_too_compliant(now, truth, repo, status)
            self.tally.snapshots += 1
        time.sleep(0.1)
        return True

    def _check_not_too_compliant(self, now, truth, repo, status):
        """What is open is all that the last recorded commit holds, and a repository that is behind says so."""
        recorded = now.execute(select(evaluations).filter_by(repo_id=repo.id, seq=repo.folded_seq)).one_or_none()
        if status in (Status.OK, Status.GAPS):
            assert (recorded and recorded.commit) == repo.head_commit, repo.name
        if recorded and recorded.state == "done" and repo.name in self.stories:
            their_id = truth.scalar(select(repos.c.id).filter_by(name=repo.name))
            expected = {v.finding["fingerprint"] for v in open_at(truth, their_id, recorded.commit) if not v.unverified}
            still_open = now.scalars(select(violations.c.finding).filter_by(repo_id=repo.id, state="open"))
            stored = [finding["fingerprint"] for finding in still_open]
            assert expected <= set(stored), repo.name
            assert len(stored) == len(set(stored)), repo.name

    def _has_work(self):
        with suppress(DatabaseUnavailableError):
            return not self._caught_up()
        return True

    def _caught_up(self):
        with self.cluster.database.read() as connection:
            state = {
                row.name: (row.head_commit, row.poll_error, row.work_error) for row in connection.execute(select(repos))
            }
            idle = connection.scalar(select(jobs.c.id).limit(1)) is None
            idle &= not connection.scalar(select(func.count(repos.c.held_seq)))
            idle &= not connection.scalar(select(func.count(evaluations.c.handover)))
            pins = select(evaluations.c.pins).join(repos).where(evaluations.c.seq == repos.c.planned_seq)
            idle &= not any(pinned and pinned["failed"] for pinned in connection.scalars(pins))
        return idle and state == {name: (repo.head, None, None) for name, repo in (self.served | self.joined).items()}


def run_campaign(folder, seed, faults, report=lambda tally: None, kinds=FAULTS):
    """Runs rounds until there have been `faults` faults, and one of each kind: a fault may find nothing to hurt."""
    random, settings = Random(seed), Settings(data_dir=folder / "undisturbed", database_url=None)
    with Cluster(folder, Random(random.random())) as cluster, open_database(settings) as undisturbed:
        cluster.start()
        campaign = Campaign(cluster, undisturbed, settings, random, kinds)
        wait_until(lambda: len(rows(cluster.database, processes)) == len(cluster.services), "the services to start")
        while campaign.tally.faults.total() < faults or len(campaign.tally.faults) < len(kinds):
            campaign.round()
            report(campaign.tally)
    return campaign.tally
