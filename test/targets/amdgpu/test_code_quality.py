"""Each input in `cases/code-quality` meets the requirement in its first line."""

import functools
import re
import subprocess

import pytest

from bench.corpus import parse_metrics
from harness.drivers import llc
from harness.drivers.tools import CASES, require_tool
from harness.oracles import gcn
from llvm_structurize.targets import compile_amdgpu

every_cpu = pytest.mark.parametrize("cpu", llc.CPUS)


@functools.cache
def read_case(name, cpu):
    path = CASES / "code-quality" / name
    if path.suffix == ".ll":
        return path.read_text()
    flags = {
        ".cl": f"-x cl -target amdgcn-amd-amdhsa -mcpu={cpu} -mllvm -amdgpu-internalize-symbols",
        ".hip": f"-x hip --cuda-device-only -nogpuinc --offload-arch={cpu}",
    }[path.suffix]
    command = [require_tool("clang-22"), *flags.split(), "-nogpulib", "-O3", "-S", "-emit-llvm"]
    return subprocess.check_output([*command, path, "-o", "-"], text=True)


def compile_both(name, cpu, **options):
    """Return our assembly for the case `name`, and llc's."""
    text = read_case(name, cpu)
    ours = compile_amdgpu(text, cpu, filetype="asm", **options).decode()
    return ours, llc.compile_to_assembly(text, cpu)


def measure_both(name, cpu, **options):
    assemblies = compile_both(name, cpu, **options)
    return [next(iter(parse_metrics(assembly, cpu).values())) for assembly in assemblies]


@every_cpu
@pytest.mark.parametrize("name", ["alias-convolution.cl", "alias-lds.ll"])
def test_uniform_load_after_a_workgroup_store_is_scalar(name, cpu):
    ours, expected = (
        (
            assembly.count("\ts_load_"),
            assembly.count("\tglobal_load_"),
            parse_metrics(assembly, cpu),
        )
        for assembly in compile_both(name, cpu)
    )
    assert ours == expected


@every_cpu
@pytest.mark.parametrize(
    "name", ["row-order-vgprs.hip", "row-vector-copies.ll", "uniform-early-returns.ll"]
)
def test_vgprs_and_bytes_do_not_exceed_llc(name, cpu):
    ours, baseline = measure_both(name, cpu)
    assert ours.vgprs <= baseline.vgprs
    assert ours.bytes <= baseline.bytes


@every_cpu
def test_switch_that_updates_a_vector_becomes_selects(cpu):
    ours, _ = measure_both("row-vector-copies.ll", cpu)
    assert ours.masks == 0


@every_cpu
def test_loads_under_one_predicate_share_a_lane_mask(cpu):
    ours, _ = compile_both("masked-loads-share-predicate.ll", cpu)
    assert len(re.findall(r"saveexec|v_cmpx", ours)) == 1
    assert ours.count("\tglobal_load_") == 8
    assert ours.index("s_waitcnt vmcnt") > ours.rindex("\tglobal_load_")


@every_cpu
def test_merged_monte_carlo_loops_issue_half_the_instructions(cpu):
    ours, baseline = (
        gcn.load_kernels(assembly)["tally"].run()
        for assembly in compile_both("monte-carlo-histories.cl", cpu, merge_loops=True)
    )
    assert ours.memory == baseline.memory
    assert ours.issued <= 0.5 * baseline.issued
