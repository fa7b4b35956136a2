"""Test that the checks of the other tests detect bugs that are injected into the package.

Each check first passes on the same input, so only the injected bug can make it fail.
"""

import pytest

from harness.generators import shapes, small_graphs
from harness.generators.sketch import build_sketch
from harness.oracles.invariants import FORMS, check_graphs, check_pipelines, check_waves
from llvm_structurize.analysis import early_exits
from llvm_structurize.forms.lowering import Lowering
from llvm_structurize.structure import block_order
from llvm_structurize.transforms import tail_duplication
from llvm_structurize.transforms.compares import CompareInverter

BEHAVIOR_MISMATCH = r"input \d+: (side effect|the result)"
LANE_MISMATCH = "is run by other lanes"
FORMS_WITH_EXITS = ("scopenest", "spirv")
GRAPHS = list(small_graphs.enumerate_graphs(4))[::120]
EARLY_EXIT = build_sketch(
    "entry -> head; head -> done body; body -> early head; early*; done -> end; end"
)


@pytest.fixture
def assert_detected(monkeypatch):
    def run_checks(bug, diagnostic, *checks):
        for check in checks:
            check()
        monkeypatch.setattr(*bug)
        for check in checks:
            with pytest.raises(AssertionError, match=diagnostic):
                check()

    return run_checks


def enter_with_swapped_inputs(self, block, enter=Lowering.enter_block):
    """Swap constant incoming values of `block`. The IR stays valid, so only execution detects
    it."""
    if not self.current_block and len(self.unresolved_edges) > 1:
        first, second = (edge.args for edge in self.unresolved_edges[:2])
        for index, pair in enumerate(zip(first, second, strict=True)):
            if all(value and value[0] != "%" for value in pair):
                second[index], first[index] = pair
    return enter(self, block)


def assert_behavior_checks_detect(assert_detected, bug, form):
    text = shapes.generate("irreducible", 30, 1)
    assert_detected(
        bug,
        BEHAVIOR_MISMATCH,
        lambda: check_pipelines(text, [FORMS[form]]),
        lambda: check_graphs(GRAPHS, "call", [form]),
    )


@pytest.mark.parametrize("form", FORMS)
def test_swapped_phi_input(assert_detected, form):
    bug = (Lowering, "enter_block", enter_with_swapped_inputs)
    assert_behavior_checks_detect(assert_detected, bug, form)


@pytest.mark.parametrize("form", FORMS)
def test_dropped_negation(assert_detected, form):
    bug = (CompareInverter, "apply", lambda self: None)
    assert_behavior_checks_detect(assert_detected, bug, form)


@pytest.mark.parametrize("form", FORMS_WITH_EXITS)
def test_exit_block_moved_into_its_loop(assert_detected, form):
    bug = (early_exits, "is_lane_local", lambda block: True)
    assert_detected(bug, LANE_MISMATCH, lambda: check_waves(EARLY_EXIT, [form]))


@pytest.mark.parametrize("form", FORMS)
def test_exit_block_moved_into_a_loop_for_an_unused_token(assert_detected, form):
    def extend_over_the_exit(graph, loops, tokens, extend=block_order.extend_loops):
        exit_blocks = [node for node, block in enumerate(graph.blocks) if block.name == "early"]
        return extend(graph, loops, [token._replace(users=exit_blocks) for token in tokens])

    anchor = "token @llvm.experimental.convergence.anchor()"
    text = EARLY_EXIT.replace("head:\n", f"head:\n  %inner = call {anchor}\n")
    text = text.replace("early:\n", f"early:\n  %own = call {anchor}\n")
    text = text.replace("@wave(i32 %b)", '@wave(i32 %b) [ "convergencectrl"(token %own) ]')
    text += f"declare {anchor}\n"
    bug = (block_order, "extend_loops", extend_over_the_exit)
    assert_detected(bug, LANE_MISMATCH, lambda: check_waves(text, [form]))


@pytest.mark.parametrize("form", FORMS_WITH_EXITS)
def test_cloned_convergent_call(assert_detected, form):
    text = build_sketch("entry -> one tail; one -> two tail; two -> rest tail; rest; tail*")
    text = text.replace("  call void @emit(i32 %tail.sum)\n  ret i32 0", "  ret i32 %tail.sum")
    # Without a target triple, a function with a convergent call gets no tail duplication.
    text = 'target triple = "nvptx64-nvidia-cuda"\n' + text
    assert_detected(
        (tail_duplication, "can_duplicate", lambda block: True),
        f"cloned|{LANE_MISMATCH}",
        lambda: check_waves(text, [form]),
        lambda: check_pipelines(text, [FORMS[form]]),
    )
