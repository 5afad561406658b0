"""Generated requests, valid and not: none may end in a 5xx, and every reply must be as the document says."""

import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings, strategies
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from zonewarden.api.app import create_app

TOKEN = "token"
CHECKS = [not_a_server_error, status_code_conformance, content_type_conformance, response_schema_conformance]
AUTHORIZED = {"Authorization": f"Bearer {TOKEN}"}


@pytest.fixture(scope="module")
def document(organisation):
    return schemathesis.openapi.from_asgi("/openapi.json", create_app(organisation.database, TOKEN), headers=AUTHORIZED)


@pytest.mark.parametrize("path", create_app(None).openapi()["paths"])
@settings(max_examples=25, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck))
@given(data=strategies.data())
def test_generated_requests(document, path, data):
    operation = document[path]["GET"]
    modes = GenerationMode if operation.query else [GenerationMode.POSITIVE]
    case = data.draw(strategies.one_of([operation.as_strategy(mode) for mode in modes]))
    case.call_and_validate(headers=AUTHORIZED, checks=CHECKS)


def test_real_answers_are_as_documented(document, client):
    day = client.get("/api/v1/reports").json()["items"][0]["date"]
    for path, parts in {
        "/api/v1/violations": {"query": {"state": "all"}},
        "/api/v1/commits": {"query": {"repo": "shop"}},
        "/api/v1/outage": {"query": {"zone": "us-central1-a"}},
        "/api/v1/reports/{date}": {"path_parameters": {"date": day}},
    }.items():
        assert (
            document[path]["GET"].Case(**parts).call_and_validate(headers=AUTHORIZED, checks=CHECKS).status_code == 200
        )
