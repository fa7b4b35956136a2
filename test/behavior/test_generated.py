"""Test that every form is valid and preserves behavior on the case files and generated
functions."""

import itertools
import os
import re
import subprocess
import sys

import pytest

from harness.drivers.tools import CASES, ROOT, scaled
from harness.generators import shapes
from harness.oracles.invariants import FORMS, check_pipelines, choose_block_count, merge_modules

BATCH_SIZE = 5
UTILITY_PASSES = (
    "terminal-exits",
    "fix-irreducible",
    "unify-loop-exits",
    "lower-switch",
    "mergereturn",
)
OPTIONS = ("no-terminal-exits", "clone-budget=0", "clone-budget=100")
VARIANTS = [
    f"{name}<{option}>"
    for name in ("scopenested", "spirv-structurizer")
    for option in (*OPTIONS, "no-terminal-exits;clone-budget=100")
]
VARIANTS += [
    "structurizecfg<else-first;loop-selector;max-flags=4;switch-row=9>",
    "structurizecfg<max-flags=0;switch-row=0>,separate-joins<constants=1>,verify<flow>",
    "structurizecfg,hoist-tests,fold-constant-phis,verify<flow>",
]
FORM_PAIRS = [",".join(pair) for pair in itertools.permutations(FORMS.values(), 2)]
ORDERED_STORES = (r"store \1", r"store volatile \1", r"store atomic \1 monotonic, align 4")

TOKEN_ON_A_RETURNING_EXIT = """
declare token @llvm.experimental.convergence.anchor()
declare i32 @wave(i32) convergent
define i32 @f(i1 %c) convergent {
entry:
  br label %loop
loop:
  %t = call token @llvm.experimental.convergence.anchor()
  br i1 %c, label %exit, label %loop
exit:
  call i32 @wave(i32 1) [ "convergencectrl"(token %t) ]
  ret i32 0
}
"""


def generate_function(seed):
    """Return the function for `seed`, with an alloca and sometimes with stores that cannot be
    cloned."""
    wave = ("none", "none", "calls", "tokens")[seed % 4]
    text = shapes.generate_sample(
        seed, blocks=choose_block_count(seed), wave=wave, hints=seed % 3 == 0
    )
    text = re.sub(r"store (i32 \S+, ptr @trace\.length)", ORDERED_STORES[seed % 7 % 3], text)
    return re.sub(r"(?m)^define .*\n(?:\S+:\n)?", r"\g<0>  %cell = alloca i32\n", text)


def generate_module(first_seed, function_count=BATCH_SIZE):
    return merge_modules(
        {
            f"seed{seed}": generate_function(seed)
            for seed in range(first_seed, first_seed + function_count)
        }
    )


@pytest.mark.parametrize("path", sorted(CASES.glob("*.ll")), ids=lambda path: path.stem)
def test_case_file(path):
    check_pipelines(path.read_text(), [*FORMS.values(), *UTILITY_PASSES, *VARIANTS, *FORM_PAIRS])


@pytest.mark.parametrize("first_seed", range(0, scaled(100, 10_000), BATCH_SIZE))
def test_every_form(first_seed):
    check_pipelines(generate_module(first_seed), FORMS.values())


@pytest.mark.parametrize("first_seed", range(10_000, 10_000 + scaled(20, 300), BATCH_SIZE))
def test_utility_passes_and_options(first_seed):
    check_pipelines(
        generate_module(first_seed), [*UTILITY_PASSES, ",".join(UTILITY_PASSES), *VARIANTS]
    )


@pytest.mark.parametrize("first_seed", range(20_000, 20_000 + scaled(10, 150), BATCH_SIZE))
def test_each_pair_of_forms(first_seed):
    check_pipelines(generate_module(first_seed), FORM_PAIRS)


def test_predicate_splitting_terminates_on_an_irreducible_graph():
    text = shapes.generate("irreducible", 14, 93, effects="none")
    check_pipelines(text, [*FORMS.values(), *VARIANTS])


def test_a_loop_whose_token_is_used_on_an_exit_that_returns():
    check_pipelines(TOKEN_ON_A_RETURNING_EXIT, FORMS.values())


@pytest.mark.parametrize("passes", [*FORMS.values(), ",".join(UTILITY_PASSES)])
def test_output_does_not_depend_on_the_hash_seed(passes):
    text = generate_module(0, scaled(15, 100))
    command = [sys.executable, "-m", "llvm_structurize", "-S", f"-passes={passes}", "-"]
    first_seed, *others = (
        subprocess.check_output(
            command, input=text, text=True, cwd=ROOT, env={**os.environ, "PYTHONHASHSEED": seed}
        )
        for seed in "123"
    )
    assert first_seed != text
    assert all(other == first_seed for other in others)
