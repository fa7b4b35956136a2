"""Define and build lazy expressions: phis, conditions and selects that may never be needed.

An *expression* is either a value of the input or a lazy expression, which becomes IR only when it
is first used. `ExpressionBuilder` creates lazy expressions and simplifies them. It emits no
instructions: `materialize.py` does.
"""

from __future__ import annotations

from typing import Final, final

from ..analysis.constraints import PhiRules
from ..ir import Function, Param, Value
from ..transforms.ssa import build_forbidden_phi_error
from .insertion_point import FUNCTION_ENTRY, Cursor, InsertionPoint, SequenceNumber
from .tree import Origin


class LazyExpression:
    """A value that has no instruction until it is materialized."""

    __slots__ = ("name", "negation", "origin", "sequence_number")

    def __init__(self, sequence_number: SequenceNumber) -> None:
        self.sequence_number = sequence_number
        """The sequence number at which the last of its operands is defined."""
        self.name: str | None = None
        """Its SSA name, once it is materialized."""
        self.negation: LazyExpression | None = None
        """For a condition, an expression that is true exactly when this one is false."""
        self.origin: Origin | None = None
        """For a condition, the source terminator that it was derived from."""


Expression = LazyExpression | Value
"""A lazy expression or a value of the input. None is an undef value that is never observed."""

Expressions = tuple[Expression, ...]


def is_same_expression(first: Expression, second: Expression) -> bool:
    """Return whether `first` and `second` are the same lazy expression or equal values."""
    return first is second or (
        isinstance(first, str) and isinstance(second, str) and first == second
    )


@final
class BranchCondition(LazyExpression):
    """The condition of a branch in the input, or its negation."""

    __slots__ = ("is_negated", "is_used", "value")

    def __init__(self, sequence_number: SequenceNumber, value: str, is_negated: bool) -> None:
        super().__init__(sequence_number)
        self.name = None if is_negated else value
        self.value = value
        self.is_negated = is_negated
        self.is_used = False
        """Whether `value` is used without negation, so that its compare cannot be inverted."""


@final
class Join:
    """The parts of the tree that are updated when a phi of one join is materialized."""

    __slots__ = ("arguments", "insertion_points", "outputs")

    def __init__(
        self,
        outputs: list[Param],
        insertion_points: list[InsertionPoint],
        arguments: list[list[Value]],
    ) -> None:
        self.outputs = outputs
        """The phis that have been materialized so far."""
        self.insertion_points = insertion_points
        """For each incoming edge, the insertion point for the code that computes its values."""
        self.arguments = arguments
        """For each incoming edge, its value for each of `outputs`."""


@final
class Phi(LazyExpression):
    __slots__ = ("inputs", "is_coalesced", "join", "name_hint", "output_index", "type")

    def __init__(
        self,
        sequence_number: SequenceNumber,
        join: Join,
        type: str,
        inputs: Expressions,
        name_hint: str,
    ) -> None:
        super().__init__(sequence_number)
        self.join = join
        self.type = type
        self.inputs = inputs
        """The incoming values. The negation of a phi has none until it is materialized."""
        self.name_hint = name_hint
        """The name of the parameter that it was created for, such as "%x", or a name prefix."""
        self.is_coalesced = False
        """Whether it also merges the values of other parameters."""
        self.output_index = -1
        """Its index in `join.outputs`, once it is materialized."""


class Operation(LazyExpression):
    """A pure instruction. It is materialized at its first use, and rematerialized at each use that
    the previous instance does not dominate."""

    __slots__ = ("materialized_at", "name_prefix", "operands")

    def __init__(
        self, sequence_number: SequenceNumber, name_prefix: str, operands: Expressions
    ) -> None:
        super().__init__(sequence_number)
        self.name_prefix = name_prefix
        """The prefix of its SSA name."""
        self.operands = operands
        self.materialized_at: InsertionPoint | None = None


@final
class Not(Operation):
    __slots__ = ()

    def __init__(self, sequence_number: SequenceNumber, condition: Expression) -> None:
        super().__init__(sequence_number, "not", (condition,))


@final
class And(Operation):
    __slots__ = ()

    def __init__(
        self, sequence_number: SequenceNumber, left: Expression, right: Expression
    ) -> None:
        super().__init__(sequence_number, "guard", (left, right))


@final
class Or(Operation):
    __slots__ = ()

    def __init__(
        self, sequence_number: SequenceNumber, left: Expression, right: Expression
    ) -> None:
        super().__init__(sequence_number, "guard", (left, right))


@final
class Compare(Operation):
    """A comparison of an integer with a constant."""

    __slots__ = ("constant", "predicate", "type")

    def __init__(
        self,
        sequence_number: SequenceNumber,
        predicate: str,
        type: str,
        value: Expression,
        constant: int,
    ) -> None:
        super().__init__(sequence_number, "guard", (value,))
        self.predicate = predicate
        self.type = type
        self.constant = constant


@final
class Offset(Operation):
    """An integer minus a constant."""

    __slots__ = ("constant", "type")

    def __init__(
        self, sequence_number: SequenceNumber, type: str, value: Expression, constant: int
    ) -> None:
        super().__init__(sequence_number, "offset", (value,))
        self.type = type
        self.constant = constant


@final
class Select(Operation):
    """A `select`, with the operands (condition, true value, false value)."""

    __slots__ = ("type",)

    def __init__(
        self, sequence_number: SequenceNumber, name_prefix: str, type: str, operands: Expressions
    ) -> None:
        super().__init__(sequence_number, name_prefix, operands)
        self.type = type


