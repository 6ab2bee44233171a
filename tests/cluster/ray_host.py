"""Keeps a Ray head and its workers for the tests. It is started inside a network namespace and a mount namespace.

Each line of standard input is a request, in JSON, and gets one line in answer. When the input ends, so does every
process that the cluster ever started, even if the tests were killed.

Workers come from Ray's own `cluster_utils`, since `ray start` adds none while Ray is held to loopback.
"""

import json
import os
import subprocess
import sys
import time

from ray.cluster_utils import Cluster

from twoarm.sandbox import host

# A dead node refuses connections, and so is missed within a second; a slow one still has Ray's usual time to answer.
QUICK_TO_NOTICE = {
    "health_check_initial_delay_ms": 0,
    "health_check_period_ms": 300,
    "health_check_failure_threshold": 3,
}
SMALL = {"object_store_memory": 100 << 20, "node_ip_address": "127.0.0.1"}


def serve(answers):
    cluster = Cluster(shutdown_at_exit=False)
    cluster.add_node(num_cpus=0, include_dashboard=False, _system_config=QUICK_TO_NOTICE, **SMALL)
    print(json.dumps(cluster.address), file=answers)
    for line in sys.stdin:
        match json.loads(line):
            case {"add": environment}:
                node = cluster.add_node(num_cpus=1, env_vars=environment, **SMALL)
                answer = [node.node_id, node.all_processes["raylet"][0].process.pid]
            case {"await_death": answer}:
                while any(node["Alive"] and node["NodeID"] == answer for node in cluster.global_state.node_table()):
                    time.sleep(0.05)
        print(json.dumps(answer), file=answers)


def main(hidden):
    subprocess.run(["mount", "-t", "tmpfs", "nothing", hidden], check=True)
    host.adopt_orphans()
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    try:
        serve(answers)
    finally:
        host.kill_children()


if __name__ == "__main__":
    main(sys.argv[1])
