"""A pool of processes that run one function on many tasks, and never outlive their parent.

The parent starts no thread for the pool, so it cannot hang on a system that is out of threads.
"""

from __future__ import annotations

import errno
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from ..ir import StructurizeError

if TYPE_CHECKING:
    from multiprocessing.connection import Connection
    from multiprocessing.process import BaseProcess

Task = TypeVar("Task")
Result = TypeVar("Result")

_ERRNO_MESSAGES = {errno.EAGAIN: "out of processes", errno.ENOMEM: "out of memory"}
_OUT_OF_MEMORY_STATUS = 12
"""The exit status of a worker after a `MemoryError`."""


class PoolStartError(StructurizeError):
    """The worker processes could not be started."""


class WorkerPool(Generic[Task, Result]):
    """`worker_count` processes that call `run_task`, started by `multiprocessing`'s `start_method`.

    The owner must call `close`.
    """

    def __init__(
        self, worker_count: int, run_task: Callable[[Task], Result], start_method: str | None = None
    ) -> None:
        import multiprocessing  # Most runs need no workers, and this takes 10 ms.

        if multiprocessing.current_process().daemon:
            raise PoolStartError("cannot start other processes from a daemonic one")
        context: Any = multiprocessing.get_context(start_method)
        self._processes: dict[Connection, BaseProcess] = {}
        try:
            for _ in range(worker_count):
                parent_end, worker_end = context.Pipe()
                with worker_end:
                    process = context.Process(
                        target=_serve_tasks, args=(run_task, worker_end, parent_end)
                    )
                    process.start()
                self._processes[parent_end] = process
        except BaseException as error:
            self.close()
            if not (isinstance(error, OSError) and error.errno):
                raise
            reason = _ERRNO_MESSAGES.get(error.errno, error.strerror)
            raise PoolStartError(f"cannot start other processes: {reason}") from None

    def map(self, tasks: Iterable[Task]) -> Iterator[Result]:
        """Yield the result of each of `tasks`, in order. Each worker has one task at a time."""
        from multiprocessing.connection import wait

        pending_tasks = enumerate(tasks)
        task_indexes: dict[Any, int] = {}
        results: dict[int, Result] = {}

        def send_next_task(worker: Connection) -> None:
            if next_task := next(pending_tasks, None):
                task_indexes[worker], task = next_task
                with suppress(ConnectionError):  # `_receive_result` reports a dead worker.
                    worker.send(task)

        for worker in self._processes:
            send_next_task(worker)
        next_index = 0
        while task_indexes or results:
            ready: list[Any] = wait(task_indexes, 0 if next_index in results else None)
            for worker in ready:
                results[task_indexes.pop(worker)] = self._receive_result(worker)
                send_next_task(worker)
            if next_index in results:
                yield results.pop(next_index)
                next_index += 1

    def _receive_result(self, worker: Connection) -> Any:
        try:
            return worker.recv()
        except (EOFError, OSError):
            process = self._processes[worker]
            process.join(1)
            if process.exitcode is None:  # The worker is alive, so a signal handler raised it.
                raise
            if process.exitcode == _OUT_OF_MEMORY_STATUS:
                raise MemoryError from None
            hint = ", perhaps for lack of memory" if process.exitcode == -9 else ""
            raise StructurizeError(f"a worker process was killed{hint}") from None

    def close(self) -> None:
        for process in self._processes.values():
            process.terminate()
        for worker, process in self._processes.items():
            worker.close()
            process.join()


def _serve_tasks(
    run_task: Callable[[Task], Result], connection: Connection, parent_end: Connection
) -> None:
    """Run the tasks from `connection` in a worker, until the parent closes it."""
    parent_end.close()
    # The parent handles SIGINT. It stops workers with SIGTERM, so its handler is reset here.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    with suppress(RuntimeError):  # Without the thread, the worker exits after its task.
        threading.Thread(target=_exit_with_parent, daemon=True).start()
    try:
        with suppress(EOFError, ConnectionError):
            while True:
                connection.send(run_task(connection.recv()))
    except MemoryError:
        os._exit(_OUT_OF_MEMORY_STATUS)


def _exit_with_parent() -> None:
    from multiprocessing import parent_process

    process = parent_process()
    assert process
    process.join()
    os.kill(os.getpid(), signal.SIGTERM)
