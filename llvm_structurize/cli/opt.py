"""The `llvm-structurize` command, which takes its arguments as `opt` does."""

from __future__ import annotations

import argparse
import os
import re
import sys
from argparse import Namespace
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import cache, partial
from typing import NoReturn

from ..api import DEFAULT_PASSES, convert_output, convert_to_text
from ..binding import llvm
from ..binding.worker import prestart_workers
from ..ir import StructurizeError
from ..ir.target import set_default_cpu, set_triple
from ..pipeline.driver import Driver
from ..pipeline.gc_control import collect_garbage
from ..pipeline.parser import Step, add_skip_uniform_regions, format_suggestion, parse_pipeline
from ..pipeline.registry import (
    BUILT_IN,
    OPTIMIZATION_LEVELS,
    PASSES,
    find_installed_passes,
    load_installed_pass,
    load_plugin,
)
from ..pipeline.runner import Observer
from . import files
from .batch import add_batch_options, check_batch_options, get_stem, process_batch
from .common import CommandLineParser, report_error, run_as_command
from .observers import DumpObserver, ProgressBar, StatisticsObserver, TimingObserver

PROGRAM = "llvm-structurize"

_FLAGS = {
    "disable-output": "write no IR",
    "disable-verify": "do not run LLVM's verifier on the result (the input is always verified)",
    "verify-each": "after each pass, verify its postcondition and run LLVM's verifier",
    "validate": "prove that each function's result refines it, or fail",
    "print-after-all": "print each function to stderr after each pass",
    "stats": "print what each pass added",
    "time-passes": "print the time that each pass took",
    "print-passes": "list the passes and their options",
    "split-input-file": "treat the parts between '; -----' lines as separate modules",
}
_CACHE_VERIFICATION_FLAGS = (
    *("verify-loop-info", "verify-dom-info", "verify-region-info", "verify-loop-lcssa"),
    *("verify-scev", "verify-memoryssa", "verify-assumption-cache", "verify-analysis-invalidation"),
)
"""The flags that make `opt` verify its cached analyses. They have no effect: nothing is cached."""
_SKIP_UNIFORM_FLAG = "structurizecfg-skip-uniform-regions"
_RELAXED_UNIFORM_FLAG = "structurizecfg-relaxed-uniform-regions"
"""A flag with no effect. Uniformity is decided per branch, which subsumes LLVM's relaxation."""
_LEGACY_PASS_OPTIONS = {
    **{name: name for name in BUILT_IN},
    **{f"O{level}": name for name, level in OPTIMIZATION_LEVELS.items()},
    "lowerswitch": "lower-switch",
}

_MAX_DEFAULT_JOBS = 8
"""The cap on the default of `-j`, since each worker costs memory."""

_load_plugin_once = cache(load_plugin)

ErrorReporter = Callable[[StructurizeError, str], None]
"""A callable that prints an error with a severity."""


def run_command(argv: Sequence[str] | None) -> int:
    """Run the command with `argv`, and return its exit status."""
    return run_as_command(PROGRAM, lambda: _dispatch_command(parse_arguments(argv)))


def _dispatch_command(options: Namespace) -> int:
    if options.print_passes:
        return _print_passes(options)
    if options.output_dir is None:
        return _process_file(options, options.inputs[0], options.output)
    _load_pipeline(options)  # Report an invalid pipeline once, not for each file.
    suffix = ".ll" if options.text or options.split_input_file else ".bc"
    return process_batch(options, suffix, partial(_process_file, options))


def _print_passes(options: Namespace) -> int:
    _load_pipeline(options)
    for name in find_installed_passes():
        load_installed_pass(name)
    output_lines = []
    for name, entry in PASSES.items():
        option_examples = [
            (f"no-{key}" if default else key) if isinstance(default, bool) else f"{key}={default}"
            for key, default in entry.all_options.items()
        ]
        output_lines.append(f"{name:22}{entry.summary}".rstrip())
        output_lines += [f"{'':24}options: {'; '.join(option_examples)}"] if option_examples else []
    files.write_output("-", "\n".join([*output_lines, ""]).encode())
    return 0


