"""Each shader in test/cases/spirv behaves as its first line specifies, on each capable device.

HLSL is compiled at -O0 and at -O3. A shader that `CASES` gives no buffer has 64 lanes, each of
which owns 128 words, and its expected result is the CPU's for the same IR.
"""

import random
import re
from math import nan
from typing import NamedTuple

import pytest

from harness.drivers import consumers, spirv, tools
from harness.drivers.consumers import READ_ONLY_STORAGE, STORAGE, UNIFORM, Binding, Job
from harness.oracles import cpu_shader
from harness.oracles.float_accuracy import FORMATS
from llvm_structurize import StructurizeError
from llvm_structurize.targets import compile_spirv

DIRECTORY = tools.CASES / "spirv"
_rng = random.Random(0)
LANE_WORDS = [_rng.getrandbits(_rng.choice((32, 32, 4))) for _ in range(64 * 128)]
LANE_WORDS[:2], LANE_WORDS[128:130] = (0, 64), (4, 0)  # Powers of two, as 64-bit integers.


class Case(NamedTuple):
    words: list = LANE_WORDS
    expected: "list | None" = None  # Every writable buffer, concatenated. None is the CPU's result.
    extra_bindings: tuple = ()
    error: "str | None" = None  # A pattern for the compile error that is acceptable too.
    may_need_feature: bool = False  # Otherwise it has no optional capability, and runs on OpenGL.


def encode_floats(numbers):
    return [FORMATS["float"].encode(number) for number in numbers]


def make_branch_case():
    fields = []
    for base in range(0, len(LANE_WORDS), 128):
        x, y, z = LANE_WORDS[base : base + 3]
        fields += (7, y, z) if x & 1 else (7, 7, 7)
    return Case(LANE_WORDS, LANE_WORDS + fields, (Binding(1, STORAGE, [7] * len(fields)),))


ONE_TO_EIGHT = list(range(1, 9))
PARAMETERS = Binding(1, UNIFORM, encode_floats(range(24)))
CASES = {
    "101-accesses": Case([-1] * 101, list(range(101))),
    "add-overflow-i48": Case(may_need_feature=True),
    "atomic-default": Case([1, 2, 3, -1], [2, 3, 4, 0]),
    "bounds-check-traps": Case(
        [*range(8), *[0] * 8], [5, 5, 5, 5, 4, 5, 6, 5, 77, 77, 77, 77, 0, 0, 0, 0]
    ),
    "buffer-first-used-in-branch": make_branch_case(),
    "buffer-pointer-arithmetic": Case([0] * 4, [100, 101, 102, 103]),
    "cbuffer-array": Case([-1] * 4, [*encode_floats([0, 4]), -1, -1], (PARAMETERS,)),
    "cbuffer-vector-array": Case([-1] * 16, encode_floats([8, 9, 10, 11] * 4), (PARAMETERS,)),
    "compare-exchange-retry-loop": Case([*ONE_TO_EIGHT, 0], [*ONE_TO_EIGHT, 36]),
    "exit-test-after-branch": Case([*range(8), *[0] * 8], [*ONE_TO_EIGHT, 0, 1, 1, 2, 2, 3, 3, 4]),
    "extractelement-narrow-index": Case(),
    "fcmp-uno": Case(encode_floats([nan, 0, 2, nan]), [1, 0, 0, 1]),
    "fence": Case([0] * 4, [7] * 4),
    "float3-buffer": Case(
        encode_floats(range(16)), encode_floats([*range(0, 24, 2), 12, 13, 14, 15])
    ),
    "inverted-fcmp": Case(encode_floats([nan] * 4), [15, 15, 13, 13]),
    "local-struct-copy-after-float3": Case(),
    "loop-nest": Case([0, 1, 2, 3], [0, 11, 22, 33], error="loops nest .* max-depth"),
    "memcpy-loop-keyerror": Case(),
    "memset-over-padding": Case(),
    "memset-partial-word": Case(),
    "memset-variable-start": Case(),
    "popcount-64": Case(may_need_feature=True),
    "read-only-buffer": Case([0] * 4, [5, 6, 7, 8], (Binding(1, READ_ONLY_STORAGE, [5, 6, 7, 8]),)),
    "reverse-twenty-bits": Case(),
    "round-ties": Case([1, 5], [1, 3]),
    "select-resource": Case(
        ONE_TO_EIGHT,
        [14, 6, 16, 8, 5, 6, 7, 8, *range(10, 18)],
        (Binding(1, STORAGE, list(range(10, 18))),),
    ),
    "shift-array": Case(),
    "single-trip-breaks": Case([5, 70, 90, 99], [6, 71, 91, 100]),
    "triple-without-vendor": Case([1, 2], [2, 3]),
    # The lanes race, but these values give one result in any order.
    "vector-and": Case([1, -1, 6, 2, 0, 1, 9, -3, 3, 50, 60, 4, 70, -7, 8, 80], [3, -7, 8, 4] * 4),
    "vector-of-bytes": Case(),
    "wave-max-signed": Case(list(range(-4, 4)), [3] * 8, may_need_feature=True),
    "wave-sum-before-counted-loop": Case(
        ONE_TO_EIGHT, [2310] * 3 + [2334] * 5, may_need_feature=True
    ),
    "wave-sum-on-break-path": Case(
        ONE_TO_EIGHT, [3, 3, 7, 7, 11, 11, 15, 15], may_need_feature=True
    ),
    "zero-workgroup-linked": Case([1, 0, 0, 0], [5, 0, 0, 0]),
}


