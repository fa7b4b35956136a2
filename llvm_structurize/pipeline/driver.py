"""The driver, which runs a pipeline over a module one function at a time.

The driver does all verification. An LLVM worker verifies the input while the passes run, and their
output is discarded if the input is invalid. LLVM then verifies only the functions that changed.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable
from contextlib import closing, nullcontext
from copy import copy
from itertools import groupby

from ..binding import llvm
from ..binding.diagnostics import locate_diagnostic
from ..binding.module_passes import optimize_module
from ..ir import Module, Sources, StructurizeError, StructurizeWarning, limits
from ..ir.extract import move_metadata_first
from ..ir.text_edits import Edits
from .errors import PROGRAMMING_ERRORS, clear_traceback
from .parallel import Executor, select_executor
from .parser import Step
from .registry import OPTIMIZATION_LEVELS, PassKind
from .runner import Observer, Runner
from .verifier import OutputVerifier


def emit_warning(error: StructurizeError) -> None:
    """Emit `error` as a `StructurizeWarning`, attributed to the caller of the public API."""
    warnings.warn(error.format_diagnostic("warning"), StructurizeWarning, stacklevel=6)


def open_module(text: str) -> Module:
    """Return `text` as an unverified `Module`, after checking the limits that protect LLVM."""
    limits.check_size(len(text))
    text = text.removeprefix("\ufeff")
    limits.check_characters(text)
    module = Module(text)
    limits.check_nesting(module.search)
    return module


def start_input_verification(module: Module) -> llvm.VerificationJob:
    """Start LLVM's verifier on `module`. Pass the returned job to `wait_for_verification`."""
    job_type = (
        llvm.ShortVerificationJob
        if len(module.text) <= llvm.MAX_SHORT_TEXT_SIZE
        else llvm.VerificationJob
    )
    return job_type(module.text, move_metadata_first(module))


def wait_for_verification(module: Module, job: llvm.VerificationJob | None) -> None:
    """Wait for `job`, if any, and raise a located `StructurizeError` if `module` is invalid."""
    try:
        if job:
            job.wait()
    except llvm.InvalidIRError as error:
        raise locate_diagnostic(module, str(clear_traceback(error))) from None


def _is_optimizer(step: Step) -> bool:
    return step.entry.kind is PassKind.OPTIMIZER


class Driver:
    """A pipeline with its verification and parallelism settings.

    `jobs` is the maximum number of processes for a large module. `on_skip` receives the error of
    each function that `skip-unsupported` skipped. `on_progress` receives the processed and the
    total character counts. See `Runner` for `validate`, `between_functions` and `crash_errors`.
    """

    def __init__(
        self,
        steps: list[Step],
        *,
        verify: bool = True,
        verify_each: bool = False,
        validate: bool = False,
        jobs: int = 1,
        sources: Sources | None = None,
        observers: tuple[Observer, ...] = (),
        on_skip: Callable[[StructurizeError], object] = emit_warning,
        on_progress: Callable[[int, int], None] | None = None,
        between_functions: Callable[[], object] | None = None,
        crash_errors: tuple[type[Exception], ...] = PROGRAMMING_ERRORS,
    ) -> None:
        self.runner = Runner(
            steps, verify_each, observers, between_functions, crash_errors, validate=validate
        )
        self.verify = verify
        self.jobs = jobs
        self.sources = sources
        self.on_skip = on_skip
        self.on_progress = on_progress

    def run(self, text: str, *, is_verified: bool = False) -> str:
        """Return the module `text` after the pipeline. `is_verified` skips input verification."""
        steps = self.runner.steps
        if not any(map(_is_optimizer, steps)):
            return self._run_function_passes(text, is_verified)
        if not is_verified:
            module = open_module(text)
            wait_for_verification(module, start_input_verification(module))
            text = module.text
        filename = None
        for is_optimizer, group in groupby(steps, _is_optimizer):
            if is_optimizer:
                for step in group:
                    text = optimize_module(text, OPTIMIZATION_LEVELS[step.entry.name])
                    filename = f"<after {step.entry.name}>"
            else:
                text = self._run_segment(list(group), text, filename)
        return text

    def _run_segment(self, steps: list[Step], text: str, filename: str | None) -> str:
        """Run the function passes `steps` on the valid `text`, which errors call `filename`."""

        def locate_error(error: StructurizeError) -> StructurizeError:
            error.filename = error.filename or filename
            return error

        segment = copy(self)
        segment.runner = self.runner.copy_with_steps(steps)
        segment.on_skip = lambda error: self.on_skip(locate_error(error))
        try:
            return segment._run_function_passes(text, is_verified=True)
        except StructurizeError as error:
            locate_error(error)
            raise

    def _run_function_passes(self, text: str, is_verified: bool) -> str:
        module = open_module(text)
        module.sources = self.sources
        # The executor may fork, which must happen before input verification starts a thread.
        with (
            select_executor(self.runner, module, self.jobs, is_verified) as executor,
            nullcontext()
            if is_verified
            else closing(start_input_verification(module)) as input_job,
        ):
            edits = self._compute_edits(module, executor, input_job)
        return module.format_with_edits(edits) if edits else module.text

    def _compute_edits(
        self, module: Module, executor: Executor, input_job: llvm.VerificationJob | None
    ) -> Edits:
        """Return the pipeline's edits of `module`, after LLVM has verified them and the input."""
        if self.runner.has_side_effects:
            wait_for_verification(module, input_job)
        edits: Edits = {}
        skipped: list[StructurizeError] = []
        output_verifier = OutputVerifier(module, "the pipeline", input_job, self.jobs)
        try:
            with closing(executor(self.runner.select_definitions(module))) as results:
                for result in results:
                    if input_job and input_job.error:
                        break
                    edits |= result.edits
                    skipped += result.skipped
                    if self.verify:
                        output_verifier.add(result.edits)
                    if self.on_progress:
                        self.on_progress(result.end, len(module.text))
            output_verifier.verify_during_input_job()
        except (RuntimeError, *PROGRAMMING_ERRORS):  # `StructurizeError` is a `ValueError`.
            # Invalid text can cause any error in our parser, and LLVM's diagnostic is more precise.
            wait_for_verification(module, input_job)
            raise
        wait_for_verification(module, input_job)
        for warning in skipped:
            self.on_skip(warning)
        output_verifier.finish()
        return edits
