"""Rules for float arithmetic, comparisons, conversions and the exact intrinsics."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, reduce

from ....ir.folding import get_mask
from ....ir.ir_builder import IRValue
from ....ir.operations import Operation
from ....ir.types import DOUBLE, FLOAT, HALF, I1, I32, Type, get_integer_type
from .bit_operations import get_constant_like, sign_extend
from .context import Context, Rule
from .errors import LoweringError
from .float_emitter import FloatEmitter
from .integers import cast_integer, narrow_to_type, widen_boolean
from .soft_float import (
    FORMATS,
    Unpacked,
    compute_remainder,
    create_float,
    get_exponent_bias,
    get_float_bits,
    multiply_add,
    round_to_float,
    unpack_float,
)
from .transcendentals import TRANSCENDENTALS
from .values import Lowered, get_container_type, is_native_vector

ScalarRule = Callable[..., IRValue]
"""Takes a `FloatEmitter` and the operands."""


def _unpack_value(value: IRValue) -> Unpacked:
    return unpack_float(get_float_bits(value), FORMATS[value.type])


def _negate_float(emitter: FloatEmitter, value: IRValue) -> IRValue:
    if emitter.is_relaxed:
        return emitter.builder.emit(value.type, f"fneg {value}", value)
    return create_float(get_float_bits(value) ^ FORMATS[value.type].sign_bit, value.type)


def _clear_sign(emitter: FloatEmitter, value: IRValue) -> IRValue:
    if emitter.is_relaxed:
        return emitter.call("fabs", value)
    return create_float(emitter.get_magnitude(value), value.type)


def _compute_remainder(emitter: FloatEmitter, x: IRValue, y: IRValue) -> IRValue:
    """Vulkan's remainder is `x - y * trunc(x / y)`, which is not exact."""
    if emitter.is_relaxed and "afn" in emitter.flags:
        return emitter.compute("frem", x, y)
    exact = create_float(
        compute_remainder(_unpack_value(x), _unpack_value(y), FORMATS[x.type]), x.type
    )
    result = emitter.get_magnitude(x).compare("ult", emitter.get_magnitude(y)).select(x, exact)
    return emitter.select_nan(
        emitter.is_nonfinite(x) | emitter.is_nan(y) | emitter.is_zero(y), result
    )


def _multiply_add(emitter: FloatEmitter, a: IRValue, b: IRValue, addend: IRValue) -> IRValue:
    """Lower `llvm.fmuladd`, which may round once or twice."""
    if emitter.is_relaxed:
        return emitter.call("fma", a, b, addend)
    return emitter.make_opaque(
        emitter.call("fma", *map(emitter.make_special_constant_opaque, (a, b, addend)))
    )


def _multiply_add_fused(emitter: FloatEmitter, a: IRValue, b: IRValue, addend: IRValue) -> IRValue:
    """Vulkan's `Fma` may round twice."""
    if "reassoc" in emitter.flags or "afn" in emitter.flags:
        return _multiply_add(emitter, a, b, addend)
    fused = multiply_add(_unpack_value(a), _unpack_value(b), _unpack_value(addend), FORMATS[a.type])
    result = emitter.is_nonfinite(addend).select(addend, create_float(fused, a.type))
    is_exact = (
        emitter.is_zero(a) | emitter.is_zero(b) | emitter.is_nonfinite(a) | emitter.is_nonfinite(b)
    )
    return is_exact.select(emitter.compute("fadd", emitter.compute("fmul", a, b), addend), result)


def _round_to_integer(name: str, emitter: FloatEmitter, value: IRValue) -> IRValue:
    """Lower `floor`, `ceil`, `trunc`, `roundeven` or `round`.

    Vulkan's `Round` may round a tie in either direction, and lavapipe rounds no double above 2**24.
    """
    if name == "round" or value.type == DOUBLE:
        rounded = emitter.copy_sign(_round_magnitude(name, emitter, value), value)
    elif emitter.is_relaxed:
        return emitter.call(name, value)
    else:
        rounded = emitter.keep_zero_sign(emitter.call(name, value), value)
    return emitter.is_nonfinite(value).select(value, rounded)


