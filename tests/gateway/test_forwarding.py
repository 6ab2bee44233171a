"""What is forwarded, where to, and with which key."""

import http.client
import json
import socket
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from urllib.parse import urlsplit

import httpx2
import pytest
from gateway.provider import COST, KEY, MODEL, Provider, failure, sse, stream, whole

from twoarm.gateway import server
from twoarm.harnesses.protocol import Ending
from twoarm.sandbox.base import Unavailable

BODY = json.dumps({"model": MODEL}).encode()


def raw(client, method, target, body=BODY, **headers):
    """With the target exactly as it is given."""
    with closing(http.client.HTTPConnection(urlsplit(client.url).netloc)) as connection:
        connection.request(method, target, body, {"x-api-key": client.key} | headers)
        return connection.getresponse().status


def test_the_agent_has_no_real_key_and_the_provider_gets_it_where_the_agent_put_its_own(provider, session):
    token, team = "dummy-real-token-9876543210", "dummy-team-secret"
    given = {"ANTHROPIC_API_KEY": f"{KEY}\n", "ANTHROPIC_AUTH_TOKEN": token, "COPY": KEY, "HEADERS": f"X-Team: {team}"}
    client = session(environment=given)
    assert not any(secret in str(client.environment) for secret in (KEY, token, team))
    assert client.environment["COPY"] == client.key
    del client.http.headers["x-api-key"]
    client.ask(headers={"x-api-key": client.key, "anthropic-beta": client.key})
    client.ask(headers={"authorization": f"Bearer {client.environment['ANTHROPIC_AUTH_TOKEN']}"})
    client.ask(f"/v1/messages?alt=sse&key={client.key}")
    first, second, third = provider.requests
    assert (first.headers["x-api-key"], first.headers["anthropic-beta"]) == (KEY, client.key)
    assert (second.headers["authorization"], second.headers["x-team"]) == (f"Bearer {token}", team)
    assert (third.headers["x-goog-api-key"], third.path) == (KEY, "/v1/messages?alt=sse")


def test_a_login_in_the_base_url_stays_with_the_gateway(provider, session):
    (client := session(provider.url.replace("//", "//user:password@"))).ask()
    assert provider.requests[0].headers["authorization"] == "Basic dXNlcjpwYXNzd29yZA=="
    assert "password" not in str(client.environment) + provider.requests[0].headers["host"]


def test_the_key_is_replaced_inside_other_variables_too(session):
    client = session(environment={"ANTHROPIC_API_KEY": KEY, "AUTH": f"Bearer {KEY}"})
    assert client.environment["AUTH"] == f"Bearer {client.key}" != f"Bearer {KEY}"


@pytest.mark.parametrize(
    ("part", "status"),
    [
        ({"type": "input_file", "file_url": "https://example.org/fix.patch"}, 400),
        ({"type": "document", "source": {"type": "url", "url": "https://example.org/fix.patch"}}, 400),
        ({"fileData": {"fileUri": "https://example.org/fix.patch"}}, 400),
        ({"type": "text", "text": '{"file_url": "https://example.org", "source": {"type": "url"}}'}, 200),
    ],
)
def test_a_file_that_the_provider_would_fetch_needs_an_open_network(session, part, status):
    assert session().ask(messages=[{"role": "user", "content": [part]}]).status_code == status


def test_a_server_that_needs_no_key_gets_none(provider, session):
    assert session(environment={}).ask().status_code == 200
    assert "x-api-key" not in provider.requests[0].headers


def test_only_its_own_key_opens_a_sessions_gateway_and_only_while_it_lasts(provider, session):
    ended, client = session(), session()
    ended.ends()
    assert [client.ask(headers={"x-api-key": key}).status_code for key in ("", KEY, ended.key)] == [401] * 3
    with pytest.raises(httpx2.ConnectError):
        httpx2.post(f"{ended.url}/v1/messages", headers={"x-api-key": ended.key}, trust_env=False)
    report = client.ends()
    assert (provider.requests, client.meter.refused, report.ending) == ([], {"wrong_key": 3}, Ending.VOID)
    assert "refused: wrong_key" in report.detail


@pytest.mark.parametrize(
    "answer",
    [
        failure(401, f"Incorrect key: {KEY}"),
        whole({"error": {"message": KEY}}, **{"X-Key": KEY}),
        stream(sse([{"type": "error", "error": {"message": KEY}}])),
    ],
)
def test_a_key_that_the_provider_quotes_is_masked(provider, session, answer):
    provider.answers = [answer]
    response = (client := session()).ask()
    assert "[masked]" in response.text and KEY not in f"{response.text} {response.headers.raw} {client.ends()}"


def test_token_counts_and_model_lists_pass_free(provider, session):
    provider.answers = [whole({"input_tokens": 5, "usage": {"input_tokens": 5, "output_tokens": 5}})]
    client = session()
    counts = ["/v1/messages/count_tokens", "/v1/responses/input_tokens", "/v1beta/models/house:countTokens"]
    responses = [*(client.ask(path, model="house") for path in counts), client.http.get("/v1/models")]
    assert [each.json()["input_tokens"] for each in responses] == [5] * 4
    assert client.ends().usage.cost_microusd == 0


