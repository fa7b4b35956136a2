"""Symbolic values: constants, symbols, and pure operators applied to terms.

A term denotes one LLVM value, which may be undef or poison. Where a variable of the input holds a
term, the term's value refines the variable's. Where a variable of the output holds it, the
variable's value refines the term's. Every instruction is monotonic under refinement, so the output
refines the input wherever both hold the same term.

Terms are immutable and hash-consed, so equal terms are the same object. Every fold here is an
equality, which makes it valid for both functions. Arithmetic is never folded, so a loop counter
has only finitely many terms.
"""

from __future__ import annotations

from typing import Final, final

from ..ir.constants import Integer, parse_constant
from ..ir.templates import normalize_layout
from ..ir.types import Type, TypeTable
from .intervals import Intervals, add_offset, intersect_sets, solve_compare
from .operators import (
    ADD,
    AGGREGATE,
    AND,
    COMPARE,
    EXTRACT_VALUE,
    FAST_MATH,
    FROZEN,
    INSERT_VALUE,
    MEMBER,
    NOT,
    OR,
    SELECT,
    SUBTRACT,
    UNINTERPRETED,
    VALUE_FLAGS,
    XOR,
    Operator,
)
from .result import ProofError

MAX_DEPTH: Final = 100
"""Functions recurse on a term's operands, so its depth is limited."""
_MAX_MEMBERS: Final = 1024
"""A larger aggregate is never split into its members."""

_LEAF: Final = Operator(UNINTERPRETED)
_NOT: Final = Operator(NOT)
_FAST_MATH: Final = Operator(FAST_MATH)
_FROZEN: Final = Operator(FROZEN)
_NO_OPERANDS: Final[list[Term]] = []


@final
class Term:
    """A term. With the defaults it is a new symbol, about whose value nothing is known."""

    __slots__ = (
        "bits",
        "depth",
        "is_constant",
        "is_zero",
        "may_be_poison",
        "negation",
        "operands",
        "operator",
        "values",
    )

    def __init__(self) -> None:
        self.operator = _LEAF
        self.operands = _NO_OPERANDS
        self.depth = 0
        """It is 0 for a constant or a symbol."""
        self.is_constant = False
        self.is_zero = False
        """Whether it is the constant `zeroinitializer`."""
        self.may_be_poison = True
        self.values: Intervals | None = None
        """If not None, the term is an integer in this set, and so is neither undef nor poison."""
        self.bits = 0
        """The integer's width, if it has `values`."""
        self.negation: Term | None = None


def _create_constant(may_be_poison: bool) -> Term:
    constant = Term()
    constant.is_constant, constant.may_be_poison = True, may_be_poison
    return constant


def _create_integer(values: Intervals, bits: int) -> Term:
    term = Term()
    term.values, term.bits, term.may_be_poison = values, bits, False
    term.is_constant = len(values) == 1 and values[0][0] == values[0][1]
    return term


UNDEF: Final = _create_constant(False)
POISON: Final = _create_constant(True)
FALSE: Final = _create_integer([(0, 0)], 1)
TRUE: Final = _create_integer([(1, 1)], 1)


def negate(term: Term) -> Term:
    """Return the negation of the i1 `term`."""
    if term is TRUE or term is FALSE:
        return FALSE if term is TRUE else TRUE
    if is_undefined(term):
        return term
    if term.operator is _NOT:
        return term.operands[0]
    negation = term.negation
    if negation is None:
        negation = term.negation = Term()
        negation.operator, negation.operands, negation.depth = _NOT, [term], term.depth + 1
        negation.values, negation.bits, negation.may_be_poison = term.values, 1, term.may_be_poison
    return negation


def is_undefined(term: Term) -> bool:
    return term is UNDEF or term is POISON


def remove_negation(term: Term) -> Term:
    return term.operands[0] if term.operator is _NOT else term


def remove_freeze(term: Term) -> Term:
    """Return `term` without its `freeze`, if it has one. `term` refines the result."""
    return term.operands[0] if term.operator is _FROZEN else term


def remove_flags(term: Term) -> Term:
    """Return `term` without its fast-math flags. The result refines `term`."""
    return term.operands[0] if term.operator is _FAST_MATH else term


def get_fast_math_flags(term: Term) -> list[Term]:
    """Return, for each of `VALUE_FLAGS`, whether `term` has passed through a phi with it."""
    return term.operands[1:] if term.operator is _FAST_MATH else [FALSE] * len(VALUE_FLAGS)


