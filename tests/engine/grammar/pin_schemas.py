"""Write schemas.json: texts that the `jsonschema` package finds valid or invalid under schemas.

Usage: pin_schemas.py    (needs `jsonschema[format-nongpl]`)

A grammar may refuse a valid text, so the texts here keep to the form that gannet writes.
"""

import json
from pathlib import Path
from typing import Any

from jsonschema import Draft202012Validator

INTEGER, STRING = {"type": "integer"}, {"type": "string"}


def record(required: list[str], **properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": required}


def pet(kind: str, **more: Any) -> dict[str, Any]:
    return record(["kind", *more], kind={"const": kind}, **more)


CASES: list[tuple[Any, list[Any]]] = [
    ({}, [None, True, -1.5e-7, 'é"\\\n', [1, [{}]], {"a": {"b": []}, "c": 0}]),
    ({"type": ["integer", "null"], "title": "T", "x-note": 1}, [0, -12, None, 1.5, "1", False]),
    ({"type": "string", "enum": ['a"b', "é\\", 1]}, ['a"b', "é\\", 1, "a"]),
    ({"const": [1]}, [[1], [], [2]]),
    (STRING | {"minLength": 2, "maxLength": 3}, ["a", "🦆", "🦆\n", "\x01é\\", "abcd"]),
    (
        {"pattern": r"^[A-C]\d{2,3}(-(?:x|yz)+?)?$"},
        ["A12", "C123-xyz", "D12", "A1", "A12-", "A1234"],
    ),
    ({"pattern": r'^"\\[^a-y]\s.$'}, ['"\\z\t"', '"\\\\ é', '"\\a x', '"\\z \n']),
    ({"pattern": r"^ab|c\.$|[\w-]@"}, ["abx", "xab", "xc.", "c.x", "cx", "!-@!", "!@"]),
    (
        {"format": "date"},
        ["2024-02-29", "2023-02-29", "1900-02-29", "2000-02-29", "2026-04-31", "2026-12-31"],
    ),
    (
        {"format": "date-time"},
        ["2026-01-02T23:59:59.5+01:00", "2026-01-02T24:00:00Z", "2026-01-02"],
    ),
    ({"format": "uuid"}, ["123e4567-e89b-12d3-a456-426614174000", "123e4567"]),
    ({"format": "ipv4"}, ["192.0.2.255", "192.0.2.256", "192.0.02.1"]),
    ({"format": "email"}, ["a.b+c@example.com", "example.com"]),
    ({"format": "uri"}, ["https://example.com:80/a%20b?c=1#d", "https://example.com/a b", "a"]),
    (INTEGER | {"exclusiveMinimum": -3, "maximum": 10.5}, [-3, -2, 0, 10, 11]),
    (
        {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1},
        [0, 0.0, 0.001, 0.999, 1, 1.0],
    ),
    ({"minimum": 0}, [-1, 0, 3000000000000.25]),
    (
        {"items": INTEGER, "minItems": 2, "maxItems": 3},
        [[], [1], [1, 2], [1, 2, 3], [1] * 4, [1, "a"]],
    ),
    ({"type": "array", "maxItems": 0}, [[], [1]]),
    ({"prefixItems": [INTEGER, STRING], "items": False}, [[1, "a"], ["a", 1], [1, "a", 1]]),
    ({"prefixItems": [STRING], "items": INTEGER, "minItems": 2}, [["a"], ["a", 1, 2], ["a", "b"]]),
    (
        record(["b"], a=INTEGER, b=STRING, c=INTEGER, d=False) | {"additionalProperties": False},
        [
            {},
            {"b": ""},
            {"a": 1, "b": "", "c": 2},
            {"a": 1, "c": 2},
            {"b": 1},
            {"b": "", "d": 1},
            {"b": "", "e": 1},
        ],
    ),
    (record([], a=INTEGER, b=INTEGER), [{}, {"a": 1}, {"b": 1}, {"a": 1, "b": 2}, {"b": ""}]),
    ({"additionalProperties": INTEGER}, [{}, {"x": 1, "y": 2}, {"x": ""}]),
    ({"required": ['"é']}, [{}, {'"é': [1]}]),
    (
        record(["n"], n=INTEGER, next={"$ref": "#"}),
        [{"n": 1, "next": {"n": 2}}, {"n": 1, "next": {}}],
    ),
    (STRING | {"anyOf": [{"maxLength": 1}, {"minLength": 3}]}, ["a", "ab", "abc", 1]),
    (
        {
            "oneOf": [{"$ref": "#/$defs/cat"}, pet("dog"), INTEGER],
            "$defs": {"cat": pet("cat", lives=INTEGER)},
        },
        [{"kind": "cat", "lives": 9}, {"kind": "cat"}, {"kind": "dog"}, {"kind": "eel"}, 1],
    ),
    (
        {
            "allOf": [{"$ref": "#/$defs/a"}, {"$ref": "#/$defs/b"}],
            "$defs": {
                "a": record(["n"], n={"type": "number", "minimum": 1, "maximum": 9}),
                "b": record(["s"], n=INTEGER | {"minimum": 3, "maximum": 20}, s=STRING),
            },
        },
        [{"n": n, "s": ""} for n in (2, 3, 3.5, 9, 10)] + [{"n": 3}],
    ),
]


def main() -> None:
    rows = []
    for schema, values in CASES:
        validator = Draft202012Validator(schema, format_checker=Draft202012Validator.FORMAT_CHECKER)
        row = {"schema": schema, "valid": [], "invalid": []}
        for value in values:
            row["valid" if validator.is_valid(value) else "invalid"].append(
                json.dumps(value, ensure_ascii=False)
            )
        rows.append(json.dumps(row, ensure_ascii=False))
    Path(__file__).with_name("schemas.json").write_text("[\n" + ",\n".join(rows) + "\n]\n")


if __name__ == "__main__":
    main()
