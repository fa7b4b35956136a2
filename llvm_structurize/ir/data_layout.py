"""Sizes, alignments and field offsets of types, as LLVM's `DataLayout` computes them.

The layout is SPIR-V's: little endian, with natural alignment for scalars and vectors.
"""

from __future__ import annotations

from typing import Final, NamedTuple, final

from .types import Type

_MAX_INTEGER_ALIGNMENT: Final = 8


class TypeLayout(NamedTuple):
    """The size and alignment of a type, in bytes."""

    store_size: int
    """The bytes that a store overwrites."""
    size: int
    """The distance between array elements, which includes padding."""
    alignment: int
    field_offsets: tuple[int, ...] = ()


def get_bit_width(type_: Type) -> int:
    """Return the bits in a scalar or a vector, whose elements are not padded. A pointer has 64."""
    return (type_.scalar.bits or 64) * (type_.length or 1)


def align_up(offset: int, alignment: int) -> int:
    """Return the smallest multiple of `alignment` that is at least `offset`."""
    return offset + -offset % alignment


@final
class DataLayout:
    """Computes and caches the layouts of one module's types. `pointer_size` is in bytes."""

    def __init__(self, pointer_size: int = 8) -> None:
        self.pointer_size = pointer_size
        self._layouts: dict[Type, TypeLayout] = {}

    def get_layout(self, type_: Type) -> TypeLayout:
        """Return the layout of `type_`, which must be sized."""
        if type_ not in self._layouts:
            self._layouts[type_] = self._compute_layout(type_)
        return self._layouts[type_]

    def get_member_offset(self, type_: Type, index: int) -> int:
        """Return the byte offset of field or element `index` in the composite `type_`."""
        if field_offsets := self.get_layout(type_).field_offsets:
            return field_offsets[index]
        return index * self.get_layout(type_.members[0]).size

    def _compute_layout(self, type_: Type) -> TypeLayout:
        if type_.kind == "array":
            element = self.get_layout(type_.members[0])
            size = element.size * type_.length
            return TypeLayout(size, size, element.alignment)
        if type_.kind == "struct":
            return self._compute_struct_layout(type_)
        if type_.name == "spirv.Padding":
            return TypeLayout(type_.parameters[0], type_.parameters[0], 1)
        if type_.name == "spirv.Layout":
            size = type_.parameters[0]
            return TypeLayout(size, size, 1, tuple(type_.parameters[1:]))
        store_size = (get_bit_width(type_) + 7) // 8
        if not type_.scalar.bits:
            store_size = self.pointer_size * (type_.length or 1)
        alignment = 1 << (store_size - 1).bit_length()
        if type_.kind == "integer":
            alignment = min(alignment, _MAX_INTEGER_ALIGNMENT)
        return TypeLayout(store_size, align_up(store_size, alignment), alignment)

    def _compute_struct_layout(self, type_: Type) -> TypeLayout:
        offsets, end, struct_alignment = [], 0, 1
        for field in type_.members:
            layout = self.get_layout(field)
            alignment = 1 if type_.is_packed else layout.alignment
            offsets.append(align_up(end, alignment))
            end, struct_alignment = offsets[-1] + layout.size, max(struct_alignment, alignment)
        size = align_up(end, struct_alignment)
        return TypeLayout(size, size, struct_alignment, tuple(offsets))
