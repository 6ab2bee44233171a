"""The registration in a report, and how a reader can check it."""

import json
import shlex

from twoarm.findings import counted, listing
from twoarm.money import dollars
from twoarm.plans.plan import RegisteredPlan
from twoarm.plans.power_check import Power, effect_size
from twoarm.plans.seal import SealedArm
from twoarm.render.report.outline import Block, Code, Facts, Folded, Paragraph
from twoarm.results.trial import Trial
from twoarm.stats.rounding import chance_text

_SCALES = {"ratio": " (as a ratio)", "total_ratio": " (as a ratio of totals)"}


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
