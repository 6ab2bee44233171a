import json
import os
import re
import shutil
import signal
import subprocess
import time

import jsonschema
import psutil
import pytest
from authoring.histories import (
    ENVIRONMENT,
    PROGRAMS,
    SHELL_TESTS,
    Repository,
    contents,
    declared,
    document,
    refusal,
    twoarm,
    without_sandbox,
    write,
)

from twoarm.authoring.mining import candidate
from twoarm.authoring.mining import mine as mining
from twoarm.authoring.mining.request import Dropped


def mine(study, repository, *flags, verify=SHELL_TESTS):
    return document(study, "mine", repository, "--verify", verify, *flags)


def fates(study, mined):
    """Each commit's code, or 'kept'."""
    kept = {declared(study / "tasks" / task / "task.yaml")["source"].split()[1]: "kept" for task in mined["tasks"]}
    return kept | {each["commit"]: each["code"] for each in mined["rejected"]}


def test_a_commit_becomes_a_task_and_the_repository_is_untouched(study, shop):
    message = "Make the café's cart say whether it works\n\nIt was silent.\n\nSigned-off-by: Test <test@localhost>"
    commit = shop.feature("cart", message, {"AGENTS.md": "Be brief.\n", "vitest.setup.ts": "// new\n"})
    write(shop.folder, {"lib/cart.txt": "unsaved work\n", "notes.txt": "untracked\n"})
    before = contents(shop.folder)
    mined = mine(study, "../shop/lib")
    assert contents(shop.folder) == before
    assert mined["tasks"] == [f"make-the-cafe-s-cart-say-whether-it-{commit[:8]}"]
    folder = study / "tasks" / mined["tasks"][0]
    task, files = declared(folder / "task.yaml"), contents(folder)
    assert task["fixture"] == {"git": "../../../shop", "rev": shop.root}
    assert set(files) - {"task.yaml", "prompt.md", "reference.patch"} == {
        "hidden/tests/cart.sh",
        "hidden/vitest.setup.ts",
    }
    assert files["prompt.md"].decode().endswith("\n\nMake the café's cart say whether it works\n\nIt was silent.\n")
    assert [line for line in files["reference.patch"].splitlines() if line.startswith(b"+")] == [
        b"+++ b/lib/cart.txt",
        b"+cart works",
    ]
    link = files["task.yaml"].decode().splitlines()[0].partition("$schema=")[2]
    jsonschema.validate(task, json.loads((folder / link).read_text()))


def test_every_dropped_commit_has_its_reason(study, shop):
    kept = shop.feature("cart")
    expected = {
        shop.root: "no_parent",
        shop.commit("Explain", {"README.md": "A small shop.\n"}): "no_tests",
        shop.commit("Nothing", {}): "no_tests",
        shop.commit("Test more", {"tests/more.sh": "true\n"}): "no_code",
        shop.commit("Tidy", {"lib/a.txt": "a\n", "tests/a.sh": "true\n"}): "already_passes",
        shop.commit("Break", {"lib/b.txt": "b\n", "tests/b.sh": "echo b is broken; false\n"}): "reference_fails",
        shop.commit("Sample", {"lib/c.txt": "c\n", "tests/fixtures/c.json": "{}"}): "no_test_to_run",
        shop.feature("vendored", files={"lib/big.txt": "line\n" * 50}): "too_large",
        shop.commit("Take the cart out", {"lib/cart.txt": None, "tests/cart.sh": None}): "no_tests",
        shop.feature("cart", "Put the cart page back in"): "kept",
        kept: "duplicate",
    }
    mined = mine(study, shop.folder, "--max-lines", "40", "--jobs", "4")
    assert fates(study, mined) == expected
    assert all(each["reason"].endswith(".") for each in mined["rejected"])
    assert "b is broken" in (study / mined["log"]).read_text()
    assert os.listdir(study / "tasks") == mined["tasks"]


