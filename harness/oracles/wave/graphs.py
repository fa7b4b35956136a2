"""Depth-first order of a graph that is given as a dict of successor lists."""


def compute_rpo_indices(successors, entry):
    """Map each node that `entry` reaches to its RPO index.

    The search visits successors in reverse order.
    """
    postorder, visited = [], {entry}
    path = [(entry, list(successors[entry]))]
    while path:
        unvisited = path[-1][1]
        if not unvisited:
            postorder.append(path.pop()[0])
        elif (successor := unvisited.pop()) not in visited:
            visited.add(successor)
            path.append((successor, list(successors[successor])))
    return {node: index for index, node in enumerate(reversed(postorder))}


def find_retreating_edges(successors, order):
    """Return the retreating edges under `order`. In a reducible graph these are the back edges."""
    return {(u, v) for u in order for v in successors[u] if order[v] <= order[u]}
