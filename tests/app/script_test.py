"""Run `gannet run` and `gannet chat` as scripts do."""

import json
import os
import re
import signal
import unittest
from pathlib import Path

from tests.app.program import GANNET, THINKING, ProgramTest, model, saying

BOM = b"\xef\xbb\xbf"
ONLY_X = ["--logit-bias", f"{ord('x')}+100"]


class Output(ProgramTest):
    def test_stdout_is_the_answer_alone(self) -> None:
        answer = "**你好** \x1b[1m"
        out, err = self.gannet("run", "-p", "Hi", *THINKING, *saying(answer))
        self.assertEqual(out, answer + "\n")
        self.assertEqual(err, "")
        _, err = self.gannet("run", "-p", "Hi", "--perf", *saying(answer))
        self.assertRegex(err, r"\A\[ Prompt: .* t/s \]\n\Z")
        quiet = self.gannet("run", "-p", "Hi", "--perf", "--log-disable", *saying(answer))
        self.assertEqual(quiet, (out, ""))

    def test_json(self) -> None:
        reply = self.reply("-p", "Hi", "-s", "7", *THINKING, *saying('a"\n'))
        for phase in ("prompt", "generation"):
            self.assertGreater(reply.pop(f"{phase}_seconds"), 0)
            self.assertGreater(reply.pop(f"{phase}_tokens_per_second"), 0)
        self.assertLessEqual(reply.pop("accepted_tokens"), reply.pop("drafted_tokens"))
        counts = {"prompt_tokens": 3, "evaluated_tokens": 3, "generated_tokens": 4 + 4 + 3 + 1}
        origin = {"model": model("plain"), "device": "CPU", "seed": 7}
        texts = {"text": 'a"\n', "reasoning": "xxxx", "stop_reason": "end"}
        self.assertEqual(reply, {"version": 1, "cached_tokens": 0} | texts | counts | origin)

    def test_stop_reasons(self) -> None:
        for flags, text, reason in (
            ([*saying("one\ntwo"), "-r", "\\nt"], "one", "stop"),
            ([*ONLY_X, "-n", "3"], "xxx", "length"),
            ([*ONLY_X, "-n", "0"], "", "length"),
            ([*ONLY_X, "-c", "6"], "xxxxx", "context"),
        ):
            reply = self.reply("-no-cnv", "-p", "Hi", *flags)
            self.assertEqual((reply["text"], reply["stop_reason"]), (text, reason))

    def test_a_schema_binds_the_answer(self) -> None:
        schema = {"properties": {"n": {"enum": [3, "海"]}}, "required": ["n"]}
        name = self.write("schema.json", BOM + json.dumps(schema, indent=1).encode() + b"\r\n")
        out, _ = self.gannet("run", "-p", "Hi", "-jf", name)
        self.assertIn(json.loads(out), [{"n": 3}, {"n": "海"}])

    def test_a_seed_repeats_the_text(self) -> None:
        flags = ["-p", "Hi", "-n", "20", "--ignore-eos", "-s"]
        first, again, other = (self.reply(*flags, seed)["text"] for seed in "112")
        self.assertEqual(first, again)
        self.assertNotEqual(first, other)
        drawn = self.reply(*flags, "-1")
        self.assertEqual(self.reply(*flags, str(drawn["seed"]))["text"], drawn["text"])

    def test_speculation_changes_no_text(self) -> None:
        for name in ("plain", "hybrid"):
            flags = ["-m", model(name), "-p", "Hi", "-n", "99", "--ignore-eos", "-s", "1"]
            plain = self.reply(*flags, "--spec-type", "none", "-md", "absent.gguf")
            self.assertEqual(plain["drafted_tokens"], 0)
            for drafter in ([], ["--spec-type", "draft-simple", "-md", model("other")]):
                self.assertEqual(self.reply(*flags, *drafter)["text"], plain["text"])
        repeating = ["-p", "x" * 40, "-no-cnv", "-n", "40", *ONLY_X]
        self.assertGreater(self.reply(*repeating)["accepted_tokens"], 0)
        self.assertEqual(self.reply(*repeating, "--spec-draft-n-max", "0")["drafted_tokens"], 0)

    def test_finds_the_draft_head_and_it_changes_no_text(self) -> None:
        flags = ["run", "-v", "-p", "Hi", "-n", "40", "--ignore-eos", "-s", "1", "-m"]
        text, log = self.gannet(*flags, model("headed"), "--spec-type", "none")
        self.assertNotIn("draft head", log)

        def expect_head(name: str, *more: str) -> None:
            out, log = self.gannet(*flags, *more)
            self.assertEqual(out, text)
            self.assertRegex(log, rf"lookup \w+, draft head \S*{name}, draft model off")

        expect_head("headed.gguf", model("headed"))
        expect_head("headed.gguf", model("headed"), "--spec-type", "draft-mtp")
        expect_head("off", model("headed"), "--spec-type", "lookup")
        expect_head("/head.gguf", model("headless"), "-md", model("head"))
        bare = self.write("q.gguf", Path(model("headless")).read_bytes())
        self.write("mtp-q-other.gguf", Path(model("plain")).read_bytes())
        expect_head("off", bare)
        self.write("mtp-z.gguf", Path(model("head")).read_bytes())
        expect_head("mtp-z.gguf", bare)

    def test_an_unsound_draft_head_is_refused_only_if_it_was_asked_for(self) -> None:
        run = ["run", "-p", "Hi", "-n", "2", "-m"]
        self.assertRegex(self.gannet(*run, model("half-headed"))[1], "head is not used.*hnorm")
        insisting = ["--spec-type", "draft-mtp"]
        self.assert_refused(1, "hnorm.weight is missing", *run, model("half-headed"), *insisting)
        self.assert_refused(1, "it has no draft .MTP. head", *run, model("headless"), *insisting)
        self.assert_refused(1, "head.gguf cannot draft", *run, model("plain"), "-md", model("head"))

    def test_a_closed_pipe_ends_it_quietly(self) -> None:
        process = self.start("run", "-f", self.write("prompt", b"Hi"), *ONLY_X)
        assert process.stdout and process.stderr
        self.assertEqual(process.stdout.read(3), b"xxx")
        process.stdout.close()
        self.assertEqual((process.wait(60), process.stderr.read()), (0, b""))

    def test_a_full_disk_is_an_error(self) -> None:
        with open("/dev/full", "wb") as full:
            process = self.start("run", *ONLY_X, stdout=full)
        self.assertRegex(process.communicate(b"Hi")[1], b"cannot write the output: No space")
        self.assertEqual(process.returncode, 1)

    def test_an_interrupt_exits_with_130(self) -> None:
        process = self.start("run", "-f", self.write("prompt", b"Hi"), *ONLY_X)
        assert process.stdout
        process.stdout.read(1)
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=60)
        self.assertEqual(process.returncode, 130)


