"""Float arithmetic with Python's operators, for the math functions that Vulkan lacks."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from math import frexp

from ....ir.ir_builder import IRValue
from ....ir.types import I32
from .float_emitter import FloatEmitter
from .soft_float import FORMATS, create_float, get_bits_type, get_exponent_bias, get_float_bits

Number = float | Fraction


class Real:
    """A `float` or a `double`. Each operator rounds once, and no driver can reassociate it.

    `emitter` must have no fast-math flags. A comparison is unspecified if an operand is NaN.
    """

    def __init__(self, emitter: FloatEmitter, value: IRValue) -> None:
        self.emitter = emitter
        self.value = value
        self.format = FORMATS[value.type]
        self.bias = get_exponent_bias(self.format)
        self.precision = self.format.fraction_bits + 1

    def wrap(self, value: IRValue | Real | Number) -> Real:
        """Return `value` as a `Real` of the same type."""
        if isinstance(value, Real):
            return value
        if not isinstance(value, IRValue):
            value = self.emitter.get_constant(self.value.type, float(value))
        return Real(self.emitter, value)

    def _compute(self, opcode: str, other: Real | Number) -> Real:
        return self.wrap(self.emitter.compute(opcode, self.value, self.wrap(other).value))

    def __add__(self, other: Real | Number) -> Real:
        return self._compute("fadd", other)

    def __sub__(self, other: Real | Number) -> Real:
        return self._compute("fsub", other)

    def __rsub__(self, other: Number) -> Real:
        return self.wrap(other) - self

    def __mul__(self, other: Real | Number) -> Real:
        return self._compute("fmul", other)

    def __truediv__(self, other: Real | Number) -> Real:
        return self._compute("fdiv", other)

    def __rtruediv__(self, other: Number) -> Real:
        return self.wrap(other) / self

    def __neg__(self) -> Real:
        return self.from_bits(self.bits ^ self.format.sign_bit)

    def __abs__(self) -> Real:
        return self.from_bits(self.emitter.get_magnitude(self.value))

    def __lt__(self, other: Real | Number) -> IRValue:
        return self.emitter.compare_ordered("lt", self.value, self.wrap(other).value)

    def __gt__(self, other: Real | Number) -> IRValue:
        return self.wrap(other) < self

    @property
    def bits(self) -> IRValue:
        return get_float_bits(self.value)

    @property
    def has_sign_bit(self) -> IRValue:
        return self.emitter.has_sign_bit(self.value)

    def from_bits(self, bits: IRValue) -> Real:
        """Return the `Real` of the same type that has `bits`."""
        return self.wrap(create_float(bits, self.value.type))

    def from_integer(self, integer: IRValue, opcode: str = "sitofp") -> Real:
        """Return `integer` as a `Real` of the same type."""
        return self.wrap(integer.builder.create_cast(opcode, integer, self.value.type))

    def exceeds(self, limit: float) -> IRValue:
        """Return whether the magnitude is above `limit`, or is NaN."""
        return self.emitter.exceeds_magnitude(self.value, limit)

    def replace_if(self, condition: IRValue, other: Real | Number) -> Real:
        """Return `other` if `condition` holds, and else this value."""
        return self.wrap(condition.select(self.wrap(other).value, self.value))

    def copy_sign(self, sign: Real) -> Real:
        return self.wrap(self.emitter.copy_sign(self.value, sign.value))

    def clamp(self, limit: float) -> Real:
        """Return this value with its magnitude at most `limit`."""
        return self.replace_if(self.exceeds(limit), self.wrap(limit).copy_sign(self))

    def truncate(self, bit_count: int) -> Real:
        """Return the leading `bit_count` bits, so that a product of such values can be exact."""
        return self.from_bits(self.bits & -(1 << self.precision - bit_count))

    def round_to_i32(self) -> IRValue:
        """Return a nearest integer, which must fit."""
        biased = self + self.wrap(0.5).copy_sign(self)
        return self.emitter.builder.create_cast("fptosi", biased.value, I32)

    def round_magnitude(self) -> Real:
        """Return the integer nearest to the magnitude. Adding `large` drops the fraction."""
        large = 2.0**self.format.fraction_bits
        return (abs(self) + large - large).replace_if(self.exceeds(large), abs(self))

    def is_integer(self) -> IRValue:
        return self.round_magnitude().bits.compare("eq", abs(self).bits)

    def scale(self, exponent: IRValue) -> Real:
        """Return this value times 2**`exponent`, an i32 of at most twice the exponent bias."""
        half, result = exponent.shift_right_signed(1), self
        for part in (half, exponent - half):
            biased = (part + self.bias).resize(get_bits_type(self.format))
            result *= self.from_bits(biased << self.format.fraction_bits)
        return result

    def compute_square_root(self) -> Real:
        """Return the root of this value, which must not be negative."""
        root = self.wrap(self.emitter.call("sqrt", self.value))
        return root.replace_if(self.emitter.is_zero(self.value), self)

    def evaluate_series(self, coefficients: Sequence[Number], bound: float) -> Real:
        """Return the polynomial with `coefficients`, lowest first, at this value.

        Terms that are negligible while the magnitude is at most `bound` are omitted.
        """
        numbers = [float(each) for each in coefficients]
        epsilon = abs(numbers[0]) * 2.0 ** -(self.precision + 2)
        terms = [each for n, each in enumerate(numbers) if abs(each) * bound**n > epsilon]
        total = self.wrap(terms.pop()).value
        for term in reversed(terms):
            total = self.emitter.call("fma", total, self.value, self.wrap(term).value)
        return self.wrap(self.emitter.make_opaque(total))


def split_constant(constant: Fraction, *bit_counts: int) -> list[Fraction]:
    """Return parts that add up to `constant`: one of each of `bit_counts`, and the remainder."""
    parts = []
    for bit_count in bit_counts:
        unit = Fraction(2) ** (frexp(constant)[1] - bit_count)
        parts.append(constant // unit * unit)
        constant -= parts[-1]
    return [*parts, constant]


def add_exactly(left: Real, right: Real) -> tuple[Real, Real]:
    """Return the rounded sum and its rounding error, by Knuth's TwoSum."""
    total = left + right
    rounded_right = total - left
    return total, (left - (total - rounded_right)) + (right - rounded_right)
