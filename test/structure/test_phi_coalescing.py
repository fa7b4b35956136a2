"""Test that a join creates the minimum number of phis."""

import pytest

from harness.drivers.core import build_deferred_targets, format_expression
from llvm_structurize.structure.context import BuilderContext, IncomingEdge
from llvm_structurize.structure.insertion_point import OpenRegion


def format_joined_values(incoming):
    """Join the edges that `incoming` describes, such as "e=%u", and return each target's value.

    Targets e and f take an i32, and g an i64. Results with the same number are the same phi.
    """
    fixture = build_deferred_targets()
    fixture.cursor.define_values(["%outer"])
    start = fixture.cursor.sequence_number
    fixture.cursor.define_values(["%u", "%v", "%w"])
    incoming_edges = []
    for description in incoming:
        edges = {
            name: ("%c", value)
            for name, value in (assignment.split("=") for assignment in description.split())
        }
        incoming_edges.append(
            IncomingEdge(fixture.build_flag_edges(**edges), fixture.mark_point(OpenRegion()), [])
        )
    deferred = fixture.joins.join_edges(incoming_edges, [], start, BuilderContext(99, 99))
    values = [edge.args[0] for edge in deferred.edges]
    return [
        value if isinstance(value, str) else f"{values.index(value)}: {format_expression(value)}"
        for value in values
    ]


@pytest.mark.parametrize(
    ("incoming", "values"),
    [
        (["e=%u", "e=%u"], ["%u"]),
        (["e=%u", "e=%v"], ["0: phi(%u, %v)"]),
        (["e=%outer", "f=7"], ["%outer", "7"]),
        (["e=%u", "f=7"], ["0: phi(%u, _)", "7"]),
    ],
    ids=["common value", "two values", "dominating value", "defined on one edge"],
)
def test_phi_is_created_only_if_required(incoming, values):
    assert format_joined_values(incoming) == values


@pytest.mark.parametrize(
    ("incoming", "values"),
    [
        (["e=%u f=%u", "e=%v f=%v"], ["0: phi(%u, %v)"] * 2),
        (["e=%u", "f=%v"], ["0: phi(%u, %v)"] * 2),
        (["e=%u f=%u", "e=%v"], ["0: phi(%u, %v)"] * 2),
        (["e=%u", "f=%outer"], ["0: phi(%u, %outer)"] * 2),
    ],
    ids=["equal", "complementary undefs", "subset", "to free its register"],
)
def test_compatible_values_are_coalesced(incoming, values):
    assert format_joined_values(incoming) == values


@pytest.mark.parametrize(
    ("incoming", "values"),
    [
        (["e=%u", "g=%v"], ["0: phi(%u, _)", "1: phi(_, %v)"]),
        (["e=%u", "e=%v f=%w", "f=%w"], ["0: phi(%u, %v, _)", "1: phi(_, %w, %w)"]),
        (["e=%u f=%u", "e=%v f=%w", "e=%v"], ["0: phi(%u, %v, %v)", "1: phi(%u, %w, _)"]),
    ],
    ids=["different types", "conflict on one edge", "only the first input equal"],
)
def test_conflicting_values_are_not_coalesced(incoming, values):
    assert format_joined_values(incoming) == values
