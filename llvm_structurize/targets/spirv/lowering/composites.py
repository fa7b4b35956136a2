"""Rules that move values without computing on them: selects, bitcasts, vectors and aggregates."""

from __future__ import annotations

from functools import partial, reduce

from ....ir.constants import Aggregate, Integer, parse_constant
from ....ir.ir_builder import IRValue
from ....ir.operations import Operation, TypedOperand
from ....ir.types import I32, Type
from . import floats, integers
from .bit_operations import get_constant_like
from .bit_packing import pack_words, unpack_words
from .context import Context, Rule
from .float_emitter import FloatEmitter
from .values import (
    Lowered,
    as_value,
    create_composite,
    create_zero,
    get_elements,
    is_native_vector,
    select_values,
)

_REDUCTIONS = {
    **{name: name for name in ("add", "mul", "and", "or", "xor", "fadd", "fmul")},
    **{name: f"llvm.{name}" for name in ("smin", "smax", "umin", "umax")},
    **{f"f{name}": f"llvm.{name}num" for name in ("min", "max")},
    **{f"f{name}": f"llvm.{name}" for name in ("minimum", "maximum")},
}
"""The binary operation of each `llvm.vector.reduce` intrinsic."""


def lower_copy(context: Context, operation: Operation) -> Lowered:
    """Lower an operation that returns its first operand. No lowered value is undefined."""
    return context.get_operand(operation.operands[0])


def _lower_select(context: Context, operation: Operation) -> Lowered:
    condition, if_true, if_false = operation.operands
    if condition.type.kind == "vector":
        scalar = operation.type.scalar
        return context.map_elements(operation, lambda c, a, b: select_values(c, scalar, a, b))
    values = context.get_operand(if_true), context.get_operand(if_false)
    congruence = context.get_congruence(operation.result)
    return select_values(context.get_value(condition), operation.type, *values, congruence)


def _lower_bitcast(context: Context, operation: Operation) -> Lowered:
    builder, source, result = context.builder, operation.operands[0].type, operation.type
    value = context.get_operand(operation.operands[0])
    if source == result:
        return value
    if is_native_vector(source) and is_native_vector(result) and source.length == result.length:
        return builder.create_cast("bitcast", as_value(value), result)
    return unpack_words(builder, pack_words(builder, value, source), result)


def _get_index(context: Context, operand: TypedOperand, length: int) -> IRValue:
    """Return an element index as an i32. Any index past `length` gives poison, so it may change."""
    index = integers.widen_boolean(context.get_value(operand)).resize(I32)
    is_out_of_range = index.constant is not None and index.constant >= length
    return get_constant_like(index, 0) if is_out_of_range else index


def _lower_extract_element(context: Context, operation: Operation) -> Lowered:
    vector_operand, length = operation.operands[0], operation.operands[0].type.length
    vector, index = (
        context.get_operand(vector_operand),
        _get_index(context, operation.operands[1], length),
    )
    if isinstance(vector, IRValue):
        if index.constant is not None:
            return context.builder.extract_element(vector, index.constant)
        # SPIR-V makes an index past the end undefined behavior.
        if 1 << index.active_bits > length:
            index = integers.apply_scalar_rule(
                "llvm.umin", I32, index, get_constant_like(index, length - 1)
            )
        return context.builder.emit(
            operation.type, f"extractelement {vector}, {index}", vector, index
        )
    elements = get_elements(vector)
    if index.constant is not None:
        return elements[index.constant]
    result = elements[0]
    for position, element in enumerate(elements[1:], 1):
        result = select_values(index.compare("eq", position), operation.type, element, result)
    return result


def _lower_insert_element(context: Context, operation: Operation) -> Lowered:
    type_ = operation.type
    vector, element = map(context.get_operand, operation.operands[:2])
    index = _get_index(context, operation.operands[2], type_.length)
    if isinstance(vector, IRValue) and index.constant is not None:
        return context.builder.insert_element(vector, as_value(element), index.constant)
    elements = [
        select_values(index.compare("eq", position), type_.scalar, element, old)
        for position, old in enumerate(get_elements(vector))
    ]
    return create_composite(context.builder, type_, elements)


