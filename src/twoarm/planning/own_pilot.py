"""The assumptions of a registered suite's power, from the study's own pilot of its arms."""

from collections.abc import Iterator
from contextlib import suppress

from twoarm.findings import Refused
from twoarm.planning.assumptions import assumed_of
from twoarm.planning.pilot import Pilot, Results, pilot_of
from twoarm.planning.question import ACCEPTANCE_KEYS, Question
from twoarm.plans.inputs import Inputs, file_digests
from twoarm.plans.power_check import Fitted
from twoarm.plans.seal import sealed_arm
from twoarm.results.pilot import Pilot as PilotResults
from twoarm.stats.models import AcceptanceModel
from twoarm.study.design import Design, design_of
from twoarm.study.load import Study
from twoarm.study.outcomes import ACCEPTANCE


def fitted_to_pilot(study: Study, design: Design) -> Fitted | None:
    """By the largest such pilot. None if there is none, or if the registration gives its own assumptions."""
    registration = design.suite.registration
    if not registration or registration.primary.id != ACCEPTANCE.id:
        return None
    if registration.mde.model_fields_set.intersection(ACCEPTANCE_KEYS):
        return None
    if not (pilots := dict(_pilots(study, design))):
        return None
    name = max(pilots, key=lambda name: len(pilots[name].tasks))
    model = assumed_of(Question(), ACCEPTANCE, pilots[name])
    assert isinstance(model, AcceptanceModel)
    return Fitted(name, model)


def _pilots(study: Study, design: Design) -> Iterator[tuple[str, Pilot]]:
    for name in study.suite_ids:
        suite = study.suite(name).value
        if not suite or suite.registration or not (study.location.runs / name).is_dir():
            continue
        with suppress(Refused):
            other = design_of(study, name)
            ours, theirs = _contents(design), _contents(other)
            control, *treatments = (next((arm for arm in theirs if theirs[arm] == each), "") for each in ours.values())
            # Arms that are meant to be alike are told apart by their names.
            if design.suite.identical_arms and ours == theirs:
                control, *treatments = ours
            ran = PilotResults(other)
            if control and any(treatments) and all(note.code != "arms_changed" for note in ran.caveats):
                results = Results(list(ran.observations.values()), (control, next(filter(None, treatments))))
                yield name, pilot_of(results, ACCEPTANCE, None, None)


def _contents(design: Design) -> dict[str, str | None]:
    inputs = Inputs({}, dict(sorted(file_digests(design.location, set(design.configuration_inputs)).items())))
    return {arm.id: sealed_arm(arm, inputs).content for arm in design.arms}
