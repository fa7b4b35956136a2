"""The `llvm-structurize-tv` command, which validates any tool's output against its input."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import NoReturn

from ..api import parse_module, validate_parsed_modules
from ..ir import Module, StructurizeError
from . import files
from .common import CommandLineParser, report_error, run_as_command
from .launch import prepare_process

PROGRAM = "llvm-structurize-tv"


def run_command(argv: Sequence[str] | None) -> int:
    """Run the command with `argv`, and return its exit status."""
    return run_as_command(PROGRAM, lambda: _validate_files(*_parse_arguments(argv)))


def _parse_arguments(argv: Sequence[str] | None) -> list[str]:
    """Return the two paths in `argv`."""
    parser = CommandLineParser(
        PROGRAM,
        usage="%(prog)s BEFORE AFTER",
        description="Prove that each function of AFTER refines that of BEFORE, for one thread.",
        epilog="One of the files may be '-'. The exit status is 0 only if all is proved.",
    )

    def reject_option(argument: str) -> NoReturn:
        parser.error(f"unknown option '{argument}'")

    paths: list[str] = parser.parse_options(argv, reject_option).inputs
    if len(paths) != 2 or paths == ["-", "-"]:
        parser.error("expected two files, BEFORE and AFTER, of which at most one is '-'")
    return paths


def _validate_files(before_path: str, after_path: str) -> int:
    results = validate_parsed_modules(_read_module(before_path), _read_module(after_path))
    failures = [result for result in results if not result.is_proved]
    for result in failures:
        error = StructurizeError(f"in function @{result.function}: {result.describe()}")
        report_error(PROGRAM, error, _get_file_name(after_path))
    summary = f"proved {len(results) - len(failures)} of {len(results)} functions\n"
    files.write_output("-", summary.encode())
    return 1 if failures else 0


def _read_module(path: str) -> Module:
    try:
        return parse_module(files.read_input(path))
    except StructurizeError as error:
        error.filename = _get_file_name(path)
        raise


def _get_file_name(path: str) -> str:
    return "<stdin>" if path == "-" else path


if __name__ == "__main__":
    prepare_process(None, 0)
    sys.exit(run_command(None))
