"""Drivers for LLVM's tools, to optimize a module and run its @main on the host CPU."""

import re
import subprocess
from pathlib import Path

from harness.drivers.tools import require_tool


def run_opt(text, *flags):
    return subprocess.check_output([require_tool("opt-22"), "-S", *flags], input=text, text=True)


def strip_merge_calls(text):
    """Return `text` without SPIR-V merge calls, which a CPU back end does not support."""
    return re.sub(r"(?m)^.*@llvm\.spv\.\w+\.merge.*\n", "", text)


def run_main(text, directory, timeout=20, level="-O0"):
    """Compile `text` in `directory` without IR passes, and run it.

    Return the completed process, or None after `timeout` seconds.
    """
    program = Path(directory, "program")
    command = [
        require_tool("clang-22"),
        level,
        "-Xclang",
        "-disable-llvm-passes",
        "-w",
        "-x",
        "ir",
        "-",
    ]
    command += ["-o", program]
    subprocess.run(command, input=strip_merge_calls(text), text=True, check=True)
    try:
        return subprocess.run([program], capture_output=True, text=True, timeout=timeout)
    except subprocess.TimeoutExpired:
        return None
