"""Declarations as people save and type them: the clean file's result, or a message that names the cause."""

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from support.studies import Study, codes, findings_of

import twoarm
from twoarm.study.load import Study as Loaded
from twoarm.study.resolved import resolved_suite
from twoarm.trial.inputs import inputs_of

DECLARATIONS = ["methodology.yaml", "suites/main.yaml", "tasks/a0/task.yaml"]
FORMS = {
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 big-endian": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "comments and markers": lambda text: f"# Étude\n---\n{text}\n\n...\n".encode(),
    "trailing spaces, no last newline": lambda text: text.rstrip().replace(":\n", ":  \n").encode(),
    "flow style": lambda text: yaml.safe_dump(yaml.safe_load(text), default_flow_style=True).encode(),
}


def meaning(folder):
    return twoarm.load(folder), inputs_of(resolved_suite(Loaded(folder), "main"))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", DECLARATIONS)
def test_a_saved_form_means_the_same(tmp_path, name, form):
    study = Study(tmp_path)
    clean, path = meaning(study.folder), study.folder / name
    path.write_bytes(FORMS[form](path.read_text()))
    assert meaning(study.folder) == clean


@pytest.mark.parametrize("name", DECLARATIONS)
def test_yml_is_yaml_but_not_both(tmp_path, name):
    study = Study(tmp_path)
    clean, path = meaning(study.folder), study.folder / name
    path.rename(path.with_suffix(".yml"))
    assert meaning(study.folder) == clean
    study.save()
    assert codes(findings_of(study.folder)) == ["two_files"]


@pytest.mark.parametrize(
    ("clean", "typed", "cause"),
    [
        ("budget_ceiling_usd: 100", "budget_ceiling_usd: $200", "no currency sign"),
        ("budget_ceiling_usd: 100", "budget_ceiling_usd: 200 USD", "no currency sign"),
        ("budget_ceiling_usd: 100", "budget_ceiling_usd: 200,50", "decimal point"),
        ("budget_ceiling_usd: 100", "budget_ceiling_usd: 1_000", "no comma or other separator"),
        ("budget_ceiling_usd: 100", "budget_ceiling_usd: '200'", "without quotes"),
        ("alpha: 0.05", "alpha: 5%", "as a fraction: 0.05"),
        ("  mde:\n    effect: 0.3", "  mde: {effect: 1,5}", "A comma cuts a number short"),
        ("    alpha: 0.05", "\talpha: 0.05", "not tabs"),
        ("kind: live", "kind:\u00a0live", "no-break space"),
        ("schema:", "```yaml\nschema:", "Remove the ``` lines"),
        ("    seed: 7", "    seed: 2026-10-19", "whole number"),
        ("kind: live", "Kind: live", "Did you mean 'kind'?"),
        ("kind: live", "kind: live\nidentical_arms: no", "true or false"),
        ("- ../agent.sh", "- ./..\\agent.sh", "Separate folders with '/'"),
    ],
)
def test_a_mistyped_value_gets_its_cause(tmp_path, clean, typed, cause):
    study = Study(tmp_path)
    path = study.folder / "suites/main.yaml"
    path.write_text(path.read_text().replace(clean, typed))
    assert any(cause in finding["message"] for finding in findings_of(study.folder))


def test_a_legacy_encoding_is_named(tmp_path):
    study = Study(tmp_path)
    path = study.folder / "methodology.yaml"
    path.write_bytes(f"{path.read_text()}title: Café au lait\n".encode("cp1252"))
    assert codes(findings_of(study.folder)) == ["bad_encoding"]


def test_unquoted_text_keeps_its_spelling(tmp_path):
    study = Study(tmp_path)
    path = study.folder / "methodology.yaml"
    path.write_text(path.read_text().replace("ARM: guided", "{A: no, B: 1.10, C: 007, D: 2026-10-19, E: True}"))
    treatment = resolved_suite(Loaded(study.folder), "main").arms[1].treatment
    assert dict(treatment.env) == {"A": "no", "B": "1.10", "C": "007", "D": "2026-10-19", "E": "True"}


def test_accents_and_spaces_in_paths_run(tmp_path):
    study = Study.tiny(tmp_path / "mes études (2)")
    (study.folder / "fixture").rename(study.folder / "café fixture")
    study.task["fixture"] = "café fixture"
    assert study.seal().run()["primary"]["difference"] == 1


ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}, *a{n - 1}]\n" for n in range(1, 30))


@pytest.mark.parametrize(
    ("content", "code"),
    [
        pytest.param(ALIAS_BOMB, "too_large", id="alias bomb"),
        pytest.param(f"a: &a {'x' * 100_000}\nb: [{'*a, ' * 200}]", "too_large", id="long aliased text"),
        pytest.param("a: &a [*a]", "yaml_syntax", id="cycle"),
        pytest.param("a: " + "[" * 33 + "]" * 33, "too_deep", id="33 levels"),
        pytest.param("[" * 100_000, "too_deep", id="very deep"),
        pytest.param("#" * 16_000_001, "too_large", id="over 16 MB"),
        pytest.param(f"tasks: [{'t, ' * 100_001}]", "too_large", id="too many tasks"),
        pytest.param("a: !!python/object/apply:os.getcwd []", "yaml_syntax", id="tag"),
        pytest.param("", "empty_file", id="empty"),
    ],
)
def test_input_past_a_limit_is_refused(tmp_path, content, code):
    study = Study(tmp_path)
    study.write("suites/main.yaml", content)
    assert codes(findings_of(study.folder)) == [code]


def test_too_many_jobs_are_refused_before_any_task_is_sought(tmp_path):
    study = Study(tmp_path, repetitions=1000)
    study.registration["strata"][0]["tasks"] = [f"t{number}" for number in range(501)]
    assert codes(findings_of(study.save().folder)) == ["too_large"]


def places(data, above=()):
    children = data.items() if isinstance(data, dict) else enumerate(data) if isinstance(data, list) else ()
    return [place for key, value in children for place in [(*above, key), *places(value, (*above, key))]]


SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8) | st.sampled_from(["..", "/"])
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner) | st.dictionaries(st.text(max_size=4), inner), max_leaves=4
)


def test_no_value_anywhere_gives_anything_but_findings(tmp_path):
    study = Study(tmp_path)

    @settings(max_examples=400)
    @given(st.sampled_from(DECLARATIONS), st.data(), VALUES)
    def check(name, draws, value):
        path = study.folder / name
        clean = path.read_text()
        holder = data = yaml.safe_load(clean)
        *parents, last = draws.draw(st.sampled_from(places(data)))
        for step in parents:
            holder = holder[step]
        holder[last] = value
        path.write_text(yaml.safe_dump(data))
        try:
            findings = findings_of(study.folder)
            assert all(finding["file"] and finding["line"] for finding in findings)
            assert findings or twoarm.plan(study.folder, "main")["jobs"]
        finally:
            path.write_text(clean)

    check()
