"""Modules in another repository that is tracked."""

import pytest

from tests.render.repos import tree_of
from tests.render.terraform.support import CLUSTER, Repository, pool
from zonewarden.config.policy import Policy
from zonewarden.core.foreign import ForeignTree, is_at_tip, split_path
from zonewarden.core.tree import UnreadableFileError
from zonewarden.render.loader import Loader

MODULES = {
    "gke/main.tf": 'variable "name" {}\nmodule "pool" {\n  source = "../pool"\n  name = var.name\n}\n',
    "pool/main.tf": 'variable "name" {}\n' + pool("var.name", 'machine_type = file("${path.module}/machine")'),
    "pool/machine": "n2-standard-8",
}


def tracked(files, revision=""):
    wanted = ("github.com/acme/modules", revision)
    return lambda *asked: ForeignTree("acme/modules", tree_of(files)) if asked == wanted else None


def call(source):
    return {"main.tf": CLUSTER + f'module "a" {{\n  source = "{source}"\n  name = "web"\n}}\n'}


def only_unit(loader, own, find_tree):
    (unit,) = filter(None, loader.load(tree_of(own), Policy(), None, find_tree).values())
    return unit


def machine(unit):
    node = unit.objects[-1].root.at("spec", "node_config", "machine_type")
    return node.value, *split_path(node.path)


@pytest.mark.parametrize(
    ("own", "revision"),
    [
        (call("github.com/acme/modules//gke"), ""),
        (call("git@github.com:acme/modules.git//gke?ref=main"), ""),
        (call("git::ssh://git@github.com/acme/modules.git//gke?depth=1&ref=v2"), "v2"),
        ({"a/terragrunt.hcl": 'terraform { source = "git::https://github.com/acme/modules//gke" }'}, ""),
    ],
)
def test_a_module_is_evaluated_by_its_caller(own, revision):
    unit = only_unit(Loader(), own, tracked(MODULES, revision))
    assert (machine(unit), unit.gaps) == (("n2-standard-8", "acme/modules", "pool/machine"), ())


def test_the_caller_follows_the_other_repository():
    loader, own = Loader(), call("github.com/acme/modules//gke")
    assert [gap.line for gap in only_unit(loader, own, None).gaps] == [7]
    assert machine(only_unit(loader, own, tracked(MODULES)))[0] == "n2-standard-8"
    assert set(filter(is_at_tip, loader.foreign_files)) == {
        f".git/acme%2Fmodules/{name}/main.tf" for name in ("gke", "pool")
    }
    added = MODULES | {"pool/override.tf": pool("var.name", 'machine_type = "c4-standard-8"')}
    assert machine(only_unit(loader, own, tracked(added)))[0] == "c4-standard-8"
    broken = only_unit(loader, own, tracked(MODULES | {"pool/main.tf": pool("= =")}))
    assert broken.incomplete and [gap.path for gap in broken.gaps] == ["main.tf"]
    assert only_unit(loader, own, None).incomplete


@pytest.mark.parametrize(
    ("source", "urls", "is_own"),
    [
        ("git@github.com:acme/infra.git//modules/gke", ["https://github.com/acme/infra"], True),
        ("github.com/acme/infra/modules/gke?ref=main", ["git@github.com:acme/infra.git"], True),
        ("git::https://github.com/acme/infra//modules/gke", [], True),
        ("git::https://github.com/acme/infra//modules/gke?ref=v1", ["https://github.com/acme/infra"], False),
        ("git::https://github.com/acme/infra//modules/pool?ref=v1", [], False),
        ("git::https://github.com/acme/other//modules/gke", ["https://github.com/acme/infra"], False),
    ],
)
def test_a_git_source_may_be_this_repository(source, urls, is_own):
    repository, files = Repository(), call(source) | {f"modules/{path}": text for path, text in MODULES.items()}
    repository.commit(files, Policy(urls=["https://github.com/acme/earlier"]))
    (unit,) = repository.commit(files, Policy(urls=urls)).values()
    assert (len(unit.objects), len(unit.gaps)) == ((2, 0) if is_own else (1, 1))


def test_a_module_whose_repository_fails_is_a_gap():
    def failing(*asked):
        raise UnreadableFileError("it cannot be fetched")

    loader, own = Loader(), call("github.com/acme/modules//app")
    assert only_unit(loader, own, None).gaps == ()
    unit = only_unit(loader, own, failing)
    assert (unit.incomplete, [gap.line for gap in unit.gaps]) == (True, [7])


def test_a_module_cannot_leave_its_repository():
    files = MODULES | {"pool/main.tf": pool(config='machine_type = file("${path.module}/../../../secret")')}
    unit = only_unit(Loader(), call("github.com/acme/modules//gke") | {"secret": "x"}, tracked(files))
    assert machine(unit)[0] == "${file()}"
