"""Starts `gannet serve` on a free port of the loopback, for a test."""

import http.client
import json
import re
import subprocess
import time
from typing import Any

from tests.app.parrot import CHATML, parrot
from tests.app.program import ProgramTest

CHAT = "/v1/chat/completions"
HELLO = [{"role": "user", "content": "Hello"}]
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOOLS = [{"type": "function", "function": {"name": "weather", "parameters": SCHEMA}}]
# The replies of two parrots, in pieces.
THINKS = ("<think>", "Hm.", "</think>", "Good ", "daé", "y")
CALLS = (
    *("<think>", "Hm.", "</think>", "Asking.\n", "control:<tool_call>"),
    *('\n{"name": "weather", ', '"arguments": {"city": ', '"Oslo"}}\n', "control:</tool_call>"),
)


class ServerTest(ProgramTest):
    server: subprocess.Popen[bytes]
    port: int

    def parrot(self, *pieces: str) -> list[str]:
        """Flags for a model with this reply."""
        template = "{{ tools | tojson if tools }}" + CHATML
        return ["-m", self.write("parrot.gguf", parrot(*pieces, template=template))]

    def serve(self, *flags: str) -> str:
        """Returns the server's URL."""
        self.server = self.start("serve", "--port", "0", *flags)
        assert self.server.stderr
        said = ""
        while not (found := re.search(r" at http://\S+:(\d+)", said)):
            line = self.server.stderr.readline().decode()
            self.assertTrue(line, said)
            said += line
        self.port = int(found[1])
        return f"http://127.0.0.1:{self.port}"

    def send(self, path: str, body: Any = None, **headers: str) -> http.client.HTTPConnection:
        """A body that is not bytes is sent as JSON."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        self.addCleanup(connection.close)
        content = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        method = "GET" if body is None else "POST"
        connection.request(method, path, content, {"Content-Type": "application/json"} | named)
        return connection

    def ask(self, path: str, body: Any = None, status: int = 200, **headers: str) -> Any:
        response = self.send(path, body, **headers).getresponse()
        text = response.read()
        self.assertEqual(response.status, status, text)
        return json.loads(text)

    def metric(self, name: str) -> int:
        lines = self.send("/metrics").getresponse().read().decode().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith(f"gannet_{name} "))

    def await_running(self, count: int) -> None:
        deadline = time.monotonic() + 30
        while self.metric("requests_running") != count:
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.02)
