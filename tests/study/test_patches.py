import subprocess

from hypothesis import given, settings
from hypothesis import strategies as st
from support.studies import commit_all, git

from twoarm.study.patches import ChangedLine, changed_lines

LINES = st.lists(st.sampled_from(["a", "-- b", "++ c", "@@ -1 +1 @@", "", "diff --git a/x b/x", "d\r", "\\ e"]))


@settings(max_examples=15)
@given(LINES, LINES, st.sampled_from(["plain.txt", "a b/c b.txt"]), st.sampled_from(["", "\n"]))
def test_changed_lines_are_those_that_git_counts(tmp_path_factory, before, after, name, end):
    top = tmp_path_factory.mktemp("repository")
    (file := top / name).parent.mkdir(exist_ok=True)
    file.write_text("\n".join(before) + end)
    (top / "a.bin").write_bytes(b"\0old")
    commit_all(top)
    file.write_text("\n".join(after) + end)
    (top / "a.bin").write_bytes(b"\0new")
    patch = subprocess.run(["git", "-C", top, "diff", "--binary"], capture_output=True).stdout
    counts = (git(top, "diff", "--numstat", "--", name) or "0 0").split()[:2]
    lines = changed_lines(patch)
    assert [str(sum(line.added == added for line in lines)) for added in (True, False)] == counts
    assert {line.file for line in lines} <= {name}


def test_a_patch_that_is_cut_short_has_no_lines():
    whole = b"--- a/x\n+++ b/x\n@@ -1,3 +1,3 @@\n-old\n+new\n same\n same\n"
    assert changed_lines(whole) == [ChangedLine("x", False, "old"), ChangedLine("x", True, "new")]
    assert changed_lines(whole[:-13]) == []