def _round_magnitude(name: str, emitter: FloatEmitter, value: IRValue) -> IRValue:
    """Return the magnitude of the finite `value` after the rounding `name`, by its bits."""
    format_, magnitude = FORMATS[value.type], emitter.get_magnitude(value)
    fraction_bits, one = format_.fraction_bits, get_exponent_bias(format_) << format_.fraction_bits
    exponent = (magnitude >> fraction_bits) - get_exponent_bias(format_)
    is_below_one = magnitude.compare("ult", one)
    # The bit whose weight is 1. Adding it may carry into the exponent, which is correct.
    unit = exponent.compare("ult", fraction_bits).select(
        get_constant_like(magnitude, 1 << fraction_bits) >> (exponent & value.type.bits - 1), 1
    )
    fraction = is_below_one.select(magnitude, magnitude & unit - 1)
    half = is_below_one.select(one - (1 << fraction_bits), unit >> 1)
    whole, is_up = magnitude - fraction, fraction.compare("ne", 0)
    if name in ("floor", "ceil"):
        is_up &= emitter.has_sign_bit(value) ^ (name == "ceil")
    elif name == "round":
        is_up &= fraction.compare("uge", half)
    elif name == "roundeven":
        is_odd = (whole & unit).compare("ne", 0)
        is_up &= fraction.compare("ugt", half) | fraction.compare("eq", half) & is_odd
    else:
        return create_float(whole, value.type)
    return create_float(is_up.select(is_below_one.select(one, whole + unit), whole), value.type)


def _select_extreme(name: str, emitter: FloatEmitter, x: IRValue, y: IRValue) -> IRValue:
    """Lower the six minimum and maximum intrinsics. -0.0 is less than +0.0 in all of them."""
    is_minimum = name.startswith("min")
    if emitter.flags >= {"nnan", "nsz"}:
        return emitter.call("minnum" if is_minimum else "maxnum", x, y)
    # Sign and magnitude, mapped to two's complement, order all numbers.
    first, second = [
        bits ^ bits.shift_right_signed(bits.type.bits - 1) >> 1
        for bits in (get_float_bits(x), get_float_bits(y))
    ]
    is_first = first.compare("slt" if is_minimum else "sgt", second)
    winner, loser = (y, x) if name.endswith("num") else (x, y)
    return (is_first & ~emitter.is_nan(loser) | emitter.is_nan(winner)).select(x, y)


def _scale_by_power_of_two(emitter: FloatEmitter, value: IRValue, exponent: IRValue) -> IRValue:
    number = _unpack_value(value)
    scaled = round_to_float(
        number._replace(exponent=number.exponent + exponent), FORMATS[value.type]
    )
    return emitter.is_nonfinite(value).select(value, create_float(scaled, value.type))


def _raise_to_integer(emitter: FloatEmitter, base: IRValue, exponent: IRValue) -> IRValue:
    """Lower `llvm.powi` by repeated squaring."""
    one, is_negative = emitter.get_constant(base.type, 1.0), exponent.compare("slt", 0)

    def square(state: list[IRValue]) -> list[IRValue]:
        product, factor, remaining = state
        product = (
            (remaining & 1)
            .compare("ne", 0)
            .select(emitter.compute("fmul", product, factor), product)
        )
        return [product, emitter.compute("fmul", factor, factor), remaining >> 1]

    initial = [one, base, is_negative.select(-exponent, exponent)]
    power = emitter.builder.create_loop(initial, lambda state: state[2].compare("ne", 0), square)[0]
    return is_negative.select(emitter.compute("fdiv", one, power), power)


def _create_arithmetic_rule(opcode: str) -> ScalarRule:
    return lambda emitter, left, right: emitter.compute(opcode, left, right)


_EXTREMES = [prefix + suffix for prefix in ("min", "max") for suffix in ("num", "imum", "imumnum")]
_PROMOTED: dict[str, ScalarRule] = {
    **{f"llvm.{name}": partial(_round_to_integer, name) for name in ("floor", "ceil", "trunc")},
    "llvm.round": partial(_round_to_integer, "round"),
    **dict.fromkeys(
        ["llvm.roundeven", "llvm.rint", "llvm.nearbyint"], partial(_round_to_integer, "roundeven")
    ),
    **{f"llvm.{name}": partial(_select_extreme, name) for name in _EXTREMES},
    **TRANSCENDENTALS,
}
"""The rules that compute a `half` as a `float`."""

SCALAR_RULES: dict[str, ScalarRule] = {
    **{opcode: _create_arithmetic_rule(opcode) for opcode in ("fadd", "fsub", "fmul", "fdiv")},
    "fneg": _negate_float,
    "frem": _compute_remainder,
    "llvm.fabs": _clear_sign,
    "llvm.copysign": FloatEmitter.copy_sign,
    "llvm.fmuladd": _multiply_add,
    "llvm.fma": _multiply_add_fused,
    "llvm.canonicalize": lambda emitter, value: value,
    "llvm.arithmetic.fence": lambda emitter, value: (
        value if value.constant is not None else emitter.make_opaque(value)
    ),
    **_PROMOTED,
}
_NEVER_VECTORIZED = (
    "llvm.arithmetic.fence",
    "llvm.round",
    "llvm.copysign",
    "llvm.pow",
    "llvm.tanh",
    "llvm.atan2",
    "frem",
)
"""With relaxing flags, any other rule is one instruction, and applies to a whole native vector."""


