import subprocess

import pytest
from authoring.histories import ENVIRONMENT, twoarm


@pytest.mark.parametrize(
    ("words", "offered"),
    [
        ("twoarm stra", ["stratify"]),
        ("twoarm mine --fir", ["--first-parent"]),
        ("twoarm schema s", ["suite"]),
        ("twoarm run pi", ["pilot"]),
        ("twoarm stratify --into m", ["main"]),
    ],
)
def test_bash_completes(study, words, offered):
    script = f"""
        eval "$(twoarm completion bash)"
        COMP_WORDS=({words}) COMP_CWORD={len(words.split()) - 1}
        _twoarm_completion twoarm
        echo "${{COMPREPLY[@]}}"
    """
    done = subprocess.run(["bash", "-c", script], cwd=study, env=ENVIRONMENT, capture_output=True, text=True)
    assert done.stdout.split() == offered


@pytest.mark.parametrize(("shell", "hook"), [("zsh", "#compdef twoarm"), ("fish", "--command twoarm")])
def test_other_shells_get_their_own_script(tmp_path, shell, hook):
    script = twoarm(tmp_path, "completion", shell).stdout
    assert hook in script
    assert f"_TWOARM_COMPLETE={shell}_complete" in script
