"""Growth of time, memory and output size with function size.

It is measured in the passes and in the whole command.
"""

import json
import subprocess
import sys
from itertools import pairwise

from bench.inputs import FORMS, SHAPES, write_shape_file
from bench.process import measure_command
from bench.speed import build_command, measure_api_call
from bench.table import print_table

SIZES = (2_000, 20_000, 200_000)

_CHILD_SCRIPT = """
import gc, json, re, sys, time
from llvm_structurize.ir.errors import UnsupportedError
from llvm_structurize.pipeline.driver import Driver
from llvm_structurize.pipeline.parser import parse_pipeline

def get_peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])

gc.disable()  # As the command does.
driver = Driver(parse_pipeline(sys.argv[2]), verify=False)
before, text = get_peak(), open(sys.argv[1]).read()
started = time.process_time()
try:
    output = driver.run(text, is_verified=True)
    print(json.dumps([time.process_time() - started, get_peak() - before, len(output)]))
except UnsupportedError:
    print("null")
"""


def _measure_passes(path, passes):
    """Return (CPU seconds, kilobytes, output length), or None if `passes` reject `path`."""
    command = [sys.executable, "-c", _CHILD_SCRIPT, path, passes]
    # The checkout, which is never compiled, must not be on the path.
    return json.loads(subprocess.check_output(command, cwd=path.parent))


def _format_growth(runs):
    if None in runs:
        return "rejected"
    ratios = [[b / a for a, b in zip(*pair, strict=True)] for pair in pairwise(runs)]
    return " / ".join(f"{max(column):.1f}" for column in zip(*ratios, strict=True))


def _measure_pass_growth(seed, seconds):
    for shape in SHAPES:
        paths = [write_shape_file(shape, blocks, seed) for blocks in SIZES]
        runs = [[_measure_passes(path, passes) for path in paths] for passes in FORMS.values()]
        seconds[shape] = [run[0] for run in runs[0]]
        yield [shape, " / ".join(f"{s:.2f}" for s in seconds[shape]), *map(_format_growth, runs)]


def _measure_command_growth(seed):
    for shape in SHAPES:
        paths = [write_shape_file(shape, blocks, seed) for blocks in SIZES]
        runs = [
            [measure_command(build_command(path, passes)) for path in paths]
            for passes in FORMS.values()
        ]
        assert not any(run.status for run in runs[0])
        ratios = [
            _format_growth([None if run.status else [run.cpu] for run in row]) for row in runs
        ]
        yield [shape, *ratios, _format_growth([[measure_api_call(path)] for path in paths])]


def _plot_times(seconds, path):
    from matplotlib import pyplot

    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "growth"})
    figure, axes = pyplot.subplots(figsize=(7, 4.5), layout="constrained")
    for shape, times in seconds.items():
        axes.loglog(SIZES, times, marker="o", label=shape)
    axes.loglog(SIZES, [size * 2e-5 for size in SIZES], "k:", label="linear, for comparison")
    axes.set(xlabel="blocks in the function", ylabel="CPU seconds", title="structurizecfg")
    axes.legend()
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def print_report(seed, plot=None):
    seconds = {}
    columns = ["shape", "Flow, s at each size", *FORMS]
    print_table(
        "Growth: the larger ratio per tenfold size, in time / memory / output",
        columns,
        _measure_pass_growth(seed, seconds),
    )
    title = "Growth of the whole command's CPU time, and of an API call's wall time"
    print_table(title, ["shape", *FORMS, "API"], _measure_command_growth(seed))
    if plot:
        _plot_times(seconds, plot)
