"""The report of a registered suite."""

import json
import shlex
from collections.abc import Sequence

from msgspec import structs

from twoarm.analysis.comparison import Comparison
from twoarm.analysis.decision import ContrastResult
from twoarm.analysis.observations import TaskResults, task_results
from twoarm.analysis.participant_flow import charges, flows
from twoarm.analysis.registered import Results, Trial
from twoarm.analysis.verdict import Evidence, Primary
from twoarm.core.errors import counted, listing
from twoarm.core.money import dollars
from twoarm.render import numbers as words
from twoarm.render import spend as told
from twoarm.render.report import parts
from twoarm.render.report.charts import effect_drawing, flow_drawing, spend_drawing
from twoarm.render.report.decision_sections import decision_blocks, looks_blocks, treatments_blocks
from twoarm.render.report.outline import (
    Block,
    Code,
    Facts,
    Figure,
    Folded,
    Outline,
    Paragraph,
    Section,
    Table,
    notes,
    of_treatments,
    paragraph,
    sections,
)
from twoarm.render.result import answer_of, answers, scope
from twoarm.stats.power import chance_text
from twoarm.trial.order import Contrast
from twoarm.trial.plan import RegisteredPlan
from twoarm.trial.power_check import Power, effect_size
from twoarm.trial.seal import SealedArm

_SCALES = {"ratio": " (as a ratio)", "total_ratio": " (as a ratio of totals)"}
_TONES = {"adopt": "favourable", "reject": "unfavourable", "undecided": "inconclusive"}


def arm_facts(trial: Trial) -> Facts:
    control, *treatments = map(_arm, trial.seal.arms) if trial.seal else trial.plan.arms
    return Facts([*(("On trial", each) for each in treatments), ("Compared with", control)])


def plan_blocks(trial: Trial) -> list[Block]:
    seal, plan, registration = trial.seal, trial.plan, trial.plan.registration
    opening = "This plan is not sealed, so it can still change."
    if seal:
        opening = f"This plan was sealed on {seal.sealed_at[:10]} (UTC), before any of its jobs ran."
    strata, stopping = registration.strata, registration.stopping
    sizes = listing(f"{each.id} ({len(each.tasks):,})" for each in strata)
    primary, *secondary = (each.id + _SCALES.get(each.scale, "") for each in plan.outcomes)
    over, rule = "on these tasks alone" if plan.method.about == "these_tasks" else "over tasks", plan.rule
    shared = f", shared among {len(plan.treatments)} treatments" if plan.treatments[1:] else ""
    interim = f"{stopping.looks} looks, at which it may stop" if stopping.looks > 1 else "no interim analysis"
    facts = [
        ("Tasks", f"{len(plan.caps):,}" + (f", in the strata {sizes}" if len(strata) > 1 else "")),
        ("Primary outcome", primary),
        ("Secondary outcomes", ", ".join(secondary) or "none"),
        ("A job is accepted on", ", ".join(registration.acceptance.gates)),
        ("Test", f"two-sided {plan.method.label} {over}, at alpha {plan.alpha:g}{shared}"),
        *([("Decision", f"margin {rule.margin * 100:g} points, saving {rule.saving * 100:g}%")] if rule else []),
        *([("Power", _power(plan, seal.power))] if seal else []),
        ("Run order", f"shuffled by the seed {registration.run_order.seed}"),
        (
            "Stopping rule",
            f"{counted(stopping.repetitions, 'repetition')} of each task in each arm, or "
            f"{dollars(stopping.budget_ceiling_usd)} charged; {interim}",
        ),
    ]
    written = Folded("The registration as written, in JSON", Code(_as_json(plan.written)))
    return [Paragraph(opening), Facts(facts), written]


def checking_blocks(trial: Trial) -> list[Block]:
    digest = [("Registration digest", trial.plan.registration_digest)]
    recipe = "The registration digest is the SHA-256 of the registration as written, in its RFC 8785 form."
    if (head := trial.journal_head) is None:
        return [Facts(digest, literal=True), Paragraph(recipe)]
    suite = f"{shlex.quote(trial.plan.suite)} --suite-version {trial.plan.version}"
    return [
        Facts([*digest, ("Plan digest", trial.plan_digest or ""), ("Journal head", head)], literal=True),
        Paragraph(
            f"{recipe} The plan digest also covers every task, arm and file that was sealed. "
            "The journal notes every launch and record in a chain that starts at the sealed plan, and its "
            "head depends on all of it. In a copy of the study, the first command audits the records against this "
            "head, and the second confirms that they give this report."
        ),
        Code(f"twoarm verify {suite} \\\n  --head {head}\ntwoarm report {suite} --out THIS_FILE --check"),
        Paragraph(
            "Whoever holds a study could redo all of it, dates included. So the plan digest proves that the plan came "
            "first only if it was published before the trial ran, and the head proves that nothing has changed only "
            "since it was published."
        ),
    ]