@cache
def _build_parser() -> CommandLineParser:
    parser = CommandLineParser(
        PROGRAM,
        usage="%(prog)s [options] [FILE ...]",
        description="Structure the control flow of LLVM IR for a GPU back end.",
        epilog="-NAME is the legacy syntax for -passes=NAME.",
    )
    parser.add_option("o", dest="output", metavar="FILE", default="-", help="default: stdout")
    parser.add_option("S", dest="text", action="store_true", help="write text, not bitcode")
    parser.add_option(
        "passes", "-p", metavar="LIST", help=f"the pipeline; default: {DEFAULT_PASSES}"
    )
    for name, help_text in _FLAGS.items():
        parser.add_option(name, action="store_true", help=help_text)
    parser.add_option(
        "load-pass-plugin",
        action="append",
        default=[],
        metavar="FILE.py",
        help="load passes from a file",
    )
    parser.add_option("mtriple", metavar="TRIPLE", help="set the module's target triple")
    parser.add_option("mcpu", metavar="CPU", help="set the processor of functions that name none")
    parser.add_option(
        _SKIP_UNIFORM_FLAG, action="store_true", help="as structurizecfg<skip-uniform-regions>"
    )
    for name in (*_CACHE_VERIFICATION_FLAGS, _RELAXED_UNIFORM_FLAG):
        parser.add_option(name, action="store_true", help=argparse.SUPPRESS)
    parser.add_option("report", metavar="FILE.html", help="draw each function before and after")
    add_batch_options(parser, "run N files or functions at once")
    for option, name in _LEGACY_PASS_OPTIONS.items():
        parser.add_option(
            option, dest="legacy", action="append_const", const=name, help=argparse.SUPPRESS
        )
    return parser


def parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    """Parse and validate `argv`. The result's `passes` is the complete pipeline text."""
    parser = _build_parser()

    def reject_option(argument: str) -> NoReturn:
        name = "-" + argument.lstrip("-").partition("=")[0]
        hint = format_suggestion(name, sorted(parser.options)) or "; see --help"
        raise StructurizeError(f"unknown option '{argument}'{hint}")

    options = parser.parse_options(argv, reject_option)
    legacy_passes = options.legacy or []
    if legacy_passes and options.passes is not None:
        parser.error(f"give either -{legacy_passes[0]} or -passes, not both")
    if options.passes is None:
        options.passes = ",".join(legacy_passes) or DEFAULT_PASSES
    if options.structurizecfg_skip_uniform_regions:
        options.passes = add_skip_uniform_regions(options.passes)
    for name in ("mtriple", "mcpu"):
        if not re.fullmatch(r"[-+\w.:]*", getattr(options, name) or "", re.ASCII):
            parser.error(f"invalid value '{getattr(options, name)}' for -{name}")
    check_batch_options(parser, options, has_output_path=options.output != "-")
    if options.report and len(options.inputs) > 1:
        parser.error("-report takes one input")
    return options


def _load_pipeline(options: Namespace) -> list[Step]:
    """Load the plugins in `options`, and return the steps of its pipeline."""
    for path in options.load_pass_plugin:
        _load_plugin_once(path)
    return parse_pipeline(options.passes)


def _extend_dot_prefix(steps: list[Step], suffix: str) -> list[Step]:
    """Return `steps` with `suffix` added to each `dot-cfg` prefix, so that functions of the same
    name in different modules get different files."""
    return [
        step._replace(
            options=step.options | {"prefix": f"{step.options.get('prefix', '')}.{suffix}"}
        )
        if step.entry.name == "dot-cfg"
        else step
        for step in steps
    ]


def _process_file(options: Namespace, input_path: str, output_path: str) -> int:
    """Transform `input_path` to `output_path`, print any error with the file name, and return the
    exit status."""
    input_name = "<stdin>" if input_path == "-" else input_path
    steps = _load_pipeline(options)
    if len(set(options.inputs)) > 1:
        steps = _extend_dot_prefix(steps, get_stem(input_path))
    try:
        return _transform_file(options, steps, input_path, output_path, input_name)
    except StructurizeError as error:
        return report_error(PROGRAM, error, input_name)
    except MemoryError:
        return report_error(PROGRAM, StructurizeError("out of memory"), input_name)


