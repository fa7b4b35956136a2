"""Loads and stores of any size and alignment, on memory that is addressed by 32-bit words."""

from __future__ import annotations

from typing import NamedTuple

from ....ir.data_layout import get_bit_width
from ....ir.folding import get_mask
from ....ir.ir_builder import IRValue
from ....ir.types import I32, Type
from .bit_operations import get_constant_like
from .bit_packing import pack_words, unpack_words
from .congruence import Congruence, get_exact_congruence
from .objects import MemoryObject
from .values import Lowered, Offset
from .wide_integers import SplittingBuilder, shift_by_complement

FULL_WORD = get_mask(32)


class Address(NamedTuple):
    """A location within an object."""

    offset: Offset
    congruence: Congruence
    """Of `offset`."""
    descriptor_index: IRValue
    is_volatile: bool = False

    def advance(self, byte_count: int) -> Address:
        congruence = self.congruence.add(get_exact_congruence(byte_count))
        return self._replace(offset=self.offset.add_constant(byte_count), congruence=congruence)

    def advance_scaled(self, index: IRValue, scale: int) -> Address:
        """Return this address plus `index` times the power of two `scale`."""
        if index.constant is not None:
            return self.advance(index.constant * scale)
        congruence = self.congruence.add(Congruence(scale))
        return self._replace(offset=self.offset.add_scaled(index, scale), congruence=congruence)

    def get_bit_position(self) -> IRValue:
        """Return the position of the addressed byte within its word: 0, 8, 16 or 24."""
        if self.congruence.modulus >= 4:
            return self.offset.index.builder.get_constant(I32, self.congruence.residue % 4 * 8)
        return (self.offset.divide(1) & 3) << 3

    def find_words(self, size: int) -> list[Address]:
        """Return an address in each word that `size` bytes may overlap.

        The last is that of the last byte, so it may repeat a word but never passes the end.
        """
        modulus = min(self.congruence.modulus, 4)
        largest_start = 4 - modulus + self.congruence.residue % modulus
        return [self.advance(min(n, size - 1)) for n in range(0, largest_start + size, 4)]


class Storage:
    """The memory of the object `target` in one function. Subclasses access single words."""

    def __init__(self, builder: SplittingBuilder, target: MemoryObject) -> None:
        self.builder = builder
        self.target = target

    def load_word(self, address: Address) -> IRValue:
        """Return the word that contains the byte at `address`."""
        raise NotImplementedError

    def store_word(self, address: Address, word: IRValue) -> None:
        """Overwrite the word that contains the byte at `address`."""
        raise NotImplementedError

    def store_bits(self, address: Address, word: IRValue, mask: IRValue) -> None:
        """Overwrite only the bits of `mask`. `word` has no other bit set."""
        self.store_word(address, self.load_word(address) & ~mask | word)

    def load(self, address: Address, type_: Type) -> Lowered:
        """Return the scalar or vector of `type_` at `address`."""
        return unpack_words(self.builder, self.load_bytes(address, _get_size(type_)), type_)

    def store(self, address: Address, type_: Type, value: Lowered) -> None:
        """Write the scalar or vector `value` of `type_` at `address`."""
        self.store_bytes(address, pack_words(self.builder, value, type_), _get_size(type_))

    def load_bytes(self, address: Address, size: int) -> list[IRValue]:
        """Return `size` bytes as words. The rest of the last word is unspecified."""
        shift = address.get_bit_position()
        words = [self.load_word(each) for each in address.find_words(size)]
        following = [*words[1:], self.builder.get_constant(I32, 0)]
        return [
            words[index] >> shift | shift_by_complement("shl", following[index], shift)
            for index in range((size + 3) // 4)
        ]

    def store_bytes(self, address: Address, words: list[IRValue], size: int) -> None:
        """Write the first `size` bytes of `words`, and leave all other bytes unchanged."""
        shift = address.get_bit_position()
        masks = [
            self.builder.get_constant(I32, get_mask(8 * min(size - start, 4)))
            for start in range(0, size, 4)
        ]
        words = [word & mask for word, mask in zip(words, masks, strict=True)]
        for index, word_address in enumerate(address.find_words(size)):
            word, mask = (
                _get_shifted_word(words, index, shift),
                _get_shifted_word(masks, index, shift),
            )
            if mask.constant == FULL_WORD or 0 < index < size // 4:
                self.store_word(word_address, word)
            else:
                self.store_bits(word_address, word, mask)


def _get_size(type_: Type) -> int:
    return (get_bit_width(type_) + 7) // 8


def _get_shifted_word(words: list[IRValue], index: int, shift: IRValue) -> IRValue:
    """Return word `index` of the little-endian integer `words` shifted left by `shift`."""
    word = words[index] << shift if index < len(words) else get_constant_like(shift, 0)
    return word | shift_by_complement("lshr", words[index - 1], shift) if index else word
