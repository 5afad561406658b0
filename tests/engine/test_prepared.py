"""Entities that are built while files are still being parsed."""

import random

import pytest

from tests.engine.support import application, evaluated, on_pool, terraform
from tests.engine.test_incremental import document, state
from zonewarden.core.tree import MemoryTree
from zonewarden.engine.evaluator import Evaluator
from zonewarden.model.prepared import PreparedEntities
from zonewarden.model.workload import Workload
from zonewarden.render import files as files_module

CLUSTERS = {"infra/main.tf": terraform("prod", "web") + terraform("lab", "gpu", label="lab")}
BINDINGS = {
    "nothing": {},
    "two clusters": {".zonewarden.yaml": "clusters: [{name: prod, paths: [web]}, {name: lab, paths: [web]}]"},
    "a target": {"app.yaml": application("name: prod")},
    "a patch": {"web/kustomization.yaml": "resources: [web.yaml]\nreplicas: [{name: web, count: 7}]\n"},
}


@pytest.fixture(autouse=True)
def forked(monkeypatch):
    monkeypatch.setattr(files_module, "_FILES_PER_CHILD", 1)
    monkeypatch.setattr(files_module, "cores", lambda: 2)


@pytest.mark.parametrize("binding", BINDINGS.values(), ids=BINDINGS)
def test_they_change_no_answer_wherever_they_are_deployed(binding, monkeypatch):
    rng, taken, take = random.Random(0), [], PreparedEntities.take
    files = {f"web/{number}.yaml": document(rng) for number in range(60)} | {"web/web.yaml": on_pool("web")}
    tree = MemoryTree(files | CLUSTERS | binding)
    _, expected = state(Evaluator(), tree)
    monkeypatch.setattr(PreparedEntities, "take", lambda *given: taken.append(take(*given)) or taken[-1])
    assert state(Evaluator(parallel=True), tree)[1] == expected
    assert any(taken)


def test_one_that_cannot_be_built_is_still_a_gap(monkeypatch):
    monkeypatch.setattr(Workload, "__init__", lambda *_: 1 / 0)
    _, evaluation = evaluated({"web.yaml": on_pool("web")}, Evaluator(parallel=True))
    assert ["ZeroDivisionError" in gap.reason for gap in evaluation.coverage.gaps] == [True]
