"""The process's one wgpu device: its objects, its transfers and its submissions."""

from __future__ import annotations

import atexit
import os
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from ctypes import addressof, byref, c_uint32, c_void_p, memmove, pointer
from math import inf, prod
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import webgpu

Bytes = NDArray[np.uint8]

BUFFER_ALIGNMENT = 32
"""The size of the widest element, a vector of four doubles. A binding must hold at least one."""
MAX_CACHED_SIZE = 1 << 24
"""The bytes of the largest temporary buffer that is kept for reuse."""

_MAX_PENDING_GROUP_COUNT, _MIN_GROUP_COUNT = 1024, 32
"""A batch is submitted at this many workgroups, where a dispatch counts at least the second."""
_MAX_BURST_INTERVAL = 0.001
"""In seconds."""
_MAX_OFFSET = 2**31
"""A kernel's byte offsets are signed 32-bit integers."""


class DeviceError(RuntimeError):
    """There is no device, the device cannot run a kernel, or wgpu reports an error."""


class Handle:
    """A reference to the wgpu object of `kind` at `address`. A buffer has `size` bytes."""

    def __init__(self, kind: str, address: int, size: int = 0) -> None:
        self.address = address
        self.size = size
        self.known_data: bytes | None = None
        """The start of a small buffer as last read, until a command may change it."""
        self._release = getattr(webgpu.load_library(), f"wgpu{kind}Release")
        self._process_id = os.getpid()

    def __del__(self, get_process_id: Any = os.getpid) -> None:
        if get_process_id() == self._process_id:  # A fork has none of the driver's threads.
            self._release(self.address)


class Download(NamedTuple):
    buffer: Handle
    destination: Bytes


def get_padded_size(size: int) -> int:
    """Return the size of the buffer that holds `size` bytes."""
    return max(size + -size % BUFFER_ALIGNMENT, BUFFER_ALIGNMENT)


