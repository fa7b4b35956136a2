"""A kernel's wgpu objects, which all of its launches share."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

from ..targets.kernel.interface import GRID_SIZE, VULKAN, Kernel
from ..targets.spirv.fixups.encoding import Instruction, get_binary_bound, read_binary, write_binary
from ..targets.spirv.fixups.grammar import DECORATIONS
from ..targets.spirv.fixups.module import SpirvModule
from ..targets.spirv.reflection import get_workgroup_memory_size, uses_compare_exchange_result
from . import webgpu
from .device import MAX_CACHED_SIZE, Device, DeviceError, Handle, get_padded_size

_SPIRV_MAGIC = b"\x03\x02\x23\x07"
_MAX_BIND_GROUPS = 16
_FEATURE_CAUSES = {
    "shaderFloat64": "64-bit floats, such as C's double and Python's float",
    "shaderInt64": "64-bit integer division or conversion, or the bits of a double",
    "shaderFloat16": "16-bit floats",
}


def check_launchable(kernel: Kernel) -> None:
    """Raise `TypeError` or `ValueError` unless `kernel` is a SPIR-V binary."""
    if not isinstance(kernel, Kernel):
        raise TypeError(f"expected a Kernel from build_kernel, not {type(kernel).__name__}")
    if kernel.target != VULKAN:
        raise ValueError(
            f"the kernel '{kernel.entry_point}' is for {kernel.target}: load its binary with HIP "
            f"or HSA, or build it with target='{VULKAN}'"
        )
    if not kernel.binary.startswith(_SPIRV_MAGIC):
        raise ValueError(f"the kernel '{kernel.entry_point}' is assembly: expected filetype='obj'")


class Pipeline:
    """The compute pipeline of `kernel` on `device`. Raises `DeviceError`."""

    def __init__(self, device: Device, kernel: Kernel) -> None:
        assert kernel.uniform_binding is not None and kernel.grid_offset is not None
        self._device = device
        self._uniform_binding = kernel.uniform_binding
        self._storage_bindings = [*range(kernel.uniform_binding)]
        if kernel.trap_binding is not None:
            self._storage_bindings.append(kernel.trap_binding)
        module = SpirvModule(read_binary(kernel.binary), get_binary_bound(kernel.binary))
        _check_support(device, kernel, module, len(self._storage_bindings))
        code = write_binary(_remove_no_contraction(module), kernel.binary, module.bound)
        types = dict.fromkeys(self._storage_bindings, webgpu.STORAGE_BINDING)
        types[kernel.uniform_binding] = webgpu.UNIFORM_BINDING
        self.handle, self._layout = device.create_pipeline(kernel.entry_point, code, types)
        self._uniform_buffer = device.create_buffer(kernel.grid_offset + GRID_SIZE, webgpu.UNIFORM)
        self._uniform_data = b""
        self._temporary_buffers: dict[int, Handle] = {}
        self._bind_groups: dict[tuple[Handle, ...], Handle] = {}

    def set_uniform_data(self, data: bytes) -> None:
        """Make `data` the contents of the uniform block in the next dispatch."""
        if data != self._uniform_data:
            self._device.upload(self._uniform_buffer, data)
            self._uniform_data = data

    def get_temporary_buffer(self, binding: int, size: int, description: str) -> Handle:
        """Return a buffer of `size` bytes for `binding`, which the next launch may reuse."""
        buffer = self._temporary_buffers.get(binding)
        if buffer is None or buffer.size != get_padded_size(size):
            buffer = self._device.create_storage_buffer(size, description)
            self._temporary_buffers[binding] = buffer
            self._bind_groups.clear()
        return buffer

    def release_large_buffers(self) -> None:
        """Forget the temporary buffers of over `MAX_CACHED_SIZE` bytes."""
        for binding, buffer in list(self._temporary_buffers.items()):
            if buffer.size > MAX_CACHED_SIZE:
                del self._temporary_buffers[binding]
                self._bind_groups.clear()

    def get_bind_group(self, storage_buffers: Sequence[Handle]) -> Handle:
        """Return the bind group of `storage_buffers`, which are in the order of their bindings."""
        key = tuple(storage_buffers)
        bind_group = self._bind_groups.get(key)
        if bind_group is None:
            buffers = dict(zip(self._storage_bindings, storage_buffers, strict=True))
            buffers[self._uniform_binding] = self._uniform_buffer
            if len(self._bind_groups) == _MAX_BIND_GROUPS:
                self._bind_groups.clear()
            bind_group = self._device.create_bind_group(self._layout, buffers)
            self._bind_groups[key] = bind_group
        return bind_group


def _remove_no_contraction(module: SpirvModule) -> list[Instruction]:
    """Return the instructions without a decoration that wgpu drops, with a warning for each."""
    return [
        each
        for each in module.instructions
        if not (each.name == "OpDecorate" and each.operands[1] == DECORATIONS["NoContraction"])
    ]


def _check_support(device: Device, kernel: Kernel, module: SpirvModule, buffer_count: int) -> None:
    """Raise `DeviceError` unless `device` can run `kernel`, which binds `buffer_count` buffers."""
    subject = f"the kernel '{kernel.entry_point}'"
    for feature in sorted(kernel.features):
        if feature not in device.features:
            cause = f" for {_FEATURE_CAUSES[feature]}" if feature in _FEATURE_CAUSES else ""
            raise DeviceError(f"{subject} needs {feature}{cause}, which '{device.name}' lacks")
    demands = {
        "maxStorageBuffersPerShaderStage": buffer_count,
        "maxComputeWorkgroupStorageSize": get_workgroup_memory_size(module),
        "maxComputeInvocationsPerWorkgroup": prod(kernel.workgroup_size),
        **{
            f"maxComputeWorkgroupSize{axis}": size
            for axis, size in zip("XYZ", kernel.workgroup_size, strict=True)
        },
    }
    for name, demand in demands.items():
        if demand > (limit := getattr(device.limits, name)):
            raise DeviceError(
                f"{subject} needs a {name} of {demand}, and '{device.name}' has {limit}"
            )
    if uses_compare_exchange_result(module):  # wgpu may abort the process.
        raise DeviceError(
            f"{subject} uses the result of a compare-exchange, which wgpu cannot load: use an "
            "atomic add, minimum, maximum, exchange or bitwise operation on 32 bits in its place"
        )
