"""Speaking to the container engine, through the `docker` command."""

import csv
import hashlib
import io
import os
import shutil
import socket
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import msgspec

from twoarm.sandbox.base import LaunchStatus, Unavailable

# On every container and saved image. Its value names the run's scratch folder, which exists while the run does.
_LABEL = "twoarm.run"
_TIMEOUT_S = 600


def docker(
    *arguments: str,
    failure: str = "the container engine failed",
    timeout_s: float = _TIMEOUT_S,
    env: Mapping[str, str] | None = None,
) -> str:
    try:
        done = subprocess.run(
            ["docker", *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=timeout_s,
            env=env,
        )
    except subprocess.TimeoutExpired:
        raise Unavailable(failure, f"docker {arguments[0]} did not end in {timeout_s:.0f} s") from None
    if done.returncode:
        raise Unavailable(failure, "\n".join(done.stderr.strip().splitlines()[-10:]))
    return done.stdout.strip()


class Engine(msgspec.Struct, frozen=True):
    """What `docker info` gives. Podman gives none of it, and fails where it cannot set a limit."""

    cpus: int = msgspec.field(name="NCPU", default=0)
    limits_memory: bool = msgspec.field(name="MemoryLimit", default=True)
    limits_cpus: bool = msgspec.field(name="CpuCfsQuota", default=True)
    errors: list[str] | None = msgspec.field(name="ServerErrors", default=None)


def reach() -> Engine:
    if shutil.which("docker") is None:
        raise Unavailable("the `docker` command is not installed. Install Docker")
    try:
        engine = msgspec.json.decode(docker("info", "--format", "{{json .}}", timeout_s=60), type=Engine)
    except Unavailable as failure:
        engine = Engine(errors=[failure.output])
    except msgspec.DecodeError:
        engine = Engine(errors=["its answer is not JSON"])
    if engine.errors:
        error = engine.errors[0].partition("\n")[0]
        raise Unavailable(f"the Docker engine does not answer ({error}). Start it, so that `docker info` works")
    return engine


def image_id(name: str) -> str | None:
    """An image's id, or None if the engine lacks it. Nothing is ever pulled."""
    with suppress(Unavailable):
        return docker("image", "inspect", "--format", "{{.Id}}", "--", name)
    return None


def mount(source: str, target: str, *, writable: bool = False) -> list[str]:
    fields = io.StringIO()
    csv.writer(fields).writerow(["type=bind", f"source={source}", f"target={target}", *["readonly"] * (not writable)])
    return ["--mount", fields.getvalue().removesuffix("\r\n")]


def _owner() -> str:
    return hashlib.sha256(f"{socket.gethostname()} {os.getuid()}".encode()).hexdigest()[:12]


def run_argv(scratch: str, *options: str) -> list[str]:
    """A container of this run, as root, whose first process is a shell. The engine removes it when that ends."""
    own = ["--rm", "--pull", "never", "--label", f"{_LABEL}={_owner()}{scratch}", "--log-driver", "none"]
    # SELinux would deny it every mount. Relabelling them instead would change the user's own files for good.
    own += ["--security-opt", "label=disable"]
    return ["run", *own, "--no-healthcheck", "--user", "0:0", "--entrypoint", "/bin/sh", *options]


def remove_leftovers(ended: str | None = None) -> None:
    """Remove the containers and saved images of this user's past runs, and of the one whose scratch is `ended`."""
    for kind, listing, removal in (("container", ["--all"], ["--volumes"]), ("image", [], [])):
        with suppress(Unavailable):
            ids = docker(kind, "ls", *listing, "--quiet", "--filter", f"label={_LABEL}", timeout_s=60).split()
            # One that has gone meanwhile makes this fail, though it tells of the rest.
            asked = [
                "docker",
                kind,
                "inspect",
                "--format",
                f'{{{{.Id}}}} {{{{index .Config.Labels "{_LABEL}"}}}}',
                *ids,
            ]
            labels = subprocess.run(asked, capture_output=True, text=True, errors="replace").stdout if ids else ""
            runs = (line.partition(f" {_owner()}") for line in labels.splitlines())
            if over := [name for name, ours, run in runs if ours and (run == ended or not os.path.isdir(run))]:
                docker(kind, "rm", "--force", *removal, *over, timeout_s=60)


@dataclass
class Client:
    """A `docker` command as a launch, for one that may take long."""

    argv: Sequence[str]
    variables: Mapping[str, str] = field(default_factory=lambda: dict(os.environ))
    descriptors: Sequence[int] = ()
    dies_with_parent: bool = True

    def interrupt(self, leader: int) -> None:
        pass

    def end(self, leader: int | None, code: int | None) -> LaunchStatus:
        return LaunchStatus.RAN
