"""Validate one function against another, and each function of a module against another module."""

from __future__ import annotations

from operator import mul
from typing import Final, final

from ..ir import Function, Module
from ..ir.references import ReferenceResolver, get_signature, has_same_context
from .flags import mark_tested_variables
from .liveness import keep_compare_operands
from .matching import MetadataBijection
from .patterns import PatternTable
from .program import Program
from .result import ProofError, ValidationResult
from .simulation import Precision, Simulation
from .state import SharedSymbols

_ATTEMPTS: Final = (
    Precision(merges_matches=True),
    Precision(keeps_definitions=True, arithmetic_depth=4),
    Precision(
        keeps_definitions=True,
        arithmetic_depth=4,
        keeps_sums=False,
        is_input_eager=True,
        merges_matches=True,
        separates_integers=True,
    ),
    Precision(keeps_definitions=True, arithmetic_depth=24, is_input_lazy=True),
    Precision(history_length=1),
    Precision(keeps_definitions=True, arithmetic_depth=4, history_length=6),
    Precision(keeps_definitions=True, arithmetic_depth=4, separates_integers=True),
)
"""Each is sound, so the first that succeeds is a proof."""

_BASE_STEP_LIMIT: Final = 1_000_000
_STEPS_PER_INSTRUCTION: Final = 300


@final
class Validator:
    """Validate functions of the module `before` against functions of the module `after`.

    If `after` is None, the new functions refer to the types, globals, attribute groups and
    metadata of `before`. Otherwise both modules must be laid out as LLVM prints them.
    """

    def __init__(self, before: Module, after: Module | None = None) -> None:
        self._bijection = MetadataBijection()
        self._changed_entity = ""
        if after is None:
            self._input_patterns = self._output_patterns = PatternTable(before, None, None)
            return
        numbers: dict[str, int] = {}
        old, new = ReferenceResolver(before, numbers), ReferenceResolver(after, numbers)
        self._input_patterns = PatternTable(before, old, None)
        self._output_patterns = PatternTable(after, new, self._input_patterns)
        new_entities = new.get_named_entities()
        for name, text in old.get_named_entities().items():
            # Valid IR cannot refer to a named entity that it lacks.
            if new_entities.get(name, text if name[0] in "@%$" else "") != text:
                self._changed_entity = name
                break

    def validate_function(self, before: Function, after: Function) -> ValidationResult:
        """Try to prove that `after` refines `before`. Both must be valid, and unedited."""
        if self._changed_entity:
            reason = f"the modules differ in '{self._changed_entity}'"
            return ValidationResult(before.name, False, reason)
        if not self._have_same_signature(before, after):
            return ValidationResult(before.name, False, "the signature or the attributes differ")
        try:
            input_ = Program(before, self._input_patterns)
            output = Program(after, self._output_patterns)
        except ProofError as error:
            return ValidationResult(before.name, False, str(error))
        mark_tested_variables(output)
        result = self._simulate(before.name, input_, output)
        input_.discard()
        output.discard()
        self._input_patterns.terms.clear_applications()
        return result

    def _have_same_signature(self, before: Function, after: Function) -> bool:
        if self._input_patterns is self._output_patterns and before.header == after.header:
            return True
        old = self._input_patterns.resolve(get_signature(before))
        return old.text == self._output_patterns.resolve(get_signature(after)).text

    def _simulate(self, name: str, input_: Program, output: Program) -> ValidationResult:
        terms, symbols = self._input_patterns.terms, SharedSymbols()
        step_limit: int = _BASE_STEP_LIMIT + mul(_STEPS_PER_INSTRUCTION, input_.size + output.size)
        result = ValidationResult(name, True)
        for precision in _ATTEMPTS:
            simulation = Simulation(
                input_, output, terms, symbols, self._bijection, precision, step_limit
            )
            try:
                simulation.run()
                return ValidationResult(name, True)
            except ProofError as error:
                if result.is_proved:
                    keep_compare_operands(output)  # Most proofs succeed without it.
                old, new = simulation.state.input, simulation.state.output
                instruction = new.node.format_instruction(new.index)
                is_over_limit = simulation.step_count > step_limit
                if result.is_proved or not is_over_limit:
                    result = ValidationResult(
                        name,
                        False,
                        str(error),
                        old.node.block.name,
                        new.node.block.name,
                        instruction,
                    )
        return result


def validate_modules(before: Module, after: Module) -> list[ValidationResult]:
    """Return a result for each function that `before` or `after` defines.

    Both must be valid. Unless `has_same_context`, they must be laid out as LLVM prints them.
    """
    is_context_shared = has_same_context(before, after)
    validator = Validator(before, None if is_context_shared else after)
    new_definitions = {
        after.get_function_name(definition): definition for definition in after.definitions
    }
    results: list[ValidationResult] = []
    for definition in before.definitions:
        name = before.get_function_name(definition)
        new_definition = new_definitions.pop(name, None)
        if new_definition is None:
            results.append(ValidationResult(name, False, "the output does not define it"))
            continue
        old_text = before.text[definition.start : before.function_index.find_body_end(definition)]
        if is_context_shared and after.text.startswith(old_text, new_definition.start):
            results.append(ValidationResult(name, True))
            continue
        old, new = before.parse_function(definition), after.parse_function(new_definition)
        results.append(validator.validate_function(old, new))
        old.discard()
        new.discard()
    for name in new_definitions:
        results.append(ValidationResult(name, False, "the input does not define it"))
    return results
