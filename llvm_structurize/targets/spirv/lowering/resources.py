"""The storage of resources: storage buffers, constant buffers and images."""

from __future__ import annotations

from ....ir.data_layout import DataLayout
from ....ir.ir_builder import IRValue
from ....ir.types import I32, VOID, Type, get_pointer_type, get_vector_type
from .addressing import TEXEL_STRIDE, find_leaves, get_extent
from .errors import LoweringError
from .objects import BUFFER_SPACE, UNIFORM_SPACE, MemoryObject
from .storage import Address, Storage
from .values import (
    Lowered,
    as_value,
    convert_from_native,
    convert_to_native,
    create_composite,
    get_elements,
)
from .variables import ArrayStorage
from .wide_integers import SplittingBuilder

_ROW = get_vector_type(4, I32)
_ROW_SIZE = 16
_FORMAT_INDEX = 5
_SIGNED_FORMATS, _LAST_FORMAT = range(21, 30), 39
"""SPIR-V's image formats `Rgba32i` to `R8i`, and the last that needs no extension."""


class Descriptor:
    """Creates the handles of the resource `target`. `name_variable` holds its unique name.

    The input says whether each of `declared_indices` is uniform. Any other index comes from a phi
    or a select of handles, and may be divergent.
    """

    def __init__(
        self,
        builder: SplittingBuilder,
        target: MemoryObject,
        name_variable: str,
        declared_indices: set[IRValue],
    ) -> None:
        self._builder = builder
        self._target = target
        self._name_variable = name_variable
        self._declared_indices = declared_indices
        self._handle: IRValue | None = None

    def get_handle(self, type_text: str, index: IRValue) -> IRValue:
        """Return the handle of type `type_text` for element `index` of the descriptor array."""
        builder, binding = self._builder, self._target.binding
        assert binding
        if not self._target.is_descriptor_array:
            index &= 0
        elif index.constant is None and index not in self._declared_indices:
            index = builder.emit_intrinsic(I32, "llvm.spv.resource.nonuniformindex", index)
        type_ = builder.function.module.types.parse(type_text)
        text = (
            f"call {type_} @llvm.spv.resource.handlefrombinding(i32 {binding.descriptor_set}, "
            f"i32 {binding.number}, i32 {binding.descriptor_count}, {index}, "
            f"ptr {self._name_variable})"
        )
        if self._target.is_descriptor_array:
            return builder.emit(type_, text, index)
        self._handle = self._handle or builder.emit_in_prologue(type_, text)
        return self._handle

    def get_pointer(self, type_text: str, address: Address, index: IRValue, space: int) -> IRValue:
        """Return the pointer to element or field `index` of the resource."""
        handle = self.get_handle(type_text, address.descriptor_index)
        pointer_type = get_pointer_type(space)
        return self._builder.emit_intrinsic(
            pointer_type, "llvm.spv.resource.getpointer", handle, index
        )


class BufferStorage(ArrayStorage):
    """A storage buffer, as a runtime array of cells."""

    def __init__(
        self, builder: SplittingBuilder, target: MemoryObject, descriptor: Descriptor
    ) -> None:
        super().__init__(builder, target)
        self._descriptor = descriptor
        self._handle_type = (
            f'target("spirv.VulkanBuffer", [0 x {self.cell_type}], 12, {int(target.is_writable)})'
        )

    def get_cell_pointer(self, address: Address) -> IRValue:
        index = address.offset.divide(self.cell_size)
        return self._descriptor.get_pointer(self._handle_type, address, index, BUFFER_SPACE)


