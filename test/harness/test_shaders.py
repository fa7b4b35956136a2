"""A shader computes the same results as its function, under the JIT and on lavapipe."""

import functools

import pytest

from harness.drivers import spirv
from harness.drivers.consumers import Failure, lavapipe, naga, tint
from harness.generators import shaders, shapes
from harness.oracles import jit

DIVERGENT_WAVE_CALL = """
declare i32 @wave(i32) convergent
define i32 @f(i32 %a, i32 %b) convergent {
entry:
  %odd = trunc i32 %a to i1
  br i1 %odd, label %sum, label %done
sum:
  %total = call i32 @wave(i32 %b)
  br label %done
done:
  %result = phi i32 [ -1, %entry ], [ %total, %sum ]
  ret i32 %result
}
"""
INFINITE_LOOP = """
declare void @emit(i32)
define i32 @f(i32 %a, i32 %b) {
entry:
  br label %loop
loop:
  br label %loop
}
"""


@pytest.mark.parametrize(
    "features", [{}, {"corner_cases": True}, {"numbered": True, "hints": True}]
)
def test_expected_buffer_matches_the_function(features):
    text = shapes.generate("c-like", 30, 0, types=("vector",), **features)
    expected = []
    for (a, b), (result, trace) in zip(shaders.INPUTS, jit.run(text), strict=True):
        digest = functools.reduce(lambda old, value: old * 1000003 + value, trace, 0)
        expected += (a, b, result, (digest + 2**31) % 2**32 - 2**31)
    assert shaders.compute_expected_buffer(shaders.wrap_function(text)) == expected


def test_unpredictable_shader_is_rejected():
    with pytest.raises(ValueError, match="subgroup sum"):
        shaders.compute_expected_buffer(shaders.wrap_function(DIVERGENT_WAVE_CALL, "sum"))
    with pytest.raises(AssertionError, match="did not return"):
        shaders.compute_expected_buffer(shaders.wrap_function(INFINITE_LOOP))
    with pytest.raises(ValueError, match="no trace"):
        shaders.generate("ladder", 10, 0, effects="store")


def test_lavapipe_agrees_with_the_jit():
    texts = [
        shaders.generate(shape, 16, 1, wave=wave)
        for shape in ("c-like", "gotos")
        for wave in ("none", "calls", "tokens")
    ]
    jobs = [(spirv.compile_with_opt(text), shaders.build_input_buffer()) for text in texts]
    assert lavapipe.run_all(jobs) == [shaders.compute_expected_buffer(text) for text in texts]


def test_sum_reduces_the_active_lanes_of_each_subgroup():
    spv = spirv.compile_with_llc(shaders.wrap_function(DIVERGENT_WAVE_CALL, "sum"))
    words = lavapipe.run(spv, shaders.build_input_buffer([(lane, lane) for lane in range(16)]))
    assert (
        words[2 :: shaders.WORDS_PER_LANE] == [-1, 1 + 3 + 5 + 7] * 4 + [-1, 9 + 11 + 13 + 15] * 4
    )


def test_failed_shader_does_not_affect_the_next():
    text, words = shaders.wrap_function(DIVERGENT_WAVE_CALL), shaders.build_input_buffer()
    spv = spirv.compile_with_llc(text)
    first, broken, last = lavapipe.run_all([(spv, words), (spv[:40], words), (spv, words)])
    assert first == last == shaders.compute_expected_buffer(text)
    assert isinstance(broken, Failure)


def test_timeout():
    spv = spirv.compile_with_llc(shaders.wrap_function(DIVERGENT_WAVE_CALL))
    with pytest.raises(AssertionError, match="timed out"):
        lavapipe.run(spv, shaders.build_input_buffer(), timeout=1e-5)


def test_naga_and_tint_accept_wgsl():
    text = """@group(0) @binding(0) var<storage, read_write> words: array<i32>;
        @compute @workgroup_size(1) fn main() { if words[0] > 0 { words[1] = -7; } }"""
    assert naga.run(text, [1, 2], groups=1) == [1, -7]
    no_error, error = tint.find_errors([text, text.replace("words[1] = -7", "workgroupBarrier()")])
    assert no_error is None and "uniform control flow" in error.reason
