"""Compares our SPIR-V with that of `opt`'s Flow form followed by `llc`, on C-like shaders.

    python -m bench.spirv_code [SEEDS]

Instructions are counted in the .spv, including labels and merges. The *added* count is relative to
the same shader with no structurizer. Sizes are compared only where the baseline's module is valid
and produces the expected buffer on lavapipe. Ours must always do both.
"""

import argparse
import json
import statistics
from dataclasses import dataclass

from harness.drivers import spirv
from harness.drivers.consumers import lavapipe
from harness.generators import shaders, shapes

SIZES = (10, 30, 60, 120)
ADDED_TARGET = 0.5
NESTING_SLACK = 2


@dataclass(frozen=True)
class Comparison:
    blocks: int
    seed: int
    source_depth: int
    unstructured: spirv.Statistics
    ours: spirv.Statistics
    opt: "spirv.Figures | None"  # None if the baseline's module is incorrect.

    def count_added(self, module_statistics):
        return module_statistics.instructions - self.unstructured.instructions


def compare_shader(blocks, seed):
    shader = shaders.generate("c-like", blocks, seed)
    ours, opt = spirv.compile_checked(shader), _compile_baseline(shader)
    expected = shaders.compute_expected_buffer(shader)
    buffers = lavapipe.run_all([(spv, shaders.build_input_buffer()) for spv in (ours, opt) if spv])
    assert buffers[0] == expected, f"wrong buffer for {blocks} blocks, seed {seed}"
    return Comparison(
        blocks,
        seed,
        shapes.describe_source("c-like", blocks, seed).depth,
        spirv.compute_statistics(spirv.PIPELINE.second_half(spirv.PIPELINE.first_half(shader))),
        spirv.compute_statistics(ours),
        spirv.compute_statistics(opt) if buffers[1:] == [expected] else None,
    )


def _compile_baseline(shader):
    try:
        spv = spirv.compile_with_opt(shader)
        spirv.validate(spv)
    except spirv.ToolError:
        return None
    return spv


def measure_shaders(seeds):
    """Return the metrics for one shader per seed. `seeds` is a count, or the seeds themselves."""
    seeds = range(seeds) if isinstance(seeds, int) else seeds
    rows = [compare_shader(SIZES[seed % len(SIZES)], seed) for seed in seeds]
    comparable = [row for row in rows if row.opt]
    return {
        "shaders": len(rows),
        "opt_correct": len(comparable),
        **_summarize_sizes(comparable),
        **_summarize_nesting(rows, comparable),
    }


def _summarize_sizes(rows):
    ours = sum(row.count_added(row.ours) for row in rows)
    opt = sum(row.count_added(row.opt) for row in rows)
    return {
        "input_instructions": sum(row.unstructured.instructions for row in rows),
        "ours_added": ours,
        "opt_added": opt,
        "added_ratio": round(ours / opt, 3) if opt else None,
        "added_misses": [
            {
                "blocks": r.blocks,
                "seed": r.seed,
                "ours": r.count_added(r.ours),
                "opt": r.count_added(r.opt),
            }
            for r in rows
            if r.count_added(r.ours) > ADDED_TARGET * r.count_added(r.opt)
        ],
    }


def _summarize_nesting(rows, comparable):
    def compute_mean(depths):
        return round(statistics.fmean(depths), 2) if depths else None

    return {
        "source_mean_depth": compute_mean([row.source_depth for row in comparable]),
        "ours_mean_depth": compute_mean([row.ours.depth for row in comparable]),
        "opt_mean_depth": compute_mean([row.opt.depth for row in comparable]),
        "ours_max_over_source": max((r.ours.depth - r.source_depth for r in rows), default=None),
        "opt_max_over_source": max(
            (r.opt.depth - r.source_depth for r in comparable), default=None
        ),
        "nesting_misses": [
            {"blocks": r.blocks, "seed": r.seed, "ours": r.ours.depth, "source": r.source_depth}
            for r in rows
            if r.ours.depth > r.source_depth + NESTING_SLACK
        ],
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("seeds", type=int, nargs="?", default=100, help="how many shaders")
    print(json.dumps(measure_shaders(parser.parse_args().seeds), indent=2))
