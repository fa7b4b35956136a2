"""The verifiers of Flow form reject the graphs that LLVM's AMDGPU back end miscompiles."""

import itertools
import re
import subprocess

import pytest

from harness.drivers import llc
from harness.drivers.tools import CASES, scaled
from harness.generators import kernels, shapes, uniform_flow
from harness.generators.sketch import build_outline, build_sketch
from harness.oracles import gcn, jit
from llvm_structurize import StructurizeError, structurize

DEFAULT, UNIFORM = "verify<flow>", "verify<flow;skip-uniform-regions>"
both_verifiers = pytest.mark.parametrize("verifier", [DEFAULT, UNIFORM])


def read_case(name, directory="flow"):
    return (CASES / directory / f"{name}.ll").read_text()


def get_diagnostic(text, verifier=UNIFORM):
    try:
        structurize(text, verifier)
    except StructurizeError as error:
        return re.search("not in Flow form: block (.*)", str(error))[1]
    return None


def make_b_uniform(text):
    return text.replace("(i32 %a, i32 %b)", "(i32 %a, i32 inreg %b)")


@both_verifiers
def test_join_that_is_a_loop_header_is_rejected(verifier):
    assert get_diagnostic(read_case("join-is-loop-header", "regressions"), verifier).startswith(
        "%head is both a join and"
    )
    assert re.match(
        "%[bc] ", get_diagnostic(build_outline("a -> b; b -> c b; c -> d c; d"), verifier)
    )


@pytest.mark.parametrize("cpu", llc.CPUS)
def test_pass_repairs_a_join_that_is_a_loop_header(cpu):
    # The original loop is infinite. This one runs once, or twice in the lanes that stored 1.
    text = read_case("join-is-loop-header", "regressions").replace(
        "%d = icmp eq i32 %x, 0",
        "%less = lshr i32 %x, 2\n store volatile i32 %less, ptr addrspace(1) %q\n"
        "%d = icmp ne i32 %x, 1",
    )
    repaired = structurize(text, f"structurizecfg,{DEFAULT}")
    stores = (
        gcn.load_kernels(llc.compile_to_assembly(repaired, cpu, llc.AFTER_STRUCTURIZER))["k"]
        .run()
        .stores
    )
    assert stores == [[1, 0, 0] if lane < 7 else [2, 0] for lane in range(len(stores))]
    with pytest.raises((AssertionError, gcn.ExecutionError, subprocess.CalledProcessError)):
        assert (
            gcn.load_kernels(llc.compile_to_assembly(text, cpu, llc.AFTER_STRUCTURIZER))["k"]
            .run()
            .stores
            == stores
        )


@both_verifiers
def test_loop_exit_that_matches_an_else_is_rejected(verifier):
    text = read_case("loop-exit-looks-like-else")
    assert get_diagnostic(text, verifier).startswith("%exit is a loop exit that branches on %c")
    with pytest.raises(subprocess.CalledProcessError):
        llc.compile_to_assembly(text, "gfx90a", llc.AFTER_STRUCTURIZER)
    assert get_diagnostic(text.replace("[ true,", "[ false,"), verifier) is None
    assert "s_endpgm" in llc.compile_to_assembly(
        structurize(text, "structurizecfg"), "gfx90a", llc.AFTER_STRUCTURIZER
    )


@both_verifiers
@pytest.mark.parametrize("marked", [False, True])
@pytest.mark.parametrize(
    "name", ["trap-divergent-if-shares-join", "trap-uniform-loop-exits-into-join"]
)
def test_shared_joins_are_rejected(name, marked, verifier):
    text = read_case(name)
    if marked:
        text = re.sub(r"br i1 %(u|more),.*", r"\g<0>" + uniform_flow.UNIFORM_METADATA, text)
        assert text != read_case(name)
    assert get_diagnostic(text, verifier).startswith("%")


def test_dedicated_exit_block_makes_a_uniform_loop_valid():
    text = read_case("trap-uniform-loop-exits-into-join").replace("false, %head", "false, %done")
    text = text.replace("%body, label %join", f"%body, label %done{uniform_flow.UNIFORM_METADATA}")
    text = text.replace("\njoin:", "\ndone:\n  br label %join\njoin:")
    assert get_diagnostic(text) is None
    memory = (
        gcn.load_kernels(llc.compile_to_assembly(text, "gfx90a", llc.AFTER_STRUCTURIZER))["k"]
        .run(3)
        .memory
    )
    assert memory == [7] * 16 + [1000 + 81 * 3] * 48