class Device:
    """The device of the most powerful adapter. The caller of any method must hold `lock`."""

    def __init__(self) -> None:
        self._api = api = webgpu.load_library()
        self.lock = threading.RLock()
        self.process_id = os.getpid()
        self._errors: list[str] = []
        self._map_statuses: list[int] = []
        self._on_error = webgpu.ErrorCallback(
            lambda _device, _kind, message, *_: self._errors.append(webgpu.read_string(message))
        )
        self._on_map = webgpu.MapCallback(lambda status, *_: self._map_statuses.append(status))
        self._map_info = webgpu.CallbackInfo(
            mode=webgpu.CALLBACK_IN_POLL, callback=webgpu.get_address(self._on_map)
        )
        adapter, info = self._request_adapter(), webgpu.AdapterInfo()
        api.wgpuAdapterGetInfo(adapter, byref(info))
        self.name = webgpu.read_string(info.device)
        self.limits = webgpu.Limits()
        api.wgpuAdapterGetLimits(adapter, byref(self.limits))
        self.features = frozenset(
            name
            for name, each in webgpu.FEATURES.items()
            if api.wgpuAdapterHasFeature(adapter, each)
        )
        """Its optional features, by Vulkan's names."""
        self._device = self._request_device(adapter)
        self._queue = api.wgpuDeviceGetQueue(self._device)
        self._staging_buffer: Handle | None = None
        self._dead_buffers: list[Handle] = []
        self._encoder: int | None = None
        """The commands that are not yet submitted."""
        self._compute_pass: int | None = None
        self._pending_group_count = 0
        self._last_launch_time = -inf

    def _request_adapter(self) -> int:
        extras = webgpu.InstanceExtras((None, webgpu.INSTANCE_EXTRAS), webgpu.PRIMARY_BACKENDS)
        instance = self._api.wgpuCreateInstance(byref(webgpu.InstanceDescriptor(addressof(extras))))
        options = webgpu.AdapterOptions(None, webgpu.CORE_FEATURE_LEVEL, webgpu.HIGH_PERFORMANCE)
        return _request_object(
            self._api.wgpuInstanceRequestAdapter,
            instance,
            options,
            "wgpu finds no device: install your GPU's Vulkan driver, or lavapipe to run on the CPU "
            "(the package mesa-vulkan-drivers)",
        )

    def _request_device(self, adapter: int) -> int:
        features = {webgpu.FEATURES[name] for name in self.features}
        on_error = webgpu.get_address(self._on_error)
        descriptor = webgpu.DeviceDescriptor(
            feature_count=len(features),
            features=(c_uint32 * len(features))(*features),
            limits=pointer(self.limits),
            on_loss=webgpu.CallbackInfo(mode=webgpu.CALLBACK_IN_POLL, callback=on_error),
            on_error=webgpu.ErrorCallbackInfo(callback=on_error),
        )
        request = self._api.wgpuAdapterRequestDevice
        return _request_object(request, adapter, descriptor, f"cannot open '{self.name}'")

    def _check_errors(self, action: str) -> None:
        if self._errors:
            message, self._errors = "\n".join(self._errors).strip(), []
            raise DeviceError(f"cannot {action} on '{self.name}': {message}")

    def _create(self, kind: str, descriptor: Any, action: str, size: int = 0) -> Handle:
        create = getattr(self._api, f"wgpuDeviceCreate{kind}")
        handle = Handle(kind, create(self._device, byref(descriptor)), size)
        self._check_errors(action)
        return handle

    def create_buffer(self, size: int, usage: int) -> Handle:
        """Return a zeroed buffer for `size` bytes, which is also a copy's destination."""
        descriptor = webgpu.BufferDescriptor(
            usage=usage | webgpu.COPY_DESTINATION, size=get_padded_size(size)
        )
        return self._create("Buffer", descriptor, f"allocate {size} bytes", descriptor.size)

    def create_storage_buffer(self, size: int, description: str) -> Handle:
        """Return a zeroed buffer of `size` bytes for `description`, which a kernel can bind."""
        limit = min(self.limits.maxStorageBufferBindingSize, _MAX_OFFSET)
        if get_padded_size(size) > limit:
            raise DeviceError(
                f"{description} has {size} bytes, and a buffer of '{self.name}' at most {limit}"
            )
        return self.create_buffer(size, webgpu.STORAGE | webgpu.COPY_SOURCE)

    def create_pipeline(
        self, name: str, code: bytes, binding_types: Mapping[int, int]
    ) -> tuple[Handle, Handle]:
        """Return the pipeline of the SPIR-V module `code`, and the layout of its bind group.

        wgpu keeps each access within its buffer. It would also count the iterations of each loop,
        which is turned off.
        """
        action = f"load the kernel '{name}'"
        entries = (webgpu.LayoutEntry * len(binding_types))()
        for entry, (binding, binding_type) in zip(entries, binding_types.items(), strict=True):
            entry.binding, entry.buffer_type = binding, binding_type
            entry.visibility = webgpu.COMPUTE_STAGE
        descriptor = webgpu.BindGroupLayoutDescriptor(count=len(entries), entries=entries)
        group_layout = self._create("BindGroupLayout", descriptor, action)
        layouts = pointer(c_void_p(group_layout.address))
        descriptor = webgpu.PipelineLayoutDescriptor(count=1, layouts=layouts)
        layout = self._create("PipelineLayout", descriptor, action)
        source = webgpu.SpirvSource((None, webgpu.SPIRV_SOURCE), len(code) // 4, code)
        address = self._api.wgpuDeviceCreateShaderModuleTrusted(
            self._device,
            byref(webgpu.ShaderModuleDescriptor(addressof(source))),
            webgpu.BOUNDS_CHECKS,
        )
        module = Handle("ShaderModule", address)
        self._check_errors(action)
        descriptor = webgpu.PipelineDescriptor(
            layout=layout.address, module=module.address, entry_point=webgpu.NULL_STRING
        )
        return self._create("ComputePipeline", descriptor, action), group_layout

    def create_bind_group(self, layout: Handle, buffers: Mapping[int, Handle]) -> Handle:
        """Return the bind group that has each of `buffers` at its binding."""
        entries = (webgpu.BindGroupEntry * len(buffers))()
        for entry, (binding, buffer) in zip(entries, buffers.items(), strict=True):
            entry.binding, entry.buffer, entry.size = binding, buffer.address, buffer.size
        descriptor = webgpu.BindGroupDescriptor(
            layout=layout.address, count=len(entries), entries=entries
        )
        return self._create("BindGroup", descriptor, "bind the buffers")

    def destroy_buffer(self, buffer: Handle) -> None:
        """Free the memory of `buffer` after the work that uses it, even if a bind group has it.

        A finalizer may call this at any time, without `lock`.
        """
        self._dead_buffers.append(buffer)
        if os.getpid() == self.process_id and self.lock.acquire(blocking=False):
            if not self._encoder:
                self._destroy_dead_buffers()
            self.lock.release()

    def _destroy_dead_buffers(self) -> None:
        while self._dead_buffers:
            buffer = self._dead_buffers.pop()  # The variable keeps it from being released first.
            self._api.wgpuBufferDestroy(buffer.address)

    def upload(self, buffer: Handle, data: Bytes | bytes) -> None:
        """Write `data` to the start of `buffer`, after all earlier dispatches."""
        known_data, buffer.known_data = buffer.known_data, None
        if known_data is not None and len(data) == len(known_data) and bytes(data) == known_data:
            return
        if self._encoder:
            self.submit()  # wgpu performs a write before the next submission.
        if len(data) % 4:
            data = bytes(data) + bytes(-len(data) % 4)
        if len(data):
            source = data if isinstance(data, bytes) else data.ctypes.data
            self._api.wgpuQueueWriteBuffer(self._queue, buffer.address, 0, source, len(data))
            self._check_errors("write a buffer")

    def dispatch(self, pipeline: Handle, bind_group: Handle, group_counts: Sequence[int]) -> None:
        """Record a dispatch, which starts at the next submission."""
        api = self._api
        if not self._encoder:
            self._encoder = api.wgpuDeviceCreateCommandEncoder(self._device, None)
            self._compute_pass = api.wgpuCommandEncoderBeginComputePass(self._encoder, None)
        api.wgpuComputePassEncoderSetPipeline(self._compute_pass, pipeline.address)
        api.wgpuComputePassEncoderSetBindGroup(self._compute_pass, 0, bind_group.address, 0, None)
        api.wgpuComputePassEncoderDispatchWorkgroups(self._compute_pass, *group_counts)
        self._pending_group_count += max(prod(group_counts), _MIN_GROUP_COUNT)

    def submit_or_defer(self) -> None:
        """Submit the recorded dispatches, unless they are small and closely follow a launch.

        A submission costs more than a small dispatch, so a burst of those is submitted in batches.
        """
        is_burst = perf_counter() - self._last_launch_time < _MAX_BURST_INTERVAL
        if not (is_burst and self._pending_group_count < _MAX_PENDING_GROUP_COUNT):
            self.submit()
        self._last_launch_time = perf_counter()

    def submit(self, downloads: Sequence[Download] = ()) -> None:
        """Start the recorded work. With `downloads`, wait for it and copy them."""
        api = self._api
        staging_buffer = self._take_staging_buffer(downloads) if downloads else None
        encoder = self._encoder or api.wgpuDeviceCreateCommandEncoder(self._device, None)
        compute_pass, self._compute_pass, self._pending_group_count = self._compute_pass, None, 0
        try:
            if compute_pass:
                api.wgpuComputePassEncoderEnd(compute_pass)
                api.wgpuComputePassEncoderRelease(compute_pass)
            end = 0
            for buffer, _ in downloads:
                assert staging_buffer
                api.wgpuCommandEncoderCopyBufferToBuffer(
                    encoder, buffer.address, 0, staging_buffer.address, end, buffer.size
                )
                end += buffer.size
            commands = c_void_p(api.wgpuCommandEncoderFinish(encoder, None))
            if not self._errors:  # wgpu aborts the process if invalid commands are submitted.
                api.wgpuQueueSubmit(self._queue, 1, byref(commands))
            api.wgpuCommandBufferRelease(commands)
        finally:
            self._encoder = None
            api.wgpuCommandEncoderRelease(encoder)
        self._destroy_dead_buffers()
        self._check_errors("launch")
        if staging_buffer:
            self._read_staging_buffer(staging_buffer, end, downloads)

    def wait_until_idle(self) -> None:
        if os.getpid() == self.process_id:
            if self._encoder:
                self.submit()
            self._api.wgpuDevicePoll(self._device, True, None)

    def _take_staging_buffer(self, downloads: Sequence[Download]) -> Handle:
        """Remove the cached buffer, so that one whose read is interrupted is never used again."""
        size = sum([each.buffer.size for each in downloads])
        buffer, self._staging_buffer = self._staging_buffer, None
        is_large_enough = buffer is not None and buffer.size >= size
        return buffer if buffer and is_large_enough else self.create_buffer(size, webgpu.MAP_READ)

    def _read_staging_buffer(
        self, buffer: Handle, size: int, downloads: Sequence[Download]
    ) -> None:
        api = self._api
        self._map_statuses.clear()
        api.wgpuBufferMapAsync(buffer.address, webgpu.MAP_READ, 0, size, self._map_info)
        api.wgpuDevicePoll(self._device, True, None)
        if self._map_statuses != [webgpu.SUCCESS]:
            self._errors.append(f"the mapping ended with the status {self._map_statuses}")
        self._check_errors("read a buffer")
        source = api.wgpuBufferGetConstMappedRange(buffer.address, 0, size)
        for each in downloads:
            memmove(each.destination.ctypes.data, source, len(each.destination))
            source += each.buffer.size
        api.wgpuBufferUnmap(buffer.address)
        self._staging_buffer = buffer if buffer.size <= MAX_CACHED_SIZE else None


def _request_object(request: Any, parent: int, options: Any, failure: str) -> int:
    """Return the result of `request`, whose callback wgpu calls at once."""
    results: list[tuple[int, str]] = []
    callback = webgpu.RequestCallback(
        lambda _status, address, message, *_: results.append((address, webgpu.read_string(message)))
    )
    info = webgpu.CallbackInfo(mode=webgpu.CALLBACK_IN_POLL, callback=webgpu.get_address(callback))
    request(parent, byref(options), info)
    address, message = results[0]
    if not address:
        raise DeviceError(f"{failure}\n{message.strip()}")
    return address


_device: Device | None = None
_device_lock = threading.Lock()


def get_device() -> Device:
    """Return the device, which the first call opens. Raises `DeviceError`."""
    global _device
    if _device is None:
        with _device_lock:
            if _device is None:
                _device = Device()
                atexit.register(_device.wait_until_idle)  # The driver must not be unloaded busy.
    if _device.process_id != os.getpid():
        raise DeviceError(
            "the device was opened before this process was forked: use multiprocessing's start "
            "method 'spawn'"
        )
    return _device


def open_device_in_background() -> None:
    """Start to open the device. If that fails, the next `get_device` reports it."""

    def open_device() -> None:
        with suppress(DeviceError, ImportError):
            get_device()

    if _device is None:
        threading.Thread(target=open_device).start()


def get_device_name() -> str:
    """Return the name of the device that kernels run on. Raises `DeviceError`."""
    return get_device().name


def synchronize() -> None:
    """Wait until all launched kernels have finished."""
    device = get_device()
    with device.lock:
        device.wait_until_idle()
