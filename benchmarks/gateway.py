"""What the gateway adds: 32 sessions that stream at once from one server, with it and without it, in turns.

Each request has 200 KB, and each answer 50 chunks over one second. Each session times its own requests.
"""

import asyncio
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measuring import print_table, require, tell, twoarm

SESSIONS, REQUESTS, CHUNKS, ROUNDS = 32, 10, 50, 3
AGENT = f"""
import http.client, json, os, sys, time
url = os.environ["ANTHROPIC_BASE_URL"]
connection, times = http.client.HTTPConnection(url.removeprefix("http://")), []
body = json.dumps({{"model": "claude-haiku-4-5", "messages": [{{"role": "user", "content": "word " * 200}}] * 200}})
def ask(path):
    connection.request("POST", path, body.encode(), {{"x-api-key": os.environ["ANTHROPIC_API_KEY"]}})
    return connection.getresponse()
ask("/v1/messages/count_tokens").read()
for _ in range({REQUESTS}):
    start = time.monotonic()
    lags = [time.monotonic() - float(line[7:]) for line in ask("/v1/messages") if line.startswith(b": sent ")]
    times.append((time.monotonic() - start, sorted(lags)[len(lags) // 2]))
ask("/v1/messages/count_tokens").read()
print(json.dumps(times))
open(os.environ["TWOARM_USAGE_FILE"], "w").write('{{"cost_usd": 0}}')
"""


async def serve():
    """A count of tokens waits for all the sessions, so that none starts or ends while another is timed."""
    everyone = asyncio.Barrier(SESSIONS)

    async def answer(reader, writer):
        def send(event):
            text = f": sent {time.monotonic()}\ndata: {json.dumps(event)}\n\n".encode()
            writer.write(b"%x\r\n%b\r\n" % (len(text), text))

        while head := await reader.readline():
            headers = (await reader.readuntil(b"\r\n\r\n")).lower()
            await reader.readexactly(int(headers.partition(b"content-length:")[2].split()[0]))
            start = time.monotonic()
            writer.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n")
            if b"count_tokens" in head:
                await asyncio.sleep(await everyone.wait() / SESSIONS)
            else:
                send({"type": "message_start", "message": {"usage": {"input_tokens": 50_000, "output_tokens": 1}}})
                for number in range(1, CHUNKS + 1):
                    await asyncio.sleep(start + number / CHUNKS - time.monotonic())
                    send({"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "word"}})
                send({"type": "message_delta", "usage": {"output_tokens": CHUNKS}})
            writer.write(b"0\r\n\r\n")

    server = await asyncio.start_server(answer, "127.0.0.1", 0)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


def one_run(gateway):
    """Milliseconds for an answer and for a chunk, the run's processor time, and its memory."""
    suite = {"schema": "economics-suite/v1", "id": "main", "version": 1, "kind": "live", "harness": "command"}
    suite |= {"command": [sys.executable, "-IS", "../agent.py"], "control": "a", "treatment": "b", "tasks": ["one"]}
    suite |= {"identical_arms": True, "repetitions": SESSIONS // 2, "max_budget_usd_per_session": 5}
    suite |= {"gateway": "anthropic"} if gateway else {"pass_env": ["ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY"]}
    task = {"schema": "economics-task/v1", "id": "one", "fixture": "fixture", "acceptance": "hidden", "verify": "true"}
    methodology = {"schema": "economics-methodology/v1", "version": 1, "variants": [{"id": "a"}, {"id": "b"}]}
    files = {"agent.py": AGENT, "fixture/a": "", "hidden/b": "", "suites/main.yaml": json.dumps(suite)}
    files["tasks/one/task.yaml"] = json.dumps(task | {"sessions": [{"text": "Ask."}]})
    files["methodology.yaml"] = json.dumps(methodology | {"success": [{"id": "sessions_completed"}]})
    with tempfile.TemporaryDirectory() as study:
        for name, text in files.items():
            Path(study, name).parent.mkdir(parents=True, exist_ok=True)
            Path(study, name).write_text(text)
        usage, summary = twoarm(study, "run", "main", "--jobs", str(SESSIONS))
        times = [each for log in Path(study).rglob("session-1.log") for each in json.loads(log.read_text())]
    require(len(times) == SESSIONS * REQUESTS, "a session failed")
    require(summary["spend"]["charged_usd"] == gateway * len(times) * (50_000 + 5 * CHUNKS) / 1e6, "the cost is wrong")
    answers, lags = ([1000 * each for each in column] for column in zip(*times, strict=True))
    return statistics.median(answers), statistics.quantiles(answers, n=20)[-1], statistics.median(lags), *usage[1:]


def main():
    with subprocess.Popen([sys.executable, __file__, "serve"], stdout=subprocess.PIPE, text=True) as server:
        try:
            url = f"http://127.0.0.1:{int(server.stdout.readline())}"
            os.environ.update(ANTHROPIC_BASE_URL=url, ANTHROPIC_API_KEY="dummy-key")
            runs = {False: [], True: []}
            for gateway in [False, True] * ROUNDS:
                runs[gateway].append(one_run(gateway))
                tell(f"{'gateway' if gateway else 'direct'}: {[round(each, 2) for each in runs[gateway][-1]]}")
        finally:
            server.terminate()
    direct, metered = (list(map(statistics.median, zip(*runs[each], strict=True))) for each in (False, True))
    rows = {"direct": direct, "gateway": metered, "added": [b - a for a, b in zip(direct, metered, strict=True)]}
    print_table(
        f"{SESSIONS} sessions at once under bubblewrap, {REQUESTS} requests each; medians of {ROUNDS} runs",
        ["", "answer, ms", "95th percentile, ms", "a chunk's delay, ms", "processor, s", "memory, MB"],
        [[name, *(f"{each:,.1f}" for each in row)] for name, row in rows.items()],
    )


if __name__ == "__main__":
    asyncio.run(serve()) if sys.argv[1:] == ["serve"] else main()
