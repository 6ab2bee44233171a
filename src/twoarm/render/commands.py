"""What `check`, `register`, the dry run and `verify` print."""

from typing import TYPE_CHECKING

from twoarm.core.errors import counted, listing
from twoarm.core.money import dollars
from twoarm.render.text import blocks, paragraph, table
from twoarm.runner.checking import Checked, Order
from twoarm.stats.power import chance_text
from twoarm.trial.power_check import effect_size, power_grounds

if TYPE_CHECKING:
    from twoarm.analysis.audit import Audit
    from twoarm.analysis.pull_request import Requirements
    from twoarm.runner.register import Sealed


def check_text(checked: Checked) -> str:
    suites = [[each.id, each.registration_digest or "no registration"] for each in checked.suites]
    found = f"No findings in {counted(len(suites), 'suite')} and {counted(checked.tasks, 'task')}."
    return "\n".join([found, table(suites, left=2)]) if suites else found


def seal_text(sealed: "Sealed") -> str:
    primary = sealed.primary
    effect, smallest = (
        size and effect_size(size, primary.outcome, primary.scale, primary.unit) for size in (sealed.effect, sealed.mde)
    )
    worst, ceiling = dollars(sealed.worst_case_usd), dollars(sealed.ceiling_usd)
    grounds = power_grounds(sealed.power_assumptions, sealed.power_pilot)
    power = f"{chance_text(sealed.power)} to detect {effect}, {grounds}" + (
        f"; the smallest detectable is {smallest}" if smallest else ""
    )
    rows = [
        ["plan", f"{counted(sealed.jobs, 'job')}; {sealed.proved_tasks:,} of {sealed.tasks:,} tasks proved"],
        ["power", power + (" (underpowered)" if sealed.underpowered else "")],
        ["worst-case cost", f"{worst} if every job spends its cap; the ceiling is {ceiling}"],
        ["registration", sealed.registration_digest],
        ["plan digest", f"{sealed.plan_digest} (publish this one)"],
    ]
    if sealed.worst_case_usd > sealed.ceiling_usd:
        rows[2][1] += ", and may cut it short"
    done = "Sealed" if sealed.written else "Sealed already, and unchanged:"
    return f"{done} {sealed.suite}, version {sealed.version}, in {sealed.file}.\n{table(rows, left=2)}"


def order_text(planned: Order) -> str:
    jobs, width = planned.jobs, len(str(len(planned.jobs)))
    longest = max(len(job.id) for job in jobs)
    lines = (f"{n:>{width}}  {job.id:<{longest}}  {job.stratum or ''}".rstrip() for n, job in enumerate(jobs, 1))
    order = f"seeded order of {planned.registration_digest}" if planned.registration_digest else "declared order"
    return blocks(
        "\n".join(lines),
        f"{counted(len(jobs), 'job')}, in the {order}. Nothing was run.",
        *map(paragraph, planned.warnings),
    )


def audit_text(audit: "Audit", met: "Requirements") -> str:
    if audit.findings:
        return "\n".join(map(str, audit.findings))
    found = (
        f"{audit.suite}, version {audit.version}: the seal, {audit.entries:,} journal entries and their "
        "records agree, and every launch kept to the order, the looks and the ceiling."
    )
    if (later := audit.entries_after_head) is None:
        proof = "To show that no entry was dropped from its end, give the head that was published as --head."
    else:
        proof = (
            f"The given head is in the journal, with {later:,} entries after it." if later else "It is the given head."
        )
    lines = [paragraph(found), f"Journal head: {audit.head}", proof]
    if met.tried:
        control = "" if met.base is None else f", and the control had the version at {met.base}"
        lines.append(f"The trial tried {listing(met.tried)}{control}.")
    lines += [paragraph(f"Note: {note}") for note in audit.notes]
    return "\n".join(lines + [f"Its result is the one required: {' or '.join(met.require)}."] * bool(met.require))