def _transform_file(
    options: Namespace, steps: list[Step], input_path: str, output_path: str, input_name: str
) -> int:
    prestart_workers()
    descriptor = files.get_standard_descriptor(output_path)
    is_terminal = descriptor is not None and os.isatty(descriptor)
    as_text = options.text or output_path.endswith(".ll") or is_terminal or options.split_input_file
    as_bitcode = not (as_text or options.disable_output)
    observers = _build_observers(options, input_name)
    progress = ProgressBar("B")

    def report_diagnostic(error: StructurizeError, severity: str) -> None:
        progress.close()
        report_error(PROGRAM, error, input_name, severity)

    driver = Driver(
        steps,
        # Assembling bitcode verifies it anyway.
        verify=not (options.disable_verify or as_bitcode),
        verify_each=options.verify_each,
        validate=options.validate,
        jobs=_get_job_count(options),
        observers=observers,
        between_functions=collect_garbage,
        crash_errors=(Exception,),  # No signal handler of the command raises one.
    )
    data = files.read_input(input_path)
    text, is_bitcode = convert_to_text(data, input_name), llvm.is_bitcode(data)
    del data
    on_progress = progress.update if options.output_dir is None else None
    with closing(progress):
        if options.split_input_file:
            result = _run_parts(options, driver, text, report_diagnostic, on_progress)
        else:
            driver.on_progress = on_progress
            result = _run_module(options, driver, text, report_diagnostic, is_verified=is_bitcode)
    if result is None:
        return 1
    del text
    output = convert_output(llvm.assemble, result) if as_bitcode else result.encode()
    for observer in observers:
        observer.finish()
    if not options.disable_output:
        files.write_output(output_path, output)
    return 0


def _get_job_count(options: Namespace) -> int:
    """Return the maximum number of processes for one module."""
    if options.output_dir is not None or sys.platform != "linux":
        return 1
    return options.jobs or min(len(os.sched_getaffinity(0)), _MAX_DEFAULT_JOBS)


def _build_observers(options: Namespace, input_name: str) -> tuple[Observer, ...]:
    requested = {
        DumpObserver: options.print_after_all,
        StatisticsObserver: options.stats,
        TimingObserver: options.time_passes,
    }
    observers: list[Observer] = [
        observer_type() for observer_type, is_requested in requested.items() if is_requested
    ]
    if options.report:
        from ..printers.report import Report  # It is rarely used, and slow to import.

        title = f"{input_name}: {options.passes}"
        observers.append(
            Report(title, lambda page: files.write_output(options.report, page.encode()))
        )
    return tuple(observers)


def _run_module(
    options: Namespace,
    driver: Driver,
    text: str,
    report_diagnostic: ErrorReporter,
    *,
    is_verified: bool = False,
    line_offset: int = 0,
) -> str | None:
    """Return the output for the module `text`, or None after reporting its error.

    `line_offset` is the number of lines that precede `text` in its file.
    """
    if options.mtriple:
        line_offset += text.count("\n")
        text, is_verified = set_triple(text, options.mtriple), False
        line_offset -= text.count("\n")
    if options.mcpu:
        text = set_default_cpu(text, options.mcpu)

    def report_in_file(error: StructurizeError, severity: str = "warning") -> None:
        error.line = error.line and error.line + line_offset
        report_diagnostic(error, severity)

    driver.on_skip = report_in_file
    try:
        return driver.run(text, is_verified=is_verified)
    except StructurizeError as error:
        report_in_file(error, "error")
        return None


def _run_parts(
    options: Namespace,
    driver: Driver,
    text: str,
    report_diagnostic: ErrorReporter,
    on_progress: Callable[[int, int], None] | None,
) -> str | None:
    """Return the output for each `-split-input-file` part of `text`, or None if any part fails.

    Every part runs and reports its errors.
    """
    fragments = re.split(r"(?m)^((?:;|//) ?-{5,}[ \t]*\r?\n)", text)
    failed, line_count, completed = False, 0, 0
    steps = driver.runner.steps
    for index in range(0, len(fragments), 2):
        part = fragments[index]
        if len(fragments) > 1:
            driver.runner.steps = _extend_dot_prefix(steps, str(index // 2 + 1))
        result = _run_module(options, driver, part, report_diagnostic, line_offset=line_count)
        fragments[index], failed = result or "", failed or result is None
        line_count += part.count("\n") + 1
        completed += len(part)
        if on_progress:
            on_progress(completed, len(text))
    return None if failed else "".join(fragments)