def _arm(arm: SealedArm) -> str:
    agent = [] if arm.harness == "command" else [arm.harness, arm.harness_version]
    setting = ", ".join(filter(None, [" ".join(filter(None, agent)), arm.model]))
    about = "; ".join(filter(None, [arm.title, setting]))
    return f"{arm.id} ({about})" if about else arm.id


def _power(plan: RegisteredPlan, power: Power) -> str:
    effect = effect_size(power.effect, plan.primary.id, plan.primary.scale, plan.primary.unit)
    return f"{chance_text(power.power)} to detect a true effect of {effect}, under the plan's assumptions"


def _as_json(registration: object) -> str:
    """A line for each key, and for each stratum and outcome: a line for each task would run to pages."""

    def lines(value: object) -> str:
        if not isinstance(value, list):
            return json.dumps(value, ensure_ascii=False)
        return "[\n" + ",\n".join(f"    {json.dumps(each, ensure_ascii=False)}" for each in value) + "\n  ]"

    assert isinstance(registration, dict)
    return "{\n" + ",\n".join(f'  "{key}": {lines(value)}' for key, value in registration.items()) + "\n}"


def registered_report(trial: Trial) -> Outline:
    plan, treatments, verdict = trial.plan, listing(trial.plan.treatments), None
    if isinstance(trial, Results):
        each_one = {each.treatment: _findings(trial, each) for each in trial.contrasts}
        findings = [
            *sections(("The treatments", treatments_blocks(trial))),
            *of_treatments(each_one),
            *sections(("Spend", _spend(trial))),
        ]
        verdict = None if trial.contrasts[1:] else _TONES.get(last := trial.contrasts[0].conclusions[-1], last)
    else:
        findings = sections(("Progress", _progress(trial)))
    kind = "Pre-registered paired trial" if trial.seal else "Plan of a paired trial"
    told_of_each = answers(trial)
    grounds = [] if told_of_each[1:] else told_of_each[0][1:]
    asked = f"Does {' or '.join(plan.treatments)} do better than {plan.control} on {plan.primary.id}?"
    if plan.rule:
        asked = f"Should {' or '.join(plan.treatments)} replace {plan.control}?"
    return Outline(
        title=trial.title or f"{treatments} against {plan.control}",
        kind=f"{kind}: suite {plan.suite}, version {plan.version}",
        question=trial.question or asked,
        answer=" ".join(each[0] for each in told_of_each),
        grounds=[*grounds, *(each.message for each in trial.caveats), *_warnings(trial)],
        verdict=verdict,
        arms=arm_facts(trial),
        sections=findings
        + sections(
            ("Deviations and earlier versions", _deviations(trial)),
            ("The registration", plan_blocks(trial)),
            ("How to check this report", checking_blocks(trial)),
        ),
    )


def _findings(trial: Results, result: ContrastResult) -> list[Section]:
    plan, arms = trial.plan, Contrast(trial.plan.control, result.treatment)
    planned = {task: each.id for each in plan.registration.strata for task in sorted(each.tasks)}
    tasks = task_results(
        [each for each in plan.outcomes if not each.per_accepted],
        Evidence(plan, trial.progress, trial.observations, arms.treatment).tasks,
        planned,
    )
    own_answer = [Paragraph(each) for each in answer_of(trial, result)] if plan.treatments[1:] else []
    return sections(
        ("The result", own_answer),
        ("The decision", decision_blocks(plan, result)),
        ("Look by look", looks_blocks(trial, result)),
        ("The effect", _effect(result.primary, plan, arms)),
        ("Secondary outcomes", _secondary(result.secondary, arms)),
        ("Strata", parts.strata_blocks(result.strata, arms)),
        ("Task by task", parts.task_blocks(tasks, arms)),
        ("From plan to analysis", _flow(trial, result, tasks)),
    )


def _warnings(trial: Trial) -> list[str]:
    """A reader who stops at the verdict must still learn that there is more to know."""
    counts = (len(trial.deviations), "deviation"), (len(trial.earlier_versions), "earlier version")
    found = " and ".join(counted(number, noun) for number, noun in counts if number)
    return [f"This report lists {found} below."] if found else []


def _progress(trial: Trial) -> list[Block]:
    pairs = trial.pairs
    return [
        Paragraph(
            f"Complete so far: {pairs.complete:,} of {counted(pairs.planned, 'planned pair')}. A pair is one "
            "task, run once in each arm. No outcome is shown before the end, so that none can sway when to stop."
        ),
        *paragraph([told.spend_sentence(trial.account), *told.void_sentences(trial.account)]),
    ]


