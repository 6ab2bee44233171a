"""What `power` prints."""

import math
from dataclasses import replace
from decimal import Decimal
from statistics import fmean

from twoarm.analysis.power.answer import Design, OperatingCharacteristics, PowerAnswer, Registered
from twoarm.analysis.power.proposal import Proposal
from twoarm.analysis.power.sizing import RARE_EFFECT
from twoarm.core.errors import counted, listing
from twoarm.core.money import dollars
from twoarm.render.text import blocks, paragraph, table
from twoarm.stats.models import MAX_TASKS
from twoarm.stats.power import chance_text

_ENDINGS = {
    "better": "adopt: better",
    "cheaper_and_no_worse": "adopt: cheaper and no worse",
    "not_worth_it": "reject: not worth it",
    "worse": "reject: worse",
    "undecided": "undecided",
}
_ASSUMED = (
    "that the control solves {control_rate:.0%}, a repeatability of {repeatability:g} (at 1, a task always passes or "
    "always fails) and a correlation of {arm_correlation:g} between the arms (at 1, both find the same tasks hard)",
    "that a task's difference has a standard deviation of {sd:g}",
)
_POWER = "Power is the chance of showing the treatment to be better, and alpha the accepted chance of a false verdict."
_OPENINGS = {"go_on": "Go on", "change_this": "Change this", "do_not_run": "Do not run this"}


def shape(design: Design | Registered | Proposal) -> str:
    tasks = f"more than {counted(MAX_TASKS, 'task')}" if design.tasks is None else counted(design.tasks, "task")
    text = f"{tasks} x {counted(design.repetitions, 'repetition')}"
    return f"{text} with {design.looks} looks" if not isinstance(design, Registered) and design.looks > 1 else text


def _endings(plan: PowerAnswer) -> str:
    if not plan.prospects:
        return ""
    rows = [["if the truth is", *map(_truth, plan.prospects)]]
    for ending, label in _ENDINGS.items():
        if ending in plan.prospects[0].chances:
            rows.append([label, *(chance_text(each.chances[ending]) for each in plan.prospects)])
    rows.append(["expected jobs", *(f"{each.jobs:,.0f}" for each in plan.prospects)])
    if plan.job_cost_usd is not None:
        rows.append(["expected cost", *(dollars(each.cost_usd or 0) for each in plan.prospects)])
    lead = "How it would end" if plan.treatments == 1 else f"How each of the {plan.treatments} treatments would end"
    if plan.test != "score":
        lead = f"The sign-flip test gives no decision; to plan for the one that does, add --test score. {lead} then"
    rule, terms = plan.decision, "no decision block"
    if rule:
        terms = f"a margin of {_points(rule.margin)} and a saving of {_percent(rule.saving)}"
    return f"{paragraph(f'{lead}, with {terms}:')}\n{table(rows)}"


def _more_tasks(plan: PowerAnswer) -> str:
    if (more := plan.with_more_tasks) is None or more.cost_usd is None:
        return ""
    if plan.advice.instead and more.cost_usd > (plan.budget_usd or 0):
        # The advice has priced a larger design already.
        return ""
    if more.cost_usd <= (plan.budget_usd or 0):
        lead = f"More tasks would buy more: the same budget pays for {shape(more)}, which"
    else:
        lead = f"More tasks need a larger budget: {shape(more)} would cost up to {dollars(more.cost_usd)} in all, and"
    return f"{lead} would decide rightly {chance_text(more.right)} of the time, against {chance_text(plan.right)}."


def _cautions(plan: PowerAnswer) -> str:
    """Where the score test behaves against a planner's intuition."""
    if plan.test != "score" or plan.tasks is None:
        return ""
    if plan.about == "these_tasks":
        alone = (
            "With one repetition, these_tasks gains nothing over similar_tasks, and with few tasks it is the weaker."
        )
        return alone if plan.repetitions == 1 else ""
    gain = plan.prospects[-1].effect
    if gain <= 0 or plan.tasks * gain >= plan.fewest_tasks:
        return ""
    return (
        f"A verdict on similar tasks needs a net gain of about {counted(plan.fewest_tasks, 'whole task')}, and "
        f"{_points(gain)} of {counted(plan.tasks, 'task')} is {plan.tasks * gain:.2g}. That takes luck, so more "
        "repetitions can lower the power. Add tasks, or see --about these_tasks."
    )


def _truth(under: OperatingCharacteristics) -> str:
    if under.bill:
        return f"{_percent(-under.bill)} cheaper" + (f", {_points(under.effect)}" if under.effect else "")
    return f"+{_points(under.effect)}" if under.effect else "no effect"


