"""The exception that a verifier raises."""

from __future__ import annotations

from collections.abc import Container

from ..ir import Block, Function


class Violation(Exception):
    """A violation of a form's rule by `block`."""

    def __init__(self, block: Block, message: str) -> None:
        super().__init__(f"block %{block.name} {message}")
        self.block = block


def verify_all_visited(function: Function, visited: Container[Block]) -> None:
    """Reject a block of `function` that is not in `visited`."""
    for block in function.blocks:
        if block not in visited:
            raise Violation(block, "is never reached")
