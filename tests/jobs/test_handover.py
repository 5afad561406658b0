"""A violation keeps its id, age, author and waivers when another repository starts or ceases to deploy its file."""

import os
import shutil
from datetime import timedelta
from random import Random

import pytest
from sqlalchemy import update

from tests.scanner.samples import waiver
from tests.support import pipeline
from tests.support.joined import APPLICATION, deploying, gate
from tests.support.manifests import APART, BAD, CORRELATED, GOOD, ON_PROD, TOGETHER, deployment
from tests.support.records import rows
from tests.support.repos import FIRST_DAY
from tests.support.totals import Listed
from zonewarden.core.errors import ConfigError
from zonewarden.history.queries.commits import commits_page, timeline
from zonewarden.history.queries.filters import RepoFilter, ViolationFilter
from zonewarden.history.queries.violations import all_violations, one_violation
from zonewarden.history.queries.waivers import list_waivers
from zonewarden.history.write.handovers import HandoverLinker
from zonewarden.history.write.totals import update_totals
from zonewarden.jobs import planner
from zonewarden.jobs.joining import Joiner
from zonewarden.jobs.poller import poll
from zonewarden.jobs.repos import untrack
from zonewarden.reports.alerts import send_alerts
from zonewarden.reports.channels import Channel
from zonewarden.reports.period import period_report
from zonewarden.store.columns import now
from zonewarden.store.tables import evaluations, jobs, repos

SEEDS = int(os.environ.get("HISTORY_SEEDS", "5"))
NOTES = {"README.md": "Notes."}
CHART = {
    "deploy/Chart.yaml": "apiVersion: v2\nname: web\nversion: 1.0.0\n",
    "deploy/values.yaml": "zone: us-central1-ai1a\n",
    "deploy/templates/web.yaml": deployment('"{{ .Release.Name }}"', "us-central1-a, {{ .Values.zone }}"),
}
ROOT = {"deploy/web.yaml": BAD, "deploy/kustomization.yaml": "resources: [web.yaml]\n"}


def listed(org, **filters):
    with org.database.read() as connection:
        return list(all_violations(connection, ViolationFilter(**{"state": "all", "rule": CORRELATED} | filters)))


def identity(violation):
    return violation.id, violation.opened


def check_figures(org):
    with org.database.read() as connection:
        figures = Listed(connection)
        figures.check_present()
        figures.check_trend(FIRST_DAY.date(), FIRST_DAY.date() + timedelta(org.days + 1))
        for day in range(org.days + 1):
            figures.check_summary(FIRST_DAY + timedelta(day, hours=1))
            figures.check_filters(FIRST_DAY + timedelta(day, hours=1))


def faulty_app(org, files=None):
    org.commit("app", NOTES)
    org.commit("gitops", NOTES)
    return org.commit("app", files or {"deploy/web.yaml": BAD})


@pytest.mark.parametrize(("settings", "live"), [("sqlite", True), ("postgres", False)], indirect=["settings"])
def test_one_violation_goes_there_and_back_and_is_fixed(org, live):
    culprit, commits = faulty_app(org), []
    for repo, files in (("gitops", deploying("app")), ("gitops", {"app.yaml": None})) * 2 + (
        ("gitops", deploying("app")),
        ("app", {"deploy/web.yaml": GOOD}),
    ):
        assert not live or org.sync() == {}
        commits.append(org.commit(repo, files))
    org.sync()

    (violation,) = listed(org)
    assert (violation.repo, violation.closed.commit, violation.closed.reason) == ("gitops", commits[-1], "fixed")
    assert violation.opened == (culprit, FIRST_DAY + timedelta(3), "app <app@example.com>", "introduced", "app")
    past = [listed(org, at=FIRST_DAY + timedelta(day)) for day in range(3, 9)]
    assert [(v.repo, *identity(v), v.closed) for (v,) in past] == [
        (repo, *identity(violation), violation.closed) for repo in ("app", "gitops") * 3
    ]
    with org.database.read() as connection:
        assert one_violation(connection, violation.id) == violation
        events = [(event.what, event.commit, event.repo) for event in timeline(connection, violation.id).events]
        changes = [(c.opened, c.closed) for name in org.repos for c in commits_page(connection, name).items]
    there, back = "Handed over from app to gitops", "Handed over from gitops to app"
    assert events == [
        ("Opened: introduced", culprit, "app"),
        *zip([there, back, there, back, there], commits, [None] * 5, strict=False),
        ("Closed: fixed", commits[-1], "app"),
    ]
    assert [(a.count(violation.id), b.count(violation.id)) for a, b in changes if violation.id in a + b] == [
        (1, 0), (0, 1),
    ]  # fmt: skip
    check_figures(org)