def _lower_shuffle(context: Context, operation: Operation) -> Lowered:
    builder, type_, mask_operand = context.builder, operation.type, operation.operands[2]
    first, second = map(context.get_operand, operation.operands[:2])
    mask = parse_constant(mask_operand.type.text, mask_operand.value, context.shared.module.types)
    if not isinstance(mask, Aggregate):
        return create_zero(builder, type_)
    indices = [each.value if isinstance(each, Integer) else 0 for each in mask.elements]
    if isinstance(first, IRValue) and isinstance(second, IRValue) and is_native_vector(type_):
        second = second if max(indices) >= first.type.length else first
        listed = ", ".join([f"i32 {index}" for index in indices])
        text = f"shufflevector {first}, {second}, {mask_operand.type} <{listed}>"
        shuffled = builder.emit(type_, text, first, second)
        if first.parts and second.parts:
            shuffled.parts = [(first.parts + second.parts)[index] for index in indices]
        return shuffled
    elements = get_elements(first) + get_elements(second)
    return create_composite(builder, type_, [elements[index] for index in indices])


def _lower_extract_value(context: Context, operation: Operation) -> Lowered:
    value = context.get_operand(operation.operands[0])
    for index in operation.operands[1:]:
        value = get_elements(value)[int(index.value)]
    return value


def _lower_insert_value(context: Context, operation: Operation) -> Lowered:
    def insert(aggregate: Lowered, path: list[TypedOperand]) -> Lowered:
        if not path:
            return context.get_operand(operation.operands[1])
        members, index = get_elements(aggregate)[:], int(path[0].value)
        members[index] = insert(members[index], path[1:])
        return members

    return insert(context.get_operand(operation.operands[0]), operation.operands[2:])


def _get_binary_rule(
    context: Context, operation: Operation, name: str, type_: Type
) -> partial[IRValue]:
    if type_.kind == "float":
        return partial(floats.apply_scalar_rule, name, FloatEmitter(context, operation.flags))
    return partial(integers.apply_scalar_rule, name, type_)


def _get_scalars(context: Context, operand: TypedOperand) -> list[IRValue]:
    value = context.get_operand(operand)
    return list(map(as_value, get_elements(value) if operand.type.kind == "vector" else [value]))


def _lower_reduction(context: Context, operation: Operation) -> Lowered:
    """Reduce from left to right. `fadd` and `fmul` have a start value as their first operand."""
    name = _REDUCTIONS[operation.name.rpartition(".")[2]]
    scalars = [
        scalar for operand in operation.operands for scalar in _get_scalars(context, operand)
    ]
    return reduce(_get_binary_rule(context, operation, name, operation.type), scalars)


def _lower_transpose(context: Context, operation: Operation) -> Lowered:
    """Matrices are vectors in column-major order."""
    elements = get_elements(context.get_operand(operation.operands[0]))
    row_count = int(operation.operands[1].value)
    transposed = [element for row in range(row_count) for element in elements[row::row_count]]
    return create_composite(context.builder, operation.type, transposed)


def _lower_matrix_product(context: Context, operation: Operation) -> Lowered:
    left, right = [_get_scalars(context, operand) for operand in operation.operands[:2]]
    row_count, inner_count = [int(operand.value) for operand in operation.operands[2:4]]
    scalar = operation.type.scalar
    prefix = "f" if scalar.kind == "float" else ""
    add, multiply = [
        _get_binary_rule(context, operation, prefix + n, scalar) for n in ("add", "mul")
    ]
    elements: list[Lowered] = [
        reduce(add, map(multiply, left[row::row_count], right[start : start + inner_count]))
        for start in range(0, len(right), inner_count)
        for row in range(row_count)
    ]
    return create_composite(context.builder, operation.type, elements)


RULES: dict[str, Rule] = {
    "select": _lower_select,
    "bitcast": _lower_bitcast,
    "freeze": lower_copy,
    "addrspacecast": lower_copy,
    "extractelement": _lower_extract_element,
    "insertelement": _lower_insert_element,
    "shufflevector": _lower_shuffle,
    "extractvalue": _lower_extract_value,
    "insertvalue": _lower_insert_value,
    **{f"llvm.vector.reduce.{name}": _lower_reduction for name in _REDUCTIONS},
    "llvm.matrix.transpose": _lower_transpose,
    "llvm.matrix.multiply": _lower_matrix_product,
}
