import json
import random

import pytest

from tests.render.repos import BASE, CHART, SUBMODULE, TEMPLATE, WEB, Link, comparable, load, patch, pod, tree_of
from tests.render.targets.declarations import REMOTE_CHART, URL, WEB_CHART, WEB_ROOT, application, flux, manifest, text
from zonewarden.config.clusters import ClusterConfig
from zonewarden.config.policy import HelmEntry, Policy
from zonewarden.core.foreign import ForeignTree
from zonewarden.parse.node import descendants
from zonewarden.render import sandbox, worklist
from zonewarden.render.loader import Loader
from zonewarden.render.sandbox import Renderer

REPLACE = (
    "configMapGenerator: [{name: env, envs: [run.env]}]\nreplacements: [{source: {name: env, fieldPath: data.N}, "
    "targets: [{select: {kind: Deployment}, fieldPaths: [spec.replicas]}]}]"
)
APPLICATION = (
    "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: a}\nspec: {source: {path: c, helm: %s}}"
)
VERSIONS = {
    "base/kustomization.yaml": ["resources: [web.yaml]", "resources: [web.yaml, ../app.yaml]", "bases: [../prod]"],
    "base/web.yaml": [WEB, "\n" + WEB, WEB + "  - [", Link("../web.yaml")],
    "prod/kustomization.yaml": [
        "resources: [../base]\npatches: [{path: p.yaml}]",
        "resources: [../alias]\ncomponents: [../part]",
        "resources: [../base]\n" + REPLACE,
        "resources: [../base\npatches:",
    ],
    "prod/p.yaml": [patch("nodeSelector: {pool: red}"), patch("nodeSelector: {pool: red}", "other")],
    "prod/run.env": ["N=3", "\nN=3"],
    "part/kustomization.yml": ["kind: Component\npatches: [{path: ../prod/p.yaml}]"],
    "alias": [Link("base"), Link("../out"), SUBMODULE],
    "web.yaml": [WEB, "a: b"],
    "link.yaml": [Link("alias/web.yaml"), Link("prod/run.env")],
    "c/Chart.yaml": [CHART, CHART + "dependencies: [{name: sub, repository: 'file://../sub'}]", "["],
    "c/values.yaml": ["nodeSelector: {a: b}", "sub: {nodeSelector: {a: b}}"],
    "c/templates/web.yaml": [TEMPLATE, WEB],
    "sub/Chart.yaml": [CHART.replace("web", "sub")],
    "sub/templates/web.yaml": [TEMPLATE],
    "env.yaml": ["nodeSelector: {a: c}", "replicas: 2"],
    "app.yaml": [APPLICATION % "{valueFiles: [/env.yaml]}", APPLICATION % "{valuesObject: {nodeSelector: {a: d}}}"],
}
POLICIES = [
    Policy(),
    Policy(exclude=["base/**", "sub/**"]),
    Policy(helm=[HelmEntry("c", ("env.yaml",), "us")], clusters=[ClusterConfig("us", version="1.33.0")]),
]
# Under this policy the declarations name another repository.
ELSEWHERE = Policy(urls=["https://example.com/own"])
_RENDERER = Renderer()


SETTINGS = {"postBuild": {"substituteFrom": [{"kind": "ConfigMap", "name": "s"}]}}
GENERATED = {
    "generators": [{"git": {"repoURL": URL, "directories": [{"path": "p*"}]}}, {"clusters": {}}],
    "template": {
        "metadata": {"name": "{{path}}"},
        "spec": {"destination": {"name": "{{name}}"}, "source": {"path": "{{path}}"}},
    },
}
SKAFFOLD = {
    "apiVersion": "skaffold/v4beta11",
    "manifests": {"rawYaml": ["plain/*.yaml"]},
    "deploy": {"kubeContext": "eu"},
}
SELECTING = WEB.replace("{name: web}", "{name: web, annotations: {configsync.gke.io/cluster-name-selector: eu}}")
GITOPS_VERSIONS = {
    "clusters/us/sync.yaml": [flux("sync", "clusters/us"), flux("sync", "apps"), "kind: ["],
    "clusters/us/plain.yaml": [flux("plain", "plain", **SETTINGS), flux("plain", "prod", "other")],
    "clusters/us/settings.yaml": [manifest("ConfigMap", "s", data={"pool": pool}) for pool in "ab"],
    "apps/root.yaml": [application("root", path="apps"), application("root", "eu", path="clusters/us")],
    "apps/web.yaml": [application(path="plain"), application(path="prod"), application(**REMOTE_CHART)],
    "apps/set.yaml": [manifest("ApplicationSet", "set", spec=GENERATED)],
    "secret.yaml": [
        manifest("Secret", "s", {"labels": {"argocd.argoproj.io/secret-type": "cluster"}}, stringData={"name": n})
        for n in "ab"
    ],
    "source.yaml": [manifest("GitRepository", "other", spec={"url": URL, "ref": ref}) for ref in ({}, {"tag": "v1"})],
    "skaffold.yaml": [text(SKAFFOLD)],
    "plain/web.yaml": [WEB.replace("blue", "${pool}"), SELECTING, WEB + "  - [", "a: b"],
    "plain/link.yaml": [Link("../prod/web.yaml")],
    "prod/kustomization.yaml": ["resources: [web.yaml]", "resources: [../apps/web.yaml]"],
    "prod/web.yaml": [WEB, "\n" + WEB],
}


