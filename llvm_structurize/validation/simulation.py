"""Find a simulation relation between two functions, by abstract interpretation of their product.

The output drives. Each of its statements either matches the input's next one, or is pure and
becomes a term. Where the output has a side effect, or tests a value that is not known, the input
runs ahead through pure statements, and the path forks at each of its branches. So every side
effect is matched in order, and the output branches only on what is known to be defined. A path
ends where both functions return, or where the input has undefined behavior.

Paths are merged at *cut points*: pairs of positions at which the output has entered a join, or at
which the input forks after it has entered one. A path passes the joins whose branches it decides,
such as Flow blocks, without a merge, since a merge costs far more than their phis. Cut points are
visited in sweeps, in the output's reverse post-order, until no state changes. The time is near
linear, but quadratic if many of the input's blocks are pending through many of the output's.
"""

from __future__ import annotations

from typing import Final, NamedTuple, final

from .case_splits import CaseSplit, find_case_split
from .cut_points import CutPoints
from .intervals import is_subset
from .matching import Matcher, MetadataBijection, have_same_operator
from .operators import AND, COMPARE, OR, SELECT, XOR
from .program import Node, Program, Statement, Transition, Variable
from .result import ProofError
from .state import Frame, SharedSymbols, State
from .terms import (
    Term,
    TermTable,
    find_subterms,
    get_integer,
    get_range_test,
    is_undefined,
    negate,
    remove_freeze,
    remove_negation,
)

_INPUT_MAY_NOT_TERMINATE: Final = "the input may loop where the output does not"
_OUTPUT_MAY_NOT_TERMINATE: Final = "the output may loop where the input does not"
_CONDITIONAL_KINDS: Final = (AND, OR, XOR, SELECT, COMPARE)
_MAX_LAZY_DEPTH: Final = 40
"""Even a lazy input forks before the output computes a deeper term."""
_MAX_TEST_SIZE: Final = 16
"""The most statements that an eager input executes to reach a jump, or a test of a known key."""
_MIN_UNMERGED_JOINS: Final = 16
_CHECKPOINT_INTERVAL: Final = 11
"""A path that has passed more than `_MIN_UNMERGED_JOINS` joins is merged at the next node whose
rank is a multiple of this. So many paths through one long chain of joins share their steps."""


class Precision(NamedTuple):
    """How much a simulation remembers. More can prove more, and takes longer."""

    keeps_definitions: bool = False
    """Whether matched pure statements keep their expressions, and aggregates their members."""
    arithmetic_depth: int = 0
    """The depth up to which that holds for arithmetic, as opposed to logic and addresses."""
    keeps_sums: bool = True
    """Whether it holds for `add` and `sub`. A test of a sum restricts only the sum's operand, and a
    meet can then lose the sum's own intervals."""
    is_input_lazy: bool = False
    """Whether the input forks only when the output needs it to. Otherwise it forks early, which
    keeps terms small, but can pass a test that the output computes only after a cut point."""
    is_input_eager: bool = False
    """Whether, before the output enters a join, the input passes the statements that the output has
    computed and every small pure node that ends in a jump. That keeps up with many converted ifs,
    but can also pass code that the output has yet to execute."""
    history_length: int = 0
    """Paths are merged only if they agree in so many of their last decisions since a match."""
    merges_matches: bool = False
    """See `CutPoints`."""
    separates_integers: bool = False
    """See `CutPoints`."""


