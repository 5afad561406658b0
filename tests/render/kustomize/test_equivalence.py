"""Wherever the binary is skipped, it would have succeeded and printed the same objects."""

import json
import random
from functools import partial

import pytest

from tests.render.helm.charts import inputs_of
from zonewarden.render.kustomize import run
from zonewarden.render.kustomize.build import build_target
from zonewarden.render.kustomize.reader import read_kustomization
from zonewarden.render.sandbox import Renderer
from zonewarden.render.targets.target import Source, Target
from zonewarden.render.units import UnitKind

SELECTOR = {"matchLabels": {"app": "web"}}
TERM = {"labelSelector": SELECTOR, "topologyKey": "zone"}
TERMS = {
    "requiredDuringSchedulingIgnoredDuringExecution": [TERM],
    "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "podAffinityTerm": TERM}],
}
WEB = {"name": "web"}
CONTAINER = {
    "image": "example.com/app:1",
    "args": ["a"],
    "env": [{"name": "A", "valueFrom": {"configMapKeyRef": WEB}}, {"name": "AB", "valueFrom": {"secretKeyRef": WEB}}],
    "envFrom": [{"configMapRef": WEB}, {"secretRef": WEB}],
    "volumeMounts": [{"name": "a", "mountPath": "/a"}],
}
POD = {
    "containers": [CONTAINER | {"name": "app"}, {"name": "proxy", "image": "proxy@sha256:ab"}],
    "initContainers": [CONTAINER | {"name": "init"}],
    "nodeSelector": {"pool": "blue-1", "disk": "ssd"},
    "tolerations": [{"key": "a"}],
    "affinity": {"podAffinity": TERMS, "podAntiAffinity": TERMS},
    "topologySpreadConstraints": [TERM | {"whenUnsatisfiable": "DoNotSchedule"}],
    "serviceAccountName": "web",
    "securityContext": None,
    "priorityClassName": "web",
    "imagePullSecrets": [WEB],
    "volumes": [
        {"name": "a", "configMap": WEB},
        {"name": "b", "secret": {"secretName": "web"}},
        {"name": "c", "persistentVolumeClaim": {"claimName": "web"}},
        {"name": "cache", "emptyDir": {}},
        {"name": "d", "projected": {"sources": [{"configMap": WEB}, {"secret": WEB}]}},
    ],
}
WORKLOAD = {"replicas": 1, "selector": SELECTOR, "template": {"metadata": {"labels": {"app": "web"}}, "spec": POD}}
CLAIM = {"storageClassName": "web", "volumeName": "web"}
PEERS = [{"podSelector": SELECTOR}, {"podSelector": {}}]
SPECS = {
    "apps/v1 Deployment": WORKLOAD,
    "apps/v1 DaemonSet": WORKLOAD,
    "apps/v1 StatefulSet": WORKLOAD | {"serviceName": "web", "volumeClaimTemplates": [{"spec": CLAIM}]},
    "batch/v1 Job": WORKLOAD,
    "batch/v1 CronJob": {"jobTemplate": {"spec": WORKLOAD}},
    "batch/v1beta1 CronJob old": {"jobTemplate": {"spec": WORKLOAD}},
    "v1 Pod": POD,
    "v1 Service": {"type": "ClusterIP", "ports": [{"port": 80, "name": "a"}, {"port": 81}]},
    "v1 Service tcp": {"ports": [{"port": 80, "protocol": "TCP"}, {"port": 81, "protocol": "TCP"}]},
    "v1 PersistentVolumeClaim": CLAIM,
    "autoscaling/v2 HorizontalPodAutoscaler": {"scaleTargetRef": {"kind": "Deployment", "name": "web"}},
    "policy/v1 PodDisruptionBudget": {"selector": SELECTOR},
    "networking.k8s.io/v1 NetworkPolicy": {
        "podSelector": SELECTOR,
        "ingress": [{"from": PEERS}],
        "egress": [{"to": PEERS}],
    },
    "example.com/v1 Farm": WORKLOAD,
    **{f"v1 {kind}": {} for kind in ("Secret", "ServiceAccount", "Namespace", "PersistentVolume", "ResourceQuota")},
    **{kind: {} for kind in ("storage.k8s.io/v1 StorageClass", "scheduling.k8s.io/v1 PriorityClass")},
    **{kind: {} for kind in ("cloud.google.com/v1 ComputeClass", "gateway.networking.k8s.io/v1 Gateway")},
}
POD_PATCHES = [
    {"nodeSelector": {"pool": "red", "disk": None}},
    {"nodeSelector": {"new": "a", "gone": None}},
    {"nodeSelector": {"$patch": "replace", "a": "b"}},
    {"nodeSelector": ["a"]},
    {"overhead": {"cpu": None}, "hostname": None},
    {"containers": [{"name": "new", "image": "a", "resources": {"limits": None}, "command": None}]},
    {"nodeSelector": {}, "affinity": None},
    {"tolerations": [{"key": "b"}]},
    {"tolerations": []},
    {"securityContext": {"runAsUser": 1}},
    {"volumes": [{"name": "d", "projected": {"sources": [{"secret": WEB}]}}]},
    {"containers": [{"name": "proxy", "args": ["b"]}, {"name": "new", "image": "proxy"}]},
    {"containers": [{"name": "app", "env": [{"name": "N", "value": "1"}, {"name": "AB", "valueFrom": None}]}]},
    {"containers": [{"name": "app", "volumeMounts": [{"name": "b", "mountPath": "/b"}], "envFrom": [{"prefix": "a"}]}]},
    {"containers": [{"image": "nameless"}]},
    {"volumes": [{"name": "c", "emptyDir": {}}, {"name": "e", "configMap": WEB}]},
    {"affinity": {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [{"topologyKey": "host"}]}}},
    {"topologySpreadConstraints": [{"topologyKey": "host"}]},
]
FIELDS = [
    *("nodeSelector/pool", "nodeSelector/pool", "nodeSelector/new", "tolerations/0", "tolerations/1", "tolerations/-"),
    *("no/such", "containers/1/image"),
]
PATHS = ["metadata.name", "spec.replicas", "metadata.labels.new", "metadata.annotations.[a.b/c]"] + [
    f"spec.template.spec.{path}"
    for path in (
        *("nodeSelector.pool", "nodeSelector.new", "containers.[name=app].image", "containers.*.image"),
        *("containers.0.env.[name=A].name", "containers.5.image", "serviceAccountName"),
        *("volumes.[name=a].configMap.name", "volumes.[name=b].secret.secretName"),
    )
]


