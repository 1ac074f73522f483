"""Requests that schemathesis derives from the OpenAPI document, valid and not, sent to a server on loopback."""

from pathlib import Path

import pytest
import requests
import schemathesis
from hypothesis import given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from tests.fuzz.effort import EFFORT
from tests.support.plain_client import Api, clip
from tests.support.shared_server import KEY, server_url

pytestmark = pytest.mark.xdist_group("http-fuzz")

SCHEMA = schemathesis.openapi.from_path(Path(__file__).parents[2] / "proto" / "openapi.json")
OPERATIONS = {found.ok().label: found.ok() for found in SCHEMA.get_all_operations()}
CHECKS = [not_a_server_error, status_code_conformance, content_type_conformance, response_schema_conformance]


@pytest.fixture(scope="module")
def api():
    with Api(server_url(), KEY) as client:
        yield client


@pytest.fixture(scope="module")
def http():
    with requests.Session() as session:
        session.trust_env = False
        yield session


@pytest.mark.parametrize("label", OPERATIONS)
def test_no_request_is_a_server_error_or_gets_an_undocumented_answer(api, http, label):
    operation, session = OPERATIONS[label], api.create()
    api.post(f"{session['path']}/frames", content=clip()[0]).raise_for_status()

    @settings(max_examples=(40 if operation.body else 8) * EFFORT)
    @given(st.one_of(operation.as_strategy(mode) for mode in GenerationMode), st.integers(0, 5))
    def send(case, luck):
        if luck and "session_id" in (case.path_parameters or ()):
            case.path_parameters["session_id"] = session["id"]
        # The last word on who is asking, in place of any generated one.
        headers = {"Authorization": f"Bearer {KEY}"} if luck != 1 else {}
        response = case.call(base_url=server_url(), session=http, headers=headers, timeout=120, allow_redirects=False)
        case.validate_response(response, checks=CHECKS)
        if response.status_code == 201:
            path = response.headers["location"][0]
            assert api.post(f"{path}/frames", content=clip()[0]).status_code < 500
            api.delete(path).raise_for_status()

    send()
    assert api.post(f"{session['path']}/frames", content=clip()[1]).status_code < 500
    api.delete(session["path"])
