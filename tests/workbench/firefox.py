"""A minimal client of Firefox's Marionette protocol. Playwright drives only its own build of Firefox."""

import json
import os
import shutil
import socket
import subprocess
from contextlib import contextmanager

from server.harness import wait_until

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
_ELEMENT_KEY = "element-6066-11e4-a52e-4f735466cecf"


class Firefox:
    def __init__(self, stream):
        self._stream = stream
        self._receive()
        self.send("NewSession", timeouts={"implicit": 60_000})

    def _receive(self):
        return json.loads(self._stream.read(int(b"".join(iter(lambda: self._stream.read(1) or b":", b":")))))

    def send(self, command, **parameters):
        message = json.dumps([0, 1, f"WebDriver:{command}", parameters]).encode()
        self._stream.write(b"%d:%s" % (len(message), message))
        self._stream.flush()
        _type, _id, error, result = self._receive()
        assert not error, error
        return result and result.get("value")

    def find(self, selector):
        """Wait for an element, and return its id."""
        return self.send("FindElement", using="css selector", value=selector)[_ELEMENT_KEY]

    def click(self, selector):
        self.send("ElementClick", id=self.find(selector))

    def type(self, selector, text):
        self.send("ElementSendKeys", id=self.find(selector), text=text)

    def evaluate(self, expression):
        return self.send("ExecuteScript", script=f"return {expression}", args=[])


@contextmanager
def run_firefox(directory):
    """Run with a new profile in `directory`, which also receives the downloads."""
    preferences = {
        "marionette.port": 0,
        "browser.download.folderList": 2,
        "browser.download.dir": str(directory),
        "browser.download.alwaysOpenPanel": False,
        "network.dns.disabled": True,  # Keeps Firefox's own background requests off the network.
        "network.proxy.type": 0,
    }
    directory.mkdir()
    (directory / "user.js").write_text(
        "".join(f'user_pref("{key}", {json.dumps(value)});\n' for key, value in preferences.items())
    )
    command = [FIREFOX, "--headless", "--marionette", "--no-remote", "--profile", directory]
    environment, port_file = os.environ | {"HOME": str(directory)}, directory / "MarionetteActivePort"
    with subprocess.Popen(
        command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        try:
            port = int(wait_until(lambda: port_file.exists() and port_file.read_text()))
            with (
                socket.create_connection(("127.0.0.1", port), 120) as connection,
                connection.makefile("rwb") as stream,
            ):
                yield Firefox(stream)
        finally:
            process.kill()
