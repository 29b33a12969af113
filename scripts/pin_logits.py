"""Print tests/models/logits.txt: llama.cpp's last logits for the tests' own tiny models.

Usage: pin_logits.py build/tests/test_models PATH/TO/llama-debug

llama.cpp must be built without GGML_GELU_FP16: that table of GELU moves Gemma's logits by 1e-3.

The first line is the prompt's tokens. Each other line is a model's name and its logits.
"""

import array
import os
import subprocess
import sys
import tempfile
from pathlib import Path

PROMPT = "A gannet folds its wings, and meets the sea at a hundred kilometres an hour."
EXACT = ["-fa", "off", "-ctk", "f32", "-ctv", "f32", "-dev", "none", "-t", "1"]


def numbers(path: Path, type_code: str) -> list[float]:
    return list(array.array(type_code, path.read_bytes()))


def main() -> None:
    tests, llama_debug = sys.argv[1:]
    with tempfile.TemporaryDirectory() as folder:
        # The test fails while its values are stale, and writes its models all the same.
        environment = os.environ | {"GANNET_KEEP_MODELS": folder}
        command = [tests, "--gtest_filter=*GivesLlamaCppsLogits*"]
        subprocess.run(command, env=environment, check=False, capture_output=True)
        for index, model in enumerate(sorted(Path(folder).glob("*.gguf"))):
            saving = ["--save-logits", "--logits-output-dir", folder]
            command = [llama_debug, "-m", str(model), "-p", PROMPT, *saving, *EXACT]
            if (adapter := model.with_suffix(".lora")).exists():
                command += ["--lora", str(adapter)]
            subprocess.run(command, check=True, capture_output=True)
            stem = f"{folder}/llamacpp-{model.stem}"
            if index == 0:
                print("tokens", *numbers(Path(f"{stem}-tokens.bin"), "i"))
            print(model.stem, *(f"{value:.6f}" for value in numbers(Path(f"{stem}.bin"), "f")))


if __name__ == "__main__":
    main()
