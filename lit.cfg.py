# ruff: noqa: F821 (lit defines `config` and `lit_config`)
"""The lit suite: `lit test`, or `lit test -Dfilecheck=FileCheck-22` for LLVM's own FileCheck."""

from pathlib import Path

from llvm_structurize.lit import configure

root = Path(__file__).parent
configure(config, filecheck=lit_config.params.get("filecheck"))
config.name = "llvm-structurize"
config.test_source_root = str(root)
config.test_exec_root = lit_config.params.get("output", str(root / "build" / "lit"))
# The .ll files outside test/lit are inputs, not tests.
config.excludes = {path.name for path in (*root.iterdir(), *root.glob("test/*"))} - {"test", "lit"}
