"""A subprocess processes huge functions, with the same results as the calling process."""

import gc
import os
import signal
import subprocess
import sys
import warnings

import pytest

from harness.generators import shapes
from harness.oracles.invariants import FORMS, merge_modules
from llvm_structurize import Sources, StructurizeError, structurize
from llvm_structurize.pipeline import parallel
from llvm_structurize.pipeline.registry import PASSES, Pass, PassKind
from llvm_structurize.pipeline.runner import Runner

TEXT = merge_modules(
    {
        "small": shapes.generate("c-like", 20, 1, hints=True),
        "huge": shapes.generate("c-like", 200, 2, hints=True, uniform="some"),
    }
)
INDIRECT = "define void @jumps(ptr %p) {\n  indirectbr ptr %p, [label %a]\na:\n  ret void\n}\n"
INVALID = "define void @bad(i1 %c) {\n  br i1 %c, label %a, label %nowhere\na:\n  ret void\n}\n"


@pytest.fixture
def local_functions(monkeypatch):
    """The names of the functions that this process runs the pipeline on."""
    names, run = [], Runner.run
    monkeypatch.setattr(Runner, "run", lambda self, f: names.append(f.name) or run(self, f))
    return names


@pytest.fixture
def lower_threshold(monkeypatch):
    return lambda: monkeypatch.setattr(parallel, "MIN_HUGE_BLOCK_COUNT", 100)


def get_result_and_warnings(text, passes, **options):
    """The output or the error, and the warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = structurize(text, passes, **options)
        except StructurizeError as error:
            result = error.format_diagnostic("error")
    return result, [(warning.filename, str(warning.message)) for warning in caught]


def test_huge_function_runs_in_subprocess_only_if_gc_is_enabled(local_functions):
    text = shapes.generate("c-like", parallel.MIN_HUGE_BLOCK_COUNT + 300, 1)
    subprocess_output = structurize(text)
    assert local_functions == []
    gc.disable()
    try:
        assert structurize(text) == subprocess_output != text
    finally:
        gc.enable()
    assert local_functions == ["f"]


@pytest.mark.parametrize(
    "passes",
    [*FORMS.values(), "scopenested<clone-budget=0>,lower-switch,spirv-structurizer,verify<spirv>"],
)
def test_subprocess_output_matches_in_process_output(local_functions, lower_threshold, passes):
    expected = structurize(TEXT, passes)
    lower_threshold()
    assert structurize(TEXT, passes) == expected
    assert local_functions == ["small", "huge"]


def test_divergence_sources_are_passed_to_subprocess(local_functions, lower_threshold):
    passes, sources = "structurizecfg<skip-uniform-regions>", Sources(kernels=("*",))
    expected = structurize(TEXT, passes, sources=sources)
    assert expected != structurize(TEXT, passes)
    lower_threshold()
    local_functions.clear()
    assert structurize(TEXT, passes, sources=sources) == expected
    assert local_functions == []


@pytest.mark.parametrize(
    ("extra_function", "passes", "message"),
    [
        (INDIRECT, "scopenested<skip-unsupported>", "warning: in function @jumps"),
        (INDIRECT, "scopenested", "error: in function @jumps"),
        (INVALID, "scopenested", "%nowhere"),
    ],
    ids=["skipped", "unsupported", "invalid"],
)
def test_subprocess_diagnostics_match_in_process_diagnostics(
    lower_threshold, capfd, extra_function, passes, message
):
    expected = get_result_and_warnings(TEXT + extra_function, passes)
    assert message in str(expected)
    lower_threshold()
    assert get_result_and_warnings(TEXT + extra_function, passes) == expected
    assert capfd.readouterr() == ("", "")


def test_plugin_runs_in_calling_process(monkeypatch, lower_threshold):
    visited = []
    monkeypatch.setitem(PASSES, "plugin", Pass("plugin", PassKind.PLUGIN, visited.append, ""))
    lower_threshold()
    structurize(TEXT, "structurizecfg,plugin")
    assert [function.name for function in visited] == ["small", "huge"]


def test_mostly_small_functions_run_in_calling_process(local_functions, lower_threshold):
    functions = {f"f{n}": shapes.generate("c-like", 50, n) for n in range(6)}
    lower_threshold()
    structurize(merge_modules({**functions, "huge": shapes.generate("c-like", 200, 2)}))
    assert local_functions == [*functions, "huge"]


def test_the_working_directory_is_not_imported_from(
    local_functions, lower_threshold, monkeypatch, tmp_path
):
    (tmp_path / "typing.py").write_text("raise SystemExit(1)")
    monkeypatch.chdir(tmp_path)
    lower_threshold()
    structurize(TEXT)
    assert local_functions == []


@pytest.mark.parametrize("failure", ["frozen", "no-such-python", "killed", "no output"])
def test_subprocess_failure_falls_back_and_is_logged(
    local_functions, lower_threshold, monkeypatch, caplog, failure
):
    caplog.set_level("INFO", "llvm_structurize")
    expected = structurize(TEXT)
    programs = {"killed": "import os; os.kill(os.getpid(), 9)", "no output": ""}
    if failure == "frozen":
        monkeypatch.setattr(sys, "frozen", True, raising=False)
    else:
        command = [sys.executable, "-c", programs[failure]] if failure in programs else [failure]
        monkeypatch.setattr(parallel, "build_isolated_command", lambda *_: command)
    lower_threshold()
    assert structurize(TEXT) == expected
    assert local_functions == ["small", "huge"] * 2
    assert [message.partition(":")[0] for message in caplog.messages] == [
        "running the passes in this process",
        "running the passes in a subprocess",
        "the subprocess returned no result",
        "rerunning 2 functions in this process",
    ]


def test_a_program_that_embeds_python_is_not_started_again(
    local_functions, lower_threshold, monkeypatch
):
    expected = structurize(TEXT)
    monkeypatch.setenv("LLVM_STRUCTURIZE_PYTHON", sys.executable)
    monkeypatch.setattr(sys, "executable", "editor")
    commands = []
    monkeypatch.setattr(subprocess, "Popen", lambda command, **_: commands.append(command))
    lower_threshold()
    assert structurize(TEXT) == expected
    assert (commands, local_functions) == ([], ["small", "huge"] * 2)


def test_signal_handler_exception_propagates_and_kills_subprocess(lower_threshold, monkeypatch):
    def raise_timeout(number, frame):
        raise TimeoutError

    processes, popen = [], subprocess.Popen
    structurize(TEXT)
    # Once the subprocess has read its input, the calling process is waiting for it.
    program = "import os, sys, time; sys.stdin.read(); "
    program += f"os.kill({os.getpid()}, {signal.SIGUSR1:d}); time.sleep(600)"
    monkeypatch.setattr(
        parallel, "build_isolated_command", lambda *_: [sys.executable, "-c", program]
    )
    monkeypatch.setattr(
        subprocess, "Popen", lambda *a, **k: processes.append(popen(*a, **k)) or processes[-1]
    )
    lower_threshold()
    previous_handler = signal.signal(signal.SIGUSR1, raise_timeout)
    try:
        with pytest.raises(TimeoutError):
            structurize(TEXT)
    finally:
        signal.signal(signal.SIGUSR1, previous_handler)
    assert processes[-1].returncode == -signal.SIGKILL
