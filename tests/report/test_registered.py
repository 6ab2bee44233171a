import json
import re
import shlex
from collections import Counter
from xml.etree import ElementTree

import pytest
from report.entered import enter, planned
from report.pages import Page, invoke, report

import twoarm

SECTIONS = [
    *("The effect", "Secondary outcomes", "Strata", "Task by task", "From plan to analysis", "Spend"),
    *("The registration", "How to check this"),
]
both_formats = pytest.mark.parametrize("name", ["r.html", "r.md"])


def shapes(figure, style):
    return [each for each in ElementTree.parse(figure).iter() if each.get("class") == style]


def percent(shape, key):
    return float(shape.get(key).removesuffix("%"))


@both_formats
def test_the_sections_come_in_order_and_say_what_the_summary_says(rough, tmp_path, name):
    page, summary = report(rough.folder, tmp_path / name), rough.summary()
    assert page.texts("h2") == SECTIONS
    opening = " ".join(page.text.partition(SECTIONS[0])[0].split())
    # The terminal marks a list with a colon and dashes.
    short = re.sub(r":\n  - |\n  - ", " ", rough.command("summary", "main").stdout)
    assert " ".join(short.split()) in opening
    assert all(each["message"] in opening for each in summary["caveats"])
    assert "Deviations from the plan Repetition 1 of a1 was given up" in opening
    assert page.texts("a") == SECTIONS
    described = page.text.rpartition("\nSecondary outcomes\n")[2].partition("Task by task")[0]
    assert not re.search(r"(?i)favourable|inconclusive|better|worse|significant|\bp\b", described)


def test_the_flow_accounts_for_every_job_and_attempt(rough, tmp_path):
    report(rough.folder, tmp_path / "r.md")
    lines = Page.of(tmp_path / "r-flow.svg").texts("text")
    records = rough.records().values()
    pairs = Counter((record["task"], record["repetition"]) for record in records)
    for arm, voids, skipped in (("baseline", "1 void attempt", 0), ("guided", "3 void attempts", 1)):
        own = [record for record in records if record["variant"] == arm]
        alone = sum(pairs[record["task"], record["repetition"]] == 1 for record in own)
        skipped += arm == "baseline" and ("a1", 1) not in pairs
        assert lines[lines.index(arm) + 1 :][:5] == [
            voids,
            f"{skipped} job{'s' * (skipped != 1)} skipped",
            f"{14 - len(own) - skipped} cut by the ceiling",
            f"{len(own)} jobs recorded",
            f"{alone} with no partner",
        ]
    assert (lines[0], lines[-2]) == ("14 pairs planned", f"{list(pairs.values()).count(2)} pairs analysed")


def test_a_task_is_shown_on_its_complete_pairs(rough, tmp_path):
    rows, records = {row[0]: row for row in report(rough.folder, tmp_path / "r.html").rows}, rough.records()
    for task in rough.task_ids:
        jobs = ([records.get(f"{task}--{arm}--r{n}") for arm in ("baseline", "guided")] for n in (1, 2))
        pairs = [[record["outcome"]["completed"] for record in pair] for pair in jobs if all(pair)]
        expected = [f"{sum(arm)} of {len(arm)}" for arm in zip(*pairs, strict=True)] or ["n/a", "n/a"]
        assert rows[task][2:4] == expected


def test_the_spend_line_ends_at_all_that_was_charged(rough, tmp_path):
    report(rough.folder, tmp_path / "r.md")
    figure, spend = tmp_path / "r-spend.svg", rough.summary()["spend"]
    zero, ceiling = (float(shapes(figure, style)[0].get("y1")) for style in ("zero", "planned"))
    ends = {
        arm: shapes(figure, f"{arm}-line")[0].get("points").split(",")[-1] for arm in ("total", "control", "treatment")
    }
    dollars = {arm: (zero - float(y)) / (zero - ceiling) * spend["ceiling_usd"] for arm, y in ends.items()}
    guided = 0.25 * sum(arm == "guided" for _, arm in rough.launches())
    expected = {"total": spend["charged_usd"], "control": spend["charged_usd"] - guided, "treatment": guided}
    assert dollars == pytest.approx(expected, abs=0.01)
    assert len(shapes(figure, "void")) == 2


def test_the_effect_is_drawn_to_scale_against_zero_and_the_planned_effect(rough, tmp_path):
    report(rough.folder, tmp_path / "r.md")
    zero, target, bar, dot = (
        shapes(tmp_path / "r-effect.svg", style)[0] for style in ("zero", "planned", "main-interval", "main-estimate")
    )
    unit, primary = (percent(target, "x1") - percent(zero, "x1")) / 0.3, rough.summary()["primary"]
    drawn = [(percent(*mark) - percent(zero, "x1")) / unit for mark in ((dot, "cx"), (bar, "x1"), (bar, "x2"))]
    assert drawn == pytest.approx([primary["difference"], *primary["interval"]], abs=0.002)


