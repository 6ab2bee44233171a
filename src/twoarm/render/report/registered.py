"""The report of a registered suite. While it is blinded, its dossier holds no result to show."""

from twoarm.findings import Json, counted
from twoarm.render import comparison as words
from twoarm.render import summary as told
from twoarm.render.report import parts
from twoarm.render.report.figures.flow import flow_drawing
from twoarm.render.report.figures.intervals import effect_drawing
from twoarm.render.report.figures.spend import spend_drawing
from twoarm.render.report.outline import Block, Figure, Paragraph, Report, Table, notes, paragraph, sections
from twoarm.render.report.plan import arm_facts, checking_blocks, plan_blocks
from twoarm.render.verdict import explanation, headline
from twoarm.results.dossier import Course, Dossier
from twoarm.results.task_results import TaskResults


def registered_report(dossier: Dossier, plan: Json) -> Report:
    summary, results, course = dossier.summary, dossier.results, dossier.course
    arms = summary["control"], summary["treatment"]
    findings: list[tuple[str, list[Block]]] = [("Progress", _progress(summary))]
    if results and course:
        findings = [
            ("The effect", _effect(summary["primary"], plan, arms)),
            ("Secondary outcomes", _secondary(summary["secondary"], arms)),
            ("Strata", parts.strata_blocks(summary["strata"], arms)),
            ("Task by task", parts.task_blocks(results, arms)),
            ("From plan to analysis", _flow(summary, plan, results, course)),
            ("Spend", _spend(summary, course)),
        ]
    kind = "Pre-registered paired trial" if dossier.seal else "Plan of a paired trial"
    return Report(
        title=dossier.title or f"{arms[1]} against {arms[0]}",
        kind=f"{kind}: suite {summary['suite']}, version {summary['version']}",
        question=dossier.question or f"Does {arms[1]} do better than {arms[0]} on {_primary_id(plan)}?",
        answer=headline(summary),
        grounds=[*explanation(summary), *(each["message"] for each in summary["caveats"]), *_warnings(summary)],
        verdict=summary["primary"] and summary["primary"]["verdict"],
        arms=arm_facts(dossier),
        sections=sections(
            *findings,
            ("Deviations and earlier versions", _deviations(summary)),
            ("The registration", plan_blocks(dossier, plan)),
            ("How to check this report", checking_blocks(summary)),
        ),
    )


def _primary_id(plan: Json) -> str:
    return next(str(each["id"]) for each in plan["outcomes"] if each["role"] == "primary")


def _warnings(summary: Json) -> list[str]:
    """A reader who stops at the verdict must still learn that there is more to know."""
    counts = (len(summary["deviations"]), "deviation"), (len(summary["earlier_versions"]), "earlier version")
    found = " and ".join(counted(number, noun) for number, noun in counts if number)
    return [f"This report lists {found} below."] if found else []


def _progress(summary: Json) -> list[Block]:
    pairs = summary["pairs"]
    return [
        Paragraph(
            f"Complete so far: {pairs['complete']:,} of {counted(pairs['planned'], 'planned pair')}. A pair is one "
            "task, run once in each arm. No outcome is shown before the end, so that none can sway when to stop."
        ),
        *paragraph([told.spend_sentence(summary), *told.void_sentences(summary)]),
    ]


def _effect(primary: Json, plan: Json, arms: parts.Arms) -> list[Block]:
    if primary["difference"] is None:
        return []
    planned = plan["mde"]["effect"] * (1 if primary["better"] == "higher" else -1)
    caption = (
        f"{parts.reading_of_interval(primary)} The dashed line is the effect that the trial was planned to detect, "
        "its registered minimum detectable effect."
    )
    reading = [
        "The p-value says how often chance alone would give a difference this large if the arms were alike. The plan "
        f"calls a difference real only at {plan['analysis']['alpha']:g} or less; a higher value does not show that "
        "there is none."
    ] * (primary["p_value"] is not None)
    return [
        Figure("effect", effect_drawing(primary, *arms, planned), caption),
        Table(words.comparison_rows([primary], "primary outcome", *arms)),
        *paragraph(["The verdict rests on this outcome alone.", *parts.meanings([primary]), *reading]),
    ]


def _secondary(outcomes: list[Json], arms: parts.Arms) -> list[Block]:
    if not outcomes:
        return []
    totals = [words.totals(each, *arms) for each in outcomes if each["outcome"] != "acceptance" and each["tasks"]]
    if any(each["scale"] == "ratio" for each in outcomes):
        totals.append("A difference in percent is that of a typical task, so the totals can tell another story.")
    return [
        *paragraph(
            ["These are for description only: the trial was not planned to test them.", *parts.meanings(outcomes)]
        ),
        *parts.outcomes_figure(outcomes, arms),
        Table(words.comparison_rows(outcomes, "outcome", *arms)),
        *paragraph(totals),
    ]


def _flow(summary: Json, plan: Json, results: TaskResults, course: Course) -> list[Block]:
    pairs, primary = summary["pairs"], summary["primary"]
    analysed = sum(task.jobs[0] for task in results.tasks if task.difference is not None)
    design = f"{counted(len(results.tasks), 'task')}, {counted(plan['stopping']['repetitions'], 'repetition')}"
    start = [f"{counted(pairs['planned'], 'pair')} planned", design]
    end = [f"{counted(analysed, 'pair')} analysed", f"on {counted(primary['tasks'], 'task')}"]
    if unusable := pairs["complete"] - analysed:
        end.append(f"{unusable:,} more had no usable value")
    caption = (
        "A pair is one task, run once in each arm; each run is a job. An attempt is void when something around the "
        "agent failed, such as its connection: it is paid for and never scored, and its job is tried again or skipped."
    )
    return [
        Figure("flow", flow_drawing(course.flows, pairs["planned"], start, end), caption),
        *paragraph([*told.void_sentences(summary), *told.uptake_sentences(summary), *told.ending_sentences(summary)]),
        *notes("Missing pairs", told.missing_notes(summary)),
        *notes("Left out for want of a value", told.left_out_notes([primary, *summary["secondary"]])),
    ]


def _spend(summary: Json, course: Course) -> list[Block]:
    blocks = paragraph([told.spend_sentence(summary)])
    if summary["spend"]["charged_usd"]:
        jobs, ceiling = 2 * summary["pairs"]["planned"], summary["spend"]["ceiling_usd"]
        drawing = spend_drawing(course.charges, jobs, ceiling, summary["control"], summary["treatment"])
        caption = "The running total of what was charged. No job starts once it has reached the ceiling."
        if summary["void_causes"]:
            caption += " A mark on the lower axis is a job with a void attempt, whose cost is included."
        blocks.append(Figure("spend", drawing, caption))
    return blocks


def _deviations(summary: Json) -> list[Block]:
    deviations = notes("Deviations from the plan", [each["message"] for each in summary["deviations"]])
    earlier = notes("Earlier versions", told.earlier_notes(summary))
    if summary["status"] == "not_sealed":
        return earlier
    absent = {
        "No deviation from the plan was found.": deviations,
        "There is no earlier version of this trial.": earlier,
    }
    return [*deviations, *earlier, *paragraph(sentence for sentence, found in absent.items() if not found)]
