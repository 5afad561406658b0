"""A finding that goes away is fixed only where the engine could tell."""

import pytest

from tests.engine.support import on_pool, pool, terraform
from tests.rules.support import compute_class, deployment, evaluate, manifest
from zonewarden.engine.evaluator import Evaluator
from zonewarden.rules import registry
from zonewarden.rules.registry import all_rules

PINNED = "nodeSelector: {topology.kubernetes.io/zone: us-central1-a}"
SPOT = "nodeSelector: {topology.kubernetes.io/zone: '${ZONE}', cloud.google.com/gke-spot: true}"
CLASSED = {
    "web.yaml": deployment("nodeSelector: {cloud.google.com/compute-class: fast}"),
    "class.yaml": compute_class("priorities: [{location: {zones: [us-central1-a]}}]"),
}
SCALED = {
    "web.yaml": deployment(PINNED, replicas=1),
    "hpa.yaml": manifest(
        "autoscaling/v2",
        "HorizontalPodAutoscaler",
        "web",
        "minReplicas: 2\nscaleTargetRef: {kind: Deployment, name: web}",
    ),
}
MISPLACED = deployment().replace("    spec:\n", "    nodeSelector: {team: a}\n    spec:\n")
BASELESS = {"kustomization.yaml": "resources: [gone.yaml]\npatches: [{path: patch.yaml}]", "patch.yaml": MISPLACED}
BROKEN = "---\n" + manifest("v1", "ConfigMap", "other", "a: b: c")


@pytest.mark.parametrize(
    ("files", "path", "old", "new", "is_unknown"),
    [
        ({"web.yaml": deployment(PINNED)}, "web.yaml", "replicas: 3", "replicas: 1", False),
        ({"web.yaml": deployment(PINNED)}, "web.yaml", "replicas: 3", "replicas: ${N}", True),
        ({"web.yaml": deployment(PINNED)}, "web.yaml", "us-central1-a", "ZONE", True),
        ({"web.yaml": deployment(PINNED)}, "web.yaml", "replicas: 3", "replicas: 3: 4", True),
        ({"web.yaml": deployment(PINNED) + BROKEN}, "web.yaml", "replicas: 3", "replicas: 1", False),
        ({"web.yaml": deployment(SPOT, replicas=1)}, "web.yaml", "spot: true", "spot: 'true'", False),
        ({"web.yaml": deployment(SPOT, replicas=1)}, "web.yaml", "spot: true", "spot: '${SPOT}'", True),
        ({"web.yaml": deployment(PINNED)}, "web.yaml", "replicas: 3", "replicas: 1\n  lifecycle: ${HOOK}", False),
        (CLASSED, "class.yaml", "[us-central1-a]", "[us-central1-a, us-central1-b]", False),
        (CLASSED, "class.yaml", "us-central1-a", "<zone>", True),
        (CLASSED, "class.yaml", "priorities:", "priorities: a:", True),
        (BASELESS, "patch.yaml", "    nodeSelector: {team: a}\n", "", False),
        (BASELESS, "patch.yaml", "{team: a}", "a: b", True),
        (SCALED, "hpa.yaml", "minReplicas: 2", "minReplicas: 1", False),
        (SCALED, "hpa.yaml", "minReplicas: 2", "minReplicas: 2: 3", True),
    ],
)
def test_what_an_edit_proves(files, path, old, new, is_unknown):
    evaluator = Evaluator()
    (finding,) = (f for f in evaluate(files, evaluator).findings if f.resource)
    after = evaluate(files | {path: files[path].replace(old, new)}, evaluator)
    assert [f.rule for f in after.findings if f.resource] == []
    assert after.unknowns.cover(finding, finding.object_key in evaluator.objects()) is is_unknown


def test_an_invalid_field_is_fixed_though_the_mended_pod_selects_a_class_that_is_unknown():
    evaluator = Evaluator()
    unread = {"class.yaml": compute_class("priorities: a: b")}
    (finding,) = (f for f in evaluate(unread | {"web.yaml": MISPLACED}, evaluator).findings if f.resource)
    after = evaluate(unread | {"web.yaml": CLASSED["web.yaml"]}, evaluator)
    assert after.unknowns.inputs[finding.object_key].difference(finding.despite)
    assert not after.unknowns.cover(finding, exists=True)


