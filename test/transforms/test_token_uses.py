"""A block after a loop is split where it stops using the loop's token."""

import pytest

from harness.oracles.invariants import check_waves
from llvm_structurize import parse_module
from llvm_structurize.analysis.cfg import ControlFlowGraph
from llvm_structurize.analysis.def_use import UseIndex
from llvm_structurize.transforms.token_uses import split_at_outer_tokens

LOOP = """
declare token @llvm.experimental.convergence.entry()
declare token @llvm.experimental.convergence.loop()
declare i32 @wave(i32) convergent
declare void @emit(i32)
define i32 @f(i32 %a, i32 %b) convergent {
entry:
  %outer = call token @llvm.experimental.convergence.entry()
  %trips = and i32 %a, 3
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %inner = call token @llvm.experimental.convergence.loop() [ "convergencectrl"(token %outer) ]
  %next = add i32 %i, 1
  %again = icmp ult i32 %i, %trips
  br i1 %again, label %loop, label %after
after:
CALLS
  ret i32 0
}
"""


@pytest.mark.parametrize(
    "expected_blocks", ["inner", "outer outer", "inner inner | outer", "inner | outer outer"]
)
def test_block_is_split_before_the_outer_token(expected_blocks):
    calls = [
        f'%sum{n} = call i32 @wave(i32 %b) [ "convergencectrl"(token %{token}) ]\n'
        f"call void @emit(i32 %sum{n})"
        for n, token in enumerate(expected_blocks.replace("|", "").split())
    ]
    text = LOOP.replace("CALLS", "\n".join(calls))
    check_waves(text, runs=2)
    function = parse_module(text).function("f")
    assert split_at_outer_tokens(function, ControlFlowGraph(function), UseIndex(function)) == (
        "|" in expected_blocks
    )
    counts = [block.body.count("@wave") for block in function.blocks[2:]]
    assert counts == [len(expected_block.split()) for expected_block in expected_blocks.split("|")]
