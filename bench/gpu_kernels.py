"""Compares `gpu_kernel` with numba-vulkan on twenty Python functions.

    python -m bench.gpu_kernels [--rounds N] [NAME...]

Each side measures each function in a new process, with its own and Mesa's disk caches off. A time
is the best of all rounds, in which the sides alternate. It is taken by the wall clock, and as the
CPU time of the process and its children. A function counts only where both sides give the CPU's
result.
"""

import argparse
import compileall
import json
import os
import pickle
import subprocess
import sys
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from time import perf_counter, process_time

import numpy as np

from bench.table import print_table
from harness.kernels.inputs import assert_equal_results
from harness.kernels.numba_functions import FUNCTIONS

SIDES = ("ours", "numba-vulkan", "numba-vulkan with our semantics")
"""The last has 64-bit integers and Python's error model, which numba-vulkan does not default to."""
COLUMNS = {
    "first": ("first result, from the import", "ms", 1e3),
    "next": ("first result of a second kernel", "ms", 1e3),
    "host": ("launch on NumPy arrays", "\u00b5s", 1e6),
    "device": ("launch on device buffers, and wait", "\u00b5s", 1e6),
    "queued": ("launch on device buffers, 100 in a row", "\u00b5s", 1e6),
    "run": ("run time", "ms", 1e3),
}
CLOCKS = ("wall", "CPU")
SMALL_COUNT, LARGE_COUNT = 64, 1 << 18


class _Ours:
    def __init__(self):
        from llvm_structurize import runtime
        from llvm_structurize.numba import gpu_kernel

        self.to_device, self.synchronize = runtime.DeviceBuffer, runtime.synchronize
        self.compile = lambda function: gpu_kernel(function).launch


class _NumbaVulkan:
    def __init__(self, **options):
        import numba_vulkan

        self.to_device, self.synchronize = numba_vulkan.to_device, numba_vulkan.synchronize
        self._module, self._options = numba_vulkan, options

    def compile(self, function):
        """Call `function` from a kernel in numba-vulkan's style, which tests its own index."""
        jit = self._module.jit(**self._options)
        names = ", ".join(f"a{n}" for n in range(1, function.__code__.co_argcount))
        scope = {"body": jit(function), "global_id": self._module.global_id}
        source = f"def kernel(count, {names}):\n i = global_id(0)\n if i < count: body(i, {names})"
        exec(source, scope)
        kernel = jit(scope["kernel"])
        return lambda count, *arguments: kernel.forall(count)(count, *arguments)


def _get_child_cpu_time():
    """Return the CPU seconds of this process's children, from Linux's /proc."""
    tick_count = 0
    for path in Path("/proc/self/task").glob("*/children"):
        for child in path.read_text().split():
            fields = Path(f"/proc/{child}/stat").read_text().rpartition(")")[2].split()
            tick_count += sum(map(int, fields[11:15]))
    return tick_count / os.sysconf("SC_CLK_TCK") + sum(os.times()[2:4])


def _time_best(action, repeat_count, prepare=lambda: (), divisor=1):
    """Return the least seconds of `action` on each of `CLOCKS`. Only a single run has children."""
    times = []
    for _ in range(repeat_count):
        arguments = prepare()
        child_time = _get_child_cpu_time() if repeat_count == 1 else 0
        cpu_start, wall_start = process_time(), perf_counter()
        action(*arguments)
        wall_time, cpu_time = perf_counter() - wall_start, process_time() - cpu_start
        child_time = _get_child_cpu_time() - child_time if repeat_count == 1 else 0
        times.append((wall_time / divisor, (cpu_time + child_time) / divisor))
    return [min(column) for column in zip(*times, strict=True)]


