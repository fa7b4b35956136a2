"""Compares the example back end's C, compiled and run, with the JIT's execution of the IR."""

import functools
import itertools
import re
import runpy
import subprocess
import sys

import pytest

from harness.drivers.tools import CASES, ROOT, require_tool, scaled
from harness.generators import shapes
from harness.oracles import jit

SCRIPT = ROOT / "examples" / "c_backend.py"
EXAMPLE = runpy.run_path(str(SCRIPT))
RUNTIME = r"""
#include <stdio.h>
void emit(uint32_t value) { printf("%d ", (int32_t)value); }
uint32_t wave(uint32_t value) { emit(value); return value; }
static void show(uint32_t result) { printf("%d\n", (int32_t)result); }
"""
SWAP = """
define i32 @f(i32 %a, i32 %b) {
entry:
  br label %loop
loop:
  %x = phi i32 [ %a, %entry ], [ %y, %loop ]
  %y = phi i32 [ %b, %entry ], [ %x, %loop ]
  %i = phi i8 [ -3, %entry ], [ %next, %loop ]
  %next = add i8 %i, 1
  %again = icmp sle i8 %next, 0
  br i1 %again, label %loop, label %done
done:
  %r = sub i32 %x, %y
  ret i32 %r
}
"""


def build_arithmetic_function():
    """Return a function that emits the result of every operation that the example supports."""
    lines = ["%l = trunc i32 %a to i16", "%t = trunc i32 %b to i16", "%m = and i16 %t, 6"]
    lines += ["%r = add i16 %m, 2"]
    for name in EXAMPLE["OPERATORS"]:
        is_compare = EXAMPLE["OPERATORS"][name] in ("==", "!=", "<", "<=", ">", ">=")
        operation, type_ = (f"icmp {name}", "i1") if is_compare else (name, "i16")
        lines += [f"%{name} = {operation} i16 %l, %r"]
        for cast in ("zext", "sext"):
            lines += [f"%{name}.{cast} = {cast} {type_} %{name} to i32"]
            lines += [f"call void @emit(i32 %{name}.{cast})"]
    lines += ["%s = select i1 %slt, i32 %a, i32 -5", "%z = freeze i32 %s", "ret i32 %z"]
    return "\n".join(["declare void @emit(i32)", "define i32 @f(i32 %a, i32 %b) {", *lines, "}"])


def generate_sources(group):
    if group == "cases":
        cases = [jit.normalize_module(path.read_text()) for path in sorted(CASES.glob("*.ll"))]
        return [*cases, SWAP, build_arithmetic_function()]
    return [
        shapes.generate_sample(seed, effects="call", types=()) for seed in range(scaled(40, 500))
    ]


@functools.cache
def compute_expected_runs(group):
    """Return each function's text with its returning runs, as (arguments, effects and result)."""
    expected_runs = []
    for text in generate_sources(group):
        inputs = list(itertools.product((0, 1), repeat=3)) if "@f(i1" in text else jit.INPUTS
        runs = zip(inputs, jit.run(text, inputs), strict=True)
        returning_runs = [
            (args, [*trace, result]) for args, (result, trace) in runs if type(result) is int
        ]
        assert returning_runs
        expected_runs.append((text, returning_runs))
    return expected_runs


def run_c(source, directory):
    (directory / "main.c").write_text(source)
    subprocess.run(
        [require_tool("cc"), "-std=c11", "-o", "main", "main.c"], cwd=directory, check=True
    )
    process = subprocess.run([directory / "main"], capture_output=True, check=True, timeout=60)
    return [list(map(int, line.split())) for line in process.stdout.splitlines()]


@pytest.mark.parametrize("jumps", [False, True])
@pytest.mark.parametrize("group", ["cases", "generated"])
def test_c_output_matches_jit_execution(group, jumps, tmp_path):
    fragments, calls, expected = [], [], []
    for index, (text, runs) in enumerate(compute_expected_runs(group)):
        fragments.append(EXAMPLE["translate_to_c"](text.replace("@f(", f"@f{index}("), jumps))
        calls += [f"show(f{index}{arguments});" for arguments, _ in runs]
        expected += [(index, outcome) for _, outcome in runs]
    source = "\n".join([*fragments, RUNTIME, "int main(void) {", *calls, "}"])
    assert not re.search(r"\bgoto\b", source)
    assert ("continue;" in source) == jumps
    for (index, outcome), actual in zip(expected, run_c(source, tmp_path), strict=True):
        assert actual == outcome, f"function {index}"


def run_script(*arguments):
    return subprocess.run([sys.executable, SCRIPT, *arguments], capture_output=True, text=True)


def test_runs_as_a_script(tmp_path):
    output = run_script("--jumps", ROOT / "examples" / "collatz.ll").stdout
    main = "int main(void) { show(collatz(27, 200)); show(collatz(27, 9)); }"
    assert run_c(output + RUNTIME + main, tmp_path) == [[111], [-1]]


def test_error_names_unsupported_instruction(tmp_path):
    path = tmp_path / "memory.ll"
    path.write_text("define void @f() {\n  %p = alloca i32\n  ret void\n}\n")
    process = run_script(path)
    assert process.returncode == 1
    assert "in function @f: the instruction 'alloca' is not supported" in process.stderr
