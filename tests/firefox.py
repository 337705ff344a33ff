"""The system's Firefox, driven by WebDriver BiDi, under a few of Playwright's names.

Playwright drives only its own build of Firefox.
"""

import base64
import json
import re
import subprocess
from contextlib import contextmanager
from itertools import count
from types import SimpleNamespace

from export_runners import package, program

_KEYS = {
    "Tab": "\ue004", "Enter": "\ue007", "End": "\ue010", "Home": "\ue011", "ArrowLeft": "\ue012",
    "ArrowUp": "\ue013", "ArrowRight": "\ue014", "ArrowDown": "\ue015",
}  # fmt: skip
# A new profile would otherwise call its makers.
_OFFLINE = 'user_pref("network.dns.disabled", true);\nuser_pref("network.proxy.type", 0);\n'


@contextmanager
def launched(profile):
    (profile / "user.js").write_text(_OFFLINE)
    options = ["--headless", "--no-remote", "--profile", profile, "--remote-debugging-port=0"]
    client, path = package("websockets.sync.client"), program("firefox-esr")
    streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen([path, *options], text=True, **streams) as process:
        try:
            address = next(m[0] for line in process.stderr if (m := re.search(r"ws://\S+", line)))
            with client.connect(f"{address}/session", max_size=None, proxy=None) as socket:
                yield Firefox(socket)
        finally:
            process.kill()


class Firefox:
    def __init__(self, socket):
        self.socket, self.ids, self.errors = socket, count(1), []
        self.send("session.new", capabilities={})
        self.send("session.subscribe", events=["log.entryAdded"])

    def send(self, method, **params):
        number = next(self.ids)
        self.socket.send(json.dumps({"id": number, "method": method, "params": params}))
        while (message := json.loads(self.socket.recv(180))).get("id") != number:
            self.errors.append(message["params"]["text"])
        assert message["type"] == "success", message
        return message["result"]

    def new_page(self, viewport):
        return Page(self, viewport)


class Page:
    def __init__(self, browser, viewport):
        self.browser = browser
        self.context = browser.send("browsingContext.create", type="tab")["context"]
        self._send("browsingContext.setViewport", viewport=viewport)
        self.keyboard = SimpleNamespace(press=self._press)
        self.mouse = SimpleNamespace(click=self._click)

    def _send(self, method, **params):
        return self.browser.send(method, context=self.context, **params)

    def goto(self, url):
        self._send("browsingContext.navigate", url=url, wait="complete")

    def go_back(self):
        self._send("browsingContext.traverseHistory", delta=-1)
        self.evaluate("""() => document.readyState === "complete" ||
            new Promise((done) => addEventListener("pageshow", () => done(true)))""")

    def close(self):
        self._send("browsingContext.close")

    def evaluate(self, function, argument=None):
        call = f"(async () => JSON.stringify(await ({function})({json.dumps(argument)}) ?? null))()"
        target = {"context": self.context}
        done = self.browser.send(
            "script.evaluate", expression=call, target=target, awaitPromise=True
        )
        assert done["type"] == "success", done
        return json.loads(done["result"]["value"])

    def screenshot(self):
        return base64.b64decode(self._send("browsingContext.captureScreenshot")["data"])

    def _act(self, kind, *actions):
        self._send("input.performActions", actions=[{"type": kind, "id": kind, "actions": actions}])

    def _press(self, key):
        self._act(
            "key", *({"type": own, "value": _KEYS.get(key, key)} for own in ("keyDown", "keyUp"))
        )

    def _click(self, x, y):
        presses = ({"type": own, "button": 0} for own in ("pointerDown", "pointerUp"))
        self._act("pointer", {"type": "pointerMove", "x": round(x), "y": round(y)}, *presses)
