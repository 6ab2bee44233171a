"""The user's own proxy: which one a URL needs, and a connection through it."""

import ipaddress
import socket
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

from twoarm.core.network import Address

if TYPE_CHECKING:
    import httpx2

CONNECT_TIMEOUT_S = 30


class UnusableProxy(ValueError):
    """Why the user's proxy cannot be used. It quotes no part of the URL, which may have a password."""


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def port_of(scheme: str, given: int | None) -> int:
    """A proxy's port. One that is not HTTP is SOCKS."""
    return given or {"http": 80, "https": 443}.get(scheme, 1080)


def proxy_for(url: str) -> "httpx2.Proxy | None":
    """The proxy that HTTPS_PROXY and its kin name for this URL, as httpx2 reads them. Loopback has none."""
    from urllib.request import getproxies

    if not (variables := getproxies()) or is_loopback(host := Address.of(url).host):
        return None
    # httpx2 knows a wildcard only before a domain, and `10.*` is as common.
    if any(fnmatchcase(host, each.strip().lower()) for each in variables.get("no", "").split(",") if "*" in each):
        return None
    # It is slow to import, and most machines have no proxy. It has no public call for this choice.
    import httpx2
    from httpx2._utils import URLPattern, get_environment_proxies

    try:
        wanted = httpx2.URL(url)
    except httpx2.InvalidURL:
        raise UnusableProxy(f"no proxy can be asked for {host}, which is no host's name") from None
    routes = {URLPattern(pattern): proxy for pattern, proxy in get_environment_proxies().items()}
    if (chosen := next((routes[each] for each in sorted(routes) if each.matches(wanted)), None)) is None:
        return None
    with suppress(ValueError, httpx2.InvalidURL):
        if (proxy := httpx2.Proxy(chosen)).url.host and (proxy.url.port or 0) < 1 << 16:
            return proxy
    raise UnusableProxy(
        f"this machine's proxy for {host} cannot be used. Set {wanted.scheme.upper()}_PROXY to an http://, https:// or "
        "socks5:// URL, or put the host in NO_PROXY"
    )


def speaks_http(proxy: "httpx2.Proxy") -> bool:
    return proxy.url.scheme in ("http", "https")


def connect(proxy: "httpx2.Proxy", wanted: Address) -> socket.socket:
    """Connect to a proxy that `speaks_http`, or through any other to `wanted`. Raises OSError."""
    import httpx2
    from python_socks import ProxyError, ProxyType
    from python_socks.sync import Proxy

    host, port = proxy.url.host, port_of(proxy.url.scheme, proxy.url.port)
    if not speaks_http(proxy):
        username, password = proxy.auth or (None, None)
        try:
            # The proxy resolves the name, as it does for httpx2.
            socks = Proxy(ProxyType.SOCKS5, host, port, username, password, rdns=True)
            return socks.connect(wanted.host, wanted.port or 0, CONNECT_TIMEOUT_S)
        except ProxyError as error:
            raise ConnectionError from error
    server = socket.create_connection((host, port), CONNECT_TIMEOUT_S)
    if proxy.url.scheme == "http":
        return server
    with server:
        return httpx2.create_ssl_context().wrap_socket(server, server_hostname=host)
