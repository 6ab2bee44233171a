import re

import pytest
from report.entered import enter, planned
from support.decisions import ENDINGS, deciding, ended, several


def page_of(study, name="report.html"):
    study.command("report", "main", "--out", study.probe / name)
    return (study.probe / name).read_text()


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_report_leads_with_the_decision_and_its_picture(tmp_path, ending):
    study = ended(tmp_path, ending)
    page, first_line = page_of(study), study.command("summary", "main").stdout.splitlines()[0]
    assert re.search(r'<div class="answer \w+">\n<p class="headline">(.*)</p>', page)[1] == first_line
    assert ("undecided whatever the colour under its dot: the bar of" in page) == (ending == "undecided")
    secondary = page.partition("<h2>Secondary outcomes")[2].partition("<h2>")[0]
    assert ("cost_per_accepted" in secondary, ">spend<" in secondary, "description only" in page) == (
        True,
        False,
        False,
    )
    assert re.search("<h2>(.*)</h2>", page)[1] == "The decision"
    assert all(f'class="{region}-area"' in page.partition("</figure>")[0] for region in ("adopt", "reject"))
    assert page.count("← this trial") == 1


def test_looks_show_their_path_and_treatments_stand_side_by_side(tmp_path):
    study = deciding(planned(tmp_path, strata=(12,), repetitions=2), looks=2, about="these_tasks")
    enter(several(study, "short", "long").seal(), lambda job: (job.variant == "long" or job.task == "a0", 0.25))
    page = page_of(study, "r.md")
    figures = {file.name: file.read_text() for file in study.probe.glob("*.svg")}
    assert all(f"({name})" in page for name in figures)
    assert all(f">{arm}</text>" in figures["r-treatments.svg"] for arm in ("short", "long"))
    assert "Look 1 of 2, 12 pairs" in figures["r-looks-2.svg"]
    assert "Look 2" not in figures["r-looks-2.svg"]
    assert "interval on these 12 tasks | on tasks like them |" in page


def test_a_report_gives_its_power_one_way(tmp_path):
    study = planned(tmp_path, strata=(20,), repetitions=3)
    study.registration["mde"]["effect"] = 0.274
    page = page_of(study.seal())
    assert re.findall(r"(\d+%), not 80%", page) == re.findall(r"(\d+%) to detect", page) == ["79%"]
