"""A provider on loopback, in the test's own process, whose answers each test gives byte for byte."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

from agents import model_server

KEY = "dummy-real-key-0123456789"
MODEL = "claude-sonnet-4-5"
TOKENS = (1000, 400, 2000, 50)
COST = 1000 * 3 + 400 * 3.75 + 2000 * 0.3 + 50 * 15
SHELL = {"tool": "bash", "input": {"command": "pytest"}}
# As a chunk: the connection is closed with the answer unfinished.
CUT = object()


def sse(events):
    return [f"data: {json.dumps(event)}\n\n".encode() for event in events]


def stream(chunks, **headers):
    """`chunks` may be endless, and one that is a function is called in its turn."""
    return 200, {"Content-Type": "text/event-stream", **headers}, chunks


def whole(document, status=200, **headers):
    return status, {"Content-Type": "application/json", **headers}, [json.dumps(document).encode()]


def failure(status, message="No"):
    return whole({"error": {"message": message}}, status)


def message_chunks(model=MODEL, tokens=TOKENS, step=SHELL):
    return sse(model_server.anthropic_events(1, model, step, tokens))


def message(**options):
    return stream(message_chunks(**options))


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        with self.server.lock:
            self.server.requests.append(SimpleNamespace(path=self.path, headers=headers, body=body))
            answers = self.server.answers
            answer = answers.pop(0) if len(answers) > 1 else answers[0]
        if callable(answer):
            answer = answer()
        self.close_connection = True
        if answer is CUT:
            return
        status, headers, chunks = answer
        with suppress(OSError):
            self.send_response(status)
            for name, value in (headers | {"Transfer-Encoding": "chunked", "Connection": "close"}).items():
                self.send_header(name, value)
            self.end_headers()
            for chunk in chunks:
                if chunk is CUT:
                    return
                chunk() if callable(chunk) else self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
            self.wfile.write(b"0\r\n\r\n")

    do_GET = do_POST

    def log_message(self, *_):
        pass


class Provider(ThreadingHTTPServer):
    """It gives its `answers` in order, and the last one ever after. What waits on `released` stalls until then."""

    request_queue_size = 128

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.socket = tls.wrap_socket(self.socket, server_side=True) if tls else self.socket
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.answers, self.requests = [message()], []
        self.lock, self.released = threading.Lock(), threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def stall(self):
        self.released.wait()
        return CUT

    def close(self):
        self.released.set()
        self.shutdown()
        self.server_close()