# With most transformers, this kind alone makes the binary run.
KNATIVE = "serving.knative.dev/v1 Service knative"
PORTS = [
    [{"port": 80, "name": "c"}],
    [{"port": 80}, {"port": 81}, {"port": 82}],
    [{"port": 81, "name": "b"}],
    [{"port": 82}, {"port": 80, "name": None}],
    [{"port": 82}, {"port": 81}],
]


def manifest(kind, spec):
    api_version, kind, name, *_ = *kind.split(), "web"
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec}


def random_patch(choose):
    kind = choose(["apps/v1 Deployment"] * 3 + ["apps/v1 StatefulSet", "batch/v1 Job", "example.com/v1 Farm"])
    target = {"kind": kind.split()[1]} | choose([{}, {}, WEB, {"name": ".*web.*"}, {"labelSelector": "tier=a"}])
    target |= choose([{}, {}, {}, {"namespace": "default"}, {"namespace": "shop"}])
    merge = manifest(kind, {"template": {"spec": choose(POD_PATCHES)}})
    operation = {"op": choose(["add", "replace", "remove"]), "path": f"/spec/template/spec/{choose(FIELDS)}"}
    rename = {"op": "replace", "path": "/metadata/name"}
    ports = [port | choose([{}, {}, {"protocol": "TCP"}]) for port in choose(PORTS)]
    tcp_ports = [port | {"protocol": "TCP"} for port in ports]
    patch, fields = choose(
        [
            (manifest("v1 Service", {"ports": ports}), {}),
            (manifest("v1 Service tcp", {"ports": choose([ports, tcp_ports])}), {}),
            (merge | {"metadata": WEB | {"creationTimestamp": None}, "status": {}}, {}),
            (merge, {}),
            (merge, {"target": target}),
            (merge | {"kind": "Job", "metadata": {"name": "any"}}, {"target": target}),
            ([operation | {"path": "/metadata/annotations/a.b~1c", "value": "d"}], {"target": target}),
            (manifest("batch/v1 Job", {}) | {"$patch": "delete"}, {}),
            *(([one | {"value": "other"}], {"target": target}) for one in (operation, operation, rename)),
        ]
    )
    return fields | {"patch": json.dumps(patch)}