BUDGETED = {
    "web.yaml": deployment(),
    "pdb.yaml": manifest(
        "policy/v1", "PodDisruptionBudget", "web", "maxUnavailable: '0%'\nselector: {matchLabels: {app: web}}"
    ),
}
LOCATED = {
    "web.yaml": deployment(PINNED, replicas=1),
    "cluster.yaml": manifest(
        "container.cnrm.cloud.google.com/v1beta1", "ContainerCluster", "prod", "location: europe-west4"
    ),
}
POOLED = {"web.yaml": on_pool("gpu"), "main.tf": terraform("prod", "cpu")}
VAGUE = POOLED | {"main.tf": POOLED["main.tf"].replace('"e2-standard-4"', "data.a.b.c")}
UNRELATED = {
    "web.yaml": deployment(PINNED.replace("}", ", team: '${TEAM}'}")),
    "broken.yaml": "apiVersion: v1\nkind: [\nmetadata: {name: x}",
}


@pytest.mark.parametrize(
    ("files", "edits", "is_unknown"),
    [
        (BUDGETED, {"pdb.yaml": ("0%", "${N}")}, True),
        (BUDGETED, {"pdb.yaml": ("0%", "50%")}, False),
        (LOCATED, {"cluster.yaml": ("europe-west4", "${REGION}")}, True),
        (LOCATED, {"cluster.yaml": ("europe-west4", "us-central1")}, False),
        (LOCATED, {"cluster.yaml": ("ContainerCluster", "Other")}, True),
        (POOLED, {"main.tf": ('"cpu"', '"gpu"')}, False),
        (VAGUE, {"main.tf": ('"cpu"', '"gpu"')}, False),
        (POOLED, {"main.tf": ("}\n}\n", "}\n}\n" + pool("gpu", "google_container_cluster.main.id"))}, False),
        (POOLED, {"main.tf": ('"cpu"', "data.a.b.c")}, True),
        (POOLED, {"main.tf": ("remove_default", "enable_autopilot = data.a.b.c\nremove_default")}, True),
        (CLASSED, {"class.yaml": ("fast", "other")}, True),
        (SCALED, {"hpa.yaml": ("name: web}", "name: '${APP}'}")}, True),
        (UNRELATED, {"web.yaml": ("replicas: 3", "replicas: 1")}, False),
        (CLASSED | {"b.yaml": "#"}, {"web.yaml": ("replicas: 3", "replicas: 1"), "b.yaml": ("#", BROKEN)}, False),
    ],
)
def test_only_an_input_that_became_unknown_keeps_a_finding_open(files, edits, is_unknown):
    evaluator = Evaluator()
    (finding,) = (f for f in evaluate(files, evaluator).findings if f.resource and f.severity != "info")
    after = evaluate(files | {path: files[path].replace(*edit) for path, edit in edits.items()}, evaluator)
    assert finding.rule not in [f.rule for f in after.findings]
    assert after.unknowns.cover(finding, exists=True) is is_unknown


def test_a_rule_that_raises_is_a_gap_and_the_others_still_run(monkeypatch):
    def check(workload, scope):
        raise KeyError("the text of a secret")

    failing = all_rules()["spread-ineffective"]
    monkeypatch.setattr(failing, "checks", [(failing.checks[0][0], check)])
    monkeypatch.setattr(registry, "_checks_for_type", registry._checks_for_type.__wrapped__)
    evaluation = evaluate({"web.yaml": deployment(PINNED)})
    (gap,), (finding,) = evaluation.coverage.gaps, evaluation.findings
    assert (gap.path, finding.rule) == ("web.yaml", "ha-single-zone")
    assert "rule spread-ineffective on Deployment/web failed with KeyError" in gap.reason
    assert "secret" not in gap.reason
    assert evaluation.unknowns.cover(finding._replace(rule="spread-ineffective"), exists=True)


def test_a_placeholder_in_one_pool_hides_nothing_of_a_pinned_workload():
    pool = manifest("infrastructure.cluster.x-k8s.io/v1beta1", "GCPManagedMachinePool", "pool", "nodeLocations: [ZONE]")
    files = {
        ".zonewarden.yaml": "clusters: [{name: prod, paths: ['**']}]",
        "pool.yaml": pool,
        "web.yaml": deployment(PINNED),
    }
    assert [finding.rule for finding in evaluate(files).findings] == ["ha-single-zone"]
