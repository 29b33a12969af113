"""Write tokenizers.json: changes to the tiny checkpoints' tokenizers, and the ids that they give.

Usage: pin_tokenizers.py    (needs version 0.23 of the `tokenizers` package)
"""

import json
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

HERE = Path(__file__).parent
TEXTS = [
    "the wings  then it's 12345",
    " the<s>the<s> the</s>",
    "<s>the",
    "the \t<tag>\u3000 the<tag><tag> \n<tag>",
    "abcd cafe\u0301 caf\u00e9 \u212a e\u0323\u0301 \u1112\u1161\u11ab",
    "theThe the\u00c9 it'S",
]
SIGNS = r"| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
LEAD = r"[^\r\n\p{L}\p{N}]?"
UPPER, LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
CONTRACTION = "(?i:'s|'t|'re|'ve|'m|'ll|'d)"
QWEN35 = (
    CONTRACTION + "|" + LEAD + r"[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)

Patch = list[dict[str, Any]]  # A JSON Patch whose only operation is "add".


def put(path: str, value: Any) -> Patch:
    return [{"op": "add", "path": path, "value": value}]


def added(token_id: int, content: str, **flags: bool) -> Patch:
    unset = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized", "special"], False)
    return put("/added_tokens/-", {"id": token_id, "content": content} | unset | flags)


def metaspace(scheme: str, split: bool = False) -> Patch:
    step = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": scheme, "split": split}
    return put("/normalizer", None) + put("/pre_tokenizer", step)


def merged(first_id: int, *merges: tuple[str, str]) -> Patch:
    """New tokens, made by merges that come before all others."""
    patch: Patch = []
    for i, pair in enumerate(merges):
        patch += put("/model/vocab/" + "".join(pair), first_id + i)
        patch += put(f"/model/merges/{i}", pair)
    return patch


def split_by(pattern: str) -> Patch:
    return put("/pre_tokenizer/pretokenizers/0/pattern/Regex", pattern)


def cased(ending: str, digits: str) -> str:
    return f"{LEAD}{UPPER}*{LOWER}+{ending}|{LEAD}{UPPER}+{LOWER}*{ending}|{digits}{SIGNS}"


def cases(pieces: int, words: int) -> dict[str, tuple[str, Patch]]:
    """The arguments are the first free ids of the two tokenizers."""
    # <think> is the last of the byte tokenizer's tokens, and new words must come before it.
    def with_words(count: int, patch: Patch) -> Patch:
        return patch + put("/added_tokens/3/id", words - 1 + count)

    nfc = put("/normalizer", {"type": "NFC"})
    whole_word = with_words(1, put("/model/vocab/abcd", words - 1))
    across_cases = with_words(3, merged(words - 1, ("e", "T"), ("t", "'"), ("'", "S")))
    end = "/post_processor/processors/0"
    add_eos = put(f"{end}/single/-", {"SpecialToken": {"id": "e", "type_id": 0}})
    add_eos += put(f"{end}/special_tokens/e", {"id": "e", "ids": [2], "tokens": ["</s>"]})
    across_spaces = merged(pieces, ("e", "▁"))
    overlapping = added(words, "ab") + added(words + 1, "bcd")
    late_first = added(words, "ab", normalized=True) + added(words + 1, "bcd")
    return {
        "a space before each stretch": ("llama2", []),
        "Metaspace first": ("llama2", metaspace("first")),
        "Metaspace always": ("llama2", metaspace("always")),
        "Metaspace never": ("llama2", metaspace("never")),
        "merges across spaces": ("llama2", metaspace("first") + across_spaces),
        "Metaspace that splits": ("llama2", metaspace("first", True) + across_spaces),
        "a token that no merge makes": ("llama2", put("/model/vocab/ab", pieces)),
        "a merge listed twice": ("llama2", across_spaces + put("/model/merges/-", ("e", "▁"))),
        "spaces taken": ("llama2", added(pieces, "<tag>", lstrip=True, rstrip=True)),
        "EOS added": ("llama2", add_eos),
        "spaces taken before": ("qwen3", added(words, "<tag>", lstrip=True)),
        "spaces taken after": ("qwen3", added(words, "<tag>", rstrip=True, special=True)),
        "overlapping tokens": ("qwen3", overlapping),
        "overlapping tokens, one normalized": ("qwen3", late_first),
        "NFC": ("qwen3", nfc),
        "NFC spells a token": ("qwen3", nfc + added(words, "caf\u00e9", normalized=True)),
        "whole words": ("qwen3", whole_word + put("/model/ignore_merges", True)),
        "no whole words": ("llama3", whole_word),
        "Qwen3.5's split": ("qwen3", across_cases + split_by(QWEN35)),
        "Tekken's split": ("qwen3", across_cases + split_by(cased("", r"\p{N}"))),
        "GPT-4o's split": (
            "qwen3",
            across_cases + split_by(cased(CONTRACTION + "?", r"\p{N}{1,3}")),
        ),
    }


def load(checkpoint: str, patch: Patch) -> Any:
    root = json.loads((HERE / "data" / checkpoint / "tokenizer.json").read_text())
    for change in patch:
        *parents, last = change["path"].split("/")[1:]
        node = root
        for key in parents:
            node = node[int(key) if isinstance(node, list) else key]
        if isinstance(node, list):
            node.insert(len(node) if last == "-" else int(last), change["value"])
        else:
            node[last] = change["value"]
    return Tokenizer.from_str(json.dumps(root))


def main() -> None:
    free = [load(checkpoint, []).get_vocab_size() for checkpoint in ("llama2", "qwen3")]
    lines = []
    for name, (checkpoint, patch) in cases(*free).items():
        ids = [load(checkpoint, patch).encode(text).ids for text in TEXTS]
        case = {"name": name, "checkpoint": checkpoint, "patch": patch, "ids": ids}
        lines.append(json.dumps(case, separators=(",", ":")))
    text = f'{{"texts":{json.dumps(TEXTS)},\n"cases":[\n' + ",\n".join(lines) + "\n]}\n"
    (HERE / "tokenizers.json").write_text(text)


if __name__ == "__main__":
    main()
