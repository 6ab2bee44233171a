"""What a job's agent is given, and what is made of how it ends."""

import json

import pytest
from support.studies import GATES, SOLVES, Study, both_sandboxes, commit_all, needs_sandbox

IGNORES_ITS_TIMEOUT = 'solve; spend 0.2; trap "" INT; sleep 600'


def transcripts(study, name="session-1.log"):
    return {path.parts[-3]: path.read_text() for path in study.folder.glob(f".twoarm/main/v1/*/attempt-1/{name}")}


def endings(study):
    return {tuple(session["ended"] for session in record["sessions"]) for record in study.records().values()}


def test_the_workspace_is_built_in_order_and_committed_once(tmp_path):
    study = Study.tiny(tmp_path, "cat steps; git ls-files; git status --short; git log --all --format=%s; spend 0")
    study.write("fixture/steps", "fixture\n")
    study.write("fixture/notes/OLD.md", "")
    study.write("setup.patch", "--- a/steps\n+++ b/steps\n@@ -1 +1,2 @@\n fixture\n+patch\n")
    study.write("arms/guided/notes/NEW.md", "")
    study.task |= {"setup": "setup.patch", "prepare": ["echo prepare $(ls notes) >> steps"]}
    study.methodology["variants"][1] |= {"remove": ["notes/*"], "files": "arms/guided", "setup": ["echo $ARM >> steps"]}
    study.seal().run()
    said = {job: text.splitlines() for job, text in transcripts(study).items()}
    files = ["steps", "tests/visible.sh", "Start"]
    assert said["a0--baseline--r1"] == ["fixture", "patch", "prepare OLD.md", "answer.txt", "notes/OLD.md", *files]
    assert said["a0--guided--r1"] == [
        "fixture",
        "patch",
        "prepare NEW.md",
        "guided",
        "answer.txt",
        "notes/NEW.md",
        *files,
    ]


@both_sandboxes
def test_no_state_passes_between_jobs_and_no_path_names_one(tmp_path, sandbox):
    agent = 'ls -A . ~ "$TMPDIR"; cat answer.txt; git log --oneline; pwd >&2; touch mark ~/mark "$TMPDIR/mark"; solve'
    study = Study.tiny(tmp_path, f"{agent}; git commit -qam done; spend 0", repetitions=2, sandbox=sandbox).seal()
    study.run()
    said = transcripts(study).values()
    assert len(said) == 8
    assert all("mark" not in text and "wrong" in text and "done" not in text for text in said)
    places = {text.removeprefix(str(study.scratch)) for text in transcripts(study, "session-1.err.log").values()}
    assert len(places) == (8 if sandbox == "none" else 1)
    assert not any(word in place for place in places for word in ("guided", "baseline", "study"))


def test_the_agent_gets_its_prompt_and_an_allow_listed_environment(tmp_path):
    program = "import json, os, sys; print(json.dumps([sys.stdin.read(), sys.argv[1:], dict(os.environ)]))"
    study = Study.tiny(tmp_path, command=["python3", "-c", program], model="some-model", cap=2.5, repetitions=2)
    study.methodology["variants"][1] |= {"prompt_prefix": "Be careful.", "args": ["--flag", "$(touch pwned)"]}
    study.environment |= {"PRIVATE_TOKEN": "private", "https_proxy": "http://localhost:9"}
    study.seal().run()
    seen = {job: json.loads(text) for job, text in transcripts(study).items()}
    assert seen["a1--baseline--r1"][:2] == ["a1\n", []]
    assert seen["a1--guided--r1"][:2] == ["Be careful.\n\na1\n", ["--flag", "$(touch pwned)"]]
    variables = seen["a1--guided--r1"][2]
    assert [variables[name] for name in ("TWOARM_BUDGET_USD", "TWOARM_MODEL")] == ["2.5", "some-model"]
    assert ("https_proxy" in variables, "PRIVATE_TOKEN" in variables) == (True, False)
    seeds = {job: each[2]["TWOARM_SEED"] for job, each in seen.items()}
    assert len(set(seeds.values())) == 4
    assert all(seed == seeds[job.replace("guided", "baseline")] for job, seed in seeds.items())


def test_sessions_share_a_workspace_and_a_failed_one_stops_no_other(tmp_path):
    study = Study.tiny(tmp_path, 'spend 0.2; [ "$task" = first ] && touch begun && exit 3; test -e begun && solve')
    study.write("second.md", "second\n")
    study.task["sessions"] = [{"text": "first\n"}, {"prompt": "../../second.md"}]
    study.registration["acceptance"]["gates"] = GATES
    summary = study.seal().run()
    assert endings(study) == {("error", "success")}
    assert study.gates() == [dict.fromkeys(GATES, True) | {"sessions_completed": False}]
    assert (summary["primary"]["control"], summary["secondary"][0]["control"]) == (0, 0.4)
    assert study.journal()[0]["cap_microusd"] == 2_000_000


