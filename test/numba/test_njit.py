"""`njit` accepts the arguments of `numba.njit`, and affects only the decorated function."""

import pickle
from functools import partial

import numba
import numpy as np
import pytest
from numba.core.compiler import Compiler
from numba.core.errors import TypingError

from harness.generators.numba_functions import collatz
from llvm_structurize import StructurizeError, register_pass, structurize
from llvm_structurize.numba import njit
from llvm_structurize.pipeline.registry import PASSES


def is_in_flow_form(dispatcher):
    texts = dispatcher.inspect_llvm().values()
    assert texts
    try:
        for text in texts:
            structurize(text, "verify<flow>")
    except StructurizeError:
        return False
    return True


@pytest.fixture
def custom_pass():
    yield register_pass("custom")
    del PASSES["custom"]


def test_default_build_of_the_same_function_is_unaffected():
    before, structured, after = numba.njit(collatz), njit(collatz), numba.njit(collatz)
    assert before(27) == structured(27) == after(27) == 111
    assert [is_in_flow_form(build) for build in (before, structured, after)] == [False, True, False]


def test_callers_and_callees_are_unaffected():
    callee = numba.njit(collatz)
    structured = njit(lambda n: callee(n) + callee(n + 1))
    caller = numba.njit(lambda n: structured(n) * 2)
    assert caller(6) == (8 + 16) * 2
    assert [is_in_flow_form(build) for build in (callee, structured, caller)] == [
        False,
        True,
        False,
    ]


@pytest.fixture
def marking_njit(custom_pass):
    """`njit` with a pass that changes a constant, so that a result shows which build ran."""

    @custom_pass
    def change_constant(function):
        for block in function.blocks:
            block.body = block.body.replace("12345", "54321")

    return partial(njit, passes="custom")


def test_pass_output_is_executed(marking_njit):
    assert marking_njit(lambda x: x + 12345)(0) == 54321


def test_pass_output_is_executed_in_a_parallel_loop(marking_njit):
    @marking_njit(parallel=True)
    def fill(values):
        for i in numba.prange(len(values)):
            values[i] += 12345
        return values

    assert fill(np.zeros(3, dtype=np.int64)).tolist() == [54321] * 3


def test_pass_output_is_executed_in_a_callee_that_is_not_inlined(marking_njit):
    @numba.njit(debug=True)
    def callee(x):
        return x + 12345

    assert marking_njit(lambda x: callee(x))(0) == 54321
    assert callee(0) == numba.njit(lambda x: callee(x))(0) == 12345


def test_exception_preserves_its_arguments():
    @njit
    def check(values):
        for value in values:
            if value < 0:
                raise ValueError("negative", value)
        return len(values)

    with pytest.raises(ValueError, match=r"\('negative', -7\)"):
        check((1, -7, 2))
    assert check((1, 7, 2)) == 3
    assert is_in_flow_form(check)


@njit
def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


@njit
def is_even(n):
    return True if n == 0 else is_odd(n - 1)


@njit
def is_odd(n):
    return False if n == 0 else is_even(n - 1)


def test_recursion():
    assert fibonacci(15) == 610
    assert (is_even(10), is_even(7)) == (True, False)
    assert all(map(is_in_flow_form, (fibonacci, is_even, is_odd)))
    assert njit(lambda n: fibonacci(n) + is_odd(n))(7) == 14


def test_recursion_with_a_signature(python):
    program = """
from llvm_structurize.numba import njit
@njit("int64(int64)")
def factorial(n):
    return 1 if n < 2 else n * factorial(n - 1)
print(factorial(10))
"""
    assert python(program) == "3628800"


def test_generator_is_callable_from_compiled_code():
    @njit
    def evens(limit):
        for n in range(limit):
            if n % 2 == 0:
                yield n

    def total(limit):
        result = 0
        for n in evens(limit):
            result += n
        return result

    assert njit(total)(10) == numba.njit(total)(10) == 20
    assert is_in_flow_form(evens)


def test_object_mode_block():
    @njit
    def digits(n):
        if n < 0:
            return -1
        with numba.objmode(count="int64"):
            count = len(format(n, ","))
        return count

    assert (digits(-1), digits(1234)) == (-1, 5)
    assert is_in_flow_form(digits)


def test_each_lazy_overload_is_structurized():
    structured = njit(collatz)
    assert structured(6) == structured(6.0) == 8
    assert len(structured.signatures) == 2
    assert is_in_flow_form(structured)


@pytest.mark.parametrize(
    ("signatures", "count"),
    [("int64(int64)", 1), ((numba.int64,), 1), (["int64(int32)", "int64(int64)"], 2)],
)
def test_explicit_signatures_compile_eagerly_and_exclusively(signatures, count):
    structured = njit(signatures)(collatz)
    assert len(structured.signatures) == count
    assert is_in_flow_form(structured)
    assert structured(6) == 8
    with pytest.raises(TypeError, match="No matching definition"):
        structured(1j)


def test_numba_options_apply():
    assert njit(error_model="numpy")(lambda x: 1.0 / x)(0.0) == float("inf")

    @njit(locals={"narrow": numba.uint8})
    def wrap(x):
        narrow = x
        return narrow

    assert wrap(257) == 1


def test_custom_pipeline_class_runs():
    compiled_names = []

    class RecordingCompiler(Compiler):
        def define_pipelines(self):
            compiled_names.append(self.state.func_id.func_name)
            return super().define_pipelines()

    assert is_in_flow_form(njit("int64(int64)", pipeline_class=RecordingCompiler)(collatz))
    assert compiled_names == ["collatz"]


@pytest.mark.parametrize("signature", [None, "int64(int64)"])
def test_pickle_preserves_the_pipeline(signature, python, tmp_path):
    structured = njit(signature, passes="scopenested")(collatz)
    assert pickle.loads(pickle.dumps(structured)) is structured
    (tmp_path / "structured.pickle").write_bytes(pickle.dumps(structured))
    program = """
import pickle
structured = pickle.load(open("structured.pickle", "rb"))
result, text = structured(27), structured.inspect_llvm(structured.signatures[0])
print(result, structured.passes, "dx.BranchKind" in text)
"""
    assert python(program) == "111 scopenested True"


def test_invalid_pipeline_is_rejected_at_decoration():
    with pytest.raises(StructurizeError, match="did you mean 'structurizecfg'"):
        njit(passes="structurisecfg")


def test_verification_error_is_raised_at_compilation():
    with pytest.raises(StructurizeError, match="not in Flow form"):
        njit(passes="verify<flow>")(collatz)(6)


def test_invalid_ir_from_a_pass_is_an_error_even_with_debug_info(custom_pass):
    @custom_pass
    def reverse_instructions(function):
        for block in function.blocks:
            block.body = "\n".join(reversed(block.body.split("\n"))) + "\n"

    with pytest.raises(StructurizeError, match="does not dominate"):
        njit(passes="custom", debug=True)(collatz)(6)


def test_numba_errors_propagate():
    with pytest.raises(TypingError):
        njit(lambda x: x.nothing)(1)
    with pytest.raises(TypeError, match="already jitted"):
        njit(numba.njit(collatz))


def test_disable_jit_returns_the_python_function(monkeypatch):
    monkeypatch.setattr(numba.config, "DISABLE_JIT", True)
    assert njit("int64(int64)")(collatz) is collatz
