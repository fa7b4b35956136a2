"""Test the `Form` record. Every combination of features must preserve behavior."""

import functools
import itertools

import pytest

from harness.drivers.core import build_function
from harness.generators import shapes
from harness.generators.sketch import build_sketch
from harness.oracles import jit
from harness.oracles.invariants import FORMS, check_pipelines, merge_modules
from llvm_structurize import register_pass, structurize
from llvm_structurize.forms.form import Form, apply_form
from llvm_structurize.forms.lowering import Lowering
from llvm_structurize.forms.normalize import (
    FINAL_PASSES,
    INITIAL_PASSES,
    MERGE_EXITS,
    SPLIT_DUPLICATE_EDGES,
)
from llvm_structurize.pipeline.registry import PASSES
from llvm_structurize.structure.config import ArmOrder, FormFeatures, Limits, Ordering


@functools.cache
def build_sample_module():
    waves = ("none", "calls")
    functions = {
        f"s{n}": shapes.generate_sample(n, blocks=20, wave=waves[n % 2]) for n in range(8, 14)
    }
    text = merge_modules(functions | {"no_join": build_sketch("entry -> x y z; x*; y*; z*")})
    return text, jit.run_all(text)


@pytest.mark.parametrize(
    ("has_else", "has_jumps", "has_explicit_outputs", "is_restricted"),
    list(itertools.product((False, True), repeat=4)),
)
def test_each_feature_combination_preserves_behavior(
    has_else, has_jumps, has_explicit_outputs, is_restricted, monkeypatch
):
    """Build a form from the parameters. With `is_restricted`, it has all of SPIR-V's
    restrictions."""
    features = FormFeatures(
        has_else=has_else,
        has_structured_exits=has_jumps,
        has_explicit_outputs=has_explicit_outputs,
        breaks_through_switch=not is_restricted,
        reconverges_only_at_merges=is_restricted,
    )
    form = Form(
        features,
        [
            *INITIAL_PASSES,
            SPLIT_DUPLICATE_EDGES,
            *([] if has_jumps else [MERGE_EXITS]),
            *FINAL_PASSES,
        ],
        Ordering(ArmOrder.SOURCE_ORDER),
        Limits(max_if_chain_length=2 if is_restricted else None),
        lambda function, root: Lowering(function).run(root),
    )
    monkeypatch.setitem(PASSES, "new-form", None)  # Unregisters the pass at teardown.
    register_pass("new-form")(lambda function: apply_form(function, form))
    text, expected = build_sample_module()
    jit.assert_outcomes(expected, structurize(text, "new-form", verify=False))


@pytest.mark.parametrize("name", FORMS.values())
def test_each_form_reports_its_normalization_passes(name):
    names = []
    PASSES[name].run(build_function("e -> a j; a -> j; j"), names.append)
    assert "add-cycle-hubs" in names and names[-1] == "repair-ssa"


def test_flow_form_names_its_new_blocks():
    function = build_function("e -> a j; a -> b j; b -> j; j", b="call void @emit(i32 0)")
    PASSES[FORMS["flow"]].run(function)
    assert [block.name for block in function.blocks] == ["e", "a", "b", "Flow", "j"]


@pytest.mark.parametrize(("step", "latch"), [("", "s"), ("call void @emit(i32 0)", "dx.LoopLatch")])
def test_an_empty_block_serves_as_the_latch_of_a_scope_nested_loop(step, latch):
    function = build_function("e -> h; h -> s x; s -> h; x", s=step)
    PASSES[FORMS["scopenest"]].run(function)
    header = next(block for block in function.blocks if block.name == "h")
    assert [predecessor.name for predecessor, _ in function.incoming()[header]] == ["e", latch]


@pytest.mark.parametrize("name", FORMS.values())
def test_case_that_exits_the_loop_bypasses_the_switch_merge_block(name):
    graph = "entry -> head; head -> out x y; x* -> join; y* -> join; join* -> head; out"
    check_pipelines(build_sketch(graph), [name])
