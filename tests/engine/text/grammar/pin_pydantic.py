"""Write pydantic.json: the schema of each of pydantic's field types, and a text that it parses.

Usage: pin_pydantic.py    (needs `pydantic[email]`)
"""

import collections
import datetime
import decimal
import enum
import fractions
import ipaddress
import json
import pathlib
import re
import uuid
import zoneinfo
from typing import Annotated, Any, Literal, NamedTuple

import pydantic as p


class Colour(enum.Enum):
    RED = "red"
    BLUE = "blue"


class Point(NamedTuple):
    x: int
    y: int


def pet(kind: str) -> Any:
    return p.create_model(kind, kind=(Literal[kind], kind), age=(int, 0))


def own(names: str, value: Any) -> list[tuple[Any, Any]]:
    return [(getattr(p, name), value) for name in names.split()]


def field(kind: Any, **limits: Any) -> Any:
    return Annotated[kind, p.Field(**limits)]


UUID = "123e4567-e89b-{}2d3-a456-426614174000"
CASES: list[tuple[Any, Any]] = [
    (bool, True),
    (int, -3),
    (float, 1.5),
    (str, "é"),
    (bytes, "a"),
    (complex, "1+2j"),
    (None, None),
    (Any, [1]),
    (decimal.Decimal, "1.50"),
    (fractions.Fraction, "1/3"),
    (datetime.date, "2024-02-29"),
    (datetime.time, "12:30:00Z"),
    (datetime.datetime, "2024-02-29T12:30:00Z"),
    (datetime.timedelta, "P3DT12H30M5S"),
    (zoneinfo.ZoneInfo, "UTC"),
    (uuid.UUID, UUID.format(1)),
    (pathlib.Path, "a/b"),
    (re.Pattern, r"^[a-z]+\d?$"),
    (ipaddress.IPv4Address, "192.0.2.1"),
    (ipaddress.IPv4Interface, "192.0.2.1/24"),
    (ipaddress.IPv4Network, "192.0.2.0/24"),
    (ipaddress.IPv6Address, "2001:db8::1"),
    (ipaddress.IPv6Interface, "2001:db8::1/64"),
    (ipaddress.IPv6Network, "2001:db8::/32"),
    (Colour, "red"),
    (Point, [1, 2]),
    (Literal[1, "a"], "a"),
    (int | None, None),
    (list[int], [1]),
    (tuple[int, str], [1, "a"]),
    (tuple[()], []),
    (set[str], ["a", "b"]),
    (frozenset[Colour], ["blue", "red"]),
    (collections.deque[int], [1]),
    (dict, {"a": [1]}),
    (dict[str, int], {"a": 1}),
    (dict[Colour, int], {"red": 1}),
    (dict[uuid.UUID, int], {UUID.format(1): 1}),
    (field(pet("cat") | pet("dog"), discriminator="kind"), {"kind": "dog", "age": 3}),
    (field(int, gt=0, multiple_of=5), 15),
    (field(float, ge=0, le=1, multiple_of=0.25), 0.75),
    (field(decimal.Decimal, max_digits=5, decimal_places=2), "123.45"),
    (field(str, pattern="^a+$", min_length=2, max_length=3), "aa"),
    (field(bytes, max_length=4), "abcd"),
    (field(set[int], min_length=2), [1, 2]),
    (field(datetime.date, gt=datetime.date(2000, 1, 1)), "2001-01-01"),
    *own("PositiveInt NonNegativeInt PositiveFloat NonNegativeFloat FiniteFloat StrictInt", 1),
    *own("NegativeInt NonPositiveInt NegativeFloat NonPositiveFloat", -1),
    *[(getattr(p, f"UUID{version}"), UUID.format(version)) for version in (1, 3, 4, 5, 6, 7, 8)],
    *own("AnyUrl AnyHttpUrl HttpUrl", "https://example.com/a?b=1"),
    (p.WebsocketUrl, "wss://192.0.2.1:80"),
    (p.FileUrl, "file:///a/b"),
    (p.RedisDsn, "redis://:word@localhost:6379/0"),
    (p.PostgresDsn, "postgresql://user:word@localhost:5432/db"),
    (p.MongoDsn, "mongodb://localhost:27017"),
    (p.EmailStr, "a.b@example.com"),
    (p.NameEmail, "Ann Lee <a@example.com>"),
    (p.IPvAnyAddress, "::1"),
    (p.IPvAnyInterface, "192.0.2.1/24"),
    (p.IPvAnyNetwork, "10.0.0.0/8"),
    (p.FilePath, "/bin/sh"),
    (p.DirectoryPath, "/"),
    (p.NewPath, "/new"),
    *own("SecretStr SecretBytes Json JsonValue", "1"),
    *own("Base64Str Base64Bytes Base64UrlStr Base64UrlBytes", "YWI="),
    (p.ByteSize, "1.5 MiB"),
    (p.ImportString, "math"),
    (p.PaymentCardNumber, "4242424242424242"),
    (p.PastDate, "2001-01-01"),
    (p.AwareDatetime, "2001-01-01T00:00:00+01:00"),
]


def main() -> None:
    rows: dict[str, None] = {}
    for kind, value in CASES:
        adapter, text = p.TypeAdapter(kind), json.dumps(value, ensure_ascii=False)
        adapter.validate_json(text)
        rows[json.dumps({"schema": adapter.json_schema(), "text": text}, ensure_ascii=False)] = None
    pathlib.Path(__file__).with_name("pydantic.json").write_text("[\n" + ",\n".join(rows) + "\n]\n")


if __name__ == "__main__":
    main()
