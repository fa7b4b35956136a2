"""The dynamic instruction count relative to `llc`'s, on kernels that `llc` compiles correctly.

`python -m bench.issued` runs only this benchmark, and accepts other pipelines. llc's counts are
cached between runs, keyed by the kernels' text, llc's version and the interpreter's source.
"""

import argparse
import functools
import hashlib
import json
import subprocess
import sys
from pathlib import Path

from bench.inputs import SHAPES
from bench.table import compute_geometric_mean, print_table
from harness.drivers import llc
from harness.drivers.tools import ROOT
from harness.generators import kernels, shapes
from harness.generators.divergence import UNIFORM_FRACTIONS
from harness.oracles import gcn
from llvm_structurize.targets import compile_amdgpu
from llvm_structurize.targets.amdgpu import select_pipelines

BLOCK_COUNT = 25
KERNEL_COUNT = 10
PIPELINES = [*select_pipelines(), *select_pipelines(skip_uniform_regions=True)]
# (%base, %b). A uniform branch takes one path per launch, so coverage needs several launches.
_LAUNCHES = [(1000 * n, 77 + 1_000_003 * n) for n in range(4)]
_CACHE = ROOT / "build" / "bench"


class _Sample:
    """The kernels of one shape and uniformity level.

    A count sums all launches, or is None if miscompiled.
    """

    def __init__(self, shape, uniform_level, seeds):
        self.functions = [
            shapes.generate(
                shape, BLOCK_COUNT, seed, uniform=uniform_level, work=kernels.TEN_INSTRUCTION_WORK
            )
            for seed in seeds
        ]
        self.name, self.module = f"{shape}, {uniform_level}", kernels.build_module(self.functions)
        self.expected = [
            gcn.compute_expected_stores(self.functions, *launch) for launch in _LAUNCHES
        ]

    def count_ours(self, cpu, passes):
        counts = self._count_module(
            compile_amdgpu(self.module, cpu, filetype="asm", passes=passes).decode()
        )
        if None in counts:
            sys.exit(f"{passes} miscompiles on {cpu}: {self.name}, kernel {counts.index(None)}")
        return counts

    def count_llc(self, cpu, *flags):
        key = hashlib.sha256(
            repr((self.module, cpu, flags, _LAUNCHES, _get_tool_versions())).encode()
        )
        path = _CACHE / f"{key.hexdigest()}.json"
        if not path.exists():
            _CACHE.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps(self._run_llc(cpu, flags)))
        return json.loads(path.read_text())

    def _run_llc(self, cpu, flags):
        """Return llc's count for each kernel.

        If llc aborts on the module, compile each separately.
        """
        try:
            return self._count_module(llc.compile_to_assembly(self.module, cpu, *flags))
        except subprocess.CalledProcessError:
            return [
                self._run_llc_on_kernel(index, cpu, flags) for index in range(len(self.functions))
            ]

    def _run_llc_on_kernel(self, index, cpu, flags):
        try:
            assembly = llc.compile_to_assembly(
                kernels.build_module([self.functions[index]]), cpu, *flags
            )
        except subprocess.CalledProcessError:
            return None
        return self._count_kernel(gcn.load_kernels(assembly)["k0"], f"k{index}")

    def _count_module(self, assembly):
        return [
            self._count_kernel(kernel, name) for name, kernel in gcn.load_kernels(assembly).items()
        ]

    def _count_kernel(self, kernel, name):
        total = 0
        for launch, expected in zip(_LAUNCHES, self.expected, strict=True):
            result = gcn.check_kernel(kernel, expected[name], *launch)
            if result.error:
                return None
            total += result.issued
        return total


@functools.cache
def _get_tool_versions():
    sources = sorted(Path(gcn.__file__).parent.glob("*.py"))
    return llc.compile_to_assembly("", llc.CPUS[0], "--version"), [
        path.read_text() for path in sources
    ]


def _compute_ratio(counts, llc_counts):
    """Return sum(`counts`) / sum(`llc_counts`), over the kernels that are correct in both."""
    pairs = [pair for pair in zip(counts, llc_counts, strict=True) if all(pair)]
    return sum(count for count, _ in pairs) / sum(count for _, count in pairs) if pairs else ""


def _count_correct(counts):
    return sum(count is not None for count in counts)


def _measure_samples(samples, cpu, pipelines):
    table = []
    for sample in samples:
        llc_counts, llc_skip_counts = sample.count_llc(cpu), sample.count_llc(cpu, llc.SKIP_UNIFORM)
        candidates = [*(sample.count_ours(cpu, passes) for passes in pipelines), llc_skip_counts]
        table.append([_compute_ratio(counts, llc_counts) for counts in candidates])
        ratios = [ratio and f"{ratio:.3f}" for ratio in table[-1]]
        yield [sample.name, *ratios, _count_correct(llc_counts), _count_correct(llc_skip_counts)]
    columns = [[ratio for ratio in column if ratio] for column in zip(*table, strict=True)]
    for name, summarize in (("geometric mean", compute_geometric_mean), ("maximum", max)):
        yield [name, *(f"{summarize(column):.3f}" for column in columns), "", ""]


def print_report(seed, cpus=llc.CPUS, pipelines=PIPELINES, shapes=SHAPES, count=KERNEL_COUNT):
    seeds = range(seed, seed + count)
    samples = [
        _Sample(shape, uniform_level, seeds)
        for shape in shapes
        for uniform_level in UNIFORM_FRACTIONS
    ]
    correct_columns = [f"llc correct, of {count}", "correct with its option"]
    columns = ["shape, uniform branches", *pipelines, "llc with its option", *correct_columns]
    for cpu in cpus:
        print_table(
            f"Instructions issued on {cpu}", columns, _measure_samples(samples, cpu, pipelines)
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m bench.issued", description=__doc__)
    parser.add_argument("--seed", type=int, default=7000, help="the first seed of the shapes")
    parser.add_argument("--cpus", nargs="+", choices=llc.CPUS, default=llc.CPUS)
    parser.add_argument("--pipelines", nargs="+", default=PIPELINES)
    parser.add_argument("--shapes", nargs="+", choices=shapes.SHAPES, default=SHAPES)
    parser.add_argument("--count", type=int, default=KERNEL_COUNT, help="kernels in each row")
    print_report(**vars(parser.parse_args()))