def read_ir(path, level=None, options=()):
    if path.suffix == ".ll":
        return path.read_text()
    # Only clang's own headers declare `and` and `select`.
    headers = tools.get_llvm_source("clang/lib/Headers") if path.stem == "vector-and" else DIRECTORY
    return spirv.compile_hlsl(path, level, ["-isystem", str(headers), *options])


def test_each_file_has_a_case():
    assert {path.stem for path in DIRECTORY.iterdir() if path.suffix != ".h"} == set(CASES)


@pytest.mark.parametrize(("suffix", "level"), [("ll", None), ("hlsl", 0), ("hlsl", 3)])
def test_each_case_gives_its_expected_buffer(suffix, level):
    failures, jobs, expected = [], {}, {}
    for path in sorted(DIRECTORY.glob(f"*.{suffix}")):
        name, case, ir = path.stem, CASES[path.stem], read_ir(path, level)
        try:
            spv = compile_spirv(ir)
            spirv.validate(spv)
        except (StructurizeError, spirv.ToolError) as error:
            is_acceptable = isinstance(error, StructurizeError) and case.error
            if not (is_acceptable and re.search(case.error, str(error))):
                failures.append(f"{name}: {error}")
            continue
        capabilities = consumers.get_optional_capabilities(spv)
        if capabilities and not case.may_need_feature:
            failures.append(f"{name} needs {sorted(capabilities)}")
        jobs[name] = Job(spv, case.words, 1, case.extra_bindings)
        expected[name] = case.expected or cpu_shader.run_shader(ir, case.words)
    for (name, device_name), actual in consumers.run_on_devices(jobs).items():
        if name == "compare-exchange-retry-loop" and device_name != consumers.lavapipe.name:
            continue  # naga rejects any use of the result of a compare-exchange.
        if difference := describe_difference(expected[name], actual):
            failures.append(f"{name} on {device_name}: {difference}")
    assert not failures, "\n".join(failures)


def describe_difference(expected, actual):
    """Return the first word in which a device's result `actual` is wrong, or None."""
    if isinstance(actual, consumers.Failure):
        return actual.reason
    for index, (expected_word, actual_word) in enumerate(zip(expected, actual, strict=True)):
        if (expected_word - actual_word) % 2**32:
            return f"word {index} is {actual_word}, expected {expected_word}"
    return None


def test_a_fence_names_a_storage_class():
    uniform_memory = 0x40  # The semantics bit for storage buffers.
    text = spirv.disassemble(compile_spirv(read_ir(DIRECTORY / "fence.ll")))
    (semantics,) = re.findall(r"OpMemoryBarrier \S+ (\S+)", text)
    mask = int(re.search(rf"{semantics} = OpConstant \S+ (\d+)", text)[1])
    assert mask & uniform_memory, f"the fence does not order the buffer: {mask:#x}"


def test_the_zero_initializer_of_workgroup_memory_is_kept():
    """A run cannot show it, since each device's workgroup memory may hold zeros anyway."""
    ir = read_ir(DIRECTORY / "zero-workgroup-linked.ll")
    assert compile_spirv(ir) != compile_spirv(ir.replace("zeroinitializer", "undef"))


@pytest.mark.parametrize("level", [0, 3])
def test_maximal_reconvergence_needs_only_the_flag_of_clang(level):
    name = "wave-sum-on-break-path"
    options = ["-Xclang", "-fspv-enable-maximal-reconvergence"]
    spv = compile_spirv(read_ir(DIRECTORY / f"{name}.hlsl", level, options))
    spirv.validate(spv)
    assert re.search(r"OpExecutionMode \S+ MaximallyReconvergesKHR", spirv.disassemble(spv))
    assert consumers.lavapipe.run(spv, CASES[name].words, 1) == CASES[name].expected
