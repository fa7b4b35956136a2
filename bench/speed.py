"""Our time and memory compared with `opt`'s, with default options.

The command and the package that the API rows use are those installed for this Python.
"""

import subprocess
import sys

from bench import baseline
from bench.inputs import (
    FORMS,
    HELD_OUT,
    LIBRARIES,
    PROGRAMS,
    SHAPES,
    get_scratch_path,
    write_module_file,
    write_shape_file,
)
from bench.process import (
    get_installed_command,
    measure_command,
    measure_fastest,
    measure_peak_megabytes,
)
from bench.table import compute_geometric_mean, print_table

BLOCK_COUNT = 8000
TIMEOUT_FACTOR = 30
"""The timeout for `opt`, as a multiple of our time."""

_COMMAND = get_installed_command("llvm-structurize")
_API_SCRIPT = """
import sys, time
from llvm_structurize import structurize
path, passes, jobs, calls = sys.argv[1:]
text, times = open(path).read(), []
for _ in range(int(calls)):
    started = time.perf_counter()
    structurize(text, passes, jobs=int(jobs))
    times.append(time.perf_counter() - started)
print(min(times))
"""


def build_command(path, passes=FORMS["Flow"]):
    return [_COMMAND, "-S", f"-passes={passes}", path, "-o", get_scratch_path("out.ll")]


def _build_opt_command(path):
    return [*baseline.COMMAND, path, "-o", get_scratch_path("out.ll")]


def _measure_memory(path, timeout=3600):
    our_peak = measure_peak_megabytes(build_command(path))
    opt_peak = measure_peak_megabytes(_build_opt_command(path), timeout)
    return f"{our_peak:.0f} / {opt_peak:.0f}"


def measure_api_call(path, passes=FORMS["Flow"], jobs=1, calls=1):
    """Return the seconds of the fastest of `calls` calls.

    The uncompiled checkout is not on the path.
    """
    command = [sys.executable, "-c", _API_SCRIPT, path, passes, str(jobs), str(calls)]
    return float(subprocess.check_output(command, cwd=path.parent))


def _measure_large_functions(seed):
    speedups, min_speedups = [], []
    for shape in SHAPES:
        path = write_shape_file(shape, BLOCK_COUNT, seed)
        flow, *others = measure_fastest(
            [build_command(path, passes) for passes in FORMS.values()], 2
        )
        assert flow.status == 0
        opt_run = measure_command(_build_opt_command(path), TIMEOUT_FACTOR * flow.seconds)
        speedups.append(min(opt_run.seconds / flow.seconds, float(TIMEOUT_FACTOR)))
        status_note = {0: "", -9: " (timed out)"}.get(opt_run.status, " (crashed)")
        forms = [run.seconds / flow.seconds if run.status == 0 else "rejected" for run in others]
        memory = _measure_memory(path, TIMEOUT_FACTOR * flow.seconds)
        times = [flow.seconds, f"{opt_run.seconds:.2f}{status_note}", speedups[-1], memory]
        runs = zip(FORMS.values(), [flow, *others], strict=True)
        seconds_by_passes = {passes: run.seconds for passes, run in runs if run.status == 0}
        api = [
            min(measure_api_call(path, passes) for _ in range(2)) for passes in seconds_by_passes
        ]
        min_speedups.append(
            min(opt_run.seconds / max(*seconds_by_passes.values(), *api), float(TIMEOUT_FACTOR))
        )
        yield [shape, *times, api[0], max(api), *forms, min_speedups[-1]]
    means = [compute_geometric_mean(speedups), *[""] * 6, compute_geometric_mean(min_speedups)]
    yield ["geometric mean", "", "", *means]


def _measure_modules(names):
    for name in names:
        path = write_module_file(name)
        commands = [build_command(path, passes) for passes in FORMS.values()]
        opt_run, flow, *others = measure_fastest([_build_opt_command(path), *commands], 3, cores=2)
        (single_core,) = measure_fastest([build_command(path)], 2, cores=1)
        assert not any(run.status for run in (flow, opt_run, single_core))
        times = [flow.seconds, single_core.seconds, opt_run.seconds, opt_run.seconds / flow.seconds]
        cpu = [flow.cpu, opt_run.cpu, opt_run.cpu / flow.cpu]
        runs = zip(FORMS.values(), [flow, *others], strict=True)
        calls = [measure_api_call(path, passes) for passes, run in runs if run.status == 0]
        api = [calls[0], max(calls), measure_api_call(path, jobs=2)]
        forms = [run.seconds / flow.seconds if run.status == 0 else "rejected" for run in others]
        yield [name, *times, *cpu, _measure_memory(path), *api, *forms]


def _measure_small_inputs(seed):
    kernels = [write_shape_file("c-like", 30, seed + n) for n in range(10)]
    opt_seconds = sum(
        run.seconds for run in measure_fastest([_build_opt_command(path) for path in kernels], 10)
    ) / len(kernels)
    import_command = [sys.executable, "-c", "import llvmlite.binding"]
    tiny = write_shape_file("c-like", 5, seed)
    import_run, *commands = measure_fastest(
        [import_command, *(build_command(tiny, passes) for passes in FORMS.values())], 20
    )
    for (form, passes), command in zip(FORMS.items(), commands, strict=True):
        call = sum(measure_api_call(path, passes, calls=20) for path in kernels) / len(kernels)
        times = [1000 * call, 1000 * opt_seconds, opt_seconds / call]
        yield [form, *times, 1000 * command.seconds, command.seconds / import_run.seconds]


def print_report(seed):
    print("\n" + subprocess.check_output([_COMMAND, "--version"], text=True), end="")
    others = [f"{form} / Flow" for form in FORMS][1:]
    columns = ["ours, s", "opt, s", "speed-up", "MB, ours / opt", "API, s"]
    columns += ["API, slowest form, s", *others, "minimum speed-up"]
    print_table(
        f"One function of {BLOCK_COUNT:,} blocks",
        ["shape", *columns],
        _measure_large_functions(seed),
    )
    columns = ["two cores, s", "one core, s", "opt, s", "speed-up"]
    columns += ["CPU, s", "opt CPU, s", "speed-up by CPU", "MB, ours / opt"]
    columns += ["API, s", "API, slowest form, s", "API with jobs=2, s", *others]
    print_table("Real libraries, as text", ["library", *columns], _measure_modules(LIBRARIES))
    print_table("Programs, as text", ["program", *columns], _measure_modules(PROGRAMS))
    print_table("Held-out programs", ["program", *columns], _measure_modules(HELD_OUT))
    columns = ["API on 30 blocks, ms", "opt, ms", "speed-up", "tiny file, ms", "/ import"]
    print_table("Small inputs", ["form", *columns], _measure_small_inputs(seed))