@pytest.mark.parametrize(
    ("source", "deployer"),
    [
        (CHART, deploying("app")),
        (ROOT, deploying("app")),
        (ROOT, {"kustomization.yaml": "namePrefix: prod-\nresources: [https://example.com/acme/app//deploy]\n"}),
    ],
    ids=["chart", "root", "base"],
)
def test_a_new_name_and_cluster_keep_the_id(org, source, deployer):
    faulty_app(org, source)
    org.sync()
    (before,) = listed(org)
    org.commit("gitops", deployer)
    org.sync()
    assert [(v.repo, *identity(v)) for v in listed(org)] == [("gitops", *identity(before))]
    assert not gate(org, "gitops")


def test_tracking_the_deploying_repository_later_keeps_the_id(org):
    faulty_app(org)
    org.commit("gitops", deploying("app"))
    org.sync("app")
    (before,) = listed(org)
    org.sync("gitops")
    assert [(v.repo, *identity(v)) for v in listed(org)] == [("gitops", *identity(before))]


def test_a_commit_that_is_pushed_late_hands_nothing_over_in_the_past(org):
    faulty_app(org)
    org.sync()
    org.repos["gitops"].commit(deploying("app"), when=FIRST_DAY + timedelta(2, hours=1))
    org.sync()
    with org.database.read() as connection:
        assert commits_page(connection, "gitops").items[0].time == FIRST_DAY + timedelta(3)


def test_a_file_that_moves_into_a_deployed_folder_keeps_the_id(org):
    faulty_app(org, {"web.yaml": BAD, "deploy/cart.yaml": GOOD.replace("web", "cart")})
    org.commit("gitops", deploying("app"))
    org.sync()
    (before,) = listed(org)
    org.commit("app", {"web.yaml": None, "deploy/web.yaml": BAD})
    org.sync()
    assert [(v.repo, *identity(v)) for v in listed(org)] == [("gitops", *identity(before))]


def test_a_second_cluster_shares_the_opening_and_the_first_id_comes_back(org):
    faulty_app(org)
    org.sync()
    (before,) = listed(org)
    org.commit("gitops", deploying("app") | {"eu.yaml": APPLICATION.replace("prod", "eu")})
    org.sync()
    both = listed(org)
    assert ([v.opened for v in both], [v.id for v in both].count(before.id)) == ([before.opened] * 2, 1)
    org.commit("gitops", {"app.yaml": None, "eu.yaml": None})
    org.sync()
    assert [(v.repo, *identity(v)) for v in listed(org, state="open")] == [("app", *identity(before))]


def test_a_fault_for_another_cluster_is_new(org):
    faulty_app(org, {"deploy/web.yaml": BAD, ".zonewarden.yaml": "clusters: [{name: lab, paths: ['**']}]"})
    commit = org.commit("gitops", deploying("app"))
    org.sync()
    assert [v.opened.commit for v in listed(org, repo="gitops")] == [commit]
    assert [finding.rule for finding in gate(org, "gitops")] == [CORRELATED]


