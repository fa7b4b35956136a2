"""Lets a process that runs many commands restart one that would change process-wide state."""

from __future__ import annotations

from collections.abc import Callable

restart_handlers: list[Callable[[], object]] = []
"""The callables that run the current command again in a new process. Only a server adds one."""


def require_own_process() -> None:
    """Restart the current command, if this process runs others before or after it.

    Call this before code that may leave state behind, such as a plugin, and before the command has
    read or written anything.
    """
    for restart_command in restart_handlers:
        restart_command()
