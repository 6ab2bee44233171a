"""Measuring tasks, and writing their strata into suites."""

from dataclasses import dataclass
from pathlib import Path

from twoarm.authoring import strata
from twoarm.authoring.mining.prompts import awaits_review
from twoarm.authoring.patches import size_of
from twoarm.authoring.suite_editing import Replacement, replace_lists, text_of
from twoarm.findings import Finding, Json, Refused, listing, refuse_any
from twoarm.ledger.sealed import has_begun, version_folder
from twoarm.ledger.unsealed import recorded_tasks
from twoarm.plans.power_check import power_of
from twoarm.study.design import design_of, placed
from twoarm.study.load import Study


@dataclass(frozen=True)
class Request:
    """One field a flag."""

    tasks: tuple[str, ...]
    cuts: str | None
    into: tuple[str, ...]
    sample: int
    hold_out: bool


def stratify(folder: Path, request: Request) -> Json:
    study = Study(folder)
    given = None if request.cuts is None else strata.parse_cuts(request.cuts)
    named = {name: _live_suite(study, name) for name in request.into}
    trials = [name for name, suite in named.items() if "registration" in suite]
    sizes = _sizes(study, request.tasks)
    pilots = _pilots(study)
    filled = [name for name, tasks in pilots.items() if name in named or (trials and not tasks)]
    tried = {name: sorted(recorded_tasks(study.location, name).intersection(sizes)) for name in pilots}
    pilots |= {name: _sample(sizes, request.sample, tried[name]) for name in filled}
    piloted = sorted({task for tasks in (*pilots.values(), *tried.values()) for task in tasks}.intersection(sizes))
    if request.hold_out:
        sizes = _without(sizes, piloted)
    recorded = None if given else _recorded_cuts(study, trials)
    cuts = given or recorded or strata.thirds(list(sizes.values()))
    groups = strata.strata_of(sizes, cuts)

    edits = {name: _for_trial(study, name, groups, cuts) for name in trials}
    edits |= {name: [Replacement(("tasks",), pilots[name])] for name in filled}
    for name, replacements in edits.items():
        file = study.suite(name).file
        replace_lists(study.location.root / file, file, replacements)
    edited = Study(folder)
    suites = {name: _described(edited, name) for name in edits}
    return {
        "cuts": cuts,
        "cuts_from": "flag" if given else "suite" if recorded else "thirds",
        "strata": groups,
        "lines": sizes,
        "suites": list(suites.values()),
        "pilot_tasks": piloted,
        "held_out": request.hold_out,
        "to_review": [task for task in sizes if awaits_review(study.location.root / study.task(task).file)],
        "next": _next_step(edited, suites),
    }


def _sizes(study: Study, task_ids: tuple[str, ...]) -> dict[str, int]:
    tasks = study.chosen_tasks(task_ids)
    if not tasks:
        raise Refused(Finding("no_tasks", "The study has no task. Add some with `twoarm mine REPO --verify COMMAND`."))
    references = {name: placed(task).reference for name, task in tasks.items()}
    message = "The task has no `reference` to measure. Add one, or name the other tasks: twoarm stratify TASK..."
    refuse_any(Finding("no_reference", message, tasks[name].file, 1) for name, path in references.items() if not path)
    return {name: size_of((study.location.root / path).read_bytes()) for name, path in references.items() if path}


def _sample(sizes: dict[str, int], most: int, tried: list[str]) -> list[str]:
    """A pilot keeps the tasks that it has paid for."""
    untried = {task: sizes[task] for task in sizes.keys() - tried}
    return [*tried, *strata.sample_of(untried, max(0, most - len(tried)))]


def _without(sizes: dict[str, int], piloted: list[str]) -> dict[str, int]:
    if len(piloted) == len(sizes):
        message = "--hold-out leaves no task for the trial. Mine more, or give an unrun pilot a smaller --sample."
        raise Refused(Finding("no_tasks", message))
    return {task: sizes[task] for task in sorted(set(sizes).difference(piloted))}


