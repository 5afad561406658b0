"""Repositories that are joined by the clusters that they name."""

import random

import pytest

from tests.engine.support import application, evaluated, export_of, joined, loud, on_pool, pool, terraform
from tests.rules.support import compute_class, deployment
from zonewarden.core.foreign import ForeignTree
from zonewarden.core.tree import MemoryTree
from zonewarden.engine.configuration import policy_for, read_central
from zonewarden.engine.evaluator import Evaluator
from zonewarden.engine.exports import Exports, Others

INFRA = {"main.tf": terraform("prod", "web", project="acme")}
TO_PROD = {"app.yaml": application("name: prod")}
ONE_ZONE = compute_class("priorities: [{location: {zones: [us-central1-a]}}]\nnodePoolAutoCreation: {enabled: true}")
PLATFORM = {".zonewarden.yaml": "clusters: [{name: prod}]", "class.yaml": ONE_ZONE}
CLASSED = TO_PROD | {"web/web.yaml": deployment("nodeSelector: {cloud.google.com/compute-class: fast}")}
RESERVED = deployment(
    "nodeSelector: {cloud.google.com/reservation-name: db, cloud.google.com/reservation-affinity: specific,"
    " topology.kubernetes.io/zone: us-central1-b, cloud.google.com/machine-family: n2}",
    replicas=1,
)


def reservation(project):
    return f"""resource "google_compute_reservation" "db" {{
  name = "db"
  zone = "us-central1-a"
  specific_reservation_required = true
  {f'project = "{project}"' if project else ""}
}}
"""


def test_a_class_elsewhere_breaks_a_service_and_its_line_is_quoted():
    (finding,) = evaluated(CLASSED, others=joined({"infra": INFRA, "platform": PLATFORM}))[1].findings
    assert (finding.rule, finding.primary.repo, finding.primary.path) == ("ha-single-zone", None, "web/web.yaml")
    theirs = next(place for place in finding.related if place.repo)
    assert (theirs.repo, theirs.path) == ("platform", "class.yaml")
    assert theirs.source[theirs.column - theirs.source_column :].startswith("us-central1-a")


@pytest.mark.parametrize(
    ("files", "held_with", "found"),
    [
        (TO_PROD | {"web/web.yaml": on_pool("gpu")}, (), ("error", "prod")),
        ({"prod/web.yaml": on_pool("gpu")}, (), ("warning", "prod")),
        ({"prod/web.yaml": on_pool("gpu")}, ["infra"], ("error", "prod")),
        ({"web.yaml": on_pool("gpu")}, ["infra"], ("warning", None)),
        ({"web.yaml": on_pool("gpu")}, (), None),
        ({"web.yaml": on_pool("gpu"), "main.tf": terraform("own", "gpu")}, ["infra"], None),
    ],
)
def test_what_rests_on_a_guess_is_a_warning_that_says_so(files, held_with, found):
    _, evaluation = evaluated(files, others=joined({"infra": INFRA}, held_with))
    assert [each[1:] for each in loud(evaluation)] == ([found] if found else [])
    assert any("assuming" in f.message for f in evaluation.findings) is bool(found and found[0] == "warning")


def test_a_class_in_a_folder_counts_only_if_a_cluster_has_the_folders_name():
    platform, files = {"prod/class.yaml": ONE_ZONE}, {"prod/web.yaml": CLASSED["web/web.yaml"]}
    evaluator, alone = evaluated(files, others=joined({"platform": platform}))
    assert not loud(alone) and evaluator.wanted.isdisjoint(export_of(platform))
    _, together = evaluated(files, evaluator, joined({"platform": platform, "infra": INFRA}))
    assert loud(together) == [("ha-single-zone", "warning", "prod")]


def test_a_namespace_matters_only_to_the_repositories_that_deploy_to_it():
    def team(name):
        labels = "{cloud.google.com/default-compute-class: fast}"
        return TO_PROD | {
            "web/ns.yaml": f"apiVersion: v1\nkind: Namespace\nmetadata: {{name: {name}, labels: {labels}}}"
        }

    others = joined({"platform": PLATFORM, "ours": team("default"), "theirs": team("other")})
    evaluator, evaluation = evaluated(TO_PROD | {"web/web.yaml": deployment()}, others=others)
    assert loud(evaluation) == [("ha-single-zone", "warning", "prod")]
    assert evaluator.wanted.isdisjoint(others.exports.of("theirs"))


