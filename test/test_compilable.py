"""Detection of code that works when interpreted, but that mypyc would miscompile.

mypyc trusts the types that mypy infers, and stores a fixed-size tuple by value.
"""

import ast
import re

import pytest

from harness.drivers.tools import ROOT, report_missing

COMPILED_PACKAGES = ast.literal_eval(
    re.search(r"COMPILED = (.*)", (ROOT / "setup.py").read_text())[1]
)
MISCOMPILED_EXAMPLES = """
class Box:
    name: str | None = None
    pair: tuple[int, int] = (1, 2)

    def fill(self) -> None:
        self.name = "x"

def read_narrowed_member(box: Box) -> str | None:
    if box.name is None:
        box.fill()
        return box.name
    return None

def compare_tuple_identity(one: Box, other: Box) -> bool:
    return one.pair is other.pair

def branch_on_narrowed_member(box: Box) -> None:
    box.name = None
    box.fill()
    if box.name:
        print()
"""


@pytest.fixture(scope="module")
def diagnostics(tmp_path_factory):
    try:
        from mypy import build, nodes, types
        from mypy.find_sources import create_source_list
        from mypy.options import Options
        from mypy.server.subexpr import get_subexpressions
    except ImportError:
        report_missing("mypy")
    examples = tmp_path_factory.mktemp("compilable") / "miscompiled.py"
    examples.write_text(MISCOMPILED_EXAMPLES)
    options = Options()
    options.export_types = options.preserve_asts = options.warn_unreachable = True
    options.incremental, options.cache_dir = False, str(examples.parent / "cache")
    options.follow_imports, options.ignore_missing_imports = "skip", True
    paths = [examples, *(ROOT / "llvm_structurize" / package for package in COMPILED_PACKAGES)]
    sources = create_source_list(list(map(str, paths)), options)
    result = build.build(sources, options)

    def get_type(expression):
        return types.get_proper_type(result.types.get(expression))

    def is_builtin_tuple(expression):
        inferred_type = get_type(expression)
        is_tuple = isinstance(inferred_type, types.TupleType)
        return is_tuple and inferred_type.partial_fallback.type.fullname == "builtins.tuple"

    diagnostics = list(result.errors)
    for source in sources:
        for node in get_subexpressions(result.files[source.module]):
            location = f"{source.path}:{node.line}"
            is_member = isinstance(node, nodes.MemberExpr | nodes.IndexExpr)
            if is_member and isinstance(get_type(node), types.NoneType):
                diagnostics.append(
                    f"{location}: mypy narrows this to None, but a call may have set it"
                )
            is_comparison = isinstance(node, nodes.ComparisonExpr)
            is_identity_test = is_comparison and {"is", "is not"} & set(node.operators)
            if is_identity_test and all(map(is_builtin_tuple, node.operands)):
                diagnostics.append(f"{location}: a tuple has no identity")
    return diagnostics


def test_compiled_packages_have_no_miscompiled_pattern(diagnostics):
    assert [diagnostic for diagnostic in diagnostics if "miscompiled.py" not in diagnostic] == []


@pytest.mark.parametrize("line", [12, 16, 22])
def test_each_miscompiled_pattern_is_detected(diagnostics, line):
    assert any(f"miscompiled.py:{line}:" in diagnostic for diagnostic in diagnostics)


def test_no_class_is_acyclic():
    """mypyc frees one through CPython's trashcan, which writes to the header that it lacks."""
    sources = (ROOT / "llvm_structurize").rglob("*.py")
    assert [path.name for path in sources if "acyclic=" in path.read_text()] == []


def test_no_package_initializer_has_code_that_should_be_compiled():
    """setup.py leaves each `__init__.py` interpreted."""
    paths = [
        p
        for name in COMPILED_PACKAGES
        for p in (ROOT / "llvm_structurize" / name).rglob("__init__.py")
    ]
    assert [p for p in paths if re.search(r"(?m)^(def|class) ", p.read_text())] == []
