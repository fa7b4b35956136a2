"""The import graph is acyclic, including imports inside functions and under TYPE_CHECKING."""

import ast
import subprocess
import sys
from graphlib import CycleError, TopologicalSorter
from importlib.util import resolve_name

import pytest

import llvm_structurize
from harness.drivers.tools import ROOT


def build_import_graph(package):
    """Map each module under the directory `package` to the modules that its imports may execute."""
    paths = {
        ".".join(path.relative_to(package.parent).with_suffix("").parts): path
        for path in package.rglob("*.py")
    }
    modules = {name.removesuffix(".__init__") for name in paths}
    graph = {}
    for name, path in paths.items():
        parent_package = name.rpartition(".")[0]
        targets = set()
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                targets.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                base = resolve_name("." * node.level + (node.module or ""), parent_package)
                parts = (f"{base}.{alias.name}" for alias in node.names)
                targets.update(part if part in modules else base for part in parts)
        # A module's packages run before it, except those that the importer is in already.
        packages = {m for m in modules for target in targets if target.startswith(f"{m}.")}
        packages = {m for m in packages if not name.startswith(f"{m}.")}
        graph[name.removesuffix(".__init__")] = (targets & modules) | packages
    return graph


def test_no_cycle():
    graph = build_import_graph(ROOT / "llvm_structurize")
    assert "llvm_structurize.ir.parser" in graph["llvm_structurize.ir.module"]
    TopologicalSorter(graph).prepare()


@pytest.mark.parametrize(
    "back_import",
    [
        "def f():\n    from ..a import x",
        "if TYPE_CHECKING:\n    import p.a",
        "from .. import a",
        "from .. import x",
    ],
)
@pytest.mark.parametrize("file_name", ["b.py", "__init__.py"])
def test_import_cycle_is_detected(tmp_path, back_import, file_name):
    files = {"__init__.py": "from .a import x", "a.py": "from .sub.b import y"}
    files |= {"sub/__init__.py": "", "sub/b.py": "", f"sub/{file_name}": back_import}
    (tmp_path / "p" / "sub").mkdir(parents=True)
    for name, text in files.items():
        (tmp_path / "p" / name).write_text(text)
    with pytest.raises(CycleError):
        TopologicalSorter(build_import_graph(tmp_path / "p")).prepare()


def list_loaded_modules(program):
    program += "\nimport sys; print(*sys.modules)"
    return subprocess.check_output([sys.executable, "-c", program], cwd=ROOT, text=True).split()


@pytest.mark.parametrize("entry_point", ["main", "llc_main"])
def test_a_command_can_start_llvm_before_it_loads_the_passes(entry_point):
    loaded = list_loaded_modules(f"from llvm_structurize.cli import {entry_point}")
    assert "llvm_structurize.binding.worker" in loaded
    assert "llvm_structurize.ir" not in loaded


@pytest.mark.parametrize("name", llvm_structurize.__all__)
def test_each_public_name_imports_in_fresh_interpreter(name):
    list_loaded_modules(f"from llvm_structurize import {name}; assert {name}.__name__ == {name!r}")
    assert name in dir(llvm_structurize)


@pytest.mark.parametrize(
    "module",
    ["regions", "targets", "lit.update", "forms.form", "structure.config", "verify.flow", "ir.cfg"],
)
def test_each_module_imports_in_fresh_interpreter(module):
    """Compiled modules initialize one another, in an order that depends on the first import."""
    assert f"llvm_structurize.{module}" in list_loaded_modules(f"import llvm_structurize.{module}")


def test_an_unknown_name_is_an_error():
    with pytest.raises(AttributeError, match="no attribute 'structurise'"):
        llvm_structurize.structurise  # noqa: B018


@pytest.mark.parametrize(
    ("name", "unused"),
    [("compile_amdgpu", "spirv"), ("compile_spirv", "amdgpu"), ("build_kernel", "spirv")],
)
def test_importing_a_compiler_loads_no_other_target(name, unused):
    loaded = list_loaded_modules(f"from llvm_structurize.targets import {name}")
    assert f"llvm_structurize.targets.{unused}" not in loaded


def test_the_command_loads_no_printer_or_amdgpu_pass_until_it_is_used():
    loaded = list_loaded_modules("import llvm_structurize.cli.opt")
    assert "llvm_structurize.forms.flow" in loaded
    assert not {"llvm_structurize.printers", "llvm_structurize.transforms.amdgpu"} & {*loaded}
