"""The wheel contains every file of the package, and works outside the checkout.

This wheel is built without a C compiler. CI builds a compiled one, and runs all the tests on it.
"""

import os
import shutil
import subprocess
import sys
import zipfile

from harness.drivers.tools import ROOT


def test_wheel_is_complete_and_runs_the_command(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    ignore = shutil.ignore_patterns("__pycache__", "*.so")
    shutil.copytree(ROOT / "llvm_structurize", source / "llvm_structurize", ignore=ignore)
    for name in ("pyproject.toml", "README.md", "setup.py"):
        shutil.copy(ROOT / name, source)
    build = [sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", tmp_path, source]
    subprocess.run(build, check=True, env=os.environ | {"CC": "/nowhere/cc"})
    with zipfile.ZipFile(next(tmp_path.glob("*-none-any.whl"))) as wheel:
        wheel.extractall(site)

    def list_package_files(root):
        return {path.relative_to(root) for path in root.glob("llvm_structurize/**/*.*")}

    assert list_package_files(site) == list_package_files(source)
    assert (site / "llvm_structurize" / "py.typed").exists()
    command = [sys.executable, "-m", "llvm_structurize", "-S", "-verify-each"]
    output = subprocess.check_output(
        [*command, ROOT / "examples" / "kernel.ll"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(site)},
        text=True,
    )
    assert "\nFlow:" in output
