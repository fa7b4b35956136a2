"""Emit the instructions for lazy expressions on their first use.

An operation is emitted at the insertion point of its use. A phi is emitted at its join, and its
incoming values are then materialized on the join's incoming edges.
"""

from __future__ import annotations

from typing import final

from ..ir import Function, Param, Value
from ..transforms.compares import CompareInverter
from .expressions import (
    NEGATED_CONSTANT,
    And,
    BranchCondition,
    Compare,
    Expression,
    ExpressionBuilder,
    LazyExpression,
    Not,
    Offset,
    Operation,
    Or,
    Phi,
    Select,
    is_cheaper_negated,
)
from .insertion_point import InsertionPoint, SequenceNumber
from .tree import Origin


@final
class MaterializedCondition:
    """The `i1` operand of a branch."""

    __slots__ = ("is_negated", "name", "origin")

    def __init__(self, name: str, is_negated: bool, origin: Origin | None) -> None:
        self.name = name
        self.is_negated = is_negated
        """Whether `name` is the negation of the requested expression."""
        self.origin = origin


@final
class Materializer:
    """An emitter of lazy expressions into the tree.

    It does not modify the function. The caller must apply `compares` and `renamed` to it.
    """

    def __init__(
        self, function: Function, expressions: ExpressionBuilder, compares: CompareInverter
    ) -> None:
        self.compares = compares
        self.renamed: dict[str, str] = {}
        """A map from the generated name of a phi to the input's name that it later took."""
        self._function = function
        self._expressions = expressions
        self._incomplete_phis: list[Phi] = []
        self._branch_conditions: dict[str, list[BranchCondition]] = {}
        self._inverted: set[str] = set()
        self._negations: dict[LazyExpression, Not] = {}

    def create_branch_condition(
        self, value: str, sequence_number: SequenceNumber, *, may_invert: bool
    ) -> BranchCondition:
        """Return the branch condition `value`. All conditions on one value are inverted together.

        If `may_invert` is true, `value` is the branch's original operand, with its meaning in the
        input. Otherwise it is a result of `materialize`, which already accounts for any inversion.
        """
        condition = self._expressions.build_branch_condition(value, sequence_number)
        condition.is_used = not may_invert
        self._branch_conditions.setdefault(value, []).append(condition)
        if may_invert and value in self._inverted:
            _swap_names(condition)
        return condition

    def materialize_condition(
        self, expression: Expression, insertion_point: InsertionPoint, *, may_negate: bool
    ) -> MaterializedCondition:
        """Materialize `expression`, or with `may_negate` its negation if that is cheaper."""
        is_negated = (
            may_negate and isinstance(expression, LazyExpression) and is_cheaper_negated(expression)
        )
        if is_negated:
            expression = self._expressions.build_not(expression)
        name = self.materialize(expression, insertion_point)
        assert name
        return MaterializedCondition(
            name, is_negated, expression.origin if isinstance(expression, LazyExpression) else None
        )

    def materialize(
        self, expression: Expression, insertion_point: InsertionPoint, param: Param | None = None
    ) -> Value:
        """Emit the instructions that `expression` needs at `insertion_point`, and return its name.

        A new or synthetic instruction takes the name of `param`, if one is given.
        """
        if expression is None or isinstance(expression, str):
            return expression
        if param and isinstance(expression, Phi) and expression.name:
            self._rename_phi(expression, param)
        name = self._materialize_lazy(expression, insertion_point, param)
        if self._incomplete_phis:
            # The list grows during the loop. Its order keeps arguments aligned with outputs.
            for phi in self._incomplete_phis:
                join = phi.join
                for edge_index, incoming_value in enumerate(phi.inputs):
                    join.arguments[edge_index].append(
                        self._materialize_operand(incoming_value, join.insertion_points[edge_index])
                    )
            self._incomplete_phis.clear()
        return name

    def _materialize_operand(
        self, expression: Expression, insertion_point: InsertionPoint
    ) -> Value:
        return (
            expression
            if expression is None or isinstance(expression, str)
            else self._materialize_lazy(expression, insertion_point, None)
        )

    def _materialize_lazy(
        self, expression: LazyExpression, insertion_point: InsertionPoint, param: Param | None
    ) -> str:
        if isinstance(expression, BranchCondition):
            name = self._find_condition_name(expression)
        elif isinstance(expression, Phi):
            name = expression.name or (
                self._emit_phi(expression, param) if _should_emit_phi(expression) else None
            )
        else:
            assert isinstance(expression, Operation)
            return self._emit_operation(expression, insertion_point, param)
        if name is not None:
            return name
        # The negation is materialized, so one `xor` of it serves all uses.
        if expression not in self._negations:
            self._negations[expression] = Not(
                self._expressions.get_sequence_number(expression.negation), expression.negation
            )
        return self._emit_operation(self._negations[expression], insertion_point, param)

    def _find_condition_name(self, condition: BranchCondition) -> str | None:
        """Return a name for `condition` that needs no new instruction, or None.

        This inverts the underlying compare if nothing uses its original value.
        """
        name = condition.name
        if name is not None:
            condition.is_used = True
            return name
        if condition.value in NEGATED_CONSTANT:
            return NEGATED_CONSTANT[condition.value]
        conditions = self._branch_conditions[condition.value]
        is_invertible = condition.is_negated and not any(other.is_used for other in conditions)
        if is_invertible and self.compares.invert(condition.value):
            self._inverted.add(condition.value)
            for other in conditions:
                _swap_names(other)
        return condition.name

    def _emit_phi(self, phi: Phi, param: Param | None) -> str:
        if not phi.inputs:
            assert isinstance(phi.negation, Phi)
            phi.inputs = tuple(
                [self._expressions.build_not(expression) for expression in phi.negation.inputs]
            )
        if param is None or param.is_synthetic:
            self._expressions.check_mergeable_type(phi.type, phi.inputs)
        if param is None:
            name_prefix, base_name = (
                ("flow", phi.name_hint) if phi.name_hint[0] == "%" else (phi.name_hint, "")
            )
            param = Param(
                self._function.create_unique_name(name_prefix, base_name), phi.type, added=True
            )
        phi.name, phi.output_index = param.name, len(phi.join.outputs)
        phi.join.outputs.append(_drop_invalid_flags(param, phi))
        self._incomplete_phis.append(phi)
        return param.name

    def _rename_phi(self, phi: Phi, param: Param) -> None:
        """Give `phi` the name of `param`, if `phi` is synthetic and `param` is not."""
        synthetic = phi.join.outputs[phi.output_index]
        if synthetic.is_synthetic and not param.is_synthetic:
            self.renamed[synthetic.name] = phi.name = param.name
            phi.join.outputs[phi.output_index] = _drop_invalid_flags(param, phi)

    def _emit_operation(
        self, root: Operation, insertion_point: InsertionPoint, param: Param | None
    ) -> str:
        """Emit `root` after its operands, except those already available at `insertion_point`."""
        stack = [] if _is_available(root, insertion_point) else [root]
        while stack:
            operation = stack[-1]
            for operand in operation.operands:
                if isinstance(operand, Operation) and not _is_available(operand, insertion_point):
                    stack.append(operand)
                    break
            else:
                text = self._format_operation(stack.pop(), insertion_point)
                if param and operation is root:
                    operation.name = param.name
                else:
                    operation.name = self._function.create_unique_name(operation.name_prefix)
                operation.materialized_at = insertion_point
                insertion_point.code.synthetic_instructions.append(f"{operation.name} = {text}")
        assert root.name
        return root.name

    def _format_operation(self, operation: Operation, insertion_point: InsertionPoint) -> str:
        module = self._function.module
        names = [
            self._materialize_operand(operand, insertion_point) or module.undef_value
            for operand in operation.operands
        ]
        first = names[0]
        match operation:
            case Compare():
                return f"icmp {operation.predicate} {operation.type} {first}, {operation.constant}"
            case Select():
                type_, profile = operation.type, self._format_branch_weights(operation.operands[0])
                return f"select i1 {first}, {type_} {names[1]}, {type_} {names[2]}{profile}"
            case Offset():
                return f"sub {operation.type} {first}, {operation.constant}"
            case Not():
                return f"xor i1 {first}, true"
            case And():
                return f"and i1 {first}, {names[1]}"
            case Or():
                return f"or i1 {first}, {names[1]}"
        raise AssertionError(operation)

    def _format_branch_weights(self, condition: Expression) -> str:
        """Return the `!prof` attachment for a select that replaces the branch on `condition`."""
        origin = condition.origin if isinstance(condition, LazyExpression) else None
        if not (origin and origin.weights):
            return ""
        node = origin.terminator.metadata["prof"]
        return (
            f", !prof {self._function.module.metadata.replace_branch_weights(node, origin.weights)}"
        )


def _swap_names(condition: BranchCondition) -> None:
    """Transfer the name of an inverted compare from `condition` to its negation."""
    assert condition.negation
    condition.name, condition.negation.name = None, condition.value


def _drop_invalid_flags(param: Param, phi: Phi) -> Param:
    """Return `param`, without its fast-math flags if `phi` also merges other parameters' values."""
    is_exclusive = phi.name_hint == param.name and not phi.is_coalesced
    return param if is_exclusive or not param.flags else Param(param.name, param.type)


def _is_available(operation: Operation, insertion_point: InsertionPoint) -> bool:
    """Return whether an emitted instance of `operation` dominates `insertion_point`."""
    return operation.materialized_at is not None and operation.materialized_at.dominates(
        insertion_point
    )


def _should_emit_phi(phi: Phi) -> bool:
    """Return whether to emit `phi` as a phi, rather than as an `xor` of its negation.

    The `xor` is cheaper if the phi would need instructions on its incoming edges.
    """
    negation = phi.negation
    if negation is None or negation.name is None:
        return True
    incoming_values = phi.inputs or (negation.inputs if isinstance(negation, Phi) else ())
    return not any(isinstance(incoming_value, LazyExpression) for incoming_value in incoming_values)