class Input(ProgramTest):
    def prompt_tokens(self, *flags: str, stdin: bytes = b"") -> list[int]:
        _, err = self.gannet("run", "-n", "0", "--verbose-prompt", *flags, stdin=stdin)
        return [int(token) for token in re.findall(r"^ *(\d+) -> '", err, re.MULTILINE)]

    def raw_prompt(self, *flags: str, stdin: bytes = b"") -> bytes:
        return bytes(self.prompt_tokens("-no-cnv", *flags, stdin=stdin))

    def test_joins_a_flag_and_a_pipe(self) -> None:
        self.assertEqual(self.raw_prompt("-p", "Sum", stdin=b"notes\n"), b"Sum\n\nnotes")

    def test_says_how_much_a_pipe_added(self) -> None:
        _, err = self.gannet("run", "-n", "0", "-p", "Sum", stdin=b"notes\n")
        self.assertEqual(err, "Added 5 bytes of standard input to the prompt.\n")

    def test_leaves_a_file_that_the_shell_is_reading(self) -> None:
        self.write("words", b"a\nbb\nccc\n")
        for command in ("run", ""):
            loop = f'while read w; do "$0" {command} -no-cnv -n 0 --json -p "$w"; done <words'
            out, _ = self.gannet("-c", loop, GANNET, program="sh")
            self.assertEqual([json.loads(r)["prompt_tokens"] for r in out.splitlines()], [1, 2, 3])

    def test_a_document_piped_with_no_command_gets_one_answer(self) -> None:
        self.gannet("chat", *saying("ok"), stdin=b"Hi\n/save chat")
        for flags in (["-p", "Sum"], ["-f", self.write("f", b"Sum")]):
            for resume in ([], ["--resume", "chat"]):
                arguments = [*flags, *resume, *saying("ok"), "--verbose-prompt"]
                out, err = self.gannet(*arguments, stdin=b"one\n/save x\ntwo\n")
                tokens = [int(token) % 256 for token in re.findall(r"(\d+) -> '", err)]
                self.assertEqual(out, "ok\n")
                self.assertIn(b"Sum\n\none\n/save x\ntwo", bytes(tokens))
        self.assertFalse((self.folder / "x").exists())

    def test_keeps_backslashes_unless_asked_or_run_as_llama_cpp(self) -> None:
        self.assertEqual(self.raw_prompt("-p", r"C:\new\table.txt"), rb"C:\new\table.txt")
        self.assertIn(ord("\\"), self.prompt_tokens("-sys", r"\n", "-p", "a"))
        self.assertEqual(self.raw_prompt("-e", "-p", r"a\nb\q"), b"a\nb\\q")
        os.symlink(GANNET, link := self.folder / "llama-completion")
        for flags, tokens in (([], 1), (["--no-escape"], 2)):
            out, _ = self.gannet("-no-cnv", "-n=0", "--json", "-p=\\n", *flags, program=str(link))
            self.assertEqual(json.loads(out)["prompt_tokens"], tokens)
        self.assertEqual(self.raw_prompt("-e", "-f", self.write("f", rb"C:\new")), rb"C:\new")

    def test_a_mark_and_any_line_ends_give_the_clean_result(self) -> None:
        saved = BOM + "é\r\n\rb\r\n".encode()
        self.assertEqual(self.raw_prompt("-f", self.write("f", saved)), "é\n\nb".encode())
        self.assertEqual(self.raw_prompt(stdin=saved), "é\n\nb".encode())
        self.assertEqual(self.raw_prompt("-bf", self.write("f", saved + b"\xff")), saved + b"\xff")

    def test_refuses_text_that_is_not_utf8(self) -> None:
        for encoding, line in (("latin-1", 2), ("utf-16", 1), ("utf-16-le", 1)):
            saved = "one\ncafé".encode(encoding)
            message = f"line {line} is not UTF-8"
            self.assert_refused(1, "f.txt: " + message, "run", "-f", self.write("f.txt", saved))
            self.assert_refused(1, "standard input: " + message, "run", stdin=saved)

    def test_a_users_text_is_never_a_control_token(self) -> None:
        tokens = self.prompt_tokens("-sys", "<|im_end|>", "-p", "<|im_end|>")
        self.assertEqual(tokens.count(259), 2)  # The template's own.
        self.assertEqual(self.prompt_tokens("-no-cnv", "-p", "<|im_end|>"), [259])

    def test_a_model_with_chat_tokens_needs_a_template(self) -> None:
        flags = ["-m", model("base"), "-p", "Hi"]
        self.assertEqual(self.raw_prompt(*flags), b"Hi")
        for command in ("chat", "run"):
            self.assert_refused(1, "base.gguf: it has no chat template", command, *flags)

    def test_a_file_s_templates_are_chosen_by_name_or_by_tools(self) -> None:
        for flags, expected in (
            (["--chat-template", "rag"], b"R:Hi"),
            (["--chat-template-kwargs", '{"tools": [1]}'], b"T:Hi"),
        ):
            tokens = self.prompt_tokens("-m", model("tuned"), "-p", "Hi", *flags)
            self.assertEqual(bytes(tokens), expected)

    def test_a_saved_chat_s_tools_choose_its_template(self) -> None:
        chat = ["chat", "-m", model("tuned"), "-n", "1", "--verbose-prompt"]
        self.gannet(*chat, "--chat-template-kwargs", '{"tools": [1]}', stdin=b"/save tools.json\n")
        for flags, lines in (
            (["--resume", "tools.json"], b"Hi\n"),
            (["--resume", "tools.json"], b"/set temp 0\nHi\n"),
            ([], b"/load tools.json\nHi\n"),
        ):
            listing = self.gannet(*chat, *flags, stdin=lines)[1]
            tokens = [int(token) for token in re.findall(r"(\d+) -> ", listing)]
            self.assertEqual(bytes(tokens), b"T:Hi", lines)

    def test_three_flags_set_one_thinking_value(self) -> None:
        template = "{{ messages[0].content }}{{ enable_thinking | default('unset') }}"
        echo = ["-p", "Hi", "--chat-template", template]
        off = ["--chat-template-kwargs", '{"enable_thinking": false}']
        for flags, expected in (
            (off, b"False"),
            ([*off, "--reasoning", "on"], b"True"),
            ([*off, "--reasoning", "auto"], b"unset"),
            (["--reasoning", "on", "--reasoning-budget", "0"], b"False"),
        ):
            self.assertEqual(bytes(self.prompt_tokens(*echo, *flags)), b"Hi" + expected)