@pytest.mark.parametrize(("own", "left"), [(None, []), ("prod", []), ("lab", ["lab"])])
def test_what_another_repository_deploys_is_judged_there_once(own, left):
    source = {"web/web.yaml": deployment()} | ({"app.yaml": application(f"name: {own}")} if own else {})
    gitops = MemoryTree(TO_PROD | {".zonewarden.yaml": "urls: [https://example.com/acme/gitops]"})
    exports, declaring = Exports(), Evaluator()
    others = Others("gitops", exports, (), lambda *_: ForeignTree("app", MemoryTree(source), "1"))
    exports.set("gitops", declaring.export(gitops, policy_for(gitops), None, others.find_tree))
    declaring.evaluate(gitops, policy_for(gitops), (), others)
    assert [record.cluster for record in declaring.placements().values()] == ["prod"]
    evaluator, evaluation = evaluated(source, others=Others("app", exports))
    assert evaluation.coverage.checked and ("web/web.yaml", "judged by gitops") in evaluation.coverage.skipped
    assert [record.cluster for record in evaluator.placements().values()] == left


def test_a_guess_does_not_soften_what_holds_anywhere():
    files = {"prod/web.yaml": deployment("nodeSelector: {cloud.google.com/gke-spot: true}", replicas=1)}
    alone = {found[:2] for found in loud(evaluated(files)[1])}
    assert alone and alone <= {found[:2] for found in loud(evaluated(files, others=joined({"infra": INFRA}))[1])}


@pytest.mark.parametrize(
    ("repos", "serves"),
    [
        ({"infra": INFRA, "capacity": {"main.tf": reservation("acme")}}, True),
        ({"infra": INFRA, "capacity": {"main.tf": reservation("other")}}, False),
        ({"infra": INFRA, "capacity": {"main.tf": reservation(None)}}, False),
        ({"infra": INFRA | {"more.tf": reservation(None)}}, True),
    ],
)
def test_a_reservation_serves_its_project_or_else_its_repository(repos, serves):
    _, evaluation = evaluated(TO_PROD | {"web/web.yaml": RESERVED}, others=joined(repos))
    assert any(f.rule == "reservation-zone-mismatch" for f in evaluation.findings) is serves


def test_a_repository_that_fails_closes_nothing():
    repos = {"infra": INFRA, "platform": PLATFORM}
    evaluator, before = evaluated(CLASSED, others=joined(repos))
    _, after = evaluated(CLASSED, evaluator, joined(repos, failed=["platform"]))
    assert not after.findings
    assert after.unknowns.cover(before.findings[0], exists=True)


@pytest.mark.parametrize(("files", "held_with"), [(TO_PROD, ()), ({}, ["infra"])])
@pytest.mark.parametrize(("text", "value"), [(INFRA["main.tf"] + "{", None), ("", '"absent"')], ids=["broken", "empty"])
def test_terraform_that_stops_parsing_elsewhere_removes_no_pool(files, held_with, text, value):
    files = files | {"web/web.yaml": on_pool("web")}
    evaluator, _ = evaluated(files, others=joined({"infra": INFRA}, held_with))
    assert [field.value for field in evaluator.watched()] == ['"found"']
    evaluated(files, evaluator, joined({"infra": {"main.tf": text}}, held_with))
    assert [field.value for field in evaluator.watched()] == [value]


@pytest.mark.parametrize(
    ("text", "workload"),
    [(pool("gpu", '"prod"'), on_pool("gpu")), (reservation("acme"), RESERVED)],
    ids=["pool", "reservation"],
)
def test_a_broken_root_that_adds_to_a_third_repositorys_cluster_removes_nothing(text, workload):
    evaluator, files = Evaluator(), TO_PROD | {"web/web.yaml": workload}
    for added, values in ((text, {'"found"'}), (text + "{", {None}), ("", {'"absent"', '"reported"'})):
        _, evaluation = evaluated(files, evaluator, joined({"infra": INFRA, "more": {"main.tf": added}}))
        (field,) = evaluator.watched()
        assert field.value in values
        assert field.value or workload is RESERVED or not loud(evaluation)


def test_a_repository_outside_sources_is_told_that_its_class_is_ignored(tmp_path):
    (tmp_path / "policy.yaml").write_text("clusters: [{name: prod, sources: [infra]}]")
    central = read_central(tmp_path / "policy.yaml")
    _, evaluation = evaluated(PLATFORM, others=joined({"infra": INFRA}, central=central), central=central)
    assert "is ignored" in dict(evaluation.coverage.skipped)["app"]


