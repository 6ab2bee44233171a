"""`register`: check a design, and seal it."""

from collections.abc import Callable

from twoarm.findings import Finding, Refused, counted, refuse_any
from twoarm.ledger.disk import sole_writer
from twoarm.ledger.sealed import (
    SEAL,
    has_begun,
    read_seal,
    remedy_for_change,
    sealed_versions,
    version_folder,
    write_seal,
)
from twoarm.money import to_usd
from twoarm.plans.inputs import Inputs, changes, inputs_of
from twoarm.plans.plan import RegisteredPlan, registered_plan
from twoarm.plans.power_check import Fitted, Power, effect_size, power_grounds, registered_power
from twoarm.plans.seal import History, Seal, new_seal
from twoarm.runner import cloning
from twoarm.runner.answers import PrimaryOutcome, Sealed
from twoarm.runner.keeper_line import Keeper
from twoarm.runner.listener import Listener
from twoarm.runner.options import check_jobs
from twoarm.runner.preflight import before_sealing
from twoarm.runner.stage import staged
from twoarm.study.design import Design
from twoarm.study.registration import Registration


def register(
    design: Design,
    fitted: Fitted | None,
    accept_underpowered: bool,
    jobs: int,
    listener: Listener,
    history_of: Callable[[Design, Inputs], History],
    keeper: Keeper | None,
) -> Sealed:
    check_jobs(jobs)
    suite, location = design.suite, design.location
    if (registration := suite.registration) is None:
        message = f"It has no `registration` block to seal. Add one, or run it as it is: `twoarm run {suite.id}`."
        raise Refused(Finding("no_registration", message, design.suite_file))
    if standing := _standing_seal(design):
        return _described(design, *standing, [], written=False)
    power = registered_power(design, registration, fitted)
    if power.underpowered and not accept_underpowered:
        raise Refused(_underpowered(design, registration, power))
    _refuse_running(design)
    with staged(design, keeper=keeper) as stage:
        preflight = before_sealing(stage, list(design.tasks), jobs, listener)
    refuse_any(preflight.findings)
    plan = registered_plan(design, registration)
    seal = new_seal(design, plan, stage.inputs, power, preflight.sealed, history_of(design, stage.inputs))
    with sole_writer(location.runs / suite.id):
        if standing := _standing_seal(design):
            return _described(design, *standing, [], written=False)
        cloning.protect_line_ends(design)
        dropped = write_seal(location, seal)
    warnings = [*preflight.warnings, *_scale_warning(registration)]
    warnings += ["Amendments to the seal that this one replaces are void."] * dropped
    warnings += cloning.clone_warnings(design, stage.inputs.files, _seal_file(design))
    return _described(design, seal, plan, warnings, written=True)


def _refuse_running(design: Design) -> None:
    """Now, and not only once the tasks are proved."""
    if (folder := design.location.runs / design.suite.id).is_dir():
        with sole_writer(folder):
            pass


def _scale_warning(registration: Registration) -> list[str]:
    primary = registration.primary
    if primary.id not in ("spend", "wall_time", "tokens") or primary.scale == "ratio":
        return []
    return [
        f"{primary.id} is compared as a difference, whose interval is too narrow where tasks differ greatly in size. "
        "`scale: ratio` holds its level, and you may seal again until the first launch."
    ]


def _standing_seal(design: Design) -> tuple[Seal, RegisteredPlan] | None:
    """The seal of this version, if a job has been launched under it."""
    suite, location = design.suite, design.location
    newest = max(sealed_versions(location, suite.id), default=0)
    if not has_begun(version_folder(location, suite.id, suite.version)):
        if newest > suite.version:
            message = f"Version {newest} is sealed already, and versions only rise. Use {newest} or {newest + 1}."
            raise Refused(Finding("version_too_low", message, design.suite_file))
        return None
    seal, plan = read_seal(location, suite.id, suite.version)
    remedy = remedy_for_change(location, suite.id, suite.version)
    refuse_any(
        Finding("already_started", f"Version {suite.version} has begun, and {how}. {remedy}", file)
        for file, how in changes(seal.inputs, inputs_of(design), design)
    )
    return seal, plan


def _underpowered(design: Design, registration: Registration, power: Power) -> Finding:
    primary = design.outcome(registration.primary.id, registration.primary.scale)
    wanted, seen = (
        effect and effect_size(effect, primary.id, primary.scale, primary.unit) for effect in (power.effect, power.mde)
    )
    needed = f"needs about {counted(power.tasks_needed, 'task')}" if power.tasks_needed else "is out of reach"
    message = (
        f"{counted(len(design.tasks), 'task')} x {counted(registration.stopping.repetitions, 'repetition')} would "
        f"detect {wanted} with a chance of {power.shortfall}, {power_grounds(power.assumptions, power.pilot)}. "
        "At the wanted power it can "
        f"detect {seen or 'no effect at all'}, and {wanted} {needed}. Add tasks, raise mde.effect, or pass "
        "--accept-underpowered, which every result will then disclose."
    )
    return Finding("underpowered", message, design.suite_file)


def _described(design: Design, seal: Seal, plan: RegisteredPlan, warnings: list[str], *, written: bool) -> Sealed:
    return Sealed(
        registration_digest=seal.registration_digest,
        plan_digest=seal.plan_digest,
        power=seal.power.power,
        suite=seal.suite,
        version=seal.version,
        file=_seal_file(design),
        seal_digest=seal.digest,
        written=written,
        primary=PrimaryOutcome(plan.primary.id, plan.primary.scale, plan.primary.unit),
        effect=seal.power.effect,
        mde=seal.power.mde,
        underpowered=seal.power.underpowered,
        power_assumptions=seal.power.assumptions,
        power_pilot=seal.power.pilot,
        tasks=len(plan.caps),
        proved_tasks=seal.preflight.proved_tasks,
        jobs=len(plan.order),
        worst_case_usd=to_usd(sum(plan.caps[job.task] + sum(plan.judges.values()) for job in plan.order)),
        ceiling_usd=to_usd(plan.ceiling or 0),
        warnings=warnings,
        earlier_tries=seal.earlier_tries,
    )


def _seal_file(design: Design) -> str:
    return design.location.name_of(version_folder(design.location, design.suite.id, design.suite.version) / SEAL)
