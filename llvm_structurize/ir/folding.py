"""Parses integer literals and folds instructions on them. Values are unsigned Python integers."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Final

from .lexer import compile_pattern

_INTEGER: Final = compile_pattern(r"(-?\d+)|([us])0x([0-9a-fA-F]+)")
_KEYWORD_VALUES: Final = {"false": "0", "true": "1", "zeroinitializer": "0"}
_WRAPPING_OPERATORS: Final[dict[str, Callable[[int, int], int]]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
}


def parse_integer(text: str, bits: int) -> int | None:
    """Return the value of `text` in `bits` bits, or None if `text` is not an integer literal."""
    number = _INTEGER.fullmatch(_KEYWORD_VALUES.get(text, text))
    if not number:
        return None
    value = int(number[1]) if number[1] else int(number[3], 16)
    if number[2] == "s" and value:
        value -= 1 << value.bit_length()  # LLVM takes the highest set bit of `s0x...` as the sign.
    return value & get_mask(bits)


def to_signed(value: int, bits: int) -> int:
    """Return the two's complement interpretation of the `bits`-bit `value`."""
    return value - (value >> (bits - 1) << bits)


def get_mask(bits: int) -> int:
    """Return the integer whose low `bits` bits are set."""
    return (1 << bits) - 1


def evaluate_binary(opcode: str, left: int, right: int, bits: int) -> int:
    """Return the result of `opcode` on `bits`-bit operands, or 0 where it has no defined one."""
    if opcode in ("shl", "lshr", "ashr"):
        if right >= bits:
            return 0
        operand = to_signed(left, bits) if opcode == "ashr" else left
        result = operand << right if opcode == "shl" else operand >> right
    elif opcode in ("udiv", "urem"):
        result = 0 if not right else left // right if opcode == "udiv" else left % right
    elif opcode == "sdiv":
        dividend, divisor = to_signed(left, bits), to_signed(right, bits)
        result = abs(dividend) // abs(divisor) if divisor else 0
        result = -result if (dividend < 0) != (divisor < 0) else result
    else:
        result = _WRAPPING_OPERATORS[opcode](left, right)
    return result & get_mask(bits)


def evaluate_compare(predicate: str, left: int, right: int, bits: int) -> bool:
    """Return the result of `icmp predicate` on `bits`-bit operands."""
    if predicate in ("eq", "ne"):
        return (left == right) == (predicate == "eq")
    if predicate[0] == "s":
        left, right = to_signed(left, bits), to_signed(right, bits)
    if left == right:
        return predicate[2] == "e"
    return (left < right) == (predicate[1] == "l")
