"""Converts the arguments of a launch to those of `entry_point.EntryPoint`.

An array is copied to the device without its gaps. Arrays that overlap share one buffer, in which
they have their relative offsets, so a store through one is visible through the others.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.np.numpy_support import from_dtype
from numpy.typing import NDArray

from ...runtime import DeviceBuffer

_MAX_ALIGNMENT = 16


class _HostArray(NamedTuple):
    array: NDArray[Any]
    buffer_index: int
    """The index of its buffer in `LaunchArguments.values`."""
    has_strides: bool
    """Whether its strides are arguments too."""


class LaunchArguments:
    """The flat `values` for the Python `arguments`, and a `key` that determines their types."""

    def __init__(self, arguments: Sequence[Any]) -> None:
        self.values: list[Any] = []
        self._arrays: list[_HostArray] = []
        self._staged: list[tuple[_HostArray, NDArray[Any]]] = []
        self.key = tuple([self._append(each) for each in arguments])
        if self._arrays:
            self._share_buffers()

    def copy_results(self, written_indices: frozenset[int]) -> None:
        """Update the arrays that were copied to a shared buffer, if the kernel writes them."""
        for host, copy in self._staged:
            if host.buffer_index in written_indices and host.array.flags.writeable:
                host.array[...] = copy

    def _append(self, value: Any) -> object:
        """Append the values of the argument `value`, and return its part of the key."""
        values, kind = self.values, type(value)
        if kind is DeviceBuffer:
            values += (value, 0, *value.shape)
            return value.dtype, len(value.shape)
        if isinstance(value, np.ndarray):
            flags = value.flags
            layout = "C" if flags.c_contiguous else "F" if flags.f_contiguous else "A"
            self._arrays.append(_HostArray(value, len(values), layout == "A"))
            values += (value.T if layout == "F" else value, 0, *value.shape)
            if layout == "A":
                values += _get_compact_strides(value)
            return kind, value.dtype, value.ndim, layout, flags.writeable, flags.aligned
        if isinstance(value, tuple):
            return kind, *[self._append(each) for each in value]
        if isinstance(value, complex | np.complexfloating):
            values += (value.real, value.imag)
        else:
            values.append(value)
        return (kind, value >> 63 > 0) if kind is int else kind

    def _share_buffers(self) -> None:
        groups: list[list[_HostArray]] = []
        for host in self._arrays:
            overlapping = [
                group
                for group in groups
                if any(np.may_share_memory(host.array, each.array) for each in group)
            ]
            groups = [group for group in groups if all(group is not each for each in overlapping)]
            groups.append([each for group in overlapping for each in group] + [host])
        for group in groups:
            if len(group) > 1 or _overlaps_itself(group[0]):
                self._stage_group(group)

    def _stage_group(self, group: list[_HostArray]) -> None:
        bounds = [_get_bounds(each.array) for each in group]
        start = min([each.start for each in bounds]) // _MAX_ALIGNMENT * _MAX_ALIGNMENT
        buffer = np.zeros(max([each.stop for each in bounds]) - start, np.uint8)
        for host in group:
            array, buffer_index = host.array, host.buffer_index
            offset = array.ctypes.data - start
            copy: NDArray[Any] = np.ndarray(array.shape, array.dtype, buffer, offset, array.strides)
            copy[...] = array
            self._staged.append((host, copy))
            self.values[buffer_index : buffer_index + 2] = buffer, offset
            if host.has_strides:
                first_stride = buffer_index + 2 + array.ndim
                self.values[first_stride : first_stride + array.ndim] = array.strides


def get_numba_type(value: Any) -> Any:
    """Return Numba's type for the argument `value`. Raises `TypeError` if it has none."""
    if isinstance(value, DeviceBuffer):
        return numba.types.Array(from_dtype(value.dtype), len(value.shape), "C")
    if isinstance(value, tuple):
        return numba.types.BaseTuple.from_types([*map(get_numba_type, value)], type(value))
    if not isinstance(value, np.ndarray | np.number | np.bool_ | int | float | complex):
        raise TypeError(
            f"an argument is a {type(value).__name__}: expected a number, a NumPy array, a "
            "DeviceBuffer, or a tuple of those"
        )
    type_ = numba.typeof(value)
    if isinstance(value, np.ndarray) and not value.flags.aligned:  # Numba does not check this.
        return numba.types.Array(
            type_.dtype, type_.ndim, type_.layout, readonly=not type_.mutable, aligned=False
        )
    return type_


def _get_compact_strides(array: NDArray[Any]) -> list[int]:
    """Return the strides of a C-contiguous copy of `array`."""
    strides = [array.itemsize]
    for size in array.shape[:0:-1]:
        strides.insert(0, strides[0] * size)
    return strides


def _get_bounds(array: NDArray[Any]) -> range:
    """Return the addresses from the lowest to the highest byte of the nonempty `array`."""
    extents = [(size - 1) * stride for size, stride in zip(array.shape, array.strides, strict=True)]
    start = array.ctypes.data + sum([each for each in extents if each < 0])
    return range(start, start + sum(map(abs, extents)) + array.itemsize)


def _overlaps_itself(host: _HostArray) -> bool:
    """Return whether the array has fewer addresses than bytes, as a broadcast one has."""
    return host.has_strides and len(_get_bounds(host.array)) < host.array.nbytes
