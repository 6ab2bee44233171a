"""What the authoring commands print. `program` is how a command for this study begins."""

import shlex
import textwrap
from collections import Counter, defaultdict

from twoarm.authoring.harbor import Imported
from twoarm.authoring.init import LaidArm, Started
from twoarm.authoring.mining.mine import MAX_FAILURES_IN_A_ROW
from twoarm.authoring.mining.request import Mined
from twoarm.authoring.tasks.describe import Described
from twoarm.authoring.tasks.references import References
from twoarm.authoring.tasks.review import Review, Reviewed
from twoarm.authoring.tasks.strata import UNSIZED, bands
from twoarm.authoring.tasks.stratify import Filled, Stratified
from twoarm.core.errors import counted, listing
from twoarm.core.money import dollars
from twoarm.core.network import Reach
from twoarm.render.text import blocks, paragraph, table
from twoarm.stats.power import chance_text
from twoarm.trial.power_check import Power

# The codes whose reasons differ from commit to commit.
_DROPPED = {
    "reference_fails": "Its tests fail here, even with its own fix.",
    "timeout": "Its tests run past the timeout, even with its own fix.",
    "hangs": "Its tests hang without its fix. A low --timeout keeps it.",
    "already_passes": "Its tests pass even without its fix.",
    "flaky": "Its tests passed once and failed once.",
    "setup_failed": "It could not be prepared for its tests.",
    "duplicate": "It makes the same fix as another task.",
    "too_large": "It changes too many lines (--max-lines) or files.",
}
_SETUP_ADVICE = {
    "no_tests": "If the tests lie in an unusual place, name it with --tests GLOB.",
    "setup_failed": (
        "--prepare runs in a fresh copy of each commit, with an empty home folder. To show it a cache or a toolchain, "
        "list the path under `expose` in the suites."
    ),
    "already_passes": (
        "Tests that always pass may be running an installed copy of the code. Make --verify build and use the "
        "current folder's, and name no path of your checkout."
    ),
    "reference_fails": (
        "The tests run at the top of a fresh copy of each commit, with your PATH and an empty home folder. "
        "Install what they need with --prepare, and put {tests} in --verify to leave out unrelated tests."
    ),
    "no_module": (
        "Your own modules come from the fresh copy, never from your checkout or an install: if a build makes that "
        "one, build in --verify, and name no path of your checkout. "
        "Any other must be installed for the python on your PATH, or by --prepare."
    ),
    "timeout": (
        "--verify must end by itself: turn off any watch mode, as CI=1 does for Vitest. If it is only slow, raise "
        "--timeout, or put {tests} in it to run only the tests that a commit touched."
    ),
}


def init_text(study: Started, program: str) -> str:
    settings, (control, *treatments) = study.settings, study.arms
    agent = ", ".join(filter(None, [shlex.join(settings.command or [settings.harness]), settings.model]))
    gain = f"{settings.effect * 100:.3g} points"
    rows = [
        ["agent", f"{agent}; at most {dollars(settings.cap)} a session"],
        ["control", _arm(control)],
        *(["treatment", _arm(treatment)] for treatment in treatments),
        ["first removed", f"each commit's own {listing(study.removed, 3)}"],
        ["network", str(Reach.of(settings.network) or "open")],
        ["pilot", "suites/pilot.yaml: a sample of the tasks, twice in each arm"],
        ["trial", f"suites/main.yaml: to detect a gain of {gain}, with a ceiling of {dollars(settings.ceiling)}"],
    ]
    notes = list(study.notes)
    notes += [
        "The arms do not differ yet, as no instructions were found to copy. Put the AGENTS.md, or whatever is on "
        f"trial, in {treatment.folder}/."
        for treatment in treatments
        if not (treatment.files or treatment.model)
    ]
    return blocks(
        f"Started a study in {'this folder' if study.folder == '.' else study.folder}.\n{table(rows, left=2)}",
        *map(paragraph, notes),
        f"Next: {program} mine {shlex.quote(study.repository or 'REPO')}",
    )


def _arm(arm: LaidArm) -> str:
    laid = f"with {listing(arm.files, 3)}, copied to {arm.folder}/" if arm.files else "nothing added"
    return f"{arm.id}: {arm.model}, {laid}" if arm.model else f"{arm.id}: {laid}"


def tail(output: str, lines: int = 25) -> str:
    return textwrap.indent("\n".join(output.strip("\n").splitlines()[-lines:]), "    ")


