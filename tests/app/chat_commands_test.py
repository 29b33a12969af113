"""The commands that come back to a chat, change it, and take things out of it."""

import base64
import json
import re
import unittest
from pathlib import Path

from tests.app.program import THINKING, model, saying
from tests.app.screen import Screen
from tests.app.terminal import STATE, TerminalTest

OK = saying("ok")
ONLY_X = ["--logit-bias", f"{ord('x')}+100"]


class ChatCommands(TerminalTest):
    def piped(self, *lines: str, flags: list[str] = OK, code: int = 0) -> tuple[str, str]:
        return self.gannet("chat", *flags, stdin="\n".join(lines).encode(), code=code)

    def converse(self, *lines: str) -> None:
        terminal = self.chat(*OK)
        for line in lines:
            terminal.enter(line)
        self.quit(terminal)

    def ids(self, *words: str) -> list[str]:
        return re.findall(r"(?m)^([0-9a-f]{7})  20", self.gannet("chats", *words)[0])

    def test_chats_are_listed_searched_resumed_and_deleted(self) -> None:
        self.assertEqual(self.gannet("chats"), ("", "No chat is kept.\n"))
        self.converse("About Émus", "and their\\\reggs")
        self.converse("About puffins")
        emus, puffins = self.ids()
        self.assertRegex(self.gannet("chats")[0], r"2 turns  plain.gguf\n    About Émus\n")
        self.assertEqual((self.ids("éMUS eggs"), self.ids("émus puffins")), ([emus], []))

        terminal = self.chat("--resume", emus)
        terminal.expect_screen([">"], column=2)
        shown = "\n".join(Screen(terminal.text(), 100).lines())
        self.assertIn("> About Émus\n\nok\n\n> and their\n  eggs\n\nok\n", shown)
        terminal.enter("More")
        self.quit(terminal)
        self.assertEqual(self.ids(), [puffins, emus])

        self.assert_refused(1, "0000000: there is no such", "chats", "--delete", f"{emus},0000000")
        self.assert_refused(2, "the id is empty", "chats", "--delete", "")
        self.gannet("chats", "--delete", emus)
        self.assertEqual(self.ids(), [puffins])
        self.assertNotIn("eggs", (self.folder / STATE / "history").read_text())

    def test_a_damaged_chat_is_listed_and_a_user_s_own_file_is_never_deleted(self) -> None:
        self.piped("Hi", "/save mine.json")
        terminal = self.chat("--resume", "mine.json")
        terminal.enter("More")
        self.quit(terminal)
        self.write(f"{STATE}/chats/bad.json", b"{")
        self.assertIn("It cannot be read", self.gannet("chats")[0])
        self.gannet("chats", "--delete", ",".join(self.ids()))
        self.assertEqual((self.ids(), self.saved_messages("mine.json")), ([], ["Hi", "More"]))

    def test_a_cut_reply_goes_on_as_if_it_had_not_been(self) -> None:
        for name in ("plain", "hybrid"):
            flags = ["-m", model(name), "--temp", "0", "--grammar", "root ::= [A-Z]{12}"]
            whole = self.piped("Hi", flags=flags)[0]
            self.piped("Hi", f"/save {name}", flags=[*flags, "-n", "5"], code=4)
            self.assertTrue(
                json.loads((self.folder / name).read_bytes())["messages"][-1]["cut_short"]
            )
            lines = ("/set n -", "/continue", f"/save {name}", "/continue")
            out, err = self.piped(*lines, flags=["--resume", name, *flags[:2]], code=1)
            self.assertEqual(
                (out, self.saved_messages(name, "assistant")), (whole, [whole.strip()])
            )
            self.assertIn("not one that was cut short", err)
            self.assertNotIn(b"cut_short", (self.folder / name).read_bytes())

    def test_a_reply_that_was_cut_in_its_reasoning_goes_on_there(self) -> None:
        flags = [*THINKING, *OK, "--json", "-n", "3"]
        out, _ = self.piped("Hi", "/set n -", "/continue", flags=flags)
        replies = [(r["reasoning"], r["text"]) for r in map(json.loads, out.splitlines())]
        self.assertEqual(replies, [("xxx", ""), ("xxxxxxx", "ok")])

    def test_a_cut_is_marked_on_a_terminal(self) -> None:
        terminal = self.chat(*ONLY_X, "-n", "2")
        self.assertIn("cut short: /continue", terminal.enter("Hi"))
        self.assertRegex(terminal.enter("/history"), r"(?s)Hi.*xx.*\[cut short\]")

    def test_another_model_takes_the_conversation_on(self) -> None:
        lines = ["One", "/model absent.gguf", f"/model {model('base')}", "Two"]
        lines += [f"/model {model('hybrid')}", "Three", "/save c", "/model"]
        out, err = self.piped(*lines, flags=[*OK, "--json", "--lora", model("adapter")], code=1)
        replies = [json.loads(line) for line in out.splitlines()]
        self.assertEqual([Path(r["model"]).stem for r in replies], ["plain", "plain", "hybrid"])
        self.assertGreater(replies[2]["prompt_tokens"], replies[1]["prompt_tokens"])
        self.assertRegex(err, r"(?s)absent.gguf: .*base.gguf: it has no chat.*\* hybrid.gguf")
        self.assertEqual(self.saved_messages("c"), ["One", "Two", "Three"])
        self.assertEqual(json.loads((self.folder / "c").read_bytes())["model"], model("hybrid"))

    def test_set_takes_any_flag_that_can_change(self) -> None:
        lines = ["/set n 3", "A", "/set stop xx", "B", "/set stop -", "/set ctx-size 300", "/stats"]
        lines += ["/set json", "C", "/set json off", "/set sys Be brief", "/set l -"]
        lines += ['/set grammar root ::= "no"', "D", "/save c"]
        out, err = self.piped(*lines, flags=ONLY_X)
        self.assertRegex(out, r'\Axxx\n\{.*"text":"xxx".*\}\nno\n\Z')
        self.assertIn("of 300 tokens", err)
        saved = json.loads((self.folder / "c").read_bytes())
        self.assertEqual(saved["rules"], {"grammar": 'root ::= "no"', "max_tokens": 3})
        self.assertEqual(self.saved_messages("c", "system"), ["Be brief"])

    def test_a_setting_that_fails_changes_nothing(self) -> None:
        bad = ["dev Vulkan99", "grammar root ::= lost", "file x", "frob 1", "temp", "n x"]
        out, err = self.piped("A", *(f"/set {line}" for line in bad), "B", code=1)
        self.assertEqual((out, err.count("gannet: ")), ("ok\nok\n", len(bad)))

    def test_history_shows_the_last_turns(self) -> None:
        _, err = self.piped("One", "Two", "/history 1", "/history")
        self.assertEqual(err, "> Two\n\nok\n" + "> One\n\nok\n\n> Two\n\nok\n")

    def test_copy_goes_to_the_desktop_or_else_the_terminal(self) -> None:
        reply = "Run **é**:\n```sh\nls\x1b\n```"
        terminal = self.chat(*saying(reply))
        terminal.enter("Hi")
        for command, text in (("/copy", reply), ("/copy code", "ls\x1b")):
            (sent,) = re.findall(r"\x1b\]52;c;(.*?)\x07", terminal.enter(command))
            self.assertEqual(base64.b64decode(sent).decode(), text.replace("\x1b", "␛"))
        (self.folder / self.write("bin/wl-copy", b"#!/bin/sh\ncat >copied")).chmod(0o700)
        self.environment["PATH"] = f"{self.folder}/bin:{self.environment['PATH']}"
        self.environment["WAYLAND_DISPLAY"] = "none"
        self.piped("Hi", "/copy")
        self.assertEqual((self.folder / "copied").read_text(), "ok")

    def test_markdown_is_saved_over_nothing_but_its_own(self) -> None:
        flags = [*THINKING, *saying("```\nopen")]
        self.write("thesis.md", b"Years of work")
        self.piped("/system S", "Hi", "/save notes.md", "/save thesis.md", flags=flags, code=1)
        expected = "\n## System\n\nS\n\n## User\n\nHi\n\n## Assistant\n\n> xxxx\n\n```\nopen\n```\n"
        self.assertEqual((self.folder / "notes.md").read_text().split("\n", 1)[1], expected)
        self.assertEqual((self.folder / "thesis.md").read_bytes(), b"Years of work")
        self.assertIn("holds another chat", self.piped("Other", "/save notes.md", code=1)[1])
        self.piped("A", "/save own.md", "/undo", "B", "/save own.md")


if __name__ == "__main__":
    unittest.main()
