"""Adds valid but rare control flow, which structurizers often mishandle, to a skeleton."""

from harness.generators.skeleton import Node

INSERTION_PROBABILITY = 0.2


def add_corner_cases(nodes, rng):
    """Return `nodes` with corner-case blocks and edges added.

    It still terminates on every input.
    """
    returns = [node for node in nodes if not node.successors]
    result = []
    for node in nodes:
        result.append(node)
        if node.result:
            _vary_return(node, returns[-1], result, rng)
        elif node.successors and rng.random() < INSERTION_PROBABILITY:
            result += rng.choice(_INSERTERS)(node, nodes, rng)
    return result


def _vary_return(node, last, result, rng):
    """Mix separate `ret`s with branches to a shared return tail, whichever the shape had."""
    if node.result == "one" and rng.random() < 0.5:
        node.successors = [] if node.successors else [last]
    elif node is last:
        # The tail must not overwrite the return value that its other predecessors pass.
        tail = Node("tail", work=rng.choice((0, 0, 1)))
        for other in result:
            if other.result == "one" and other.successors == [last]:
                other.set_jump(tail)
        node.set_jump(tail)
        result.append(tail)


def _split_edge(node, name, rng, work=0):
    index = rng.randrange(len(node.successors))
    split_block = Node(name, work=work, successors=[node.successors[index]])
    node.successors[index] = split_block
    return split_block


def _add_forwarding_block(node, nodes, rng):
    return [_split_edge(node, "forward", rng)]


def _add_duplicate_branch_edges(node, nodes, rng):
    split_block = _split_edge(node, "twin", rng, work=1)
    split_block.set_branch(*split_block.successors * 2)
    return [split_block]


def _add_duplicate_switch_edges(node, nodes, rng):
    if node.test == "random" and node.probability == 0.5:
        first, second = node.successors
        node.set_switch(first, {0: second, 1: first, 3: second}, 4)
        return []
    split_block = _split_edge(node, "twin", rng, work=1)
    (target,) = split_block.successors
    split_block.set_switch(target, dict.fromkeys(range(rng.randint(0, 2)), target), 4)
    return [split_block]


def _add_self_loop(node, nodes, rng):
    split_block = _split_edge(node, "self", rng, work=1)
    split_block.max_trip_count, split_block.incremented_loop = 4, split_block
    split_block.set_branch(split_block, split_block.successors[0], "counter", loop=split_block)
    return [split_block]


def _add_untaken_branch(node, blocks, rng):
    split_block = _split_edge(node, "assert", rng)
    split_block.set_branch(blocks[0], split_block.successors[0], "never")
    return [split_block, *blocks]


def _add_trap(node, nodes, rng):
    return _add_untaken_branch(node, [Node("trap", work=rng.choice((0, 1)), unreachable=True)], rng)


def _add_covered_switch(node, nodes, rng):
    split_block, trap = _split_edge(node, "covered", rng), Node("trap", unreachable=True)
    arm = Node("covered.arm", work=1, successors=list(split_block.successors))
    split_block.set_switch(trap, {0: arm, 1: arm.successors[0]}, 2)
    return [split_block, arm, trap]


def _add_infinite_loop(node, nodes, rng):
    header, arm = Node("spin", work=rng.choice((0, 1))), Node("spin.arm", work=1)
    if rng.random() < 0.5:
        header.set_jump(header)
        return _add_untaken_branch(node, [header], rng)
    header.set_branch(arm, header)
    arm.set_jump(header)
    return _add_untaken_branch(node, [header, arm], rng)


def _add_dead_block(node, nodes, rng):
    dead = Node("dead", work=rng.choice((0, 1)))
    target = rng.choice(node.successors)
    if rng.random() < 0.5:
        dead.set_jump(target)
    else:
        dead.set_branch(rng.choice((dead, nodes[rng.randrange(1, len(nodes))])), target)
    return [dead]


_INSERTERS = (
    _add_forwarding_block,
    _add_duplicate_branch_edges,
    _add_duplicate_switch_edges,
    _add_self_loop,
    _add_trap,
    _add_covered_switch,
    _add_infinite_loop,
    _add_dead_block,
)
