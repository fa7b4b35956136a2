"""No LLVM worker outlives its command, or an interrupted call."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from harness.drivers.tools import ROOT

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")

# A mock of a slow code generator: the stage after structurization records its PID and spins.
SLOW_WORKER = """#!{python}
import os, sys
from llvm_structurize.binding import worker_main

generate = worker_main._REQUEST_HANDLERS["generate"]

def spin_in_last_stage(cleanup, source, upgrade, output_kind, *rest):
    if output_kind in ("assembly", "object"):
        open(os.path.join({directory!r}, f"{{os.getpid()}}.busy"), "w").close()
        while True:
            pass
    return generate(cleanup, source, upgrade, output_kind, *rest)

worker_main._REQUEST_HANDLERS["generate"] = spin_in_last_stage
sys.argv = sys.argv[2:]
worker_main.serve()
"""

INTERRUPTED_CALL = """
import sys
from llvm_structurize.targets import compile_amdgpu
try:
    compile_amdgpu(open("examples/kernel.ll").read(), "gfx90a", tune=True)
except KeyboardInterrupt:
    sys.stdin.read()
"""

SLOW_SUBPROCESS_CALL = """
import sys
from llvm_structurize import structurize
from llvm_structurize.pipeline import parallel

program = "import os, sys, time; sys.stdin.buffer.read(); "
program += "open(f'{sys.argv[1]}/{os.getpid()}.busy', 'w').close(); time.sleep(60)"
parallel.MIN_HUGE_BLOCK_COUNT = 1
parallel.build_isolated_command = lambda *_: [sys.executable, "-c", program, sys.argv[1]]
structurize(open("examples/kernel.ll").read())
"""


def wait_until(condition, timeout=30):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


@contextmanager
def start_with_busy_worker(directory, *arguments):
    """Yield a Python process once one of its workers spins, and a function that lists such
    workers."""
    worker = directory / "python"
    worker.write_text(SLOW_WORKER.format(python=sys.executable, directory=str(directory)))
    worker.chmod(0o755)
    environment = {**os.environ, "LLVM_STRUCTURIZE_PYTHON": str(worker), "PYTHONPATH": str(ROOT)}

    def list_busy_workers():
        return list(filter(is_running, (int(path.stem) for path in directory.glob("*.busy"))))

    with subprocess.Popen(
        [sys.executable, *arguments],
        cwd=ROOT,
        env=environment,
        stdin=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            wait_until(list_busy_workers)
            yield process, list_busy_workers
        finally:
            process.kill()
            for pid in list_busy_workers():
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)


@pytest.mark.parametrize(
    ("flags", "signal_number", "status"),
    [
        ("-mcpu=gfx90a examples/kernel.ll", signal.SIGTERM, -signal.SIGTERM),
        ("-mcpu=gfx90a -tune examples/kernel.ll", signal.SIGINT, 130),
        ("examples/shader.ll", signal.SIGKILL, -signal.SIGKILL),  # Its worker is a fork.
    ],
    ids=["sigterm", "ctrl-c-under-tune", "sigkill"],
)
def test_busy_workers_exit_with_the_command(tmp_path, flags, signal_number, status):
    arguments = ["-m", "llvm_structurize.cli.llc", "-filetype=null", *flags.split()]
    with start_with_busy_worker(tmp_path, *arguments) as (command, list_busy_workers):
        command.send_signal(signal_number)
        assert command.wait(30) == status
        wait_until(lambda: not list_busy_workers(), timeout=10)


def test_interrupted_tuning_stops_its_workers_while_program_continues(tmp_path):
    with start_with_busy_worker(tmp_path, "-c", INTERRUPTED_CALL) as (program, list_busy_workers):
        program.send_signal(signal.SIGINT)
        wait_until(lambda: not list_busy_workers(), timeout=10)
        program.stdin.close()
        assert program.wait(10) == 0


def test_subprocess_for_huge_function_exits_with_its_parent(tmp_path):
    arguments = "-c", SLOW_SUBPROCESS_CALL, str(tmp_path)
    with start_with_busy_worker(tmp_path, *arguments) as (program, list_busy_workers):
        program.kill()
        wait_until(lambda: not list_busy_workers(), timeout=10)
