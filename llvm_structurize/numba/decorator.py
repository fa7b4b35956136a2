"""`numba.njit` with a `passes` option."""

from __future__ import annotations

from typing import Any

from ..api import DEFAULT_PASSES
from ..pipeline.parser import parse_pipeline
from .hooks import NUMBA

NUMBA.check_hooks()

import numba  # noqa: E402
from numba.core import sigutils, typeinfer  # noqa: E402

from .dispatcher import StructuredDispatcher  # noqa: E402


def njit(
    signature_or_function: Any = None,
    *,
    passes: str = DEFAULT_PASSES,
    cache: bool = False,
    pipeline_class: type | None = None,
    **options: Any,
) -> Any:
    """Compile a function as `numba.njit` does, and run `passes` on its optimized LLVM IR.

    No other function is affected. An invalid pipeline raises `StructurizeError` here, and a pass
    that fails raises it when the function is compiled.
    """
    parse_pipeline(passes)
    signatures = _parse_signatures(signature_or_function)

    def decorate(function: Any) -> Any:
        # Numba validates the function and applies the default options, without compiling.
        default_dispatcher = numba.njit(**options)(function)
        if numba.config.DISABLE_JIT:
            return default_dispatcher
        pipeline_options = {"passes": passes, "pipeline_class": pipeline_class}
        dispatcher = StructuredDispatcher(
            function, default_dispatcher.locals, default_dispatcher.targetoptions | pipeline_options
        )
        if cache:
            dispatcher.enable_caching()
        if signatures is not None:
            _compile_eagerly(dispatcher, signatures)
        return dispatcher

    is_bare_decorator = signature_or_function is not None and signatures is None
    return decorate(signature_or_function) if is_bare_decorator else decorate


def _parse_signatures(argument: Any) -> list[Any] | None:
    """Return the signatures in `argument`, or None if it is a function or None."""
    if isinstance(argument, list):
        return argument
    return [argument] if sigutils.is_signature(argument) else None


def _compile_eagerly(dispatcher: StructuredDispatcher, signatures: list[Any]) -> None:
    """Compile `dispatcher` for `signatures`, and disable compilation for any other."""
    # A recursive function calls a name that is not bound until the decorator returns.
    with typeinfer.register_dispatcher(dispatcher):
        for signature in signatures:
            dispatcher.compile(signature)
    dispatcher.disable_compile()
