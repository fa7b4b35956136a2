"""Square roots and transcendental functions.

The ordinary results are Vulkan's, with its accuracy, or for `double` those of `elementary`. Neither
defines the special cases, so they are selected here as Annex F of the C standard gives them.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from math import e, inf, log2, pi

from ....ir.ir_builder import IRValue
from ....ir.types import DOUBLE, I1
from .elementary import DOUBLE_FUNCTIONS
from .float_emitter import FloatEmitter
from .real import Real

_TANH_SATURATION = 10.0
"""Above this, tanh rounds to 1, and a driver's quotient of exponentials may overflow."""


def _call_intrinsic(emitter: FloatEmitter, name: str, *operands: IRValue) -> IRValue:
    if operands[0].type == DOUBLE:
        strict = FloatEmitter(emitter.context, ())
        return DOUBLE_FUNCTIONS[name](*[Real(strict, each) for each in operands]).value
    return emitter.call(name, *operands)


def _saturates(emitter: FloatEmitter, x: IRValue, limit: float) -> IRValue:
    """Return whether the `float` `x` exceeds `limit`. A `double` needs no such test."""
    return (
        emitter.builder.get_constant(I1, 0)
        if x.type == DOUBLE
        else emitter.exceeds_magnitude(x, limit)
    )


def _preserve_zero(emitter: FloatEmitter, x: IRValue, result: IRValue) -> IRValue:
    """Return `x` itself if it is +0.0 or -0.0."""
    return result if "nsz" in emitter.flags else emitter.is_zero(x).select(x, result)


def _reject_negative(emitter: FloatEmitter, x: IRValue, result: IRValue) -> IRValue:
    """Return NaN if `x` is NaN or less than zero, and `x` if it is +inf."""
    if emitter.is_relaxed:
        return result
    result = emitter.is_nonfinite(x).select(x, result)
    return emitter.select_nan(emitter.has_sign_bit(x) & ~emitter.is_zero(x), result)


def _compute_square_root(emitter: FloatEmitter, x: IRValue) -> IRValue:
    return _reject_negative(emitter, x, _preserve_zero(emitter, x, emitter.call("sqrt", x)))


def _compute_logarithm(name: str, emitter: FloatEmitter, x: IRValue) -> IRValue:
    result = _call_intrinsic(emitter, name, x)
    if "ninf" not in emitter.flags:
        result = emitter.select_constant(emitter.is_zero(x), -inf, result)
    return _reject_negative(emitter, x, result)


def _compute_exponential(name: str, emitter: FloatEmitter, x: IRValue) -> IRValue:
    if name == "exp10" and x.type != DOUBLE:
        name, x = "exp2", emitter.compute("fmul", x, emitter.get_constant(x.type, log2(10)))
    result = _call_intrinsic(emitter, name, x)
    if emitter.is_relaxed:
        return result
    limit = emitter.select_constant(emitter.has_sign_bit(x), 0.0, emitter.get_constant(x.type, inf))
    return emitter.is_nan(x).select(x, _saturates(emitter, x, 256.0).select(limit, result))


def _compute_periodic(name: str, emitter: FloatEmitter, x: IRValue) -> IRValue:
    result = _call_intrinsic(emitter, name, x)
    result = result if name == "cos" else _preserve_zero(emitter, x, result)
    return emitter.select_nan(emitter.is_nonfinite(x), result)


def _compute_inverse_sine(name: str, emitter: FloatEmitter, x: IRValue) -> IRValue:
    result = _call_intrinsic(emitter, name, x)
    result = result if name == "acos" else _preserve_zero(emitter, x, result)
    return (
        result
        if "nnan" in emitter.flags
        else emitter.select_nan(emitter.exceeds_magnitude(x, 1.0), result)
    )


def _compute_inverse_tangent(emitter: FloatEmitter, x: IRValue) -> IRValue:
    result = _preserve_zero(emitter, x, _call_intrinsic(emitter, "atan", x))
    if emitter.is_relaxed:
        return result
    limit = emitter.copy_sign(emitter.get_constant(x.type, pi / 2), x)
    return emitter.is_nan(x).select(x, emitter.is_infinite(x).select(limit, result))


def _compute_hyperbolic(name: str, emitter: FloatEmitter, x: IRValue) -> IRValue:
    result = _call_intrinsic(emitter, name, x)
    if emitter.is_relaxed:
        return result
    limit = emitter.get_constant(x.type, inf)
    if name == "sinh":
        result, limit = _preserve_zero(emitter, x, result), emitter.copy_sign(limit, x)
    return emitter.is_nan(x).select(x, _saturates(emitter, x, 90.0).select(limit, result))


def _compute_hyperbolic_tangent(emitter: FloatEmitter, x: IRValue) -> IRValue:
    result = _preserve_zero(emitter, x, _call_intrinsic(emitter, "tanh", x))
    limit = emitter.copy_sign(emitter.get_constant(x.type, 1.0), x)
    return emitter.is_nan(x).select(
        x, _saturates(emitter, x, _TANH_SATURATION).select(limit, result)
    )


