"""A missing dependency or a changed Numba hook raises `ImportError`, and never skips our passes."""

import pytest
from numba.core.codegen import JITCodeLibrary
from numba.core.registry import CPUDispatcher

from llvm_structurize.numba import njit
from llvm_structurize.numba.hooks import NUMBA

IMPORT_WITHOUT = """
import sys
sys.modules[{absent!r}] = None
try:
    {statement}
    print("imported")
except ImportError as error:
    print(error)
"""
IMPORT_NJIT = "from llvm_structurize.numba import njit"
IMPORT_PTX = "import llvm_structurize.numba.ptx"


@pytest.mark.parametrize(
    ("absent", "statement", "expected_output"),
    [
        ("numba", "import llvm_structurize", "imported"),
        ("numba", IMPORT_NJIT, "Numba is not installed: pip install 'llvm-structurize[numba]'"),
        ("numba_cuda", f"{IMPORT_NJIT}; njit(lambda: 1)()", "imported"),
        (
            "numba_cuda",
            IMPORT_PTX,
            "numba-cuda is not installed: pip install 'llvm-structurize[cuda]'",
        ),
        (
            "numba_vulkan",
            "import llvm_structurize.numba.vulkan",
            "numba-vulkan is not installed: pip install 'llvm-structurize[vulkan]'",
        ),
    ],
)
def test_missing_dependency_is_reported(python, absent, statement, expected_output):
    assert python(IMPORT_WITHOUT.format(absent=absent, statement=statement)) == expected_output


def test_removed_hook_fails_the_import(python):
    remove_hook = "import numba; del numba.core.codegen.CPUCodeLibrary._optimize_final_module"
    output = python(
        IMPORT_WITHOUT.format(absent="nothing", statement=f"{remove_hook}; {IMPORT_NJIT}")
    )
    assert output.startswith("llvm_structurize does not support Numba 0.")
    assert "JITCodeLibrary._optimize_final_module cannot be loaded" in output


def test_changed_hook_signature_is_an_error(monkeypatch):
    monkeypatch.setattr(CPUDispatcher, "add_overload", lambda self, signature, result: None)
    with pytest.raises(ImportError, match=r"add_overload takes \(self, signature, result\)"):
        NUMBA.check_hooks()


def test_uncalled_hook_is_an_error(monkeypatch):
    def finalize(self):
        for library in set(self._linking_libraries):
            self._final_module.link_in(library._get_module_for_linking(), preserve=True)
        self._finalize_final_module()

    njit(lambda x: x + 1)(1)  # Numba's runtime must be built before the change.
    monkeypatch.setattr(JITCodeLibrary, "finalize", finalize)
    with pytest.raises(ImportError, match="without running our passes"):
        njit(lambda x: x + 2)(1)
