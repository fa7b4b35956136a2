"""The interpreter against real subgroup sums, on lavapipe.

A shader writes each lane's result and a hash of what it emitted. Both depend on every sum that the
lane received, and so on the active lanes at each call.
"""

import functools

import pytest

from harness.drivers import spirv
from harness.drivers.consumers import lavapipe
from harness.drivers.tools import CASES
from harness.generators import shaders, shapes
from harness.generators.sketch import build_sketch
from harness.oracles.wave import generate_divergent_inputs, run, run_reference

WAVES = [generate_divergent_inputs(shaders.SUBGROUP_SIZE, seed) for seed in range(6)]

# None has a call whose active lanes SPIR-V leaves unspecified: after a fall-through, or in a loop
# with several edges to its continue target.
STRUCTURED = {
    "if and else": "entry -> p q : j; p* -> j; q* -> r k : k; r* -> k; k* -> j; j*",
    "early return": "entry -> p j : j; p* -> early k : k; early*; k* -> j; j*",
    "switch": "entry -> p q r j : j; p* -> j; q* -> j; r* -> j; j*",
    "break path": """entry -> head; head* -> body : end next; body -> out rest : rest
        out* -> end; rest* -> next; next* -> head; end*""",
    "continue": """entry -> head; head -> end body : end next; body -> skip rest : rest
        skip -> next; rest -> next; next -> head; end*""",
    "nested loops": """entry -> outer; outer* -> inner : end latch; inner* -> step : after step
        step* -> after inner; after* -> latch; latch* -> end outer; end*""",
}


def compute_words(outcome):
    """Return each lane's result and hash in `outcome`, as the shader writes them."""
    hashes = (
        functools.reduce(lambda hash_, event: (hash_ * 1000003 + event[1]) % 2**32, trace, 0)
        for trace in outcome.traces
    )
    return list(zip(outcome.results, hashes, strict=True))


def compile_sketch(text):
    shader = shaders.wrap_function(text, "sum").replace("blockaddress(@f", "blockaddress(@main")
    return spirv.PIPELINE.second_half(shader)


def assert_device_agrees(spv, interpret):
    spirv.validate(spv)
    buffer = lavapipe.run(
        spv, shaders.build_input_buffer([lane for wave in WAVES for lane in wave])
    )
    unsigned = [word % 2**32 for word in buffer]
    actual = list(
        zip(
            unsigned[2 :: shaders.WORDS_PER_LANE],
            unsigned[3 :: shaders.WORDS_PER_LANE],
            strict=True,
        )
    )
    assert actual == [lane for wave in WAVES for lane in compute_words(interpret(wave))], (
        "the sums differ"
    )


@pytest.mark.parametrize("name", STRUCTURED)
def test_mask_stack_agrees_on_declared_merges(name):
    text = build_sketch(STRUCTURED[name])
    assert_device_agrees(compile_sketch(text), lambda wave: run(text, wave, "spirv"))


def test_buffer_detects_different_active_lanes():
    # The declared merges put the break path inside the loop, and the reference puts it after.
    text = build_sketch(STRUCTURED["break path"])
    with pytest.raises(AssertionError, match="the sums differ"):
        assert_device_agrees(compile_sketch(text), lambda wave: run_reference(text, wave))


@pytest.mark.parametrize("case", ["switch-fallthrough-wave", "wave-in-two-predecessor-latch"])
def test_reference_agrees_on_test_cases(case):
    text = (CASES / f"{case}.ll").read_text()
    spv = spirv.compile_with_opt(shaders.wrap_function(text, "sum"))
    assert_device_agrees(spv, lambda wave: run_reference(text, wave))


@pytest.mark.parametrize("shape", ["c-like", "gotos", "many-exits", "nested-loops"])
@pytest.mark.parametrize("seed", range(2))
def test_reference_agrees_on_generated_shaders(shape, seed):
    text = shapes.generate(shape, 20, seed, wave="calls", effects="call")
    spv = spirv.compile_with_opt(shaders.wrap_function(text, "sum"))
    assert_device_agrees(spv, lambda wave: run_reference(text, wave))
