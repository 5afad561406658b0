"""What a workload leaves out, to save time or memory, is what it has no use for."""

import weakref
from itertools import combinations, product

from tests.rules.support import deployment
from zonewarden.catalog.catalog import shipped_catalog
from zonewarden.model import labels, terms
from zonewarden.model.adapters.kinds import entities_of
from zonewarden.model.entity import DeployedObject
from zonewarden.model.requests import NO_REQUEST, may_request_extended, total_request
from zonewarden.parse.node import MISSING
from zonewarden.parse.yaml.parser import read_documents
from zonewarden.render.files import read_alone

AMOUNTS = ["null", "$X", "[a/b]", "{cpu: 1}", "{nvidia.com/gpu: 1}", "{google.com/tpu: $N}", "{$NAME: 1}"]
CONTAINERS = [
    *("$CONTAINER", "{name: a}", "{resources: $RESOURCES}", "[]"),
    *(f"{{resources: {{requests: {one}, limits: {other}}}}}" for one, other in product(AMOUNTS, AMOUNTS)),
]


def parsed(text):
    return read_documents("a.yaml", text.encode())[0]


def test_only_containers_without_accelerators_are_passed_over():
    passed_over = [container for container in map(parsed, CONTAINERS) if not may_request_extended([container])]
    assert len(passed_over) > 10
    for one, resource, is_partial in product(passed_over, (labels.GPU_RESOURCE, labels.TPU_RESOURCE), (False, True)):
        assert total_request([one], [one], resource, is_partial) == NO_REQUEST


def test_a_term_that_names_no_hardware_has_the_spec_that_the_long_way_gives(monkeypatch):
    selectors = [
        parsed(f"{{{one}: {value}, {other}: b}}")
        for (one, other), value in product(combinations(terms._NOT_HARDWARE_LABELS, 2), ("a", "$X", "null"))
    ]

    def specs():
        return [vars(spec) for one in selectors for term in terms.read_terms("", one, MISSING) for spec in term.specs]

    short = specs()
    monkeypatch.setattr(terms, "_NOT_HARDWARE_LABELS", set())
    assert specs() == short


def test_a_workload_is_freed_without_the_collector():
    unit = read_alone("web.yaml", deployment().encode(), False).unit
    (workload,) = entities_of(DeployedObject(unit.objects[0], unit, None), shipped_catalog())
    assert list(workload.siblings) == [workload]
    left = weakref.ref(workload)
    del workload
    assert left() is None
