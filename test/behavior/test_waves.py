"""Test that every form preserves the active lanes of each convergent call, and never branches on
undef or poison."""

import itertools
import subprocess

import pytest

from harness.drivers.tools import CASES, require_tool, scaled
from harness.generators import shapes
from harness.oracles import jit
from harness.oracles.invariants import (
    FORMS,
    annotate_failures,
    check_waves,
    choose_block_count,
    merge_modules,
    structurize_and_verify,
)

BATCH_SIZE = 20


def generate_function(seed):
    # These seeds are disjoint from those of the single-lane tests.
    wave = ("calls", "tokens")[seed % 2]
    return shapes.generate_sample(100_000 + seed, blocks=choose_block_count(seed), wave=wave)


def optimize_ir(text):
    command = [require_tool("opt-22"), "-O2", "-S"]
    return subprocess.check_output(command, input=jit.normalize_module(text), text=True)


@pytest.mark.parametrize("lanes", [8, 64])
@pytest.mark.parametrize("path", sorted(CASES.glob("*wave*.ll")), ids=lambda path: path.stem)
def test_case_file(path, lanes):
    before = path.read_text()
    for after in check_waves(before, lanes=lanes).values():
        jit.assert_same_behavior(before, optimize_ir(after))


@pytest.mark.parametrize("first_seed", range(0, scaled(80, 10_000), BATCH_SIZE))
def test_eight_lanes(first_seed):
    for seed in range(first_seed, first_seed + BATCH_SIZE):
        with annotate_failures(f"seed {seed}"):
            check_waves(generate_function(seed), seed=seed, runs=1)


@pytest.mark.parametrize("seed", range(scaled(4, 60)))
def test_sixty_four_lanes_divergent_and_uniform(seed):
    check_waves(generate_function(seed), lanes=64, seed=seed, runs=2)


@pytest.mark.parametrize(
    ("first_seed", "form"),
    list(zip(range(0, scaled(80, 10_000), BATCH_SIZE), itertools.cycle(FORMS))),
)
def test_results_after_optimization(first_seed, form):
    """Run `opt -O2`, which exploits a branch on poison that the JIT tolerates.

    It is slow, so each batch uses one form.
    """
    before = merge_modules(
        {
            f"seed{seed}": generate_function(seed)
            for seed in range(first_seed, first_seed + BATCH_SIZE)
        }
    )
    jit.assert_same_behavior(
        before, optimize_ir(structurize_and_verify(before, form, verify=False))
    )