@pipeline.on_postgres_when_slow
@pytest.mark.parametrize("seed", [0, pytest.param(1, marks=pytest.mark.slow)])
def test_the_order_of_jobs_changes_nothing(org, worker, monkeypatch, seed):
    culprit, random = faulty_app(org), Random(seed)
    org.commit("other", NOTES)
    for name in ("gitops", "other", "gitops"):
        org.commit(name, deploying("app"))
        org.commit(name, {"app.yaml": None})
    # It splits when its clusters are learnt, which may be recorded before any handover is linked.
    org.commit("other", {"app.yaml": APPLICATION.replace("prod", "in-cluster")})
    org.commit("other", {"app.yaml": APPLICATION, "eu.yaml": APPLICATION.replace("prod", "eu")})
    monkeypatch.setattr(planner, "COMMITS_PER_JOB", 2)
    for repo_id in org.track():
        poll(org.database, org.settings, repo_id)
    while Joiner(org.database).advance() | {job.id for job in rows(org.database, jobs)}:
        chosen = random.choice(rows(org.database, jobs)).id
        with org.database.write() as connection:
            connection.execute(update(jobs).filter_by(id=chosen).values(priority=-1))
        worker.run_one()
        update_totals(org.database)
        HandoverLinker(org.database).link_due()
    update_totals(org.database)

    assert [(v.repo, v.state, v.opened.commit) for v in listed(org)] == [("other", "open", culprit)] * 2
    assert not rows(org.database, evaluations, evaluations.c.handover.is_not(None))
    check_figures(org)


def test_a_periods_balance_holds_on_both_sides(org):
    faulty_app(org)
    org.commit("gitops", deploying("app"))
    org.sync()
    (violation,), day = listed(org), FIRST_DAY.date() + timedelta(4)
    with org.database.read() as connection:
        for repo, opened, closed in (("app", 0, 1), ("gitops", 1, 0), (None, 1, 1)):
            report = period_report(connection, day, day, RepoFilter(repo))
            assert report.closing.open == report.opening.open + len(report.opened) - len(report.closed)
            assert [
                [change.reason for change in changes if change.id == violation.id]
                for changes in (report.opened, report.closed)
            ] == [["handed-over"] * opened, ["handed-over"] * closed]


@pytest.mark.parametrize("is_news", [False, True])
def test_only_a_new_error_is_announced(org, is_news):
    org.commit("app", NOTES | {"deploy/web.yaml": GOOD if is_news else BAD})
    org.commit("gitops", NOTES)
    org.sync()
    org.commit("app", {"deploy/web.yaml": BAD, "README.md": "More."})
    org.commit("gitops", deploying("app"))
    org.sync()
    sent = []
    for _ in range(2):
        send_alerts(org.database, {"chat": Channel(sent.append, wants_new_errors=True)})
    assert len(sent) == is_news


@pytest.mark.parametrize("purged", ["app", "gitops"])
def test_the_id_still_answers_after_one_side_is_purged(org, purged):
    faulty_app(org)
    org.commit("gitops", deploying("app"))
    org.sync()
    (before,) = listed(org)
    untrack(org.database, org.settings, [purged], purge=True)
    with org.database.read() as connection:
        assert identity(one_violation(connection, before.id)) == identity(before)
        assert list(map(identity, listed(org))) == [identity(before)]
        assert timeline(connection, before.id).events[0].commit == before.opened.commit


@pytest.mark.parametrize("selector", ["resource: Deployment/web", "path: deploy/**"])
def test_a_waiver_follows_its_file(org, selector):
    text = waiver("web").replace("resource: Deployment/web", selector)
    faulty_app(org, {"deploy/web.yaml": BAD, ".zonewarden.yaml": text})
    org.commit("gitops", deploying("app"))
    org.sync()
    assert [(v.repo, v.waiver.inherited_from) for v in listed(org)] == [("gitops", "app")]
    assert listed(org, waiver="app:.zonewarden.yaml:1") == listed(org)
    assert not gate(org, "gitops")
    with org.database.read() as connection:
        for scope, expected in ((None, [("app", 1)]), ("app", [("app", 1)]), ("gitops", [])):
            assert [(item.repo, item.matches) for item in list_waivers(connection, RepoFilter(scope))] == expected
    check_figures(org)

    org.commit("app", {".zonewarden.yaml": None})
    org.sync()
    assert [v.waiver for v in listed(org)] == [None]
    assert [finding.rule for finding in gate(org, "app")] == [CORRELATED]


def test_a_waiver_that_both_repositories_have_copied_is_used_in_both(org):
    config = {".zonewarden.yaml": waiver("web")}
    faulty_app(org, {"deploy/web.yaml": BAD} | config)
    org.commit("gitops", deploying("app") | config)
    org.sync()
    with org.database.read() as connection:
        assert [(w.repo, w.matches) for w in list_waivers(connection, RepoFilter())] == [("app", 1), ("gitops", 1)]


