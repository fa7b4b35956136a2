"""Debug info does not affect the code, and no record shows an incorrect value afterward."""

import re

import pytest

from harness.drivers.host import run_opt
from harness.drivers.tools import CASES
from harness.oracles.invariants import FORMS
from llvm_structurize import parse_module, structurize

EMPTY_ARM = (CASES / "regressions" / "debug-value-in-empty-arm.ll").read_text()
RECORD = "#dbg_value(i32 100, !7, !DIExpression(), !11)"
SYNTAXES = {
    "record": RECORD,
    "call": "call void @llvm.dbg.value(metadata i32 100, metadata !7, metadata !DIExpression()), "
    "!dbg !11",
    "list": "#dbg_value(!DIArgList(i32 100, i32 %b), !7, !DIExpression(DW_OP_LLVM_arg, 0, "
    "DW_OP_LLVM_arg, 1, DW_OP_plus, DW_OP_stack_value), !11)",
}


def build_module(kind):
    text = EMPTY_ARM.replace(RECORD, SYNTAXES[kind])
    if kind == "call":
        text = re.sub(r".*#dbg_value.*\n", "", text)
        text += "declare void @llvm.dbg.value(metadata, metadata, metadata)\n"
    return text


def strip_debug_info(text):
    return str(parse_module(run_opt(text, "-strip-debug")).function("f"))


@pytest.mark.parametrize("passes", [*FORMS.values(), "mergereturn", "terminal-exits"])
@pytest.mark.parametrize("kind", SYNTAXES)
def test_stripping_before_or_after_gives_the_same_code(kind, passes):
    text = build_module(kind)
    assert strip_debug_info(structurize(text, passes)) == strip_debug_info(
        structurize(run_opt(text, "-strip-debug"), passes)
    )


@pytest.mark.parametrize("kind", SYNTAXES)
def test_record_of_a_speculated_arm_becomes_undef(kind):
    entry, then, *_ = parse_module(structurize(build_module(kind))).function("f").blocks
    assert entry.successors == [then]
    assert "i32 undef" in then.body and "100" not in then.body and "%b" not in then.body
    assert "!11" not in entry.terminator.metadata.values()


def test_record_of_an_inverted_compare_becomes_undef():
    record = "    #dbg_value(i1 %zero, !7, !DIExpression(), !10)\n"
    after = structurize(EMPTY_ARM.replace("  br i1 %zero", record + "  br i1 %zero"))
    assert "%zero = icmp ne" in after
    assert "#dbg_value(i1 undef" in after
