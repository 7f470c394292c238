"""Drives a headless Chromium, which has no network, through the DevTools protocol on a pair of pipes."""

import json
import subprocess

# Chromium reads commands from descriptor 3 and answers on 4.
LAUNCH = 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1'
ISOLATE = "bwrap --dev-bind / / --proc /proc --tmpfs /tmp --unshare-net --unshare-pid --die-with-parent"
FLAGS = "--headless --no-sandbox --disable-gpu --remote-debugging-pipe --window-size=1280,900"


class Browser:
    def __init__(self):
        self.process = subprocess.Popen(
            ["sh", "-c", LAUNCH, "sh", *ISOLATE.split(), "chromium", *FLAGS.split(), "about:blank"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, env={"PATH": "/usr/bin:/bin", "HOME": "/tmp"})
        self.unread, self.last_id, self.session = b"", 0, {}
        self.events = []
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in "Page", "Runtime", "Network", "Log":
            self.call(f"{domain}.enable")

    def close(self):
        self.process.kill()
        self.process.communicate()

    def receive(self):
        while b"\0" not in self.unread:
            more = self.process.stdout.read1()
            assert more, "Chromium has ended"
            self.unread += more
        text, self.unread = self.unread.split(b"\0", 1)
        message = json.loads(text)
        if "method" in message:
            self.events.append(message)
        return message

    def call(self, method, **parameters):
        self.last_id += 1
        request = {"id": self.last_id, "method": method, "params": parameters, **self.session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        self.process.stdin.flush()
        while (message := self.receive()).get("id") != self.last_id:
            assert message.get("method") != "Page.javascriptDialogOpening", message
        assert "result" in message, message
        return message["result"]

    def open(self, path):
        self.events.clear()
        self.call("Page.navigate", url=path.as_uri())
        while not self.seen("Page.loadEventFired"):
            assert self.receive().get("method") != "Page.javascriptDialogOpening"

    def seen(self, method):
        """The parameters of each such event since the page was opened."""
        return [event["params"] for event in self.events if event["method"] == method]

    def evaluate(self, expression):
        result = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in result, result
        return result["result"].get("value")
