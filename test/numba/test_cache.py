"""`cache=True` reuses a build only for the same pipeline and package."""

import runpy
import shutil
from pathlib import Path

import numba
import pytest

import llvm_structurize
from llvm_structurize import register_pass
from llvm_structurize.numba import fingerprint, njit
from llvm_structurize.pipeline.registry import PASSES

# The pass changes the result, so a call shows which build ran.
SOURCE = """
from llvm_structurize import register_pass

def function(x):
    return x + 1000 if x else 0

def mark(function, *, to=2000):
    for block in function.blocks:
        block.body = block.body.replace(", 1000", f", {to}")

register_pass("mark")(mark)
"""


@pytest.fixture
def function(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "source.py").write_text(SOURCE)
    yield runpy.run_path(str(tmp_path / "source.py"), run_name="__main__")["function"]
    del PASSES["mark"]


def compile_and_call(decorator, function, **options):
    """Return `function(1)` under `decorator`, and whether the build was a cache hit."""
    dispatcher = decorator(cache=True, **options)(function)
    return dispatcher(1), bool(dispatcher.stats.cache_hits)


@pytest.mark.parametrize("order", [1, -1])
def test_each_pipeline_has_a_separate_cache_entry(function, order):
    builds = [
        (numba.njit, {}, 1001),
        (njit, {}, 1001),
        (njit, {"passes": "mark"}, 2001),
        (njit, {"passes": "mark<to=3000>"}, 3001),
    ]
    for is_cached in (False, True):
        for decorator, options, result in builds[::order]:
            assert compile_and_call(decorator, function, **options) == (result, is_cached)


def test_changed_package_digest_recompiles(function, monkeypatch):
    assert [compile_and_call(njit, function)[1] for _ in range(2)] == [False, True]
    monkeypatch.setattr(fingerprint, "_PACKAGE_DIGEST", "another")
    assert [compile_and_call(njit, function)[1] for _ in range(2)] == [False, True]


def test_package_digest_depends_on_contents_only(tmp_path):
    package = shutil.copytree(Path(llvm_structurize.__file__).parent, tmp_path / "package")
    (package / "stale.pyc").write_bytes(b"")
    assert fingerprint.hash_module_files(package) == fingerprint._PACKAGE_DIGEST
    with (package / "structure" / "builder.py").open("a") as file:
        file.write("\n")
    assert fingerprint.hash_module_files(package) != fingerprint._PACKAGE_DIGEST


@pytest.mark.parametrize(
    "dependency",
    [
        "def get_value(): return {}",
        "VALUE = {}\ndef get_value(): return VALUE",
        "VALUES = dict(first=[{}])\ndef get_value(): return VALUES['first'][0]",
        "get_value = (lambda value: lambda: value)({})",
        "class Source:\n def get(self, value={}): return value\nget_value = Source().get",
    ],
)
def test_edited_dependency_of_a_pass_recompiles(function, dependency):
    plugin = """
def mark(function):
    for block in function.blocks:
        block.body = block.body.replace(", 1000", f", {get_value()}")
"""
    for value, is_cached in [(2000, False), (3000, False), (2000, True)]:
        namespace = {}
        exec(dependency.format(value) + plugin, namespace)
        register_pass("mark")(namespace["mark"])
        assert compile_and_call(njit, function, passes="mark") == (value + 1, is_cached)


def test_edited_pass_recompiles(function):
    assert compile_and_call(njit, function, passes="mark") == (2001, False)
    register_pass("mark")(lambda function: False)
    assert compile_and_call(njit, function, passes="mark") == (1001, False)


def test_explicit_signature_is_cached(function):
    builds = [njit("int64(int64)", cache=True)(function) for _ in range(2)]
    assert [bool(build.stats.cache_hits) for build in builds] == [False, True]


def test_parallel_function_is_loaded_in_another_process(python):
    program = """
from harness.generators.numba_functions import GRID, parallel_rows
from llvm_structurize.numba import njit
structured = njit(cache=True, parallel=True)(parallel_rows)
print(structured(GRID) == parallel_rows(GRID), len(structured.stats.cache_hits))
"""
    assert [python(program) for _ in range(2)] == ["True 0", "True 1"]


def test_builds_from_separate_processes_can_be_linked_together(python, tmp_path):
    (tmp_path / "source.py").write_text(SOURCE)
    setup = """
import numba, source
from llvm_structurize.numba import njit
default = numba.njit(cache=True)(source.function)
structured = njit(cache=True, passes="mark")(source.function)
"""
    # Each is the first function of its process, so Numba gives both the same id.
    assert python(setup + "print(default(1))") == "1001"
    assert python(setup + "print(structured(1))") == "2001"
    linking_program = """
results = numba.njit(lambda x: (default(x), structured(x)))(1)
print(results, len(default.stats.cache_hits), len(structured.stats.cache_hits))
"""
    assert python(setup + linking_program) == "(1001, 2001) 1 1"
