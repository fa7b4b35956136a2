"""Measures the cost of the SPIR-V target's lowering: in instructions, and in compile time.

    python -m bench.spirv_lowering [ACCESS_COUNT]

Instructions are counted in the functions of the .spv, labels and merges included.
"""

import argparse
import time

from bench.table import print_table
from harness.drivers import spirv
from harness.drivers.tools import ROOT
from llvm_structurize.targets import compile_spirv

ACCESS_COUNT = 300
REPETITIONS = 3
_BUFFER = 'target("spirv.VulkanBuffer", [0 x i32], 12, 1)'
_WORD_POINTER = f"call ptr addrspace(11) @llvm.spv.resource.getpointer({_BUFFER} %buffer, i32 {{}})"
_ADDRESSES = {
    "buffer": ("ptr addrspace(11)", _WORD_POINTER),
    "local array": ("ptr", "getelementptr [64 x i32], ptr %array, i32 0, i32 {}"),
}


def build_shader(memory, access_count):
    """Return a one-block shader with `access_count` loads and stores at run-time indices.

    `memory` is a key of `_ADDRESSES`.
    """
    pointer_type, address = _ADDRESSES[memory]
    lines = [
        "%array = alloca [64 x i32]",
        "store [64 x i32] zeroinitializer, ptr %array",
        f"%buffer = call {_BUFFER} @llvm.spv.resource.handlefrombinding"
        "(i32 0, i32 0, i32 1, i32 0, ptr @name)",
        "%value0 = call i32 @llvm.spv.thread.id.i32(i32 0)",
    ]
    for n in range(access_count // 2):
        lines += [
            f"%index{n} = and i32 %value{n}, 63",
            f"%pointer{n} = {address.format(f'%index{n}')}",
            f"%loaded{n} = load i32, {pointer_type} %pointer{n}",
            f"%value{n + 1} = add i32 %loaded{n}, {n + 1}",
            f"store i32 %value{n}, {pointer_type} %pointer{n}",
        ]
    lines += [
        f"%result = {_WORD_POINTER.format('%value0')}",
        f"store i32 %value{access_count // 2}, ptr addrspace(11) %result",
        "ret void",
    ]
    return "\n".join(
        [
            'target triple = "spirv-unknown-vulkan1.3-compute"',
            '@name = private constant [2 x i8] c"B\\00"',
            "define void @main() #0 {",
            *(f"  {line}" for line in lines),
            "}",
            'attributes #0 = { "hlsl.numthreads"="1,1,1" "hlsl.shader"="compute" }\n',
        ]
    )


def measure_seconds(ir):
    """Return the shortest elapsed time of compiling `ir`. LLVM runs in another process."""
    durations = []
    for _ in range(REPETITIONS):
        start = time.perf_counter()
        spv = compile_spirv(ir, time_limit=0)
        durations.append(time.perf_counter() - start)
    spirv.validate(spv)
    return min(durations)


def _measure_growth(access_count):
    for memory in _ADDRESSES:
        small, large = (measure_seconds(build_shader(memory, n * access_count)) for n in (1, 10))
        yield [memory, small, large, large / small]


def _count_instructions():
    paths = sorted([*spirv.HLSL.glob("*.hlsl"), *ROOT.glob("examples/hlsl/*.hlsl")])
    rows = []
    for path in paths:
        modules = [compile_spirv(spirv.compile_hlsl(path, level)) for level in (0, 3)]
        rows.append([path.stem, *(spirv.compute_statistics(spv).instructions for spv in modules)])
    return [*rows, ["total", *(sum(row[column] for row in rows) for column in (1, 2))]]


def print_report(access_count=ACCESS_COUNT):
    print_table(
        "SPIR-V instructions of HLSL shaders", ["shader", "-O0", "-O3"], _count_instructions()
    )
    columns = ["memory", *(f"{n * access_count} accesses, s" for n in (1, 10)), "ratio"]
    print_table("Time to compile one block to SPIR-V", columns, _measure_growth(access_count))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("access_count", type=int, nargs="?", default=ACCESS_COUNT)
    print_report(parser.parse_args().access_count)