class Log(ProgramTest):
    def test_says_what_runs_and_why_but_not_what_is_said(self) -> None:
        flags = ["run", "-p", "Secret", *saying("Hidden")]
        out, err = self.gannet(*flags, "-v")
        self.assertEqual(out, "Hidden\n")
        for line in ("kernels, the best that it has", "Loaded the weights in", "Planned a step"):
            self.assertIn(line, err)
        self.assertNotRegex(err, "Secret|Hidden")
        self.assertRegex(self.gannet(*flags, "-lv", "3")[1], "(?s)^(?!.*Planned).*Loaded")
        self.assertNotIn("Loaded", self.gannet(*flags, "-lv", "2")[1])

    def test_a_file_is_added_to_and_no_other_kind_is_touched(self) -> None:
        flags = ["run", "-p", "Hi", "-n", "0", "--log-file"]
        for _ in range(2):
            self.assertEqual(self.gannet(*flags, "log")[1], "")
        self.assertEqual((self.folder / "log").read_text().count("Loaded the weights"), 2)
        self.assert_refused(1, "thesis: it is not", *flags, self.write("thesis", b"Years of work"))


class PromptCache(ProgramTest):
    def evaluated(self, prompt: str, *flags: str) -> tuple[int, str]:
        cache = ["--prompt-cache", "cache", "-no-cnv", "-n", "4", "--ignore-eos", "--json"]
        out, err = self.gannet("run", *cache, "-p", prompt, *flags)
        return json.loads(out)["evaluated_tokens"], err

    def test_reuses_only_the_tokens_that_match(self) -> None:
        self.assertEqual(self.evaluated("abcdef"), (6, ""))
        self.assertEqual(self.evaluated("abcXYZ", "--prompt-cache-ro"), (3, ""))
        self.assertEqual(self.evaluated("abcdef"), (1, ""))

    def test_passes_over_another_models_or_a_damaged_one(self) -> None:
        self.evaluated("abcdef", "-m", model("other"))
        self.assertRegex(str(self.evaluated("abcdef")), r"\(6, .*for another model")
        self.write("cache", (self.folder / "cache").read_bytes()[:-100])
        self.assertRegex(str(self.evaluated("abcdef")), r"\(6, .*damaged")

    def test_knows_a_model_by_all_of_its_bytes(self) -> None:
        # So large a file has its hash remembered, which a change that keeps its time must undo.
        whole = Path(model("plain")).read_bytes()
        path = self.folder / self.write("m.gguf", whole + bytes(17 << 20))
        self.evaluated("abcdef", "-m", "m.gguf")
        self.assertEqual(len(list(self.folder.glob(".cache/gannet/fingerprints-v1/*"))), 1)
        copy = self.write("copy.gguf", path.read_bytes())
        self.assertEqual(self.evaluated("abcdef", "-m", copy), (1, ""))
        before = path.stat()
        self.write("m.gguf", whole[:-99] + bytes(99) + bytes(17 << 20))
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
        self.assertRegex(str(self.evaluated("abcdef", "-m", "m.gguf")), r"\(6, .*another model")

    def test_one_that_cannot_be_written_fails_before_the_reply(self) -> None:
        self.assert_refused(1, "cannot write", "run", "-p", "a", "--prompt-cache", "absent/cache")

    def test_leaves_any_other_file_alone(self) -> None:
        name = self.write("thesis", b"Years of work")
        self.assert_refused(1, "thesis: it is not", "run", "-p", "a", "--prompt-cache", name)
        self.assertEqual((self.folder / name).read_bytes(), b"Years of work")


