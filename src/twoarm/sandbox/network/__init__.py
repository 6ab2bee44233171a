"""The one way out of a closed network: an HTTP proxy that decides by host name, and never opens TLS."""

import base64
import ipaddress
import os
import re
import select
import socket
import ssl
import threading
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from twoarm.core.network import Address
from twoarm.sandbox.network import upstream

if TYPE_CHECKING:
    import httpx2

PORT = 28128
# These name the sandbox's own loopback, where tests start their servers.
_LOOPBACK = ("localhost", "127.0.0.1")
_HOST = re.compile(r"[a-z0-9_.:-]{1,253}")
_MAX_HOSTS = 50
_MAX_HEAD_BYTES = 1 << 16
_HOP_HEADERS = (b"connection:", b"proxy-connection:", b"proxy-authorization:", b"keep-alive:")


class Proxy:
    """Serves one command. `refused` counts its connections by host, and `passed` those that were allowed.

    Each of `forwarded` stands at its own port of the sandbox's loopback.
    """

    def __init__(self, allowed: Iterable[str], forwarded: Iterable[Address] = ()) -> None:
        self._allowed = [*map(Address.of, allowed), *(forwarded := list(forwarded))]
        # A proxy of the user's that cannot be used is an error now, before anything is spent.
        for each in self._allowed:
            _outer_proxy("http" if each.port == 80 else "https", each._replace(host=each.host.replace("*", "any")))
        # A server on this machine's loopback stands at the same port inside, since clients use no proxy for it.
        local = [*(each for each in self._allowed if each.host in _LOOPBACK), *forwarded]
        self._local = {each.port: each for each in local if each.port}
        self.ports = [PORT, *self._local]
        self.refused: Counter[str] = Counter()
        self.passed = 0
        self.has_forwarder = False
        self._lock = threading.Lock()
        self._open: set[socket.socket] | None = set()

    @property
    def variables(self) -> dict[str, str]:
        proxies = dict.fromkeys(("http_proxy", "https_proxy", "all_proxy"), f"http://127.0.0.1:{PORT}")
        lower = proxies | {"no_proxy": ",".join(_LOOPBACK)}
        return lower | {name.upper(): value for name, value in lower.items()} | {"NODE_USE_ENV_PROXY": "1"}

    def receive_at(self, path: str) -> None:
        """Wait at this Unix socket for the listening sockets that the port forwarder opens in the sandbox."""
        folder = os.open(os.path.dirname(path), os.O_PATH)
        try:
            meeting = socket.socket(socket.AF_UNIX)
            # A socket's path may have about 100 bytes, and TMPDIR may have more.
            meeting.bind(f"/proc/self/fd/{folder}/{os.path.basename(path)}")
        finally:
            os.close(folder)
        meeting.listen()
        self._in_thread(self._receive, meeting)

    def close(self) -> None:
        with self._lock:
            for each in self._open or ():
                _shut(each, socket.SHUT_RDWR)
            self._open = None

    def _in_thread(self, work: Callable[[socket.socket], None], connection: socket.socket) -> None:
        threading.Thread(target=self._use, args=(work, connection), daemon=True).start()

    def _use(self, work: Callable[[socket.socket], None], connection: socket.socket) -> None:
        """Do the work and close the socket. `close` ends the work."""
        with connection:
            with self._lock:
                if (connections := self._open) is None:
                    return
                connections.add(connection)
            with suppress(OSError, ValueError):
                work(connection)
            with self._lock:
                connections.remove(connection)

    def _receive(self, meeting: socket.socket) -> None:
        with meeting.accept()[0] as forwarder:
            for descriptor in socket.recv_fds(forwarder, 1, len(self.ports))[1]:
                self._in_thread(self._accept, socket.socket(fileno=descriptor))
            # The forwarder waits for this connection to close.
            self.has_forwarder = True

    def _accept(self, listener: socket.socket) -> None:
        local = self._local.get(listener.getsockname()[1])
        while True:
            client = listener.accept()[0]
            self._in_thread(
                (lambda connection: self._join(connection, local, None, b"")) if local else self._answer, client
            )

    def _answer(self, client: socket.socket) -> None:
        head, rest = _head(client)
        request, *headers = head.split(b"\r\n")
        method, target, version = request.decode("ascii").split(" ")
        wanted = Address.of(target)
        if not (_HOST.fullmatch(wanted.host) and wanted.port):
            client.sendall(_reply("400 Bad Request", "This is a proxy."))
        elif not any(each.covers(wanted) for each in self._allowed):
            self._refuse(client, wanted)
        elif method == "CONNECT":
            self._join(client, wanted, "https", rest)
        else:
            # One request a connection: the next might be meant for another host.
            kept = [header for header in headers if not header.lower().startswith(_HOP_HEADERS)]
            path = urlsplit(target)._replace(scheme="", netloc="").geturl() or "/"
            outer = _outer_proxy("http", wanted)
            first = [f"{method} {path} {version}".encode()]
            if outer and upstream.speaks_http(outer):
                first = [f"{method} {target} {version}".encode(), *_authorisation(outer)]
            self._join(client, wanted, "http", b"\r\n".join([*first, *kept, b"Connection: close", b"", rest]))

    def _refuse(self, client: socket.socket, wanted: Address) -> None:
        with self._lock:
            if wanted.host in self.refused or len(self.refused) < _MAX_HOSTS:
                self.refused[wanted.host] += 1
        client.sendall(_reply("403 Forbidden", f"The network is limited, and {wanted.host} is not allowed."))

    def _join(self, client: socket.socket, wanted: Address, scheme: str | None, first: bytes) -> None:
        outer = _outer_proxy(scheme, wanted) if scheme else None
        try:
            server = upstream.connect(outer, wanted) if outer else self._connect(wanted)
        except OSError:
            self.passed += 1
            way = " through this machine's proxy" if outer else ""
            client.sendall(_reply("502 Bad Gateway", f"{wanted.host} could not be reached{way}.") if scheme else b"")
            return
        if server is None:
            self._refuse(client, wanted)
            return
        self.passed += 1
        answer = b""
        if scheme == "https" and outer and upstream.speaks_http(outer):
            place = _place(wanted)
            opening = [f"CONNECT {place} HTTP/1.1".encode(), f"Host: {place}".encode(), *_authorisation(outer)]
            first = b"\r\n".join([*opening, b"", first])
        elif scheme == "https":
            answer = b"HTTP/1.1 200 Connection established\r\n\r\n"
        self._use(lambda server: _relay({client: answer, server: first}), server)

    def _connect(self, wanted: Address) -> socket.socket | None:
        """Connect, unless a name under a wildcard, which anyone may own, leads back to this machine."""
        addresses = [str(each[4][0]) for each in socket.getaddrinfo(wanted.host, wanted.port, type=socket.SOCK_STREAM)]
        if all(each.host != wanted.host for each in self._allowed) and any(map(_is_near, addresses)):
            return None
        for address in addresses:
            with suppress(OSError):
                return socket.create_connection((address, wanted.port or 0), upstream.CONNECT_TIMEOUT_S)
        raise ConnectionError


