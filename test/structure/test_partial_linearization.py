"""Test that `structurizecfg<skip-uniform-regions>` preserves exactly the uniform branches."""

import pytest

from harness.drivers.tools import CASES, scaled
from harness.generators import shapes
from harness.generators.divergence import UNIFORM_FRACTIONS
from harness.oracles import jit
from harness.oracles.invariants import annotate_failures, merge_modules
from harness.oracles.measures import parse_first_function
from llvm_structurize import structurize
from llvm_structurize.targets import compile_amdgpu

SKIP_UNIFORM = "structurizecfg<skip-uniform-regions>"
TRIPLE = 'target triple = "amdgcn-amd-amdhsa"\n'


def make_b_uniform(text):
    return TRIPLE + text.replace("(i32 %a, i32 %b)", "(i32 %a, i32 inreg %b)")


def build_function(edges):
    """Return @f for `edges`, such as "a -> b c : %u; ...". %u and %v are uniform, and %d is
    divergent."""
    lines = [TRIPLE, "declare void @emit(i32)", "define i32 @f(i1 inreg %u, i1 inreg %v, i1 %d) {"]
    for number, line in enumerate(edges.split(";")):
        name, *targets = line.partition(":")[0].replace("->", " ").split()
        labels = ", ".join(f"label %{target}" for target in targets)
        terminator = ("ret i32 0", "br ", f"br i1 {line.partition(':')[2]}, ")[
            len(targets)
        ] + labels
        lines += [f"{name}:", f"  call void @emit(i32 {number})", f"  {terminator}"]
    return "\n".join([*lines, "}\n"])


def get_uniform_branches(text):
    """Return the successors of each branch in `text` that is marked as uniform, by block name."""
    return {
        block.name: " ".join(target.name for target in block.successors)
        for block in parse_first_function(text).blocks
        if "structurizecfg.uniform" in block.terminator.metadata
    }


@pytest.mark.parametrize(
    ("edges", "expected"),
    [
        ("a -> b c : %u; b -> c e : %v; c -> e; e", {"a": "b c", "b": "c e"}),
        ("a -> h; h -> b x : %u; b -> h y : %v; x -> y; y", {"h": "b x", "b": "h y"}),
        ("a -> b e : %d; b -> c g : %u; c -> j; g -> j; j -> e; e", {"b": "c g"}),
        ("a -> b c : %u; b -> g j : %d; g -> j; j -> e; c -> e; e", {"a": "b c"}),
        ("a -> h; h -> b x : %u; b -> c l : %d; c -> l; l -> h; x", {"h": "b x"}),
        ("a -> b e : %d; b -> c g : %u; c -> e; g -> e; e", {"b": "c g"}),
        ("a -> h; h -> b x : %d; b -> h x : %u; x", {}),
    ],
    ids=[
        "goto",
        "loop-exits",
        "inside-divergent-if",
        "beside-divergent-if",
        "loop-around-divergent-if",
        "join-shared-with-divergent-if",
        "exit-of-divergent-loop",
    ],
)
def test_uniform_branches_are_preserved(edges, expected):
    before = build_function(edges)
    after = structurize(before, SKIP_UNIFORM, verify_each=True)
    assert get_uniform_branches(after) == expected
    jit.assert_same_behavior(before, after, max_effects=20)
    assert structurize(after, SKIP_UNIFORM) == after


def test_a_kernel_with_only_uniform_branches_gains_no_block():
    before = (CASES / "uniform" / "diamonds-in-loop.ll").read_text()
    assert len(parse_first_function(structurize(before, SKIP_UNIFORM)).blocks) == len(
        parse_first_function(before).blocks
    )
    assembly = compile_amdgpu(before, "gfx90a", filetype="asm", skip_uniform_regions=True)
    assert b"codeLenInByte = 380" in assembly


def test_a_uniform_loop_keeps_its_hint_on_every_back_edge():
    before = build_function("a -> h; h -> h b : %u; b -> h x : %v; x")
    for branch in ("label %h, label %b", "label %h, label %x"):
        before = before.replace(branch, f"{branch}, !llvm.loop !0")
    before = before.replace("label %x, !", "label %x, !prof !1, !")
    before += '!0 = distinct !{!0}\n!1 = !{!"branch_weights", i32 9, i32 1}\n'
    _, h, b, _ = parse_first_function(structurize(before, SKIP_UNIFORM)).blocks
    assert h.terminator.metadata["llvm.loop"] == b.terminator.metadata["llvm.loop"] == "!0"
    assert b.terminator.metadata["prof"] == "!1"


def test_hub_after_a_divergent_branch_is_not_marked_uniform():
    after = structurize(build_function("a -> b c : %d; b -> c; c -> b e : %u; e"), SKIP_UNIFORM)
    assert not [name for name in get_uniform_branches(after) if "hub" in name]


@pytest.mark.parametrize("first_seed", range(0, scaled(60, 3000), 20))
def test_generated_functions_preserve_behavior(first_seed):
    seeds = range(first_seed, first_seed + 20)
    modules = {
        f"seed{s}": shapes.generate_sample(s, uniform=list(UNIFORM_FRACTIONS)[s % 4]) for s in seeds
    }
    before = make_b_uniform(merge_modules(modules))
    for passes in (SKIP_UNIFORM, "structurizecfg<skip-uniform-regions;else-first;max-flags=1>"):
        with annotate_failures(passes):
            after = structurize(before, f"{passes},verify<flow;skip-uniform-regions>")
            assert "structurizecfg.uniform" in after
            jit.assert_same_behavior(before, after)
