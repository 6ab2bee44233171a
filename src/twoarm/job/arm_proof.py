"""Whether a task that is sound in the control can be judged alike with a treatment's files."""

from collections.abc import Sequence, Set
from dataclasses import replace

from twoarm.findings import listing
from twoarm.job.proof import Proof, Runs, failure_of
from twoarm.job.site import Site
from twoarm.job.spec import Rules, TaskSpec, Treatment, Void


def prove_beside(site: Site, task: TaskSpec, control: Treatment, treatment: Treatment, rules: Rules) -> Proof:
    """Its `expected` lacks the learnt tests that do not run in the treatment."""
    runs = Runs(site, task, treatment, rules, None)
    try:
        try:
            runs.with_reference(1)
        except Void as void:
            if void.cause != "does_not_apply":
                raise
            return _by_their_starts(Runs(site, task, control, rules, None), runs, failure_of(void))
        absent = [set(each.unrun) if each.run.exit.ok else set() for each in runs.solved[0].hidden]
        return _narrow(runs, absent) or runs.conclusion()
    except Void as void:
        return failure_of(void)


def _by_their_starts(control: Runs, treated: Runs, unapplied: Proof) -> Proof:
    """Where the reference does not apply, only the starts can be compared."""
    for runs in (control, treated):
        runs.at_start(1)
    absent = []
    for here, there in zip(control.starts[0].hidden, treated.starts[0].hidden, strict=True):
        if broken := sorted(set(there.missing).difference(there.unrun, here.missing)):
            return Proof(
                "breaks_tests", f"tests fail before anything is changed: {listing(broken, 3)}", there.run.output
            )
        absent.append(set(there.unrun) - set(here.unrun))
    return _narrow(treated, absent) or replace(unapplied, expected=treated.task.learnt_tests)


def _narrow(runs: Runs, absent: Sequence[Set[str]]) -> Proof | None:
    """Leaves each part's `absent` tests out. Returns the fault, if the rest cannot tell a solution."""
    if not any(absent):
        return None
    pairs = list(zip(runs.task.learnt_tests, absent, strict=True))
    narrowed = [tests and tests.without(names) for tests, names in pairs]
    runs.task = runs.task.expecting(narrowed)
    if all(each or not names for each, names in zip(narrowed, absent, strict=True)) and not runs.at_start(1)[0].passed:
        return None
    unrun = listing(sorted(name for names in absent for name in names), 3)
    return Proof("lacks_tests", f"tests that the task needs are skipped or absent: {unrun}")
