"""Printing or inspecting a function does not modify it or its module."""

import pytest

from harness.drivers.tools import CASES
from harness.oracles import jit
from llvm_structurize import StructurizeError, parse_module
from llvm_structurize.printers.listing import copy_and_reparse, list_blocks
from llvm_structurize.regions import region_tree

TEMPLATE = """
define i32 @f(i32 %a, i32 %b) {{
entry:
  %less = icmp ult i32 %a, %b
  br i1 %less, label %join, label %join
join:
  %r = phi i32 [ 1, %entry ], [ 1, %entry ]
  {result}
}}
"""


def create_conflicting_edges():
    """Return a function whose two edges to %join pass 1 and 2."""
    function = parse_module(TEMPLATE.format(result="ret i32 %r")).function("f")
    function.blocks[0].terminator.edges[1].args = ["2"]
    return function


def test_str_splits_duplicate_edges_only_in_the_text():
    function = create_conflicting_edges()
    entry, join = function.blocks
    text = str(function)
    assert function.blocks == [entry, join]
    assert [(e.target, e.args) for e in entry.terminator.edges] == [(join, ["1"]), (join, ["2"])]
    assert str(function) == text and text in str(function.module)
    assert function.fresh("edge") == "edge"
    expected = TEMPLATE.format(result="%s = select i1 %less, i32 1, i32 2 ret i32 %s")
    jit.assert_same_behavior(expected, text)


def test_listing_includes_the_split_edge():
    function = create_conflicting_edges()
    assert [block.name for block in list_blocks(*copy_and_reparse(function))] == [
        "entry",
        "join",
        "edge",
    ]
    assert len(function.blocks) == 2


def test_region_tree_adds_no_declaration():
    text = (CASES / "regressions" / "chain-call-in-two-arms.ll").read_text()
    module = parse_module(text)
    region_tree(module.function("f"))
    assert str(module) == text


def test_moved_edge_of_an_opaque_terminator_is_an_error():
    text = "define void @f(ptr %p) {\n  indirectbr ptr %p, [label %a]\na: ret void\nb: ret void\n}"
    function = parse_module(text).function("f")
    function.blocks[0].terminator.edges[0].target = function.blocks[2]
    with pytest.raises(StructurizeError, match=r"2:3: .* successors of 'indirectbr' cannot be"):
        str(function)
