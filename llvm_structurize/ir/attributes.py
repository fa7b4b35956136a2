"""Queries of function attributes, such as `convergent`, on declarations and call sites."""

from __future__ import annotations

from typing import Final

from mypy_extensions import mypyc_attr

from .lexer import (
    NAME,
    canonicalize_name,
    compile_pattern,
    find_bracket_end,
    find_keyword_offsets,
    find_occurrences,
    mask_text,
)
from .module_index import TextSearch

_GROUP: Final = compile_pattern(r"attributes\s*\#(\d+)\s*=\s*\{([^}]*)\}")
_GROUP_USE: Final = compile_pattern(r"\#(\d+)")
_FUNCTION: Final = compile_pattern(rf"@({NAME})\s*\(")
_ATTRIBUTES: Final = compile_pattern(r'(?:[^{@=\w]+|=\s*"|(?!(?:declare|define|attributes)\b)\w+)*')


@mypyc_attr(serializable=True)
class AttributeIndex:
    """A cache of the attribute groups and attributed functions of the module in `search`."""

    def __init__(self, search: TextSearch) -> None:
        self._search = search
        self._text = search.text
        self._masked = search.masked
        self._groups: dict[str, set[str]] = {}
        self._all_groups: dict[str, str] | None = None
        self._functions: dict[str, set[str]] = {}

    def has_attribute(self, text: str, attribute: str) -> bool:
        """Return whether `text`, a call or an attribute list, has `attribute` directly or by a
        group."""
        groups = self._find_groups_with(attribute)
        if not groups and attribute not in text:
            return False
        masked = mask_text(text)
        if groups and "#" in masked and not groups.isdisjoint(_GROUP_USE.findall(masked)):
            return True
        return attribute in masked and bool(find_keyword_offsets(masked, attribute))

    def find_functions_with(self, attribute: str) -> set[str]:
        """Return the names of the functions that are declared or defined with `attribute`."""
        if attribute not in self._functions:
            self._functions[attribute] = (
                self._scan_functions(attribute) if self._search.contains_text(attribute) else set()
            )
        return self._functions[attribute]

    def has_convergent_attribute(self, text: str) -> bool:
        return self.has_attribute(text, "convergent")

    @property
    def convergent_functions(self) -> set[str]:
        return self.find_functions_with("convergent")

    def _find_groups_with(self, attribute: str) -> set[str]:
        """Return the numbers of the attribute groups that contain `attribute`."""
        if attribute not in self._groups:
            if self._all_groups is None:
                matches = [
                    _GROUP.match(self._masked, offset)
                    for offset in find_occurrences(self._masked, "attributes")
                ]
                self._all_groups = {group[1]: group[2] for group in matches if group}
            groups = self._all_groups.items()
            self._groups[attribute] = {
                n for n, contents in groups if find_keyword_offsets(contents, attribute)
            }
        return self._groups[attribute]

    def _scan_functions(self, attribute: str) -> set[str]:
        masked, names = self._masked, set()
        has_attribute: dict[str, bool] = {}  # Most functions share a few attribute lists.
        for start in self._search.find_keyword("declare") + self._search.find_keyword("define"):
            name = _FUNCTION.search(masked, start)
            assert name
            parameters_end = find_bracket_end(masked, name.end() - 1)
            attribute_list = _ATTRIBUTES.match(masked, parameters_end)
            assert attribute_list
            attributes: str = attribute_list[0]
            if attributes not in has_attribute:
                has_attribute[attributes] = self.has_attribute(attributes, attribute)
            if has_attribute[attributes]:
                names.add(canonicalize_name(self._text[name.start(1) : name.end(1)]))
        return names
