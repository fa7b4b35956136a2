"""The JIT comparison gives known results, and detects each kind of miscompilation."""

import pytest

from harness.drivers.tools import CASES
from harness.oracles import jit

COUNTDOWN = """
declare void @emit(i32)
define i32 @f(i32 %a, i32 %b) {
entry:
  %start = and i32 %a, 7
  br label %loop
loop:
  %i = phi i32 [ %start, %entry ], [ %next, %loop ]
  call void @emit(i32 %i)
  call void @emit(i32 %b)
  %next = sub i32 %i, 1
  %more = icmp sgt i32 %i, 0
  br i1 %more, label %loop, label %done
done:
  ret i32 %next
}
"""


def test_result_and_trace():
    assert jit.run(COUNTDOWN, [(1, -9)]) == [(-1, (1, -9, 0, -9))]


def test_max_effects_truncates_the_trace():
    assert jit.run(COUNTDOWN, [(1, 9)], max_effects=3) == [(jit.EFFECT_LIMIT, (1, 9, 0))]


def test_layout_and_metadata_are_ignored():
    marked = COUNTDOWN.replace("label %done", "label %done, !dx.BranchKind !0") + "!0 = !{i32 1}"
    assert jit.run(marked.replace("\n", " ")) == jit.run(COUNTDOWN)


def test_merge_calls_are_ignored():
    address = "ptr blockaddress(@f, %done)"
    calls = (
        f"  call void (...) @llvm.spv.loop.merge({address}, ptr blockaddress(@f, %loop), i32 0)\n"
        f"  call void @llvm.spv.selection.merge.p0({address}, i32 0)\n"
    )
    assert jit.run(COUNTDOWN.replace("  br i1", calls + "  br i1")) == jit.run(COUNTDOWN)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("ret i32 %next", "ret i32 %i", "the result was -1 and is now 0"),
        ("@emit(i32 %b)", "@emit(i32 %i)", "side effect 1 was"),
        ("ret i32 %next", "br label %done", "is now step limit"),
        ("ret i32 %next", "unreachable", "is now unreachable"),
        ("br i1 %more", "br i1 true", "effect limit"),
    ],
)
def test_detects_injected_bugs(old, new, message):
    with pytest.raises(AssertionError, match=message):
        jit.assert_same_behavior(COUNTDOWN, COUNTDOWN.replace(old, new))


def test_invalid_ir_is_not_run():
    with pytest.raises(RuntimeError, match="does not dominate"):
        jit.run(COUNTDOWN.replace("and i32 %a", "and i32 %i"))


@pytest.mark.parametrize("path", sorted(CASES.glob("*.ll")), ids=lambda path: path.stem)
def test_cases_take_several_paths(path):
    assert len(set(jit.run(path.read_text()))) >= 3


def test_boolean_parameters_get_every_combination():
    outcomes = jit.run((CASES / "self-loop-in-irreducible-cycle.ll").read_text())
    assert [result for result, _ in outcomes] == [1, jit.STEP_LIMIT] * 2 + [0] + [
        jit.STEP_LIMIT
    ] * 3