def test_renames_deletions_binaries_links_and_submodules(study, shop, tmp_path):
    picture, odd = bytes(range(256)), "lib/[é] *.txt"
    shop.commit("Begin", {"lib/old.txt": "one\ntwo\n", "lib/gone.txt": "x\n", "tests/old.sh": "test -f lib/old.txt\n"})
    shop.git("submodule", "add", "-q", str(Repository(tmp_path / "other", {"a": "a"}).folder), "other")
    (shop.folder / "tests/link.png").symlink_to("logo.png")
    check = f"cmp lib/logo.png tests/link.png && grep two '{odd}' && ! test -e lib/gone.txt && tests/tool\r"
    write(shop.folder, {"tests/tool\r": "#!/bin/sh\n"})
    (shop.folder / "tests/tool\r").chmod(0o755)
    moved = {"lib/old.txt": None, odd: "one\ntwo\n", "lib/gone.txt": None, "tests/old.sh": None, "tests/it's.sh": check}
    commit = shop.commit("Move things about", moved | {"lib/logo.png": picture, "tests/logo.png": picture})
    mined = mine(study, shop.folder, "--limit", "1", verify=SHELL_TESTS.replace("{tests}", "tests/*.sh"))
    assert fates(study, mined) == {commit: "kept"}
    patch = (study / "tasks" / mined["tasks"][0] / "reference.patch").read_text()
    assert "rename from lib/old.txt" in patch
    assert "Subproject" not in patch


def test_a_commit_that_adds_a_dependency_starts_with_it_installed(study, shop):
    shop.commit("Begin", {"requirements.txt": "old\n"})
    files = {"requirements.txt": "old\nnew\n", "tests/cart.sh": "grep works lib/cart.txt && test -e installed/new\n"}
    commit = shop.feature("cart", files=files)
    mined = mine(study, shop.folder, "--prepare", "mkdir installed; cd installed; xargs touch < ../requirements.txt")
    assert fates(study, mined)[commit] == "kept"
    task = contents(study / "tasks" / mined["tasks"][0])
    assert b"requirements" not in task["reference.patch"]
    assert task["prompt.md"].endswith(b"Already installed for it: new.\n")
    assert document(study, "references")["tasks"][0]["ok"]


def test_a_commit_with_a_broken_or_flaky_test_is_kept_by_its_others(study, shop, tmp_path):
    without_sandbox(study)
    cases = {
        "new": "assert shop.RATE == 2",
        "old": "assert shop.RATE",
        "broken": "import no_database",
        "flaky": f"import os; os.mkdir(f'{tmp_path}/rate-{{shop.RATE}}')",
    }
    tests = "".join(f"  def test_{name}(self): {body}\n" for name, body in cases.items())
    shop.commit("Begin", {"shop.py": "RATE = 1\n"})
    files = {"shop.py": "RATE = 2\n", "tests/test_a.py": f"import shop, unittest\nclass T(unittest.TestCase):\n{tests}"}
    shop.commit("Double the rate", files)
    (task,) = mine(study, shop.folder, verify="python -m unittest {tests}")["tasks"]
    listed = declared(study / "tasks" / task / "tests.json")
    names = {key: [name.rpartition("test_")[2] for name in ids] for key, ids in listed.items()}
    assert names == {"fail_to_pass": ["new"], "pass_to_pass": ["old"]}
    assert document(study, "references")["tasks"][0]["ok"]


def test_narrowing_leaves_out_unrelated_failures(study, shop):
    shop.commit("Add a test that has always failed", {"tests/broken.sh": "echo no database; false\n"})
    commit = shop.feature("cart")
    whole = twoarm(study, "mine", shop.folder, "--verify", SHELL_TESTS.replace("{tests}", "tests/*.sh")).stdout
    assert "no database" in whole
    assert "{tests}" in whole
    assert fates(study, mine(study, shop.folder))[commit] == "kept"


