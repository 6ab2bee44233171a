import pytest
from support.studies import Study, codes, findings_of


def line_of(study, finding):
    return (study.folder / finding["file"]).read_text().splitlines()[finding["line"] - 1]


def test_registration_is_validated_on_load(tmp_path):
    study = Study(tmp_path, repetitions=2)
    assert study.json("check")["findings"] == []

    study.methodology["publication"] = {"min_repetitions": 3}
    study.registration["acceptance"]["gates"] = ["acceptance_tests", "visible_test"]
    study.registration["outcomes"] += [{"id": "joy", "role": "secondary"}, {"id": "tokens", "role": "primary"}]
    study.save()

    for command in (["check"], ["register", "main"], ["run", "main"], ["run", "main", "--dry-run"]):
        found = {finding["code"]: finding for finding in study.refusal(*command)}
        assert set(found) == {"undeclared_gate", "undeclared_outcome", "too_few_repetitions", "primary_outcome_count"}
    assert {finding["file"] for finding in found.values()} == {"suites/main.yaml"}
    assert "visible_test" in line_of(study, found["undeclared_gate"])
    assert "Did you mean 'visible_tests'?" in found["undeclared_gate"]["message"]
    assert "joy" in line_of(study, found["undeclared_outcome"])
    assert "repetitions: 2" in line_of(study, found["too_few_repetitions"])
    assert "tokens" in line_of(study, found["primary_outcome_count"])
    assert study.launches() == []
    assert not (study.folder / "runs").exists()


def put(data, path, value):
    *parents, last = (int(step) if step.isdigit() else step for step in path.split("."))
    for step in parents:
        data = data[step]
    if value is ...:
        del data[last]
    else:
        data[last] = value


@pytest.mark.parametrize(
    ("path", "value", "code"),
    [
        ("registration.outcomes.0.role", "secondary", "primary_outcome_count"),
        ("registration.outcomes.0.scale", "ratio", "invalid_value"),
        ("registration.outcomes.0.id", "wall_time", "acceptance_not_listed"),
        ("registration.strata", [], "invalid_strata"),
        ("registration.strata.1.id", "a", "invalid_strata"),
        ("registration.strata.1.tasks", [], "invalid_strata"),
        ("registration.strata.1.tasks.0", "a0", "invalid_strata"),
        ("registration.strata.1.tasks.0", "nowhere", "invalid_strata"),
        ("registration.strata.1.id", "x--y", "invalid_id"),
        ("registration.strata.1.id", "../y", "invalid_id"),
        ("tasks", ["a0"], "invalid_strata"),
        ("repetitions", 2, "repetitions_disagree"),
        ("registration.strata.1.tasks", ["b0", "b1"], "cannot_reject"),
        ("registration.analysis.alpha", 0.01, "cannot_reject"),
        ("registration.analysis.alpha", 0, "invalid_value"),
        ("registration.analysis.alpha", 5, "invalid_value"),
        ("registration.analysis.alpha", float("nan"), "invalid_value"),
        ("registration.analysis.test", "t_test", "invalid_value"),
        ("registration.acceptance.gates", [], "invalid_value"),
        ("registration.mde.effect", 0, "invalid_value"),
        ("registration.mde.effect", 30, "invalid_value"),
        ("registration.run_order.seed", -1, "invalid_value"),
        ("registration.run_order.seed", 2**53, "invalid_value"),
        ("registration.run_order.seed", 1.5, "invalid_value"),
        ("registration.run_order.seed", True, "invalid_value"),
        ("registration.stopping.repetitions", 0, "invalid_value"),
        ("registration.stopping.repetitions", 1001, "invalid_value"),
        ("registration.stopping.budget_ceiling_usd", 0, "invalid_value"),
        ("registration.stopping.budget_ceiling_usd", float("inf"), "invalid_value"),
        ("registration.stopping.interim_analysis", "halfway", "invalid_value"),
        ("registration.stopping", ..., "missing_key"),
        ("registration", None, "invalid_value"),
        ("max_budget_usd_per_session", ..., "missing_key"),
        ("treatment", "baseline", "same_variant"),
        ("treatment", "guide", "undeclared_variant"),
        ("command.1", "../absent.sh", "missing_file"),
        ("harness", "codex", "missing_key"),
        ("id", "other", "id_mismatch"),
    ],
)
def test_each_bad_value_is_refused_at_its_line(tmp_path, path, value, code):
    study = Study(tmp_path)
    put(study.suite, path, value)
    findings = findings_of(study.save().folder)
    assert code in codes(findings)
    assert all(finding["file"] == "suites/main.yaml" and finding["line"] >= 1 for finding in findings)


def test_a_measured_primary_outcome_needs_its_spread(tmp_path):
    study = Study(tmp_path)
    study.registration["outcomes"] = [{"id": "acceptance", "role": "secondary"}, {"id": "spend", "role": "primary"}]
    assert "needs `sd`" in findings_of(study.save().folder)[0]["message"]
    study.registration["mde"]["sd"] = 0.1
    assert findings_of(study.save().folder) == []


def test_unknown_and_duplicate_keys_are_named(tmp_path):
    study = Study(tmp_path)
    file = study.folder / "suites/main.yaml"
    file.write_text(file.read_text() + "version: 2\nsesion_timeout_s: 5\n")
    duplicate, unknown = findings_of(study.folder)
    assert (duplicate["code"], line_of(study, duplicate)) == ("duplicate_key", "version: 2")
    assert "Did you mean 'session_timeout_s'?" in unknown["message"]


def test_a_broken_suite_does_not_block_another(tmp_path):
    study = Study(tmp_path)
    study.write("suites/broken.yaml", "schema: [")
    assert codes(study.refusal("check")) == ["yaml_syntax"]
    assert len(study.run("--dry-run")["jobs"]) == 12
    broken, main = study.json("summary")
    assert (codes(broken["findings"]), main["status"]) == (["yaml_syntax"], "not_sealed")


def test_a_fixture_that_holds_the_answers_is_refused(tmp_path):
    study = Study(tmp_path)
    study.task["acceptance"] = "fixture/tests"
    assert codes(findings_of(study.save().folder)) == ["fixture_leaks"]


def test_a_study_is_found_from_inside_and_in_the_nested_layout(tmp_path):
    study = Study(tmp_path)
    expected = study.json("check")
    nested = study.folder / ".ai/repo/benchmarks/economics"
    nested.mkdir(parents=True)
    for name in ("methodology.yaml", "suites", "tasks", "agent.sh"):
        (study.folder / name).rename(nested / name)
    assert study.json("check") == expected
    study.folder = study.folder / "fixture/tests"
    assert study.json("check") == expected
    study.folder = study.probe
    assert codes(study.refusal("check")) == ["no_study"]
