"""Test that a lazy expression is emitted only if it is used, and once for all the uses that it
dominates."""

from itertools import permutations

import pytest

from harness.drivers.core import BuilderFixture, build_deferred_targets, build_function, build_state
from harness.oracles.invariants import FORMS, check_pipelines
from llvm_structurize.ir import Param
from llvm_structurize.structure.context import BuilderContext, IncomingEdge
from llvm_structurize.structure.insertion_point import OpenRegion
from llvm_structurize.structure.tree import Yield


@pytest.fixture
def fixture():
    return build_deferred_targets()


class JoinFixture:
    """A join with one incoming edge for each of `edge_tables`, and the code emitted for it."""

    def __init__(self, fixture, *edge_tables):
        start, self.outputs, self.incoming_edges = fixture.cursor.sequence_number, [], []
        for edge_table in edge_tables:
            region = OpenRegion()
            self.incoming_edges.append(
                IncomingEdge(fixture.build_flag_edges(**edge_table), fixture.mark_point(region), [])
            )
            fixture.cursor.close_region(region, Yield())
        deferred = fixture.joins.join_edges(
            self.incoming_edges, self.outputs, start, BuilderContext(99, 99)
        )
        self.edges = {edge.target: edge for edge in deferred.edges}

    @property
    def phis(self):
        arguments_by_edge = [incoming.arguments for incoming in self.incoming_edges]
        return [
            f"{output.name} = phi {', '.join(value or '_' for value in values)}"
            for output, *values in zip(self.outputs, *arguments_by_edge, strict=True)
        ]

    @property
    def code(self):
        return [
            incoming.insertion_point.code.synthetic_instructions for incoming in self.incoming_edges
        ]


def test_only_the_operands_of_a_used_expression_are_emitted(fixture):
    expressions, insertion_point = fixture.expressions, fixture.mark_point()
    offset = expressions.build_offset("i8", "%n", 3)
    in_range, unused = (expressions.build_compare("ule", "i8", offset, bound) for bound in (2, 9))
    select = expressions.build_select(
        expressions.build_or(in_range, expressions.build_not("%p")), "i8", offset, "0", "v"
    )
    assert fixture.emitter.materialize(select, insertion_point) == "%v"
    assert insertion_point.code.synthetic_instructions == [
        "%offset = sub i8 %n, 3",
        "%guard = icmp ule i8 %offset, 2",
        "%not = xor i1 %p, true",
        "%guard1 = or i1 %guard, %not",
        "%v = select i1 %guard1, i8 %offset, i8 0",
    ]
    assert unused.name is None


def test_operation_is_rematerialized_only_where_it_is_unavailable(fixture):
    negation, arm, inner = fixture.expressions.build_not("%p"), OpenRegion(), OpenRegion()
    names = [
        fixture.emitter.materialize(negation, fixture.mark_point(region)) for region in (arm, inner)
    ]
    for region in (inner, arm):
        fixture.cursor.close_region(region, Yield())
    names.append(fixture.emitter.materialize(negation, fixture.mark_point()))
    assert names == ["%not", "%not", "%not1"]


def test_phi_is_emitted_on_first_use_with_its_inputs_on_its_edges(fixture):
    negation = fixture.expressions.build_not("%p")
    join = JoinFixture(fixture, {"e": ("true", "1")}, {"e": (negation, "2"), "h": ("%p",)})
    assert (join.phis, join.code) == ([], [[], []])
    edge = join.edges[fixture["e"]]
    for expression in (edge.args[0], edge.condition, edge.args[0]):
        fixture.emitter.materialize(expression, fixture.mark_point())
    assert join.phis == ["%e.x.flow = phi 1, 2", "%flag = phi true, %not"]
    assert join.code == [[], ["%not = xor i1 %p, true"]]


def test_negation_of_an_unused_phi_is_a_phi_of_negations(fixture):
    join = JoinFixture(fixture, {"a": ("true",)}, {"a": ("%p",), "b": ("%q",)})
    insertion_point = fixture.mark_point()
    fixture.emitter.materialize(
        fixture.expressions.build_not(join.edges[fixture["a"]].condition), insertion_point
    )
    assert (join.phis, insertion_point.code.synthetic_instructions) == (
        ["%flag = phi false, %q"],
        [],
    )


