"""Print tests/reference/blocks.txt: what the `gguf` package makes of each format.

Usage: pin_blocks.py PATH/TO/libggml-base.so    (llama.cpp's, for the formats that `gguf` lacks)

F8_E4M3 comes from the `ml_dtypes` package.

A line is `decode` or `encode`, a format, its bytes in hexadecimal, and then their values.
"""

import ctypes
import sys
from typing import Any

import ml_dtypes
import numpy as np
from gguf import GGML_QUANT_SIZES, GGMLQuantizationType, quants

DECODED = ["F32", "F16", "BF16", "Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q8_0", "Q4_K", "Q5_K", "Q6_K"]
DECODED += ["Q2_K", "Q3_K", "IQ1_S", "IQ1_M", "IQ2_XXS", "IQ2_XS", "IQ2_S", "IQ3_XXS", "IQ3_S"]
DECODED += ["IQ4_NL", "IQ4_XS", "TQ1_0", "TQ2_0", "MXFP4", "NVFP4"]
BY_LLAMA_CPP = {"Q1_0": (128, 18), "Q2_0": (64, 18)}  # Values and bytes in a block.
ENCODED = ["F32", "F16", "Q8_0", "Q4_0"]


def show(action: str, name: str, data: bytes, values: list[float]) -> None:
    print(action, name, data.hex(), *(f"{value:.9g}" for value in values))


def decode(name: str, data: Any) -> Any:
    if name not in BY_LLAMA_CPP:
        return quants.dequantize(data, GGMLQuantizationType[name])
    size, block_bytes = BY_LLAMA_CPP[name]
    values = np.zeros(data.size // block_bytes * size, np.float32)
    function = getattr(ctypes.CDLL(sys.argv[1]), f"dequantize_row_{name.lower()}")
    function(data.tobytes(), ctypes.c_void_p(values.ctypes.data), ctypes.c_int64(values.size))
    return values


def main() -> None:
    random = np.random.default_rng(1)
    for name in [*DECODED, *BY_LLAMA_CPP]:
        size, block_bytes = BY_LLAMA_CPP.get(name) or GGML_QUANT_SIZES[GGMLQuantizationType[name]]
        blocks = 32 if size == 1 else 8 if name.endswith("FP4") else 2
        while True:
            data = random.integers(0, 256, block_bytes * blocks, np.uint8)
            values = decode(name, data)
            if np.isfinite(values).all():
                break
        show("decode", name, data.tobytes(), values.tolist())
    codes = np.array([code for code in range(256) if code % 128 != 127], np.uint8)  # All but NaN.
    show("decode", "F8_E4M3", codes.tobytes(), codes.view(ml_dtypes.float8_e4m3fn).astype(float).tolist())
    for name in ENCODED:
        # Ordinary values, then values that are subnormal in f16, then zeros.
        values = (random.standard_normal(96) * np.repeat([3, 1e-5, 0], 32)).astype(np.float32) + 0
        encoded = quants.quantize(values, GGMLQuantizationType[name])
        show("encode", name, encoded.tobytes(), values.tolist())


if __name__ == "__main__":
    main()
