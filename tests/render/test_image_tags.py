import pytest

from tests.render.helm.charts import WEB_CHART
from tests.render.repos import BASE, WEB, pod, tree_of
from zonewarden.config.policy import Policy
from zonewarden.render.loader import Loader

POD = WEB + "      - name: side\n        image: example.com:5000/side:TAG # a comment\n"
ROOT = "resources: [web.yaml]\nimages:\n- name: app\n  newTag: TAG\n"
CUSTOM = Policy(custom_rules=[("reads everything",)])


def after(files, path, text, tags, policy=None):
    """The loader, and what it reports of the last tag."""
    loader = Loader()
    for tag in tags:
        changes = loader.load(tree_of(files | {path: text.replace("TAG", tag)}), policy or Policy())
    return loader, changes


@pytest.mark.parametrize(
    ("path", "text"), [("base/web.yaml", POD), ("plain.yaml", POD), ("base/kustomization.yaml", ROOT)]
)
def test_a_new_tag_changes_no_unit_but_any_other_edit_does(path, text):
    assert after(BASE, path, text, ["v1", "v2", "main-3fa9c21"])[1] == {}
    assert after(BASE, path, text, ["v1", "v2", "v3\n" * 2])[1]
    assert after(BASE, path, text, ["v1", "v2", "v3"], CUSTOM)[1]


@pytest.mark.parametrize("tag", ["1.10", "2026_12_01", "089", "1e3", "0x1F", "yes", "n"])
def test_a_tag_that_kustomize_refuses_is_noticed(tag):
    assert after(BASE, "base/kustomization.yaml", ROOT, ["v1", "v2", tag])[1]["base"].gaps


def test_a_tag_that_a_root_carries_into_a_declaration_is_followed():
    root = "resources: [app.yaml]\npatches: [{path: patch.yaml, target: {kind: Application}}]"
    patch = POD.partition("spec:")[0] + "spec:\n  source:\n    helm:\n      valuesObject:\n        image: app:TAG\n"
    files = WEB_CHART | {"apps/kustomization.yaml": root, "apps/app.yaml": APPLICATION}
    files["c/templates/web.yaml"] = WEB.replace("blue", "{{ .Values.image }}")
    release = after(files, "apps/patch.yaml", patch, ["v1", "v2", "v3"])[1]["c (Application/web in apps)"]
    assert pod(release)["nodeSelector"]["pool"].value == "app:v3"


def test_a_chart_sees_every_tag():
    assert after(WEB_CHART, "c/values.yaml", "nodeSelector: {a: b}\nimage: app:TAG\n", ["v1", "v2", "v3"])[1]


READS_IT = 'resource "google_container_cluster" "a" {\n  name = md5(file("${path.module}/web.yaml"))\n}\n'
APPLICATION = """\
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: web}
spec: {source: {repoURL: "https://example.com/a/b", path: c}, destination: {name: prod}}
"""
FLUX = """\
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: web}
spec: {path: ./c, sourceRef: {kind: GitRepository, name: flux-system}}
"""


@pytest.mark.parametrize(
    ("files", "is_followed"),
    [
        (WEB_CHART | {"c/templates/more.yaml": '{{ .Files.Get "web.yaml" }}'}, True),
        ({"c/main.tf": READS_IT}, True),
        ({"app.yaml": APPLICATION}, False),
        ({"app.yaml": FLUX}, False),
    ],
    ids=["chart", "terraform", "argocd", "flux"],
)
def test_a_new_tag_is_followed_where_something_computes_from_the_file(files, is_followed):
    assert bool(after(files, "c/web.yaml", POD, ["v1", "v2", "v3"])[1]) == is_followed


def test_a_custom_rule_that_is_added_later_sees_the_present_tag():
    loader, _ = after(BASE, "base/web.yaml", POD, ["v1", "v2", "v3"])
    root = loader.load(tree_of(BASE | {"base/web.yaml": POD.replace("TAG", "v3")}), CUSTOM, [])["base"]
    assert pod(root)["containers"].elements[2]["image"].value.endswith(":v3")


@pytest.mark.parametrize(("line", "is_followed"), [("image: example.com:5000/side:v2", True), ("replicas: 3", False)])
def test_a_new_tag_is_followed_once_an_excerpt_shows_the_old_one(line, is_followed):
    loader, _ = after(BASE, "base/web.yaml", POD, ["v1", "v2"])
    loader.image_tags.note_quoted("base/web.yaml", line)
    changes = loader.load(tree_of(BASE | {"base/web.yaml": POD.replace("TAG", "v3")}), Policy())
    assert ("base" in changes) == is_followed
