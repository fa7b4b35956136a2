"""IEEE 754 operations in integer arithmetic, for those that Vulkan does not compute exactly.

The functions take and return the bits of floats, in an i32 or an i64. They round to nearest with
ties to even, and handle subnormal numbers. The caller handles NaNs and infinities.
"""

from __future__ import annotations

from typing import NamedTuple

from ....ir.floats import FLOAT_FORMATS, FloatFormat
from ....ir.folding import get_mask
from ....ir.ir_builder import IRValue
from ....ir.types import DOUBLE, FLOAT, HALF, I32, I64, Type, get_integer_type
from .bit_operations import find_highest_bit, get_constant_like

_ZERO_EXPONENT = -(1 << 14)
"""The exponent that zero gets, below that of any product."""

FORMATS = {type_: FLOAT_FORMATS[type_.text] for type_ in (HALF, FLOAT, DOUBLE)}


def get_bits_type(format_: FloatFormat) -> Type:
    """Return the integer type that contains the bits of a float of `format_`."""
    return I64 if format_.sign_bit >> 32 else I32


def get_exponent_bias(format_: FloatFormat) -> int:
    return get_mask(format_.exponent_bits - 1)


class Unpacked(NamedTuple):
    """The number `significand * 2**exponent`, negated if `is_negative`."""

    is_negative: IRValue
    significand: IRValue
    exponent: IRValue
    """A signed i32."""


def get_float_bits(value: IRValue) -> IRValue:
    """Return the bits of the float `value`. Those of a `half` need no 16-bit integer type."""
    builder = value.builder
    if value.type != HALF or value.constant is not None:
        return builder.create_cast("bitcast", value, get_bits_type(FORMATS[value.type]))
    single = get_float_bits(builder.create_cast("fpext", value, FLOAT))
    magnitude = single & get_mask(31)
    exponent = magnitude >> 23
    subnormal = (magnitude & get_mask(23) | 1 << 23) >> (126 - exponent & 31)
    normal = (magnitude >> 13) - exponent.compare("eq", 255).select(
        get_constant_like(magnitude, 224 << 10), 112 << 10
    )
    result = exponent.compare("ugt", 112).select(
        normal, exponent.compare("eq", 0).select(0, subnormal)
    )
    return (single >> 16 & 0x8000 | result) & 0xFFFF


def create_float(bits: IRValue, type_: Type) -> IRValue:
    """Return the float of `type_` that has `bits`."""
    builder = bits.builder
    if type_ != HALF or bits.constant is not None:
        return builder.create_cast("bitcast", bits, type_)
    magnitude = bits & 0x7FFF
    bias = magnitude.compare("uge", 0x7C00).select(get_constant_like(bits, 224 << 23), 112 << 23)
    subnormal = get_float_bits(builder.create_cast("uitofp", magnitude, FLOAT)) - (24 << 23)
    single = magnitude.compare("uge", 0x400).select((magnitude << 13) + bias, subnormal)
    single = magnitude.compare("eq", 0).select(0, single) | (bits & 0x8000) << 16
    return builder.create_cast("fptrunc", create_float(single, FLOAT), HALF)


def unpack_float(bits: IRValue, format_: FloatFormat) -> Unpacked:
    """Return a finite float with a significand that is 0 or has its top bit at `fraction_bits`."""
    fraction_bits = format_.fraction_bits
    magnitude = bits & format_.sign_bit - 1
    biased = (magnitude >> fraction_bits).resize(I32)
    is_subnormal = biased.compare("eq", 0)
    shift = is_subnormal.select(fraction_bits - find_highest_bit(magnitude), 0)
    normal = magnitude & get_mask(fraction_bits) | 1 << fraction_bits
    significand = is_subnormal.select(magnitude << shift.resize(bits.type), normal)
    exponent = is_subnormal.select(1 - shift, biased) - (get_exponent_bias(format_) + fraction_bits)
    exponent = magnitude.compare("eq", 0).select(_ZERO_EXPONENT, exponent)
    return Unpacked(bits.compare("uge", format_.sign_bit), significand, exponent)


