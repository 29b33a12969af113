"""Long runs take no more memory than short ones, but for their KV cache."""

import contextlib
import json
import os
import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from tests.app.program import ProgramTest, model
from tests.app.server import CHAT, TOOLS, ServerTest

# Of hybrid.gguf: one attention layer's keys and values, two heads of 32, in f16. The cache doubles,
# and the old one lives until it is copied.
CACHE_BYTES_PER_TOKEN = 2 * 2 * 32 * 2
GROWTH_FACTOR = 2
SLACK_BYTES = 4 << 20


class OnTheCpu(ProgramTest):
    device = "CPU"

    def measure(self, *arguments: str, stdin: bytes = b"") -> tuple[str, int]:
        """Returns stdout, and the most bytes that were ever resident."""
        with (
            (self.folder / self.write("in", stdin)).open("rb") as source,
            (self.folder / "out").open("wb") as out,
        ):
            flags = ["-m", model("hybrid"), "-dev", self.device, "-c", "32800", "--ignore-eos"]
            process = self.start(*arguments, *flags, stdin=source, stdout=out, stderr=None)
            _, status, usage = os.wait4(process.pid, 0)
        self.assertEqual(status, 0)
        return (self.folder / "out").read_text(errors="replace"), usage.ru_maxrss << 10

    def assert_only_the_cache_grew(self, short: int, long: int, tokens: int) -> None:
        print(f"{self.id()}: {short >> 10} KiB, then {long >> 10} KiB")
        cache = GROWTH_FACTOR * CACHE_BYTES_PER_TOKEN * tokens
        self.assertLessEqual(long - short, cache + SLACK_BYTES)

    def test_a_generation_of_32768_tokens(self) -> None:
        def peak(tokens: int) -> int:
            out, most = self.measure("run", "--json", "-p", "Go", "-n", str(tokens))
            self.assertEqual(json.loads(out)["generated_tokens"], tokens)
            return most

        peak(4096)  # Compiling kernels takes memory, once. A long cache has kernels of its own.
        self.assert_only_the_cache_grew(peak(300), peak(32768), 32768)

    def test_a_chat_of_200_turns(self) -> None:
        def peak(turns: int) -> int:
            lines = "".join(f"Turn {turn}{'.' * (turn % 7)}\n" for turn in range(turns))
            _, most = self.measure("chat", "-n", "8", stdin=f"{lines}/save chat.json\n".encode())
            self.assertEqual(len(self.saved_messages("chat.json", "assistant")), turns)
            return most

        peak(20)
        self.assert_only_the_cache_grew(peak(20), peak(200), 16384)


class OnVulkan(OnTheCpu):
    device = "Vulkan0"

    def setUp(self) -> None:
        super().setUp()
        self.use_vulkan()


class Server(ServerTest):
    seconds = float(os.environ.get("GANNET_ENDURANCE_SECONDS", "600"))

    def visit(self, dice: random.Random) -> str:
        """Does one thing that a client might, and returns what came of it."""
        messages = [{"role": "system", "content": "s" * dice.choice([0, 300, 600])}]
        messages.append({"role": "user", "content": dice.randbytes(dice.randrange(200)).hex()})
        body = {"messages": messages, "max_tokens": 60, "stream": dice.random() < 0.5}
        forced = {"tools": TOOLS, "tool_choice": "required"}
        kinds: dict[str, tuple[str, Any]] = {
            "chat": (CHAT, body),
            "seeded": (CHAT, body | {"seed": 1, "n": 2}),
            "call": (CHAT, body | forced),
            "anthropic": ("/v1/messages", body),
            "responses": ("/v1/responses", body | {"input": messages}),
            "embedding": ("/v1/embeddings", {"input": ["a", messages[1]["content"] + "b"]}),
            "malformed": (CHAT, json.dumps(body).encode()[: dice.randrange(60)]),
            "too long": (CHAT, {"messages": [{"role": "user", "content": "x" * 2000}]}),
            "oversized": (CHAT, b"x"),
            "disconnect": (CHAT, body | {"max_tokens": 1000, "ignore_eos": True}),
        }
        kind = dice.choice(list(kinds))
        size = {"Content_Length": "40000000"} if kind == "oversized" else {}
        with contextlib.closing(self.send(*kinds[kind], **size)) as connection:
            if kind == "disconnect":
                time.sleep(dice.random())
                return kind
            response = connection.getresponse()
            self.assertNotIn(b'"server_error"', response.read())
            return f"{kind} {response.status}"

    def resident_bytes(self) -> int:
        pages = Path(f"/proc/{self.server.pid}/statm").read_text().split()[1]
        return int(pages) * os.sysconf("SC_PAGESIZE")

    def test_64_clients_of_every_kind(self) -> None:
        self.serve("-m", model("hybrid"), "-c", "1500")
        end = time.monotonic() + self.seconds

        def client(seed: int) -> Counter[str]:
            dice, seen = random.Random(seed), Counter[str]()
            while time.monotonic() < end:  # A stall runs into the connection's timeout.
                seen[self.visit(dice)] += 1
            return seen

        with ThreadPoolExecutor(64) as pool:
            counts, sizes = pool.map(client, range(64)), []
            for _ in range(10):
                time.sleep(self.seconds / 10)
                sizes.append(self.resident_bytes())
            seen = sum(counts, Counter[str]())
        print(f"{self.id()}: {dict(seen)}; MiB: {[size >> 20 for size in sizes]}")
        served = ["chat", "seeded", "call", "anthropic", "responses", "embedding"]
        refused = {"malformed 400", "too long 400", "oversized 413", "disconnect"}
        self.assertEqual(set(seen), {f"{kind} 200" for kind in served} | refused)
        self.assertLessEqual(sizes[-1], 1.1 * max(sizes[:3]))
        self.await_running(0)
