"""The proxy alone, between sockets of the test's own."""

import socket
import ssl
import subprocess
import threading
from contextlib import closing, contextmanager, suppress

import pytest

from twoarm.core.network import Address, Reach
from twoarm.sandbox.bubblewrap import why_refused
from twoarm.sandbox.network import Proxy
from twoarm.sandbox.network.upstream import UnusableProxy, proxy_for


@pytest.mark.parametrize(
    ("rule", "asked", "covers"),
    [
        ("https://api.example.test/v1", "api.example.test:443", True),
        ("https://api.example.test/v1", "API.Example.test.:443", True),
        ("https://api.example.test/v1", "api.example.test:22", False),
        ("example.test", "example.test:8080", True),
        ("example.test", "www.example.test:443", False),
        ("example.test", "http://example.test@other.test/", False),
        ("*.example.test", "a.b.example.test:443", True),
        ("*.example.test", "badexample.test:443", False),
        ("*.example.test", "example.test.other.test:443", False),
    ],
)
def test_which_hosts_a_rule_covers(rule, asked, covers):
    assert Address.of(rule).covers(Address.of(asked)) is covers


@pytest.fixture
def server():
    """Its port, and the first bytes of the one connection that it answers."""
    heard = []

    def answer():
        # Some tests rightly never connect.
        with suppress(OSError), listener.accept()[0] as line:
            heard.append(line.recv(4096))
            line.sendall(b"answer")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=answer, daemon=True).start()
        yield listener.getsockname()[1], heard


def ask(tmp_path, allowed, request):
    with closing(Proxy(allowed)) as proxy, socket.create_server(("127.0.0.1", 0)) as listener:
        # Longer than a socket's path may be.
        (folder := tmp_path / ("long" * 40)).mkdir()
        proxy.receive_at(f"{folder}/meeting")
        (tmp_path / "m").symlink_to(folder / "meeting")
        with socket.socket(socket.AF_UNIX) as forwarder:
            forwarder.connect(str(tmp_path / "m"))
            socket.send_fds(forwarder, [b"+"], [listener.fileno()])
        with socket.create_connection(listener.getsockname()) as client:
            client.sendall(request.encode())
            return client.makefile("rb").read(), proxy.refused


def test_a_tunnel_carries_bytes_both_ways(tmp_path, server):
    port, heard = server
    answer, refused = ask(tmp_path, [f"127.0.0.1:{port}"], f"CONNECT 127.0.0.1:{port} HTTP/1.1\r\n\r\nhello")
    assert (answer, heard, refused) == (b"HTTP/1.1 200 Connection established\r\n\r\nanswer", [b"hello"], {})


def test_the_machines_own_proxy_is_used_with_its_password(tmp_path, server, monkeypatch):
    port, heard = server
    monkeypatch.setattr("os.environ", {"HTTPS_PROXY": f"http://me:p%40ss@127.0.0.1:{port}"})
    answer, _ = ask(tmp_path, ["api.example.test"], "CONNECT api.example.test:443 HTTP/1.1\r\n\r\n")
    assert answer == b"answer"
    assert heard[0].startswith(b"CONNECT api.example.test:443 HTTP/1.1\r\n")
    assert heard[0].endswith(b"Proxy-Authorization: Basic bWU6cEBzcw==\r\n\r\n")


@pytest.mark.parametrize(
    ("no_proxy", "url", "direct"),
    [
        ("", "https://api.example.test", False),
        ("", "http://[::1]:8000", True),
        ("::1, other.test", "https://api.example.test", False),
        ("::1,example.test", "https://api.example.test", True),
        ("example.test", "https://badexample.test", False),
        ("*.example.test", "https://api.example.test", True),
        ("other.test,*", "https://api.example.test", True),
        ("example.test:8443", "https://example.test", False),
        ("192.0.2.0/24", "https://192.0.2.7", True),
        ("192.0.2.0/24", "https://198.51.100.7", False),
        ("192.0.*", "https://192.0.2.7", True),
        ("2001:db8::/32", "https://[2001:db8::7]", True),
    ],
)
def test_which_urls_go_through_the_machines_proxy(monkeypatch, no_proxy, url, direct):
    monkeypatch.setattr("os.environ", {"ALL_PROXY": "proxy.test:3128", "NO_PROXY": no_proxy})
    assert (proxy_for(url) is None) is direct


