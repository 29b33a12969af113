"""Print formats.txt: the format that llama-quantize gives each tensor of the tests' own models.

Usage: pin_formats.py build/tests/test_quantize PATH/TO/llama-quantize

It needs the `gguf` package. A line is a model, a file type, whether there was an importance matrix,
and for each tensor, in the order of their names, a letter that counts its format's id from A.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import gguf

TYPES = (
    "Q2_K Q2_K_S Q3_K_S Q3_K_M Q3_K_L IQ4_XS IQ4_NL Q4_0 Q4_1 Q4_K_S Q4_K_M Q5_0 Q5_1 Q5_K_S Q5_K_M "
    "Q6_K Q8_0"
)


def main() -> None:
    tests, quantize = sys.argv[1:]
    with tempfile.TemporaryDirectory() as folder:
        # The test fails while its values are stale, and writes its models all the same.
        environment = os.environ | {"GANNET_KEEP_MODELS": folder}
        command = [tests, "--gtest_filter=*AsLlamaCppChooses*"]
        subprocess.run(command, env=environment, check=False, capture_output=True)
        result = f"{folder}/result"
        for model in sorted(Path(folder).glob("*.gguf")):
            for name in TYPES.split():
                for calibrated in [0, 1] if name in ("IQ4_XS", "Q4_0", "Q5_0") else [1]:
                    flags = ["--imatrix", str(model.with_suffix(".imatrix"))] * calibrated
                    command = [quantize, *flags, str(model), result, name]
                    subprocess.run(command, check=True, capture_output=True)
                    tensors = sorted(gguf.GGUFReader(result).tensors, key=lambda each: each.name)
                    letters = "".join(chr(ord("A") + each.tensor_type) for each in tensors)
                    print(model.stem, name, calibrated, letters)


if __name__ == "__main__":
    main()
