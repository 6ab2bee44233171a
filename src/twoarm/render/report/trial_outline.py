"""The outline of a registered trial: its short result, the findings behind it, its plan, and how to check it."""

import json
import shlex

from msgspec import structs

from twoarm.analysis.decision import ContrastResult
from twoarm.analysis.observations import TaskResults, task_results
from twoarm.analysis.participant_flow import charges, flows
from twoarm.analysis.registered import Results, Trial
from twoarm.analysis.verdict import Evidence, Primary
from twoarm.core.errors import counted, listing
from twoarm.core.money import dollars
from twoarm.render import numbers
from twoarm.render.accounting import A_PAIR, job_sentences, missing_notes, spend_sentences
from twoarm.render.outline import (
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
from twoarm.render.report.charts import effect_drawing, flow_drawing, spend_drawing
from twoarm.render.report.decision_sections import decision_blocks, looks_blocks, treatments_blocks
from twoarm.render.report.sections import Arms, interval_caption, meanings, outcomes_figure, strata_blocks, task_blocks
from twoarm.render.result import scope, sensitivity_sentences, trial_opening
from twoarm.stats.methods import Score
from twoarm.stats.power import chance_text
from twoarm.trial.order import Contrast
from twoarm.trial.plan import RegisteredPlan
from twoarm.trial.power_check import Power, effect_size
from twoarm.trial.seal import SealedArm

_SCALES = {"ratio": " (as a ratio)", "total_ratio": " (as a ratio of totals)"}
_NO_TOTALS = ("acceptance", "cost_per_accepted")


def trial_outline(trial: Trial) -> Outline:
    plan = trial.plan
    if isinstance(trial, Results):
        findings = [
            *sections(("The treatments", treatments_blocks(trial))),
            *of_treatments({each.treatment: _findings(trial, each) for each in trial.contrasts}),
            *sections(("Spend", _spend(trial))),
        ]
    else:
        findings = sections(("Progress", _progress(trial)))
    kind = "Pre-registered paired trial" if trial.seal else "Plan of a paired trial"
    return Outline(
        title=trial.title or f"{listing(plan.treatments)} against {plan.control}",
        kind=f"{kind}: suite {plan.suite}, version {plan.version}",
        question=trial.question,
        opening=trial_opening(trial),
        sections=findings + sections(("The registration", _plan(trial)), ("How to check this", _checking(trial))),
    )


def _findings(trial: Results, result: ContrastResult) -> list[Section]:
    plan, arms = trial.plan, Contrast(trial.plan.control, result.treatment)
    planned = {task: each.id for each in plan.registration.strata for task in sorted(each.tasks)}
    tasks = task_results(
        [each for each in plan.outcomes if not each.per_accepted],
        Evidence(plan, trial.progress, trial.observations, arms.treatment).tasks,
        planned,
    )
    return sections(
        ("The decision", decision_blocks(plan, result)),
        ("Look by look", looks_blocks(trial, result)),
        ("The effect", _effect(trial, result, arms)),
        ("Secondary outcomes", _secondary(result, arms)),
        ("Strata", strata_blocks(result.strata, arms)),
        ("Task by task", task_blocks(tasks, arms)),
        ("From plan to analysis", _flow(trial, result, tasks)),
    )


def _progress(trial: Trial) -> list[Block]:
    pairs = f"Complete so far: {trial.pairs.complete:,} of {counted(trial.pairs.planned, 'planned pair')}."
    return [*paragraph([pairs, A_PAIR, *spend_sentences(trial.account)]), *notes("Missing pairs", missing_notes(trial))]


def _effect(trial: Results, result: ContrastResult, arms: Contrast) -> list[Block]:
    plan, primary = trial.plan, result.primary
    if primary.difference is None:
        return []
    planned = plan.registration.mde.effect * (1 if primary.better == "higher" else -1)
    caption = f"{interval_caption(primary)} The dashed line is the effect that the trial was planned to detect."
    verdict = f"The verdict, which rests on this outcome alone, is {primary.verdict}."
    return [
        Figure("effect", effect_drawing(primary, *arms, planned), caption),
        Table(_scopes(primary, arms)),
        *paragraph([*meanings([primary]), verdict, *_test_sentences(primary, plan)]),
        *paragraph(sentence for survives, sentence in sensitivity_sentences(trial, result) if survives),
    ]


def _test_sentences(primary: Primary, plan: RegisteredPlan) -> list[str]:
    if primary.p_value is None:
        return []
    exactness = {"exact": "exact ", "monte_carlo": "Monte Carlo "}.get(primary.method or "", "")
    test = Score.label if primary.method == Score.name else plan.method.label
    sentences = [
        f"The {exactness}{test} gives p = {numbers.p_value(primary.p_value, plan.alpha)}: how often chance alone would "
        f"give a difference this large if the arms were alike. The plan calls a difference real only at "
        f"{plan.alpha:g} or less; a higher value does not show that there is none."
    ]
    if primary.verdict == "inconclusive" and primary.p_value < plan.alpha:
        sentences.append("The test alone is not enough: the interval allows for a dear task that the trial lacks.")
    return sentences


def _scopes(primary: Primary, arms: Contrast) -> list[list[str]]:
    header, row = numbers.comparison_rows([primary], "primary outcome", *arms)
    if primary.about != "these_tasks":
        return [header, row]
    wider = numbers.interval(structs.replace(primary, interval=primary.similar_tasks_interval))
    return [[*header[:-1], f"{header[-1]} {scope(primary)}", "on tasks like them"], [*row, wider]]


def _secondary(result: ContrastResult, arms: Arms) -> list[Block]:
    """The secondary outcomes but the bill, if the decision rests on that."""
    if not (outcomes := [each for each in result.secondary if not result.decision or each != result.decision.bill]):
        return []
    role = "These are for description only: the trial was not planned to test them."
    if result.decision:
        role = "The decision rests on tasks solved and the bill, as shown above. These figures add detail to it."
    totals = [numbers.totals(each, *arms) for each in outcomes if each.tasks and each.outcome not in _NO_TOTALS]
    if typical := listing(each.outcome for each in outcomes if each.scale == "ratio"):
        totals.append(f"The change in {typical} is that of a typical task, so the totals can tell another story.")
    return [
        *paragraph([role, *meanings(outcomes)]),
        *outcomes_figure(outcomes, arms),
        Table(numbers.comparison_rows(outcomes, "outcome", *arms)),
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
        "An attempt is void when something around the agent failed, such as its connection: it is paid for and never "
        "scored, and its job is tried again or skipped."
    )
    left_out = [
        f"{each.outcome}: {counted(each.pairs_left_out, 'pair')}, {counted(each.tasks_left_out, 'whole task')}."
        for each in (result.primary, *result.secondary)
        if each.pairs_left_out or each.tasks_left_out
    ]
    return [
        Paragraph(f"{A_PAIR} The result rests on {analysed:,} of {counted(plan.block_count, 'planned pair')}."),
        Figure("flow", flow_drawing(arms, plan.block_count, start, end), caption),
        *paragraph(job_sentences(trial)),
        *notes("Missing pairs", missing_notes(trial, treatment=result.treatment)),
        *notes("Left out for want of a value", left_out),
    ]


def _spend(trial: Results) -> list[Block]:
    blocks, spend = paragraph(spend_sentences(trial.account)), trial.account.spend
    if spend.charged_usd:
        drawing = spend_drawing(charges(trial), len(trial.plan.order), spend.ceiling_usd or 0, trial.plan.arms)
        caption = "The running total of what was charged. No job starts once it has reached the ceiling."
        if trial.account.void_causes:
            caption += " A mark on the lower axis is a job with a void attempt, whose cost is included."
        blocks.append(Figure("spend", drawing, caption))
    return blocks


def _plan(trial: Trial) -> list[Block]:
    seal, plan, registration = trial.seal, trial.plan, trial.plan.registration
    opening = "This plan is not sealed, so it can still change."
    if seal:
        opening = f"This plan was sealed on {seal.sealed_at[:10]} (UTC), before any of its jobs ran."
        opening += "" if trial.deviations else " No deviation from it was found."
    strata, stopping = registration.strata, registration.stopping
    sizes = listing(f"{each.id} ({len(each.tasks):,})" for each in strata)
    primary, *secondary = (each.id + _SCALES.get(each.scale, "") for each in plan.outcomes)
    over, rule = "on these tasks alone" if plan.method.about == "these_tasks" else "over tasks", plan.rule
    shared = f", shared among {len(plan.treatments)} treatments" if plan.treatments[1:] else ""
    interim = f"{stopping.looks} looks, at which it may stop" if stopping.looks > 1 else "no interim analysis"
    control, *treatments = map(_arm, seal.arms) if seal else plan.arms
    facts = [
        ("Suite", f"{plan.suite}, version {plan.version}"),
        *(("Treatment", each) for each in treatments),
        ("Control", control),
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


def _checking(trial: Trial) -> list[Block]:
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
            "head, and the second builds the report afresh from them."
        ),
        Code(f"twoarm verify {suite} \\\n  --head {head}\ntwoarm report {suite} --out rebuilt.html"),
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
    """JSON with a line for each key, stratum and outcome: a line for each task would run to pages."""

    def lines(value: object) -> str:
        if not isinstance(value, list):
            return json.dumps(value, ensure_ascii=False)
        return "[\n" + ",\n".join(f"    {json.dumps(each, ensure_ascii=False)}" for each in value) + "\n  ]"

    assert isinstance(registration, dict)
    return "{\n" + ",\n".join(f'  "{key}": {lines(value)}' for key, value in registration.items()) + "\n}"
