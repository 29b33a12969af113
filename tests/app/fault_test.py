"""Accidents with files, memory, disks and GPUs. Each run is capped in memory and time."""

import json
import os
import resource
import struct
import subprocess
import unittest
from pathlib import Path
from typing import Any

from tests.app.program import BUILD, GANNET, ProgramTest, model, saying

MEBIBYTE = 1 << 20


def header(tensors: int, keys: int) -> bytes:
    return b"GGUF" + struct.pack("<IQQ", 3, tensors, keys)


def string(text: bytes) -> bytes:
    return struct.pack("<Q", len(text)) + text


class Capped(ProgramTest):
    def setUp(self) -> None:
        super().setUp()
        self.limits = {resource.RLIMIT_AS: 1024 * MEBIBYTE, resource.RLIMIT_CPU: 20}
        self.whole = Path(model("plain")).read_bytes()

    def start(
        self, *arguments: str, program: str = GANNET, **streams: Any
    ) -> subprocess.Popen[bytes]:
        def set_limits() -> None:
            for kind, limit in self.limits.items():
                resource.setrlimit(kind, (limit, limit))

        return super().start(*arguments, program=program, preexec_fn=set_limits, **streams)

    def sparse(self, name: str, start: bytes, size: int) -> str:
        os.truncate(self.folder / self.write(name, start), size)
        return name


class Files(Capped):
    def assert_named(self, path: str, message: str) -> None:
        self.assert_refused(1, message, "run", "-p", "Hi", "-m", path)

    def test_each_accident_is_named(self) -> None:
        for content, message in (
            (b"", "is empty"),
            (self.whole[:100], "cut short"),
            (self.whole[: len(self.whole) // 2], "cut short"),
            (b"<!DOCTYPE html><title>404</title>", "a web page"),
            (b"\xef\xbb\xbf\r\n <html>", "a web page"),
            (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
            (string(b'{"a":{}}'), "safetensors file"),
            (b"GGUF" + struct.pack(">IQQ", 3, 1, 1), "big-endian"),
        ):
            self.assert_named(self.write("m.gguf", content), f"m.gguf: .*{message}")
        self.assert_named(".", "folder|directory")
        first = "split-00001-of-00003.gguf"
        shard = (Path(__file__).parents[1] / "engine/files/gguf/data" / first).read_bytes()
        self.assert_named(self.write(first, shard), "00002-of-00003.gguf: .*missing")

    def test_a_header_past_a_limit_is_refused_at_once(self) -> None:
        many = 1 << 29
        for start, what in (
            (header(0, many), "keys"),
            (header(many, 0), "tensors"),
            (header(0, 1) + struct.pack("<Q", many), "bytes in a string"),
            (header(0, 1) + string(b"k") + struct.pack("<IIQ", 9, 0, many), "values in an array"),
        ):
            self.assert_named(self.sparse("m.gguf", start, many + 99), f"{many} {what}, and the")

    def test_a_read_only_file_through_a_link_with_any_name(self) -> None:
        target = self.folder / self.write("模型 é/m.gguf", self.whole)
        target.chmod(0o444)
        (self.folder / "ссылка.gguf").symlink_to(target)
        self.assertEqual(self.reply("-m", "ссылка.gguf", "-p", "Hi", *saying("ok"))["text"], "ok")

    def test_large_texts_are_tokenized_within_the_caps(self) -> None:
        for text in (b"the cat sat " * (10 * MEBIBYTE // 12), b"th" * (MEBIBYTE // 2)):
            out, _ = self.gannet("tokenize", "--ids", "--show-count", "-f", self.write("t", text))
            self.assertEqual(int(out.split()[-1]), len(text) - text.count(b"th"))

    def test_a_text_that_cannot_fit_is_refused_without_being_tokenized(self) -> None:
        name = self.write("t", b"the cat sat " * (100 * MEBIBYTE // 12))
        for flags in (["-f", name], ["-no-cnv", "-f", name], ["-sysf", name, "-p", "Hi"]):
            self.assert_refused(1, "at least .* the context holds 99", "run", "-c", "99", *flags)


class Resources(Capped):
    def test_too_little_memory_loses_no_turn(self) -> None:
        self.limits[resource.RLIMIT_AS] = 512 * MEBIBYTE
        lines = b"One\n" + b"x" * 900_000 + b"\nTwo\n/save chat.json\n"
        out, err = self.gannet("chat", *saying("ok"), stdin=lines, code=1)
        self.assertRegex(err, "gannet: .*memory")
        self.assertEqual((out, self.saved_messages("chat.json")), ("ok\nok\n", ["One", "Two"]))

    def test_a_full_disk_leaves_the_earlier_save(self) -> None:
        self.limits[resource.RLIMIT_FSIZE] = 2048
        lines = b"One\n/save chat.json\n" + b"x" * 2048 + b"\n/save chat.json\n"
        err = self.gannet("chat", *saying("ok"), stdin=lines, code=1)[1]
        self.assertIn("chat.json: cannot write", err)
        self.assertEqual(self.saved_messages("chat.json"), ["One"])
        self.assertEqual(list(self.folder.glob(".*")), [])

    def test_a_save_that_was_killed_is_made_again(self) -> None:
        self.write(".chat.json.gannet-draft", b'{"format": "gannet-ch')
        self.gannet("chat", *saying("ok"), stdin=b"One\n/save chat.json\n")
        self.assertEqual(self.saved_messages("chat.json"), ["One"])


class LostGpu(ProgramTest):
    def setUp(self) -> None:
        super().setUp()
        self.environment |= {
            "LD_PRELOAD": str(BUILD / "tests/app/libgannet-sycl.so"),  # See failing_gpu.cpp.
            "LLAMA_ARG_DEVICE": "SYCL0",
            "LOST_AT_WAIT": "11",
        }

    def assert_goes_on_with(self, device: str) -> None:
        lines = b"One\nTwo\nThree\n/save chat.json\n"
        out, err = self.gannet("chat", "--json", "--no-gpu-check", *saying("ok"), stdin=lines)
        self.assertRegex(err, f"DEVICE_LOST\n(.|\n)*The chat goes on with {device},")
        self.assertEqual([json.loads(line)["text"] for line in out.splitlines()], ["ok"] * 3)
        self.assertEqual(self.saved_messages("chat.json"), ["One", "Two", "Three"])

    def test_chat_opens_it_again(self) -> None:
        self.assert_goes_on_with("SYCL0")

    def test_chat_moves_to_the_cpu(self) -> None:
        self.environment["STAYS_LOST"] = "1"
        self.assert_goes_on_with("CPU")

    def test_run_fails(self) -> None:
        err = self.gannet("run", "-p", "Hi", "--ignore-eos", "--no-gpu-check", code=1)[1]
        self.assertRegex(err, "gannet: SYCL could not .*DEVICE_LOST")

    def test_a_gpu_that_computes_nothing_is_passed_over(self) -> None:
        self.environment |= {"LOST_AT_WAIT": "1000000", "LLAMA_ARG_DEVICE": "auto"}
        out, err = self.gannet("run", "-p", "Hi", "--json", "-n", "2")
        if json.loads(out)["device"].startswith(("Vulkan", "OpenCL")):
            self.skipTest("there is a real GPU")
        self.assertRegex(json.loads(out)["device"], "^CPU")
        self.assertRegex(err, r"SYCL0 \(A failing GPU\) gives wrong answers")


if __name__ == "__main__":
    unittest.main()