@final
class Simulation:
    """One attempt to prove that `output` refines `input_`, in at most `step_limit` steps."""

    def __init__(
        self,
        input_: Program,
        output: Program,
        terms: TermTable,
        symbols: SharedSymbols,
        bijection: MetadataBijection,
        precision: Precision,
        step_limit: int,
    ) -> None:
        self._input = input_
        self._output = output
        self._terms = terms
        self._matcher = Matcher(
            terms,
            bijection,
            precision.keeps_definitions,
            precision.arithmetic_depth,
            precision.keeps_sums,
        )
        self._keeps_definitions = precision.keeps_definitions
        self._is_input_lazy = precision.is_input_lazy
        self._is_input_eager = precision.is_input_eager
        self._history_length = precision.history_length
        self._step_limit = step_limit
        self.step_count = 0
        self.state = State(
            Frame(input_.entry, 0, {}, symbols, True),
            Frame(output.entry, 0, {}, symbols, False),
            (),
        )
        """The state that is being advanced. After a `ProofError`, it is where the proof failed."""
        self._paths: list[State] = []
        self._output_terms: set[Term] | None = None
        """The expressions that the output has computed on the current path, once it is needed."""
        self._cut_points = CutPoints(terms, precision.separates_integers, precision.merges_matches)

    def run(self) -> None:
        """Raise `ProofError` unless the proof succeeds."""
        for old, new in zip(self._input.arguments, self._output.arguments):
            self.state.bind_matched_results(old, new, False, self._terms)
        state: State | None = self.state
        while state is not None:
            self._run_paths(state)
            state = self._cut_points.pop_state()
        for of_input, reason in (
            (True, _OUTPUT_MAY_NOT_TERMINATE),
            (False, _INPUT_MAY_NOT_TERMINATE),
        ):
            state = self._cut_points.find_stutter_cycle(of_input)
            if state is not None:
                self.state = state
                raise ProofError(reason)

    def _run_paths(self, first: State) -> None:
        """Advance `first`, and every path that forks from it, to a cut point or its end.

        Each method that takes a step returns whether its state is to be advanced further.
        """
        self._paths.append(first)
        while self._paths:
            state = self.state = self._paths.pop()
            is_running, self._output_terms = True, None
            while is_running:
                self.step_count += 1
                if self.step_count > self._step_limit:
                    raise ProofError(f"the limit of {self._step_limit} steps was reached")
                statement = state.output.get_statement()
                if statement is None:
                    is_running = self._step_terminator(state)
                else:
                    is_running = self._step_statement(state, statement)

    # The output

    def _step_statement(self, state: State, statement: Statement) -> bool:
        pending = state.input.get_statement()
        if pending is None:
            if self._is_input_undefined(state.input):
                return False
            transition = _find_transition(state.input)
            if transition is not None and state.idle_count <= len(self._input.nodes):
                self._move_input(state, transition)
                return True
        elif self._matcher.match(state, pending, statement):
            state.history, state.idle_count = (), 0
            return True
        semantics = statement.pattern.get_semantics()
        if semantics.operator is not semantics.pure_operator:
            return self._step_unmatched_effect(state, statement, pending)
        operands = state.output.read_operands(statement)
        result = self._terms.fold(semantics.operator, operands)
        if result is None:
            result = state.apply_facts(self._terms.apply(semantics.operator, operands))
            if pending is not None:
                if self._execute_if_computed(state, pending, True):
                    return True
            elif _is_fork_due(state.input, operands, result, self._is_input_lazy):
                return self._advance_input(state, "")
            if self._output_terms is not None:
                self._output_terms.add(result)
        state.output.execute(statement, result)
        state.idle_count = 0
        return True

    def _step_unmatched_effect(
        self, state: State, statement: Statement, pending: Statement | None
    ) -> bool:
        if statement.pattern.template.opcode == "freeze":
            operand = state.output.read_operands(statement)[0]
            state.output.execute(statement, self._terms.freeze(operand))
            return True
        if pending is not None and have_same_operator(pending, statement):
            operands = state.output.read_operands(statement) + state.input.read_operands(pending)
            split = find_case_split([operand for operand in operands if operand.depth])
            if split is not None:
                return self._split_cases(state, split)
            return self._advance_input(state, "an operand may differ from that of")
        return self._advance_input(state, "the input's next side effect is")

    def _step_terminator(self, state: State) -> bool:
        node = state.output.node
        transition = _find_transition(state.output)
        if transition is None:
            if node.key is None:
                return self._advance_input(
                    state, "the output is unreachable, but the input reaches"
                )
            key = state.output.read(node.key)
            if key.values is None and self._refine_key(state, node.key):
                return True
            if key.values is not None:
                parts = [transition.values for transition in node.transitions]
                return self._split_cases(state, CaseSplit(key, parts, node.bits))
            split = find_case_split([key]) if key.depth else None
            if split is not None:
                return self._split_cases(state, split)
            return self._advance_input(state, "the input does not test this condition before")
        if transition.target is self._output.exit:
            return self._step_return(state, transition)
        is_join = len(transition.target.predecessors) > 1
        if is_join:
            if not state.is_input_aligned:
                return self._align_input(state, transition.target)
            split = _find_argument_split(state.output, transition)
            if split is not None:
                return self._split_cases(state, split)
        state.output.take_transition(transition, self._terms, self._keeps_definitions)
        state.has_output_moved, state.idle_count = True, 0
        self.step_count += len(transition.arguments)
        if is_join:
            self._skip_empty_input_nodes(state)
            state.unmerged_join_count += 1
            state.is_input_aligned = False
        if state.unmerged_join_count == 0 or self._skip_decided_node(state):
            return True
        self._merge_at_cut_point(state)
        return False

    def _refine_key(self, state: State, key: Variable) -> bool:
        """Give the output's `key` a term with known values, if the facts or its definition yield
        one. Return whether they do."""
        frame, terms = state.output, self._terms
        candidates, definition = [frame.read(key)], frame.node.key_definition
        if definition is not None:
            semantics = definition.pattern.get_semantics()
            compare = terms.apply(semantics.operator, frame.read_operands(definition))
            candidates.append(negate(compare) if semantics.is_negated else compare)
        for candidate in candidates:
            term = terms.substitute(candidate, state.facts.copy()) if state.facts else candidate
            if term.values is not None:
                frame.bindings[key] = term
                return True
        return False

    def _skip_decided_node(self, state: State) -> bool:
        """Execute the statements of the node that the output has entered, if they all fold and
        decide its terminator. Return whether they did, in which case it needs no cut point."""
        frame = state.output
        node = frame.node
        if node.is_loop_header or state.is_at_equal_statements():
            return False
        if (
            state.unmerged_join_count > _MIN_UNMERGED_JOINS
            and node.rank % _CHECKPOINT_INTERVAL == 0
        ):
            return False
        for statement in node.statements:
            operator = statement.pattern.get_semantics().operator
            result = self._terms.fold(operator, frame.read_operands(statement))
            if result is None:
                frame.index = 0  # The results so far are dead there.
                return False
            frame.execute(statement, result)
        self.step_count += frame.index
        if _find_transition(frame) is None:
            frame.index = 0
            return False
        return True

    def _step_return(self, state: State, transition: Transition) -> bool:
        exit_node = self._input.exit
        if state.input.node is not exit_node:
            return self._advance_input(state, "the output returns, but the input reaches")
        for phi, argument in zip(exit_node.phis, transition.arguments):
            old, new = state.input.read(phi.variable), state.output.read(argument)
            if not self._terms.refines(new, old):
                split = find_case_split([term for term in (new, old) if term.depth])
                if split is None:
                    raise ProofError("the result may differ")
                return self._split_cases(state, split)
        return False

    # The input

    def _advance_input(self, state: State, reason: str) -> bool:
        """Take one step of the input alone. If it is at a side effect, fail for `reason`."""
        frame = state.input
        node, statement = frame.node, frame.get_statement()
        if statement is not None:
            operator = statement.pattern.get_semantics().pure_operator
            if operator is not None:
                result = self._terms.apply(operator, frame.read_operands(statement))
                result = state.apply_facts(result)
            elif statement.pattern.template.opcode == "freeze":
                result = self._freeze_input(state, frame.read_operands(statement)[0])
            else:
                raise ProofError(f"{reason} '{statement.format()}'")
            frame.execute(statement, result)
            return True
        if node is self._input.exit:
            raise ProofError(f"{reason} its return")
        transition = _find_transition(frame)
        if transition is None:
            return self._fork_input(state)
        if state.idle_count > len(self._input.nodes) + len(self._input.nodes):
            raise ProofError(_INPUT_MAY_NOT_TERMINATE)
        self._move_input(state, transition)
        return True

    def _freeze_input(self, state: State, operand: Term) -> Term:
        """Return a result for the input's `freeze` of `operand`. Since that may choose any value,
        it chooses the one that the output has, if there is one."""
        for term in self._find_output_terms(state, operand.depth + 1):
            if term is not operand and remove_freeze(term) is operand:
                return term
        return self._terms.freeze(operand)

    def _find_output_terms(self, state: State, min_depth: int) -> list[Term]:
        terms = find_subterms(list(state.output.bindings.values()), min_depth)
        self.step_count += len(state.output.bindings) + len(terms)
        return terms

    def _fork_input(self, state: State) -> bool:
        """Follow each transition of the input's terminator, unless it has undefined behavior."""
        node = state.input.node
        if node.key is None or self._is_input_undefined(state.input):
            return False
        key = state.input.read(node.key)
        if state.has_entered_join:
            self._merge_at_cut_point(state)
            return False
        transitions = node.transitions
        for transition, path in zip(transitions, self._copy_state(state, len(transitions))):
            if path.assume(key, transition.values, node.bits, self._terms):
                self._move_input(path, transition)
                self._paths.append(path)
        return False

    def _is_input_undefined(self, frame: Frame) -> bool:
        """Return whether the input's terminator has undefined behavior."""
        node = frame.node
        if node.key is None:
            return not node.transitions and node is not self._input.exit
        return is_undefined(frame.read(node.key))

    def _execute_if_computed(self, state: State, statement: Statement, uses_facts: bool) -> bool:
        """Execute the input's `statement` if it folds, if the output has already computed it, or,
        with `uses_facts`, if a fact gives its result."""
        operator = statement.pattern.get_semantics().pure_operator
        if operator is None:
            return False
        operands = state.input.read_operands(statement)
        result = self._terms.fold(operator, operands)
        if result is None:
            term = self._terms.apply(operator, operands)
            result = state.apply_facts(term) if uses_facts else term
            if self._output_terms is None:
                self._output_terms = set(self._find_output_terms(state, 1))
            if result is term and term not in self._output_terms:
                return False
        state.input.execute(statement, result)
        return True

    def _align_input(self, state: State, join: Node) -> bool:
        """Let the input leave the nodes whose work the output has done, before that enters `join`.

        Paths that continue in the same block of the input then share a cut point.
        """
        frame = state.input
        statement = frame.get_statement()
        is_new_iteration = state.has_input_moved and frame.node.is_loop_header and frame.index == 0
        is_eager = self._is_input_eager and not is_new_iteration
        is_back_edge = join.rank <= state.output.node.rank
        if statement is not None:
            if is_eager and _is_pure_jump(frame):
                return self._advance_input(state, "")
            if self._keeps_definitions and not (is_new_iteration or _begins_with(join, statement)):
                if self._is_range_test(frame):
                    return self._advance_input(state, "")
                if is_eager and self._execute_if_computed(state, statement, False):
                    return True
        elif self._is_input_undefined(frame):
            return False
        elif _find_transition(frame) is not None or (frame.index > 0 and not self._is_input_lazy):
            may_continue = is_eager or (self._keeps_definitions and frame.index > 0)
            state.is_input_aligned = not may_continue
            return self._advance_input(state, "")
        elif is_back_edge and self._keeps_definitions and not state.has_input_moved:
            # The output may have dropped this branch, and must not loop alone.
            state.is_input_aligned = True
            return frame.node.key is None or self._fork_input(state)
        state.is_input_aligned = True
        return True

    def _is_range_test(self, frame: Frame) -> bool:
        """Return whether the rest of the input's node is pure, and tests a key of known values.

        That is what remains of a tree of compares where the output has a switch.
        """
        key, statements = frame.node.key, frame.node.statements[frame.index :]
        max_size = _MAX_TEST_SIZE if self._is_input_eager else 2
        if key is None or len(statements) > max_size or statements[-1].result is not key:
            return False
        trial = frame.copy()
        for statement in statements:
            semantics = statement.pattern.get_semantics()
            operator = semantics.operator
            if operator is not semantics.pure_operator:
                return False
            trial.execute(statement, self._terms.apply(operator, trial.read_operands(statement)))
        condition = remove_negation(trial.read(key))
        test = get_range_test(condition.operator, condition.operands)
        has_known_key = test is not None and not test.has_flags and test.key.values is not None
        return condition.is_constant or has_known_key

    def _skip_empty_input_nodes(self, state: State) -> None:
        node = state.input.node
        while _is_empty_jump(node) and not node.is_loop_header:
            self._move_input(state, node.transitions[0])
            node = state.input.node

    def _move_input(self, state: State, transition: Transition) -> None:
        state.input.take_transition(transition, self._terms, self._keeps_definitions)
        state.has_input_moved = True
        state.idle_count += 1
        self.step_count += 1 + len(transition.arguments)
        if len(transition.target.predecessors) > 1:
            state.has_entered_join = True
        self._record_decision(state, transition)

    # Forks and merges

    def _split_cases(self, state: State, split: CaseSplit) -> bool:
        for values, path in zip(split.parts, self._copy_state(state, len(split.parts))):
            if path.assume(split.key, values, split.bits, self._terms):
                self._record_decision(path, values[0])
                self._paths.append(path)
        return False

    def _copy_state(self, state: State, count: int) -> list[State]:
        """Return `count` equal states, one of which is `state`."""
        if state.count_bindings() > state.max_binding_count:
            state.remove_dead_bindings()
        states = [state]
        for _ in range(count - 1):
            self.step_count += 1 + state.count_bindings()
            if self.step_count > self._step_limit:
                raise ProofError(f"the limit of {self._step_limit} steps was reached")
            states.append(state.copy())
        return states

    def _record_decision(self, state: State, decision: object) -> None:
        if self._history_length:
            state.history = (*state.history, decision)[-self._history_length :]

    def _merge_at_cut_point(self, state: State) -> None:
        self.step_count += self._cut_points.add_state(state)


