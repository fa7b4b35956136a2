"""Rewrites of calls preserve the text that they do not replace, and are not misled by strings."""

import pytest

from llvm_structurize.binding import llvm
from llvm_structurize.ir import Instruction
from llvm_structurize.ir.calls import (
    format_with_callee,
    format_without_tail_marker,
    get_asm_template,
    rewrite_asm_templates,
)
from llvm_structurize.targets.amdgpu.callbr import lower_callbrs, restore_callbrs

CALL = '%"tail @x(" = musttail call noundef i64 @f(i1 %a, i32 32) #0 [ "tag"(i32 1) ], !dbg !3'
ASM_GOTO = """define i32 @f(i32 %x) {
  %y = callbr i32 asm "callbr to label %a [], !x !0", "=r,r,!i"(i32 %x)
      to label %done [label %other], !srcloc !0
other:
  br label %done
done:
  %result = phi i32 [ %y, %0 ], [ 1, %other ]
  ret i32 %result
}
!0 = !{i64 7}
"""


def test_new_callee_preserves_attributes_bundles_and_metadata():
    expected = CALL.replace("@f(i1 %a, i32 32)", "@g(i1 %b)")
    assert format_with_callee(Instruction(CALL), "@g", ["i1 %b"]) == expected


@pytest.mark.parametrize("marker", ["musttail ", "tail\n  ", ""])
def test_tail_marker_is_removed(marker):
    call = Instruction(CALL.replace("musttail ", marker))
    assert format_without_tail_marker(call) == CALL.replace("musttail ", "")


def test_only_the_templates_of_calls_are_rewritten():
    call = 'call void asm sideeffect "nop", "~{memory}"()'
    text = f'module asm "top"\n; asm "comment", ""\ndefine void @f() {{ {call} ret void }}'
    assert rewrite_asm_templates(text, str.upper) == text.replace("nop", "NOP")
    assert get_asm_template(Instruction(call)) == "nop"
    assert get_asm_template(Instruction(CALL)) is None


def test_callbr_keeps_its_result_and_metadata_through_a_call():
    lowered = lower_callbrs(ASM_GOTO)
    call = '%y = call i32 asm "callbr to label %a [], !x !0", "=r,r,!i"(i32 %x), !srcloc !0\n'
    assert call in lowered
    restored = llvm.disassemble(llvm.assemble(restore_callbrs(lowered)), "f")
    assert call.replace("call i32", "callbr i32").partition(", !srcloc")[0] in restored
    assert "to label %goto.24.to.0 [label %goto.24.to.1], !srcloc !0" in restored
    assert "[ %y, %goto.24.join ]" in restored