def test_no_path_or_host_leads_anywhere_else(provider, session):
    with closing(Provider()) as other:
        client, host = session(f"{provider.url}/team/"), urlsplit(other.url).netloc
        targets = [
            *("/v1/messages", "/team/v1/files", "/team/v1/messages/batches", "/team/v1/embeddings", "/teams/messages"),
            *("/team/../v1/messages", "/team/%2e%2e/v1/messages", "/team/models/..:generateContent", "/team/messages/"),
            *(f"//{host}/team/v1/messages", f"/team@{host}/v1/messages", f"@{host}/team/v1/messages"),
        ]
        assert {raw(client, "POST", target) for target in targets} <= {400, 404}
        assert {raw(client, method, "/team/v1/messages") for method in ("GET", "DELETE")} == {404}
        assert raw(client, "CONNECT", host) in (400, 404)
        assert provider.requests == [] and set(client.meter.refused) == {"other_path"}
        assert raw(client, "POST", "/team/v1/messages", Host=host, **{"X-Forwarded-Host": host}) == 200
        assert host not in str(provider.requests[0].headers)
        raw(client, "POST", f"{other.url}/team/v1/messages")
        provider.answers = [whole({}, 307, Location=f"{other.url}/v1/messages")]
        response = client.ask("/v1/messages")
        assert (response.status_code, "location" in response.headers, other.requests) == (502, False, [])


@pytest.mark.parametrize(
    "asked",
    [
        {"tools": [{"name": "bash"}, {"type": "web_search_20250305", "name": "web_search"}]},
        {"tools": [{"type": "web_fetch_20250910"}]},
        {"tools": [{"type": "mcp", "server_url": "https://example.test"}]},
        {"tools": [{"googleSearch": {}}]},
        {"tools": {"url_context": {}}},
        {"web_search_options": {}},
        {"mcp_servers": [{}]},
    ],
)
def test_a_tool_that_searches_at_the_provider_needs_an_open_network(provider, session, asked):
    closed, own_tool = session(), {"tools": [{"type": "function", "name": "web_search"}]}
    assert (closed.ask(**own_tool).status_code, closed.ask(**asked).status_code) == (200, 400)
    assert (len(provider.requests), closed.meter.refused) == (1, {"provider_tool": 1})
    assert "search or fetch" in closed.ends().warnings[0]
    assert session(open_network=True).ask(**asked).status_code == 200


def test_a_request_that_cannot_be_read_is_refused_but_half_a_surrogate_pair_is_no_cause(provider, session):
    client = session()
    bodies = [b"", b"[]", b"{", b"\xff", b"{}", b'{"model": 7}', b'{"model": "two words"}', b'{"a":' * 10**5]
    assert {raw(client, "POST", "/v1/messages", body) for body in bodies} == {400}
    assert client.meter.refused == {"unreadable": len(bodies)}
    cut = json.dumps({"model": MODEL, "tools": [{"description": "\ud83d"}], "system": "\ud83d"}).encode()
    assert client.http.post("/v1/messages", content=iter([cut[:9], cut[9:]])).status_code == 200
    assert [request.body for request in provider.requests] == [cut]


def test_a_body_past_the_limit_is_the_agents_own_failure(provider, session):
    (client := session()).ask()
    assert client.http.post("/v1/messages", content=b" " * (server.MAX_REQUEST_BYTES + 1)).status_code == 413
    report = client.ends(1)
    assert (report.ending, report.usage.cost_microusd, len(provider.requests)) == (Ending.FAILED, COST, 1)
    assert "too long" in report.detail


def test_the_users_proxy_is_used_for_the_provider_and_not_for_the_gateway(provider, session, monkeypatch):
    monkeypatch.setenv("http_proxy", provider.url)
    monkeypatch.setenv("no_proxy", "")
    client = session("http://model.invalid", environment={"ANTHROPIC_API_KEY": KEY, "NO_PROXY": "own.test"})
    assert (client.ask().status_code, provider.requests[0].path) == (200, "http://model.invalid/v1/messages")
    assert client.environment["no_proxy"] == client.environment["NO_PROXY"] == "own.test,127.0.0.1"
    monkeypatch.setenv("http_proxy", "ftp://user:password@127.0.0.1:1")
    with pytest.raises(Unavailable, match=r"proxy for model\.invalid cannot be used"):
        session("http://model.invalid")


def test_a_socks_proxy_is_asked_for_the_provider_and_its_refusal_is_free(session, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(1) as thread:
        monkeypatch.setenv("https_proxy", f"socks5://127.0.0.1:{listener.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "")
        asked = thread.submit((client := session("https://model.invalid")).ask)
        with listener.accept()[0] as connection:
            connection.recv(99)
            connection.sendall(b"\x05\x00")
            assert b"model.invalid" in connection.recv(99)
            connection.sendall(b"\x05\x02\x00\x01" + bytes(6))
    assert (asked.result().status_code, client.ends().usage.cost_microusd) == (502, 0)


@pytest.mark.parametrize("url", ["localhost:8080", "file:///etc", "http://", "http://host:port"])
def test_a_base_url_that_is_none(session, url):
    with pytest.raises(Unavailable, match="base URL"):
        session(url)


@pytest.mark.parametrize(("variable", "status"), [("NODE_EXTRA_CA_CERTS", 200), ("OTHER", 502)])
def test_the_key_goes_only_to_a_certificate_that_the_user_trusts(session, tmp_path, monkeypatch, variable, status):
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -keyout key -out cert"
    subprocess.run([*make.split(), "-addext", "subjectAltName=IP:127.0.0.1"], cwd=tmp_path, check=True)
    (context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(tmp_path / "cert", tmp_path / "key")
    monkeypatch.setenv(variable, str(tmp_path / "cert"))
    monkeypatch.setattr(server, "_trusted", server._trusted.__wrapped__)
    with closing(Provider(context)) as secure:
        client = session(secure.url.replace("http", "https"))
        assert (client.ask().status_code, len(secure.requests)) == (status, status == 200)
    assert client.ends().usage.cost_microusd == COST * (status == 200)
