"""Only `ir/` imports the lexer, edits the text of a block or matches IR with a regex."""

import ast

import pytest

from harness.drivers.tools import ROOT

PACKAGE = ROOT / "llvm_structurize"
REGEX_USERS = {
    "binding/codegen.py": "LLVM's options and diagnostics",
    "binding/diagnostics.py": "LLVM's diagnostics",
    "binding/parse_error.py": "LLVM's diagnostics",
    "cli/common.py": "command lines",
    "cli/llc.py": "command lines",
    "cli/opt.py": "command lines",
    "lit/checks.py": "CHECK lines",
    "lit/runs.py": "RUN lines",
    "lit/update.py": "CHECK lines",
    "numba/fingerprint.py": "the type of a Python object",
    "pipeline/parser.py": "pipeline strings",
    "pipeline/registry.py": "pass names",
    "printers/graphviz.py": "SVG",
    "targets/amdgpu/__init__.py": "LLVM's options and diagnostics",
    "targets/amdgpu/assembler.py": "assembly",
    "targets/amdgpu/tuning.py": "assembly",
    "targets/codegen.py": "version strings",
    "targets/spirv/fixups/encoding.py": "SPIR-V assembly",
}
"""The modules outside `ir/` that may import `re`, and the text that each matches."""


def is_body(node):
    """Return whether `node` is `x.body`. `self.body` is the body of a loop, not of a block."""
    is_attribute = isinstance(node, ast.Attribute) and node.attr == "body"
    return is_attribute and ast.unparse(node.value) != "self"


def find_violations(source, may_import_re=False):
    """Return the line number and the rule of each violation in the Python code `source`."""
    violations = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            prefix = f"{node.module or ''}." if isinstance(node, ast.ImportFrom) else ""
            paths = [(prefix + alias.name).split(".") for alias in node.names]
            if any("lexer" in path for path in paths):
                violations.append((node.lineno, "imports the lexer"))
            if not may_import_re and any(path[0] == "re" for path in paths):
                violations.append((node.lineno, "imports re"))
        elif is_body(node) and isinstance(node.ctx, ast.Store):
            violations.append((node.lineno, "assigns a body"))
        elif isinstance(node, ast.Subscript) and is_body(node.value):
            violations.append((node.lineno, "slices a body"))
    return violations


def test_no_module_outside_ir_handles_ir_as_text():
    sources = {path.relative_to(PACKAGE).as_posix(): path for path in PACKAGE.rglob("*.py")}
    assert "transforms/ssa.py" in sources
    violations = [
        f"{name}:{line}: {rule}"
        for name, path in sorted(sources.items())
        if not name.startswith("ir/")
        for line, rule in find_violations(path.read_text("utf-8"), name in REGEX_USERS)
    ]
    assert not violations, "\n".join(violations)


@pytest.mark.parametrize("name", REGEX_USERS)
def test_each_listed_regex_user_imports_re(name):
    violations = find_violations((PACKAGE / name).read_text("utf-8"))
    assert "imports re" in [rule for _, rule in violations]


@pytest.mark.parametrize(
    ("source", "expected_rule"),
    [
        ("from ..ir.lexer import mask", "imports the lexer"),
        ("from ..ir import Block, lexer", "imports the lexer"),
        ("import llvm_structurize.ir.lexer as tokens", "imports the lexer"),
        ("import os, re", "imports re"),
        ("def f(): from re import sub", "imports re"),
        ("block.body = text", "assigns a body"),
        ("self.block.body += text", "assigns a body"),
        ("changed, blocks[0].body = True, text", "assigns a body"),
        ("rest = block.body[offset:]", "slices a body"),
    ],
)
def test_planted_violation_is_reported(source, expected_rule):
    assert find_violations(source) == [(1, expected_rule)]


def test_reading_a_body_is_allowed():
    assert find_violations("from . import regions\nself.body = len(block.body)") == []
