"""The functions of C's math library for which neither LLVM nor Vulkan has an instruction.

Each is defined for `float` and `double`, with the special cases of Annex F of the C standard.
"""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction
from math import exp, factorial, inf, log, nan, pi, sqrt

from ....ir.ir_builder import IRValue
from ....ir.operations import Operation
from ....ir.types import DOUBLE, FLOAT
from .context import Context
from .elementary import (
    LN_2,
    compute_exponential_minus_one,
    compute_logarithm,
    compute_short_sine,
    expand_exponential,
    multiply_logarithm,
)
from .float_emitter import FloatEmitter
from .real import Real, add_exactly

_TRAPEZOID_STEP = 0.5
"""The error of erfc is e**-(pi / step)**2."""
_STIRLING_START = 10
_STIRLING_SERIES = [
    Fraction(bernoulli) / (2 * n * (2 * n - 1))
    for n, bernoulli in enumerate(["1/6", "-1/30", "1/42", "-1/30", "5/66", "-691/2730", "7/6"], 1)
]


def _is_zero(x: Real) -> IRValue:
    return x.emitter.is_zero(x.value)


def _is_infinite(x: Real) -> IRValue:
    return x.emitter.is_infinite(x.value)


def _has_unit_magnitude(x: Real) -> IRValue:
    return abs(x).bits.compare("eq", x.wrap(1).bits)


def _compute_expm1(x: Real) -> Real:
    return compute_exponential_minus_one(x).replace_if(_is_zero(x), x)


def _compute_log1p(x: Real) -> Real:
    total = x + 1
    result = compute_logarithm(total) + (x - (total - 1)) / total
    result = result.replace_if(_is_zero(x) | _is_infinite(x), x)
    result = result.replace_if(x.has_sign_bit & _has_unit_magnitude(x), -inf)
    return result.replace_if(x.has_sign_bit & x.exceeds(1), nan)


