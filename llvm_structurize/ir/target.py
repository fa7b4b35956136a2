"""Sets a module's triple, processor or features, as -mtriple, -mcpu and -mattr do.

LLVM has not yet verified the text, which may be invalid. The edits stay within existing lines, so
that error locations still match the user's file.
"""

from __future__ import annotations

from typing import Final

from .lexer import NAME, compile_pattern, find_bracket_end, find_keyword_offsets, mask_text
from .module_header import find_declared_triple
from .module_text import ModuleText, match_line_ends
from .text_edits import Edits, apply_edits
from .triple import parse_triple

_PARAMETERS: Final = compile_pattern(rf"[^@]*@{NAME}\s*\(")
_BEFORE_ATTRIBUTES: Final = compile_pattern(
    r"(?:\s*(?:local_)?unnamed_addr)?(?:\s*addrspace\s*\([^)]*\))?"
)
_ATTRIBUTES: Final = compile_pattern(r"[^{]*")
_GROUP: Final = compile_pattern(r"attributes\s*\#(\d+)\s*=\s*\{[^}]*")
_GROUP_USE: Final = compile_pattern(r"\#(\d+)")
_STRING_ATTRIBUTE: Final = compile_pattern(r'"(_+)"\s*=\s*"(_*)"')
_CPU: Final = '"target-cpu"'


def set_triple(text: str, triple: str) -> str:
    """Return `text` with the normalized `triple`. A module with none gains a first line."""
    triple = parse_triple(triple).name or triple
    text = text.removeprefix("\ufeff")
    if span := find_declared_triple(text):
        return text[: span[0]] + triple + text[span[1] :]
    return match_line_ends(f'target triple = "{triple}"\n', text) + text


def set_default_cpu(text: str, cpu: str) -> str:
    """Return `text` with "target-cpu"=`cpu` on each defined function that has no such attribute."""
    masked = mask_text(text)
    groups = {m[1] for m in _GROUP.finditer(masked) if _CPU in text[m.start() : m.end()]}
    edits: Edits = {}
    previous_end = 0
    for start in find_keyword_offsets(masked, "define"):
        opening = _PARAMETERS.match(masked, start)
        if start < previous_end or not opening:
            break
        prefix = _BEFORE_ATTRIBUTES.match(masked, find_bracket_end(masked, opening.end() - 1))
        assert prefix
        attributes = _ATTRIBUTES.match(masked, prefix.end())
        assert attributes
        has_cpu = _CPU in text[attributes.start() : attributes.end()]
        if not has_cpu and groups.isdisjoint(_GROUP_USE.findall(attributes[0])):
            edits[prefix.end()] = prefix.end(), f' {_CPU}="{cpu}"'
        previous_end = prefix.end()
    return apply_edits(text, edits)


def append_features(text: str, features: str) -> str:
    """Append `features` to each "target-features" attribute, which would replace them otherwise."""
    if not features:
        return text
    spans = _find_attribute_values(text, mask_text(text), "target-features", 0, len(text))
    edits = {end: (end, f",{features}" if start < end else features) for start, end in spans}
    return apply_edits(text, edits)


def find_string_attribute_values(text: str, name: str) -> set[str]:
    """Return each VALUE of `"name"="VALUE"` in the module `text`."""
    spans = _find_attribute_values(text, mask_text(text), name, 0, len(text))
    return {text[start:end] for start, end in spans}


def get_function_attributes(module: ModuleText, name: str) -> list[str | None]:
    """Return the value of the string attribute `name` for each defined function, or None."""
    text, masked = module.text, module.masked
    groups = {
        group[1]: _find_attribute_values(text, masked, name, group.start(), group.end())
        for group in _GROUP.finditer(masked)
    }
    values: list[str | None] = []
    for definition in module.definitions:
        opening = _PARAMETERS.match(masked, definition.start)
        assert opening
        start = find_bracket_end(masked, opening.end() - 1)
        end = masked.index("{", start)
        spans = _find_attribute_values(text, masked, name, start, end)
        for number in _GROUP_USE.findall(masked, start, end):
            spans += groups.get(number, [])
        values.append(text[spans[-1][0] : spans[-1][1]] if spans else None)
    return values


def _find_attribute_values(
    text: str, masked: str, name: str, start: int, end: int
) -> list[tuple[int, int]]:
    """Return the span of each VALUE of `"name"="VALUE"` between `start` and `end`."""
    return [
        attribute.span(2)
        for attribute in _STRING_ATTRIBUTE.finditer(masked, start, end)
        if text[attribute.start(1) : attribute.end(1)] == name
    ]
