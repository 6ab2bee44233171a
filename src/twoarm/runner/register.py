"""`register`: check a suite, and seal it."""

import json
import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass

from twoarm.analysis.caveats import try_notes
from twoarm.analysis.earlier_tries import history_of
from twoarm.analysis.power.assumptions import fitted_to_pilot, pilots_set_aside
from twoarm.core.errors import Finding, Refused, counted, listing, refuse_any
from twoarm.core.git import user_git
from twoarm.core.money import to_usd
from twoarm.job.worker import ForkServer
from twoarm.runner.options import Listener, check_jobs, every_core
from twoarm.runner.preflight import before_sealing
from twoarm.runner.prepared import prepared_run
from twoarm.study.load import Study
from twoarm.study.resolved import ResolvedSuite, resolved_suite
from twoarm.study.suite import Registration
from twoarm.trial.events import Try
from twoarm.trial.inputs import changes, inputs_of
from twoarm.trial.plan import RegisteredPlan, registered_plan
from twoarm.trial.power_check import Power, effect_size, power_grounds, registered_power
from twoarm.trial.seal import Seal, new_seal
from twoarm.trial.sealed import (
    JOURNAL,
    SEAL,
    has_begun,
    read_seal,
    remedy_for_change,
    sealed_versions,
    version_folder,
    write_seal,
)
from twoarm.trial.storage import sole_writer

_HEADING = "# twoarm: sealed files count by their bytes, so git must not convert their line ends."


@dataclass(frozen=True)
class PrimaryOutcome:
    outcome: str
    scale: str
    unit: str


@dataclass(frozen=True)
class Sealed:
    """What `register` answers. `written` is false where the trial has begun, and its seal stands."""

    registration_digest: str
    plan_digest: str
    power: float
    suite: str
    version: int
    file: str
    seal_digest: str
    written: bool
    primary: PrimaryOutcome
    effect: float
    mde: float | None
    underpowered: bool
    power_assumptions: str | None
    power_pilot: str | None
    tasks: int
    proved_tasks: int
    jobs: int
    worst_case_usd: float
    ceiling_usd: float
    warnings: list[str]
    earlier_tries: tuple[Try, ...]


def register(
    study: Study,
    suite_id: str,
    accept_underpowered: bool,
    jobs: int | None,
    listener: Listener,
    fork_server: ForkServer | None = None,
) -> Sealed:
    """Check a suite's power, prove its tasks and seal it. Every cheap refusal comes before the proofs."""
    check_jobs(jobs := every_core() if jobs is None else jobs)
    resolved = resolved_suite(study, suite_id)
    suite, location = resolved.suite, resolved.location
    if (registration := suite.registration) is None:
        message = f"It has no `registration` block to seal. Add one, or run it as it is: `twoarm run {suite.id}`."
        raise Refused(Finding("no_registration", message, resolved.suite_file))
    if existing := _existing_seal(resolved):
        return _described(resolved, *existing, [], written=False)
    power = registered_power(resolved, registration, fitted_to_pilot(study, resolved))
    set_aside = [] if power.pilot else pilots_set_aside(study, resolved)
    if power.underpowered and not accept_underpowered:
        raise Refused(_underpowered(resolved, registration, power, set_aside))
    _refuse_running(resolved)
    with prepared_run(resolved, fork_server=fork_server) as prepared:
        preflight = before_sealing(prepared, jobs, listener)
    refuse_any(preflight.findings)
    plan = registered_plan(resolved, registration)
    seal = new_seal(resolved, plan, prepared.inputs, power, preflight.sealed, history_of(resolved, prepared.inputs))
    with sole_writer(location.runs / suite.id):
        if existing := _existing_seal(resolved):
            return _described(resolved, *existing, [], written=False)
        protect_line_ends(resolved)
        dropped = write_seal(location, seal)
    warnings = set_aside + preflight.warnings + ["Amendments to the seal that this one replaces are void."] * dropped
    warnings += clone_warnings(resolved, prepared.inputs.files, _seal_file(resolved))
    warnings += [note.message for note in try_notes(suite_id, seal.earlier_tries)]
    return _described(resolved, seal, plan, warnings, written=True)


def _refuse_running(resolved: ResolvedSuite) -> None:
    """Now, and not only once the tasks are proved."""
    if (folder := resolved.location.runs / resolved.suite.id).is_dir():
        with sole_writer(folder):
            pass


