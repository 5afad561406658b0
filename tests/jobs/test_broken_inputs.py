"""A violation neither closes nor doubles while something that it rests on cannot be read or rendered."""

import pytest

from tests.support.manifests import (
    BAD,
    CORRELATED,
    GOOD,
    IMMUTABLE,
    TOGETHER,
    broken,
    compute_class,
    deployment,
    machine_pool,
)
from tests.support.records import rows, stretches
from zonewarden.store.tables import violations

BASE, OVERLAY = "base/kustomization.yaml", "prod/kustomization.yaml"
PATCHED = {
    "base/web.yaml": GOOD,
    BASE: "resources: [web.yaml]\n",
    "prod/zones.yaml": BAD,
    OVERLAY: "resources: [../base]\npatches: [{path: zones.yaml}]\n",
}
CLASS_IN_BASE = {
    "base/class.yaml": compute_class(zones=TOGETHER),
    BASE: "resources: [class.yaml]\n",
    "prod/web.yaml": deployment(compute_class="general"),
    OVERLAY: "resources: [../base, web.yaml]\n",
}
BREAKAGES = {
    "patch deleted": (PATCHED, "prod/zones.yaml", None),
    "patch garbled": (PATCHED, "prod/zones.yaml", "a: [\n"),
    "target broken": (PATCHED, "base/web.yaml", broken(GOOD)),
    "base broken": (PATCHED, BASE, "resources: [web.yaml\n"),
    "class deleted but listed": (CLASS_IN_BASE, "base/class.yaml", None),
    "file garbled": ({"web.yaml": BAD}, "web.yaml", "a: [\n"),
    "file encrypted": ({"web.yaml": BAD}, "web.yaml", b"\0GITCRYPT\0" + bytes(range(256)) * 100),
}


@pytest.mark.parametrize(("files", "path", "content"), BREAKAGES.values(), ids=BREAKAGES)
def test_it_is_unverified_until_the_input_is_back(database, git_repo, sync, files, path, content):
    first = git_repo.commit(files)
    for change, unverified in (({path: content}, True), (files, False)):
        git_repo.commit(change)
        sync()
        assert stretches(database, CORRELATED) == [(first, "baseline", None, None)]
        assert [v.unverified for v in rows(database, violations, violations.c.rule == CORRELATED)] == [unverified]


def test_a_patch_that_is_taken_out_of_the_overlay_is_a_fix(database, git_repo, sync):
    first = git_repo.commit(PATCHED)
    fix = git_repo.commit({"prod/zones.yaml": None, OVERLAY: "resources: [../base]\n"})
    sync()
    assert stretches(database, CORRELATED) == [(first, "baseline", fix, "fixed")]


def test_an_overlay_that_only_renames_is_not_blamed(database, git_repo, sync):
    overlay = "resources: [../base]\nnamespace: prod\nnamePrefix: prod-\n"
    first = git_repo.commit({"base/web.yaml": BAD, BASE: "resources: [web.yaml]\n"})
    for content in (overlay, overlay + "a: b: c\n", overlay, None):
        git_repo.commit({OVERLAY: content})
    sync()
    assert stretches(database, CORRELATED) == [(first, "baseline", None, None)]


def test_a_manifest_that_is_commented_out_is_removed(database, git_repo, sync):
    first = git_repo.commit({"web.yaml": BAD})
    gone = git_repo.commit({"web.yaml": "".join(f"# {line}\n" for line in BAD.splitlines())})
    sync()
    assert stretches(database, CORRELATED) == [(first, "baseline", gone, "removed")]


def test_a_patch_that_cannot_be_read_changes_no_immutable_field(database, git_repo, sync):
    patch = machine_pool("ANY_RESERVATION")
    git_repo.commit(PATCHED | {"base/web.yaml": machine_pool("NO_RESERVATION"), "prod/zones.yaml": patch})
    for content in (None, broken(patch), patch):
        git_repo.commit({"prod/zones.yaml": content})
    change = git_repo.commit({"prod/zones.yaml": machine_pool("NO_RESERVATION")})
    sync()
    assert stretches(database, IMMUTABLE) == [(change, "introduced", None, None)]
