import json
import socket
import struct

import msgspec
import pytest
from websockets.exceptions import InvalidStatus

from keepsight_cluster.calls import Describe, Hello
from tests.support.plain_client import Api, Socket, clip, refusal
from tests.support.server import Node, Server

ALICE, BOB, OPERATOR = "alice-secret-key", "bob-secret-key", "operator-secret-key"


@pytest.fixture(scope="module")
def keyed():
    keys = {"KEEPSIGHT_API_KEYS": f"{ALICE}, {BOB}", "KEEPSIGHT_OPERATOR_KEYS": OPERATOR}
    limits = "--max-sessions", "3", "--max-sessions-per-key", "2"
    with Server("--log-level", "debug", "--allowed-origins", "https://app.example", *limits, env=keys) as running:
        yield running


@pytest.fixture
def session(keyed):
    yield Api(keyed.url, ALICE).create()
    operator = Api(keyed.url, OPERATOR)
    for listed in operator.get("/v1/sessions").json()["sessions"]:
        operator.delete(f"/v1/sessions/{listed['id']}")


def handshake_refusal(url, secret=None, **options):
    with pytest.raises(InvalidStatus) as refused:
        Socket(url, secret, **options)
    return refused.value.response.status_code, json.loads(refused.value.response.body)["code"]


def test_each_credential_opens_only_its_own(keyed, session):
    path, stranger = session["path"], Api(keyed.url, BOB).create()["token"]
    requests = [("GET", path), ("POST", f"{path}/frames"), ("GET", "/v1/sessions"), ("GET", "/metrics")]
    expected = {
        None: [401, 401, 401, 401],
        "wrong": [401, 401, 401, 401],
        BOB: [404, 404, 200, 403],
        stranger: [404, 404, 401, 401],
        session["viewer_token"]: [200, 403, 401, 401],
        session["token"]: [200, 200, 401, 401],
        ALICE: [200, 200, 200, 403],
        OPERATOR: [200, 200, 200, 200],
    }
    for secret, statuses in expected.items():
        with Api(keyed.url, secret) as api:
            answers = [api.request(m, url, content=clip()[0] if m == "POST" else None) for m, url in requests]
        assert [answer.status_code for answer in answers] == statuses, secret
    listed = {key: len(Api(keyed.url, key).get("/v1/sessions").json()["sessions"]) for key in (ALICE, OPERATOR)}
    assert listed == {ALICE: 1, OPERATOR: 2}
    assert not [secret for secret in expected if secret and secret in keyed.log()]


def test_sockets_take_a_header_or_a_subprotocol_and_never_a_query(keyed, session):
    url, token = keyed.ws_url + session["stream_url"], session["token"]
    assert handshake_refusal(f"{url}?token={token}") == (401, "unauthorized")
    assert handshake_refusal(url, session["viewer_token"]) == (403, "forbidden")
    assert handshake_refusal(url, BOB) == (404, "unknown_session")
    assert handshake_refusal(f"{url}?resume_from=-1", token) == (422, "invalid_request")
    with Socket(url, None, subprotocols=["keepsight.v1", f"bearer.{token}"]) as browser:
        assert browser.raw.subprotocol == "keepsight.v1"
    assert token not in keyed.log()


def test_a_key_s_quota_and_the_server_s_capacity_refuse_at_creation(keyed, session):
    alice, bob = Api(keyed.url, ALICE), Api(keyed.url, BOB)
    alice.create()
    assert refusal(alice.post("/v1/sessions")) == (429, "quota_exceeded")
    bob.create()
    extra = bob.post("/v1/sessions")
    assert (refusal(extra), extra.headers["Retry-After"]) == ((503, "at_capacity"), "1")
    alice.delete(session["path"])
    bob.create()


def test_only_named_origins_are_let_read(keyed):
    for origin, allowed in (("https://app.example", "https://app.example"), ("https://other.example", None)):
        answer = Api(keyed.url, ALICE).get("/v1/sessions", headers={"Origin": origin})
        assert answer.headers.get("Access-Control-Allow-Origin") == allowed


def test_a_server_without_keys_refuses_other_sites(server, api):
    session = api.create()
    for origin in ("https://other.example", "null", "http://localhost:1"):
        assert refusal(api.post("/v1/sessions", headers={"Origin": origin})) == (403, "forbidden_origin")
        url = server.ws_url + session["stream_url"]
        assert handshake_refusal(url, session["token"], origin=origin) == (403, "forbidden_origin")
    for host in ("other.example", "127.0.0.1.other.example:80"):
        assert refusal(api.get("/v1/sessions", headers={"Host": host})) == (403, "forbidden_host")
    assert api.post("/v1/sessions", headers={"Origin": server.url}).status_code == 201
    assert api.get("/healthz", headers={"Host": "[::1]:8000"}).status_code == 200
    assert refusal(Api(server.url, session["viewer_token"]).delete(session["path"])) == (403, "forbidden")


def test_a_worker_answers_only_its_gateway(keyed):
    [worker] = Api(keyed.url, OPERATOR).get("/v1/workers").json()
    host, port = worker["address"].split(":")

    def answer_to(*messages):
        with socket.create_connection((host, int(port)), 30) as link:
            link.sendall(b"".join(struct.pack("<II", len(m), 0) + m for m in map(msgspec.msgpack.encode, messages)))
            return link.makefile("rb").read()

    assert answer_to(Describe()) == b""
    guess = answer_to(Hello(worker["id"], "guess"), Describe())
    assert b"wrong_secret" in guess
    assert b"cost_ms" not in guess
    statuses = [Api(f"http://{worker['address']}", key).get("/metrics").status_code for key in (None, ALICE, OPERATOR)]
    assert statuses == [401, 401, 200]


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (("serve", "--host", "0.0.0.0"), "KEEPSIGHT_API_KEYS"),
        (("worker", "--redis", "redis://127.0.0.1:1", "--host", "0.0.0.0"), "KEEPSIGHT_CLUSTER_SECRET"),
        (("gateway", "--redis", "http://:hunter2@127.0.0.1:1"), "A Redis URL is"),
    ],
)
def test_unsafe_or_mistaken_settings_stop_it_with_advice(arguments, advice):
    node = Node(*arguments).start()
    try:
        assert node.process.wait(60) == 1
    finally:
        node.kill()
    assert advice in node.log()
    assert "hunter2" not in node.log()
    assert "Traceback" not in node.log()