def _compute_angle(emitter: FloatEmitter, y: IRValue, x: IRValue) -> IRValue:
    """Lower `llvm.atan2`."""
    choose, is_left = emitter.select_constant, emitter.has_sign_bit(x)
    angle = _call_intrinsic(emitter, "atan2", y, x)
    angle = choose(emitter.is_zero(x) | emitter.is_infinite(y), pi / 2, angle)
    on_axis = choose(is_left, pi, emitter.get_constant(x.type, 0.0))
    angle = (emitter.is_zero(y) | emitter.is_infinite(x)).select(on_axis, angle)
    diagonal = choose(is_left, 3 * pi / 4, emitter.get_constant(x.type, pi / 4))
    angle = (emitter.is_infinite(x) & emitter.is_infinite(y)).select(diagonal, angle)
    return emitter.select_nan(emitter.is_nan(x) | emitter.is_nan(y), emitter.copy_sign(angle, y))


def _refine_power_near_one(
    emitter: FloatEmitter, base: IRValue, y: IRValue, power: IRValue
) -> IRValue:
    """Return `power`, or a better one if `base` is near 1.

    There Vulkan bounds only the absolute error of the logarithm, which a large `y` multiplies. The
    first five terms of the series of log(1 + d) have a small relative error.
    """
    distance = emitter.compute("fsub", base, emitter.get_constant(base.type, 1.0))
    series = emitter.get_constant(base.type, log2(e) / 5)
    for divisor in (-4, 3, -2, 1):
        series = emitter.call(
            "fma", series, distance, emitter.get_constant(base.type, log2(e) / divisor)
        )
    exponent = emitter.compute("fmul", emitter.compute("fmul", series, distance), y)
    return emitter.exceeds_magnitude(distance, 2.0**-5).select(
        power, _compute_exponential("exp2", emitter, exponent)
    )


def _compute_power(emitter: FloatEmitter, x: IRValue, y: IRValue) -> IRValue:
    """Vulkan's `Pow` is undefined for a base that is not positive."""
    choose, one = emitter.select_constant, emitter.get_constant(x.type, 1.0)
    base = emitter.call("fabs", x)
    power = _call_intrinsic(emitter, "pow", base, y)
    if "afn" not in emitter.flags and x.type != DOUBLE:
        power = _refine_power_near_one(emitter, base, y, power)
    vanishes = emitter.exceeds_magnitude(x, 1.0) ^ ~emitter.has_sign_bit(y)
    limit = choose(vanishes, 0.0, emitter.get_constant(x.type, inf))
    power = (emitter.is_zero(x) | emitter.is_infinite(x) | emitter.is_infinite(y)).select(
        limit, power
    )
    has_unit_base = emitter.get_magnitude(x).compare("eq", emitter.get_magnitude(one))
    power = has_unit_base.select(one, power)

    def is_integer(value: IRValue) -> IRValue:
        if value.type == DOUBLE:  # lavapipe truncates no `double` above 2**24.
            return Real(FloatEmitter(emitter.context, ()), value).is_integer()
        truncated = emitter.get_magnitude(emitter.call("trunc", value))
        return truncated.compare("eq", emitter.get_magnitude(value)) | emitter.is_infinite(value)

    is_even = is_integer(emitter.compute("fmul", y, emitter.get_constant(x.type, 0.5)))
    power = (is_integer(y) & ~is_even).select(emitter.copy_sign(power, x), power)
    is_negative = emitter.has_sign_bit(x) & ~emitter.is_zero(x) & ~emitter.is_infinite(x)
    is_undefined = is_negative & ~is_integer(y) | emitter.is_nan(x) | emitter.is_nan(y)
    is_one = emitter.is_zero(y) | has_unit_base & ~emitter.has_sign_bit(x)
    return is_one.select(one, emitter.select_nan(is_undefined, power))


TRANSCENDENTALS: dict[str, Callable[..., IRValue]] = {
    "llvm.sqrt": _compute_square_root,
    **{f"llvm.{name}": partial(_compute_logarithm, name) for name in ("log", "log2", "log10")},
    **{f"llvm.{name}": partial(_compute_exponential, name) for name in ("exp", "exp2", "exp10")},
    **{f"llvm.{name}": partial(_compute_periodic, name) for name in ("sin", "cos", "tan")},
    **{f"llvm.{name}": partial(_compute_inverse_sine, name) for name in ("asin", "acos")},
    **{f"llvm.{name}": partial(_compute_hyperbolic, name) for name in ("sinh", "cosh")},
    "llvm.atan": _compute_inverse_tangent,
    "llvm.tanh": _compute_hyperbolic_tangent,
    "llvm.atan2": _compute_angle,
    "llvm.pow": _compute_power,
}
