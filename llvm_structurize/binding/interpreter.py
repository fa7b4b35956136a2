"""Commands that start another Python interpreter to run one module of this package, without any
code of the calling program."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable
from importlib.util import find_spec

PYTHON_VARIABLE = "LLVM_STRUCTURIZE_PYTHON"
_IS_WORKER_VARIABLE = "LLVM_STRUCTURIZE_IS_WORKER"


class WorkerStartError(Exception):
    """A worker process could not be started, for a reason unrelated to the input."""


def build_isolated_command(
    module: str, directories: Iterable[str], argument: str = ""
) -> list[str]:
    """Return the command that calls `serve` in `module`, with `argument` as `sys.argv[1]`.

    It imports from the standard library and `directories`, and not from the working directory.
    """
    # In a frozen program `sys.executable` is the program, which would start itself recursively.
    if not sys.executable or getattr(sys, "frozen", False) or _IS_WORKER_VARIABLE in os.environ:
        raise WorkerStartError(
            "this program has no Python interpreter to start; "
            f"set {PYTHON_VARIABLE} to one that has llvm-structurize installed"
        )
    program = f"import sys; sys.path += sys.argv[2:]; from {module} import serve; serve()"
    return [sys.executable, "-I", "-S", "-c", program, argument, *directories]


def build_worker_environment() -> dict[str, str]:
    return {**os.environ, _IS_WORKER_VARIABLE: "1"}


def find_import_directory(name: str) -> str:
    """Return the `sys.path` entry from which this process imports the module `name`."""
    spec = find_spec(name)
    if not (spec and spec.origin):
        raise WorkerStartError(f"{name} is not installed")
    directory = os.path.dirname(spec.origin)
    return os.path.dirname(directory) if spec.submodule_search_locations else directory