def implies(premise: Term, conclusion: Term) -> bool:
    """Return whether the i1 `conclusion` is known to be true if `premise` is."""
    return premise is conclusion or premise is FALSE or conclusion is TRUE


def find_implied_conditions(term: Term, is_true: bool) -> list[tuple[Term, bool]]:
    """Return the operands of the i1 `term` that must be true or false, and so defined, if `term`
    is defined and equals `is_true`. Each comes with its value."""
    kind, operands = term.operator.kind, term.operands
    if kind == (AND if is_true else OR):
        return [(operands[0], is_true), (operands[1], is_true)]
    if kind == SELECT:
        opposite = FALSE if is_true else TRUE
        if operands[2] is opposite:
            return [(operands[0], True), (operands[1], is_true)]
        if operands[1] is opposite:
            return [(operands[0], False), (operands[2], is_true)]
    return []


def find_subterms(roots: list[Term], min_depth: int) -> list[Term]:
    """Return the distinct terms within `roots` whose depth is at least `min_depth`."""
    visited = dict.fromkeys([root for root in roots if root.depth >= min_depth])
    subterms = list(visited)
    for term in subterms:
        for operand in term.operands:
            if operand.depth >= min_depth and operand not in visited:
                visited[operand] = None
                subterms.append(operand)
    return subterms


def get_integer(term: Term) -> int | None:
    """Return the value of `term` if it is an integer constant."""
    values = term.values
    return values[0][0] if term.is_constant and values is not None else None


@final
class RangeTest:
    """A compare that is true if and only if `key` is in `values`, unless it is poison."""

    __slots__ = ("bits", "has_flags", "key", "offsets", "values")

    def __init__(self, key: Term, values: Intervals, bits: int, has_flags: bool) -> None:
        self.key = key
        self.values = values
        self.bits = bits
        self.has_flags = has_flags
        """Whether it can be poison although `key` is not."""
        self.offsets: list[Term] = []
        """The additions of constants between the compare and `key`, the outermost first."""


def get_range_test(operator: Operator, operands: list[Term]) -> RangeTest | None:
    """Return the test if `operator` compares a key, plus any offsets, with a constant."""
    constant = get_integer(operands[1]) if operator.kind == COMPARE else None
    if constant is None:
        return None
    key, bits = operands[0], operator.bits
    values = solve_compare(operator.predicate, constant, bits)
    test = RangeTest(key, values, bits, bool(operator.flags))
    while key.operator.kind in (ADD, SUBTRACT):
        offset = get_integer(key.operands[1])
        if offset is None:
            break
        test.values = add_offset(test.values, -offset if key.operator.kind == ADD else offset, bits)
        test.has_flags = test.has_flags or bool(key.operator.flags)
        test.offsets.append(key)
        key = test.key = key.operands[0]
    return test


