"""Exhausted memory, threads or processes, or a missing Python, is never reported as invalid
input."""

import errno
import os
import re
import subprocess
import sys
import threading
from pathlib import Path

import llvmlite.binding
import pytest

from harness.drivers.tools import ROOT
from llvm_structurize import StructurizeError, structurize
from llvm_structurize.binding import llvm, worker, worker_main
from llvm_structurize.pipeline.runner import Runner

TEXT = (ROOT / "examples" / "collatz.ll").read_text()


@pytest.fixture
def empty_worker_pool(monkeypatch):
    monkeypatch.setattr(worker, "_idle_workers", {})
    yield
    worker._close_idle_workers()


@pytest.fixture(scope="module")
def large_module_path(tmp_path_factory):
    instructions = "".join(f"  %value{n + 1} = add i32 %value{n}, {n}\n" for n in range(1000))
    body = f"(i32 %value0) {{\n{instructions}  ret i32 %value1000\n}}\n"
    path = tmp_path_factory.mktemp("resources") / "large.ll"
    path.write_text("".join(f"define i32 @f{n}{body}" for n in range(115)))
    assert path.stat().st_size > 4e6
    return path


def run_with_ulimit(kilobytes, path):
    script = f'ulimit -v {kilobytes}; exec "$0" -m llvm_structurize -disable-output "$1"'
    command = ["bash", "-c", script, sys.executable, path]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=120)


def test_large_file_fits_in_limited_address_space(large_module_path):
    result = run_with_ulimit(600_000, large_module_path)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize("kilobytes", [120_000, *range(170_000, 260_000, 15_000)])
def test_exhausted_address_space_is_reported(large_module_path, kilobytes):
    result = run_with_ulimit(kilobytes, large_module_path)
    assert result.returncode or kilobytes > 120_000, "LLVM's library alone is larger"
    if result.returncode:
        assert result.returncode == 1
        assert "out of memory" in result.stderr
        assert "Traceback" not in result.stderr


def build_metadata_chain(length):
    nodes = "".join(f"!{n} = !{{!{n + 1}}}\n" for n in range(length))
    return f"!root = !{{!0}}\n{nodes}!{length} = !{{}}\n"


def test_only_input_that_overflows_the_stack_gets_a_larger_one(monkeypatch, large_module_path):
    stack_sizes, execute = [], worker.Worker.execute
    monkeypatch.setattr(
        worker.Worker, "execute", lambda *a: stack_sizes.append(a[1].stack_size) or execute(*a)
    )
    llvm.verify(large_module_path.read_text())
    assert stack_sizes == [0]
    llvm.verify(build_metadata_chain(100_000))
    assert 0 < stack_sizes[-1] < 256 << 20


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_huge_module_is_not_parsed_in_reused_worker(empty_worker_pool, large_module_path):
    def get_peak_kilobytes():
        llvm.verify("")  # The response implies that the worker has finished its cleanup.
        (idle,) = worker._get_idle_workers()
        status = Path(f"/proc/{idle.process.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s*(\d+)", status)[1])

    text = large_module_path.read_text()
    text += text.replace("@f", "@g") + text.replace("@f", "@h")
    before = get_peak_kilobytes()
    llvm.verify(text)
    assert get_peak_kilobytes() - before < 3 * len(text) / 1024  # The request, and not the module.
    with pytest.raises(llvm.InvalidIRError, match="undefined value '%absent'"):
        llvm.verify(text + "define i32 @last() { ret i32 %absent }")
    assert "Flow" in structurize(TEXT)


def test_in_process_stack_size_depends_on_definition_count(monkeypatch, large_module_path):
    stack_sizes, run_with_stack_size = [], worker_main.run_with_stack_size
    monkeypatch.setattr(
        worker_main,
        "run_with_stack_size",
        lambda *a: stack_sizes.append(a[0]) or run_with_stack_size(*a),
    )
    for text in (large_module_path.read_text(), build_metadata_chain(100_000)):
        llvm.load_module_ref(text, llvmlite.binding.create_context())
    assert stack_sizes[0] == 8 << 20 < stack_sizes[1] < 256 << 20


def test_thread_exhaustion_falls_back_or_is_reported(monkeypatch):
    def raise_resource_error(thread):
        raise RuntimeError("can't start new thread")

    long_text = TEXT + " " * llvm.MAX_SHORT_TEXT_SIZE
    expected = structurize(long_text)
    monkeypatch.setattr(threading.Thread, "start", raise_resource_error)
    assert structurize(long_text) == expected
    with pytest.raises(StructurizeError, match=r"out of .*threads"):
        structurize(llvmlite.binding.parse_assembly(TEXT))


def test_process_exhaustion_is_reported(monkeypatch, empty_worker_pool):
    def raise_resource_error(*arguments, **options):
        raise OSError(errno.EAGAIN, os.strerror(errno.EAGAIN))

    monkeypatch.setattr(subprocess, "Popen", raise_resource_error)
    with pytest.raises(StructurizeError, match="out of processes"):
        structurize(TEXT)


@pytest.mark.parametrize(("name", "value"), [("frozen", True), ("executable", None)])
def test_missing_interpreter_error_names_environment_variable(
    monkeypatch, empty_worker_pool, name, value
):
    python, expected = sys.executable, structurize(TEXT)
    worker._close_idle_workers()
    monkeypatch.setattr(sys, name, value, raising=False)
    with pytest.raises(StructurizeError, match="set LLVM_STRUCTURIZE_PYTHON"):
        structurize(TEXT)
    monkeypatch.setenv("LLVM_STRUCTURIZE_PYTHON", python)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    assert structurize(TEXT) == expected


def test_program_as_sys_executable_does_not_start_recursively(tmp_path):
    program = tmp_path / "program"
    program.write_text(f"""#!{sys.executable}
import sys
sys.path.insert(0, {str(ROOT)!r})
sys.executable = sys.argv[0]
with open({str(tmp_path / "starts")!r}, "a") as log:
    log.write("+")
    assert log.tell() < 5
from llvm_structurize import structurize
structurize("")
""")
    program.chmod(0o755)
    result = subprocess.run([program], capture_output=True, text=True, timeout=60)
    assert "LLVM_STRUCTURIZE_PYTHON" in result.stderr
    assert (tmp_path / "starts").read_text() == "++"


def test_missing_llvmlite_is_reported(monkeypatch, empty_worker_pool):
    monkeypatch.setitem(sys.modules, "llvmlite", None)
    with pytest.raises(StructurizeError, match="llvmlite is not installed"):
        structurize(TEXT)


def test_short_text_uses_no_thread_and_one_worker(monkeypatch, empty_worker_pool):
    monkeypatch.delattr(threading.Thread, "start")
    assert structurize(TEXT) != TEXT
    with pytest.raises(StructurizeError, match="expected top-level entity"):
        structurize(TEXT + "nonsense")
    assert len(worker._get_idle_workers()) == 1


def test_short_job_raises_on_every_wait(empty_worker_pool):
    job = llvm.ShortVerificationJob("nonsense")
    for _ in range(2):
        with pytest.raises(llvm.InvalidIRError, match="expected top-level entity"):
            job.wait()


def test_worker_with_unread_response_is_not_reused(monkeypatch, empty_worker_pool):
    def raise_interrupt(*_):
        raise KeyboardInterrupt

    structurize(TEXT)
    (first_worker,) = worker._get_idle_workers()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Runner, "run", raise_interrupt)
        structurize(TEXT)
    assert first_worker.process.returncode is not None
    with pytest.raises(StructurizeError, match="expected top-level entity"):
        structurize("nonsense")
