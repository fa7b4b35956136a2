"""A module's text: its top-level entities, and the declarations and metadata that passes add.

Each property is computed by a scan of the whole text on first use, and then cached.
"""

from __future__ import annotations

from collections.abc import Mapping
from itertools import pairwise
from typing import Final, NamedTuple

from mypy_extensions import mypyc_attr

from .attributes import AttributeIndex
from .instructions import Operand
from .lexer import (
    LOCAL,
    NAME,
    canonicalize_name,
    canonicalize_value,
    compile_pattern,
    find_keyword_offsets,
    find_name_end,
    find_occurrences,
    is_token,
    mask_text,
)
from .metadata import Metadata
from .module_index import Definition, FunctionIndex, TextSearch
from .names import find_block_addresses, strip_debug_uses
from .text_edits import Edits, apply_edits
from .triple import Triple, parse_triple
from .types import TypeTable

_GLOBAL: Final = compile_pattern(rf"@({NAME})")
_PADDED_I1: Final = compile_pattern(r"i0+1(?!\d)")
_STRUCT_BODY: Final = compile_pattern(r"\s*(?:[{<]|opaque)")


class _NamedTypes(NamedTuple):
    names: frozenset[str]
    numbered: frozenset[str]
    has_aliases: bool
    """Whether some named type is not a struct."""


@mypyc_attr(serializable=True, weakrefs=True)
class ModuleText:
    """The text of a module of valid IR. `Module` adds its parsed functions."""

    def __init__(self, text: str, masked: str | None = None) -> None:
        self.text = text
        self.masked = mask_text(text) if masked is None else masked
        self.search = TextSearch(text, self.masked)
        self.function_index = FunctionIndex(self.search)
        self.metadata = Metadata(text, self.masked, self.function_index)
        self.attributes = AttributeIndex(self.search)
        self.types = TypeTable(text, self.masked)
        self.declarations: dict[str, str] = {}
        """The text that `declare` adds for each name."""
        self.parameter_lists: dict[str, list[Operand]] = {}
        """The parser's cache of parameter lists, by their text. Most functions share a few."""
        self._stubs: dict[int, Edits] = {}
        self._named_types: _NamedTypes | None = None
        self._typed_pointers: bool | None = None
        self._has_canonical_i1: bool | None = None
        self._undef_value: str | None = None
        self._triple: str | None = None
        self._normalized_triple: Triple | None = None
        self._block_addresses: dict[str, list[tuple[str, int]]] | None = None
        self._declared: set[str] | None = None
        self._global_numbers: dict[int, int] | None = None
        self._address_spaces: dict[str, int] | None = None

    @property
    def definitions(self) -> list[Definition]:
        return self.function_index.definitions

    def get_function_name(self, definition: Definition) -> str:
        """Return the name by which the module references `definition`. `@""` gets its number."""
        return self._get_name_after(definition.start)

    def _get_name_after(self, start: int) -> str:
        sigil = self.masked.index("@", start)
        source_name = self.text[sigil + 1 : find_name_end(self.masked, sigil + 1)]
        if source_name != '""':
            return canonicalize_name(source_name)
        if self._global_numbers is None:
            self._global_numbers = _number_globals(self.masked)
        return str(self._global_numbers[sigil])

    def is_single_block(self, definition: Definition) -> bool:
        """Return whether `definition` is one block that returns, and so is in every form."""
        offsets = definition.terminators
        return len(offsets) == 1 and self.masked.startswith("ret", offsets[0])

    @property
    def type_names(self) -> frozenset[str]:
        return self._get_named_types().names

    @property
    def numbered_types(self) -> frozenset[str]:
        return self._get_named_types().numbered

    @property
    def has_canonical_i1(self) -> bool:
        """Whether `i1` is never written as `i01` or as a named type."""
        if self._has_canonical_i1 is None:
            has_zeros = any(
                _PADDED_I1.match(self.masked, offset)
                for offset in find_occurrences(self.masked, "i0")
            )
            self._has_canonical_i1 = not (has_zeros or self._get_named_types().has_aliases)
        return self._has_canonical_i1

    def _get_named_types(self) -> _NamedTypes:
        if self._named_types is None:
            self._named_types = _find_named_types(self.search)
        return self._named_types

    @property
    def has_typed_pointers(self) -> bool:
        if self._typed_pointers is None:
            self._typed_pointers = "*" in self.masked
        return self._typed_pointers

    @property
    def undef_value(self) -> str:
        """The constant for a value that is never read. Older dialects have no `poison`."""
        if self._undef_value is None:
            self._undef_value = "poison" if self._has_poison() else "undef"
        return self._undef_value

    def _has_poison(self) -> bool:
        """Return whether code uses `poison`. Debug info is ignored, so stripping it is neutral."""
        if not _has_keyword(self.masked, "poison"):
            return False
        if not self.has_debug_records:
            return True
        bounds = [0, *self.search.find_keyword("define"), len(self.text)]
        fragments = (self.text[start:end] for start, end in pairwise(bounds))
        return any(
            "poison" in fragment and _has_keyword(mask_text(strip_debug_uses(fragment)), "poison")
            for fragment in fragments
        )

    @property
    def has_debug_records(self) -> bool:
        return self.search.contains_text("#dbg_") or self.search.has_intrinsic("llvm.dbg.")

    @property
    def triple(self) -> str:
        """The target triple, or "" if the module has none."""
        if self._triple is None:
            self._triple = self._get_target_string("triple")
        return self._triple

    @property
    def normalized_triple(self) -> Triple:
        """The target triple by component. It is empty if the module names no target."""
        if self._normalized_triple is None:
            self._normalized_triple = parse_triple(self.triple)
        return self._normalized_triple

    def get_address_space(self, kind: str) -> int:
        """Return the address space for the `kind` "P" (code), "A" (allocas) or "G" (globals)."""
        if self._address_spaces is None:
            parts = compile_pattern(r"(?:^|-)([PAG])(\d+)").findall(
                self._get_target_string("datalayout")
            )
            self._address_spaces = {letter: int(number) for letter, number in parts}
        return self._address_spaces.get(kind, 0)

    def _get_target_string(self, property_name: str) -> str:
        """Return the string of the last `target triple` or `target datalayout`, or ""."""
        header_end = self.definitions[0].start if self.definitions else len(self.masked)
        matches = list(
            compile_pattern(rf'{property_name}\s*=\s*"(_*)"').finditer(self.masked, 0, header_end)
        )
        return self.text[matches[-1].start(1) : matches[-1].end(1)] if matches else ""

    @property
    def block_addresses(self) -> dict[str, list[tuple[str, int]]]:
        """For each function, its address-taken blocks with the offset of each `blockaddress`."""
        if self._block_addresses is None:
            self._block_addresses = find_block_addresses(self.text, self.masked)
        return self._block_addresses

    def declare(self, name: str, declaration: str) -> None:
        """Add `declaration` for the function `name`, unless the module already declares it."""
        if self._declared is None:
            starts = self.search.find_keyword("declare")
            self._declared = {self._get_name_after(start) for start in starts}
        if name not in self.declarations:
            self.declarations[name] = "" if name in self._declared else declaration

    @property
    def additions(self) -> list[str]:
        """The declarations and metadata nodes that passes have added."""
        return [
            line for line in [*self.declarations.values(), *self.metadata.added_definitions] if line
        ]

    @property
    def has_use_list_orders(self) -> bool:
        return self.search.contains_text("uselistorder")

    def format_with_edits(self, edits: Mapping[int, tuple[int, str]]) -> str:
        """Return the text with `edits` applied and `additions` appended."""
        text = apply_edits(self.text, edits)
        is_changed = text != self.text
        if additions := self.additions:
            text += match_line_ends("\n" + "\n".join(additions) + "\n", self.text)
        return _drop_use_list_orders(text) if is_changed and self.has_use_list_orders else text

    def get_stub_edits(self, definition: Definition) -> Edits:
        """Return the edit that empties `definition`, so that LLVM spends no time on it."""
        if definition.start not in self._stubs:
            start, end = self.function_index.find_body_span(definition)
            is_address_taken = (
                self.block_addresses and self.get_function_name(definition) in self.block_addresses
            )
            self._stubs[definition.start] = (
                {} if is_address_taken else {start: (end, "{unreachable}")}
            )
        return self._stubs[definition.start]


