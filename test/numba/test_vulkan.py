"""`llvm_structurize.numba.vulkan.jit` computes correct results on lavapipe, and affects no other
kernel."""

import operator
import runpy
from types import ModuleType

import numba
import numba_vulkan as nv
import numpy as np
import pytest
from numba.extending import overload, overload_method, register_jitable
from numba_vulkan import codegen

from harness.drivers import spirv
from harness.drivers.consumers import lavapipe
from harness.drivers.tools import CASES, scaled
from harness.generators import barrier_kernels, vulkan_kernels
from harness.generators.vulkan_kernels import SAMPLES
from llvm_structurize import StructurizeError
from llvm_structurize.numba.vulkan import jit

COLLATZ = next(sample for sample in SAMPLES if sample.name == "collatz")


@pytest.fixture(scope="module")
def cache_directory(tmp_path_factory):
    lavapipe.require()
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(autouse=True)
def isolated_cache(cache_directory, monkeypatch):
    monkeypatch.setenv("NUMBA_VULKAN_CACHE_DIR", str(cache_directory))


def compile_collatz(decorator, **options):
    output, kernel = COLLATZ._replace(options=options).run(decorator)
    assert COLLATZ.is_correct(output)
    return kernel.spirv


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.name)
def test_kernel_is_valid_and_correct(sample):
    output, kernel = sample.run(jit)
    spirv.validate(kernel.spirv)
    assert sample.is_correct(output), f"{output} is not {sample.compute_expected()}"


@pytest.mark.parametrize("narrow", scaled([True], [True, False]))
def test_numba_vulkan_options_apply(narrow):
    assert ("Int64" in spirv.disassemble(compile_collatz(jit, narrow=narrow))) != narrow
    with pytest.raises(ValueError, match="error_model"):
        jit(error_model="other")(COLLATZ.function)


def test_exception_propagates_to_the_host():
    with pytest.raises(ValueError, match="negative"):
        jit(vulkan_kernels.checked).forall(64)(np.full(64, -1, np.int32), np.zeros(64, np.int32))


@pytest.mark.parametrize("cache", [False, True])
def test_each_pipeline_has_a_separate_cache_entry(cache, monkeypatch):
    """numba-vulkan always caches a module by its IR, and with `cache=True` by its source too."""
    other_passes = "lower-switch,mergereturn,unify-loop-exits,spirv-structurizer<no-terminal-exits>"
    builds = [(nv.jit, {}), (jit, {}), (jit, {"passes": other_passes})]
    first = [compile_collatz(decorator, cache=cache, **options) for decorator, options in builds]
    assert len(set(first)) == 3
    monkeypatch.setattr(codegen.VulkanCodeLibrary, "_optimize", None)  # Nothing compiles now.
    assert [
        compile_collatz(decorator, cache=cache, **options) for decorator, options in builds
    ] == first


def test_unknown_pass_fails_at_decoration_and_wrong_form_at_compilation():
    with pytest.raises(StructurizeError, match="no-such-pass"):
        jit(passes="no-such-pass")
    with pytest.raises(nv.SpirvCodegenError, match="not in SPIR-V form"):
        compile_collatz(jit, passes="structurizecfg")


def test_changed_hook_is_an_error(monkeypatch):
    monkeypatch.setattr(codegen, "emit_spirv", lambda llvm_ir, exact, narrow_ints: b"")
    with pytest.raises(ImportError, match=r"numba-vulkan 0\.1\.0.* does not use emitter"):
        compile_collatz(jit)


def test_unused_library_class_is_an_error(monkeypatch):
    def create_library(self, name):
        return codegen.VulkanCodeLibrary(self, name)

    monkeypatch.setattr(codegen.VulkanCodegen, "create_library", create_library)
    with pytest.raises(ImportError, match="without running our passes"):
        compile_collatz(jit)


def test_continue_before_a_workgroup_vote():
    results = runpy.run_path(str(CASES / "core" / "continue-before-block-vote.py"))
    assert results["rounds"].tolist() == [16] * 64


def define_barrier_kernel(seed):
    """Return a generated function, and the result that it must give for a limit of 3."""
    source, namespace = barrier_kernels.generate_kernel(seed), {"nv": nv, "np": np}
    exec(source, namespace)
    return namespace["kernel"], barrier_kernels.simulate_kernel(source, 3)


def run_barrier_kernel(function):
    result = np.zeros(barrier_kernels.THREAD_COUNT, np.int32)
    jit(function)[1, len(result)](result, np.array([3], np.int32))
    return result.tolist()


@pytest.mark.parametrize("seed", range(scaled(4, 200)))
def test_lanes_reconverge_in_each_iteration(seed):
    function, expected = define_barrier_kernel(seed)
    assert run_barrier_kernel(function) == expected


@pytest.mark.parametrize("decorator", [nv.jit, numba.njit, register_jitable])
def test_loop_in_a_callee_is_one_loop(decorator):
    function, expected = define_barrier_kernel(0)
    code, helpers = function.__code__, ModuleType("helpers")
    callee = helpers.callee = decorator(function)

    @nv.jit
    def forward(result, limits):
        helpers.callee(result, limits)

    assert run_barrier_kernel(lambda result, limits: forward(result, limits)) == expected
    assert function.__code__ is code and helpers.callee is callee and not forward.overloads


def define_method_caller(function):
    overload_method(numba.types.Array, "run_loops", strict=False)(lambda result, limits: function)
    return lambda result, limits: result.run_loops(limits)


def define_operator_caller(function):
    @overload(operator.matmul, strict=False, target="vulkan")
    def overload_matmul(result, limits):
        return function if getattr(result, "dtype", None) == numba.int32 else None

    return lambda result, limits: result @ limits


@pytest.mark.parametrize("define_caller", [define_method_caller, define_operator_caller])
def test_loop_in_an_overload_is_one_loop(define_caller):
    """A default build first fills the caches of the overload and of its caller."""
    function, expected = define_barrier_kernel(0)
    caller = nv.jit(define_caller(function))
    array_type = numba.int32[::1]
    caller.compile_device((array_type, array_type))
    assert run_barrier_kernel(lambda result, limits: caller(result, limits)) == expected
