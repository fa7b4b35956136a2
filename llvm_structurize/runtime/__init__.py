"""Runs Vulkan kernels through wgpu, on NumPy arrays or on buffers that stay on the device."""

from importlib.util import find_spec

if find_spec("numpy") is None:
    raise ModuleNotFoundError(
        "NumPy is not installed: pip install 'llvm-structurize[runtime]'", name="numpy"
    )

from .buffer import DeviceBuffer
from .device import DeviceError, get_device_name, synchronize
from .launch import TrapError, launch_kernel

__all__ = [
    "DeviceBuffer",
    "DeviceError",
    "TrapError",
    "get_device_name",
    "launch_kernel",
    "synchronize",
]
