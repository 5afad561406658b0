import pytest

from tests.render.repos import WEB, Link, comparable, pod, tree_of
from tests.render.targets.declarations import REMOTE_CHART, URL, WEB_CHART, WEB_ROOT, application, flux, manifest
from zonewarden.config.policy import Policy
from zonewarden.core.foreign import ForeignTree, is_at_tip, split_path
from zonewarden.core.tree import UnreadableFileError
from zonewarden.render.loader import Loader

OTHER = "git@git.example.com:Acme/apps.git"
ADDRESS = "git.example.com/acme/apps"
POLICY = Policy(urls=[URL])


def tracked(files, revision=""):
    return lambda *asked: ForeignTree("acme/apps", tree_of(files)) if asked == (ADDRESS, revision) else None


def deployed(own, find_tree, loader=None):
    units = (loader or Loader()).load(tree_of(own), POLICY, None, find_tree)
    (unit,) = (unit for unit in units.values() if unit and unit.declared_at)
    return unit


def pool(unit):
    node = (pod(unit) if unit.objects[0].resource.kind == "Deployment" else unit.objects[0].root)["nodeSelector"][
        "pool"
    ]
    return node.value, *split_path(node.path)


@pytest.mark.parametrize(
    ("theirs", "file", "used"),
    [
        (WEB_CHART, "web/values.yaml", "web/Chart.yaml"),
        (WEB_ROOT, "web/web.yaml", "web/kustomization.yaml"),
        ({"web/a.yaml": WEB}, "web/a.yaml", "web/a.yaml"),
    ],
)
def test_a_source_in_a_tracked_repository_is_rendered_from_there(theirs, file, used):
    loader = Loader()
    unit = deployed({"app.yaml": application(repoURL=OTHER, path="web")}, tracked(theirs), loader)
    assert (pool(unit)[1:], unit.path, unit.gaps) == (("acme/apps", file), "app.yaml", ())
    assert ("acme/apps", used) in map(split_path, loader.foreign_files)
    assert loader.foreign_trees == {(ADDRESS, ""): ("acme/apps", "")}
    assert loader.read(pod(unit)["nodeSelector"]["pool"].path) == theirs[file].encode()


def test_values_and_charts_may_each_be_in_either_repository():
    helm = {"valueFiles": ["$v/env/prod.yaml"]}
    values = {"env/prod.yaml": "nodeSelector: {pool: red}"}

    def sources(*blocks):
        return {"app.yaml": manifest("Application", "web", spec={"sources": list(blocks)})}

    own = sources({"repoURL": OTHER, "path": "web", "helm": helm}, {"repoURL": URL, "ref": "v"})
    assert pool(deployed(own | values, tracked(WEB_CHART))) == ("red", None, "env/prod.yaml")
    own = sources({**REMOTE_CHART, "helm": helm}, {"repoURL": OTHER, "ref": "v"})
    assert pool(deployed(own, tracked(values))) == ("red", "acme/apps", "env/prod.yaml")


def test_a_pinned_revision_is_followed_where_it_is_to_be_had():
    source = manifest("GitRepository", "apps", spec={"url": "https://" + ADDRESS, "ref": {"tag": "v1/x"}})
    own, loader = {"a.yaml": source + flux("a", "web", "apps")}, Loader()
    assert pool(deployed(own, tracked(WEB_ROOT, "v1/x"), loader)) == ("blue", "acme/apps", "web/web.yaml")
    assert loader.foreign_files and not any(map(is_at_tip, loader.foreign_files))
    assert deployed(own, tracked(WEB_ROOT)).incomplete


def test_a_foreign_path_cannot_lead_into_this_repository():
    theirs = {"web/kustomization.yaml": "resources: [../../../a.yaml, b.yaml]", "web/b.yaml": Link("../../../a.yaml")}
    unit = deployed({"app.yaml": application(repoURL=OTHER, path="web"), "a.yaml": WEB}, tracked(theirs))
    assert unit.objects == ()
    assert {(gap.path, gap.reason[:38]) for gap in unit.gaps} == {
        ("app.yaml", "in acme/apps:web/kustomization.yaml:1,")
    }


def test_following_a_foreign_tree_equals_loading_afresh():
    def failing(address, revision):
        raise UnreadableFileError("the fetch failed")

    own, loader, units = {"app.yaml": application(repoURL=OTHER, path="web")}, Loader(), {}
    edited = WEB_ROOT | {"web/web.yaml": WEB.replace("blue", "red")}
    steps = [
        None,
        tracked(WEB_ROOT),
        tracked(edited),
        failing,
        tracked({"web/a.yaml": WEB}),
        tracked({}),
        tracked(edited),
    ]
    for files, find_tree in [*((own, step) for step in steps), ({}, steps[1])]:
        fresh = Loader()
        units |= loader.load(tree_of(files), POLICY, None, find_tree)
        expected = fresh.load(tree_of(files), POLICY, None, find_tree)
        assert {name: comparable(one) for name, one in units.items() if one} == {
            n: comparable(u) for n, u in expected.items()
        }
        assert (loader.foreign_trees, loader.foreign_files) == (fresh.foreign_trees, fresh.foreign_files)


def test_the_tracked_branch_is_the_tip_whatever_its_name():
    own, loader = {"app.yaml": application(repoURL=OTHER, path="web", targetRevision="develop")}, Loader()
    deployed(own, lambda *_: ForeignTree("acme/apps", tree_of({"web/a.yaml": WEB}), "1", is_tip=True), loader)
    assert loader.foreign_files == {".git/acme%2Fapps/web/a.yaml"}
