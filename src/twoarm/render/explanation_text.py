"""An explanation in words: what `explain` prints, and what `view` opens with."""

from collections.abc import Mapping, Sequence

from twoarm.analysis.explanation import Explanation, TaskExplanation
from twoarm.analysis.pilot import Accepted
from twoarm.core.errors import counted, listing
from twoarm.render.job_text import job_table, outcome_name
from twoarm.render.numbers import amount, comparison_rows
from twoarm.render.text import blocks, paragraph, paragraphs, table

EXPLORATORY = "This is exploratory, and gives no verdict: among many tasks and measures, some differ by chance alone."
_NOT_RANDOMISED = (
    "This split is not randomised: the agent chose when to use it, perhaps on the easier tasks, so it does not show "
    "what using it causes."
)
_MAX_TASKS = 10
_MAX_FAILURES = 5


def explanation_text(explained: Explanation, whole_suite: bool, show: str) -> str:
    """What `explain` prints. `show` is the command line that lists the suite's jobs."""
    opening = paragraph(f"Suite {explained.suite}, version {explained.version}. {EXPLORATORY}")
    if not explained.jobs:
        return blocks(opening, "No job has a record yet.")
    listed = [task for task in explained.tasks if task.gap][:_MAX_TASKS] if whole_suite else explained.tasks
    tasks = "\n".join(filter(None, [_ranking(explained, len(listed)) * whole_suite, _task_table(explained, listed)]))
    behaviour = [f"{paragraph(title)}\n{table(rows)}" for title, rows in behaviour_tables(explained)]
    return blocks(
        opening,
        tasks,
        "" if whole_suite else job_table(explained.jobs),
        _failures(explained, listed, _MAX_FAILURES if whole_suite else None),
        *behaviour,
        paragraphs(uptake_sentences(explained)),
        f"To read a job: {show} {_telling_job(explained, listed)}",
    )


def differing_sentence(explained: Explanation) -> str:
    differing, tasks = sum(bool(task.gap) for task in explained.tasks), counted(len(explained.tasks), "task")
    outcome = outcome_name(explained.ranked_by.id, explained.model_judged)
    return f"The arms differ in {outcome} on {differing:,} of {tasks}."


def _ranking(explained: Explanation, listed: int) -> str:
    more = listed < len(explained.tasks) and explained.tasks[listed].gap
    return differing_sentence(explained) + (f" These {listed} differ most." if more else "")


def _task_table(explained: Explanation, tasks: Sequence[TaskExplanation]) -> str:
    rows = [[task.id, *(task_cell(explained, task, arm) for arm in explained.arms)] for task in tasks]
    return table([[cell_heading(explained), *explained.arms], *rows]) if rows else ""


def cell_heading(explained: Explanation) -> str:
    return "jobs accepted" if explained.ranked_by.binary else f"mean {explained.ranked_by.id} (jobs accepted)"


def task_cell(explained: Explanation, task: TaskExplanation, arm: str) -> str:
    share = f"{task.accepted[arm]} of {task.recorded[arm]}"
    return share if explained.ranked_by.binary else f"{amount(explained.ranked_by, task.means[arm])} ({share})"


def _failures(explained: Explanation, tasks: Sequence[TaskExplanation], most: int | None) -> str:
    """The table of what failed. The names come last, since a test's can be of any length."""
    rows, blank = [], [""] * len(explained.arms)
    for task in tasks:
        failures = failure_rows(explained, task)
        shown = [[*counts, name] for name, *counts in failures[:most]]
        shown += [[*blank, f"and {len(failures) - len(shown):,} more"]] * (len(failures) > len(shown))
        rows += [["" if at else task.id, *cells] for at, cells in enumerate(shown)]
    header = ["task", *explained.arms, "test or gate"]
    return f"What failed, and in how many jobs:\n{table([header, *rows], len(header))}" if rows else ""


def failure_rows(explained: Explanation, task: TaskExplanation) -> list[list[str]]:
    """A row for each failed test, then for each gate, those that part the arms most first."""

    def rows(prefix: str, by_arm: Mapping[str, Mapping[str, int]]) -> list[list[str]]:
        counts = {
            name: [by_arm[arm].get(name, 0) for arm in explained.arms] for each in by_arm.values() for name in each
        }
        ranked = sorted(counts, key=lambda name: (min(counts[name]) - max(counts[name]), name))
        return [[prefix + name, *map(str, counts[name])] for name in ranked]

    return rows("", task.failed_tests) + rows("gate ", task.failed_gates)


def behaviour_tables(explained: Explanation) -> list[tuple[str, list[list[str]]]]:
    tables = []
    for arm in explained.treatments:
        if comparisons := [each for each in explained.behaviour if each.arm == arm]:
            header, *body = comparison_rows(comparisons, "per job", explained.control, arm)
            rows = [header, *([outcome_name(name, explained.model_judged), *cells] for name, *cells in body)]
            # One task gives no interval.
            rows = rows if len(explained.tasks) > 1 else [[row[0], *row[2:-1]] for row in rows]
            tables.append((f"How {arm} behaved beside {explained.control}, accepted or not:", rows))
    return tables


def uptake_sentences(explained: Explanation, *, naming: bool = True) -> list[str]:
    """Acceptance with and without uptake. With `naming`, they name the jobs that showed none."""
    sentences = []
    for arm, split in explained.uptake.items():
        sides = [_side(split.used, "showed use of the change"), _side(split.unused, "did not")]
        unused = listing(job.id for job in explained.jobs if naming and job.arm == arm and job.uptake is False)
        sentences.append(f"Uptake in {arm}: {'; '.join(sides)}.{f' Without it: {unused}.' if unused else ''}")
    is_split = any(each.used.jobs and each.unused.jobs for each in explained.uptake.values())
    return sentences + [_NOT_RANDOMISED] * is_split


def _side(side: Accepted, words: str) -> str:
    accepted = f", with {side.accepted:,} accepted ({side.accepted / side.jobs:.1%})" if side.jobs else ""
    return f"{counted(side.jobs, 'job')} {words}{accepted}"


def _telling_job(explained: Explanation, listed: Sequence[TaskExplanation]) -> str:
    jobs = [job for job in explained.jobs if listed and job.task == listed[0].id] or explained.jobs
    return next((job for job in jobs if not job.accepted), jobs[0]).id
