"""A compare between two ifs is hoisted only if it is divergent, alone, and has available
operands."""

import pytest

from harness.oracles import jit
from llvm_structurize import Module, structurize
from llvm_structurize.targets import compile_amdgpu


def build_two_ifs(join_body, attribute=""):
    return f"""\
declare void @emit(i32)
define i32 @f(i32 %a, i32 {attribute} %b) {{
entry:
  %first = icmp eq i32 %a, 1
  br i1 %first, label %one, label %join
one:
  call void @emit(i32 1)
  br label %join
join:
  %x = phi i32 [ %b, %entry ], [ 2, %one ]
  {join_body}
  br i1 %second, label %two, label %end
two:
  call void @emit(i32 2)
  br label %end
end:
  ret i32 %x
}}
"""


@pytest.mark.parametrize(
    ("join_body", "attribute", "is_hoisted"),
    [
        ("%second = icmp eq i32 %a, 2", "", True),
        ("%second = icmp ult i32 %a, %b", "", True),
        ("%second = icmp eq i32 %b, 2", "inreg", False),
        ("%second = icmp eq i32 %x, 2", "", False),
        ("call void @emit(i32 0) %second = icmp eq i32 %a, 2", "", False),
        ("%second = trunc i32 %a to i1", "", False),
    ],
)
def test_only_a_single_divergent_compare_is_hoisted(join_body, attribute, is_hoisted):
    before = build_two_ifs(join_body, attribute)
    after = structurize(before, "hoist-tests,verify<flow>")
    assert ("%second" in Module(after).function("f").blocks[0].definitions) is is_hoisted
    jit.assert_same_behavior(before, after)


def test_if_chain_has_no_salu_waits_on_gfx1100():
    cases = "".join(f" i32 {n}, label %case{n}" for n in range(5))
    arms = "".join(
        f"case{n}:\n  store volatile i32 {n}, ptr addrspace(1) %p\n  br label %done\n"
        for n in range(5)
    )
    text = (
        "define void @f(i32 %key, ptr addrspace(1) %p) {\n"
        f"  switch i32 %key, label %done [{cases} ]\n{arms}done:\n  ret void\n}}\n"
    )
    assembly = compile_amdgpu(text, "gfx1100", filetype="asm").decode()
    assert assembly.count("global_store") == 5
    assert assembly.count("SALU_CYCLE") <= 2