def match_line_ends(text: str, reference: str) -> str:
    """Return `text`, with CRLF line endings if every line of `reference` has one."""
    if "\r" in reference and 0 < reference.count("\r\n") == reference.count("\n"):
        return text.replace("\r\n", "\n").replace("\n", "\r\n")
    return text


def _has_keyword(masked: str, word: str) -> bool:
    """Return whether `word` is a token of `masked`. The first occurrence usually decides."""
    first = find_occurrences(masked, word, 1)
    if first and is_token(masked, first[0], first[0] + len(word)):
        return True
    return bool(first and find_keyword_offsets(masked, word))


def _number_globals(masked: str) -> dict[int, int]:
    """Return the number of each unnamed global, by the offset of its `@`."""
    names = list(compile_pattern(r'@(\d+|"")(?=\s*=)').finditer(masked))
    for start in find_keyword_offsets(masked, "declare") + find_keyword_offsets(masked, "define"):
        name = _GLOBAL.search(masked, start)
        if name and (name[1] == '""' or name[1].isdigit()):
            names.append(name)
    numbers, number = {}, -1
    for offset, source_name in sorted([(name.start(), name[1]) for name in names]):
        numbers[offset] = number = int(source_name) if source_name.isdigit() else number + 1
    return numbers


def _find_named_types(search: TextSearch) -> _NamedTypes:
    text, masked = search.text, search.masked
    names, has_aliases = set(), False
    name_before = compile_pattern(rf"({LOCAL})\s*=\s*$")
    previous = 0
    for offset in search.find_keyword("type"):
        start = masked.rfind("%", previous, offset)
        if start >= 0 and (name := name_before.match(masked, start, offset)):
            names.add(canonicalize_value(text[start : name.end(1)]))
            has_aliases = has_aliases or not _STRUCT_BODY.match(masked, offset + len("type"))
        previous = offset
    numbered = frozenset(name for name in names if name[1:].isdigit())
    return _NamedTypes(frozenset(names), numbered, has_aliases)


def _drop_use_list_orders(text: str) -> str:
    """Remove each `uselistorder` from `text`. It lists every use, so any edit may break it."""
    masked = mask_text(text)
    edits: Edits = {}
    for word in ("uselistorder", "uselistorder_bb"):
        for start in find_keyword_offsets(masked, word):
            indexes = compile_pattern(r",\s*\{[\d\s,]*\}").search(masked, start)
            assert indexes
            edits[start] = indexes.end(), ""
    return apply_edits(text, edits)
