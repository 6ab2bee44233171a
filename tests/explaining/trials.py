"""A trial of three arms whose every outcome and step is known."""

import json

from support.studies import Study

ARMS = ("baseline", "guided", "terse")
HOSTILE = "</script><!--<script><img src=x onerror=\"document.title='ran'\"><b id=ran>\x1b[2J\u202e$&amp;&quot;"
INERT = HOSTILE.replace("\x1b", r"\x1b").replace("\u202e", r"\u202e")
STEPS = {
    "baseline": [
        {"kind": "read", "text": "answer.txt", "result": "the file's own lines"},
        {"kind": "command", "text": f"pytest {HOSTILE}", "result": f"1 failed {HOSTILE}", "failed": True},
        {"kind": "message", "text": f"Good enough. {HOSTILE}"},
    ],
    "guided": [
        {"kind": "skill", "text": "checklist"},
        {"kind": "read", "text": "answer.txt"},
        {"kind": "read", "text": "tests/visible.sh", "delegated": True},
        {"kind": "command", "text": "pytest -q", "result": "1 failed"},
        {"kind": "edit", "text": "answer.txt"},
        {"kind": "command", "text": "pytest -q", "result": "2 passed (quokka)"},
        {"kind": "message", "text": "Done."},
    ],
}
# The agent's script is sealed, so what must differ between repetitions comes from `once`.
AGENT = """\
[ "$ARM" = terse ] && echo "no steps, only words" || cat "$PROBE/$ARM.jsonl" > "$TWOARM_STEPS_FILE"
echo "raw output" >&2
case $ARM in guided) spend 0.5;; *) spend 0.25;; esac
case $task-$ARM in
    a0-baseline) cat "$PROBE/hostile" > answer.txt;;
    a0-terse) ;;
    a2-guided) once a2 && solve; exit 0;;
    *) solve;;
esac
echo "used the checklist"
"""
HIDDEN = """\
grep -qx right answer.txt || { failure='<failure/>'; echo "expected right, found:"; cat answer.txt; }
echo "<testsuite><testcase name='kept'/><testcase name='answer &lt;b&gt;'>$failure</testcase></testsuite>" \\
    > "$TWOARM_RESULTS/results.xml"
[ -z "$failure" ]
"""
FAILING_TEST = "answer <b>"


def three_arms(top):
    """baseline and terse fail a0; guided fails the second repetition of a2, and shows no uptake on that task."""
    study = Study(top, AGENT, strata=(3,), repetitions=2, alpha=0.5, treatments=list(ARMS[1:]))
    del study.suite["treatment"]
    study.methodology["variants"] = [{"id": arm, "env": {"ARM": arm}} for arm in ARMS]
    study.methodology["variants"][1]["uptake"] = "used the checklist"
    study.write("hidden/hidden.sh", HIDDEN)
    (study.probe / "hostile").write_text(f"{HOSTILE}\n")
    for arm, steps in STEPS.items():
        (study.probe / f"{arm}.jsonl").write_text("".join(f"{json.dumps(step)}\n" for step in steps))
    return study
