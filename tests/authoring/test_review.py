from authoring.histories import add_task, document, refusal, twoarm, write

# It passes one of the hard task's three tests, and which one depends on its arm.
AGENT = """\
echo '{"cost_usd": 0}' > "$TWOARM_USAGE_FILE"
if grep -q Write; then echo 42 > answer; elif [ -e AGENTS.md ]; then echo 4 > answer; else echo 2 > answer; fi
"""
TAP = 'for wanted in 4 2 42; do grep -qs $wanted answer || printf "not "; echo "ok 1 - has $wanted"; done; echo 1..3'


def test_a_pilot_shows_the_tasks_that_no_job_solved_and_the_tests_that_all_failed(tmp_path):
    write(tmp_path, {"agent.sh": AGENT, "AGENTS.md": "Be brief.\n"})
    twoarm(tmp_path, "init", "study", "--command", "sh agent.sh", "--repetitions", "1", "--treatment", "AGENTS.md")
    study = tmp_path / "study"
    assert "0 tasks" in twoarm(study, "review").stdout
    add_task(study, "easy")
    add_task(study, "hard", verify=f"echo TAP version 13; {TAP}; grep -q 42 answer", sessions=[{"text": "Guess."}])
    with (study / "tasks/hard/task.yaml").open("a") as file:
        file.write("# Review prompt.md (thin_prompt): It says too little.\n")
    before = document(study, "review")
    assert ([len(task["flags"]) for task in before["tasks"]], before["unsolved"]) == ([0, 1], [])

    assert "twoarm describe main --flagged" in twoarm(study, "review").stdout

    twoarm(study, "stratify", "--into", "pilot")
    twoarm(study, "run", "pilot")
    review = document(study, "review")
    assert review["unsolved"] == ["hard"]
    assert [(task["jobs"], task["accepted"], task["always_failed"]) for task in review["tasks"]] == [
        (4, 4, []),
        (4, 0, ["has 42"]),
    ]
    assert "hard, in 4 jobs; every one failed:\n    has 42\n" in twoarm(study, "review").stdout

    for number in range(4):
        add_task(study, f"more-{number}")
    twoarm(study, "stratify", "--into", "main")
    twoarm(study, "register", "main", "--accept-underpowered")
    assert refusal(study, "review", "main")["code"] == "blinded"
    twoarm(study, "run", "main")
    assert twoarm(study, "review", "main").stdout.endswith("Mend those only for a new `version`.\n")
