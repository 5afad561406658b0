"""Several repositories are judged together, and a commit in one is credited with what it does to another."""

import shutil
from random import Random

import pytest
from sqlalchemy import update

from tests.support import pipeline
from tests.support.joined import APPLICATION, deploying, gate
from tests.support.manifests import APART, BAD, CORRELATED, GOOD, ON_PROD, TOGETHER, broken, compute_class, deployment
from tests.support.records import rows, whole_record
from zonewarden.core.finding import Finding, Severity
from zonewarden.engine.evaluator import Evaluator
from zonewarden.history.queries.owners import Owners
from zonewarden.jobs import joining, planner
from zonewarden.jobs.export_parts import delete_parts, load_parts, prune_parts, store_parts, unused_parts
from zonewarden.jobs.joining import Joiner
from zonewarden.jobs.poller import poll
from zonewarden.jobs.repos import RepoSpec, track, untrack
from zonewarden.jobs.worker import Worker
from zonewarden.scanner.inputs import open_input
from zonewarden.scanner.run import run_scan
from zonewarden.settings import Settings
from zonewarden.store.database import open_database
from zonewarden.store.tables import evaluations, export_parts, exports, jobs, tips, violations

APP = ON_PROD | {"web.yaml": deployment(compute_class="general")}


@pipeline.on_both_databases
@pytest.mark.parametrize("live", [False, True])
def test_a_platform_commit_opens_and_closes_an_applications_violation(org, live):
    org.platform(APART)
    org.commit("app", APP)
    org.commit("bystander", {"web.yaml": GOOD})
    commits = []
    for change in (TOGETHER, None, APART):
        assert not live or org.sync() == {}
        commits.append(org.platform(change) if change else org.commit("platform", {"README.md": "Notes."}))
    assert org.sync(*["platform"] * live) == {}

    assert org.story() == [("platform", commits[0], "introduced", commits[2], "fixed")]
    (violation,) = rows(org.database, violations, violations.c.rule == CORRELATED)
    assert (violation.repo_id, violation.opened_author) == (2, "platform <platform@example.com>")
    assert [(row.repo_id, row.by_commit) for row in rows(org.database, evaluations) if row.repo_id != 1] == [
        (2, None), (2, commits[0]), (2, commits[2]), (3, None),
    ]  # fmt: skip


def test_commits_that_wait_during_an_upgrade_keep_their_order(org, monkeypatch):
    org.platform(APART)
    org.commit("app", ON_PROD)
    org.sync()
    org.platform(TOGETHER)
    culprit = org.commit("app", APP)
    monkeypatch.setattr("zonewarden.jobs.worker.engine_version", lambda: "newer")
    org.sync()
    assert org.story() == [(None, culprit, "introduced", None, None)]


def test_what_a_repositorys_oldest_commit_brings_about_is_a_baseline(org):
    org.commit("app", APP)
    first = org.platform(TOGETHER)
    org.sync()
    assert org.story() == [("platform", first, "baseline", None, None)]


def test_tracking_and_removing_a_repository_are_changes_of_policy(org):
    org.platform(TOGETHER)
    own = org.commit("app", APP)
    org.sync("app")
    assert rows(org.database, exports) == []
    org.sync("platform")
    untrack(org.database, org.settings, ["platform"], purge=False)
    org.sync("app")
    assert (org.story(), org.story("dependency-removed")) == (
        [(None, own, "policy-changed", own, "policy-changed")],
        [],
    )


def test_a_violation_is_unverified_while_a_repository_that_it_rests_on_fails(org):
    def unverified():
        return [
            v.unverified
            for v in rows(org.database, violations, violations.c.rule == CORRELATED, violations.c.state == "open")
        ]

    org.platform(TOGETHER)
    org.commit("app", APP)
    org.sync()
    shutil.move(org.folder / "platform", org.folder / "away")
    assert (org.sync().keys(), unverified()) == ({"platform"}, [True])
    shutil.move(org.folder / "away", org.folder / "platform")
    assert (org.sync(), unverified()) == ({}, [False])
    org.commit("platform", {".zonewarden.yaml": "wrong: true"})
    assert (org.sync().keys(), unverified(), len(org.story())) == ({"platform"}, [True], 1)


def open_violations(org, rule=CORRELATED):
    return rows(org.database, violations, violations.c.rule == rule, violations.c.state == "open")


