"""A library call does not interfere with the caller's garbage collector or signal handlers."""

import gc
import signal
import subprocess
import sys
import weakref
from contextlib import contextmanager, suppress
from functools import partial

import pytest

from harness.generators import shapes
from llvm_structurize import StructurizeError, parse_module, structurize
from llvm_structurize.pipeline.registry import PASSES, Pass, PassKind

TEXT = shapes.generate("c-like", 300, 1)
INDIRECT = "define void @f(ptr %p) {\n  indirectbr ptr %p, [label %a]\na:\n  ret void\n}\n"
TINY = "define void @f() {\n  ret void\n}\n"


@pytest.fixture
def run_plugin(monkeypatch):
    def run_plugin(function):
        monkeypatch.setitem(PASSES, "plugin", Pass("plugin", PassKind.PLUGIN, function, ""))
        return structurize(TINY, "plugin")

    return run_plugin


@pytest.fixture
def set_signal_handler():
    previous_handler = signal.getsignal(signal.SIGVTALRM)
    yield partial(signal.signal, signal.SIGVTALRM)
    signal.signal(signal.SIGVTALRM, previous_handler)


@contextmanager
def repeat_signals(delay):
    """Raise SIGVTALRM after `delay` and then periodically, since Python discards an exception that
    is raised in a finalizer."""
    signal.setitimer(signal.ITIMER_VIRTUAL, delay, 0.1)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def test_garbage_collector_settings_are_unchanged(monkeypatch):
    called_names = []
    for name in ("enable", "disable", "collect", "freeze", "set_threshold"):
        monkeypatch.setattr(gc, name, lambda *_, name=name: called_names.append(name))
    structurize(TEXT + TEXT[TEXT.index("define") : TEXT.index("\n}") + 2].replace("@f", "@g"))
    assert called_names == []


@pytest.mark.filterwarnings("ignore::llvm_structurize.StructurizeWarning")
@pytest.mark.parametrize(
    ("text", "passes"),
    [
        ("nonsense", "structurizecfg"),
        ("define i8 @f() {\n  %x = add i8 %x, 1\n  ret i8 %x\n}", "structurizecfg"),
        (INDIRECT, "structurizecfg"),
        (INDIRECT, "structurizecfg<skip-unsupported>"),
        (TEXT, "verify<flow>"),
    ],
    ids=range(5),
)
def test_error_creates_no_reference_cycle_with_caller_frames(text, passes):
    def call_library():
        local_object = set()
        with suppress(StructurizeError):
            structurize(text, passes)
        return weakref.ref(local_object)

    gc.disable()
    try:
        assert call_library()() is None
    finally:
        gc.enable()


class CancelledError(Exception):
    """An exception type that the calling program defines."""


def build_handler(error):
    def raise_error(number, frame):
        raise error

    return raise_error


@pytest.mark.parametrize("error_type", [TimeoutError, CancelledError, RuntimeError, Exception])
def test_handler_exception_propagates_from_pass(run_plugin, set_signal_handler, error_type):
    error = error_type("from the handler")
    set_signal_handler(build_handler(error))
    with pytest.raises(error_type) as caught:
        run_plugin(lambda function: signal.raise_signal(signal.SIGVTALRM))
    assert caught.value is error


def test_a_programming_error_from_a_handler_is_the_cause_of_the_crash(
    run_plugin, set_signal_handler
):
    error = KeyError("from the handler")
    set_signal_handler(build_handler(error))
    with pytest.raises(StructurizeError, match="'plugin' crashed: KeyError") as caught:
        run_plugin(lambda function: signal.raise_signal(signal.SIGVTALRM))
    assert caught.value.__cause__ is error


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("error_type", [TimeoutError, CancelledError])
@pytest.mark.parametrize("delay", [0.001, 0.008, 0.016, 0.024])
def test_handler_exception_propagates_from_any_point(set_signal_handler, error_type, delay):
    set_signal_handler(build_handler(error_type()))
    with pytest.raises(error_type), repeat_signals(delay):
        for _ in range(500):
            parse_module(structurize(TEXT))


REPEATED_INTERRUPTS = """
import signal, sys
from llvm_structurize import structurize
def handler(*_):
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.1)  # Python discards exceptions in finalizers.
    raise TimeoutError
signal.signal(signal.SIGVTALRM, handler)
text = sys.stdin.read()
for attempt in range(1, 30):
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, attempt / 2000)
        while True:
            structurize(text, "lower-switch", verify=False)
    except TimeoutError:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
"""


def test_handler_exception_propagates_from_big_integer_arithmetic():
    """Python checks for signals while it multiplies big integers, and mypyc aborts if that
    raises."""
    cases = "".join(f" i64 {n << 40}, label %b{n % 2}" for n in range(3000))
    weights = f", i32 {2**32 - 1}" * 3001
    text = (
        f"define void @f(i64 %x) {{\n  switch i64 %x, label %end [{cases} ], !prof !0\n"
        "b0:\n  br label %end\nb1:\n  br label %end\nend:\n  ret void\n}\n"
        f'!0 = !{{!"branch_weights"{weights}}}\n'
    )
    command = [sys.executable, "-c", REPEATED_INTERRUPTS]
    assert subprocess.run(command, input=text, text=True, timeout=120).returncode == 0


def test_crash_is_reported_while_caller_handles_handler_exception(run_plugin, set_signal_handler):
    set_signal_handler(build_handler(TimeoutError()))
    try:
        signal.raise_signal(signal.SIGVTALRM)
    except TimeoutError:
        with pytest.raises(StructurizeError, match="'plugin' crashed: ZeroDivisionError"):
            run_plugin(lambda function: 1 / 0)
    else:
        pytest.fail("the handler did not run")
