"""The exceptions that stop a run."""


class ExecutionError(AssertionError):
    """Incorrect or undefined behavior in the function under test."""


class FormError(ExecutionError):
    """A violation of the form that the function was run as."""


class StepLimitError(ExecutionError):
    """A run of more than `max_steps` blocks."""


class UnsupportedIRError(Exception):
    """IR outside the interpreter's subset. It does not imply that the IR is incorrect."""
