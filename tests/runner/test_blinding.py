"""Two trials that differ only in their outcomes must print the same until their stopping rule is met."""

import re

from support.studies import Study, codes

AGENT = """\
[ "$(wc -l < "$PROBE/launches")" -gt 8 ] && spend 0 && exit 75
if [ "$ARM" = "$(cat "$PROBE/winner")" ]; then spend 0.1; solve; echo used; else spend 0.4; touch tried; exit 1; fi"""


def everything_shown(top, winner):
    study = Study(top, AGENT)
    study.methodology["variants"][1]["uptake"] = "used"
    (study.probe / "winner").write_text(winner)
    jobs = [job["id"] for job in study.seal().order()]
    shown = []
    for command in (
        ["run", "main"],
        ["summary"],
        ["summary", "main", "--require", "favourable"],
        ["verify", "main"],
        ["show", "main", jobs[0]],
        ["show", "main", jobs[8]],
        ["show", "main"],
        ["show", "main", "a0"],
        ["show", "main", jobs[8], "--raw"],
        ["explain", "main"],
        ["view", "main", "--out", top / "out-view.html"],
        ["export", "main", "--out", top / "out.csv"],
        ["power", "--from", "main"],
        ["report", "main", "--out", top / "out.html"],
        ["report", "main", "--out", top / "out.md"],
    ):
        for flags in ([], ["--json"]):
            done = study.command(*command, *flags, exits=None)
            # Progress lines come by the clock.
            shown += [str(done.returncode), done.stdout, "" if command[0] == "run" else done.stderr]
    assert codes(study.refusal("show", "main", jobs[0])) == ["blinded"]
    assert len(study.records()) == 8
    files = sorted(path for path in top.glob("out*") for path in ([path] if path.is_file() else path.iterdir()))
    assert {"out.html", "out.md"} <= {path.name for path in files}
    text = "\n".join([*shown, *(path.read_text() for path in files)]).replace(str(top), "")
    return re.sub(r"[0-9a-f]{64}|\d{4}-\d\d-\d\d[T ][\d:.]+", "", text)


def test_no_output_tells_which_arm_is_winning(tmp_path):
    assert everything_shown(tmp_path / "one", "baseline") == everything_shown(tmp_path / "two", "guided")
