"""The manual's examples are run, and its links followed."""

import doctest
import json
import re
import runpy
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest
import yaml
from support.studies import TWOARM, in_process

from twoarm.authoring.demo import place_demo
from twoarm.study.methodology import Methodology
from twoarm.study.protocols import Protocols
from twoarm.study.suite import Suite
from twoarm.study.task import Task

TOP = Path(__file__).parent.parent
PAGES = [TOP / "README.md", *sorted(TOP.glob("docs/*.md"))]
MODELS = {"economics-methodology/v1": Methodology, "economics-suite/v1": Suite, "economics-task/v1": Task}
MODELS["twoarm-protocols/v1"] = Protocols


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def pages_with(language):
    return pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, language)], ids=lambda p: p.name)


@pytest.fixture
def demo(tmp_path, monkeypatch):
    monkeypatch.chdir(place_demo(tmp_path / "demo"))
    monkeypatch.setenv("PATH", str(Path(TWOARM).parent), prepend=":")


@pages_with("console")
def test_commands_print_what_the_page_shows(page, demo, request):
    for block in blocks(page, "console"):
        for command, shown in re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE):
            if command == "twoarm demo":
                printed = (request.getfixturevalue("demo_folder").parent / "stdout").read_text()
            else:
                done = subprocess.run(command, shell=True, capture_output=True, text=True)
                printed = done.stdout or done.stderr
            assert doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS), f"$ {command}\n{printed}"


@pages_with("pycon")
def test_python_examples_give_what_the_page_shows(page, demo):
    examples = doctest.DocTestParser().get_doctest("\n".join(blocks(page, "pycon")), {}, page.name, None, 0)
    assert doctest.DocTestRunner().run(examples) == (0, len(examples.examples))


@pages_with("yaml")
def test_declarations_are_valid(page):
    for block in blocks(page, "yaml"):
        declared = yaml.safe_load(block)
        if "schema" in declared:
            assert MODELS[declared["schema"]].model_validate(declared).format == declared["schema"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def test_the_reference_is_that_of_todays_commands_and_models():
    written = runpy.run_path(str(TOP / "docs/write_reference.py"))["reference"]()
    assert (TOP / "docs/reference.md").read_text() == written, "Run `make reference`."


def test_every_page_and_package_is_listed():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []
    rows = re.findall(r"^\| `(\w+)` \|", (TOP / "docs/contributing.md").read_text(), re.MULTILINE)
    layers = tomllib.loads((TOP / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"][0]["layers"]
    assert rows == layers[::-1]


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not installed")
def test_the_workflow_passes_actionlint():
    (workflow,) = blocks(TOP / "docs/tutorial.md", "yaml")
    done = subprocess.run(["actionlint", "-"], input=workflow, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")


def test_the_readmes_figures_are_the_demos(demo_folder):
    done = in_process("-C", demo_folder, "cite", "--check", PAGES[0], "--json")
    assert done.returncode == 0, done.stdout
    assert json.loads(done.stdout)["files"][0]["figures"] >= 4


def test_the_manual_stays_short():
    assert sum(len(page.read_text().split()) for page in PAGES) <= 16_000
