"""Drives headless Chromium as a person would, by the DevTools protocol over pipes, in a network namespace."""

import base64
import itertools
import json
import os
import select
import shutil
import subprocess
import tempfile
from contextlib import contextmanager

from report.browser import FLAGS
from support import netns

WHY_NOT = netns.unavailable() or ("" if shutil.which("chromium") else "needs a browser: chromium is not on PATH")
_FRAME = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"


class Browser:
    """`events` has all that the page has told of since it was opened: its requests and its exceptions among them."""

    def __init__(self, process):
        self._process, self._ids, self._unread, self._session = process, itertools.count(1), b"", {}
        self.events = []
        target = self.call("Target.createTarget", url="about:blank")["targetId"]
        self._session = self.call("Target.attachToTarget", targetId=target, flatten=True)
        for domain in ("Page", "Runtime", "Network"):
            self.call(f"{domain}.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)
        self.screen()

    def call(self, method, **params):
        request = {"id": next(self._ids), "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        while (message := self._next()).get("id") != request["id"]:
            self.events.append(message)
        assert "error" not in message, message
        return message["result"]

    def _next(self):
        while b"\0" not in self._unread:
            assert select.select([self._process.stdout], [], [], 200)[0], "the browser does not answer"
            chunk = os.read(self._process.stdout.fileno(), 1 << 20)
            assert chunk, "the browser has ended"
            self._unread += chunk
        message, _, self._unread = self._unread.partition(b"\0")
        return json.loads(message)

    def told(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def screen(self, width=1280, height=800, scheme="light"):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)
        self.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])

    def open(self, path, fragment=""):
        """Returns once the page has loaded and been drawn."""
        for url in ("about:blank", f"{path.as_uri()}{fragment}"):
            self.events.clear()
            self.call("Page.navigate", url=url)
            while not self.told("Page.loadEventFired"):
                self.events.append(self._next())
        self.value(_FRAME)
        return self

    def value(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def each(self, selector, member="innerText"):
        """Of the elements that are drawn."""
        found = f"[...document.querySelectorAll({json.dumps(selector)})].filter((each) => each.checkVisibility())"
        return self.value(f"{found}.map((each) => each.{member})")

    def click(self, selector):
        element = f"document.querySelector({json.dumps(selector)})"
        self.value(f"{element}.scrollIntoView({{block: 'nearest'}})")
        box = self.value(f"{element}.getClientRects()[0].toJSON()")
        place = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **place)
        self.value(_FRAME)

    def press(self, *keys):
        for key in keys:
            code = {"Enter": 13, "Escape": 27, "ArrowDown": 40}.get(key, 0)
            text = "\r" if key == "Enter" else "" if code else key
            self.call("Input.dispatchKeyEvent", type="keyDown", key=key, text=text, windowsVirtualKeyCode=code)
            self.call("Input.dispatchKeyEvent", type="keyUp", key=key, windowsVirtualKeyCode=code)
            self.value(_FRAME)

    def screenshot(self, path):
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))


@contextmanager
def chromium():
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        argv = [shutil.which("chromium"), *FLAGS, "--remote-debugging-pipe", f"--user-data-dir={home}/profile"]
        # Chromium speaks the protocol on descriptors 3 and 4.
        piped = ["/bin/sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", *argv]
        isolated = netns.isolated(piped, {"HOME": home, "PATH": "/usr/bin:/bin"})
        with subprocess.Popen(isolated, env={}, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
            try:
                yield Browser(process)
            finally:
                # It ends, with its children, when its pipe closes.
                process.stdin.close()
                try:
                    process.wait(30)
                finally:
                    process.kill()