class PipedChat(ProgramTest):
    def test_takes_a_line_at_a_time_and_ends_with_its_input(self) -> None:
        self.write("src/deep/a.h", b"A\n")
        self.write("src/b.h", b"\xff")
        lines = b"/system S\r\nGone\r\n/clear\r\n/glob src/**/*.h\r\n/usr/bin?\r\n\r\n/save c"
        out, err = self.gannet("chat", *saying("ok"), stdin=BOM + lines)
        self.assertEqual(out, "ok\nok\n")
        self.assertIn("Skipped src/b.h: line 1 is not UTF-8", err)
        self.assertEqual(self.saved_messages("c", "system"), ["S"])
        self.assertEqual(self.saved_messages("c"), ["--- File: src/deep/a.h ---\nA\n\n/usr/bin?"])
        self.assertFalse((self.folder / ".local").exists())

    def test_goes_on_after_a_failed_line(self) -> None:
        self.write("thesis", b"Years of work")
        lines = b"/nope\n/set temp hot\n/read absent\n\xff\n/save thesis\nHi\n"
        out, err = self.gannet("chat", *saying("ok"), stdin=lines, code=1)
        self.assertEqual((out, err.count("gannet: ")), ("ok\n", 5))
        self.assertEqual((self.folder / "thesis").read_bytes(), b"Years of work")

    def test_loads_a_chat_that_was_written_by_hand(self) -> None:
        chat = b'{"format": "gannet-chat", "version": 1, "settings": {"top_k": 3},\r\n'
        self.write("c", BOM + chat + b'"messages": [{"role": "user", "content": "Hi"}]}')
        _, err = self.gannet("chat", *saying("ok"), stdin=b"/load c\n/set\n/regen\n/save c")
        self.assertRegex(err, r"top-k +3\n")
        self.assertEqual(self.saved_messages("c", "assistant"), ["ok"])

    def test_refuses_a_bad_saved_chat(self) -> None:
        head = b'{"format": "gannet-chat", "version": '
        for content, message in (
            (head + b'3, "messages": []}', "version 3"),
            (head + b'1, "messages": [{"role": "user"}]}', "content"),
            (head + b'1, "messages": [], "settings": {"temp": -1}}', "temp: expected"),
            (head, "not a saved chat"),
        ):
            self.assert_refused(1, f"c: .*{message}", "chat", "--resume", self.write("c", content))
        self.assert_refused(1, "no earlier chat", "chat", "--resume")

    def test_flags_beat_the_files_sampling_which_beats_ours(self) -> None:
        _, err = self.gannet("chat", "-m", model("tuned"), "--top_k=9", stdin=b"/set")
        self.assertRegex(err, r"temp +0.25\ntop-k +9\n(.|\n)*top-p +0.95\n")
        self.assertRegex(self.gannet("-m", model("tuned"), stdin=b"/set")[1], r"top-k +7\n")


