"""The message that a command server receives."""

from __future__ import annotations

from typing import NamedTuple

STANDARD_DESCRIPTORS = (0, 1, 2)


class Request(NamedTuple):
    """One run of the server's command."""

    arguments: list[str]
    directory: str
    test_variables: dict[str, str]
    """The environment variables that differ between tests. The server started with the others."""
