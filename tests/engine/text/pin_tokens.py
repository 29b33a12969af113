"""Write tokens.json: three small vocabularies, and the ids that two peers give for some texts.

Usage: pin_tokens.py PATH_OF_LLAMA_TOKENIZE    (needs `gguf`, and `tokenizers` 0.23)
"""

import json
import subprocess
import sys
import tempfile
import unicodedata
from collections import Counter
from itertools import pairwise
from pathlib import Path
from typing import Any

import gguf
import tokenizers
from tokenizers import pre_tokenizers

PRE_TOKENIZERS = [
    *["llama-bpe", "lfm2", "smaug-bpe", "qwen2", "qwen35", "smollm", "gpt-2", "tekken", "gpt-4o"],
    *["deepseek-v3", "deepseek-llm", "deepseek-coder", "falcon", "bailingmoe", "default"],
]
LEAD = r"[^\r\n\p{L}\p{N}]?"
UPPER, LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
CASED = f"(?:{LEAD}{UPPER}*{LOWER}+|{LEAD}{UPPER}+{LOWER}*)"
CONTRACTION = "(?i:'s|'t|'re|'ve|'m|'ll|'d)"
SIGNS, SPACES = r"| ?[^\s\p{L}\p{N}]+", r"|\s*[\r\n]+|\s+(?!\S)|\s+"
# The models' own pattern and `ignore_merges`, where llama.cpp's build 9222 departs from them.
OWN_SPLITS = {
    "tekken": (CASED + r"|\p{N}" + SIGNS + r"[\r\n/]*" + SPACES, True),
    "gpt-4o": (CASED + CONTRACTION + r"?|\p{N}{1,3}" + SIGNS + r"[\r\n/]*" + SPACES, False),
    "glm4": (CONTRACTION + "|" + LEAD + r"\p{L}+|\p{N}{1,3}" + SIGNS + r"[\r\n]*" + SPACES, True),
}
TEXTS = [
    "Hello world, it's HERE: they'RE iPhones, aren'T they? I'LLama'sx",
    "  two  spaces \n\n  \tand\r\nbreaks;\n/path/ \n ",
    "1234567 x12 ½ ٣٤٥٦ 3.14   42",
    "naïve cafe\u0301s ÉCOLE éÉé हिन्दी 中文，テスト 🦆!",
    "a\u00a0\u00a0b\u180e\u180ec\u0085\u0085d\u001c\u001ce\u3000\u3000f",
    "x<|im_end|> y<think><|im<|im_end|>>z<|im_end|>!</s>",
    "zzz qqq aaaaaaa",
]
NORMAL, UNKNOWN, CONTROL, USER_DEFINED, BYTE = 1, 2, 3, 4, 6
SPECIALS = {
    "<unk>": UNKNOWN,
    "<s>": CONTROL,
    "</s>": CONTROL,
    "<|im_end|>": CONTROL,
    "x<|im": CONTROL,
    "<think>": USER_DEFINED,
}


def learn_merges(texts: list[list[str]]) -> list[tuple[str, str]]:
    """BPE with no regard for words, so that cutting a text in a wrong place changes its ids."""
    merges: list[tuple[str, str]] = []
    while True:
        pairs = Counter(p for text in texts for p in pairwise(text) if len("".join(p)) <= 6)
        if not pairs:
            return merges
        best = max(pairs, key=lambda pair: (-len("".join(pair)), pairs[pair]))
        merges.append(best)
        for text in texts:
            for i in reversed(range(len(text) - 1)):
                if tuple(text[i : i + 2]) == best:
                    text[i : i + 2] = ["".join(best)]


def with_specials(tokens: dict[str, int]) -> dict[str, Any]:
    everything = SPECIALS | {text: kind for text, kind in tokens.items() if text not in SPECIALS}
    return {"tokens": list(everything), "types": list(everything.values())}


def byte_bpe() -> dict[str, Any]:
    spelled = gguf.vocab.bytes_to_unicode()
    texts = [[spelled[byte] for byte in text.encode()] for text in TEXTS]
    neighbours = [pair for text in texts for pair in pairwise(text)]
    merges = list(dict.fromkeys(learn_merges(texts) + neighbours))
    whole_word = spelled[ord(" ")] + "aaaaaaa"  # No merge makes it.
    tokens = [*spelled.values(), *map("".join, merges), whole_word]
    return with_specials(dict.fromkeys(tokens, NORMAL)) | {"merges": list(map(" ".join, merges))}


