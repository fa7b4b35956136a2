"""The ctypes declarations agree with the headers in wgpu's wheel."""

import ctypes
import subprocess
from importlib.util import find_spec
from pathlib import Path

from harness.drivers.tools import report_missing, require_tool
from llvm_structurize.runtime import webgpu

STRUCTS = {
    "InstanceDescriptor": ("InstanceDescriptor", {}),
    "InstanceExtras": ("InstanceExtras", {"backends": "backends"}),
    "AdapterOptions": ("RequestAdapterOptions", {"power_preference": "powerPreference"}),
    "AdapterInfo": ("AdapterInfo", {"device": "device"}),
    "Limits": ("Limits", {n: n for n, _ in webgpu.Limits._fields_ if n.startswith("max")}),
    "CallbackInfo": ("BufferMapCallbackInfo", {"callback": "callback"}),
    "DeviceDescriptor": ("DeviceDescriptor", {"on_error": "uncapturedErrorCallbackInfo"}),
    "BufferDescriptor": ("BufferDescriptor", {"size": "size"}),
    "LayoutEntry": ("BindGroupLayoutEntry", {"buffer_type": "buffer.type"}),
    "BindGroupLayoutDescriptor": ("BindGroupLayoutDescriptor", {"entries": "entries"}),
    "PipelineLayoutDescriptor": ("PipelineLayoutDescriptor", {"layouts": "bindGroupLayouts"}),
    "SpirvSource": ("ShaderSourceSPIRV", {"code": "code"}),
    "PipelineDescriptor": ("ComputePipelineDescriptor", {"entry_point": "compute.entryPoint"}),
    "BindGroupEntry": ("BindGroupEntry", {"size": "size"}),
    "BindGroupDescriptor": ("BindGroupDescriptor", {"entries": "entries"}),
}
"""For each of our structs, the header's name for it and for some of its fields."""
FEATURES = {
    "shaderFloat16": "FeatureName_ShaderF16",
    "shaderFloat64": "NativeFeature_ShaderF64",
    "shaderInt16": "NativeFeature_ShaderI16",
    "shaderInt64": "NativeFeature_ShaderInt64",
    "shaderBufferFloat32AtomicAdd": "NativeFeature_ShaderFloat32Atomic",
    "shaderBufferInt64Atomics": "NativeFeature_ShaderInt64AtomicAllOps",
}


def test_layouts_and_features_are_those_of_the_headers():
    headers = Path((find_spec("wgpu") or report_missing("wgpu")).origin).parent / "resources"
    conditions = [f"WGPU{name} == {webgpu.FEATURES[feature]}" for feature, name in FEATURES.items()]
    for name, (header_name, fields) in STRUCTS.items():
        struct = getattr(webgpu, name)
        conditions.append(f"sizeof(WGPU{header_name}) == {ctypes.sizeof(struct)}")
        conditions += [
            f"__builtin_offsetof(WGPU{header_name}, {theirs}) == {getattr(struct, ours).offset}"
            for ours, theirs in fields.items()
        ]
    source = '#include "wgpu.h"\n' + "".join(f"_Static_assert({each});\n" for each in conditions)
    command = [require_tool("clang-22"), "-xc", "-w", "-fsyntax-only", f"-I{headers}", "-"]
    assert subprocess.run(command, input=source, text=True).returncode == 0
