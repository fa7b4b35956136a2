"""Test that every form preserves uniform values under uniform control, according to LLVM's
analysis."""

import functools
import re

import networkx as nx
import pytest

from harness.drivers import llc
from harness.drivers.tools import CASES, scaled
from harness.generators import kernels, shapes
from harness.oracles import jit, llvm_uniformity
from harness.oracles.invariants import FORMS, annotate_failures, check_waves, merge_modules
from llvm_structurize import Sources, Uniformity, parse_module, structurize
from llvm_structurize.ir import Module

BATCH_SIZE = 60
TRIPLE = 'target triple = "amdgcn-amd-amdhsa"\n'


def find_controlled_blocks(function, branches):
    """Return the names of the blocks between one of `branches` and its immediate post-dominator."""
    graph = nx.DiGraph({b.name: [s.name for s in b.successors] for b in function.blocks})
    # No lane executes `unreachable`, such as the merge block of an infinite loop in SPIR-V.
    graph.add_edges_from((b.name, "") for b in function.blocks if b.terminator.opcode == "ret")
    post_dominators = nx.immediate_dominators(graph.reverse(), "") if "" in graph else {}
    blocks = set()
    for branch in branches:
        blocks |= nx.descendants(
            nx.restricted_view(graph, [post_dominators.get(branch, "")], []), branch
        )
    return blocks


@functools.lru_cache(1)
def find_uniform_values(module):
    """Return, for each function of `module`, the uniform values and branches under uniform control,
    and whether all its branches are uniform."""
    divergence, uniform = llvm_uniformity.find_divergence(module), {}
    for function in Module(module).functions:
        uniformity, (values, branches) = Uniformity(function), divergence[function.name]
        uniform_blocks = [block for block in function.blocks if not uniformity.is_controlled(block)]
        defined = {
            v for b in uniform_blocks for v in (*b.definitions, *(param.name for param in b.params))
        }
        branch_blocks = {block.name for block in uniform_blocks if len(set(block.successors)) > 1}
        uniform[function.name] = defined - values, branch_blocks - branches, not branches
    return uniform


def assert_uniformity_is_preserved(module, passes):
    after = structurize(module, passes, validate=True)
    divergence = llvm_uniformity.find_divergence(after)
    for function in Module(after).functions:
        values, branch_blocks, is_all_uniform = find_uniform_values(module)[function.name]
        divergent = divergence[function.name]
        with annotate_failures(f"{passes} on @{function.name}"):
            assert not values & divergent.values
            assert not branch_blocks & find_controlled_blocks(function, divergent.branches)
            assert not (is_all_uniform and divergent.branches)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("first_seed", range(0, scaled(60, 10_000), BATCH_SIZE))
def test_generated_kernels(first_seed, form):
    functions = [
        kernels.generate_sample(seed, numbered=False)
        for seed in range(first_seed, first_seed + BATCH_SIZE)
    ]
    assert_uniformity_is_preserved(kernels.build_module(functions), FORMS[form])


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "case", ["infinite-loop-in-region", "two-uniform-values-meet", "hub-slot-turns-divergent"]
)
def test_case_file(case, form):
    assert_uniformity_is_preserved((CASES / "uniform" / f"{case}.ll").read_text(), FORMS[form])


@pytest.mark.parametrize("form", FORMS)
def test_flattened_nests(form):
    functions = [
        shapes.generate(shape, 150, seed, uniform="most")
        for shape in ("ladder", "early-returns")
        for seed in range(scaled(1, 40))
    ]
    assert_uniformity_is_preserved(kernels.build_module(functions), FORMS[form])


def generate_mixed_function(seed, **features):
    """Return a function with a uniform %b, whose uniform branches enclose divergent regions."""
    uniform_fraction = ("some", "most")[seed % 2]
    text = shapes.generate_sample(seed, blocks=8 + seed % 25, uniform=uniform_fraction, **features)
    return text.replace("@f(i32 %a, i32 %b)", "@f(i32 %a, i32 inreg %b)")


