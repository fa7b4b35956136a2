"""Each inverted predicate is true exactly where the original is false."""

import itertools

import pytest

from harness.oracles import jit
from llvm_structurize import parse_module, structurize
from llvm_structurize.analysis.def_use import UseIndex
from llvm_structurize.transforms.compares import CompareInverter

PREDICATES = {
    "icmp": "eq ne ugt uge ult ule sgt sge slt sle",
    "fcmp": "false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true",
}
INPUTS = list(itertools.product((0, 1 << 30, -1), repeat=2))  # As floats: 0, 2 and a NaN.


@pytest.mark.parametrize("opcode", PREDICATES)
def test_every_predicate_is_inverted(opcode):
    type_, predicates = "float" if opcode == "fcmp" else "i32", PREDICATES[opcode].split()
    lines = ["define i32 @f(i32 %a, i32 %b) {"]
    lines += [f"%{new} = bitcast i32 %{old} to {type_}" for new, old in ("xa", "yb")]
    lines += [f"%is.{predicate} = {opcode} {predicate} {type_} %x, %y" for predicate in predicates]
    for predicate in predicates:
        lines += [f"br i1 %is.{predicate}, label %yes.{predicate}, label %no.{predicate}"]
        for side, bit in (("yes", 1), ("no", 0)):
            lines += [
                f"{side}.{predicate}:",
                f"call void @emit(i32 {bit})",
                f"br label %after.{predicate}",
            ]
        lines += [f"after.{predicate}:"]
    preamble = "declare void @emit(i32)\n"
    before = preamble + "\n".join([*lines, "ret i32 0", "}"])
    function = parse_module(before).function("f")
    compares = CompareInverter(function, UseIndex(function))
    assert all(compares.invert(f"%is.{predicate}") for predicate in reversed(predicates))
    compares.apply()
    negated = [(0, tuple(1 - bit for bit in bits)) for _, bits in jit.run(before, INPUTS)]
    assert jit.run(preamble + str(function), INPUTS) == negated


@pytest.mark.parametrize(
    ("types", "use"),
    [
        ("", "zext i1 %c to i32"),
        ("", "zext i01 %c to i32"),
        ("%bool = type i1", "zext %bool %c to i32"),
        ("", "select i1 %c, i32 1, i32 0"),
    ],
)
def test_use_in_another_block_prevents_inversion_for_any_type_syntax(types, use):
    before = (
        f"{types}\ndeclare void @emit(i32)\ndefine i32 @f(i32 %a, i32 %b) {{\nentry:\n"
        "  %c = icmp slt i32 %a, %b\n  br i1 %c, label %end, label %arm\n"
        "arm:\n  call void @emit(i32 %a)\n  br label %end\n"
        f"end:\n  %r = {use}\n  ret i32 %r\n}}\n"
    )
    after = structurize(before)
    assert "icmp slt" in after
    jit.assert_same_behavior(before, after)
