"""A tiny model whose reply is always the given pieces, and then an end token."""

import struct
from collections.abc import Sequence

VISIBLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
HIDDEN = [byte for byte in range(256) if byte not in VISIBLE]
# How byte-level BPE spells each byte.
SPELLING = {byte: chr(byte) for byte in VISIBLE} | {b: chr(256 + i) for i, b in enumerate(HIDDEN)}
NORMAL, CONTROL = 1, 3
WIDTH = 32
CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "<|im_start|>assistant\n"
)

Value = str | int | float | list[str] | list[int]


def encode(value: Value) -> tuple[int, bytes]:
    """Returns GGUF's number for the type, and the bytes. Integers in a list are signed."""
    if isinstance(value, str):
        return 8, struct.pack("<Q", len(value.encode())) + value.encode()
    if isinstance(value, list):
        kind = 8 if isinstance(value[0], str) else 5
        return 9, struct.pack("<IQ", kind, len(value)) + b"".join(encode(v)[1] for v in value)
    return (
        (4, struct.pack("<I", value)) if isinstance(value, int) else (6, struct.pack("<f", value))
    )


def gguf(keys: dict[str, Value], tensors: dict[str, list[list[float]]]) -> bytes:
    head, data = b"GGUF" + struct.pack("<IQQ", 3, len(tensors), len(keys)), b""
    for key, value in keys.items():
        kind, content = encode(value)
        head += encode(key)[1] + struct.pack("<I", kind) + content
    for name, rows in tensors.items():
        head += encode(name + ".weight")[1] + struct.pack(
            "<IQQIQ", 2, WIDTH, len(rows), 0, len(data)
        )
        data += b"".join(struct.pack(f"<{WIDTH}f", *row) for row in rows)
    return head + bytes(-len(head) % 32) + data


def one_hot(place: int, height: float) -> list[float]:
    return [height * (i == place) for i in range(WIDTH)]


def parrot(*pieces: str, template: str = CHATML, suppressed: Sequence[int] = ()) -> bytes:
    """The pieces must differ. One that starts with "control:" is a control token.

    Token i is byte i. Without a template there are no chat tokens either.
    """
    end = "<|im_end|>" if template else "<|endoftext|>"
    types = {SPELLING[byte]: NORMAL for byte in range(256)} | {end: CONTROL, "ÿþ": NORMAL}
    if template:
        types["<|im_start|>"] = CONTROL
    reply = []
    for piece in pieces:
        spelling = piece.removeprefix("control:")
        is_control = spelling != piece
        reply.append(spelling if is_control else "".join(SPELLING[b] for b in piece.encode()))
        types.setdefault(reply[-1], CONTROL if is_control else NORMAL)
    tokens = list(types)

    # The layer adds nothing, so each piece is the only likely successor of the one before.
    embedding = [one_hot(0, 1)] * len(tokens)
    output = [one_hot(0, 0)] * len(tokens)
    for step, spelling in enumerate([*reply, end]):
        output[tokens.index(spelling)] = one_hot(step, 10)
        embedding[tokens.index(spelling)] = one_hot(step + 1, 1)
    tensors = {"token_embd": embedding, "output": output}
    for name in ("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"):
        tensors[name] = [[1.0] * WIDTH]
    for name in ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"):
        tensors["blk.0." + name] = [one_hot(0, 0)] * WIDTH

    keys: dict[str, Value] = {
        "general.architecture": "llama",
        "llama.block_count": 1,
        "llama.context_length": 4096,
        "llama.embedding_length": WIDTH,
        "llama.feed_forward_length": WIDTH,
        "llama.attention.head_count": 1,
        "llama.attention.layer_norm_rms_epsilon": 1e-5,
        "tokenizer.ggml.model": "gpt2",
        "tokenizer.ggml.pre": "qwen2",
        "tokenizer.ggml.tokens": tokens,
        "tokenizer.ggml.token_type": list(types.values()),
        "tokenizer.ggml.merges": ["ÿ þ"],
        "tokenizer.ggml.eos_token_id": tokens.index(end),
        "tokenizer.chat_template": template,
        "tokenizer.ggml.suppress_tokens": list(suppressed),
    }
    return gguf({key: value for key, value in keys.items() if value}, tensors)
