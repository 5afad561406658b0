import json
from functools import partial

import pytest

from tests.render.helm.charts import WEB_CHART, declared, inputs_of
from tests.render.repos import BASE, SUBMODULE, WEB, Link, load, patch, pod, reasons, told, tree_of, workload
from tests.render.targets.declarations import flux
from zonewarden.config.policy import Policy
from zonewarden.core.foreign import ForeignTree, split_path
from zonewarden.render.kustomize.build import build_target
from zonewarden.render.kustomize.reader import read_kustomization
from zonewarden.render.loader import Loader
from zonewarden.render.sandbox import Renderer
from zonewarden.render.targets.target import Source, Target
from zonewarden.render.units import ANY_KIND, ANY_WORKLOAD_KIND, UnitKind

SCHEMA = "/spec/versions/0/schema/openAPIV3Schema"
CRD = """\
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: farms}
spec: {versions: [{name: v1, schema: {openAPIV3Schema: {description: lengthy}}}]}
"""

POOL = "spec.template.spec.nodeSelector.pool"
SECRET = "apiVersion: v1\nkind: Secret\nmetadata: {name: key}\nstringData: {password: hunter2}\n"


def overlay(kustomization, files=(), base=BASE):
    """The kustomization's text starts on line 2."""
    files = {f"prod/{name}": text for name, text in dict(files).items()}
    return load(base | files | {"prod/kustomization.yaml": f"resources: [../base]\n{kustomization}"})


def replacement(target=POOL, options="{}"):
    source = "{kind: ConfigMap, name: env, fieldPath: data.POOL}"
    return (
        "configMapGenerator: [{name: env, envs: [run.env]}]\n"
        f"replacements:\n- source: {source}\n"
        f"  targets: [{{select: {{kind: Deployment}}, fieldPaths: [{target}], options: {options}}}]\n"
    )


def test_a_base_and_a_patch_are_judged_only_in_their_root():
    units = overlay("patches: [{path: p.yaml}]\nnamePrefix: prod-", {"p.yaml": patch("nodeSelector:\n  pool: red")})
    assert [name for name, unit in units.items() if unit.objects] == ["prod"]
    root = units["prod"]
    assert (root.gaps, root.incomplete, root.path) == ((), False, "prod/kustomization.yaml")
    assert workload(root).resource == ("apps/v1", "Deployment", None, "prod-web", "base/web.yaml")
    assert told(workload(root).root.at("metadata", "name")) == ("prod-web", "base/web.yaml:3")
    assert told(pod(root).at("nodeSelector", "disk")) == ("ssd", "base/web.yaml:11")
    pool = pod(root).at("nodeSelector", "pool")
    assert (*told(pool), pool.column, pool.key_line, pool.key_column) == ("red", "prod/p.yaml:8", 15, 8, 9)


def test_the_fields_of_a_kustomization_supply_their_own_lines():
    text = (
        "namespace: shop\nreplicas: [{name: web, count: 3}]\ncommonLabels: {tier: a}\nimages: [{name: app, newTag: v2}]"
    )
    root = overlay(text)["prod"]
    web = workload(root).root
    assert told(web.at("metadata", "namespace")) == ("shop", "prod/kustomization.yaml:2")
    assert told(web.at("spec", "replicas")) == (3, "prod/kustomization.yaml:3")
    assert told(web.at("spec", "selector", "matchLabels", "tier")) == ("a", "prod/kustomization.yaml:4")
    assert [told(container["image"]) for container in pod(root)["containers"].elements] == [
        ("proxy", "base/web.yaml:14"),
        ("app:v2", "prod/kustomization.yaml:5"),
    ]


@pytest.mark.parametrize("slot", ["patches", "patchesJson6902"])
def test_an_inline_json_patch_is_located_in_the_kustomization(slot):
    text = f"""{slot}:
- target: {{version: v1, kind: Deployment, name: web}}
  patch: |-
    - op: replace
      path: /spec/template/spec/nodeSelector/pool
      value: red
    - {{op: add, path: /spec/template/spec/containers/0, value: {{name: first, image: one}}}}
"""
    root = overlay(text)["prod"]
    pool = pod(root).at("nodeSelector", "pool")
    assert (*told(pool), pool.column, reasons(root)) == ("red", "prod/kustomization.yaml:7", 14, "")
    assert [container.line for container in pod(root)["containers"].elements] == [8, 14, 15]


