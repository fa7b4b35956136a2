"""The CPU runs a shader with a GPU's memory model, and a wrong word is traced to its operation."""

from math import inf, nan

import pytest

from harness.drivers import differential
from harness.generators.differential.shader import LANE_COUNT
from harness.oracles import cpu_shader
from harness.oracles.float_accuracy import FORMATS, is_acceptable

_BUFFER = 'target("spirv.VulkanBuffer", [0 x i32], 12, 1)'
_COUNTERS = f"""@private = internal addrspace(10) global i32 100
@shared = internal addrspace(3) global i32 1000
define void @main() #0 {{
  %buffer = call {_BUFFER} @llvm.spv.resource.handlefrombinding(
      i32 0, i32 0, i32 1, i32 0, ptr null)
  %lane = call i32 @llvm.spv.thread.id.i32(i32 0)
  %word = call ptr addrspace(11) @llvm.spv.resource.getpointer({_BUFFER} %buffer, i32 %lane)
  %input = load i32, ptr addrspace(11) %word
  atomicrmw add ptr addrspace(10) @private, i32 %input monotonic
  atomicrmw add ptr addrspace(3) @shared, i32 10 monotonic
  call void @llvm.spv.group.memory.barrier.with.group.sync()
  %own = load i32, ptr addrspace(10) @private
  %total = load i32, ptr addrspace(3) @shared
  %sum = add i32 %own, %total
  store i32 %sum, ptr addrspace(11) %word
  ret void
}}
attributes #0 = {{ "hlsl.numthreads"="3,1,1" }}
"""


def test_private_globals_are_per_lane_and_workgroup_globals_per_group():
    assert cpu_shader.run_shader(_COUNTERS, [1, 2, 3, 4, 5, 6], 2) == list(range(1131, 1137))


@pytest.mark.parametrize("kind", differential.GENERATORS)
def test_a_wrong_word_is_reported_with_its_operation(kind):
    shader = differential.GENERATORS[kind](0)
    expected = cpu_shader.run_shader(shader.ir, shader.words, shader.group_count)
    probe, actual = shader.probes[-1], list(expected)
    actual[probe.result.get_indices(5)[0]] ^= 0x40400000
    actual[LANE_COUNT - 1] ^= 1
    reports = differential.find_mismatches(shader, expected, actual)
    assert len(reports) == 2 and any(f"{probe.description}: lane 5" in each for each in reports)


def test_hlsl_has_the_same_result_at_each_level():
    """Undefined behavior in the source would let the optimizer change it."""
    shaders = [differential.GENERATORS["hlsl"](seed) for seed in (0, 3)]
    assert shaders[0].hlsl == shaders[1].hlsl and shaders[0].ir != shaders[1].ir
    unoptimized, optimized = (cpu_shader.run_shader(each.ir, each.words) for each in shaders)
    assert unoptimized == optimized


@pytest.mark.parametrize(
    ("name", "operands", "expected", "accepted", "rejected"),
    [
        ("fadd", (nan, 1.0), nan, -nan, 1.0),
        ("fadd", (1.0, 2.0), 3.0, 3.0, 3 + 2**-22),
        ("fmul", (-1.0, 0.0), -0.0, -0.0, 0.0),
        ("fmul", (2**-100, 2**-30), 2**-130, 0.0, 2**-126),
        ("fdiv", (3.0, 2.0), 1.5, 1.5 + 2 * 2**-23, 1.5 + 4 * 2**-23),
        ("fdiv", (1.0, 0.0), inf, inf, FORMATS["float"].max_finite),
        ("round", (2.5,), 3.0, 3.0, 2.0),
        ("minnum", (0.0, -0.0), -0.0, 0.0, nan),
        ("minimum", (0.0, -0.0), -0.0, -0.0, 0.0),
        ("pow", (-2.0, 3.0), -8.0, -8.00001, 8.0),
        ("pow", (nan, 0.0), 1.0, 1.0, 1 + 2**-23),
        ("sin", (1.0,), 0.84147, 0.8417, 0.8425),
        ("exp", (1000.0,), inf, inf, 0.0),
        ("fma", (1 + 2**-23, 1 - 2**-23, -1.0), -(2**-46), -(2**-46), 0.0),
        ("fmuladd", (1 + 2**-23, 1 - 2**-23, -1.0), -(2**-46), 0.0, 2**-23),
    ],
)
def test_float_accuracy(name, operands, expected, accepted, rejected):
    assert is_acceptable(name, FORMATS["float"], operands, expected, accepted)
    assert not is_acceptable(name, FORMATS["float"], operands, expected, rejected)
