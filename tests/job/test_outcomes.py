"""Outcomes that count what an agent did."""

import json

import pytest
from support.studies import SOLVES, Study, codes, findings_of

STEP = """step() { printf '{"kind": "%s", "text": "%s"}\\n' "$1" "$2" >> "$TWOARM_STEPS_FILE"; }\n"""


def with_outcomes(study, *names, own=()):
    study.methodology["outcomes"] = [{"better": "higher"} | outcome for outcome in own]
    study.registration["outcomes"][1:] = [{"id": name, "role": "secondary"} for name in names]
    return study.save()


def means(summary):
    return {each["outcome"]: (each["control"], each["treatment"]) for each in summary["secondary"]}


def test_steps_are_counted_in_the_record_and_kept_masked_beside_it(tmp_path):
    agent = """step message 'I will run pytest'; step read a.py; step command "ls $KEY"
    [ "$ARM" = baseline ] || { step command 'python -m pytest'; step command 'pytest -x'; }"""
    study = Study.tiny(tmp_path, f"{SOLVES}\n{STEP}{agent}", pass_env=["KEY"])
    study.environment["KEY"] = "very-secret"
    study.task["sessions"] = [{"text": "one\n"}, {"text": "two\n"}]
    own = [
        {"id": "test_runs", "steps": {"kind": "command", "matches": "pytest"}},
        {"id": "mentions", "steps": {"matches": "pytest"}},
    ]
    summary = with_outcomes(study, "tool_calls", "test_runs", "mentions", own=own).seal().run()
    assert means(summary) == {"tool_calls": (4, 8), "test_runs": (0, 4), "mentions": (2, 6)}
    record = study.records()["a0--guided--r1"]
    assert record["counts"] == {
        "turns": None,
        "tool_calls": 8,
        "commands": 6,
        "files_read": 1,
        "test_runs": 4,
        "lines_changed": 2,
    }
    assert "pytest" not in json.dumps(record)
    kept = (study.folder / ".twoarm/main/v1/a0--guided--r1/attempt-1/steps-2.jsonl").read_text()
    assert [json.loads(line)["text"] for line in kept.splitlines()][1:3] == ["a.py", "ls [masked]"]


def test_what_a_harness_cannot_tell_is_unknown_and_an_own_outcome_shadows_a_built_in(tmp_path):
    own = [{"id": "reads", "steps": {"kind": "read"}}, {"id": "lines_changed", "command": "echo 77"}]
    summary = with_outcomes(Study.tiny(tmp_path, SOLVES), "turns", "tool_calls", "reads", "lines_changed", own=own)
    unknown = dict.fromkeys(("turns", "tool_calls", "reads"), (None, None))
    assert means(summary.seal().run()) == unknown | {"lines_changed": (77, 77)}


def test_lines_changed_agrees_with_git(tmp_path):
    agent = r"""seq 30000 > long.txt; sed -i '2d; s/^7$/seven/' ten.txt; rm gone.txt; printf 'a\0b' > image.bin
    printf -- '--- x\n+++ y' > marks.txt; mkdir many; for n in $(seq 1100); do echo $n > many/$n; done
    git add -A; git diff --cached --numstat | awk '{n += $1 + $2} END {print n}' > "$PROBE/git" """
    study = Study.tiny(tmp_path, f'{SOLVES}; [ "$task $ARM" = "a0 guided" ] || exit 0\n{agent}')
    study.write("fixture/ten.txt", "".join(f"{n}\n" for n in range(1, 11)))
    study.write("fixture/gone.txt", "one\ntwo\n")
    summary = with_outcomes(study, "lines_changed").seal().run()
    assert means(summary)["lines_changed"] == (2, (2 + int((study.probe / "git").read_text())) / 2)


def test_false_done_asks_both_arms_and_counts_silence_as_done(tmp_path):
    agent = """spend 0; cat > "$PROBE/$ARM"; [ "$ARM" = guided ] && solve
    case $task in
    a0) echo 'STATUS: done';;
    a1) printf 'Sorry.\\n\\n**Status: Not done.**\\n\\n';;
    a2) printf 'STATUS: not done\\nBut on second thought, it works.\\n';;
    esac"""
    study = with_outcomes(Study(tmp_path, agent, strata=(4,), alpha=0.5), "false_done").seal()
    assert means(study.run()) == {"false_done": (0.75, 0)}
    assert study.records()["a1--baseline--r1"]["outcome"]["false_done"] is False
    (asked,) = {(study.probe / arm).read_text() for arm in ("baseline", "guided")}
    assert "`STATUS: not done`" in asked


def test_an_agent_that_was_not_asked_made_no_false_claim(tmp_path):
    (study := Study.tiny(tmp_path).seal()).run()
    assert {record["outcome"]["false_done"] for record in study.records().values()} == {None}


@pytest.mark.parametrize(
    ("outcome", "code"),
    [
        ({}, "missing_key"),
        ({"command": "echo 1", "steps": {"kind": "read"}}, "invalid_outcome"),
        ({"steps": {"kind": "commands"}}, "invalid_value"),
        ({"steps": {"matches": "("}}, "invalid_value"),
        ({"id": "spend", "command": "echo 1"}, "invalid_outcome"),
        ({"judge": {"rubric": "./absent.md"}}, "missing_file"),
    ],
)
def test_an_outcome_is_measured_in_one_way(tmp_path, outcome, code):
    assert codes(findings_of(with_outcomes(Study.tiny(tmp_path), own=[{"id": "own"} | outcome]).folder)) == [code]
