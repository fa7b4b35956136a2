"""`-mtriple` and `-mcpu`, and the RUN lines of LLVM's own tests."""

import re
import shlex
import subprocess

import pytest

from harness.drivers.tools import PUBLIC, needs_public, require_tool
from llvm_structurize import StructurizeError
from llvm_structurize.cli.opt import parse_arguments
from llvm_structurize.lit.runs import parse_run_lines
from llvm_structurize.pipeline.parser import parse_pipeline

TRIPLE = "amdgcn-amd-amdhsa"
FUNCTIONS = """\
define void @minimal() { ret void }
define { i8 } @"odd("(ptr addrspace(1) %p) unnamed_addr addrspace(0) #0 align 4 { unreachable }
define void @inline_attribute() "target-cpu"="gfx900" { ret void }
define void @grouped() #1 { ret void }
attributes #0 = { nounwind }
attributes #1 = { "target-cpu"="gfx1100" }
"""
PRINT_TRIPLE_PASS = """
import sys
from llvm_structurize import register_pass
register_pass("spy")(lambda function: print(function.module.triple, file=sys.stderr))
"""


@pytest.mark.parametrize(
    "prefix",
    ["", "\ufeff", '; one\ntarget triple = "x86_64"\n', '\ufefftarget triple = "x86_64"\n'],
)
def test_the_target_is_set_as_opt_sets_it(command, prefix):
    def run_opt(text, *options):
        return subprocess.check_output([require_tool("opt-22"), "-S", *options], input=text)

    options = (f"-mtriple={TRIPLE}", "-mcpu=gfx90a")
    text = (prefix + FUNCTIONS).encode()
    output, triples = command("-S", "-p", "spy", *options, input=text, prelude=PRINT_TRIPLE_PASS)
    assert triples.split() == [TRIPLE] * 4
    assert run_opt(output) == run_opt(FUNCTIONS.encode(), *options)


@pytest.mark.parametrize("options", [(), ("-split-input-file",)])
def test_target_options_preserve_error_line(command, options):
    text = b"define void @f() {\n  br label %nowhere\n}\n"
    _, messages = command("-mtriple", TRIPLE, "-mcpu=gfx90a", *options, input=text, status=1)
    assert "<stdin>:2:12: error" in messages


@pytest.mark.parametrize("text", ["define", "define void @f(", "define @f() define @g("])
def test_malformed_function_header_is_diagnosed_by_llvm(command, text):
    assert "<stdin>:1:" in command("-mcpu=gfx90a", input=text.encode(), status=1)[1]


@needs_public
def test_llvm_run_lines_are_accepted():
    rejected = []
    for test in sorted((PUBLIC / "llvm").rglob("*.ll")):
        for line in parse_run_lines(test.read_text()).values():
            arguments = shlex.split(re.sub(r"< %s|\|.*", "", line))
            if arguments[0] == "opt":
                try:
                    parse_pipeline(parse_arguments(arguments[1:]).passes)
                except StructurizeError as error:
                    rejected.append(re.search(r"'(.*?)'", error.message)[1])
    expected = {"adce", "cgscc", "-unroll-runtime", "-max-booleans-in-control-flow-hub=1"}
    assert sorted(rejected) == sorted(expected)
