"""One session's gateway: a server on loopback that swaps the key, forwards to one place, and meters the answers."""

import asyncio
import base64
import json
import os
import secrets
import socket
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from concurrent.futures import Future
from contextlib import aclosing, suppress
from dataclasses import replace
from functools import cache
from typing import Any
from urllib.parse import parse_qsl, urlencode

import httpx2
import uvicorn

from twoarm.gateway import GatewaySpec, Metered, Status, formats
from twoarm.gateway.formats import Answer, Asked
from twoarm.gateway.meter import BYTES_A_TOKEN, Meter
from twoarm.harnesses import endings
from twoarm.harnesses.protocol import Report, Session
from twoarm.harnesses.shapes import parse
from twoarm.sandbox.base import Unavailable
from twoarm.sandbox.network.upstream import CONNECT_TIMEOUT_S, UnusableProxy, proxy_for

MAX_AT_ONCE = 16  # Further requests wait their turn, and are then held to the cap.
MAX_REQUEST_BYTES = 32 << 20
MAX_EVENT_BYTES = 16 << 20
MAX_ANSWER_BYTES = 64 << 20
SILENCE_TIMEOUT_S = 600

_TOKENS_AN_EVENT = 4
_KEY_HEADERS = ("authorization", "x-api-key", "x-goog-api-key", "api-key")
_HOP_HEADERS = {
    *("host", "connection", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade", "expect", "forwarded"),
    *("content-length", "content-encoding", "accept-encoding", "proxy-authorization", "proxy-connection", "alt-svc"),
    *("x-forwarded-host", "x-http-method-override", "x-original-url", "x-rewrite-url"),
}
# Agents trust these files too, so a provider that they could reach stays within reach.
_MORE_CERTIFICATES = ("NODE_EXTRA_CA_CERTS", "CODEX_CA_CERTIFICATE", "REQUESTS_CA_BUNDLE")
# After these the provider has not had the request, and so has charged nothing.
_NOT_SENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError, httpx2.LocalProtocolError)
_BROKEN = (httpx2.HTTPError, OSError)
_NO_ANSWER = 502, "The provider could not be reached, or gave no usable answer."
# Each refusal's status and message, by its name in a record. No agent retries a 400 for long.
_REFUSALS = {
    "wrong_key": (401, "This key is not this session's."),
    "other_path": (404, "Only requests that can be priced are forwarded."),
    "too_large": (413, f"A request may have {MAX_REQUEST_BYTES >> 20} MB at most (request_too_large)."),
    "unreadable": (400, "The request is not JSON that names a model."),
    "provider_tool": (400, "The network is limited, so no tool may search or fetch at the provider."),
    "unpriced_model": (400, "A model that this session asked for has no price."),
    "cap": (400, "This session has reached its cap."),
}
_Message = dict[str, Any]
_Send = Callable[[_Message], Awaitable[None]]
_Receive = Callable[[], Awaitable[_Message]]


class _Refused(Exception):
    """A request that is not forwarded. Its argument is a key of `_REFUSALS`."""