@pytest.mark.parametrize("sandboxed", [True, False])
def test_a_command_that_names_the_checkout_yields_no_task_and_its_remedy(study, shop, sandboxed):
    if not sandboxed:
        without_sandbox(study)
    commit = shop.commit("Give every price a tax", {"src/tax.py": "", "tests/test_tax.py": "import tax\n"})
    printed = twoarm(study, "mine", shop.folder, "--verify", f"PYTHONPATH={shop.folder}/src python {{tests}}").stdout
    assert printed.startswith("Kept 0 tasks")
    assert "name no path of your checkout" in " ".join(printed.split())
    assert fates(study, mine(study, shop.folder, verify="python {tests}"))[commit] == "kept"


def test_first_commits_that_all_fail_for_one_cause_stop_it_and_the_cause_is_named(study, shop):
    for number in range(8):
        shop.feature(f"page{number}")
    printed = twoarm(study, "mine", shop.folder, "--verify", "pytset", "--jobs", "8").stdout
    assert printed.startswith("Kept 0 tasks from 6 commits. It stopped because all that it tried failed, and left 3")
    assert "The commonest cause: With the reference, the hidden tests failed (exit 127)" in printed
    assert "pytset: " in printed
    assert mine(study, shop.folder, "--retry", verify="pytset")["untried"] == 0


@pytest.mark.parametrize("jobs", [1, 4])
def test_a_long_run_of_failures_ends_the_search_at_the_same_commit_every_time(study, shop, monkeypatch, jobs):
    shop.feature("old")
    for number in range(2):
        shop.commit("Tidy", {f"lib/{number}.txt": "a\n", f"tests/{number}.sh": "true\n"})
    shop.feature("cart")
    monkeypatch.setattr(mining, "MAX_FAILURES_IN_A_ROW", 2)
    monkeypatch.setattr(mining, "MAX_FIRST_ALIKE", 2)
    for _ in range(2):
        mined = mine(study, shop.folder, "--jobs", jobs)
        assert (len(mined["tasks"]), mined["gave_up"], mined["untried"]) == (1, True, 2)


def test_only_unflagged_prompts_count_when_that_is_asked(study, shop):
    commits = [shop.feature(*each) for each in (["cart"], ["till", "wip"], ["bill"], ["menu", "wip"])]
    mine(study, shop.folder, "--limit", "1")
    mined = mine(study, shop.folder, "--limit", "2", "--unflagged")
    assert [fates(study, mined)[commit] for commit in commits] == ["kept", "flagged", "kept", "kept"]


@pytest.mark.parametrize("place", ["trial", "../trial"])
def test_with_no_flag_it_finds_the_tests_and_a_study_in_the_repository_does_not_break_them(shop, place):
    shop.commit("Begin", {"pyproject.toml": "", "shop.py": "RATE = 0\n"})
    for rate in (1, 2):
        test = f"import shop\ndef test_rate(): assert shop.RATE == {rate}\n"
        shop.commit(
            f"Set {rate}", {"shop.py": f"RATE = {rate}\n", "tests/test_a.py": test, "tests/conftest.py": f"#{rate}"}
        )
    twoarm(shop.folder, "init", place)
    ran = twoarm(shop.folder, "-C", place, "mine")
    (shop.folder / place).rename(shop.folder / "trial")
    assert "\n  python -m pytest {tests}\n" in ran.stderr
    assert ran.stdout.startswith("Kept 2 tasks")
    own = subprocess.run([PROGRAMS / "python", "-m", "pytest"], cwd=shop.folder, capture_output=True, text=True)
    assert " 1 passed" in own.stdout
    assert own.returncode == 0


