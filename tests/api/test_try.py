"""`twoarm try`, on a real repository with a shell agent that costs a cent a job."""

import json
import os
import pty
import re
import shutil
import signal
import subprocess

import pytest
from authoring.histories import ENVIRONMENT, SHELL_TESTS, Repository, contents, declared, document, twoarm, write
from support.studies import TWOARM, codes, needs_sandbox, wait_until

# Solves a task only where its instructions say to. $PROBE/cost, if it is there, is what a job costs.
AGENT = """\
name=$(grep -o 'page[0-9]*' | head -n 1)
echo "$name" >> "$PROBE/launches"
[ -e "$PROBE/broken" ] && { echo "no such flag" >&2; exit 2; }
[ -e "$PROBE/hang" ] && [ "$(wc -l < "$PROBE/launches")" -gt "$(cat "$PROBE/hang")" ] && sleep 600
echo "{\\"cost_usd\\": $(cat "$PROBE/cost" 2>/dev/null || echo 0.01)}" > "$TWOARM_USAGE_FILE"
grep -qs 'it works' AGENTS.md && mkdir -p lib && echo works > "lib/$name.txt"
exit 0
"""
COMMITS, ANYWAY = 12, "--accept-underpowered"


class Shop:
    def __init__(self, top):
        self.top, self.repository, self.study, self.probe = top, top / "shop", top / "shop.twoarm", top / "probe"

    def flags(self, *more, budget=3, draft="../draft.md"):
        agent = ["--command", "sh ../agent.sh", "--pass-env", "PROBE", "--sandbox", "none", "--cap", 0.05]
        return ["try", *filter(None, [draft]), "--budget", budget, "--verify", SHELL_TESTS, *agent, *more]

    def go(self, *more, exit_code=0, **how):
        return document(self.repository, *self.flags("--yes", "--margin", 0.2, *more, **how), exit_code=exit_code)

    def start(self, *more, **streams):
        argv = [TWOARM, *map(str, self.flags("--margin", 0.2, *more))]
        return subprocess.Popen(argv, cwd=self.repository, env=ENVIRONMENT, text=True, **streams)

    @property
    def launches(self):
        return (self.probe / "launches").read_text().split() if (self.probe / "launches").exists() else []


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    repository = Repository(tmp_path_factory.mktemp("history") / "shop", {"AGENTS.md": "Be brief.\n"})
    for number in range(COMMITS):
        repository.feature(f"page{number}", f"Make page{number} of the shop say whether it is in order today")
    return repository.folder


def shop_in(top, history, monkeypatch):
    shop = Shop(top)
    shutil.copytree(history, shop.repository)
    write(top, {"agent.sh": AGENT, "draft.md": "Make sure that it works.\n", "other.md": "Say it works.\n"})
    shop.probe.mkdir()
    monkeypatch.setitem(ENVIRONMENT, "PROBE", str(shop.probe))
    return shop


@pytest.fixture
def shop(tmp_path, history, monkeypatch):
    return shop_in(tmp_path, history, monkeypatch)


def test_one_command_decides_and_a_second_draft_mines_nothing(shop):
    before = contents(shop.repository)
    first = shop.go()
    assert contents(shop.repository) == before
    assert (first["decision"]["action"], first["study"]) == ("adopt", str(shop.study))
    assert (first["earlier_tries"], "ran_unregistered" in codes(first["caveats"])) == ([], False)
    # Three tasks were rehearsed in both arms, and the ceiling is what remained, less one cap.
    assert first["spent_usd"] == pytest.approx(0.01 * len(shop.launches)) == first["spend"]["charged_usd"] + 0.06
    assert first["spend"]["ceiling_usd"] == pytest.approx(3 - 0.06 - 0.05)
    assert sorted(path.name for path in shop.study.glob("*.html")) == ["main-jobs.html", "main-report.html"]
    assert document(shop.study, "check")["findings"] == []
    assert [each["suite"] for each in document(shop.study, "summary")] == ["main"]

    assert first["spend"]["self_reported_usd"] == first["spend"]["reported_usd"]
    assert f"charged ${first['spent_usd']:.2f} in all" in twoarm(shop.study, "summary").stdout

    launched = len(shop.launches)
    assert shop.go() == first
    printed = twoarm(shop.repository, *shop.flags()).stdout
    assert len(shop.launches) == launched
    assert len(printed.split("\n\n")[0].splitlines()) <= 15

    tasks = contents(shop.study / "tasks")
    done = twoarm(shop.repository, *shop.flags("--yes", "--margin", 0.2, "--json", draft="../other.md"))
    second = json.loads(done.stdout)
    assert "Searching" not in done.stderr and contents(shop.study / "tasks") == tasks
    assert (second["suite"], [each["suite"] for each in second["earlier_tries"]]) == ("other", ["main"])
    assert document(shop.study, "summary", "main")["deviations"] == []

    commit, gate = (line.strip() for line in printed.split("gate it:\n")[1].splitlines()[:2])
    subprocess.run(commit, shell=True, check=True, cwd=shop.repository)
    assert (shop.repository / "AGENTS.md").read_text() == "Make sure that it works.\n"
    assert subprocess.run(gate.replace("origin/", ""), shell=True, cwd=shop.repository, env=ENVIRONMENT).returncode == 0


