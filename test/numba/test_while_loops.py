"""Patched bytecode has one loop for each loop in the source, and behaves as before."""

import sys
from types import FunctionType

import pytest

from harness.drivers.tools import scaled
from harness.generators.python_loops import generate_function
from harness.oracles.python_loops import find_loops, find_source_loops, trace_calls
from llvm_structurize.numba.while_loops import BytecodeError, undo_loop_inversion


def compile_function(source):
    namespace = {}
    exec(source, namespace)
    return namespace["f"]


def check_patched_function(source):
    original = compile_function(source)
    patched = FunctionType(undo_loop_inversion(original.__code__), original.__globals__)
    assert find_loops(patched.__code__) == find_source_loops(source), source
    for seed in range(3):
        assert trace_calls(patched, seed) == trace_calls(original, seed), source


def test_generated_functions():
    sources = [generate_function(seed) for seed in range(scaled(100, 3000))]
    for source in [source for source in sources if len(source) < 2500]:
        check_patched_function(source)


@pytest.mark.parametrize("test", ["True", "flip"])
def test_back_edges_at_the_limit_of_a_one_byte_argument(test):
    for pass_count in range(215, 260):
        prefix = f"def f(flip):\n while {test}:\n  if flip():\n   continue\n"
        check_patched_function(prefix + "  pass\n" * pass_count + "  flip()\n")


@pytest.mark.skipif(not (3, 11) <= sys.version_info < (3, 14), reason="it needs relative jumps")
def test_back_edge_that_cannot_be_encoded_is_an_error():
    prefix = "def f(flip):\n while True:\n  while flip():\n   if flip():\n    continue\n   flip()\n"
    messages = []
    for pass_count in range(180, 240):
        try:
            check_patched_function(prefix + "  pass\n" * pass_count + "  flip()\n")
        except BytecodeError as error:
            messages.append(str(error))
    (message,) = messages
    assert message.startswith("<string>:2: ") and "add a 'pass'" in message


def test_code_without_continue_is_not_copied():
    code = compile_function("def f(flip):\n while flip():\n  while flip():\n   flip()").__code__
    assert undo_loop_inversion(code) is code
