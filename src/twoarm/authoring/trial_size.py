"""Choosing a trial's repetitions and looks, where `init` left them open.

A value is open while the comment beside it names it, so one that the user changes stays as it is.
"""

import re
from dataclasses import replace
from pathlib import Path

from twoarm.files import replace_whole
from twoarm.planning.advice import GOOD_CHANCE
from twoarm.planning.budget import ranked
from twoarm.planning.question import USUAL_REPETITIONS, Question
from twoarm.planning.sizing import Sizing
from twoarm.planning.terms import candidates
from twoarm.stats.models import DEFAULT_COSTS, AcceptanceModel
from twoarm.study.load import Study
from twoarm.study.outcomes import ACCEPTANCE

_OPEN = rb"(?m)^( +%b: )(\S.*?) +# `stratify` chooses this while it is \2(?=\r?$)"


def choose_size(folder: Path, suite_id: str) -> None:
    """The fewest repetitions that are likely to decide, or else the likeliest up to the usual number; then looks."""
    study = Study(folder)
    path, methodology = study.location.root / study.suite(suite_id).file, study.methodology.value
    content = path.read_bytes()
    open_repetitions, open_looks = (re.search(_OPEN % key, content) for key in (b"repetitions", b"interim_analysis"))
    if not methodology or not (open_repetitions or open_looks):
        return
    least = methodology.publication.min_repetitions
    most = max(least, USUAL_REPETITIONS)
    # An earlier choice may not fit what the user has changed since, and would keep the suite from loading.
    _write(path, most, 1)
    suite = next((each for each in candidates(Study(folder)) if each.id == suite_id), None)
    if not suite or suite.terms.test != "score":
        return
    mde, stopping = suite.registration.mde, suite.registration.stopping
    model = AcceptanceModel(mde.control_rate, mde.repeatability, mde.arm_correlation)
    sizing = Sizing(
        Question(looks=None if open_looks else stopping.looks), ACCEPTANCE, suite.terms, model, DEFAULT_COSTS, None
    )

    def has_power(repetitions: int, looks: int) -> bool:
        return sizing.curve(repetitions, looks).power(suite.tasks, mde.effect) >= mde.power

    options = range(least, most + 1) if open_repetitions else [stopping.repetitions]
    designs = [design for each in options if (design := sizing.with_best_looks(suite.tasks, each))]
    if open_looks:
        # Looks cost a little power, and must not be why `register` refuses the trial.
        designs = [each if has_power(each.repetitions, each.looks) else replace(each, looks=1) for each in designs]
    powered = [each for each in designs if has_power(each.repetitions, each.looks)] or designs
    if powered:
        best = next((each for each in powered if each.right >= GOOD_CHANCE), None) or ranked(powered)[0]
        _write(path, best.repetitions, best.looks)


def _write(path: Path, repetitions: int, looks: int) -> None:
    content = path.read_bytes()
    values = {
        b"repetitions": b"%d" % repetitions,
        b"interim_analysis": b"{looks: %d}" % looks if looks > 1 else b"none",
    }
    for key, value in values.items():
        content = re.sub(_OPEN % key, rb"\g<1>%b # `stratify` chooses this while it is %b" % (value, value), content)
    replace_whole({path.resolve(): content})
