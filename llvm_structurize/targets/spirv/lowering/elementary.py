"""Exponentials, logarithms and trigonometric functions, from arithmetic alone.

Vulkan has none of them for `double`. Each reduces its operand to a short interval, by the method of
Cody and Waite or of Payne and Hanek, and sums a Taylor series there. The callers select the results
for NaNs, infinities and operands outside the domain.
"""

from __future__ import annotations

from collections.abc import Callable
from decimal import Context
from fractions import Fraction
from functools import cache, partial
from math import factorial, sqrt
from typing import NamedTuple

from ....ir.float_bits import encode_float
from ....ir.folding import get_mask
from ....ir.ir_builder import IRValue
from ....ir.types import I32, I64, get_integer_type
from .real import Real, add_exactly, split_constant

LN_2, LN_10 = [Fraction(Context(prec=50).ln(base)) for base in (2, 10)]
_TERM_COUNT = 24
_PI_BITS = 1280
_I128 = get_integer_type(128)
_MAX_SHORT_ANGLE = 2.0**20
"""Up to this, the quadrant count times 33 bits of pi/2 is exact."""


@cache
def get_pi() -> Fraction:
    """Return pi to `_PI_BITS` bits, by Machin's formula."""
    one = 1 << _PI_BITS + 16

    def get_inverse_cotangent(x: int) -> int:
        return sum((-1) ** n * (one // ((2 * n + 1) * x ** (2 * n + 1))) for n in range(300))

    return Fraction(16 * get_inverse_cotangent(5) - 4 * get_inverse_cotangent(239), one)


class Exponential(NamedTuple):
    """The number 2**`exponent` * (1 + `head` + `tail`)."""

    exponent: IRValue
    head: Real
    tail: Real

    def evaluate(self, exponent_offset: int = 0) -> Real:
        """Return the number times 2**`exponent_offset`."""
        total = self.head + 1
        error = (1 - total) + self.head
        return (total + (error + self.tail)).scale(self.exponent + exponent_offset)


def expand_exponential(
    x: Real, correction: Real | None = None, log_base: Fraction = Fraction(1)
) -> Exponential:
    """Return e**(`log_base` * `x` + `correction`), where `correction` is much less than 1."""
    step = LN_2 / log_base
    limit = float((x.bias + 2 * x.precision) * step)
    clamped = x.clamp(limit)
    exponent = (clamped * (1 / step)).round_to_i32()
    count = x.from_integer(exponent)
    step_high, step_low = split_constant(step, x.precision - 12)
    head, low = clamped - count * step_high, count * (-step_low * log_base)
    if log_base != 1:
        head *= log_base
    if correction:
        low += correction.replace_if(x.exceeds(limit), 0)
    reduced = head + low
    series = [Fraction(1, factorial(n + 2)) for n in range(_TERM_COUNT)]
    return Exponential(
        exponent, head, low + reduced * reduced * reduced.evaluate_series(series, 0.4)
    )


def compute_exponential_minus_one(x: Real) -> Real:
    exponential = expand_exponential(x)
    power = x.wrap(1).scale(exponential.exponent)
    near_zero = ((power - 1) + power * exponential.head) + power * exponential.tail
    return near_zero.replace_if(x.exceeds(2), exponential.evaluate() - 1)


def _decompose(x: Real) -> tuple[Real, Real]:
    """Return e and f with `x` = 2**e * (1 + f), where 1 + f is within a factor sqrt(2) of 1."""
    format_ = x.format
    is_subnormal = x.bits.compare("ult", 1 << format_.fraction_bits)
    normal = x.replace_if(is_subnormal, x * 2.0**x.precision)
    lowest = encode_float(sqrt(0.5), x.value.type.bits)
    distance = normal.bits - lowest
    exponent = distance.shift_right_signed(format_.fraction_bits).resize(I32)
    significand = x.from_bits((distance & get_mask(format_.fraction_bits)) + lowest)
    return x.from_integer(is_subnormal.select(exponent - x.precision, exponent)), significand - 1


def _sum_inverse_tanh_series(square: Real, first: int) -> Real:
    """Return the terms of 2 * atanh(s) from s**`first` on, over s**`first`, for `square` = s**2."""
    return square.evaluate_series([Fraction(2, first + 2 * n) for n in range(_TERM_COUNT)], 0.03)


def compute_logarithm(x: Real, log_base: Fraction = Fraction(1)) -> Real:
    """Return ln(`x`) / `log_base` for a positive `x`, by ln(1 + f) = 2 atanh(f / (2 + f))."""
    exponent, fraction = _decompose(x)
    ratio = fraction / (fraction + 2)
    square = ratio * ratio
    logarithm = fraction - ratio * (fraction - square * _sum_inverse_tanh_series(square, 3))
    step_high, step_low = split_constant(LN_2 / log_base, x.precision - 12)
    return exponent * step_high + (logarithm * (1 / log_base) + exponent * step_low)


def multiply_logarithm(x: Real, y: Real) -> tuple[Real, Real]:
    """Return `y` * ln(`x`) as a sum, with about 12 more bits than either term has."""
    exponent, fraction = _decompose(x)
    half, quarter = x.precision // 2, x.precision // 4 - 1
    # atanh(s) = atanh(short) + atanh(rest), and the first terms for `short` are exact.
    short, fraction_high = (fraction / (fraction + 2)).truncate(quarter), fraction.truncate(half)
    residual = ((fraction - short * 2) - short * fraction_high) - short * (fraction - fraction_high)
    rest = residual / (fraction + 2 - short * fraction)
    square = short * short
    cube = square * short
    third_high, third_low = split_constant(Fraction(2, 3), x.precision - 3 * quarter)
    step_high, step_low = split_constant(LN_2, x.precision - 12)
    high, first_error = add_exactly(short * 2, cube * third_high)
    high, second_error = add_exactly(exponent * step_high, high)
    low = cube * (square * _sum_inverse_tanh_series(square, 5) + third_low)
    low += rest * (rest * rest * Fraction(2, 3) + 2)
    low += first_error + second_error + exponent * step_low
    leading = (high + low).truncate(half)
    y_high = y.truncate(half)
    return y_high * leading, (y - y_high) * leading + y * ((high - leading) + low)


def _compute_power(x: Real, y: Real) -> Real:
    # With a larger exponent, any base but 1 gives zero or infinity.
    return expand_exponential(*multiply_logarithm(x, y.clamp(2.0**70))).evaluate()


def _reduce_short_angle(x: Real) -> list[IRValue]:
    quadrant = (x * (2 / get_pi())).round_to_i32()
    for part in split_constant(get_pi() / 2, 33, 33, 33):
        x -= x.from_integer(quadrant) * part
    return [quadrant, x.value]


def _reduce_long_angle(x: Real) -> list[IRValue]:
    """Multiply the significand of `x` by the 192 bits of 2/pi that affect the product modulo 4."""
    format_, max_exponent = x.format, 2 * x.bias
    shift = max_exponent - (x.bits >> format_.fraction_bits).resize(I32)
    table = int(2 / get_pi() * 2 ** (x.bias - format_.fraction_bits + 190))
    words = []
    for offset in range(4):
        word = x.bits & 0
        for index in range(table.bit_length() // 64 + 1 - offset):
            word = (shift >> 6).compare("eq", index).select(table >> 64 * (index + offset), word)
        words.append(word)
    bit_shift = (shift & 63).resize(I64)
    low, middle, high = [
        (words[n] >> bit_shift | words[n + 1] << 1 << (63 - bit_shift)).resize(_I128)
        for n in range(3)
    ]
    significand = (x.bits & get_mask(format_.fraction_bits) | 1 << format_.fraction_bits).resize(
        _I128
    )
    product = significand * (high << 64 | middle) + (significand * low >> 64)
    fraction = product << 2
    is_negative = fraction.compare("slt", 0)
    magnitude = is_negative.select(-fraction, fraction)
    upper, lower = [x.from_integer((magnitude >> n).resize(I64), "uitofp") for n in (64, 0)]
    angle = (upper + lower * 2.0**-64) * (get_pi() / 2**65)
    quadrant = (product >> 126).resize(I32) + is_negative.resize(I32)
    return [quadrant, angle.replace_if(is_negative, -angle).value]


def compute_short_sine(x: Real, bound: float) -> Real:
    """Return sin(`x`) for a magnitude of at most `bound`."""
    square = x * x
    series = [Fraction((-1) ** (n + 1), factorial(2 * n + 3)) for n in range(_TERM_COUNT)]
    return x + x * square * square.evaluate_series(series, bound**2)


def _compute_trigonometric(name: str, x: Real) -> Real:
    """Return "sin", "cos" or "tan" of the `double` `x`."""
    reductions = [_reduce_short_angle, _reduce_long_angle]
    quadrant, value = x.emitter.builder.create_dispatch(
        x.exceeds(_MAX_SHORT_ANGLE).resize(I32), [0, 1], lambda case: reductions[case](abs(x))
    )
    angle = x.wrap(value)
    square = angle * angle
    series = [Fraction((-1) ** (n + 1), factorial(2 * n + 2)) for n in range(_TERM_COUNT)]
    sine, cosine = compute_short_sine(angle, 0.8), square * square.evaluate_series(series, 0.64) + 1
    quadrant += name == "cos"
    is_odd, is_negated = (quadrant & 1).compare("ne", 0), (quadrant & 2).compare("ne", 0)
    result = sine.replace_if(is_odd, cosine)
    if name == "tan":
        result, is_negated = result / cosine.replace_if(is_odd, sine), is_odd
    return result.replace_if(is_negated if name == "cos" else is_negated ^ x.has_sign_bit, -result)


def _compute_angle(y: Real, x: Real) -> Real:
    """Return atan2(`y`, `x`), as a multiple of pi/4 plus or minus an angle of at most pi/8."""
    is_steep = abs(y) > abs(x)
    small, large = abs(y).replace_if(is_steep, abs(x)), abs(x).replace_if(is_steep, abs(y))
    factor = x.wrap(1).replace_if(large.exceeds(2.0**1000), 0.25)
    small, large = small * factor, large * factor
    is_diagonal = small > large * (sqrt(2) - 1)
    tangent = small.replace_if(is_diagonal, small - large) / large.replace_if(
        is_diagonal, small + large
    )
    square = tangent * tangent
    series = [Fraction((-1) ** (n + 1), 2 * n + 3) for n in range(_TERM_COUNT)]
    angle = tangent + tangent * square * square.evaluate_series(series, 0.172)
    count = is_diagonal.resize(I32)
    count = is_steep.select(2 - count, count)
    multiple = x.from_integer(x.has_sign_bit.select(4 - count, count))
    angle = angle.replace_if(is_steep ^ x.has_sign_bit, -angle)
    quarter_high, quarter_low = split_constant(get_pi() / 4, x.precision - 3)
    return (multiple * quarter_high + (angle + multiple * quarter_low)).copy_sign(y)


def _compute_complement(x: Real) -> Real:
    """Return sqrt(1 - `x`**2)."""
    return ((1 - x) * (x + 1)).compute_square_root()


def _compute_hyperbolic_sine(x: Real) -> Real:
    growth = compute_exponential_minus_one(abs(x))
    moderate = (growth + growth / (growth + 1)) * 0.5
    return moderate.replace_if(x.exceeds(20), expand_exponential(abs(x)).evaluate(-1)).copy_sign(x)


def _compute_hyperbolic_cosine(x: Real) -> Real:
    half = expand_exponential(abs(x)).evaluate(-1)
    return (half + 0.25 / half).replace_if(x.exceeds(20), half)


def _compute_hyperbolic_tangent(x: Real) -> Real:
    growth = compute_exponential_minus_one(abs(x).clamp(20) * 2)
    return (growth / (growth + 2)).copy_sign(x)


DOUBLE_FUNCTIONS: dict[str, Callable[..., Real]] = {
    "exp": lambda x: expand_exponential(x).evaluate(),
    "exp2": lambda x: expand_exponential(x, log_base=LN_2).evaluate(),
    "exp10": lambda x: expand_exponential(x, log_base=LN_10).evaluate(),
    "log": compute_logarithm,
    "log2": partial(compute_logarithm, log_base=LN_2),
    "log10": partial(compute_logarithm, log_base=LN_10),
    "pow": _compute_power,
    **{name: partial(_compute_trigonometric, name) for name in ("sin", "cos", "tan")},
    "asin": lambda x: _compute_angle(x, _compute_complement(x)),
    "acos": lambda x: _compute_angle(_compute_complement(x), x),
    "atan": lambda x: _compute_angle(x, x.wrap(1)),
    "atan2": _compute_angle,
    "sinh": _compute_hyperbolic_sine,
    "cosh": _compute_hyperbolic_cosine,
    "tanh": _compute_hyperbolic_tangent,
}
"""By the name of LLVM's intrinsic. `pow` takes a positive base."""
