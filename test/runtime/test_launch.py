"""`launch_kernel` with the arrays and the thread counts that programs pass."""

import functools
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from llvm_structurize.runtime import DeviceBuffer, DeviceError, launch_kernel, synchronize
from llvm_structurize.runtime.device import get_device
from llvm_structurize.targets import build_kernel

pytestmark = pytest.mark.usefixtures("gpu_device")

MODULE = """
declare i32 @get_global_id(i32)
declare i32 @get_num_groups(i32)
declare void @barrier()
@tile = internal addrspace(3) global [100000 x i32] undef

define void @saxpy(ptr %x, ptr %y, float %a) {
  %index = call i32 @get_global_id(i32 0)
  %x.address = getelementptr float, ptr %x, i32 %index
  %y.address = getelementptr float, ptr %y, i32 %index
  %x.value = load float, ptr %x.address
  %y.value = load float, ptr %y.address
  %product = fmul float %a, %x.value
  %sum = fadd float %product, %y.value
  store float %sum, ptr %y.address
  ret void
}
define void @number(ptr %out) {
  %index = call i32 @get_global_id(i32 0)
  %count = call i32 @get_num_groups(i32 0)
  %address = getelementptr i32, ptr %out, i32 %index
  %value = sub i32 %index, %count
  store i32 %value, ptr %address
  ret void
}
define void @pack(ptr %out, i1 %flag, i16 %short, <3 x float> %vector, i64 %long) {
  %flag.address = getelementptr i8, ptr %out, i32 22
  %short.address = getelementptr i8, ptr %out, i32 20
  %vector.address = getelementptr i8, ptr %out, i32 8
  %byte = zext i1 %flag to i8
  store i64 %long, ptr %out
  store <3 x float> %vector, ptr %vector.address, align 4
  store i16 %short, ptr %short.address
  store i8 %byte, ptr %flag.address
  ret void
}
define void @wait() {
  call void @barrier()
  ret void
}
define void @swap(ptr %p) {
  %pair = cmpxchg ptr %p, i32 0, i32 1 monotonic monotonic
  %old = extractvalue { i32, i1 } %pair, 0
  %next = getelementptr i32, ptr %p, i32 1
  store i32 %old, ptr %next
  ret void
}
define void @large(i32 %index) {
  %address = getelementptr i32, ptr addrspace(3) @tile, i32 %index
  store volatile i32 1, ptr addrspace(3) %address
  ret void
}
"""


@functools.cache
def get_kernel(name, workgroup_size=64):
    return build_kernel(MODULE, name, workgroup_size=workgroup_size)


def create_range(count):
    return np.arange(count, dtype=np.float32)


@pytest.mark.parametrize("thread_count", [0, 1, 63, 64, 65, np.int64(99), (70, 1, 1), (70, 0)])
def test_exactly_thread_count_threads_run(thread_count):
    x, y = np.ones(100, np.float32), np.zeros(100, np.float32)
    launch_kernel(get_kernel("saxpy"), thread_count, x, y, 2)
    count = np.prod(thread_count)
    assert y.tolist() == [2] * count + [0] * (100 - count)


