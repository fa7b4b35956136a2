"""Numba's disk cache, with separate files for each pipeline.

Numba's key ignores the compiler, so a default build would be returned for a structurized one. A
longer key in a shared index is not enough: two processes that write concurrently can select the
same data file.
"""

from __future__ import annotations

from functools import partial
from typing import Any

from numba.core.caching import CompileResultCacheImpl, FunctionCache

from .fingerprint import compute_fingerprint


class _TaggedCacheImpl(CompileResultCacheImpl):  # type: ignore[misc]
    def __init__(self, tag: str, py_func: Any) -> None:
        self.tag = tag
        super().__init__(py_func)

    def get_filename_base(self, fullname: str, *arguments: Any) -> Any:
        return super().get_filename_base(f"{fullname}.structurized-{self.tag}", *arguments)


class StructuredCache(FunctionCache):  # type: ignore[misc]
    def __init__(self, py_func: Any, passes: str) -> None:
        self._impl_class = partial(_TaggedCacheImpl, compute_fingerprint(passes))
        super().__init__(py_func)
