"""Joining a Ray cluster, and saying why that cannot be done."""

import logging
import socket
from importlib.util import find_spec
from urllib.parse import urlsplit

import psutil

from twoarm.core.errors import Finding, Refused

# Ray reads these as it is imported. Under `uv run`, its hook would upload the current folder to the cluster.
RAY_SETTINGS = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0"}
# At a port that is not the head's, such as the dashboard's, Ray would make twenty tries of 40 seconds.
RAY_DEFAULTS = {"RAY_NUM_REDIS_GET_RETRIES": "1"}
_TIMEOUT_S = 10


def check_joinable(address: str) -> None:
    if find_spec("ray") is None:
        message = (
            "--cluster needs Ray, which is the extra twoarm[ray]. In twoarm's checkout: pip install '.[ray]', "
            "or wherever twoarm is installed: pip install 'ray>=2.61'"
        )
        raise Refused(Finding("missing_extra", message))
    knock(address)
    # Ray would look for its node for a minute, and then not say what it missed.
    if not any(process.info["name"] == "raylet" for process in psutil.process_iter(["name"])):
        message = f"This machine must be in the cluster. First: ray start --address {address} --num-cpus 0"
        raise Refused(Finding("cluster_unreachable", message))


def join(address: str) -> None:
    import ray

    try:
        ray.init(address=address, logging_level=logging.ERROR, log_to_driver=False)
    except (ValueError, RuntimeError, ray.exceptions.AuthenticationError) as error:
        raise Refused(Finding("cluster_unreachable", f"Ray could not join {address}: {error}")) from None
    except ConnectionError:
        message = f"What answers at {address} is no Ray head that this machine is in. The usual port is 6379."
        raise Refused(Finding("cluster_unreachable", message)) from None


def knock(address: str) -> None:
    """Ray would try a dead address for minutes, and start a cluster of its own for some words."""
    try:
        parts = urlsplit(f"//{address}")
        if parts.netloc != address or not parts.hostname or not parts.port:
            raise ValueError
        socket.create_connection((parts.hostname, parts.port), _TIMEOUT_S).close()
    except ValueError:
        message = f"--cluster is '{address}'. Give the head as HOST:PORT, as `ray start --address` takes it."
        raise Refused(Finding("invalid_cluster", message)) from None
    except OSError as error:
        message = f"Nothing answers at {address} ({error.strerror or error}). Start the head, or correct the address."
        raise Refused(Finding("cluster_unreachable", message)) from None
