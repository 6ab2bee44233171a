"""A scripted model on loopback that speaks Anthropic's Messages, OpenAI's Responses and Chat Completions, and Gemini.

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
import re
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


def chat_events(number, model, step, tokens):
    fresh, written, read, output = tokens
    message, head = {"role": "assistant", "content": step.get("say", "Working.")}, {"id": f"c{number}", "model": model}
    if "tool" in step:
        function = {"name": step["tool"], "arguments": json.dumps(step["input"])}
        message["tool_calls"] = [{"index": 0, "id": f"call_{number}", "type": "function", "function": function}]
    usage = {"prompt_tokens": fresh + written + read, "completion_tokens": output, "total_tokens": sum(tokens)}
    usage["prompt_tokens_details"] = {"cached_tokens": read, "cache_write_tokens": written}
    yield head | {"choices": [{"index": 0, "delta": message}]}
    yield head | {"choices": [{"index": 0, "delta": {}, "finish_reason": "tool_calls" if "tool" in step else "stop"}]}
    yield head | {"choices": [], "usage": usage}


def whole_chat(events):
    first, finish, usage = events
    return usage | {"choices": [finish["choices"][0] | {"message": first["choices"][0]["delta"]}]}


def gemini_events(number, model, step, tokens):
    fresh, written, read, output = tokens
    parts = [{"text": step.get("say", "Working.")}]
    if "tool" in step:
        parts.append({"functionCall": {"name": step["tool"], "args": step["input"]}})
    usage = {"promptTokenCount": fresh + written + read, "cachedContentTokenCount": read}
    usage |= {"candidatesTokenCount": output - output // 2, "thoughtsTokenCount": output // 2}
    yield {
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": step.get("stop", "STOP")}],
        "usageMetadata": usage | {"totalTokenCount": sum(tokens)},
        "modelVersion": model,
        "responseId": f"resp_{number}",
    }


def as_tool_call(step, text):
    """Each program has its own name for the shell."""
    if "shell" not in step:
        return step
    if "exec_command" in text:
        return step | {"tool": "exec_command", "input": {"cmd": step["shell"], "login": False}}
    tool = next((name for name in ("run_shell_command", "bash") if re.search(f'"name": ?"{name}"', text)), "Bash")
    return step | {"tool": tool, "input": {"command": step["shell"], "description": "Work"}}


def tool_calls_made(request):
    if "contents" in request:
        return sum("functionCall" in part for content in request["contents"] for part in content["parts"])
    if "messages" not in request:
        return sum(item.get("type") == "function_call" for item in request["input"])
    if results := sum(message["role"] == "tool" for message in request["messages"]):
        return results
    contents = [message["content"] for message in request["messages"] if isinstance(message["content"], list)]
    return sum(block["type"] == "tool_use" for content in contents for block in content)


class Model(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.send_error(426)  # Codex then gives up WebSockets at once.

    def do_CONNECT(self):
        self.send_error(403)  # As a proxy, it refuses every host.

    def do_POST(self):
        text = self.rfile.read(int(self.headers["Content-Length"])).decode()
        anthropic = self.path.partition("?")[0].endswith("/messages")
        gemini = re.search(r"/models/(.+):(streamG|g)enerateContent", self.path)
        chat = self.path.endswith("/chat/completions")
        if not (anthropic or gemini or chat or self.path.endswith("/responses")):
            return self.send_error(404)
        request, number = json.loads(text), next(self.server.numbers)
        asked = gemini[1] if gemini else request["model"]
        rules = (rule for rule in self.server.script if all(wanted in text for wanted in rule.get("when", [])))
        step = [*next(rules, {"steps": []})["steps"][tool_calls_made(request) :], DONE][0]
        while "then" in step and step.setdefault("taken by", number) != number:
            step = step["then"]
        step = as_tool_call(step, text)
        answered = not step.keys() & {"status", "failed", "hang", "cut"}
        # No two requests cost the same, so a cost that is counted twice or for the wrong session shows.
        tokens = step.get("tokens", [1000 + 7 * number, 400 if anthropic else 0, 2000, 50 + number])
        self.server.note(
            session=self.headers["X-Claude-Code-Session-Id"] or self.headers["Session-Id"],
            model=asked,
            tokens=tokens if answered else None,
            headers={name.lower(): value for name, value in self.headers.items()},
            text=text,
        )
        if "hang" in step:
            threading.Event().wait()
        if "status" in step:
            error = step.get("error", {"type": "error", "message": "Scripted failure"})
            body = {"error": {"code": step["status"], **error}} if gemini else {"type": "error", "error": error}
            return self.answer(step["status"], "application/json", json.dumps(body), step.get("headers", {}))
        if "failed" not in step:
            speak = anthropic_events if anthropic else gemini_events if gemini else openai_events
            speak = chat_events if chat else speak
            events = list(speak(number, step.get("model", asked), DONE if "cut" in step else step, tokens))
            events = events[:1] if "cut" in step else events
        elif anthropic:
            events = [{"type": "error", "error": step["failed"]}]
        else:
            events = [{"type": "response.failed", "response": {"id": f"resp_{number}", "error": step["failed"]}}]
        if gemini and gemini[2] == "g":
            return self.answer(200, "application/json", json.dumps(events[0]), {})
        if chat and not request.get("stream"):
            return self.answer(200, "application/json", json.dumps(whole_chat(events)), {})
        if chat and not request.get("stream_options", {}).get("include_usage"):
            events = events[:2]
        names = ["" if gemini or chat else f"event: {event['type']}\n" for event in events]
        stream = "".join(f"{name}data: {json.dumps(event)}\n\n" for name, event in zip(names, events, strict=True))
        return self.answer(200, "text/event-stream", stream + "data: [DONE]\n\n" * chat, step.get("headers", {}))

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
