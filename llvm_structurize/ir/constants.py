"""Constants as data, for a back end that must print them in another language."""

from __future__ import annotations

import math
import re
import struct
from dataclasses import dataclass

from .floats import FLOAT_FORMATS, convert_to_double, parse_float
from .folding import parse_integer, to_signed
from .lexer import (
    NAME,
    canonicalize_name,
    find_item_end,
    find_type_end,
    mask_text,
    slice_trimmed,
    unquote_name,
)
from .types import Type, TypeTable


@dataclass(frozen=True)
class Integer:
    bits: int
    value: int
    """From 0 to 2**bits - 1. `true` is 1."""

    @property
    def signed(self) -> int:
        return to_signed(self.value, self.bits)


@dataclass(frozen=True)
class Float:
    """A half, bfloat, float or double. Python's float represents each exactly."""

    type: str
    value: float


@dataclass(frozen=True)
class Aggregate:
    """A struct, array or vector, with an explicit value for every element."""

    type: str
    elements: tuple[Constant, ...]


@dataclass(frozen=True)
class Global:
    """The address of a variable or a function. `name` has no `@`."""

    name: str


@dataclass(frozen=True)
class Null:
    type: str


@dataclass(frozen=True)
class Undefined:
    """`undef`, `poison`, or a value that is never read. It may be replaced by any value."""

    type: str


@dataclass(frozen=True)
class Expression:
    """Any other constant, such as a `getelementptr` or an `fp128`, as IR text."""

    type: str
    text: str


Constant = Integer | Float | Aggregate | Global | Null | Undefined | Expression

_FLOAT_PREFIX = re.compile(r"[-+\d]|f0x|zeroinitializer")


def parse_constant(type_: str, text: str | None, types: TypeTable) -> Constant:
    """Return the constant of type `type_` that `text` denotes. A `text` of None is undefined."""
    if text is None or text in ("undef", "poison"):
        return Undefined(type_)
    if re.fullmatch(f"@{NAME}", text):
        return Global(canonicalize_name(text[1:]))
    if re.fullmatch(r"i\d+", type_) and (value := parse_integer(text, int(type_[1:]))) is not None:
        return Integer(int(type_[1:]), value)
    if type_ in ("half", "bfloat", "float", "double") and _FLOAT_PREFIX.match(text):
        return Float(type_, _parse_float_value(type_, text))
    parsed = types.parse(type_)
    if parsed.is_composite and (texts := _split_elements(parsed, text)) is not None:
        elements = [
            parse_constant(parsed.get_member(index).text, element_text, types)
            for index, element_text in enumerate(texts)
        ]
        return Aggregate(type_, tuple(elements))
    return Null(type_) if text in ("null", "none", "zeroinitializer") else Expression(type_, text)


def _parse_float_value(type_: str, text: str) -> float:
    """Return the value of the literal `text`, rounded to `type_`."""
    if text == "zeroinitializer":
        return 0.0
    if "x" not in text and "." in text and abs(float(text)) in (0, math.inf):
        return float(text)  # Before LLVM 23, a decimal may overflow or underflow.
    if text.startswith(("0xH", "0xR")):
        bits = convert_to_double(int(text[3:], 16), FLOAT_FORMATS[type_])
    elif text.startswith("0x") and "." not in text:
        bits = int(text, 16)  # The bits of a double, for every type.
    else:
        bits = convert_to_double(parse_float(type_, text), FLOAT_FORMATS[type_])
    return float(struct.unpack(">d", bits.to_bytes(8, "big"))[0])


def _split_elements(composite: Type, text: str) -> list[str] | None:
    """Return the text of each element of `text`, or None if it is a constant expression."""
    masked = mask_text(text)
    if text == "zeroinitializer":
        return [text] * composite.length
    if text.startswith('c"'):
        return [str(byte) for byte in unquote_name(text[1:])]
    opening = re.match(r"(splat\s*\()|<\s*\{|[\[{<]", masked)
    if not opening:
        return None
    values, start = [], opening.end()
    for _ in range(1 if opening[1] else composite.length):
        end = find_item_end(masked, start, len(masked))
        values.append(slice_trimmed(text, masked, find_type_end(masked, start), end))
        start = end + 1
    return values * composite.length if opening[1] else values
