"""The instructions that a wave issues for ordinary divergent kernels, relative to `llc-22`'s.

    python -m bench.divergent                      both sets, for gfx90a and gfx1100
    python -m bench.divergent --set tuning --cpu gfx90a --passes 'PIPELINE'
    python -m bench.divergent --save DIRECTORY     save the IR and the assembly

The kernels are HIP. Each runs as one wave in the machine-code interpreter, on several inputs. Every
run must leave the same memory as `llc`'s code, and that must equal the CPU's for the same source,
unless the kernel has a barrier. The results of clang and llc, and all counts, are cached.
"""

import argparse
import ctypes
import functools
import json
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bench.corpus import CodeMetrics, parse_metrics
from bench.divergent.inputs import create_launch
from bench.kernels import get_cached_text
from bench.table import compute_geometric_mean, print_table
from harness.drivers import llc
from harness.drivers.tools import require_tool
from harness.oracles import gcn
from harness.oracles.gcn.kernel import BUFFER_ADDRESS
from llvm_structurize.targets import compile_amdgpu

LAUNCH_COUNT = 3
_DIRECTORY = Path(__file__).parent
SETS = {"tuning": _DIRECTORY / "tuning.hip", "held-out": _DIRECTORY / "held_out.hip"}
_OUTPUT_WORDS = 4096
"""The size of `out`, which precedes `in` in the interpreter's buffer."""
_CLANG_FLAGS = ("-O3", "-ffp-contract=off")


class Measurement(NamedTuple):
    issued: int
    """The instructions issued in all launches."""
    code: CodeMetrics


def compile_to_ir(path, cpu):
    """Return clang's optimized IR for the HIP file `path` and the GPU `cpu`."""
    command = [
        require_tool("clang-22"),
        "-x",
        "hip",
        "--cuda-device-only",
        "-nogpuinc",
        "-nogpulib",
    ]
    command += [f"--offload-arch={cpu}", *_CLANG_FLAGS, "-S", "-emit-llvm", "-o", "-", path.name]
    return get_cached_text(
        f"divergent/{path.stem}.{cpu}.ll",
        [*command, path.read_text(), (_DIRECTORY / "kernel.h").read_text()],
        lambda: subprocess.check_output(command, cwd=path.parent, text=True),
    )


def run_on_gpu(kernel, launch):
    """Return the words of `out` after one wave of `kernel` runs `launch`, and its issue count."""
    address = BUFFER_ADDRESS + 4 * _OUTPUT_WORDS
    run = kernel.run(address, address >> 32, launch.n, memory=[0] * _OUTPUT_WORDS + launch.words)
    return run.memory[:_OUTPUT_WORDS], run.issued


def run_on_cpu(path, name, launch, lane_count):
    """Return the words of `out` after `lane_count` lanes of the kernel `name` in `path` run one
    after the other, or None if the kernel is not compiled for the CPU."""
    library = _load_for_cpu(path)
    if not hasattr(library, name):
        return None
    output, words = np.zeros(_OUTPUT_WORDS, np.uint32), np.array(launch.words, np.uint32)
    for lane in range(lane_count):
        ctypes.c_uint.in_dll(library, "current_lane").value = lane
        library[name](*(each.ctypes.data_as(ctypes.c_void_p) for each in (output, words)), launch.n)
    return output.tolist()


@functools.cache
def _load_for_cpu(path):
    with tempfile.TemporaryDirectory() as directory:
        library_path = f"{directory}/kernels.so"
        command = [
            require_tool("clang-22"),
            "-x",
            "c++",
            "-ffp-contract=off",
            "-shared",
            "-fPIC",
            path,
        ]
        subprocess.run([*command, "-lm", "-o", library_path], check=True)
        return ctypes.CDLL(library_path)


@functools.cache
def _read_interpreter_and_inputs():
    paths = [*sorted(Path(gcn.__file__).parent.glob("*.py")), _DIRECTORY / "inputs.py"]
    return "".join(path.read_text() for path in paths)