def test_with_no_terminal_and_no_yes_it_shows_the_plan_and_spends_nothing(shop, history):
    done = twoarm(shop.repository, *shop.flags("--margin", 0.2, "--json"), exit_code=2)
    assert (codes(json.loads(done.stdout)["findings"]), shop.launches) == (["not_confirmed"], [])
    for row in ("control", "treatment", "tasks", "cost", "time", "chance of a decision"):
        assert re.search(rf"^ +{row}  ", done.stderr, re.MULTILINE), done.stderr
    assert document(shop.study, "check")["tasks"] == 3
    for other in (
        ["--verify", "false {tests}"],
        ["--prepare", "true"],
        ["--repo", shutil.copytree(history, shop.top / "b")],
    ):
        assert codes(shop.go(*other, "--study", shop.study, exit_code=2)["findings"]) == ["other_tasks"]


def test_a_file_that_was_edited_in_place_is_tried_against_its_committed_version(shop):
    shutil.copy(shop.top / "draft.md", shop.repository / "AGENTS.md")
    twoarm(shop.repository, *shop.flags(draft="AGENTS.md"), exit_code=2)
    laid = [(shop.study / f"arms/{arm}/AGENTS.md").read_text() for arm in ("baseline", "guided")]
    assert laid == ["Be brief.\n", "Make sure that it works.\n"]


def test_on_a_terminal_it_asks_before_the_rehearsal_and_again_before_the_trial(shop):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"y\nn\n")
    with shop.start(stdin=terminal, stderr=subprocess.PIPE) as process:
        shown = process.communicate()[1]
    assert (process.returncode, shown.count("Go ahead?"), len(shop.launches)) == (2, 2, 6)
    assert not (shop.study / "runs").exists()


def test_a_hopeless_design_is_refused_with_what_would_do(shop):
    (shop.probe / "cost").write_text("0.03")
    (finding,) = shop.go(budget=0.6, exit_code=2)["findings"]
    assert finding["code"] == "undecidable"
    assert "That cost is a guess" in finding["message"] and 0.03 * len(shop.launches) <= 0.06
    budget = re.search(r"--budget (\d+): ", finding["message"])[1]
    assert shop.go(budget=budget)["spent_usd"] == pytest.approx(0.03 * len(shop.launches))


@pytest.mark.parametrize(
    ("flags", "code"),
    [
        ({"budget": 0.05}, "undecidable"),
        ({"budget": "nan"}, "invalid_value"),
        ({"draft": "../copy.md"}, "identical_arms"),
        ({"draft": "absent.md"}, "missing_file"),
    ],
)
def test_what_can_be_refused_before_the_rehearsal_is(shop, flags, code):
    shutil.copy(shop.repository / "AGENTS.md", shop.top / "copy.md")
    assert (codes(shop.go(exit_code=2, **flags)["findings"]), shop.launches) == ([code], [])


def test_a_history_that_is_too_short_is_refused_before_the_rehearsal(shop):
    subprocess.run(["git", "reset", "-q", "--hard", f"HEAD~{COMMITS - 1}"], cwd=shop.repository, check=True)
    assert (codes(shop.go(exit_code=2)["findings"]), shop.launches) == (["undecidable"], [])


def test_an_agent_that_does_not_work_ends_the_rehearsal_and_counts_against_the_budget(shop):
    (shop.probe / "broken").touch()
    halted = shop.go(budget=4, exit_code=3)
    assert (halted["halt"]["code"], "no such flag" in halted["halt"]["message"]) == ("agent_fails", True)
    assert 0 < halted["spent_usd"] <= 0.4
    (shop.probe / "broken").unlink()
    done = shop.go(budget=4)
    assert done["spent_usd"] == pytest.approx(halted["spent_usd"] + 0.06 + done["spend"]["charged_usd"])


