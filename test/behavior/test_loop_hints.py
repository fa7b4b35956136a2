"""Test that a loop has `!llvm.loop` metadata after a pass only if it had that metadata before."""

import itertools

import pytest

from harness.drivers.host import run_main, run_opt, strip_merge_calls
from harness.drivers.tools import CASES, scaled
from harness.generators import shapes
from harness.oracles.invariants import FORMS, annotate_failures, build_graph
from llvm_structurize import parse_module, structurize

UTILITY_PASSES = ("fix-irreducible", "unify-loop-exits", "lower-switch", "terminal-exits")


def get_hints_by_header(text):
    """Return the hint of each loop in `text`. As in LLVM, all its back edges must have the same
    one."""
    (function,) = parse_module(text).functions
    graph, hints = build_graph(function), {}
    for latch in graph.order:
        for header in graph.successors[latch]:
            if graph.dominates(header, latch):
                hint = function.blocks[latch].terminator.metadata.get("llvm.loop")
                hints.setdefault(function.blocks[header].name, set()).add(hint)
    return {name: hint for name, (hint, *others) in hints.items() if hint and not others}


@pytest.mark.parametrize("passes", [*FORMS.values(), *UTILITY_PASSES])
def test_generated_functions_preserve_loop_hints(passes):
    preserved_count = 0
    for shape, seed in itertools.product(shapes.SHAPES, range(scaled(5, 200))):
        before = shapes.generate(shape, 20, seed, hints="distinct", corner_cases=seed % 2)
        old, new = get_hints_by_header(before), get_hints_by_header(structurize(before, passes))
        with annotate_failures(f"{shape}, seed {seed}"):
            assert new.items() <= old.items()
            assert new == old or passes in UTILITY_PASSES
        preserved_count += len(new)
    assert preserved_count > 20


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("name", "flag"),
    [
        ("hint-on-one-of-two-back-edges", "-O2"),
        ("inner-hint-reaches-outer-loop", "-passes=loop-deletion"),
    ],
)
def test_infinite_loop_is_not_optimized_away(name, flag, form, tmp_path):
    after = structurize((CASES / "regressions" / f"{name}.ll").read_text(), FORMS[form])
    # At -O0 the code generator itself deletes an unused call that accesses no memory.
    assert run_main(run_opt(strip_merge_calls(after), flag), tmp_path, 0.3, "-O1") is None


def test_an_irreducible_cycle_does_not_take_the_hint_of_a_loop_inside_it():
    text = """define void @f(i1 %c) {
entry:
  br i1 %c, label %a, label %b
a:
  br label %b
b:
  br i1 %c, label %b, label %a, !llvm.loop !0
}
!0 = distinct !{!0, !{!"llvm.loop.mustprogress"}}
"""
    for passes in [*FORMS.values(), "fix-irreducible"]:
        assert get_hints_by_header(structurize(text, passes)).keys() <= {"b"}
