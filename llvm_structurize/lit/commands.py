"""The commands that a RUN line can name, and the Python module that implements each."""

from __future__ import annotations

import shlex
import sys
from collections.abc import Sequence

FEED_MODULE = "llvm_structurize.lit.feed"
COMMAND_MODULES = {
    "llvm_structurize": "llvm_structurize.cli.opt",
    "llvm_structurize.cli.llc": "llvm_structurize.cli.llc",
    "llvm_structurize.cli.tv": "llvm_structurize.cli.tv",
    FEED_MODULE: FEED_MODULE,
}
"""For each module that `python -m` runs as a command, the module that has its `run_command`."""

_PIPE_TO_OTHER_FILECHECK = (
    r"(?<!\|)\|\s*(?=(?:\S*/FileCheck|(?:\S*/)?(?:filecheck|FileCheck-\d+))(?![^\s|&;)]))"
)
"""A pipe to another FileCheck executable, whose input must also omit the test's comments."""


def build_module_command(module_name: str) -> list[str]:
    """Return the command that runs `module_name` in this Python."""
    return [sys.executable, "-m", module_name]


def get_module_name(command: Sequence[str]) -> str | None:
    """Return the module that `command` runs, if `build_module_command` built its start."""
    return command[2] if len(command) > 2 and [*command[:2]] == [sys.executable, "-m"] else None


def build_substitutions(filecheck_command: Sequence[str], test_path: str) -> list[tuple[str, str]]:
    """Return the pattern and the replacement of each command's name in a RUN line.

    `FileCheck` runs `filecheck_command`. `test_path` is already quoted for lit's shell.
    """
    feed = f"{shlex.join(build_module_command(FEED_MODULE))} {test_path}"
    replacements = {
        "llvm-structurize": shlex.join(build_module_command("llvm_structurize")),
        "llvm-structurize-llc": shlex.join(build_module_command("llvm_structurize.cli.llc")),
        "llvm-structurize-tv": shlex.join(build_module_command("llvm_structurize.cli.tv")),
        "FileCheck": f"{feed} {shlex.join(filecheck_command)}",
    }
    # This substitution is first, so that it does not match the expansion of `FileCheck`.
    return [(_PIPE_TO_OTHER_FILECHECK, f"| {feed} ")] + [
        # Only a whole word is a command: not a part of a path, nor the start of a message.
        (rf"(?<![^\s|&;(]){name}(?![^\s|&;)])", replacement)
        for name, replacement in replacements.items()
    ]
