"""The page, in a real browser."""

import shutil

import pytest
from explaining.trials import ARMS, FAILING_TEST, INERT
from support.studies import Study, codes

from twoarm.render.viewer import page as viewer

TASKS = "#grid tbody th a"


@pytest.fixture(scope="module")
def page(trial):
    trial.command("view", "main", "--out", trial.probe / "jobs.html")
    return trial.probe / "jobs.html"


def test_the_grid_leads_to_a_tasks_jobs_side_by_side(browser, page):
    assert browser.open(page).each(TASKS) == ["a0", "a2", "a1"]
    assert "holds agents' transcripts" in browser.each(".warning")[0]
    browser.click('#grid a[href="#a2"]')
    assert browser.each(".panel", "dataset.job") == [f"a2--{arm}--r2" for arm in ARMS]
    assert len(set(browser.each(".panel", "offsetTop"))) == 1
    failed = browser.each(".panel.failed")[0]
    assert all(part in failed for part in ("$0.50", "Uptake: no", FAILING_TEST, "It changed no file.", "pytest -q"))
    assert browser.each(".panel.accepted .added") == ["+right\n"] * 2
    browser.click(".panel.failed .gates summary")
    assert "expected right, found:" in browser.each(".panel.failed .gates")[0]


def test_a_link_opens_its_job(browser, page):
    assert browser.open(page, "#a1--terse--r2").each(".chosen", "dataset.job") == ["a1--terse--r2"]
    assert browser.each("#wrong-link") == []


@pytest.mark.parametrize("name", ["%zz<b>", "a1--terse--r9", "a1--other--r1", "a1&b"])
def test_a_wrong_link_says_so_above_the_grid(browser, page, name):
    assert len(browser.open(page, f"#{name}").each(TASKS)) == 3
    assert browser.each("#wrong-link") == [f"This page has no task or job “{name}”."]


def test_search_finds_job_ids_and_says_when_nothing_matches(browser, page):
    browser.open(page).press("/", *"2--terse--r1")
    assert browser.each("#grid .mark:not(.faint)", "hash") == ["#a2--terse--r1"]
    browser.press("x")
    assert (browser.each(TASKS), browser.each("#count")) == ([], ["No task matches."])


def test_search_puts_names_first(browser, trial, clone, tmp_path):
    shutil.copytree(trial.folder / ".twoarm", clone.folder / ".twoarm")
    for diff in clone.folder.glob(".twoarm/main/v1/a0--baseline--r1/*/*.diff"):
        diff.write_text("+as in a1\n")
    clone.command("view", "main", "--out", tmp_path / "jobs.html")
    assert browser.open(tmp_path / "jobs.html", "?q=a1").each(TASKS) == ["a1", "a0"]


def test_search_works_on_a_tasks_page_and_is_kept_in_the_address(browser, page):
    browser.open(page, "#a1").press("/", *"r <b>")
    assert browser.each(".matches p", "firstChild.data") == ["Nothing in this task matches.", "Other tasks that match:"]
    browser.click('.matches a[href="#a2"]')
    address = browser.value("location.search + location.hash")
    assert (address, browser.each(".matches p:first-child a")) == ("?q=r+%3Cb%3E#a2", ["a2--guided--r2"])
    assert browser.open(page, address).each("#search", "value") == ["r <b>"]
    assert "r <b>" in browser.each("mark")


def test_any_name_of_a_task_is_a_link(browser, tmp_path):
    study = Study.tiny(tmp_path)
    study.strata = {"a": ["c++", "größe"]}
    study.unregistered().command("view", "main", "--out", tmp_path / "jobs.html")
    browser.open(tmp_path / "jobs.html").click(TASKS)
    assert (browser.each("h2"), browser.each(".result")) == (["c++"], ["not run"] * 2)
    browser.press("j")
    assert browser.each("h2") == ["größe"]


def test_search_finds_steps_and_tests_and_marks_them(browser, page):
    browser.open(page).press("/", *"R <B>")
    assert browser.each(TASKS) == ["a0", "a2"]
    browser.press("Escape", "/", *"(quokka")
    assert {name.split("--")[1] for name in browser.each("#grid .mark:not(.faint)", "hash")} == {"guided"}
    browser.press("Enter", "Enter")
    assert browser.each("mark") == ["(quokka"]


