"""Test that a phi has a fast-math flag only if the flag is valid for all its incoming values."""

import itertools
import re

import pytest

from harness.drivers.tools import CASES, scaled
from harness.generators import shapes
from harness.oracles import jit
from harness.oracles.invariants import FORMS, annotate_failures, check_pipelines
from llvm_structurize import parse_module, structurize

TWO_RETURNS = """define float @f(i1 %a, i1 %b, float %nan) {
entry:
  br i1 %a, label %other, label %split
other:
  ret float %nan
split:
  br i1 %b, label %one, label %exit
one:
  br label %exit
exit:
  %r = phi nnan float [ 1.0, %one ], [ 2.0, %split ]
  ret float %r
}
"""
LOOP_LIVE_OUT = """declare void @use(float)
declare float @any()
declare i1 @more()
define void @f() {
entry:
  br label %head
head:
  %first = call i1 @more()
  br i1 %first, label %body, label %done
body:
  %x = call float @any()
  %again = call i1 @more()
  br i1 %again, label %head, label %after
after:
  call void @use(float %x)
  %is.number = fcmp ord float %x, 0.0
  br i1 %is.number, label %number, label %done
number:
  %checked = phi nnan float [ %x, %after ]
  call void @use(float %checked)
  br label %done
done:
  ret void
}
"""


def instrument_nnan_phis(text):
    """Return `text` with each `nnan` phi yielding 7.0 for a NaN, since the JIT ignores a violated
    `nnan`."""
    module = parse_module(jit.normalize_module(text))
    for function in module.functions:
        for block in function.blocks:
            for param in block.params:
                if re.search("nnan|fast", param.flags):
                    name, param.name = param.name, "%" + function.fresh("raw")
                    param.flags, param.source = "", None
                    is_nan = "%" + function.fresh("is.nan")
                    block.body = (
                        f"\n  {is_nan} = fcmp uno float {param.name}, 0.0"
                        f"\n  {name} = select i1 {is_nan}, float 7.0, float {param.name}"
                        + block.body
                    )
    return str(module)


@pytest.mark.parametrize("form", FORMS)
def test_generated_functions_have_valid_phi_flags(form):
    for shape, seed in itertools.product(shapes.SHAPES, range(scaled(2, 200))):
        before = shapes.generate(shape, 25, seed, corner_cases=True, types=("float", "float", "i1"))
        with annotate_failures(f"{shape}, seed {seed}"):
            after = structurize(before, FORMS[form], validate=True)
            jit.assert_same_behavior(before, instrument_nnan_phis(after))


@pytest.mark.parametrize("form", FORMS)
def test_coalesced_phi_has_no_fast_math_flag(form):
    text = (CASES / "regressions" / "fast-math-on-shared-phi.ll").read_text()
    (function,) = parse_module(structurize(text, FORMS[form])).functions
    (t2,) = (block for block in function.blocks if block.name == "t2")
    flagged = {param.name for b in function.blocks for param in b.params if param.flags}
    reaching_q = {edge.args[0] for _, edge in function.incoming()[t2] if edge.args}
    assert reaching_q and not reaching_q & flagged


@pytest.mark.parametrize("passes", ["structurizecfg", "structurize-regions", "mergereturn"])
def test_another_return_does_not_pass_through_a_flagged_phi(passes):
    after = structurize(TWO_RETURNS, passes)
    (returned,) = re.findall(r"ret float (\S+)", after)
    assert f"{returned} = phi nnan" not in after


@pytest.mark.parametrize("form", FORMS)
def test_loop_live_out_does_not_inherit_a_later_phis_flag(form):
    after = structurize(LOOP_LIVE_OUT, FORMS[form])
    (tested,) = re.findall(r"fcmp \w+ float (\S+),", after)
    assert f"{tested} = phi nnan" not in after


def test_compare_used_by_a_phi_is_not_inverted():
    text = (CASES / "regressions" / "compare-read-by-phi.ll").read_text()
    text = text.replace("declare void @g(i1)", "declare void @emit(i32)")
    text = text.replace("call void @g(i1 %p)", "%bit = zext i1 %p to i32\n  call void @g(%bit)")
    text = text.replace("@g(i1 true)", "@g(7)").replace("@g(", "@emit(i32 ")
    check_pipelines(
        text.replace("void @f", "i32 @f").replace("ret void", "ret i32 0"), FORMS.values()
    )
