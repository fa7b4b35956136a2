"""Result types and constants, as a back end that walks the region tree reads them."""

import math

import llvmlite.binding as llvm
import pytest

from llvm_structurize import parse_module
from llvm_structurize import regions as tree
from llvm_structurize.regions import Aggregate, Expression, Float, Global, Integer, Null, Undefined

ALL_INSTRUCTION_KINDS = """
%pair = type { i32, [2 x float] }
declare i32 @print(ptr, ...)
declare ptr addrspace(1) @find()
declare target("spirv.Image", float, 1) @image()
define void @f(i32 %n, ptr %p, ptr addrspace(1) %g, <4 x float> %v, %pair %s) {
  %a = add nsw i32 %n, 1
  %b = fneg fast <4 x float> %v
  %c = icmp eq ptr %p, null
  %d = fcmp olt <4 x float> %v, zeroinitializer
  %e = select <4 x i1> %d, <4 x float> %v, <4 x float> %b
  %f = zext nneg i32 %n to i64
  %h = load volatile %pair, ptr addrspace(1) %g, align 4
  %i = alloca i64, i32 %n, align 8, addrspace(5)
  %j = alloca ptr addrspace(1)
  %k = getelementptr inbounds %pair, ptr addrspace(1) %g, i32 0, i32 1
  %l = getelementptr i8, ptr %p, <2 x i32> zeroinitializer
  %m = extractelement <4 x float> %v, i32 0
  %o = insertelement <4 x float> %v, float %m, i32 1
  %q = shufflevector <4 x float> %v, <4 x float> %v, <2 x i32> <i32 0, i32 5>
  %r = extractvalue %pair %s, 1, 0
  %t = insertvalue %pair %s, i32 %n, 0
  %u = cmpxchg ptr %p, i32 0, i32 %n monotonic monotonic
  %w = atomicrmw fadd ptr %p, float 1.0 monotonic
  %x = call i32 (ptr, ...) @print(ptr %p, i32 %n)
  %y = tail call noundef ptr addrspace(1) @find()
  %z = call target("spirv.Image", float, 1) @image()
  %aa = icmp eq <vscale x 2 x i32> zeroinitializer, zeroinitializer
  %ab = freeze %pair %s
  %ac = va_arg ptr %p, double
  %ad = addrspacecast ptr %p to ptr addrspace(3)
  store i32 %n, ptr %p
  fence acquire
  ret void
}
"""


def list_result_types(text):
    module = parse_module(text)
    (code,) = tree.region_tree(module.function("f")).nodes
    return [tree.result_type(module, instruction) for instruction in code.instructions]


def test_result_types_match_llvm():
    module = llvm.parse_assembly(ALL_INSTRUCTION_KINDS, llvm.create_context())
    (block,) = module.get_function("f").blocks
    expected = [str(instruction.type).partition(" = type")[0] for instruction in block.instructions]
    assert list_result_types(ALL_INSTRUCTION_KINDS) == expected[:-1]


def test_result_types_with_typed_pointers():
    text = """%pair = type { i32, [2 x float] }
    define void @f(%pair addrspace(1)* %p) {
      %a = getelementptr %pair, %pair addrspace(1)* %p, i32 0, i32 1, i32 1
      %b = alloca i8*
      ret void
    }"""
    assert list_result_types(text) == ["float addrspace(1)*", "i8**"]


def build_integer_aggregate(type_, bits, *values):
    return Aggregate(type_, tuple(Integer(bits, value) for value in values))


@pytest.mark.parametrize(
    ("type_", "text", "expected"),
    [
        ("i32", "%x", None),
        ("i32", None, Undefined("i32")),
        ("ptr", "poison", Undefined("ptr")),
        ("i1", "true", Integer(1, 1)),
        ("i8", "-1", Integer(8, 255)),
        ("i16", "u0x8000", Integer(16, 0x8000)),
        ("i16", "s0x0FF", Integer(16, 0xFFFF)),
        ("i32", "zeroinitializer", Integer(32, 0)),
        ("float", "-1.500000e+00", Float("float", -1.5)),
        ("float", "0x7FF0000000000000", Float("float", math.inf)),
        ("half", "0xH3C00", Float("half", 1.0)),
        ("bfloat", "0xRC000", Float("bfloat", -2.0)),
        ("ptr", "null", Null("ptr")),
        ("ptr", '@"table"', Global("table")),
        ("<2 x i8>", "<i8 1, i8 -2>", build_integer_aggregate("<2 x i8>", 8, 1, 254)),
        ("<2 x i8>", "splat (i8 3)", build_integer_aggregate("<2 x i8>", 8, 3, 3)),
        ("[3 x i8]", r'c"a,\00"', build_integer_aggregate("[3 x i8]", 8, 97, 44, 0)),
        ("<{ i8 }>", "<{ i8 1 }>", build_integer_aggregate("<{ i8 }>", 8, 1)),
        ("{}", "{}", Aggregate("{}", ())),
        (
            "%pair",
            "zeroinitializer",
            Aggregate("%pair", (Null("ptr"), build_integer_aggregate("[1 x i1]", 1, 0))),
        ),
        (
            "%pair",
            "{ ptr @table, [1 x i1] [i1 true] }",
            Aggregate("%pair", (Global("table"), build_integer_aggregate("[1 x i1]", 1, 1))),
        ),
        ("i64", "ptrtoint (ptr @table to i64)", Expression("i64", "ptrtoint (ptr @table to i64)")),
    ],
)
def test_constant_is_parsed(type_, text, expected):
    module = parse_module("%pair = type { ptr, [1 x i1] }")
    assert tree.constant(module, type_, text) == expected


def test_signed_value_is_twos_complement():
    assert [Integer(8, value).signed for value in (0, 127, 128, 255)] == [0, 127, -128, -1]