def test_merged_lists_keep_each_elements_own_lines():
    text = patch("containers:\n- name: app\n  resources: {limits: {cpu: 8}}")
    app, proxy = pod(overlay("patchesStrategicMerge: [p.yaml]", {"p.yaml": text})["prod"])["containers"].elements
    assert told(app.at("resources", "limits", "cpu")) == (8, "prod/p.yaml:9")
    assert [told(app["image"]), told(proxy["image"])] == [("app", "base/web.yaml:15"), ("proxy", "base/web.yaml:14")]


def test_one_base_twice_in_a_root_keeps_its_patches_apart():
    files = BASE | {"kustomization.yaml": "resources: [a, b]"}
    for name in "ab":
        files[f"{name}/kustomization.yaml"] = f"resources: [../base]\nnameSuffix: -{name}\npatches: [{{path: p.yaml}}]"
        files[f"{name}/p.yaml"] = patch("nodeSelector: {pool: red}")
    found = {o.resource.name: o.root.at(*POOL.split(".")).path for o in load(files)["."].objects}
    assert found == {"web-a": "a/p.yaml", "web-b": "b/p.yaml"}


def test_a_component_is_applied_where_used_and_partial_where_not():
    component = {
        "spot/kustomization.yaml": "kind: Component\npatches: [{path: p.yaml}]",
        "spot/p.yaml": patch("nodeSelector: {pool: spot}"),
    }
    used = overlay("components: [../spot]", base=BASE | component)
    assert told(pod(used["prod"]).at("nodeSelector", "pool")) == ("spot", "spot/p.yaml:7")
    assert "spot" not in used
    unused = load(component)["spot"]
    assert (workload(unused).is_fragment, unused.gaps) == (True, ())


def test_built_in_transformers_run_and_plugins_do_not():
    files = {
        "t.yaml": "apiVersion: builtin\nkind: PatchTransformer\nmetadata: {name: t}\npath: p.yaml\n---\n"
        "apiVersion: builtin\nkind: PrefixSuffixTransformer\nmetadata: {name: u}\nprefix: x-\n"
        "fieldSpecs: [{path: metadata/name}]\n---\napiVersion: example.com/v1\nkind: Script\nmetadata: {name: s}",
        "p.yaml": patch("nodeSelector: {pool: red}"),
    }
    root = overlay("transformers: [t.yaml]", files)["prod"]
    assert (workload(root).resource.name, workload(root).is_fragment) == ("x-web", False)
    assert told(pod(root).at("nodeSelector", "pool")) == ("red", "prod/p.yaml:7")
    assert reasons(root) == "prod/kustomization.yaml:2 the plugin Script is not run"


def test_a_replaced_value_is_located_in_its_env_file():
    root = overlay(replacement(), {"run.env": "# pools\nPOOL=green\n"})["prod"]
    assert (told(pod(root).at("nodeSelector", "pool")), root.gaps) == (("green", "prod/run.env:2"), ())


@pytest.mark.parametrize(
    ("target", "options", "value"),
    [
        (POOL, "{}", "${POOL}"),
        (POOL, "{delimiter: '-', index: 1}", "blue-${POOL}"),
        ("spec.replicas", "{}", "${POOL}"),
        ("spec.template.spec.nodeSelector.new", "{create: true}", "${POOL}"),
    ],
)
def test_a_value_from_a_missing_env_file_is_unknown(target, options, value):
    root = overlay(replacement(target, options))["prod"]
    assert workload(root).root.at(*target.split(".")).value == value
    assert (root.incomplete, workload(root).is_fragment) == (False, False)
    assert [gap.line for gap in root.gaps] == [2]


def test_a_later_patch_settles_an_unknown_value():
    files = BASE | {
        "mid/kustomization.yaml": "resources: [../base]\n" + replacement(),
        "top/kustomization.yaml": "resources: [../mid]\npatches: [{path: p.yaml}]",
        "top/p.yaml": patch("nodeSelector: {pool: red}"),
    }
    assert pod(load(files)["top"]).at("nodeSelector", "pool").value == "red"


