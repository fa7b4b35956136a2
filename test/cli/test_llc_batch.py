"""`llvm-structurize-llc -output-dir` gives each file the output of a command of its own."""

import json
import re
from pathlib import Path

import pytest

from harness.drivers.tools import CASES, ROOT
from llvm_structurize.binding import worker
from llvm_structurize.cli import batch
from llvm_structurize.cli.llc import run_command

KERNEL = (ROOT / "examples" / "kernel.ll").read_text()
SHADER = (ROOT / "examples" / "shader.ll").read_text()
STORE = "define void @store(ptr %p, i32 %x) { store i32 %x, ptr %p ret void }"
INPUTS = {
    "kernel": KERNEL,
    "shader": SHADER,
    "invalid": "define void @f() { br label %nowhere }",
    "aborts": "define i32 @f() { %x = call i32 @llvm.nvvm.read.ptx.sreg.tid.x() ret i32 %x }",
    "warns": (CASES / "regressions" / "musttail-beside-return.ll").read_text(),
    "kernel_copy": KERNEL + ";" * 10_000,
    "shader_copy": SHADER,
    "store": STORE,
    "wide_store": STORE.replace("i32", "i64"),
}


@pytest.fixture(autouse=True)
def _write_inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for stem, text in INPUTS.items():
        Path(f"{stem}.ll").write_text(text)


def run_batch(stems, flags):
    return run_command([*(f"{stem}.ll" for stem in stems), "-output-dir=out", *flags.split()])


def compile_in_new_worker(stem, flags):
    worker._close_idle_workers()
    assert run_command([f"{stem}.ll", "-o", "single", *flags.split()]) == 0
    return Path("single").read_bytes()


def read_outputs():
    return {path.name: path.read_bytes() for path in Path("out").iterdir()}


@pytest.mark.parametrize(("filetype", "suffix", "jobs"), [("obj", ".o", 1), ("asm", ".s", 2)])
def test_failed_files_do_not_affect_the_others(filetype, suffix, jobs, capfd):
    stems = ["kernel", "shader", "invalid", "warns", "aborts", "absent"]
    stems += ["kernel_copy", "shader_copy"]
    assert run_batch(stems, f"-filetype={filetype} -j{jobs}") == 1
    messages = capfd.readouterr().err
    assert re.findall(r"(?m)^(?:llvm-structurize-llc: )?(\w+)\.ll:", messages) == stems[2:6]
    assert "aborts.ll: error: LLVM failed" in messages
    expected = {
        stem + suffix: compile_in_new_worker(stem, f"-filetype={filetype}")
        for stem in ("kernel", "shader", "warns")
    }
    expected |= {f"{stem}_copy{suffix}": expected[stem + suffix] for stem in ("kernel", "shader")}
    assert read_outputs() == expected


def test_llvm_counter_restarts_for_each_file():
    flags = "-mcpu=gfx90a -opt-bisect-limit=30"
    assert run_batch(["kernel", "kernel_copy"], flags) == 0
    expected = compile_in_new_worker("kernel", flags)
    assert read_outputs() == {"kernel.s": expected, "kernel_copy.s": expected}


def test_one_llvm_worker_serves_both_stages_of_all_files(monkeypatch):
    worker._close_idle_workers()
    start_process, started = worker._start_process, []

    def record_start(*arguments):
        started.append(arguments)
        return start_process(*arguments)

    monkeypatch.setattr(worker, "_start_process", record_start)
    assert run_batch(["kernel", "store", "kernel_copy"], "-mcpu=gfx90a") == 0
    assert len(started) == 1


def test_largest_file_starts_first(monkeypatch):
    submitted = []

    def record_tasks(pool, tasks):
        submitted.extend(tasks)
        return map_tasks(pool, submitted)

    map_tasks = batch.WorkerPool.map
    monkeypatch.setattr(batch.WorkerPool, "map", record_tasks)
    assert run_batch(["store", "kernel_copy", "kernel"], "-j2 -filetype=null") == 0
    assert [task.input_path for task in submitted] == ["kernel_copy.ll", "kernel.ll", "store.ll"]
    assert read_outputs() == {}


@pytest.mark.parametrize(
    ("flags", "suffix"), [("-filetype=obj -j2", ".o"), ("-filetype=hsaco -mcpu=gfx90a", ".hsaco")]
)
@pytest.mark.usefixtures("code_object_tools")
def test_each_kernel_has_its_own_interface_file(flags, suffix, capfd):
    flags += " -kernel=store"
    assert run_batch(["store", "kernel", "wide_store"], f"{flags} -kernel-info=info") == 1
    assert "kernel.ll: error: " in capfd.readouterr().err
    stems = ("store", "wide_store")
    assert read_outputs() == {stem + suffix: compile_in_new_worker(stem, flags) for stem in stems}
    types = {
        path.name: json.loads(path.read_text())["arguments"][1]["type"]
        for path in Path("info").iterdir()
    }
    assert types == {"store.json": "i32", "wide_store.json": "i64"}


def test_error_in_intermediate_ir_names_its_input(capfd):
    assert run_batch(["store", "kernel"], "-passes=mergereturn") == 1
    assert "kernel.ll: <after LLVM's early passes>:" in capfd.readouterr().err
    assert list(read_outputs()) == ["store.s"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-filetpe=obj", "unknown option '-filetpe=obj'"),
        ("-passes=structurize-cfg", "structurize-cfg"),
        ("-j0", "-j must be at least 1"),
        ("-o -", "no -o"),
        ("sub/store.bc", "have the same output path 'out/store.s'"),
        ("-kernel=store -kernel-info=k.json", "takes a directory, not 'k.json'"),
        ("-kernel=store -library=absent.ll", "absent.ll: error: cannot read"),
    ],
)
def test_invalid_option_is_reported_once(flags, message, capfd):
    assert run_batch(["kernel", "store"], flags) == 1
    messages = capfd.readouterr().err
    assert message in messages
    assert messages.count("error:") == 1
    assert not Path("out").exists()