def _points(share: float) -> str:
    return f"{share * 100:.3g} points"


def _percent(share: float) -> str:
    return f"{share * 100:.3g}%"


def planning_text(plan: PowerAnswer) -> str:
    return blocks(
        paragraph(f"{_OPENINGS[plan.advice.action]}: {_why(plan)} {_remedy(plan)}".rstrip()),
        paragraph(f"{_POWER} {_answer(plan)}"),
        paragraph(_passed_over(plan)),
        paragraph(_cost(plan)),
        _designs(plan),
        paragraph(_bounds(plan)),
        _endings(plan),
        paragraph(_cautions(plan)),
        paragraph(_more_tasks(plan)),
        paragraph(_assumptions(plan)),
        paragraph(_roughness(plan)),
        _next_step(plan),
    )


def _size(plan: PowerAnswer, effect: float) -> str:
    if plan.outcome == "acceptance":
        return _points(effect)
    if plan.scale == "ratio":
        return f"{_plain(float(f'{effect * 100:.3g}'))}%"
    if plan.unit == "usd":
        # Rounded to cents, an effect could be shown smaller than the design can detect.
        return dollars(effect) if round(effect, 2) == effect else f"${_plain(effect)}"
    return f"{Decimal(_plain(effect)):,f}{' s' if plan.unit == 'seconds' else ''}"


def _change(plan: PowerAnswer, effect: float) -> str:
    return f"a {'rise' if plan.better == 'higher' else 'fall'} of {_size(plan, effect)}"


def _why(plan: PowerAnswer) -> str:
    advice, chance = plan.advice, chance_text(plan.advice.chance)
    match advice.reason:
        case "pilot":
            return "the pilot cannot show how much tasks vary."
        case "min_repetitions":
            return f"this study needs {counted(plan.min_repetitions, 'repetition')} or more."
        case "ceiling":
            return f"raise the ceiling, since {shape(plan)} can cost {dollars(plan.cost_usd or 0)}."
        case "power":
            power = chance_text(plan.power or 0)
            return f"{shape(plan)} would detect {_change(plan, plan.effect or 0)} in only {power} of trials."
    if advice.effect is None:
        return f"{shape(plan)} would decide rightly {chance} of the time."
    if plan.tasks is None or not advice.effect:
        return "no verdict is within reach."
    rare = " Few changes gain more." * (advice.effect < (plan.effect or 0))
    return f"{shape(plan)} would detect {_change(plan, advice.effect)} in {chance} of trials.{rare}"


def _remedy(plan: PowerAnswer) -> str:
    advice, rule, sentences = plan.advice, plan.decision, []
    if advice.action == "go_on" or advice.reason not in ("chance", "power"):
        return ""
    if advice.effect is None and rule and (rate := plan.assumptions["control_rate"]) <= rule.least.control_rate:
        sentences.append(
            f"The control solves {rate:.0%}, and the margin counts only from {rule.least.control_rate:.0%}: choose "
            "easier tasks or a smaller --margin."
        )
    if instead := advice.instead:
        cost = f", for up to {dollars(instead.cost_usd)} in all" if instead.cost_usd else ""
        decides = advice.effect is None and advice.reason == "chance"
        effect = (plan.effect if advice.reason == "power" else advice.effect) or 0
        does = f"detect {_change(plan, effect)} in {plan.wanted_power * 100:g}% of trials"
        does = f"decide rightly {chance_text(instead.right)} of the time" if decides else does
        sentences.append(f"{shape(instead)} would {does}{cost}.")
    return " ".join(sentences)


def _subject(plan: PowerAnswer) -> str:
    """The design, by its size unless the advice has just given that."""
    return shape(plan) if shape(plan) not in _why(plan) else "The best design" if plan.budget_usd else "Your design"


def _answer(plan: PowerAnswer) -> str:
    wanted = f"{plan.wanted_power * 100:g}% power"
    alpha = f"alpha {plan.alpha:g}" + (f", split among {plan.treatments} treatments" if plan.treatments > 1 else "")
    scope = " on these tasks alone" if plan.about == "these_tasks" else ""
    terms = f"in {plan.outcome}{scope} with {wanted} at {alpha}"
    needed = shape(replace(plan, tasks=plan.tasks_needed))
    if plan.tasks is None or plan.tasks == plan.tasks_needed:
        return f"Detecting {_change(plan, plan.effect or 0)} {terms} needs {needed}."
    if plan.tasks < plan.fewest_tasks:
        text = f"{_subject(plan)} can give no verdict at {alpha}, which takes {plan.fewest_tasks} tasks or more."
    elif plan.mde is None:
        largest = "a rise to 100%" if plan.outcome == "acceptance" else "the largest improvement"
        text = f"{_subject(plan)} cannot detect even {largest} {terms}."
    else:
        text = f"{_subject(plan)} can detect {_change(plan, plan.mde)} or more {terms}."
    if plan.effect is None or plan.power is None:
        return text
    chance = chance_text(plan.power)
    short = f"; {wanted} for that effect needs {needed}" if plan.power < plan.wanted_power else ""
    return f"{text} If the truth is {_change(plan, plan.effect)}, the power is {chance}{short}."