NEGATED_CONSTANT: Final = {"true": "false", "false": "true"}
_NEGATED_PREDICATE: Final = {"eq": "ne", "ne": "eq", "ule": "ugt", "sle": "sgt"}


@final
class ExpressionBuilder:
    """A factory of lazy expressions, which folds trivial ones and links conditions to negations."""

    def __init__(self, function: Function, cursor: Cursor, phi_rules: PhiRules) -> None:
        self._function = function
        self._cursor = cursor
        self._phi_rules = phi_rules
        self._linked_conditions: list[LazyExpression] = []
        self._mergeable_types = {"i1", "i32"}

    def get_sequence_number(self, expression: Expression) -> SequenceNumber:
        """Return the earliest sequence number at which `expression` can be computed."""
        if isinstance(expression, str):
            return self._cursor.get_definition_number(expression)
        return FUNCTION_ENTRY if expression is None else expression.sequence_number

    def build_branch_condition(
        self, value: str, sequence_number: SequenceNumber
    ) -> BranchCondition:
        """Return the branch condition `value`, linked to its negation."""
        condition = BranchCondition(sequence_number, value, False)
        self._link_mutually(condition, BranchCondition(sequence_number, value, True))
        return condition

    def build_compare(
        self, predicate: str, type_: str, value: Expression, constant: int
    ) -> LazyExpression:
        sequence_number = self.get_sequence_number(value)
        condition = Compare(sequence_number, predicate, type_, value, constant)
        self._link_mutually(
            condition,
            Compare(sequence_number, _NEGATED_PREDICATE[predicate], type_, value, constant),
        )
        return condition

    def build_offset(self, type_: str, value: Expression, constant: int) -> LazyExpression:
        return Offset(self.get_sequence_number(value), type_, value, constant)

    def build_or(self, first: Expression, second: Expression) -> Expression:
        """Return `first | second`. Neither is poison in an active lane, so a plain `or` is safe."""
        left, right = self.build_not(first), self.build_not(second)
        complement = And(
            max(self.get_sequence_number(left), self.get_sequence_number(right)), left, right
        )
        result = Or(
            max(self.get_sequence_number(first), self.get_sequence_number(second)), first, second
        )
        self._link_mutually(result, complement)
        return result

    def build_disjunction(self, conditions: list[Expression]) -> Expression:
        result = conditions[0]
        for index in range(1, len(conditions)):
            result = self.build_or(result, conditions[index])
        return result

    def build_select(
        self,
        condition: Expression,
        type_: str,
        then: Expression,
        otherwise: Expression,
        name_prefix: str,
    ) -> Expression:
        """Return `then` if `condition` else `otherwise`, without a select if that is trivial."""
        if then is None or otherwise is None or is_same_expression(then, otherwise):
            return otherwise if then is None else then
        if isinstance(then, str) and is_same_expression(NEGATED_CONSTANT.get(then), otherwise):
            return condition if then == "true" else self.build_not(condition)
        self.check_mergeable_type(type_, (then, otherwise))
        if isinstance(condition, LazyExpression) and is_cheaper_negated(condition):
            condition, then, otherwise = condition.negation, otherwise, then
        sequence_number = max(
            self.get_sequence_number(condition),
            max(self.get_sequence_number(then), self.get_sequence_number(otherwise)),
        )
        return Select(sequence_number, name_prefix, type_, (condition, then, otherwise))

    def build_not(self, condition: Expression) -> Expression:
        if condition is None:
            return None
        if isinstance(condition, str):
            return NEGATED_CONSTANT.get(condition) or Not(
                self.get_sequence_number(condition), condition
            )
        if condition.negation is None:
            if isinstance(condition, Phi) and condition.name is None:
                # The incoming values are negated on materialization, which avoids recursion here.
                self._link_mutually(
                    condition,
                    Phi(condition.sequence_number, condition.join, "i1", (), condition.name_hint),
                )
            else:
                self._link_mutually(condition, Not(condition.sequence_number, condition))
        return condition.negation

    def link_negation(self, condition: LazyExpression, negation: LazyExpression) -> None:
        """Record that `negation` may be used as the negation of `condition`."""
        condition.negation = negation
        self._linked_conditions.append(condition)

    def _link_mutually(self, first: LazyExpression, second: LazyExpression) -> None:
        self.link_negation(first, second)
        self.link_negation(second, first)

    def unlink_negations(self) -> None:
        """Break the reference cycles, which keep the whole tree alive and are slow to collect."""
        for condition in self._linked_conditions:
            condition.negation = None

    def check_mergeable_type(self, type_: str, values: Expressions) -> None:
        """Raise an error that names one of `values` if `type_` may not have a new phi or select."""
        if type_ not in self._mergeable_types:
            if forbidden_by := self._phi_rules.find_restriction(type_):
                raise build_forbidden_phi_error(
                    self._function, _find_source_value(values), type_, forbidden_by
                )
            self._mergeable_types.add(type_)


def is_cheaper_negated(condition: LazyExpression) -> bool:
    """Return whether the negation of `condition` needs fewer new instructions than `condition`."""
    negation = condition.negation
    if condition.name is not None or negation is None:
        return False
    return negation.name is not None or isinstance(condition, Not)


def _find_source_value(values: Expressions) -> str:
    """Return a value of the input that the phis and selects in `values` can evaluate to."""
    while True:
        expression = next((expression for expression in values if expression is not None), "")
        if isinstance(expression, Phi):
            values = expression.inputs
        elif isinstance(expression, Select):
            values = expression.operands[1:]
        else:
            return str(expression)
