"""What `mine` prints. `program` is how a command for this study begins."""

from collections import defaultdict

from twoarm.authoring.mining.request import Flagged, Mined
from twoarm.authoring.texts import tail
from twoarm.findings import counted, listing
from twoarm.render.text import blocks, paragraph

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
        "--verify runs at the top of a fresh copy of each commit, with your PATH and an empty home folder. "
        "Install what it needs with --prepare, and put {tests} in it to leave out unrelated tests."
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


def mine_text(mined: Mined, program: str) -> str:
    tasks, rejected = mined.tasks, mined.rejected
    earlier = len(tasks) - len(mined.added)
    head = f"Kept {counted(len(tasks), 'task')} from {counted(len(tasks) + len(rejected), 'commit')}"
    head += f", {earlier:,} of them in an earlier run." if earlier else "."
    notes = []
    if mined.gave_up and mined.untried:
        notes.append(f"As none held, it left {counted(mined.untried, 'commit')} untried; --rev can start further back.")
    elif mined.untried and not mined.halt:
        notes.append(f"A higher --limit goes on to the other {counted(mined.untried, 'commit')}.")
    if mined.remembered:
        notes.append(f"{counted(mined.remembered, 'commit')} had failed in an earlier run; --retry tries again.")
    if mined.shallow and not mined.untried:
        notes.append("This clone is shallow: `git fetch --unshallow` would bring older commits.")
    if mined.halt:
        ending = mined.halt.message
    else:
        ending = f"Next: {program} stratify --into main" if tasks else _nothing_kept(mined, program)
    return blocks(paragraph(" ".join([head, *notes])), _dropped(mined), _flagged(mined.flagged), ending)


def _dropped(mined: Mined) -> str:
    by_reason = defaultdict(list)
    for each in mined.rejected:
        by_reason[each.reason].append(each.commit[:8])
    lines = [
        paragraph(f"{reason} ({listing(commits, 3)})", f"{len(commits):>7,}  ")
        for reason, commits in sorted(by_reason.items(), key=lambda group: -len(group[1]))
    ]
    return "\n".join([f"Dropped; {mined.log} has each commit, with its tests' output:", *lines]) if lines else ""


def _flagged(flagged: list[Flagged]) -> str:
    by_task = defaultdict(list)
    for flag in flagged:
        by_task[flag.task].append(paragraph(flag.message, "    "))
    head = f"{counted(len(by_task), 'prompt')} to review. After each edit, delete the Review lines in its task.yaml:"
    lines = [line for task, messages in by_task.items() for line in (f"  tasks/{task}/prompt.md", *messages)]
    return "\n".join([head, *lines]) if lines else ""


def _nothing_kept(mined: Mined, program: str) -> str:
    codes = [each.code for each in mined.rejected if each.code in _SETUP_ADVICE]
    proved = [code for code in codes if code != "no_tests"] or codes
    output = mined.typical_output
    return blocks(
        output and f"One of them printed:\n{tail(output)}",
        _advice(max(proved, key=proved.count, default=""), output),
        f"Next, with other settings: {program} mine REPO --verify COMMAND",
    )


def early_warning(code: str, reason: str, output: str) -> str:
    head = paragraph(f"No commit has held so far; Ctrl-C stops, if the set-up is at fault. {reason}")
    return "\n".join(filter(None, [head, tail(output, 10), _advice(code, output)]))


def _advice(code: str, output: str) -> str:
    no_module = code == "reference_fails" and "No module named" in output
    return paragraph(_SETUP_ADVICE.get("no_module" if no_module else code, ""))
