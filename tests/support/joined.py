"""Small repositories that rest on each other."""

from datetime import timedelta

from tests.support import pipeline
from tests.support.manifests import CORRELATED, ON_PROD, compute_class
from tests.support.records import rows
from tests.support.repos import FIRST_DAY, GitRepo
from zonewarden.engine.evaluator import Evaluator
from zonewarden.jobs.repos import RepoSpec, track
from zonewarden.scanner.inputs import open_input
from zonewarden.scanner.run import run_scan
from zonewarden.store.tables import violations

APPLICATION = """\
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: web}
spec: {source: {repoURL: "git@example.com:acme/app.git", path: deploy}, destination: {name: prod}}
"""


class Organisation:
    """Each commit is a day later than the one before, whichever repository it is in."""

    def __init__(self, folder, database, settings):
        self.folder, self.database, self.settings, self.repos, self.days = folder, database, settings, {}, 0

    def commit(self, name, files):
        if name not in self.repos:
            self.repos[name] = GitRepo(self.folder / name)
            self.repos[name].git("remote", "add", "origin", f"https://example.com/acme/{name}")
        self.days += 1
        return self.repos[name].commit(files, author=name, when=FIRST_DAY + timedelta(self.days))

    def platform(self, zones):
        return self.commit("platform", ON_PROD | {"class.yaml": compute_class(zones=zones)})

    def track(self, *names):
        return [
            repo.id
            for repo in track(self.database, [RepoSpec(str(self.folder / name)) for name in names or self.repos])
        ]

    def sync(self, *names):
        return pipeline.sync_ids(self.database, self.settings, self.track(*names))

    def story(self, rule=CORRELATED):
        found = rows(self.database, violations, violations.c.rule == rule)
        return [(v.opened_repo, v.opened_commit, v.opened_reason, v.closed_commit, v.closed_reason) for v in found]


def deploying(repo):
    return {f"{repo}.yaml": APPLICATION.replace("web", repo).replace("acme/app", f"acme/{repo}")}


def gate(org, name, **options):
    others = [str(org.folder / other) for other in org.repos if other != name]
    with open_input([str(org.folder / name)], since="HEAD~1") as target:
        return run_scan(target, Evaluator(), others=others, **options).findings
