"""Generalize two states at one cut point, by anti-unification of their terms.

    stored     %i = 0   %j = 0   %flag = true    %c = s
    incoming   %i = t   %j = t   %flag = false   %c = s
    result     %i = p   %j = p   %flag = q       %c = s       q is known to be 0 or 1

Each distinct pair of terms becomes one term, so every equality that holds in both states is kept.
The result reuses the stored symbols where it can: it is the stored state itself exactly if the
incoming state is an instance of that.
"""

from __future__ import annotations

from typing import final

from .intervals import is_subset, normalize_ranges
from .operators import AGGREGATE, FAST_MATH, FROZEN, NOT
from .state import Bindings, Frame, State
from .terms import (
    FALSE,
    POISON,
    TRUE,
    Term,
    TermTable,
    get_fast_math_flags,
    implies,
    is_undefined,
    negate,
    remove_flags,
    remove_freeze,
    remove_negation,
)


@final
class Meet:
    """The generalization of `stored` that has `incoming` as an instance. It changes neither."""

    def __init__(self, stored: State, incoming: State, terms: TermTable) -> None:
        self.has_changed = False
        """Whether it differs from `stored`."""
        self.is_lossy = False
        """Whether it gives the input a new symbol that the output does not hold. The output may
        compute that value later, by a select, and the two could then not be related."""
        self._shared_symbols = stored.input.symbols.input_variables
        self._terms = terms
        self._results: dict[tuple[Term, Term], Term] = {}
        self._instances: dict[Term, Term] = {}
        """For each reused symbol of `stored`, its term in `incoming`."""
        self._replaced_symbols: set[Term] = set()
        """The terms of `stored` for which some variable has received a new symbol."""
        self._output_pairs: list[tuple[Term, Term]] = []
        self._has_frozen_output = False
        self._is_in_input = False
        self.output_bindings = self._meet_frames(stored.output, incoming.output)
        self._is_in_input = True
        self.input_bindings = self._meet_frames(stored.input, incoming.input)

    def _meet_frames(self, stored: Frame, incoming: Frame) -> Bindings:
        variables = list(stored.bindings)
        for variable in incoming.bindings:
            if variable not in stored.bindings:
                variables.append(variable)
        bindings: Bindings = {}
        for variable in variables:
            old, new = stored.find_term(variable), incoming.find_term(variable)
            if old is None or new is None:
                continue  # It is dead.
            if stored.is_input:
                result = self._generalize_input(old, new)
            else:
                result = self._generalize(old, new)
                self._add_output_pair(old, new)
            if result is not old:
                self.has_changed = True
            if result is not variable.default:
                bindings[variable] = result
        return bindings

    def _add_output_pair(self, old: Term, new: Term) -> None:
        self._output_pairs.append((old, new))
        if old.operator.kind == FROZEN or new.operator.kind == FROZEN:
            self._has_frozen_output = True
        if old.operator.kind == AGGREGATE and old.operator is new.operator:
            for old_member, new_member in zip(old.operands, new.operands):
                self._add_output_pair(old_member, new_member)

    def _generalize(self, old: Term, new: Term) -> Term:
        """Return a term that has `old` as its instance in one state and `new` in the other."""
        if old is new and (old.is_constant or old in self._shared_symbols):
            return old
        if old.depth == 0 and not old.is_constant:
            instance = self._instances.get(old)
            if instance is new:
                return old
            if instance is None and self._can_reuse(old, new):
                self._instances[old] = new
                if self._is_in_input and old in self._replaced_symbols:
                    self.is_lossy = True
                return old
        if _is_negative(old) or (is_undefined(old) and _is_negative(new)):
            return negate(self._generalize(negate(old), negate(new)))
        result = self._results.get((old, new))
        if result is None:
            if _has_flags(old) or _has_flags(new):
                flags = [self._generalize(a, b) for a, b in _pair_flags(old, new)]
                value = self._generalize(remove_flags(old), remove_flags(new))
                result = self._terms.set_fast_math_flags(value, flags)
            elif old.depth and old.operator is new.operator:
                pairs = zip(old.operands, new.operands)
                result = self._terms.apply(old.operator, [self._generalize(a, b) for a, b in pairs])
            else:
                result = self._create_symbol(old, new)
                self.is_lossy = self._is_in_input
                self._replaced_symbols.add(old)
            self._results[old, new] = result
        return result

    def _can_reuse(self, old: Term, new: Term) -> bool:
        """Return whether the symbol `old` may stand for `new` too."""
        if old in self._shared_symbols or _has_flags(new):
            return False
        if new.may_be_poison and not old.may_be_poison:
            return False
        old_values, new_values = old.values, new.values
        return old_values is None or (new_values is not None and is_subset(new_values, old_values))

    def _create_symbol(self, old: Term, new: Term) -> Term:
        old_values, new_values = old.values, new.values
        if old_values is not None and new_values is not None:
            return self._terms.get_integer_term(normalize_ranges(old_values + new_values), old.bits)
        symbol = Term()
        symbol.may_be_poison = old.may_be_poison or new.may_be_poison
        return symbol

    def _generalize_input(self, old: Term, new: Term) -> Term:
        """Return a term for a variable of the input, which may take any term that refines it.

        Where the variable is undef or poison, or has fast-math flags, the output may hold a more
        defined value. So it takes the term of an output variable that refines it in both states.
        """
        terms = self._terms
        if old.operator.kind == AGGREGATE and old.operator is new.operator:
            pairs = zip(old.operands, new.operands)
            return terms.apply(old.operator, [self._generalize_input(a, b) for a, b in pairs])
        if _has_flags(old) or _has_flags(new):
            return self._generalize_input_flags(old, new)
        if self._has_frozen_output or (old is not new and (is_undefined(old) or is_undefined(new))):
            old, new = self._find_refinement(old, new)
        return self._generalize(old, new)

    def _generalize_input_flags(self, old: Term, new: Term) -> Term:
        """Keep each flag on all paths, or else on just those where the output has it too."""
        value = self._generalize_input(remove_flags(old), remove_flags(new))
        candidates = [
            _pair_flags(old_output, new_output)
            for old_output, new_output in self._output_pairs
            if self._generalize(remove_flags(old_output), remove_flags(new_output)) is value
        ]
        flags: list[Term] = []
        for index, (old_flag, new_flag) in enumerate(_pair_flags(old, new)):
            weaker = [
                (a, b)
                for a, b in [candidate[index] for candidate in candidates]
                if implies(a, old_flag) and implies(b, new_flag) and (a, b) != (FALSE, FALSE)
            ]
            is_always_set = old_flag is TRUE and new_flag is TRUE
            if weaker and not is_always_set and (old_flag, new_flag) not in weaker:
                old_flag, new_flag = weaker[0]
            flags.append(self._generalize(old_flag, new_flag))
        return self._terms.set_fast_math_flags(value, flags)

    def _find_refinement(self, old: Term, new: Term) -> tuple[Term, Term]:
        """Return the pair of terms, refining `old` and `new`, that the output most likely reads."""
        if (old is new and old.is_constant) or self._is_output_pair(old, new):
            return old, new
        terms = self._terms
        for old_output, new_output in self._output_pairs:
            old_output, new_output = remove_flags(old_output), remove_flags(new_output)
            is_related = (remove_freeze(old_output) is old and old is not POISON) or (
                remove_freeze(new_output) is new and new is not POISON
            )
            if is_related and terms.refines(old_output, old) and terms.refines(new_output, new):
                return old_output, new_output
        for term in (old, new):
            is_global = term.is_constant or remove_negation(term) in self._shared_symbols
            if is_global and terms.refines(term, old) and terms.refines(term, new):
                return term, term
        return old, new

    def _is_output_pair(self, old: Term, new: Term) -> bool:
        """Return whether the output has this pair of terms, other than under a `freeze`."""
        if self._has_frozen_output:
            return (old, new) in self._output_pairs or (old is new and old in self._shared_symbols)
        return self._instances.get(old) is new or (old, new) in self._results


def _has_flags(term: Term) -> bool:
    return term.operator.kind == FAST_MATH


def _pair_flags(old: Term, new: Term) -> list[tuple[Term, Term]]:
    """Return the fast-math flags of `old` beside those of `new`. Poison is poison with any."""
    old_flags = get_fast_math_flags(new if old is POISON else old)
    return list(zip(old_flags, get_fast_math_flags(old if new is POISON else new)))


def _is_negative(term: Term) -> bool:
    """Return whether `term` is the one of two opposite conditions that is not canonical."""
    return term is FALSE or term.operator.kind == NOT
