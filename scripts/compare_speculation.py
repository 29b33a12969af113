"""Time replies with and without speculation, taking turns, and check that their text is the same.

Each reply is a run of its own, so no drafter starts with anything learnt. Disturbances only ever add
time, so a rate is the best of the rounds.
"""

import argparse
import json
import shlex
import socket
import statistics
import subprocess
import sys
import time
import urllib.error
import urllib.request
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


def peer_rate(command: str, prompt: str) -> float:
    """Starts a llama-server, and asks it once."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    body = json.dumps({"messages": [{"role": "user", "content": prompt}], "seed": 1}).encode()
    request = urllib.request.Request(f"http://127.0.0.1:{port}/v1/chat/completions", body)
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    arguments = [*shlex.split(command), "--port", str(port)]
    with subprocess.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                try:
                    with opener.open(request) as answer:
                        return float(json.load(answer)["timings"]["predicted_per_second"])
                except urllib.error.URLError as error:
                    if isinstance(error, urllib.error.HTTPError) and error.code != 503:
                        raise
                    time.sleep(0.1)  # It is still loading.
        finally:
            server.kill()
    raise SystemExit(f"this ended without an answer: {command}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["questions", "rewrites"])
    parser.add_argument("gannet", help="the program, with flags for the model, drafter and length")
    parser.add_argument("--peer", action="append", default=[], help="llama-server, likewise")
    parser.add_argument("--rounds", type=int, default=1)
    options = parser.parse_args()
    rewrites = [f"{task}\n\n{(ROOT / name).read_text()[:900]}" for task, name in REWRITES]
    program, *flags = shlex.split(options.gannet)
    command = [program, "run", "--json", "--seed", "1", *flags]

    names = ["Off", "On", *(f"Peer {i + 1}" for i in range(len(options.peer)))]
    print(f"| Prompt | Tokens | Accepted | {' | '.join(names)} | On / off |")
    print("|---|" + "---:|" * (len(names) + 3))
    table, same = [], True
    for prompt in QUESTIONS if options.kind == "questions" else rewrites:
        rounds = []
        for _ in range(options.rounds):
            off, on = reply([*command, "--spec-type", "none"], prompt), reply(command, prompt)
            same &= off["text"] == on["text"]
            own = [run["generation_tokens_per_second"] for run in (off, on)]
            rounds.append(own + [peer_rate(peer, prompt) for peer in options.peer])
        rates = [max(column) for column in zip(*rounds, strict=True)]
        table.append(rates)
        print(
            f"| {prompt[:30]} | {on['generated_tokens']} "
            f"| {on['accepted_tokens']} of {on['drafted_tokens']} "
            f"| {' | '.join(f'{rate:.1f}' for rate in rates)} | {rates[1] / rates[0]:.2f} |",
            flush=True,
        )
    means = [statistics.geometric_mean(column) for column in zip(*table, strict=True)]
    cells = " | ".join(f"{mean:.1f}" for mean in means)
    print(f"| Geometric mean | | | {cells} | {means[1] / means[0]:.2f} |\n")
    print("The texts are the same." if same else "THE TEXTS DIFFER.")
    return 0 if same else 1


if __name__ == "__main__":
    sys.exit(main())
