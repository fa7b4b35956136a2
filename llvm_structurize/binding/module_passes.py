"""LLVM's IR linker and its optimizer, run in an LLVM worker."""

from __future__ import annotations

from collections.abc import Sequence

from ..ir.errors import StructurizeError
from . import llvm
from .worker import Request


def link_modules(
    text: str,
    libraries: Sequence[str | bytes] = (),
    exported_name: str | None = None,
) -> str:
    """Return the module `text` linked with `libraries`, as LLVM prints it.

    Each library is text or bitcode. With an `exported_name`, all other definitions become internal,
    and those that it does not reference are removed. Raises `StructurizeError`.
    """
    request = Request("link", (text, False, tuple(libraries), exported_name))
    try:
        return str(llvm.execute_text_request(request).value)
    except llvm.InvalidIRError as error:
        raise StructurizeError(f"cannot link the modules: {str(error).strip()}") from None


def optimize_module(text: str, level: int) -> str:
    """Return the valid module `text` after LLVM's default pipeline for `level`, as `opt` runs it.

    Raises `StructurizeError`.
    """
    try:
        return str(llvm.execute_text_request(Request("optimize", (text, False, level))).value)
    except llvm.InvalidIRError as error:
        raise StructurizeError(f"'default<O{level}>' failed: {str(error).strip()}") from None
