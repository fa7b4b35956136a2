"""A phi with one constant value is folded into its uses, and no other phi is."""

import itertools

import pytest

from harness.generators import kernels, shapes
from harness.oracles import gcn, jit
from llvm_structurize import structurize
from llvm_structurize.targets import compile_amdgpu


def build_loop(initial, next_value, logic):
    """Return a loop whose phi %t is `initial`, then `next_value`, and whose `logic` is live out."""
    return f"""\
define i32 @f(i32 %a, i32 %b) {{
entry:
  br label %head
head:
  %i = phi i32 [ 0, %entry ], [ %next, %head ]
  %t = phi i1 [ {initial}, %entry ], [ {next_value}, %head ]
  %low = trunc i32 %a to i1
  %c = icmp ult i32 %a, %b
  %x = {logic}
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, 3
  br i1 %more, label %head, label %end
end:
  %copy = phi i1 [ %x, %head ]
  %seen = xor i1 %copy, %low
  %r = zext i1 %seen to i32
  ret i32 %r
}}
"""


@pytest.mark.parametrize(
    ("initial", "next_value", "logic", "expected"),
    [
        ("true", "%t", "or i1 %c, %t", "true"),
        ("1", "%x", "or i1 %c, %t", "%copy"),
        ("true", "%x", "select i1 %c, i1 %c, i1 %t", "true"),
        ("undef", "false", "and i1 %t, %c", "false"),
        ("false", "%t", "xor i1 %t, true", "true"),
        ("true", "%t", "and i1 %c, %t", "%copy"),
        ("true", "%x", "xor i1 %t, true", "%copy"),
        ("true", "%low", "or i1 %c, %t", "%copy"),
    ],
)
def test_only_constant_phis_are_folded(initial, next_value, logic, expected):
    before = build_loop(initial, next_value, logic)
    after = structurize(before, "fold-constant-phis")
    assert f"xor i1 {expected}, %low" in after
    jit.assert_same_behavior(before, after)


def test_integer_phi_is_folded():
    ones = "  %ones = phi i32 [ -1, %entry ], [ %ones, %head ]\n  %all = or i32 %a, %ones\n"
    before = build_loop("true", "%t", "icmp eq i32 %all, -1").replace("  %low =", ones + "  %low =")
    after = structurize(before, "fold-constant-phis")
    assert "or i32 %a, -1" in after
    jit.assert_same_behavior(before, after)


def test_named_type_is_not_replaced():
    choice = "  %v = select i1 %c, %t zeroinitializer, %t poison\n  %next ="
    before = "%t = type { i8 }\n" + build_loop("true", "%t", "or i1 %c, %t").replace(
        "  %next =", choice
    )
    assert "select i1 %c, %t zeroinitializer" in structurize(before, "fold-constant-phis")


def test_behavior_is_preserved_for_all_i1_logic():
    operands = ["%t", "%c", "true", "false"]
    pairs = list(itertools.product(operands, repeat=2))
    logic = [f"{opcode} i1 {x}, {y}" for opcode in ("and", "or", "xor") for x, y in pairs]
    logic += [f"select i1 {c}, i1 {x}, i1 {y}" for c in operands[:2] for x, y in pairs]
    cases = itertools.product(["true", "false"], ["%t", "%x", "true"], logic)
    before = "".join(build_loop(*case).replace("@f", f"@f{n}") for n, case in enumerate(cases))
    jit.assert_same_behavior(before, structurize(before, "fold-constant-phis"))


def test_generated_functions_keep_their_form_and_behavior():
    for seed in range(20):
        before = shapes.generate_sample(seed, types=("i1", "struct"))
        after = structurize(before, "structurizecfg,fold-constant-phis,verify<flow>")
        jit.assert_same_behavior(before, after)


@pytest.mark.parametrize("passes", [None, "structurizecfg"])
def test_or_with_a_constant_phi_compiles_correctly(passes):
    functions, arguments = [kernels.generate_sample(322)], (3000, 80)
    assembly = compile_amdgpu(
        kernels.build_module(functions), "gfx1100", filetype="asm", passes=passes
    )
    expected = gcn.compute_expected_stores(functions, *arguments)["k0"]
    assert not gcn.check_kernel(
        gcn.load_kernels(assembly.decode())["k0"], expected, *arguments
    ).error


def test_quoted_names_and_comments_do_not_prevent_folding():
    before = build_loop("true", "%t", "or i1 %c, ; comment\n %t")
    before = before.replace("%c,", '%"c d",').replace("%c =", '%"c d" =').replace("%t", '%"t u"')
    after = structurize(before, "fold-constant-phis")
    assert "xor i1 true, %low" in after
    jit.assert_same_behavior(before, after)
