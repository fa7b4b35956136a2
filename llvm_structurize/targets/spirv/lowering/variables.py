"""The storage of allocas and global variables."""

from __future__ import annotations

from ....ir.data_layout import DataLayout, get_bit_width
from ....ir.ir_builder import IRValue
from ....ir.types import I32, VOID, Type, get_pointer_type
from ..markers import Marker
from .accesses import select_cell_type
from .addressing import Leaf, find_leaves
from .bit_packing import pack_words, unpack_words
from .errors import LoweringError
from .objects import MemoryObject
from .storage import Address, Storage
from .values import (
    Lowered,
    as_value,
    convert_from_native,
    convert_to_native,
    create_composite,
    get_elements,
)
from .wide_integers import SplittingBuilder

_MAX_INDEXED_WORDS = 256


class ArrayStorage(Storage):
    """An object that is an array of *cells*: words, or the one type that it is accessed as."""

    def __init__(self, builder: SplittingBuilder, target: MemoryObject) -> None:
        super().__init__(builder, target)
        self.cell_type = select_cell_type(target)
        self.cell_size = get_bit_width(self.cell_type) // 8
        self.contents: IRValue | None = None
        """If set, stores are kept only if a load is, since each load depends on them through it."""

    def get_cell_pointer(self, address: Address) -> IRValue:
        """Return the typed pointer to the cell that contains the byte at `address`."""
        raise NotImplementedError

    def load_word(self, address: Address) -> IRValue:
        pointer = self.get_cell_pointer(address)
        if address.is_volatile and self.target.is_shared:
            text = f"load volatile {self.cell_type}, {pointer}"
            return self.builder.emit_effect(self.cell_type, text, pointer)
        operands = [pointer, self.contents] if self.contents else [pointer]
        return self.builder.emit_ordered(
            self.cell_type, f"load {self.cell_type}, {pointer}", *operands
        )

    def store_word(self, address: Address, word: IRValue) -> None:
        pointer, word = self.get_cell_pointer(address), self.builder.convert_to_native(word)
        is_volatile = address.is_volatile and self.target.is_shared
        text = f"store {'volatile ' if is_volatile else ''}{word}, {pointer}"
        if self.contents:
            self.contents.operands.append(self.builder.emit_ordered(VOID, text, word, pointer))
        else:
            self.builder.emit_effect(VOID, text, word, pointer)

    def store_bits(self, address: Address, word: IRValue, mask: IRValue) -> None:
        if not self.target.is_shared:
            super().store_bits(address, word, mask)
            return
        # Another lane may write the other bytes of the word at the same time.
        self.emit_placeholder(Marker("and"), address, ~mask)
        if word.constant != 0:
            self.emit_placeholder(Marker("or"), address, word)

    def emit_placeholder(self, marker: Marker, address: Address, *values: IRValue) -> IRValue:
        """Append the instruction that `marker` names, on a cell and `values`. Return its result."""
        builder, pointer = self.builder, self.get_cell_pointer(address)
        natives = [builder.convert_to_native(value) for value in values]
        text = f"load volatile {self.cell_type}, {pointer}{marker.format_attachment()}"
        result = builder.emit_effect(self.cell_type, text, pointer)
        for value in natives:
            builder.emit_effect(VOID, f"store volatile {value}, {pointer}", value)
        return result

    def load(self, address: Address, type_: Type) -> Lowered:
        if self.cell_type == I32:
            return super().load(address, type_)
        if type_.kind == self.cell_type.kind or type_.kind != "vector":
            cell = self.load_word(address)
            if cell.type == type_:
                return cell
            return unpack_words(self.builder, pack_words(self.builder, cell, cell.type), type_)
        cells = [self.load_word(address.advance(n * self.cell_size)) for n in range(type_.length)]
        return create_composite(self.builder, type_, list(cells))

    def store(self, address: Address, type_: Type, value: Lowered) -> None:
        if self.cell_type == I32:
            super().store(address, type_, value)
        elif type_ == self.cell_type:
            self.store_word(address, as_value(value))
        elif type_.kind == "vector":
            for index, element in enumerate(get_elements(value)):
                self.store_word(address.advance(index * self.cell_size), as_value(element))
        else:
            words = pack_words(self.builder, value, type_)
            self.store_word(address, as_value(unpack_words(self.builder, words, self.cell_type)))