def stratify_text(result: Stratified, program: str) -> str:
    sizes = bands(result.cuts) | {UNSIZED: "unknown"}
    thirds = ", in thirds" * (sum(stratum.id != UNSIZED for stratum in result.strata) == 3)
    origin = {"flag": "", "thirds": thirds, "suite": ", cut as the suite has it"}[result.cuts_from]
    rows = [[stratum.id, sizes[stratum.id], f"{len(stratum.tasks):,}"] for stratum in result.strata]
    lists = [paragraph(listing(stratum.tasks, 30), f"{stratum.id}: ") for stratum in result.strata]
    review = result.to_review
    return blocks(
        f"{counted(len(result.lines), 'task')}, by the lines that their known fixes change{origin}:\n"
        + table([["stratum", "lines", "tasks"], *rows], left=2),
        *(map(_suite, result.suites) if result.suites else ["\n".join(lists)]),
        paragraph(_overlap(result)),
        paragraph(f"{counted(len(review), 'prompt')} may be poor: see `{program} review`." if review else ""),
        f"Next: {program} {result.next}",
    )


def _suite(suite: Filled) -> str:
    if not (suite.tasks and suite.repetitions and suite.jobs):
        findings = (paragraph(str(finding), "  ") for finding in suite.findings)
        return "\n".join([f"Wrote {suite.file}, which cannot run yet:", *findings])
    jobs, worst, ceiling = suite.jobs, suite.worst_case_usd, suite.ceiling_usd
    text = f"Wrote {suite.file}: {counted(suite.tasks, 'task')} x {counted(suite.repetitions, 'repetition')}"
    text += f" with {suite.looks} looks" if suite.looks and suite.looks > 1 else ""
    text += f", {jobs:,} jobs" + (f", {dollars(worst)} if every session reaches its cap." if worst else ".")
    if not ceiling:
        text += " It has no ceiling unless `run` is given --ceiling USD."
    elif worst and worst > ceiling:
        text += f" The ceiling of {dollars(ceiling)} stops it early if jobs average over {dollars(ceiling / jobs)}."
    if isinstance(suite.chance, float):
        text += f" Its chance of a right decision is {chance_text(suite.chance)}."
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
        return f"The study has no task.\n\nNext: {program} mine REPO"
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


def review_text(review: Review, program: str) -> str:
    flagged = [task for task in review.tasks if task.flags]
    unsolved = [task for task in review.tasks if task.id in review.unsolved]
    tried, written = sum(task.jobs > 0 for task in review.tasks), sum(task.model_written for task in review.tasks)
    head = f"Of {counted(len(review.tasks), 'task')}, {len(flagged) or 'none'} flagged for a poor prompt"
    head += f", {written:,} with a model-written prompt." if written else "."
    if tried:
        ran = f"{counted(tried, 'task')} that ran in {listing(review.suites)}"
        head += (
            f" Never solved: {len(unsolved):,} of the {ran}." if unsolved else f" Some job solved each of the {ran}."
        )
    else:
        head += " After a pilot, this also lists the tasks that no job solved."
    flags = (
        "\n".join([f"  {task.id}", *(paragraph(f"{flag.message} [{flag.code}]", "    ") for flag in task.flags)])
        for task in flagged
    )
    advice = (
        "A test that every job fails may ask for what the prompt does not say. Mend the prompt, or take the test out "
        "of tests.json. A task that is only hard may stay."
    )
    suite = review.trials[0] if len(review.trials) == 1 else "SUITE"
    ending = f"Next: edit those prompts, or pay an agent to: {program} describe {suite} --flagged --ceiling USD"
    if all(task.sealed for task in flagged):
        ending = ""
    if any(task.sealed for task in (*flagged, *unsolved)):
        ending = blocks("A trial that has begun has sealed its tasks. Mend those only for a new `version`.", ending)
    return blocks(
        paragraph(head),
        "\n".join(["Flagged; after each edit, delete the Review lines in its task.yaml:", *flags]) if flagged else "",
        "\n".join(["Never solved:", *map(_unsolved, unsolved)]) if unsolved else "",
        paragraph(advice) if unsolved else "",
        ending,
    )