@pytest.mark.parametrize(
    ("header", "message", "prompt"),
    [
        (b"encoding ISO-8859-1\n", b"Caf\xe9: say so", "Café: say so"),
        (b"", b'Caf\xe9 \x1b[31m "x": \xc2\x85# y\n\n\xff', 'Caf\ufffd \x1b[31m "x": \x85# y\n\n\ufffd'),
        (b"", b"", ""),
    ],
)
def test_messages_and_file_names_in_any_encoding(study, shop, header, message, prompt):
    shop.feature("cart", files={os.fsdecode(b"lib/caf\xe9\n.txt"): b"caf\xe9\r\n"})
    fields = shop.git("cat-file", "commit", "HEAD").partition("\n\n")[0]
    write(study.parent, {"commit": fields.encode() + b"\n" + header + b"\n" + message})
    shop.git("update-ref", "HEAD", shop.git("hash-object", "-t", "commit", "-w", "../commit"))
    assert "\x1b" not in twoarm(study, "mine", shop.folder, "--verify", SHELL_TESTS).stderr
    (written,) = study.glob("tasks/*/prompt.md")
    assert written.read_text(encoding="utf-8").partition("\n")[2].strip("\n") == prompt


@pytest.mark.parametrize("first_parent", [False, True])
def test_a_merge_is_one_change_only_when_asked(study, shop, first_parent):
    shop.git("checkout", "-q", "-b", "cart")
    test = shop.commit("Demand a cart page", {"tests/cart.sh": "test -f cart\n"})
    code = shop.commit("Supply the cart page", {"cart": "cart\n"})
    shop.git("checkout", "-q", "main")
    shop.git("merge", "-q", "--no-ff", "cart", "-m", "Merge branch 'cart'")
    merge = shop.git("rev-parse", "HEAD")
    mined = mine(study, shop.folder, "--rev", f"{shop.root}..main", *["--first-parent"] * first_parent)
    if first_parent:
        assert fates(study, mined) == {merge: "kept"}
        prompt = (study / "tasks" / mined["tasks"][0] / "prompt.md").read_text()
        assert prompt.endswith(":\n\nDemand a cart page\n\nSupply the cart page\n")
    else:
        assert fates(study, mined) == {merge: "merge", test: "no_code", code: "no_tests"}


def test_shallow_bare_and_partial_clones(study, shop, tmp_path):
    commits = [shop.feature(name) for name in ("cart", "till")]
    shop.git("config", "uploadpack.allowFilter", "true")
    shop.git("clone", "-q", "--bare", "--filter=blob:none", shop.folder.as_uri(), "../partial")
    assert [each["code"] for each in mine(study, "../partial")["rejected"]] == ["unreadable", "unreadable", "no_parent"]
    shop.git("clone", "-q", "--bare", "--depth", "2", shop.folder.as_uri(), "../shallow")
    mined = mine(study, "../shallow")
    assert fates(study, mined) == {commits[0]: "no_parent", commits[1]: "kept"}
    assert mined["shallow"]


def test_a_second_run_goes_on_and_overwrites_nothing(study, shop):
    commits = [shop.feature(name) for name in ("cart", "till", "bill", "menu")]
    shop.commit("Tidy", {"lib/a.txt": "a\n", "tests/a.sh": "true\n"})
    first = mine(study, shop.folder, "--limit", "2", "--jobs", "4")
    assert [task[-8:] for task in first["tasks"]] == [commits[3][:8], commits[2][:8]]
    edited, discarded = (study / "tasks" / task for task in first["tasks"])
    write(edited, {"prompt.md": "My own words.\n"})
    write(discarded, {"task.yaml": None})
    before = contents(study / "tasks")
    second = mine(study, shop.folder)
    assert [task[-8:] for task in second["added"]] == [commits[1][:8], commits[0][:8]]
    assert (second["remembered"], fates(study, second)[commits[2]]) == (1, "folder_exists")
    assert before.items() <= contents(study / "tasks").items()
    assert mine(study, shop.folder, "--retry")["remembered"] == 0
    assert mine(study, shop.folder, verify=f"{SHELL_TESTS} ")["remembered"] == 0


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_run_keeps_its_tasks_and_resumes(study, shop, stop):
    shop.feature("cart", files={"tests/cart.sh": "sleep 60\n"})
    shop.feature("till")
    command = [PROGRAMS / "twoarm", "mine", shop.folder, "--verify", SHELL_TESTS, "--jobs", "2", "--json"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=study, env=ENVIRONMENT, **pipes) as process:
        next(line for line in process.stderr if line.startswith("1 of 300 tasks kept"))
        assert refusal(study, "mine", shop.folder, "--verify", "true")["code"] == "already_running"
        process.send_signal(stop)
        printed = process.communicate(timeout=30)[0]
    (kept,) = os.listdir(study / "tasks")
    if stop != signal.SIGKILL:
        assert (process.returncode, json.loads(printed)["tasks"]) == (130, [kept])
    resumed = mine(study, shop.folder, verify="grep works lib/cart.txt")
    assert resumed["tasks"] == [kept, *resumed["added"]]
    assert len(resumed["added"]) == 1


