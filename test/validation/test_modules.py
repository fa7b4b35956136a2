"""What lies outside a function's body, and how the text is laid out."""

import random

import pytest

from harness.generators import layouts, shapes
from llvm_structurize import StructurizeError, structurize, validate_translation

MODULE = """\
target datalayout = "e-p:64:64"
%pair = type { i32, i32 }
@table = constant [2 x i32] [i32 1, i32 2]
declare void @emit(i32) #0
define i32 @f(ptr %p) {
  %q = getelementptr %pair, ptr %p, i32 0, i32 1
  %v = load i32, ptr %q, !range !0, !alias.scope !1
  store i32 0, ptr @table, !noalias !4
  store i32 1, ptr %p, !noalias !1
  call void @emit(i32 %v) #1
  ret i32 %v
}
attributes #0 = { nounwind }
attributes #1 = { cold }
!0 = !{i32 0, i32 8}
!1 = !{!2}
!2 = distinct !{!2, !3}
!3 = distinct !{!3}
!4 = !{!5}
!5 = distinct !{!5, !3}
"""


def test_a_type_is_told_from_a_value_of_the_same_number():
    before = (
        "%0 = type { i32, i32 }\n%1 = type { i64, i32 }\n"
        "define ptr @f(ptr %0, ptr %1) {\n  %3 = load ptr, ptr %0\n  br label %4\n"
        "4:\n  %5 = getelementptr %0, ptr %3, i32 1\n  ret ptr %5\n}\n"
    )
    renamed = before.replace("(ptr %0", "(ptr %p").replace(", ptr %0", ", ptr %p")
    assert validate_translation(before, renamed)[0].is_proved
    for old, new in ((", ptr %0", ", ptr %1"), ("getelementptr %0", "getelementptr %1")):
        assert not validate_translation(before, before.replace(old, new))[0].is_proved


def test_numbers_and_names_do_not_matter():
    after = (
        MODULE.replace("#1", "#7").replace("!0", "!9").replace("%p,", "%r,").replace("%p)", "%r)")
    )
    assert [result.describe() for result in validate_translation(MODULE, after)] == ["proved"]


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("p:64:64", "p:32:32", "differ in 'target datalayout'"),
        ("{ i32, i32 }", "{ i64, i32 }", "differ in '%pair'"),
        ("i32 2]", "i32 3]", "differ in '@table'"),
        ("{ nounwind }", "{ noreturn }", "differ in '@emit'"),
        ("{ cold }", "{ noreturn }", "next side effect is 'call void @emit"),
        ("!5 = distinct", "attributes #1 = { noreturn }\n!5 = distinct", "next side effect"),
        ("i32 8}", "i32 4}", "next side effect is '%v = load"),
        ("!noalias !4", "!noalias !1", "'store i32 0"),
        ("(ptr %p)", "(ptr noalias %p)", "signature"),
    ],
)
def test_a_change_outside_the_body_is_not_proved(old, new, reason):
    (result,) = validate_translation(MODULE, MODULE.replace(old, new))
    assert not result.is_proved
    assert reason in result.reason


def test_a_function_that_only_one_module_defines_is_not_proved():
    results = validate_translation(MODULE, MODULE.replace("@f(", "@g("))
    assert [(result.function, result.reason) for result in results] == [
        ("f", "the output does not define it"),
        ("g", "the input does not define it"),
    ]


def test_invalid_ir_is_an_error():
    with pytest.raises(StructurizeError, match="undefined value"):
        validate_translation(MODULE, MODULE.replace("ret i32 %v", "ret i32 %w"))


def test_a_value_and_a_type_may_share_a_name():
    before = """%0 = type { i32, i32 }
%1 = type { i64, i32 }
define ptr @f(ptr %0, ptr %1) {
  %3 = getelementptr %0, ptr %0, i32 0, i32 1
  ret ptr %3
}
"""
    assert validate_translation(before, before.replace("%3", "%r"))[0].is_proved
    assert not validate_translation(before, before.replace("ptr %0, i32", "ptr %1, i32"))[
        0
    ].is_proved
    assert not validate_translation(before, before.replace("getelementptr %0", "getelementptr %1"))[
        0
    ].is_proved


def test_a_name_in_a_string_is_text():
    before = 'define void @f(i32 %a) {\n  call void asm sideeffect "mov %a", ""()\n  ret void\n}\n'
    assert validate_translation(before, before.replace("i32 %a", "i32 %b"))[0].is_proved
    assert not validate_translation(before, before.replace("%a", "%b"))[0].is_proved


@pytest.mark.parametrize("layout", layouts.LAYOUTS, ids=lambda layout: layout.__name__)
def test_any_layout_gives_the_same_results(layout):
    text = shapes.generate("gotos", 12, 1, numbered=True)
    before = layout(text, random.Random(0))
    after = structurize(before, validate=True)
    assert validate_translation(text, after)[0].is_proved
    wrong = layout(text.replace(" mul ", " add ", 1), random.Random(0))
    assert not validate_translation(wrong, after)[0].is_proved
