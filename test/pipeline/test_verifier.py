"""Verifying only the edited functions gives the same result as verifying the whole module."""

from types import SimpleNamespace

import pytest

from harness.generators import layouts, shapes
from harness.oracles.invariants import merge_modules
from llvm_structurize import Module, StructurizeError, structurize
from llvm_structurize.binding import llvm
from llvm_structurize.ir.extract import FunctionExtractor
from llvm_structurize.pipeline import verifier

LONG_INITIALIZER = ", ".join(["i8 1"] * 200)
TEXT = f"""\
%pair = type {{ i8, i8 }}
@table = internal constant [200 x i8] [{LONG_INITIALIZER}], align 1
@mark = global ptr blockaddress(@marked, %end)
@short = alias void (), ptr @aliased
declare i32 @unwind(...)

define void @aliased() {{ ret void }}
define void @"callee"() personality ptr @unwinder {{ call void @unused() ret void }}
define i32 @unwinder(...) {{ ret i32 0 }}
define void @unused() {{ ret void }}
define void @marked() {{ br label %end end: ret void }}

define i8 @edited(%pair %p) {{
  call void @callee(), !note !0
  %x = load i8, ptr @table
  ret i8 %x
}}
!0 = !{{}}
"""


def build_edit(module, old="%x", new="%y"):
    function = module.function("edited")
    return {function.definition.start: (function.definition.end, function.source.replace(old, new))}


def verify_edit(text, *change):
    module = Module(text)
    output_verifier = verifier.OutputVerifier(module, "test")
    output_verifier.add(build_edit(module, *change))
    output_verifier.finish()


def test_extracted_module_contains_only_referenced_definitions():
    module = Module(TEXT)
    extracted = FunctionExtractor(module).extract_module(build_edit(module))
    llvm.verify(extracted)
    names = [function.name for function in Module(extracted).functions]
    assert names == ["aliased", "callee", "unwinder", "marked", "edited"]
    assert LONG_INITIALIZER not in extracted and "ret i8 %y" in extracted


@pytest.mark.parametrize(
    "change",
    [("ret i8", "ret i16"), ("@callee", "@undefined"), ("!0", "!7"), ("ptr @table", "i8 %x")],
)
def test_invalid_edit_is_rejected(change):
    with pytest.raises(StructurizeError, match="test produced invalid IR"):
        verify_edit(TEXT, *change)


def test_invalid_extracted_module_of_valid_module_is_accepted():
    text = TEXT.replace("], align 1", ", i8 2\n]").replace("200 x", "201 x")
    module = Module(text)
    with pytest.raises(llvm.InvalidIRError):
        llvm.verify(FunctionExtractor(module).extract_module(build_edit(module)))
    verify_edit(text)


@pytest.mark.parametrize("form", layouts.FORMS)
def test_extracted_modules_of_real_output_need_no_second_check(monkeypatch, form):
    monkeypatch.setattr(verifier, "_MIN_BATCH_SIZE", 0)
    monkeypatch.setattr(verifier.OutputVerifier, "_verify_whole_module", None)
    text = merge_modules({f"f{n}": shapes.generate("c-like", 20, n, hints=True) for n in range(12)})
    assert structurize(text, form) != text


def test_invalid_edit_in_early_batch_is_rejected(monkeypatch):
    monkeypatch.setattr(verifier, "_MIN_BATCH_SIZE", 0)
    module = Module("define i8 @edited(i8 %x) { ret i8 %x }\ndefine void @g() { ret void }")
    output_verifier = verifier.OutputVerifier(module, "test")
    output_verifier.add(build_edit(module, "ret i8", "ret i16"))
    assert output_verifier._jobs and not output_verifier._pending_edits
    with pytest.raises(StructurizeError, match="test produced invalid IR"):
        output_verifier.finish()


NINE_FUNCTIONS = "".join(f"define i8 @f{n}() {{ ret i8 {n} }}\n" for n in range(9))