@pytest.mark.parametrize(("files", "value"), [({"run.env": "POOL=green"}, "green"), ({}, "$(POOL)")])
def test_vars(files, value):
    text = (
        "configMapGenerator: [{name: env, envs: [run.env]}]\n"
        "vars: [{name: POOL, objref: {apiVersion: v1, kind: ConfigMap, name: env}, fieldref: {fieldpath: data.POOL}}]"
    )
    base = BASE | {"base/web.yaml": WEB + "      - {name: side, image: side, args: [$(POOL)]}\n"}
    root = load(
        base
        | {f"prod/{name}": data for name, data in files.items()}
        | {"prod/kustomization.yaml": f"resources: [../base]\n{text}"},
        custom_rules=[("reads everything",)],
    )["prod"]
    assert pod(root)["containers"].elements[2]["args"].plain() == [value]
    assert not root.incomplete


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("bases: ['https://me:token@git.invalid/a.git?ref=v1']", "https://git.invalid/a.git?ref=v1 is remote"),
        ("components: ['git@git.invalid:a/b']", "is remote"),
        ("patches: [{path: 'https://git.invalid/p.yaml'}]", "is remote"),
        ("replacements: [{path: 'https://git.invalid/r.yaml'}]", "is remote"),
        ("configMapGenerator: [{name: a, files: ['a=https://git.invalid/a']}]", "is remote"),
        ("openapi: {path: 'https://git.invalid/a.json'}", "is remote"),
        ("crds: ['https://git.invalid/a.json']", "is remote"),
        ("helmCharts: [{name: db, repo: 'https://git.invalid'}]", "is not fetched"),
        ("bases: [../../invalid]", "outside"),
        ("bases: [/invalid]", "outside"),
        ("bases: [link]", "outside"),
        ("bases: [module/base]", "submodule"),
        ("bases: [.]", "includes itself"),
    ],
)
def test_what_is_not_in_the_repository_never_reaches_kustomize(runs, text, reason):
    root = overlay(text, {"link": Link("../../invalid"), "module": SUBMODULE})["prod"]
    assert [(gap.line, reason in gap.reason) for gap in root.gaps] == [(2, True)]
    assert not workload(root).is_fragment
    ((_, arguments, given),) = runs
    assert arguments == ("build", "folder0")
    assert b"invalid" not in b"".join(given.values())


def test_patches_of_a_missing_target_make_one_partial_object():
    files = {
        "kustomization.yaml": "resources: [gone.yaml]\npatches: [{path: a.yaml}, {path: b.yaml}]",
        "a.yaml": patch("nodeSelector: {pool: red, disk: ssd}"),
        "b.yaml": patch("nodeSelector: {$patch: replace, pool: green}"),
    }
    root = load(files)["."]
    assert (workload(root).is_fragment, root.incomplete, len(root.gaps)) == (True, True, 1)
    assert told(pod(root)["nodeSelector"]) == ({"pool": "green"}, "b.yaml:7")


def test_a_patch_that_matches_nothing_is_a_gap_and_the_rest_is_built():
    root = overlay("patches: [{path: p.yaml}]", {"p.yaml": patch("nodeSelector: {a: b}", name="wbe")})["prod"]
    assert [(found.resource.name, found.is_fragment) for found in root.objects] == [("web", True), ("wbe", True)]
    assert reasons(root) == "prod/p.yaml:1 no object of this root is the target of this patch"


def test_a_failed_build_does_not_bring_back_what_a_patch_replaced():
    text = "patches:\n- {path: p.yaml}\n- {target: {name: web}, patch: '[{op: remove, path: /no/such}]'}"
    root = overlay(text, {"p.yaml": patch("nodeSelector: {pool: red}")})["prod"]
    assert "kustomize says" in reasons(root)
    assert (root.incomplete, workload(root).is_fragment) == (True, True)
    assert pod(root)["nodeSelector"].plain() == {"disk": "ssd", "pool": "red"}


def test_without_the_binary_the_gap_says_where_to_get_it(no_binaries):
    root = load(BASE)["base"]
    assert "kustomize is not on PATH; install it from https://" in reasons(root)
    assert (told(pod(root).at("nodeSelector", "pool")), workload(root).is_fragment) == (
        ("blue", "base/web.yaml:12"),
        False,
    )


