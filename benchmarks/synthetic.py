"""Registered studies of any size, whose jobs are as small as a job can be."""

import json
import shutil

from measuring import require, twoarm

SUITE = "main"
AGENT = """echo 42 > answer; echo '{"cost_usd": 0.01, "input_tokens": 9, "output_tokens": 1}' > "$TWOARM_USAGE_FILE\""""
CHECK = "grep -qx 42 answer"
STRATA = 4


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content, indent=1))


def write_fixture(folder, files):
    """Files of about a kilobyte, each different, a hundred to a folder."""
    sources = {f"src{n // 100}/module{n}.py": f"value_{n:05} = '{folder.name:>10}'\n" * 38 for n in range(1, files)}
    write(folder, {"answer": "41\n", **sources})


def write_study(folder, fixtures, repetitions, *, agent=AGENT, sandbox="auto"):
    """One task for each item of `fixtures`, with a prompt, hidden tests and a reference of its own."""
    tasks = [f"task{number:05}" for number in range(len(fixtures))]
    for name, fixture in zip(tasks, fixtures, strict=True):
        task = {"schema": "economics-task/v1", "id": name, "fixture": f"../../../{fixture.name}", "verify": CHECK}
        task |= {"sessions": [{"prompt": "prompt.md"}], "acceptance": "./hidden", "reference": "./fix.patch"}
        own = {"task.yaml": task, "prompt.md": f"Correct the answer of {name}.\n", "hidden/expected": "42\n"}
        write(folder / "tasks" / name, own | {"fix.patch": "--- a/answer\n+++ b/answer\n@@ -1 +1 @@\n-41\n+42\n"})
    secondary = [{"id": outcome, "role": "secondary"} for outcome in ("spend", "wall_time", "tokens")]
    suite = {"schema": "economics-suite/v1", "id": SUITE, "version": 1, "kind": "live", "sandbox": sandbox}
    suite |= {"harness": "command", "command": ["sh", "-c", agent], "max_budget_usd_per_session": 5}
    suite |= {"control": "plain", "treatment": "guided"}
    suite["registration"] = {
        "strata": [{"id": f"stratum{number}", "tasks": tasks[number::STRATA]} for number in range(STRATA)],
        "outcomes": [{"id": "acceptance", "role": "primary"}, *secondary],
        "acceptance": {"gates": ["acceptance_tests"]},
        "analysis": {"test": "sign_flip", "alpha": 0.05},
        "mde": {"effect": 0.1},
        "run_order": {"seed": 1},
        "stopping": {"repetitions": repetitions, "budget_ceiling_usd": 1_000_000, "interim_analysis": "none"},
    }
    methodology = {"schema": "economics-methodology/v1", "version": 1, "success": [{"id": "acceptance_tests"}]}
    methodology["variants"] = [{"id": "plain"}, {"id": "guided", "files": "guided"}]
    write(folder, {"methodology.yaml": methodology, f"suites/{SUITE}.yaml": suite, "guided/AGENTS.md": "Think.\n"})


def register(study):
    return twoarm(study, "register", SUITE, "--accept-underpowered", "--jobs", "2")


def ledger_of(study):
    return study / "runs" / SUITE / "v1"


def forget_run(study):
    """Back to the bare seal."""
    shutil.rmtree(study / ".twoarm", ignore_errors=True)
    for file in ledger_of(study).iterdir():
        if file.name != "seal.json":
            file.unlink()


def require_all_passed(study, jobs, sandbox):
    records = [json.loads(file.read_text()) for file in ledger_of(study).glob("*--r*.json")]
    good = sum(each["outcome"]["completed"] and each["sandbox"] == sandbox and each["attempt"] == 1 for each in records)
    require(good == jobs, f"{good} of twoarm's {jobs} jobs passed at the first attempt with the sandbox {sandbox}")
