"""From a repository and a draft to a decision, in one command, with real agents."""

import shlex

import pytest
from agents.trials import AIDER, CLAUDE, write
from authoring.histories import SHELL_TESTS, Repository

ADVICE = "Every page is to say that it works."
PAGES = [f"page{number}" for number in range(6)]


def answer(agent, page):
    """Each costs $0.15, so that the budget pays for one job of each task and arm."""
    if agent == AIDER:
        edit = f"lib/{page}.txt\n```\n<<<<<<< SEARCH\n=======\nworks\n>>>>>>> REPLACE\n```\n"
        return {"say": edit, "tokens": [0, 0, 0, 5000]}
    return {"shell": f"mkdir -p lib; echo works > lib/{page}.txt", "tokens": [0, 0, 0, 10_000]}


@pytest.mark.parametrize("agent", ["claude-code", AIDER])
def test_one_command_decides(trial, agent):
    shop = Repository(trial.root / "shop", {"AGENTS.md": "Be brief.\n"})
    for page in PAGES:
        shop.feature(page, f"Make {page} of the shop say whether it is in order today")
    write(trial.root, {"draft.md": ADVICE})
    trial.script = [{"when": [ADVICE, f"Make {page} "], "steps": [answer(agent, page)]} for page in PAGES]
    trial.script += [{"when": ["Be brief."], "steps": [{"say": "No.", "tokens": answer(agent, "")["tokens"]}]}]
    trial.study, flags = shop.folder, ["--budget", 3.2, "--cap", 0.2, "--yes", "--accept-underpowered", "--jobs", 2]
    if agent == AIDER:
        line = trial.install(agent)
        flags += ["--command", shlex.join(line["command"]), "--gateway", line["gateway"], "--model", line["model"]]
    else:
        flags += ["--model", CLAUDE.model]

    summary = trial.twoarm("try", "draft.md", "--verify", SHELL_TESTS, *flags)

    assert (summary["decision"]["action"], summary["pairs"]["complete"]) == ("adopt", 6)
    assert summary["isolation"] == {"sandbox": "bubblewrap", "network": "provider"}
    assert summary["spent_usd"] == pytest.approx(sum(trial.served(bool)) / 1e6, abs=1e-4)
    assert summary["spend"]["self_reported_usd"] == 0
    assert "Adopt" in (trial.root / "shop.twoarm/main-report.html").read_text()