def test_the_reader_can_check_it_as_it_says(rough, tmp_path, monkeypatch):
    page = report(rough.folder, tmp_path / "r.html")
    registration, commands = page.texts("pre")
    digests = [twoarm.digest(json.loads(registration)), rough.summary()["plan_digest"], rough.journal()[-1]["digest"]]
    assert page.texts("code") == digests
    typed = commands.replace("\\", "").split("twoarm ")[1:]
    monkeypatch.chdir(tmp_path)
    answers = [rough.command(*shlex.split(line)).stdout for line in typed]
    assert "It is the given head." in answers[0]
    assert (tmp_path / "rebuilt.html").read_bytes() == (tmp_path / "r.html").read_bytes()


@both_formats
def test_a_running_trial_gives_the_same_report_whichever_arm_is_ahead(tmp_path, name):
    texts = []
    for winner in ("baseline", "guided"):
        study = planned(tmp_path / winner).seal()
        enter(study, lambda job, winner=winner: (job.variant == winner, 0.1 if job.variant == winner else 0.7), jobs=10)
        page = report(study.folder, study.folder / name)
        assert page.texts("h2") == ["Progress", *SECTIONS[-2:]]
        assert "5 of 6 planned pairs" in page.text
        assert "Charged $4.00" in page.text
        assert not list(study.folder.glob("*.svg"))
        text = (study.folder / name).read_text().replace(study.summary()["journal_head"], "")
        texts.append(re.sub(r"sealed on \S+", "", text))
    assert texts[0] == texts[1]


def test_a_plan_can_be_published_before_it_is_sealed_or_run(tmp_path):
    study = planned(tmp_path)
    draft = report(study.folder, tmp_path / "r.html").text
    sealed = report(study.seal().folder, tmp_path / "r.html").text
    assert ("can still change" in draft, "Pre-registered" in draft, "twoarm verify" in draft) == (True, False, False)
    assert "the plan is sealed, and no job has run" in sealed
    assert all(twoarm.digest(study.registration) in text for text in (draft, sealed))


def test_a_saving_is_planned_left_of_zero_and_unusable_pairs_are_counted(tmp_path):
    study = planned(tmp_path, strata=(45,))
    study.registration["outcomes"] = [
        {"id": "spend", "role": "primary", "scale": "ratio"},
        *({"id": outcome, "role": "secondary"} for outcome in ("acceptance", "tokens")),
    ]
    study.registration["mde"] = {"effect": 0.2, "sd": 0.4}
    odd = {"a0": None, "a1": 0}
    enter(study.seal(), lambda job: (True, odd.get(job.task, 0.2 if job.variant == "guided" else 0.4)))
    page = report(study.folder, tmp_path / "r.md")
    assert {"planned to detect -20.0%", "← guided better"} <= {*Page.of(tmp_path / "r-effect.svg").texts("text")}
    flow = Page.of(tmp_path / "r-flow.svg").texts("text")
    assert flow[-3:] == ["43 pairs analysed", "on 43 tasks", "2 more had no usable value"]
    assert (
        "higher with guided on 0, higher with baseline on 43, and the same on 0. This leaves out 2 tasks" in page.text
    )
    assert ["a2", "$0.40", "$0.20", "-50.0%", "100.0% → 100.0%", "n/a"] in page.rows
    assert "Strata" not in page.texts("h2")


@pytest.mark.parametrize(("ceiling", "analysed"), [(0.1, "0 pairs"), (0.5, "1 pair")])
def test_a_trial_that_its_ceiling_cut_at_once_still_has_a_report(tmp_path, ceiling, analysed):
    study = enter(planned(tmp_path, ceiling=ceiling).seal(), lambda job: (True, 0.25))
    text = report(study.folder, tmp_path / "r.html").text
    assert "any effect is still possible" in text
    assert f"{analysed} analysed" in text


def test_a_later_version_discloses_the_earlier_one_which_can_still_be_reported(tmp_path):
    study = enter(planned(tmp_path).seal(), lambda job: (job.variant == "baseline", 0))
    study.suite["version"] = 2
    enter(study.seal(), lambda job: (job.variant == "guided", 0))
    newest = report(study.folder, tmp_path / "r.html").text
    assert all(part in newest for part in ("Favourable", "Earlier tries\nversion 1: complete, unfavourable"))
    assert "Unfavourable" in report(study.folder, tmp_path / "r.html", "--suite-version", 1).text


def test_an_edited_record_is_never_published(finished, tmp_path):
    record = finished / "runs/main/v1/a0--baseline--r1.json"
    record.write_text(record.read_text().replace('"completed": false', '"completed": true'))
    assert "record_changed" in invoke("-C", finished, "report", "main", "--out", tmp_path / "r.md", exits=2).stderr
    assert not list(tmp_path.glob("r*"))
