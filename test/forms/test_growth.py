"""Test that output size is linear in input size, and that a state machine's cost per transition is
nearly independent of its state count."""

import functools
import re

import pytest

from harness.drivers.tools import scaled
from harness.generators import shapes
from harness.oracles import wave
from llvm_structurize import structurize

FORMS = ("structurizecfg", "scopenested", "spirv-structurizer", "structurize-regions")
# SPIR-V allows 1,023 levels, and the nested loops have one for every two blocks.
SMALL_BLOCK_COUNT, LARGE_BLOCK_COUNT = 200, scaled(1000, 2000)
generate_function = functools.cache(
    lambda shape, block_count: shapes.generate(shape, block_count, 0)
)


def count_instructions(text):
    """Return the instruction count of `text`, counting a phi once per incoming value and a switch
    once per case."""
    return text.count("\n  ") + text.count("], [")


def measure_growth(shape, block_count, form):
    text = generate_function(shape, block_count)
    if (shape, form) == ("nested-loops", "spirv-structurizer"):
        form += "<max-depth=1023>"
    return count_instructions(structurize(text, form, verify=False)) / count_instructions(text)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("shape", shapes.SHAPES)
def test_output_is_linear(shape, form):
    assert measure_growth(shape, LARGE_BLOCK_COUNT, form) < 1.3 * measure_growth(
        shape, SMALL_BLOCK_COUNT, form
    )


@pytest.mark.parametrize("form", scaled(["scopenested"], FORMS))
def test_a_ladder_of_8000_blocks(form):
    assert measure_growth("ladder", 8000, form) < 1.1 * measure_growth(
        "ladder", SMALL_BLOCK_COUNT, form
    )


def build_state_machine(state_count):
    """Return @f with `state_count` states. Each branches to one of two others on a bit of %a, for
    %b steps."""
    targets = " ".join(f"i32 {n}, label %s{n}" for n in range(1, state_count))
    lines = ["declare void @emit(i32)", "define i32 @f(i32 %a, i32 %b) {", "entry:"]
    lines += [f"%first = urem i32 %a, {state_count}", f"switch i32 %first, label %s0 [ {targets} ]"]
    for n in range(state_count):
        predecessors = [(n - 1) % state_count, (n - 7) % state_count]
        incoming = ", ".join(f"[ %left{s}, %go{s} ]" for s in predecessors)
        lines += [
            f"s{n}:\n%fuel{n} = phi i32 [ %b, %entry ], {incoming}\ncall void @emit(i32 {n})",
            f"%left{n} = sub i32 %fuel{n}, 1\n%stop{n} = icmp eq i32 %left{n}, 0",
            f"br i1 %stop{n}, label %done, label %go{n}",
            f"go{n}:\n%mix{n} = xor i32 %a, %left{n}\n%bit{n} = trunc i32 %mix{n} to i1",
            f"br i1 %bit{n}, label %s{(n + 1) % state_count}, label %s{(n + 7) % state_count}",
        ]
    text = "\n".join([*lines, "done:", "ret i32 0", "}\n"])
    return re.sub(r"(?m)^(?=%|call|br|ret|switch)", "  ", text)


def measure_issued_per_transition(state_count, step_count=200):
    text = build_state_machine(state_count)
    flow, lanes = structurize(text), [(12345, step_count)]
    outcome = wave.run(flow, lanes, "flow")
    assert outcome.traces == wave.run_reference(text, lanes).traces
    return outcome.issued / step_count


def test_state_machine_does_not_test_every_predicate():
    """Compare with an if chain, which would issue a compare and a branch per state on every
    transition."""
    chain, issued = 2 * 60, measure_issued_per_transition(60)
    assert issued < chain / 2
    assert measure_issued_per_transition(240) < 1.3 * issued


def test_flow_form_does_not_flatten_a_nest_outside_loops():
    """Check for selectors: flattening would need them, and about twice the instructions."""
    assert "selector" not in structurize(generate_function("early-returns", SMALL_BLOCK_COUNT))