@pytest.fixture
def small_batches(monkeypatch):
    """Make each function of `NINE_FUNCTIONS` a batch. Return the outstanding job count at each
    start."""
    monkeypatch.setattr(verifier, "_EXTRA_WORKER_SIZE", 8)
    monkeypatch.setattr(verifier, "_TARGET_BATCH_SIZE", len(NINE_FUNCTIONS) // 9 - 1)
    outstanding, counts = set(), []

    class CountingJob(llvm.VerificationJob):
        def __init__(self, text):
            outstanding.add(self)
            counts.append(len(outstanding))
            super().__init__(text)

        def wait(self):
            outstanding.remove(self)
            super().wait()

    monkeypatch.setattr(llvm, "VerificationJob", CountingJob)
    return counts


def add_functions(output_verifier, functions, invalid_index=None):
    for index, function in enumerate(functions):
        text = function.source.replace("ret i8", "ret i9" if index == invalid_index else "ret i8")
        output_verifier.add({function.definition.start: (function.definition.end, text)})


@pytest.mark.parametrize(("core_count", "max_jobs"), [(1, 1), (2, 2), (3, 3), (8, 4)])
def test_finish_runs_at_most_half_of_the_batches_concurrently(small_batches, core_count, max_jobs):
    module = Module(NINE_FUNCTIONS)
    output_verifier = verifier.OutputVerifier(module, "test", core_count=core_count)
    add_functions(output_verifier, module.functions)
    output_verifier.finish()
    assert small_batches == [min(n, max_jobs) for n in range(1, 9)]  # The last needs no thread.


def test_medium_module_uses_one_worker(monkeypatch, small_batches):
    monkeypatch.setattr(verifier, "_EXTRA_WORKER_SIZE", len(NINE_FUNCTIONS) * 2 // 3)
    module = Module(NINE_FUNCTIONS)
    output_verifier = verifier.OutputVerifier(module, "test", core_count=2)
    add_functions(output_verifier, module.functions)
    output_verifier.finish()
    assert small_batches == [1] * 8


@pytest.mark.parametrize("core_count", [1, 2, 3])
@pytest.mark.parametrize("is_input_job_running", [False, True])
@pytest.mark.parametrize("invalid_index", range(9))
def test_every_edit_is_verified(small_batches, core_count, is_input_job_running, invalid_index):
    module = Module(NINE_FUNCTIONS + " " * 2 * len(NINE_FUNCTIONS))
    input_job = SimpleNamespace(is_running=is_input_job_running, error=None)
    output_verifier = verifier.OutputVerifier(module, "test", input_job, core_count)
    add_functions(output_verifier, module.functions, invalid_index)
    with pytest.raises(StructurizeError, match="test produced invalid IR"):
        output_verifier.verify_during_input_job()
        output_verifier.finish()


def test_one_core_is_reserved_for_input_job(small_batches):
    module = Module(NINE_FUNCTIONS)
    running_job = SimpleNamespace(is_running=True, error=None)
    output_verifier = verifier.OutputVerifier(module, "test", running_job, core_count=3)
    add_functions(output_verifier, module.functions[:4])
    output_verifier.verify_during_input_job()
    assert small_batches == [1, 2, 2, 2]
    output_verifier.finish()


@pytest.mark.parametrize(
    ("edited_count", "node_count", "expect_started"), [(2, 0, True), (8, 0, False), (2, 40, False)]
)
def test_large_batch_does_not_start_during_input_job(
    monkeypatch, edited_count, node_count, expect_started
):
    monkeypatch.setattr(verifier, "_EXTRA_WORKER_SIZE", 8)
    module = Module(NINE_FUNCTIONS + "".join(f"!{n} = !{{}}\n" for n in range(node_count)))
    running_job = SimpleNamespace(is_running=True, error=None)
    output_verifier = verifier.OutputVerifier(module, "test", running_job, core_count=2)
    add_functions(output_verifier, module.functions[:edited_count])
    output_verifier.verify_during_input_job()
    assert bool(output_verifier._jobs) == expect_started
    output_verifier.finish()
