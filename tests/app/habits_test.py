"""What people type because llama.cpp or ollama took it, and their configuration file."""

import json
import os
import re
import shlex
import unittest
from pathlib import Path

from tests.app.program import GANNET, ProgramTest, model, saying

ONLY_X = ["--logit-bias", f"{ord('x')}+100"]
CONFIG = ".config/gannet/config.ini"

# The flags that the model cards and guides of Qwen, Llama and LFM2 give llama-cli.
FROM_CARDS = [
    (
        "--jinja --color -ngl 99 -fa -sm row --temp 0.6 --top-k 20 --top-p 0.95 --min-p 0"
        " --presence-penalty 1.5 -c 40960 -n 32768 --no-context-shift"
    ),
    "-co -cnv -p Hi -fa -ngl 80 -n 512",
    "-c 131072 --rope-scaling yarn --rope-scale 4 --yarn-orig-ctx 32768",
    "--conversation --temp 0.1 --top-k 50 --repeat-penalty 1.05",
    "-c 4096 --color -i --temp 0.1 --top-k 50 --repeat-penalty 1.05",
    "--reasoning off --temp 0.7 --no-mmproj --jinja --cache-ram 0",
    "--draft-max 16 -ngl 99 -ngld 99 -fa 1",
    "--ctx-size 16384 --n-gpu-layers 99 -ot '.ffn_.*_exps.=CPU' --seed 3407 --prio 3 -no-cnv -p Hi",
    "--interactive --color -n 512 --chat-template llama3",
]


class Prompts(ProgramTest):
    def prompt(self, *arguments: str, stdin: bytes = b"") -> bytes:
        _, err = self.gannet(*arguments, "-n", "0", "--verbose-prompt", stdin=stdin)
        return bytes(int(token) for token in re.findall(r"^ *(\d+) -> '", err, re.MULTILINE))

    def test_a_question_needs_no_flag(self) -> None:
        self.assertEqual(self.prompt("run", "Why?", "-no-cnv", stdin=b"notes"), b"Why?\n\nnotes")

    def test_files_are_joined_in_order(self) -> None:
        files = ["-f", self.write("a", b"A\r\n"), "-bf", self.write("b", b"B\r\n"), "-f", "-"]
        self.assertEqual(
            self.prompt("run", "Q", "-no-cnv", *files, stdin=b"C"), b"Q\n\nA\n\nB\r\n\n\nC"
        )

    def test_llama_cpps_commands_expand_backslashes(self) -> None:
        for command in ("cli", "completion"):
            self.assertEqual(self.prompt(command, "-no-cnv", "-p", r"a\nb"), b"a\nb")

    def test_an_effort_reaches_the_template(self) -> None:
        template = "{{ messages[0].content }}{{ reasoning_effort | default('unset') }}"
        run = ["run", "Q", "--chat-template", template, "--reasoning-effort", "low"]
        self.assertEqual(self.prompt(*run), b"Qlow")
        self.assertEqual(self.prompt(*run, "--reasoning-effort", "default"), b"Qunset")

    def test_a_template_by_name(self) -> None:
        run = ["run", "Q", "--chat-template"]
        self.assertEqual(self.prompt(*run, "vicuna"), b"USER: Q\nASSISTANT:")
        self.assert_refused(1, "or one of .*llama3", *run, "llama9")


