"""How quickly `check` refuses a declaration that is past a limit."""

import json
import tempfile
from pathlib import Path

import synthetic
from measuring import TWOARM, measure, median, print_table, require

ROUNDS = 5
SUITE = "schema: economics-suite/v1\nid: big\nversion: 1\nkind: live\nharness: command\ncommand: [sh]\n"
SUITE += "control: plain\ntreatment: guided\n"


def tasks(count):
    return f"tasks: [{', '.join(f't{number}' for number in range(count))}]\n"


CASES = {
    "100 MB": f"title: {'x' * 100_000_000}\n",
    "15 MB of one-letter values": f"tasks: [{('[' + 'a,' * 1000 + '],') * 7500}]\n",
    "a million levels": f"title: {'[' * 1_000_000}\n",
    "aliases that would fill a terabyte": "a0: &a0 [x]\n"
    + "".join(f"a{level}: &a{level} [{f'*a{level - 1},' * 10}]\n" for level in range(1, 13)),
    "100,001 tasks": tasks(100_001),
    "a billion repetitions": "tasks: [task00000]\nrepetitions: 1000000000\n",
    "200 million jobs": f"{tasks(100_000)}repetitions: 1000\n",
}


def refused(study):
    usage, output = measure([TWOARM, "-C", study, "check", "--json"], exits=2)
    found = [finding["code"] for finding in json.loads(output)["findings"]]
    require(set(found) <= {"too_large", "too_deep", "invalid_value"}, f"it was refused as {found[:3]}")
    return usage


def main():
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        top = Path(folder)
        synthetic.write_fixture(top / "fixture", 1)
        synthetic.write_study(top / "study", [top / "fixture"] * 8, 1)
        for name, text in CASES.items():
            synthetic.write(top / "study", {"suites/big.yaml": SUITE + text})
            usage = median([refused(top / "study") for _ in range(ROUNDS)])
            rows.append([name, f"{usage.seconds:.2f}", f"{usage.megabytes:.0f}"])
    print_table(f"Medians of {ROUNDS}.", ["a suite with", "seconds", "peak MB"], rows)


if __name__ == "__main__":
    main()