def test_a_broken_overlay_does_not_promote_its_base():
    units = overlay("patches: [{path: p.yaml}", {"p.yaml": patch("nodeSelector: {pool: red}")})
    assert "does not parse" in reasons(units["prod"])
    assert not any(unit.objects for unit in units.values())


def test_a_broken_document_hides_no_other():
    units = load(BASE | {"base/web.yaml": WEB + "---\napiVersion: v1\nkind: Service\nmetadata: {name: [}\n"})
    assert (workload(units["base"]).is_fragment, units["base"].incomplete) == (False, True)
    assert (len(units["base/web.yaml"].broken), units["base/web.yaml"].objects) == (1, ())


def test_files_as_people_save_them_and_scalars_as_kustomize_reads_them():
    text = WEB.replace("ssd", "yes").replace("blue", "true") + "---\n" + SECRET
    root = load({"kustomization.yml": "\ufeffresources:\r\n- a.YAML\r\n", "a.YAML": text.encode("utf-16")})["."]
    assert (pod(root)["nodeSelector"].plain(), len(root.objects)) == ({"disk": "yes", "pool": True}, 2)


def test_kustomize_never_sees_a_secret(runs):
    text = (
        "bases: [s.yaml]\nsecretGenerator: [{name: b, literals: [a=hunter2], envs: [s.env]}]\n"
        "patches:\n- path: p.yaml\n"
        "- {target: {kind: Secret}, patch: '[{op: replace, path: /stringData/password, value: hunter2}]'}"
    )
    root = overlay(text, {"s.yaml": SECRET, "p.yaml": SECRET, "s.env": "b=hunter2"})["prod"]
    assert (len(root.objects), root.gaps) == (3, ())
    assert b"hunter2" not in b"".join(runs[0][2].values())


def test_a_cycle_is_checked_once():
    units = load(
        {
            "a/kustomization.yaml": "resources: [../b]",
            "b/kustomization.yaml": "resources: [../a, w.yaml]",
            "b/w.yaml": WEB,
        }
    )
    assert [name for name, unit in units.items() if unit.objects] == ["a"]


def test_a_flux_kustomization_is_a_plain_file():
    text = "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {name: apps}\n"
    assert [len(unit.objects) for unit in load({"kustomization.yaml": text}).values()] == [1]


def test_an_excluded_base_still_serves_its_overlay():
    units = load(BASE | {"prod/kustomization.yaml": "resources: [../base]"}, exclude=["base/**"])
    assert (workload(units["prod"]).resource.name, sorted(units)) == ("web", ["prod", "prod/kustomization.yaml"])


def test_bases_that_multiply_hit_a_limit():
    files = {f"{n}/kustomization.yaml": f"resources: [../{n + 1}, ../{n + 1}]" for n in range(40)}
    assert "limit" in reasons(load(files)["0"])


def test_copies_that_multiply_hit_a_limit():
    copies = ", ".join(f"{{op: copy, from: /spec, path: /spec/c{number}}}" for number in range(40))
    assert "limit" in reasons(overlay(f"patches: [{{target: {{name: web}}, patch: '[{copies}]'}}]")["prod"])


def test_overlays_may_share_a_kustomization_through_a_link():
    files = {f"{name}/p.yaml": patch(f"nodeSelector: {{pool: {name}}}") for name in ("us", "eu")}
    files["us/kustomization.yaml"] = "resources: [../base]\npatches: [{path: p.yaml}]"
    units = load(BASE | files | {"eu/kustomization.yaml": Link("../us/kustomization.yaml")})
    assert [pod(units[name]).at("nodeSelector", "pool").value for name in ("us", "eu")] == ["us", "eu"]


@pytest.mark.parametrize(("path", "is_given"), [("/spec/versions/0/name", False), (f"{SCHEMA}/description", True)])
def test_kustomize_gets_the_schema_of_a_crd_only_if_a_patch_reaches_into_it(runs, path, is_given):
    edit = f"[{{op: replace, path: {path}, value: v2}}]"
    root = f"resources: [crd.yaml]\npatches: [{{target: {{name: farms}}, patch: '{edit}'}}]"
    assert load({"kustomization.yaml": root, "crd.yaml": CRD})["."].gaps == ()
    assert (b"lengthy" in b"".join(runs[0][2].values())) is is_given


