"""The result of validating one function."""

from __future__ import annotations

from typing import NamedTuple


class ValidationResult(NamedTuple):
    """Whether one function's output is proved to refine its input. A failure is no counterexample.

    `function` and the blocks are names without a sigil. `reason` is "" if `is_proved`, and the
    last three fields are None unless the proof failed at a position in the two bodies.
    """

    function: str
    is_proved: bool
    reason: str = ""
    input_block: str | None = None
    output_block: str | None = None
    instruction: str | None = None
    """The output's instruction or terminator at which the proof failed."""

    def describe(self) -> str:
        """Return one line that gives the result, without the function's name."""
        if self.is_proved:
            return "proved"
        if self.instruction is None:
            return f"not proved: {self.reason}"
        return (
            f"not proved: {self.reason}, at '{self.instruction}' in output block "
            f"%{self.output_block}, with the input in block %{self.input_block}"
        )


class ProofError(Exception):
    """A proof failed. The argument is the reason."""
