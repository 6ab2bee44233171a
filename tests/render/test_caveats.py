"""Every form of a result gives its caveats and deviations, in the same words."""

import shutil
from pathlib import Path

from report.entered import enter, planned
from report.pages import Page
from support.studies import Study

from twoarm.harnesses.protocol import Price
from twoarm.study.location import locate
from twoarm.trial.events import Amend
from twoarm.trial.sealed import open_trial


def test_an_open_network_and_changed_rules_are_in_the_terminal_the_reports_and_the_viewer(tmp_path):
    study = Study(tmp_path)
    study.folder = shutil.copytree(Path(__file__).parents[1] / "samples/first-release/study", tmp_path / "sample")
    summary = study.json("run", "halted")
    messages = {each["code"]: each["message"] for each in (*summary["caveats"], *summary["deviations"])}
    texts = [" ".join(study.command("summary", "halted").stdout.split())]
    for command, name in (("report", "r.html"), ("report", "r.md"), ("view", "v.html")):
        study.command(command, "halted", "--out", tmp_path / name)
        texts.append(Page.of(tmp_path / name).text.partition("The effect")[0])
    assert all(messages[code] in text for code in ("open_network", "rules_changed") for text in texts)


def test_a_price_that_was_added_is_named_as_such(tmp_path):
    study = enter(planned(tmp_path).seal(), lambda job: (True, 0.25), jobs=2)
    open_trial(locate(study.folder), "main", 1).ledger.enter(Amend("It had none.", prices={"house": Price(1, 0.5, 2)}))
    (deviation,) = study.summary()["deviations"]
    assert deviation["message"].startswith("The model house was priced at $1 in, $0.5 cached and $2 out")
