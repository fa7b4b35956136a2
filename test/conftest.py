"""Skipping of tests that patch compiled code, which calls its functions directly.

Such a test is skipped on the compiled package. `--list-uncompiled-tests FILE` lists those tests,
and CI runs them on the source.
"""

import shutil
import sys
from importlib.machinery import EXTENSION_SUFFIXES
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

import pytest

from harness.drivers import libraries
from harness.drivers.tools import IS_COMPILED, report_missing

_SKIP_REASON = "it needs the interpreted package"


def is_compiled_package_member(target):
    name = target.__name__ if isinstance(target, ModuleType) else getattr(target, "__module__", "")
    file = getattr(sys.modules.get(name), "__file__", None) or ""
    return name.startswith("llvm_structurize.") and file.endswith(tuple(EXTENSION_SUFFIXES))


@pytest.fixture
def monkeypatch(monkeypatch):
    patch = monkeypatch.setattr

    def patch_or_skip(target, *arguments, **settings):
        if is_compiled_package_member(target):
            pytest.skip(_SKIP_REASON)
        patch(target, *arguments, **settings)

    monkeypatch.setattr = patch_or_skip
    return monkeypatch


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if IS_COMPILED and item.get_closest_marker("interpreted"):
            item.add_marker(pytest.mark.skip(_SKIP_REASON))


def pytest_addoption(parser):
    parser.addoption(
        "--list-uncompiled-tests",
        metavar="FILE",
        help="write the ids of the tests that need the interpreted package to FILE",
    )


def pytest_terminal_summary(terminalreporter, config):
    if path := config.getoption("--list-uncompiled-tests"):
        skipped = terminalreporter.stats.get("skipped", [])
        ids = [report.nodeid for report in skipped if _SKIP_REASON in str(report.longrepr)]
        Path(path).write_text("".join(f"{each}\n" for each in sorted(ids)))


@pytest.fixture(scope="session")
def gpu_device():
    """The name of the device that `launch_kernel` uses."""
    try:
        from llvm_structurize import runtime
    except ImportError:
        report_missing("NumPy")
    try:
        return runtime.get_device_name()
    except (ImportError, runtime.DeviceError):
        report_missing("wgpu with a Vulkan driver")


@pytest.fixture(scope="session")
def code_object_tools():
    """The linker and the device libraries, which an AMDGPU code object needs."""
    if not (shutil.which("ld.lld") or find_spec("ziglang")):
        report_missing("ld.lld")
    if not libraries.find_library("ocml"):
        report_missing("rocm-device-libs")
