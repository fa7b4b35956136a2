"""Selects the process in which the passes run: this one, forked workers, or a subprocess.

Forked workers process chunks of a large module in parallel.

A subprocess isolates huge functions from the garbage collector of the calling process. All objects
of a function stay alive until it is printed, so the collector traverses them repeatedly, which
takes twice as long as the passes, and a library must not disable it. The subprocess is not a fork,
so the calling process may have threads.

Another process returns no result for a chunk that has an error or a warning. This process then
reruns the chunk, so the output and the diagnostics are the same for every executor. Each choice and
fallback is logged at level INFO.
"""

from __future__ import annotations

import gc
import marshal
import os
import subprocess
import sys
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from ..binding.interpreter import (
    WorkerStartError,
    build_isolated_command,
    build_worker_environment,
    find_import_directory,
)
from ..binding.lifetime import ParentLink
from ..ir import Definition, Module, Sources
from ..ir.text_edits import Edits
from ..ir.text_search import estimate_edge_count
from .gc_control import collect_garbage, disable_collector
from .parser import Step
from .registry import PASSES
from .runner import PipelineResult, Runner
from .worker_pool import PoolStartError, WorkerPool

MIN_PARALLEL_SIZE = 2_000_000
"""The module size in characters above which forked workers repay their start-up."""

MIN_HUGE_BLOCK_COUNT = 3000
"""The function size from which the garbage collector costs more than starting Python."""

_CHUNK_BLOCK_COUNT = 500

_CHARACTERS_PER_EDGE_TWO_CORES = 120
"""The characters that LLVM verifies twice in the time that the passes spend on one edge."""

_CHARACTERS_PER_EDGE_MANY_CORES = 1000
"""The same for input verification alone, on text that the passes mostly skip."""

_VALIDATION_COST_FACTOR = 3
"""The time of the passes with validation, divided by their time without."""

_METADATA_PLACEHOLDER = "!\0{}\0"
"""The name of a new metadata node, which only the parent can number. Valid IR has no NUL."""

Executor = Callable[[list[Definition]], Generator[PipelineResult, None, None]]
"""A callable that runs the pipeline on the given definitions, and yields the results in order."""


class ChunkResult(NamedTuple):
    """The output of another process for a chunk of consecutive functions."""

    edits: Edits
    metadata_nodes: list[list[str]]
    declarations: dict[str, str]


@contextmanager
def select_executor(
    runner: Runner, module: Module, jobs: int, is_verified: bool
) -> Iterator[Executor]:
    """Yield the fastest executor of `runner` on `module` that uses at most `jobs` processes.

    `is_verified` states that LLVM does not have to verify the input concurrently.
    """
    # Only this process may have side effects, and only it can number metadata for `verify_each`.
    can_offload = bool(runner.steps) and not (runner.has_side_effects or runner.verify_each)
    can_fork = can_offload and jobs > 1 and sys.platform == "linux"  # Unsafe on other systems.
    if can_fork and _benefits_from_workers(module, jobs, is_verified, runner.validate):
        try:
            pool = WorkerPool(jobs, partial(_run_chunk_in_worker, runner, module), "fork")
        except PoolStartError as error:
            _log_decision(f"cannot fork {jobs} workers: {error.message}")
        else:
            with closing(pool):
                _log_decision(f"running the passes in {jobs} forked workers")
                yield partial(_run_in_workers, runner, module, pool)
            return
    # A program that embeds Python must not be started again.
    is_python = os.path.basename(sys.executable or "").lower().startswith("python")
    if can_offload and is_python and gc.isenabled() and _has_mostly_huge_functions(runner, module):
        _log_decision("running the passes in a subprocess")
        yield partial(_run_in_subprocess, runner, module)
    else:
        _log_decision("running the passes in this process")
        yield partial(runner.run_each, module)


def _log_decision(message: str) -> None:
    # Importing `logging` takes 10 ms, and until a program has done so, no handler exists.
    if "logging" in sys.modules:
        import logging

        logging.getLogger(__name__).info(message)


def _benefits_from_workers(module: Module, jobs: int, is_verified: bool, validate: bool) -> bool:
    """Return whether `module` is large and divisible, and the passes, with validation if
    `validate`, take longer in one process than LLVM's verifier takes on `jobs - 1` other cores."""
    size, cost_factor = len(module.text), _VALIDATION_COST_FACTOR if validate else 1
    if size * cost_factor <= MIN_PARALLEL_SIZE or len(module.search.find_keyword("define")) < 2:
        return False
    ratio = _CHARACTERS_PER_EDGE_TWO_CORES if jobs == 2 else _CHARACTERS_PER_EDGE_MANY_CORES
    min_edge_count = size // (ratio * cost_factor) + 1
    return is_verified or estimate_edge_count(module, min_edge_count) == min_edge_count


def _has_mostly_huge_functions(runner: Runner, module: Module) -> bool:
    """Return whether huge functions contain most of the blocks that `runner` will process.

    Small functions are better processed here, where LLVM verifies each while later ones run.
    """
    # This test is cheap, and so does not delay verification of a small module.
    if estimate_edge_count(module, MIN_HUGE_BLOCK_COUNT) < MIN_HUGE_BLOCK_COUNT - 1:
        return False
    counts = [len(definition.terminators) for definition in runner.select_definitions(module)]
    return 2 * sum(count for count in counts if count >= MIN_HUGE_BLOCK_COUNT) > sum(counts)