def test_filters_narrow_the_tasks_and_the_steps(browser, page):
    browser.open(page).value("document.querySelector('#filter').focus()")
    found = {}
    for _ in range(5):
        browser.press("ArrowDown")
        found[browser.each("#filter", "value")[0]] = " ".join(browser.each(TASKS))
    assert found == {"differs": "a0 a2", "better": "a0", "worse": "a2", "failed": "a0 a2", "unused": "a2"}
    browser.open(page, "#a1").value("document.querySelector('#task select').focus()")
    browser.press("ArrowDown", "ArrowDown")
    assert browser.each(".steps > li", "dataset.label") == ["runs"] * 3


def test_the_keyboard_is_enough(browser, page):
    browser.open(page).press("j", "j", "Enter", "[")
    assert browser.each(".panel", "dataset.job")[0] == "a2--baseline--r1"
    browser.press("j")
    assert browser.each("h2") == ["a1"]
    browser.press("Escape", "k")
    assert browser.each(":focus") == ["a2"]


def test_agents_text_stays_text_and_nothing_is_fetched(browser, page, tmp_path):
    # Without its content security policy, so that the page itself is tested and not only this second guard.
    (tmp_path / "bare.html").write_text(page.read_text().replace("Content-Security-Policy", "none"))
    browser.open(tmp_path / "bare.html", "#a0").press("/", *"<img")
    places = (".part > .prose", ".diff", ".gates pre", ".steps .text", ".steps pre")
    assert [place for place in places if INERT not in "".join(browser.each(f".panel.failed {place}"))] == []
    assert browser.value("[document.querySelectorAll('img, b, #ran').length, document.title]") == [
        0,
        "a0 · main: job by job",
    ]
    assert [each["request"]["url"] for each in browser.told("Network.requestWillBeSent")] == [
        (tmp_path / "bare.html").as_uri()
    ]


def test_it_fits_a_phone_and_follows_the_dark_scheme(browser, page):
    ground = "getComputedStyle(document.body).backgroundColor"
    assert browser.open(page).value(ground) == "rgb(255, 255, 255)"
    browser.screen(360, 700, "dark")
    for fragment in ("", "#a0"):
        assert browser.open(page, fragment).value("document.documentElement.scrollWidth") <= 360
    assert (browser.value(ground), len(set(browser.each(".panel", "offsetLeft")))) == ("rgb(20, 24, 29)", 1)


def test_a_clones_page_says_that_transcripts_are_absent(browser, clone, tmp_path):
    assert clone.json("view", "main", "--out", tmp_path / "jobs.html")["with_transcripts"] == 0
    assert "18 of 18 jobs are not in this copy" in browser.open(tmp_path / "jobs.html").each(".notes")[0]
    assert browser.each(".warning") == []
    browser.click(TASKS)
    assert all(part in browser.each(".panel.failed")[0] for part in (FAILING_TEST, "Not in this copy of the study."))


def test_a_lost_diff_is_not_taken_for_no_change(browser, trial, clone, tmp_path):
    shutil.copytree(trial.folder / ".twoarm", clone.folder / ".twoarm", ignore=shutil.ignore_patterns("*.diff"))
    clone.command("view", "main", "--out", tmp_path / "jobs.html")
    browser.open(tmp_path / "jobs.html").click(TASKS)
    panels = [text for text in browser.each(".panel") if "2 lines changed" in text]
    assert {("Not in this copy" in text, "It changed no file" in text) for text in panels} == {(True, False)}


def test_a_page_that_is_cut_says_so(browser, trial, tmp_path, monkeypatch):
    monkeypatch.setattr(viewer, "MAX_IN_ALL", 18 * 500)
    assert 0 < (cut := trial.json("view", "main", "--out", tmp_path / "jobs.html")["cut"]) < 18
    assert f"shortens the longest texts of {cut} jobs" in browser.open(tmp_path / "jobs.html").each(".notes")[0]
    browser.click(TASKS)
    assert all(part in browser.each(".panel.failed")[0] for part in ("left out]", "twoarm show main a0--baseline--r1"))


@pytest.mark.parametrize(
    ("name", "code"),
    [("fixture/index.html", "study_file"), ("runs/jobs.html", "study_file"), ("jobs.md", "unknown_format")],
)
def test_it_writes_over_nothing_of_the_study(trial, name, code):
    assert codes(trial.refusal("view", "main", "--out", trial.folder / name)) == [code]
    assert not (trial.folder / name).exists()