def test_thread_count_beyond_the_dispatch_limit():
    count = 2 * 2 * 65535 + 3
    launch_kernel(get_kernel("number", 2), count, out := np.zeros(count + 1, np.int32))
    assert np.array_equal(out, [*np.arange(count) - (count + 1) // 2, 0])


def test_noncontiguous_arrays_are_passed_in_c_order():
    x, memory = create_range(6).reshape(2, 3).T, np.zeros(12, np.float32)
    x.flags.writeable = False
    launch_kernel(get_kernel("saxpy"), 6, x, memory[::-2], 1.0)
    assert memory.tolist() == [0, 5, 0, 2, 0, 4, 0, 1, 0, 3, 0, 0]


def test_aliased_arguments():
    launch_kernel(get_kernel("saxpy"), 4, x := create_range(4), x.reshape(2, 2), 2.0)
    assert x.tolist() == [0, 3, 6, 9]
    launch_kernel(get_kernel("saxpy"), 2, x[::2], x[1::2], 1.0)
    assert x.tolist() == [0, 3, 6, 15]
    with pytest.raises(ValueError, match=r"argument 1 \('y'\) overlaps argument 0 \('x'\) in part"):
        launch_kernel(get_kernel("saxpy"), 3, x[1:], x[:-1], 1.0)


@pytest.mark.parametrize("size", [0, 3])
def test_out_of_bounds_accesses_leave_other_memory_alone(size):
    memory = np.zeros(4096, np.float32)
    launch_kernel(get_kernel("saxpy"), 4096, np.ones(4096, np.float32), memory[:size], 1.0)
    assert memory.tolist() == [1] * size + [0] * (4096 - size)


def test_value_arguments_and_a_buffer_of_odd_size():
    launch_kernel(get_kernel("pack"), 1, out := np.zeros(23, np.uint8), True, -2, (1, 2, 3), 2**63)
    vector = np.array([1, 2, 3], np.float32).tobytes()
    assert out.tobytes() == bytes(7) + b"\x80" + vector + b"\xfe\xff\x01"


def test_device_buffers_keep_their_contents_between_launches():
    x, y = DeviceBuffer(create_range(4)), DeviceBuffer(np.zeros(4, np.float32))
    for factor in [1.0] * 100 + [2.0, 3.0]:
        launch_kernel(get_kernel("saxpy"), 4, x, y, factor)
    x.write(np.ones(4, np.float32))
    for _ in range(5):
        launch_kernel(get_kernel("saxpy"), 4, x, y, 1.0)
        launch_kernel(get_kernel("saxpy"), 4, DeviceBuffer(np.ones(4, np.float32)), y, 1.0)
        launch_kernel(get_kernel("saxpy"), 4, np.ones(4, np.float32), y, 1.0)
    del x
    synchronize()
    assert y.read().tolist() == [15, 120, 225, 330]
    with pytest.raises(ValueError, match=r"shape \(4,\) and dtype float64: expected"):
        y.write(np.zeros(4))


def test_concurrent_launches():
    kernel = get_kernel("saxpy")

    def accumulate(factor):
        y = np.zeros(64, np.float32)
        for _ in range(20):
            launch_kernel(kernel, 64, DeviceBuffer(np.ones(64, np.float32)), y, factor)
        return set(y.tolist())

    with ThreadPoolExecutor(4) as executor:
        assert list(executor.map(accumulate, range(4))) == [{0}, {20}, {40}, {60}]


FLOATS = np.zeros(4, np.float32)


@pytest.mark.parametrize(
    ("name", "arguments", "error", "message"),
    [
        ("saxpy", (4, FLOATS), TypeError, r"takes 3 arguments \(ptr, ptr, float\) .*, not 1"),
        ("saxpy", (4, [1.0], FLOATS, 1), TypeError, "expected a NumPy array or a .*, not list"),
        ("saxpy", (4, np.zeros(4), FLOATS, 1), TypeError, "float64, and .* accesses it as float32"),
        ("saxpy", (4, FLOATS.astype(">f4"), FLOATS, 1), TypeError, "not in native byte order"),
        ("saxpy", (4, FLOATS, FLOATS, FLOATS), TypeError, "expected a number, not ndarray"),
        ("saxpy", (4, FLOATS, FLOATS, 1e99), OverflowError, "1e.99, which does not fit a float"),
        ("saxpy", (4, FLOATS, np.broadcast_to(FLOATS, 4), 1), ValueError, "is a read-only array"),
        ("saxpy", (-1, FLOATS, FLOATS, 1), ValueError, "thread_count is -1"),
        ("saxpy", (2**31, FLOATS, FLOATS, 1), ValueError, "expected 0 to 2147483647"),
        ("saxpy", (4.0, FLOATS, FLOATS, 1), TypeError, "thread_count is 4.0"),
        ("number", (4, np.arange(4)), TypeError, "int64, and the kernel accesses it as 32-bit"),
        ("pack", (1, FLOATS, 0, 1.5, (1, 2, 3), 0), TypeError, "expected an integer, not float"),
        ("pack", (1, FLOATS, 0, 65536, (1, 2, 3), 0), OverflowError, "does not fit an i16"),
        ("pack", (1, FLOATS, 0, 0, (1, 2), 0), TypeError, "expected a sequence of 3 numbers"),
        ("wait", (65,), ValueError, "has a barrier, so expected a multiple of its workgroup size"),
        ("swap", (1, FLOATS), DeviceError, "uses the result of a compare-exchange"),
        ("large", (1, 0), DeviceError, "needs a maxComputeWorkgroupStorageSize of 400000"),
    ],
)
def test_bad_launch_is_rejected(name, arguments, error, message):
    with pytest.raises(error, match=message):
        launch_kernel(get_kernel(name), *arguments)


def test_limits_and_features_of_the_device(monkeypatch):
    monkeypatch.setattr(get_device(), "features", frozenset())
    kernel = replace(get_kernel("wait"), features=frozenset(["shaderFloat64"]))
    with pytest.raises(
        DeviceError, match=r"needs shaderFloat64 for 64-bit floats.*, which '.*' lacks"
    ):
        launch_kernel(kernel, 64)
    with pytest.raises(DeviceError, match="the array has 4294967296 bytes, and a buffer of"):
        DeviceBuffer(np.broadcast_to(np.uint8(0), 2**32))


def test_kernel_that_wgpu_cannot_run_is_rejected():
    with pytest.raises(ValueError, match="is for gfx90a: load its binary with HIP"):
        launch_kernel(replace(get_kernel("wait"), target="gfx90a"), 64)
    with pytest.raises(ValueError, match="is assembly"):
        launch_kernel(build_kernel(MODULE, "wait", filetype="asm"), 64)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have other graphics APIs")
def test_missing_driver_is_an_error_that_says_what_to_install():
    program = "import llvm_structurize.runtime as runtime; runtime.get_device_name()"
    environment = os.environ | {"VK_DRIVER_FILES": os.devnull}
    process = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True)
    assert b"DeviceError: wgpu finds no device: install your GPU's Vulkan" in process.stderr


def test_small_array_is_uploaded_whenever_it_differs_from_the_last_result():
    kernel, x = get_kernel("saxpy"), np.ones(2, np.float32)
    for start, expected in [(0, 1), (1, 2), (1, 2), (2, 3), (0, 1)]:
        y = np.full(2, start, np.float32)
        launch_kernel(kernel, 2, x, y, 1.0)
        assert y.tolist() == [expected] * 2
