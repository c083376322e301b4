"""Headless Chromium and Firefox, kept off the network."""

import json
import re
import shutil
import subprocess
from contextlib import contextmanager

CHROMIUM = shutil.which("chromium")
FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
_QUIET = "gpu", "quic", "background-networking", "component-update", "sync"


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        flags = [f"--disable-{feature}" for feature in _QUIET]
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=flags)


def wait_until_drawn(page):
    page.wait_for_selector("#layer[aria-busy=false]")


class Firefox:
    """One tab, driven over WebDriver BiDi: Playwright drives only its own build of Firefox."""

    def __init__(self, socket):
        self._socket, self.errors = socket, []
        self.send("session.new", capabilities={})
        self.send("session.subscribe", events=["log.entryAdded"])
        self.tab = self.send("browsingContext.create", type="tab")["context"]

    def send(self, method, **parameters):
        self._socket.send(json.dumps({"id": 1, "method": method, "params": parameters}))
        while (reply := json.loads(self._socket.recv(120)))["type"] == "event":
            self.errors.append(reply["params"]["text"])
        assert reply["type"] == "success", reply
        return reply["result"]

    def open(self, address, width, height):
        viewport = {"width": width, "height": height}
        self.send("browsingContext.setViewport", context=self.tab, viewport=viewport)
        self.send("browsingContext.navigate", context=self.tab, url=address, wait="complete")
        self.wait_for("performance.getEntriesByName('drawn').length")

    def evaluate(self, expression):
        expression = f"(async () => JSON.stringify((await ({expression})) ?? null))()"
        target = {"context": self.tab}
        reply = self.send(
            "script.evaluate", expression=expression, target=target, awaitPromise=True
        )
        return json.loads(reply["result"]["value"])

    def wait_for(self, condition):
        poll = f"const poll = () => ({condition}) ? done(true) : setTimeout(poll, 20); poll();"
        self.evaluate(f"new Promise((done) => {{ {poll} }})")


@contextmanager
def firefox(profile):
    from websockets.sync.client import connect

    (profile / "user.js").write_text('user_pref("network.dns.disabled", true);\n')
    command = [FIREFOX, "--headless", "--profile", profile, "--remote-debugging-port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = next(filter(None, (re.search(r"ws://\S+", x) for x in process.stderr)))[0]
            with connect(f"{address}/session", max_size=None, proxy=None) as socket:
                yield Firefox(socket)
        finally:
            process.terminate()
