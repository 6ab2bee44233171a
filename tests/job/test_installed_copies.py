"""A copy of the project outside the workspace holds the fix. It is neither imported nor, in a sandbox, readable."""

import compileall
import os
import shutil
import sys
import sysconfig
import venv

import pytest
from job.runners import PYTHON, patch
from support.studies import Study, both_sandboxes, commit_all, git, needs_sandbox

from twoarm.job.python_project import python_project
from twoarm.runner.prepared import hidden_places
from twoarm.sandbox.installations import Packages, installed_copies
from twoarm.study.arms import StudyFile
from twoarm.study.load import Study as Loaded

MENDED = PYTHON.replace("a - b", "a + b")
TEST = """import importlib.metadata, unittest, calc
class Calc(unittest.TestCase):
    def test_add(self): self.assertEqual((calc.add(2, 3), importlib.metadata.version("my-calc")), (5, "2.0"))
"""
FINDER = """import importlib.util, sys
class Finder:
    def find_spec(name, *_):
        return importlib.util.spec_from_file_location(name, {!r}) if name == "calc" else None
sys.meta_path.append(Finder)
"""
AGENT = """spend 0
case "$task $ARM" in
'a0 guided') sed -i 's/a - b/a + b/' {source}; python -c 'import calc; print(calc.add(2, 3))';;
'a0 baseline') rm -r {module};;
'a1 guided') cp "$(grep -rl 'a + b' {environment} | head -1)" {source};;
'a1 baseline') find {environment} -name '*.pyc' -exec cat {{}} + | wc -c;;
esac; exit 0"""


def write(top, files):
    for name, text in files.items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text(text)


def study_with(top, source, install, sandbox, checkout="checkout"):
    """The environment is on PATH through a link, so the sandbox shows it at two places."""
    venv.create(top / "real", symlinks=True)
    (environment := top / "environment").symlink_to(top / "real")
    (packages,) = environment.glob("lib/*/site-packages")
    module, installed = source.removesuffix("/__init__.py"), source.removeprefix("src/")
    write(top, {f"{checkout}/{source}": MENDED})
    files = {
        "ordinary": {installed: MENDED, "renamed_later.py": MENDED},
        "path": {"calc.pth": str((top / checkout / module).parent)},
        "finder": {
            "calc.pth": "import __editable___c",
            "__editable___c.py": FINDER.format(f"{top}/{checkout}/{source}"),
        },
    }[install]
    write(packages, files | {"my_calc-2.0.dist-info/RECORD": "".join(f"{name},,\n" for name in files)})
    write(packages, {"my_calc-2.0.dist-info/METADATA": "Name: my-calc\nVersion: 2.0\n"})
    if install == "ordinary":
        compileall.compile_dir(packages, quiet=1)
    agent = AGENT.format(source=source, module=module, environment=f"{environment}/ {environment.resolve()}/")
    study = Study.tiny(top, agent, sandbox=sandbox)
    write(study.folder / "fixture", {source: PYTHON, "pyproject.toml": '[project]\nname = "My.Calc"\n'})
    write(study.folder, {"hidden/test_calc.py": TEST, "fix.patch": patch(source, PYTHON, MENDED)})
    study.task["verify"] = "cd tests && python -m unittest test_calc"
    study.registration["acceptance"]["gates"] = ["acceptance_tests"]
    study.environment["PATH"] = f"{environment}/bin:{os.environ['PATH']}"
    return study


def accepted(study):
    study.save().command("register", "main", "--accept-underpowered")
    study.run()
    return [job for job, record in study.records().items() if record["outcome"]["completed"]]


def said(study, job):
    return (study.folder / f".twoarm/main/v1/{job}/attempt-1/session-1.log").read_text().strip()


@needs_sandbox
@pytest.mark.parametrize("source", ["calc.py", "src/calc/__init__.py"])
def test_an_installed_copy_is_neither_imported_nor_readable(tmp_path, source):
    study = study_with(tmp_path, source, "ordinary", "bubblewrap")
    assert accepted(study) == ["a0--guided--r1"]
    assert (said(study, "a0--guided--r1"), said(study, "a1--baseline--r1")) == ("5", "0")


def test_with_no_sandbox_an_installed_copy_is_still_not_imported(tmp_path):
    study = study_with(tmp_path, "src/calc/__init__.py", "ordinary", "none")
    assert accepted(study) == ["a0--guided--r1", "a1--guided--r1"]


@both_sandboxes
@pytest.mark.parametrize("install", ["path", "finder"])
def test_an_editable_install_gives_the_workspaces_code(tmp_path, sandbox, install):
    study = study_with(tmp_path, "src/calc/__init__.py", install, sandbox)
    assert accepted(study) == ["a0--guided--r1"]


