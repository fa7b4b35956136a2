"""Decides whether a device's floating-point result is acceptable, given the CPU's.

Any NaN equals any NaN. Special cases are exact, including the sign of a zero. Division, square
root, `fma` and the transcendental functions have the error bounds in the "Precision and Operation
of SPIR-V Instructions" section of the Vulkan specification. Where that says that a bound is
inherited from a formula, it is the formula's first-order error. Every other operation is exact,
except that a subnormal result may be flushed to zero.
"""

import math
import struct
from fractions import Fraction
from typing import NamedTuple


class FloatFormat(NamedTuple):
    width: int
    precision: int  # Significand bits, with the implicit one.
    code: str  # For `struct`.

    @property
    def max_exponent(self):
        return 2 ** (self.width - self.precision - 1) - 1

    @property
    def min_normal(self):
        return 2.0 ** (1 - self.max_exponent)

    @property
    def max_finite(self):
        return math.ldexp(2 - 2.0 ** (1 - self.precision), self.max_exponent)

    def decode(self, bits):
        data = (bits % 2**self.width).to_bytes(self.width // 8, "little")
        return struct.unpack(f"<{self.code}", data)[0]

    def encode(self, number):
        """Return the bit pattern of `number`, rounded to nearest."""
        try:
            return int.from_bytes(struct.pack(f"<{self.code}", number), "little")
        except OverflowError:
            return self.encode(math.copysign(math.inf, number))

    def get_ulp(self, number):
        """Return the unit in the last place at `number`. Vulkan counts a double's as a float's."""
        return math.ldexp(1, math.frexp(number)[1] - min(self.precision, 24)) if number else 0.0


FORMATS = {
    "half": FloatFormat(16, 11, "e"),
    "float": FloatFormat(32, 24, "f"),
    "double": FloatFormat(64, 53, "d"),
}
_MAY_UNDERFLOW = {"fadd", "fsub", "fmul", "frem", "fptrunc", "ldexp"}
_IGNORES_SIGN_OF_ZERO = {"minnum", "maxnum", "vector.reduce.fmin", "vector.reduce.fmax"}


def is_acceptable(name, format_, operands, expected, actual):
    """Return whether `actual` may be the result, in `format_`, of the operation `name`.

    `operands`, and the CPU's result `expected`, are Python numbers, as `actual` is.
    """
    if _is_same(expected, actual):
        return True
    if name == "fmuladd":
        return _is_acceptable_fma(format_, operands, expected, actual)
    if math.isnan(expected) or math.isnan(actual):
        return False
    if name in _IGNORES_SIGN_OF_ZERO:
        return expected == actual
    if name in _MAY_UNDERFLOW:
        is_underflow = 0 < abs(expected) <= format_.min_normal or (
            expected == 0 and name in ("fmul", "fptrunc", "ldexp") and all(operands)
        )
        return is_underflow and actual == 0
    if _is_special_case(name, operands, expected):
        return False
    # An overflow is compared as the largest finite value, and an underflow may be flushed.
    expected, actual = (
        max(-format_.max_finite, min(each, format_.max_finite)) for each in (expected, actual)
    )
    bound = _get_error_bound(name, format_, operands, expected)
    if bound is None:
        return False
    is_flushed = actual == 0 and abs(expected) - bound <= format_.min_normal
    return is_flushed or abs(actual - expected) <= bound + format_.get_ulp(expected) / 2


def _is_same(left, right):
    if math.isnan(left) or math.isnan(right):
        return math.isnan(left) and math.isnan(right)
    return left == right and math.copysign(1, left) == math.copysign(1, right)


def _is_special_case(name, operands, expected):
    """Return whether IEEE 754 fixes `expected` by the class of an operand, with no rounding."""
    has_special_operand = any(each == 0 or not math.isfinite(each) for each in operands)
    if name in ("pow", "powi"):
        return has_special_operand or operands[0] == 1
    if name == "acos":
        return False
    return has_special_operand and (expected == 0 or math.isinf(expected))


def _is_acceptable_fma(format_, operands, expected, actual):
    """Accept the fused result, and that of a multiplication and an addition."""
    left, right, addend = operands
    if math.isfinite(left) and math.isfinite(right) and math.isinf(addend) and actual == addend:
        return True
    if all(map(math.isfinite, (*operands, actual))):
        exact = Fraction(left) * Fraction(right) + Fraction(addend)
        half_ulp = Fraction(2) ** (math.frexp(actual)[1] - format_.precision - 1)
        if exact and abs(exact - Fraction(actual)) <= (half_ulp if actual else format_.min_normal):
            return True
    product = format_.decode(format_.encode(left * right))
    products = [product]
    if abs(product) <= format_.min_normal:
        products.append(math.copysign(0, product))
    results = [expected, *(format_.decode(format_.encode(each + addend)) for each in products)]
    return any(
        _is_same(each, actual) or (0 < abs(each) <= format_.min_normal and actual == 0)
        for each in results
    )


def _get_error_bound(name, format_, operands, expected):
    """Return the largest absolute error of the operation `name`, or None if it is exact."""
    is_half, x = format_.width == 16, operands[0]
    ulp, epsilon = format_.get_ulp(expected), format_.get_ulp(1.0)
    sine_error = 2.0 ** (-7 if is_half else -11)

    def get_exp_error(exponent):
        """Return the relative error of `exp` or `exp2` at `exponent`."""
        return ((1 if is_half else 3) + 2 * abs(exponent)) * epsilon

    def get_log_error(argument, result):
        is_near_one = 0.5 <= argument <= 2
        return 2.0 ** (-7 if is_half else -21) if is_near_one else 3 * format_.get_ulp(result)

    def get_power_error(exponent, exponent_error):
        """Return the error of `exp2` of an `exponent` that has `exponent_error` and is rounded."""
        drift = math.expm1(min(math.log(2) * (exponent_error + abs(exponent) * epsilon), 100))
        return abs(expected) * min(drift + get_exp_error(exponent), 0.75)

    match name:
        case "fdiv":
            return 2.5 * ulp
        case "sqrt":
            return 2.5 * ulp + 2 * epsilon * expected
        case "exp" | "exp2":
            return abs(expected) * min(get_exp_error(x), 0.75)
        case "exp10":
            return get_power_error(x * math.log2(10), abs(x) * 2 * epsilon)
        case "log" | "log2":
            return get_log_error(x, expected)
        case "log10":
            return get_log_error(x, math.log2(x)) * math.log10(2) + 2 * ulp
        case "pow" | "powi":
            logarithm, y = math.log2(abs(x)), operands[1]
            return get_power_error(y * logarithm, abs(y) * get_log_error(abs(x), logarithm))
        case "sin" | "cos":
            return sine_error
        case "tan":
            return sine_error * (1 + abs(expected)) / (abs(math.cos(x)) - sine_error) + 2.5 * ulp
        case "atan" | "atan2":
            return (5 if is_half else 4096) * ulp
        case "asin" | "acos":
            return (10 if is_half else 4101) * format_.get_ulp(max(abs(expected), 1))
        case "sinh" | "cosh":
            return max(abs(expected), 1) * min(2 * get_exp_error(x), 0.75)
        case "tanh":
            return 4 * get_exp_error(min(abs(x), 20)) + 2.5 * ulp
    return None
