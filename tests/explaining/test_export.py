import csv

import pytest


def test_an_export_has_uptake_and_the_outcomes_of_steps_and_reads_back(trial, tmp_path):
    trial.command("export", "main", "--out", tmp_path / "jobs.csv")
    rows = csv.DictReader((tmp_path / "jobs.csv").read_text().splitlines())
    found = {(row["task"], row["arm"]): (row["uptake"], row["tool_calls"], row["lines_changed"]) for row in rows}
    assert (found["a0", "guided"], found["a0", "terse"]) == (("1", "6", "2"), ("", "", "0"))
    assert found["a2", "guided"][0] == "0"
    read = trial.json("analyse", tmp_path / "jobs.csv", "--control", "baseline", "--treatment", "guided")
    assert read["outcomes"][0]["difference"] == pytest.approx(1 / 6)