@pytest.fixture
def deployed(org):
    """One repository deploys the class of a second and the workload of a third."""
    org.commit(
        "platform", {"deploy/class.yaml": compute_class(zones=APART), "deploy/other.yaml": compute_class("b", APART)}
    )
    org.commit("app", {"deploy/web.yaml": deployment(compute_class="general"), "CODEOWNERS": "* @app"})
    org.commit("gitops", deploying("app") | deploying("platform") | {"CODEOWNERS": "* @sre"})
    return org


def test_a_failure_that_comes_with_a_new_policy_closes_nothing(org, tmp_path):
    org.platform(TOGETHER)
    org.commit("app", APP)
    ids = org.track()
    org.sync()
    shutil.move(org.folder / "platform", org.folder / "away")
    (tmp_path / "policy.yaml").write_text("rules: {ha-spot-only: warning}")
    pipeline.sync_ids(org.database, org.settings.model_copy(update={"policy_file": tmp_path / "policy.yaml"}), ids)
    assert [violation.unverified for violation in open_violations(org)] == [True]


def test_a_removed_dependency_outlasts_a_failure_of_the_repository_that_names_it(deployed):
    deployed.commit("platform", {"deploy/class.yaml": None})
    deployed.sync()
    shutil.move(deployed.folder / "app", deployed.folder / "away")
    deployed.sync()
    assert [violation.unverified for violation in open_violations(deployed, "dependency-removed")] == [True]
    shutil.move(deployed.folder / "away", deployed.folder / "app")
    deployed.sync()
    assert [violation.unverified for violation in open_violations(deployed, "dependency-removed")] == [False]
    assert len(deployed.story("dependency-removed")) == 1


@pytest.mark.parametrize(
    ("change", "rule"), [(compute_class(zones=TOGETHER), CORRELATED), (None, "dependency-removed")]
)
def test_a_fault_that_a_third_repository_causes_reaches_the_workloads_owner(deployed, change, rule):
    deployed.commit("platform", {"deploy/class.yaml": change})
    deployed.sync()
    (finding,) = (Finding.from_json(violation.finding) for violation in open_violations(deployed, rule))
    assert (finding.primary.repo, finding.primary.path) == (None, "app.yaml")
    with deployed.database.read() as connection:
        assert Owners(connection).of_finding("gitops", finding) == ("@app",)
    assert [(f.rule, f.severity) for f in gate(deployed, "platform")] == [(rule, Severity.ERROR)]


def test_the_gate_and_the_history_stop_a_class_in_use_being_taken_off_its_cluster(deployed):
    deployed.commit("gitops", {"platform.yaml": None})
    deployed.sync()
    assert len(open_violations(deployed, "dependency-removed")) == 1
    assert [(f.rule, f.severity) for f in gate(deployed, "gitops")] == [("dependency-removed", Severity.ERROR)]


def test_a_class_may_be_left_to_a_repository_whose_deployment_is_not_in_view(org):
    org.commit("platform", {"class.yaml": compute_class(zones=APART)})
    own = {"deploy/web.yaml": APP["web.yaml"], "deploy/class.yaml": compute_class(zones=APART)}
    org.commit("app", deploying("app") | own)
    org.commit("app", {"deploy/class.yaml": None})
    assert not gate(org, "app")


def test_a_second_definition_of_a_class_fixes_nothing(org):
    org.platform(TOGETHER)
    org.commit("app", APP)
    org.commit("app", {"class.yaml": compute_class(zones=APART)})
    org.sync()
    assert [violation.unverified for violation in open_violations(org)] == [True]


def test_a_commit_that_crashes_its_export_holds_up_nothing(org, monkeypatch):
    org.platform(APART)
    org.commit("app", APP)
    poisoned, breaking, export = org.commit("platform", {"poison": ""}), org.platform(TOGETHER), Evaluator.export
    monkeypatch.setattr(
        Evaluator, "export", lambda self, tree, *rest: 1 / (tree.commit != poisoned) and export(self, tree, *rest)
    )
    assert (org.sync(), org.story()) == ({}, [("platform", breaking, "introduced", None, None)])


@pytest.mark.parametrize("live", [False, True])
def test_a_target_follows_another_repositorys_tree(org, live):
    org.commit("app", {"deploy/web.yaml": GOOD})
    org.commit("gitops", {"web.yaml": APPLICATION})
    assert not live or org.sync() == {}
    breaking = org.commit("app", {"deploy/web.yaml": BAD})
    org.sync()
    assert org.story() == [("app", breaking, "introduced", None, None)]


