"""Time replies with and without speculation, taking turns, and check that their text is the same.

Usage: compare_speculation.py questions|rewrites GANNET FLAG...
The flags name the model, and any draft model or limit. Each reply is a run of its own.
"""

import json
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent

QUESTIONS = [
    "Why is the sky blue?",
    "Write a Python function that checks whether a number is prime.",
    "Give me a recipe for pancakes.",
    "What caused the First World War?",
    "Write a short poem about the sea.",
    "How does a hash table work?",
    "Draft an email that asks my landlord to repair the heating.",
    "Plan a weekend in Lisbon.",
    "A train travels 180 km in 2.5 hours. What is its mean speed? Show your steps.",
    "What is the difference between a virus and a bacterium?",
    "Tell a story about a fox who is afraid of the dark.",
    "How should I prepare for a job interview?",
]
REWRITES = [
    ("Copy this text, changing 'Software' to 'Program'.", "LICENSE"),
    ("Rewrite this script with `build` renamed to `folder`.", "scripts/tidy.py"),
    ("Rewrite this file with `task` renamed to `job`.", "kernels/base/parallel.cpp"),
    ("Correct any spelling mistakes in this text, and give all of it.", "docs/extending.md"),
    ("Give this JSON again with Release changed to Debug.", "CMakePresets.json"),
    ("Rewrite this script with a comment above each command.", "scripts/lint"),
    ("Rewrite this file with `text` renamed to `bytes`.", "engine/text/utf8.cpp"),
    ("Rewrite this file with `columns` renamed to `width`.", "tests/app/screen.py"),
]


def reply(command: list[str], prompt: str) -> Any:
    done = subprocess.run(command, input=prompt, check=True, capture_output=True, text=True)
    return json.loads(done.stdout)


def main() -> int:
    kind, gannet, *flags = sys.argv[1:]
    rewrites = [f"{task}\n\n{(ROOT / name).read_text()[:900]}" for task, name in REWRITES]
    prompts = {"questions": QUESTIONS, "rewrites": rewrites}[kind]
    command = [gannet, "run", "--json", "--seed", "1", *flags]
    ratios, same = [], True
    print("| Prompt | Tokens | Off | On | Ratio | Accepted |\n|---|---:|---:|---:|---:|---:|")
    for prompt in prompts:
        off, on = reply([*command, "--spec-type", "none"], prompt), reply(command, prompt)
        same &= off["text"] == on["text"]
        plain, drafted = (run["generation_tokens_per_second"] for run in (off, on))
        ratios.append(drafted / plain)
        print(
            f"| {prompt[:30]} | {on['generated_tokens']} | {plain:.1f} | {drafted:.1f} "
            f"| {ratios[-1]:.2f} | {on['accepted_tokens']} of {on['drafted_tokens']} |",
            flush=True,
        )
    mean = statistics.geometric_mean(ratios)
    print(f"\nGeometric mean {mean:.2f}, from {min(ratios):.2f} to {max(ratios):.2f}.")
    print("The texts are the same." if same else "THE TEXTS DIFFER.")
    return 0 if same else 1


if __name__ == "__main__":
    sys.exit(main())