def test_a_charts_waiver_does_not_cover_the_values_that_another_repository_gives_it(org):
    everything = waiver("web").replace("resource: Deployment/web, ", "")
    faulty_app(org, CHART | {"deploy/values.yaml": "zone: us-central1-b\n", ".zonewarden.yaml": everything})
    values = APPLICATION.replace("path: deploy", "path: deploy, helm: {valuesObject: {zone: us-central1-ai1a}}")
    org.commit("gitops", {"web.yaml": values, "own.yaml": deployment("own", TOGETHER)})
    org.sync()
    assert [v.waiver for v in listed(org)] == [None, None]


@pytest.mark.parametrize("helm", ["values: 'a: b: c'", "valuesObject: {zone: '{['}"])
def test_a_violation_waits_while_the_deploying_repository_cannot_render_it(org, helm):
    faulty_app(org, CHART)
    org.sync()
    (before,) = listed(org)
    org.commit("gitops", {"web.yaml": APPLICATION.replace("path: deploy", f"path: deploy, helm: {{{helm}}}")})
    org.sync()
    assert [(v.id, v.state, v.unverified) for v in listed(org)] == [(before.id, "open", True)]
    org.commit("gitops", {"web.yaml": APPLICATION})
    org.sync()
    assert [(v.repo, v.unverified, *identity(v)) for v in listed(org)] == [("gitops", False, *identity(before))]


def open_now(org):
    return sorted((v.repo, v.unverified, *identity(v)) for v in listed(org) if not v.closed)


def test_nothing_is_handed_over_while_the_source_cannot_be_fetched(org):
    faulty_app(org)
    # Each deploys the other's files, so the source's recovery is joined before the deploying repository's new export.
    org.commit("gitops", {"deploy/cart.yaml": GOOD.replace("web", "cart")})
    org.commit("app", deploying("gitops"))
    org.sync()
    (before,) = listed(org)
    shutil.move(org.folder / "app", org.folder / "away")
    org.commit("gitops", deploying("app"))
    org.sync()
    assert open_now(org) == [("app", False, *identity(before))]
    shutil.move(org.folder / "away", org.folder / "app")
    org.sync()
    assert (open_now(org), len(listed(org))) == ([("gitops", False, *identity(before))], 1)


@pytest.mark.parametrize("waiting", ["export", "run"])
@pytest.mark.parametrize("is_long", [False, True])
def test_a_job_waits_for_a_tree_unless_the_outage_is_long(org, worker, waiting, is_long):
    faulty_app(org)
    org.sync()
    (before,) = listed(org)
    org.commit("gitops", deploying("app"))
    _, gitops = org.track()
    poll(org.database, org.settings, gitops)
    while Joiner(org.database).advance() and waiting not in {job.kind for job in rows(org.database, jobs)}:
        worker.drain()
    shutil.move(org.folder / "app", org.folder / "away")
    with org.database.write() as connection:
        connection.execute(update(repos).values(polled_at=now() - timedelta(hours=2 * is_long)))
    worker.drain()
    errors = [repo.work_error for repo in rows(org.database, repos, repos.c.id == gitops)]
    assert errors == [None if is_long else "it deploys files of app, which cannot be fetched or read"]
    if not is_long:
        shutil.move(org.folder / "away", org.folder / "app")
        assert org.sync() == {}
        assert (open_now(org), len(listed(org))) == ([("gitops", False, *identity(before))], 1)


@pytest.mark.parametrize("failing", ["app", "gitops"])
def test_an_invalid_configuration_on_either_side_changes_nothing(org, failing):
    faulty_app(org, {"deploy/web.yaml": BAD, ".zonewarden.yaml": waiver("web")})
    org.commit("gitops", deploying("app"))
    org.commit(failing, {".zonewarden.yaml": "wrong: true"})
    org.sync()
    assert [(v.repo, v.unverified, v.finding.waived) for v in listed(org)] == [("gitops", True, True)]


def test_a_violation_goes_back_only_once_its_own_repository_can_judge_it(org):
    culprit = faulty_app(org)
    org.commit("gitops", deploying("app"))
    org.commit("app", {".zonewarden.yaml": "wrong: true"})
    org.commit("gitops", {"app.yaml": None})
    org.commit("app", {".zonewarden.yaml": None})
    org.sync()
    assert [(v.repo, v.state, v.opened.commit) for v in listed(org)] == [("app", "open", culprit)]
    assert [(v.repo, v.unverified) for v in listed(org, at=FIRST_DAY + timedelta(6))] == [("gitops", True)]


