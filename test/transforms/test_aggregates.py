"""A struct or array phi becomes a phi for each element, and gives the same values."""

import pytest

from harness.oracles import jit
from llvm_structurize import parse_module
from llvm_structurize.transforms.aggregates import split_aggregate_params

PREAMBLE = "%T = type { i32, [2 x i32], {}, <2 x i32> }\ndeclare void @emit(i32)\n"
LOOP = """define i32 @f(i32 %a, i32 %b) {
entry:
  %start = insertvalue %T zeroinitializer, i32 %a, 1, 1
  switch i32 %b, label %head [ i32 1, label %head  i32 2, label %exit ]
head:
  %now = phi %T [ %start, %entry ], [ %start, %entry ], [ %next, %head ]
  %last = phi %T [ zeroinitializer, %entry ], [ zeroinitializer, %entry ], [ %now, %head ]
  %nothing = phi {} [ poison, %entry ], [ poison, %entry ], [ %nothing, %head ]
  %count = extractvalue %T %now, 0
  %more = add i32 %count, 1
  %next = insertvalue %T %now, i32 %more, 0
  %again = icmp ult i32 %more, 3
  br i1 %again, label %head, label %exit
exit:
  %out = phi %T [ CONSTANT, %entry ], [ %last, %head ]
  %first = extractvalue %T %out, 0
  call void @emit(i32 %first)
  %result = extractvalue %T %out, 1, 1
  ret i32 %result
}
"""


@pytest.mark.parametrize(
    "constant",
    ["zeroinitializer", "{ i32 7, [2 x i32] [i32 8, i32 9], {} poison, <2 x i32> poison }"],
    ids=["zero", "explicit"],
)
def test_loop_phis_are_split_and_behavior_is_preserved(constant):
    before = PREAMBLE + LOOP.replace("CONSTANT", constant)
    function = parse_module(before).function("f")
    assert split_aggregate_params(function)
    _, header, _ = function.blocks
    assert [param.type for param in header.params] == ["i32", "i32", "i32", "<2 x i32>"] * 2
    # Only %next is extracted in the header: %now stays split.
    assert header.body.count("extractvalue %T %next") == 4 == header.body.count("extractvalue") - 1
    jit.assert_same_behavior(before, PREAMBLE + str(function))
    assert not split_aggregate_params(function)