def run_launches(path, name, kernel, launch_count):
    """Return the outputs of `launch_count` launches of `kernel`, and their total issue count."""

    def compute():
        outputs, total = [], 0
        for seed in range(launch_count):
            launch = create_launch(name, seed)
            output, issued = run_on_gpu(kernel, launch)
            if run_on_cpu(path, name, launch, kernel.lanes) not in (None, output):
                raise AssertionError(f"the output of {name} differs from the CPU's for seed {seed}")
            outputs.append(output)
            total += issued
        return json.dumps([outputs, total])

    key = [kernel.code, path.read_text(), str(launch_count), _read_interpreter_and_inputs()]
    return json.loads(get_cached_text(f"divergent/runs/{name}.json", key, compute))


def measure_set(set_name, cpu, variants, launch_count=LAUNCH_COUNT, output_directory=None):
    """Map each kernel of `set_name` to the `Measurement` of `llc`, and then of each of `variants`.

    A variant is the keyword arguments of `compile_amdgpu`. Raises `AssertionError` on a mismatch.
    """
    path = SETS[set_name]
    ir = compile_to_ir(path, cpu)
    assemblies = [
        get_cached_text(
            f"divergent/{path.stem}.{cpu}.llc.s", [ir], lambda: llc.compile_to_assembly(ir, cpu)
        )
    ]
    assemblies += [compile_amdgpu(ir, cpu, filetype="asm", **each).decode() for each in variants]
    if output_directory:
        output_directory.mkdir(parents=True, exist_ok=True)
        (output_directory / f"{path.stem}.{cpu}.ll").write_text(ir)
        for index, assembly in enumerate(assemblies):
            (output_directory / f"{path.stem}.{cpu}.{index or 'llc'}.s").write_text(assembly)
    measurements, expected_outputs = {}, {}
    for assembly in assemblies:
        metrics = parse_metrics(assembly, cpu)
        for name, kernel in gcn.load_kernels(assembly).items():
            outputs, issued = run_launches(path, name, kernel, launch_count)
            if expected_outputs.setdefault(name, outputs) != outputs:
                raise AssertionError(f"the output of {name} on {cpu} differs from llc's")
            measurements.setdefault(name, []).append(Measurement(issued, metrics[name]))
    return measurements


def _format_rows(measurements):
    table = []
    for name, (baseline, ours, merged) in measurements.items():
        table.append(
            [
                ours.issued / baseline.issued,
                merged.issued / baseline.issued,
                ours.code.masks / baseline.code.masks,
                ours.code.bytes / baseline.code.bytes,
                ours.code.vgprs / baseline.code.vgprs,
            ]
        )
        occupancy_change = ours.code.occupancy - baseline.code.occupancy
        yield [name, baseline.issued, *(f"{ratio:.3f}" for ratio in table[-1]), occupancy_change]
    for label, summarize in (("geometric mean", compute_geometric_mean), ("worst", max)):
        yield [label, "", *(f"{summarize(column):.3f}" for column in zip(*table, strict=True)), ""]


def print_report(argv=()):
    parser = argparse.ArgumentParser(
        prog="python -m bench.divergent",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--set", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--cpu", nargs="+", choices=llc.CPUS, default=llc.CPUS)
    parser.add_argument("--passes", help="default: the default pipeline")
    parser.add_argument("--launches", type=int, default=LAUNCH_COUNT, metavar="N")
    parser.add_argument("--save", type=Path, metavar="DIRECTORY", help="save IR and assembly here")
    options = parser.parse_args(argv)
    variants = [{"passes": options.passes, "merge_loops": each} for each in (False, True)]
    columns = ["kernel", "llc issues", "issued", "issued, -merge-loops", "branches and masks"]
    columns += ["bytes", "VGPRs", "occupancy change"]
    for set_name in options.set:
        for cpu in options.cpu:
            measurements = measure_set(set_name, cpu, variants, options.launches, options.save)
            print_table(
                f"Divergent kernels, {set_name} set, {cpu}", columns, _format_rows(measurements)
            )