def test_ctrl_c_does_not_wait_for_a_workspace_that_is_being_copied(study, shop, tmp_path):
    """A worker that is stopped stands for one that has a large node_modules to copy."""
    shop.feature("cart", files={"tests/cart.sh": "sleep 100\n"})
    command = [PROGRAMS / "twoarm", "mine", shop.folder, "--verify", SHELL_TESTS]
    (scratch := tmp_path / "scratch").mkdir()
    environment = ENVIRONMENT | {"TMPDIR": str(scratch)}
    with subprocess.Popen(command, cwd=study, env=environment, stderr=subprocess.PIPE) as process:
        next(line for line in process.stderr if b"Running" in line)
        while not any(scratch.glob("*/*/work/tests/cart.sh")):
            time.sleep(0.1)
        (server,) = psutil.Process(process.pid).children()
        workers = server.children()
        for worker in workers:
            worker.suspend()
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=60)
    assert (process.returncode, {worker.is_running() for worker in workers}) == (130, {False})
    psutil.wait_procs([server], timeout=20)
    assert list(scratch.iterdir()) == []


def test_flags_are_shown_until_the_user_clears_them(study, shop):
    shop.commit("Begin", {"lib.sh": "function cart { :; }\n"})
    shop.commit(
        "wip", {"lib.sh": "function cart { :; }\nfunction till { :; }\n", "tests/a.sh": "grep till lib.sh # cart"}
    )
    printed = twoarm(study, "mine", shop.folder, "--verify", SHELL_TESTS).stdout
    assert "1 prompt may say too little" in printed
    assert [flag["code"] for flag in mine(study, shop.folder)["flagged"]] == ["thin_prompt"]
    (task,) = study.glob("tasks/*/task.yaml")
    assert "`function till`, in `lib.sh`" in task.with_name("prompt.md").read_text()
    assert document(study, "stratify")["to_review"] == [task.parent.name]
    task.write_text("".join(line for line in task.read_text().splitlines(True) if "# Review" not in line))
    assert document(study, "stratify")["to_review"] == []


@pytest.mark.parametrize("place", ["shop", "shop/trial", "shop/.ai/repo/benchmarks/economics", "trial"])
def test_a_study_moves_with_its_repository(tmp_path, place):
    shop = Repository(tmp_path / "old home/shop", {"AGENTS.md": "Be brief.\n"})
    twoarm(tmp_path, "init", tmp_path / "old home" / place, "--repo", shop.folder)
    shop.feature("cart", files={"schemas/order.json": "{}"})
    mined = mine(tmp_path / "old home" / place, shop.folder)
    patch = tmp_path / "old home" / place / "tasks" / mined["tasks"][0] / "reference.patch"
    assert re.findall("diff --git a/(.*) ", patch.read_text()) == ["lib/cart.txt", "schemas/order.json"]
    (tmp_path / "old home").rename(tmp_path / "new")
    assert [task["ok"] for task in document(tmp_path / "new" / place, "references")["tasks"]] == [True]


