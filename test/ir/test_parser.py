"""The parser builds the same CFG as LLVM, and printing an unmodified module returns its text."""

import random
from pathlib import Path

import pytest

from harness.drivers.tools import CASES, PUBLIC, needs_public, scaled
from harness.generators import layouts, shapes
from harness.oracles import llvm_cfg
from harness.oracles.llvm_cfg import assert_same_cfg
from llvm_structurize import parse_module
from llvm_structurize.ir import Instruction
from llvm_structurize.ir.names import find_references, strip_debug_uses

FILES = sorted([*CASES.glob("*.ll"), *Path(__file__).with_name("inputs").glob("*.ll")])
DIAMOND = """define i32 @f(i1 %c, i32 %x, i32 %y) {
entry:
  br i1 %c, label %a, label %b
a:
  %unused = add i32 %x, 1
  br label %b
b:
  %r = phi i32 [ %x, %entry ], [ %y, %a ]
  ret i32 %r
}
"""


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_case_files_have_llvms_cfg(path):
    assert_same_cfg(path.read_text("utf-8"))


@needs_public
def test_public_files_have_llvms_cfg_in_any_formatting():
    paths = sorted(PUBLIC.rglob("*.ll"))
    assert paths
    for path in paths:
        text, rng = path.read_text("utf-8"), random.Random(path.name)
        assert_same_cfg(text)
        assert_same_cfg(rng.choice(layouts.WHITESPACE_STYLES)(text, rng))


def test_generated_functions_have_llvms_cfg():
    for seed in range(scaled(40, 10_000)):
        assert_same_cfg(shapes.generate_sample(seed))


@pytest.mark.parametrize("layout", layouts.WHITESPACE_STYLES)
def test_unmodified_module_round_trips_byte_for_byte(layout):
    for path in FILES:
        text = layout(path.read_text("utf-8"), random.Random(0))
        module = parse_module(text)
        assert module.functions
        assert str(module) == text


@pytest.mark.parametrize(
    "mutate",
    [
        lambda blocks: blocks[0].terminator.edges.reverse(),
        lambda blocks: blocks[1].terminator.edges[0].args.__setitem__(0, "%x"),
        lambda blocks: blocks[1].append("fence seq_cst"),
        lambda blocks: setattr(blocks[2].terminator, "value", "%y"),
    ],
    ids=["successors", "incoming value", "instruction count", "returned value"],
)
def test_oracle_detects_a_misparse(monkeypatch, mutate):
    module = parse_module(DIAMOND)
    mutate(module.functions[0].blocks)
    monkeypatch.setattr(llvm_cfg, "parse_module", lambda text: module)
    with pytest.raises(AssertionError, match="@f, block"):
        assert_same_cfg(DIAMOND)


@pytest.mark.parametrize(
    "text",
    [
        "#dbg_value(i32 %x, !1, !DIExpression(), !2)",
        "call void @llvm.dbg.value(metadata i32 %x, metadata !1, metadata !2)",
        'call void @"llvm.dbg.value"(metadata i32 %"x", metadata !1, metadata !2)',
    ],
)
def test_a_debug_use_is_not_a_use(text):
    assert Instruction(text).is_debug
    body = f"{text} ; #dbg_value(\n store i32 %y, ptr null"
    assert find_references(strip_debug_uses(body)) == ["%y"]
    assert not Instruction("call void @g(ptr @llvm.dbg.value)").is_debug


@pytest.mark.parametrize(
    ("type_", "value"),
    [
        ("i32", "-1"),
        ("float", "1.000000e+00"),
        ("double", "0x3FF0000000000001"),
        ("ptr addrspace(3)", "null"),
        ("ptr addrspace (3)", "null"),
        ("i32*", "null"),
        ("i32 *", "null"),
        ("ptr", "@f"),
        ("<2 x i32>", "zeroinitializer"),
        ("<2 x i32>", "splat (i32 1)"),
        ("<2 x ptr addrspace(1)>", "poison"),
        ("[ 2 x i32 ]", "[ i32 1, i32 2 ]"),
    ],
)
@pytest.mark.parametrize("comma", [", ", "\n  , "])
def test_phis_and_returns_at_the_limits_of_the_fast_paths(type_, value, comma):
    text = f"""define {type_} @f(i1 %c, {type_} %y) {{
entry:
  br i1 %c, label %a, label %b
a:
  br label %b
b:
  %r = phi {type_} [ %y, %entry ]{comma}[ {value}, %a ]
  ret {type_} %r
}}
"""
    entry, arm, join = parse_module(text).functions[0].blocks
    assert [(param.name, param.type) for param in join.params] == [("%r", type_)]
    assert (entry.terminator.edges[1].args, arm.terminator.edges[0].args) == (["%y"], [value])
    assert (join.terminator.type, join.terminator.value) == (type_, "%r")


@pytest.mark.parametrize(
    "tail",
    [
        "call i32 @g()",
        "call void @h() call i32 @g()",
        'call void @h() "a"="b" add i32 %1, 1',
        "%add = call i32 @g()\n  add i32 %1, 1",
        '%"" = call i32 @g()',
    ],
)
def test_unnamed_result_after_the_last_number_gets_the_next(tail):
    text = f"""declare i32 @g()
declare void @h()
define i32 @f() {{
  %1 = call i32 @g()
  {tail}
  ret i32 %2
}}
"""
    assert parse_module(text).functions[0].blocks[0].definitions[-1] == "%2"


def test_functions_with_the_same_parameters_do_not_share_their_list():
    first, second = parse_module(DIAMOND + DIAMOND.replace("@f", "@g")).functions
    first.arguments.clear()
    assert [value for _, value in second.arguments] == ["%c", "%x", "%y"]
