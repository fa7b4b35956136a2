"""Translation validation of each function that a pipeline has changed."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

from ..ir import Definition, Function, Module
from .errors import PROGRAMMING_ERRORS, format_exception

if TYPE_CHECKING:
    from ..validation import ValidationResult


class EditValidator:
    """A validator for new definitions of the functions of `module`."""

    def __init__(self, module: Module) -> None:
        from ..validation import Validator  # Most runs validate nothing.

        self.module = module
        self._validator = Validator(module)

    def validate(self, definition: Definition, text: str, snapshots: Sequence[Function]) -> None:
        """Raise `StructurizeError` unless the function `text` is proved to refine `definition`.

        Both are parsed again, so that the proof covers the printer and shares no pass's state.
        Refinement is transitive, so if the direct proof fails, it is enough to prove each step of
        the chain through `snapshots`, which are copies of the function between passes.
        """
        before = self.module.parse_function(definition)
        try:
            result = self._prove(before, text)
            is_proved = result.is_proved or self._prove_chain(before, [*map(str, snapshots), text])
        except PROGRAMMING_ERRORS as error:
            raise before.error(f"cannot validate the output: {format_exception(error)}") from error
        if not is_proved:
            blocks = [block for block in before.blocks if block.name == result.input_block]
            raise before.error(result.describe(), blocks[0] if blocks else None)
        before.discard()

    def _prove(self, before: Function, text: str) -> ValidationResult:
        after = _parse_function(text)
        result = self._validator.validate_function(before, after)
        after.discard()
        return result

    def _prove_chain(self, before: Function, texts: list[str]) -> bool:
        """Return whether the first of `texts` refines `before`, and each other its predecessor."""
        if texts[0] == texts[-1]:
            return False  # That would repeat the direct proof.
        return self._prove(before, texts[0]).is_proved and all(
            old == new or self._prove(_parse_function(old), new).is_proved
            for old, new in pairwise(texts)
        )


def _parse_function(text: str) -> Function:
    # In a worker, NUL marks the number of a new metadata node. Those hold only hints.
    (function,) = Module(text.replace("\0", "")).functions
    return function
