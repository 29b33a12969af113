"""The Windows zip, unpacked under Wine in a folder with an awkward name."""

import json
import os
import shutil
import subprocess
import time
import unittest
import urllib.request
from pathlib import Path
from typing import Any

from tests.app.program import BUILD, GANNET, ProgramTest, model, saying
from tests.app.terminal import CTRL_C, ENDLESS, Terminal

AWKWARD = "Mes modèles 你好"


class OnWindows(ProgramTest):
    def setUp(self) -> None:
        super().setUp()
        self.environment |= {name: os.environ[name] for name in ("WINEPREFIX", "LC_ALL")}
        self.environment["WINEDEBUG"] = "-all"
        self.environment["XDG_STATE_HOME"] = f"Z:{self.folder}/{AWKWARD}/state"
        self.environment["LLAMA_ARG_MODEL"] = f"{AWKWARD}\\modèle.gguf"
        self.write(f"{AWKWARD}/modèle.gguf", Path(model("plain")).read_bytes())
        archive = next(BUILD.with_name("build-windows").glob("gannet-*-windows.zip"))
        shutil.unpack_archive(archive, self.folder / AWKWARD)
        self.exe = str(self.folder / AWKWARD / "bin/gannet.exe")

    def start(
        self, *arguments: str, program: str = GANNET, **streams: Any
    ) -> subprocess.Popen[bytes]:
        return super().start(self.exe, *arguments, program="wine", **streams)

    def test_gives_the_text_and_perplexity_of_linux(self) -> None:
        text = self.write(f"{AWKWARD}/été.txt", b"\xef\xbb\xbf" + b"One line.\r\n" * 60)
        for arguments in (
            ("run", "-f", text, "-p", "Ça va? 你好", "-n", "20", "-s", "1"),
            ("perplexity", "-f", text, "-c", "128"),
        ):
            linux = super().start(*arguments, "-m", model("plain")).communicate()[0]
            self.assertTrue(linux)
            self.assertEqual(self.gannet(*arguments)[0], linux.decode(errors="replace"))

    def test_a_piped_chat_is_saved_and_resumed(self) -> None:
        name = f"{AWKWARD}/où.json"
        self.gannet("chat", *saying("é"), stdin=f"Un\r\n/save {name}\r\n".encode())
        self.gannet("chat", "--resume", name, stdin=f"Deux 你\n/save {name}\n".encode())
        self.assertEqual(self.saved_messages(name), ["Un", "Deux 你"])

    def test_a_console_takes_accents_a_paste_and_ctrl_c(self) -> None:
        terminal = Terminal(self, ["chat", *ENDLESS])

        def type_at_prompt(keys: str) -> None:
            terminal.expect(">")
            time.sleep(1)  # Wine sets the terminal up only once it reads.
            terminal.press(keys)

        type_at_prompt("Ça va\rbien\r")
        terminal.expect("xxx")
        terminal.press(CTRL_C)
        type_at_prompt("/save chat.json\r")
        terminal.expect("Saved")
        self.assertEqual(self.saved_messages("chat.json"), ["Ça va\nbien"])

    def test_a_batch_goes_on_where_it_stopped(self) -> None:
        arguments = ("batch", "--lines", "-o", "out.jsonl", *saying("ok"))
        self.gannet(*arguments, self.write("in.txt", b"a\r\nb\r\n"))
        first = (self.folder / "out.jsonl").read_bytes()
        self.write("out.jsonl", first[:-20])
        self.gannet(*arguments, "in.txt")
        lines = (self.folder / "out.jsonl").read_bytes().splitlines()
        self.assertEqual([json.loads(line)["line"] for line in lines], [1, 2])

    def test_serves_and_keeps_its_port_to_itself(self) -> None:
        server = self.start("serve", "--port", "0", *saying("ok"))
        assert server.stderr is not None
        url = server.stderr.readline().decode().split(" at ")[1].split()[0]
        body = json.dumps({"messages": [{"role": "user", "content": "Hi"}]}).encode()
        headers = {"Content-Type": "application/json"}
        request = urllib.request.Request(f"{url}/v1/chat/completions", body, headers)
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        self.assertEqual(json.load(direct.open(request))["choices"][0]["message"]["content"], "ok")
        self.assert_refused(1, "cannot listen", "serve", "--port", url.rsplit(":", 1)[1])


if __name__ == "__main__":
    unittest.main()