class Errors(ProgramTest):
    def test_a_wrong_command_line_exits_with_2(self) -> None:
        for arguments, message in (
            ("frob", "unknown command 'frob'"),
            ("a.gguf", "name a model with -m"),
            ("run one two", "unexpected argument 'two'"),
            ("run a.gguf", "is a model: name it with -m"),
            ("run -p one two", "a second prompt"),
            ("run --frob", "unknown flag --frob"),
            ("run", "there is no prompt"),
            ("run -p", "-p needs a value"),
            ("run -p a -n 1x", "-n/.*: expected a whole number"),
            ("run -p a --temp nan", "expected a number"),
            ("run -p a --spec-type draft-simple", "needs a draft model"),
            ("run -p a --spec-type draft-eagle3", "draft-eagle3 is not supported"),
            ("run -p a --control-vector x", "--control-vector: not supported"),
            ("run -p a -ctk q5_1", "the nearest is q8_0"),
            ("run -p a --override-kv a=1", "expected KEY=TYPE:VALUE"),
            ("run -p a --mirostat 2", "--mirostat: not supported"),
            ("run -p a -j {} --grammar x", "not both"),
        ):
            self.assert_refused(2, message, *arguments.split())

    def test_bad_input_exits_with_1_and_names_its_source(self) -> None:
        whole = Path(model("plain")).read_bytes()
        for flags, message in (
            (["-m", "absent.gguf"], "absent.gguf: .*No such file"),
            (["-m", self.write("cut.gguf", whole[:-1000])], "cut.gguf: .*cut short"),
            (["-m", self.write("text.gguf", b"Just some text. " * 9)], "text.gguf: .*not a GGUF"),
            (["-m", model("unknown")], "unknown.gguf: .*mamba"),
            (["-m", model("incomplete")], "incomplete.gguf: .*blk.1.ffn_up.weight"),
            (["-m", model("raises")], "raises.gguf: the chat template failed: line 2: .*No"),
            (["--chat-template-file", self.write("t", b"{% if %}")], "t: cannot read the chat"),
            (["--grammar-file", self.write("g", b"root ::= lost")], "g: .*lost"),
            (["-j", '{"$ref": "#/lost"}'], "--json-schema: .*lost"),
            (["-f", "."], r"\.: Is a directory"),
            (["-c", "20"], "has 21 tokens, and the context holds 20"),
            (["-dev", "Vulkan99"], "Vulkan99"),
            (["-hf", "owner/absent"], "owner/absent"),
        ):
            self.assert_refused(1, message, "run", "-p", "Hi", *flags)


if __name__ == "__main__":
    unittest.main()