def test_a_target_finds_a_repository_by_its_configured_urls(org):
    org.commit("mirror", {"deploy/web.yaml": GOOD, ".zonewarden.yaml": "urls: [https://example.com/acme/app]"})
    org.commit("gitops", {"web.yaml": APPLICATION})
    breaking = org.commit("mirror", {"deploy/web.yaml": BAD})
    for _ in range(2):
        assert org.sync() == {}
        assert org.story() == [("mirror", breaking, "introduced", None, None)]


def test_configured_urls_do_not_take_over_another_repositorys_remote(org):
    org.commit("a-claimant", {".zonewarden.yaml": "urls: [https://example.com/acme/app]"})
    org.commit("gitops", {"web.yaml": APPLICATION})
    first = org.commit("app", {"deploy/web.yaml": BAD})
    org.sync()
    assert org.story() == [("app", first, "baseline", None, None)]


def test_a_force_push_during_a_batch_starts_it_again(org, worker):
    kept = org.platform(APART)
    org.commit("app", APP)
    org.sync()
    org.platform(TOGETHER)
    poll(org.database, org.settings, 1)
    Joiner(org.database).advance()
    worker.drain()
    org.repos["platform"].reset(kept)
    assert (org.sync(), org.story(), rows(org.database, jobs)) == ({}, [], [])


@pipeline.on_both_databases
def test_the_order_of_jobs_changes_nothing(org, worker, tmp_path, monkeypatch):
    random = Random(str(org.database.embedded))
    org.platform(APART)
    for _ in range(14):
        name = random.choice(["platform", "shop", "search"])
        web = {"web.yaml": random.choice([GOOD, APP["web.yaml"], APP["web.yaml"]])}
        org.platform(random.choice([APART, TOGETHER])) if name == "platform" else org.commit(name, APP | web)
    monkeypatch.setattr(planner, "COMMITS_PER_JOB", 2)
    for repo_id in random.sample(ids := org.track(), len(ids)):
        poll(org.database, org.settings, repo_id)
    while Joiner(org.database).advance() | {job.id for job in rows(org.database, jobs)}:
        with org.database.write() as connection:
            connection.execute(
                update(jobs).filter_by(id=random.choice(rows(org.database, jobs)).id).values(priority=-1)
            )
        prune_parts(org.database)
        random.choice([worker, Worker(org.database, org.settings)]).run_one()
        prune_parts(org.database)

    settings = Settings(data_dir=tmp_path / "orderly")
    with open_database(settings) as orderly:
        pipeline.sync_ids(
            orderly, settings, [repo.id for repo in track(orderly, [RepoSpec(str(r.path)) for r in org.repos.values()])]
        )
        assert org.story()
        for name in org.repos:
            assert whole_record(org.database, name) == whole_record(orderly, name)


@pytest.mark.parametrize(
    ("change", "rule"), [(compute_class(zones=TOGETHER), CORRELATED), (None, "dependency-removed")]
)
def test_the_gate_names_what_a_change_breaks_elsewhere(org, change, rule):
    org.platform(APART)
    org.commit("app", APP | {"old.yaml": deployment("old", TOGETHER)})
    org.commit("platform", {"class.yaml": change})
    with open_input([str(org.folder / "platform")], since="HEAD~1") as target:
        findings = run_scan(target, Evaluator(), others=[f"shop={org.folder / 'app'}"]).findings
    assert [(f.rule, f.primary.repo, f.primary.path) for f in findings if f.resource.name != "general"] == [
        (rule, "shop", "web.yaml")
    ]


@pytest.mark.parametrize("source", ["platform", "acme/platform", "acme/other"])
def test_sources_know_a_checkout_by_its_folder_or_its_remote(org, tmp_path, source):
    org.platform(APART)
    org.commit("app", APP)
    org.platform(TOGETHER)
    (tmp_path / "policy.yaml").write_text(f"clusters: [{{name: prod, sources: [{source}]}}]")
    notes, is_ignored = [], source == "acme/other"
    found = gate(org, "platform", central_file=tmp_path / "policy.yaml", notify=notes.append)
    assert (CORRELATED in [f.rule for f in found if f.primary.repo]) != is_ignored
    assert any(note.startswith("platform: what it defines") for note in notes) == is_ignored


def test_the_gate_says_that_another_repository_is_not_fully_read(org):
    org.platform(APART)
    org.commit("app", {"web.yaml": broken(GOOD)})
    org.platform(TOGETHER)
    notes = []
    gate(org, "platform", notify=notes.append)
    assert any(note.startswith("app has 1 coverage gap") for note in notes)


