"""The runner, which parses a function, runs each pass on it, and prints it if it changed."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable
from time import perf_counter
from typing import NamedTuple

from ..forms.form import PassCallback
from ..ir import Definition, Function, Module, StructurizeError
from ..ir.errors import UnsupportedError
from ..ir.module import Backup
from ..ir.numbering import check_block_addresses, compute_renumbering
from ..ir.text_edits import Edits
from ..verify.violation import Violation
from .errors import PROGRAMMING_ERRORS, clear_traceback, format_exception
from .parser import Step
from .registry import VERIFY, PassKind, Verifier
from .validator import EditValidator
from .verifier import OutputVerifier


class Observer:
    """The base class for instrumentation of a pipeline. Subclasses override its hooks."""

    def before_function(self, function: Function) -> None:
        """Observe `function` before the first pass."""

    def after_normalization(
        self, step: Step, name: str, function: Function, seconds: float
    ) -> None:
        """Observe `function` after the normalization pass `name` of `step`, which took
        `seconds`."""

    def after_pass(self, step: Step, function: Function, changed: bool, seconds: float) -> None:
        """Observe `function` after `step`, which took `seconds`."""

    def after_function(self, function: Function) -> None:
        """Observe `function` after the last pass."""

    def finish(self) -> None:
        """Report the observations. The command calls this once the whole input has succeeded."""


class PipelineResult(NamedTuple):
    """The result of a pipeline on consecutive functions."""

    end: int
    """The offset in the module text after the last of the functions."""
    edits: Edits
    skipped: list[StructurizeError]
    """The errors that `skip-unsupported` turned into warnings."""


class Runner:
    """A pipeline that runs on single functions. It calls `between_functions` before it parses each
    one, which is the cheapest time to collect garbage. With `validate`, a function whose printed
    result is not proved to refine it is an error."""

    def __init__(
        self,
        steps: list[Step],
        verify_each: bool,
        observers: tuple[Observer, ...],
        between_functions: Callable[[], object] | None,
        crash_errors: tuple[type[Exception], ...] = PROGRAMMING_ERRORS,
        *,
        validate: bool = False,
    ) -> None:
        self.steps = steps
        self.verify_each = verify_each
        self.validate = validate
        self._validator: EditValidator | None = None
        self.observers = observers
        self.between_functions = between_functions
        self.crash_errors = crash_errors
        """The exception types that are reported as a crash of the pass. Others propagate."""
        kinds = {step.entry.kind for step in steps}
        self.has_side_effects = bool(observers or kinds & {PassKind.PRINTER, PassKind.PLUGIN})
        """Whether a run is observable other than by its result, errors and warnings."""
        self.needs_single_block_functions = bool(observers or kinds - {PassKind.TRANSFORM}) or any(
            step.entry.edits_single_blocks for step in steps
        )
        """Whether functions of a single returning block must also be parsed."""
        self.may_retain_functions = bool(observers or PassKind.PLUGIN in kinds)
        """Whether a plugin or an observer may use a `Function` after the last pass."""
        self._keeps_snapshots = validate and PassKind.PLUGIN not in kinds
        """A plugin may leave a function in a state that cannot be copied."""

    def copy_with_steps(self, steps: list[Step]) -> Runner:
        """Return a runner with the same settings, for `steps`."""
        return Runner(
            steps,
            self.verify_each,
            self.observers,
            self.between_functions,
            self.crash_errors,
            validate=self.validate,
        )

    def select_definitions(self, module: Module) -> list[Definition]:
        """Return the definitions in `module` on which the pipeline may have an effect."""
        if not self.steps:
            return []
        if self.needs_single_block_functions:
            return module.definitions
        return [d for d in module.definitions if not module.is_single_block(d)]

    def run_each(
        self, module: Module, definitions: Iterable[Definition]
    ) -> Generator[PipelineResult, None, None]:
        """Parse each of `definitions` in `module`, and yield the pipeline's result for it."""
        for definition in definitions:
            if self.between_functions:
                self.between_functions()
            function = _parse_function(module, definition)
            yield self.run(function)
            # Freeing the function after the yield lets LLVM verify the result concurrently.
            if not self.may_retain_functions:
                function.discard()
            del function

    def run(self, function: Function) -> PipelineResult:
        """Run every step on `function`, and return its edits and warnings."""
        for observer in self.observers:
            observer.before_function(function)
        changed = False
        skipped: list[StructurizeError] = []
        snapshots: list[Function] = []
        function.is_unmodified = not self.may_retain_functions
        for step in self.steps:
            start_time = perf_counter()
            backup = Backup(function) if step.skip_unsupported else None
            try:
                step_changed = self._run_pass(step, function)
            except UnsupportedError as error:
                if backup is None:
                    raise
                backup.restore()
                step_changed = False
                skipped.append(clear_traceback(error))
            function.is_unmodified = False
            changed |= step_changed
            if step_changed and self._keeps_snapshots and step is not self.steps[-1]:
                snapshots.append(function.copy())
            for observer in self.observers:
                observer.after_pass(step, function, step_changed, perf_counter() - start_time)
            if changed and (step.entry is VERIFY or (step_changed and self.verify_each)):
                output_verifier = OutputVerifier(function.module, f"'{step.entry.name}'")
                output_verifier.add(_print_as_edits(function))
                output_verifier.finish()
        for observer in self.observers:
            observer.after_function(function)
        edits = _print_as_edits(function) if changed else {}
        if edits and self.validate:
            if self._validator is None or self._validator.module is not function.module:
                self._validator = EditValidator(function.module)
            text = edits[function.definition.start][1]
            self._validator.validate(function.definition, text, snapshots)
        for snapshot in snapshots:
            snapshot.discard()
        return PipelineResult(function.definition.end, edits, skipped)

    def _run_pass(self, step: Step, function: Function) -> bool:
        """Run `step` on `function`, and return whether it changed the function."""
        entry = step.entry
        try:
            if (
                entry.form
                and entry.postcondition
                and _is_postcondition_met(entry.postcondition, step, function)
            ):
                return False
            if self.observers and entry.form and entry.kind is PassKind.TRANSFORM:
                result = entry.run(
                    function, self._build_normalization_callback(step, function), **step.options
                )
            else:
                result = entry.run(function, **step.options)
            if entry.postcondition and self.verify_each:
                entry.postcondition(function, **step.verifier_options)
        except Violation as violation:
            prefix = f"not in {entry.form} form" if entry.form else f"'{entry.name}' failed"
            raise function.error(f"{prefix}: {violation}", violation.block) from None
        except (StructurizeError, MemoryError):
            raise
        except self.crash_errors as error:
            raise function.error(
                f"pass '{entry.name}' crashed: {format_exception(error)}"
            ) from error
        changed = result is not False and entry.kind in (PassKind.TRANSFORM, PassKind.PLUGIN)
        if changed and function.name in function.module.block_addresses:
            check_block_addresses(function, compute_renumbering(function))
        return changed

    def _build_normalization_callback(self, step: Step, function: Function) -> PassCallback:
        start_time = perf_counter()

        def notify_observers(name: str) -> None:
            nonlocal start_time
            seconds = perf_counter() - start_time
            for observer in self.observers:
                observer.after_normalization(step, name, function, seconds)
            start_time = perf_counter()

        return notify_observers


def _parse_function(module: Module, definition: Definition) -> Function:
    try:
        return module.parse_function(definition)
    except (AssertionError, LookupError, ValueError) as error:
        message = f"cannot parse this function: {format_exception(error)}"
        raise StructurizeError(message, module.text, definition.start) from error


def _is_postcondition_met(verifier: Verifier, step: Step, function: Function) -> bool:
    try:
        verifier(function, **step.verifier_options)
    except Violation:
        return False
    return True


def _print_as_edits(function: Function) -> Edits:
    try:
        return {function.definition.start: (function.definition.end, str(function))}
    except (KeyError, IndexError) as error:
        message = "a pass left an edge to a removed block, or an edge with too few arguments"
        raise function.error(message) from error
