"""The rules of Flow form for uniform branches: no stale mark, and no corrupted condition code."""

import pytest

from harness.drivers import llc
from harness.drivers.tools import CASES, scaled
from harness.generators import kernels
from harness.generators.scheduling import shuffle_instructions
from harness.oracles import gcn
from llvm_structurize import StructurizeError, structurize
from llvm_structurize.targets import compile_amdgpu

SKIP = "structurizecfg<skip-uniform-regions>"
VERIFY_SKIP = "verify<flow;skip-uniform-regions>"


def read_case(name):
    return (CASES / "amdgpu" / f"{name}.ll").read_text()


def load_kernels(text, cpu="gfx90a", **options):
    assembly = compile_amdgpu(
        text, cpu, filetype="asm", options=["-verify-machineinstrs"], **options
    )
    return gcn.load_kernels(assembly.decode())


@pytest.mark.parametrize("kind", ["structurizecfg.uniform", "amdgpu.uniform"])
@pytest.mark.parametrize("passes", [None, "structurizecfg", SKIP])
def test_stale_mark_keeps_the_lane_mask(kind, passes):
    text = read_case("stale-uniform-mark").replace("structurizecfg.uniform", kind)
    stores = load_kernels(text, passes=passes)["k"].run().stores
    assert stores == [[1]] * 5 + [[]] * 59


@pytest.mark.parametrize("verifier", ["verify<flow>", VERIFY_SKIP])
@pytest.mark.parametrize("triple", ["amdgcn-amd-amdhsa", ""])
def test_stale_mark_is_rejected_and_removed(verifier, triple):
    text = read_case("stale-uniform-mark").replace("amdgcn-amd-amdhsa", triple)
    with pytest.raises(StructurizeError, match=r"%entry has !structurizecfg.uniform on") as raised:
        structurize(text, verifier)
    assert raised.value.line == 7
    assert "!structurizecfg.uniform" not in structurize(text, f"structurizecfg,{verifier}")


@pytest.mark.parametrize("seed", [260, 434, 454])
def test_every_new_mark_is_provable(seed):
    """In the first Flow form of these, a phi hides that a marked branch is uniform."""
    function = kernels.generate_sample(seed)
    kernel = load_kernels(kernels.build_module([function]), passes=SKIP)["k0"]
    assert not gcn.check_kernel(
        kernel, gcn.compute_expected_stores([function], 5, 77)["k0"], 5, 77
    ).error


@pytest.mark.parametrize("name", ["uniform-branches-abort", "uniform-branches-verifier"])
@pytest.mark.parametrize("cpu", llc.CPUS)
def test_default_pipeline_gives_valid_machine_code(name, cpu):
    output = compile_amdgpu(read_case(name), cpu, options=["-verify-machineinstrs"])
    assert output.startswith(b"\x7fELF")


def test_merge_does_not_overwrite_the_condition_code():
    text = read_case("scc-overwritten-by-merge")
    expected = [
        [lane ^ 1, lane ^ 2, lane ^ 3, 101 - lane % 2, lane ^ 4, 100 + lane % 2]
        for lane in range(64)
    ]
    assert load_kernels(text)["k"].run(3, 4).stores == expected
    repaired = structurize(text, f"{SKIP},{VERIFY_SKIP}")
    assert repaired.count("!structurizecfg.uniform") == 2
    kernel = gcn.load_kernels(llc.compile_to_assembly(repaired, "gfx90a", llc.AFTER_STRUCTURIZER))[
        "k"
    ]
    assert kernel.run(3, 4).stores == expected

    with pytest.raises(StructurizeError, match=r"%loop passes a divergent i1.* %again among"):
        structurize(text, VERIFY_SKIP)
    with pytest.raises((AssertionError, gcn.ExecutionError)):
        kernel = gcn.load_kernels(llc.compile_to_assembly(text, "gfx90a", llc.AFTER_STRUCTURIZER))[
            "k"
        ]
        assert kernel.run(3, 4, limit=1000).stores == expected


def test_uniform_boolean_needs_no_block():
    text = read_case("scc-overwritten-by-merge").replace("trunc i32 %mixed", "trunc i32 %next")
    assert structurize(text, f"{SKIP},{VERIFY_SKIP}") == text


def generate_shuffled_kernel(seed):
    function = kernels.generate_sample(
        seed,
        uniform=("all", "most", "all", "some")[seed % 4],
        corner_cases=True,
        numbered=False,
        work=3,
        blocks=5 + seed % 14,
        types=("i1",) if seed % 3 else ("i1", "poison"),
    )
    return shuffle_instructions(function, seed)


@pytest.mark.parametrize(
    "seed", [559, 791], ids=["boolean-leaves-loop-from-latch", "folding-makes-branch-uniform"]
)
def test_hazard_that_appears_after_structurization(seed):
    text = kernels.build_module([generate_shuffled_kernel(seed)])
    output = compile_amdgpu(text, "gfx1100", level=0, options=["-verify-machineinstrs"])
    assert output.startswith(b"\x7fELF")


@pytest.mark.parametrize("passes", [None, "structurizecfg", SKIP])
@pytest.mark.parametrize("first_seed", scaled([90], range(0, 2000, 20)))
def test_instruction_order_does_not_affect_correctness(first_seed, passes):
    functions = [generate_shuffled_kernel(seed) for seed in range(first_seed, first_seed + 20)]
    loaded = load_kernels(
        kernels.build_module(functions), llc.CPUS[first_seed // 20 % 2], passes=passes
    )
    for name, expected in gcn.compute_expected_stores(functions, first_seed, 77).items():
        assert gcn.check_kernel(loaded[name], expected, first_seed, 77).error is None, name
