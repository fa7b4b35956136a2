"""Counts and permutations of bits, for integers in their containers.

Vulkan counts and reverses bits only in 32-bit integers, so wider ones are processed by words.
"""

from __future__ import annotations

from functools import reduce

from ....ir.folding import get_mask
from ....ir.ir_builder import IRValue
from ....ir.types import I32, Type


def get_constant_like(value: IRValue, number: int) -> IRValue:
    """Return the constant `number` with the integer type of `value`."""
    return value.builder.get_constant(value.type, number)


def split_words(value: IRValue) -> list[IRValue]:
    """Return the 32-bit words of the integer `value`, least significant first."""
    return [(value >> shift).resize(I32) for shift in range(0, value.type.bits, 32)]


def join_words(words: list[IRValue], type_: Type) -> IRValue:
    """Return the integer of `type_` whose low words are `words`."""
    shifted = [word.resize(type_) << 32 * index for index, word in enumerate(words)]
    return reduce(IRValue.__or__, shifted)


def sign_extend(value: IRValue, bits: int) -> IRValue:
    """Return the `bits`-bit `value`, sign-extended to fill its container."""
    padding = value.type.scalar.bits - bits
    if not padding or value.active_bits < bits:
        return value
    return (value << padding).shift_right_signed(padding)


def truncate_bits(value: IRValue, bits: int) -> IRValue:
    """Return `value` with all but its low `bits` bits cleared."""
    return value if bits == value.type.scalar.bits else value & get_mask(bits)


def count_set_bits(value: IRValue) -> IRValue:
    """Return the population count of `value`, as an i32."""
    counts = [
        value.builder.emit_intrinsic(I32, "llvm.ctpop", word)
        if word.constant is None
        else value.builder.get_constant(I32, word.constant.bit_count())
        for word in split_words(value)
    ]
    return reduce(IRValue.__add__, counts)


def find_highest_bit(value: IRValue) -> IRValue:
    """Return the index of the highest set bit of `value` as an i32, or -1 if it is zero."""
    result = None
    for index, word in enumerate(split_words(value)):
        if word.constant is None:
            highest = value.builder.emit_intrinsic(I32, "llvm.spv.firstbituhigh", word)
        else:
            highest = value.builder.get_constant(I32, word.constant.bit_length() - 1)
        result = word.compare("ne", 0).select(highest + 32 * index, result) if result else highest
    assert result
    return result


def reverse_bits(value: IRValue, bits: int) -> IRValue:
    """Return the `bits`-bit `value` with its bits in reverse order."""
    words = [value.builder.emit_intrinsic(I32, "llvm.bitreverse", w) for w in split_words(value)]
    return join_words(words[::-1], value.type) >> value.type.bits - bits


def reverse_bytes(value: IRValue, bits: int) -> IRValue:
    """Return the `bits`-bit `value` with its bytes in reverse order."""
    words = [
        word << 24 | (word & 0xFF00) << 8 | word >> 8 & 0xFF00 | word >> 24
        for word in split_words(value)
    ]
    return join_words(words[::-1], value.type) >> value.type.bits - bits