def _select_large_area(x: Real, excess: Real) -> Real:
    """Return ln(1 + `excess`), or ln(2 |`x`|) where that equals asinh and acosh."""
    is_large = x.exceeds(2.0 ** (x.precision // 2 + 1))
    logarithm = _compute_log1p(excess.replace_if(is_large, abs(x)))
    large = logarithm + (x.wrap(LN_2) - 1 / abs(x))
    return logarithm.replace_if(is_large, large).replace_if(_is_infinite(x), inf)


def _compute_asinh(x: Real) -> Real:
    square = x * x
    excess = abs(x) + square / ((square + 1).compute_square_root() + 1)
    return _select_large_area(x, excess).copy_sign(x)


def _compute_acosh(x: Real) -> Real:
    distance = x - 1
    result = _select_large_area(x, distance + (distance * (x + 1)).compute_square_root())
    return result.replace_if(x.has_sign_bit | ~(x.exceeds(1) | _has_unit_magnitude(x)), nan)


def _compute_atanh(x: Real) -> Real:
    result = _compute_log1p(abs(x) * 2 / (1 - abs(x))) * 0.5
    return result.replace_if(_has_unit_magnitude(x), inf).copy_sign(x).replace_if(x.exceeds(1), nan)


def _compute_cbrt(x: Real) -> Real:
    root = expand_exponential(compute_logarithm(abs(x)) * Fraction(1, 3)).evaluate()
    root += (abs(x) / (root * root) - root) * Fraction(1, 3)  # One step of Newton's method.
    return root.copy_sign(x).replace_if(_is_zero(x) | _is_infinite(x), x)


def _compute_hypot(x: Real, y: Real) -> Real:
    large, threshold = 2.0 ** (3 * x.bias // 4), 2.0 ** (x.bias // 3)
    is_large = x.exceeds(threshold) | y.exceeds(threshold)
    is_small = ~(x.exceeds(1 / threshold) | y.exceeds(1 / threshold))
    factor = x.wrap(1).replace_if(is_large, 1 / large).replace_if(is_small, large)
    inverse = x.wrap(1).replace_if(is_large, large).replace_if(is_small, 1 / large)
    width, height = x * factor, y * factor
    return (width * width + height * height).compute_square_root() * inverse


def _compute_nextafter(x: Real, y: Real) -> Real:
    is_outward = ~(x.has_sign_bit ^ y.has_sign_bit) & abs(x).bits.compare("ult", abs(y).bits)
    result = x.from_bits(is_outward.select(x.bits + 1, x.bits - 1))
    result = result.replace_if(_is_zero(x), x.from_bits(y.bits & x.format.sign_bit | 1))
    return result.replace_if(x.bits.compare("eq", y.bits) | _is_zero(x) & _is_zero(y), y)


def _sum_erf_series(x: Real) -> Real:
    series = [2 / sqrt(pi) * (-1) ** n / (factorial(n) * (2 * n + 1)) for n in range(24)]
    return x * (x * x).evaluate_series(series, 1)


def _integrate_erfc(x: Real) -> Real:
    """Return erfc(|`x`|) for a magnitude of at least 1/2, by the trapezoidal rule.

    The formula, with its correction for the poles, is that of Matta and Reichel (1971).
    """
    x, step = abs(x).clamp(30), _TRAPEZOID_STEP
    square = x * x
    total = x.wrap(0)
    for n in range(int(sqrt(x.precision * log(2)) / step) + 1, 0, -1):
        total += 2 * exp(-((n * step) ** 2)) / (square + (n * step) ** 2)
    high = x.truncate(x.precision // 2)
    weight = expand_exponential(-(high * high), (high - x) * (high + x)).evaluate()
    result = (total * x + 1 / x) * (step / pi) * weight
    correction = 2 / compute_exponential_minus_one(x.clamp(pi / step) * (2 * pi / step))
    return (result - correction).replace_if(x.exceeds(pi / step), result)


def _compute_erf(x: Real) -> Real:
    return _sum_erf_series(x).replace_if(x.exceeds(1), 1 - _integrate_erfc(x)).copy_sign(x)


def _compute_erfc(x: Real) -> Real:
    tail = _integrate_erfc(x)
    return (1 - _sum_erf_series(x)).replace_if(
        x.exceeds(0.5), tail.replace_if(x.has_sign_bit, 2 - tail)
    )


def _expand_stirling(x: Real) -> tuple[Real, Real, Real]:
    """Return `high`, `low` and `divisor`, with gamma(|`x`|) = e**(high + low) / divisor."""
    x = abs(x)
    is_shifted = ~x.exceeds(_STIRLING_START)
    divisor = x
    for term in range(1, _STIRLING_START):
        divisor *= x + term
    shifted, error = add_exactly(x, x.wrap(0).replace_if(is_shifted, _STIRLING_START))
    high, low = multiply_logarithm(shifted, shifted - 0.5)
    inverse = 1 / shifted
    series = inverse * (inverse * inverse).evaluate_series(_STIRLING_SERIES, _STIRLING_START**-2)
    high, first_error = add_exactly(high, -shifted)
    high, second_error = add_exactly(high, series + log(2 * pi) / 2)
    low += first_error + second_error + error * compute_logarithm(shifted)
    return high, low, x.wrap(1).replace_if(is_shifted, divisor)


def _compute_reflection(x: Real) -> Real:
    """Return gamma(`x`) * gamma(-`x`) for a negative `x`, times |`x`|."""
    nearest = x.round_magnitude()
    sine = compute_short_sine((nearest - abs(x)) * pi, 1.6)
    return pi / sine.replace_if(~(nearest * 0.5).is_integer(), -sine)


def _compute_tgamma(x: Real) -> Real:
    high, low, divisor = _expand_stirling(x.clamp(200))
    gamma = expand_exponential(high, low).evaluate() / divisor
    # Near a pole the result is normal where 1 / gamma(-x) is not, so that is scaled up.
    inverse = expand_exponential(-high, -low).evaluate(x.precision)
    reflected = inverse * (divisor / abs(x) * _compute_reflection(x)) * 2.0**-x.precision
    result = gamma.replace_if(x.has_sign_bit, reflected)
    result = result.replace_if(x.has_sign_bit & x.is_integer(), nan)
    return result.replace_if(~x.exceeds(2.0**-x.precision), 1 / x)


def _compute_lgamma(x: Real) -> Real:
    high, low, divisor = _expand_stirling(x)
    result = (high - compute_logarithm(divisor)) + low
    logarithm = compute_logarithm(abs(x))
    reflected = compute_logarithm(abs(_compute_reflection(x))) - logarithm - result
    result = result.replace_if(x.has_sign_bit, reflected)
    result = result.replace_if(x.exceeds(2.0 ** (x.precision + 8)), x * (logarithm - 1))
    result = result.replace_if(~x.exceeds(2.0**-x.precision), -logarithm)
    result = result.replace_if(_has_unit_magnitude(x) | x.bits.compare("eq", x.wrap(2).bits), 0)
    return result.replace_if(_is_zero(x) | _is_infinite(x) | x.has_sign_bit & x.is_integer(), inf)


_FUNCTIONS: dict[str, Callable[..., Real]] = {
    "expm1": _compute_expm1,
    "log1p": _compute_log1p,
    "asinh": _compute_asinh,
    "acosh": _compute_acosh,
    "atanh": _compute_atanh,
    "cbrt": _compute_cbrt,
    "erf": _compute_erf,
    "erfc": _compute_erfc,
    "tgamma": _compute_tgamma,
    "lgamma": _compute_lgamma,
    "hypot": _compute_hypot,
    "nextafter": _compute_nextafter,
}
_BINARY_FUNCTIONS = ("hypot", "nextafter")


def lower_libm_call(context: Context, operation: Operation) -> IRValue | None:
    """Return the result of the call `operation`, or None if its callee is not defined here."""
    name, type_ = operation.instruction.callee[1:], operation.type
    if type_ == FLOAT:
        name = name[:-1] if name.endswith("f") else ""
    expected_types = [type_] * (2 if name in _BINARY_FUNCTIONS else 1)
    has_signature = [operand.type for operand in operation.operands] == expected_types
    if name not in _FUNCTIONS or type_ not in (FLOAT, DOUBLE) or not has_signature:
        return None
    emitter = FloatEmitter(context, ())
    operands = [Real(emitter, context.get_value(operand)) for operand in operation.operands]
    result = _FUNCTIONS[name](*operands)
    for operand in operands:
        result = result.replace_if(emitter.is_nan(operand.value), operand)
    for operand in operands if name == "hypot" else []:
        result = result.replace_if(_is_infinite(operand), inf)
    return result.value
