"""Solves its task in the guided arm only, at a cost that depends on the job alone.

It is written in Python because a shell would mend a blocked SIGINT, and so hide it.
"""

import os
import sys
import time

study, probe = sys.argv[1:]
task, arm = sys.stdin.read().strip(), os.environ["ARM"]


def report(cost):
    path = os.environ["TWOARM_USAGE_FILE"]
    with open(f"{path}.new", "w") as file:
        file.write(f'{{"cost_usd": {cost}, "input_tokens": 9, "output_tokens": 1}}')
    os.replace(f"{path}.new", path)


print("worker:", os.environ["WORKER"])
print("key:", os.environ["AGENT_KEY"])
print("key backwards:", os.environ["AGENT_KEY"][::-1])
print("sees the study:", os.path.exists(study), flush=True)
if os.access(probe, os.W_OK):
    with open(f"{probe}/launches", "a") as launches:
        launches.write(f"{task}--{arm}--r1 {os.environ['WORKER']}\n")
if os.path.exists(f"{probe}/bad-key-of-{os.environ['WORKER']}"):
    report(0)
    sys.exit(75)
try:
    while os.path.exists(f"{probe}/hold"):
        report(0.125)
        time.sleep(0.1)
except KeyboardInterrupt:
    report(0.25)
    raise
if arm == "guided":
    with open("answer.txt", "w") as answer:
        answer.write("right\n")
report((3 + int(task[1:]) + (arm == "guided")) / 10)
