"""A position in both functions, and a term for each of their live variables.

Most variables need no entry in a state. The first time that an instruction of the output matches
one of the input, their results become *partners*, and both hold one *shared symbol* unless a state
says otherwise. So a state lists little more than the live phis, however many values are live.
"""

from __future__ import annotations

from typing import Final, final

from .intervals import Intervals, add_offset, complement_set, intersect_sets
from .liveness import is_live
from .operators import NOT
from .program import Node, Statement, Transition, Variable
from .result import ProofError
from .terms import Term, TermTable, find_implied_conditions, get_range_test, is_undefined, negate

Bindings = dict[Variable, Term]

_MAX_FACTS: Final = 32
_NO_FACTS: Final[dict[Term, Term]] = {}


@final
class SharedSymbols:
    """The shared symbols of one pair of functions."""

    def __init__(self) -> None:
        self.input_variables: dict[Term, Variable] = {}
        """The input's variable that holds each symbol by default."""

    def get_default(self, variable: Variable, is_input: bool) -> Term | None:
        """Return the term that `variable` holds by default, or None if it has no partner."""
        partner = variable.partner
        if variable.default is None and partner is not None:
            input_, output = (variable, partner) if is_input else (partner, variable)
            symbol = input_.default = Term()
            output.default = negate(symbol) if output.is_negated else symbol
            self.input_variables[symbol] = input_
        return variable.default


@final
class Frame:
    """The position and the bindings of one function."""

    __slots__ = ("bindings", "index", "is_input", "node", "symbols")

    def __init__(
        self, node: Node, index: int, bindings: Bindings, symbols: SharedSymbols, is_input: bool
    ) -> None:
        self.node = node
        self.index = index
        """The index of the next statement. The node's phis have been assigned."""
        self.bindings = bindings
        self.symbols = symbols
        self.is_input = is_input

    def copy(self) -> Frame:
        return Frame(self.node, self.index, self.bindings.copy(), self.symbols, self.is_input)

    def get_statement(self) -> Statement | None:
        """Return the next statement, or None at the terminator."""
        statements = self.node.statements
        return statements[self.index] if self.index < len(statements) else None

    def find_term(self, variable: Variable) -> Term | None:
        """Return the term of `variable`. A dead variable has none, or an arbitrary one."""
        term = self.bindings.get(variable)
        return self.symbols.get_default(variable, self.is_input) if term is None else term

    def read(self, variable: Variable) -> Term:
        """Return the term of the live `variable`."""
        term = self.find_term(variable)
        if term is None:
            raise ProofError(f"{variable.name} is read where its definition does not dominate")
        return term

    def read_operands(self, statement: Statement) -> list[Term]:
        """Return the terms of all operands of `statement`, including its constants."""
        terms: list[Term] = []
        index = 0
        for constant in statement.pattern.get_semantics().constants:
            if constant is None:
                terms.append(self.read(statement.operands[index]))
                index += 1
            else:
                terms.append(constant)
        return terms

    def execute(self, statement: Statement, result: Term) -> None:
        """Move past `statement`, whose operator gives `result`."""
        if statement.result is not None:
            is_negated = statement.pattern.get_semantics().is_negated
            self.bindings[statement.result] = negate(result) if is_negated else result
        self.index += 1

    def take_transition(
        self, transition: Transition, terms: TermTable, expands_aggregates: bool
    ) -> None:
        """Move to the target of `transition`, and assign its phis in parallel."""
        target = transition.target
        # Only a back edge can pass one phi of its target to another.
        source = self.copy() if target.is_loop_header and len(target.phis) > 1 else self
        for phi, argument in zip(target.phis, transition.arguments):
            term = argument.default if argument.is_constant else None
            if term is None:
                term = source.read(argument)
            if phi.flags:
                term = terms.add_fast_math_flags(term, phi.flags.split())
            elif expands_aggregates:
                term = terms.expand_aggregate(term, phi.type)
            self.bindings[phi.variable] = term
        self.node, self.index = target, 0

    def remove_dead_bindings(self) -> None:
        live: Bindings = {}
        for variable, term in self.bindings.items():
            if is_live(variable, self.node, self.index):
                live[variable] = term
        self.bindings = live

    def substitute(self, replacements: dict[Term, Term], terms: TermTable) -> None:
        """Make `replacements` in every binding."""
        bindings = self.bindings
        for variable, term in bindings.items():
            if term.depth or term in replacements:
                bindings[variable] = terms.substitute(term, replacements)