def random_fields(rng):
    choose = rng.choice
    source = {"kind": "ConfigMap", "name": "web", "fieldPath": f"data.{choose(['WORD', 'WORD', 'NUMBER', 'FLAG'])}"}
    target = {
        "select": {"kind": choose(["Deployment", "Farm"])} | choose([{}, WEB]),
        "fieldPaths": [choose(PATHS)],
        "options": choose([{}, {}, {"create": True}, {"delimiter": "-", "index": choose([-1, 0, 1, 5])}]),
    }
    image = choose([{"newTag": "v2"}, {"newName": "other"}, {"digest": "sha256:cd"}, {"newTag": 2}, {"tagSuffix": "x"}])
    fields = {
        "namespace": choose(["shop", "default"]),
        "namePrefix": "a-",
        "nameSuffix": "-z",
        "commonLabels": {"tier": "a"},
        "commonAnnotations": {"note": "1"},
        "labels": [{"pairs": {"team": "b"}, choose(["includeSelectors", "includeTemplates"]): choose([True, False])}],
        "replicas": [{"name": choose(["web", "web", "a-web"]), "count": 3}],
        "images": [{"name": choose(["example.com/app", "proxy"])} | image],
        "patches": [random_patch(choose) for _ in range(rng.randint(1, 2))],
        "replacements": [{"source": source, "targets": [target]}],
    }
    return {key: value for key, value in fields.items() if rng.random() < (0.6 if key == "patches" else 0.25)}


def random_root(seed):
    rng = random.Random(seed)
    kinds = [kind for kind in SPECS if "Deployment" in kind or rng.random() < 0.7] + [KNATIVE] * (seed % 3 == 0)
    literals = ["WORD=green-pool", "NUMBER=4", "FLAG=true"]
    base = {"resources": ["all.yaml"], "configMapGenerator": [WEB | {"literals": literals}]}
    more = rng.choice(
        [
            {},
            {"components": ["../component"]},
            {"secretGenerator": [{"name": "other"}]},
            {
                "configMapGenerator": [
                    WEB | {"behavior": rng.choice(["merge", "replace", "create"]), "literals": ["WORD=b"]}
                ]
            },
        ]
    )
    return {
        "base/all.yaml": "\n---\n".join(json.dumps(manifest(kind, SPECS.get(kind, WORKLOAD))) for kind in kinds),
        "base/kustomization.yaml": json.dumps(base | (random_fields(rng) if rng.random() < 0.5 else {})),
        "component/kustomization.yaml": json.dumps({"kind": "Component"} | random_fields(rng)),
        "prod/kustomization.yaml": json.dumps({"resources": ["../base"]} | more | random_fields(rng)),
    }


def built(files):
    inputs, target = inputs_of(files), Target(UnitKind.KUSTOMIZE, "prod", "prod/kustomization.yaml", Source("prod"))
    unit = build_target(inputs, Renderer(), target, partial(read_kustomization, inputs), True).unit
    return unit.gaps, [(found.resource, found.is_fragment, found.root.plain()) for found in unit.objects]


class NeedsBinaryError(Exception):
    pass


@pytest.mark.parametrize(
    "seeds", [range(24), pytest.param(range(24, 800), marks=pytest.mark.slow)], ids=["few", "many"]
)
def test_the_build_without_the_binary_equals_the_binarys(monkeypatch, seeds):
    def refuse(*_):
        raise NeedsBinaryError

    compared = 0
    for seed in seeds:
        with monkeypatch.context() as patch:
            patch.setattr(Renderer, "run", refuse)
            try:
                own = built(random_root(seed))
            except NeedsBinaryError:
                continue
        with monkeypatch.context() as patch:
            patch.setattr(run, "needs_binary", lambda *_: True)
            assert own == built(random_root(seed)), seed
        compared += 1
    assert compared > len(seeds) / 5


@pytest.mark.parametrize(
    ("other", "options", "needs_binary"),
    [
        ({"emptyDir": {}}, {}, False),
        ({"emptyDir": {}}, {"delimiter": ".", "index": 0}, False),
        ({"emptyDir": {}}, {"create": True}, True),
        ({"csi": {"driver": "b"}}, {}, True),
    ],
)
def test_a_replacement_passes_over_a_longer_name_that_lacks_the_field(monkeypatch, other, options, needs_binary):
    volumes = [{"name": "gke-gcsfuse-cache"} | other, {"name": "gcsfuse", "csi": {"driver": "a.b"}}]
    target = {"select": {"kind": "Pod"}, "fieldPaths": ["spec.volumes.[name=gcsfuse].csi.driver"], "options": options}
    fields = {"resources": ["pod.yaml"], "replacements": [{"source": {"kind": "Pod"}, "targets": [target]}]}
    files = {
        "prod/pod.yaml": json.dumps(manifest("v1 Pod", {"volumes": volumes})),
        "prod/kustomization.yaml": json.dumps(fields),
    }
    asked, decide = [], run.needs_binary
    monkeypatch.setattr(run, "needs_binary", lambda *given: asked.append(decide(*given)) or asked[-1])
    own = built(files)
    monkeypatch.setattr(run, "needs_binary", lambda *_: True)
    assert (own, asked) == (built(files), [needs_binary])