@final
class TermTable:
    """Create the terms of one pair of modules, whose types are in `types`."""

    def __init__(self, types: TypeTable) -> None:
        self.types = types
        self._constants: dict[tuple[str, str], Term] = {}
        self._integers: dict[tuple[int, int], Term] = {(0, 1): FALSE, (1, 1): TRUE}
        self._applications: dict[tuple[object, ...], Term] = {}
        self._operators: dict[object, Operator] = {}

    def clear_applications(self) -> None:
        """Free the applications, none of which may be used again."""
        self._applications.clear()

    def parse_constant(self, type_text: str, text: str) -> Term:
        """Return the term of the constant `text` of the type `type_text`."""
        if text in ("undef", "poison"):
            return UNDEF if text == "undef" else POISON
        constant = self._constants.get((type_text, text))
        if constant is None:
            integer = parse_constant(type_text, text, self.types) if type_text[0] == "i" else None
            if isinstance(integer, Integer):
                constant = self.get_integer_term([(integer.value, integer.value)], integer.bits)
            else:
                key = normalize_layout(type_text), normalize_layout(text)
                is_expression = "(" in text and not text.startswith("splat")
                constant = _create_constant("poison" in text or is_expression)
                constant.is_zero = text == "zeroinitializer"
                constant = self._constants.setdefault(key, constant)
            self._constants[type_text, text] = constant
        return constant

    def get_integer_term(self, values: Intervals, bits: int) -> Term:
        """Return a new symbol for a `bits`-bit integer in `values`, or its only value."""
        value = values[0][0]
        if len(values) > 1 or values[0][1] != value:
            return _create_integer(values, bits)
        constant = self._integers.get((value, bits))
        if constant is None:
            constant = self._integers[value, bits] = _create_integer(values, bits)
        return constant

    def apply(self, operator: Operator, operands: list[Term]) -> Term:
        """Return the result of `operator` on `operands`, folded if possible."""
        return self.fold(operator, operands) or self._intern_application(operator, operands)

    def fold(self, operator: Operator, operands: list[Term]) -> Term | None:
        """Return a simpler term for `operator` on `operands`, or None if there is none."""
        kind = operator.kind
        if kind == UNINTERPRETED:
            return None
        if kind == NOT:
            return negate(operands[0])
        if kind <= SUBTRACT and POISON in (operands[:1] if kind == SELECT else operands):
            return POISON
        if kind in (AND, OR, XOR):
            left, right = operands
            return _fold_logic(kind, left, right) or _fold_logic(kind, right, left)
        if kind == SELECT:
            return _fold_select(operands[0], operands[1], operands[2])
        if kind == COMPARE:
            return _fold_compare(operator, operands)
        if kind == FROZEN:
            is_defined = operands[0].values is not None or operands[0].operator is _FROZEN
            return operands[0] if is_defined else None
        if kind == FAST_MATH:
            has_flag = any(flag is not FALSE for flag in operands[1:])
            return None if has_flag and operands[0] is not POISON else operands[0]
        if kind in (EXTRACT_VALUE, MEMBER):
            term, type_ = operands[0], operator.type
            for index in operator.indices:
                term, type_ = self.get_member(term, type_, index), type_.get_member(index)
            return term
        if kind == INSERT_VALUE:
            return self._insert_member(operands[0], operator.type, operator.indices, operands[1])
        return None

    def freeze(self, term: Term) -> Term:
        """Return the result of a new `freeze` of `term`, which may differ from any other."""
        return self.apply(_FROZEN, [term, Term()])

    def add_fast_math_flags(self, term: Term, names: list[str]) -> Term:
        """Return `term` after a phi that has the flags `names`."""
        flags = get_fast_math_flags(term)
        for index, name in enumerate(VALUE_FLAGS):
            if name in names or "fast" in names:
                flags[index] = TRUE
        return self.set_fast_math_flags(term, flags)

    def set_fast_math_flags(self, term: Term, flags: list[Term]) -> Term:
        """Return `term` with `flags` as the result of `get_fast_math_flags`."""
        return self.apply(_FAST_MATH, [remove_flags(term), *flags])

    def remove_wrap_flags(self, operator: Operator) -> Operator:
        """Return the ADD or SUBTRACT `operator` without `nuw` and `nsw`."""
        if not operator.flags:
            return operator
        key = operator.kind, operator.bits
        wrapping = self._operators.setdefault(key, Operator(operator.kind))
        wrapping.bits = operator.bits
        return wrapping

    def get_member(self, term: Term, type_: Type, index: int) -> Term:
        """Return member `index` of `term`, an aggregate of `type_`."""
        if term.operator.kind == AGGREGATE:
            return term.operands[index]
        if is_undefined(term):
            return term
        if term.is_zero:
            return self.parse_constant(type_.get_member(index).text, "zeroinitializer")
        return self._intern_application(self._get_aggregate_operator(MEMBER, type_, index), [term])

    def expand_aggregate(self, term: Term, type_: Type) -> Term:
        """Return `term`, of `type_`, as a tree of its scalar members."""
        if not type_.is_aggregate or _count_scalars(type_, MAX_DEPTH) > _MAX_MEMBERS:
            return term
        members = [
            self.expand_aggregate(self.get_member(term, type_, index), type_.get_member(index))
            for index in range(type_.length)
        ]
        return self._intern_application(self._get_aggregate_operator(AGGREGATE, type_, 0), members)

    def refines(self, output: Term, input_: Term) -> bool:
        """Return whether the value of `output` is known to refine that of `input_`."""
        if output is input_ or input_ is POISON:
            return True
        if output.operator is _FROZEN and self.refines(output.operands[0], input_):
            return True
        operator = output.operator if output.operator.kind == AGGREGATE else input_.operator
        if operator.kind == AGGREGATE:
            type_ = operator.type
            return all(
                self.refines(
                    self.get_member(output, type_, index), self.get_member(input_, type_, index)
                )
                for index in range(type_.length)
            )
        if operator.kind == FAST_MATH:
            pairs = zip(get_fast_math_flags(output), get_fast_math_flags(input_))
            has_no_new_flag = all(implies(new, old) for new, old in pairs)
            return has_no_new_flag and self.refines(remove_flags(output), remove_flags(input_))
        return input_ is UNDEF and not output.may_be_poison

    def substitute(self, term: Term, replacements: dict[Term, Term]) -> Term:
        """Return `term` with `replacements` made. It adds each subterm's result to them."""
        result = replacements.get(term)
        if result is None:
            if term.depth == 0:
                return term
            operands = [self.substitute(operand, replacements) for operand in term.operands]
            result = term if operands == term.operands else self.apply(term.operator, operands)
            replacements[term] = result
        return result

    def _insert_member(
        self, term: Term, type_: Type, indices: list[int], member: Term
    ) -> Term | None:
        if not indices:
            return member
        if type_.length > _MAX_MEMBERS or len(indices) > MAX_DEPTH:
            return None
        members = [self.get_member(term, type_, index) for index in range(type_.length)]
        index = indices[0]
        inserted = self._insert_member(members[index], type_.get_member(index), indices[1:], member)
        if inserted is None:
            return None
        members[index] = inserted
        return self._intern_application(self._get_aggregate_operator(AGGREGATE, type_, 0), members)

    def _get_aggregate_operator(self, kind: int, type_: Type, index: int) -> Operator:
        operator = self._operators.get((kind, type_.text, index))
        if operator is None:
            key = kind, normalize_layout(type_.text), index
            operator = self._operators.setdefault(key, Operator(kind))
            operator.type, operator.indices = type_, [index]
            self._operators[kind, type_.text, index] = operator
        return operator

    def _intern_application(self, operator: Operator, operands: list[Term]) -> Term:
        key = (operator, *operands)
        term = self._applications.get(key)
        if term is None:
            term = Term()
            term.operator, term.operands, term.depth = operator, operands, 1
            term.may_be_poison = operator is not _FROZEN
            for operand in operands:
                term.depth = max(term.depth, operand.depth + 1)
            if term.depth > MAX_DEPTH:
                raise ProofError(f"an expression is more than {MAX_DEPTH} instructions deep")
            self._applications[key] = term
        return term


