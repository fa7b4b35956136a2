"""Kernels from C, OpenCL C, Rust and llvmlite compute what they do on the CPU."""

import pickle
import subprocess

import pytest

from harness.drivers import spirv
from harness.drivers.tools import require_tool, scaled
from harness.kernels.cases import create_case
from harness.kernels.front_ends import VARIANTS
from harness.kernels.samples import SAMPLES
from harness.oracles.gcn.code_object import CodeObject

ALL_VARIANTS = [(sample, level) for sample in SAMPLES for level in VARIANTS[sample.language]]
QUICK_VULKAN = {
    *[("collatz", "-O0"), ("move_particles", "-O2"), ("sum_groups", "-O0"), ("count_bytes", "-O2")],
    *[("transform_points", "-O0"), ("accumulate_wide", "-O0"), ("multiply_tiles", "-O2")],
    *[("sort_bitonic", "-O0"), ("shade", "-O2"), ("next_prime", "-O"), ("reverse_groups", "")],
}
QUICK_AMDGPU = {("accumulate_wide", "-O2"), ("scan_groups", "-O0"), ("subtract_to_gcd", "")}
NOT_INTERPRETED = {
    *("move_particles", "count_bytes", "sort_rows", "power_modulo", "price_options", "saxpy"),
    *("find_extremes", "shade", "sum_range", "dot_rows", "measure_shapes", "mix_seeds"),
    *("mark_buckets", "softmax_rows", "multiply_sparse", "scatter_add"),
}
"""The kernels with an instruction that the machine-code interpreter does not support."""


def select_variants(quick):
    variants = [each for each in ALL_VARIANTS if (each[0].name, each[1]) in quick]
    return [
        pytest.param(sample, level, id=f"{sample.language}{level}-{sample.name}")
        for sample, level in scaled(variants, ALL_VARIANTS)
    ]


def test_the_corpus_has_forty_kernels():
    assert len({sample.name for sample in SAMPLES}) == 40


@pytest.mark.usefixtures("gpu_device")
@pytest.mark.parametrize(("sample", "level"), select_variants(QUICK_VULKAN))
def test_vulkan_result_equals_the_cpu(sample, level):
    case = create_case(sample, level)
    kernel = pickle.loads(pickle.dumps(case.build()))
    spirv.validate(kernel.binary)
    assert kernel.has_barrier == sample.has_barrier
    case.check(kernel)


@pytest.mark.parametrize("cpu", scaled(["gfx90a"], ["gfx90a", "gfx1100"]))
@pytest.mark.parametrize(("sample", "level"), select_variants(QUICK_AMDGPU))
@pytest.mark.usefixtures("code_object_tools")
def test_code_object_is_loadable_and_correct(sample, level, cpu, tmp_path):
    case = create_case(sample, level)
    kernel = case.build(cpu)
    (path := tmp_path / "kernel.hsaco").write_bytes(kernel.binary)
    command = [require_tool("llvm-readelf-22"), "--file-header", "--dyn-syms", path]
    listing = subprocess.check_output(command, text=True)
    assert "DYN (Shared object file)" in listing and f" {sample.name}.kd\n" in listing
    assert listing.count(" UND ") == 1  # The null symbol.
    if cpu == "gfx90a" and sample.name not in NOT_INTERPRETED:
        case.check(CodeObject(kernel), CodeObject.launch)
