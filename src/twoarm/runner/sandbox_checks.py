"""Whether a machine can give a suite the sandbox and the limits that it asks for."""

from twoarm.findings import Finding
from twoarm.job.readiness import Readiness
from twoarm.runner.stage import Stage


def sandbox_findings(stage: Stage, readiness: Readiness) -> list[Finding]:
    wanted, fault = stage.walls.wanted, readiness.sandbox_fault
    if fault and wanted == "docker":
        message = f"The suite asks for containers, but {fault}."
    elif not readiness.limits_network and any(task.reach for task in stage.specs.tasks.values()):
        why = fault or "that needs Linux"
        message = f"The `network` is to be limited, but {why}. Mend that, or leave the network open."
    elif fault and wanted != "auto":
        message = f"The suite asks for the sandbox, but {fault}. Mend that, or set `sandbox: auto`."
    else:
        return []
    return [Finding("sandbox_unavailable", message, stage.design.suite_file)]
