"""Headless Chromium, to be run in a network namespace.

As a program it serves a folder on loopback, opens one page of it, and prints the page's DOM and every request as JSON.
"""

import functools
import http.server
import json
import os
import subprocess
import sys
import tempfile
import threading

FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync", *["--no-sandbox"] * (os.geteuid() == 0)),
]


def visit(chromium, folder, page):
    requests = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=folder))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        address = f"http://127.0.0.1:{server.server_port}/{page}"
        argv = [chromium, *FLAGS, f"--user-data-dir={profile}", "--dump-dom", address]
        dom = subprocess.run(argv, check=True, stdout=subprocess.PIPE, encoding="utf-8", timeout=200).stdout
    return {"dom": dom, "requests": requests}


if __name__ == "__main__":
    print(json.dumps(visit(*sys.argv[1:])))
