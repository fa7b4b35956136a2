"""Decode instruction templates, so that instructions of two modules can be compared."""

from __future__ import annotations

from typing import Final, final

from ..ir import Instruction, Module
from ..ir.references import ReferenceResolver, ResolvedText
from ..ir.templates import (
    Template,
    TemplateReader,
    abstract_constants,
    normalize_layout,
    remove_ub_attributes,
)
from .operators import Operator, create_operator, get_inverse_predicate, is_pure
from .terms import Term, TermTable

_MERGE_INTRINSICS: Final = ("@llvm.spv.loop.merge", "@llvm.spv.selection.merge")
"""They declare the structure of SPIR-V's control flow, and compute nothing."""


@final
class Semantics:
    """What the instructions of one pattern compute."""

    __slots__ = ("constants", "is_negated", "operator", "pure_operator")

    def __init__(self, operator: Operator, constants: list[Term | None], is_negated: bool) -> None:
        self.operator = operator
        self.pure_operator: Operator | None = None
        """The operator without attributes such as `noundef`, or None if it has side effects."""
        self.constants = constants
        """For each operand, its constant, or None if it is the statement's next variable."""
        self.is_negated = is_negated
        """Whether the result is the negation of the operator's."""


@final
class Pattern:
    """A template of one module. Two patterns with equal `number` have the same meaning, provided
    that their `distinct_nodes` correspond."""

    __slots__ = ("_semantics", "_table", "distinct_nodes", "number", "template")

    def __init__(
        self, table: PatternTable, template: Template, number: int, distinct_nodes: list[str]
    ) -> None:
        self.template = template
        self.number = number
        self.distinct_nodes = distinct_nodes
        self._table = table
        self._semantics: Semantics | None = None

    def get_semantics(self) -> Semantics:
        """Return the semantics, which take a full parse and are needed for few patterns."""
        if self._semantics is None:
            self._semantics = self._table.decode_semantics(self)
        return self._semantics


@final
class PatternTable:
    """The patterns of `module`. `resolver` is None if no other module is compared with it.

    The table of a second module takes that of the first as `other`, and shares its numbering.
    """

    def __init__(
        self, module: Module, resolver: ReferenceResolver | None, other: PatternTable | None
    ) -> None:
        self.module = module
        self.reader = TemplateReader(module, _MERGE_INTRINSICS)
        self.terms: TermTable = other.terms if other else TermTable(module.types)
        self._resolver = resolver
        self._patterns: dict[Template, Pattern] = {}
        self._numbers: dict[str, int] = other._numbers if other else {}
        self._operators: dict[str, Operator] = other._operators if other else {}

    def resolve(self, text: str) -> ResolvedText:
        """Return `text`, of this module, in a form that is comparable with the other module's."""
        return self._resolver.resolve(text) if self._resolver else ResolvedText(text, [])

    def get_pattern(self, template: Template) -> Pattern:
        """Return the pattern of `template`."""
        pattern = self._patterns.get(template)
        if pattern is None:
            text, distinct_nodes = self.resolve(template.text)
            number = self._numbers.setdefault(text, len(self._numbers))
            pattern = self._patterns[template] = Pattern(self, template, number, distinct_nodes)
        return pattern

    def decode_semantics(self, pattern: Pattern) -> Semantics:
        """Parse the template of `pattern`."""
        text, operands, instruction = abstract_constants(pattern.template.text)
        text = normalize_layout(self.resolve(text).text)
        inverse = get_inverse_predicate(instruction)
        if inverse:
            text = text.replace(f" {instruction.flags[-1]} ", f" {inverse} ", 1)
        operator = self._intern_operator(text, instruction)
        constants = [
            self.terms.parse_constant(operand.type, operand.value) if operand else None
            for operand in operands
        ]
        semantics = Semantics(operator, constants, inverse is not None)
        if is_pure(instruction, self.module) and not pattern.distinct_nodes:
            pure_text = remove_ub_attributes(text)
            if pure_text != text:
                operator = self._intern_operator(normalize_layout(pure_text), instruction)
            semantics.pure_operator = operator
        return semantics

    def _intern_operator(self, text: str, instruction: Instruction) -> Operator:
        operator = self._operators.get(text)
        if operator is None:
            operator = self._operators[text] = create_operator(instruction, self.module)
        return operator
