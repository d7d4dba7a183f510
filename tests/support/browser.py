"""Chromium, driven over the pipe of its DevTools protocol, so that tests have a real mouse and share one process."""

import json
import os
import resource
import select
import shutil
import subprocess
from itertools import count

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--remote-debugging-pipe",
    *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
]
PATIENCE = 120  # seconds


def allow_address_space():
    """Chromium reserves far more than it uses, and so more than a soft limit that is meant for egglog."""
    hard = resource.getrlimit(resource.RLIMIT_AS)[1]
    resource.setrlimit(resource.RLIMIT_AS, (hard, hard))


class Browser:
    """One tab. An error in a page's script fails the next call."""

    def __init__(self, profile):
        self._process = subprocess.Popen(
            # Chromium reads commands from descriptor 3, and answers on 4.
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 <&- >&2', "sh", CHROMIUM, *FLAGS, f"--user-data-dir={profile}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            preexec_fn=allow_address_space,
        )
        self._numbers, self._unread, self._session = count(1), b"", {}
        tab = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", **tab, flatten=True)
        self.call("Page.enable")
        self.call("Runtime.enable")

    def close(self):
        self._process.communicate(timeout=PATIENCE)  # it ends with its pipe

    def call(self, method, **params):
        number = next(self._numbers)
        message = {"id": number, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(message).encode() + b"\0")
        answer = self._wait_for("id", number)
        assert "error" not in answer, answer
        return answer["result"]

    def _wait_for(self, key, value):
        while True:
            while b"\0" not in self._unread:
                assert select.select([self._process.stdout], [], [], PATIENCE)[0], "Chromium does not answer"
                piece = self._process.stdout.read(1 << 16)
                assert piece, "Chromium has ended; it cannot start under a hard `ulimit -v` (use -S)"
                self._unread += piece
            text, _, self._unread = self._unread.partition(b"\0")
            message = json.loads(text)
            assert message.get("method") != "Runtime.exceptionThrown", message
            if message.get(key) == value:
                return message

    def open(self, url, size=(1400, 850)):
        self.call(
            "Emulation.setDeviceMetricsOverride", width=size[0], height=size[1], deviceScaleFactor=1, mobile=False
        )
        # With a query of its own, a second visit to one file loads it again.
        address, mark, fragment = url.partition("#")
        self.call("Page.navigate", url=f"{address}?{next(self._numbers)}{mark}{fragment}")
        self._wait_for("method", "Page.loadEventFired")

    def run(self, script):
        """Gives the value of a script's last expression."""
        answer = self.call("Runtime.evaluate", expression=script, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def drag(self, *points):
        """Presses the mouse at the first point, moves it through the others, and lets go. At one point, it clicks."""
        moves = [("mouseMoved", point, 1) for point in points[1:]]
        events = [
            ("mouseMoved", points[0], 0),
            ("mousePressed", points[0], 1),
            *moves,
            ("mouseReleased", points[-1], 0),
        ]
        for place, (kind, (x, y), held) in enumerate(events):
            button = "left" if place else "none"
            self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button=button, buttons=held, clickCount=1)