def round_to_float(number: Unpacked, format_: FloatFormat) -> IRValue:
    """Return the bits of the float nearest to `number`, which overflows to infinity."""
    significand, width = number.significand, number.significand.type.bits
    highest = find_highest_bit(significand)
    normalized = significand << (width - 1 - highest & width - 1).resize(significand.type)
    biased = number.exponent + highest + get_exponent_bias(format_)
    is_normal = biased.compare("sgt", 0)
    # Two bits remain below the result: the rounding bit and the sticky bit.
    shift = is_normal.select(0, 1 - biased) + (width - 3 - format_.fraction_bits)
    extended = _shift_right_sticky(normalized, shift).resize(get_bits_type(format_))
    rounded = extended + 1 + (extended >> 2 & 1) >> 2
    exponent_field = is_normal.select(biased - 1, 0).resize(rounded.type) << format_.fraction_bits
    has_overflow = biased.compare("sgt", 2 * get_exponent_bias(format_))
    magnitude = has_overflow.select(format_.infinity, exponent_field + rounded)
    magnitude = significand.compare("eq", 0).select(0, magnitude)
    return number.is_negative.select(magnitude | format_.sign_bit, magnitude)


def multiply_add(a: Unpacked, b: Unpacked, addend: Unpacked, format_: FloatFormat) -> IRValue:
    """Return the bits of `a * b + addend` with one rounding. `a` and `b` must not be zero."""
    wide = get_integer_type(2 * format_.sign_bit.bit_length())
    precision = format_.fraction_bits + 1
    # Both terms are aligned below the top two bits, which hold the carry and the sign.
    product_shift, addend_shift = wide.bits - 2 - 2 * precision, wide.bits - 2 - precision
    product = a.significand.resize(wide) * b.significand.resize(wide) << product_shift
    terms = [
        Unpacked(a.is_negative ^ b.is_negative, product, a.exponent + b.exponent - product_shift),
        Unpacked(
            addend.is_negative,
            addend.significand.resize(wide) << addend_shift,
            addend.exponent - addend_shift,
        ),
    ]
    first, second = (term.exponent for term in terms)
    exponent = first.compare("sgt", second).select(first, second)
    total = get_constant_like(product, 0)
    for term in terms:
        aligned = _shift_right_sticky(term.significand, exponent - term.exponent)
        total += term.is_negative.select(-aligned, aligned)
    is_negative = total.compare("slt", 0)
    return round_to_float(
        Unpacked(is_negative, is_negative.select(-total, total), exponent), format_
    )


def compute_remainder(dividend: Unpacked, divisor: Unpacked, format_: FloatFormat) -> IRValue:
    """Return the bits of C's `fmod`, by binary long division. |`dividend`| must be >= |`divisor`|.

    For other operands the result is unspecified, but the loop still ends.
    """
    modulus = divisor.significand

    def reduce_once(remainder: IRValue) -> IRValue:
        return remainder.compare("uge", modulus).select(remainder - modulus, remainder)

    step_count = modulus.compare("eq", 0).select(0, dividend.exponent - divisor.exponent)
    remainder, _ = modulus.builder.create_loop(
        [reduce_once(dividend.significand), step_count],
        lambda state: state[1].compare("sgt", 0),
        lambda state: [reduce_once(state[0] << 1), state[1] - 1],
    )
    return round_to_float(Unpacked(dividend.is_negative, remainder, divisor.exponent), format_)


def _shift_right_sticky(value: IRValue, amount: IRValue) -> IRValue:
    """Shift `value` right by any i32 `amount` >= 0, and set bit 0 if a set bit is lost."""
    limit = value.type.bits - 1
    clamped = amount.compare("ugt", limit).select(limit, amount).resize(value.type)
    shifted = value >> clamped
    return shifted | (shifted << clamped).compare("ne", value).resize(value.type)
