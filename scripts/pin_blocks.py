"""Print tests/reference/blocks.txt: what the `gguf` package makes of each format.

A line is `decode` or `encode`, a format, its bytes in hexadecimal, and then their values.
"""

import numpy as np
from gguf import GGML_QUANT_SIZES, GGMLQuantizationType, quants

DECODED = ["F32", "F16", "BF16", "Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q8_0", "Q4_K", "Q5_K", "Q6_K"]
ENCODED = ["F32", "F16", "Q8_0", "Q4_0"]


def show(action: str, name: str, data: bytes, values: list[float]) -> None:
    print(action, name, data.hex(), *(f"{value:.9g}" for value in values))


def main() -> None:
    random = np.random.default_rng(1)
    for name in DECODED:
        kind = GGMLQuantizationType[name]
        size, block_bytes = GGML_QUANT_SIZES[kind]
        while True:
            data = random.integers(0, 256, block_bytes * (2 if size > 1 else 32), np.uint8)
            values = quants.dequantize(data, kind)
            if np.isfinite(values).all():
                break
        show("decode", name, data.tobytes(), values.tolist())
    for name in ENCODED:
        # Ordinary values, then values that are subnormal in f16, then zeros.
        values = (random.standard_normal(96) * np.repeat([3, 1e-5, 0], 32)).astype(np.float32) + 0
        encoded = quants.quantize(values, GGMLQuantizationType[name])
        show("encode", name, encoded.tobytes(), values.tolist())


if __name__ == "__main__":
    main()
