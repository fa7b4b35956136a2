"""`structurize()`: input formats, threads and memory use."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import llvmlite.binding as llvm
import pytest
from llvmlite import ir

from harness.drivers.tools import CASES, ROOT, report_missing, scaled
from harness.generators import shapes
from harness.generators.layouts import FORMS
from harness.oracles import jit
from llvm_structurize import StructurizeError, parse_module, structurize
from llvm_structurize.binding import worker

TEXT = (CASES / "nested-loops-share-exit.ll").read_text()
INVALID = (CASES / "invalid-with-debug-info.ll.txt").read_text()
DEBUG = (Path(__file__).parent / "ir" / "inputs" / "debug-records.ll").read_text()


def test_str_and_bytes_text_give_same_output():
    result = structurize(TEXT)
    assert "\nFlow:" in result
    assert structurize(TEXT.encode()) == result.encode()


def test_bitcode_input_returns_bitcode():
    result = structurize(llvm.parse_assembly(TEXT, llvm.create_context()).as_bitcode())
    text = str(llvm.parse_bitcode(result, llvm.create_context()))
    jit.assert_same_behavior(TEXT, structurize(text, "verify<flow>"))


@pytest.mark.parametrize("context", [llvm.create_context, llvm.get_global_context])
def test_module_ref_input_returns_new_module_ref_in_same_context(context):
    module = llvm.parse_assembly(TEXT, context())
    module.name = "custom"
    before = str(module)
    result = structurize(module)
    assert (str(module), result.name) == (before, "custom")
    assert result._context is module._context
    module.close()
    jit.assert_same_behavior(TEXT, structurize(str(result), "verify<flow>"))


HANDLE = "%dx.types.Handle = type { ptr }\ndeclare %dx.types.Handle @make()\n"


def test_an_unchanged_module_ref_keeps_its_struct_names():
    module = llvm.parse_assembly(HANDLE + structurize(TEXT), llvm.create_context())
    result = structurize(module)
    assert result is not module and result._context is module._context
    assert str(result) == str(module) and "%dx.types.Handle = type" in str(result)


def test_bitcode_keeps_struct_names_through_a_change():
    module = llvm.parse_assembly(HANDLE + TEXT, llvm.create_context())
    result = str(llvm.parse_bitcode(structurize(module.as_bitcode()), llvm.create_context()))
    assert "%dx.types.Handle = type" in result and "\nFlow:" in result


def test_invalid_module_ref_is_rejected_with_location():
    text = "define i8 @f() {\n  %x = add i8 %x, 1\n  ret i8 %x\n}"
    with pytest.raises(StructurizeError, match=r"\d+:3: error: invalid IR: Only PHI nodes"):
        structurize(llvm.parse_assembly(text, llvm.create_context()))


def test_ir_module_input_returns_text():
    module = ir.Module()
    function = ir.Function(module, ir.FunctionType(ir.VoidType(), [ir.IntType(1)]), "f")
    entry, left, right = (ir.IRBuilder(function.append_basic_block()) for _ in range(3))
    entry.cbranch(function.args[0], left.block, right.block)
    left.ret_void()
    right.ret_void()
    before = str(module)
    assert structurize(module).count("ret void") == 1
    assert str(module) == before


@pytest.mark.parametrize("value", [None, Path("kernel.ll"), ["define"]])
def test_unsupported_input_type_raises_type_error(value):
    with pytest.raises(TypeError, match="expected IR text, bitcode or an llvmlite module"):
        structurize(value)


def test_pickled_error_preserves_location():
    with pytest.raises(StructurizeError) as caught:
        parse_module(INVALID)
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (copy.line, copy.column, str(copy)) == (4, 3, str(caught.value))


def test_invalid_debug_info_is_accepted_as_in_llvm():
    invalid_debug_info = DEBUG.replace(", unit: !0", "")
    assert structurize(invalid_debug_info) == structurize(DEBUG).replace(", unit: !0", "")


def test_debug_info_upgrade_is_restored_in_calling_process():
    """Parsing disables the upgrade process-wide, and must enable it again."""
    with pytest.raises(StructurizeError):
        structurize("nonsense")
    outdated = DEBUG.replace('Version", i32 3', 'Version", i32 1')
    assert "!dbg" not in str(llvm.parse_assembly(outdated, llvm.create_context()))


def list_worker_processes():
    return [idle.process for idle in worker._get_idle_workers()]


def test_worker_is_reused_and_replaced_when_dead():
    expected = structurize(TEXT)
    processes = list_worker_processes()
    assert structurize(TEXT) == expected
    assert list_worker_processes() == processes
    for process in processes:
        process.kill()
        process.wait()
    assert structurize(TEXT) == expected


def test_forked_child_starts_separate_workers():
    program = f"""
import os
from llvm_structurize import structurize
expected = structurize({TEXT!r})
is_parent = os.fork()
assert all(structurize({TEXT!r}) == expected for _ in range(100))
assert not is_parent or os.wait()[1] == 0
"""
    subprocess.run([sys.executable, "-c", program], cwd=ROOT, check=True, timeout=300)


@pytest.mark.parametrize("python", ["/nowhere/python", "false"])
def test_unusable_python_executable_is_reported(monkeypatch, python):
    monkeypatch.setattr(worker, "_idle_workers", {})
    monkeypatch.setattr(sys, "executable", python)
    with pytest.raises(StructurizeError, match="cannot start a process for LLVM"):
        structurize(TEXT)


def test_concurrent_calls_match_sequential_calls():
    def get_output_or_error(job):
        try:
            return structurize(*job)
        except StructurizeError as error:
            return str(error)

    jobs = [
        (text, form) for text in (INVALID, *map(shapes.generate_sample, range(8))) for form in FORMS
    ]
    expected = list(map(get_output_or_error, jobs))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-4)
    try:
        with ThreadPoolExecutor(8) as pool:
            assert list(pool.map(get_output_or_error, jobs * 2)) == expected * 2
    finally:
        sys.setswitchinterval(interval)


_MEASURE_MEMORY_GROWTH = """
import sys
from llvm_structurize import StructurizeError, structurize
from llvm_structurize.binding import worker

def measure_resident_bytes(calls):
    for call in range(calls):
        text = f'@g = constant [50000 x i8] c"{calls:10}{call:49990}"\\n{sys.argv[1]}'
        try:
            structurize(text + "nonsense" * (call % 4 == 0))
        except StructurizeError:
            pass
    pids = ["self", *(idle.process.pid for idle in worker._get_idle_workers())]
    return sum(int(open(f"/proc/{pid}/statm").read().split()[1]) for pid in pids) * 4096

print(-measure_resident_bytes(60) + measure_resident_bytes(int(sys.argv[2])))
"""


def test_repeated_calls_do_not_leak_memory():
    """Retaining each call's text, or its LLVM context, would cost 15 MB."""
    if not Path("/proc/self/statm").exists():
        report_missing("Linux's /proc")
    command = [sys.executable, "-c", _MEASURE_MEMORY_GROWTH, TEXT, str(scaled(300, 10_000))]
    assert int(subprocess.run(command, cwd=ROOT, capture_output=True, check=True).stdout) < 6e6
