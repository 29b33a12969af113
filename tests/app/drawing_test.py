"""Replies as an emulated screen shows them."""

import random
import re
import time
import unittest

from tests.app.program import BUILD, saying
from tests.app.screen import Screen
from tests.app.terminal import PATIENCE, Terminal, TerminalTest

WIDTHS = (37, 80, 200)
PROSE = "Gannets plunge from thirty metres, folding their wings a heartbeat before impact. " * 4
CHINESE = "塘鹅是一种大型海鸟，它们（成群地）从高空俯冲入水，捕食鱼类。" * 5
EMOJI = "Flags 🇳🇿 and thumbs 👍🏽 and a family 👨‍👩‍👧 and a cafe\u0301 and a heart ❤️ fly past. " * 4
HEADINGS = ["Species", "Whereabouts", "Wingspan", "Population", "Conservation", "Remarks"]
CELLS = ["Northern", "Atlantic coasts", "180 cm", "**1,800,000**", "Least concern", PROSE[:81]]
TABLE = "\n".join(f"| {' | '.join(row)} |" for row in [HEADINGS, ["---"] * 6, *[CELLS] * 9])
CODE = "def dive(bird):\n\tif bird.depth > 20:  # " + "deep " * 44 + "\n\t\treturn 'up'"
REPLIES = {
    "prose": PROSE * 4,
    "blocks": f"# Title\n\n1. **Bold** {PROSE}\n   - *nested* {PROSE}\n\n> {PROSE}\n\n---\n`x`",
    "Chinese": CHINESE,
    "emoji": EMOJI,
    "table": f"Before | this\n\n{TABLE}\nAfter",
    "code": f"```python\n{CODE}\n```\nAfter",
    "unclosed": f"**Bold {PROSE}\n`code {PROSE}\n[link](http\n| a | b |\n```c\n/* {PROSE}",
}


def words(text: str) -> list[str]:
    return re.findall(r"[A-Za-z]+", text)


