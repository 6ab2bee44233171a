"""What the sandbox shows, and where secrets go."""

import os
import socket
import sys
from itertools import pairwise
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st
from support.studies import SOLVES, TWOARM, Study, both_sandboxes, commit_all, git, needs_sandbox

from twoarm.job.supervisor import Transcript
from twoarm.job.variables import Secrets

SECRET = "dummy-key/with+symbols"


def said(study):
    return (study.folder / ".twoarm/main/v1/a0--guided--r1/attempt-1/session-1.log").read_text().split()


@needs_sandbox
def test_the_sandbox_hides_the_home_and_the_study_but_not_tools(tmp_path):
    files = {
        **{f"home/{name}": Path(name).name for name in (".ssh/key", "data/table", "tool/lib/words", ".local/notes")},
        "home/tool/bin/greet": "#!/bin/sh\ncat /mnt/home/tool/lib/words",
        "home/.local/bin/own": "#!/bin/sh\necho own",
        "project/code": "code",
        "plain": "plain",
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
        (tmp_path / name).chmod(0o755)
    agent = f"""greet; own; cd /mnt; cat home/.ssh/key home/.local/notes home/data/table plain
    cat project/code project/study/fix.patch; ls "$(dirname "$0")"
    for path in new home/data/new project/new "$0"; do touch "$path" && echo wrote; done; {SOLVES}"""
    study = Study.tiny(tmp_path / "project", agent, sandbox="bubblewrap", expose=["~/data"])
    commit_all(tmp_path / "project")
    study.environment |= {"HOME": "/mnt/home", "PATH": f"/mnt/home/tool/bin:/mnt/home/.local/bin:{os.environ['PATH']}"}
    # The sandbox hides /tmp whole, which would prove nothing about its other rules.
    moved = ("bwrap", "--dev-bind", "/", "/", "--bind", tmp_path, "/mnt", TWOARM)
    study.seal().command("-C", "/mnt/project/study", "run", "main", program=moved)
    assert said(study) == ["words", "own", "table", "plain", "agent.sh"]
    assert {record["sandbox"] for record in study.records().values()} == {"bubblewrap"}


@needs_sandbox
def test_gates_are_sandboxed_too(tmp_path):
    study = Study.tiny(tmp_path, SOLVES, sandbox="bubblewrap")
    study.task["verify"] = f"test ! -e {study.folder}/fix.patch && {study.task['verify']}"
    assert study.seal().run()["primary"]["control"] == 1


@needs_sandbox
def test_an_open_network_is_the_machines(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        call = f"import socket; socket.create_connection({server.getsockname()}); print('reached')"
        study = Study.tiny(tmp_path, command=[sys.executable, "-c", call], sandbox="bubblewrap", network="open")
        study.seal().run()
    assert said(study) == ["reached"]


@both_sandboxes
def test_a_secret_reaches_the_agent_and_nothing_else(tmp_path, sandbox):
    agent = """[ ${#TOKEN} = 22 ] && solve; echo "key $TOKEN"; echo "$TOKEN" >&2; echo "$TOKEN" > leak
    touch "$(echo "$TOKEN" | tr / _)"; mkdir "${TOKEN%/*}"; touch "$TOKEN"
    printf '{"cost_usd": 0, "input_tokens": 1, "output_tokens": 1, "model": "%s", "version": "%s"}' "$TOKEN" "$TOKEN" \
        > "$TWOARM_USAGE_FILE" """
    study = Study.tiny(tmp_path, agent, sandbox=sandbox, pass_env=["TOKEN"])
    study.environment["TOKEN"] = SECRET
    study.task |= {"verify": f'cat leak; test -z "$TOKEN" && {study.task["verify"]}', "prepare": ['test -z "$TOKEN"']}
    commit_all(study.seal().folder)
    assert study.run()["primary"]["control"] == 1
    study.command("report", "main", "--out", study.folder / "report.html")
    assert said(study) == ["key", "[masked]"]
    assert "+[masked]" in study.command("show", "main", "a0--guided--r1").stdout
    assert [path for path in study.folder.rglob("*") if path.is_file() and SECRET.encode() in path.read_bytes()] == []
    assert ".twoarm" not in git(study.folder, "status", "--short")


@given(st.lists(st.integers(0, 70)))
def test_a_secret_is_masked_however_the_output_is_cut(cuts):
    content, bounds = f"a {SECRET} b {SECRET}{SECRET}".encode(), [0, *sorted(cuts), None]
    with Transcript(None, Secrets([SECRET])) as transcript:
        for start, end in pairwise(bounds):
            transcript.write(content[start:end])
    assert transcript.ending() == "a [masked] b [masked][masked]"