def pinned(commit):
    return {"web.yaml": APPLICATION.replace("path: deploy", f"path: deploy, targetRevision: '{commit}'")}


def test_the_first_pinned_revision_brings_nothing_new_but_a_later_one_does(org):
    first = faulty_app(org)
    second = org.commit("app", {"deploy/cart.yaml": deployment("cart", TOGETHER)})
    org.commit("gitops", pinned(first))
    assert not gate(org, "gitops")
    promotion = org.commit("gitops", pinned(second))
    assert [finding.resource.name for finding in gate(org, "gitops")] == ["cart"]
    org.sync()
    opened = {v.finding.resource.name: v.opened.commit for v in listed(org, repo="gitops")}
    assert opened == {"web": first, "cart": promotion}


def test_a_second_repository_that_deploys_the_same_shares_the_opening(org):
    culprit = faulty_app(org)
    org.commit("gitops", deploying("app"))
    org.commit("flux", NOTES)
    org.commit("flux", deploying("app"))
    assert not gate(org, "flux")
    org.commit("gitops", {"app.yaml": None})
    org.sync()
    assert [(v.repo, v.opened.commit) for v in listed(org, state="open")] == [("flux", culprit)]


def test_a_folder_that_moves_before_its_application_does_is_not_new(org):
    faulty_app(org)
    org.commit("gitops", deploying("app"))
    org.commit("app", {"deploy/web.yaml": None, "k8s/web.yaml": BAD})
    assert not gate(org, "app")


def test_a_namesake_of_a_fault_that_stays_is_new(org):
    faulty_app(org, {"lab/web.yaml": BAD, "deploy/cart.yaml": GOOD.replace("web", "cart")})
    org.commit("gitops", deploying("app"))
    org.commit("app", {"deploy/web.yaml": BAD})
    assert [finding.rule for finding in gate(org, "app")] == [CORRELATED]


def test_severities_and_custom_rules_follow_their_file(org):
    own = f"""
rules: {{{CORRELATED}: info}}
custom_rules: [{{id: many, severity: error, match: {{kinds: [Deployment]}}, require: "false", message: m}}]
"""
    faulty_app(org, {"deploy/web.yaml": BAD, ".zonewarden.yaml": own})
    org.sync()
    before = listed(org, rule=None)
    org.commit("gitops", deploying("app") | {"own.yaml": deployment("own", TOGETHER)})
    org.sync()
    after = [(v.repo, v.id, v.finding.rule, v.finding.severity) for v in listed(org, rule=None)]
    assert after[0][2:] == (CORRELATED, "error")
    assert sorted(after[1:]) == sorted(("gitops", v.id, v.finding.rule, v.finding.severity) for v in before)
    assert {(v.finding.rule, v.finding.severity) for v in before} == {(CORRELATED, "info"), ("many", "error")}

    org.commit("app", {".zonewarden.yaml": None})
    org.sync()
    assert [v.closed.reason for v in listed(org, rule="many")] == ["policy-changed"]


def with_values(values):
    return {
        "web.yaml": APPLICATION.replace("path: deploy", f"path: deploy,\n  helm: {{valuesObject: {{\n  {values}\n}}}}")
    }


@pytest.mark.parametrize(("zone", "is_new"), [("us-central1-ai1a", False), ("'us-central1-a'", True)])
def test_a_value_that_replaces_the_charts_faulty_one_is_new_unless_it_is_the_same(org, zone, is_new):
    faulty_app(org, CHART | {"deploy/templates/web.yaml": deployment("web", "{{ .Values.zone }}")})
    org.commit("gitops", with_values(f"zone: {zone}"))
    assert bool(gate(org, "gitops")) == is_new


def test_a_second_deployment_in_another_namespace_is_new(org):
    faulty_app(org)
    org.commit("gitops", deploying("app"))
    org.commit("billing", NOTES)
    org.commit("billing", {"web.yaml": APPLICATION.replace("name: prod", "name: prod, namespace: billing")})
    assert [finding.rule for finding in gate(org, "billing")] == [CORRELATED]


