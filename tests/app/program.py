"""What the program's tests share. GANNET_BUILD names the build folder."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

BUILD = Path(os.environ.get("GANNET_BUILD", "build")).resolve()
GANNET = str(BUILD / "gannet")


def model(name: str) -> str:
    """One of write_models.cpp's, in which each byte is a token."""
    return str(BUILD / f"tests/app/models/{name}.gguf")


def saying(text: str) -> list[str]:
    """Flags that leave a model only this answer."""
    return ["--grammar", 'root ::= "' + "".join(f"\\U{ord(c):08x}" for c in text) + '"']


# Flags that make a model think "xxxx" before it answers.
THINKING = [
    *("--chat-template", "{{ messages[-1].content }}<think>"),
    *("--reasoning-budget", "4", "--logit-bias", f"{ord('x')}+100"),
]


class ProgramTest(unittest.TestCase):
    """Runs the program in an empty folder, which is also its home, with no network."""

    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.environment = {
            "PATH": os.environ["PATH"],
            "HOME": folder.name,
            "TERM": "xterm",
            "HF_HUB_OFFLINE": "1",
            "LLAMA_ARG_MODEL": model("plain"),
            "LLAMA_ARG_DEVICE": "CPU",
            "LLAMA_ARG_THREADS": "1",
        }

    def start(
        self, *arguments: str, program: str = GANNET, **streams: Any
    ) -> subprocess.Popen[bytes]:
        pipes: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = subprocess.Popen(
            [program, *arguments], cwd=self.folder, env=self.environment, **(pipes | streams)
        )
        self.enterContext(process)
        self.addCleanup(process.kill)
        return process

    def gannet(
        self, *arguments: str, stdin: bytes = b"", code: int = 0, program: str = GANNET
    ) -> tuple[str, str]:
        """Returns stdout and stderr, having checked the exit code."""
        process = self.start(*arguments, program=program)
        out, err = process.communicate(stdin, timeout=60)
        self.assertEqual(process.returncode, code, err)
        return out.decode(errors="replace"), err.decode(errors="replace")

    def use_vulkan(self) -> None:
        names = ("LD_LIBRARY_PATH", "VK_DRIVER_FILES", "VK_ICD_FILENAMES", "XDG_RUNTIME_DIR")
        self.environment |= {name: os.environ[name] for name in names if name in os.environ}
        if "Vulkan0" in self.gannet("devices")[0]:
            return
        self.assertNotEqual(os.environ.get("GANNET_REQUIRE_VULKAN"), "1", "there is no Vulkan0")
        raise unittest.SkipTest("there is no Vulkan0")

    def reply(self, *flags: str, stdin: bytes = b"") -> Any:
        return json.loads(self.gannet("run", "--json", *flags, stdin=stdin)[0])

    def assert_answers(self, *command: str) -> None:
        out = self.gannet(*command[1:], "run", "-p", "Hi", *saying("ok"), program=command[0])[0]
        self.assertEqual(out, "ok\n")

    def assert_refused(self, code: int, message: str, *arguments: str, stdin: bytes = b"") -> None:
        out, err = self.gannet(*arguments, stdin=stdin, code=code)
        self.assertEqual(out, "")
        self.assertRegex(err, rf"\Agannet: .*{message}.*\n\Z")

    def write(self, name: str, content: bytes) -> str:
        (self.folder / name).parent.mkdir(exist_ok=True, parents=True)
        (self.folder / name).write_bytes(content)
        return name

    def saved_messages(self, name: str, role: str = "user") -> list[str]:
        messages = json.loads((self.folder / name).read_bytes())["messages"]
        return [message["content"] for message in messages if message["role"] == role]
