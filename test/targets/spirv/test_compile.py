"""End-to-end tests of `compile_spirv`: its input types, its two file types and its errors."""

import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.drivers import spirv
from harness.drivers.consumers import lavapipe, naga
from harness.drivers.differential import GENERATORS
from harness.drivers.tools import ROOT, require_tool
from harness.generators import shaders
from llvm_structurize import StructurizeError, structurize
from llvm_structurize.binding import codegen, llvm
from llvm_structurize.targets import compile_spirv
from llvm_structurize.targets.spirv import DEFAULT_TRIPLE, SPIRV
from llvm_structurize.targets.spirv.fixups.encoding import read_assembly

SHADER = (ROOT / "examples" / "shader.ll").read_text()
REPLACED_PASSES = [
    "Canonicalize natural loops",
    "Unnamed pass: implement Pass::getPassName()",  # This is reg2mem.
    "SPIRV split region exit blocks",
    "structurize SPIRV",
]


@pytest.mark.parametrize("device", [lavapipe, naga], ids=lambda device: device.name)
def test_the_example_runs(device):
    words = device.run(compile_spirv(SHADER), [1, 2, 3, 4, 5, 6, 7, 27], groups=1)
    assert words == [0, 1, 7, 2, 5, 8, 16, -1]


def test_every_input_type_gives_the_same_module():
    without_triple = SHADER.replace(f'target triple = "{DEFAULT_TRIPLE}"', "")
    inputs = [SHADER.encode(), llvm.assemble(SHADER), SHADER.replace("\n", "\r\n"), without_triple]
    assert {compile_spirv(each) for each in inputs} == {compile_spirv(SHADER)}


@pytest.mark.parametrize(
    ("kind", "seed"), [("hlsl", 0), ("memory", 0), *[("floats", seed) for seed in range(5)]]
)
def test_the_assembly_has_the_same_fixups_as_the_binary(kind, seed):
    text = GENERATORS[kind](seed).ir
    binary, assembly = compile_spirv(text), compile_spirv(text, filetype="asm").decode()
    # The assembler renumbers the ids, so both outputs are reassembled.
    assert spirv.assemble(assembly) == spirv.assemble(spirv.disassemble(binary))


def test_threads_and_earlier_shaders_do_not_change_a_module():
    texts = [shaders.generate("gotos", 8, seed) for seed in range(4)]
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(compile_spirv, texts * 2)) == list(map(compile_spirv, texts)) * 2


def test_a_function_that_may_not_be_inlined_needs_no_linking():
    helper = "define i32 @twice(i32 %x) noinline optnone {\n%y = shl i32 %x, 1\nret i32 %y\n}\n"
    spv = compile_spirv(SHADER.replace("mul i32 %n, 3", "call i32 @twice(i32 %n)") + helper)
    spirv.validate(spv)


def test_a_library_keeps_its_functions():
    library = "define i32 @twice(i32 %x) {\n%y = shl i32 %x, 1\nret i32 %y\n}\n"
    library += '@unused = global i32 0 #0\nattributes #0 = { "hlsl.shader"="compute" }\n'
    assembly = compile_spirv(library, triple="spirv-unknown-vulkan1.3-library", filetype="asm")
    assert b'LinkageAttributes "twice" Export' in assembly


def test_a_library_passes_vectors_of_narrow_integers():
    library = """define <2 x i16> @add(<2 x i16> %x, <2 x i16> %y) {
  %sum = add <2 x i16> %x, %y
  ret <2 x i16> %sum
}"""
    assembly = compile_spirv(library, triple="spirv-unknown-vulkan1.3-library", filetype="asm")
    assert (assembly.count(b"OpFunctionParameter"), assembly.count(b"OpIAdd")) == (2, 2)


