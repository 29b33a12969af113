"""Long runs take no more memory than short ones, but for their KV cache."""

import json
import os
import unittest

from tests.app.program import ProgramTest, model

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
        names = ("LD_LIBRARY_PATH", "VK_DRIVER_FILES", "VK_ICD_FILENAMES", "XDG_RUNTIME_DIR")
        self.environment |= {name: os.environ[name] for name in names if name in os.environ}
        if self.device in self.gannet("devices")[0]:
            return
        self.assertNotEqual(os.environ.get("GANNET_REQUIRE_VULKAN"), "1", "there is no Vulkan0")
        raise unittest.SkipTest("there is no Vulkan0")
