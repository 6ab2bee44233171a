"""Studies that end in a decision."""

from report.entered import enter, planned

ENDINGS = ["better", "worse", "cheaper_and_no_worse", "not_worth_it", "undecided"]


def deciding(study, *, looks=None, about="similar_tasks", margin=0.1):
    registration = study.registration
    registration["analysis"] |= {"test": "score", "about": about}
    registration["outcomes"][1:] = [
        {"id": "spend", "role": "secondary", "scale": "total_ratio"},
        {"id": "cost_per_accepted", "role": "secondary"},
    ]
    registration["decision"] = {"margin": margin, "saving": 0.2}
    registration["stopping"]["interim_analysis"] = {"looks": looks} if looks else "none"
    return study


def several(study, *treatments):
    known = {each["id"] for each in study.methodology["variants"]}
    study.methodology["variants"] += [{"id": arm, "env": {"ARM": arm}} for arm in treatments if arm not in known]
    del study.suite["treatment"]
    study.suite["treatments"] = list(treatments)
    return study


def ended(top, ending):
    """100 tasks, once each, with results that give this one of the `ENDINGS`."""
    wins, losses = {"better": (25, 0), "worse": (0, 25), "undecided": (18, 15)}.get(ending, (0, 0))
    cost = 0.3 if ending == "cheaper_and_no_worse" else 0.44

    def result(job):
        number, treated = int(job.task[1:]), job.variant == "guided"
        passed = treated if number < wins else not treated if number < wins + losses else number % 3 > 0
        return passed, cost + 0.08 * (number % 5 - 2) if treated else 0.4

    return enter(deciding(planned(top, strata=(100,))).seal(), result)
