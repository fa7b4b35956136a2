"""Machine code for real kernels, compared with `llc-22`'s.

    python -m bench.corpus                                    the tuning set, for gfx90a and gfx1100
    python -m bench.corpus --cpu gfx90a --passes 'PIPELINE'   one step of tuning
    python -m bench.corpus --set held-out --tune --skip-uniform-regions
    python -m bench.corpus --only m17200 --save DIRECTORY     save the IR and assembly

The control runs LLVM's three structurization passes in place of ours, in the same codegen pipeline.
It differs from `llc` because the IR is printed and parsed again, and because the stage after
structurization lacks LLVM's alias analyses for types, scopes and address spaces. Everything is
cached except our passes, and their output is compiled again only if it changed.
"""

import argparse
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import llvmlite

from bench.kernels import CPUS, SETS, find_kernels, get_cached_text
from bench.table import compute_geometric_mean, print_table
from llvm_structurize import parse_module
from llvm_structurize.targets import amdgpu
from llvm_structurize.targets.amdgpu import tuning

MIN_BRANCH_COUNT = 30
"""The number of conditional branches in the input of a branch-heavy function."""

_SOURCE_METRICS = {"branches and masks": "masks", "bytes": "bytes", "VGPRs": "vgprs"}
_MASK_LOGIC = r"(?:and|or|xor|nand|nor|xnor|not|andn2|orn2|and_not1|or_not1|cselect)"


class CodeMetrics(NamedTuple):
    """The metrics of one function's machine code."""

    bytes: int
    vgprs: int
    sgprs: int
    scratch: int
    occupancy: int
    """0 unless it is a kernel."""
    masks: int
    """Branch and lane-mask instructions."""


class Result(NamedTuple):
    name: str
    branches: int
    llc: CodeMetrics
    control: CodeMetrics | None
    ours: CodeMetrics


def count_masks(assembly, lane_count):
    """Count the branches in `assembly`, and its scalar logic and moves of `lane_count` bits.

    Some of those operate on integers, especially with 32 lanes, so this is an upper bound.
    """
    patterns = (
        r"s_c?branch\w* .*",
        r"s_\w+_saveexec_b\d+ .*",
        rf"s_{_MASK_LOGIC}_b{lane_count} .*",
        rf"s_mov_b{lane_count} \S+, (?:0|-1|[sev]\S+)\s*(?:;.*)?",
    )
    return len(re.findall(rf"(?m)^\t(?:{'|'.join(patterns)})$", assembly))


def parse_metrics(assembly, cpu):
    """Return the `CodeMetrics` of each function in `assembly`, by name."""
    lane_count = 64 if cpu.startswith("gfx9") else 32
    return {
        name: CodeMetrics(
            *(value or 0 for value in tuning.parse_usage(function_text)),
            count_masks(function_text, lane_count),
        )
        for name, function_text in tuning.split_functions(assembly).items()
    }


def measure_kernel(kernel, cpu, pipelines, save=None, has_control=True):
    """Return a `Result` for each function of `kernel`.

    Write the IR and assembly to `save`, if given. Each `control` is None unless `has_control`.
    """
    pipeline = amdgpu.amdgpu_split(
        amdgpu.Machine(amdgpu.DEFAULT_TRIPLE, cpu), on_message=_print_to_stderr
    )
    ir, prefix, version = kernel.compile_to_ir(cpu), f"{kernel.name}.{cpu}", llvmlite.__version__

    def generate_assembly(flow):
        return pipeline.generate_code(flow, "asm").decode()

    def run_llc():
        return subprocess.check_output(["llc-22", f"-mcpu={cpu}", "-o", "-"], input=ir, text=True)

    llc_code = get_cached_text(f"{prefix}.llc.s", [ir], run_llc)
    before = get_cached_text(f"{prefix}.before.ll", [ir, version], lambda: pipeline.first_half(ir))
    control_ir = control = ""
    if has_control:
        control_ir = get_cached_text(
            f"{prefix}.control.ll", [before, version], lambda: pipeline.llvm_structurize(before)
        )
        control = get_cached_text(
            f"{prefix}.control.s", [control_ir, version], lambda: generate_assembly(control_ir)
        )
    flow = amdgpu.structurize_best(pipeline, before, pipelines)
    ours = get_cached_text(
        f"ours/{prefix}.json",
        [flow, version],
        lambda: json.dumps(parse_metrics(generate_assembly(flow), cpu)),
    )
    if save:
        files = {"before.ll": before, "control.ll": control_ir, "ours.ll": flow}
        files |= {"llc.s": llc_code, "control.s": control, "ours.s": generate_assembly(flow)}
        save.mkdir(parents=True, exist_ok=True)
        for suffix, text in files.items():
            (save / f"{prefix.replace('/', '.')}.{suffix}").write_text(text)
    sides = parse_metrics(llc_code, cpu), parse_metrics(control, cpu), json.loads(ours)
    return [
        Result(
            f"{kernel.name}: {name}",
            branches,
            *(CodeMetrics(*side[name]) if side else None for side in sides),
        )
        for name, branches in _count_branches(before).items()
    ]


def _print_to_stderr(message):
    print(message, end="", file=sys.stderr)


def _count_branches(text):
    module = parse_module(text)
    return {
        module.get_function_name(each): text.count("\n  br i1 ", each.start, each.end)
        for each in module.definitions
    }


