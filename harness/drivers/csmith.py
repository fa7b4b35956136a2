"""C test programs: seeded csmith programs that contain gotos, with their IR and checksums."""

import itertools
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from harness.drivers.tools import report_missing, require_tool

LEVELS = ("-O0", "-O2", "-O2 -g")
TIMEOUT = 10
# A program is selected only if it is far below `TIMEOUT`, so that load cannot fail a test.
_SELECTION_TIMEOUT = 0.5


@dataclass(frozen=True)
class Program:
    seed: int
    source: str
    checksum: str

    def compile_to_ir(self, level):
        """Return clang's IR for `level`, one of `LEVELS`."""
        return compile_c(self.source, level)


def generate_programs(first_seed=0):
    """Return an infinite iterator of programs, starting at `first_seed`."""
    return filter(None, map(generate_program, itertools.count(first_seed)))


def generate_program(seed):
    """Return the program for `seed`, or None if it has no goto or times out."""
    text = generate_source(seed)
    if "goto " not in text:
        return None
    expected = compute_checksum(compile_c(text, "-O0"), _SELECTION_TIMEOUT)
    return expected and Program(seed, text, expected)


def generate_source(seed):
    # csmith writes platform.info to the working directory.
    with tempfile.TemporaryDirectory() as directory:
        return _run_command(
            [require_tool("csmith"), "--seed", str(seed), "--max-funcs", "5"], cwd=directory
        )


def compile_c(text, level):
    options = [*level.split(), "-w", f"-I{_find_header_directory()}", "-S", "-emit-llvm", "-x", "c"]
    return _run_command([require_tool("clang-22"), *options, "-", "-o", "-"], input=text)


def compute_checksum(ir, timeout=TIMEOUT):
    """Run `ir` and return the checksum that it prints, or None after `timeout` seconds.

    A crash raises.
    """
    with tempfile.TemporaryDirectory() as directory:
        executable = str(Path(directory) / "program")
        _run_command(
            [require_tool("clang-22"), "-O0", "-w", "-x", "ir", "-", "-o", executable], input=ir
        )
        try:
            output = _run_command([executable], timeout=timeout)
        except subprocess.TimeoutExpired:
            return None
    match = re.fullmatch(r"checksum = (\w+)\n", output)
    assert match, f"the program printed {output!r}"
    return match[1]


def _find_header_directory():
    prefix = Path(require_tool("csmith")).resolve().parent.parent
    for header in sorted(prefix.glob("include/csmith*/csmith.h")):
        return header.parent
    return report_missing("csmith.h")


def _run_command(command, **options):
    process = subprocess.run(command, capture_output=True, text=True, **options)
    assert not process.returncode, (
        f"{command[0]} exited with status {process.returncode}:\n{process.stderr}"
    )
    return process.stdout
