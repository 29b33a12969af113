#!/usr/bin/env python3
"""Time `gannet bench` and other programs' llama-bench in turns, and print a Markdown table.

A COMMAND is split as a shell would split it, and may start with NAME=VALUE settings. Flags after
`--` go to every program. A rate is the median of all of a program's repetitions in all rounds.

    compare.py -m a.gguf b.gguf --peer llama.cpp 'cpu/llama-bench -fa 1' -- -t 8
    compare.py -m a.gguf -d 0,4096 --json raw.json --gannet 'build/gannet bench -dev Vulkan0' \\
        --peer llama.cpp 'GGML_VK_DISABLE_COOPMAT2=1 vulkan/llama-bench -fa 1'
"""

import argparse
import json
import shlex
import statistics
import subprocess
import sys
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

FORMAT_VERSION = 1
OURS = "gannet"


class Test(NamedTuple):
    prompt: int
    generated: int
    depth: int

    def __str__(self) -> str:
        name = f"pp{self.prompt}" if self.prompt else f"tg{self.generated}"
        return f"{name} @ d{self.depth}" if self.depth else name


@dataclass
class Run:
    """One process, and the rows that it printed."""

    program: str
    model: str
    command: list[str]
    rows: list[dict[str, Any]]
    error: str


def read_rows(output: str) -> list[dict[str, Any]]:
    """Some peers write their logs to stdout, around and between the rows."""
    rows = []
    for start in (index for index, letter in enumerate(output) if letter == "{"):
        try:
            row, _ = json.JSONDecoder().raw_decode(output, start)
        except json.JSONDecodeError:
            continue
        if "samples_ts" in row:
            rows.append(row)
    return rows


def measure(program: str, model: str, command: list[str]) -> Run:
    result = subprocess.run(
        ["env", *command],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    rows = read_rows(result.stdout)
    if result.returncode == 0 and rows:
        return Run(program, model, command, rows, "")
    last_words = " / ".join(result.stderr.strip().splitlines()[-3:])
    return Run(program, model, command, [], f"exit status {result.returncode}: {last_words}")


def median_rate(runs: list[Run], program: str, model: str, test: Test) -> float | None:
    samples: list[float] = []
    for run in runs:
        if (run.program, run.model) != (program, model):
            continue
        rows = [r for r in run.rows if (r["n_prompt"], r["n_gen"], r.get("n_depth", 0)) == test]
        if len(rows) > 1:
            sys.exit(f"{program} ran {test} with several settings; give each flag one value")
        samples += [rate for row in rows for rate in row["samples_ts"]]
    return statistics.median(samples) if samples else None


def table_row(cells: list[str]) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def table_head(peers: list[str]) -> str:
    names = ["Model", "Test", f"{OURS} t/s"]
    for peer in peers:
        names += [f"{peer} t/s", f"{OURS} / {peer}"]
    return table_row(names) + "\n" + table_row(["---"] * 2 + ["---:"] * (len(names) - 2))


def rate_cells(ours: float | None, theirs: list[float | None]) -> list[str]:
    def show(rate: float | None) -> str:
        return "no result" if rate is None else f"{rate:,.{0 if rate >= 1000 else 1}f}"

    cells = [show(ours)]
    for rate in theirs:
        cells += [show(rate), f"{ours / rate:.2f}" if ours and rate else ""]
    return cells


def describe(program: str, command: list[str], runs: list[Run]) -> str:
    """What the program itself says that it ran on."""
    row = next((row for run in runs if run.program == program for row in run.rows), {})
    keys = ["build_commit", "cpu_info", "gpu_info", "backends", "devices", "n_threads"]
    facts = [f"{key} {row[key]}" for key in keys if row.get(key)]
    return f"- {program}: " + "; ".join([f"`{shlex.join(command)}`", *facts])


def parse_arguments() -> argparse.Namespace:
    def numbers(text: str) -> list[int]:
        return [int(word) for word in text.split(",")]

    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    built = shlex.quote(str(Path(__file__).resolve().parent.parent / "build/gannet"))
    add("-m", "--model", nargs="+", action="extend", required=True, metavar="FILE")
    add("--peer", nargs=2, action="append", required=True, metavar=("NAME", "COMMAND"))
    add("--gannet", default=f"{built} bench", metavar="COMMAND", help="default: this clone's")
    add("-p", type=numbers, default=[512], metavar="N,...", help="prompts (512); 0 for none")
    add("-n", type=numbers, default=[128], metavar="N,...", help="generations (128); 0 for none")
    add("-d", type=numbers, default=[0], metavar="N,...", help="depths (0)")
    add("-r", type=int, default=3, metavar="N", help="repetitions in each process (3)")
    add("--rounds", type=int, default=3, metavar="N", help="turns that each program takes (3)")
    add("--json", type=Path, metavar="FILE", help="keep every command and all that it reported")
    words = [*sys.argv[1:], "--"]
    end = words.index("--")
    options = parser.parse_args(words[:end], argparse.Namespace(common=words[end + 1 : -1]))
    if len({OURS, *(name for name, _ in options.peer)}) <= len(options.peer):
        parser.error(f"each peer needs a name of its own, other than {OURS}")
    for model in options.model:
        if not Path(model).is_file():
            parser.error(f"{model}: no such file")
    return options


def run_rounds(
    options: argparse.Namespace, commands: dict[str, list[str]], model: str, depth: int
) -> list[Run]:
    flags = ["-m", model, "-r", str(options.r), "-o", "json"]
    flags += ["-p", ",".join(map(str, options.p)), "-n", ",".join(map(str, options.n))]
    flags += ["-d", str(depth)] if depth else []  # Some peers lack this flag.
    order = list(commands)
    runs = []
    for _ in range(options.rounds):
        for program in list(order):
            run = measure(program, model, commands[program] + flags)
            runs.append(run)
            if run.error:
                print(f"{program} failed on {model}: {run.error}", file=sys.stderr)
                order.remove(program)
        order = order[1:] + order[:1]  # No program always goes first.
    return runs


def main() -> int:
    options = parse_arguments()
    named = [(OURS, options.gannet), *options.peer]
    commands = {name: shlex.split(command) + options.common for name, command in named}
    peers = list(commands)[1:]
    runs: list[Run] = []
    all_compared = True

    print(table_head(peers), flush=True)
    for model in options.model:
        for depth in options.d:
            runs += run_rounds(options, commands, model, depth)
            if options.json:
                raw = {"version": FORMAT_VERSION, "runs": [asdict(run) for run in runs]}
                options.json.write_text(json.dumps(raw, indent=1) + "\n")
            tests = [Test(size, 0, depth) for size in options.p if size]
            tests += [Test(0, size, depth) for size in options.n if size]
            for test in tests:
                ours, *theirs = (median_rate(runs, name, model, test) for name in commands)
                all_compared &= bool(ours) and any(theirs)
                cells = [Path(model).stem, str(test), *rate_cells(ours, theirs)]
                print(table_row(cells), flush=True)

    print(f"\nMedians of {options.rounds} alternating rounds of {options.r} repetitions.\n")
    for name, command in commands.items():
        print(describe(name, command, runs))
    return 0 if all_compared else 1


if __name__ == "__main__":
    sys.exit(main())