def summarize_results(results, side, base):
    """Return the metrics of `side` relative to `base`, both fields of `Result`, by row label."""
    pairs = [(getattr(r, side), getattr(r, base)) for r in results]
    branch_heavy = [
        pair for pair, r in zip(pairs, results, strict=True) if r.branches >= MIN_BRANCH_COUNT
    ]

    def format_mean(field, selected):
        values = [(getattr(a, field), getattr(b, field)) for a, b in selected]
        ratios = [a / b for a, b in values if a and b]
        return f"{compute_geometric_mean(ratios):.3f}" if ratios else ""

    def format_total(field):
        numerator, denominator = (sum(getattr(pair[n], field) for pair in pairs) for n in (0, 1))
        return f"{numerator / denominator:.3f}" if denominator else f"{numerator} / 0"

    return {
        f"bytes, all {len(pairs)} functions": format_mean("bytes", pairs),
        f"bytes, the {len(branch_heavy)} with {MIN_BRANCH_COUNT} branches or more": format_mean(
            "bytes", branch_heavy
        ),
        "bytes, worst function": f"{max(a.bytes / b.bytes for a, b in pairs):.3f}",
        "VGPRs, all": format_mean("vgprs", pairs),
        f"VGPRs, {MIN_BRANCH_COUNT} branches or more": format_mean("vgprs", branch_heavy),
        "SGPRs, all": format_mean("sgprs", pairs),
        "scratch, summed": format_total("scratch"),
        "branch and lane-mask instructions, summed": format_total("masks"),
        "kernels that lose occupancy": sum(a.occupancy < b.occupancy for a, b in pairs),
        "kernels that gain occupancy": sum(a.occupancy > b.occupancy for a, b in pairs),
    }


def summarize_sources(results):
    """Yield a row for each source of `results`: its function count, the geometric mean and the
    maximum of ours / llc for masks, bytes and VGPRs, and the kernels that lose and gain occupancy.

    A function counts for a metric if llc's value is not 0. A value of 0 of ours counts as 1.
    """
    pairs_by_source = {}
    for result in results:
        source = result.name.partition("/")[0]
        pairs_by_source.setdefault(source, []).append((result.ours, result.llc))
    for source, pairs in pairs_by_source.items():
        cells = []
        for field in _SOURCE_METRICS.values():
            values = [(getattr(ours, field), getattr(llc, field)) for ours, llc in pairs]
            ratios = [max(ours, 1) / llc for ours, llc in values if llc]
            cells.append(
                f"{compute_geometric_mean(ratios):.3f} ({max(ratios):.3f})" if ratios else ""
            )
        changes = [ours.occupancy - llc.occupancy for ours, llc in pairs]
        lost, gained = sum(change < 0 for change in changes), sum(change > 0 for change in changes)
        yield [source, len(pairs), *cells, lost, gained]


def _print_results(title, results, worst):
    columns = ["source", "functions", *_SOURCE_METRICS, "lose occupancy", "gain occupancy"]
    print_table(
        f"{title}: ours / llc for each function, as geometric mean (worst)",
        columns,
        summarize_sources(results),
    )
    sides = [("ours", "llc")]
    if results[0].control:
        sides += [("control", "llc"), ("ours", "control")]
    columns = [summarize_results(results, *pair) for pair in sides]
    rows = [[row, *(column[row] for column in columns)] for row in columns[0]]
    print_table(f"{title}; means are geometric", ["", *(" / ".join(pair) for pair in sides)], rows)

    def get_regression(result):
        ours, llc_code = result.ours, result.llc
        return max(llc_code.occupancy - ours.occupancy, 0), ours.bytes / llc_code.bytes

    rows = []
    for result in sorted(results, key=get_regression, reverse=True)[:worst]:
        values = zip(*filter(None, (result.llc, result.control, result.ours)), strict=True)
        rows.append([result.name, result.branches, *(" ".join(map(str, f)) for f in values)])
    print_table(
        f"{title}, the worst: llc, any control, ours", ["", "branches", *CodeMetrics._fields], rows
    )


def print_report(argv=()):
    parser = argparse.ArgumentParser(
        prog="python -m bench.corpus",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--set", choices=SETS, default="tuning")
    parser.add_argument("--cpu", nargs="+", choices=CPUS, default=CPUS)
    parser.add_argument("--only", default="", metavar="WORD", help="files with this in their name")
    parser.add_argument("--passes", help="default: the default pipeline")
    parser.add_argument("--tune", nargs="*", metavar="PIPELINE", help="default: those of -tune")
    parser.add_argument("--skip-uniform-regions", action="store_true")
    parser.add_argument("--no-control", action="store_true", help="save a third of the time")
    parser.add_argument("--worst", type=int, default=10, metavar="N")
    parser.add_argument("--save", type=Path, metavar="DIRECTORY", help="save IR and assembly here")
    parser.add_argument("-j", type=int, default=os.cpu_count(), help="concurrent jobs")
    options = parser.parse_args(argv)
    tune = options.tune is not None and (options.tune or True)
    pipelines = amdgpu.select_pipelines(options.passes, tune, options.skip_uniform_regions)
    files = [kernel for kernel in find_kernels(options.set) if options.only in kernel.name]
    if not files:
        parser.error(f"no file has '{options.only}' in its name")
    for cpu in options.cpu:
        with ThreadPoolExecutor(options.j) as pool:
            jobs = [
                pool.submit(
                    measure_kernel, each, cpu, pipelines, options.save, not options.no_control
                )
                for each in files
            ]
        results = [result for job in jobs for result in job.result()]
        _print_results(f"The {options.set} set on {cpu}", results, options.worst)


if __name__ == "__main__":
    print_report(sys.argv[1:])