def edits_of(text):
    """Most leave it the same object, so that only its render is repeated."""
    return [*(text.replace("blue", pool) for pool in ("blue", "red", "green", "${pool}")), "\n" + text]


def from_sources(*paths):
    sources = [{"repoURL": URL, "path": path} for path in paths]
    return manifest("Application", "both", spec={"destination": {"name": "eu"}, "sources": sources})


CART = WEB.replace("{name: web}", "{name: cart}")
EDITED_VERSIONS = {
    "apps/one.yaml": [application("one", path="plain") + application("two", "eu", path="plain")],
    "apps/both.yaml": [from_sources("plain", "prod"), from_sources("c", "other")],
    "apps/flux.yaml": [flux("prod", "prod", **SETTINGS)],
    "plain/web.yaml": [*edits_of(WEB), *edits_of(f"{WEB}---\n{CART}")],
    "other/web.yaml": [*edits_of(CART), *edits_of(f"{SELECTING}---\n{CART}")],
    "prod/kustomization.yaml": [
        f"resources: [web.yaml]\nconfigMapGenerator: [{{name: s, envs: [env]}}]\n#{n}" for n in "ab"
    ],
    "prod/env": ["pool=a", "pool=b"],
    "prod/web.yaml": [*edits_of(WEB), CART],
    "c/Chart.yaml": [CHART, CHART + "type: library"],
    "c/values.yaml": edits_of("nodeSelector: {pool: blue}"),
    "c/templates/web.yaml": [TEMPLATE, "\n" + TEMPLATE],
}


@pytest.mark.parametrize(
    ("versions", "is_foreign"),
    [(VERSIONS, False), (GITOPS_VERSIONS, False), (EDITED_VERSIONS, False), (EDITED_VERSIONS, True)],
    ids=["renderers", "gitops", "edits", "foreign"],
)
@pytest.mark.parametrize("seed", [1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 10))])
def test_following_changes_equals_loading_afresh(versions, is_foreign, seed, monkeypatch):
    monkeypatch.setattr(sandbox, "Renderer", lambda fetch_chart: _RENDERER)
    dice, loader, units, policy = random.Random(seed), Loader(parallel=bool(seed % 2)), {}, POLICIES[0]
    files = {path: dice.choice(choices) for path, choices in versions.items()}
    for step in range(30):
        changed = dice.sample(sorted(versions), dice.choice([1, 1, 3]))
        for path in changed:
            files[path] = dice.choice([None, *versions[path], *versions[path]])
        policy = dice.choice(POLICIES) if dice.random() < 0.1 else policy
        tree, fresh = tree_of({path: data for path, data in files.items() if data is not None}), Loader()
        foreign = ForeignTree("app", tree, str(step), True)
        find = (lambda *_, foreign=foreign: foreign) if is_foreign else None
        policy = ELSEWHERE if is_foreign else policy
        units |= loader.load(tree, policy, dice.choice([changed, changed, None]), find)
        expected = {name: comparable(unit) for name, unit in fresh.load(tree, policy, None, find).items()}
        assert {name: comparable(unit) for name, unit in units.items() if unit} == expected
        assert (loader.files, loader.skipped) == (fresh.files, fresh.skipped)


@pytest.mark.parametrize(
    "declaration", ["", application(path="web"), flux("web", "web")], ids=["none", "argocd", "flux"]
)
@pytest.mark.parametrize(
    ("files", "path"),
    [({"web/web.yaml": WEB}, "web/web.yaml"), (WEB_ROOT, "web/web.yaml"), (WEB_CHART, "web/values.yaml")],
    ids=["plain", "root", "chart"],
)
def test_an_edit_of_an_object_needs_no_pass_through_all_that_is_deployed(declaration, files, path, monkeypatch):
    loader, files = Loader(), BASE | files | {"app.yaml": declaration}
    units = loader.load(tree_of(files), Policy())
    files[path] = files[path].replace("pool: ", "pool: new-")
    expected = {name: comparable(unit) for name, unit in load(files).items()}
    monkeypatch.delattr(worklist, "deployed_units")
    changes = loader.load(tree_of(files), Policy(), [path])
    assert changes
    assert {name: comparable(unit) for name, unit in (units | changes).items()} == expected


