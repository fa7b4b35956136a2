"""Rules for integer instructions and intrinsics.

Each scalar rule takes the width `bits` of the source type and operands that are zero-extended to
their container, and returns a result that is too. An i1 is widened like any other narrow integer,
except by the logical operations.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from ....ir.folding import get_mask
from ....ir.ir_builder import IRValue
from ....ir.operations import Operation
from ....ir.types import I1, I32, Type, get_integer_type
from .bit_operations import (
    count_set_bits,
    find_highest_bit,
    get_constant_like,
    reverse_bits,
    reverse_bytes,
    sign_extend,
    split_words,
    truncate_bits,
)
from .context import Context, Rule
from .values import Lowered, get_container_type, is_native_vector

ScalarRule = Callable[..., IRValue]


def widen_boolean(value: IRValue) -> IRValue:
    """Return `value` in an arithmetic container."""
    return value.resize(I32) if value.type == I1 else value


def narrow_to_type(value: IRValue, type_: Type) -> IRValue:
    """Return the low bits of `value` as the representation of the integer `type_`."""
    if type_ == I1:
        return value if value.type == I1 else (value.resize(I32) & 1).compare("ne", 0)
    return truncate_bits(value.resize(get_container_type(type_)), type_.bits)


def cast_integer(value: IRValue, source: Type, result: Type, *, is_signed: bool) -> IRValue:
    """Return `trunc`, `sext` or `zext` of `value` from the type `source` to `result`."""
    if is_signed and result.bits > source.bits:
        extended = value if source == I1 else sign_extend(value, source.bits)
        value = extended.resize(get_container_type(result), is_signed=True)
    return narrow_to_type(value, result)


def compare_integers(predicate: str, bits: int, left: IRValue, right: IRValue) -> IRValue:
    """Return `icmp predicate`."""
    if left.type == I1 and predicate in ("eq", "ne"):
        return left ^ right if predicate == "ne" else ~(left ^ right)
    left, right = widen_boolean(left), widen_boolean(right)
    if predicate[0] == "s":
        left, right = left << left.type.bits - bits, right << left.type.bits - bits
    return left.compare(predicate, right)


def _compute_wrapping(opcode: str, bits: int, left: IRValue, right: IRValue) -> IRValue:
    return truncate_bits(left.builder.create_binary(opcode, left, right), bits)


def _divide_signed(bits: int, left: IRValue, right: IRValue) -> IRValue:
    return _compute_wrapping("sdiv", bits, sign_extend(left, bits), sign_extend(right, bits))


def _compute_signed_remainder(bits: int, left: IRValue, right: IRValue) -> IRValue:
    """Vulkan leaves `OpSRem` undefined for negative operands."""
    return truncate_bits(left - _divide_signed(bits, left, right) * right, bits)


def _select_extreme(name: str, bits: int, left: IRValue, right: IRValue) -> IRValue:
    if left.type.scalar == I32 and (bits == 32 or name[0] == "u"):
        result = left.builder.emit_intrinsic(left.type, f"llvm.{name}", left, right)
        result.active_bits = min(result.active_bits, max(left.active_bits, right.active_bits))
        return result
    predicate = name[0] + ("lt" if name.endswith("min") else "gt")
    return compare_integers(predicate, bits, left, right).select(left, right)


def _is_negative(bits: int, value: IRValue) -> IRValue:
    return (value >> bits - 1).resize(I32).compare("ne", 0)


def _compute_absolute(bits: int, value: IRValue, _: IRValue) -> IRValue:
    if bits == 32:
        return _select_extreme("smax", bits, value, -value)
    return _is_negative(bits, value).select(truncate_bits(-value, bits), value)


def _reduce_modulo(value: IRValue, modulus: int) -> IRValue:
    """Return `value % modulus` for a `modulus` of at most 128, with only 32-bit divisions."""
    first, *others = [word % modulus for word in split_words(value)]
    for index, remainder in enumerate(others, 1):
        if weight := pow(2, 32 * index, modulus):
            first = (first + remainder * weight) % modulus
    return first.resize(value.type)


def _shift_funnel(
    is_left: bool, bits: int, high: IRValue, low: IRValue, amount: IRValue
) -> IRValue:
    amount = _reduce_modulo(amount, bits)
    if amount.constant is not None:
        left = amount.constant if is_left else bits - amount.constant
        return truncate_bits(high << left | low >> bits - left, bits)
    if is_left:
        return truncate_bits(high << amount | low >> 1 >> bits - 1 - amount, bits)
    return truncate_bits(high << 1 << bits - 1 - amount | low >> amount, bits)


def _compute_with_overflow(name: str, bits: int, left: IRValue, right: IRValue) -> list[IRValue]:
    """Return the wrapped result and the overflow flag of `name`, such as "sadd"."""
    is_signed, opcode = name[0] == "s", name[1:]
    result = _compute_wrapping(opcode, bits, left, right)
    if name == "umul" and bits == left.type.bits:
        # Two nonzero high halves overflow. With at most one, the middle sum cannot wrap.
        shift, mask = bits // 2, get_mask(bits // 2)
        a, a_high, b, b_high = left & mask, left >> shift, right & mask, right >> shift
        middle = a_high * b + a * b_high + (a * b >> shift)
        overflow = (a_high * b_high | middle >> shift).compare("ne", 0)
    elif opcode == "mul" and bits > 64:
        # No container holds the exact product, so the product of the magnitudes is tested.
        limit = get_constant_like(left, get_mask(bits - is_signed))
        if is_signed:
            limit += (left ^ right) >> bits - 1
            left, right = (_compute_absolute(bits, each, each) for each in (left, right))
        product, overflow = _compute_with_overflow("umul", left.type.bits, left, right)
        overflow |= product.compare("ugt", limit)
    elif opcode == "mul":
        wide = get_container_type(get_integer_type(2 * bits))
        exact, other, wrapped = [
            (sign_extend(each, bits) if is_signed else each).resize(wide, is_signed=is_signed)
            for each in (left, right, result)
        ]
        product = exact * other
        overflow = (
            product.compare("ne", wrapped) if is_signed else (product >> bits).compare("ne", 0)
        )
    elif is_signed:
        other = right ^ result if opcode == "add" else left ^ right
        overflow = _is_negative(bits, (left ^ result) & other)
    else:
        overflow = result.compare("ult", left) if opcode == "add" else left.compare("ult", right)
    return [result, overflow]


def _compute_saturating(name: str, bits: int, left: IRValue, right: IRValue) -> IRValue:
    if name.endswith("shl"):
        result = _compute_wrapping("shl", bits, left, right)
        restored = SCALAR_RULES["ashr" if name[0] == "s" else "lshr"](bits, result, right)
        overflow = restored.compare("ne", left)
    else:
        result, overflow = _compute_with_overflow(name, bits, left, right)
    if name[0] == "s":
        return overflow.select((left >> bits - 1) + get_mask(bits - 1), result)
    return overflow.select(0 if name == "usub" else get_mask(bits), result)


def _count_leading_zeros(bits: int, value: IRValue, _: IRValue) -> IRValue:
    return (bits - 1 - find_highest_bit(value)).resize(value.type)


def _count_trailing_zeros(bits: int, value: IRValue, _: IRValue) -> IRValue:
    return count_set_bits(truncate_bits(value - 1 & ~value, bits)).resize(value.type)


_VECTORIZED: dict[str, ScalarRule] = {
    **{
        opcode: partial(_compute_wrapping, opcode)
        for opcode in ("add", "sub", "mul", "shl", "lshr", "udiv", "urem", "and", "or", "xor")
    },
    "ashr": lambda bits, x, y: _compute_wrapping("ashr", bits, sign_extend(x, bits), y),
    "sdiv": _divide_signed,
    "srem": _compute_signed_remainder,
    **{f"llvm.{name}": partial(_select_extreme, name) for name in ("umin", "umax", "smin", "smax")},
    "llvm.abs": _compute_absolute,
}
"""The scalar rules that also apply to a whole native vector."""

SCALAR_RULES: dict[str, ScalarRule] = {
    **_VECTORIZED,
    "llvm.ctpop": lambda bits, value: count_set_bits(value).resize(value.type),
    "llvm.ctlz": _count_leading_zeros,
    "llvm.cttz": _count_trailing_zeros,
    "llvm.bitreverse": lambda bits, value: reverse_bits(value, bits),
    "llvm.bswap": lambda bits, value: reverse_bytes(value, bits),
    "llvm.fshl": partial(_shift_funnel, True),
    "llvm.fshr": partial(_shift_funnel, False),
    **{
        f"llvm.{sign}{opcode}.sat": partial(_compute_saturating, sign + opcode)
        for sign in "su"
        for opcode in ("add", "sub", "shl")
    },
}


def apply_scalar_rule(name: str, type_: Type, *operands: IRValue) -> IRValue:
    """Return the operation `name` on `operands`, which represent scalars of `type_`."""
    if type_ != I1 or name in ("and", "or", "xor"):
        return SCALAR_RULES[name](type_.bits, *operands)
    return narrow_to_type(SCALAR_RULES[name](1, *map(widen_boolean, operands)), I1)


def _lower_arithmetic(context: Context, operation: Operation) -> Lowered:
    apply = partial(apply_scalar_rule, operation.name, operation.type.scalar)
    if operation.name in _VECTORIZED and is_native_vector(operation.type):
        return apply(*map(context.get_value, operation.operands))
    return context.map_elements(operation, apply)


def _lower_with_overflow(context: Context, operation: Operation) -> Lowered:
    name, type_ = operation.name.split(".")[1], operation.operands[0].type.scalar

    def compute(left: IRValue, right: IRValue) -> Lowered:
        operands = widen_boolean(left), widen_boolean(right)
        result, overflow = _compute_with_overflow(name, type_.bits, *operands)
        return [narrow_to_type(result, type_), overflow]

    return context.map_elements(operation, compute)


def _lower_three_way_compare(context: Context, operation: Operation) -> Lowered:
    sign, bits = operation.name[len("llvm.")], operation.operands[0].type.scalar.bits
    result_type = operation.type.scalar

    def compare(left: IRValue, right: IRValue) -> IRValue:
        greater = compare_integers(f"{sign}gt", bits, left, right).resize(
            get_container_type(result_type)
        )
        return compare_integers(f"{sign}lt", bits, left, right).select(
            get_mask(result_type.bits), greater
        )

    return context.map_elements(operation, compare)


def _lower_cast(context: Context, operation: Operation) -> Lowered:
    source, result = operation.operands[0].type.scalar, operation.type.scalar
    is_signed = operation.name == "sext"
    return context.map_elements(
        operation, lambda value: cast_integer(value, source, result, is_signed=is_signed)
    )


RULES: dict[str, Rule] = {
    **dict.fromkeys(SCALAR_RULES, _lower_arithmetic),
    **{
        f"llvm.{sign}{opcode}.with.overflow": _lower_with_overflow
        for sign in "su"
        for opcode in ("add", "sub", "mul")
    },
    **dict.fromkeys(["llvm.scmp", "llvm.ucmp"], _lower_three_way_compare),
    **dict.fromkeys(["trunc", "zext", "sext"], _lower_cast),
}
