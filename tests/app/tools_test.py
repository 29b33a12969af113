"""Run the commands that measure and examine models, and those that describe the program."""

import csv
import json
import re
import shutil
import statistics
import subprocess
import unittest
from xml.etree import ElementTree

from tests.app.program import ProgramTest, model

LLAMA_BENCH_FIELDS = (
    "build_commit,build_number,cpu_info,gpu_info,backends,model_filename,model_type,model_size,"
    "model_n_params,n_batch,n_ubatch,n_threads,cpu_mask,cpu_strict,poll,type_k,type_v,n_gpu_layers,"
    "n_cpu_moe,split_mode,main_gpu,no_kv_offload,flash_attn,devices,tensor_split,"
    "tensor_buft_overrides,load_mode,lazy_mode,embeddings,no_op_offload,no_host,repack,fit_target,"
    "fit_min_ctx,n_prompt,n_gen,n_depth,test_time,avg_ns,stddev_ns,avg_ts,stddev_ts,"
)


def table_rows(text: str) -> list[dict[str, str]]:
    lines = [line for line in text.splitlines() if line.startswith("|")]
    header, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
    return [dict(zip(header, row, strict=True)) for row in rows]


class Bench(ProgramTest):
    def bench(self, flags: str, name: str = model("plain")) -> str:
        return self.gannet("bench", "-m", name, "-dev", "CPU", "-t", "1", *flags.split())[0]

    def test_the_table_has_every_combination_as_it_really_ran(self) -> None:
        rows = table_rows(self.bench("-p 4-8*2 -n 2 -pg 3,1 -d 0,5 -ub 2,4 -fa 0 -r 2"))
        tests = ["pp4", "pp8", "tg2", "pp3+tg1"]
        tests += [f"{test} @ d5" for test in tests]
        expected = [(batch, test, "1", "CPU") for batch in "24" for test in tests]
        self.assertEqual([(r["n_ubatch"], r["test"], r["fa"], r["dev"]) for r in rows], expected)
        self.assertRegex(rows[0]["t/s"], r"^\d+\.\d\d ± \d+\.\d\d$")
        self.assertEqual(list(rows[0])[-3:], ["t/s", "GB/s", "peak memory"])

    def test_json_gives_the_mean_and_deviation_of_the_rates(self) -> None:
        first, second = json.loads(self.bench("-p 0 -n 2 -pg 4,3 -r 3 -o json"))
        self.assertTrue(",".join(first).startswith(LLAMA_BENCH_FIELDS))
        rates = [7e9 / nanoseconds for nanoseconds in second["samples_ns"]]
        self.assertEqual(len(rates), 3)
        self.assertAlmostEqual(second["avg_ts"] / statistics.mean(rates), 1, places=3)
        self.assertAlmostEqual(second["stddev_ts"], statistics.stdev(second["samples_ts"]))

    def test_jsonl_is_an_object_a_line(self) -> None:
        lines = self.bench("-p 0-4+2 -n 0 -r 1 -o jsonl --profile").splitlines()
        self.assertEqual([json.loads(line)["n_prompt"] for line in lines], [2, 4])
        self.assertIn("seconds", json.loads(lines[0])["profile"][0])

    def test_a_files_name_stays_text_in_csv(self) -> None:
        name = '=a"b.gguf'
        shutil.copy(model("plain"), self.folder / name)
        out = self.bench("-p 2 -n 1 -r 1 -o csv", name)
        self.assertTrue(out.startswith(LLAMA_BENCH_FIELDS))
        rows = [(r["model_filename"], r["n_gen"]) for r in csv.DictReader(out.splitlines())]
        self.assertEqual(rows, [("'" + name, "0"), ("'" + name, "1")])

    def test_times_steps_of_several_rows(self) -> None:
        rows = json.loads(self.bench("-p 0 -n 0 --rows 1,4 -r 1 -o json"))
        self.assertEqual([(row["n_rows"], row["n_gen"]) for row in rows], [(1, 16), (4, 64)])

    def test_times_a_drafter_at_a_simulated_acceptance_and_says_so(self) -> None:
        flags = "-p 4 -n 40 -r 2 --acceptance 0,0.75"
        rows = table_rows(self.bench(flags, model("headed")))
        simulated = [f"tg40, draft-mtp at a simulated {share}%" for share in (0, 75)]
        self.assertEqual([r["test"] for r in rows], ["pp4", "tg40", "pp4, draft-mtp", *simulated])
        # Before it has timed a draft, it expects so small a head to pay.
        flags = "-p 0 -n 40 -r 1 --no-warmup --acceptance 0,1 -o json"
        plain, never, always = json.loads(self.bench(flags, model("headed")))
        self.assertEqual((plain["simulated_acceptance"], plain["drafted_tokens"]), (None, 0))
        self.assertGreater(min(never["drafted_tokens"], always["drafted_tokens"]), 0)
        self.assertEqual(never["accepted_tokens"], 0)
        self.assertEqual(always["accepted_tokens"], always["drafted_tokens"])
        out = self.bench(f"-p 0 -n 4 -r 1 --acceptance 0.5 -md {model('other')} -o csv")
        cells = [(r["drafter"], r["simulated_acceptance"]) for r in csv.DictReader(out.splitlines())]
        self.assertEqual(cells, [("", "null"), ("draft-simple", "0.5")])
        bench = ["bench", "-m", model("plain")]
        self.assert_refused(1, "it has no draft .MTP. head", *bench, "--acceptance", "0.5")
        self.assert_refused(2, "only with --acceptance", *bench, "-md", model("other"))

    def test_plots_a_point_for_each_depth(self) -> None:
        self.bench("-p 2 -n 0 -r 1 --plot rates.svg")
        self.bench("-p 2 -n 1 -d 0-16+8 -r 1 --plot rates.svg")
        plot = ElementTree.parse(self.folder / "rates.svg").getroot()
        self.assertEqual(len(plot.findall("{*}circle")), 6)
        self.assertIn("depth (tokens)", plot.itertext())

    def test_refuses_before_it_times_anything(self) -> None:
        bench = ["bench", "-m", model("plain")]
        self.assert_refused(2, "-p/--n-prompt: expected", *bench, "-p", "8-4")
        self.assert_refused(2, "nothing to time", *bench, "-p", "0", "-n", "0")
        self.assert_refused(1, "absent/a.svg: cannot write", *bench, "--plot", "absent/a.svg")
        for content in (b"GGUF", b'<svg xmlns="http://www.w3.org/2000/svg"/>'):
            self.assert_refused(1, "mine: it is not", *bench, "--plot", self.write("mine", content))
            self.assertEqual((self.folder / "mine").read_bytes(), content)
        self.assert_refused(1, "absent.gguf", *bench, "-m", "absent.gguf")