def test_at_its_budget_it_pauses_until_that_is_raised_or_the_trial_is_finished(shop):
    # Jobs cost five times as much once the rehearsal is over, and neither arm is better.
    dear = '[ "$(wc -l < "$PROBE/launches")" -gt 6 ] && echo 0.05 > "$PROBE/cost"\n'
    agent = AGENT.replace("grep -qs 'it works' AGENTS.md", "[ $((TWOARM_SEED % 2)) = 0 ]")
    write(shop.top, {"agent.sh": agent.replace("exit 0", dear + "exit 0")})
    for _ in range(2):
        paused = shop.go(ANYWAY, budget=1, exit_code=3)
        assert (paused["halt"]["code"], paused["primary"], paused["spent_usd"] <= 1) == ("ceiling_reached", None, True)
    assert "higher --budget" in paused["halt"]["message"]
    assert codes(shop.go(budget=0.9, exit_code=2)["findings"]) == ["invalid_ceiling"]
    assert codes(shop.go("--cap", 0.04, budget=1, exit_code=2)["findings"]) == ["already_started"]
    assert codes(shop.go("--cap", 2, budget=1, exit_code=2)["findings"]) == ["already_started"]
    write(shop.repository, {"AGENTS.md": "As a pull left it.\n"})
    assert codes(shop.go(budget=1, exit_code=2)["findings"]) == ["unfinished_trial"]
    write(shop.repository, {"AGENTS.md": "Be brief.\n"})
    assert 1 < shop.go(budget=1.2, exit_code=3)["spent_usd"] <= 1.2
    launched, ended = len(shop.launches), shop.go("--finish", budget=1.2)
    assert (ended["status"], codes(ended["deviations"])) == ("stopped_at_ceiling", ["amended"])
    assert len(shop.launches) == launched


def test_kills_in_every_step_lose_nothing_and_the_same_command_goes_on(shop):
    def kill_when(condition, number=signal.SIGKILL):
        with shop.start("--yes", "--jobs", 1, stderr=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as process:
            wait_until(condition, 120)
            process.send_signal(number)

    kill_when(lambda: any(shop.study.glob("tasks/*")))
    (shop.probe / "hang").write_text("2")
    kill_when(lambda: len(shop.launches) == 3)
    (shop.probe / "hang").write_text("12")
    kill_when(lambda: len(list(shop.study.glob("tasks/*"))) > 3, signal.SIGINT)
    kill_when(lambda: len(shop.launches) == 13)
    (shop.probe / "hang").unlink()
    done = shop.go()
    # Each of the two killed jobs is charged its cap, and no other ran twice.
    assert done["spent_usd"] == pytest.approx(0.01 * (len(shop.launches) - 2) + 2 * 0.05)
    assert len(shop.launches) == 6 + 2 + 2 * done["pairs"]["complete"]
    assert (done["decision"]["action"], document(shop.study, "verify", "main")["findings"]) == ("adopt", [])


@needs_sandbox
def test_another_model_is_tried_with_the_same_instructions_in_the_sandbox(shop):
    write(shop.top, {"agent.sh": AGENT.replace("grep -qs 'it works' AGENTS.md", '[ "$1" = large ]')})
    flags = ["--command", "sh ../agent.sh {model}", "--model", "large", "--other-model", "small", "--cap", 0.05]
    done = document(shop.repository, "try", "--budget", 3, "--yes", "--margin", 0.2, "--verify", SHELL_TESTS, *flags)
    assert (done["decision"]["action"], done["isolation"]["sandbox"]) == ("reject", "bubblewrap")
    control, treatment = declared(shop.study / "methodology.yaml")["variants"]
    assert (control.get("model"), treatment["model"]) == (None, "small")


def break_tests(shop, *numbers):
    for number in numbers:
        (test,) = shop.study.glob(f"tasks/make-page{number}-*/hidden/page{number}.sh")
        test.write_text("exit 1\n")


def test_a_task_that_fails_its_second_proof_is_left_out_but_many_are_refused(shop):
    assert shop.go()["decision"]["action"] == "adopt"
    break_tests(shop, 5, 6)
    refused = shop.go(ANYWAY, draft="../other.md", exit_code=2)
    assert [each["code"] for each in refused["findings"]] == ["preflight_failed"] * 2
    shutil.rmtree(next(shop.study.glob("tasks/make-page6-*")))
    done = twoarm(shop.repository, *shop.flags("--yes", "--margin", 0.2, ANYWAY, draft="../other.md"))
    assert "Leaving out 1 task that failed a second proof: make-page5-" in done.stderr
    assert document(shop.study, "summary", "other")["status"] in ("complete", "stopped_at_look")


def test_a_withdrawn_task_is_left_out_of_the_next_question(shop):
    (shop.probe / "hang").write_text("8")
    with shop.start("--yes", "--jobs", 1, stderr=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as process:
        wait_until(lambda: len(shop.launches) > 8)
        process.send_signal(signal.SIGKILL)
    (shop.probe / "hang").unlink()
    task = json.loads((shop.study / "runs/main/v1/seal.json").read_text())["order"][-1].partition("--")[0]
    twoarm(shop.study, "amend", "main", "--withdraw", task, "--why", "Its test has a race.")
    shop.go(ANYWAY)
    shop.go(ANYWAY, draft="../other.md")
    order = json.loads((shop.study / "runs/other/v1/seal.json").read_text())["order"]
    assert order and not any(job.startswith(task) for job in order)
