"""Skips the tests whose optional dependency is missing."""

import os
import subprocess
import sys
from importlib.util import find_spec

import pytest

from harness.drivers.tools import ROOT, report_missing


def pytest_pycollect_makemodule(module_path, parent):
    return OptionalDependencyModule.from_parent(parent, path=module_path)


class OptionalDependencyModule(pytest.Module):
    """A test module whose dependency is checked before import, when its decorators run."""

    def collect(self):
        extras = {"test_cuda": "numba_cuda", "test_vulkan": "numba_vulkan"}
        extra = extras.get(self.path.stem, "numba")
        if not find_spec(extra):
            report_missing(extra)
        return super().collect()


@pytest.fixture
def python(tmp_path):
    """A function that runs a program in a subprocess in `tmp_path`, and returns its stdout."""

    def run_python(program, **variables):
        environment = {**os.environ, "PYTHONPATH": str(ROOT), **variables}
        environment["NUMBA_CACHE_DIR"] = str(tmp_path / "cache")
        command = [sys.executable, "-c", program]
        process = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert process.returncode == 0, process.stderr
        return process.stdout.strip()

    return run_python