class Configuration(ProgramTest):
    def test_the_model_s_defaults_beat_the_others_and_flags_beat_both(self) -> None:
        lines = "\ufeff# Mine\nversion = 1\nlogit_bias = 120+100\nn = 2\njson = true\nport = 1\n"
        lines += "[Other.gguf]\npredict = 3\n[hybrid]\njson = off\n"
        self.write(CONFIG, lines.replace("\n", "\r\n").encode())
        for flags, text in (([], "xx"), (["-m", model("other")], "xxx"), (["-n", "1"], "x")):
            self.assertEqual(json.loads(self.gannet("run", "Hi", *flags)[0])["text"], text)
        self.assertEqual(self.gannet("run", "Hi", "-m", model("hybrid"))[0], "xx\n")
        self.assertEqual(self.gannet("run", "Hi", "--no-config", *saying("ok"))[0], "ok\n")
        self.environment["LLAMA_ARG_N_PREDICT"] = "4"
        self.assertEqual(self.reply("Hi")["text"], "xxxx")

    def test_a_value_stays_whole(self) -> None:
        for value in ("Use C#, not F#; v1.2 [sic]", '"[a, b]"', "[a, b]", "a = b"):
            config = self.write("c.ini", f"system-prompt = {value}\n".encode())
            self.gannet("chat", "--config", config, *saying("ok"), stdin=b"Hi\n/save c")
            self.assertEqual(self.saved_messages("c", "system"), [value.strip('"')])
            (self.folder / "c").unlink()

    def test_it_may_name_the_model(self) -> None:
        del self.environment["LLAMA_ARG_MODEL"]
        self.write(CONFIG, f"model = {model('other')}\nn = 1\n[other]\nseed = 5\n".encode())
        self.assertEqual([self.reply("Hi")[key] for key in ("model", "seed")], [model("other"), 5])

    def test_a_saved_chat_beats_it_and_does_not_take_it_in(self) -> None:
        self.write(CONFIG, b"temp = 0.1\ntop-k = 3\nn = 1\n[other]\ntop-k = 4\n")
        self.gannet("chat", stdin=b"/set temp 0.2\nHi\n/save c")
        self.assertEqual(json.loads((self.folder / "c").read_bytes())["settings"], {"temp": "0.2"})
        lines = f"/set\n/model {model('other')}\n/set".encode()
        _, err = self.gannet("chat", "--resume", "c", stdin=lines)
        self.assertEqual(re.findall(r"(?:temp|top-k) +(\S+)", err), ["0.2", "3", "0.2", "4"])

    def test_a_fault_in_it_is_named(self) -> None:
        for content, message in (
            (b"tmep = 1", "no flag named 'tmep'"),
            (b"temp = hot", "--temperature: expected a number"),
            (b"json = maybe", "json: expected on or off"),
            (b"version = 2", "version 2"),
            (b"sys = caf\xe9", "line 1 is not UTF-8"),
        ):
            self.write(CONFIG, content)
            self.assert_refused(1, f"config.ini: .*{message}", "run", "Hi")
        self.gannet("run", "--help")
        self.assert_refused(1, "absent: No such file", "run", "Hi", "--config", "absent")


class LlamaCpp(ProgramTest):
    def test_its_scripts_work_through_links(self) -> None:
        common = ["-m", model("plain"), "-t", "1", "-ngl", "0"]
        reply = "-p Hi -n 3 -fa on --no-mmap --jinja --mirostat 0 --no-display-prompt -l 120+100"
        text = self.write("text", b"0123456789" * 2)
        for name, flags, expected in (
            ("cli", reply + " -st", r"\Axxx\n\Z"),
            ("cli", reply + " -no-cnv -fa", r"\Axxx\n\Z"),
            ("completion", reply + " --repeat_penalty 1.1", r"\Axxx\n\Z"),
            ("bench", "-p 4 -n 0 -r 1 -fa 1 -mmp 0", r"\| +pp4 \|"),
            ("perplexity", f"-f {text} -c 8 --seed 1", "Final estimate"),
        ):
            link = self.folder / f"llama-{name}"
            if not link.exists():
                os.symlink(GANNET, link)
            self.assertRegex(self.gannet(*common, *flags.split(), program=str(link))[0], expected)

    def test_the_manual_lists_flags_as_they_behave(self) -> None:
        manual = (Path(__file__).resolve().parents[2] / "docs/llama-cpp.md").read_text()
        accepted, refused = (
            re.findall(r"`(-[-\w]+)[` ]", " ".join(re.findall(r"^\|.*", table, re.MULTILINE)))
            for table in manual.split("## Other flags")[1].split("These are refused")
        )
        self.assertGreater(min(len(accepted), len(refused)), 20)
        for flag in accepted:  # A switch takes -v for the next flag, and any other for its value.
            self.assertRegex(self.gannet("run", flag, "-v", "--version")[0], "^gannet ")
        for flag in refused:
            self.assert_refused(2, f"{flag}.*: not supported", "run", flag)

    def test_the_flags_of_model_cards_run(self) -> None:
        for flags in FROM_CARDS:
            out, _ = self.gannet("cli", *shlex.split(flags), *ONLY_X, "-n", "2", stdin=b"Hi")
            self.assertTrue(out.startswith("xx\n"), flags)

    def test_no_option_is_unknown(self) -> None:
        names = (Path(__file__).parent / "data/llama_flags.txt").read_text().split()
        self.assertGreater(len(names), 300)
        for name in names:  # Flags are taken apart before any is obeyed.
            for command in ("cli", "completion"):
                _, err = self.start(command, name, "1", "--help").communicate()
                self.assertEqual(err, b"", name)


if __name__ == "__main__":
    unittest.main()
