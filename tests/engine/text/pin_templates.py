"""Write templates.json: what Jinja2 renders, set up as transformers sets it up.

Usage: pin_templates.py FOLDER_OF_CHAT_TEMPLATES    (needs the `jinja2` package)

Each line of jinja_cases.txt is a template, with ⏎ for a line break. The models' own templates
belong to their publishers, so only a checksum of each rendering is kept. An error is null.
"""

import json
import sys
import time
import zlib
from pathlib import Path
from typing import Any

from jinja2 import TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment

HERE = Path(__file__).parent


def say(role: str, content: Any, **more: Any) -> dict[str, Any]:
    return {"role": role, "content": content, **more}


VARIABLES = {
    "word": "aé中🦆z",
    "numbers": [3, 1, 2],
    "messages": [say("user", "Hi"), say("assistant", "")],
    "tool": {"name": "é🦆\n", "limits": {"low": -1, "high": 2.5}, "flags": [True, None]},
}

SYSTEM = say("system", " Be brief.\n")
QUESTION = say("user", '\n What\'s "2 + 2" in 中文? {{ x }} <|im_end|>\u3000')
PARAMETERS = {
    "type": "object",
    "properties": {
        "city": {"type": "string", "description": "Zürich, say", "enum": ["a", "b"]},
        "Days": {"type": "array", "items": {"type": ["integer", "null"], "minimum": 0.5}},
        "at": {"type": "object", "properties": {"x": {"type": "number"}}, "required": ["x"]},
    },
    "required": ["city"],
}
FUNCTION = {"name": "weather", "description": "Looks <up>.", "parameters": PARAMETERS}
ARGUMENTS = {"city": "Zürich", "Days": [1, None], "at": {"x": 1.0}, "now": True}
CALL = {"id": "1", "type": "function", "function": {"name": "weather", "arguments": ARGUMENTS}}
CONVERSATIONS = [
    [],
    [SYSTEM],
    [QUESTION],
    [say("user", "")],
    [SYSTEM, QUESTION, say("assistant", "Four. "), say("user", "Why?")],
    [
        QUESTION,
        say("assistant", "<think>\nHm.\n</think>\n\nA"),
        QUESTION,
        say("assistant", "<think>B</think>C"),
    ],
    [QUESTION, say("assistant", "A", reasoning_content=" Hm.\n"), say("assistant", "B")],
    [QUESTION, SYSTEM, say("user", "<tool_response>x</tool_response>")],
    [
        SYSTEM,
        QUESTION,
        say("assistant", "", tool_calls=[CALL]),
        say("tool", "Rain", tool_call_id="1"),
    ],
    [
        QUESTION,
        say("assistant", "So", tool_calls=[CALL, CALL]),
        say("tool", "1"),
        say("tool", "2"),
        QUESTION,
    ],
    [say("user", [{"type": "text", "text": " See "}, {"type": "image"}])],
]
COMMON = {"bos_token": "<s>", "eos_token": "</s>", "date_string": "1 Jan 2026", "tools": None}
SETTINGS: list[dict[str, Any]] = [
    {"add_generation_prompt": True},
    {"add_generation_prompt": False},
    {"add_generation_prompt": True, "enable_thinking": False},
    {"add_generation_prompt": True, "enable_thinking": True, "clear_thinking": False},
    {"add_generation_prompt": True, "tools": [{"type": "function", "function": FUNCTION}]},
]


def raise_exception(message: str) -> None:
    raise TemplateError(message)


def tojson(
    value: Any,
    ensure_ascii: bool = False,
    indent: int | None = None,
    separators: tuple[str, str] | None = None,
    sort_keys: bool = False,
) -> str:
    return json.dumps(
        value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys
    )


def render(source: str, variables: dict[str, Any]) -> str | None:
    environment = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    environment.filters["tojson"] = tojson
    environment.globals.update(raise_exception=raise_exception, strftime_now=time.strftime)
    # transformers' own tag, which prints its body.
    source = source.replace("% generation %", "% with %").replace("endgeneration", "endwith")
    try:
        return str(environment.from_string(source).render(variables))
    except (TemplateError, SyntaxError, TypeError, ValueError, ArithmeticError):
        return None


def checksums(source: str) -> list[int | None]:
    texts = [
        render(source, COMMON | settings | {"messages": messages})
        for messages in CONVERSATIONS
        for settings in SETTINGS
    ]
    return [None if text is None else zlib.crc32(text.encode()) for text in texts]


def rows(items: list[Any]) -> str:
    return "[\n" + ",\n".join(json.dumps(item, ensure_ascii=False) for item in items) + "\n]"


def main() -> None:
    cases = (HERE / "jinja_cases.txt").read_text().splitlines()
    models = sorted(Path(sys.argv[1]).glob("*.jinja"))
    entries = {
        "variables": json.dumps(VARIABLES, ensure_ascii=False),
        "renderings": rows([render(case.replace("⏎", "\n"), VARIABLES) for case in cases]),
        "conversations": rows(CONVERSATIONS),
        "settings": rows([COMMON | settings for settings in SETTINGS]),
        "checksums": rows([[path.name, checksums(path.read_text())] for path in models]),
    }
    body = ",\n".join(f'"{key}": {value}' for key, value in entries.items())
    (HERE / "templates.json").write_text("{\n" + body + "\n}\n")


if __name__ == "__main__":
    main()
