"""Arms are answered by the models that they ask for."""

import pytest
from support.studies import Study, codes

from twoarm.harnesses.prices import is_alias, same_model
from twoarm.trial.model_check import Answering

SONNET, OPUS = "claude-sonnet-4-5", "claude-opus-4-1"


@pytest.mark.parametrize(
    ("asked", "answered"),
    [
        (SONNET, "claude-sonnet-4-5-20250929"),
        (SONNET, "us.anthropic.claude-sonnet-4-5-20250929-v1:0"),
        (SONNET, "claude-sonnet-4-5@20250929"),
        ("anthropic/claude-sonnet-4.5", SONNET),
        ("openrouter/anthropic/claude-sonnet-4.5", "Claude-Sonnet-4-5"),
        (f"{SONNET}[1m]", SONNET),
        ("claude-opus-4-0", "claude-opus-4-20250514"),
        ("claude-3-5-sonnet-v2@20241022", "claude-3-5-sonnet-20241022"),
        ("gpt-4.1", "gpt-4.1-2025-04-14"),
        ("gemini-2.5-pro", "models/gemini-2.5-pro-preview-05-06"),
        ("gemini-2.0-flash", "gemini-2.0-flash-001"),
    ],
)
def test_dated_and_prefixed_forms_are_one_model(asked, answered):
    assert same_model(asked, answered) and same_model(answered, asked)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (SONNET, OPUS),
        (SONNET, "claude-sonnet-4-20250514"),
        ("gpt-5", "gpt-5-mini"),
        ("gpt-5", "gpt-5.1"),
        ("gpt-5", "gpt-5-codex"),
        ("claude-3-5-sonnet-20240620", "claude-3-5-sonnet-20241022"),
        ("ollama/qwen3:8b", "ollama/qwen3:14b"),
        ("deepseek-v2", "deepseek-v3"),
    ],
)
def test_other_models_differ(one, other):
    assert not same_model(one, other)


def test_an_alias_means_the_model_that_answered_it_first():
    assert [is_alias(name) for name in ("opus", "our-model", "gemini-flash-latest", OPUS)] == [True, True, True, False]
    answering = Answering({"a": "opus", "b": "opus"})
    for arm, model in [("a", f"{OPUS}-20250805"), ("b", OPUS), ("b", SONNET), ("b", SONNET)]:
        answering.add(arm, [model])
    assert (list(answering.mismatches()), answering.shared()) == ([("b", "opus", SONNET, 2)], None)


def answered_by(tmp_path, answer, control, treatment):
    study = Study.tiny(
        tmp_path, f'echo "{{\\"cost_usd\\": 0.1, \\"model\\": \\"{answer}\\"}}" > "$TWOARM_USAGE_FILE"; solve'
    )
    for variant, model in zip(study.methodology["variants"], (control, treatment), strict=True):
        variant["model"] = model
    return study


@pytest.mark.parametrize("treatment", [OPUS, "opus"])
def test_one_model_for_arms_that_ask_for_two_halts_once(tmp_path, treatment):
    study = answered_by(tmp_path, f"{SONNET}-20250929", SONNET, treatment).seal()
    assert (study.run(exits=3)["halt"]["code"], len(study.launches())) == ("wrong_model", 2)
    done = study.run()
    assert (done["status"], codes(done["deviations"])) == ("complete", ["wrong_model"])
    study.command("report", "main", "--out", study.probe / "report.md")
    assert "20250929 answered" in (study.probe / "report.md").read_text()


def test_a_pilot_shows_the_wrong_model_too(tmp_path):
    done = answered_by(tmp_path, SONNET, OPUS, OPUS).unregistered().run()
    assert [each["code"] for each in done["deviations"]] == ["wrong_model"] * 2


def test_the_right_models_are_no_deviation(tmp_path):
    assert answered_by(tmp_path, "$TWOARM_MODEL-20250929", SONNET, OPUS).seal().run()["deviations"] == []
