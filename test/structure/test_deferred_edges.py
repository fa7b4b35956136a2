"""Test splitting deferred edge sets by preorder index, and encoding them as selectors."""

import pytest

from harness.drivers.core import build_deferred_targets, format_expression
from llvm_structurize.structure.deferred_edges import TargetTable


@pytest.fixture
def fixture():
    return build_deferred_targets()


def format_split(fixture, deferred, bound, **options):
    partition = deferred.split_at(fixture[bound], fixture.expressions, **options)
    return (
        fixture.format_edges(partition.low),
        fixture.format_edges(partition.high),
        format_expression(partition.predicate),
    )


def build_selector_set(fixture, **edges):
    return fixture.build_flag_edges(**edges).encode_as_selector(
        fixture.expressions, TargetTable(fixture.function, fixture.block_order)
    )


def build_opaque_selector_set(fixture, names):
    deferred = build_selector_set(fixture, **dict.fromkeys(names, ("%any",)))
    deferred.selector = "%s"
    return deferred


def test_the_only_target_needs_no_condition(fixture):
    assert fixture.format_edges(fixture.build_flag_edges(e=("%p", "%x"))) == "e(%x)"


@pytest.mark.parametrize(
    ("bound", "low", "high", "low_predicate", "high_predicate"),
    [
        ("a", "none", "a if %p; b if %q; c if %r; d if %s", "true", "true"),
        ("b", "a", "b if %q; c if %r; d if %s", "%p", "!%p"),
        ("c", "a if %p; b if %q", "c if %r; d if %s", "(%p | %q)", "(%r | %s)"),
        ("d", "a if %p; b if %q; c if %r", "d", "!%s", "%s"),
        ("e", "a if %p; b if %q; c if %r; d if %s", "none", "true", "true"),
    ],
)
def test_flags_are_split_by_the_fewest_conditions(
    fixture, bound, low, high, low_predicate, high_predicate
):
    for test_high, predicate in ((False, low_predicate), (True, high_predicate)):
        deferred = fixture.build_flag_edges(c=("%r",), d=("%s",), a=("%p",), b=("%q",))
        assert (deferred.get_first_target(), deferred.count_targets()) == (fixture["a"], 4)
        assert format_split(fixture, deferred, bound, test_high=test_high) == (low, high, predicate)


def test_selector_uses_preorder_indices_and_shares_slots_by_type(fixture):
    deferred = build_selector_set(
        fixture, e=("%p", "%u"), f=("%q", "%v"), g=("%r", "%w"), a=("%o",)
    )
    assert fixture.format_edges(deferred) == (
        "a e f g by (%o ? 1 : (%p ? 5 : (%q ? 6 : 7))) with i32 (%p ? %u : %v), i64 %w"
    )


@pytest.mark.parametrize(
    ("bound", "low", "high", "low_predicate", "high_predicate"),
    [
        ("a", "none", "a b d h by %s", "true", "true"),
        ("b", "a", "b d h by %s", "(%s eq 1)", "(%s ne 1)"),
        ("d", "a b by %s", "d h by %s", "(%s ule 3)", "(%s ugt 3)"),
        ("h", "a b d by %s", "h", "(%s ne 8)", "(%s eq 8)"),
    ],
)
def test_a_selector_is_split_by_one_compare(
    fixture, bound, low, high, low_predicate, high_predicate
):
    for test_high, predicate in ((False, low_predicate), (True, high_predicate)):
        deferred = build_opaque_selector_set(fixture, "hbad")
        assert (deferred.get_first_target(), deferred.count_targets()) == (fixture["a"], 4)
        assert format_split(fixture, deferred, bound, test_high=test_high) == (low, high, predicate)


def test_selector_set_below_the_bound_is_not_split(fixture):
    assert format_split(fixture, build_opaque_selector_set(fixture, "abc"), "d") == (
        "a b c by %s",
        "none",
        "true",
    )


@pytest.mark.parametrize(
    ("bound", "low", "high"),
    [
        ("f", "e(%u)", "f g h by %s with i32 %u, i64 %w"),
        ("g", "e f by %s with i32 %u", "g h by %s with i64 %w"),
    ],
)
def test_split_keeps_only_the_slots_that_its_targets_use(fixture, bound, low, high):
    deferred = build_selector_set(
        fixture, e=("%p", "%u"), f=("%q", "%u"), g=("%r", "%w"), h=("%o",)
    )
    deferred.selector = "%s"
    assert format_split(fixture, deferred, bound)[:2] == (low, high)
