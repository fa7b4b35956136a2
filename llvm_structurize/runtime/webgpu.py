"""The part of the C API in `webgpu.h` and `wgpu.h` that a compute launch needs, through ctypes.

The library is wgpu-native, from the wheel of `wgpu`. That package's own Python API takes over a
second to start, because cffi parses the header again for each type that it meets.
"""

from __future__ import annotations

import ctypes
from ctypes import CFUNCTYPE, POINTER, c_size_t, c_uint32, c_uint64, c_void_p
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

MAJOR_VERSION = 29
"""Of wgpu-native. The layouts below are those of its headers."""

SUCCESS = 1
CALLBACK_IN_POLL = 2
HIGH_PERFORMANCE, CORE_FEATURE_LEVEL = 2, 2
PRIMARY_BACKENDS = 0b1101
"""Vulkan, Metal and Direct3D 12."""
SPIRV_SOURCE, INSTANCE_EXTRAS = 0x1, 0x30004
MAP_READ, COPY_SOURCE, COPY_DESTINATION, UNIFORM, STORAGE = 0x1, 0x4, 0x8, 0x40, 0x80
UNIFORM_BINDING, STORAGE_BINDING = 2, 3
COMPUTE_STAGE = 0x4
BOUNDS_CHECKS = 0x1

FEATURES = {
    "shaderFloat16": 0xB,
    "storageBuffer16BitAccess": 0xB,
    "shaderFloat64": 0x3001D,
    "shaderInt16": 0x3001E,
    "shaderInt64": 0x30026,
    "shaderBufferFloat32AtomicAdd": 0x30027,
    "shaderBufferInt64Atomics": 0x3002D,
}
"""wgpu's feature for each Vulkan feature that it can enable."""


def _define_struct(**fields: Any) -> Any:
    return type("Struct", (ctypes.Structure,), {"_fields_": [*fields.items()]})


StringView = _define_struct(data=c_void_p, length=c_size_t)
NULL_STRING = StringView(None, -1)
Chain = _define_struct(next=c_void_p, type=c_uint32)
_LABELED = {"next": c_void_p, "label": StringView}

RequestCallback = CFUNCTYPE(None, c_uint32, c_void_p, StringView, c_void_p, c_void_p)
MapCallback = CFUNCTYPE(None, c_uint32, StringView, c_void_p, c_void_p)
ErrorCallback = CFUNCTYPE(None, c_void_p, c_uint32, StringView, c_void_p, c_void_p)
CallbackInfo = _define_struct(
    next=c_void_p, mode=c_uint32, callback=c_void_p, first_data=c_void_p, second_data=c_void_p
)
ErrorCallbackInfo = _define_struct(next=c_void_p, callback=c_void_p, data=c_void_p * 2)

InstanceDescriptor = _define_struct(next=c_void_p, unused=c_void_p * 3)
InstanceExtras = _define_struct(
    chain=Chain, backends=c_uint64, flags=c_uint64, unused=c_uint64 * 10
)
AdapterOptions = _define_struct(
    next=c_void_p, feature_level=c_uint32, power_preference=c_uint32, unused=c_uint64 * 2
)
AdapterInfo = _define_struct(
    next=c_void_p,
    **dict.fromkeys(["vendor", "architecture", "device", "description"], StringView),
    unused=c_uint32 * 6,
)
Limits = _define_struct(
    next=c_void_p,
    texture_and_group_limits=c_uint32 * 11,
    maxStorageBuffersPerShaderStage=c_uint32,
    other_stage_limits=c_uint32 * 2,
    maxUniformBufferBindingSize=c_uint64,
    maxStorageBufferBindingSize=c_uint64,
    alignment_limits=c_uint32 * 3,
    maxBufferSize=c_uint64,
    rendering_limits=c_uint32 * 5,
    maxComputeWorkgroupStorageSize=c_uint32,
    maxComputeInvocationsPerWorkgroup=c_uint32,
    **{f"maxComputeWorkgroupSize{axis}": c_uint32 for axis in "XYZ"},
    maxComputeWorkgroupsPerDimension=c_uint32,
    maxImmediateSize=c_uint32,
)
DeviceDescriptor = _define_struct(
    **_LABELED,
    feature_count=c_size_t,
    features=POINTER(c_uint32),
    limits=POINTER(Limits),
    queue=_define_struct(**_LABELED),
    on_loss=CallbackInfo,
    on_error=ErrorCallbackInfo,
)
BufferDescriptor = _define_struct(**_LABELED, usage=c_uint64, size=c_uint64, is_mapped=c_uint32)
LayoutEntry = _define_struct(
    next=c_void_p,
    binding=c_uint32,
    visibility=c_uint64,
    array_size=c_uint32,
    buffer_next=c_void_p,
    buffer_type=c_uint32,
    unused=c_uint64 * 9,
)
BindGroupLayoutDescriptor = _define_struct(**_LABELED, count=c_size_t, entries=POINTER(LayoutEntry))
PipelineLayoutDescriptor = _define_struct(
    **_LABELED, count=c_size_t, layouts=POINTER(c_void_p), immediate_size=c_uint32
)
SpirvSource = _define_struct(chain=Chain, word_count=c_uint32, code=ctypes.c_char_p)
ShaderModuleDescriptor = _define_struct(**_LABELED)
PipelineDescriptor = _define_struct(
    **_LABELED,
    layout=c_void_p,
    stage_next=c_void_p,
    module=c_void_p,
    entry_point=StringView,
    unused=c_void_p * 2,
)
BindGroupEntry = _define_struct(
    next=c_void_p,
    binding=c_uint32,
    buffer=c_void_p,
    offset=c_uint64,
    size=c_uint64,
    unused=c_void_p * 2,
)
BindGroupDescriptor = _define_struct(
    **_LABELED, layout=c_void_p, count=c_size_t, entries=POINTER(BindGroupEntry)
)

