"""Kernels compile to PTX through our passes, with no GPU."""

import math
import re
from types import ModuleType

import pytest
from numba import cuda, float32, int32, njit, types
from numba.cuda.codegen import CUDACodeLibrary
from numba.cuda.cudadrv import devices
from numba.cuda.extending import intrinsic, lower_builtin, overload_method, type_callable
from numba.extending import register_jitable

from llvm_structurize import StructurizeError, parse_module, structurize
from llvm_structurize.analysis.cfg import ControlFlowGraph
from llvm_structurize.numba.ptx import compile_kernel, compile_ptx

SIGNATURE = (int32[::1], int32)
COMPUTE_CAPABILITIES = [(8, 0), (9, 0), (10, 0)]
KERNELS = []


def register_kernel(function):
    KERNELS.append(function)
    return function


@cuda.jit(device=True)
def clamp(x, limit):
    if x < 0:
        return 0
    if x > limit:
        return limit
    return x


@cuda.jit(device=True)
def first_factor(x, limit):
    for factor in range(2, clamp(x, limit)):
        if x % factor == 0:
            return factor
    return x


@register_kernel
def early_returns(data, n):
    i = cuda.grid(1)
    if i >= n:
        return
    if data[i] < 0:
        data[i] = 0
        return
    data[i] += 1


@register_kernel
def nested_breaks(data, n):
    i = cuda.grid(1)
    for row in range(n):
        for column in range(n):
            if data[row * n + column] == i:
                break
        else:
            continue
        data[i] = row
        break


@register_kernel
def short_circuits(data, n):
    i = cuda.grid(1)
    if (i < n and data[i] > 0) or (i > 0 and i <= n and data[i - 1] < 0):
        data[i] = 1
    else:
        data[0] = 2


@register_kernel
def return_from_two_loops(data, n):
    i = cuda.grid(1)
    for a in range(n):
        for b in range(a):
            if a * a + b * b == data[i]:
                data[i] = a
                return
            if b > data[i]:
                break
    data[i] = -1


@register_kernel
def infinite_while(data, n):
    i = cuda.grid(1)
    x = data[i]
    while True:
        if x == 1 or x > n:
            break
        if x % 2 == 0:
            x //= 2
            continue
        x = 3 * x + 1
    data[i] = x


@register_kernel
def device_functions(data, n):
    i = cuda.grid(1)
    if i < n and clamp(data[i], n) > 1:
        data[i] = first_factor(data[i], n)


@register_kernel
def shared_reduction(data, n):
    tile = cuda.shared.array(64, int32)
    i = cuda.threadIdx.x
    tile[i] = data[i] if i < n else 0
    step = 32
    while step:
        cuda.syncthreads()
        if i < step and i + step < n:
            tile[i] += tile[i + step]
        step //= 2
    if i:
        return
    data[0] = tile[0]


@register_kernel
def atomic_probe(data, n):
    key = cuda.grid(1) + 1
    for attempt in range(n):
        old = cuda.atomic.cas(data, (key + attempt) % n, 0, key)
        if old == 0 or old == key:
            return
    cuda.atomic.add(data, 0, 1)


@register_kernel
def warp_vote(data, n):
    i = cuda.grid(1)
    for iteration in range(n):
        if cuda.all_sync(0xFFFFFFFF, data[i] < iteration):
            break
        if i % 2 and data[i] > 0:
            data[i] -= 1


@register_kernel
def libdevice_calls(data, n):
    i = cuda.grid(1)
    x = float32(data[i])
    for _ in range(n):
        if math.isnan(x) or x < 0:
            return
        x = math.log(x) + math.sin(x)
        if x > 3:
            break
    data[i] = x


def check_compiled_kernel(compiled, cc, form="flow"):
    for module in compiled.llvm:
        structurize(module, f"verify<{form}>")
        assert not re.search(r"(?<![\w.\"%])(ptr|poison)\b", module)
    assert all(f".target sm_{cc[0]}{cc[1]}" in ptx for ptx in compiled.ptx)
    assert ".entry" in compiled.ptx[0]


def test_kernel_count():
    assert len(KERNELS) == 10


@pytest.mark.parametrize("cc", COMPUTE_CAPABILITIES, ids=str)
@pytest.mark.parametrize("function", KERNELS)
def test_flow_form_compiles(function, cc):
    compiled = compile_kernel(function, SIGNATURE, cc=cc)
    check_compiled_kernel(compiled, cc)
    assert "\nFlow" in compiled.llvm[0]


# Below sm_100 NVVM reads an older dialect, so these two cover both of its parsers.
@pytest.mark.parametrize("cc", [COMPUTE_CAPABILITIES[0], COMPUTE_CAPABILITIES[-1]], ids=str)
@pytest.mark.parametrize("function", [nested_breaks, device_functions, warp_vote])
class TestVariants:
    def test_lineinfo(self, function, cc):
        compiled = compile_kernel(function, SIGNATURE, cc=cc, lineinfo=True)
        check_compiled_kernel(compiled, cc)
        assert re.search(r"\.loc\s", compiled.ptx[0])

    def test_debug(self, function, cc):
        compiled = compile_kernel(function, SIGNATURE, cc=cc, debug=True, opt=False)
        check_compiled_kernel(compiled, cc)
        assert ".debug_info" in compiled.ptx[0]

    @pytest.mark.parametrize(
        ("passes", "form"), [("scopenested", "scopenest"), ("structurize-regions", "regions")]
    )
    def test_other_forms(self, function, cc, passes, form):
        check_compiled_kernel(compile_kernel(function, SIGNATURE, cc=cc, passes=passes), cc, form)


