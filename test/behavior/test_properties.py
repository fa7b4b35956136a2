"""Test the forms on random CFGs, including switches, which Hypothesis shrinks on failure."""

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from harness.drivers.tools import scaled
from harness.generators.sketch import build_sketch
from harness.oracles.invariants import FORMS, check_graphs, check_pipelines, check_waves

deterministic = settings(
    max_examples=scaled(30, 400),
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)


def remove_unreachable_nodes(successors):
    order = [0]
    for node in order:
        order += [target for target in dict.fromkeys(successors[node]) if target not in order]
    return tuple(tuple(order.index(target) for target in successors[node]) for node in order)


@st.composite
def draw_graphs(draw, max_successors):
    size = draw(st.integers(1, 9))
    targets = st.lists(st.integers(0, size - 1), max_size=max_successors)
    # Without a chain of edges through the nodes, most of a random graph would be unreachable.
    chain_edges = [draw(st.sampled_from([[node + 1]] * 3 + [[]])) for node in range(size - 1)] + [
        []
    ]
    successors = [
        draw(st.permutations((chain_edge + draw(targets))[:max_successors]))
        for chain_edge in chain_edges
    ]
    return remove_unreachable_nodes(successors)


def build_function(graph):
    """Return a function for `graph` with a convergent call in each block. It need not terminate."""
    lines = [
        f"n{node}* -> " + " ".join(f"n{target}" for target in targets)
        for node, targets in enumerate(graph)
    ]
    return build_sketch("\n".join(["entry -> n0", *lines]))


def make_terminating(graph):
    """Return `graph` with first successors that reach a return.

    A lane takes the first successor once its input bits are exhausted, so it then terminates.
    """
    exit_node = len(graph)
    successors = (
        targets if not targets or targets[0] > node else (exit_node, *targets[:3])
        for node, targets in enumerate(graph)
    )
    return remove_unreachable_nodes([*successors, ()])


@deterministic
@given(draw_graphs(2), st.sampled_from(["call", "store"]))
def test_graphs_of_branches(graph, effects):
    check_graphs([graph], effects)


@deterministic
@given(draw_graphs(4).map(make_terminating))
def test_graphs_with_switches(graph):
    check_pipelines(build_function(graph), [*FORMS.values(), "lower-switch"])


@deterministic
@given(draw_graphs(4).map(make_terminating))
def test_lanes_in_graphs_with_switches(graph):
    check_waves(build_function(graph), runs=2)