class Gateway:
    """It listens from the start, and answers while `serve` runs. Other threads may call only `status` and `end`."""

    def __init__(self, spec: GatewaySpec) -> None:
        route, given = spec.route, spec.session.environment
        self.meter, self._open_network, self._sought = Meter(spec), spec.session.open_network, spec.sought
        self._upstream, self._transport = _upstream(route.url)
        self._base = self._upstream.raw_path.decode().partition("?")[0].rstrip("/")
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.port: int = self._listener.getsockname()[1]

        # Each key has its own stand-in, so that the agent chooses among them as it would among the real ones.
        names = [name for name in route.key_variables if given.get(name)] or route.key_variables[:1]
        stand_ins = {name: f"twoarm-{secrets.token_hex(20)}" for name in names}
        self._keys = {stand_in: given.get(name, "").strip() for name, stand_in in stand_ins.items()}
        lines = (line.partition(":") for line in given.get(route.headers_variable, "").splitlines())
        self._headers = {name.strip().lower(): value.strip() for name, colon, value in lines if colon}
        if self._upstream.userinfo:
            login = base64.b64encode(f"{self._upstream.username}:{self._upstream.password}".encode())
            self._headers.setdefault("authorization", f"Basic {login.decode()}")
        self.session = self._as_the_agent_has_it(spec, stand_ins)

        self._first_request: bytes | None = None
        self._ended: Future[float] = Future()
        self._turns, self._settled = asyncio.Semaphore(MAX_AT_ONCE), asyncio.Event()

    def _as_the_agent_has_it(self, spec: GatewaySpec, stand_ins: Mapping[str, str]) -> Session:
        """The session, with the gateway's URL, and with no real key under any name."""
        given, url = spec.session.environment, f"http://{spec.host}:{self.port}{self._base}"
        environment = dict(given)
        for stand_in, key in self._keys.items():
            # A short one, as for a local server, may well be part of a path.
            held = [name for name, value in given.items() if key and (key == value.strip() or len(key) >= 8)]
            environment |= {name: environment[name].replace(key, stand_in) for name in held}
        environment.pop(spec.route.headers_variable, None)
        environment |= {**stand_ins, **dict.fromkeys(spec.route.url_variables, url)}
        unproxied = ",".join(filter(None, [given.get("no_proxy") or given.get("NO_PROXY"), spec.host]))
        environment |= dict.fromkeys(("no_proxy", "NO_PROXY"), unproxied)
        return replace(spec.session, environment=environment, gateway_url=url)

    @property
    def status(self) -> Status:
        return Status(self.meter.requests > 0, self.meter.stopped or self._first_request is not None)

    def end(self, drain_s: float) -> None:
        """Make `serve` return, once it has read the answers that are under way, for so long at most."""
        self._ended.set_result(drain_s)

    def metered(self, own: Report, exit_code: int | None) -> Metered:
        report, refused = self.meter.report(own, exit_code), dict(sorted(self.meter.refused.items()))
        return Metered(report, self.status.used, refused, self.meter.unpriced_model, self._first_request)

    async def serve(self) -> None:
        server = uvicorn.Server(config := _config(self._handle))
        # `Server.serve` would take a fifth of a second to stop, and would not let answers be read to their end.
        server.lifespan = config.lifespan_class(config)
        async with self._transport:
            await server.startup([self._listener])
            drain_s = await asyncio.wrap_future(self._ended)
            server.servers[0].close()
            for connection in list(server.server_state.connections):
                connection.transport.abort()
            pending = set(server.server_state.tasks)
            while pending:
                pending, drain_s = (await asyncio.wait(pending, timeout=drain_s))[1], 1
                for task in pending:
                    task.cancel()

    async def _handle(self, scope: _Message, receive: _Receive, send: _Send) -> None:
        # Codex asks for a WebSocket first, and on this status at once does without.
        if (b"upgrade", b"websocket") in scope["headers"]:
            return await _reply_error(send, 426, "WebSockets are not forwarded.")
        number, self.meter.requests = self.meter.requests, self.meter.requests + 1
        try:
            method, path = scope["method"], scope["raw_path"].decode("latin-1")
            rest = path.removeprefix(self._base) if path.startswith(self._base) else ""
            if not (api := formats.api_at(method, rest)) and not formats.is_free(method, rest):
                raise _Refused("other_path")
            headers, query = self._with_real_key(scope)
            url = self._upstream.copy_with(raw_path=f"{path}?{query}".removesuffix("?").encode())
            async with self._turns:
                if (body := await _body(receive)) is None or self._ended.done():
                    return None
                if self._sought:
                    self._first_request = self._first_request or (body if self._sought in body else None)
                    return await _reply_error(send, 400, "Nothing is behind this gateway.")
                asked = self._admit(*api, body) if api else None
                while asked and not (self.meter.stopped or self._ended.done() or self.meter.admits(number, asked)):
                    self._settled.clear()
                    await self._settled.wait()
                if self._ended.done():
                    return None
                if self.meter.stopped:
                    raise _Refused("cap" if self.meter.at_cap else "unpriced_model")
                request = httpx2.Request(method, url, headers=headers, content=asked.body if asked else body)
                request.extensions["timeout"] = httpx2.Timeout(SILENCE_TIMEOUT_S, connect=CONNECT_TIMEOUT_S).as_dict()
                return await (self._forward(number, request, asked, send) if asked else self._pass(request, send))
        except _Refused as refusal:
            self.meter.refused[cause := refusal.args[0]] += 1
            if cause == "too_large":
                self.meter.note_ending(number, endings.TOO_LONG)
            return await _reply_error(send, *_REFUSALS[cause])

    def _with_real_key(self, scope: _Message) -> tuple[list[tuple[bytes, bytes]], str]:
        """The headers and query to forward. A key goes only where keys belong, lest an error about another quote it."""
        headers = [(name.decode(), value.decode("latin-1")) for name, value in scope["headers"]]
        query = parse_qsl(scope["query_string"].decode("latin-1"), keep_blank_values=True)
        headers += [("x-goog-api-key", value) for name, value in query if name == "key"]
        offered = {name: value.rpartition(" ") for name, value in headers if name in _KEY_HEADERS}
        if not (known := {name: parts for name, parts in offered.items() if parts[2] in self._keys}):
            raise _Refused("wrong_key")
        own = {
            name: "Bearer " * bool(scheme) + key
            for name, (scheme, _, given) in known.items()
            if (key := self._keys[given])
        }
        own |= self._headers | {"accept-encoding": "identity"}
        kept = [(name, value) for name, value in headers if name not in (*_HOP_HEADERS, *_KEY_HEADERS, *own)]
        query = [*self._upstream.params.multi_items(), *(each for each in query if each[0] != "key")]
        encoded = [(name.encode(), value.encode(errors="replace")) for name, value in (*kept, *own.items())]
        return encoded, urlencode(query)

    def _admit(self, api: type[Answer], model_in_path: str, body: bytes) -> Asked:
        if (asked := formats.read_request(api, model_in_path, body)) is None:
            raise _Refused("unreadable")
        if asked.has_provider_tool and not self._open_network:
            raise _Refused("provider_tool")
        self.meter.check_price(asked.model)
        return asked

    async def _pass(self, request: httpx2.Request, send: _Send) -> None:
        """Forward a request that costs nothing."""
        try:
            async with aclosing(await self._transport.handle_async_request(request)) as response:
                await self._return(response, self._masked(await _whole(response)), send)
        except _BROKEN:
            await _reply_error(send, *_NO_ANSWER)

    async def _forward(self, number: int, request: httpx2.Request, asked: Asked, send: _Send) -> None:
        """Forward a request that costs money. However that ends, it is settled before the agent has its end."""
        answer, streaming, whole = asked.api(), False, None
        try:
            async with aclosing(await self._transport.handle_async_request(request)) as response:
                if not response.is_success:
                    answer.error = endings.failed_request(response.status_code, "")
                    whole = await _whole(response)
                    answer.error = endings.failed_request(response.status_code, whole[:4000].decode(errors="replace"))
                elif streaming := "event-stream" in response.headers.get("content-type", ""):
                    await send({"type": "http.response.start", "status": 200, "headers": self._returned(response)})
                    async for lines in _whole_lines(response):
                        passed = b"".join(self._metered(number, asked, answer, line) for line in lines)
                        await send({"type": "http.response.body", "body": passed, "more_body": True})
                    whole = b""
                else:
                    for event in _events(whole := await _whole(response)):
                        answer.take(event)
                    answer.guessed_tokens = len(whole) // BYTES_A_TOKEN
        except _NOT_SENT:
            answer.error = endings.CONNECTION
        except _BROKEN:
            pass
        finally:
            self.meter.settle(number, asked, answer, outlived_session=self._ended.done())
            self._settled.set()
        if whole is not None and streaming:
            await send({"type": "http.response.body"})
        elif whole is not None:
            await self._return(response, self._masked(whole) if answer.error else whole, send)
        # A stream that is left unfinished is cut, as the provider's was.
        elif not streaming:
            await _reply_error(send, *_NO_ANSWER)

    async def _return(self, response: httpx2.Response, content: bytes, send: _Send) -> None:
        if response.is_redirect:
            return await _reply_error(send, *_NO_ANSWER)
        return await _reply(send, response.status_code, self._returned(response), content)

    def _metered(self, number: int, asked: Asked, answer: Answer, line: bytes) -> bytes:
        """Read one line of a stream, and return what the agent gets of it."""
        answer.guessed_tokens += _TOKENS_AN_EVENT * line.startswith(b"data:")
        wanted = line.startswith(b"data:") and not (answer.begun and formats.MERE_TEXT.match(line))
        if wanted and (event := parse(line[5:])) and answer.take(event):
            self.meter.book(number, asked, answer)
            # An agent that did not ask for this event may not survive its empty `choices`.
            if asked.adds_usage and not event.get("choices"):
                return b""
        return self._masked(line) if answer.error else line

    def _returned(self, response: httpx2.Response) -> list[tuple[bytes, bytes]]:
        headers, dropped = response.headers, {*_HOP_HEADERS, "set-cookie"}
        return [(name, self._masked(value)) for name, value in headers.raw if name.decode().lower() not in dropped]

    def _masked(self, content: bytes) -> bytes:
        """A provider's error may quote the key. The agent's own words cannot, so those are left alone."""
        tokens = (value.rpartition(" ")[2] for value in self._headers.values())
        for secret in (*self._keys.values(), *tokens):
            content = content.replace(os.fsencode(secret), b"[masked]") if len(secret) >= 8 else content
        return content


