"""Placement in a kind that is not known is a gap, and is never judged."""

import pytest

from tests.rules.support import evaluate, manifest
from zonewarden.engine.evaluator import Evaluator

PINNED = "replicas: 3\npods: {nodeSelector: {topology.kubernetes.io/zone: us-east1-a}}"
FARM = manifest("example.com/v1", "Farm", "big", PINNED)
KINDS = "workload_kinds: [{group: example.com, kind: Farm, pod_spec: spec.pods, form: fields}]"


def test_placement_in_an_unknown_kind_is_a_gap():
    evaluation = evaluate({"farm.yaml": FARM})
    (gap,) = evaluation.coverage.gaps
    assert (evaluation.findings, gap.path, gap.line) == ((), "farm.yaml", 2)
    assert gap.reason.startswith("Farm of example.com holds placement")


def test_describing_the_kind_closes_the_gap():
    evaluation = evaluate({"farm.yaml": FARM, ".zonewarden.yaml": KINDS})
    assert ([finding.rule for finding in evaluation.findings], evaluation.coverage.gaps) == (["zone-unknown"], ())


@pytest.mark.parametrize(
    ("api_version", "kind", "spec"),
    [
        ("example.com/v1", "Farm", "nodeSelector: {}"),
        ("example.com/v1", "Route", "nodeSelector: {matchLabels: {edge: 'true'}}"),
        ("example.com/v1", "Fleet", "affinity: {clusterAffinity: {region: us}}"),
        ("kueue.x-k8s.io/v1beta1", "ResourceFlavor", "tolerations: [{key: spot}]"),
        ("kyverno.io/v1", "ClusterPolicy", PINNED),
    ],
)
def test_what_places_no_pods_is_no_gap(api_version, kind, spec):
    assert evaluate({"other.yaml": manifest(api_version, kind, "other", spec)}).coverage.gaps == ()


def test_the_gap_follows_the_configuration_from_commit_to_commit():
    files, evaluator = {"kustomization.yaml": "resources: [farm.yaml]", "farm.yaml": FARM}, Evaluator()
    steps = (files, files | {".zonewarden.yaml": KINDS}, files)
    assert [len(evaluate(step, evaluator).coverage.gaps) for step in steps] == [1, 0, 1]
