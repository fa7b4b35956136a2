"""Skeletons that repeat one pattern. Each builder takes `block_count` and a `random.Random`.

A branch that bypasses much of the function is taken with a probability of about 1 / `block_count`,
so that the last blocks execute on a sizable fraction of the inputs at any size.
"""

from itertools import pairwise

from harness.generators.skeleton import Node, get_next_power_of_two


def _create_nodes(name, count, rng):
    return [Node(name, work=rng.choice((1, 1, 2))) for _ in range(count)]


def _branch_in_random_order(node, taken, not_taken, probability, rng):
    if rng.random() < 0.5:
        node.set_branch(taken, not_taken, probability=probability)
    else:
        node.set_branch(not_taken, taken, probability=1 - probability)


def _add_entry_and_exit(body, rng):
    return [*_create_nodes("entry", 1, rng), *body, Node("exit", result="all")]


def build_ladder(block_count, rng):
    """Return a chain in which each block branches to one of the next two."""
    nodes = _add_entry_and_exit(_create_nodes("rung", block_count - 2, rng), rng)
    for node, next_node, after in zip(nodes, nodes[1:], nodes[2:], strict=False):
        _branch_in_random_order(node, after, next_node, 0.5, rng)
    nodes[-2].set_jump(nodes[-1])
    return nodes


def build_gotos(block_count, rng):
    """Return forward gotos.

    Most span up to ten blocks, and one in twenty targets any later block.
    """
    nodes = _add_entry_and_exit(_create_nodes("label", block_count - 2, rng), rng)
    targeted = set()
    for index, node in enumerate(nodes[:-2]):
        is_far = rng.random() < 0.05
        target = rng.randint(
            index + 2, block_count - 1 if is_far else min(index + 10, block_count - 1)
        )
        if not is_far and index + 1 in targeted and rng.random() < 0.25:
            node.set_jump(nodes[target])
        else:
            probability = min(0.3, 20 / block_count) if is_far else 0.3
            _branch_in_random_order(node, nodes[target], nodes[index + 1], probability, rng)
        targeted.add(target)
    nodes[-2].set_jump(nodes[-1])
    return nodes


def build_irreducible(block_count, rng):
    """Return forward and backward gotos, with at least one cycle that has two entries."""
    nodes = _add_entry_and_exit(_create_nodes("label", block_count - 2, rng), rng)
    for index, node in enumerate(nodes[:-1]):
        next_node = nodes[index + 1]
        if index > 1 and rng.random() < 0.3:
            node.set_branch(
                nodes[rng.randint(max(1, index - 8), index - 1)], next_node, "fuel", 0.3
            )
        elif index < block_count - 2 and rng.random() < 0.8:
            target = nodes[rng.randint(index + 2, min(index + 8, block_count - 1))]
            _branch_in_random_order(node, target, next_node, 0.3, rng)
        else:
            node.set_jump(next_node)
    start = rng.randrange(block_count - 3)
    fork, first, second, after = nodes[start : start + 4]
    fork.set_branch(first, second)
    second.set_branch(first, after, "fuel", 0.4)
    return nodes


def build_early_returns(block_count, rng):
    return_count = (block_count - 1) // 2
    nodes = _create_nodes("entry", 1, rng)
    for _ in range(return_count):
        early_return = Node("bail", work=rng.choice((0, 1)), result="one")
        (next_node,) = _create_nodes("check", 1, rng)
        nodes[-1].set_branch(early_return, next_node, probability=1 / (return_count + 1))
        nodes += [early_return, next_node]
    nodes[-1].result = "all"
    return nodes


def build_many_exits(block_count, rng):
    """Return one loop in which each block may branch to a separate exit block."""
    count = max(1, (block_count - 3) // 2)
    checks, exits = _create_nodes("check", count, rng), _create_nodes("leave", count, rng)
    header, latch = checks[0], Node("latch", work=1, incremented_loop=checks[0])
    nodes = _add_entry_and_exit([*checks, latch, *exits], rng)
    nodes[0].set_jump(header)
    header.name, header.max_trip_count = "loop", 4
    for (check, next_node), exit_node in zip(pairwise([*checks, latch]), exits, strict=True):
        check.set_branch(exit_node, next_node, probability=0.5 / count)
        exit_node.set_jump(nodes[-1])
    latch.set_branch(header, nodes[-1], "counter", loop=header)
    return nodes


def build_big_switch(block_count, rng):
    """Return one loop around a switch with a case for nearly every block."""
    header = Node("dispatch", work=1, max_trip_count=32)
    cases, latch = (
        _create_nodes("case", block_count - 4, rng),
        Node("latch", work=1, incremented_loop=header),
    )
    nodes = _add_entry_and_exit([header, *cases, latch], rng)
    nodes[0].set_jump(header)
    header.set_switch(latch, dict(enumerate(cases)), get_next_power_of_two(len(cases)))
    for case in cases:
        case.set_jump(latch)
    latch.set_branch(header, nodes[-1], "counter", loop=header)
    return nodes


def build_nested_loops(block_count, rng):
    """Return one nest of do-while loops. A quarter of them start with a conditional `break`."""
    depth = max(2, (block_count - 2) // 2)
    headers, latches = _create_nodes("loop", depth, rng), _create_nodes("latch", depth, rng)
    nodes = _add_entry_and_exit([*headers, *reversed(latches)], rng)
    nodes[0].set_jump(headers[0])
    bodies, exits = [*headers[1:], latches[-1]], [nodes[-1], *latches[:-1]]
    for header, body, latch, exit_node in zip(headers, bodies, latches, exits, strict=True):
        if rng.random() < 0.25:
            header.set_branch(exit_node, body, probability=min(0.2, 1 / depth))
        else:
            header.set_jump(body)
        latch.set_branch(header, exit_node, "fuel", min(0.5, 2 / depth))
    return nodes
