"""Each lane of a generated kernel's machine code stores the same values as the CPU's JIT."""

import functools
from collections import defaultdict

import pytest

from harness.drivers.llc import CPUS
from harness.drivers.tools import scaled
from harness.generators import divergent_idioms, kernels
from harness.oracles import gcn
from llvm_structurize.pipeline.registry import PASSES
from llvm_structurize.targets import compile_amdgpu
from llvm_structurize.targets.amdgpu.tuning import DEFAULT_PIPELINE

BATCH_SIZE = scaled(70, 100)  # Kernels per module.
VARIANTS = {
    "default": {},
    "skip-uniform-regions": {"skip_uniform_regions": True},
    "merge-loops": {"passes": f"merge-loops<always>,{DEFAULT_PIPELINE}"},
}
MIN_CHANGED_FRACTIONS = {
    "if-convert": 0.4,
    "merge-ifs": 0.2,
    "merge-loops": 0.2,
    "fold-clamps": 0.05,
    "hoist-common": 0.05,
}
"""The fraction of each batch that a pass must change, so that the test exercises it."""


def generate_kernel(seed):
    if seed % 5 < 3:
        return divergent_idioms.generate(seed)
    features = {"types": ("i1", "poison")} if seed % 4 == 0 else {}
    if seed % 3 == 0:
        features["effects"] = "none"  # Only an arm without a store can be speculated.
    return kernels.generate_sample(seed, **features)


@functools.lru_cache(1)
def generate_batch(number):
    """Return a module, the arguments of its kernels, and the expected stores of each."""
    functions = [
        generate_kernel(seed) for seed in range(BATCH_SIZE * number, BATCH_SIZE * (number + 1))
    ]
    arguments = 1000 * number, 77 + number
    return (
        kernels.build_module(functions),
        arguments,
        gcn.compute_expected_stores(functions, *arguments),
    )


@pytest.fixture
def changed_kernels(monkeypatch):
    """Map each pass of `MIN_CHANGED_FRACTIONS` to the kernels that it changes during a test."""
    names = defaultdict(set)

    def record_changes(entry):
        @functools.wraps(entry.run)
        def run(function, **options):
            if is_changed := entry.run(function, **options):
                names[entry.name].add(function.name)
            return is_changed

        return entry._replace(run=run)

    for name in MIN_CHANGED_FRACTIONS:
        monkeypatch.setitem(PASSES, name, record_changes(PASSES[name]))
    return names


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize("number", range(scaled(2, 100)))
def test_generated_kernels(number, cpu, variant, changed_kernels, record_property):
    module, arguments, expected = generate_batch(number)
    assembly = compile_amdgpu(module, cpu, filetype="asm", **VARIANTS[variant])
    loaded = gcn.load_kernels(assembly.decode())
    errors = {
        f"generate_kernel({BATCH_SIZE * number + int(name[1:])})": error
        for name, stores in expected.items()
        if (error := gcn.check_kernel(loaded[name], stores, *arguments).error)
    }
    assert not errors
    if variant == "merge-loops":
        for name, min_fraction in MIN_CHANGED_FRACTIONS.items():
            record_property(name, len(changed_kernels[name]))
            assert len(changed_kernels[name]) >= min_fraction * BATCH_SIZE, name
