"""Verifies that a convergence token is used only inside the loop that defines it.

Hardware reconverges the lanes after a loop, so a use there would combine different iterations.
"""

from __future__ import annotations

from collections.abc import Callable

from ..ir import Block, Function
from .violation import Violation


def verify_token_uses(
    function: Function, is_outside_loop_of: Callable[[Block, Block], bool]
) -> None:
    """Reject a token use in `function` for which `is_outside_loop_of(defining_block, user)`."""
    for defining_block, token, user in _find_token_uses(function):
        if is_outside_loop_of(defining_block, user):
            raise Violation(user, f"[token] uses {token} after the loop that defines it")


def find_token_users(function: Function) -> dict[Block, list[Block]]:
    """Return the blocks that use the tokens of each defining block in `function`."""
    users: dict[Block, list[Block]] = {}
    for defining_block, _, user in _find_token_uses(function):
        users.setdefault(defining_block, []).append(user)
    return users


def _find_token_uses(function: Function) -> list[tuple[Block, str, Block]]:
    """Return each token use in `function`, as its defining block, token name and user."""
    if "convergencectrl" not in function.source:
        return []
    calls = [
        (block, instruction)
        for block in function.blocks
        if "token" in block.body
        for instruction in block.instructions
    ]
    defining_blocks = {call.result: block for block, call in calls if call.result}
    return [
        (defining_blocks[value], value, block)
        for block, call in calls
        for type_, value in call.operands
        if type_ == "token" and value in defining_blocks
    ]
