"""`python serve.py SERVER MODEL LOG PROGRAM...` runs llama-server, which writes LOG, while PROGRAM runs."""

import subprocess
import sys
import time
import urllib.request

server, model, log, *program = sys.argv[1:]
argv = [server, "-m", model, "--jinja", "--port", "8080", "--api-key", "dummy-llama-key", "--threads", "1"]
with open(log, "a") as output, subprocess.Popen([*argv, "--parallel", "1"], stdout=output, stderr=output) as running:
    try:
        while running.poll() is None:
            try:
                urllib.request.urlopen("http://127.0.0.1:8080/health")
                break
            except OSError:
                time.sleep(0.1)
        code = subprocess.run(program).returncode
    finally:
        running.terminate()
sys.exit(code)
