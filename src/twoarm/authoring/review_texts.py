"""What `review` and `describe` print. `program` is how a command for this study begins."""

from collections import defaultdict

from twoarm.authoring.describe import Described
from twoarm.authoring.review import Review, Reviewed
from twoarm.findings import counted, listing
from twoarm.money import dollars
from twoarm.render.text import blocks, paragraph


def review_text(review: Review, program: str) -> str:
    flagged = [task for task in review.tasks if task.flags]
    unsolved = [task for task in review.tasks if task.id in review.unsolved]
    tried, written = sum(task.jobs > 0 for task in review.tasks), sum(task.model_written for task in review.tasks)
    head = f"{counted(len(review.tasks), 'task')}: {len(flagged):,} flagged"
    head += f", {written:,} with a model-written prompt." if written else "."
    if tried:
        head += f" Of the {tried:,} that ran in {listing(review.suites)}, no job solved {len(unsolved):,}."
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
        "\n".join(["No job solved:", *map(_unsolved, unsolved)]) if unsolved else "",
        paragraph(advice) if unsolved else "",
        ending,
    )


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