@pytest.mark.parametrize(
    ("sandbox", "agent", "ending", "charged"),
    [
        pytest.param("bubblewrap", "solve; spend 0.2; kill -SEGV $$", "error", 0.8, marks=needs_sandbox),
        pytest.param("bubblewrap", IGNORES_ITS_TIMEOUT, "timeout", 0.8, marks=needs_sandbox),
        pytest.param("bubblewrap", "solve; spend 1.1; sleep 600", "cap", 4.4, marks=needs_sandbox),
        ("none", IGNORES_ITS_TIMEOUT, "timeout", 0.8),
        ("none", "solve; spend 1.1; sleep 600", "cap", 4.4),
        ("none", "solve; spend 1", "cap", 4),
    ],
    ids=["crash", "timeout", "stopped at the cap", "timeout, no sandbox", "stopped, no sandbox", "ends at the cap"],
)
def test_the_agents_own_failure_is_an_outcome(tmp_path, sandbox, agent, ending, charged):
    study = Study.tiny(tmp_path, agent, sandbox=sandbox, session_timeout_s=4 if ending == "timeout" else 60).seal()
    summary = study.run("--jobs", 4)
    assert (endings(study), summary["spend"]["charged_usd"], summary["void_causes"]) == ({(ending,)}, charged, {})
    assert summary["primary"]["control"] == 1
    assert study.processes() == []


def test_only_registered_gates_decide_and_none_sees_the_hidden_tests_first(tmp_path):
    study = Study.tiny(tmp_path, f'{SOLVES}; [ "$ARM" = guided ] || touch mess')
    study.methodology["success"] += [
        {"id": "tidy", "command": "test ! -e mess && test ! -e tests/hidden.sh"},
        {"id": "unregistered", "command": "false"},
    ]
    study.registration["acceptance"]["gates"] = ["acceptance_tests", "tidy"]
    primary = study.seal().run()["primary"]
    assert (primary["control"], primary["treatment"]) == (0, 1)


def test_a_solution_that_hangs_the_tests_fails_them(tmp_path):
    study = Study.tiny(tmp_path, 'spend 0; solve; [ "$ARM" = guided ] || touch hang')
    study.task |= {"verify": f"test -e hang && sleep 600; {study.task['verify']}", "verify_timeout_s": 3}
    study.registration["acceptance"]["gates"] = ["acceptance_tests"]
    summary = study.seal().run("--jobs", 4)
    assert (summary["primary"]["difference"], summary["void_causes"]) == (1, {})


def test_an_outcome_with_no_number_is_left_out_and_counted(tmp_path):
    study = Study(tmp_path, f'{SOLVES}; [ "$task $ARM" = "a0 guided" ] && echo nan > score || echo 2.5 > score')
    study.methodology["outcomes"] = [{"id": "score", "command": "cat score", "better": "higher"}]
    study.registration["outcomes"][1]["id"] = "score"
    (score,) = study.seal().run()["secondary"]
    assert [score[key] for key in ("tasks", "pairs_left_out", "treatment")] == [5, 1, 2.5]


def test_uptake_is_reported(tmp_path):
    study = Study.tiny(tmp_path, 'spend 0; [ "$task" = a0 ] && echo "Using skill 42"')
    study.methodology["variants"][1]["uptake"] = r"skill \d+"
    assert study.seal().run()["uptake"] == {"guided": {"jobs": 2, "used": 1}}


def test_show_tells_why_a_job_failed_as_plain_text(tmp_path):
    study = Study.tiny(tmp_path, r"spend 0.25; printf 'I \033[2Jgive up\n'; echo nearly > answer.txt")
    study.write("hidden/hidden.sh", "grep -qx right answer.txt || { echo expected right; false; }\n")
    commit_all(study.seal().folder)
    study.run()
    shown = study.command("show", "main", "a0--guided--r1").stdout
    assert shown.startswith("a0--guided--r1: not accepted. Cost $0.25, 1,000 tokens, sandbox none.")
    assert all(part in shown for part in ("FAILED", "-wrong", "+nearly", "expected right", r"I \x1b[2Jgive up"))
    assert "give up" not in json.dumps(study.records())
    assert "Did you mean 'a0--guided--r1'?" in study.refusal("show", "main", "a0-guided-r1")[0]["message"]


@pytest.mark.parametrize(
    ("agent", "warning"), [("spend '\"3.00\"'", "a number as cost_usd"), ("spend 0.4; sleep 1; spend 0.1", "fell")]
)
def test_a_usage_file_that_hides_spend_is_warned_of_during_the_run(tmp_path, agent, warning):
    assert warning in Study.tiny(tmp_path, agent).seal().command("run", "main", "--jobs", 4).stderr