def built(files, folder, **fields):
    inputs, target = (
        inputs_of(files | {"app.yaml": ""}),
        Target(UnitKind.KUSTOMIZE, "t", "app.yaml", Source(folder), **fields),
    )
    return build_target(inputs, Renderer(), target, partial(read_kustomization, inputs), False)


def test_an_edit_changes_the_folders_own_kustomization_and_is_no_overlay():
    files = BASE | {
        "base/kustomization.yaml": "resources: [web.yaml]\nnamePrefix: a-\nreplicas: [{name: web, count: 2}]"
    }
    edit = "namePrefix: b-\npatches: [{target: {name: web}, patch: [{op: replace, path: /spec/replicas, value: 5}]}]"
    web = workload(built(files, "base", edits=(declared(edit),)).unit)
    assert (web.resource.name, told(web.root.at("spec", "replicas"))) == ("b-web", (2, "base/kustomization.yaml:3"))


def test_a_folder_with_no_kustomization_gets_one():
    files = {f"apps/{path}": text for path, text in BASE.items()} | {"apps/s.yaml": SECRET}
    unit, used = built(files, "apps", resources=("apps/base", "apps/s.yaml"), edits=(declared("namespace: shop"),))
    assert ([found.resource.namespace for found in unit.objects], unit.gaps) == (["shop", "shop"], ())
    assert used >= files.keys()


@pytest.mark.parametrize(
    ("text", "key"),
    [("pathces: []", "pathces"), ("replicas: [{name: web, cuont: 3}]", "cuont"), ("images: [{nmae: a}]", "nmae")],
)
def test_a_key_that_kustomize_refuses_is_a_gap(text, key):
    root = overlay(text)["prod"]
    assert reasons(root) == f"prod/kustomization.yaml:2 Kustomize refuses the unknown key `{key}`"
    assert (root.incomplete, workload(root).is_fragment) == (True, True)


def test_the_case_of_a_key_does_not_matter():
    root = overlay("Replicas: [{Name: web, count: 3}]")["prod"]
    assert (workload(root).root.at("spec", "replicas").value, root.gaps) == (3, ())


@pytest.mark.parametrize(
    ("text", "kinds"),
    [
        ("patches: [{path: gone.yaml}]", set()),
        ("bases: ['https://git.invalid/a']", {ANY_WORKLOAD_KIND}),
        ("bases: [gone.yaml]", {ANY_KIND}),
    ],
)
def test_a_gap_hides_only_what_it_could_hold(text, kinds):
    assert overlay(text)["prod"].unread_kinds == {"Deployment", *kinds}


@pytest.mark.parametrize(("pattern", "replicas"), [("(a|a)" * 40 + "b", 1), ("(a+)+", 3), ("(", 1)])
def test_any_pattern_of_a_target_is_matched_at_once(pattern, replicas):
    edit = {"target": {"name": pattern}, "patch": "[{op: replace, path: /spec/replicas, value: 3}]"}
    base = BASE | {"base/web.yaml": WEB.replace("name: web", f"name: {'a' * 60}")}
    assert (
        workload(overlay(f"patches: [{json.dumps(edit)}]", base=base)["prod"]).root["spec"]["replicas"].value
        == replicas
    )


def test_many_patches_on_many_objects_hit_a_limit(runs):
    objects = "".join(f"---\napiVersion: v1\nkind: Pod\nmetadata:\n  name: p{number}\n" for number in range(1001))
    patches = "patches:\n" + "- {target: {kind: Pod}, path: p.yaml}\n" * 500
    root = overlay(patches, {"p.yaml": "[]"}, BASE | {"base/web.yaml": objects})["prod"]
    assert ("the limit of 500,000" in reasons(root), runs) == (True, [])


@pytest.mark.parametrize(
    ("merge", "pool", "disk"),
    [
        ("override", "kustomization.yaml:7", "hdd"),
        ("merge", "v.yaml:1", "hdd"),
        ("replace", "kustomization.yaml:7", "ssd"),
    ],
)
def test_helm_charts_are_rendered_and_then_transformed(merge, pool, disk):
    text = (
        "helmGlobals: {chartHome: .}\nnamePrefix: x-\n"
        "helmCharts:\n- name: c\n  releaseName: web\n  valuesFile: v.yaml\n"
        f"  valuesInline: {{nodeSelector: {{pool: red}}}}\n  valuesMerge: {merge}"
    )
    units = load(WEB_CHART | {"kustomization.yaml": text, "v.yaml": "nodeSelector: {pool: green, disk: hdd}"})
    selector = pod(units["."])["nodeSelector"]
    assert (workload(units["."]).resource.name, told(selector["pool"])[1], selector["disk"].value) == (
        "x-web",
        pool,
        disk,
    )
    assert "c (default values)" not in units