def imported_text(imported: Imported, program: str) -> str:
    names = f": {listing(imported.tasks)}" if imported.tasks else ""
    lines = [f"Imported {counted(len(imported.tasks), 'task')}{names}."]
    for reason, count in Counter(each.reason for each in imported.rejected).most_common():
        paths = listing((each.path for each in imported.rejected if each.reason == reason), 3)
        lines.append(f"Rejected {count}, as {reason}: {paths}")
    if imported.tasks:
        lines.append(f"Next: set `sandbox: docker` in the suites, and prove the tasks: {program} references")
    return "\n".join(lines)


def _unsolved(task: Reviewed) -> str:
    tests = [f"    {name}" for name in task.always_failed[:10]]
    tests += [f"    and {len(task.always_failed) - 10:,} more"] * (len(task.always_failed) > 10)
    head = f"  {task.id}, in {counted(task.jobs, 'job')}"
    return "\n".join([f"{head}; every one failed:", *tests]) if tests else head


def describe_text(result: Described, program: str) -> str:
    by_reason = defaultdict(list)
    for task in result.tasks:
        by_reason[task.reason].append(task.id)
    rewritten = by_reason.pop("", [])
    head = f"Rewrote {counted(len(rewritten), 'prompt')}, for {dollars(result.charged_usd)}."
    if rewritten:
        head += " Read them: they are model-written. Each earlier prompt lies beside the new one, named .original."
    if result.untried and not result.halt:
        head += f" The ceiling left {counted(len(result.untried), 'task')}; the same command goes on with those."
    left = [paragraph(f"{listing(names, 5)}: {reason}", "  ") for reason, names in by_reason.items()]
    return blocks(
        paragraph(head),
        "\n".join([f"Left as they were; {result.logs}/ has each session:", *left]) if left else "",
        result.halt.message if result.halt else f"Next: {program} review",
    )


def mine_text(mined: Mined, program: str) -> str:
    tasks, rejected = mined.tasks, mined.rejected
    earlier = len(tasks) - len(mined.added)
    head = f"Kept {counted(len(tasks), 'task')} from {counted(len(tasks) + len(rejected), 'commit')}"
    head += f", {earlier:,} of them in an earlier run." if earlier else "."
    notes = []
    if mined.gave_up and mined.untried:
        cause = f"the last {MAX_FAILURES_IN_A_ROW} that it tried all failed" if tasks else "all that it tried failed"
        older = f"{counted(mined.untried, 'older commit')} untried"
        notes.append(f"It stopped because {cause}, and left {older}; --rev can start further back.")
    elif mined.untried and not mined.halt:
        notes.append(f"A higher --limit goes on to the other {counted(mined.untried, 'commit')}.")
    if mined.remembered:
        notes.append(f"{counted(mined.remembered, 'commit')} had failed in an earlier run; --retry tries again.")
    if mined.shallow and not mined.untried:
        notes.append("This clone is shallow: `git fetch --unshallow` would bring older commits.")
    if flagged := len(tasks) - len(mined.unflagged):
        notes.append(f"{counted(flagged, 'prompt')} may say too little, or give the fix away: see `{program} review`.")
    if mined.halt:
        ending = mined.halt.message
    elif tasks:
        ending = f"Next: {program} stratify --into main"
    else:
        ending = blocks(why_none_kept(mined), f"Next, with other settings: {program} mine REPO --verify COMMAND")
    return blocks(paragraph(" ".join([head, *notes])), _dropped(mined), ending)


def _dropped(mined: Mined) -> str:
    by_code = defaultdict(list)
    for each in mined.rejected:
        by_code[each.code].append(each)
    lines = [
        paragraph(_DROPPED.get(code, group[0].reason), f"{len(group):>7,}  ")
        for code, group in sorted(by_code.items(), key=lambda item: -len(item[1]))
    ]
    return "\n".join([f"Dropped; {mined.log} has each commit, with its tests' output:", *lines]) if lines else ""


def why_none_kept(mined: Mined) -> str:
    """The commonest cause, what it printed, and its remedy."""
    causes = [each for each in mined.rejected if each.code in _SETUP_ADVICE]
    causes = [each for each in causes if each.code != "no_tests"] or causes
    if not causes:
        return ""
    code, output = Counter(each.code for each in causes).most_common(1)[0][0], mined.typical_output
    reason = next(each.reason for each in causes if each.code == code)
    no_module = code == "reference_fails" and "No module named" in output
    return blocks(
        paragraph(f"The commonest cause: {reason}") + (f"\n{tail(output)}" if output else ""),
        paragraph(_SETUP_ADVICE["no_module" if no_module else code]),
    )