def _existing_seal(resolved: ResolvedSuite) -> tuple[Seal, RegisteredPlan] | None:
    """The seal of this version, if a job has been launched under it."""
    suite, location = resolved.suite, resolved.location
    newest = max(sealed_versions(location, suite.id), default=0)
    if not has_begun(version_folder(location, suite.id, suite.version)):
        if newest > suite.version:
            message = f"Version {newest} is sealed already, and versions only rise. Use {newest} or {newest + 1}."
            raise Refused(Finding("version_too_low", message, resolved.suite_file))
        return None
    seal, plan = read_seal(location, suite.id, suite.version)
    remedy = remedy_for_change(location, suite.id, suite.version)
    refuse_any(
        Finding("already_started", f"Version {suite.version} has begun, and {how}. {remedy}", file)
        for file, how in changes(seal.inputs, inputs_of(resolved), resolved)
    )
    return seal, plan


def _underpowered(resolved: ResolvedSuite, registration: Registration, power: Power, set_aside: list[str]) -> Finding:
    primary = resolved.outcome(registration.primary.id, registration.primary.scale)
    wanted, seen = (
        effect and effect_size(effect, primary.id, primary.scale, primary.unit) for effect in (power.effect, power.mde)
    )
    needed = f"needs about {counted(power.tasks_needed, 'task')}" if power.tasks_needed else "is out of reach"
    reach = f"It can detect {seen}" if seen else "It is too small to detect even the largest gain"
    message = (
        f"{counted(len(resolved.tasks), 'task')} x {counted(registration.stopping.repetitions, 'repetition')} would "
        f"detect {wanted} with a chance of {power.shortfall}, {power_grounds(power.assumptions, power.pilot)}. "
        f"{reach} with a chance of {power.wanted * 100:g}%, and {wanted} {needed}. Add tasks, "
        f"{'raise mde.effect, ' * bool(seen)}or pass --accept-underpowered, which every result will then disclose."
    )
    return Finding("underpowered", " ".join([message, *set_aside]), resolved.suite_file)


def _described(
    resolved: ResolvedSuite, seal: Seal, plan: RegisteredPlan, warnings: list[str], *, written: bool
) -> Sealed:
    return Sealed(
        registration_digest=seal.registration_digest,
        plan_digest=seal.plan_digest,
        power=seal.power.power,
        suite=seal.suite,
        version=seal.version,
        file=_seal_file(resolved),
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


def _seal_file(resolved: ResolvedSuite) -> str:
    return resolved.location.name_of(
        version_folder(resolved.location, resolved.suite.id, resolved.suite.version) / SEAL
    )


def protect_line_ends(resolved: ResolvedSuite) -> None:
    """Keep the seal true in a clone, by telling git not to convert the files that it covers."""
    location = resolved.location
    tasks, patterns = location.name_of(location.folder / "tasks"), set()
    for name in _inside_root((*resolved.inputs, *resolved.freshness_inputs)):
        name = tasks if name.startswith(f"{tasks}/") else name
        if (path := location.root / name).exists():
            escaped = re.sub(r"([*?\[\\])", r"\\\1", f"/{name}".removesuffix("/."))
            patterns.add(f"{escaped}/**" if path.is_dir() else escaped)
    file = location.root / ".gitattributes"
    content = file.read_bytes() if file.exists() else b""
    lines = [f"{json.dumps(each, ensure_ascii=False) if ' ' in each else each} -text" for each in sorted(patterns)]
    present = set(content.splitlines())
    if missing := [line for line in lines if line.encode() not in present]:
        heading = [] if _HEADING.encode() in present else [_HEADING]
        with file.open("ab") as appended:
            appended.write(b"\n" * (content[-1:] not in (b"", b"\n")) + "\n".join([*heading, *missing, ""]).encode())


def clone_warnings(resolved: ResolvedSuite, files: Iterable[str], seal_file: str) -> list[str]:
    root, names = resolved.location.root, list(files)
    inside = _inside_root(names)
    results = [seal_file, *(posixpath.join(posixpath.dirname(seal_file), name) for name in (JOURNAL, "RECORD.json"))]
    asked = "".join(f"{name}\0" for name in (*inside, *results)).encode()
    ignored = user_git(root, "check-ignore", "--stdin", "-z", stdin=asked).names
    attributes = user_git(root, "check-attr", "--stdin", "-z", "text", stdin=asked).names
    converted = [name for name, value in zip(attributes[::3], attributes[2::3], strict=True) if value != "unset"]
    faults = {
        "git ignores {}, so a clone would be incomplete": ignored,
        "Another .gitattributes lets git convert the line ends of {}": [
            each for each in converted if each not in results
        ],
        "The seal covers {} outside the study's root, which a clone may lack or convert": sorted({*names} - {*inside}),
    }
    return [
        f"{fault.format(counted(len(names), 'file'))}: {listing(names, 5)}." for fault, names in faults.items() if names
    ]


def _inside_root(names: Iterable[str]) -> list[str]:
    return [name for name in names if not f"{name}/".startswith(("/", "../"))]