@final
class State:
    """The two frames at one point of the simulation, and how the path to it went."""

    __slots__ = (
        "facts",
        "has_entered_join",
        "has_input_moved",
        "has_output_moved",
        "history",
        "idle_count",
        "input",
        "is_input_aligned",
        "max_binding_count",
        "output",
        "unmerged_join_count",
    )

    def __init__(self, input_: Frame, output: Frame, history: tuple[object, ...]) -> None:
        self.input = input_
        self.output = output
        self.history = history
        """The last input transitions and case splits since a match, if they are recorded."""
        self.facts = _NO_FACTS
        """The expressions that were assumed since the last cut point, each with the term that
        replaced it. One function may compute them later than the other. Copies share the dict."""
        self.has_input_moved = False
        """Whether the input has taken a transition since the last cut point."""
        self.has_output_moved = False
        self.has_entered_join = False
        """Whether the input has entered a node with several predecessors since then."""
        self.is_input_aligned = False
        """Whether the input has been advanced for the join that the output is about to enter."""
        self.unmerged_join_count = 0
        """The number of joins that the output has entered since the last cut point."""
        self.idle_count = 0
        """The number of input transitions since the output last advanced."""
        self.max_binding_count = 0
        """Above this number of bindings, a fork first removes the dead ones."""

    def is_at_equal_statements(self) -> bool:
        """Return whether the next statements of both functions differ at most in their operands."""
        old, new = self.input.get_statement(), self.output.get_statement()
        return old is not None and new is not None and old.pattern.number == new.pattern.number

    def count_bindings(self) -> int:
        return len(self.input.bindings) + len(self.output.bindings)

    def remove_dead_bindings(self) -> None:
        if self.has_input_moved or self.input.index > 0:
            self.input.remove_dead_bindings()
        self.output.remove_dead_bindings()
        self.max_binding_count = self.count_bindings() + self.count_bindings() // 2 + 8

    def copy(self) -> State:
        state = State(self.input.copy(), self.output.copy(), self.history)
        state.has_input_moved, state.has_output_moved = self.has_input_moved, self.has_output_moved
        state.has_entered_join, state.facts = self.has_entered_join, self.facts
        state.is_input_aligned = self.is_input_aligned
        state.unmerged_join_count = self.unmerged_join_count
        state.idle_count, state.max_binding_count = self.idle_count, self.max_binding_count
        return state

    def bind_matched_results(
        self, input_: Variable, output: Variable, is_negated: bool, terms: TermTable
    ) -> None:
        """Give `input_` a new symbol, and `output` the same or, with `is_negated`, its negation."""
        if input_.partner is None and output.partner is None:
            input_.partner, output.partner, output.is_negated = output, input_, is_negated
        if input_.partner is output and output.is_negated == is_negated:
            shared_symbol = input_.default
            if shared_symbol is not None:
                # Other variables may hold the value from an earlier iteration.
                self._substitute({shared_symbol: Term()}, terms)
            self.input.bindings.pop(input_, None)
            self.output.bindings.pop(output, None)
        else:
            symbol = self.input.bindings[input_] = Term()
            self.output.bindings[output] = negate(symbol) if is_negated else symbol

    def assume(self, term: Term, values: Intervals, bits: int, terms: TermTable) -> bool:
        """Record that `term` is a `bits`-bit integer in `values`, and so is not undef or poison.

        Return False if that contradicts what is known, so that the path does not exist.
        """
        replacements: dict[Term, Term] = {}
        if not self._deduce(term, values, bits, replacements, terms):
            return False
        if term.depth or term.is_constant:
            facts = [*self.facts.items(), *replacements.items()]
            self.facts = dict(facts[-_MAX_FACTS:])
        self._substitute(replacements, terms)
        return True

    def apply_facts(self, term: Term) -> Term:
        """Return the simpler term that the expression `term` is known to equal, or else `term`."""
        return self.facts.get(term, term) if self.facts else term

    def _deduce(
        self,
        term: Term,
        values: Intervals,
        bits: int,
        replacements: dict[Term, Term],
        terms: TermTable,
    ) -> bool:
        """Add to `replacements` all that follows from `assume`, and return its result."""
        if term.operator.kind == NOT:
            term, values = term.operands[0], add_offset(values, 1, 1)
        is_deduced = replacements.get(term, term).is_constant  # Operands may be shared.
        if not self._restrict(term, values, bits, replacements, terms):
            return False
        if is_deduced or term.depth == 0 or values[0][0] != values[0][1]:
            return True
        for operand, is_true in find_implied_conditions(term, values[0][0] == 1):
            if not self._deduce(operand, [(int(is_true), int(is_true))], 1, replacements, terms):
                return False
        test = get_range_test(term.operator, term.operands)
        if test is not None:
            others = complement_set(test.values, test.bits)
            # A compare that holds for all values, or for none, is defined even for an undef key.
            if test.values and others:
                key_values = test.values if values[0][0] else others
                if not self._restrict(test.key, key_values, test.bits, replacements, terms):
                    return False
                for offset in reversed(test.offsets):  # It is not poison, so it did not overflow.
                    operands = [terms.substitute(each, replacements) for each in offset.operands]
                    operator = terms.remove_wrap_flags(offset.operator)
                    replacements[offset] = terms.apply(operator, operands)
        return True

    def _restrict(
        self,
        term: Term,
        values: Intervals,
        bits: int,
        replacements: dict[Term, Term],
        terms: TermTable,
    ) -> bool:
        """Add to `replacements` a term for `term` in `values`. Return False if there is none."""
        known_values = replacements.get(term, term).values
        if known_values is not None:
            values = intersect_sets(known_values, values)
        if not values or is_undefined(term):
            return False
        if term.is_constant and term.values is not None:
            return True
        replacements[term] = terms.get_integer_term(values, bits)
        input_ = self.input.symbols.input_variables.get(term)
        if input_ is not None:
            output = input_.partner
            assert output is not None
            self.input.bindings.setdefault(input_, term)
            self.output.bindings.setdefault(output, negate(term) if output.is_negated else term)
        return True

    def _substitute(self, replacements: dict[Term, Term], terms: TermTable) -> None:
        self.input.substitute(replacements, terms)
        self.output.substitute(replacements, terms)
        if self.facts:
            facts: dict[Term, Term] = {}
            for key, value in self.facts.items():
                if key.depth:
                    operands = [terms.substitute(each, replacements) for each in key.operands]
                    key = terms.apply(key.operator, operands)
                if key.depth or (key.is_constant and key.values is None and not is_undefined(key)):
                    facts[key] = terms.substitute(value, replacements)
            self.facts = facts
