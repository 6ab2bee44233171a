import json
import venv

import pytest
from authoring.histories import PROGRAMS, Repository

from twoarm.authoring.test_commands import Tree, commands_for, working_tree

JEST = 'node_modules/.bin/jest --ci --coverage=false --json --outputFile="$TWOARM_RESULTS/jest.json" --runTestsByPath'
NPM_TEST, PNPM_INSTALL = "CI=1 npm test -- {tests}", "npx --yes pnpm@%s install --frozen-lockfile"
PNPM = {"package.json": "{}", "pnpm-lock.yaml": "lockfileVersion: '6.0'"}
UNITTEST = {"tests/test_a.py": "import unittest\n"}


@pytest.mark.parametrize(
    ("files", "commands"),
    [
        ({"shop.py": ""}, ["python -m pytest {tests}"]),
        (UNITTEST, ["python -m unittest {tests}"]),
        (UNITTEST | {"tox.ini": "deps = pytest"}, ["python -m pytest {tests}"]),
        (UNITTEST | {"tests/test_b.py": "def test(): pass"}, ["python -m pytest {tests}"]),
        (
            {"pyproject.toml": "", "package.json": "", "src/a/b.py": ""},
            ["python -m pytest {tests}"],
        ),
        ({"package.json": "[", "package-lock.json": ""}, ["npm ci", NPM_TEST]),
        (PNPM | {"pnpm-lock.yaml": "lockfileVersion: 5.3"}, [PNPM_INSTALL % "7", NPM_TEST]),
        (PNPM | {"pnpm-lock.yaml": "lockfileVersion: 5.4"}, [PNPM_INSTALL % "7", NPM_TEST]),
        (PNPM | {"package.json": '{"packageManager": "pnpm@8.4.0"}'}, [PNPM_INSTALL % "8", NPM_TEST]),
        (PNPM | {"package.json": '{"packageManager": "pnpm@9.0.5+sha512.a"}'}, [PNPM_INSTALL % "9.0.5", NPM_TEST]),
        ({"package.json": "{}", "yarn.lock": ""}, ["npx --yes yarn@1 install --frozen-lockfile", NPM_TEST]),
        ({"package.json": '{"devDependencies": {"jest": "29"}}'}, ["npm install", f"{JEST} {{tests}}"]),
        ({"go.mod": "", "go.sum": ""}, ["go mod download", "go test -v {test_dirs}"]),
        ({"Cargo.toml": ""}, ["cargo fetch", "cargo test --no-fail-fast"]),
    ],
)
def test_the_commands_fit_the_repository(tmp_path, monkeypatch, files, commands):
    tree = working_tree(Repository(tmp_path / "shop", files).folder)
    monkeypatch.setenv("PATH", str(PROGRAMS))
    assert [each.rpartition('"$TMPDIR" ')[2] for each in commands_for(tree).flags[1::2]] == commands


def test_a_python_that_lacks_pytest_gets_an_environment_for_each_commit(tmp_path, monkeypatch):
    venv.create(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    commands = commands_for(Tree(["setup.py", "requirements.txt"], lambda path: ""))
    assert commands.verify == ".venv/bin/python -m pytest {tests}"
    assert commands.prepare[1].endswith("pytest -e '.[test,tests]' -r requirements.txt")


@pytest.mark.parametrize(
    ("scripts", "verify"),
    [
        ({"test": "jest && npm run types", "types": "tsc"}, JEST),
        (
            {
                "test": "npm run lint && npm run test:types && yarn unit",
                "lint": "eslint .",
                "test:types": "npm run build && tsd",
                "build": "tsc",
                "unit": "cross-env TZ=UTC jest --coverage -c 'my config.js'",
            },
            f"TZ=UTC {JEST} -c 'my config.js'",
        ),
        (
            {"test": "node --experimental-vm-modules node_modules/jest/bin/jest.js --watch"},
            f"NODE_OPTIONS=--experimental-vm-modules {JEST}",
        ),
        (
            {"pretest": "tsc", "test": "nyc -r lcov mocha --require=ts-node/register -R spec test/"},
            "npm run pretest && node_modules/.bin/mocha --reporter tap --require=ts-node/register",
        ),
        (
            {"test": "pnpm build && c8 node --import tsx --test 'test/*.ts'", "build": "rollup -c"},
            "npm run build && node --test --test-reporter=tap --import tsx",
        ),
        ({"test": "jest -u -i"}, f"{JEST} -i"),
        ({"test": "ava -u -c 2"}, "node_modules/.bin/ava --tap"),
        ({"test": "mocha -c -u tdd"}, "node_modules/.bin/mocha --reporter tap -u tdd"),
        ({"test": "c8 -r lcov node -r ./a.js --test"}, "node --test --test-reporter=tap -r ./a.js"),
        ({"test": 'NODE_OPTIONS="$NODE_OPTIONS -a" jest'}, f'NODE_OPTIONS="$NODE_OPTIONS -a" {JEST}'),
        ({"test": "tsc --noEmit && ava"}, "node_modules/.bin/ava --tap"),
        ({"test": "npm run again", "again": "npm test && echo '"}, "CI=1 npm test --"),
    ],
)
def test_a_test_script_is_cut_down_to_its_runner(scripts, verify):
    tree = Tree(["package.json"], lambda path: json.dumps({"scripts": scripts}))
    assert commands_for(tree).verify == f"{verify} {{tests}}"
