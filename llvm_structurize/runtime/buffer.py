"""Arrays that stay in device memory between launches."""

from __future__ import annotations

import weakref
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .device import Bytes, Download, get_device


def check_dtype(dtype: np.dtype[Any], description: str) -> None:
    """Raise `TypeError` unless a kernel can read elements of `dtype` as they are in memory."""
    if dtype.hasobject or not dtype.isnative:
        problem = "holds Python objects" if dtype.hasobject else "is not in native byte order"
        raise TypeError(f"{description} has the dtype {dtype}, which {problem}")


def view_bytes(array: NDArray[Any]) -> Bytes:
    """Return the bytes of `array` in C order: a view if it is C-contiguous, and else a copy."""
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


class DeviceBuffer:
    """A copy of `array`, in C order, in device memory."""

    def __init__(self, array: ArrayLike) -> None:
        array = np.asarray(array)
        check_dtype(array.dtype, "the array")
        self._shape: tuple[int, ...] = array.shape
        self._dtype: np.dtype[Any] = array.dtype
        device = get_device()
        with device.lock:
            self.handle = device.create_storage_buffer(array.nbytes, "the array")
        # A cached bind group may still refer to the buffer, and must not keep its memory.
        weakref.finalize(self, device.destroy_buffer, self.handle).atexit = False
        self.write(array)

    def __repr__(self) -> str:
        return f"DeviceBuffer(shape={self.shape}, dtype={self.dtype})"

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._dtype

    def read(self) -> NDArray[Any]:
        """Return a new array with the contents after all launched kernels."""
        array, device = np.empty(self.shape, self.dtype), get_device()
        with device.lock:
            device.submit([Download(self.handle, view_bytes(array))])
        return array

    def write(self, array: ArrayLike) -> None:
        """Replace the contents by `array`, which must have the same shape and dtype."""
        array, device = np.asarray(array), get_device()
        if (array.shape, array.dtype) != (self.shape, self.dtype):
            raise ValueError(
                f"the array has shape {array.shape} and dtype {array.dtype}: expected "
                f"{self.shape} and {self.dtype}"
            )
        with device.lock:
            device.upload(self.handle, view_bytes(array))
            device.submit()  # wgpu aborts if a buffer with a pending write is destroyed.