def test_nvvm_receives_the_structurized_ir():
    # NVVM's optimizer would hide the difference.
    default_ptx, _ = cuda.compile_ptx(nested_breaks, SIGNATURE, cc=(8, 0), opt=False)
    empty_pipeline_ptx, _ = compile_ptx(nested_breaks, SIGNATURE, cc=(8, 0), opt=False, passes="")
    structured_ptx, _ = compile_ptx(nested_breaks, SIGNATURE, cc=(8, 0), opt=False)
    assert default_ptx.count("\n") == empty_pipeline_ptx.count("\n") != structured_ptx.count("\n")


def test_device_functions_are_structurized_once_and_only_for_this_kernel():
    modules = compile_kernel(device_functions, SIGNATURE, cc=(8, 0)).llvm
    assert len(set(modules)) == len(modules)
    (callee,) = (text for text in modules if re.search(r"^define .*first_factor", text, re.M))
    assert "\nFlow" in callee
    assert not any("Flow" in text for text in first_factor.inspect_llvm().values())


def test_device_function_in_a_module_or_a_closure():
    library = ModuleType("library")
    library.double = cuda.jit(device=True)(lambda x: 2 * x if x else 1)
    local = cuda.jit(device=True)(lambda x: library.double(x) if x > 3 else 0)

    @cuda.jit
    def decorated(data, n):
        data[0] = local(n)

    check_compiled_kernel(compile_kernel(decorated, SIGNATURE, cc=(9, 0)), (9, 0))


def test_standalone_device_function():
    ptx, return_type = compile_ptx(
        clamp.py_func, (int32, int32), cc=(8, 0), device=True, abi="c", abi_info={"abi_name": "f"}
    )
    assert re.search(r"\.visible \.func .* f\(", ptx)
    assert return_type.bitwidth == 64


def test_debug_with_device_functions_needs_compile_kernel():
    with pytest.raises(RuntimeError, match="use compile_kernel"):
        compile_ptx(device_functions, SIGNATURE, cc=(8, 0), debug=True, opt=False)


def test_stub_device_is_detached_after_an_error():
    before = devices._runtime._get_attached_context()
    with pytest.raises(StructurizeError, match="not in Flow form"):
        compile_ptx(device_functions, SIGNATURE, cc=(8, 0), passes="verify<flow>")
    assert devices._runtime._get_attached_context() is before


def test_library_that_ignores_the_structurized_ir_is_an_error(monkeypatch):
    original_modules = property(lambda self: [str(module) for module in self.modules])
    monkeypatch.setattr(CUDACodeLibrary, "llvm_strs", original_modules)
    with pytest.raises(ImportError, match=r"does not support numba-cuda 0\.\d+"):
        compile_ptx(early_returns, SIGNATURE, cc=(8, 0))


def test_import_does_not_load_the_cpu_decorator(python):
    program = """
import sys
import llvm_structurize.numba.ptx
print("llvm_structurize.numba.decorator" in sys.modules)
"""
    assert python(program) == "False"


@pytest.mark.parametrize("decorator", [None, cuda.jit(device=True), njit, register_jitable])
def test_while_loop_with_continue_is_one_loop(decorator):
    def count_down(data, n):
        while n > 0:
            cuda.syncthreads()
            n -= 1
            if data[cuda.grid(1)] == n:
                continue
            data[cuda.grid(1)] += 1

    callee = decorator and decorator(count_down)

    def call(data, n):
        def clear_until_zero(i):
            while True:
                i += 1
                if data[i] < 0:
                    continue
                if data[i] == 0:
                    break

        callee(data, n)
        clear_until_zero(n)

    modules = compile_kernel(call if callee else count_down, SIGNATURE, cc=(8, 0)).llvm
    functions = [function for text in modules for function in parse_module(text).functions]
    assert sum(len(ControlFlowGraph(function).headers) for function in functions) == (
        2 if callee else 1
    )


def count_loops(modules):
    functions = [function for text in set(modules) for function in parse_module(text).functions]
    return sum(len(ControlFlowGraph(function).headers) for function in functions)


def skip_matches(data, n):
    while n > 0:
        cuda.syncthreads()
        n -= 1
        if data[0] == n:
            continue
        data[1] += 1


@pytest.mark.parametrize("inline", ["never", "always"])
def test_loop_in_an_overloaded_method_is_one_loop(inline):
    name = f"skip_matches_{inline}"
    overload_method(types.Array, name, inline=inline)(lambda data, n: skip_matches)
    caller = eval(f"lambda data, n: data.{name}(n)")
    assert count_loops(compile_kernel(caller, SIGNATURE, cc=(8, 0)).llvm) == 1


def test_loop_in_an_intrinsic_is_one_loop():
    @intrinsic
    def run(typing_context, data, n):
        def generate_call(context, builder, signature, arguments):
            return context.compile_internal(builder, skip_matches, signature, arguments)

        return types.void(data, n), generate_call

    assert count_loops(compile_kernel(lambda data, n: run(data, n), SIGNATURE, cc=(8, 0)).llvm) == 1


def test_loop_in_a_lowering_is_one_loop():
    def run(data, n):
        raise NotImplementedError

    type_callable(run)(lambda context: lambda data, n: types.void)

    @lower_builtin(run, types.Array, types.Integer)
    def generate_call(context, builder, signature, arguments):
        return context.compile_internal(builder, skip_matches, signature, arguments)

    assert count_loops(compile_kernel(lambda data, n: run(data, n), SIGNATURE, cc=(8, 0)).llvm) == 1


@pytest.mark.filterwarnings("ignore:.*First-class function type")
def test_loop_in_a_callee_from_a_tuple_is_one_loop():
    callees = (cuda.jit(device=True)(skip_matches),)
    compiled = compile_kernel(lambda data, n: callees[0](data, n), SIGNATURE, cc=(8, 0))
    assert count_loops(compiled.llvm) == 1