@pytest.mark.parametrize(
    ("reference", "revision"),
    [
        ("https://github.com/acme/apps//base?timeout=9&ref=v1", "v1"),
        ("github.com/Acme/apps/base?ref=main", ""),
        ("git@github.com:acme/apps.git/base", ""),
        ("git::ssh://git@github.com/acme/apps.git//base?version=v2", "v2"),
        ("https://raw.githubusercontent.com/acme/apps/v3/base/web.yaml", "v3"),
    ],
)
def test_a_remote_base_is_read_from_its_tracked_repository(reference, revision):
    def find_tree(*asked):
        return ForeignTree("acme/apps", tree_of(BASE)) if asked == ("github.com/acme/apps", revision) else None

    own = {"kustomization.yaml": f"resources: ['{reference}']\npatches: [{{path: p.yaml}}]"}
    root = Loader().load(tree_of(own | {"p.yaml": patch("nodeSelector: {pool: red}")}), Policy(), None, find_tree)["."]
    places = [split_path(node.path) for node in pod(root)["nodeSelector"].fields.values()]
    assert (places, root.gaps) == ([("acme/apps", "base/web.yaml"), (None, "p.yaml")], ())


@pytest.mark.parametrize(
    ("text", "body"),
    [
        ("pathces: [{path: p.yaml}]", patch("nodeSelector: {pool: red}")),
        ("patches: [{path: p.yaml}]", patch("nodeSelector: {pool: red}", name="wbe")),
        ("patches: [{path: p.yaml, target: {name: web}}]", "[{op: replace, path: /no/such, value: 1}]"),
    ],
)
def test_a_patch_that_was_not_applied_counts_as_unread(text, body):
    units = overlay(text, {"p.yaml": body})
    assert "prod/p.yaml" in units["prod"].lost
    assert [name for name, unit in units.items() if unit.objects] == ["prod"]


def test_a_folder_of_transformers_is_applied_and_not_judged_by_itself():
    files = {
        "t/kustomization.yaml": "resources: [count.yaml]",
        "t/count.yaml": "apiVersion: builtin\nkind: ReplicaCountTransformer\nmetadata: {name: t}\n"
        "replica: {name: web, count: 3}\nfieldSpecs: [{path: spec/replicas, kind: Deployment}]",
    }
    units = overlay("transformers: [t]", files)
    assert told(workload(units["prod"]).root.at("spec", "replicas")) == (3, "prod/t/count.yaml:4")
    assert [name for name, unit in units.items() if unit.objects or unit.gaps] == ["prod"]


def test_a_patch_merges_repeated_constraints_as_kustomize_does():
    constraints = (
        "      topologySpreadConstraints:\n" + "      - {topologyKey: a, whenUnsatisfiable: DoNotSchedule}\n" * 2
    )
    files, base = {"p.yaml": patch("hostname: a")}, BASE | {"base/web.yaml": WEB + constraints}
    assert (
        len(pod(overlay("patches: [{path: p.yaml}]", files, base)["prod"])["topologySpreadConstraints"].elements) == 1
    )


@pytest.mark.parametrize(
    "crd", [CRD, CRD.partition("spec:")[0] + "spec: {validation: {openAPIV3Schema: {a: lengthy}}}"]
)
def test_a_declared_root_keeps_its_config_maps_but_not_its_schemas(runs, crd):
    root = "resources: [crd.yaml]\nconfigMapGenerator: [{name: env, literals: [a=b]}]"
    units = load({"sync.yaml": flux("sync", "base"), "base/kustomization.yaml": root, "base/crd.yaml": crd})
    assert [one.root["data"].plain() for one in units["base"].objects if one.resource.name == "env"] == [{"a": "b"}]
    assert [b"lengthy" in b"".join(files.values()) for _, _, files in runs] == [False]