def apply_scalar_rule(name: str, emitter: FloatEmitter, *operands: IRValue) -> IRValue:
    """Return the operation `name` on float `operands`."""
    if name not in _PROMOTED:
        return SCALAR_RULES[name](emitter, *operands)
    return emitter.convert(
        _PROMOTED[name](emitter, *map(emitter.promote, operands)), operands[0].type
    )


def _lower_arithmetic(context: Context, operation: Operation) -> Lowered:
    emitter, name = FloatEmitter(context, operation.flags), operation.name
    is_vectorized = is_native_vector(operation.type) and name not in _NEVER_VECTORIZED
    if emitter.is_relaxed and is_vectorized and operation.type.scalar != DOUBLE:
        return SCALAR_RULES[name](emitter, *map(context.get_value, operation.operands))
    return context.map_elements(operation, partial(apply_scalar_rule, name, emitter))


def _lower_with_exponent(context: Context, operation: Operation) -> Lowered:
    """Lower `llvm.ldexp` and `llvm.powi`."""
    emitter, type_ = FloatEmitter(context, operation.flags), operation.operands[1].type.scalar
    if type_.bits > 32:
        raise LoweringError(f"an exponent of type '{type_}' is not supported: expected up to i32")

    def compute(value: IRValue, exponent: IRValue) -> IRValue:
        exponent = cast_integer(exponent, type_, I32, is_signed=True)
        if operation.name == "llvm.powi":
            return emitter.convert(
                _raise_to_integer(emitter, emitter.promote(value), exponent), value.type
            )
        limit = 1 << 12  # Any larger exponent has the same result.
        exponent = exponent.compare("sgt", limit).select(limit, exponent)
        exponent = exponent.compare("slt", -limit).select(-limit, exponent)
        return _scale_by_power_of_two(emitter, value, exponent)

    return context.map_elements(operation, compute)


def _lower_to_pair(context: Context, operation: Operation) -> Lowered:
    """Lower `llvm.frexp`, `llvm.modf` and `llvm.sincos`."""
    emitter = FloatEmitter(context, operation.flags)

    def compute(value: IRValue) -> Lowered:
        if operation.name == "llvm.sincos":
            return [apply_scalar_rule(name, emitter, value) for name in ("llvm.sin", "llvm.cos")]
        if operation.name == "llvm.modf":
            whole = apply_scalar_rule("llvm.trunc", emitter, value)
            fraction = emitter.compute("fsub", value, whole)
            fraction = emitter.select_constant(emitter.is_infinite(value), 0.0, fraction)
            return [emitter.copy_sign(fraction, value), whole]
        is_special = emitter.is_zero(value) | emitter.is_nonfinite(value)
        exponent = is_special.select(
            0, _unpack_value(value).exponent + FORMATS[value.type].fraction_bits + 1
        )
        exponent_type = operation.type.members[1].scalar
        return [
            _scale_by_power_of_two(emitter, value, -exponent),
            cast_integer(exponent, I32, exponent_type, is_signed=True),
        ]

    return context.map_elements(operation, compute)


def _lower_compare(context: Context, operation: Operation) -> Lowered:
    emitter, predicate = FloatEmitter(context, operation.flags), operation.flags[-1]

    def compare(left: IRValue, right: IRValue) -> IRValue:
        if predicate in ("true", "false"):
            return context.builder.get_constant(I1, predicate == "true")
        is_unordered = emitter.is_nan(emitter.promote(left)) | emitter.is_nan(
            emitter.promote(right)
        )
        if predicate in ("ord", "uno"):
            return is_unordered if predicate == "uno" else ~is_unordered
        if not emitter.is_relaxed:
            left, right = [
                emitter.make_special_constant_opaque(each, includes_zero=False)
                for each in (left, right)
            ]
        holds = emitter.compare_ordered(predicate[1:], left, right)
        return holds | is_unordered if predicate[0] == "u" else holds & ~is_unordered

    return context.map_elements(operation, compare)


def _lower_class_test(context: Context, operation: Operation) -> Lowered:
    emitter = FloatEmitter(context, ())

    def test(value: IRValue, classes: IRValue) -> IRValue:
        format_, bits = FORMATS[value.type], get_float_bits(value)
        normal, infinity = 1 << format_.fraction_bits, format_.infinity
        magnitude, quiet = emitter.get_magnitude(value), infinity + normal // 2
        # The ranges of the bits, in the order of the mask's bits.
        positive = [(0, 1), (1, normal), (normal, infinity), (infinity, infinity + 1)]
        ranges = [(magnitude, infinity + 1, quiet), (magnitude, quiet, format_.sign_bit)]
        ranges += [(bits, a + format_.sign_bit, b + format_.sign_bit) for a, b in positive[::-1]]
        ranges += [(bits, start, end) for start, end in positive]
        tests = [
            (key - start).compare("ult", end - start)
            for index, (key, start, end) in enumerate(ranges)
            if (classes.constant or 0) >> index & 1
        ]
        return reduce(IRValue.__or__, tests, context.builder.get_constant(I1, 0))

    return context.map_elements(operation, test)