class Examining(ProgramTest):
    def test_perplexity_is_llama_cpps(self) -> None:
        text = self.write("text", b"A gannet folds its wings, and meets the sea at speed. " * 5)
        out, _ = self.gannet("perplexity", "-f", text, "-c", "64", "--chunks", "3")
        number = r"(\d+\.\d{4})"
        form = rf"\[1\]{number},\[2\]{number},\[3\]{number},\nFinal estimate: PPL = \3 \+/- (.*)\n"
        match = re.fullmatch(form, out)
        assert match, out
        # From llama-perplexity (f5e6915), with the same model, text and flags.
        for actual, expected in zip(
            match.groups(), (408.3768, 394.8246, 406.8797, 46.42678), strict=True
        ):
            self.assertAlmostEqual(float(actual) / expected, 1, places=3)
        self.assert_refused(1, "text: it has 265 tokens.* 1024", "perplexity", "-f", text)

    def test_tokenize_reads_a_file_byte_for_byte(self) -> None:
        name = self.write("text", b"th\\n<|im_end|>\xff\r\n")
        out, _ = self.gannet("tokenize", "-f", name, "--ids")
        self.assertEqual(out, "[256, 92, 110, 259, 255, 13, 10]\n")
        self.assertEqual(self.gannet("tokenize", "-p", "ath")[0], "    97 -> 'a'\n   256 -> 'th'\n")

    def test_inspect_shows_keys_and_tensors(self) -> None:
        out, _ = self.gannet("inspect", model("unknown"))
        self.assertRegex(out, r"general.architecture +\| string +\| mamba")
        self.assertRegex(out, r"token_embd.weight +\| f32 \[128, 263\] +\| +134656")
        key = self.gannet("inspect", model("tuned"), "--key", "general.sampling.temp")
        self.assertEqual(key[0], "0.25\n")
        flags = ["--tensor", "blk.0.attn_norm.weight", "-n", "3"]
        self.assertEqual(self.gannet("inspect", model("outliers"), *flags)[0], "2000 1 1\n")
        self.assert_refused(1, "there is no tensor x", "inspect", model("plain"), "--tensor", "x")

    def test_inspect_compares_files(self) -> None:
        self.assertIn("the same", self.gannet("inspect", model("plain"), model("plain"))[0])
        (row,) = table_rows(self.gannet("inspect", model("plain"), model("incomplete"), code=3)[0])
        self.assertEqual(
            list(row.values()), ["blk.1.ffn_up.weight", "f32 [128, 256]", "absent", ""]
        )
        self.assertIn(
            "relative L2", self.gannet("inspect", model("plain"), model("other"), code=3)[0]
        )

    def test_check_passes_a_right_device(self) -> None:
        out, _ = self.gannet("check")
        self.assertRegex(out, r"(?s)batch: \d+ outputs.*token by token: \d+ outputs.*\nPASS\n\Z")

    def test_check_names_the_command_that_fails_and_a_likely_cause(self) -> None:
        out, err = self.gannet("check", "-m", model("outliers"), "--strict", code=3)
        self.assertTrue(out.endswith("\nFAIL\n"))
        self.assertRegex(err, r"outliers.gguf: on CPU, token by token: command 1 .*q8_0.*--strict\n")
        self.gannet("check", "-m", model("outliers"))
        self.gannet("check", "-m", model("outliers"), "--allow-rounding")

    def test_lists_devices_and_cached_models(self) -> None:
        self.assertEqual(table_rows(self.gannet("devices")[0])[0]["device"], "CPU")
        self.assertEqual(self.gannet("models")[0], "")
        repository = ".cache/huggingface/hub/models--owner--tiny"
        self.write(f"{repository}/refs/main", b"a" * 40)
        name = self.write(f"{repository}/snapshots/{'a' * 40}/tiny-F32.gguf", b"")
        shutil.copy(model("base"), self.folder / name)
        (row,) = table_rows(self.gannet("models")[0])
        self.assertEqual(row["-m"], "owner/tiny:F32")
        self.assertEqual(self.reply("-hf", row["-m"], "-no-cnv", "-p", "Hi", "-n", "1")["prompt_tokens"], 2)


class Help(ProgramTest):
    def test_every_command_has_examples_and_a_place_in_the_manual(self) -> None:
        commands = re.findall(r"^  (\w+)  ", self.gannet("--help")[0], re.MULTILINE)
        self.assertEqual(len(commands), 20)
        manual, _ = self.gannet("man")
        for command in commands:
            self.assertRegex(self.gannet("help", command)[0], "Examples:\n.*gannet")
            self.assertIn(f".SS gannet {command}\n", manual)
        self.assertRegex(self.gannet("--version")[0], r"^gannet \d+\.\d+\.\d+\n$")

    def test_bash_completes_commands_flags_and_values(self) -> None:
        script, _ = self.gannet("completions", "bash")
        for line, expected in (("be", "bench"), ("--resu", "--resume"), ("bench -o c", "csv")):
            words = ["gannet", *line.split()]
            call = f"COMP_WORDS=(gannet {line}); COMP_CWORD={len(words) - 1}; "
            call += f"_gannet gannet {words[-1]} {words[-2]}; printf %s ${{COMPREPLY[*]}}"
            self.assertEqual(
                subprocess.check_output(["bash", "-c", script + call]).decode(), expected
            )


if __name__ == "__main__":
    unittest.main()
