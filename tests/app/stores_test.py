"""Models by name, from the stores of Hugging Face, ollama and LM Studio."""

import json
import re
import unittest
from pathlib import Path

from tests.app.program import ProgramTest, model

CACHE = ".cache/huggingface/hub/models--me--bird"
OLLAMA = "store/manifests/"


def manifest(*layers: tuple[str, str]) -> bytes:
    entries = [
        {"mediaType": f"application/vnd.ollama.image.{kind}", "digest": f"sha256:{digest}"}
        for kind, digest in layers
    ]
    return json.dumps({"schemaVersion": 2, "layers": entries}).encode()


class Stores(ProgramTest):
    def setUp(self) -> None:
        super().setUp()
        self.environment["OLLAMA_MODELS"] = str(self.folder / "store")
        weights = Path(model("plain")).read_bytes()
        for name in (
            f"{CACHE}/snapshots/c/bird-Q8_0.gguf",
            f"{CACHE}/snapshots/c/bird-Q4_0.gguf",
            "store/blobs/sha256-aa",
            ".lmstudio/models/you/fish-GGUF/fish-Q4_K_M.gguf",
            ".lmstudio/models/you/fish-GGUF/mmproj-F16.gguf",
            ".lmstudio/models/you/eel/eel-Q4_K_M.gguf",
        ):
            self.write(name, weights)
        whole = manifest(("template", "bb"), ("model", "aa"))
        for name, content in {
            "registry.ollama.ai/library/tern/latest": whole,
            "registry.ollama.ai/library/tern/1b": whole,
            "hf.co/me/auk/Q8_0": whole,
            "registry.ollama.ai/library/tuned/latest": manifest(("model", "aa"), ("adapter", "bb")),
            "registry.ollama.ai/library/unfinished/latest": manifest(("model", "cc")),
            "registry.ollama.ai/library/damaged/latest": b"{",
        }.items():
            self.write(OLLAMA + name, content)

    def listed(self) -> list[str]:
        return re.findall(r"(?m)^\| (\w\S+)", self.gannet("models")[0])

    def test_every_listed_name_runs(self) -> None:
        names = ["me/bird:Q4_0", "me/bird:Q8_0", "hf.co/me/auk:Q8_0", "tern:1b", "tern:latest"]
        self.assertEqual(self.listed(), [*names, "you/eel@Q4_K_M", "you/fish-GGUF@Q4_K_M"])
        for name in [*self.listed(), "Tern", "you/eel"]:
            self.assertIn(str(self.folder), self.reply("Hi", "-n", "1", "-m", name)["model"])
        self.assert_refused(1, "any of me/bird:Q4_0, me/bird:Q8_0", "run", "Hi", "-m", "me/bird")
        self.assert_refused(2, "'tern' is a model", "run", "tern")

    def test_a_file_comes_before_a_name(self) -> None:
        self.write("tern", Path(model("other")).read_bytes())
        self.assertEqual(self.reply("Hi", "-n", "1", "-m", "tern")["model"], "tern")

    def test_the_configuration_knows_a_model_by_its_listed_name(self) -> None:
        self.write(".config/gannet/config.ini", b"n = 1\n[me/bird:Q8_0]\nseed = 5\n")
        path = f"{CACHE}/snapshots/c/bird-Q8_0.gguf"
        for flags in (["-m", path], ["-m", "me/bird:q8_0"], ["-hf", "me/bird:Q8_0"]):
            self.assertEqual(self.reply("Hi", *flags)["seed"], 5)

    def test_rm_removes_one_model_and_none_of_another_program_s(self) -> None:
        before = self.listed()
        self.assert_refused(1, "could be any of", "rm", "me/bird")
        self.assert_refused(1, "belongs to ollama", "rm", "tern")
        self.assert_refused(1, "lists no such model", "rm", model("plain"))
        self.assert_refused(1, "owner/repo", "rm", "--all", "../..")
        self.assertIn("rm --all me/bird", self.gannet("rm", "me/bird:Q4_0")[1])
        self.assertEqual(self.listed(), before[1:])
        self.gannet("rm", "--all", "me/bird")
        self.assertFalse((self.folder / CACHE).exists())
        self.assert_refused(1, "offline", "pull", "me/bird")


if __name__ == "__main__":
    unittest.main()
