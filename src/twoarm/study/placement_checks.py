"""A limit that the suite's sandbox could not enforce is refused, never ignored."""

from collections.abc import Mapping

from twoarm.findings import Finding, listing
from twoarm.study.placement import Placement
from twoarm.study.reach import Isolation, Reach


def placement_findings(isolation: Isolation, placements: Mapping[str, Placement], suite_file: str) -> list[Finding]:
    sandbox, network = isolation
    with_image = [name for name, each in placements.items() if each.image or each.build]
    contained = [name for name, each in placements.items() if each.cpus or each.memory_mb or each.harbor]
    findings = []
    if sandbox == "docker" and (lacking := sorted(placements.keys() - with_image)):
        message = f"With `sandbox: docker` an `image` is needed, in the suite or else in {listing(lacking)}."
        findings.append(Finding("missing_key", message, suite_file))
    if sandbox != "docker" and (asking := sorted({*with_image, *contained})):
        message = f"The `image` or `resources` of {listing(asking)} need a container. Set `sandbox: docker`."
        findings.append(Finding("unenforceable", message, suite_file))
    if sandbox == "none" and Reach.of(network, *(each.network for each in placements.values())):
        message = "With `sandbox: none` the `network` cannot be limited. Choose a sandbox, or leave the network open."
        findings.append(Finding("unenforceable", message, suite_file))
    return findings
