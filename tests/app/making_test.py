"""Make models with `quantize` and `convert`, change them with flags, and judge the results."""

import re
from pathlib import Path

from tests.app.program import ProgramTest, model

CHECKPOINTS = Path("tests/engine/files/convert/data").resolve()
TEXT = " ".join(f"{i * i % 97} gannets dive" for i in range(100))


class Making(ProgramTest):
    def setUp(self) -> None:
        super().setUp()
        self.text = self.write("text.txt", TEXT.encode())

    def judge(self, *flags: str) -> dict[str, float]:
        said = self.gannet("perplexity", "-f", self.text, "-c", "64", "--chunks", "4", *flags)[0]
        return {name: float(x) for name, x in re.findall(r"(?m)^(.+?): +(?:PPL = )?(\S+?)%? ", said)}

    def divergence(self, *flags: str) -> float:
        return self.judge("--reference", model("plain"), *flags)["Mean KLD"]

    def test_more_bits_and_calibration_come_nearer_the_original(self) -> None:
        uneven, found = model("uneven"), []
        for flags in (["Q4_0"], ["q4_0", "--calibrate", self.text], ["Q8_0", "2"]):
            self.assertEqual(self.gannet("quantize", uneven, "q.gguf", *flags)[0], "q.gguf\n")
            found.append(self.judge("-m", "q.gguf", "--reference", uneven)["Mean KLD"])
        self.assertEqual(found, sorted(set(found), reverse=True))
        self.assertEqual(self.divergence(), 0)

    def test_a_file_of_logits_stands_in_for_the_reference(self) -> None:
        self.judge("--kl-divergence-base", "logits")
        other = ("-m", model("other"))
        saved = self.judge(*other, "--kl-divergence-base", "logits", "--kl-divergence")
        for name, value in self.judge(*other, "--reference", model("plain")).items():
            self.assertAlmostEqual(saved[name], value, delta=value / 1000, msg=name)

    def test_a_checkpoint_becomes_a_calibrated_file_and_leaves_nothing_else(self) -> None:
        self.gannet("convert", str(CHECKPOINTS / "qwen3"), "--outtype", "q4_0", "-o", "plain.gguf")
        self.gannet("convert", str(CHECKPOINTS / "qwen3"), "--type=q4_0", "--calibrate", self.text)
        names = sorted(path.name for path in self.folder.iterdir())
        self.assertEqual(names, ["plain.gguf", "qwen3-q4_0.gguf", "text.txt"])
        self.assertNotEqual(*((self.folder / name).read_bytes() for name in names[:2]))

    def test_an_original_is_never_replaced(self) -> None:
        original = Path(model("plain")).read_bytes()
        self.write("only.gguf", original)
        self.assert_refused(1, "take the place", "quantize", "only.gguf", "./only.gguf", "Q4_0")
        self.assertEqual((self.folder / "only.gguf").read_bytes(), original)
        self.assert_refused(1, "blk.1.ffn_up", "quantize", model("incomplete"), "q.gguf", "Q4_0")
        self.assert_refused(1, "not a file", "convert", "only.gguf")

    def test_adapters_add_up_by_their_scales(self) -> None:
        adapter = model("adapter")
        self.assertGreater(self.divergence("--lora", adapter), 0.01)
        self.assertLess(self.divergence("--lora", adapter, "--lora-scaled", f"{adapter}:-1"), 1e-5)

    def test_a_prompt_cache_is_not_used_with_other_changes(self) -> None:
        run = ("run", "-p", TEXT[:50], "-n", "8", "--temp", "0")
        for change in (["--lora", model("adapter")], ["--rope-freq-base", "9"]):
            self.gannet(*run, "--prompt-cache", "cache")
            cached = self.gannet(*run, *change, "--prompt-cache", "cache")[0]
            self.assertEqual(cached, self.gannet(*run, *change)[0])
            self.assertNotEqual(cached, self.gannet(*run)[0])

    def test_rope_flags_are_keys_and_lengthen_the_context(self) -> None:
        flags = ["--rope-scaling", "yarn", "--rope-scale", "4", "--yarn-orig-ctx", "16"]
        keys = "llama.rope.scaling.type=str:yarn,llama.rope.scaling.factor=float:4"
        keys += ",llama.rope.scaling.original_context_length=int:16"
        self.assertEqual(self.judge(*flags), self.judge("--override-kv", keys))
        self.assertNotEqual(self.judge(*flags), self.judge())
        self.assertEqual(self.judge("--rope-freq-scale", "0.5"), self.judge("--rope-scale", "2"))
        self.assert_refused(1, "the context holds 64", "run", "-p", TEXT, *flags)
        self.assert_refused(1, "llama.typo", "run", "-p", "a", "--override-kv", "llama.typo=int:1")
