"""The proxy alone, between sockets of the test's own."""

import socket
import threading
from contextlib import closing, suppress
from types import SimpleNamespace

import pytest

from twoarm.environments.proxy import Proxy
from twoarm.environments.refusals import why_refused
from twoarm.study.placement import placement_of
from twoarm.study.reach import Address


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
        with socket.socket(socket.AF_UNIX) as door:
            door.connect(str(tmp_path / "m"))
            socket.send_fds(door, [b"+"], [listener.fileno()])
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
    keys = {"image": None, "resources": None, "harbor": None, "reference": None}
    task = SimpleNamespace(network=("*.example.test", "both.test:443", "own.test"), **keys)
    suite = SimpleNamespace(network=("pkg.example.test", "both.test"), **keys)
    assert placement_of(task, "task.yaml", suite, "main.yaml").reach.hosts == ("both.test:443", "pkg.example.test")
