"""Print built_in_templates.json: two chats in each format, as llama.cpp writes them.

Usage: pin_built_in_templates.py PATH/libllama.so NAME...
"""

import ctypes
import json
import sys

TURNS = [("user", "One"), ("assistant", "Two"), ("user", "Three")]
llama = ctypes.CDLL(sys.argv[1])


def render(name: str, messages: list[tuple[str, str]]) -> str:
    texts = [text.encode() for message in messages for text in message]
    prompt = ctypes.create_string_buffer(4096)
    chat = (ctypes.c_char_p * len(texts))(*texts)
    size = llama.llama_chat_apply_template(
        name.encode(), chat, ctypes.c_size_t(len(messages)), True, prompt, len(prompt)
    )
    return prompt.raw[:size].decode()


CHATS = [TURNS, [("system", "Rules"), *TURNS]]
pinned = {name: [render(name, chat) for chat in CHATS] for name in sys.argv[2:]}
print(json.dumps(pinned, indent=1, ensure_ascii=False))