def test_a_phi_takes_the_name_of_the_parameter_that_it_is_bound_to(fixture):
    join = JoinFixture(fixture, {"e": ("true", "1")}, {"e": ("true", "2")})
    (phi,) = join.edges[fixture["e"]].args
    assert fixture.emitter.materialize(phi, fixture.mark_point()) == "%e.x.flow"
    first, second = Param("%e.x", "i32"), Param("%duplicate", "i32")
    assert fixture.edges.bind_params([first, second], [phi, phi], fixture.mark_point()) == [
        (second, "%e.x")
    ]
    assert (join.phis, fixture.emitter.renamed) == (["%e.x = phi 1, 2"], {"%e.x.flow": "%e.x"})


@pytest.mark.parametrize(
    ("other_use", "name", "expected_code", "predicate"),
    [
        ("", "%c", [], "sge"),
        ("; %z = zext i1 %c to i32", "%not", ["%not = xor i1 %c, true"], "slt"),
    ],
)
def test_compare_is_inverted_only_if_it_has_no_other_use(other_use, name, expected_code, predicate):
    function = build_function("s -> a b; a; b", s="%c = icmp slt i32 %key, 0" + other_use)
    function.blocks[0].terminator.value = "%c"
    fixture = BuilderFixture(build_state(function))
    negation, insertion_point = (
        fixture.defer_successors("s").find_edge(fixture["b"]).condition,
        fixture.mark_point(),
    )
    assert (
        fixture.emitter.materialize(negation, insertion_point),
        insertion_point.code.synthetic_instructions,
    ) == (
        name,
        expected_code,
    )
    fixture.emitter.compares.apply()
    assert function.blocks[0].instructions[0].text == f"%c = icmp {predicate} i32 %key, 0"


def test_compare_is_not_inverted_after_a_direct_use():
    function = build_function("s -> a b; a; b", s="%c = icmp slt i32 %key, 0")
    function.blocks[0].terminator.value = "%c"
    fixture = BuilderFixture(build_state(function))
    deferred, insertion_point = fixture.defer_successors("s"), fixture.mark_point()
    names = [
        fixture.emitter.materialize(edge.condition, insertion_point) for edge in deferred.edges
    ]
    assert (names, insertion_point.code.synthetic_instructions) == (
        ["%c", "%not"],
        ["%not = xor i1 %c, true"],
    )


BRANCH_ON_A_PHI_OF_CONSTANTS = """declare void @emit(i32)
define i32 @f(i32 %a, i32 %b) {{
entry:
  %early = icmp ult i32 %b, 3
  br i1 %early, label %shared, label %test
test:
  %bit = and i32 %a, 1
  %c = icmp eq i32 %bit, 1
  br i1 %c, label %{0}, label %{1}
empty:
  br label %join
join:
  %p = phi i1 [ {2}, %test ], [ {3}, %empty ]
  br i1 %p, label %{4}, label %{5}
shared:
  call void @emit(i32 %a)
  br label %exit
exit:
  %r = phi i1 [ %p, %join ], [ %early, %shared ]
  %wide = zext i1 %r to i32
  ret i32 %wide
}}
"""


@pytest.mark.parametrize("first", list(permutations(["join", "empty"])))
@pytest.mark.parametrize("constants", list(permutations(["true", "false"])))
@pytest.mark.parametrize("second", list(permutations(["shared", "exit"])))
def test_phi_folded_to_an_inverted_compare_is_not_inverted_again(first, constants, second):
    text = BRANCH_ON_A_PHI_OF_CONSTANTS.format(*first, *constants, *second)
    check_pipelines(text, FORMS.values())


def test_form_with_else_swaps_the_arms_to_avoid_a_negation():
    fixture = BuilderFixture(build_state(build_function("s -> a b; a; b")))
    negation, insertion_point = (
        fixture.defer_successors("s").find_edge(fixture["b"]).condition,
        fixture.mark_point(),
    )
    swapped = fixture.emitter.materialize_condition(negation, insertion_point, may_negate=True)
    assert (swapped.name, swapped.is_negated, insertion_point.code.synthetic_instructions) == (
        "%test",
        True,
        [],
    )
    negated = fixture.emitter.materialize_condition(negation, insertion_point, may_negate=False)
    assert (negated.name, negated.is_negated) == ("%not", False)


def test_negation_of_a_materialized_phi_is_an_xor(fixture):
    join = JoinFixture(fixture, {"a": ("true",)}, {"a": ("%p",), "b": ("%q",)})
    flag, insertion_point = join.edges[fixture["a"]].condition, fixture.mark_point()
    flag.negation = None  # A join with more than two targets links no negations.
    assert fixture.emitter.materialize(flag, insertion_point) == "%flag"
    fixture.emitter.materialize(fixture.expressions.build_not(flag), insertion_point)
    assert (join.phis, insertion_point.code.synthetic_instructions) == (
        ["%flag = phi true, %p"],
        ["%not = xor i1 %flag, true"],
    )
