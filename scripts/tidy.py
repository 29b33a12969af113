"""Run clang-tidy on source files, except those that passed before with the same inputs.

Usage: tidy.py BUILD_FOLDER FILE...
"""

import hashlib
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PASSED = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "gannet" / "tidy"


def output_of(*command: str) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def fingerprint(build: Path, compile_command: str, tool: str) -> str:
    """A hash of the flags and of every project file that the last build of this source read."""
    words = compile_command.split()
    target = words[words.index("-o") + 1]
    listing = output_of("ninja", "-C", str(build), "-t", "deps", target).splitlines()
    if not listing[0].endswith("(VALID)"):
        sys.exit(f"{target} is not built")
    digest = hashlib.sha256((tool + compile_command.replace(str(ROOT), "")).encode())
    for line in filter(None, listing[1:]):
        path = (build / line.strip()).resolve()
        if path.is_relative_to(ROOT):
            digest.update(path.read_bytes())
    return digest.hexdigest()


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    wanted = {Path(name).resolve() for name in sys.argv[2:]}
    entries = json.loads((build / "compile_commands.json").read_text())
    commands = {entry["file"]: entry["command"] for entry in entries}
    tool = output_of("clang-tidy", "--version") + (ROOT / ".clang-tidy").read_text()
    PASSED.mkdir(parents=True, exist_ok=True)
    # Otherwise each thread's ninja may rewrite a long log of dependencies at once.
    output_of("ninja", "-C", str(build), "-t", "recompact")

    def passes(source: str) -> bool:
        stamp = PASSED / fingerprint(build, commands[source], tool)
        if stamp.exists():
            return True
        for_gcc = ["unknown-warning-option", "unused-command-line-argument"]  # Its own flags.
        flags = ["--quiet", *(f"--extra-arg=-Wno-{name}" for name in for_gcc), "-p", str(build)]
        result = subprocess.run(
            ["clang-tidy", *flags, source], check=False, capture_output=True, text=True
        )
        if result.returncode != 0:
            print(result.stdout + result.stderr, flush=True)
            return False
        stamp.touch()
        return True

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(passes, [name for name in commands if Path(name) in wanted]))
    print(f"clang-tidy: {sum(results)} of {len(results)} files are clean")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
