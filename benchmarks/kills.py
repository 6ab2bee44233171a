"""Kills the real runner at seeded random moments, resumes it, and checks what the manual promises each time."""

import argparse
import json
import random
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from support.studies import Study

STEP_USD = 0.1
# The agent notes each step before it reports its cost, as a provider bills before the agent knows.
AGENT = """
for step in 1 2 3; do
    echo >> "$PROBE/billed"; sleep 0.0$((TWOARM_SEED % 7)); spend 0.$step
    [ $step = 2 ] && [ $((TWOARM_SEED % 11)) = 0 ] && once "$task" && exit 75
done
(setsid sleep 600 >/dev/null 2>&1 &)
[ "$ARM" = guided ] && solve; exit 0
"""
FAULTS = ("records lost or changed", "jobs scored twice", "spend hidden", "processes left", "verify findings")


def record_bytes(study):
    return {path.name: path.read_bytes() for path in study.runs.glob("*--*.json")}


def journal_size(study):
    journal = study.runs / "journal.jsonl"
    return journal.stat().st_size if journal.exists() else 0


def billed(study):
    log = study.probe / "billed"
    return round(STEP_USD * log.stat().st_size, 6) if log.exists() else 0


def kill_once(study, jobs, draws):
    """Four kills in five wait for the first write, since start-up would otherwise take most of them."""
    size, waits, delay = journal_size(study), draws.random() < 0.8, draws.uniform(0, 0.8)
    with study.start("run", "main", "--jobs", jobs) as runner:
        while waits and runner.poll() is None and journal_size(study) == size:
            time.sleep(0.002)
        time.sleep(delay)
        runner.kill()
    return runner.returncode != 0


def faults_of(study, kept):
    deadline = time.monotonic() + 5
    while (left := study.processes()) and time.monotonic() < deadline:
        time.sleep(0.02)
    now, spend = record_bytes(study), study.summary()["spend"]
    lines = (study.runs / "journal.jsonl").read_text().split("\n")[:-1] if journal_size(study) else []
    scored = Counter(entry["job"] for entry in map(json.loads, lines) if entry["event"] == "record")
    findings = study.json("verify", "main", exits=None)["findings"]
    counts = (
        sum(now.get(name) != content for name, content in kept.items()),
        sum(times > 1 for times in scored.values()),
        # Until the next resume charges them, the attempts that a kill left are shown at their caps.
        round(spend["charged_usd"] + spend["in_flight_usd"], 6) < billed(study),
        len(left),
        len(findings),
    )
    return Counter(dict(zip(FAULTS, counts, strict=True)))


def measure(jobs, kills, draws):
    totals = Counter()
    while totals["kills"] < kills:
        with tempfile.TemporaryDirectory() as top:
            study = Study(top, AGENT, strata=(6, 6), repetitions=3, ceiling=10_000, cap=0.5).seal()
            kept = {}
            while totals["kills"] < kills and kill_once(study, jobs, draws):
                totals += faults_of(study, kept) + Counter(kills=1)
                kept = record_bytes(study)
            summary = study.run("--jobs", jobs)
            totals += faults_of(study, kept)
            totals["trials"] += 1
            totals["attempts lost"] += summary["void_causes"].get("runner_died", 0)
            totals["wrong results"] += (summary["pairs"]["complete"], summary["primary"]["difference"]) != (36, 1)
            totals["really spent, $"] += billed(study)
            totals["charged, $"] += summary["spend"]["charged_usd"]
    return totals


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    draws = random.Random(options.seed)
    columns = {f"`--jobs {jobs}`": measure(jobs, options.kills // 2, draws) for jobs in (1, 4)}
    print(f"| | {' | '.join(columns)} |\n|---|---:|---:|")
    failures = (*FAULTS, "wrong results")
    for row in ("kills", "trials", "attempts lost", "really spent, $", "charged, $", *failures):
        print(f"| {row} | {' | '.join(f'{totals[row]:g}' for totals in columns.values())} |")
    sys.exit(any(totals[row] for totals in columns.values() for row in failures))


if __name__ == "__main__":
    main()
