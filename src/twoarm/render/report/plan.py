"""The registration in a report, and how a reader can check it."""

import json
import shlex

from twoarm.findings import Json, counted, listing
from twoarm.money import dollars
from twoarm.plans.power_check import effect_size
from twoarm.render.report.outline import Block, Code, Facts, Folded, Paragraph
from twoarm.results.dossier import Dossier


def arm_facts(dossier: Dossier) -> Facts:
    roles = {"treatment": "On trial", "control": "Compared with"}
    seal, summary = dossier.seal, dossier.summary
    return Facts([(name, _arm(seal[role]) if seal else summary[role]) for role, name in roles.items()])


def plan_blocks(dossier: Dossier, plan: Json) -> list[Block]:
    seal, stopping = dossier.seal, plan["stopping"]
    opening = "This plan is not sealed, so it can still change."
    if seal:
        opening = f"This plan was sealed on {seal['sealed_at'][:10]} (UTC), before any of its jobs ran."
    sizes = {stratum["id"]: len(stratum["tasks"]) for stratum in plan["strata"]}
    strata = listing(f"{name} ({size:,})" for name, size in sizes.items())
    facts = [
        ("Tasks", f"{sum(sizes.values()):,}" + (f", in the strata {strata}" if len(sizes) > 1 else "")),
        ("Primary outcome", _outcomes(plan, "primary")),
        ("Secondary outcomes", _outcomes(plan, "secondary")),
        ("A job is accepted on", ", ".join(plan["acceptance"]["gates"])),
        ("Test", f"two-sided sign-flip test over tasks, at alpha {plan['analysis']['alpha']:g}"),
        *([("Power", _power(seal))] if seal else []),
        ("Run order", f"shuffled by the seed {plan['run_order']['seed']}"),
        (
            "Stopping rule",
            f"{counted(stopping['repetitions'], 'repetition')} of each task in each arm, or "
            f"{dollars(stopping['budget_ceiling_usd'])} charged; no interim analysis",
        ),
    ]
    written = Folded("The registration as written, in JSON", Code(_as_json(dossier.registration or {})))
    return [Paragraph(opening), Facts(facts), written]


def checking_blocks(summary: Json) -> list[Block]:
    digest = [("Registration digest", summary["registration_digest"])]
    recipe = "The registration digest is the SHA-256 of the registration as written, in its RFC 8785 form."
    if (head := summary["journal_head"]) is None:
        return [Facts(digest, literal=True), Paragraph(recipe)]
    suite = f"{shlex.quote(summary['suite'])} --suite-version {summary['version']}"
    return [
        Facts([*digest, ("Journal head", head)], literal=True),
        Paragraph(
            f"{recipe} The journal notes every launch and record in a chain that starts at the sealed plan, and its "
            "head depends on all of it. In a copy of the study, the first command audits the records against this "
            "head, and the second confirms that they give this report."
        ),
        Code(f"twoarm verify {suite} \\\n  --head {head}\ntwoarm report {suite} --out THIS_FILE --check"),
        Paragraph(
            "Whoever holds a study could redo all of it, dates included. So the digest proves that the plan came "
            "first only if it was published before the trial ran, and the head proves that nothing has changed only "
            "since it was published."
        ),
    ]


def _arm(arm: Json) -> str:
    agent = [] if arm["harness"] == "command" else [arm["harness"], arm["harness_version"]]
    setting = ", ".join(filter(None, [" ".join(filter(None, agent)), arm["model"]]))
    about = "; ".join(filter(None, [arm["title"], setting]))
    return f"{arm['id']} ({about})" if about else str(arm["id"])


def _outcomes(plan: Json, role: str) -> str:
    chosen = (each for each in plan["outcomes"] if each["role"] == role)
    return ", ".join(each["id"] + (" (as a ratio)" if each["scale"] == "ratio" else "") for each in chosen) or "none"


def _power(seal: Json) -> str:
    primary, power = next(each for each in seal["outcomes"] if each["role"] == "primary"), seal["power"]
    effect = effect_size(power["effect"], primary["id"], primary["scale"], primary["unit"])
    return f"{power['power']:.0%} to detect a true effect of {effect}, under the plan's assumptions"


def _as_json(registration: Json) -> str:
    """A line for each key, and for each stratum and outcome: a line for each task would run to pages."""

    def lines(value: object) -> str:
        if not isinstance(value, list):
            return json.dumps(value, ensure_ascii=False)
        return "[\n" + ",\n".join(f"    {json.dumps(each, ensure_ascii=False)}" for each in value) + "\n  ]"

    return "{\n" + ",\n".join(f'  "{key}": {lines(value)}' for key, value in registration.items()) + "\n}"
