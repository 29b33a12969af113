"""Chat with the program through a pseudo-terminal."""

import fcntl
import json
import os
import re
import select
import signal
import termios
import time
import unittest

from tests.app.program import THINKING, ProgramTest, saying
from tests.app.screen import Screen

CTRL_A, CTRL_C, CTRL_D, CTRL_W, CTRL_X_E = "\x01", "\x03", "\x04", "\x17", "\x18\x05"
UP, LEFT, CTRL_LEFT, BACKSPACE, ALT_ENTER = "\x1b[A", "\x1b[D", "\x1b[1;5D", "\x7f", "\x1b\r"
PASTE_ON, PASTE_OFF = "\x1b[?2004h", "\x1b[?2004l"
PROMPT = "\n> "
ENDLESS = ["--ignore-eos", "--logit-bias", f"{ord('x')}+100"]
LAST_CHAT = ".local/state/gannet/last-chat.json"
PATIENCE = 20  # Seconds.


def paste(text: str) -> str:
    return "\x1b[200~" + text.replace("\n", "\r") + "\x1b[201~"


class Terminal(ProgramTest):
    def open(self, *arguments: str, columns: int = 100) -> None:
        self.keyboard, self.device = os.openpty()
        self.addCleanup(os.close, self.keyboard)
        self.addCleanup(os.close, self.device)
        termios.tcsetwinsize(self.device, (24, columns))
        self.columns, self.mode = columns, termios.tcgetattr(self.device)
        self.output, self.seen = b"", 0
        self.process = self.start(
            *arguments,
            stdin=self.device,
            stdout=self.device,
            stderr=self.device,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )

    def chat(self, *flags: str, columns: int = 100) -> str:
        self.open("chat", *flags, columns=columns)
        return self.expect(r"quits\..*?> ")

    def text(self) -> str:
        return self.output.decode(errors="ignore")

    def read_more(self, deadline: float, wanted: object) -> None:
        if not select.select([self.keyboard], [], [], max(0, deadline - time.monotonic()))[0]:
            self.fail(f"expected {wanted!r} after {self.text()[-1500:]!r}")
        self.output += os.read(self.keyboard, 1 << 16)

    def expect(self, pattern: str) -> str:
        """Returns the new output, up to the end of the first match."""
        deadline = time.monotonic() + PATIENCE
        while not (match := re.search(pattern, self.text()[self.seen :], re.DOTALL)):
            self.read_more(deadline, pattern)
        self.seen += match.end()
        return match.string[: match.end()]

    def expect_screen(self, last_lines: list[str], column: int) -> None:
        deadline = time.monotonic() + PATIENCE
        while True:
            screen = Screen(self.text(), self.columns)
            if (screen.lines()[-len(last_lines) :], screen.column) == (last_lines, column):
                return
            self.read_more(deadline, (last_lines, column, screen.lines()))

    def press(self, keys: str) -> None:
        os.write(self.keyboard, keys.encode())

    def enter(self, keys: str) -> str:
        self.press(keys + "\r")
        return self.expect(PROMPT)

    def assert_ends(self, code: int) -> None:
        self.expect(re.escape(PASTE_OFF))
        self.assertEqual(self.process.wait(PATIENCE), code)
        self.assertEqual(termios.tcgetattr(self.device), self.mode)

    def quit(self) -> list[str]:
        """Returns the user's messages."""
        self.press(CTRL_D)
        self.assert_ends(0)
        return self.saved_messages(LAST_CHAT)

    def test_shows_a_banner_and_the_rates(self) -> None:
        banner = self.chat(*saying("Hello"), "-c", "500")
        self.assertIn(PASTE_ON, banner)
        self.assertRegex(banner, r"(?s)model +plain.gguf.*device +CPU.*context +500 .*memory +1")
        rates = r"\[ Prompt: \d+\.\d t/s \| Generation: \d+\.\d t/s \]"
        self.assertRegex(self.enter("Hi"), rf"(?s)Hello\r\n.*{rates}")
        self.assertEqual(self.quit(), ["Hi"])

    def test_a_paste_is_one_message_unchanged(self) -> None:
        pastes = ["/exit", "/exit\n\tcode \\\n\n/clear\\", "ends \\", "long 行\n" * 99, "a\x1b[2Jb"]
        self.chat(*saying("ok"))
        for text in pastes:
            self.press(paste(text) + "\r")
            self.expect("Generation.*?" + PROMPT)
        self.enter(UP * 4)
        self.enter(f"See {paste('y' * 500)} there")
        self.assertEqual(self.quit(), [*pastes, pastes[1], f"See {'y' * 500} there"])
        self.assertNotIn("\x1b[2J", self.text())

    def test_edits_lines_and_recalls_them_in_another_run(self) -> None:
        self.chat(*saying("ok"))
        self.enter("one\\\rtwo" + ALT_ENTER + "three")
        self.enter("red green blue" + CTRL_W + "sky" + CTRL_LEFT + "clear ")
        self.assertEqual(self.quit(), ["one\ntwo\nthree", "red green clear sky"])
        self.chat(*saying("ok"))
        self.enter(UP + "!")
        self.assertEqual(self.quit(), ["red green clear sky!"])

    def test_completes_commands_and_paths(self) -> None:
        self.write("notes/crème.txt", b"\xef\xbb\xbfa\r\nb\r\n")
        self.chat(*saying("ok"))
        self.assertIn("Added notes/crème.txt", self.enter("/rea\tno\t\t"))
        self.enter("Well?")
        self.assertEqual(self.quit(), ["--- File: notes/crème.txt ---\na\nb\n\nWell?"])

    def test_lends_the_terminal_to_an_editor(self) -> None:
        script = b"stty -a | grep -q ' icanon' && sed -i s/draft/final/ $1"
        self.environment["EDITOR"] = "sh " + self.write("editor", script)
        self.chat(*saying("ok"))
        self.press("a draft" + LEFT + CTRL_X_E)
        self.expect("Generation.*?" + PROMPT)
        self.assertEqual(self.quit(), ["a final"])

    def test_wide_characters_in_forty_columns(self) -> None:
        self.chat(*saying("海鸟😀" * 8), columns=40)
        self.press("a" + "你好😀" * 7)
        self.expect_screen(["> a" + "你好😀" * 6, "你好😀"], column=6)
        self.press(LEFT * 4 + BACKSPACE * 2 + "b")
        self.expect_screen(["> a" + "你好😀" * 5 + "b😀你好", "😀"], column=34)
        self.enter("")
        lines = Screen(self.text(), 40).lines()
        reply = lines.index("海鸟😀" * 6 + "海鸟")
        self.assertEqual(lines[reply - 1 : reply + 2 : 2], ["😀", "😀海鸟😀"])
        self.assertEqual(self.quit(), ["a" + "你好😀" * 5 + "b😀你好😀"])

    def test_a_message_taller_than_the_window_shows_around_the_cursor(self) -> None:
        self.chat(*saying("ok"), columns=40)
        lines = [f"line {number}" for number in range(30)]
        self.press(ALT_ENTER.join(lines))
        self.expect_screen(lines[-24:], column=7)
        self.press(CTRL_A)
        self.expect_screen(["", "> line 0", *lines[1:23], ""], column=2)
        self.enter("")
        self.assertIn(
            "\n".join(["", "", "> line 0", *lines[1:], "ok"]),
            "\n".join(Screen(self.text(), 40).lines()),
        )

    def test_ctrl_c_stops_a_reply_and_keeps_it(self) -> None:
        self.chat(*ENDLESS)
        for message in ("One", "Two"):
            self.press(message + "\r")
            self.expect("xxx")
            self.press(CTRL_C)
            self.expect("Cancelled.*?" + PROMPT)
        self.assertEqual(self.quit(), ["One", "Two"])
        self.assertRegex(self.saved_messages(LAST_CHAT, "assistant")[0], "^xxx+$")

    def test_ctrl_c_stops_the_reading_of_a_long_prompt(self) -> None:
        self.chat(*saying("ok"))
        self.enter("One")
        self.press(paste("word " * 20_000) + "\r")
        self.expect(r"Reading the prompt \[.*?% of 100\d\d\d tokens")
        self.press(CTRL_C)
        self.expect("Cancelled.*?" + PROMPT)
        self.enter("Two")
        self.assertEqual(self.quit(), ["One", "Two"])

    def test_ctrl_c_clears_the_line_and_quits_only_twice_on_an_empty_one(self) -> None:
        self.chat()
        for keys, answer in (("draft", "\n> "), ("", r"Ctrl\+C again.*?> ")):
            self.press(keys)
            self.expect(keys)
            self.press(CTRL_C)
            self.expect(answer)
        self.press(CTRL_C)
        self.assert_ends(0)

    def test_a_signal_restores_the_terminal(self) -> None:
        for number in (signal.SIGTERM, signal.SIGHUP):
            self.chat(*ENDLESS)
            self.press("Go\r")
            self.expect("xxx")
            self.assertNotEqual(termios.tcgetattr(self.device), self.mode)
            self.process.send_signal(number)
            self.assert_ends(-number)

    def test_undo_and_regen(self) -> None:
        self.chat("-n", "12", "--ignore-eos", "--seed", "1")
        self.assertIn("no turn to take back", self.enter("/undo"))
        for line in ("One", "Two", "/undo", "Three", "/save first.json", "/regen"):
            self.enter(line)
        self.assertRegex(self.enter("/stats"), r"turns +2,(.|\n)* tokens, 1 evaluated")
        self.assertEqual(self.quit(), ["One", "Three"])
        before, after = (
            self.saved_messages(name, "assistant") for name in ("first.json", LAST_CHAT)
        )
        self.assertEqual(before[0], after[0])
        self.assertNotEqual(before[1], after[1])

    def test_save_and_resume(self) -> None:
        self.chat(*saying("ok"))
        for line in (
            "/system Be brief",
            "/set temp 0.3",
            "/think off",
            "你好",
            "/save a chat.json",
        ):
            self.enter(line)
        self.quit()
        expected = {
            "format": "gannet-chat",
            "version": 1,
            "model": self.environment.pop("LLAMA_ARG_MODEL"),
            "settings": {"temp": "0.3"},
            "variables": {"enable_thinking": False},
            "messages": [
                {"role": "system", "content": "Be brief"},
                {"role": "user", "content": "你好"},
                {"role": "assistant", "content": "ok"},
            ],
        }
        self.assertEqual(json.loads((self.folder / "a chat.json").read_bytes()), expected)
        for source, messages in ((["a chat.json"], ["Two"]), ([], ["Two", "Two"])):
            self.assertIn("Resumed at turn", self.chat("--resume", *source, *saying("ok")))
            self.assertRegex(self.enter("/set"), r"temp +0.3\r")
            self.enter("Two")
            self.assertEqual(self.quit(), ["你好", *messages])

    def test_overflow_drops_old_turns_and_says_so(self) -> None:
        self.chat(*saying("ok"), "-c", "160", "-sys", "Rules")
        messages = [f"Message {turn} of a long chat" for turn in range(4)]
        told = ["The context is full: dropped the oldest" in self.enter(text) for text in messages]
        self.assertEqual(told, [False, False, True, True])
        self.assertIn("the context holds 160", self.enter("x" * 200))
        self.assertEqual(self.quit(), messages)

    def test_no_history_keeps_nothing(self) -> None:
        self.chat("--no-history", *saying("ok"))
        self.enter("A secret")
        self.press("/exit\r")
        self.assert_ends(0)
        self.assertEqual(list(self.folder.iterdir()), [])

    def shown_for(self, *flags: str) -> str:
        self.open("run", "-p", "Hi", *flags)
        return self.expect("Generation")

    def test_a_model_cannot_command_the_terminal(self) -> None:
        shown = self.shown_for(*saying("a\x1b]0;title\x07\x1b[2J\x9b1m\rb"))
        self.assertIn("a␛]0;title␇␛[2J\ufffd1mb", shown)

    def test_styles_reasoning_and_markdown_unless_told_not_to(self) -> None:
        flags = [*THINKING, *saying("a **b** `c`")]
        shown = self.shown_for(*flags)
        for styled in ("\x1b[2mx", "\x1b[1mb", "\x1b[36mc"):
            self.assertIn(styled, shown)
        self.environment["NO_COLOR"] = "1"
        shown = self.shown_for(*flags)
        self.assertNotIn("\x1b", shown)
        self.assertRegex(shown, r"(?s)xxxx\r\n.*a \*\*b\*\* `c`\r\n")


if __name__ == "__main__":
    unittest.main()