class Drawing(TerminalTest):
    def output(self, text: str | bytes, columns: int, piece: int = 1 << 20) -> str:
        name = self.write("reply", text.encode() if isinstance(text, str) else text)
        terminal = Terminal(self, [name, str(piece)], columns, str(BUILD / "tests/app/draw_reply"))
        while not terminal.output.endswith(b"END"):
            terminal.read_more(time.monotonic() + PATIENCE, "END")
        terminal.close()
        return terminal.output.decode().removesuffix("END")

    def screen(self, text: str | bytes, columns: int = 80) -> Screen:
        """Checks that it is the same when the text comes a byte at a time."""
        whole, bytewise = (Screen(self.output(text, columns, n), columns) for n in (1 << 20, 1))
        self.assertEqual(bytewise.lines(), whole.lines())
        self.assertEqual(bytewise.styled(), whole.styled())
        self.assertEqual((bytewise.row, bytewise.column), (whole.row, 0))
        return whole

    def lines(self, text: str | bytes, columns: int = 80) -> list[str]:
        return self.screen(text, columns).lines()[:-1]

    def style_of(self, screen: Screen, word: str) -> str:
        (row,) = (i for i, line in enumerate(screen.lines()) if word in line)
        return screen.styles[row, screen.lines()[row].index(word)]

    def test_words_are_whole_however_the_reply_arrives(self) -> None:
        for name, reply in REPLIES.items():
            for columns in WIDTHS:
                with self.subTest(name, columns=columns):
                    shown = words("\n".join(self.lines(reply, columns)))
                    if name == "table":
                        self.assertEqual(set(shown), set(words(reply)))
                        self.assertEqual(shown.count("heartbeat"), 9)
                    elif name == "unclosed":  # The terminal wraps its code.
                        expected = words(reply.split("```")[0])
                        self.assertEqual(shown[: len(expected)], expected)
                    elif name != "code":
                        self.assertEqual(shown, words(reply))

    def test_random_marks_give_one_screen(self) -> None:
        chance = random.Random(1)
        parts = [*"*_`#>-|[]() \n\n\t\\海", "**", "```", "1. ", "word ", "|---|", "\n\n", "😀"]
        for _ in range(30):
            self.screen("".join(chance.choices(parts, k=150)), chance.choice((5, *WIDTHS)))

    def test_chinese_fills_its_rows_and_punctuation_starts_none(self) -> None:
        for columns in WIDTHS:
            lines = self.lines(CHINESE, columns)
            self.assertEqual("".join(lines), CHINESE)
            self.assertGreaterEqual(min(map(len, lines[:-1])), columns // 2 - 2)
            for line in lines:
                self.assertNotRegex(line, "^[，。）]|（$")

    def test_no_emoji_is_parted(self) -> None:
        for columns in WIDTHS:
            self.assertEqual(" ".join(self.lines(EMOJI, columns)), EMOJI.strip())

    def test_lists_and_quotes_hang(self) -> None:
        reply = "10. one two three four\n    * five six seven\n> > eight nine ten eleven"
        expected = ["10. one two three", "    four", "    • five six", "      seven"]
        self.assertEqual(self.lines(reply, 17), [*expected, "│ │ eight nine", "│ │ ten eleven"])

    def test_marks_become_styles(self) -> None:
        screen = self.screen("## Head\n**bold** *slant* `code` [link](a/link) ***both***")
        self.assertEqual(screen.lines()[:2], ["Head", "bold slant code link (a/link) both"])
        styles = [self.style_of(screen, word) for word in words("Head bold slant code link both")]
        self.assertEqual(styles, ["1;4", "1", "3", "38;5;31", "4", "1;3"])

    def test_what_is_no_mark_stays(self) -> None:
        text = [
            "2*3*4 and 2**3 + 4**5, a * b, __init__ and snake_case_name, <b>&#27;</b>, #1",
            "[1]: http://a.b",
            "def f():",
            "    # *x* stays",
            "**open `open",
            "a | b",
        ]
        self.assertEqual(self.lines("\n".join(text)), text)

    def test_a_table_is_aligned_wrapped_or_listed(self) -> None:
        reply = "| 鸟 | Count |\n|:-:|--:|\n| `a|b` | 7 | more |\n| sea birds | 12 |"
        wide = ["   鸟     │ Count │", "──────────┼───────┼─────", "   a|b    │     7 │ more"]
        self.assertEqual(self.lines(reply), [*wide, "sea birds │    12 │"])
        self.assertEqual(self.lines(reply, 21)[-2:], [" sea   │    12 │", "birds  │       │"])
        self.assertEqual(self.lines(reply, 18)[:4], ["• 鸟: a|b", "  Count: 7", "  more", ""])

    def test_code_is_coloured_and_written_as_it_is(self) -> None:
        reply = "1. Run:\n   ```python\n" + re.sub("(?m)^", "   ", CODE) + "\n   ```"
        written = re.sub(r"\x1b\[[\d;]*m", "", self.output(reply, 37))
        self.assertIn("\n" + CODE + "\n", written.replace("\r\n", "\n"))
        screen = self.screen(reply, 300)
        styles = [self.style_of(screen, word) for word in ("def", "dive", "20", "#", "'up'")]
        self.assertEqual(styles, ["38;5;133", "", "38;5;31", "38;5;244", "38;5;64"])

    def test_no_control_character_reaches_the_terminal(self) -> None:
        controls = "".join(chr(code) for code in range(0xA0) if code < 32 or code > 126)
        payload = controls.replace("\n", "").encode() + b"\x1b[2J\x9b\xff\xc2"
        for form in (b"%b", b"```%b\n%b", b"|%b|\n|-|\n|%b|", b"[a](%b)", b"# `%b`", b"    %b"):
            text = form.replace(b"%b", payload)
            self.assertNotRegex(self.output(text, 80, 1), r"\x1b(?!\[[\d;]*[mAGJ])|\x1b\[2J")
            self.assertIn("␛", "".join(self.lines(text)))

    def test_the_program_draws_so_and_a_pipe_gets_the_bytes(self) -> None:
        reply = REPLIES["blocks"] + "\n" + CHINESE
        run = ["run", "Hi", "--no-perf", *saying(reply + "\n§")]
        terminal = Terminal(self, run, 37)
        shown = Screen(terminal.expect("§") + terminal.last_words(), 37)
        self.assertEqual(shown.lines()[:-2], self.lines(reply, 37))
        self.assertEqual(self.gannet(*run)[0], reply + "\n§\n")


if __name__ == "__main__":
    unittest.main()
