"""Runs functions with llvmlite's JIT, and compares their results and side effects.

An outcome is (result, trace). The trace is a tuple of the values passed to @emit and @wave or
stored to @trace, in order. The result is a signed integer, or the reason why there is none. Every
branch counts as a step, so a function that never returns is stopped.
"""

import ctypes
import functools
import itertools
import random
import re
import threading
from contextlib import contextmanager
from pathlib import Path

import llvmlite.binding as llvm

from harness.generators.statements import TRACE_SIZE

STEP_LIMIT = "step limit"  # The function exceeded `max_steps`.
EFFECT_LIMIT = "effect limit"  # The function reached `max_effects` side effects.
UNREACHABLE = "unreachable"

_rng = random.Random(0)
INPUTS = (
    *((0, 0), (1, 0), (0, 1), (1, 2), (2, 4), (3, 3), (4, 2), (5, 7), (6, 6), (7, 5), (15, 9)),
    (-1, -1),
    *((_rng.randrange(-(2**31), 2**31), _rng.randrange(-(2**31), 2**31)) for _ in range(12)),
)

# These match the text as LLVM prints it.
_GPU_ONLY_SYNTAX = re.compile(
    r"^(?:target |declare .*@llvm\.spv\.\w+\.merge|  .*call token @llvm\.experimental\.conv"
    r"|  .*call .*@llvm\.spv\.\w+\.merge).*\n"
    r'| \[ "convergencectrl"\(token [^)]*\) \]',
    re.MULTILINE,
)
_BRANCH = re.compile(r"\n(?=  (?:br|switch) )")
_SIGNATURE = re.compile(r"^define [^@\n]*@([\w.]+)\((.*)\)", re.MULTILINE)
_HOOKS = "declare void @harness.step()\ndeclare void @harness.trap()\n"
TRACE_LOCK = threading.Lock()  # The runtime has one trace.


def run(text, inputs=INPUTS, *, name="f", **limits):
    """Return the outcome of the function `name` for each of `inputs`, up to three integers.

    By default, a function of i1 parameters gets every combination of them.
    """
    return run_all(text, inputs, names=[name], **limits)[name]


def run_all(text, inputs=INPUTS, *, names=None, max_effects=TRACE_SIZE // 2, max_steps=None):
    """Map each function's name to its outcomes. One module of many functions compiles faster."""
    text = normalize_module(text)
    parameters = dict(_SIGNATURE.findall(text))
    text, branch_count = instrument_module(text)
    # Enough for a flattened form, which may execute every block in each loop iteration.
    max_steps = max_steps or 1_000_000 + 2_000 * branch_count
    runtime = get_runtime()
    with TRACE_LOCK, open_engine(text) as engine:
        return {
            name: [
                runtime.call(address, arguments, max_effects, max_steps)
                for address in [engine.get_function_address(name)]
                for arguments in _select_inputs(inputs, parameters[name])
            ]
            for name in names or parameters
        }


def assert_same_behavior(before, after, inputs=INPUTS, *, names=None, **limits):
    """Assert that every function of `before` has the same results and side effects in `after`."""
    expected = run_all(before, inputs, names=names, **limits)
    assert_outcomes(expected, after, inputs, **limits)


def assert_outcomes(expected, text, inputs=INPUTS, **limits):
    """Assert that `text` has the outcomes `expected`, from `run_all`."""
    actual = run_all(text, inputs, names=list(expected), **limits)
    for name, outcomes in expected.items():
        if outcomes == actual[name]:
            continue
        for index, (old, new) in enumerate(zip(outcomes, actual[name], strict=True)):
            if not _is_equivalent(old, new):
                raise AssertionError(f"@{name}, input {index}: {_describe_difference(old, new)}")


def normalize_module(text):
    """Verify the module `text`, and return it reprinted without GPU-only constructs."""
    with llvm.create_context() as context, llvm.parse_assembly(text, context) as module:
        module.verify()
        return _GPU_ONLY_SYNTAX.sub("", str(module))


@contextmanager
def open_engine(text):
    """Yield an engine with the code of `text`, and free it and its context afterward."""
    with llvm.create_context() as context, create_engine(text, context) as engine:
        yield engine


def create_engine(text, context):
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_default_triple().create_target_machine(opt=0, jit=True)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(text, context), machine)
    engine.finalize_object()
    return engine


def instrument_module(text):
    text, branch_count = _BRANCH.subn("\n  call void @harness.step()\n", text)
    text = text.replace("\n  unreachable", "\n  call void @harness.trap()\n  unreachable")
    return text + _HOOKS, branch_count


def _select_inputs(inputs, parameters):
    kinds = [parameter.split()[0] for parameter in parameters.split(",") if parameter]
    if inputs is INPUTS and set(kinds) == {"i1"}:
        return itertools.product((0, 1), repeat=len(kinds))
    return inputs


def _is_equivalent(old, new):
    if old[0] == STEP_LIMIT == new[0]:
        # The two consume steps at different rates, so only the common prefix is compared.
        return all(left == right for left, right in zip(old[1], new[1], strict=False))
    return old == new


def _describe_difference(old, new):
    pairs = enumerate(itertools.zip_longest(old[1], new[1]))
    for index, (expected, actual) in pairs:
        if expected != actual:
            return f"side effect {index} was {expected} and is now {actual} (result {new[0]})"
    return f"the result was {old[0]} and is now {new[0]}"


class _Runtime:
    def __init__(self):
        self.context = llvm.create_context()
        self.engine = create_engine(
            Path(__file__).with_name("runtime.ll").read_text(), self.context
        )
        address = self.engine.get_global_value_address
        for name in ("emit", "wave", "trace", "trace.length", "harness.step", "harness.trap"):
            llvm.add_symbol(name, address(name))
        integer = ctypes.c_int32
        self.trace = (integer * TRACE_SIZE).from_address(address("trace"))
        self.length = integer.from_address(address("trace.length"))
        self.result = integer.from_address(address("harness.result"))
        self.max_effects = integer.from_address(address("harness.max_effects"))
        self.remaining_steps = ctypes.c_int64.from_address(address("harness.remaining_steps"))
        signature = ctypes.CFUNCTYPE(integer, ctypes.c_void_p, integer, integer, integer)
        self.entry_point = signature(address("harness.call"))

    def call(self, function, arguments, max_effects, max_steps):
        self.max_effects.value, self.remaining_steps.value = max_effects, max_steps
        status = self.entry_point(function, *(*arguments, 0, 0, 0)[:3])
        length = self.length.value
        if length >= max_effects:
            return EFFECT_LIMIT, tuple(self.trace[:max_effects])
        return (self.result.value, STEP_LIMIT, UNREACHABLE)[status], tuple(self.trace[:length])


get_runtime = functools.cache(_Runtime)
