"""Byte offsets: of `getelementptr`, of resource elements, and of the scalars within a type."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ....ir.data_layout import DataLayout
from ....ir.operations import Operation, TypedOperand
from ....ir.types import Type
from .errors import LoweringError
from .values import get_member_types

TEXEL_STRIDE = 32
"""An image is addressed as an array of texels, each with room for four 64-bit components."""


class ScaledIndex(NamedTuple):
    position: int
    """The index among the operation's operands."""
    scale: int


class OffsetFormula(NamedTuple):
    """`constant` plus the sum of the scaled `indices`."""

    constant: int
    indices: list[ScaledIndex]


class Leaf(NamedTuple):
    """A scalar or a vector within a type."""

    offset: int
    type: Type
    path: tuple[int, ...]


def get_offset_formula(operation: Operation, layout: DataLayout) -> OffsetFormula:
    """Return the offset that a `getelementptr` or a `getpointer` adds to its first operand."""
    if operation.name != "getelementptr":
        return _get_element_formula(operation, layout)
    type_, constant, indices = operation.type_operand, 0, []
    for position, operand in enumerate(operation.operands[1:], 1):
        if position > 1 and type_.kind == "struct":
            field = _read_field_index(operand)
            constant += layout.get_member_offset(type_, field)
            type_ = type_.members[field]
        else:
            type_ = type_.members[0] if position > 1 else type_
            if type_.kind == "other":
                raise LoweringError(f"the type '{type_}' is not supported")
            indices.append(ScaledIndex(position, layout.get_layout(type_).size))
    return OffsetFormula(constant, indices)


def _get_element_formula(call: Operation, layout: DataLayout) -> OffsetFormula:
    handle_type = call.operands[0].type
    if handle_type.name != "spirv.VulkanBuffer":
        return OffsetFormula(0, [ScaledIndex(1, TEXEL_STRIDE)])
    contents = handle_type.members[0]
    if contents.kind in ("array", "vector"):
        return OffsetFormula(0, [ScaledIndex(1, get_element_stride(handle_type, layout))])
    if not layout.get_layout(contents).field_offsets:
        return OffsetFormula(0, [])
    return OffsetFormula(
        layout.get_member_offset(contents, _read_field_index(call.operands[1])), []
    )


def get_element_stride(handle_type: Type, layout: DataLayout) -> int:
    """Return the bytes from one element of a buffer to the next. A 3-vector is not padded."""
    contents = handle_type.members[0]
    element = contents.members[0] if contents.kind in ("array", "vector") else contents
    return layout.get_layout(element).store_size


def _read_field_index(operand: TypedOperand) -> int:
    text = (
        operand.value.removeprefix("splat (i32 ").removesuffix(")").replace("zeroinitializer", "0")
    )
    if not text.isdigit():
        raise LoweringError(f"the index of a field must be a constant, not {operand.value}")
    return int(text)


def find_leaves(type_: Type, layout: DataLayout) -> Iterator[Leaf]:
    """Yield the scalars and vectors of `type_` in order, without its padding."""
    if not type_.is_aggregate:
        if type_.name != "spirv.Padding":
            yield Leaf(0, type_, ())
        return
    for index, member in enumerate(get_member_types(type_)):
        start = layout.get_member_offset(type_, index)
        for leaf in find_leaves(member, layout):
            yield Leaf(start + leaf.offset, leaf.type, (index, *leaf.path))


def get_extent(type_: Type, layout: DataLayout) -> int:
    """Return the size of `type_` without its trailing padding."""
    if not (type_.is_aggregate and type_.length):
        return layout.get_layout(type_).store_size
    last = type_.length - 1
    return layout.get_member_offset(type_, last) + get_extent(type_.get_member(last), layout)
