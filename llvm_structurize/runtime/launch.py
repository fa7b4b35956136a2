"""`launch_kernel`: uploads the arguments, dispatches the workgroups and downloads the results."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from ..targets.kernel.interface import MAX_THREAD_COUNT, Argument, Kernel, expand_dimensions
from .arguments import check_buffer, create_encoder, describe_argument
from .buffer import DeviceBuffer, view_bytes
from .device import Download, Handle, get_device
from .pipeline import Pipeline, check_launchable

_GRID = struct.Struct("<6I")
_MAX_REMEMBERED_SIZE = 64


class TrapError(RuntimeError):
    """A thread trapped, as it does on `abort`, a failed assertion or a Rust panic."""


class _Buffer(NamedTuple):
    """A buffer argument, and its index among all arguments."""

    argument_index: int
    argument: Argument
    description: str


class _Grid(NamedTuple):
    """One dispatch of a launch."""

    data: bytes
    """The grid in the uniform block."""
    group_counts: list[int]


_launchers: WeakKeyDictionary[Kernel, _Launcher] = WeakKeyDictionary()


def launch_kernel(kernel: Kernel, thread_count: int | Sequence[int], *arguments: Any) -> None:
    """Run the Vulkan `kernel` once for each of `thread_count` threads, in up to three dimensions.

    Each of `arguments` is a number, or for a pointer a NumPy array or a `DeviceBuffer`. The kernel
    gets an array's elements in C order, and the arrays that it writes are updated in place. If it
    writes none and cannot trap, the call does not wait for it. Several threads may call at once.

    Raises `TypeError`, `ValueError` or `OverflowError` for a bad argument, before anything runs.
    Raises `DeviceError` or `TrapError`.
    """
    launcher = _launchers.get(kernel) if isinstance(kernel, Kernel) else None
    if launcher is None:
        check_launchable(kernel)
        launcher = _launchers[kernel] = _Launcher(kernel)
    launcher.launch(thread_count, arguments)


class _Launcher:
    """Launches `kernel`, to which it holds no reference."""

    def __init__(self, kernel: Kernel) -> None:
        self._device = get_device()
        with self._device.lock:
            self._pipeline = Pipeline(self._device, kernel)
        self._name = kernel.entry_point
        self._arguments = kernel.arguments
        self._workgroup_size = kernel.workgroup_size
        self._has_barrier = kernel.has_barrier
        self._trap_binding = kernel.trap_binding
        self._buffers: list[_Buffer] = []
        self._values = []
        """For each value argument: its index, its encoder, and the padding before it."""
        end = 0
        for index, argument in enumerate(kernel.arguments):
            description = describe_argument(index, argument)
            if argument.offset is None:
                self._buffers.append(_Buffer(index, argument, description))
            else:
                padding = bytes(argument.offset - end)
                self._values.append((index, create_encoder(argument, description), padding))
                end = argument.offset + argument.size
        self._grid_padding = bytes((kernel.grid_offset or 0) - end)
        self._checked_dtypes: set[tuple[int, type, Any]] = set()
        self._last_grids: tuple[object, list[_Grid]] = (None, [])

    def launch(self, thread_count: int | Sequence[int], arguments: Sequence[Any]) -> None:
        if len(arguments) != len(self._arguments):
            types = ", ".join(each.type for each in self._arguments)
            raise TypeError(
                f"the kernel '{self._name}' takes {len(self._arguments)} arguments ({types}) after "
                f"the thread count, not {len(arguments)}"
            )
        grids = self._get_grids(thread_count)
        values = [padding + encode(arguments[index]) for index, encode, padding in self._values]
        uniform_data = b"".join(values) + self._grid_padding
        for index, argument, description in self._buffers:
            value = arguments[index]
            key = index, type(value), getattr(value, "dtype", None)
            if key not in self._checked_dtypes:
                check_buffer(argument, description, value)
                self._checked_dtypes.add(key)
        arrays = [
            each
            for each in self._buffers
            if not isinstance(arguments[each.argument_index], DeviceBuffer)
        ]
        owners = _find_owners(arrays, arguments) if arrays else {}
        if grids:
            with get_device().lock:
                self._run(grids, uniform_data, arguments, owners)

    def _get_grids(self, thread_count: int | Sequence[int]) -> list[_Grid]:
        """Return the dispatches for `thread_count`. A device limits the groups of each."""
        last_count, grids = self._last_grids
        if type(thread_count) is int and thread_count == last_count:
            return grids
        counts = expand_dimensions(thread_count, "thread_count")
        if min(counts) < 0 or max(counts) > MAX_THREAD_COUNT:
            raise ValueError(
                f"thread_count is {thread_count}: expected 0 to {MAX_THREAD_COUNT} per dimension"
            )
        pairs = list(zip(counts, self._workgroup_size, strict=True))
        if self._has_barrier and any(count % size for count, size in pairs):
            raise ValueError(
                f"thread_count is {counts}: the kernel '{self._name}' has a barrier, so expected "
                f"a multiple of its workgroup size {self._workgroup_size}"
            )
        totals = [-(-count // size) for count, size in pairs]
        limit = self._device.limits.maxComputeWorkgroupsPerDimension
        grids = [
            _Grid(
                _GRID.pack(*counts, *firsts),
                [min(limit, total - first) for total, first in zip(totals, firsts, strict=True)],
            )
            for firsts in product(*[range(0, total, limit) for total in totals])
        ]
        self._last_grids = thread_count, grids
        return grids

    def _run(
        self,
        grids: list[_Grid],
        uniform_data: bytes,
        arguments: Sequence[Any],
        owners: dict[int, int],
    ) -> None:
        device, pipeline = self._device, self._pipeline
        handles: dict[int, Handle] = {}
        downloads: dict[int, Download] = {}
        for binding, (index, argument, description) in enumerate(self._buffers):
            value, owner = arguments[index], owners.get(index)
            if owner is None:
                handles[index] = value.handle
                continue
            data = view_bytes(value)
            if owner == index:
                handles[index] = pipeline.get_temporary_buffer(binding, len(data), description)
                device.upload(handles[index], data)
            handles[index] = handles[owner]
            if argument.is_written:
                downloads[index] = Download(handles[index], data)
        bound, pending = [*handles.values()], [*downloads.values()]
        if self._trap_binding is not None:
            bound.append(pipeline.get_temporary_buffer(self._trap_binding, 4, "the trap flag"))
            pending.append(Download(bound[-1], np.zeros(4, np.uint8)))
            device.upload(*pending[-1])
        bind_group = pipeline.get_bind_group(bound)
        for grid in grids:
            pipeline.set_uniform_data(uniform_data + grid.data)
            device.dispatch(pipeline.handle, bind_group, grid.group_counts)
        if pending:
            device.submit(pending)
            # A status word is nearly always still zero, so the next launch need not upload it.
            for buffer, data in pending:
                if len(data) <= _MAX_REMEMBERED_SIZE:
                    buffer.known_data = data.tobytes()
        else:
            device.submit_or_defer()
        if owners:
            pipeline.release_large_buffers()
        for index, download in downloads.items():
            array = arguments[index]
            if not array.flags.c_contiguous:
                array[...] = download.destination.view(array.dtype).reshape(array.shape)
        if self._trap_binding is not None and pending[-1].destination[0]:
            raise TrapError(
                f"a thread of the kernel '{self._name}' trapped: it called abort, failed an "
                "assertion or panicked"
            )


def _find_owners(buffers: list[_Buffer], arguments: Sequence[Any]) -> dict[int, int]:
    """Map the index of each array in `buffers` to the first one with the same elements.

    Those share a device buffer. Raises `ValueError` if the kernel writes an array that is
    read-only, or that overlaps another only in part.
    """
    owners: dict[int, int] = {}
    for count, (index, argument, description) in enumerate(buffers):
        array = arguments[index]
        if argument.is_written and not array.flags.writeable:
            raise ValueError(f"{description} is a read-only array, and the kernel writes it")
        owners[index] = index
        for other in buffers[:count]:
            other_array = arguments[other.argument_index]
            if not np.may_share_memory(array, other_array):
                continue
            if _has_same_elements(array, other_array):
                owners[index] = owners[other.argument_index]
            elif (argument.is_written or other.argument.is_written) and np.shares_memory(
                array, other_array
            ):
                raise ValueError(
                    f"{description} overlaps {other.description} in part, and the kernel writes "
                    "one of them: pass a copy, or one array and an offset"
                )
    return owners


def _has_same_elements(first: NDArray[Any], second: NDArray[Any]) -> bool:
    """Return whether both arrays have the same bytes at the same addresses, in C order."""
    if first.ctypes.data != second.ctypes.data or first.nbytes != second.nbytes:
        return False
    is_contiguous = first.flags.c_contiguous and second.flags.c_contiguous
    return is_contiguous or (first.shape, first.strides) == (second.shape, second.strides)
