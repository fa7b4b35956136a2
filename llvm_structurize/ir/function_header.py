"""Queries on a function's name, keywords, argument attributes, annotations and references."""

from __future__ import annotations

from collections import Counter
from functools import lru_cache

from .lexer import (
    NAME,
    canonicalize_name,
    compile_pattern,
    find_item_end,
    find_keyword_offsets,
    find_names,
    find_parameter_list,
    mask_text,
    unquote_name,
)
from .module import Function, Module
from .module_index import Definition


def get_prefix_keywords(module: Module, definition: Definition) -> set[str]:
    """Return the words before the name of `definition`: linkage, calling convention and so on."""
    masked = module.masked
    return set(masked[definition.start : masked.index("@", definition.start)].split())


def has_header_keyword(function: Function, keyword: str) -> bool:
    """Return whether the header of `function` has `keyword`, such as a parameter attribute."""
    return bool(find_keyword_offsets(mask_text(function.header), keyword))


def find_arguments_with(function: Function, attribute: str) -> list[str]:
    """Return the names of the arguments of `function` that have `attribute`, such as "inreg"."""
    if attribute not in function.header:
        return []
    masked = mask_text(function.header)
    start, limit = find_parameter_list(masked, 0)
    names = []
    for _, name in function.arguments:
        end = find_item_end(masked, start + 1, limit)
        if find_keyword_offsets(masked[start:end], attribute):
            names.append(name)
        start = end
    return names


def is_annotated(function: Function, metadata_name: str, key: str) -> bool:
    """Return whether `!metadata_name` exists, and a node is `!{ptr @function, !"key", i32 1}`."""
    return function.name in _find_annotated_functions(function.module.text, metadata_name, key)


@lru_cache(maxsize=1)
def _find_annotated_functions(text: str, metadata_name: str, key: str) -> frozenset[str]:
    masked = mask_text(text)
    if f"!{metadata_name}" not in masked:
        return frozenset()
    annotation = compile_pattern(rf'@({NAME})\s*,(?:[^}}@]*,)?\s*!\s*"{key}"\s*,\s*i32\s*1\b')
    matches = annotation.finditer(text)
    return frozenset(
        canonicalize_name(match[1]) for match in matches if masked[match.start()] == "@"
    )


def decode_symbol_name(name: str) -> str:
    """Return the symbol that ELF assembly has for the global `name`, given without its `@`."""
    return unquote_name(name).decode(errors="replace").removeprefix("\1")


def count_global_references(module: Module) -> Counter[str]:
    """Count the occurrences of each `@name` in `module`, including its definition."""
    return Counter(find_names("@", module.text, module.masked))