def _lower_resize(context: Context, operation: Operation) -> Lowered:
    emitter, type_ = FloatEmitter(context, operation.flags), operation.type
    if emitter.is_relaxed and is_native_vector(type_):
        return emitter.convert(context.get_value(operation.operands[0]), type_)
    scalar = get_container_type(type_.scalar)
    return context.map_elements(operation, lambda value: emitter.convert(value, scalar))


def _lower_from_integer(context: Context, operation: Operation) -> Lowered:
    emitter, builder = FloatEmitter(context, ()), context.builder
    source, result = operation.operands[0].type, get_container_type(operation.type.scalar)
    if is_native_vector(source) and result != HALF:
        vector = context.get_value(operation.operands[0])
        return builder.create_cast(operation.name, vector, operation.type)

    def convert(value: IRValue) -> IRValue:
        opcode, value = operation.name, widen_boolean(value)
        value = sign_extend(value, source.scalar.bits) if opcode == "sitofp" else value
        if value.active_bits <= 32 < value.type.bits:
            opcode, value = "uitofp", value.resize(I32)
        # An integer is either exact as a float, or overflows a half.
        return emitter.convert(
            builder.create_cast(opcode, value, FLOAT if result == HALF else result), result
        )

    return context.map_elements(operation, convert)


def _truncate_to_integer(
    emitter: FloatEmitter, opcode: str, value: IRValue, type_: Type
) -> IRValue:
    container = get_container_type(get_integer_type(max(type_.bits, 2)))
    if container.bits > 64:
        raise LoweringError(f"a conversion to '{type_}' is not supported: expected up to i64")
    return narrow_to_type(
        emitter.builder.create_cast(opcode, emitter.promote(value), container), type_
    )


def _lower_to_integer(context: Context, operation: Operation) -> Lowered:
    emitter, name, type_ = FloatEmitter(context, ()), operation.name, operation.type
    if is_native_vector(type_) and name.startswith("fpto"):
        return context.builder.create_cast(name, context.get_value(operation.operands[0]), type_)

    def convert(value: IRValue) -> IRValue:
        if name.startswith("fpto"):
            return _truncate_to_integer(emitter, name, value, type_.scalar)
        rounded = apply_scalar_rule("llvm.rint" if "rint" in name else "llvm.round", emitter, value)
        return _truncate_to_integer(emitter, "fptosi", rounded, type_.scalar)

    return context.map_elements(operation, convert)


def _lower_saturating_conversion(context: Context, operation: Operation) -> Lowered:
    emitter, opcode = FloatEmitter(context, ()), operation.name.split(".")[1]
    type_, is_signed = operation.type.scalar, opcode == "fptosi"
    magnitude_bits = type_.bits - is_signed

    def convert(value: IRValue) -> IRValue:
        value = emitter.promote(value)
        result = widen_boolean(_truncate_to_integer(emitter, opcode, value, type_))
        limit = get_float_bits(emitter.get_constant(value.type, 2.0**magnitude_bits))
        is_outside, is_negative = (
            emitter.get_magnitude(value).compare("uge", limit),
            emitter.has_sign_bit(value),
        )
        lowest = (
            is_outside.select(1 << magnitude_bits, result)
            if is_signed
            else get_constant_like(result, 0)
        )
        result = is_negative.select(lowest, is_outside.select(get_mask(magnitude_bits), result))
        return narrow_to_type(emitter.is_nan(value).select(0, result), type_)

    return context.map_elements(operation, convert)


RULES: dict[str, Rule] = {
    **dict.fromkeys(SCALAR_RULES, _lower_arithmetic),
    **dict.fromkeys(["llvm.ldexp", "llvm.powi"], _lower_with_exponent),
    **dict.fromkeys(["llvm.frexp", "llvm.modf", "llvm.sincos"], _lower_to_pair),
    "fcmp": _lower_compare,
    "llvm.is.fpclass": _lower_class_test,
    **dict.fromkeys(["fpext", "fptrunc"], _lower_resize),
    **dict.fromkeys(["sitofp", "uitofp"], _lower_from_integer),
    **dict.fromkeys(["fptosi", "fptoui"], _lower_to_integer),
    **{f"llvm.{name}": _lower_to_integer for name in ("lround", "llround", "lrint", "llrint")},
    **dict.fromkeys(["llvm.fptosi.sat", "llvm.fptoui.sat"], _lower_saturating_conversion),
}
