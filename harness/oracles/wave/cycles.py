"""Finds the loops of any graph. Lanes in different iterations of one are not converged.

All back edges to one header form one natural loop. For irreducible cycles LLVM leaves convergence
implementation-defined, and this is our definition. Lift each edge from the subtree of a
dominator-tree node to the sibling that it enters; each strongly connected component of siblings is
then one loop. An iteration visits the component in reverse post-order: an edge to an earlier member
starts the next iteration, and lanes from outside join the first iteration at the member that they
enter.

Loops are minimal: they contain only the blocks that can reach the next iteration, unless a token
extends them.
"""

from dataclasses import dataclass

import networkx as nx

from harness.oracles.wave.graphs import compute_rpo_indices


@dataclass(eq=False, repr=False)
class Loop:
    nodes: set
    iteration_edges: set  # The edges that begin the next iteration.


def find_loops(successors, entry, token_uses):
    """Return the loops, outer before inner. `token_uses` has (defining node, using node) pairs."""
    order = compute_rpo_indices(successors, entry)
    graph = nx.DiGraph()
    graph.add_nodes_from(order)
    graph.add_edges_from((u, v) for u in order for v in successors[u])
    back_edges, cross_edges = _classify_edges(graph, nx.immediate_dominators(graph, entry))
    loops = [
        Loop(_find_reaching_nodes(graph, [u for u, _ in edges], {header}), edges)
        for header, edges in back_edges.items()
    ]
    loops += _find_irreducible_loops(graph, back_edges, cross_edges, order)
    live_ranges = [(d, _find_reaching_nodes(graph, [u], {d})) for d, u in token_uses if u in order]
    for loop in loops:
        _extend_loop(loop, live_ranges)
    return sorted(loops, key=lambda loop: -len(loop.nodes))


def _classify_edges(graph, idom):
    """Return the back edges by header, and the edges between subtrees by pair of siblings."""
    back_edges, cross_edges = {}, {}
    for source, target in graph.edges:
        if source == idom[target]:
            continue
        sibling = source
        while idom[sibling] != idom[target]:
            sibling = idom[sibling]
        if sibling == target:
            back_edges.setdefault(target, set()).add((source, target))
        else:
            cross_edges.setdefault((sibling, target), set()).add((source, target))
    return back_edges, cross_edges


def _find_irreducible_loops(graph, back_edges, cross_edges, order):
    siblings = nx.DiGraph()
    siblings.add_edges_from(cross_edges)
    for group in nx.strongly_connected_components(siblings):
        if len(group) > 1:
            internal_edges = [(u, v) for u, v in siblings.edges(group) if v in group]
            sources = [source for pair in internal_edges for source, _ in cross_edges[pair]]
            sources += [latch for member in group for latch, _ in back_edges.get(member, ())]
            iteration_edges = {
                edge for u, v in internal_edges if order[v] < order[u] for edge in cross_edges[u, v]
            }
            yield Loop(_find_reaching_nodes(graph, sources, group), iteration_edges)


def _find_reaching_nodes(graph, targets, boundary):
    """Return `boundary`, and the nodes that reach one of `targets` without crossing it."""
    visited, worklist = set(boundary), list(targets)
    while worklist:
        node = worklist.pop()
        if node not in visited:
            visited.add(node)
            worklist.extend(graph.predecessors(node))
    return visited


def _extend_loop(loop, live_ranges):
    """Add to `loop` every node where one of its tokens is live, up to a fixed point."""
    size = 0
    while size < len(loop.nodes):
        size = len(loop.nodes)
        for definition, nodes in live_ranges:
            if definition in loop.nodes:
                loop.nodes |= nodes