def test_assembly_is_read_in_the_operand_order_of_the_binary():
    assembly = b"""%1 = OpExtInstImport "GLSL.std.450"
%2 = OpString "shader.hlsl"
%3 = OpTypeInt 32 0
%4 = OpUndef %3
%5 = OpLabel"""
    operands = [instruction.operands for instruction in read_assembly(assembly)]
    assert operands == [(1, '"GLSL.std.450"'), (2, '"shader.hlsl"'), (3, 32, 0), (3, 4), (5,)]


def test_workgroup_initializer_is_dropped_only_for_hlsl():
    text = spirv.compile_hlsl(spirv.HLSL / "scan.hlsl", 0)
    other = text.replace('"stack-protector-buffer-size"', '"other"')
    counts = [compile_spirv(ir, filetype="asm").count(b"OpControlBarrier") for ir in (text, other)]
    assert counts[1] == counts[0] + 1


@pytest.mark.parametrize("passes", [None, "verify<spirv>"])
def test_input_that_is_structured_already_keeps_its_merges(passes):
    spv = compile_spirv(structurize(SHADER, "spirv-structurizer"), passes=passes)
    spirv.validate(spv)
    assert lavapipe.run(spv, [1, 2, 3, 4, 5, 6, 7, 27], groups=1) == [0, 1, 7, 2, 5, 8, 16, -1]


def test_an_hlsl_library_calls_its_own_constructors():
    source = """[[vk::binding(0)]] RWStructuredBuffer<uint> Words;
static uint first = Words[0];
[shader("compute")] [numthreads(1, 1, 1)] void main() { Words[1] = first + 1; }"""
    options = [f"-I{ROOT}/examples/hlsl", "-target", "spirv-unknown-vulkan1.3-library"]
    text = spirv.compile_hlsl(source, 0, options)
    assert "@llvm.global_ctors" in text
    assert lavapipe.run(compile_spirv(text), [4, 0], groups=1) == [4, 5]


def test_an_internal_entry_point_is_kept():
    assert compile_spirv(SHADER.replace("define void", "define internal void")) == compile_spirv(
        SHADER
    )


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("junk", {}, "expected top-level entity"),
        (SHADER, {"triple": "spirv64-unknown-unknown"}, "is not SPIR-V for Vulkan"),
        (SHADER, {"passes": "fix-irreducible"}, "not in SPIR-V form"),
    ],
    ids=["not IR", "OpenCL", "not in the form"],
)
def test_invalid_input_raises_an_error(text, options, message):
    with pytest.raises(StructurizeError, match=message):
        compile_spirv(text, **options)


def test_the_limits_apply_to_each_run_of_llvm(monkeypatch):
    generate_code, used_limits = codegen.generate_code, set()

    def record_limits(text, machine, output_kind, limits, *arguments):
        used_limits.add(limits)
        return generate_code(text, machine, output_kind, limits, *arguments)

    monkeypatch.setattr(codegen, "generate_code", record_limits)
    compile_spirv(SHADER, time_limit=123, memory_limit=2**33)
    assert used_limits == {(123, 2**33)}


def count_executed_passes(*arguments):
    command = [require_tool("llc-22"), f"-mtriple={DEFAULT_TRIPLE}", "-O0", "-debug-pass=Structure"]
    process = subprocess.run([*command, *arguments], input=b"", capture_output=True, check=True)
    # The indented lines are passes that run. The others are tables that passes consult.
    names = [line.strip() for line in process.stderr.decode().splitlines() if line.startswith("  ")]
    analysis_suffixes = (
        "Manager",
        "Dominator Tree Construction",
        "Natural Loop Information",
        "nalysis",
    )
    analysis_suffixes += ("Remark Emitter", "Printing Pass", "Free MachineFunction")
    return Counter(name for name in names if not name.endswith(analysis_suffixes))


def test_stages_run_every_pass_once_except_the_replaced_ones():
    staged = count_executed_passes(f"-stop-before={SPIRV.stop_before}")
    staged += count_executed_passes(f"-start-after={SPIRV.start_after}")
    assert count_executed_passes() - staged == Counter(REPLACED_PASSES)
    assert not staged - count_executed_passes()
