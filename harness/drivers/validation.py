"""Check the translation validator against execution, on mutants and on LLVM's output."""

import random
import subprocess
from collections import Counter

from harness.drivers.host import run_opt
from harness.generators import logic_functions, mutants, shapes
from harness.oracles.refinement import Reference, load_observable
from harness.oracles.wave.errors import ExecutionError
from llvm_structurize import structurize, validate_translation
from llvm_structurize.ir import Module
from llvm_structurize.targets.amdgpu import tuning
from llvm_structurize.validation import validate_modules

PIPELINES = (
    "structurizecfg",
    "scopenested",
    "spirv-structurizer",
    "structurize-regions",
    f"{tuning.DEFAULT_PIPELINE},hoist-tests,fold-constant-phis",
)
OPT_PASSES = "lower-switch,mergereturn,fix-irreducible,unify-loop-exits,structurizecfg"
_MUTANTS_PER_FUNCTION = 20
_INPUTS = [*logic_functions.INPUTS, (1234567, -7654321), (-(2**31), 2**31 - 1)]


def generate_function(seed):
    """Return a module with one function: a logic function for four seeds of five."""
    if seed % 5:
        return logic_functions.generate(seed)
    types = ("struct", "vector", "pointer", "i1", "poison")
    return shapes.generate_sample(seed, blocks=5 + seed % 11, types=types, numbered=False)


def classify_output(reference, after, is_proved):
    """Return (`is_proved`, whether executing `after` shows it to differ from `reference`).

    Raises `AssertionError` if it is both.
    """
    difference = reference.find_difference(load_observable(after))
    assert not (is_proved and difference), f"a wrong output is proved: {difference}\n{after}"
    return is_proved, difference is not None


def check_mutants(seed):
    """Validate and execute valid mutants of our output for `seed`. Count them by class."""
    rng = random.Random(f"mutants {seed}")
    before, passes = generate_function(seed), rng.choice(PIPELINES)
    if "raise-switch" in passes:
        before = structurize(before, "lower-switch")
    after, reference = structurize(before, passes), Reference(before, _INPUTS)
    counts, seen = Counter(), set()
    for _ in range(10 * _MUTANTS_PER_FUNCTION):
        mutant = mutants.mutate(after, rng)
        if mutant not in seen and counts.total() < _MUTANTS_PER_FUNCTION and _is_valid(mutant):
            seen.add(mutant)
            (result,) = validate_modules(Module(before), Module(mutant))
            counts[classify_output(reference, mutant, result.is_proved)] += 1
    return counts


def check_opt_outputs(seeds):
    """Validate and execute the output of LLVM's passes for each of `seeds`. Count them by class.

    Every other function is irreducible, since LLVM miscompiles many of those.
    """
    counts = Counter()
    for seed in seeds:
        before = generate_function(seed) if seed % 2 else shapes.generate("irreducible", 20, seed)
        try:
            after = run_opt(before, f"-passes={OPT_PASSES}")
        except subprocess.CalledProcessError:
            continue  # It aborts on some irreducible functions with duplicate edges.
        (result,) = validate_translation(before, after)
        counts[classify_output(Reference(before, _INPUTS), after, result.is_proved)] += 1
    return counts


def _is_valid(text):
    try:
        load_observable(text)
    except ExecutionError:
        return False
    return True
