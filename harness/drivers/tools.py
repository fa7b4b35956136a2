"""Locates the external tools and files that the tests need."""

import os
import shutil
from pathlib import Path

import pytest

from llvm_structurize.ir import cfg

ROOT = Path(__file__).resolve().parents[2]
CASES = ROOT / "test" / "cases"
PUBLIC = ROOT.parent / "shared" / "public"

IS_COMPILED = not cfg.__file__.endswith(".py")

needs_public = pytest.mark.skipif(
    not PUBLIC.is_dir(), reason="LLVM's and DXC's test files are not in ../shared/public"
)


def report_missing(dependency):
    """Skip the running test for the missing `dependency`, or fail it in CI."""
    if os.environ.get("CI"):
        pytest.fail(f"{dependency} is not installed")
    pytest.skip(f"{dependency} is not installed")


def require_tool(name):
    """Return the path of the program `name`. If it is not on PATH, call `report_missing`."""
    return shutil.which(name) or report_missing(name)


def get_llvm_source(path):
    """Return the directory `path` of LLVM 22's source: in $LLVM_SOURCE, or .ci/run's extract."""
    directory = Path(os.environ.get("LLVM_SOURCE") or ROOT / ".ci" / "cache" / "llvm", path)
    return directory if directory.is_dir() else report_missing(f"{path} of LLVM's source")


def scaled(quick, full):
    """Return a test's size: `full` if the environment variable FULL is set, else `quick`."""
    return full if os.environ.get("FULL") else quick
