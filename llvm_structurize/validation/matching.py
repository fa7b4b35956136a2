"""Execute one statement of each function together, if the output's refines the input's."""

from __future__ import annotations

from typing import Final, final

from .operators import UNINTERPRETED
from .patterns import Pattern
from .program import Statement
from .state import State
from .terms import POISON, Term, TermTable

_MAX_ADDRESS_DEPTH: Final = 16
"""Where definitions are kept, an address or a handle keeps its own up to at least this depth, since
a structurizer may recompute a chain of them."""
_ADDRESS_OPCODES: Final = ("getelementptr", "bitcast", "addrspacecast", "call")


@final
class MetadataBijection:
    """The correspondence of `distinct` metadata nodes, which grows as statements are matched."""

    def __init__(self) -> None:
        self._output_nodes: dict[str, str] = {}
        self._input_nodes: dict[str, str] = {}

    def extend(self, input_: Pattern, output: Pattern) -> bool:
        """Pair the nodes of `input_` and `output`. Return False if one has another partner."""
        for input_node, output_node in zip(input_.distinct_nodes, output.distinct_nodes):
            if self._output_nodes.setdefault(input_node, output_node) != output_node:
                return False
            if self._input_nodes.setdefault(output_node, input_node) != input_node:
                return False
        return True


@final
class Matcher:
    """With `keeps_definitions`, the result of a pure statement is its expression, for arithmetic
    only up to `arithmetic_depth`, and for `add` and `sub` only with `keeps_sums`. Without it, each
    result but a possible guard's is a symbol."""

    def __init__(
        self,
        terms: TermTable,
        bijection: MetadataBijection,
        keeps_definitions: bool,
        arithmetic_depth: int,
        keeps_sums: bool,
    ) -> None:
        self._terms = terms
        self._bijection = bijection
        self._keeps_definitions = keeps_definitions
        self._arithmetic_depth = arithmetic_depth
        self._keeps_sums = keeps_sums

    def match(self, state: State, input_: Statement, output: Statement) -> bool:
        """If `output` refines `input_`, execute both in `state` and return True."""
        is_negated = False
        if not _are_identical(state, input_, output):
            if not self._refines(state, input_, output):
                return False
            input_semantics = input_.pattern.get_semantics()
            is_negated = input_semantics.is_negated != output.pattern.get_semantics().is_negated
        pattern = input_.pattern
        if pattern.distinct_nodes and not self._bijection.extend(pattern, output.pattern):
            return False
        keeps_definition = self._keeps_definitions or _may_be_guard(state, output)
        definition = self._get_definition(state, output) if keeps_definition else None
        if definition is not None:
            state.input.execute(input_, definition)
            state.output.execute(output, definition)
            return True
        if input_.result is not None and output.result is not None:
            state.bind_matched_results(input_.result, output.result, is_negated, self._terms)
        elif input_.result is not None:
            state.input.bindings[input_.result] = Term()
        elif output.result is not None:
            state.output.bindings[output.result] = Term()
        state.input.index += 1
        state.output.index += 1
        return True

    def _refines(self, state: State, input_: Statement, output: Statement) -> bool:
        if not have_same_operator(input_, output):
            return False
        input_operands = state.input.read_operands(input_)
        if self._terms.fold(input_.pattern.get_semantics().operator, input_operands) is POISON:
            return False  # A match would hide that a branch on the result is undefined.
        pairs = zip(state.output.read_operands(output), input_operands)
        return all(self._terms.refines(new, old) for new, old in pairs)

    def _get_definition(self, state: State, output: Statement) -> Term | None:
        operator = output.pattern.get_semantics().pure_operator
        opcode = output.pattern.template.opcode
        is_sum = opcode in ("add", "sub")
        if operator is None or (is_sum and not self._keeps_sums):
            return None
        term = state.apply_facts(self._terms.apply(operator, state.output.read_operands(output)))
        is_arithmetic = is_sum or (
            operator.kind == UNINTERPRETED and opcode not in _ADDRESS_OPCODES
        )
        max_depth = max(self._arithmetic_depth, 0 if is_arithmetic else _MAX_ADDRESS_DEPTH)
        return term if term.depth <= max_depth else None


def have_same_operator(input_: Statement, output: Statement) -> bool:
    """Return whether `output` refines `input_` if its operands do, up to negation."""
    if input_.pattern.template.opcode != output.pattern.template.opcode:
        return False
    semantics, operator = input_.pattern.get_semantics(), output.pattern.get_semantics().operator
    return operator is semantics.operator or operator is semantics.pure_operator


def _may_be_guard(state: State, output: Statement) -> bool:
    """Return whether `output` compares an integer of known values, for a use other than a branch.

    It may be part of a lowered switch, and equal the input's next statement only by coincidence.
    A symbol for its result would hide that the case is decided.
    """
    if output.pattern.template.opcode != "icmp" or len(output.operands) != 1:
        return False
    key = state.output.bindings.get(output.operands[0])
    return key is not None and key.values is not None and output.result is not state.output.node.key


def _are_identical(state: State, input_: Statement, output: Statement) -> bool:
    """Return whether both have one template and equal operands. This fast path parses nothing."""
    if input_.pattern.number != output.pattern.number:
        return False
    input_bindings, output_bindings = state.input.bindings, state.output.bindings
    for old, new in zip(input_.operands, output.operands):
        if old.partner is new and not new.is_negated:  # noqa: SIM102
            if old not in input_bindings and new not in output_bindings:
                continue
        if state.input.read(old) is not state.output.read(new):
            return False
    return True
