"""Write schemas.json: texts that the `jsonschema` package finds valid or invalid under schemas.

Usage: pin_schemas.py    (needs `jsonschema[format-nongpl]`)

A grammar may refuse a valid text, so the texts here keep to the form that gannet writes.
"""

import json
from pathlib import Path
from typing import Any

from jsonschema import validators

INTEGER, STRING = {"type": "integer"}, {"type": "string"}
DRAFT4 = {"$schema": "http://json-schema.org/draft-04/schema#"}
DRAFT7 = {"$schema": "http://json-schema.org/draft-07/schema#"}
CLOSED = {"additionalProperties": False}


def record(required: list[str], **properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": required}


def pet(kind: str, **more: Any) -> dict[str, Any]:
    return record(["kind", *more], kind={"const": kind}, **more)


# The grammar takes the valid values of these, and refuses the others.
ENFORCED: list[tuple[Any, list[Any]]] = [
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
    ({"id": "pet", "example": 1, "format": "house", "type": "string"}, ["a", 1]),
    (record([]) | {"additionalProperties": True}, [{}, {"a": 1, "b": [2]}]),
    (
        record(["a"], a=STRING) | {"additionalProperties": INTEGER},
        [{"a": "", "b": 1}, {"a": "", "b": ""}, {"a": 1}],
    ),
    (
        {"patternProperties": {"^[a-z]+$": INTEGER, "x": {"minimum": 5}}} | CLOSED,
        [{"a": 1}, {"ax": 1}, {"ax": 5}, {"ax": 5.5}, {"Ax": 5.5}, {"A": 1}],
    ),
    (
        {"propertyNames": {"pattern": "^a", "maxLength": 2}, "additionalProperties": INTEGER},
        [{"ab": 1}, {"abc": 1}, {"b": 1}],
    ),
    ({"propertyNames": {"enum": ["a", "b"]}}, [{"a": 1, "b": 1}, {"c": 1}]),
    (
        record([], a=INTEGER, b=INTEGER, c=INTEGER) | {"minProperties": 1, "maxProperties": 2},
        [{}, {"b": 1}, {"a": 1, "c": 1}, {"a": 1, "b": 1, "c": 1}],
    ),
    (
        {"type": "object", "minProperties": 1, "maxProperties": 2},
        [{}, {"a": 1, "b": 1}, {"a": 1, "b": 1, "c": 1}],
    ),
    (
        DRAFT7 | {"items": [INTEGER, STRING], "additionalItems": False},
        [[1, "a"], [1, 1], [1, "a", 1]],
    ),
    (
        {"items": {"enum": [1, 2, 3]}, "uniqueItems": True, "minItems": 2},
        [[3, 1], [1, 2, 3], [1], [1, 2, 1]],
    ),
    ({"items": INTEGER, "contains": {"minimum": 5}}, [[5, 1], [1], []]),
    (STRING | {"maxLength": 2147483647}, ["abc", 1]),
    ({"type": "array", "maxItems": 10**20}, [[1], 1]),
    ({"format": "uri", "minLength": 1, "maxLength": 14}, ["https://ab.org", "https://abc.org", ""]),
    (
        {"format": "email", "pattern": "^(?![.])[a-z.]+@[a-z]+[.][a-z]{2,}$"},
        ["a.b@c.de", ".a@c.de", "A@c.de"],
    ),
    ({"format": "ipv6"}, ["::", "2001:db8::1", "1:2:3:4:5:6:7:8", "1::2::3", "1:2:3:4:5:6:7::8"]),
    ({"format": "duration"}, ["P1DT2H", "P3W", "P", "1D"]),
    ({"pattern": r"^(?=.*\d)(?=.*[A-Z])\w+$", "minLength": 3}, ["aB1", "B1", "abc1", "ABC"]),
    ({"pattern": r"^(\w+\s?){1,2000}$", "maxLength": 5}, ["ab cd", "ab cde", "a  b"]),
    ({"pattern": r"(^a$)|(^b+$)|^x{$"}, ["a", "bb", "ab", "x{"]),
    ({"pattern": r"^\W\D$"}, ["-a", "éa", "-٣"]),
    ({"allOf": [{"pattern": "^a"}, {"pattern": "b$"}]}, ["ab", "a", "b"]),
    ({"enum": ["a", "bc"], "minLength": 2}, ["a", "bc"]),
    (DRAFT4 | INTEGER | {"minimum": 1, "exclusiveMinimum": True}, [1, 2, 2.0]),
    (INTEGER | {"multipleOf": 7}, [0, -14, 700007, 15]),
    ({"multipleOf": 0.25}, [1, 123456.75, 0.3]),
    ({"multipleOf": 0.1, "minimum": 0, "maximum": 1}, [0.2, 0.3, 0.25, 1]),
    ({"minimum": -3.4e38, "maximum": 3.4e38}, [1.5, 4e38]),
    ({"oneOf": [{"type": "number"}, INTEGER]}, [1, 1.5]),
    (
        {"oneOf": [{"minimum": 0, "maximum": 5}, {"minimum": 3, "maximum": 9}]} | INTEGER,
        [2, 3, 5, 6],
    ),
    (
        {"oneOf": [{"items": INTEGER}, {"items": STRING}], "type": "array"},
        [[], [1], ["a"], [1, "a"]],
    ),
    (
        {"oneOf": [record([], kind={"const": "cat"}), record([], kind={"const": "dog"})]},
        [{}, {"kind": "cat"}, {"kind": "dog"}],
    ),
    (
        record([], a=INTEGER, b=INTEGER) | {"oneOf": [{"required": ["a"]}, {"required": ["b"]}]},
        [{}, {"a": 1}, {"b": 1}, {"a": 1, "b": 1}],
    ),
    (
        {"oneOf": [record([], a=INTEGER) | CLOSED, record([], a=INTEGER, b=INTEGER) | CLOSED]},
        [{"a": 1}, {"a": 1, "b": 1}],
    ),
    (
        {"type": ["string", "integer", "boolean"], "not": {"enum": ["a", 0, True]}},
        ["a", "ab", 0, -1, 1, True, False],
    ),
    (
        record(["kind"], kind={"enum": ["cat", "dog"]}, n=INTEGER)
        | {"if": pet("cat"), "then": {"required": ["n"]}, "else": {"properties": {"n": False}}},
        [{"kind": "cat"}, {"kind": "cat", "n": 1}, {"kind": "dog"}, {"kind": "dog", "n": 1}],
    ),
    (
        record([], a=INTEGER, b=INTEGER) | {"dependentRequired": {"a": ["b"]}},
        [{"a": 1}, {"b": 1}, {"a": 1, "b": 1}],
    ),
    (
        DRAFT7 | record([], a=INTEGER) | {"dependencies": {"a": record(["b"], b=STRING)}},
        [{}, {"a": 1}, {"a": 1, "b": ""}],
    ),
    (
        {"allOf": [record([], a=INTEGER)], "unevaluatedProperties": STRING},
        [{"a": 1, "b": ""}, {"a": 1, "b": 1}],
    ),
    ({"prefixItems": [INTEGER], "unevaluatedItems": False}, [[1], [1, 1]]),
    (
        DRAFT7 | {"$ref": "#/definitions/a%20b", "type": "string", "definitions": {"a b": INTEGER}},
        [1, "a"],
    ),
    (
        {
            "$id": "https://example.com/a/root",
            "prefixItems": [{"$ref": "../b/leaf"}, {"$ref": "#word"}],
            "$defs": {"x": INTEGER | {"$id": "/b/leaf"}, "y": STRING | {"$anchor": "word"}},
        },
        [[1, "a"], ["a", "a"], [1, 1]],
    ),
]

# Only the check of the finished answer refuses the invalid values of these.
CHECKED: list[tuple[Any, list[Any]]] = [
    (
        {"uniqueItems": True},
        [["a", "b"], ["a", "a"], [1, True], [1, 1.0], [{"a": 1, "b": 2}, {"b": 2, "a": 1}]],
    ),
    ({"multipleOf": 0.01}, [0.25, 0.07]),
    (INTEGER | {"multipleOf": 86400}, [172800, 1]),
    ({"pattern": r"^(a|b)\1(?<!bb)x(?!y)\b"}, ["aax", "abx", "bbx", "aaxy", "aaxz"]),
    ({"contains": INTEGER, "maxContains": 1}, [[1, "a"], [1, 2]]),
    (DRAFT4 | {"items": {"oneOf": [{"const": 1}, {"const": 2}]}}, [[], [1]]),
    (STRING | {"minLength": 10**9}, ["a"]),
    (
        {
            "$id": "https://example.com/root",
            "$ref": "list",
            "$defs": {
                "item": INTEGER | {"$dynamicAnchor": "item"},
                "list": {
                    "$id": "list",
                    "items": {"$dynamicRef": "#item"},
                    "$defs": {"any": {"$dynamicAnchor": "item"}},
                },
            },
        },
        [[1], ["a"]],
    ),
]


def pin(schema: Any, values: list[Any], enforced: bool) -> str:
    draft = validators.validator_for(schema)
    validator = draft(schema, format_checker=draft.FORMAT_CHECKER)
    row = {"schema": schema, "enforced": enforced, "valid": [], "invalid": []}
    for value in values:
        verdict = "valid" if validator.is_valid(value) else "invalid"
        row[verdict].append(json.dumps(value, ensure_ascii=False))
    return json.dumps(row, ensure_ascii=False)


def main() -> None:
    rows = [pin(*case, True) for case in ENFORCED] + [pin(*case, False) for case in CHECKED]
    Path(__file__).with_name("schemas.json").write_text("[\n" + ",\n".join(rows) + "\n]\n")


if __name__ == "__main__":
    main()