class VariableStorage(ArrayStorage):
    """A variable of `byte_count` bytes. `base` must be set before any access."""

    def __init__(self, builder: SplittingBuilder, target: MemoryObject, byte_count: int) -> None:
        super().__init__(builder, target)
        self.cell_count = max(-(-byte_count // self.cell_size), 1)
        self.type_text = f"[{self.cell_count} x {self.cell_type}]"
        self.base = builder.create_argument(get_pointer_type(0), "poison")
        self.is_in_struct = False
        """Whether the array is the only field of a struct."""

    def get_cell_pointer(self, address: Address) -> IRValue:
        index = address.offset.divide(self.cell_size)
        if index.constant is not None and index.constant >= self.cell_count:
            # The access is undefined or never runs, but naga would reject the whole module.
            index &= 0
        type_text = f"{{ {self.type_text} }}" if self.is_in_struct else self.type_text
        path = "i32 0, i32 0" if self.is_in_struct else "i32 0"
        text = f"getelementptr {type_text}, {self.base}, {path}, {index}"
        return self.builder.emit(self.base.type, text, self.base, index)


class InterfaceStorage(Storage):
    """Memory that keeps its type, because the pipeline or another module also accesses it."""

    def __init__(self, builder: SplittingBuilder, target: MemoryObject, layout: DataLayout) -> None:
        super().__init__(builder, target)
        accessed = {kind.type for kind in target.accesses}
        if target.is_argument and len(accessed) != 1:
            raise LoweringError(f"the pointer argument {target.name} must be accessed as one type")
        self._type = target.type or accessed.pop()
        self._leaves = {leaf.offset: leaf for leaf in find_leaves(self._type, layout)}
        self._base = builder.create_argument(get_pointer_type(target.address_space), target.name)

    def load(self, address: Address, type_: Type) -> Lowered:
        if leaf := self._find_exact_leaf(address, type_):
            return self._load_leaf(leaf)
        return super().load(address, type_)

    def store(self, address: Address, type_: Type, value: Lowered) -> None:
        if leaf := self._find_exact_leaf(address, type_):
            self._store_leaf(leaf, value)
        else:
            super().store(address, type_, value)

    def load_word(self, address: Address) -> IRValue:
        words = self._find_words(address)

        def load_case(index: int) -> list[IRValue]:
            leaf = words[index]
            packed = pack_words(self.builder, self._load_leaf(leaf), leaf.type)
            return [packed[index - leaf.offset // 4]]

        return self.builder.create_dispatch(address.offset.divide(4), list(words), load_case)[0]

    def store_word(self, address: Address, word: IRValue) -> None:
        words = self._find_words(address)

        def store_case(index: int) -> list[IRValue]:
            leaf = words[index]
            packed = pack_words(self.builder, self._load_leaf(leaf), leaf.type)
            packed[index - leaf.offset // 4] = word
            self._store_leaf(leaf, unpack_words(self.builder, packed, leaf.type))
            return []

        self.builder.create_dispatch(address.offset.divide(4), list(words), store_case)

    def _find_exact_leaf(self, address: Address, type_: Type) -> Leaf | None:
        leaf = self._leaves.get(address.offset.constant)
        return leaf if leaf and leaf.type == type_ and not address.offset.scale else None

    def _find_words(self, address: Address) -> dict[int, Leaf]:
        """Return the leaf that holds each word. Each leaf must consist of whole words."""
        words: dict[int, Leaf] = {}
        for offset, leaf in self._leaves.items():
            bits = get_bit_width(leaf.type)
            if offset % 4 or bits % 32 or self.target.is_argument:
                raise LoweringError(
                    f"the {self.target} of type '{self._type}' can be accessed only by whole "
                    "fields, at constant offsets"
                )
            words |= dict.fromkeys(range(offset // 4, offset // 4 + bits // 32), leaf)
        if not words or (address.offset.scale and len(words) > _MAX_INDEXED_WORDS):
            raise LoweringError(
                f"the {self.target} has {len(words)} words, and a variable offset is supported "
                f"for 1 to {_MAX_INDEXED_WORDS}"
            )
        return words

    def _get_leaf_pointer(self, leaf: Leaf) -> IRValue:
        if not leaf.path:
            return self._base
        indices = ", ".join([f"i32 {index}" for index in (0, *leaf.path)])
        return self.builder.emit(
            self._base.type, f"getelementptr {self._type}, {self._base}, {indices}"
        )

    def _load_leaf(self, leaf: Leaf) -> Lowered:
        pointer = self._get_leaf_pointer(leaf)
        loaded = self.builder.emit_ordered(leaf.type, f"load {leaf.type}, {pointer}", pointer)
        return convert_from_native(loaded)

    def _store_leaf(self, leaf: Leaf, value: Lowered) -> None:
        native = convert_to_native(self.builder, value, leaf.type)
        pointer = self._get_leaf_pointer(leaf)
        self.builder.emit_effect(VOID, f"store {native}, {pointer}", native, pointer)
