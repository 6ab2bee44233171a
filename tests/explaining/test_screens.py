"""The report and the viewer of an awkward trial, on a desktop's screen and on a phone's."""

import pytest
from report.entered import enter, planned
from support.decisions import deciding

CONTROL, TREATMENT = (f"{name}_instructions_with_a_long_name_that_never_breaks_2027" for name in ("old", "new"))
DESKTOP, PHONE = (1280, 800), (375, 667)
each_screen = pytest.mark.parametrize("screen", [DESKTOP, PHONE], ids=["desktop", "phone"])
# Every line of text in a table, and whether it stays inside its cell and the screen.
CUT = """[...document.querySelectorAll("th, td")].filter((cell) => {
  const [range, box] = [new Range(), cell.getBoundingClientRect()];
  range.selectNodeContents(cell);
  const edge = Math.min(box.right, (cell.closest(".scroll") ?? cell).getBoundingClientRect().right, innerWidth);
  return cell.checkVisibility() && [...range.getClientRects()].some((line) => line.right > edge + 1);
}).map((cell) => cell.innerText)"""


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    """On a0 the treatment wins the first repetition and loses the others. a7 is withdrawn, and the ceiling stops it."""
    study = deciding(planned(tmp_path_factory.mktemp("awkward"), strata=(8,), repetitions=4, ceiling=12))
    study.methodology["variants"] = [{"id": arm, "env": {"ARM": arm}} for arm in (CONTROL, TREATMENT)]
    study.suite |= {"control": CONTROL, "treatment": TREATMENT}

    def result(job):
        return job.task != "a0" or (job.variant == TREATMENT) == (job.repetition == 1), 0.25

    enter(study.seal(), result, jobs=4).command("amend", "main", "--withdraw", "a7", "--why", "It is broken.")
    assert enter(study, result).summary()["status"] == "stopped_at_ceiling"
    for command in ("report", "view"):
        study.command(command, "main", "--out", study.probe / f"{command}.html")
    return study.probe / "report.html", study.probe / "view.html"


def test_the_reports_first_screen_has_the_action_the_margin_two_ranges_and_the_cost(browser, pages):
    browser.open(pages[0])
    (answer,) = browser.each(".answer")
    assert browser.each(".answer", "getBoundingClientRect().bottom")[0] < DESKTOP[1]
    assert answer.startswith(f"Undecided on {TREATMENT}: change nothing for now.")
    assert all(part in answer for part in ("the margin, the 10 points", "The trial cost $12.00", "Next: "))
    assert len([cell for cell in browser.each(".answer td") if " to " in cell]) == 2


def test_the_reports_contents_lead_to_its_sections(browser, pages):
    assert browser.open(pages[0]).each("nav a") == browser.each("h2")
    browser.click('nav a[href="#spend"]')
    assert 0 <= browser.each("#spend h2", "getBoundingClientRect().top")[0] < 100


@each_screen
def test_no_table_is_cut_and_no_arm_is_out_of_sight(browser, pages, screen):
    browser.screen(*screen)
    for page, fragment in ((pages[0], ""), (pages[1], ""), (pages[1], "#a0")):
        browser.open(page, fragment).value("document.querySelectorAll('details').forEach((each) => each.open = true)")
        assert browser.value(CUT) == []
        assert browser.value("document.documentElement.scrollWidth") <= screen[0]
    assert max(browser.each(".panel", "getBoundingClientRect().right")) <= screen[0]


def test_a_phones_targets_fit_a_finger(browser, pages):
    browser.screen(*PHONE)
    for page, fragment in ((pages[0], ""), (pages[1], ""), (pages[1], "#a0")):
        boxes = browser.open(page, fragment).each("a, summary, select, input", "getBoundingClientRect().toJSON()")
        assert min(min(box["width"], box["height"]) for box in boxes) >= 44


def test_a_phone_shows_the_failed_job_at_once(browser, pages):
    browser.screen(*PHONE)
    assert browser.open(pages[1], "#a0").each(".panel.failed h3", "getBoundingClientRect().bottom")[0] < PHONE[1]
    assert len(set(browser.each(".repetitions a", "offsetTop"))) == 1
    for tab in (1, 3):
        browser.click(f".repetitions a:nth-child({tab})")
        assert browser.each(".panel.failed h3", "getBoundingClientRect().bottom")[0] < PHONE[1]


@pytest.mark.parametrize("address", ["?show=worse", ""])
def test_a_task_on_which_the_treatment_did_worse_opens_a_repetition_that_it_lost(browser, pages, address):
    browser.open(pages[1], address).click("#grid tbody a")
    assert browser.each(".panel.failed", "dataset.job") == [f"a0--{TREATMENT}--r2"]


def test_the_viewer_tells_of_a_withdrawn_task_and_a_stop_at_the_ceiling(browser, pages):
    assert "stopped at its ceiling of $12.00 after 48 of 64 planned jobs" in browser.open(pages[1]).each(".notes")[0]
    assert [row for row in browser.each("#grid tbody th") if "withdrawn" in row] == ["a7 withdrawn"]
    assert browser.open(pages[1], "#a7").each("#task .warning") == ["This task was withdrawn from the trial."]
