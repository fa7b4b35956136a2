"""The child process of `consumers`: reads jobs as JSON, and prints one line of JSON for each.

The line is the storage buffers after a run, null for a module that passed validation, or an error
message. The arguments are the consumer's name and the timeout for one job. An alarm with no handler
enforces the timeout, which works even while the thread is blocked in the driver.
"""

import ctypes
import functools
import json
import os
import signal
import struct
import sys
from typing import NamedTuple

WGPU_FEATURES = {
    *("subgroup", "subgroup-barrier", "shader-f16", "shader-f64", "shader-i16", "shader-int64"),
    *("shader-float32-atomic", "shader-int64-atomic-all-ops", "shader-int64-atomic-min-max"),
}


class Buffer(NamedTuple):
    binding: int
    kind: str  # WebGPU's name for the binding type.
    data: bytes


def open_lavapipe():
    from harness.drivers.vulkan_device import Dispatch, open_device

    device = open_device()

    def run(code, buffers, group_count):
        with Dispatch(device) as dispatch:
            return dispatch.run(code, buffers, group_count)

    return run


def open_wgpu(backend):
    import wgpu
    from wgpu.backends.wgpu_native.extras import set_instance_extras

    set_instance_extras(backends=[backend])
    adapters = wgpu.gpu.enumerate_adapters_sync()
    adapter = next(each for each in adapters if "llvmpipe" in each.info["device"])
    device = adapter.request_device_sync(required_features=sorted(WGPU_FEATURES & adapter.features))

    def upload_buffer(buffer):
        usage = "UNIFORM" if buffer.kind == "uniform" else "STORAGE|COPY_SRC"
        return device.create_buffer_with_data(data=buffer.data, usage=usage)

    def dispatch(code, buffers, group_count):
        # The layout is explicit, so wgpu rejects a module that disagrees with a binding's kind.
        group_layout = device.create_bind_group_layout(
            entries=[
                {"binding": each.binding, "visibility": "COMPUTE", "buffer": {"type": each.kind}}
                for each in buffers
            ]
        )
        pipeline = device.create_compute_pipeline(
            layout=device.create_pipeline_layout(bind_group_layouts=[group_layout]),
            compute={"module": device.create_shader_module(code=code), "entry_point": "main"},
        )
        handles = {buffer: upload_buffer(buffer) for buffer in buffers}
        bindings = device.create_bind_group(
            layout=group_layout,
            entries=[
                {"binding": buffer.binding, "resource": {"buffer": handle}}
                for buffer, handle in handles.items()
            ],
        )
        encoder = device.create_command_encoder()
        commands = encoder.begin_compute_pass()
        commands.set_pipeline(pipeline)
        commands.set_bind_group(0, bindings)
        commands.dispatch_workgroups(group_count)
        commands.end()
        device.queue.submit([encoder.finish()])
        outputs = [handles[buffer] for buffer in buffers if buffer.kind == "storage"]
        return [word for each in outputs for word in device.queue.read_buffer(each).cast("i")]

    def run(code, buffers, group_count):
        try:
            return dispatch(code, buffers, group_count)
        except wgpu.GPUError as error:
            return str(error)

    return run


def open_tint():
    from pydawn import utils, webgpu

    utils.supported_backends["Null"] = webgpu.WGPUBackendType_Null
    os.environ["BACKEND_TYPE"] = "Null"  # It needs no device, and compiles nothing.
    device = utils.request_device_sync(utils.request_adapter_sync(0))

    def validate_module(code, buffers, group_count):
        if isinstance(code, str):
            source = webgpu.WGPUShaderSourceWGSL()
            source.chain.sType = webgpu.WGPUSType_ShaderSourceWGSL
            source.code = utils.to_wgpu_str(code)
        else:
            source = webgpu.WGPUShaderSourceSPIRV()
            source.chain.sType = webgpu.WGPUSType_ShaderSourceSPIRV
            source.codeSize = len(code) // 4
            source.code = (ctypes.c_uint32 * source.codeSize).from_buffer_copy(code)
        descriptor = webgpu.WGPUShaderModuleDescriptor()
        descriptor.nextInChain = ctypes.pointer(source.chain)
        webgpu.wgpuDevicePushErrorScope(device, webgpu.WGPUErrorFilter_Validation)
        webgpu.wgpuShaderModuleRelease(webgpu.wgpuDeviceCreateShaderModule(device, descriptor))
        return utils.pop_error(device)

    return validate_module


def pack_buffer(number, kind, words):
    return Buffer(number, kind, struct.pack(f"{len(words)}I", *(word % 2**32 for word in words)))


CONSUMERS = {
    "lavapipe": open_lavapipe,
    "naga": functools.partial(open_wgpu, "Vulkan"),
    "opengl": functools.partial(open_wgpu, "GL"),
    "tint": open_tint,
}


def main():
    name, timeout = sys.argv[1:]
    handle_job = CONSUMERS[name]()
    for request in json.load(sys.stdin):
        signal.setitimer(signal.ITIMER_REAL, float(timeout))
        code = request["wgsl"] if "wgsl" in request else bytes.fromhex(request["spirv"])
        buffers = [pack_buffer(**binding) for binding in request["bindings"]]
        result = handle_job(code, buffers, request["groups"])
        print(json.dumps(result), flush=True)


if __name__ == "__main__":
    main()
