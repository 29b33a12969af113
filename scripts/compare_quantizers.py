"""Quantize a model with gannet and with llama-quantize, and judge both files against the original.

Both get the same importance matrix, if there is one, and `gannet perplexity` judges both.
"""

import argparse
import re
import subprocess
import tempfile
import time
from pathlib import Path


def output_of(*command: str) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a GGUF file in F16 or BF16")
    parser.add_argument("text", help="to judge on")
    parser.add_argument("types", nargs="+", help="such as Q4_K_M")
    parser.add_argument("--peer", required=True, help="the path of llama-quantize")
    parser.add_argument("--gannet", default="build/gannet")
    parser.add_argument("--imatrix")
    parser.add_argument("--chunks", default="8")
    parser.add_argument("--logits", help="the original's predictions, which are made if absent")
    options = parser.parse_args()
    flags = ["--imatrix", options.imatrix] if options.imatrix else []

    with tempfile.TemporaryDirectory() as folder:
        logits, made = options.logits or f"{folder}/logits", Path(folder) / "made.gguf"
        judge = [options.gannet, "perplexity", "--chunks", options.chunks]
        judge += ["--kl-divergence-base", logits]
        if not Path(logits).exists():
            output_of(*judge, "-m", options.model, "-f", options.text)

        def trial(name: str, *program: str) -> tuple[float, int, float]:
            start = time.monotonic()
            output_of(*program, *flags, options.model, str(made), name)
            seconds = time.monotonic() - start
            said = output_of(*judge, "-m", str(made), "--kl-divergence")
            return seconds, made.stat().st_size, float(re.findall(r"Mean KLD: +(\S+)", said)[0])

        print("| Type | KL | llama.cpp | Ratio | Seconds | llama.cpp | Bytes more |")
        print("|---|" + "---:|" * 6)
        for name in options.types:
            seconds, size, divergence = trial(name, options.gannet, "quantize")
            peer_seconds, peer_size, peer_divergence = trial(name, options.peer)
            print(
                f"| {name} | {divergence:.4f} | {peer_divergence:.4f} "
                f"| {divergence / peer_divergence:.2f} | {seconds:.1f} | {peer_seconds:.1f} "
                f"| {size - peer_size} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
