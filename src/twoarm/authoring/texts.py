"""What `init`, `stratify` and `references` print. `program` is how a command for this study begins."""

import shlex
import textwrap

from twoarm.authoring.init import LaidArm, Started
from twoarm.authoring.references import References
from twoarm.authoring.strata import UNSIZED, bands
from twoarm.authoring.stratify import Filled, Stratified
from twoarm.findings import counted, listing
from twoarm.money import dollars
from twoarm.plans.power_check import Power
from twoarm.render.text import blocks, paragraph, table
from twoarm.study.reach import Reach


def init_text(study: Started, program: str) -> str:
    settings, (control, *treatments) = study.settings, study.arms
    agent = shlex.join(settings.command) if settings.command else f"{settings.harness}, {settings.model}"
    rows = [
        ["agent", f"{agent}; at most {dollars(settings.cap)} a session"],
        ["control", _arm(control)],
        *(["treatment", _arm(treatment)] for treatment in treatments),
        ["all delete" if treatments[1:] else "both delete", listing(study.removed, 8)],
        ["network", str(Reach.of(settings.network) or "open")],
        ["pilot", "suites/pilot.yaml: a sample of the tasks, twice in each arm"],
        [
            "trial",
            f"suites/main.yaml: {counted(settings.repetitions, 'repetition')}, to detect "
            f"{settings.effect * 100:.3g} points, with a ceiling of {dollars(settings.ceiling)}",
        ],
    ]
    notes = list(study.notes)
    notes += [
        "The arms do not differ yet, as no instructions were found to copy. Put the AGENTS.md, or whatever is on "
        f"trial, in {treatment.folder}/."
        for treatment in treatments
        if not treatment.files
    ]
    if study.inside_repository:
        notes.append("The study lies in the repository, so keep your own test runner out of its tasks/ folder.")
    mining = shlex.join(["mine", study.repository or "REPO", *study.mine_flags])
    return blocks(
        f"Started a study in {'this folder' if study.folder == '.' else study.folder}.\n{table(rows, left=2)}",
        *map(paragraph, notes),
        f"Next, if this is how your tests run: {program} {mining}",
    )


def _arm(arm: LaidArm) -> str:
    laid = f"with {listing(arm.files, 3)}, copied to {arm.folder}/" if arm.files else "nothing added"
    return f"{arm.id}: {laid}"


def tail(output: str, lines: int = 25) -> str:
    return textwrap.indent("\n".join(output.strip("\n").splitlines()[-lines:]), "    ")


def stratify_text(result: Stratified, program: str) -> str:
    sizes, cuts = bands(result.cuts) | {UNSIZED: "unknown"}, ",".join(map(str, result.cuts))
    origin = {"flag": "", "thirds": ", by thirds", "suite": ", as written in the suite"}[result.cuts_from]
    rows = [[stratum.id, sizes[stratum.id], f"{len(stratum.tasks):,}"] for stratum in result.strata]
    lists = [paragraph(listing(stratum.tasks, 30), f"{stratum.id}: ") for stratum in result.strata]
    review = result.to_review
    return blocks(
        f"{counted(len(result.lines), 'task')} by the lines that their references change; cut-offs {cuts}{origin}:\n"
        + table([["stratum", "lines", "tasks"], *rows], left=2),
        *(map(_suite, result.suites) if result.suites else ["\n".join(lists)]),
        paragraph(_overlap(result)),
        paragraph(f"Still flagged for review, in task.yaml: {listing(review, 5)}." if review else ""),
        f"Next: {program} {result.next}",
    )


def _suite(suite: Filled) -> str:
    if not (suite.tasks and suite.repetitions and suite.jobs):
        findings = (paragraph(str(finding), "  ") for finding in suite.findings)
        return "\n".join([f"Wrote {suite.file}, which cannot run yet:", *findings])
    jobs, worst, ceiling = suite.jobs, suite.worst_case_usd, suite.ceiling_usd
    text = f"Wrote {suite.file}: {counted(suite.tasks, 'task')} x {counted(suite.repetitions, 'repetition')}"
    text += f", {jobs:,} jobs" + (f", {dollars(worst)} if every session reaches its cap." if worst else ".")
    if not ceiling:
        text += " It has no ceiling unless `run` is given --ceiling USD."
    elif worst and worst > ceiling:
        text += f" The ceiling of {dollars(ceiling)} stops it early if jobs average over {dollars(ceiling / jobs)}."
    return paragraph(f"{text} {_power(suite.power)}" if suite.power else text)


def _power(power: Power) -> str:
    text = (
        f"It can detect a gain of {power.mde * 100:.0f} points" if power.mde else "It could miss even the largest gain"
    )
    if not power.underpowered:
        return f"{text}."
    needs = f"about {power.tasks_needed:,}" if power.tasks_needed else "far more"
    return (
        f"{text}; the registered {power.effect * 100:.3g} points need {needs} tasks. Mine more, raise "
        "mde.effect, or register with --accept-underpowered."
    )


def _overlap(result: Stratified) -> str:
    if not result.pilot_tasks or not (result.held_out or any(each.ceiling_usd for each in result.suites)):
        return ""
    if result.held_out:
        return f"Held out for the pilot: {counted(len(result.pilot_tasks), 'task')}."
    return (
        "The trial runs the pilot's tasks afresh. If you change an arm after seeing the pilot, stratify again with "
        "--hold-out, or the trial will flatter that arm."
    )


def references_text(result: References, program: str) -> str:
    tasks = result.tasks
    failed = [task for task in tasks if not task.ok]
    if not tasks and not result.halt:
        return f"The study has no task.\n\nNext: {program} mine REPO --verify COMMAND"
    faults = [
        "\n".join(filter(None, [paragraph(f"{task.id}: {task.reason} [{task.code}]"), tail(task.output)]))
        for task in failed
    ]
    total = f"{len(tasks) - len(failed):,} of {counted(len(tasks), 'task')} proved"
    total += "." if failed else ": the hidden tests fail at the start and pass with the reference."
    if recorded := sum(task.recorded for task in tasks):
        total += f" Wrote tests.json for {counted(recorded, 'task')}."
    if result.halt:
        ending = result.halt.message
    elif failed:
        names = [task.id for task in failed]
        ending = f"Next, once they are mended: {program} references {' '.join(names if len(names) <= 10 else ())}"
    else:
        ending = f"Next: {program} register SUITE, or first {program} stratify --into SUITE if the tasks are new"
    return blocks(*faults, total, ending.rstrip())
