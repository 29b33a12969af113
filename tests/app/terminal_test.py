"""Chat with the program through a pseudo-terminal."""

import json
import signal
import termios
import unittest

from tests.app.program import THINKING, saying
from tests.app.screen import Screen
from tests.app.terminal import (
    ALT_ENTER,
    BACKSPACE,
    CTRL_A,
    CTRL_C,
    CTRL_LEFT,
    CTRL_P,
    CTRL_U,
    CTRL_W,
    CTRL_X_E,
    DOWN,
    ENDLESS,
    LEFT,
    PASTE_ON,
    PROMPT,
    UP,
    Terminal,
    TerminalTest,
    paste,
)


class Chat(TerminalTest):
    def test_shows_a_banner_and_the_rates(self) -> None:
        terminal = self.chat(*saying("Hello"), "-c", "500")
        banner = terminal.text()
        self.assertIn(PASTE_ON, banner)
        self.assertRegex(banner, r"(?s)model +plain.gguf.*device +CPU.*context +500 .*memory +1")
        rates = r"\[ Prompt: \d+\.\d t/s \| Generation: \d+\.\d t/s \]"
        self.assertRegex(terminal.enter("Hi"), rf"(?s)Hello\r\n.*{rates}")
        self.assertEqual(self.quit(terminal), ["Hi"])

    def test_a_paste_is_one_message_unchanged(self) -> None:
        pastes = ["/exit", "/exit\n\tcode \\\n\n/clear\\", "ends \\", "long 行\n" * 99, "a\x1b[2Jb"]
        terminal = self.chat(*saying("ok"))
        for text in pastes:
            terminal.press(paste(text) + "\r")
            terminal.expect("Generation.*?" + PROMPT)
        terminal.enter(CTRL_P * 4)
        terminal.enter(f"See {paste('y' * 500)} there")
        self.assertEqual(self.quit(terminal), [*pastes, pastes[1], f"See {'y' * 500} there"])
        self.assertNotIn("\x1b[2J", terminal.text())

    def test_edits_lines_and_recalls_them_in_another_run(self) -> None:
        terminal = self.chat(*saying("ok"))
        terminal.enter("one\\\rtwo" + ALT_ENTER + "three")
        terminal.enter("red green blue" + CTRL_W + "sky" + CTRL_LEFT + "clear ")
        self.assertEqual(self.quit(terminal), ["one\ntwo\nthree", "red green clear sky"])
        terminal = self.chat(*saying("ok"))
        terminal.enter(UP + "!")
        self.assertEqual(self.quit(terminal), ["red green clear sky!"])

    def test_up_and_down_move_within_a_message_before_they_recall(self) -> None:
        terminal = self.chat(*saying("ok"), columns=40)
        terminal.enter("first")
        terminal.enter(
            "海鸟 one\\\rtwo two" + ALT_ENTER + "3" + UP + "A" + UP + "B" + DOWN * 2 + "C"
        )
        terminal.enter("x" * 50 + UP + "D")
        terminal.enter("a" + ALT_ENTER + "b" + UP * 2 + "!")
        terminal.enter("gone kept" + CTRL_LEFT + CTRL_U)
        wrapped = "x" * 10 + "D" + "x" * 40
        expected = ["first", "B海鸟 one\ntAwo two\n3C", wrapped, wrapped + "!", "kept"]
        self.assertEqual(self.quit(terminal), expected)

    def test_triple_quotes_hold_several_lines(self) -> None:
        for flags in ([], ["--simple-io"]):
            terminal = self.chat(*saying("ok"), *flags)
            terminal.enter('/system """Be\rbrief"""')
            terminal.enter('"""\r/exit \\\r\r  two\r"""')
            terminal.enter('say """hi')
            terminal.press("/exit\r")
            terminal.last_words()
            self.assertEqual(
                self.saved_messages(self.latest_chat()), ["/exit \\\n\n  two", 'say """hi']
            )
            self.assertEqual(self.saved_messages(self.latest_chat(), "system"), ["Be\nbrief"])
        terminal = self.chat(*saying("ok"))
        terminal.enter(paste('"""A docstring'))
        self.assertEqual(self.quit(terminal), ['"""A docstring'])

    def test_completes_commands_and_paths(self) -> None:
        self.write("notes/crème.txt", b"\xef\xbb\xbfa\r\nb\r\n")
        terminal = self.chat(*saying("ok"))
        self.assertIn("Added notes/crème.txt", terminal.enter("/rea\tno\t\t"))
        terminal.enter("Well?")
        self.assertEqual(self.quit(terminal), ["--- File: notes/crème.txt ---\na\nb\n\nWell?"])

    def test_lends_the_terminal_to_an_editor(self) -> None:
        script = b"stty -a | grep -q ' icanon' && sed -i s/draft/final/ $1"
        self.environment["EDITOR"] = "sh " + self.write("editor", script)
        terminal = self.chat(*saying("ok"))
        terminal.press("a draft" + LEFT + CTRL_X_E)
        terminal.expect("Generation.*?" + PROMPT)
        self.assertEqual(self.quit(terminal), ["a final"])

    def test_wide_characters_in_forty_columns(self) -> None:
        terminal = self.chat(*saying("海鸟😀" * 8), columns=40)
        terminal.press("a" + "你好😀" * 7)
        terminal.expect_screen(["> a" + "你好😀" * 6, "你好😀"], column=6)
        terminal.press(LEFT * 4 + BACKSPACE * 2 + "b")
        terminal.expect_screen(["> a" + "你好😀" * 5 + "b😀你好", "😀"], column=34)
        terminal.enter("")
        lines = Screen(terminal.text(), 40).lines()
        reply = lines.index("海鸟😀" * 6 + "海鸟")
        self.assertEqual(lines[reply - 2 : reply + 2 : 3], ["  😀", "😀海鸟😀"])
        self.assertEqual(self.quit(terminal), ["a" + "你好😀" * 5 + "b😀你好😀"])

    def test_a_message_taller_than_the_window_shows_around_the_cursor(self) -> None:
        terminal = self.chat(*saying("ok"), columns=40)
        lines = [f"line {number}" for number in range(30)]
        terminal.press(ALT_ENTER.join(lines))
        terminal.expect_screen(lines[-24:], column=7)
        terminal.press(CTRL_A)
        terminal.expect_screen(["", "> line 0", *lines[1:23], ""], column=2)
        terminal.enter("")
        self.assertIn(
            "\n".join(["", "", "> line 0", *(f"  {line}" for line in lines[1:]), "", "ok"]),
            "\n".join(Screen(terminal.text(), 40).lines()),
        )

    def test_ctrl_c_stops_a_reply_and_keeps_it(self) -> None:
        terminal = self.chat(*ENDLESS)
        for message in ("One", "Two"):
            terminal.press(message + "\r")
            terminal.expect("xxx")
            terminal.press(CTRL_C)
            terminal.expect("Cancelled.*?" + PROMPT)
        self.assertEqual(self.quit(terminal), ["One", "Two"])
        self.assertRegex(self.saved_messages(self.latest_chat(), "assistant")[0], "^xxx+$")

    def test_ctrl_c_stops_the_reading_of_a_long_prompt(self) -> None:
        terminal = self.chat(*saying("ok"))
        terminal.enter("One")
        terminal.press(paste("word " * 20_000) + "\r")
        terminal.expect(r"Reading the prompt \[.*?% of 100\d\d\d tokens")
        terminal.press(CTRL_C)
        terminal.expect("Cancelled.*?" + PROMPT)
        terminal.enter("Two")
        self.assertEqual(self.quit(terminal), ["One", "Two"])

    def test_ctrl_c_clears_the_line_and_quits_only_twice_on_an_empty_one(self) -> None:
        terminal = self.chat()
        for keys, answer in (("draft", "\n> "), ("", r"Ctrl\+C again.*?> ")):
            terminal.press(keys)
            terminal.expect(keys)
            terminal.press(CTRL_C)
            terminal.expect(answer)
        terminal.press(CTRL_C)
        self.assert_ends(terminal, 0)

    def test_a_signal_restores_the_terminal(self) -> None:
        for number in (signal.SIGTERM, signal.SIGHUP):
            terminal = self.chat()
            self.assertNotEqual(termios.tcgetattr(terminal.device), terminal.mode)
            terminal.process.send_signal(number)
            self.assert_ends(terminal, -number)

    def test_undo_and_regen(self) -> None:
        terminal = self.chat("-n", "12", "--ignore-eos", "--seed", "1")
        self.assertIn("no turn to take back", terminal.enter("/undo"))
        for line in ("One", "Two", "/undo", "Three", "/save first.json", "/regen"):
            terminal.enter(line)
        self.assertRegex(terminal.enter("/stats"), r"turns +2,(.|\n)* tokens, 1 evaluated")
        self.assertEqual(self.quit(terminal), ["One", "Three"])
        before, after = (
            self.saved_messages(name, "assistant") for name in ("first.json", self.latest_chat())
        )
        self.assertEqual(before[0], after[0])
        self.assertNotEqual(before[1], after[1])

    def test_save_and_resume(self) -> None:
        terminal = self.chat(*saying("ok"))
        for line in (
            "/system Be brief",
            "/set temp 0.3",
            "/think off",
            "你好",
            "/save a chat.json",
        ):
            terminal.enter(line)
        self.quit(terminal)
        expected = {
            "format": "gannet-chat",
            "version": 1,
            "model": self.environment.pop("LLAMA_ARG_MODEL"),
            "settings": {"temp": "0.3"},
            "variables": {"enable_thinking": False},
            "rules": {"grammar": saying("ok")[1]},
            "messages": [
                {"role": "system", "content": "Be brief"},
                {"role": "user", "content": "你好"},
                {"role": "assistant", "content": "ok"},
            ],
        }
        self.assertEqual(json.loads((self.folder / "a chat.json").read_bytes()), expected)
        for source, messages in ((["a chat.json"], ["Two"]), ([], ["Two", "Two"])):
            terminal = self.chat("--resume", *source, *saying("ok"))
            self.assertIn("Resumed at turn", terminal.text())
            self.assertRegex(terminal.enter("/set"), r"temp +0.3\r")
            terminal.enter("Two")
            self.assertEqual(self.quit(terminal), ["你好", *messages])

    def test_overflow_drops_old_turns_and_says_so(self) -> None:
        terminal = self.chat(*saying("ok"), "-c", "160", "-sys", "Rules")
        messages = [f"Message {turn} of a long chat" for turn in range(4)]
        told = [
            "The context is full: dropped the oldest" in terminal.enter(text) for text in messages
        ]
        self.assertEqual(told, [False, False, True, True])
        self.assertIn("the context holds 160", terminal.enter("x" * 200))
        self.assertEqual(self.quit(terminal), messages)

    def test_no_history_keeps_nothing(self) -> None:
        terminal = self.chat("--no-history", *saying("ok"))
        terminal.enter("A secret")
        terminal.press("/exit\r")
        self.assert_ends(terminal, 0)
        self.assertEqual(list(self.folder.iterdir()), [])

    def shown_for(self, *flags: str) -> str:
        return Terminal(self, ["run", "-p", "Hi", *flags]).expect("Generation")

    def test_a_model_cannot_command_the_terminal(self) -> None:
        for flags in ([], ["--raw"]):
            shown = self.shown_for(*flags, *saying("a\x1b]0;title\x07\x1b[2J\x9b1m\rb"))
            self.assertIn("a␛]0;title␇␛[2J\ufffd1mb", Screen(shown, 100).lines())

    def test_styles_reasoning_and_markdown_unless_told_not_to(self) -> None:
        flags = [*THINKING, *saying("a **b** `c`")]
        shown = self.shown_for(*flags)
        for styled in (";244mx", "\x1b[1mb", ";31mc"):
            self.assertIn(styled, shown)
        self.assertIn("a b c", Screen(shown, 100).lines())
        self.environment["NO_COLOR"] = "1"
        self.assertNotRegex(self.shown_for(*flags), r"\x1b\[[\d;]*m")
        shown = self.shown_for(*flags, "--raw")
        self.assertNotIn("\x1b", shown)
        self.assertRegex(shown, r"(?s)xxxx\r\n.*a \*\*b\*\* `c`\r\n")


if __name__ == "__main__":
    unittest.main()