def _count_scalars(type_: Type, max_depth: int) -> int:
    """Return the number of scalars in `type_`, or some number above the limit on members."""
    if not type_.is_aggregate:
        return 1
    count = 1 if max_depth else _MAX_MEMBERS + 1
    for index in range(type_.length):
        if count > _MAX_MEMBERS:
            break
        count += _count_scalars(type_.get_member(index), max_depth - 1)
    return count


def _fold_logic(kind: int, constant: Term, other: Term) -> Term | None:
    if constant is not TRUE and constant is not FALSE:
        return None
    if kind == XOR:
        return negate(other) if constant is TRUE else other
    if (constant is TRUE) == (kind == AND):
        return other
    return None if other.may_be_poison else constant


def _fold_select(condition: Term, if_true: Term, if_false: Term) -> Term | None:
    if condition is TRUE or condition is FALSE:
        return if_true if condition is TRUE else if_false
    if if_true is TRUE and if_false is FALSE:
        return condition
    return negate(condition) if if_true is FALSE and if_false is TRUE else None


def _fold_compare(operator: Operator, operands: list[Term]) -> Term | None:
    test = get_range_test(operator, operands)
    if test is None or test.has_flags:
        return None
    key = test.key
    if key.operator.kind == SELECT:  # An integer of two constants may hold a condition.
        if_true, if_false = [_fold_range_test(each, test.values) for each in key.operands[1:]]
        if if_true is None or if_false is None or if_true is if_false:
            return None
        return _fold_select(key.operands[0], if_true, if_false)
    return _fold_range_test(key, test.values)


def _fold_range_test(key: Term, true_values: Intervals) -> Term | None:
    """Return whether `key` is in `true_values`, as a constant, or None if that is not known."""
    values = key.values
    if values is None:
        return None
    common = intersect_sets(values, true_values)
    return FALSE if not common else TRUE if common == values else None
