"""Converts scalars and vectors to and from their bits, as little-endian lists of i32 words.

Loads, stores, `bitcast` and initializers all use these bits. A pointer is the 64-bit integer
`(object_id << 32) + offset` with a signed offset, so null is 0 and integer arithmetic on an address
stays within its object. A handle has its descriptor index in place of the offset.
"""

from __future__ import annotations

from ....ir.data_layout import get_bit_width
from ....ir.ir_builder import IRBuilder, IRValue
from ....ir.types import I1, I32, Type
from .bit_operations import get_constant_like, join_words, split_words, truncate_bits
from .errors import LoweringError
from .soft_float import FORMATS, create_float, get_bits_type, get_float_bits
from .values import (
    Lowered,
    Offset,
    Pointer,
    as_value,
    create_composite,
    get_container_type,
    get_elements,
    is_address,
    is_handle,
)


def pack_words(builder: IRBuilder, lowered: Lowered, type_: Type) -> list[IRValue]:
    """Return the bits of `lowered`. The unused bits of the last word are zero."""
    if type_.kind != "vector":
        return _pack_scalar(lowered, type_)
    words = [builder.get_constant(I32, 0)] * _count_words(type_)
    for index, element in enumerate(get_elements(lowered)):
        first, shift = divmod(index * get_bit_width(type_.scalar), 32)
        for position, word in enumerate(_pack_scalar(element, type_.scalar), first):
            words[position] |= word << shift
            if position + 1 < len(words):
                words[position + 1] |= word >> 32 - shift
    return words


def unpack_words(builder: IRBuilder, words: list[IRValue], type_: Type) -> Lowered:
    """Return the value of `type_` whose bits start `words`. Any further bits are ignored."""
    if type_.kind != "vector":
        return _unpack_scalar(words, type_)
    bits, word_count = get_bit_width(type_.scalar), _count_words(type_.scalar)
    padded, elements = [*words, builder.get_constant(I32, 0)], []
    for index in range(type_.length):
        first, shift = divmod(index * bits, 32)
        own = [padded[position] >> shift for position in range(first, first + word_count)]
        if shift + bits > 32:
            own = [word | padded[n + 1] << 32 - shift for n, word in enumerate(own, first)]
        elements.append(_unpack_scalar(own, type_.scalar))
    return create_composite(builder, type_, elements)


def _count_words(type_: Type) -> int:
    return (get_bit_width(type_) + 31) // 32


def _pack_scalar(lowered: Lowered, type_: Type) -> list[IRValue]:
    if isinstance(lowered, Pointer):
        low = lowered.descriptor_index if is_handle(type_) else lowered.offset.divide(1)
        return [low, lowered.object_id + low.shift_right_signed(31)]
    _check_has_bits(type_)
    value = as_value(lowered)
    if type_ == I1:
        return [value.resize(I32)]
    return split_words(get_float_bits(value) if type_ in FORMATS else value)[: _count_words(type_)]


def _unpack_scalar(words: list[IRValue], type_: Type) -> Lowered:
    if is_address(type_):
        low, zero = words[0], get_constant_like(words[0], 0)
        offset = Offset(0, 0, zero) if is_handle(type_) else Offset(0, 1, low)
        return Pointer(words[1] + (low >> 31), offset, low if is_handle(type_) else zero)
    _check_has_bits(type_)
    if type_ == I1:
        return (words[0] & 1).compare("ne", 0)
    container = get_bits_type(FORMATS[type_]) if type_ in FORMATS else get_container_type(type_)
    bits = truncate_bits(join_words(words[: _count_words(type_)], container), type_.bits)
    return create_float(bits, type_) if type_ in FORMATS else bits


def _check_has_bits(type_: Type) -> None:
    if type_.kind == "target":
        raise LoweringError(f"a value of type '{type_}' cannot be kept in memory")
