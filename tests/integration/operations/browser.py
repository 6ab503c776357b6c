"""Headless Chromium, driven through WebDriver."""

import base64
import http.client
import json
import os
import re
import shutil
from pathlib import Path

KEYS = {
    "Tab": "\ue004",
    "Space": "\ue00d",
    "End": "\ue010",
    "Home": "\ue011",
    "Left": "\ue012",
    "Right": "\ue014",
    "Down": "\ue015",
}

# The browser must connect only to the nodes.
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-dev-shm-usage",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.*",
    *(["--no-sandbox"] if os.geteuid() == 0 else []),
]


class Browser:
    def __init__(self, fixture):
        log = fixture.directory / "chromedriver.log"
        with log.open("w") as output:
            fixture.spawn("chromedriver", "--port=0", stdout=output, stderr=output)
        port_match = fixture.wait_until(
            lambda: re.search(r"fully on port (\d+)", log.read_text())
        )
        self.driver = f"127.0.0.1:{port_match[1]}"
        self.path = "/session"
        flags = [*FLAGS, f"--user-data-dir={fixture.directory}/profile"]
        capabilities = {
            "goog:chromeOptions": {"binary": shutil.which("chromium"), "args": flags},
            "goog:loggingPrefs": {"browser": "SEVERE"},
        }
        session = self.send_command("", capabilities={"alwaysMatch": capabilities})
        self.path += f"/{session['sessionId']}"
        fixture.addCleanup(self.send_command, "", "DELETE")
        self.resize(1280, 800)

    def send_command(self, path, method="POST", **body):
        connection = http.client.HTTPConnection(self.driver, timeout=120)
        try:
            connection.request(method, self.path + path, json.dumps(body))
            response = connection.getresponse()
            value = json.load(response)["value"]
        finally:
            connection.close()
        if response.status != 200:
            raise RuntimeError(value["message"])
        return value

    def emulate(self, command, **settings):
        self.send_command(
            "/goog/cdp/execute", cmd=f"Emulation.{command}", params=settings
        )

    def resize(self, width, height):
        size = {"width": width, "height": height, "deviceScaleFactor": 1}
        self.emulate("setDeviceMetricsOverride", mobile=False, **size)

    def set_color_scheme(self, scheme):
        feature = {"name": "prefers-color-scheme", "value": scheme}
        self.emulate("setEmulatedMedia", features=[feature])

    def evaluate(self, expression):
        return self.send_command(
            "/execute/sync", script=f"return {expression}", args=[]
        )

    def get_texts(self, selector):
        query = f"document.querySelectorAll({json.dumps(selector)})"
        return self.evaluate(f"[...{query}].map((element) => element.textContent)")

    def get_text(self, selector):
        return "\n".join(self.get_texts(selector))

    def click(self, selector):
        query = f"document.querySelector({json.dumps(selector)})"
        box = self.evaluate(f"{query}.getBoundingClientRect()")
        position = {"x": int(box["x"]) + 5, "y": int(box["y"] + box["height"] / 2)}
        actions = [{"type": kind, "button": 0} for kind in ["pointerDown", "pointerUp"]]
        actions.insert(0, {"type": "pointerMove", **position})
        self.send_command(
            "/actions", actions=[{"type": "pointer", "id": "p", "actions": actions}]
        )

    def press_keys(self, *keys):
        actions = [
            {"type": kind, "value": KEYS.get(key, key)}
            for key in keys
            for kind in ["keyDown", "keyUp"]
        ]
        self.send_command(
            "/actions", actions=[{"type": "key", "id": "k", "actions": actions}]
        )

    def get_errors(self):
        return [
            entry["message"] for entry in self.send_command("/se/log", type="browser")
        ]

    def save_screenshot(self, name):
        """Saves a screenshot, if SWACTOR_SCREENSHOTS names a directory."""
        if directory := os.environ.get("SWACTOR_SCREENSHOTS"):
            image = base64.b64decode(self.send_command("/screenshot", "GET"))
            Path(directory, f"{name}.png").write_bytes(image)
