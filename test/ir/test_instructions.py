"""Instruction boundaries are found without line ends."""

import pytest

from harness.drivers.tools import CASES
from harness.oracles.invariants import FORMS
from llvm_structurize import structurize
from llvm_structurize.ir.instructions import Instruction, parse_instructions

NEXT = "store i32 0, ptr %p"


@pytest.mark.parametrize(
    "first",
    [
        "%x = add i32 %y, 1",
        "%x = add i32 %y, -1",
        "%x = add i32 %y, %0",
        "%x = load i32, ptr @0",
        "%x = load i32, ptr %p, align 4",
        "%x = load i32, ptr %p, !range !5",
        "%x = fadd float %y, 1.0e+00",
        "%x = trunc i64 %y to i32",
        '%x = load i32, ptr @"a store"',
        "call void @g(ptr getelementptr (i8, ptr @h, i64 1)) #0",
        "%x = extractvalue { i32, i1 } %y, 0",
        "#dbg_value(i32 %x, !1, !DIExpression(), !2)",
    ],
)
@pytest.mark.parametrize("separator", ["", " ", "\r\n\t", " /* add */ "])
def test_instructions_are_split_at_any_separator(first, separator):
    assert [each.text for each in parse_instructions(first + separator + NEXT)] == [first, NEXT]


@pytest.mark.parametrize(
    "text",
    [
        "%add = add i32 %store, %call",
        "%x = load i32, ptr @store, !call !1",
        "%x = load i32, ptr getelementptr inbounds (i8, ptr @h, i64 1)",
        "%x = atomicrmw add ptr %p, i32 1 seq_cst",
        "%x = fadd double %y, 0xADD",
        "%x = fadd double %y, 0xfadd",
        'call void @g() "add"="store"',
        "tail call void @g()",
    ],
)
def test_opcode_like_token_does_not_start_an_instruction(text):
    assert [each.text for each in parse_instructions(f"\n  {text}\n  ")] == [text]


@pytest.mark.parametrize(
    ("call_type", "return_type"),
    [
        ("void", "void"),
        ("void (i32, ...)", "void"),
        ("void /* ( */ (void ()*, ...)", "void"),
        ("void (i32)*", "void (i32)*"),
        ("void (i32)* (i32, ...)", "void (i32)*"),
        ("void () addrspace(1)* (...)", "void () addrspace(1)*"),
        ("ptr addrspace(1)", "ptr addrspace(1)"),
        ("ptr addrspace(1) (...)", "ptr addrspace(1)"),
        ('target("a(")', 'target("a(")'),
        ('%"b)" (...)', '%"b)"'),
    ],
)
def test_return_type_of_call(call_type, return_type):
    call = Instruction(f"call {call_type} @g()")
    assert (call.return_type, call.has_result) == (return_type, return_type != "void")


@pytest.mark.parametrize("passes", FORMS.values())
def test_unnamed_function_pointer_result_is_numbered(passes):
    text = (CASES / "core" / "call-returns-function-pointer.ll").read_text()
    assert " = call void (i32)* (i32, ...) @sig" in structurize(text, passes, verify_each=True)
