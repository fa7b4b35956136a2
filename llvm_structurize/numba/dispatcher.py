"""The dispatcher that `njit` returns, which preserves its pipeline in caches and pickles."""

from __future__ import annotations

from typing import Any

from numba.core.compiler import Compiler
from numba.core.registry import CPUDispatcher

from .cache import StructuredCache
from .compiler import check_passes_ran, get_compiler_class


class StructuredDispatcher(CPUDispatcher):  # type: ignore[misc]
    def __init__(self, py_func: Any, locals: Any, targetoptions: dict[str, Any]) -> None:
        """Take `passes` and `pipeline_class` from `targetoptions`, all that unpickling passes."""
        options = dict(targetoptions)
        pipeline_options = {key: options.pop(key) for key in ("passes", "pipeline_class")}
        compiler = get_compiler_class(
            pipeline_options["passes"], pipeline_options["pipeline_class"] or Compiler
        )
        super().__init__(py_func, locals, options, compiler)
        self._pipeline_options = pipeline_options

    @property
    def passes(self) -> str:
        return str(self._pipeline_options["passes"])

    def enable_caching(self) -> None:
        self._cache = StructuredCache(self.py_func, self.passes)

    def add_overload(self, cres: Any) -> None:
        # Only a result that was loaded from the cache has no metadata.
        if cres.metadata is not None:
            check_passes_ran(cres.library)
        super().add_overload(cres)

    def _reduce_states(self) -> dict[str, Any]:
        return {
            **super()._reduce_states(),
            "targetoptions": {**self.targetoptions, **self._pipeline_options},
        }