def _effect(primary: Primary, plan: RegisteredPlan, arms: Contrast) -> list[Block]:
    if primary.difference is None:
        return []
    planned = plan.registration.mde.effect * (1 if primary.better == "higher" else -1)
    caption = (
        f"{parts.reading_of_interval(primary)} The dashed line is the effect that the trial was planned to detect, "
        "its registered minimum detectable effect."
    )
    reading = [
        "The p-value says how often chance alone would give a difference this large if the arms were alike. The plan "
        f"calls a difference real only at {plan.alpha:g} or less; a higher value does not show that "
        "there is none."
    ] * (primary.p_value is not None)
    return [
        Figure("effect", effect_drawing(primary, *arms, planned), caption),
        Table(_scopes(primary, arms)),
        *paragraph(["The verdict rests on this outcome alone.", *parts.meanings([primary]), *reading]),
    ]


def _scopes(primary: Primary, arms: Contrast) -> list[list[str]]:
    header, row = words.comparison_rows([primary], "primary outcome", *arms)
    if primary.about != "these_tasks":
        return [header, row]
    wider = words.interval(structs.replace(primary, interval=primary.similar_tasks_interval))
    return [[*header[:-1], f"{header[-1]} {scope(primary)}", "on tasks like them"], [*row, wider]]


def _secondary(outcomes: Sequence[Comparison], arms: parts.Arms) -> list[Block]:
    if not outcomes:
        return []
    totals = words.totals_of(outcomes, arms)
    if typical := [each.outcome for each in outcomes if each.scale == "ratio"]:
        # Beside the bill, which is a ratio of totals, the sentence must say which rows it means.
        whose = f" in {listing(typical)}" * any(each.scale == "total_ratio" for each in outcomes)
        totals.append(
            f"A difference in percent{whose} is that of a typical task, so the totals can tell another story."
        )
    return [
        *paragraph(
            ["These are for description only: the trial was not planned to test them.", *parts.meanings(outcomes)]
        ),
        *parts.outcomes_figure(outcomes, arms),
        Table(words.comparison_rows(outcomes, "outcome", *arms)),
        *paragraph(totals),
    ]


def _flow(trial: Results, result: ContrastResult, results: TaskResults) -> list[Block]:
    plan, arms = trial.plan, flows(trial, Contrast(trial.plan.control, result.treatment))
    analysed = sum(task.jobs[0] for task in results.tasks if task.difference is not None)
    design = f"{counted(len(results.tasks), 'task')}, {counted(plan.registration.stopping.repetitions, 'repetition')}"
    start = [f"{counted(plan.block_count, 'pair')} planned", design]
    end = [f"{counted(analysed, 'pair')} analysed", f"on {counted(result.primary.tasks, 'task')}"]
    if unusable := arms[0].recorded - arms[0].unpaired - analysed:
        end.append(f"{unusable:,} more had no usable value")
    caption = (
        "A pair is one task, run once in each arm; each run is a job. An attempt is void when something around the "
        "agent failed, such as its connection: it is paid for and never scored, and its job is tried again or skipped."
    )
    return [
        Figure("flow", flow_drawing(arms, plan.block_count, start, end), caption),
        *paragraph(told.flow_sentences(trial)),
        *notes("Missing pairs", told.missing_notes(trial, result.treatment)),
        *notes("Left out for want of a value", told.left_out_notes([result.primary, *result.secondary])),
    ]


def _spend(trial: Results) -> list[Block]:
    blocks, spend = paragraph([told.spend_sentence(trial.account)]), trial.account.spend
    if spend.charged_usd:
        drawing = spend_drawing(charges(trial), len(trial.plan.order), spend.ceiling_usd or 0, trial.plan.arms)
        caption = "The running total of what was charged. No job starts once it has reached the ceiling."
        if trial.account.void_causes:
            caption += " A mark on the lower axis is a job with a void attempt, whose cost is included."
        blocks.append(Figure("spend", drawing, caption))
    return blocks


def _deviations(trial: Trial) -> list[Block]:
    deviations = notes("Deviations from the plan", [each.message for each in trial.deviations])
    earlier = notes("Earlier versions", told.earlier_notes(trial.earlier_versions))
    if trial.status == "not_sealed":
        return earlier
    absent = {
        "No deviation from the plan was found.": deviations,
        "There is no earlier version of this trial.": earlier,
    }
    return [*deviations, *earlier, *paragraph(sentence for sentence, found in absent.items() if not found)]
