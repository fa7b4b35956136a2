"""Batch mode, in which a command writes one output for each of many inputs into `-output-dir`.

A file that fails does not stop the others. Messages are printed in the order of the inputs.
"""

from __future__ import annotations

import io
import os
import signal
import sys
from argparse import Namespace
from collections.abc import Callable
from contextlib import ExitStack, closing, redirect_stderr
from functools import partial
from typing import NamedTuple

from ..ir import StructurizeError
from ..pipeline.worker_pool import WorkerPool
from .common import CommandLineParser
from .observers import ProgressBar

FileProcessor = Callable[[str, str], int]
"""A picklable callable that takes an input path and an output path, prints its errors to
`sys.stderr`, and returns an exit status."""


class _Task(NamedTuple):
    input_path: str
    output_path: str


class _Result(NamedTuple):
    status: int
    messages: str


def add_batch_options(parser: CommandLineParser, jobs_help: str = "run N files at once") -> None:
    """Add `-output-dir` to `parser`, and `-j` with the help text `jobs_help`."""
    parser.add_option("output-dir", metavar="DIR", help="write one output for each FILE here")
    parser.add_option("j", dest="jobs", type=int, metavar="N", help=jobs_help)


def check_batch_options(
    parser: CommandLineParser, options: Namespace, has_output_path: bool
) -> None:
    """Reject batch `options` that conflict. `has_output_path` states that `-o` was given."""
    if options.jobs is not None and options.jobs < 1:
        parser.error(f"-j must be at least 1, not {options.jobs}")
    if options.output_dir is None and len(options.inputs) > 1:
        parser.error("several inputs need -output-dir")
    if options.output_dir is not None and (has_output_path or "-" in options.inputs):
        parser.error("-output-dir takes named input files, and no -o")


def process_batch(options: Namespace, suffix: str, process_file: FileProcessor) -> int:
    """Call `process_file` for each of `options.inputs`, and return the exit status.

    Each output path is in `options.output_dir`, and ends with `suffix`.
    """
    tasks = _create_tasks(options.inputs, options.output_dir, suffix)
    create_directory(options.output_dir)
    jobs = min(options.jobs or 1, len(tasks))
    schedule = list(range(len(tasks)))
    status = printed_count = 0
    pending_messages: dict[int, str] = {}
    with ExitStack() as stack:
        if jobs > 1:
            # A large file that started last would leave the other workers idle.
            schedule.sort(key=lambda index: -_get_file_size(tasks[index].input_path))
            workers = WorkerPool(jobs, partial(_process_in_worker, process_file))
            results = stack.enter_context(closing(workers)).map(tasks[each] for each in schedule)
        else:
            results = map(partial(_process_with_captured_stderr, process_file), tasks)
        progress = stack.enter_context(closing(ProgressBar("file")))
        for completed_count, (index, result) in enumerate(zip(schedule, results, strict=True), 1):
            status |= result.status
            pending_messages[index] = result.messages
            while printed_count in pending_messages:
                if messages := pending_messages.pop(printed_count):
                    progress.close()
                    sys.stderr.write(messages)
                printed_count += 1
            progress.update(completed_count, len(tasks))
    return status


def create_directory(path: str) -> None:
    """Create the directory `path` and its parents, unless it exists. Raises `StructurizeError`."""
    try:
        os.makedirs(path or os.curdir, exist_ok=True)
    except OSError as error:
        raise StructurizeError(f"cannot create directory '{path}': {error.strerror}") from None


def get_stem(path: str) -> str:
    """Return the last component of `path` without its extension."""
    return os.path.splitext(os.path.basename(path))[0]


def _create_tasks(input_paths: list[str], output_directory: str, suffix: str) -> list[_Task]:
    """Return a task for each distinct one of `input_paths`. Reject two with the same stem."""
    input_by_output: dict[str, str] = {}
    for input_path in input_paths:
        output_path = os.path.join(output_directory, get_stem(input_path) + suffix)
        if input_by_output.setdefault(output_path, input_path) != input_path:
            inputs = f"'{input_by_output[output_path]}' and '{input_path}'"
            raise StructurizeError(f"{inputs} have the same output path '{output_path}'")
    return [_Task(input_path, output_path) for output_path, input_path in input_by_output.items()]


def _get_file_size(path: str) -> int:
    try:
        return os.path.getsize(path)
    except OSError:
        return 0  # The task reports the error.


def _process_in_worker(process_file: FileProcessor, task: _Task) -> _Result:
    # During a task SIGTERM must raise, so that a partial write is undone. Between tasks it must
    # kill: a worker that is about to block on its next task might never run a Python handler.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    try:
        return _process_with_captured_stderr(process_file, task)
    except SystemExit:
        os._exit(1)
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _process_with_captured_stderr(process_file: FileProcessor, task: _Task) -> _Result:
    with redirect_stderr(io.StringIO()) as messages:
        return _Result(process_file(task.input_path, task.output_path), messages.getvalue())
