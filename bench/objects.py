"""The time from IR to gfx90a objects, compared with one `llc-22` command for each file.

    python -m bench.objects [--only SOURCE...] [--rounds N] [-- OPTION...]

Each OPTION goes to `llvm-structurize-llc`, which is the one installed for this Python.
"""

import argparse

from bench.inputs import get_scratch_path
from bench.kernels import SETS, find_kernels
from bench.process import get_installed_command, measure_fastest_sequences
from bench.table import print_table

CPU = "gfx90a"
SOURCES = {"darktable": "darktable/", "silx": "silx/", "hashcat-500": "hashcat/m00500"}
"""The prefix of the names of each source's files."""

_FLAGS = (f"-mcpu={CPU}", "-filetype=obj")
_TWO_JOBS = "one command, two jobs"


def _write_files(prefix):
    kernels = [each for name in SETS for each in find_kernels(name) if each.name.startswith(prefix)]
    paths = [get_scratch_path(f"{kernel.path.stem}.ll") for kernel in kernels]
    for kernel, path in zip(kernels, paths, strict=True):
        path.write_text(kernel.compile_to_ir(CPU))
    return paths


def measure_files(paths, rounds, flags=()):
    """Yield a row for each way to compile `paths` with our `flags`: its label, and then for
    wall-clock time and for CPU time the seconds of `llc-22`, ours, and their ratio."""
    command = [get_installed_command("llvm-structurize-llc"), *_FLAGS, *flags]
    output = ["-o", get_scratch_path("out.o")]
    sequences = {"a command for each file": [[*command, path, *output] for path in paths]}
    if len(paths) > 1:
        batch = [*command, *paths, "-output-dir", get_scratch_path("objects")]
        sequences |= {"one command, one job": [batch], _TWO_JOBS: [[*batch, "-j2"]]}
    llc_commands = [["llc-22", *_FLAGS, path, *output] for path in paths]
    llc, *runs = measure_fastest_sequences([llc_commands, *sequences.values()], rounds)
    for label, run in zip(sequences, runs, strict=True):
        wall_times = [llc.seconds, run.seconds, run.seconds / llc.seconds]
        # No process waits for the LLVM workers of parallel jobs, so their CPU time is not counted.
        cpu_times = [""] * 3 if label == _TWO_JOBS else [llc.cpu, run.cpu, run.cpu / llc.cpu]
        yield [label, *wall_times, *cpu_times]


def print_report(sources=tuple(SOURCES), rounds=1, flags=()):
    paths = {source: _write_files(SOURCES[source]) for source in sources}
    columns = ["source", "files", "ours", "llc, s", "ours, s", "ratio"]
    print_table(
        f"IR to object on {CPU}",
        [*columns, "llc, CPU s", "ours, CPU s", "ratio"],
        (
            [source, len(paths[source]), *row]
            for source in sources
            for row in measure_files(paths[source], rounds, flags)
        ),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--only", nargs="+", choices=SOURCES, default=list(SOURCES))
    parser.add_argument("--rounds", type=int, default=1, help="report the fastest of this many")
    parser.add_argument("flags", nargs="*", metavar="OPTION", help="such as -tune")
    options = parser.parse_args()
    print_report(options.only, options.rounds, options.flags)
