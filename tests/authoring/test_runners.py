import json

import pytest
from authoring.histories import PROGRAMS, write

from twoarm.authoring.test_commands import likely_mine_flags

JEST = 'npx jest --ci --coverage=false --json --outputFile="$TWOARM_RESULTS/jest.json" --runTestsByPath'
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
        ({"package.json": "[", "package-lock.json": ""}, ["npm ci", "CI=1 npm test -- {tests}"]),
        ({"package.json": '{"devDependencies": {"jest": "29"}}'}, ["npm install", f"{JEST} {{tests}}"]),
        ({"go.mod": "", "go.sum": ""}, ["go mod download", "go test -v {test_dirs}"]),
        ({"Cargo.toml": ""}, ["cargo fetch", "cargo test --no-fail-fast"]),
    ],
)
def test_the_commands_fit_the_repository(tmp_path, monkeypatch, files, commands):
    monkeypatch.setenv("PATH", str(PROGRAMS))
    write(tmp_path, files)
    assert likely_mine_flags(tmp_path)[1::2] == commands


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
            "npm run pretest && npx mocha --reporter tap --require=ts-node/register",
        ),
        (
            {"test": "pnpm build && c8 node --import tsx --test 'test/*.ts'", "build": "rollup -c"},
            "npm run build && node --test --test-reporter=tap --import tsx",
        ),
        ({"test": "jest -u -i"}, f"{JEST} -i"),
        ({"test": "ava -u -c 2"}, "npx ava --tap"),
        ({"test": "mocha -c -u tdd"}, "npx mocha --reporter tap -u tdd"),
        ({"test": "c8 -r lcov node -r ./a.js --test"}, "node --test --test-reporter=tap -r ./a.js"),
        ({"test": 'NODE_OPTIONS="$NODE_OPTIONS -a" jest'}, f'NODE_OPTIONS="$NODE_OPTIONS -a" {JEST}'),
        ({"test": "tsc --noEmit && ava"}, "npx ava --tap"),
        ({"test": "npm run again", "again": "npm test && echo '"}, "CI=1 npm test --"),
    ],
)
def test_a_test_script_is_cut_down_to_its_runner(tmp_path, scripts, verify):
    write(tmp_path, {"package.json": json.dumps({"scripts": scripts})})
    assert likely_mine_flags(tmp_path)[-1] == f"{verify} {{tests}}"