def _is_near(text: str) -> bool:
    address = ipaddress.ip_address(text)
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_link_local or address.is_unspecified


def _place(address: Address) -> str:
    host = f"[{address.host}]" if ":" in address.host else address.host
    return f"{host}:{address.port}" if address.port else host


def _outer_proxy(scheme: str, wanted: Address) -> "httpx2.Proxy | None":
    return upstream.proxy_for(f"{scheme}://{_place(wanted)}")


def _authorisation(outer: "httpx2.Proxy") -> list[bytes]:
    return [b"Proxy-Authorization: Basic " + base64.b64encode(b":".join(outer.raw_auth))] if outer.raw_auth else []


def _head(client: socket.socket) -> tuple[bytes, bytes]:
    received = b""
    while b"\r\n\r\n" not in received:
        if len(received) > _MAX_HEAD_BYTES or not (chunk := client.recv(1 << 14)):
            raise ConnectionError
        received += chunk
    head, _, rest = received.partition(b"\r\n\r\n")
    return head, rest


def _reply(status: str, text: str) -> bytes:
    return f"HTTP/1.1 {status}\r\nContent-Length: {len(text) + 1}\r\nConnection: close\r\n\r\n{text}\n".encode()


def _relay(unsent: dict[socket.socket, bytes]) -> None:
    """Carry bytes both ways between two sockets, each being sent its own first. A TLS socket allows only one thread."""
    one, other = unsent
    sources = {one: other, other: one}
    for each in unsent:
        each.setblocking(False)
        each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    while sources:
        awaited = Counter[socket.socket]()
        for target, source in list(sources.items()):
            try:
                if not (chunk := unsent[target] or source.recv(1 << 16)):
                    raise ConnectionError
                unsent[target] = chunk
                unsent[target] = chunk[target.send(chunk) :]
            except (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError):
                awaited[target if unsent[target] else source] |= select.POLLOUT if unsent[target] else select.POLLIN
            except OSError:
                del sources[target]
                _shut(target, socket.SHUT_WR)
        if awaited and sum(events.bit_count() for events in awaited.values()) == len(sources):
            poll = select.poll()
            for each, events in awaited.items():
                poll.register(each, events)
            poll.poll()


def _shut(connection: socket.socket, how: int) -> None:
    # A TLS socket's own `shutdown` would go on in clear.
    with suppress(OSError):
        socket.socket.shutdown(connection, how)
