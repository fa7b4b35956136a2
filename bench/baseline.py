"""The `opt` baseline: LLVM 22's structurizer passes. It is never an oracle."""

import subprocess

from harness.oracles import jit

PASSES = "lower-switch,mergereturn,fix-irreducible,unify-loop-exits,structurizecfg"
COMMAND = ["opt-22", "-S", f"-passes={PASSES}"]


def _run_command(command, text):
    return subprocess.run(command, input=text, text=True, capture_output=True, check=True).stdout


def structurize(text):
    return _run_command(COMMAND, text)


def structurize_if_correct(text):
    """Return `opt`'s output for `text`, or None if it crashes or miscompiles."""
    try:
        output = structurize(text)
        jit.assert_same_behavior(text, output)
    except (subprocess.CalledProcessError, AssertionError):
        return None
    return output
