"""Types and values.

An integer is a non-negative Python int, and so is a pointer. A struct, array or vector is a
tuple. Only scalars are UNDEF or POISON, so half of a struct can be defined.
"""

from dataclasses import dataclass
from enum import Enum
from functools import cache


class Undefined(Enum):
    UNDEF = "undef"
    POISON = "poison"


UNDEF, POISON = Undefined


@dataclass(frozen=True)
class Type:
    kind: str  # int, ptr, vector, array, struct, packed, void or token
    bits: int = 0
    fields: tuple = ()  # A vector or an array has its one element type here.
    count: int = 0

    def get_member_type(self, index):
        return self.fields[0 if self.kind in ("vector", "array") else index]

    @property
    def scalar(self):
        return self.fields[0] if self.kind == "vector" else self


POINTER = Type("ptr", 64)


@cache
def get_integer_type(bits):
    return Type("int", bits)


def to_signed(value, bits):
    return value - (value >> (bits - 1) << bits)


def splat_value(type_, scalar):
    """Return the value of `type_` in which every element is `scalar`."""
    if not type_.fields:
        return scalar
    return tuple(splat_value(type_.get_member_type(i), scalar) for i in range(type_.count))


def find_undefined(values):
    """Return POISON or else UNDEF if any part of `values` is that, and otherwise None."""
    result = None
    for value in values:
        if type(value) is tuple:
            value = find_undefined(value)
        if value is POISON:
            return POISON
        if value is UNDEF:
            result = UNDEF
    return result