def _passed_over(plan: PowerAnswer) -> str:
    if not (faulty := plan.faulty_suites):
        return " ".join(plan.pilots_set_aside)
    return f"This plan takes nothing from {listing(faulty)}, which `twoarm check` finds faults in."


def _cost(plan: PowerAnswer) -> str:
    if plan.cost_usd is None or plan.job_cost_usd is None:
        return ""
    text = f"At {dollars(plan.job_cost_usd)} a job, {_subject(plan).lower()} would cost about {dollars(plan.cost_usd)}"
    text += " if every job runs." if plan.looks > 1 else "."
    if plan.registered and (ceiling := plan.registered.ceiling_usd) < plan.cost_usd:
        return f"{text} The ceiling of {dollars(ceiling)} in the suite {plan.suite} would stop it early."
    return f"{text} Costs vary, so set the ceiling higher."


def _designs(plan: PowerAnswer) -> str:
    if plan.budget_usd is None or not plan.designs:
        return ""
    rows = [_columns(plan, design) for design in plan.designs]
    lead = f"What {dollars(plan.budget_usd)} buys"
    if plan.test == "score" and plan.tasks_available:
        lead += f" from {counted(plan.tasks_available, 'task')}"
    return f"{lead}, best first:\n{table([list(rows[0]), *(list(row.values()) for row in rows)], left=0)}"


def _columns(plan: PowerAnswer, design: Design) -> dict[str, str]:
    row, cost = {"tasks": f"{design.tasks:,}", "repetitions": str(design.repetitions)}, dollars(design.cost_usd or 0)
    if plan.test == "score":
        row["looks"] = str(design.looks) if design.looks > 1 else "none"
        expected = dollars(fmean(each.cost_usd or 0 for each in design.prospects))
        row |= {"full cost": cost, "expected": expected, "decides rightly": chance_text(design.right)}
    else:
        row["cost"] = cost
    row["detects"] = "nothing" if design.mde is None else _size(plan, design.mde)
    return row if design.power is None else row | {"power": chance_text(design.power)}


def _bounds(plan: PowerAnswer) -> str:
    least, sentences = plan.min_repetitions, []
    if plan.designs and plan.test == "score":
        sentences.append("The expected cost and the chance to decide rightly are averages over the cases below.")
    if plan.designs and not plan.tasks_available:
        sentences.append("If you have fewer tasks, give their number with --tasks.")
    if plan.repetitions < least:
        sentences.append(f"This study's min_repetitions is {least}, so `register` would refuse this design.")
    elif least > 1 and len(plan.designs) > 1:
        sentences.append(f"This study's min_repetitions is {least}, so designs with fewer are not listed.")
    return " ".join(sentences)


def _assumptions(plan: PowerAnswer) -> str:
    assumed = _ASSUMED["sd" in plan.assumptions].format(**plan.assumptions)
    text = f"This assumes {assumed}."
    if plan.test == "score" and (costs := plan.cost_spread):
        task, arm, run = (f"{math.exp(sd):.2g}" for sd in (costs.task_sd, costs.arm_sd, costs.run_sd))
        text += f" Costs typically vary by a factor of {task} between tasks, {arm} between arms and {run} between runs."
    if (pilot := plan.pilot) is None:
        if "sd" in plan.assumptions:
            text += " That is used for any number of repetitions, though more of them would lower it."
        return f"{text} A pilot gives figures for your own tasks: see --from."
    left_out = f" ({pilot.tasks_left_out:,} more lacked a usable value)" if pilot.tasks_left_out else ""
    text += (
        f" The pilot has {counted(pilot.tasks, 'task')}{left_out}, with {pilot.control} as control and "
        f"{pilot.treatment} as treatment."
    )
    if pilot.has_repeats:
        return text
    assumed = "is a guess" if plan.outcome == "acceptance" else "is taken to be nothing"
    return f"{text} It ran each task once, so the gain from more repetitions {assumed}."


