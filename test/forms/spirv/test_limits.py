"""Test that deep nests and switches of over 16,383 cases are restructured or rejected with a
diagnostic."""

import pytest

from harness.drivers import spirv
from harness.drivers.tools import scaled
from harness.generators import shaders, shapes
from harness.oracles import jit
from llvm_structurize import StructurizeError, structurize

LEVEL_COUNT = 1100
VERIFIED_PIPELINE = "spirv-structurizer,verify<spirv>"
INPUTS = [(a, 3) for a in (0, 1, 255, 256, 257, 1022, 1023, 1024, 1099, 1100, 16383, 16390, -1)]


def build_function(lines):
    body = "\n".join(lines)
    return f"declare void @emit(i32)\ndefine i32 @f(i32 %a, i32 %b) {{\n{body}\n}}\n"


def format_test_block(number, otherwise):
    return (
        f"test{number}:\n  %stop{number} = icmp eq i32 %a, {number}\n"
        f"  br i1 %stop{number}, label %{otherwise}, label %test{number + 1}"
    )


def format_emit_block(name, value, target):
    return f"{name}:\n  call void @emit(i32 {value})\n  br label %{target}"


TAIL = "tail:\n  call void @emit(i32 -2)\n  ret i32 %b"


def build_early_exits(count):
    lines = [format_test_block(number, "tail") for number in range(count)]
    return build_function([*lines, format_emit_block(f"test{count}", -1, "tail"), TAIL])


def build_else_if_chain(count):
    lines = [
        f"{format_test_block(n, f'arm{n}')}\n{format_emit_block(f'arm{n}', n, 'tail')}"
        for n in range(count)
    ]
    return build_function([*lines, format_emit_block(f"test{count}", -1, "tail"), TAIL])


def build_if_nest(count):
    ends = [
        format_emit_block(f"end{n}", n, f"end{n - 1}" if n else "tail")
        for n in reversed(range(count))
    ]
    lines = [format_test_block(number, f"end{number}") for number in range(count)]
    return build_function(
        [*lines, format_emit_block(f"test{count}", -1, f"end{count - 1}"), *ends, TAIL]
    )


def build_loop_nest(count):
    lines = [f"head{n}:\n  br label %head{n + 1}" for n in range(count + 1)]
    lines.append(f"head{count + 1}:\n  %again = icmp eq i32 %b, 0\n  br label %latch{count}")
    lines += [
        f"latch{n}:\n  br i1 %again, label %head{n}, label %latch{n - 1}"
        for n in range(count, 0, -1)
    ]
    return build_function([*lines, "latch0:\n  ret i32 %a"])


def build_switch(case_count):
    cases = "\n".join(f"    i32 {key}, label %arm{key % 7}" for key in range(case_count))
    arms = [format_emit_block(f"arm{number}", number, "tail") for number in range(7)]
    return build_function([f"entry:\n  switch i32 %a, label %tail [\n{cases} ]", *arms, TAIL])


def assert_restructured(text):
    result = structurize(text, VERIFIED_PIPELINE)
    assert jit.run(result, INPUTS) == jit.run(text, INPUTS)
    return result


@pytest.mark.parametrize("shape", [build_early_exits, build_else_if_chain, build_if_nest])
def test_deep_selections_are_flattened(shape):
    assert_restructured(shape(LEVEL_COUNT))
    assert (
        spirv.compute_statistics(
            spirv.compile_checked(shaders.wrap_function(shape(LEVEL_COUNT)))
        ).depth
        <= 64
    )


def test_nest_at_the_limit_is_not_flattened():
    assert " phi " not in assert_restructured(build_if_nest(64))
    assert " phi " in assert_restructured(build_if_nest(65))
    assert " phi " not in structurize(build_if_nest(1023), "spirv-structurizer<max-depth=1023>")


def test_unsatisfiable_depth_error_names_the_option():
    with pytest.raises(StructurizeError, match="limit of 1, which the option max-depth can raise"):
        structurize(shapes.generate("c-like", 200, 0), "spirv-structurizer<max-depth=1>")


def test_loops_may_nest_to_the_limit_and_no_further():
    raised = "spirv-structurizer<max-depth=1023>,verify<spirv>"
    assert (
        structurize(build_loop_nest(1023), raised).count("call void (...) @llvm.spv.loop.merge")
        == 1023
    )
    with pytest.raises(
        StructurizeError, match="loops nest 1024 deep, and the limit is 1023"
    ) as error:
        structurize(build_loop_nest(1024), raised)
    assert "@f" in error.value.message and error.value.line


@pytest.mark.parametrize("case_count", [16383, 16384])
def test_switch_is_split_only_above_the_limit(case_count):
    assert (assert_restructured(build_switch(case_count)).count("switch i32") > 1) == (
        case_count > 16383
    )


def test_a_split_switch_is_valid():
    spirv.compile_checked(shaders.wrap_function(build_switch(16400)))


@pytest.mark.parametrize("shape", sorted(set(shapes.SHAPES) - {"nested-loops"}))
def test_large_function_passes_the_verifier(shape):
    text = shapes.generate(shape, scaled(1000, 8000), 0)
    assert ".merge" in structurize(text, VERIFIED_PIPELINE)
