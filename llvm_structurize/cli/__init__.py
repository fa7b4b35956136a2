"""The entry points of the commands.

Each starts its LLVM workers and only then imports its command, so that both load concurrently.
"""

from collections.abc import Sequence

from .launch import prepare_process

__all__ = ["llc_main", "main", "tv_main"]


def main(argv: Sequence[str] | None = None) -> int:
    """Run `llvm-structurize` with `argv`, and return its exit status."""
    prepare_process(argv, 1)
    from .opt import run_command

    return run_command(argv)


def llc_main(argv: Sequence[str] | None = None) -> int:
    """Run `llvm-structurize-llc` with `argv`, and return its exit status."""
    prepare_process(argv, 1)
    from .llc import run_command

    return run_command(argv)


def tv_main(argv: Sequence[str] | None = None) -> int:
    """Run `llvm-structurize-tv` with `argv`, and return its exit status."""
    prepare_process(argv, 1)
    from .tv import run_command

    return run_command(argv)