def test_the_gate_names_the_gaps_that_a_change_makes_elsewhere(org):
    org.commit("app", {"deploy/web.yaml": GOOD})
    org.commit("gitops", {"web.yaml": APPLICATION})
    org.commit("app", {"deploy/web.yaml": None})
    with open_input([str(org.folder / "app")], since="HEAD~1") as target:
        gaps = run_scan(target, Evaluator(), others=[str(org.folder / "gitops")]).new_gaps
    assert [gap.path for gap in gaps] == ["gitops:web.yaml"]


@pytest.mark.parametrize(("short", "first"), [(planner.SHORT_HISTORY, "export"), (1, "tip")])
def test_only_a_short_history_is_exported_before_its_tip_is_checked(org, worker, monkeypatch, short, first):
    for module in (planner, joining):
        monkeypatch.setattr(module, "SHORT_HISTORY", short)
    for zones in (APART, TOGETHER):
        org.platform(zones)
        org.commit("app", APP | {"README.md": str(zones)})
    for repo_id in org.track():
        poll(org.database, org.settings, repo_id)
    Joiner(org.database).advance()
    in_order = sorted(rows(org.database, jobs), key=lambda job: (job.priority, job.id))
    assert [job.kind for job in in_order[:2]] == [first, first]


def test_one_job_runs_a_short_history_with_its_tip(org, worker):
    org.platform(APART)
    tips_of = [org.platform(TOGETHER), org.commit("app", APP)]
    for repo_id in org.track():
        poll(org.database, org.settings, repo_id)
    Joiner(org.database).advance()
    with org.database.write() as connection:
        connection.execute(update(jobs).filter_by(kind="tip").values(engine="not this worker's"))
    worker.drain()
    Joiner(org.database).advance()
    assert [job.kind for job in rows(org.database, jobs)] == ["run", "run"]
    worker.drain()
    assert [tip.commit for tip in rows(org.database, tips)] == tips_of


def test_another_user_of_the_same_class_does_not_evaluate_the_platform_again(org):
    org.platform(APART)
    for name in ("app-1", "app-2", "app-3"):
        org.commit(name, APP)
    org.sync()
    assert [row.by_repo for row in rows(org.database, evaluations) if row.repo_id == 1] == [None, "app-1"]

    gone = org.commit("app-1", {"web.yaml": GOOD})
    org.sync()
    newest = rows(org.database, evaluations, evaluations.c.repo_id == 1)[-1]
    assert (newest.by_commit, list(newest.pins["parts"])) == (gone, ["app-2"])


@pipeline.on_both_databases
def test_a_sync_keeps_only_the_parts_that_are_exported_or_pinned(org):
    def stored_zones():
        return {zone for row in rows(org.database, export_parts) for zone in zones if zone in row.text}

    zones = unread, pinned, newest = "us-east1-b", "us-west1-a", "us-east4-c"
    org.platform(unread)
    org.platform(pinned)
    org.commit("app", APP)
    org.platform(newest)
    org.sync()
    assert stored_zones() == {pinned, newest}

    untrack(org.database, org.settings, ["app", "platform"], purge=True)
    assert rows(org.database, export_parts) == []


@pipeline.on_both_databases
def test_a_part_that_is_stored_again_while_it_is_pruned_stays(database):
    with database.write() as connection:
        store_parts(connection, {"again": "a", "once": "b"})
    with database.read() as connection:
        unused = unused_parts(connection)
    with database.write() as connection:
        store_parts(connection, {"again": "a"})
    with database.write() as connection:
        delete_parts(connection, unused)
        assert load_parts(connection, ["again", "once"]) == {"again": "a"}


def test_the_last_good_commit_replaces_a_tip_that_was_evaluated_alone(org, worker):
    org.platform(APART)
    org.commit("app", {"README.md": "Notes."})
    _, app = org.track()
    poll(org.database, org.settings, app)
    worker.drain()
    good = org.commit("app", {"web.yaml": deployment()})
    org.commit("app", {".zonewarden.yaml": "wrong: true"})
    for repo_id in org.track():
        poll(org.database, org.settings, repo_id)
    while Joiner(org.database).advance() or worker.run_one():
        worker.run_one()
        for tip in rows(org.database, tips, tips.c.seq > 0):
            numbered = rows(
                org.database, evaluations, evaluations.c.repo_id == tip.repo_id, evaluations.c.seq == tip.seq
            )
            assert [row.commit for row in numbered] == [tip.commit]
    assert [tip.commit for tip in rows(org.database, tips, tips.c.repo_id == app)] == [good]
