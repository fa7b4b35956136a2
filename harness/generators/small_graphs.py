"""Every control-flow graph of a few blocks, as executable functions.

A graph is a tuple with the successors of each node: none, one, or an ordered pair. All nodes are
reachable from node 0, with duplicate edges and self-loops. Many graphs never return, so
runs are compared up to a number of side effects, of which each node has one.

    for batch in split_into_batches(enumerate_graphs(4)):
        before = build_module(batch)
        assert_same_behavior(before, transform(before))
"""

import itertools
import random

from harness.generators import listing
from harness.generators.graph import Graph
from harness.generators.listing import Block, Instruction
from harness.generators.statements import TRACE_GLOBALS, append_to_trace
from harness.oracles import jit, recorder

# Each branch consumes the next bit of %a. Any edge of five nodes is at most five branches from the
# entry, so the low bits cover every edge. The high bits vary the path after it.
_rng = random.Random(0)
INPUTS = tuple((_rng.getrandbits(26) << 5 | low, _rng.getrandbits(31)) for low in range(32))
LIMITS = {"max_effects": 24, "max_steps": 10_000}


def enumerate_graphs(max_nodes):
    """Yield each graph of 1 to `max_nodes` nodes, once up to isomorphism."""
    return _enumerate_completions((), 1, max_nodes)


def _enumerate_completions(prefix, node_count, max_nodes):
    # Nodes are numbered in the order that edges first reference them, which is canonical.
    if len(prefix) == node_count:
        yield prefix
        return
    choices = [()]
    for first in range(min(node_count + 1, max_nodes)):
        choices.append((first,))
        choices += [
            (first, second) for second in range(min(max(node_count, first + 1) + 1, max_nodes))
        ]
    for targets in choices:
        yield from _enumerate_completions(
            (*prefix, targets), max(node_count, max(targets, default=0) + 1), max_nodes
        )


def split_into_batches(items, size=200):
    items = iter(items)
    while batch := list(itertools.islice(items, size)):
        yield batch


def format_name(graph):
    """Return a function name that encodes `graph`: `g.12.r.0` is 0 -> 1, 2; 1 returns; 2 -> 0."""
    return "g." + ".".join("".join(map(str, targets)) or "r" for targets in graph)


def build_module(batch, effects="call"):
    """Return a function for each graph of `batch`. With `effects="store"`, blocks are clonable."""
    return _format_module(
        [_format_function(graph, format_name(graph), effects) for graph in batch], effects
    )


def build_function(graph, effects="call"):
    """Return a module with `graph` as @f."""
    return _format_module([_format_function(graph, "f", effects)], effects)


def compute_outcomes(text):
    return jit.run_all(text, INPUTS, **LIMITS)


def record_outcomes(text, batch):
    """Return outcomes that support only equality, faster than `compute_outcomes`."""
    return recorder.record_outcomes(text, map(format_name, batch), INPUTS, **LIMITS)


def assert_outcomes(expected, text):
    jit.assert_outcomes(expected, text, INPUTS, **LIMITS)


def assert_same_behavior(before, after):
    assert_outcomes(compute_outcomes(before), after)


def _format_module(functions, effects):
    declarations = {"call": ["declare void @emit(i32)"], "store": TRACE_GLOBALS}[effects]
    return "\n".join([*declarations, *functions]) + "\n"


def _format_function(successors, function_name, effects):
    # LLVM's entry block cannot be a branch target, so all indices are shifted by one.
    graph = Graph([[1], *([target + 1 for target in targets] for targets in successors)])
    blocks = [Block("entry"), *(Block(f"n{node}") for node in range(len(successors)))]
    blocks[0].terminator = Instruction("", "br label {}", (blocks[1],))
    live_out = {0: ("%a", "%b")}
    for node in graph.order[1:]:
        dominator_value = live_out[graph.idom[node]]
        is_join = len(graph.predecessors[node]) > 1
        live_in = (
            [blocks[node].add(f"{kind}{node - 1}", "") for kind in "ps"]
            if is_join
            else dominator_value
        )
        targets = [blocks[target] for target in graph.successors[node]]
        live_out[node] = _fill_block(
            blocks[node], node - 1, *live_in, dominator_value[1], targets, effects
        )
    for block, predecessors in zip(blocks, graph.predecessors, strict=True):
        for phi_index, phi in enumerate(block.body[:2] if len(predecessors) > 1 else ()):
            pairs = (
                f"[ {live_out[source][phi_index]}, {blocks[source]} ]" for source in predecessors
            )
            phi.template = "phi i32 " + ", ".join(pairs)
    body = "\n".join(listing.format_blocks(blocks))
    return f"define i32 @{function_name}(i32 %a, i32 %b) {{\n{body}\n}}"


def _fill_block(block, node, path, total, dominator_value, targets, effects):
    """Fill `block`, and return the new `path` and `total`.

    `path` encodes the remaining branch decisions.
    """
    scaled = block.add(f"m{node}", "mul i32 {}, {}", total, 1_000_003 + 2 * node)
    total = block.add(f"v{node}", "add i32 {}, {}", scaled, dominator_value)
    if effects == "call":
        block.add("", "call void @emit(i32 {})", total)
    else:
        start = len(block.body)
        append_to_trace(block, total)
        for item in block.body[start:]:
            item.name = item.name and f"{item.name}{node}"
    if len(targets) == 2:
        bit = block.add(f"bit{node}", "and i32 {}, 1", path)
        taken = block.add(f"c{node}", "icmp ne i32 {}, 0", bit)
        path = block.add(f"rest{node}", "lshr i32 {}, 1", path)
        block.terminator = Instruction("", "br i1 {}, label {}, label {}", (taken, *targets))
    else:
        block.terminator = Instruction(
            "", "br label {}" if targets else "ret i32 {}", targets or [total]
        )
    return path, total
