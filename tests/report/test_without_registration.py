import json
import re
import shutil
from pathlib import Path

import pytest
from report.pages import Page, contents, invoke, report
from support.studies import Study

ARMS = ["--control", "old", "--treatment", "new"]
VERDICT_WORDS = re.compile(r"(?i)favourable|inconclusive|significant|better|worse|planned to detect")
SAMPLE = Path(__file__).parents[1] / "samples/pilot-and-context"


def table(path, rows, header="task,arm,stratum,accepted,cost_usd"):
    path.write_text("\n".join([header, *rows]))
    return path


def test_a_pilot_shows_its_medians_its_tasks_and_why_pairs_were_left_out(tmp_path):
    page = report(shutil.copytree(SAMPLE, tmp_path / "study"), tmp_path / "r.html", suite="pilot")
    assert page.texts("h2") == ["Task by task", "Where both arms succeeded", "From plan to analysis", "Spend", "Limits"]
    assert "tokens: 20.0% fewer (7 pairs; 95% interval: 40.0% fewer to no change)" in page.text
    assert ["t5", "incomparable", "2"] in page.rows
    by_task = {row[0]: row[-5:-3] for row in page.rows if len(row) > 4}
    assert [by_task[task] for task in ("t3", "t4", "t5")] == [
        ["1 of 2", "2 of 2"],
        ["1 of 2", "0 of 2"],
        ["1 of 1"] * 2,
    ]
    assert by_task["t6"] == ["n/a", "n/a"]
    assert "It misses 6 of its study's thresholds" in page.text
    assert "min_valid_pairs is 30; found 7" in page.text
    assert not VERDICT_WORDS.search(page.text)


def test_a_pilot_leads_with_its_whole_bill_though_no_job_reports_tokens(tmp_path):
    """The treatment is cheaper where both arms succeed, and dearer in all."""
    cost = """echo "{\\"cost_usd\\": $usd}" > "$TWOARM_USAGE_FILE"\n"""
    agent = f"case $task$ARM in a0guided) usd=0.9;; *guided) usd=0.1; solve;; *) usd=0.2; solve;; esac; {cost}"
    study = Study.tiny(tmp_path, agent).unregistered()
    assert study.run()["pairs"]["usage_unavailable"] == 1
    opening = report(study.folder, tmp_path / "r.html").text.partition("Task by task")[0]
    for text in (opening, " ".join(study.command("summary", "main").stdout.split())):
        assert "The bill was $0.40 in baseline and $1.00 in guided, for 2 jobs each, accepted or not: +150.0%." in text
        assert not re.search("reduction|less|unavailable", text)


def test_a_context_suite_shows_its_one_figure(tmp_path):
    page = report(shutil.copytree(SAMPLE, tmp_path / "study"), tmp_path / "r.md", suite="context")
    assert page.rows[1:] == [["context_reduction_ratio", "5", "75.0%"]]


def test_a_suite_with_no_records_says_so(tmp_path):
    page = report(Study.tiny(tmp_path).unregistered().folder, tmp_path / "r.html")
    assert "There are no records." in page.text
    assert "svg" not in page.tags


def test_an_analysis_is_called_exploratory_and_row_order_changes_no_byte(tmp_path):
    rows = [f"t{n},{arm},s{n % 2},{int(arm == 'new')},{n + len(arm)}" for n in range(8) for arm in ("old", "new")]
    for folder, order in (("one", [*rows, "lone,old,s0,1,1"]), ("other", ["lone,old,s0,1,1", *reversed(rows)])):
        source = table(tmp_path / "t.csv", order)
        done = invoke("analyse", source, *ARMS, "--out", tmp_path / folder / "r.md", "--json")
        assert json.loads(done.stdout)["counts"]["paired_tasks"] == 8
    assert contents(tmp_path / "one") == contents(tmp_path / "other")
    page = Page.of(tmp_path / "one/r.md")
    assert [*page.rows[1][:5], page.rows[1][-1]] == ["acceptance", "8", "0.0%", "100.0%", "+100.0 points", "0.00781"]
    assert "This analysis is exploratory" in page.text
    assert "1 task missing from new (lone)" in page.text
    assert not any(VERDICT_WORDS.search(Page.of(file).text) for file in (tmp_path / "one").iterdir())


def test_an_analysis_opens_with_its_result_source_and_test_and_sorts_its_tasks(tmp_path):
    rows = [f"t{n},{arm},,,{1 + (n % 5) * (arm == 'new')}" for n in range(9) for arm in ("old", "new")]
    invoke("analyse", table(tmp_path / "june.csv", rows), *ARMS, "--out", tmp_path / "r.html")
    page = Page.of(tmp_path / "r.html")
    headline, basis = page.texts("p")[1:3]
    assert headline.startswith("Exploratory: new had higher spend than old")
    assert basis.startswith("Read from june.csv: 9 tasks")
    assert basis.endswith("by the sign-flip test.")
    assert [row[0] for row in page.rows[-9:]] == ["t4", "t3", "t8", "t2", "t7", "t1", "t6", "t0", "t5"]


@pytest.mark.parametrize(
    "rows",
    [
        ["t,old,,1,0", "t,new,,1,0"],
        ["t,old,,1,0.000001", "t,new,,,1000000000", "u,old,,,1", "u,new,,0,1"],
        [f"t{n},{arm},s{n},,{n * len(arm)}" for n in range(50) for arm in ("old", "new")],
    ],
    ids=["one task", "acceptance in one arm only", "a stratum for each task"],
)
@pytest.mark.parametrize("scale", ["difference", "ratio"])
def test_a_thin_table_still_gives_a_drawn_report(tmp_path, rows, scale):
    invoke("analyse", table(tmp_path / "t.csv", rows), *ARMS, "--scale", scale, "--out", tmp_path / "r.html")
    page = Page.of(tmp_path / "r.html")
    assert page.tags.count("figure") >= 2
    assert not re.search(r"\b(nan|inf|None)\b", f"{page.text} {page.attributes}")


def test_analyse_keeps_off_a_studys_files_too(finished, tmp_path):
    source = table(tmp_path / "t.csv", ["t,old,,1,0", "t,new,,1,0"])
    assert "study_file" in invoke("analyse", source, *ARMS, "--out", finished / "variant/AGENTS.md", exits=2).stderr
