"""Test the deferred edges that result from joining the exit edges of a construct."""

import pytest

from harness.drivers.core import build_deferred_targets, format_expression
from llvm_structurize.structure.config import FormFeatures
from llvm_structurize.structure.context import BuilderContext, IncomingEdge
from llvm_structurize.structure.insertion_point import OpenRegion

END_INDEX = 99
ROOT_CONTEXT = BuilderContext(END_INDEX, END_INDEX)


def build_incoming_edges(fixture, edge_tables):
    """Return an incoming edge for each of `edge_tables`, and the construct's start.

    Only %inner is defined inside the construct.
    """
    fixture.cursor.define_values(["%outer"])
    start = fixture.cursor.sequence_number
    fixture.cursor.define_values(["%inner"])
    return [
        IncomingEdge(fixture.build_flag_edges(**edge_table), fixture.mark_point(OpenRegion()), [])
        for edge_table in edge_tables
    ], start


def join_tables(fixture, *edge_tables, selector_start=END_INDEX, arm_end=END_INDEX):
    incoming_edges, start = build_incoming_edges(fixture, edge_tables)
    return fixture.joins.join_edges(
        incoming_edges, [], start, BuilderContext(selector_start, arm_end)
    )


def format_join(*edge_tables, features=None, **options):
    fixture = build_deferred_targets(features)
    return fixture.format_edges(join_tables(fixture, *edge_tables, **options))


def format_if_then_join(bypass, taken, features=None):
    fixture = build_deferred_targets(features)
    incoming_edges, start = build_incoming_edges(fixture, [bypass, taken])
    return fixture.format_edges(
        fixture.joins.join_if_then(*incoming_edges, "%guard", [], start, ROOT_CONTEXT)
    )


def build_edge_table(target, *args):
    return {target: ("true", *args)}


def test_join_without_incoming_edges_has_no_deferred_edges():
    assert format_join() == "none"


def test_single_incoming_edge_needs_phis_only_for_explicit_outputs():
    explicit = FormFeatures(has_explicit_outputs=True)
    assert format_join(build_edge_table("e", "%inner")) == "e(%inner)"
    assert format_join(build_edge_table("e", "%inner"), features=explicit) == "e(phi(%inner))"
    assert format_join(build_edge_table("e", "%outer"), features=explicit) == "e(%outer)"


def test_one_target_needs_no_flag():
    assert (
        format_join(
            build_edge_table("e", "1"), build_edge_table("e", "2"), build_edge_table("e", "1")
        )
        == "e(phi(1, 2, 1))"
    )


def test_two_targets_get_a_flag_each():
    assert format_join(build_edge_table("a"), {"a": ("%p",), "b": ("%q",)}) == (
        "a if phi(true, %p); b if phi(false, %q)"
    )


def test_flags_of_two_targets_are_mutual_negations():
    fixture = build_deferred_targets()
    first, second = (
        edge.condition
        for edge in join_tables(fixture, build_edge_table("a"), build_edge_table("b")).edges
    )
    assert (
        fixture.expressions.build_not(first) is second
        and fixture.expressions.build_not(second) is first
    )


def test_join_does_not_link_a_negation_to_an_earlier_condition():
    """Check that %p and %q stay unrelated: both may be false before the join, where code can still
    be inserted."""
    fixture = build_deferred_targets()
    p, q = (fixture.expressions.build_or(name, "%more") for name in ("%p", "%q"))
    join_tables(fixture, {"a": (p,), "b": (q,)}, {"a": (p,), "b": ("%r",)})
    assert format_expression(fixture.expressions.build_not(p)) == "(!%p & !%more)"


def test_three_targets_share_a_selector_and_slots():
    assert format_join(
        build_edge_table("e", "%u"),
        build_edge_table("g", "%inner"),
        {"a": ("%p",), "f": ("%q", "%v")},
    ) == ("a e f g by phi(5, 7, (%p ? 1 : 6)) with i32 phi(%u, _, %v), i64 phi(_, %inner, _)")


@pytest.mark.parametrize(
    ("selector_start", "expected"),
    [(1, "a b by phi(1, 2)"), (2, "a if phi(true, false); b if phi(false, true)")],
)
def test_two_targets_use_a_selector_if_an_enclosing_join_does(selector_start, expected):
    assert (
        format_join(build_edge_table("a"), build_edge_table("b"), selector_start=selector_start)
        == expected
    )


@pytest.mark.parametrize(("arm_end", "has_selector"), [(1, True), (2, False)])
def test_three_targets_beyond_the_next_join_use_a_selector(arm_end, has_selector):
    fixture = build_deferred_targets()
    incoming_edges, start = build_incoming_edges(
        fixture, [build_edge_table("c"), {"a": ("%p",), "b": ("%q",)}]
    )
    deferred = fixture.joins.join_if_then(
        *incoming_edges, "%guard", [], start, BuilderContext(END_INDEX, arm_end)
    )
    assert fixture.format_edges(deferred).startswith("a b c by ") is has_selector


def test_one_selector_set_converts_the_other_sets():
    fixture = build_deferred_targets()
    inner = join_tables(
        fixture, build_edge_table("a"), build_edge_table("b"), build_edge_table("c")
    )
    outer = [
        IncomingEdge(edge_set, fixture.mark_point(OpenRegion()), [])
        for edge_set in (fixture.build_flag_edges(**build_edge_table("h")), inner)
    ]
    deferred = fixture.joins.join_edges(outer, [], fixture.cursor.sequence_number, ROOT_CONTEXT)
    assert fixture.format_edges(deferred) == "a b c h by phi(8, phi(1, 2, 3))"


@pytest.mark.parametrize(
    ("bypass", "taken", "expected"),
    [
        (build_edge_table("a"), build_edge_table("a"), "a"),
        (build_edge_table("a"), build_edge_table("b"), "a if !%guard; b if %guard"),
        ({"a": ("%p",), "b": ("%q",)}, build_edge_table("c"), "a if %p; b if %q; c if %guard"),
        ({"a": ("%p",), "b": ("%q",)}, build_edge_table("b"), "a if %p; b if phi(%q, true)"),
        (
            build_edge_table("a"),
            {"b": ("%p",), "c": ("%q",)},
            "a if !%guard; b if phi(false, %p); c if phi(false, %q)",
        ),
    ],
    ids=[
        "one target",
        "an else",
        "two on the bypass edge",
        "one on both edges",
        "two from the arm",
    ],
)
def test_if_then_join_reuses_the_predicate_and_existing_flags(bypass, taken, expected):
    assert format_if_then_join(bypass, taken) == expected


def test_form_without_else_uses_a_phi_for_the_negated_predicate():
    assert format_if_then_join(
        build_edge_table("a"), build_edge_table("b"), FormFeatures(has_else=False)
    ) == ("a if phi(true, false); b if %guard")


def test_too_many_deferred_targets_use_a_selector():
    bypass = {name: (f"%{name}",) for name in "abcd"} | {"e": ("%e", "0")}
    assert format_if_then_join(bypass, build_edge_table("h")).endswith("e(0) if %e; h if %guard")
    assert format_if_then_join(bypass | {"f": ("%f", "0")}, build_edge_table("h")).startswith(
        "a b c d e f h by phi("
    )