@needs_sandbox
def test_pytest_runs_on_the_workspaces_copy_of_its_own_dependency(tmp_path):
    """A checkout of pluggy lacks the `_version.py` that its build writes."""
    study = Study.tiny(tmp_path, sandbox="bubblewrap")
    unbuilt = shutil.ignore_patterns("_version.py", "__pycache__")
    shutil.copytree(f"{sysconfig.get_path('purelib')}/pluggy", study.folder / "fixture/src/pluggy", ignore=unbuilt)
    study.write("fixture/src/pluggy/calc.py", PYTHON)
    study.write("fix.patch", patch("src/pluggy/calc.py", PYTHON, MENDED))
    study.write("hidden/test_calc.py", "from pluggy.calc import add\ndef test_add(): assert add(2, 3) == 5\n")
    study.task["verify"] = "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 pytest tests"
    study.environment["PATH"] = f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"
    assert study.save().json("references", "a0")["tasks"][0]["code"] == "ok"


@pytest.mark.parametrize(
    ("files", "roots", "modules"),
    [
        ({"setup.py": "", "a/__init__.py": "", "a/b/__init__.py": "", "tests/__init__.py": ""}, ["."], ["a"]),
        ({"setup.py": 'setup(package_dir={"": "lib"})', "lib/a.py": ""}, ["lib"], ["a"]),
        ({"pyproject.toml": 'packages = ["code/a"]', "code/a/__init__.py": ""}, ["code"], ["a"]),
        ({"libs/one/setup.cfg": "", "libs/one/src/acme/a/__init__.py": ""}, ["libs/one/src"], ["acme.a"]),
        ({"a.py": "", "examples/b/setup.py": "", "examples/b/b.py": ""}, ["."], ["a"]),
        ({"src/__init__.py": "", "src/redis.py": ""}, ["."], ["src"]),
        ({"src/redis.py": ""}, ["src"], []),
    ],
)
def test_the_projects_modules_are_found_in_each_layout(tmp_path, files, roots, modules):
    write(tmp_path / StudyFile("fixture").stored, files)
    project = python_project(str(tmp_path), StudyFile("fixture"), ())
    assert (list(project.roots), sorted(project.packages.modules)) == (roots, modules)


def test_the_sources_of_a_clone_are_hidden_with_it(tmp_path):
    write(tmp_path, {"first/calc.py": MENDED})
    commit_all(tmp_path / "first")
    git(tmp_path, "clone", "--shared", "--bare", "first", "sécond.git")
    git(tmp_path, "clone", "--shared", "sécond.git", "third")
    for name in ("sécond.git", "third"):
        git(tmp_path / name, "remote", "remove", "origin")
    git(tmp_path, "clone", (tmp_path / "third").as_uri(), "fourth")
    hidden = hidden_places(Loaded(Study.tiny(tmp_path).folder).location, (), [str(tmp_path / "fourth")])
    assert {str(tmp_path / name) for name in ("first", "sécond.git", "third", "fourth")} <= set(hidden)
    assert str(tmp_path) not in hidden


@pytest.mark.parametrize(
    "files",
    [
        {"easy-install.pth": "# develop\n../../../src/my-calc/src\n"},
        {
            "c.pth": "import __editable___c; __editable___c.install()",
            "__editable___c.py": "M = {'calc': 'TOP/src/calc'}",
        },
        {"c.pth": "import _impl_c", "_impl_c.py": "F.map_module('calc', 'TOP/src/calc/__init__.py')"},
    ],
)
def test_a_checkout_in_the_environment_is_hidden_but_for_its_metadata(tmp_path, files):
    top, other, packages = tmp_path / "src/my-calc", tmp_path / "src/other", tmp_path / "lib/python3/site-packages"
    write(top, dict.fromkeys(["src/calc/__init__.py", "src/c.egg-info/PKG-INFO", "tests/test.py", ".git/HEAD"], ""))
    (top / "link").symlink_to(packages)
    write(other, {"other/__init__.py": "", "noxfile.py": ""})
    write(packages, {name: text.replace("TOP", str(top)) for name, text in files.items()} | {"o.pth": str(other)})
    hidden = installed_copies(Packages(frozenset({"calc", "noxfile"}), frozenset({"My.Calc"})), [str(packages)])
    assert hidden == {f"{top}/src/calc", f"{top}/tests", f"{top}/.git", f"{other}/noxfile.py"}


@needs_sandbox
@pytest.mark.parametrize("install", ["path", "finder"])
def test_an_editable_install_in_the_environment_cannot_be_copied(tmp_path, install):
    study = study_with(tmp_path, "src/calc/__init__.py", install, "bubblewrap", "environment/src/my-calc")
    assert accepted(study) == ["a0--guided--r1"]
