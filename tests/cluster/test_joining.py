"""`--cluster` where there is no cluster to join, and the check of what reaches a node."""

import socket
import sys
from dataclasses import replace

import pytest
from cluster import machines
from support import netns
from support.studies import TWOARM, Study

from twoarm.job.spec import Void
from twoarm.runner.cluster.driver import Cluster
from twoarm.runner.cluster.node_actor import Bundle

WITHOUT_RAY = "import sys; sys.modules['ray'] = None; from twoarm.cli.main import main; main()"

needs_ray = pytest.mark.skipif(bool(machines.unavailable()), reason=machines.unavailable())


def refusal(tmp_path, address, *program):
    study = Study.tiny(tmp_path).seal()
    isolated = netns.isolated(program, study.environment | {"PATH": machines.PATH, "HOME": tmp_path})
    (finding,) = study.run("--cluster", address, program=isolated, exits=2)["findings"]
    assert study.launches() == []
    return finding["code"], finding["message"]


@needs_ray
def test_without_ray_the_message_gives_the_install_command(tmp_path):
    code, message = refusal(tmp_path, "127.0.0.1:6379", sys.executable, "-c", WITHOUT_RAY)
    assert code == "missing_extra"
    assert "pip install '.[ray]'" in message


@needs_ray
def test_an_address_where_nothing_listens_is_named(tmp_path):
    code, message = refusal(tmp_path, "127.0.0.1:6379", TWOARM)
    assert code == "cluster_unreachable"
    assert "Nothing answers at 127.0.0.1:6379 (Connection refused)" in message


@needs_ray
@pytest.mark.parametrize("address", ["local", "127.0.0.1:port", "ray://127.0.0.1:10001"])
def test_what_is_no_host_and_port_never_reaches_ray(tmp_path, address):
    code, message = refusal(tmp_path, address, TWOARM)
    assert code == "invalid_cluster"
    assert "HOST:PORT" in message


@pytest.fixture
def inputs(tmp_path):
    (folder := tmp_path / "inputs" / "fixture").mkdir(parents=True)
    (folder / "run.sh").write_text("true\n")
    (folder / "run.sh").chmod(0o755)
    (folder / ("ü" * 100)).write_bytes(b"\r\n\0")
    (folder / "link").symlink_to("/nowhere")
    (folder / "empty").mkdir()
    return folder


def test_inputs_arrive_with_their_run_bits_links_and_empty_folders(tmp_path, inputs):
    Bundle.of(str(inputs.parent)).unpack(str(tmp_path / "node"))

    arrived = tmp_path / "node" / "fixture"
    assert (arrived / "run.sh").stat().st_mode & 0o777 == 0o755
    assert (arrived / ("ü" * 100)).read_bytes() == b"\r\n\0"
    assert str((arrived / "link").readlink()) == "/nowhere"
    assert (arrived / "empty").is_dir()


@pytest.mark.parametrize(
    "change",
    [lambda file: file.write_text("false\n"), lambda file: file.chmod(0o644), lambda file: file.unlink()],
    ids=["bytes", "run_bit", "missing"],
)
def test_inputs_that_arrive_changed_are_refused(tmp_path, inputs, change):
    sealed = Bundle.of(str(inputs.parent))
    change(inputs / "run.sh")
    changed = replace(sealed, archive=Bundle.of(str(inputs.parent)).archive)

    with pytest.raises(Void, match="seal_mismatch"):
        changed.unpack(str(tmp_path / "node"))


def test_no_job_starts_once_the_head_is_gone():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        attempt = Cluster("{}:{}".format(*unused.getsockname()), ["a living node"]).attempt("a job", "its logs")
    assert (attempt.void.message, attempt.charged) == ("the cluster's head does not answer", 0)
