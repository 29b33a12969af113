"""What the tests that use a pseudo-terminal share."""

import fcntl
import os
import re
import select
import termios
import time
from pathlib import Path

from tests.app.program import GANNET, ProgramTest
from tests.app.screen import Screen

CTRL_A, CTRL_C, CTRL_D, CTRL_W, CTRL_X_E = "\x01", "\x03", "\x04", "\x17", "\x18\x05"
UP, LEFT, CTRL_LEFT, BACKSPACE, ALT_ENTER = "\x1b[A", "\x1b[D", "\x1b[1;5D", "\x7f", "\x1b\r"
DOWN, CTRL_P, CTRL_U = "\x1b[B", "\x10", "\x15"
PASTE_ON, PASTE_OFF = "\x1b[?2004h", "\x1b[?2004l"
PROMPT = "\n> "
ENDLESS = ["--ignore-eos", "--logit-bias", f"{ord('x')}+100"]
STATE = ".local/state/gannet"
PATIENCE = 20  # Seconds.


def paste(text: str) -> str:
    return "\x1b[200~" + text.replace("\n", "\r") + "\x1b[201~"


class Terminal:
    """One run of the program, and all that it has shown."""

    def __init__(
        self, test: ProgramTest, arguments: list[str], columns: int = 100, program: str = GANNET
    ) -> None:
        self.keyboard, self.device = os.openpty()
        self.descriptors = [self.keyboard, self.device]
        test.addCleanup(self.close)
        termios.tcsetwinsize(self.device, (24, columns))
        self.columns, self.mode = columns, termios.tcgetattr(self.device)
        self.output, self.seen = b"", 0
        self.process = test.start(
            *arguments,
            program=program,
            stdin=self.device,
            stdout=self.device,
            stderr=self.device,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )

    def close(self) -> None:
        while self.descriptors:
            os.close(self.descriptors.pop())

    def text(self) -> str:
        return self.output.decode(errors="ignore")

    def read_more(self, deadline: float, wanted: object) -> None:
        if not select.select([self.keyboard], [], [], max(0, deadline - time.monotonic()))[0]:
            raise AssertionError(f"expected {wanted!r} after {self.text()[-1500:]!r}")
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

    def last_words(self) -> str:
        """Waits for the program to end, and returns the output that is new."""
        self.process.wait(PATIENCE)
        while select.select([self.keyboard], [], [], 0)[0]:
            self.output += os.read(self.keyboard, 1 << 16)
        return self.text()[self.seen :]


class TerminalTest(ProgramTest):
    def chat(self, *flags: str, columns: int = 100) -> Terminal:
        """Returns at the first prompt, unless the flags give the first message."""
        terminal = Terminal(self, ["chat", *flags], columns)
        terminal.expect(r"quits\." if "-f" in flags else r"quits\..*?" + PROMPT)
        return terminal

    def chat_files(self) -> list[Path]:
        return list((self.folder / STATE / "chats").glob("*.json"))

    def latest_chat(self) -> str:
        return str(max(self.chat_files(), key=lambda path: path.stat().st_mtime_ns))

    def assert_ends(self, terminal: Terminal, code: int) -> None:
        terminal.expect(re.escape(PASTE_OFF))
        self.assertEqual(terminal.process.wait(PATIENCE), code)
        self.assertEqual(termios.tcgetattr(terminal.device), terminal.mode)

    def quit(self, terminal: Terminal) -> list[str]:
        """Returns the user's messages in the latest chat."""
        terminal.press(CTRL_D)
        self.assert_ends(terminal, 0)
        return self.saved_messages(self.latest_chat())