@pytest.mark.parametrize(
    "graph",
    [
        "a -> b c : uniform; b -> d; c -> d; d",
        "a -> b c : uniform; b; c",
        "a -> h; h -> b x : uniform; b -> h x : uniform; x",
        "a -> u j; u -> p q : uniform; p -> j; q -> j; j",
        "a -> h j; h -> b x : uniform; b -> h; x -> j; j",
        "a -> h; h -> l b : uniform; b -> l; l -> x h; x",
        "a -> h; h -> t j; t -> j; j -> h x : uniform; x",
    ],
)
def test_uniform_branches_may_target_any_block_of_their_construct(graph):
    assert get_diagnostic(build_outline(graph)) is None
    assert get_diagnostic(build_outline(graph), DEFAULT).startswith("%")


REJECTED = {
    "%a ends in 'switch'": "a -> b b b : uniform; b",
    "%a has two edges to %h": "a -> h h : uniform; h -> x h; x",
    "%dead is never reached": "a; dead",
    "%c branches to %b in an irreducible": "a -> b c : uniform; b -> c; c -> b x : uniform; x",
    "%b is in a loop that has no exit": "a -> b c : uniform; b -> b; c",
    "%s is in a loop that has no exit": "a -> u j; u -> s t : uniform; s -> s; t -> j; j",
    "%r exits the function inside": "a -> u j; u -> r t : uniform; r; t -> j; j",
    "%u enters a divergent join, and has": "a -> u j; u -> t j : uniform; t -> j; j",
    "%b branches to %j, the join of %d": "a -> b d : uniform; b -> j; d -> t j; t -> j; j",
    "%d has no dedicated join": "a -> d j : uniform; d -> t j; t -> j; j",
    "%t branches to %x, across": "a -> u x : uniform; u -> t j; t -> x; j -> x; x",
    "%d branches to %t, across": "a -> d t : uniform; d -> t j; t -> j; j",
    "%u branches to %h, across": "a -> h; h -> u j; u -> h t : uniform; t -> j; j",
    "%y branches to %x, across": "a -> h; h -> l o : uniform; o -> x; l -> y h; y -> x; x",
    "%l has a back edge to %h, but is not": "a -> h; h -> h l : uniform; l -> x h; x",
    "%h has a back edge to %h that is not": "a -> h; h -> h x; x",
    "%l has no dedicated exit": "a -> l x : uniform; l -> x l; x",
    "%l is a latch inside another": "a -> h; h -> l j; l -> t h; t -> j; j",
    "%j is both a join and a loop header": "a -> t j; t -> j; j -> j x : uniform; x",
}


@pytest.mark.parametrize("expected", REJECTED)
def test_diagnostic_names_the_block(expected):
    assert get_diagnostic(build_outline(REJECTED[expected])).startswith(expected)


def test_token_use_outside_its_divergent_loop_is_rejected():
    text = build_sketch("e -> h; h -> x h; x*").replace(
        "\nh:\n", "\nh:\n  %t = call token @llvm.experimental.convergence.anchor()\n"
    )
    text = text.replace("@wave(i32 %b)", '@wave(i32 %b) [ "convergencectrl"(token %t) ]')
    assert get_diagnostic(text).startswith("%x [token] uses %t after the loop")


def test_flow_form_passes_both_verifiers():
    for seed in range(scaled(60, 3000)):
        text = shapes.generate_sample(seed, types=("i1",), wave=("none", "tokens")[seed % 2])
        structurize(text, f"structurizecfg,{DEFAULT},{UNIFORM}")


@pytest.mark.parametrize("cpu", llc.CPUS)
def test_back_end_compiles_accepted_functions_correctly(cpu):
    seeds = range(scaled(40, 2000))
    functions = [uniform_flow.generate(3 + seed % 16, seed) for seed in seeds]
    diagnostics = [get_diagnostic(make_b_uniform(text)) for text in functions]
    assert all("passes a divergent i1" in each for each in diagnostics if each)
    functions = [text for text, each in zip(functions, diagnostics, strict=True) if not each]
    assert len(functions) > len(seeds) // 2
    mutated = [uniform_flow.generate(3 + seed % 16, seed, stray_branch_count=1) for seed in seeds]
    accepted = [text for text in mutated if not get_diagnostic(make_b_uniform(text))]
    assert 0 < len(accepted) < len(mutated)
    # A mutation can make a loop infinite.
    runs = jit.run_all(
        kernels.build_callable_module(accepted), [(5 + lane, 77) for lane in range(64)]
    )
    terminates = [all(result != "effect limit" for result, _ in run) for run in runs.values()]
    functions += itertools.compress(accepted, terminates)
    flags = llc.AFTER_STRUCTURIZER, "-verify-machineinstrs"
    loaded = gcn.load_kernels(llc.compile_to_assembly(kernels.build_module(functions), cpu, *flags))
    for name, expected in gcn.compute_expected_stores(functions, 5, 77).items():
        assert gcn.check_kernel(loaded[name], expected, 5, 77).error is None, name
