"""`python servers.py LOG PROGRAM...` serves three ports of loopback while PROGRAM runs, and logs each request."""

import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PROVIDER, OTHER, LISTED = 8400, 8401, 8402


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        with open(sys.argv[1], "a") as log:
            print(self.server.server_port, self.path, file=log)
        self.send_response(200)
        self.send_header("Content-Length", "3")
        self.end_headers()
        self.wfile.write(b"ok\n")

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    for port in (PROVIDER, OTHER, LISTED):
        threading.Thread(target=ThreadingHTTPServer(("0.0.0.0", port), Handler).serve_forever, daemon=True).start()
    sys.exit(subprocess.run(sys.argv[2:]).returncode)