@pytest.mark.parametrize("files", [{"web/web.yaml": WEB}, WEB_ROOT], ids=["plain", "root"])
def test_a_foreign_tree_may_change_while_nothing_deploys_it(files):
    loader, units = Loader(), {}
    for pool, declaration in (
        ("a", application(path="web")),
        ("b", application(path="web")),
        ("b", ""),
        ("c", application(path="web")),
    ):
        foreign = ForeignTree("app", tree_of(files | {"web/web.yaml": WEB.replace("blue", pool)}), pool, True)
        units |= loader.load(
            tree_of(BASE | {"app.yaml": declaration}), ELSEWHERE, None, lambda *_, foreign=foreign: foreign
        )
    theirs = [unit for unit in units.values() if unit and unit.declared_at]
    assert [pod(unit)["nodeSelector"]["pool"].value for unit in theirs] == ["c"]


@pytest.mark.parametrize("instead", [Link("other"), SUBMODULE])
def test_a_folder_above_a_resource_may_become_a_link(instead):
    root = {"kustomization.yaml": "resources: [parts/deep/web.yaml]", "other/deep/web.yaml": "\n" + WEB}
    loader, units = Loader(), {}
    for files in ({"parts/deep/web.yaml": WEB}, {"parts": instead}, {"parts/deep/web.yaml": WEB}):
        units |= loader.load(tree_of(root | files), Policy(), None)
        assert comparable(units["."]) == comparable(Loader().load(tree_of(root | files), Policy(), None)["."])


def test_a_render_is_repeated_only_when_what_it_is_given_changes(runs):
    loader = Loader()
    files = BASE | {"other/kustomization.yaml": "resources: [a.yaml]", "other/a.yaml": WEB.replace("web", "a")}

    def after(edits):
        runs.clear()
        return loader.load(tree_of(files | edits), Policy(), None), len(runs)

    assert after({})[1] == 2
    assert after({"base/README.md": "text"}) == ({}, 0)
    changes, count = after({"base/web.yaml": "# comment\n" + WEB})
    assert (list(changes), count, pod(changes["base"])["nodeSelector"].key_line) == (["base", "base/web.yaml"], 0, 11)
    assert after({"base/web.yaml": WEB.replace("blue", "red")})[1] == 1
    assert after({})[1] == 0


ODD = [None, True, 7, -1, 1.5, "", "*", "[", "..", "/", "a\nb", "é\0", [], {}, [None], [[]], {"a": {}}, [{"a": 1}]]
SELECT = {"kind": "Deployment", "name": "web", "labelSelector": "a notin (b)"}
SOUND = {
    "kustomization.yaml": {
        "resources": ["web.yaml", "release.yaml"],
        "namespace": "a",
        "namePrefix": "a",
        "labels": [{"pairs": {"a": "b"}, "includeSelectors": True}],
        "replicas": [{"name": "web", "count": 1}],
        "images": [{"name": "a", "newTag": "b"}],
        "configMapGenerator": [
            {"name": "a", "literals": ["a=b"], "files": ["web.yaml"], "envs": ["x"], "behavior": "merge"}
        ],
        "patches": [{"path": "ops.yaml", "target": SELECT}, {"path": "web.yaml", "options": {"allowNameChange": True}}],
        "replacements": [
            {
                "source": {"name": "a", "fieldPath": "data.a", "options": {"delimiter": "/", "index": 0}},
                "targets": [
                    {"select": SELECT, "fieldPaths": ["spec.c.*.a"], "options": {"delimiter": "/", "index": 1}}
                ],
            }
        ],
        "vars": [{"name": "a", "objref": SELECT}],
        "transformers": ["plugin.yaml"],
        "helmCharts": [{"name": "a", "valuesInline": {"nodeSelector": {"a": "b"}}}],
    },
    "plugin.yaml": {"apiVersion": "builtin", "kind": "PatchTransformer", "metadata": {"name": "a"}, "path": "web.yaml"},
    "web.yaml": {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": "web"},
        "spec": {"c": [{"a": "b"}]},
    },
    "ops.yaml": [{"op": "add", "path": "/spec/c/0", "value": {}}, {"op": "move", "from": "/spec/c", "path": "/spec/d"}],
    "release.yaml": {
        "apiVersion": "argoproj.io/v1alpha1",
        "kind": "Application",
        "metadata": {"name": "a"},
        "spec": {
            "source": {"path": "c", "helm": {"values": "a: b", "parameters": [{"name": "a[1].b", "value": "{1}"}]}}
        },
    },
    "c/Chart.yaml": {
        "name": "a",
        "dependencies": [{"name": "b", "alias": "c", "repository": "file://x", "tags": ["a"]}],
    },
    "c/values.yaml": {"a": {"tolerations": [{"key": "a"}], "affinity": {"nodeAffinity": {"a": 1}}}},
}


