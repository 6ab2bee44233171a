"""From a repository to a decision, by the step-by-step commands."""

import json
import shlex

import pytest
from authoring.histories import SHELL_TESTS, Repository, add_task, document, refusal, twoarm, write

STEPS = """\
init --command 'sh ../agent.sh' --effect 0.5 --repetitions 3 --repo ../shop
mine ../shop --verify 'sh {tests}'
stratify --into main
run pilot --ceiling 80
power main
register main --accept-underpowered
run main
report main --out report.html
"""
# Solves a task only by today's AGENTS.md, and fails if any other instructions are in its workspace.
AGENT = """\
number=$(grep -o '[0-9][0-9]*' | head -n 1)
echo '{"cost_usd": 0.01, "input_tokens": 9, "output_tokens": 1}' > "$TWOARM_USAGE_FILE"
if [ -e CLAUDE.md ] || grep -qs outdated AGENTS.md; then
    echo '{"cost_usd": 1}' > "$TWOARM_USAGE_FILE"
elif grep -qs today AGENTS.md; then
    echo "times_$number() { echo \\$((\\$1 * $number)); }" >> shop.sh
fi
"""
# Prints all that git holds, and all that lies in the workspace.
SEARCHER = """\
echo '{"cost_usd": 0}' > "$TWOARM_USAGE_FILE"
echo "commits: $(git cat-file --batch-all-objects --batch-check | grep -c commit)"
echo "remotes: [$(git remote)] reflog: [$(git reflog --all)] alternates: [$(cat .git/objects/info/alternates)]"
git log --all --format=fuller; git for-each-ref; git stash list; git fsck --lost-found; git config --list --local
git cat-file --batch-all-objects --batch | tr -cd '[:print:]\\n'
find . -type f -exec cat {} + | tr -cd '[:print:]\\n'
pwd; env
"""


def history(folder, commits):
    shop, code = Repository(folder, {"shop.sh": "", "CLAUDE.md": "Some outdated advice.\n"}), ""
    instructions = {
        3: {"CLAUDE.md": None},
        6: {"AGENTS.md": "More outdated advice.\n"},
        9: {"AGENTS.md": "For today.\n"},
    }
    for number in range(1, commits + 1):
        code += "# A remark.\n" * number + f"times_{number}() {{ echo $(($1 * {number})); }}\n"
        test = f". ./shop.sh; echo TAP version 13; [ $(times_{number} 2) = {2 * number} ] || printf 'not '\n"
        test += "echo ok 1 - doubles; echo 1..1\n"
        files = {"shop.sh": code, f"tests/{number}.sh": test, **instructions.get(number, {})}
        shop.commit(f"Add times_{number}, which multiplies a price by that number", files)


def test_each_step_names_the_next_from_a_repository_to_a_decision(tmp_path):
    history(tmp_path / "shop", 12)
    write(tmp_path, {"agent.sh": AGENT})
    study = tmp_path / "trial"
    study.mkdir()
    commands = list(map(shlex.split, STEPS.splitlines()))
    for command, following in zip(commands, [*commands[1:], None], strict=True):
        printed = twoarm(study, *command).stdout.partition("Earlier tries:")[0]
        if command[0] == "power":
            assert "twoarm register" not in printed
        else:
            assert not following or f"twoarm {following[0]}" in printed.strip().split("\n\n")[-1], printed

    sealed = json.loads((study / "runs/main/v1/seal.json").read_text())["power"]
    (stratified,) = document(study, "stratify", "--into", "main")["suites"]
    assert (stratified["power"], sealed["pilot"]) == (sealed, "pilot")
    assert document(study, "power", "main")["power"] == pytest.approx(sealed["power"], abs=1e-5)
    summary = document(study, "summary", "main")
    assert summary["pairs"] == {"planned": 36, "complete": 36}
    assert [summary["primary"][key] for key in ("control", "treatment", "verdict")] == [0, 1, "favourable"]
    assert (summary["decision"]["action"], summary["decision"]["reason"]) == ("adopt", "better")
    assert summary["spend"]["reported_usd"] == 0.72
    assert summary["registration_digest"] in (study / "report.html").read_text()
    add_task(study, "late")
    assert refusal(study, "stratify", "--into", "main")["code"] == "already_begun"
    assert document(study, "summary", "main")["deviations"] == []


def test_an_agent_that_searches_all_of_git_finds_no_trace_of_the_fix(tmp_path):
    shop = Repository(tmp_path / "shop", {"README.md": "A word from the start.\n", "AGENTS.md": "Be brief.\n"})
    fix = shop.feature("zebra", "Make the striped page say whether it works")
    # Its tree holds the first fix, and the same run checks it out.
    later = shop.feature("foal", "Give the zebra a page for its young")
    shop.git("tag", "zebra-release")
    shop.git("remote", "add", "origin", str(tmp_path / "zebra-upstream"))
    shop.git("gc", "-q")
    write(tmp_path, {"searcher.sh": SEARCHER})
    study = shop.folder / "trial"
    twoarm(shop.folder, "init", "trial", "--command", "sh ../searcher.sh")
    twoarm(study, "mine", "..", "--verify", SHELL_TESTS)
    shop.commit("Keep the study with the code", {})
    twoarm(study, "stratify", "--into", "pilot")
    twoarm(study, "run", "pilot")
    transcripts = [path.read_text() for path in study.glob(".twoarm/**/make-the-striped*/*/session-1.log")]
    assert len(transcripts) == 4
    assert "zebra works" in next(study.glob(".twoarm/**/give-the-zebra*/*/session-1.log")).read_text()
    for transcript in transcripts:
        assert "A word from the start." in transcript
        assert "commits: 1\nremotes: [] reflog: [] alternates: []" in transcript
        assert not any(trace in transcript for trace in ("zebra", "striped", fix[:8], later[:8], str(shop.folder)))