def sentencepiece() -> dict[str, Any]:
    texts = [list((" " + text).replace(" ", "▁")) for text in TEXTS if text.isascii()]
    characters = [character for text in texts for character in text]
    tokens = dict.fromkeys([*map("".join, learn_merges(texts)), *characters], NORMAL)
    vocabulary = with_specials({f"<0x{byte:02X}>": BYTE for byte in range(256)} | tokens)
    return vocabulary | {"scores": [-(i // 3) for i in range(len(vocabulary["tokens"]))]}


def gemma() -> dict[str, Any]:
    texts = [list(text.replace(" ", "▁")) for text in TEXTS if text.isascii()]
    characters = [character for text in texts for character in text]
    merges = learn_merges(texts)
    whole_run = "\n\n"  # No merge may be needed to make it.
    tokens = dict.fromkeys([*map("".join, merges), *characters, whole_run], NORMAL)
    vocabulary = with_specials({f"<0x{byte:02X}>": BYTE for byte in range(256)} | tokens)
    return vocabulary | {"merges": list(map(" ".join, merges))}


def peer_ids(vocabulary: dict[str, Any], pre: str) -> list[dict[str, list[int]]]:
    with tempfile.NamedTemporaryFile(suffix=".gguf") as file:
        writer = gguf.GGUFWriter(file.name, "llama")
        writer.add_tokenizer_model({"": "llama", "gemma4": "gemma4"}.get(pre, "gpt2"))
        writer.add_token_list(vocabulary["tokens"])
        writer.add_token_types(vocabulary["types"])
        writer.add_bos_token_id(1)
        writer.add_eos_token_id(2)
        if pre:
            writer.add_tokenizer_pre(pre)
            writer.add_token_merges(vocabulary["merges"])
        else:
            writer.add_token_scores([float(score) for score in vocabulary["scores"]])
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.close()

        def run(text: str, *flags: str) -> list[int]:
            command = [sys.argv[1], "-m", file.name, "--ids", "--no-escape", "--log-disable"]
            return list(json.loads(subprocess.check_output([*command, *flags, "-p", text])))

        def ids(text: str) -> dict[str, list[int]]:
            # Later builds, like the models, count a mark as a letter in these patterns.
            if pre in OWN_SPLITS and any(unicodedata.category(c)[0] == "M" for c in text):
                return {}
            plain = {"plain": run(text, "--no-parse-special")} if "<" in text else {}
            return {"special": run(text)} | plain

        return [ids(text) for text in TEXTS]


def own_ids(vocabulary: dict[str, Any], pattern: str, ignore_merges: bool) -> list[list[int]]:
    """For the texts that have no special token."""
    ids = {token: i for i, token in enumerate(vocabulary["tokens"])}
    merges = [tuple(merge.split(" ")) for merge in vocabulary["merges"]]
    peer = tokenizers.Tokenizer(tokenizers.models.BPE(ids, merges, ignore_merges=ignore_merges))
    split = pre_tokenizers.Split(tokenizers.Regex(pattern), "isolated")
    to_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    peer.pre_tokenizer = pre_tokenizers.Sequence([split, to_bytes])
    return [peer.encode(text).ids for text in TEXTS if "<" not in text]


def main() -> None:
    bpe, pieces = byte_bpe(), sentencepiece()
    entries: dict[str, Any] = {"texts": TEXTS, "gpt2": bpe, "llama": pieces}
    entries |= {"ids ": peer_ids(pieces, "")}
    entries |= {f"ids {pre}": peer_ids(bpe, pre) for pre in PRE_TOKENIZERS}
    entries |= {f"own {pre}": own_ids(bpe, *split) for pre, split in OWN_SPLITS.items()}
    entries |= {"gemma4": gemma(), "ids gemma4": peer_ids(gemma(), "gemma4")}
    lines = [
        f'"{key.strip()}":{json.dumps(value, separators=(",", ":"))}'
        for key, value in entries.items()
    ]
    Path(__file__).with_name("tokens.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
