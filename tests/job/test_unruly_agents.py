"""Whatever an agent leaves behind, its job gets a record."""

import sys

import pytest
from support.studies import TWOARM, Study, both_sandboxes

MESSES = {
    "unreadable": "mkdir -p d/e; touch d/e/f; chmod 0 d/e/f d/e d tests",
    "pipes": "mkfifo pipe tests/pipe conftest.py; rm tests/visible.sh; mkfifo tests/hidden.sh",
    "broken git": "rm -rf .git/objects; echo junk > .git/HEAD",
    "git is a pipe": "rm -rf .git; mkfifo .git",
    "links": "ln -s / top; ln -s loop loop; ln -s /dev/zero zero",
    "odd names": r"""touch "$(printf 'a\nb\377')" ./-rf""",
    "deep": "for n in $(seq 300); do mkdir 0123456789abcdef && cd -P 0123456789abcdef || break; done",
    "huge file": "truncate -s 20G sparse",
    "no home": 'rm -rf ~ "$TMPDIR"',
}
NONSENSE = {
    "not JSON": "echo 'cost: lots'",
    "negative": """echo '{"cost_usd": -5}'""",
    "not a number": """echo '{"cost_usd": NaN, "input_tokens": "many"}'""",
    "infinite": """echo '{"cost_usd": 1e999}'""",
    "true": """echo '{"cost_usd": true}'""",
    "a list": "echo '[1]'",
    "deep": "head -c 60000 /dev/zero | tr '\\0' '['",
    "huge": "head -c 50000000 /dev/zero",
    "a pipe": 'rm "$TWOARM_USAGE_FILE"; mkfifo "$TWOARM_USAGE_FILE"',
    "a link": 'ln -sf /dev/zero "$TWOARM_USAGE_FILE"',
}


def one_task_each(top, scripts, frame, **settings):
    cases = "\n".join(f"a{number}) {frame.format(script)};;" for number, script in enumerate(scripts.values()))
    return Study(top, f"solve\ncase $task in\n{cases}\nesac", strata=(len(scripts),), **settings)


@both_sandboxes
def test_any_mess_gets_a_record_and_is_cleared(tmp_path, sandbox):
    study = one_task_each(tmp_path, MESSES, "spend 0.1; {}", sandbox=sandbox)
    study.registration["acceptance"]["gates"] = ["acceptance_tests"]
    summary = study.seal().run("--jobs", 2)
    assert (summary["status"], summary["void_causes"], summary["primary"]["control"]) == ("complete", {}, 1)
    assert list(study.scratch.iterdir()) == []
    study.command("verify", "main")
    assert "-rf" in study.command("show", "main", f"a{list(MESSES).index('odd names')}--guided--r1").stdout


@both_sandboxes
def test_a_deleted_workspace_is_a_failure(tmp_path, sandbox):
    summary = Study.tiny(tmp_path, 'spend 0.1; rm -rf "$PWD"', sandbox=sandbox).seal().run()
    assert (summary["void_causes"], summary["primary"]["control"]) == ({}, 0)


def test_nonsense_in_the_usage_file_is_an_unknown_cost(tmp_path):
    study = one_task_each(tmp_path, NONSENSE, '({}) > "$TWOARM_USAGE_FILE"').seal()
    summary = study.run("--jobs", 2)
    assert (summary["spend"]["reported_usd"], summary["spend"]["charged_usd"]) == (0, 2 * len(NONSENSE))
    assert (summary["primary"]["control"], summary["secondary"][0]["tasks"]) == (1, 0)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a limit on a process's data")
def test_more_output_than_fits_in_memory_keeps_its_ends(tmp_path):
    agent = "echo begins; head -c 600000000 /dev/zero; echo ends; spend 0.25; solve"
    study = Study.tiny(tmp_path, agent, ceiling=0.1).seal()
    study.environment["OPENBLAS_NUM_THREADS"] = "1"
    summary = study.run(program=("sh", "-c", 'ulimit -d 500000; exec "$@"', "sh", TWOARM))
    assert (summary["void_causes"], len(study.records())) == ({}, 1)
    (log,) = (path.read_bytes() for path in study.folder.glob(".twoarm/**/session-1.log"))
    assert (log[:6], log[-5:]) == (b"begins", b"ends\n")
    assert len(log) < 18 << 20
