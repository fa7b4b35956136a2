"""`gpu_kernel` computes and raises what `numba.njit` does for each thread."""

import math

import numba
import numpy as np
import pytest

from harness.drivers.tools import scaled
from harness.kernels.numba_functions import FUNCTIONS, saxpy
from llvm_structurize import StructurizeError
from llvm_structurize.numba import gpu_kernel
from llvm_structurize.runtime import DeviceBuffer

pytestmark = pytest.mark.usefixtures("gpu_device")

QUICK = [each for each in FUNCTIONS if each.name in ("gather_strided", "newton_root", "hash_seeds")]
SAXPY = gpu_kernel(saxpy)


def test_there_are_twenty_functions():
    assert len(FUNCTIONS) == 20


@pytest.mark.parametrize("function", scaled(QUICK, FUNCTIONS), ids=lambda each: each.name)
def test_result_equals_the_cpu(function):
    function.check()


@pytest.mark.parametrize("function", scaled(QUICK[:1], FUNCTIONS), ids=lambda each: each.name)
@pytest.mark.usefixtures("code_object_tools")
def test_function_builds_for_amdgpu(function):
    signature = tuple(map(numba.typeof, function.create_arguments(4)))
    kernel = gpu_kernel(function.function).build(signature, target="gfx90a")
    assert kernel.binary.startswith(b"\x7fELF") and kernel.arguments[-1].name == "status"


def test_parameters_of_a_built_kernel():
    kernel = SAXPY.build("float32[:], float32[::1], float32")
    names = "x x.offset x.shape.0 x.stride.0 y y.offset y.shape.0 a status"
    assert [each.name for each in kernel.arguments] == names.split()
    assert (kernel.entry_point, kernel.features) == ("saxpy_kernel", frozenset())


def test_overlapping_views_share_their_memory():
    @gpu_kernel
    def chain(i, first, second, table):
        first[i] = table[i, 1]
        second[2 * i] += first[i] + 1

    memory = np.arange(9, dtype=np.int32)
    chain.launch(4, memory[1::2], memory[1:], np.broadcast_to(np.int32(10), (4, 2)))
    assert memory.tolist() == [0, 21, 2, 21, 4, 21, 6, 21, 8]


def test_unaligned_fields_of_one_array():
    records = np.zeros(3, [("tag", np.uint8), ("x", np.float32), ("y", np.float32)])
    records["tag"], records["x"] = 7, [1, 2, 3]
    SAXPY.launch(3, records["x"], records["y"], np.float32(2))
    assert records.tolist() == [(7, 1, 2), (7, 2, 4), (7, 3, 6)]


def test_device_buffers_defaults_and_any_thread_count():
    @gpu_kernel(workgroup_size=32)
    def fill(i, grid, step=3):
        grid[i, 1] += step * i

    grid = DeviceBuffer(np.zeros((40, 2), np.int16))
    fill.launch(0, grid)
    fill.launch(33, grid)
    fill.launch(2, grid, -3)
    assert grid.read()[:, 1].tolist() == [0, 0, *range(6, 99, 3)] + [0] * 7


def test_exception_of_the_lowest_thread_is_raised():
    @gpu_kernel(boundscheck=True)
    def check(i, values, out):
        try:
            out[i] = 12 // values[i % len(values)]
        except Exception:
            if i < len(out):
                out[i] = -1
        if values[i] < 0:
            raise KeyError("negative", i)

    out = np.zeros(4, np.int64)
    with pytest.raises(KeyError) as raised:
        check.launch(200, np.array([3, 0, -4, -6]), out)
    assert raised.value.args == ("negative", "<run-time value>") and out.tolist() == [4, -1, -3, -2]
    assert raised.value.__notes__[0].startswith(
        f"raised by thread 2 of the kernel 'check' at {__file__}"
    )
    with pytest.raises(IndexError, match="index is out of bounds"):
        check.launch(3, np.array([1, 2]), out)
    check.launch(2, np.array([1, 2]), out)


def test_cpu_build_of_a_callee_is_unaffected():
    @numba.njit
    def halve(x):
        return math.ldexp(x, -1)

    @gpu_kernel
    def apply(i, values):
        values[i] = halve(values[i])

    apply.launch(1, values := np.array([5.0]))
    assert halve.signatures == [] and halve(values[0]) == 1.25


def allocate(i, out):
    out[i] = np.zeros(i + 1)[i]


def print_index(i, out):
    print(i)


def return_index(i, out):
    return i


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (allocate, StructurizeError, r"'allocate' at .*test_gpu_kernel.py:\d+ allocates memory"),
        (print_index, StructurizeError, "calls code that exists only on the CPU"),
        (return_index, TypeError, "returns int64: store the result in an array"),
    ],
)
def test_unsupported_function_is_rejected(function, error, message):
    with pytest.raises(error, match=message):
        gpu_kernel(function).launch(1, np.zeros(1))


def test_bad_call_is_rejected():
    x = np.zeros(1, np.float32)
    with pytest.raises(
        TypeError, match=r"takes 3 arguments \(x, y, a\) after the thread index, not 1"
    ):
        SAXPY.launch(1, x)
    with pytest.raises(TypeError, match="an argument is a list: expected a number"):
        SAXPY.launch(1, [1.0], x, 1.0)
    with pytest.raises(numba.TypingError, match="readonly array"):
        SAXPY.launch(1, x, np.broadcast_to(x, 1), 1.0)
    with pytest.raises(TypeError, match=r"call saxpy\.launch"):
        SAXPY(0, x, x, 1.0)
    with pytest.raises(TypeError, match="expected the thread index"):
        gpu_kernel(lambda *arguments: None)


def test_merged_loops_compute_the_same():
    def tally(index, states, count):
        state = states[index]
        for history in range(count):
            while True:
                for _ in range(16):
                    state = np.uint32((state ^ state >> 15) * 0x45D9F3B + history)
                if state % 8 == 0:
                    break
        states[index] = state

    kernel = gpu_kernel(merge_loops=True)(tally)
    signature = "uint32[::1], int32"
    assert kernel.build(signature).binary != gpu_kernel(tally).build(signature).binary
    actual, expected = np.arange(64, dtype=np.uint32), np.arange(64, dtype=np.uint32)
    kernel.launch(64, actual, np.int32(3))
    tally_on_cpu = numba.njit(tally)
    for index in range(64):
        tally_on_cpu(index, expected, np.int32(3))
    assert actual.tolist() == expected.tolist()
