"""A scripted model on loopback that speaks Anthropic's Messages API and OpenAI's Responses API.

    python model_server.py SCRIPT LOG PROGRAM...

serves on PORT while PROGRAM runs, writes a line to LOG for each request, and exits as PROGRAM did.

A script is a list of rules, `{"when": [texts], "steps": [steps]}`. The first rule whose texts are all in a request
answers it, with the step that follows the tool calls that the conversation already holds. Past the last step, or with
no rule, the model says that it is done. A step is one of

    {"shell": command}                  {"tool": name, "input": {...}}        {"say": text}
    {"status": 429, "error": {...}}     {"failed": {...}}, an error inside a stream that began well
    {"hang": true}                      {"cut": true}, a stream that ends after its first event

and may set `tokens` (fresh input, cache writes, cache reads, output), the `model` that answers, response `headers`,
Anthropic's `stop` reason and, for a tool, `namespace`. A step with `then` is taken once, and then gives way to it.
"""

import itertools
import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

PORT = 8400  # Each test has a network namespace to itself, so every port is free.
DONE = {"say": "Done."}


def anthropic_events(number, model, step, tokens):
    fresh, written, read, output = tokens
    usage = {"input_tokens": fresh, "cache_creation_input_tokens": written, "cache_read_input_tokens": read}
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": model, "content": []}
    if "shell" in step:
        step = {"tool": "Bash", "input": {"command": step["shell"]}}
    blocks = [({"type": "text", "text": ""}, {"type": "text_delta", "text": step.get("say", "Working.")})]
    if "tool" in step:
        call = {"type": "tool_use", "id": f"toolu_{number}", "name": step["tool"], "input": {}}
        blocks.append((call, {"type": "input_json_delta", "partial_json": json.dumps(step["input"])}))
    yield {"type": "message_start", "message": {**message, "usage": {**usage, "output_tokens": 1}}}
    for index, (block, delta) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    stop = {"stop_reason": step.get("stop", "tool_use" if "tool" in step else "end_turn")}
    yield {"type": "message_delta", "delta": stop, "usage": {"output_tokens": output}}
    yield {"type": "message_stop"}


def openai_events(number, model, step, tokens):
    fresh, written, read, output = tokens
    if "shell" in step:
        step = {"tool": "exec_command", "input": {"cmd": step["shell"], "login": False}}
    if "tool" in step:
        item = {"type": "function_call", "call_id": f"call_{number}", "name": step["tool"]}
        item |= {"arguments": json.dumps(step["input"]), "namespace": step.get("namespace")}
    else:
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": step["say"]}]}
    usage = {
        "input_tokens": fresh + written + read,
        "input_tokens_details": {"cached_tokens": read, "cache_write_tokens": written},
        "output_tokens": output,
        "output_tokens_details": {"reasoning_tokens": output // 2},
        "total_tokens": sum(tokens),
    }
    response = {"id": f"resp_{number}", "model": model}
    yield {"type": "response.created", "response": response}
    yield {"type": "response.output_item.done", "output_index": 0, "item": {"id": f"item_{number}", **item}}
    yield {"type": "response.completed", "response": {**response, "usage": usage}}


def tool_calls_made(request):
    if "messages" not in request:
        return sum(item.get("type") == "function_call" for item in request["input"])
    contents = [message["content"] for message in request["messages"] if isinstance(message["content"], list)]
    return sum(block["type"] == "tool_use" for content in contents for block in content)


class Model(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.send_error(426)  # Codex then gives up WebSockets at once.

    def do_POST(self):
        text = self.rfile.read(int(self.headers["Content-Length"])).decode()
        anthropic = self.path.partition("?")[0].endswith("/messages")
        if not anthropic and not self.path.endswith("/responses"):
            return self.send_error(404)
        request, number = json.loads(text), next(self.server.numbers)
        rules = (rule for rule in self.server.script if all(wanted in text for wanted in rule.get("when", [])))
        step = [*next(rules, {"steps": []})["steps"][tool_calls_made(request) :], DONE][0]
        while "then" in step and step.setdefault("taken by", number) != number:
            step = step["then"]
        answered = not step.keys() & {"status", "failed", "hang", "cut"}
        # No two requests cost the same, so a cost that is counted twice or for the wrong session shows.
        tokens = step.get("tokens", [1000 + 7 * number, 400 if anthropic else 0, 2000, 50 + number])
        self.server.note(
            session=self.headers["X-Claude-Code-Session-Id"] or self.headers["Session-Id"],
            model=request["model"],
            tokens=tokens if answered else None,
            headers={name.lower(): value for name, value in self.headers.items()},
            text=text,
        )
        if "hang" in step:
            threading.Event().wait()
        if "status" in step:
            error = {"type": "error", "error": step.get("error", {"type": "error", "message": "Scripted failure"})}
            return self.answer(step["status"], "application/json", json.dumps(error), step.get("headers", {}))
        if "failed" not in step:
            model = step.get("model", request["model"])
            events = list(
                (anthropic_events if anthropic else openai_events)(
                    number, model, DONE if "cut" in step else step, tokens
                )
            )
            events = events[:1] if "cut" in step else events
        elif anthropic:
            events = [{"type": "error", "error": step["failed"]}]
        else:
            events = [{"type": "response.failed", "response": {"id": f"resp_{number}", "error": step["failed"]}}]
        stream = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
        return self.answer(200, "text/event-stream", stream, step.get("headers", {}))

    def answer(self, status, content_type, body, headers):
        self.send_response(status)
        for name, value in {"Content-Type": content_type, "Content-Length": len(body.encode()), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    def __init__(self, script, log):
        super().__init__(("127.0.0.1", PORT), Model)
        self.script, self.log, self.numbers, self.lock = script, log, itertools.count(1), threading.Lock()

    def note(self, **request):
        with self.lock, self.log.open("a") as log:
            print(json.dumps(request), file=log)


if __name__ == "__main__":
    server = Server(json.loads(Path(sys.argv[1]).read_text()), Path(sys.argv[2]))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    sys.exit(subprocess.run(sys.argv[3:]).returncode)
