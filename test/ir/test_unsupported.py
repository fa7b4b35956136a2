"""What a form cannot express is rejected with a source location, or skipped on request."""

import re

import pytest

from harness.generators.layouts import FORMS
from harness.oracles.llvm_cfg import assert_same_cfg
from llvm_structurize import StructurizeError, StructurizeWarning, structurize

INVOKE = """declare i32 @g()
define i32 @f() personality ptr @g {
  %1 = invoke i32 @g() to label %2 unwind label %3
2:
  ret i32 %1
3:
  %4 = landingpad { ptr, i32 } cleanup
  resume { ptr, i32 } %4
}
"""
INDIRECT = """define void @f(ptr %p) {
entry:
  indirectbr ptr %p, [label %a, label %entry.next]
a:
  ret void
entry.next:
  ret void
}
"""
MUSTTAIL = """define i32 @f(i1 %c) {
  br i1 %c, label %a, label %b
a:
  %r = musttail call i32 @f(i1 false)
  ret i32 %r
b:
  ret i32 0
}
"""
ADDRESS_OF_DEAD_BLOCK = """@address = global ptr blockaddress(@f, %dead)
define void @f(i1 %c) {
  br i1 %c, label %a, label %b
a:
  br i1 %c, label %b, label %a
b:
  br label %a
dead:
  ret void
}
"""
ADDRESS_OF_NUMBER = """@address = global ptr blockaddress(@f, %2)
define void @f(i1 %c) {
  br i1 %c, label %3, label %4
1:
  unreachable
2:
  ret void
3:
  br i1 %c, label %4, label %2
4:
  br label %3
}
"""
OWN_ADDRESS = """define ptr @f(i1 %c, ptr %p) {
  br i1 %c, label %a, label %b
a:
  br i1 %c, label %b, label %a
b:
  br i1 %c, label %a, label %end
end:
  ENDING
dead:
  unreachable
}
"""
DEAD = "ptr blockaddress(@f, %dead)"
ENDINGS = [
    f"ret {DEAD}",
    f"store {DEAD}, ptr %p ret ptr null",
    f"%r = phi ptr [ {DEAD[4:]}, %b ] ret ptr %r",
]
REJECTED = [
    *(
        (OWN_ADDRESS.replace("ENDING", ending), form, 8, "blockaddress of %dead, which is removed")
        for ending in ENDINGS
        for form in FORMS
    ),
    *((INVOKE, form, 3, "'invoke' is not supported") for form in FORMS),
    *((INDIRECT, form, 3, "'indirectbr' is not supported") for form in FORMS),
    *((ADDRESS_OF_DEAD_BLOCK, form, 1, "blockaddress of %dead") for form in FORMS),
    *((ADDRESS_OF_NUMBER, form, 1, "blockaddress of %2") for form in FORMS),
    *((MUSTTAIL, form, 4, "musttail") for form in ("structurizecfg", "structurize-regions")),
]


@pytest.mark.parametrize(("text", "form", "line", "message"), REJECTED, ids=lambda v: str(v)[:20])
def test_unsupported_function_is_rejected_or_skipped(text, form, line, message):
    assert_same_cfg(text)
    with pytest.raises(StructurizeError, match=f"in function @f: .*{message}") as caught:
        structurize(text, form)
    assert caught.value.line == line
    with pytest.warns(StructurizeWarning, match=message) as warned:
        assert structurize(text, f"{form}<skip-unsupported>") == text
    assert warned[0].filename == __file__


@pytest.mark.parametrize("form", ["scopenested", "spirv-structurizer"])
def test_musttail_is_preserved_if_the_form_allows_several_returns(form):
    assert "@f(i1 false)\n  ret i32 %r" in structurize(MUSTTAIL, form, verify_each=True)


@pytest.mark.parametrize("form", FORMS)
def test_block_address_in_dead_code_is_removed(form):
    text = OWN_ADDRESS.replace("ENDING", "ret ptr null").replace("unreachable", f"ret {DEAD}")
    assert "%dead" not in structurize(text, form, verify_each=True)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("use", ["ret ptr ADDRESS", "%r = phi ptr [ ADDRESS, %30 ] ret ptr %r"])
def test_block_address_in_the_function_is_renumbered(form, use):
    text = f"""declare void @marked()
define ptr @f(i1 %c) {{
  br i1 %c, label %20, label %30
10:
  unreachable
20:
  call void @marked()
  br i1 %c, label %30, label %20
30:
  br i1 %c, label %20, label %40
40:
  {use.replace("ADDRESS", "blockaddress(@f, %20)")}
}}
"""
    result = structurize(text, form, verify_each=True)
    (marked,) = re.findall(r"(\d+):\n  call void @marked", result)
    assert marked != "20"
    assert set(re.findall(r"(?:ret ptr|\[) blockaddress\(@f, %(\d+)", result)) == {marked}


@pytest.mark.parametrize("form", FORMS)
def test_address_of_a_retained_block_is_supported(form):
    text = ADDRESS_OF_DEAD_BLOCK.replace("%dead", "%a")
    assert structurize(text, form, verify_each=True) != text
