"""Pad a small Llama checkpoint with zeros, so that its matrices' rows are multiples of 256.

Usage: widen_llama.py FROM_FOLDER TO_FOLDER    (needs numpy; the weights must be one bf16 file)

It computes the same function, and llama-quantize can then give it K and IQ formats. That makes a
trained model which is small enough to measure perplexity in every format, or under emulation.
"""

import json
import math
import shutil
import sys
from pathlib import Path
from typing import Any

import numpy as np


def read_tensors(path: Path) -> dict[str, Any]:
    data = path.read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    header = json.loads(data[8:start])
    header.pop("__metadata__", None)
    tensors = {}
    for name, entry in header.items():
        if entry["dtype"] != "BF16":
            sys.exit(f"{path}: {name} is {entry['dtype']}, not BF16")
        first, end = entry["data_offsets"]
        bits = np.frombuffer(data, "<u2", (end - first) // 2, start + first).astype("<u4") << 16
        tensors[name] = bits.view("<f4").reshape(entry["shape"])
    return tensors


def write_tensors(path: Path, tensors: dict[str, Any]) -> None:
    header, at = {}, 0
    for name, values in tensors.items():
        offsets = [at, at := at + values.nbytes]
        header[name] = {"dtype": "F32", "shape": values.shape, "data_offsets": offsets}
    text = json.dumps(header).encode()
    with path.open("wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        file.writelines(values.tobytes() for values in tensors.values())


def main() -> None:
    source, target = map(Path, sys.argv[1:])
    shutil.copytree(source, target, ignore=shutil.ignore_patterns("*.safetensors"))
    config = json.loads((source / "config.json").read_text())
    width = config["hidden_size"]
    growth = math.ceil(width / 256) * 256 / width
    for key in ["hidden_size", "num_attention_heads", "num_key_value_heads"]:
        config[key] = round(config[key] * growth)
    config["rms_norm_eps"] /= growth  # The zeros lower a mean square by as much.
    (target / "config.json").write_text(json.dumps(config))

    kept = [config["vocab_size"], config["intermediate_size"]]
    tensors = read_tensors(source / "model.safetensors")
    for name, values in tensors.items():
        padding = [(0, 0 if size in kept else round(size * growth) - size) for size in values.shape]
        tensors[name] = np.pad(values / math.sqrt(growth) if "norm" in name else values, padding)
    write_tensors(target / "model.safetensors", tensors)


if __name__ == "__main__":
    main()