def _find_transition(frame: Frame) -> Transition | None:
    """Return the transition that the terminator of `frame` is known to take, if there is one."""
    node = frame.node
    if node.key is None:
        return node.transitions[0] if node.transitions else None
    key = frame.read(node.key)
    values, value = key.values, get_integer(key)
    if values is None:
        return None
    cases = node.cases
    if value is not None:
        if cases is not None:
            return cases.get(value, node.transitions[0])
        return node.transitions[0 if value else -1]
    first = node.transitions[0] if cases is None else cases.get(values[0][0], node.transitions[0])
    return first if is_subset(values, first.values) else None


def _begins_with(node: Node, statement: Statement) -> bool:
    """Return whether the first statement of `node` differs from `statement` at most in operands."""
    return bool(node.statements) and node.statements[0].pattern.number == statement.pattern.number


def _is_pure_jump(frame: Frame) -> bool:
    """Return whether the rest of the node of `frame` is a few pure statements and a jump."""
    statements = frame.node.statements
    if frame.node.key is not None or len(statements) - frame.index > _MAX_TEST_SIZE:
        return False
    semantics = [statement.pattern.get_semantics() for statement in statements[frame.index :]]
    return all(each.operator is each.pure_operator for each in semantics)


def _is_empty_jump(node: Node) -> bool:
    return not node.statements and node.key is None and bool(node.transitions)


def _is_fork_due(frame: Frame, operands: list[Term], result: Term, is_lazy: bool) -> bool:
    """Return whether the input should fork at its terminator, before the output executes a pure
    statement on `operands` that gives `result`. Either choice is sound."""
    key = frame.node.key
    if key is None or _find_transition(frame) is not None:
        return False
    if is_lazy:
        return result.depth > _MAX_LAZY_DEPTH
    return frame.index > 0 or remove_negation(frame.read(key)) is remove_negation(operands[0])


def _find_argument_split(frame: Frame, transition: Transition) -> CaseSplit | None:
    """Return a split that folds a flag or a select among the arguments of `transition`.

    A meet keeps the correlation of constants, but not that of different expressions.
    """
    for argument in transition.arguments:
        term = None if argument.is_constant else frame.bindings.get(argument)
        if (
            term is not None
            and term.depth
            and remove_negation(term).operator.kind in _CONDITIONAL_KINDS
        ):
            split = find_case_split([term])
            if split is not None:
                return split
    return None