class UniformStorage(Storage):
    """A constant buffer, as an array of 16-byte rows and then the remaining words.

    Every consumer accepts that layout, and it needs no more bytes than the source's.
    """

    def __init__(
        self,
        builder: SplittingBuilder,
        target: MemoryObject,
        descriptor: Descriptor,
        layout: DataLayout,
    ) -> None:
        super().__init__(builder, target)
        assert target.type
        self._descriptor = descriptor
        word_count = (get_extent(target.type.members[0], layout) + 3) // 4
        if not word_count:
            raise LoweringError(f"the {target} has no fixed size")
        # wgpu rounds the size of a block with any vector up to 16 bytes, so add none needlessly.
        contents = target.type.members[0]
        has_vectors = any(
            leaf.type.kind == "vector" or len(leaf.path) > 1
            for leaf in find_leaves(contents, layout)
        )
        self._row_count = word_count // 4 if has_vectors or contents.kind != "struct" else 0
        self._tail_count = word_count - 4 * self._row_count
        self._rows_type = f"[{self._row_count} x {_ROW}]"
        fields = [self._rows_type] * bool(self._row_count) + ["i32"] * self._tail_count
        self._handle_type = f'target("spirv.VulkanBuffer", {{ {", ".join(fields)} }}, 2, 0)'

    def load(self, address: Address, type_: Type) -> Lowered:
        is_row = type_.kind == "vector" and (type_.length, type_.scalar.bits) == (4, 32)
        if is_row and address.congruence.alignment >= _ROW_SIZE:
            return self.builder.create_cast("bitcast", self._load_row(address), type_)
        return super().load(address, type_)

    def load_word(self, address: Address) -> IRValue:
        row = self._load_row(address)
        if address.congruence.modulus >= _ROW_SIZE:
            return self.builder.extract_element(row, address.congruence.residue % _ROW_SIZE // 4)
        column = address.offset.divide(4) & 3
        return self.builder.emit(I32, f"extractelement {row}, {column}", row, column)

    def _load_row(self, address: Address) -> IRValue:
        index = address.offset.divide(_ROW_SIZE)
        tail_rows = range(self._row_count, self._row_count + (self._tail_count + 3) // 4)
        if index.constant in tail_rows:
            return self._load_tail_row(address, index.constant or 0)
        row = self.builder.get_constant(_ROW, 0)
        if self._row_count:
            is_exact = not tail_rows and index.constant is None
            clamped = index if is_exact else index.compare("ult", self._row_count).select(index, 0)
            row = self._load_array_row(address, clamped)
        if index.constant is None:
            for position in tail_rows:
                is_selected = index.compare("eq", position)
                row = is_selected.select(self._load_tail_row(address, position), row)
        return row

    def _load_tail_row(self, address: Address, row: int) -> IRValue:
        """Return the scalar fields that make up `row`, and zeros past the last field."""
        words = [self.builder.get_constant(I32, 0)] * 4
        start = 4 * (row - self._row_count)
        for index in range(start, min(start + 4, self._tail_count)):
            pointer = self._get_field(address, bool(self._row_count) + index)
            words[index - start] = self.builder.emit(I32, f"load i32, {pointer}", pointer)
        return self.builder.create_vector(words)

    def _load_array_row(self, address: Address, index: IRValue) -> IRValue:
        rows = self._get_field(address, 0)
        text = f"getelementptr {self._rows_type}, {rows}, i32 0, {index}"
        pointer = self.builder.emit(rows.type, text, rows, index)
        return self.builder.emit(_ROW, f"load {_ROW}, {pointer}", pointer)

    def _get_field(self, address: Address, field: int) -> IRValue:
        index = self.builder.get_constant(I32, field)
        return self._descriptor.get_pointer(self._handle_type, address, index, UNIFORM_SPACE)


class ImageStorage(Storage):
    """An image, which is read and written by whole texels."""

    def __init__(
        self, builder: SplittingBuilder, target: MemoryObject, descriptor: Descriptor
    ) -> None:
        super().__init__(builder, target)
        assert target.type
        self._descriptor = descriptor
        self._handle_type = target.type
        image_format = target.type.parameters[_FORMAT_INDEX] if target.type.members else 0
        if image_format > _LAST_FORMAT:
            raise LoweringError(f"the {target} has the 64-bit format {image_format}")
        if image_format in _SIGNED_FORMATS:
            # Vulkan requires the sampled type to have the signedness of the format.
            text = target.type.text.replace('"spirv.Image"', '"spirv.SignedImage"')
            self._handle_type = builder.function.module.types.parse(text)

    def get_handle(self, descriptor_index: IRValue) -> IRValue:
        return self._descriptor.get_handle(self._handle_type.text, descriptor_index)

    def load_word(self, address: Address) -> IRValue:
        raise self._create_error()

    def store_word(self, address: Address, word: IRValue) -> None:
        raise self._create_error()

    def load(self, address: Address, type_: Type) -> Lowered:
        first = self._get_first_component(address, type_)
        component_type = self._handle_type.members[0]
        if first.constant == 0 and type_.scalar == component_type:
            return self._load_texel(address, type_)
        components = get_elements(self._load_texel(address, get_vector_type(4, component_type)))
        elements: list[Lowered] = []
        for index in range(type_.length or 1):
            element = as_value(components[0])
            for position in range(1, 4):
                is_chosen = (first + index).compare("eq", position)
                element = is_chosen.select(as_value(components[position]), element)
            elements.append(self.builder.create_cast("bitcast", element, type_.scalar))
        return create_composite(self.builder, type_, elements) if type_.length else elements[0]

    def store(self, address: Address, type_: Type, value: Lowered) -> None:
        first = self._get_first_component(address, type_)
        component_type = self._handle_type.members[0]
        # The IR gives a 3-vector the size of a 4-vector.
        is_whole = (
            8 * self.target.size
            <= (1 << ((type_.length or 1) - 1).bit_length()) * type_.scalar.bits
        )
        if not (first.constant == 0 and is_whole and type_.scalar == component_type):
            texel_type = get_vector_type(4, component_type)
            components = [
                as_value(each) for each in get_elements(self._load_texel(address, texel_type))
            ]
            for index, element in enumerate(get_elements(value) if type_.length else [value]):
                converted = self.builder.create_cast("bitcast", as_value(element), component_type)
                components = [
                    (first + index).compare("eq", position).select(converted, component)
                    for position, component in enumerate(components)
                ]
            type_, value = texel_type, create_composite(self.builder, texel_type, list(components))
        native, pointer = convert_to_native(self.builder, value, type_), self._get_pointer(address)
        self.builder.emit_effect(VOID, f"store {native}, {pointer}", native, pointer)

    def _get_first_component(self, address: Address, type_: Type) -> IRValue:
        members = self._handle_type.members
        size = members[0].bits // 8 if members else 0
        if not size or type_.scalar.bits != 8 * size or type_.length > 4:
            raise self._create_error()
        if address.congruence.alignment < size:
            raise self._create_error()
        if address.congruence.modulus >= TEXEL_STRIDE:
            return self.builder.get_constant(I32, address.congruence.residue // size)
        return address.offset.divide(size) & TEXEL_STRIDE // size - 1

    def _get_pointer(self, address: Address) -> IRValue:
        """LLVM selects an image access from its own `getpointer`, so each access gets a new one."""
        handle, index = (
            self.get_handle(address.descriptor_index),
            address.offset.divide(TEXEL_STRIDE),
        )
        type_ = get_pointer_type(BUFFER_SPACE)
        text = f"call {type_} @llvm.spv.resource.getpointer({handle}, {index})"
        return self.builder.emit_ordered(type_, text, handle, index)

    def _load_texel(self, address: Address, type_: Type) -> Lowered:
        pointer = self._get_pointer(address)
        loaded = self.builder.emit_ordered(type_, f"load {type_}, {pointer}", pointer)
        return convert_from_native(loaded)

    def _create_error(self) -> LoweringError:
        return LoweringError(f"the {self.target} can be accessed only by components of its texels")
