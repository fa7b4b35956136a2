"""The callees of a block, with and without parsing its calls."""

import pytest

from llvm_structurize import Module


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("%call = add i32 1, 2", []),
        ("call void @g(ptr @h) ; call void @k()", ["g"]),
        ("%v = tail call range(i32 -1, 4) <2 x i32> @g() call void @h.1()", ["g", "h.1"]),
        ("%v = call i32 (ptr, ...) @g(ptr @h)", ["g"]),
        ("%v = call { i32 } @g()", ["g"]),
        ('call void @"g"() call void @"a b"()', ["g", '"a b"']),
        ("call void %p(ptr @h) call void @g()", [None, "g"]),
        ('call void asm "call @g()", ""()', [None]),
    ],
)
def test_callees_are_found_in_every_call_syntax(code, expected):
    function = Module(f"define void @f(ptr %p) {{\n  {code}\n  ret void\n}}").function("f")
    assert function.blocks[0].callees == expected
