import shutil

import pytest
from report.entered import enter, planned
from report.pages import HOSTILE
from support.studies import Study

ROUGH_AGENT = """spend 0.25
[ $task$ARM = a1guided ] && [ ! -e "$PROBE/mended" ] && exit 75
[ $task$ARM = b2baseline ] && once void && exit 75
[ $ARM = guided ] || [ $task = b0 ] && solve
exit 0"""


@pytest.fixture(scope="session")
def rough(tmp_path_factory):
    """A real trial of 7 tasks x 2 with four void attempts, a skipped pair, a ceiling stop and hostile text."""
    study = Study(tmp_path_factory.mktemp("rough"), ROUGH_AGENT, strata=(4, 3), repetitions=2, ceiling=5.4, cap=0.3)
    del study.task["reference"]
    study.methodology |= {"title": HOSTILE, "question": f"# {HOSTILE}"}
    study.methodology["variants"][1]["title"] = HOSTILE
    study.seal().run(exits=3)
    study.command("skip", "main", "a1--guided--r1", "--why", f"{HOSTILE}\n\n# heading \x1b[2J")
    (study.probe / "mended").touch()
    assert study.run()["status"] == "stopped_at_ceiling"
    return study


@pytest.fixture(scope="session")
def _finished(tmp_path_factory):
    study = planned(tmp_path_factory.mktemp("finished"))
    study.write("variant/AGENTS.md", "Think.\n")
    study.methodology["variants"][1]["files"] = "variant"
    study.suite["freshness_inputs"] = ["notes"]
    study.write("prompts/shared.md", "Solve it.\n")
    study.task["sessions"] = [{"prompt": "../../prompts/shared.md"}]
    return enter(study.seal(), lambda job: (job.variant == "guided", 0.25))


@pytest.fixture
def finished(_finished, tmp_path):
    """The folder of a complete trial, which the test may change."""
    return shutil.copytree(_finished.folder, tmp_path / "study")