@pytest.mark.parametrize("first_seed", range(0, scaled(30, 3000), 30))
def test_single_exit_regions_preserve_behavior(first_seed):
    before = merge_modules(
        {
            f"seed{seed}": generate_mixed_function(seed)
            for seed in range(first_seed, first_seed + 30)
        }
    )
    expected = jit.run_all(before)
    for passes in FORMS.values():
        after = structurize(before, passes, sources=Sources(), verify_each=True, validate=True)
        assert after != structurize(before, passes, verify=False)
        with annotate_failures(passes):
            jit.assert_outcomes(expected, after)


def test_lowered_hub_references_an_eliminated_selector_phi():
    before = generate_mixed_function(445)
    jit.assert_same_behavior(before, structurize(before, sources=Sources(), validate=True))


@pytest.mark.parametrize("seed", range(scaled(12, 1000)))
def test_single_exit_regions_preserve_convergence(seed):
    check_waves(
        generate_mixed_function(seed, wave=("calls", "tokens")[seed // 2 % 2]), seed=seed, runs=2
    )


@pytest.mark.parametrize("form", FORMS)
def test_a_scalar_operand_stays_in_a_scalar_register(form):
    before = (CASES / "uniform" / "scalar-operand-shares-phi.ll").read_text()
    assert_uniformity_is_preserved(before, FORMS[form])
    if form == "flow":
        assembly = llc.compile_to_assembly(structurize(before), "gfx90a", llc.AFTER_STRUCTURIZER)
        assert re.search(r"s_mov_b32 m0, s\d", assembly)


@pytest.mark.parametrize("is_marked", [True, False], ids=["marked", "unmarked"])
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("case", ["counter-shares-slot", "return-under-divergent-if"])
def test_a_barrier_stays_uniform_with_no_target(case, form, is_marked):
    before = (CASES / "uniform" / f"{case}.ll").read_text()
    declaration = "declare i32 @uni(i32)"
    marked = f"{declaration} nodivergencesource"
    after = structurize(before if is_marked else before.replace(marked, declaration), FORMS[form])
    after = TRIPLE + (after if is_marked else after.replace(declaration, marked))
    function = parse_module(after).function("k")
    (barrier,) = (block.name for block in function.blocks if "@barrier" in block.body)
    assert barrier not in find_controlled_blocks(
        function, llvm_uniformity.find_divergence(after)["k"].branches
    )


ANCHOR_IN_SHARED_REGION = """
target triple = "amdgcn-amd-amdhsa"
declare token @llvm.experimental.convergence.entry()
declare token @llvm.experimental.convergence.anchor()
declare void @wave(i32) convergent
define void @f(i1 inreg %u, i1 %c, i1 %d) convergent {
entry:
  %outer = call token @llvm.experimental.convergence.entry()
  %anchor = call token @llvm.experimental.convergence.anchor()
  br i1 %u, label %left, label %right
left:
  br i1 %c, label %shared, label %end
right:
  br i1 %d, label %shared, label %beside
beside:
  call void @wave(i32 1) [ "convergencectrl"(token %outer) ]
  br label %end
shared:
  call void @wave(i32 2) [ "convergencectrl"(token %anchor) ]
  br label %end
end:
  call void @wave(i32 3) [ "convergencectrl"(token %outer) ]
  ret void
}
"""


@pytest.mark.parametrize("form", FORMS)
def test_hub_does_not_move_an_outer_token_use_into_an_inner_region(form):
    """Check that convergence regions stay nested, which LLVM's verifier requires."""
    assert "shared1:" not in structurize(ANCHOR_IN_SHARED_REGION, FORMS[form])
    single_token = ANCHOR_IN_SHARED_REGION.replace("token %anchor)", "token %outer)")
    assert "shared1:" in structurize(single_token, FORMS[form])