@pytest.mark.parametrize("url", ["socks4://me:secret@proxy.test", "http://me:secret@proxy.test:port", "http://"])
def test_a_proxy_that_cannot_be_used_is_refused_before_a_command_starts(monkeypatch, url):
    monkeypatch.setattr("os.environ", {"HTTPS_PROXY": url})
    with pytest.raises(UnusableProxy, match="Set HTTPS_PROXY") as refusal:
        Proxy(["*.example.test"])
    assert "secret" not in str(refusal.value)


@contextmanager
def serving(converse):
    """The port of a server of one connection, which has ended when the block has."""

    def answer():
        with suppress(OSError), listener.accept()[0] as line:
            converse(line)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(60)
        (thread := threading.Thread(target=answer)).start()
        yield listener.getsockname()[1]
        thread.join()


@pytest.mark.parametrize("trusted", [True, False])
def test_an_https_proxy_gets_its_password_only_over_verified_tls(tmp_path, monkeypatch, trusted):
    key, certificate, heard, long = tmp_path / "key", tmp_path / "certificate", [], b"answer" * 1_000_000
    making = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=proxy -addext"
    argv = [*making.split(), "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run(argv, check=True, capture_output=True)
    (context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(certificate, key)

    def converse(line):
        with context.wrap_socket(line, server_side=True) as secured:
            heard.append(secured.recv(4096))
            secured.sendall(long)

    with serving(converse) as port:
        trust = {"SSL_CERT_FILE": str(certificate)} if trusted else {}
        monkeypatch.setattr("os.environ", {"HTTPS_PROXY": f"https://me:p%40ss@127.0.0.1:{port}", **trust})
        answer, _ = ask(tmp_path, ["api.example.test"], "CONNECT api.example.test:443 HTTP/1.1\r\n\r\n")
    assert [b"Basic bWU6cEBzcw==" in each for each in heard] == [True] * trusted
    assert answer == long if trusted else answer.startswith(b"HTTP/1.1 502")


@pytest.mark.parametrize(
    ("asked", "port", "passed_on", "opening"),
    [
        ("CONNECT a.test:443 HTTP/1.1\r\n\r\nhello", 443, b"hello", b"HTTP/1.1 200 Connection established\r\n\r\n"),
        ("GET http://a.test/b HTTP/1.1\r\n\r\n", 80, b"GET /b HTTP/1.1\r\nConnection: close\r\n\r\n", b""),
    ],
)
def test_a_socks_proxy_is_spoken_to_as_one(tmp_path, monkeypatch, asked, port, passed_on, opening):
    heard = []

    def converse(line):
        for reply in (b"\5\2", b"\1\0", b"\5\0\0\1" + bytes(6), b"answer"):
            heard.append(line.recv(4096))
            line.sendall(reply)

    with serving(converse) as own:
        monkeypatch.setattr("os.environ", {"ALL_PROXY": f"socks5://me:p%40ss@127.0.0.1:{own}"})
        answer, _ = ask(tmp_path, ["a.test"], asked)
    assert heard[1:] == [b"\1\2me\4p@ss", b"\5\1\0\3\6a.test" + port.to_bytes(2), passed_on]
    assert answer == opening + b"answer"


def test_a_name_under_a_wildcard_may_not_lead_to_this_machine(tmp_path, server, monkeypatch):
    port, heard = server
    resolve = socket.getaddrinfo
    monkeypatch.setattr("os.environ", {})
    monkeypatch.setattr(socket, "getaddrinfo", lambda _, *rest, **named: resolve("127.0.0.1", *rest, **named))
    answer, refused = ask(tmp_path, ["*.example.test"], f"CONNECT a.example.test:{port} HTTP/1.1\r\n\r\n")
    assert answer.startswith(b"HTTP/1.1 403")
    assert (heard, refused) == ([], {"a.example.test": 1})


@pytest.mark.parametrize(
    ("file", "content", "remedy"),
    [
        ("proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1\n", "AppArmor profile"),
        ("proc/sys/user/max_user_namespaces", "0\n", "sysctl user.max_user_namespaces"),
        (".dockerenv", "", "seccomp=unconfined"),
    ],
)
def test_why_bubblewrap_cannot_run(tmp_path, file, content, remedy):
    said = "bwrap: setting up uid map: Permission denied"
    assert why_refused(said, tmp_path) == ""
    (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / file).write_text(content)
    assert remedy in why_refused(said, tmp_path)
    assert why_refused("bwrap: Unknown option", tmp_path) == ""


def test_of_a_tasks_and_a_suites_hosts_the_narrower_holds():
    task, suite = ("*.example.test", "both.test:443", "own.test"), ("pkg.example.test", "both.test")
    assert Reach.of(suite, task).hosts == ("both.test:443", "pkg.example.test")