def test_following_the_branch_brings_its_fault_and_a_rollback_does_not(org):
    sound = faulty_app(org, {"deploy/web.yaml": GOOD})
    culprit = org.commit("app", {"deploy/web.yaml": BAD})
    org.commit("gitops", pinned(sound))
    org.commit("gitops", {"web.yaml": APPLICATION})
    assert [finding.rule for finding in gate(org, "gitops")] == [CORRELATED]
    org.commit("gitops", pinned(sound))
    assert not gate(org, "gitops")
    org.sync()
    assert [(v.repo, v.state, v.opened.commit) for v in listed(org)] == [("app", "open", culprit)]


def test_a_source_cannot_turn_off_what_a_third_repository_causes(org):
    off = f"rules: {{{CORRELATED}: off, dependency-removed: off}}"
    org.platform(APART)
    org.commit("app", {"deploy/web.yaml": deployment(compute_class="general"), ".zonewarden.yaml": off})
    org.commit("gitops", deploying("app"))
    org.platform(TOGETHER)
    assert CORRELATED in [finding.rule for finding in gate(org, "platform") if finding.primary.repo]
    org.commit("platform", {"class.yaml": None})
    assert "dependency-removed" in [finding.rule for finding in gate(org, "platform")]


def test_a_waiver_of_the_source_does_not_cover_a_fault_that_the_deployers_value_takes_part_in(org):
    template = BAD.replace("replicas: 3", "replicas: {{ .Values.replicas }}")
    chart = CHART | {"deploy/templates/web.yaml": template, "deploy/values.yaml": "replicas: 1\n"}
    faulty_app(org, chart | {".zonewarden.yaml": waiver("web")})
    org.commit("gitops", with_values("replicas: 5"))
    assert [(finding.rule, finding.waived) for finding in gate(org, "gitops")] == [(CORRELATED, False)]


def test_the_gate_names_the_repository_whose_configuration_is_invalid(org):
    faulty_app(org, {".zonewarden.yaml": "wrong: true"})
    org.commit("gitops", deploying("app"))
    with pytest.raises(ConfigError, match=r"^app:\.zonewarden\.yaml:1"):
        gate(org, "gitops")


@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in range(1, SEEDS))])
def test_outages_at_any_moment_leave_one_violation(org, worker, seed):
    random, linker = Random(seed), HandoverLinker(org.database)
    cart = {"deploy/cart.yaml": deployment("cart", "us-central1-a")}
    culprit = org.commit("app", ON_PROD | cart | {"web.yaml": deployment(compute_class="general")})
    org.commit("gitops", NOTES)
    org.platform(APART)
    org.sync()
    ids, away = dict(zip(org.repos, org.track(), strict=True)), set()

    def commit():
        name = random.choice(["gitops", "gitops", "platform"])
        is_odd = org.repos[name].commits % 2
        if name == "gitops" and name not in away:
            org.commit(name, {"web.yaml": APPLICATION if is_odd else None})
        elif name not in away:
            org.platform(TOGETHER if is_odd else APART)

    def move(name):
        folders = org.folder / name, org.folder / f"{name}-away"
        shutil.move(*(folders[::-1] if name in away else folders))
        away.symmetric_difference_update({name})

    def run_job():
        with org.database.write() as connection:
            for job in rows(org.database, jobs):
                due = update(jobs).filter_by(id=job.id)
                connection.execute(due.values(priority=random.randrange(9), available_at=FIRST_DAY))
        worker.run_one()

    actions = [commit, linker.link_due, lambda: move(random.choice([*sorted(away) * 2, *ids]))]
    actions += [lambda: poll(org.database, org.settings, random.choice([*ids.values()]))] * 3
    actions += [lambda: Joiner(org.database).advance(), run_job] * 2
    for _ in range(80):
        random.choice(actions)()
    for name in sorted(away):
        move(name)
    assert org.sync() == {}

    found = [(v.repo, v.state, v.unverified, v.opened.commit) for v in listed(org, rule="ha-single-zone")]
    assert found == [("app" if org.repos["gitops"].commits % 2 else "gitops", "open", False, culprit)]