def _config(application: Callable[..., Awaitable[None]]) -> uvicorn.Config:
    config = uvicorn.Config(
        application,
        interface="asgi3",
        http="h11",
        ws="none",
        lifespan="off",
        workers=1,
        log_config=None,
        log_level="critical",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        date_header=False,
        limit_concurrency=500,
        timeout_keep_alive=3600,
    )
    config.load()
    return config


def _upstream(address: str) -> tuple[httpx2.URL, httpx2.AsyncHTTPTransport]:
    """The one place to which requests go, and the way there. Unlike a client, that knows no redirect or cookie."""
    try:
        if (url := httpx2.URL(address.strip())).scheme not in ("http", "https") or not url.host:
            raise ValueError
        proxy = proxy_for(str(url))
        if proxy and proxy.url.scheme == "https":
            proxy.ssl_context = _trusted()
        return url, httpx2.AsyncHTTPTransport(verify=_trusted(), proxy=proxy)
    except UnusableProxy as fault:
        raise Unavailable(str(fault)) from None
    except (ValueError, httpx2.InvalidURL):
        raise Unavailable("its provider's base URL is no http:// or https:// address") from None
    except OSError:
        raise Unavailable("the certificates that SSL_CERT_FILE names cannot be read") from None


@cache
def _trusted() -> ssl.SSLContext:
    context = httpx2.create_ssl_context()
    for path in filter(None, map(os.environ.get, _MORE_CERTIFICATES)):
        with suppress(OSError):
            context.load_verify_locations(path)
    return context


