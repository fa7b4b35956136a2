"""Liveness of single SSA variables, computed on demand by walking back from their uses."""

from __future__ import annotations

from .program import Node, Program, Variable


def is_live(variable: Variable, node: Node, index: int) -> bool:
    """Return whether `variable` may be read at or after statement `index` of `node`.

    It may be true of a dead variable, and is never false of a live one.
    """
    user_nodes = variable.user_nodes
    if variable.node is node:
        return variable.index < index and (variable.last_use >= index or user_nodes is not None)
    if user_nodes is None:
        return False
    live_nodes = variable.live_nodes
    if live_nodes is None:
        live_nodes = variable.live_nodes = _find_live_nodes(variable.node, user_nodes)
    return node in live_nodes


def keep_compare_operands(program: Program) -> None:
    """Set `Node.key_definition` in `program`, and keep its operands live up to the branch.

    In SSA form, an operand keeps its value for as long as the compare's result is live. So the
    compare can be evaluated again at the branch, with all that is known by then.
    """
    for node in program.nodes:
        key = node.key
        if key is not None and key.node is not node and key.index >= 0:
            statement = key.node.statements[key.index]
            if statement.pattern.template.opcode in ("icmp", "fcmp"):
                node.key_definition = statement
                for operand in statement.operands:
                    operand.add_use(node)
                    operand.live_nodes = None


def _find_live_nodes(definition: Node, user_nodes: list[Node]) -> set[Node]:
    """Return the nodes from which a path reaches one of `user_nodes` without `definition`."""
    live_nodes = set(user_nodes)
    worklist = user_nodes.copy()
    while worklist:
        for predecessor in worklist.pop().predecessors:
            if predecessor is not definition and predecessor not in live_nodes:
                live_nodes.add(predecessor)
                worklist.append(predecessor)
    return live_nodes
