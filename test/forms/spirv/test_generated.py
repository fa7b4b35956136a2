"""Test that generated shaders compile to valid Vulkan SPIR-V, and that lavapipe's results match
their IR."""

import pytest

from harness.drivers import spirv
from harness.drivers.consumers import lavapipe
from harness.drivers.tools import scaled
from harness.generators import shaders


@pytest.mark.parametrize("seed", range(scaled(20, 1000)))
def test_shader_is_valid_with_only_our_merge_instructions(seed):
    spirv.compile_checked(shaders.generate_sample(seed))


def assert_results_are_correct(texts, passes="spirv-structurizer"):
    jobs = [(spirv.compile_checked(text, passes), shaders.build_input_buffer()) for text in texts]
    for index, (text, buffer) in enumerate(zip(texts, lavapipe.run_all(jobs), strict=True)):
        assert buffer == shaders.compute_expected_buffer(text), f"shader {index} of the batch"


@pytest.mark.parametrize("options", ["no-terminal-exits", "clone-budget=0", "clone-budget=500"])
def test_shaders_are_valid_and_correct_with_each_option(options):
    texts = [
        shaders.generate(shape, 30, seed, effects="none")
        for shape in ("c-like", "gotos", "irreducible", "early-returns")
        for seed in range(scaled(1, 10))
    ]
    assert_results_are_correct(texts, f"spirv-structurizer<{options}>")
