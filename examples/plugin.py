"""A plugin pass that redirects edges around the blocks that contain only a jump.

entry -> empty -> next    =>    entry -> next

llvm-structurize -S -load-pass-plugin examples/plugin.py -passes='skip-empty<keep=Flow>' FILE
"""

from llvm_structurize import Function, register_pass
from llvm_structurize.ir import Block, Edge, Jump, Opaque


@register_pass("skip-empty")
def remove_empty_blocks(function: Function, *, keep: str = "") -> bool:
    """Remove blocks that only jump, except those whose names start with `keep`."""
    incoming = function.incoming()
    address_taken = {name for name, _ in function.module.block_addresses.get(function.name, ())}
    removed = set()
    for block in function.blocks[1:]:
        is_kept = block.name in address_taken or (keep and block.name.startswith(keep))
        if is_kept or not can_remove_block(block, incoming[block]):
            continue
        (outgoing_edge,) = block.terminator.edges
        for _, edge in incoming[block]:
            # The arguments are the incoming values of the target's phis.
            edge.target, edge.args = outgoing_edge.target, list(outgoing_edge.args)
        incoming[outgoing_edge.target] += incoming[block]
        removed.add(block)
    function.blocks = [block for block in function.blocks if block not in removed]
    return bool(removed)


def can_remove_block(block: Block, incoming_edges: list[tuple[Block, Edge]]) -> bool:
    jump = block.terminator
    return (
        isinstance(jump, Jump)
        and not (block.params or block.instructions or jump.metadata)
        and jump.edges[0].target is not block
        # The edges of an `invoke` or an `indirectbr` cannot be moved.
        and not any(isinstance(predecessor.terminator, Opaque) for predecessor, _ in incoming_edges)
    )
