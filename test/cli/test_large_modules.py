"""Forked workers process a large module, with the same results as a single process."""

import gc
import multiprocessing
import os
import signal
import sys
from multiprocessing.connection import Connection

import pytest

from harness.generators import shapes
from harness.oracles.invariants import FORMS, merge_modules
from llvm_structurize import structurize
from llvm_structurize.pipeline.runner import Runner

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")

PADDING = f";{' ' * 2_000_000}\n"
FUNCTIONS = {f"f{n}": shapes.generate("c-like", 170, n, hints=True) for n in range(10)}
LARGE = merge_modules(FUNCTIONS) + PADDING
INDIRECT = "define void @jumps(ptr %p) {\n  indirectbr ptr %p, [label %a]\na:\n  ret void\n}\n"
INVALID = "define void @bad(i1 %c) {\n  br i1 %c, label %a, label %nowhere\na:\n  ret void\n}\n"


def build_worker_hook(statement):
    """Return a prelude that makes each worker run `statement` before each function."""
    return f"""
import os, signal, time
from llvm_structurize.pipeline.runner import Runner
signal.signal(signal.SIGINT, signal.default_int_handler)
parent, run_function = os.getpid(), Runner.run
def run_with_hook(*arguments):
    if os.getpid() != parent:
        {statement}
    return run_function(*arguments)
Runner.run = run_with_hook
"""


@pytest.mark.parametrize("passes", [*FORMS.values(), "scopenested,lower-switch,spirv-structurizer"])
def test_parallel_output_matches_sequential_output(command, passes):
    count_functions = build_worker_hook("os.write(2, b'.')")
    output, markers = command(
        "-S", "-j3", "-p", passes, input=LARGE.encode(), prelude=count_functions
    )
    assert markers == "." * len(FUNCTIONS)
    assert output.decode() == structurize(LARGE, passes)


@pytest.mark.parametrize(
    ("extra_function", "passes", "status"),
    [
        (INDIRECT, "scopenested<skip-unsupported>", 0),
        (INDIRECT, "scopenested", 1),
        (INVALID, "", 1),
    ],
)
def test_parallel_diagnostics_match_sequential_diagnostics(command, extra_function, passes, status):
    text = LARGE.replace("define i32 @f5", extra_function + "define i32 @f5").encode()
    arguments = ("-S", "-p", passes or "structurizecfg")
    parallel_result = command(*arguments, "-j3", input=text, status=status)
    assert parallel_result == command(*arguments, "-j1", input=text, status=status)
    assert parallel_result[1].startswith("llvm-structurize: <stdin>:")


def test_fork_failure_falls_back_and_is_logged(command):
    prelude = (
        "import os\ndef raise_error():\n    raise BlockingIOError(11, '')\nos.fork = raise_error"
    )
    prelude += "\nimport logging; logging.basicConfig(level='INFO')"
    output, messages = command("-S", "-j3", input=LARGE.encode(), prelude=prelude)
    assert output.decode() == structurize(LARGE)
    assert "cannot fork 3 workers" in messages and "in this process" in messages


@pytest.mark.parametrize(
    ("jobs", "text"), [("-j2", LARGE), ("-j3", LARGE + 2 * PADDING)], ids=["2", "3"]
)
def test_no_workers_are_forked_if_verification_dominates(command, jobs, text):
    count_functions = build_worker_hook("os.write(2, b'.')")
    assert command("-S", jobs, input=text.encode(), prelude=count_functions)[1] == ""


def test_fork_failure_in_batch_mode_is_an_error(command):
    (command.directory / "other.ll").write_text(command.text)
    prelude = "import multiprocessing, os; multiprocessing.set_start_method('fork')\n"
    prelude += "def raise_error():\n    raise BlockingIOError(11, '')\nos.fork = raise_error"
    _, messages = command("in.ll", "other.ll", "-j3", "-output-dir=o", prelude=prelude, status=1)
    assert messages.endswith("error: cannot start other processes: out of processes\n")


def test_workers_run_without_threads(command):
    prelude = "import threading\ndef raise_error(self):\n    raise RuntimeError('no thread')\n"
    prelude += "threading.Thread.start = raise_error" + build_worker_hook("os.write(2, b'.')")
    output, markers = command("-S", "-j3", input=LARGE.encode(), prelude=prelude)
    assert (output.decode(), markers) == (structurize(LARGE), "." * len(FUNCTIONS))


def test_parent_reruns_chunk_after_worker_memory_error(command):
    prelude = build_worker_hook("raise MemoryError")
    output, _ = command("-S", "-j3", input=LARGE.encode(), prelude=prelude)
    assert output.decode() == structurize(LARGE)


def test_api_forks_only_with_jobs(monkeypatch):
    forks = []
    monkeypatch.setattr(os, "fork", lambda fork=os.fork: forks.append(1) or fork())
    passes = "spirv-structurizer,verify<spirv>"
    sequential_output = structurize(LARGE, passes)
    assert not forks
    assert structurize(LARGE, passes, jobs=3) == sequential_output
    assert len(forks) == 3 and not multiprocessing.active_children()


@pytest.mark.parametrize("output_arguments", [("-o", "in.ll"), ("in.ll", "-output-dir", "out")])
def test_a_killed_worker_is_an_error(command, output_arguments):
    (command.directory / "large.ll").write_text(LARGE)
    before = command.read_files()
    # Only a forked worker inherits the hook.
    prelude = "import multiprocessing; multiprocessing.set_start_method('fork')"
    prelude += build_worker_hook("os.kill(os.getpid(), signal.SIGKILL)")
    _, messages = command("large.ll", *output_arguments, "-j3", prelude=prelude, status=1)
    assert messages.endswith("error: a worker process was killed, perhaps for lack of memory\n")
    assert command.read_files() == before


@pytest.mark.parametrize(("name", "status"), [("SIGINT", 130), ("SIGKILL", -9)])
def test_workers_exit_with_the_command(command, name, status):
    (command.directory / "large.ll").write_text(LARGE)
    before = command.read_files()
    hang_in_worker = build_worker_hook("os.write(1, b'.'); time.sleep(600)")
    with command.start("large.ll", "-j3", "-o", "in.ll", prelude=hang_in_worker) as child:
        assert os.read(child.stdout.fileno(), 1) == b"."
        child.send_signal(getattr(signal, name))
        # The workers inherit the pipes, so they close only when all workers have exited.
        messages = child.communicate(timeout=120)[1]
    assert child.returncode == status
    assert b"Traceback" not in messages
    assert command.read_files() == before


def test_signal_handler_exception_propagates_while_receiving_a_result(monkeypatch):
    receive, parent_pid = Connection.recv, os.getpid()

    def receive_or_time_out(connection):
        if os.getpid() == parent_pid:
            raise TimeoutError
        return receive(connection)

    monkeypatch.setattr(Connection, "recv", receive_or_time_out)
    with pytest.raises(TimeoutError):
        structurize(LARGE, jobs=3)


def test_api_worker_disables_inherited_garbage_collector(monkeypatch, capfd):
    def run(runner, function, run=Runner.run):
        os.write(2, b"+" if gc.isenabled() else b"-")
        return run(runner, function)

    monkeypatch.setattr(Runner, "run", run)
    structurize(LARGE, jobs=3)
    assert capfd.readouterr().err == "-" * len(FUNCTIONS)
    assert gc.isenabled()
