"""Tuning selects the best variant for each function, and the code computes correct results."""

import os

import pytest

from harness.drivers.tools import scaled
from harness.generators import kernels
from harness.oracles import gcn
from llvm_structurize.targets import compile_amdgpu
from llvm_structurize.targets.amdgpu import tuning
from llvm_structurize.targets.amdgpu.tuning import ResourceUsage

FUNCTIONS = [kernels.generate_sample(seed) for seed in range(scaled(16, 300))]
MODULE = kernels.build_module(FUNCTIONS)


def compile_to_assembly(text=MODULE, **options):
    return compile_amdgpu(text, "gfx90a", filetype="asm", **options).decode()


def compute_costs(text):
    usages = {
        name: tuning.parse_usage(fragment)
        for name, fragment in tuning.split_functions(text).items()
    }
    return {name: (-each.occupancy, each.scratch, each.bytes) for name, each in usages.items()}


@pytest.fixture(scope="module")
def tuned():
    return compile_to_assembly(tune=True)


@pytest.fixture(scope="module")
def untuned():
    return [compile_to_assembly(passes=variant) for variant in tuning.VARIANTS]


def test_each_kernel_gets_its_best_variant(tuned, untuned):
    costs = list(map(compute_costs, untuned))
    assert compute_costs(tuned) == {
        name: min(variant[name] for variant in costs) for name in costs[0]
    }
    assert compute_costs(tuned) not in costs, "no one variant is the best for all these kernels"


def test_tuned_code_and_every_variant_compute_correct_results(tuned, untuned):
    expected = gcn.compute_expected_stores(FUNCTIONS, 5, 77)
    for text in (tuned, *untuned):
        loaded = gcn.load_kernels(text)
        assert loaded.keys() == expected.keys()
        for name, kernel in loaded.items():
            assert gcn.check_kernel(kernel, expected[name], 5, 77).error is None, name


def test_result_is_independent_of_the_cpu_count(tuned, monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 1)
    assert compile_to_assembly(tune=True) == tuned


def test_callees_with_any_name_are_tuned():
    text = MODULE.replace("amdgpu_kernel ", "").replace("@k1(", '@"k\\221 é"(')
    text = text.replace("@k2(", "@0(")
    untuned, tuned = (
        tuning.split_functions(compile_to_assembly(text, tune=tune)) for tune in (False, True)
    )
    pairs = [
        (tuning.parse_usage(tuned[name]), tuning.parse_usage(untuned[name])) for name in untuned
    ]
    assert all(new.vgprs <= old.vgprs and new.bytes <= old.bytes for new, old in pairs)
    assert any(new.bytes < old.bytes for new, old in pairs)


def test_callee_is_tuned_for_the_occupancy_of_its_kernel():
    """The join shares 80 constants with its header. Loading them twice saves registers."""

    stores = "".join(
        f"  store volatile float {1000 + n}.0, ptr addrspace(1) %p\n" for n in range(80)
    )

    text = (
        "define internal void @callee(ptr addrspace(1) %p, i1 %c, float %x) noinline {\n"
        f"entry:\n{stores}  br i1 %c, label %arm, label %join\n"
        "arm:\n  store volatile float %x, ptr addrspace(1) %p\n  br label %join\n"
        f"join:\n{stores}  ret void\n}}\n"
        "define amdgpu_kernel void @k(ptr addrspace(1) %p, i1 %c, float %x) {\n"
        "  call void @callee(ptr addrspace(1) %p, i1 %c, float %x)\n  ret void\n}\n"
    )

    def measure_functions(**options):
        fragments = tuning.split_functions(compile_to_assembly(text, **options))
        return tuning.parse_usage(fragments["callee"]), tuning.parse_usage(fragments["k"])

    callee, kernel = measure_functions(passes="structurizecfg")
    tuned_callee, tuned_kernel = measure_functions(
        passes="structurizecfg", tune=["structurizecfg,separate-joins"]
    )
    assert tuned_callee.bytes > callee.bytes
    assert tuned_kernel.occupancy > kernel.occupancy


@pytest.mark.parametrize(
    ("first", "second", "expected_index"),
    [
        (ResourceUsage(100, 90, 9, 0, 5), ResourceUsage(900, 60, 9, 64, 8), 1),
        (ResourceUsage(100, 10, 9, 16, 8), ResourceUsage(900, 60, 9, 0, 8), 1),
        (ResourceUsage(100, 10, 9, 0, 8), ResourceUsage(96, 60, 9, 0, 8), 1),
        (ResourceUsage(100, 60, 9, 0, 8), ResourceUsage(100, 10, 9, 0, 8), 0),
        (ResourceUsage(100, 10, 9, 0, None), ResourceUsage(96, 11, 9, 0, None), 0),
        (ResourceUsage(100, None, None, None, None), ResourceUsage(96, None, None, None, None), 1),
    ],
)
def test_variants_are_ordered_by_occupancy_scratch_and_size(first, second, expected_index):
    assert tuning._select_best_index({0: first, 1: second}) == expected_index