async def _body(receive: _Receive) -> bytes | None:
    """A request's whole body, or None if the agent hung up first."""
    body = bytearray()
    while (message := await receive())["type"] == "http.request":
        body += message["body"]
        if len(body) > MAX_REQUEST_BYTES:
            raise _Refused("too_large")
        if not message["more_body"]:
            return bytes(body)
    return None


async def _whole(response: httpx2.Response) -> bytes:
    content = bytearray()
    async for chunk in response.aiter_bytes():
        content += chunk
        if len(content) > MAX_EVENT_BYTES:
            raise httpx2.ReadError("The answer is too long.")
    return bytes(content)


async def _whole_lines(response: httpx2.Response) -> AsyncIterator[list[bytes]]:
    """The lines that each chunk completes. No agent can act on part of one."""
    pending, length = bytearray(), 0
    async for chunk in response.aiter_bytes():
        pending += chunk
        length += len(chunk)
        if len(pending) > MAX_EVENT_BYTES or length > MAX_ANSWER_BYTES:
            raise httpx2.ReadError("The answer is too long.")
        if b"\n" in chunk:
            yield bytes(pending[: (end := pending.rindex(b"\n") + 1)]).splitlines(keepends=True)
            del pending[:end]
    yield [bytes(pending)]


def _events(content: bytes) -> list[object]:
    """An answer that was not streamed. Gemini's may be a list of events."""
    with suppress(ValueError, RecursionError):
        return document if isinstance(document := json.loads(content), list) else [document]
    return []


async def _reply(send: _Send, status: int, headers: Iterable[tuple[bytes, bytes]], body: bytes) -> None:
    await send(
        {"type": "http.response.start", "status": status, "headers": [*headers, (b"content-length", b"%d" % len(body))]}
    )
    await send({"type": "http.response.body", "body": body})


async def _reply_error(send: _Send, status: int, message: str) -> None:
    """In a form that all four APIs' clients read."""
    error = {
        "type": "api_error" if status >= 500 else "invalid_request_error",
        "code": status,
        "message": f"twoarm: {message}",
    }
    await _reply(
        send, status, [(b"content-type", b"application/json")], json.dumps({"type": "error", "error": error}).encode()
    )
