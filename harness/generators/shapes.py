"""Seeded generators of executable functions, `define i32 @f(i32 %a, i32 %b)`.

Every function terminates quickly on every input and has no undefined behavior. Time and text size
are linear in the number of blocks. The same arguments give the same text on every run.
"""

import random

from harness.generators import chains, corner_cases, hints
from harness.generators.clike import SkeletonBuilder
from harness.generators.emit import Emitter, Features

_C_SHAPES = ("c-like", "structured")
_CHAIN_BUILDERS = {
    "gotos": chains.build_gotos,
    "irreducible": chains.build_irreducible,
    "ladder": chains.build_ladder,
    "early-returns": chains.build_early_returns,
    "many-exits": chains.build_many_exits,
    "big-switch": chains.build_big_switch,
    "nested-loops": chains.build_nested_loops,
}
SHAPES = (*_C_SHAPES, *_CHAIN_BUILDERS)
MIN_BLOCKS = 5


def generate(shape, blocks, seed, *, loop_exits=True, step_continues=True, **features):
    """Return the text of a module whose @f has the given `shape` and about `blocks` blocks.

    - `corner_cases`: add duplicate edges, self-loops, infinite loops and
      `unreachable` that never execute, dead and empty blocks, i1 phis, reused conditions, mixed
      returns, and variables of `types`.
    - `types`: which of "struct", "vector" and "pointer" the corner cases use. On request, "float"
      adds fast-math phis (%finite) and unflagged phis of NaN (%float), and "i1" adds phis of branch
      conditions (%test). Some of those phis have one incoming value. "poison" adds phis that are
      poison on paths where they are unused.
    - `numbered`: use %0, %1, ... instead of names.
    - `effects`: "call" to @emit, "store" to the trace, "mixed" or "none".
    - `wave`: "none", or calls to @wave, each with a unique `!site`: "calls", or with convergence
      "tokens".
    - `hints`: attach `!prof` and `!llvm.loop`. With "distinct", more loops have several back edges,
      whose loop IDs agree, differ or are partly missing: see `hints.parse_loop_ids`.
    - `uniform`: the fraction of branches that do not depend on %a: "none", "some", "most" or "all".
      Time is then quadratic.
    - `work`: the number of assignments in every block, instead of the shape's 0 to 2.

    In the two C shapes, `loop_exits=False` makes each loop's condition its only exit, and
    `step_continues=False` excludes `continue` from for and do-while loops.
    """
    rng, features = _create_rng(shape, blocks, seed), Features(**features)
    if shape in _C_SHAPES:
        nodes = SkeletonBuilder(
            blocks, rng, shape == "structured", loop_exits, step_continues
        ).nodes
    else:
        nodes = _CHAIN_BUILDERS[shape](blocks, rng)
    if features.hints == "distinct":
        nodes = hints.add_back_edges(nodes, rng)
    if features.corner_cases:
        nodes = corner_cases.add_corner_cases(nodes, rng)
    return Emitter(nodes, rng, features).emit_module()


def describe_source(shape, blocks, seed, *, loop_exits=True, step_continues=True, **features):
    """Return the `clike.SourceProperties` of what `generate` emits for these arguments.

    Raise `ValueError` unless `shape` is "c-like" or "structured", without corner cases.
    """
    if shape not in _C_SHAPES or Features(**features).corner_cases:
        raise ValueError(f"{shape} with {features} has no C source")
    rng = _create_rng(shape, blocks, seed)
    return SkeletonBuilder(
        blocks, rng, shape == "structured", loop_exits, step_continues
    ).properties


def choose_sample_arguments(seed, **overrides):
    """Return the keyword arguments that `generate_sample` passes to `generate`."""
    rng = random.Random(f"sample {seed}")
    return {
        "shape": rng.choice((*SHAPES, "c-like", "c-like", "gotos", "irreducible", "irreducible")),
        "blocks": rng.randint(MIN_BLOCKS, 60),
        "seed": seed,
        "corner_cases": rng.random() < 0.5,
        "numbered": rng.random() < 0.25,
        "effects": rng.choices(("call", "store", "mixed", "none"), (4, 2, 3, 1))[0],
        **overrides,
    }


def generate_sample(seed, **overrides):
    """Return a small function of a random shape, with random features."""
    return generate(**choose_sample_arguments(seed, **overrides))


def _create_rng(shape, blocks, seed):
    if shape not in SHAPES:
        raise ValueError(f"unknown shape: {shape}")
    if blocks < MIN_BLOCKS:
        raise ValueError(f"blocks is {blocks}: expected at least {MIN_BLOCKS}")
    return random.Random(f"{shape} {blocks} {seed}")
