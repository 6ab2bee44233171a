"""Whether a machine can give a suite the sandbox and the limits that it asks for."""

from twoarm.findings import Finding
from twoarm.job.readiness import Readiness

_OTHER_WAYS = (
    "Or run jobs in Docker, with `sandbox: docker` and an `image`. As a last resort, `sandbox: none` in the suites "
    "runs them with no isolation: an agent can then read the hidden tests and all your files, and results say so."
)


def sandbox_findings(wanted: str, readiness: Readiness, *, limits_network: bool, sealed: bool = False) -> list[Finding]:
    """A `sealed` trial cannot change its sandbox, so only this machine's remedy is given."""
    if (fault := readiness.sandbox_fault) and wanted == "docker":
        message = f"Jobs are to run in containers, but {fault}."
    elif fault and sealed:
        message = f"This trial was sealed in a sandbox, and runs no job outside one, but {fault}."
    elif fault:
        message = f"Jobs need a sandbox, but {fault}. {_OTHER_WAYS}"
    elif limits_network and not readiness.limits_network:
        message = (
            "Containers can have a limited network only on Linux. Run twoarm in a Linux VM, or write `network: open` "
            "in the suites: an agent could then fetch the fix, and results say so."
        )
    else:
        return []
    return [Finding("sandbox_unavailable", message)]
