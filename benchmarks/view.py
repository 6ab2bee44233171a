"""How long `view`'s page takes to open in Chromium, for 600 jobs that each leave 200 kB of steps."""

import json
import random
import statistics
import sys
import tempfile
import time
from pathlib import Path

from measuring import print_table, require, tell, twoarm
from synthetic import AGENT, SUITE, register, write_fixture, write_study

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from explaining.driver import chromium

TASKS, REPETITIONS, STEP_BYTES, TIMES = 100, 3, 200_000, 5
JOBS = 2 * TASKS * REPETITIONS


def steps():
    """Python's own source stands in for what an agent reads and prints."""
    draw, source, lines = random.Random(1), Path(statistics.__file__).read_text(), []

    def text(length):
        return source[(start := draw.randrange(len(source) - length)) : start + length]

    while sum(map(len, lines)) < STEP_BYTES:
        kind = draw.choice(["message", "command", "read", "edit"])
        step = {"kind": kind, "text": text(600)} if kind == "message" else {"kind": kind, "text": text(60)}
        lines.append(json.dumps(step | {"result": "" if kind == "message" else text(900)}) + "\n")
    return "".join(lines)


def timed(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def one_visit(page):
    """In a browser that has just started, so that nothing is cached."""
    with chromium() as browser:
        opening = timed(lambda: browser.open(page))
        require(len(browser.each("#grid .mark", "hash")) == JOBS, "the grid lacks jobs")
        clicking = timed(lambda: browser.click("#grid tbody a"))
        require(len(browser.each(".steps", "id")) == 2, "the task's steps are not shown")
        browser.press("Escape", "/")
        searching = timed(lambda: browser.press("\u00a7"))
        require(browser.each("#count") == ["No task matches."], "the search did not read every job")
        return opening, clicking, searching


def main(top):
    (top / "steps.jsonl").write_text(steps())
    write_fixture(top / "fixture", 1)
    agent = f'tee "$TWOARM_STEPS_FILE" < {top}/steps.jsonl; {AGENT}'
    write_study(top / "study", [top / "fixture"] * TASKS, REPETITIONS, agent=agent, sandbox="none")
    tell(f"Running {JOBS} jobs.")
    register(top / "study")
    twoarm(top / "study", "run", SUITE, "--jobs", "2")
    usage, written = twoarm(top / "study", "view", SUITE, "--out", page := top / "jobs.html")
    require(written["with_transcripts"] == JOBS, "the page lacks transcripts")
    visits = zip(*(one_visit(page) for _ in range(TIMES)), strict=True)
    seconds = [f"{statistics.median(each):.2f} s" for each in visits]
    row = [f"{JOBS}", f"{usage.seconds:.1f} s", f"{page.stat().st_size / 1e6:.0f} MB", *seconds]
    print_table("view", ["jobs", "writing", "file", "opening", "a task", "the first search"], [row])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
