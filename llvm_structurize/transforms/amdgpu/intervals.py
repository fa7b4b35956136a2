"""The sets of integers that satisfy a compare with a constant, as lists of signed intervals."""

from __future__ import annotations

from typing import Final, NamedTuple

from ...ir import Instruction
from ...ir.folding import parse_integer
from ...ir.types import TypeTable

_MAX_BITS: Final = 64
"""The AMDGPU back end asserts on a compare of a select with a wider constant."""


class Interval(NamedTuple):
    """A closed interval of signed values."""

    low: int
    high: int


def get_right_constant(instruction: Instruction, types: TypeTable) -> int | None:
    """Return the second operand of `instruction`, if it is an integer of 2 to `_MAX_BITS` bits."""
    type_text, value = instruction.operands[1]
    type_ = types.parse(type_text)
    if type_.kind != "integer" or type_text[0] == "%" or not 1 < type_.bits <= _MAX_BITS:
        return None
    return parse_integer(value, type_.bits)


def compute_true_intervals(predicate: str, constant: int, offset: int, bits: int) -> list[Interval]:
    """Return the intervals of `value` in which `value + offset` satisfies `predicate` with
    `constant`."""
    modulus = 1 << bits
    min_value = -modulus // 2 if predicate[0] == "s" else 0
    constant = (constant - min_value) % modulus + min_value
    first, last = {
        "eq": (constant, constant),
        "ne": (constant + 1, constant + modulus - 1),
        "lt": (min_value, constant - 1),
        "le": (min_value, constant),
        "gt": (constant + 1, min_value + modulus - 1),
        "ge": (constant, min_value + modulus - 1),
    }[predicate[-2:]]
    low = (first - offset + modulus // 2) % modulus - modulus // 2
    high = low + last - first
    if high < modulus // 2:
        return [Interval(low, high)] if low <= high else []
    return [Interval(-modulus // 2, high - modulus), Interval(low, modulus // 2 - 1)]


def intersect_intervals(first: list[Interval], second: list[Interval]) -> list[Interval]:
    intervals = [Interval(max(a.low, b.low), min(a.high, b.high)) for a in first for b in second]
    return [interval for interval in intervals if interval.low <= interval.high]


def complement_intervals(intervals: list[Interval], sign_bit: int) -> list[Interval]:
    """Return the gaps around the ascending `intervals`. Some may be empty."""
    lows = [-sign_bit] + [interval.high + 1 for interval in intervals]
    highs = [interval.low - 1 for interval in intervals] + [sign_bit - 1]
    return [Interval(low, high) for low, high in zip(lows, highs, strict=True)]
