"""Nothing that a user said is lost, and nothing that they took back stays."""

import json
import os
import random
import resource
import shutil
import signal
import stat
import time
import unittest
from pathlib import Path

from tests.app.program import ProgramTest, model, saying
from tests.app.terminal import CTRL_C, ENDLESS, PROMPT, STATE, UP, Terminal, TerminalTest

# Release 0.1.0 wrote these, in a chat that its lines in `history` made.
RELEASED = Path(__file__).parent / "data/0.1.0"
OK = saying("ok")


class KeptChats(TerminalTest):
    def chats(self) -> list[list[str]]:
        return sorted(self.saved_messages(str(path)) for path in self.chat_files())

    def history(self) -> list[str]:
        return (self.folder / STATE / "history").read_text().splitlines()[1:]

    def converse(self, *lines: str, flags: list[str] = OK) -> list[str]:
        terminal = self.chat(*flags)
        for line in lines:
            terminal.enter(line)
        return self.quit(terminal)

    def test_each_chat_has_its_own_file(self) -> None:
        first, second = self.chat(*OK), self.chat(*OK)
        for terminal, line in ((first, "A"), (second, "B"), (first, "C"), (second, "/clear")):
            terminal.enter(line)
        second.enter("D")
        self.converse("E")
        self.assertEqual(self.chats(), [["A", "C"], ["B"], ["D"], ["E"]])
        self.assertEqual(self.history(), ["A", "B", "C", "/clear", "D", "E"])
        first.enter("F")
        self.assertEqual(self.converse("G", flags=["--resume"]), ["A", "C", "F", "G"])

    def test_two_terminals_that_resume_one_chat_keep_both_ends(self) -> None:
        self.converse("A")
        first, second = self.chat("--resume"), self.chat("--resume")
        first.enter("B")
        self.assertIn("This chat goes on in", second.enter("C"))
        self.assertEqual(self.chats(), [["A", "B"], ["A", "C"]])

    def test_a_named_chat_is_written_back_with_what_was_added_by_hand(self) -> None:
        question = {"role": "user", "content": "A", "at": "noon"}
        messages = [question, {"role": "assistant", "content": "a"}]
        chat = {"format": "gannet-chat", "version": 1, "title": "Mine", "messages": messages}
        self.write("work.json", b"\xef\xbb\xbf" + json.dumps(chat).encode() + b"\r\n")
        self.converse("/system S", "B", flags=["--resume", "work.json", *OK])
        self.converse("C", flags=["--resume"])
        self.assertEqual(self.saved_messages("work.json"), ["A", "B", "C"])
        saved = json.loads((self.folder / "work.json").read_bytes())
        self.assertEqual((saved["title"], saved["messages"][1]), ("Mine", question))

    def test_a_write_protected_chat_goes_on_elsewhere(self) -> None:
        self.converse("A", "/save work.json")
        (self.folder / "work.json").chmod(0o400)
        self.assertEqual(self.converse("B", flags=["--resume", "work.json"]), ["A", "B"])
        self.assertEqual(self.saved_messages("work.json"), ["A"])

    def test_save_asks_before_it_replaces_another_chat(self) -> None:
        self.converse("A", "/save work.json", "B", "/undo", "C", "/save work.json")
        terminal = self.chat(*OK)
        terminal.enter("D")
        for answer, kept in (("", ["A", "C"]), ("y", ["D"])):
            self.assertIn("holds another chat. Replace it?", terminal.enter("/save work.json"))
            terminal.enter(answer)
            self.assertEqual(self.saved_messages("work.json"), kept)

    def test_the_last_release_s_chat_and_history_are_taken_over(self) -> None:
        shutil.copytree(RELEASED, self.folder / STATE)
        released = json.loads((RELEASED / "last-chat.json").read_bytes())
        terminal = self.chat("--resume", *OK)
        terminal.enter(UP)
        self.assertEqual(self.quit(terminal), ["你好 \\n", "Two\nlines", "Two\nlines"])
        self.assertFalse((self.folder / STATE / "last-chat.json").exists())
        (resumed,) = (json.loads(path.read_bytes()) for path in self.chat_files())
        self.assertEqual(resumed["messages"][:-2], released["messages"])
        for part in ("settings", "variables"):
            self.assertEqual(resumed[part], released[part])

    def test_a_new_chat_spares_the_last_release_s(self) -> None:
        shutil.copytree(RELEASED, self.folder / STATE)
        self.converse("New")
        self.assertEqual(self.chats(), [["New"], ["你好 \\n", "Two\nlines"]])

    def test_damaged_files_are_moved_aside(self) -> None:
        for name in ("last-chat.json", "history"):
            self.write(f"{STATE}/{name}", b'{"format": "gannet-ch')
        self.assertEqual(self.converse("A"), ["A"])
        self.assertEqual(self.history(), ["A"])
        aside = [path.read_bytes() for path in (self.folder / STATE).glob("*.damaged-*")]
        self.assertEqual(aside, [b'{"format": "gannet-ch'] * 2)

    def test_a_full_disk_leaves_the_history_and_the_chat_going(self) -> None:
        self.converse("A")
        terminal = self.chat("--resume")
        resource.prlimit(terminal.process.pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
        self.assertRegex(terminal.enter("B"), r"(?s)history: cannot write.*ok.*is not saved")
        self.assertEqual((self.history(), self.chats()), (["A"], [["A"]]))
        resource.prlimit(terminal.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        terminal.enter("C")
        self.assertEqual(self.chats(), [["A", "B", "C"]])

    def test_a_signal_during_a_reply_saves_it_and_restores_the_terminal(self) -> None:
        for number in (signal.SIGTERM, signal.SIGHUP):
            terminal = self.chat(*ENDLESS)
            terminal.press(f"{number.name}\r")
            terminal.expect("xxx")
            terminal.process.send_signal(number)
            self.assert_ends(terminal, -number)
            self.assertEqual(self.saved_messages(self.latest_chat()), [number.name])
            self.assertRegex(self.saved_messages(self.latest_chat(), "assistant")[0], "^xxx+$")

    def test_a_closed_terminal_saves_the_reply(self) -> None:
        terminal = self.chat(*ENDLESS)
        terminal.press("Go\r")
        terminal.expect("xxx")
        terminal.close()
        self.assertEqual(terminal.process.wait(20), -signal.SIGHUP)
        self.assertEqual(self.chats(), [["Go"]])

    def test_a_signal_before_the_first_token_saves_the_question(self) -> None:
        terminal = self.chat("-f", self.write("long", b"word " * 20_000))
        terminal.expect("Reading the prompt")
        terminal.process.terminate()
        self.assert_ends(terminal, -signal.SIGTERM)
        self.assertEqual(self.chats(), [["word " * 20_000]])

    def test_a_cancelled_regen_keeps_the_earlier_reply(self) -> None:
        messages = [{"role": "user", "content": "A"}, {"role": "assistant", "content": "Dear"}]
        chat = {"format": "gannet-chat", "version": 1, "messages": messages}
        terminal = self.chat("--resume", self.write("c", json.dumps(chat).encode()), *ENDLESS)
        terminal.press("/regen\r")
        terminal.expect("xxx")
        terminal.press(CTRL_C)
        terminal.expect("The earlier reply is kept.*" + PROMPT)
        self.assertEqual(self.saved_messages("c", "assistant"), ["Dear"])

    def test_resume_restores_all_that_shapes_a_reply(self) -> None:
        template = self.write("t", b"{% for m in messages %}[{{ m.content }}]{% endfor %}")
        schema = self.write("s", b'{"const": "one, two"}')
        flags = ["--chat-template-file", template, "-jf", schema, "-r", ",", "-l", "9-inf"]
        self.converse("A", "/set top-k 3", "/think off", flags=flags)
        for name in (template, schema):
            (self.folder / name).unlink()
        out, err = self.gannet("chat", "--resume", "--json", stdin=b"B\n/set\n/save c")
        reply = json.loads(out)
        self.assertEqual((reply["text"], reply["prompt_tokens"]), ('"one', len('[A]["one][B]')))
        self.assertRegex(err, r"top-k +3\n")
        saved = json.loads((self.folder / "c").read_bytes())
        self.assertEqual(saved["variables"], {"enable_thinking": False})
        self.assertEqual(saved["rules"]["logit_bias"], [[9, False]])
        self.assertEqual(self.gannet("chat", "--resume", *OK, stdin=b"B")[0], "ok\n")
        self.assertEqual(self.gannet("chat", stdin=b"/load c\nC", code=4)[0], '"one\n')

    def test_undo_erases_the_turn_everywhere(self) -> None:
        terminal = self.chat(*OK, "--prompt-cache", "cache")
        for line in ("secret", "/undo"):
            terminal.enter(line)
        terminal.press("/exit\r")
        self.assert_ends(terminal, 0)
        as_tokens = "secret".encode("utf-32-le")
        files = [path for path in self.folder.rglob("*") if path.is_file()]
        self.assertEqual({path.name for path in files}, {"history", "cache"})
        for path in files:
            self.assertNotIn(b"secret", path.read_bytes())
            self.assertNotIn(as_tokens, path.read_bytes())

    def test_only_their_owner_can_read_the_files(self) -> None:
        self.addCleanup(os.umask, os.umask(0))
        (self.folder / self.write("work.json", b"")).chmod(0o644)
        self.converse("A", "/save work.json", flags=[*OK, "--prompt-cache", "cache"])
        modes = [stat.S_IMODE(p.stat().st_mode) for p in self.folder.rglob("*") if p.is_file()]
        self.assertEqual(modes, [0o600] * 4)

    def test_200_kills_lose_no_finished_turn_and_no_line(self) -> None:
        """Each of two chats goes on from its own file. One dies while both are writing."""
        chance = random.Random(1)
        finished: list[list[str]] = [["a"], ["b"]]
        files = []
        for (line,) in finished:
            self.converse(line)
            files.append(self.latest_chat())
        terminals: list[Terminal] = [self.chat("--resume", file) for file in files]
        turn_seconds = 0.01
        for kill in range(200):
            victim, lines = chance.randrange(2), [f"a{kill}", f"b{kill}"]
            start = time.monotonic()
            for terminal, line in zip(terminals, lines, strict=True):
                terminal.press(line + "\r")
            time.sleep(chance.uniform(0, 1.5 * turn_seconds))
            terminals[victim].process.kill()
            if "Generation" in terminals[victim].last_words():
                finished[victim].append(lines[victim])
            terminals[1 - victim].expect("Generation.*?" + PROMPT)
            finished[1 - victim].append(lines[1 - victim])
            turn_seconds = min(0.8 * turn_seconds + 0.2 * (time.monotonic() - start), 0.03)
            terminals[victim].close()
            terminals[victim] = self.chat("--resume", files[victim])
        for file, lines in zip(files, finished, strict=True):
            self.assertEqual([m for m in self.saved_messages(file) if m in lines], lines)
            self.assertLessEqual(set(self.saved_messages(file)), set(self.history()))


class Saving(ProgramTest):
    def test_save_replaces_no_other_chat(self) -> None:
        self.gannet("chat", *OK, stdin=b"One\n/save work.json\nTwo\n/save work.json\n")
        later = b'{"format": "gannet-chat", "version": 2, "messages": []}'
        self.write("later.json", later)
        lines = b"Other\n/save work.json\n/save later.json\n/save new\n/clear\nMore\n/save new\n"
        self.assertEqual(self.gannet("chat", *OK, stdin=lines, code=1)[1].count("as it is"), 3)
        self.assertEqual(self.saved_messages("work.json"), ["One", "Two"])
        self.assertEqual(self.saved_messages("new"), ["Other"])
        self.assertEqual((self.folder / "later.json").read_bytes(), later)

    def test_a_neighbour_is_untouched(self) -> None:
        names = [self.write(f"{name}.incomplete", b"Mine") for name in ("n.json", "cache")]
        self.gannet("chat", *OK, "--prompt-cache", "cache", stdin=b"One\n/save n.json\n")
        self.assertEqual([(self.folder / name).read_bytes() for name in names], [b"Mine"] * 2)

    def test_a_model_that_changes_under_a_chat_is_an_error(self) -> None:
        for content, why in ((Path(model("other")).read_bytes(), "changed"), (b"", "cut short")):
            self.write("m.gguf", Path(model("plain")).read_bytes())
            process = self.start("chat", "-m", "m.gguf", *OK)
            assert process.stdin and process.stdout
            process.stdin.write(b"One\n")
            process.stdin.flush()
            self.assertEqual(process.stdout.readline(), b"ok\n")
            self.write("m.gguf", content)
            out, err = process.communicate(b"Two\n/set temp 0\n/save c\n", timeout=60)
            self.assertEqual((process.returncode, out), (1, b""))
            self.assertRegex(err.decode(), f"gannet: m.gguf: the file .*{why} while")
            self.assertEqual(self.saved_messages("c"), ["One"])


if __name__ == "__main__":
    unittest.main()
