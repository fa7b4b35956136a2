"""Converts between Python floats and the bits of `half`, `float` and `double`."""

from __future__ import annotations

import struct
from typing import Final

_STRUCT_CODES: Final = {16: "<e", 32: "<f", 64: "<d"}


def encode_float(number: float, width: int) -> int:
    """Return the bits of `number`, rounded to `width` bits. A 32-bit NaN keeps its payload."""
    if width == 32 and number != number:
        bits = encode_float(number, 64)
        return bits >> 63 << 31 | 0xFF << 23 | bits >> 29 & 0x7FFFFF
    return int.from_bytes(struct.pack(_STRUCT_CODES[width], number), "little")


def decode_float(bits: int, width: int) -> float:
    """Return the value of the float of `width` bits that is encoded as `bits`."""
    return float(struct.unpack(_STRUCT_CODES[width], bits.to_bytes(width // 8, "little"))[0])