REFERENCE = {"kind": "ConfigMap", "name": "a", "valuesKey": "a", "targetPath": "a.b", "optional": True}
SOURCE = {
    "repoURL": URL,
    "path": "{{path}}",
    "directory": {"recurse": True, "include": "{*.yaml,a}"},
    "kustomize": {"images": ["a=b:1"], "replicas": [{"name": "a", "count": "1"}], "commonLabels": {"a": "b"}},
}
CHART_SOURCE = {
    **REMOTE_CHART,
    "helm": {"valueFiles": ["$v/a/*.yaml"], "values": "a: {{a}}", "fileParameters": [{"name": "a"}]},
}
GENERATORS = [
    {
        "matrix": {
            "generators": [
                {"list": {"elements": [{"a": "b"}], "elementsYaml": "[]"}},
                {"git": {"files": [{"path": "a/*"}]}},
            ]
        }
    },
    {"merge": {"mergeKeys": ["name"], "generators": [{"clusters": {"values": {"a": "{{name}}"}}}]}},
    {
        "git": {"directories": [{"path": "*"}]},
        "selector": {"matchExpressions": [{"key": "path", "operator": "Exists"}]},
    },
]
PROFILE = {
    "name": "a",
    "patches": [{"path": "/deploy/kubeContext", "value": "a"}],
    "activation": [{"kubeContext": "^a$"}],
}
RELEASE = {"name": "a", "remoteChart": "a/b", "setValues": {"a": {"b": [1]}}, "valuesFiles": ["a/cm.yaml"]}


def declared(api_version, kind, **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": "a"}, **fields}


DECLARATIONS = {
    "a/cm.yaml": declared("v1", "ConfigMap", data={"a": "${a}"}),
    "set.yaml": declared(
        "argoproj.io/v1alpha1",
        "ApplicationSet",
        spec={
            "generators": GENERATORS,
            "template": {"spec": {"destination": {"name": "a"}, "sources": [SOURCE, CHART_SOURCE, {"ref": "v"}]}},
        },
    ),
    "flux.yaml": declared(
        "kustomize.toolkit.fluxcd.io/v1",
        "Kustomization",
        spec={
            "sourceRef": {"kind": "GitRepository", "name": "a"},
            "path": "a",
            "kubeConfig": {"configMapRef": {"name": "a"}},
            "postBuild": {"substitute": {"a": "b"}, "substituteFrom": [REFERENCE]},
        },
    ),
    "release.yaml": declared(
        "helm.toolkit.fluxcd.io/v2",
        "HelmRelease",
        spec={
            "chartRef": {"kind": "OCIRepository", "name": "a"},
            "valuesFrom": [REFERENCE],
            "values": {"nodeSelector": {"a": "b"}},
        },
    ),
    "sync.yaml": declared("configsync.gke.io/v1beta1", "RootSync", spec={"git": {"repo": URL, "dir": "a"}}),
    "pipeline.yaml": declared(
        "deploy.cloud.google.com/v1",
        "DeliveryPipeline",
        serialPipeline={"stages": [{"targetId": "a", "profiles": ["a"]}]},
    ),
    "target.yaml": declared("deploy.cloud.google.com/v1", "Target", gke={"cluster": "a"}, deployParameters={"a": "b"}),
    "skaffold.yaml": SKAFFOLD
    | {"manifests": {"helm": {"releases": [RELEASE]}}, "profiles": [PROFILE], "requires": [{"path": "."}]},
}


def spoilt(value, dice):
    if dice.random() < 0.03:
        return dice.choice(ODD)
    if isinstance(value, dict):
        return {key: spoilt(child, dice) for key, child in value.items()}
    return [spoilt(child, dice) for child in value] if isinstance(value, list) else value


@pytest.mark.parametrize("sound", [SOUND, DECLARATIONS], ids=["renderers", "gitops"])
@pytest.mark.parametrize("rounds", [40, pytest.param(400, marks=pytest.mark.slow)])
def test_any_value_in_any_field_gives_located_objects_or_a_gap(sound, rounds, no_binaries):
    dice = random.Random(0)
    for _ in range(rounds):
        files = {path: json.dumps(spoilt(content, dice), indent=1) for path, content in sound.items()}
        for unit in Loader().load(tree_of(files), Policy(), None).values():
            places = {(node.path, node.line > 0) for found in unit.objects for node in descendants(found.root)}
            assert places <= {(path, True) for path in files}
            assert all(gap.path in files and gap.line > 0 and gap.reason.isprintable() for gap in unit.gaps)
