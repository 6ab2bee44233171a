"""Kills a runner of containers at seeded random moments, and checks that none is left and that no spend is hidden.

Every other kill takes all of twoarm's processes at once. It needs root, and tests/engine/install.
"""

import argparse
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from sandbox.servers import PROVIDER
from sandbox.studies import Enclosed
from support import engine as engines

STEP_USD = 0.1
# The provider bills each step before the agent reports it.
AGENT = """
for step in 1 2 3; do
    wget -Y off -qO- "$MODEL_BASE_URL/billed" || exit 75
    sleep 0.$((TWOARM_SEED % 4)); spend 0.$step
done
(setsid sleep 600 >/dev/null 2>&1 &)
[ "$ARM" = guided ] && solve; exit 0
"""
FAULTS = ("containers still running", "containers or images left after the resume", "spend hidden", "verify findings")


def billed(study):
    return round(STEP_USD * study.requests_log.read_text().count("billed"), 6) if study.requests_log.exists() else 0


def kill_once(study, draws, *, everything):
    """Four kills in five wait for a launch, since the preflight would otherwise take most of them."""
    launches, waits = len(study.events("launch")), draws.random() < 0.8
    with study.start("run", "main", "--jobs", 2) as servers:
        while servers.poll() is None and waits and len(study.events("launch")) == launches:
            time.sleep(0.05)
        time.sleep(draws.uniform(0.3, 4))
        with suppress(psutil.NoSuchProcess):
            family = psutil.Process(servers.pid).children(recursive=everything)
            for act in (signal.SIGSTOP, signal.SIGKILL):
                for process in family:
                    with suppress(psutil.NoSuchProcess):
                        process.send_signal(act)
        return servers.wait() != 0


def faults_of(study, engine):
    deadline = time.monotonic() + 20
    while (running := engine.docker("ps", "--quiet").split()) and time.monotonic() < deadline:
        time.sleep(0.1)
    spend = study.summary()["spend"]
    hidden = round(spend["charged_usd"] + spend["in_flight_usd"], 6) < billed(study)
    return Counter({FAULTS[0]: len(running), FAULTS[2]: hidden})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    draws, totals = random.Random(options.seed), Counter()
    with engines.started() as engine:
        while totals["kills"] < options.kills:
            with tempfile.TemporaryDirectory() as top:
                settings = {"network": "provider", "pass_env": ["MODEL_BASE_URL"], "cap": 0.5, "ceiling": 10_000}
                study = Enclosed(top, AGENT, engine, tasks=4, repetitions=2, **settings)
                study.environment["MODEL_BASE_URL"], study.task["prepare"] = f"http://127.0.0.1:{PROVIDER}", ["true"]
                del study.task["reference"]
                study.save().command("register", "main", "--accept-underpowered")
                while totals["kills"] < options.kills and kill_once(study, draws, everything=totals["kills"] % 2 == 1):
                    totals += faults_of(study, engine) + Counter(kills=1)
                    print(dict(totals), file=sys.stderr)
                summary = study.run("--jobs", 2)
                totals += faults_of(study, engine) + Counter(trials=1)
                totals[FAULTS[1]] += len(engine.leftovers())
                totals[FAULTS[3]] += len(study.json("verify", "main")["findings"])
                totals["attempts lost"] += summary["void_causes"].get("runner_died", 0)
                totals["really spent, $"] += billed(study)
                totals["charged, $"] += summary["spend"]["charged_usd"]
    print("| | `sandbox: docker` |\n|---|---:|")
    for row in ("kills", "trials", "attempts lost", "really spent, $", "charged, $", *FAULTS):
        print(f"| {row} | {totals[row]:g} |")
    sys.exit(any(totals[row] for row in FAULTS))


if __name__ == "__main__":
    main()