def _live_suite(study: Study, name: str) -> Json:
    """As written, since a suite with no task yet has findings."""
    loaded = study.suite(name)
    if not isinstance(loaded.written, dict) or not isinstance(loaded.written.get("registration", {}), dict):
        raise Refused(*loaded.findings)
    if loaded.written.get("kind") != "live":
        raise Refused(Finding("not_live", f"'{name}' is not a live suite, so it takes no tasks.", loaded.file))
    return loaded.written


def _pilots(study: Study) -> dict[str, list[str]]:
    """The live suites with no registration, and their tasks."""
    written = {name: study.suite(name).written for name in study.suite_ids}
    return {
        name: [str(task) for task in suite["tasks"]] if isinstance(suite.get("tasks"), list) else []
        for name, suite in written.items()
        if isinstance(suite, dict) and suite.get("kind") == "live" and "registration" not in suite
    }


def _recorded_cuts(study: Study, trials: list[str]) -> list[int] | None:
    recorded = {
        tuple(strata.parse_cuts(found[1], file))
        for file in (study.suite(name).file for name in trials)
        if (found := strata.CUTS_COMMENT.search(text_of(study.location.root / file)[0]))
    }
    if len(recorded) > 1:
        message = f"The suites {listing(trials)} have different cut-offs. Fill one at a time, or give --cuts."
        raise Refused(Finding("invalid_value", message))
    return list(recorded.pop()) if recorded else None


def _for_trial(study: Study, name: str, groups: list[Json], cuts: list[int]) -> list[Replacement]:
    suite = study.suite(name)
    version, changed = suite.written.get("version"), suite.written["registration"].get("strata") != groups
    if changed and isinstance(version, int) and has_begun(version_folder(study.location, name, version)):
        message = (
            f"Jobs have run under this plan, so its strata are fixed. For a new trial set `version: {version + 1}`."
        )
        raise Refused(Finding("already_begun", message, suite.file))
    replacements = [Replacement(("registration", "strata"), groups, strata.cuts_comment(cuts), strata.CUTS_COMMENT)]
    if changed and "tasks" in suite.written:
        replacements.append(Replacement(("tasks",), [task for group in groups for task in group["tasks"]]))
    return replacements


def _described(study: Study, name: str) -> Json:
    findings = study.suite_findings(name)
    described: Json = {"id": name, "file": study.suite(name).file, "findings": [each.as_json() for each in findings]}
    if findings:
        return described
    design = design_of(study, name)
    registration, cap = design.suite.registration, design.suite.max_budget_usd_per_session
    repetitions = registration.stopping.repetitions if registration else design.suite.repetitions
    sessions = 2 * repetitions * sum(len(task.prompts) for task in design.tasks.values())
    return described | {
        "tasks": len(design.tasks),
        "repetitions": repetitions,
        "worst_case_usd": cap and round(cap * sessions, 6),
        "ceiling_usd": registration and registration.stopping.budget_ceiling_usd,
        "power": power_of(design, registration) if registration and registration.primary.id == "acceptance" else None,
    }


def _next_step(study: Study, edited: dict[str, Json]) -> str:
    """A command's arguments."""
    pilots, trials = _pilots(study), _registrations(study)
    if not edited:
        return f"stratify --into {next(iter(trials)) if len(trials) == 1 else 'SUITE'}"
    if any(suite["findings"] for suite in edited.values()):
        return "check"
    if waiting := [name for name, registration in trials.items() if not registration.get("strata")]:
        return f"stratify --into {waiting[0]}"
    unrun = [name for name in edited if name in pilots and not (study.location.runs / name).exists()]
    if (name := next(iter(unrun or edited))) not in pilots:
        return f"register {name}"
    worst = edited[name]["worst_case_usd"]
    return f"run {name} --ceiling {f'{worst / 2:g}' if worst else 'USD'}"


def _registrations(study: Study) -> dict[str, Json]:
    written = {name: study.suite(name).written for name in study.suite_ids}
    blocks = {name: suite.get("registration") for name, suite in written.items() if isinstance(suite, dict)}
    return {name: block for name, block in blocks.items() if isinstance(block, dict)}