_TYPES = {"v": None, "p": c_void_p, "w": c_uint32, "q": c_uint64, "c": CallbackInfo}
"""A pointer or a handle, a 32-bit word, and a 64-bit integer or size."""
_SIGNATURES = {
    "CreateInstance": "pp",
    "InstanceRequestAdapter": "qppc",
    "AdapterGetInfo": "wpp",
    "AdapterGetLimits": "wpp",
    "AdapterHasFeature": "wpw",
    "AdapterRequestDevice": "qppc",
    "DeviceGetQueue": "pp",
    "DevicePoll": "wpwp",
    "DeviceCreateShaderModuleTrusted": "pppq",
    **{
        f"DeviceCreate{kind}": "ppp"
        for kind in ("Buffer", "BindGroupLayout", "PipelineLayout", "ComputePipeline", "BindGroup")
    },
    "DeviceCreateCommandEncoder": "ppp",
    "CommandEncoderBeginComputePass": "ppp",
    "CommandEncoderCopyBufferToBuffer": "vppqpqq",
    "CommandEncoderFinish": "ppp",
    "ComputePassEncoderSetPipeline": "vpp",
    "ComputePassEncoderSetBindGroup": "vpwpqp",
    "ComputePassEncoderDispatchWorkgroups": "vpwww",
    "ComputePassEncoderEnd": "vp",
    "QueueWriteBuffer": "vppqpq",
    "QueueSubmit": "vpqp",
    "BufferMapAsync": "qpqqqc",
    "BufferGetConstMappedRange": "ppqq",
    "BufferUnmap": "vp",
    "BufferDestroy": "vp",
    **{
        f"{kind}Release": "vp"
        for kind in (
            *("Buffer", "BindGroupLayout", "PipelineLayout", "ComputePipeline", "BindGroup"),
            *("ShaderModule", "CommandEncoder", "ComputePassEncoder", "CommandBuffer"),
        )
    },
}
"""A letter of `_TYPES` for the result and for each parameter."""


@cache
def load_library() -> Any:
    """Return wgpu-native, with the functions of `_SIGNATURES` declared. Raises `ImportError`."""
    remedy = "pip install 'llvm-structurize[runtime]'"
    package = find_spec("wgpu")
    if package is None or package.origin is None:
        raise ModuleNotFoundError(f"wgpu is not installed: {remedy}", name="wgpu")
    paths = sorted(Path(package.origin).parent.glob("resources/*wgpu_native-release.*"))
    if not paths:
        raise ImportError(f"the package wgpu has no native library for this platform: {remedy}")
    library = ctypes.CDLL(str(paths[0]))
    version = library.wgpuGetVersion() >> 24
    if version != MAJOR_VERSION:
        raise ImportError(f"wgpu has wgpu-native {version}: expected {MAJOR_VERSION}, so {remedy}")
    for name, signature in _SIGNATURES.items():
        function = getattr(library, f"wgpu{name}")
        function.restype, *function.argtypes = [_TYPES[letter] for letter in signature]
    return library


def read_string(view: Any) -> str:
    """Return the text of the `StringView` `view`."""
    return ctypes.string_at(view.data, view.length).decode(errors="replace") if view.data else ""


def get_address(function: Any) -> int | None:
    """Return the address of the ctypes callback `function`, which the caller must keep alive."""
    return ctypes.cast(function, c_void_p).value
