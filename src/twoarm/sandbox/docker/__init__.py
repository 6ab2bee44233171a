"""Containers. A job's folders stay on this machine and are mounted, so that they are read and judged as anywhere."""

import hashlib
import os
import pickle
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from twoarm.core.files import file_lock
from twoarm.core.network import Address
from twoarm.sandbox.base import CERTIFICATES, INPUTS, Container, SandboxConfig, SandboxInstance, Supervise, Unavailable
from twoarm.sandbox.docker import engine, images
from twoarm.sandbox.docker.container import DockerInstance
from twoarm.sandbox.docker.images import HOST, HostBinary, host_binary_for
from twoarm.sandbox.network.upstream import is_loopback, port_of

_PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy")


class Docker:
    name = "docker"
    same_paths = True
    # Elsewhere the engine runs in a virtual machine, from which no socket can be handed over.
    limits_network = sys.platform == "linux"
    loopback = "127.0.0.1" if limits_network else "host.docker.internal"

    def __init__(self, config: SandboxConfig, scratch: str) -> None:
        self._engine, self._config, self._scratch = engine.reach(), config, scratch
        engine.remove_leftovers()
        self._agents = self._host_binaries(config.agents, "agent")
        self._commands = self._host_binaries(config.commands, "command")

    def _host_binaries(self, names: Sequence[str], kind: str) -> list[HostBinary]:
        binaries = (host_binary_for(name, f"{self._scratch}/{kind}-{number}") for number, name in enumerate(names))
        return list(filter(None, binaries))

    def instance(
        self, top: str, variables: Mapping[str, str], container: Container | None, supervise: Supervise
    ) -> SandboxInstance:
        if container is None:
            raise Unavailable("the task names no `image`")
        image = self._image(container, supervise)
        # The image has its own programs and locales.
        kept = {name: value for name, value in variables.items() if name == "TZ" or name.lower().endswith("_proxy")}
        kept, proxies = _with_host_proxies(kept, forwarded=self.limits_network)
        certificates = {name: path for name in CERTIFICATES if os.path.exists(path := variables.get(name, ""))}
        places = {f"{image.home}{path[1:]}" if path.startswith("~/") else path: path for path in self._config.expose}
        shown = {place: real for place, path in places.items() if os.path.exists(real := os.path.expanduser(path))}
        shown |= {f"{HOST}/{name}": path for name, path in certificates.items()}
        shown = {os.path.expanduser(place): os.path.realpath(path) for place, path in shown.items()}
        mounts = [word for place, path in shown.items() for word in engine.mount(path, place)]
        kept |= {name: f"{HOST}/{name}" for name in certificates} | dict(container.variables)
        options = [*self._limits(container), *mounts]
        forwards = self.limits_network and bool(proxies or self._config.gateway)
        return DockerInstance(
            self._scratch, top, image, options, kept, proxies, whole=container.whole, forwards=forwards
        )

    def _image(self, container: Container, supervise: Supervise) -> images.Image:
        key = hashlib.sha256(repr((container.image, container.workdir, container.user)).encode()).hexdigest()[:32]
        with file_lock(folder := f"{self._scratch}/images/{key}"):
            if not (known := Path(f"{folder}.pickle")).exists():
                images.build(container, f"{self._scratch}/{INPUTS}", supervise)
                surveyed = images.survey(container, self._scratch, folder, self._agents, self._commands)
                known.write_bytes(pickle.dumps(surveyed))
            image: images.Image = pickle.loads(known.read_bytes())
        return image

    def _limits(self, container: Container) -> list[str]:
        cpus, memory = container.cpus, container.memory_mb
        if (cpus and not self._engine.limits_cpus) or (memory and not self._engine.limits_memory):
            raise Unavailable("this engine cannot enforce `resources` (see the warnings of `docker info`)")
        # The engine refuses a limit above all that it has, which needs no enforcing.
        limits = ["--cpus", f"{min(cpus, self._engine.cpus or cpus):.3f}"] if cpus else []
        return limits + (["--memory", f"{memory}m", "--memory-swap", f"{memory}m"] if memory else [])

    def close(self) -> None:
        engine.remove_leftovers(self._scratch)


def _with_host_proxies(variables: Mapping[str, str], *, forwarded: bool) -> tuple[dict[str, str], list[Address]]:
    """The variables as a container needs them, and the proxies to forward into it.

    A container's loopback is its own, so a proxy on this machine's is forwarded there, or else gets another name.
    """
    seen, proxies = dict(variables), []
    for name, value in variables.items():
        with suppress(ValueError):
            url = urlsplit(value if "://" in value else f"http://{value}")
            if name.lower() in _PROXY_VARIABLES and is_loopback(host := url.hostname or ""):
                port, login = port_of(url.scheme, url.port), "".join(url.netloc.rpartition("@")[:2])
                inside = (host if host == "localhost" else "127.0.0.1") if forwarded else "host.docker.internal"
                seen[name] = url._replace(netloc=f"{login}{inside}:{port}").geturl()
                proxies.append(Address(host, port))
    return seen, proxies if forwarded else []
