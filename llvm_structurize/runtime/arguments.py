"""Checks the arguments of a launch against a kernel's, and encodes the values."""

from __future__ import annotations

import operator
import struct
from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np

from ..targets.kernel.interface import SCALAR_FORMATS, Argument
from .buffer import DeviceBuffer, check_dtype, view_bytes

Encoder = Callable[[Any], bytes]
"""Returns the `Argument.size` bytes of a value. Raises `TypeError` or `OverflowError`."""

_FLOAT_TYPES = ("half", "float", "double")


def describe_argument(index: int, argument: Argument) -> str:
    """Return the phrase for argument `index` in a message. Clang's parameters have no names."""
    return f"argument {index}" + ("" if argument.name.isdigit() else f" ('{argument.name}')")


def check_buffer(argument: Argument, description: str, value: Any) -> None:
    """Raise `TypeError` unless `value` is an array or a `DeviceBuffer` that fits `argument`.

    Bytes and records fit any buffer. The optimizer may access floats as integers of their size.
    """
    if not isinstance(value, np.ndarray | DeviceBuffer):
        raise TypeError(
            f"{description} is a buffer: expected a NumPy array or a DeviceBuffer, not "
            f"{type(value).__name__}"
        )
    dtype, element_type = value.dtype, argument.element_type
    check_dtype(dtype, description)
    if element_type not in SCALAR_FORMATS or dtype == np.uint8 or dtype.kind in "VS":
        return
    size = dtype.itemsize // (2 if dtype.kind == "c" else 1)
    expected = np.dtype(SCALAR_FORMATS[element_type])
    is_float = element_type in _FLOAT_TYPES
    if size != expected.itemsize or (is_float and dtype.kind not in "fc"):
        name = expected.name if is_float else f"{8 * expected.itemsize}-bit integers"
        raise TypeError(
            f"{description} has the dtype {dtype}, and the kernel accesses it as {name}: convert "
            "it, or pass `array.view(np.uint8)` to reinterpret its bytes"
        )


def create_encoder(argument: Argument, description: str) -> Encoder:
    """Return the encoder for `argument`, which is a scalar, a vector or a struct."""
    if argument.type in SCALAR_FORMATS:
        return _create_scalar_encoder(argument.type, description)
    if argument.type.startswith("["):
        return lambda value: _encode_struct(argument, description, value)
    length, _, element_type = argument.type.strip("<>").split()
    encode_element = _create_scalar_encoder(element_type, f"an element of {description}")

    def encode_vector(value: Any) -> bytes:
        if np.shape(value) != (int(length),):
            raise TypeError(f"{description} is {value!r}: expected a sequence of {length} numbers")
        return b"".join(map(encode_element, value)).ljust(argument.size, b"\0")

    return encode_vector


def _create_scalar_encoder(type_: str, description: str) -> Encoder:
    pack = struct.Struct(f"<{SCALAR_FORMATS[type_]}").pack

    def encode_float(value: Any) -> bytes:
        if not isinstance(value, float | np.floating | Real):
            raise TypeError(
                f"{description} is a {type_}: expected a number, not {type(value).__name__}"
            )
        try:
            return pack(value)
        except (OverflowError, struct.error):
            raise OverflowError(f"{description} is {value}, which does not fit a {type_}") from None

    if type_ in _FLOAT_TYPES:
        return encode_float
    # An LLVM integer has no signedness, so both ranges are valid.
    end = 1 << int(type_[1:])
    start = 0 if type_ == "i1" else -end // 2

    def encode_integer(value: Any) -> bytes:
        try:
            number = operator.index(bool(value) if type(value) is np.bool_ else value)
        except TypeError:
            raise TypeError(
                f"{description} is an {type_}: expected an integer, not {type(value).__name__}"
            ) from None
        if not start <= number < end:
            raise OverflowError(f"{description} is {number}, which does not fit an {type_}")
        return pack(number % end)

    return encode_integer


def _encode_struct(argument: Argument, description: str, value: Any) -> bytes:
    if isinstance(value, np.ndarray | np.void):
        check_dtype(value.dtype, description)
        value = view_bytes(np.asarray(value)).tobytes()
    if not isinstance(value, bytes) or len(value) != argument.size:
        actual = f"{len(value)} bytes" if isinstance(value, bytes) else type(value).__name__
        raise TypeError(
            f"{description} is a struct: expected a NumPy record or a `bytes` of {argument.size} "
            f"bytes, not {actual}"
        )
    return value
