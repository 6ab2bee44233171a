"""The judge and the counted outcomes, with the real agent programs against the scripted model."""

import pytest
import yaml
from agents.trials import PROGRAMS, PROMPT, SOLVE, Trial, sandbox_unavailable, unavailable, write

RUBRIC = "Give a tidy change nine."


@pytest.mark.parametrize("program", PROGRAMS, ids=str)
def test_a_real_program_is_counted_and_judges(tmp_path, program):
    if why := unavailable() or sandbox_unavailable():
        pytest.skip(why)
    trial = Trial(tmp_path)
    trial.declare(program, guided={"prompt_prefix": "Be brief."})
    methodology = yaml.safe_load((trial.study / "methodology.yaml").read_text())
    methodology["outcomes"] = [{"id": "review", "judge": {"rubric": "rubric.md"}, "better": "higher"}]
    write(trial.study, {"methodology.yaml": methodology, "rubric.md": RUBRIC})
    trial.script = [
        {"when": [RUBRIC, "+42"], "steps": [{"say": "It is tidy.\n\n9"}]},
        {"when": [PROMPT], "steps": [SOLVE, {"say": "Done."}]},
    ]
    spend = trial.run_first_attempt()["spend"]
    (record,), (judged,) = trial.records(), trial.journal("judged")
    assert [record["counts"][name] for name in ("tool_calls", "lines_changed")] == [1, 2]
    served = trial.served(by=lambda request: RUBRIC in request["text"])
    assert (judged["value"], [record["charged_microusd"], judged["charged_microusd"]]) == (9, served)
    assert spend["charged_usd"] == sum(trial.served()) / 1e6
