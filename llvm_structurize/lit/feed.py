"""Runs FileCheck on its input without the test's comment lines.

    python -m llvm_structurize.lit.feed TEST FILECHECK [ARGUMENT ...]

Unlike `opt`, `llvm-structurize` preserves comments. So its output contains the CHECK lines, where
each CHECK and each CHECK-NOT would match itself.
"""

from __future__ import annotations

import argparse
import subprocess
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from .commands import get_module_name
from .records import RECORD_COMMAND, write_record


def remove_test_comments(output: bytes, test_text: bytes) -> bytes:
    """Return `output` without the lines that equal a comment line of `test_text`."""
    comments = {line.strip() for line in test_text.splitlines() if line.lstrip().startswith(b";")}
    return b"".join(line + b"\n" for line in output.splitlines() if line.strip() not in comments)


def run_command(argv: Sequence[str]) -> int:
    """Run the command with `argv`, and return FileCheck's exit status."""
    options, command = _build_parser().parse_known_args(argv[1:])
    try:
        is_stdin = options.input_file == "-"
        with open(0 if is_stdin else options.input_file, "rb", closefd=not is_stdin) as file:
            output = remove_test_comments(file.read(), Path(argv[0]).read_bytes())
        if command[0] == RECORD_COMMAND:
            write_record(Path(command[1]), command[2:], output)
            return 0
        if get_module_name(command) == "filecheck":
            from .python_filecheck import run_filecheck

            return run_filecheck(command[2:], output)
        return subprocess.run(command, input=output).returncode & 0xFF
    except OSError as error:
        print(f"FileCheck: error: {error.filename}: {error.strerror}", file=sys.stderr)
        return 2
    except ModuleNotFoundError as error:
        print(f"FileCheck: error: {error}; install llvm-structurize[lit]", file=sys.stderr)
        return 2


@cache
def _build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="FileCheck", add_help=False, allow_abbrev=False)
    parser.add_argument("--input-file", "-input-file", default="-")
    return parser


if __name__ == "__main__":
    sys.exit(run_command(sys.argv[1:]))
