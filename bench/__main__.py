"""Runs the benchmarks against LLVM 22's `opt` and `llc`.

It prints the tables of docs/performance.md.
"""

import argparse
from importlib import import_module

from bench import (
    builds,
    code,
    corpus,
    divergent,
    growth,
    issued,
    lit_suite,
    numba_overhead,
    numba_vulkan_code,
    objects,
    speed,
    spirv_code,
    spirv_lowering,
    validation,
)
from bench.table import print_table


def _report_spirv(seed):
    metrics = spirv_code.measure_shaders(range(seed, seed + 60))
    rows = [
        ["instructions added", metrics["ours_added"], metrics["opt_added"]],
        ["mean nesting", metrics["ours_mean_depth"], metrics["opt_mean_depth"]],
        [
            "maximum nesting above the source's",
            *(metrics[f"{compiler}_max_over_source"] for compiler in ("ours", "opt")),
        ],
        ["correct shaders", metrics["shaders"], metrics["opt_correct"]],
    ]
    print_table("SPIR-V of C-like shaders", ["", "ours", "opt"], rows)


def _report_numba():
    first = numba_overhead.measure_overhead(rounds=2)
    rows = [
        [name, run["baseline_seconds"], run["pass_seconds"], f"{run['pass_overhead']:.1%}"]
        for name, run in (("first", first), ("second in the same process", first["second"]))
    ]
    print_table(
        "Twenty Numba functions", ["compilation", "Numba alone, s", "our pass, s", "overhead"], rows
    )


def _report_corpus():
    for name in corpus.SETS:
        corpus.print_report(["--set", name])
        corpus.print_report(["--set", name, "--tune", "--skip-uniform-regions"])


def main():
    benchmarks = {
        "corpus": _report_corpus,
        "divergent": divergent.print_report,
        "issued": lambda: issued.print_report(options.seed),
        "objects": objects.print_report,
        "builds": lambda: builds.print_report(seed=options.seed),
        "speed": lambda: speed.print_report(options.seed),
        "lit": lambda: lit_suite.print_report(options.seed),
        "growth": lambda: growth.print_report(options.seed, options.plot),
        "numba": _report_numba,
        "vulkan": numba_vulkan_code.print_report,
        "kernels": lambda: import_module("bench.gpu_kernels").print_report(),
        "code": lambda: code.print_report(options.seed),
        "spirv": lambda: _report_spirv(options.seed),
        "validation": lambda: validation.print_report(options.seed),
        "lowering": spirv_lowering.print_report,
    }
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument(
        "--only", nargs="+", choices=benchmarks, default=benchmarks, help="default: all"
    )
    parser.add_argument("--seed", type=int, default=7000, help="the first seed of the shapes")
    parser.add_argument("--plot", metavar="FILE.svg", help="plot time against size")
    options = parser.parse_args()
    for name, run in benchmarks.items():
        if name in options.only:
            run()


main()
