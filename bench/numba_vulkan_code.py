"""Compares twenty kernels from our `jit` with the same kernels from numba-vulkan's.

    python -m bench.numba_vulkan_code

Each side is built in a new process, with no cache, after one warm-up kernel that loads the
libraries. Times cover `compile`, from Python to SPIR-V. Both sides use subprocesses, so they are
wall times, the minimum of several rounds. Every kernel is validated and run on lavapipe.
"""

import json
import os
import subprocess
import sys
from statistics import geometric_mean
from time import perf_counter
from unittest import mock

from bench.table import print_table
from harness.drivers import spirv
from harness.drivers.tools import ROOT


def measure_kernels(rounds=3):
    """Return each kernel's bytes and seconds, or None if incorrect, for "baseline" and "ours"."""
    sides = {"baseline": [], "ours": []}
    for _ in range(rounds):
        for side, builds in sides.items():
            command = [sys.executable, "-m", "bench.numba_vulkan_code", side]
            environment = os.environ | {"NUMBA_VULKAN_CACHE": "0"}
            builds.append(json.loads(subprocess.check_output(command, cwd=ROOT, env=environment)))
    return {
        side: {name: builds[0][name] and min(each[name] for each in builds) for name in builds[0]}
        for side, builds in sides.items()
    }


def _build_samples(side):
    import numba_vulkan

    from harness.generators.vulkan_kernels import SAMPLES
    from llvm_structurize.numba import vulkan

    dispatcher_class = (
        vulkan.StructuredDispatcher if side == "ours" else numba_vulkan.VulkanDispatcher
    )
    jit, compile_, seconds = (
        vulkan.jit if side == "ours" else numba_vulkan.jit,
        dispatcher_class.compile,
        [],
    )

    def compile_timed(*arguments):
        started = perf_counter()
        kernel = compile_(*arguments)
        seconds.append(perf_counter() - started)
        return kernel

    def measure_sample(sample):
        try:
            out, kernel = sample.run(jit)
        except numba_vulkan.SpirvCodegenError:
            return None
        is_correct = sample.is_correct(out) and spirv.is_valid(kernel.spirv)
        return [len(kernel.spirv), seconds[-1]] if is_correct else None

    with mock.patch.object(dispatcher_class, "compile", compile_timed):
        measure_sample(next(sample for sample in SAMPLES if sample.name == "piecewise"))
        return {sample.name: measure_sample(sample) for sample in SAMPLES}


def print_report(rounds=3):
    result = measure_kernels(rounds)
    baseline, ours = result["baseline"], result["ours"]
    both = [name for name in ours if ours[name] and baseline[name]]

    def format_cells(row):
        return [row[0], round(1000 * row[1])] if row else ["incorrect", ""]

    def format_total(side):
        return format_cells([sum(side[name][column] for name in both) for column in (0, 1)])

    ratios = [
        geometric_mean(ours[n][column] / baseline[n][column] for n in both) for column in (0, 1)
    ]
    rows = [[name, *format_cells(ours[name]), *format_cells(baseline[name])] for name in ours]
    rows.append([f"the {len(both)} correct in both", *format_total(ours), *format_total(baseline)])
    rows.append(["ours / numba-vulkan, geometric mean", *(f"{r:.2f}" for r in ratios), "", ""])
    columns = ["kernel", "our bytes", "our ms", "numba-vulkan's bytes", "its ms"]
    print_table("Python kernels on Vulkan", columns, rows)


if __name__ == "__main__":
    if sys.argv[1:]:
        print(json.dumps(_build_samples(sys.argv[1])))
    else:
        print_report()