def _measure_in_process(side_name, name):
    """Return the times of each column. Numba and NumPy are imported before the clocks start."""
    sample = next(each for each in FUNCTIONS if each.name == name)
    arguments = sample.create_arguments(SMALL_COUNT, may_raise=False)
    options = {"narrow": False, "error_model": "python"} if side_name == SIDES[2] else {}
    side = launch = None

    def start():
        nonlocal side, launch
        side = _Ours() if side_name == "ours" else _NumbaVulkan(**options)
        launch = side.compile(sample.function)
        launch(SMALL_COUNT, *arguments)

    def create_arguments(count=SMALL_COUNT, is_on_device=False):
        values = sample.create_arguments(count, may_raise=False)
        for index, value in enumerate(values):
            if is_on_device and isinstance(value, np.ndarray):
                values[index] = side.to_device(np.ascontiguousarray(value))
        side.synchronize()
        return count, *values

    def launch_and_wait(*values, repeat_count=1):
        for _ in range(repeat_count):
            launch(*values)
        side.synchronize()

    times = {"first": _time_best(start, 1)}
    assert_equal_results(arguments, pickle.load(sys.stdin.buffer))
    small = create_arguments(is_on_device=True)
    return times | {
        "next": _time_best(lambda *each: side.compile(sample.function)(*each), 1, create_arguments),
        "host": _time_best(launch, 50, create_arguments),
        "device": _time_best(launch_and_wait, 50, lambda: small),
        "queued": _time_best(partial(launch_and_wait, repeat_count=100), 3, lambda: small, 100),
        "run": _time_best(launch_and_wait, 3, lambda: create_arguments(LARGE_COUNT, True)),
    }


def _measure(side_name, sample, expected):
    """Return the times of each column, or None unless the side's result is `expected`."""
    caches = {"NUMBA_VULKAN_CACHE": "0", "MESA_SHADER_CACHE_DISABLE": "true"}
    process = subprocess.run(
        [sys.executable, "-m", "bench.gpu_kernels", "--side", side_name, sample.name],
        input=pickle.dumps(expected),
        cwd=Path(__file__).parents[1],
        env=os.environ | caches,
        capture_output=True,
    )
    return None if process.returncode else json.loads(process.stdout)


def _measure_sides(sample, sides, round_count):
    """Return for each of `sides` an array of its best times by column and clock, or None."""
    expected = sample.run_on_cpu(SMALL_COUNT, may_raise=False)[0]
    rounds = [[_measure(side, sample, expected) for side in sides] for _ in range(round_count)]
    return [
        np.min([[each[key] for key in COLUMNS] for each in runs], axis=0) if all(runs) else None
        for runs in zip(*rounds, strict=True)
    ]


def print_report(round_count=3, names=(), sides=SIDES):
    package_directory = Path(find_spec("llvm_structurize").origin).parent
    compileall.compile_dir(package_directory, quiet=1)  # As pip does.
    headings = [f"{title}, {unit}" for title, unit, _ in COLUMNS.values()]
    scales = np.array([[scale] for _, _, scale in COLUMNS.values()])
    results = []

    def measure_rows():
        for sample in [each for each in FUNCTIONS if each.name in names or not names]:
            results.append(_measure_sides(sample, sides, round_count))
            columns = [
                ["-"] * len(COLUMNS)
                if each is None
                else [f"{n:.4g}" for n in (each * scales)[:, 1]]
                for each in results[-1]
            ]
            yield [sample.name, *map(" / ".join, zip(*columns, strict=True))]

    print_table(f"CPU time: {' / '.join(sides)}", ["function", *headings], measure_rows())
    for index, side in enumerate(sides[1:], 1):
        pairs = [[each[0], each[index]] for each in results]
        pairs = [pair for pair in pairs if all(each is not None for each in pair)]
        ours, theirs = np.exp(np.log(pairs).mean(axis=0)) * scales
        rows = np.stack([ours, theirs, ours / theirs], axis=2).reshape(len(COLUMNS), -1).tolist()
        print_table(
            f"Geometric means over the {len(pairs)} functions that both compute correctly",
            ["", *[f"{each}, {clock}" for clock in CLOCKS for each in ("ours", side, "ratio")]],
            [[heading, *row] for heading, row in zip(headings, rows, strict=True)],
        )


def main():
    parser = argparse.ArgumentParser("python -m bench.gpu_kernels", description=__doc__)
    parser.add_argument("names", nargs="*", help="the functions to measure (default: all)")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--defaults-only", action="store_true", help=f"omit '{SIDES[2]}'")
    parser.add_argument("--side", choices=SIDES, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.side:
        print(json.dumps(_measure_in_process(options.side, *options.names)))
    else:
        print_report(options.rounds, options.names, SIDES[:2] if options.defaults_only else SIDES)


if __name__ == "__main__":
    main()