def test_unread_terraform_hides_nothing_of_a_cluster_that_another_repository_defines():
    others = joined({"infra": INFRA, "other": {"main.tf": terraform("lab", "gpu") + "{"}})
    evaluator, evaluation = evaluated(TO_PROD | {"web/web.yaml": on_pool("gpu")}, others=others)
    assert loud(evaluation) and evaluator.wanted.isdisjoint(others.exports.of("other"))


@pytest.mark.parametrize(("sources", "is_ignored"), [("[infra]", True), ("[infra, 'ro*']", False)])
def test_sources_say_who_may_give_a_cluster_pools(tmp_path, sources, is_ignored):
    (tmp_path / "policy.yaml").write_text(f"clusters: [{{name: prod, sources: {sources}}}]")
    central, rogue = read_central(tmp_path / "policy.yaml"), {"main.tf": pool("gpu", '"prod"')}
    files, repos = TO_PROD | {"web/web.yaml": on_pool("gpu")}, {"infra": INFRA, "rogue": rogue}
    for own, me in ((files, "app"), (files | rogue, "rogue")):
        _, evaluation = evaluated(own, others=joined(repos, central=central, me=me), central=central)
        assert bool(loud(evaluation)) is is_ignored
        assert [note.path for note in evaluation.coverage.skipped] == ["rogue"] * is_ignored


def test_the_central_facts_win(tmp_path):
    (tmp_path / "policy.yaml").write_text("clusters: [{name: prod, mode: autopilot}, {name: unrelated}]")
    files = TO_PROD | {"web/web.yaml": deployment()}
    evaluator, _ = evaluated(files, others=joined({"infra": INFRA}), central=read_central(tmp_path / "policy.yaml"))
    (cluster,) = evaluator.clusters().clusters
    assert (cluster.mode, cluster.repo, cluster.path, cluster.pools[0].repo) == (
        "autopilot",
        "infra",
        "main.tf",
        "infra",
    )


def test_two_repositories_that_create_one_cluster_are_a_gap():
    (gap,) = evaluated(INFRA, others=joined({"infra": INFRA}))[1].coverage.gaps
    assert (gap.path, "infra:main.tf:" in gap.reason) == ("main.tf", True)


def test_a_part_changes_only_with_its_cluster():
    files = {"us/main.tf": terraform("us", "web"), "eu/main.tf": terraform("eu", "web"), "us/web.yaml": deployment()}
    evaluator = Evaluator()
    before = export_of(files, evaluator)
    assert export_of(files | {"us/web.yaml": deployment(replicas=9)}, evaluator) == before
    after = export_of(files | {"eu/main.tf": terraform("eu", "api")}, evaluator)
    assert {key for key, _ in before.items() ^ after.items()} == {"cluster:eu"}


CHOICES = {
    "infra/main.tf": [terraform("prod", "web"), terraform("prod", "gpu", project="acme"), terraform("lab"), "{"],
    "pools/main.tf": [pool("gpu", '"prod"'), reservation("acme"), terraform("prod", location="europe-west4")],
    "prod/class.yaml": [ONE_ZONE, compute_class("priorities: [{nodepools: [gpu]}]"), ONE_ZONE + "a: b: c"],
    "web/web.yaml": [on_pool("gpu"), CLASSED["web/web.yaml"], RESERVED],
    "lab/web.yaml": [on_pool("web"), CLASSED["web/web.yaml"]],
    "app.yaml": [application("name: prod"), application("name: gke_acme_us-central1_lab")],
    ".zonewarden.yaml": ["clusters: [{name: prod, region: us-central1}]", "clusters: [{name: lab, paths: [web]}]"],
}


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 20))])
def test_each_joined_step_equals_a_cold_scan(seed):
    rng, exports, seen = random.Random(seed), Exports(), set()
    repos = {name: ({}, Evaluator()) for name in ("a", "b", "c")}
    for _ in range(45):
        name, path = rng.choice(list(repos)), rng.choice(list(CHOICES))
        files, running = repos[name]
        files.update({path: rng.choice(CHOICES[path])}) if rng.random() < 0.8 else files.pop(path, None)
        export = export_of(files, running)
        assert export == export_of(files)
        exports.set(name, export, failed=rng.random() < 0.1)
        name = rng.choice(list(repos))
        files, running = repos[name]
        others = Others(name, exports, ("a",) if name == "c" else ())
        (_, step), (cold, whole) = evaluated(files, running, others), evaluated(files, others=others)
        assert (step[:3], running.placements(), running.clusters()) == (whole[:3], cold.placements(), cold.clusters())
        assert not [gap for gap in step.coverage.gaps if "bug" in gap.reason]
        seen |= {place.repo for finding in step.findings for place in finding.related}
    assert seed or len(seen) > 1