def _roughness(plan: PowerAnswer) -> str:
    if (pilot := plan.pilot) is None:
        return ""
    if pilot.roughness is None:
        return (
            "The pilot is too rough to plan from: the arms differed alike on every task, so it cannot show how much "
            "tasks vary. If the agent solved all or none, see why with `twoarm show`, and add tasks that it solves "
            "only some of the time."
        )
    low, high = pilot.roughness
    return (
        f"With a pilot of {counted(pilot.tasks, 'task')}, the true detectable effect "
        f"could be {_times(low)} to {_times(high)} times that shown, and the tasks needed {_times(low**2)} to "
        f"{_times(high**2)} times (90% range)."
    )


def _times(factor: float) -> str:
    return f"{factor:.2f}" if factor < 10 else f"{factor:,.0f}"


def _plain(number: float) -> str:
    return f"{Decimal(repr(number)).normalize():f}"


def _lacks_tasks(plan: PowerAnswer) -> bool:
    """Whether the design has all of the study's tasks, and needs more."""
    advice = plan.advice
    if advice.action == "go_on" or not plan.tasks or plan.tasks != plan.tasks_in_study:
        return False
    return (advice.instead.tasks or 0) > plan.tasks if advice.instead else plan.tasks < plan.fewest_tasks


def _next_step(plan: PowerAnswer) -> str:
    suite, registered, instead = plan.suite, plan.registered, plan.advice.instead
    if plan.mde_block is None and plan.pilot and plan.pilot.roughness is None:
        return "Next: a better pilot or, to keep the usual assumptions, `twoarm power --tasks N`."
    if registered and registered.unchanged and registered.tasks and plan.advice.action == "go_on":
        return f"Next: twoarm register {suite}"
    again = "Next: change that, and run `twoarm power` again."
    if instead:
        looks = f" --looks {instead.looks}" if plan.test == "score" or plan.advice.effect is None else ""
        looks += " --test score" * (plan.test != "score" and plan.advice.effect is None)
        again = (
            f"Next: run `twoarm power` again with --tasks {instead.tasks} --repetitions {instead.repetitions}{looks}"
        )
        again += ", and no --budget." if plan.budget_usd else "."
    elif plan.advice.reason == "chance" and plan.advice.effect is not None:
        again = f"Next: run `twoarm power` again with {'a larger --effect' if plan.tasks is None else 'more --tasks'}."
    if _lacks_tasks(plan):
        again = (
            f"Next: add to the study's {counted(plan.tasks or 0, 'task')} with `twoarm mine REPO`, "
            f"then: twoarm stratify --into {suite or 'SUITE'}"
        )
    if plan.mde_block is None:
        return again
    place = f"the registration of the suite {suite}" if suite else "the suite's registration"
    ratio = " (scale: ratio)" if plan.scale == "ratio" else ""
    purpose = "For" if plan.advice.action == "go_on" else "If you still choose"
    lead = f"{purpose} {_subject(plan).lower()}, with {plan.outcome}{ratio} as primary outcome, put this in {place}:"
    if plan.outcome == "acceptance" and (offered := plan.mde_block["effect"]) > max(plan.effect or 0, RARE_EFFECT):
        lead = (
            f"Few changes gain anything like {_size(plan, offered)}. Registering that satisfies `register`, but the "
            f"trial will probably still show nothing, so add tasks if you can. {lead}"
        )
    elif plan.effect not in (None, plan.mde_block["effect"]):
        lead = f"Add tasks, or register the larger effect that these can detect. {lead}"
    step = f"Next: twoarm register {suite or 'SUITE'}"
    if registered and (registered.tasks, registered.repetitions) != (plan.tasks, plan.repetitions):
        has = shape(registered) if registered.tasks else "no tasks yet"
        step = f"Next: give the suite {suite} that size, as it has {has}. Then: twoarm register {suite}"
    if plan.advice.reason == "ceiling":
        step = step.replace("Next:", "Next, with a higher budget_ceiling_usd:")
    elif plan.advice.action != "go_on":
        step = again
    block = [f"    {key}: {_plain(value)}" for key, value in plan.mde_block.items()]
    return blocks(
        paragraph(lead),
        "\n".join([*_analysis(plan), "  mde:", *block]),
        step,
    )


def _analysis(plan: PowerAnswer) -> list[str]:
    if plan.test != "score":
        return []
    lines = [f"  analysis: {{test: score, alpha: {_plain(plan.alpha)}, about: {plan.about}}}"]
    if rule := plan.decision:
        lines.append(f"  decision: {{margin: {_plain(rule.margin)}, saving: {_plain(rule.saving)}}}")
    looks = f"{{looks: {plan.looks}}}" if plan.looks > 1 else "none"
    stopping = [f"    repetitions: {plan.repetitions}", f"    interim_analysis: {looks}"]
    return [*lines, "  stopping:  # and its budget_ceiling_usd", *stopping]
