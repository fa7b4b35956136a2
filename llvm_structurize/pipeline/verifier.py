"""Verification of the functions that a pipeline changed, with as little other IR as possible."""

from __future__ import annotations

from collections import deque
from functools import cached_property

from ..binding import llvm
from ..ir import Module, StructurizeError
from ..ir.extract import FunctionExtractor
from ..ir.text_edits import Edits
from .errors import clear_traceback

_MIN_BATCH_SIZE = 1 << 19
"""The smallest batch, in characters, that is verified while the passes still run."""

_TARGET_BATCH_SIZE = 1 << 21
"""The target size of a batch in characters, which bounds the memory of an LLVM worker."""

_MIN_CODE_TO_METADATA_RATIO = 4
"""The minimum ratio of a batch's functions to the metadata that every batch repeats."""

_EXTRA_WORKER_SIZE = 1 << 23
"""The size in characters below which another LLVM worker does not repay its start-up and memory."""


class OutputVerifier:
    """A queue of edits of `module` that LLVM verifies in concurrent batches.

    `producer` names the source of the edits in an error. The result is meaningful only if
    `input_job` accepts the input. While edits are being added, batches start only after `input_job`
    has finished, on half of the `core_count` cores. Afterwards they may use all cores.
    """

    def __init__(
        self,
        module: Module,
        producer: str,
        input_job: llvm.VerificationJob | None = None,
        core_count: int = 1,
    ) -> None:
        self.module = module
        self.producer = producer
        self._input_job = input_job
        self._core_count = core_count
        self._extractor = FunctionExtractor(module)
        self._pending_edits: deque[tuple[Edits, int]] = deque()
        """The edits that no job has taken yet, each with its size in characters."""
        self._pending_size = 0
        """The total size of `_pending_edits`."""
        self._jobs: deque[tuple[llvm.VerificationJob, Edits]] = deque()

    def add(self, edits: Edits) -> None:
        """Queue `edits`, and start a batch if enough are pending and a core is free."""
        if not edits:
            return
        size = sum([len(text) for _, text in edits.values()])
        self._pending_edits.append((edits, size))
        self._pending_size += size
        max_jobs = max(self._core_count // 2, 1)
        if (
            self._pending_size > _MIN_BATCH_SIZE
            and self._can_start_job(max_jobs)
            and self._pending_size > self._min_size_for_metadata
        ):
            self._start_next_batch(max_jobs)

    def verify_during_input_job(self) -> None:
        """Use the idle cores while LLVM still verifies a large input. Call it after the last `add`.

        Does nothing if most of the module is pending, since LLVM would then have two copies of it
        in memory. Raises like `finish`.
        """
        size = len(self.module.text)
        if self._core_count == 1 or size <= _EXTRA_WORKER_SIZE or not self._input_job:
            return
        while self._pending_edits and self._input_job.is_running:
            if self._pending_size + self._extractor.shared_size >= size // 2:
                return
            self._start_next_batch(self._core_count - 1)

    def finish(self) -> None:
        """Verify all pending edits. Raise `StructurizeError` if any edit is invalid."""
        max_jobs = 1
        # This process stores all edits, so another worker's memory matters for a smaller module.
        if (
            self._pending_size > _EXTRA_WORKER_SIZE
            and len(self.module.text) > 2 * _EXTRA_WORKER_SIZE
        ):
            max_jobs = max(
                min(self._core_count, self._pending_batch_count // 2), 1
            )  # At most half at a time.
        while self._pending_batch_count > 1:
            self._start_next_batch(max_jobs)
        last_batch = self._pop_batch(self._pending_size)
        extracted = self._extractor.extract_module(last_batch) if last_batch else ""
        self._wait_for_jobs(max_jobs - 1)
        try:
            if extracted:
                llvm.verify(extracted)
        except llvm.InvalidIRError:
            self._verify_whole_module(last_batch)
        self._wait_for_jobs(0)

    @cached_property
    def _min_size_for_metadata(self) -> int:
        """The smallest batch that justifies repeating the module's metadata."""
        return _MIN_CODE_TO_METADATA_RATIO * self._extractor.shared_size

    @property
    def _pending_batch_count(self) -> int:
        """The number of equal batches into which the pending edits are divided."""
        if self._pending_size < 2 * _TARGET_BATCH_SIZE:
            return 1
        return max(self._pending_size // max(_TARGET_BATCH_SIZE, self._min_size_for_metadata), 1)

    def _can_start_job(self, max_jobs: int) -> bool:
        if self._input_job and (self._input_job.is_running or self._input_job.error):
            return False
        return len(self._jobs) < max_jobs or not self._jobs[0][0].is_running

    def _pop_batch(self, size: int) -> Edits:
        """Remove and return the oldest pending edits, until their total reaches `size`."""
        batch: Edits = {}
        remaining_size = self._pending_size - size
        while self._pending_edits and self._pending_size > remaining_size:
            edits, edit_size = self._pending_edits.popleft()
            batch |= edits
            self._pending_size -= edit_size
        return batch

    def _start_next_batch(self, max_jobs: int) -> None:
        """Extract the next batch while other jobs run, and start it as one of `max_jobs` jobs."""
        batch = self._pop_batch(self._pending_size // self._pending_batch_count)
        extracted = self._extractor.extract_module(batch)
        self._wait_for_jobs(max_jobs - 1)
        self._jobs.append((llvm.VerificationJob(extracted), batch))

    def _wait_for_jobs(self, max_jobs: int) -> None:
        """Collect the results of jobs in order, until at most `max_jobs` are outstanding."""
        while len(self._jobs) > max_jobs:
            job, batch = self._jobs.popleft()
            try:
                job.wait()
            except llvm.InvalidIRError as error:
                clear_traceback(error)
                self._verify_whole_module(batch)

    def _verify_whole_module(self, edits: Edits) -> None:
        """Verify the whole module with `edits` applied.

        This result is final, since an extracted module may lack a definition that is needed.
        """
        try:
            llvm.verify(self.module.format_with_edits(edits))
        except llvm.InvalidIRError as error:
            diagnostic = str(error).removeprefix("LLVM IR parsing error\n").strip()[:2000]
            raise StructurizeError(f"{self.producer} produced invalid IR:\n{diagnostic}") from None
