"""What translation validation proves, what it rejects, and what it costs."""

import subprocess
from collections import Counter
from time import process_time

from bench import baseline
from bench.inputs import FORMS, write_module_file, write_shape_file
from bench.process import measure_fastest
from bench.speed import build_command
from bench.table import print_table
from harness.drivers import validation
from llvm_structurize import Module, structurize, validate_translation
from llvm_structurize.pipeline.gc_control import disable_collector
from llvm_structurize.validation import validate_modules

TRAINING = ("ocml", "ockl", "opencl", "Lua -O2", "SQLite -O2", "PCRE2 -O2")
HELD_OUT = ("libdevice", "jq -O2")
BLOCK_COUNTS = (200, 2000, 20_000)


def _format_counts(results):
    return f"{sum(result.is_proved for result in results)} / {len(results)}"


def _count_proofs(name):
    path = write_module_file(name)
    before = path.read_text()
    outputs = [structurize(before, passes) for passes in FORMS.values()]
    outputs.append(subprocess.check_output([*baseline.COMMAND, path], text=True))
    return [name, *(_format_counts(validate_translation(before, after)) for after in outputs)]


def _measure_overhead(name):
    command = build_command(write_module_file(name))
    baseline_run, validated = measure_fastest([command, [*command, "-validate"]], rounds=3)
    return [
        name,
        baseline_run.cpu,
        validated.cpu,
        validated.cpu / baseline_run.cpu,
        validated.seconds / baseline_run.seconds,
    ]


def measure_growth(passes, seed):
    """Return the validator's CPU seconds for a C-like function of each of `BLOCK_COUNTS`."""
    times = []
    for block_count in BLOCK_COUNTS:
        before = write_shape_file("c-like", block_count, seed).read_text()
        after = structurize(before, passes)
        start_time = process_time()
        (result,) = validate_modules(Module(before), Module(after))
        times.append(process_time() - start_time)
        assert result.is_proved, result
    return times


def _format_classes(name, counts):
    return [name, counts.total(), counts[False, True], counts[True, False], counts[False, False]]


def print_report(seed):
    """Print the tables. The executions raise `AssertionError` if a wrong output is proved."""
    modules = TRAINING + HELD_OUT
    columns = ["module", "CPU s", "with `-validate`", "ratio", "wall-clock ratio"]
    print_table("Time of the command", columns, map(_measure_overhead, modules))
    print_table("Functions proved", ["module", *FORMS, "`opt`"], map(_count_proofs, modules))
    mutants = sum(map(validation.check_mutants, range(seed, seed + 520)), Counter())
    rows = [
        _format_classes("mutants of our output", mutants),
        _format_classes("`opt`'s output", validation.check_opt_outputs(range(seed, seed + 300))),
    ]
    columns = ["", "outputs", "wrong and rejected", "proved", "neither"]
    print_table("Validation against execution", columns, rows)
    disable_collector()  # As the commands do.
    rows = ([form, *measure_growth(passes, seed)] for form, passes in FORMS.items())
    print_table("CPU seconds by the number of blocks", ["form", *map(str, BLOCK_COUNTS)], rows)