@pytest.mark.skipif(not shutil.which("node"), reason="Node is not installed")
def test_a_node_repository(study, tmp_path):
    def tested(claim):
        return f"require('node:test')('price', () => require('node:assert').ok({claim}));\n"

    package = '{"name": "web", "scripts": {"build": "cp src/price.js built.js"}}'
    web = Repository(tmp_path / "web", {"package.json": package, "src/price.js": "exports.net = (x) => x;\n"})
    fixed = {
        "src/price.js": "exports.net = (x) => x / 2;\n",
        "src/price.test.js": tested("require('./price').net(4) < 3"),
    }
    commit = web.commit("Halve the net price of everything", fixed)
    mined = mine(
        study, web.folder, "--prepare", "echo {} > ready.json", verify="node ready.json && node --test {tests}"
    )
    assert fates(study, mined) == {commit: "kept", web.root: "no_parent"}
    task = declared(study / "tasks" / mined["tasks"][0] / "task.yaml")
    assert (task["acceptance_into"], task["protected"]) == (".", ["**/*.test.*"])
    assert task["verify"].endswith("node --test src/price.test.js")


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (["../absent"], "no_repository"),
        (["."], "no_repository"),
        (["../shop", "--rev", "mian"], "unknown_revision"),
        (["../shop", "--rev", "--all"], "unknown_revision"),
        (["../shop", "--tests", "../tests"], "invalid_value"),
        (["../shop", "--prepare", " "], "invalid_value"),
    ],
)
def test_refusals(study, shop, arguments, code):
    assert refusal(study, "mine", *arguments, "--verify", "true")["code"] == code


@pytest.mark.parametrize(
    ("globs", "tests", "code"),
    [
        (
            [],
            ["tests/data/a.json", "pkg/a_test.go", "src/a.spec.ts", "app/src/test/java/A.java", "spec/a_spec.rb"],
            ["src/testing.py", "src/contest_entry.py", "latest/a.js", "docs/spec/a.md"],
        ),
        (["./checks/", "*_check.py"], ["checks/deep/a.sh", "src/a_check.py"], ["tests/a.py", "src/checks/a.sh"]),
    ],
)
def test_which_paths_are_tests(globs, tests, code):
    assert list(filter(candidate.TestPaths(globs).holds, tests + code)) == tests


@pytest.mark.parametrize(
    ("template", "touched", "command"),
    [
        ("pytest {tests}", ["tests/conftest.py", "tests/helpers.py", "tests/test_a.py"], "pytest tests/test_a.py"),
        ('mocha "{tests}"', ["test/$(a) b.js", "test/fixtures/c.js"], "mocha 'test/$(a) b.js'"),
        ("go test {test_dirs}", ["a_test.go", "pkg/a_test.go", "pkg/b_test.go"], "go test . ./pkg"),
        ("pytest {tests}", ["-a_test.py"], "pytest ./-a_test.py"),
        ("echo ${tests} {a,b}", ["tests/a.json"], "echo ${tests} {a,b}"),
    ],
)
def test_the_verify_command(template, touched, command):
    assert candidate.verify_command(template, touched, []) == command
    with pytest.raises(Dropped):
        candidate.verify_command("pytest {tests}", ["tests/__init__.py"], [])


@pytest.mark.parametrize("typo", ["{test}", "{TESTS}", "{test-dirs}", "{test_files}"])
def test_a_mistyped_placeholder_is_refused_at_once(study, shop, typo):
    assert typo in refusal(study, "mine", shop.folder, "--verify", f"pytest {typo}")["message"]


def test_a_commit_whose_tests_hang_without_its_fix_is_not_waited_for(study, shop):
    commit = shop.feature("cart", files={"tests/cart.sh": "grep -q works lib/cart.txt || sleep 3000\n"})
    assert fates(study, mine(study, shop.folder, "--timeout", 2000))[commit] == "hangs"
    assert fates(study, mine(study, shop.folder, "--timeout", 1))[commit] == "kept"
