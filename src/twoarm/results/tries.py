"""Earlier tries of the same arms on the same tasks, so that running again until the verdict pleases leaves a trace."""

from itertools import permutations

from twoarm.ledger.ledger import Ledger
from twoarm.plans.inputs import Inputs
from twoarm.plans.seal import History, Seal, SealedArm, sealed_arm
from twoarm.plans.tries import Try
from twoarm.results import traces
from twoarm.results.trial import Blinded, Results
from twoarm.study.design import Design
from twoarm.study.location import Location


def history_of(design: Design, inputs: Inputs, own: traces.Trace | None = None) -> History:
    location, arms = design.location, [sealed_arm(arm, inputs) for arm in design.arms]
    every = [*traces.in_runs(location, own), *traces.in_local_files(location), *traces.in_git(location)]
    unbegun = [each.tried for each in every if each.tried.status == "not_started" and each.tried.found_in == "runs"]
    # What is known to have been sealed again before any launch is no try, though git may hold its seal.
    replaced = {digest for each in every for digest in each.history.replaced}
    replaced |= {
        each.seal_digest or ""
        for each in unbegun
        if (each.suite, each.version) == (design.suite.id, design.suite.version)
    }
    harmless = replaced | {each.seal_digest or "" for each in unbegun}
    related = [each for each in every if _is_related(each, design, arms)]
    traces.keep(location, (each for each in sorted(related, key=lambda each: _known(each.tried)) if each.tried.jobs))
    found = [each for trace in related for each in (trace.tried, *trace.history.tries)]
    best: list[Try] = []
    for each in sorted(found, key=_known, reverse=True):
        best += [] if any(map(each.is_same, best)) else [each]
    tries = [each for each in best if each.jobs or each.seal_digest not in harmless]
    return History(tuple(sorted(tries, key=lambda each: (each.suite, each.version or 0))), tuple(sorted(replaced)))


def _known(tried: Try) -> tuple[bool, bool, int, bool]:
    """Of two traces of one try, the greater tells more."""
    return bool(tried.conclusions), len(tried.launches) > 1, tried.jobs, tried.found_in == "runs"


def _is_related(trace: traces.Trace, design: Design, arms: list[SealedArm]) -> bool:
    if trace.tried.status == "unregistered" and trace.tried.suite == design.suite.id:
        return True
    return not trace.tasks.isdisjoint(design.tasks) and any(
        _is_same(first, arms[0]) and _is_same(second, treatment)
        for first, second in permutations(trace.arms, 2)
        for treatment in arms[1:]
    )


def _is_same(then: SealedArm, now: SealedArm) -> bool:
    """Neither a new name nor an edit under the old one makes another arm. Another agent or model does."""
    same_agent = not then.harness or (then.harness, then.model) == (now.harness, now.model)
    return then.content == now.content or (then.id == now.id and same_agent)


def tries_since(design: Design, seal: Seal, ledger: Ledger) -> tuple[Try, ...]:
    """Those that the trial does not name yet: a copy that ran after both were sealed, or this seal's lost run."""
    known, chain = (*seal.earlier_tries, *ledger.progress.later_tries), {each.digest for each in ledger.journal.entries}
    history = history_of(design, seal.inputs, traces.of_trial(seal, ledger, (), "runs"))
    others = (each for each in history.tries if each.jobs)
    return tuple(each for each in others if chain.isdisjoint(each.launches[-1:]) and not any(map(each.is_same, known)))


def keep_trace(location: Location, trial: Blinded | Results) -> None:
    if trial.seal and trial.ledger and trial.progress.attempts:
        found = trial.contrasts if isinstance(trial, Results) else []
        traces.keep(location, [traces.of_trial(trial.seal, trial.ledger, found, "runs")])
