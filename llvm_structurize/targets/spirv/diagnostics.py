"""Converts a `LoweringError` to a diagnostic that is located in the user's input.

The lowering sees the module after inlining, with LLVM's names and layout. To find the origin of an
instruction, the compilation is repeated with each instruction tagged by its index.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from ...ir import Function, Module, StructurizeError
from ...ir.editor import FunctionEditor, Site
from ...ir.operations import Operation
from .lowering.errors import LoweringError

_ORIGIN = "structurize.origin"
_MAX_QUOTED_LENGTH = 200


class _Origin(NamedTuple):
    function: Function
    site: Site


def create_diagnostic(
    text: str, error: LoweringError, compile_text: Callable[[str], object]
) -> StructurizeError:
    """Return the error to report for `error`, which `compile_text(text)` raised."""
    origins = _find_origins(Module(text))
    try:
        compile_text(_tag_instructions(text))
    except LoweringError as tagged_error:
        error = tagged_error
    function, operation = error.function, error.operation
    if function is None:
        return StructurizeError(error.reason)
    if operation is None:
        originals = [each for each in Module(text).functions if each.name == function.name]
        return originals[0].error(error.reason) if originals else StructurizeError(error.reason)
    location = _describe_source_location(function.module, operation)
    if tag := operation.get_attachment(_ORIGIN):
        function, (block, instruction) = origins[function.module.metadata.get_integers(tag)[0]]
        message = f"{location}{error.reason}\n  in '{_format_snippet(instruction.text)}'"
        return function.error(
            message, block, offset_before=block.get_distance_to_terminator(instruction)
        )
    message = f"{location}{error.reason}\n  in '{_format_snippet(operation.instruction.text)}'"
    return StructurizeError(f"in function @{function.name}: {message}")


def _find_origins(module: Module) -> list[_Origin]:
    return [
        _Origin(f, site) for f in module.functions for site in FunctionEditor(f).find_instructions()
    ]


def _tag_instructions(text: str) -> str:
    module = Module(text)
    editors = {function: FunctionEditor(function) for function in module.functions}
    for index, (function, site) in enumerate(_find_origins(module)):
        editors[function].replace(site, f"{site.instruction.text}, !{_ORIGIN} !{{i32 {index}}}")
    for editor in editors.values():
        editor.commit()
    return str(module)


def _format_snippet(text: str) -> str:
    line = " ".join(text.partition(", !")[0].split())
    return line if len(line) <= _MAX_QUOTED_LENGTH else f"{line[:_MAX_QUOTED_LENGTH]}..."


def _describe_source_location(module: Module, operation: Operation) -> str:
    """Return "at FILE:LINE: " from the debug location of `operation`, or "" if it has none."""
    metadata, location = module.metadata, operation.get_attachment("dbg")
    scope = location and metadata.get_field(location, "scope")
    file = scope and metadata.get_field(scope, "file")
    if not (location and file):
        return ""
    name = (metadata.get_field(file, "filename") or "").strip('"')
    return f"at {name}:{metadata.get_field(location, 'line') or 0}: "
