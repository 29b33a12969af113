"""Print the names of the options that llama.cpp's programs list, for data/llama_flags.txt.

Usage: pin_llama_flags.py PATH/llama-cli PATH/llama-completion
"""

import re
import subprocess
import sys

names: set[str] = set()
for program in sys.argv[1:]:
    usage = subprocess.run([program, "--help"], check=True, capture_output=True, text=True).stdout
    for spellings in re.findall(r"^(?:-[-\w.]+(?:, +)?)+", usage, re.MULTILINE):
        names.update(name for name in re.split(", +", spellings) if name.strip("-"))
print("\n".join(sorted(names)))