def _collect_chunk_result(module: Module, results: Iterable[PipelineResult]) -> ChunkResult | None:
    """Combine the lazy `results` in a child process. Return None after any error or warning."""
    module.metadata.reset_added_nodes(_METADATA_PLACEHOLDER)
    edits: Edits = {}
    try:
        for result in results:
            if result.skipped:
                return None
            edits |= result.edits
    except Exception:
        return None
    return ChunkResult(edits, module.metadata.added_tuples, module.declarations)


def _merge_chunk_result(
    runner: Runner, module: Module, chunk: list[Definition], result: ChunkResult | None
) -> Generator[PipelineResult, None, None]:
    """Yield the edits in `result`, or rerun `chunk` in this process if `result` is None."""
    if result:
        module.declarations |= result.declarations
        yield PipelineResult(chunk[-1].end, _number_metadata(module, result), [])
    else:
        _log_decision(f"rerunning {len(chunk)} functions in this process")
        yield from runner.run_each(module, chunk)


def _number_metadata(module: Module, result: ChunkResult) -> Edits:
    """Add the metadata nodes of `result` to `module`, and return its edits with their numbers."""
    if not result.metadata_nodes:
        return result.edits
    numbers: list[str] = []

    def replace_placeholders(text: str) -> str:
        fragments = text.split("\0")
        fragments[1::2] = [numbers[int(index)] for index in fragments[1::2]]
        return "".join(fragments)

    for operands in result.metadata_nodes:
        numbers.append(module.metadata.node(*map(replace_placeholders, operands))[1:])
    return {start: (end, replace_placeholders(text)) for start, (end, text) in result.edits.items()}


def _run_in_workers(
    runner: Runner,
    module: Module,
    pool: WorkerPool[list[Definition], ChunkResult | None],
    definitions: list[Definition],
) -> Generator[PipelineResult, None, None]:
    chunks = list(_split_into_chunks(definitions))
    for chunk, result in zip(chunks, pool.map(chunks), strict=True):
        yield from _merge_chunk_result(runner, module, chunk, result)


def _split_into_chunks(definitions: list[Definition]) -> Iterator[list[Definition]]:
    start = block_count = 0
    for end, definition in enumerate(definitions, 1):
        block_count += len(definition.terminators)
        if block_count >= _CHUNK_BLOCK_COUNT or end == len(definitions):
            yield definitions[start:end]
            start, block_count = end, 0


def _run_chunk_in_worker(
    runner: Runner, module: Module, chunk: list[Definition]
) -> ChunkResult | None:
    if gc.isenabled():  # This is the first chunk of a worker that a library call forked.
        disable_collector()
        runner.between_functions = collect_garbage
    return _collect_chunk_result(module, runner.run_each(module, chunk))


def _run_in_subprocess(
    runner: Runner, module: Module, definitions: list[Definition]
) -> Generator[PipelineResult, None, None]:
    request: tuple[Any, ...] = (
        module.text,
        module.sources and tuple(module.sources),
        runner.validate,
        [(step.entry.name, *step[1:]) for step in runner.steps],
        [(definition.start, definition.end, definition.terminators) for definition in definitions],
    )
    result = None
    try:
        command = build_isolated_command(
            __name__, map(find_import_directory, ["llvm_structurize", "mypy_extensions"])
        )
        result = ChunkResult(*marshal.loads(_run_subprocess(command, marshal.dumps(request))))
    except (WorkerStartError, OSError, EOFError, ValueError) as error:
        if isinstance(error, OSError) and error.errno is None:  # A signal handler raised it.
            raise
        _log_decision(f"the subprocess returned no result: {error}")
    yield from _merge_chunk_result(runner, module, definitions, result)


def _run_subprocess(command: list[str], request: bytes) -> bytes:
    """Return the output of `command` for the input `request`. Raise `EOFError` if it fails.

    The subprocess is killed if this call is interrupted, and on Linux if this process exits.
    """
    with (
        closing(ParentLink()) as link,
        subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=build_worker_environment(),
            pass_fds=link.child_descriptors,
            start_new_session=True,
        ) as process,
    ):
        try:
            link.attach(process.pid)
            output, messages = process.communicate(request)
        except BaseException:
            process.kill()
            process.wait()
            raise
    if process.returncode:
        raise EOFError(f"exit status {process.returncode}, stderr {messages[-200:]!r}")
    return output


def serve() -> None:
    """Serve one request as the subprocess. Exit without cleanup, with status 1 if it fails."""
    disable_collector()
    text, sources, validate, steps, definitions = marshal.loads(sys.stdin.buffer.read())
    module = Module(text)
    module.sources = sources and Sources(*sources)
    steps = [Step(PASSES[name], *options) for name, *options in steps]
    runner = Runner(steps, False, (), collect_garbage, validate=validate)
    results = runner.run_each(module, [Definition(*definition) for definition in definitions])
    # `islice` stops the generator before it frees the last function, which would be wasted time.
    if result := _collect_chunk_result(module, islice(results, len(definitions))):
        sys.stdout.buffer.write(marshal.dumps(tuple(result)))
        sys.stdout.buffer.flush()
    os._exit(0 if result else 1)
