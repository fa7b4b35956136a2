"""Reads a module's numbered metadata nodes, and adds new ones."""

from __future__ import annotations

from typing import Final

from mypy_extensions import mypyc_attr

from .lexer import compile_pattern, find_bracket_end, find_item_end, mask_text, slice_trimmed
from .module_index import FunctionIndex
from .types import split_items

_INTEGER: Final = compile_pattern(r"i\d+\s*(-?\d+)")
_MAX_WEIGHT: Final = 2**32 - 1


@mypyc_attr(serializable=True)
class Metadata:
    """The metadata nodes of the module `text`, parsed on demand, and those that passes add."""

    def __init__(self, text: str, masked: str, outline: FunctionIndex) -> None:
        self._text = text
        self._outline = outline
        self._masked = masked
        self._added_nodes: dict[str, str] = {}
        self._operands: dict[str, list[str]] = {}
        self._integers: dict[str, list[int]] = {}
        self._placeholder_format = ""
        self._offsets: dict[int, int] | None = None
        self._first_unused_number: int | None = None

    def _get_definition_offsets(self) -> dict[int, int]:
        """Return the offset after the `=` of each numbered node, by number."""
        if self._offsets is None:
            masked = self._masked
            self._offsets = {}
            for start, end in self._outline.find_top_level_spans():
                while (equals := masked.find("=", start, end)) >= 0:
                    sigil = masked.rfind("!", start, equals)
                    if sigil >= 0 and (number := masked[sigil + 1 : equals].strip()).isdigit():
                        self._offsets[int(number)] = equals + 1
                    start = equals + 1
        return self._offsets

    def _get_new_number(self, index: int) -> int:
        if self._first_unused_number is None:
            self._first_unused_number = max(self._get_definition_offsets(), default=-1) + 1
        return self._first_unused_number + index

    @property
    def added_definitions(self) -> list[str]:
        """The definitions of the added nodes."""
        return [f"{node} = {contents}" for contents, node in self._added_nodes.items()]

    @property
    def added_tuples(self) -> list[list[str]]:
        """The operands of each added node."""
        return [self._operands[node] for node in self._added_nodes.values()]

    def reset_added_nodes(self, placeholder_format: str) -> None:
        """Discard the added nodes, and name later ones `placeholder_format.format(index)`."""
        self._added_nodes, self._integers, self._placeholder_format = {}, {}, placeholder_format

    def node(self, *operands: str) -> str:
        """Return a reference, such as "!7", to a tuple of `operands`."""
        contents = f"!{{{', '.join(operands)}}}"
        if contents not in self._added_nodes:
            index = len(self._added_nodes)
            node = self._placeholder_format.format(index) or f"!{self._get_new_number(index)}"
            self._added_nodes[contents], self._operands[node] = node, list(operands)
        return self._added_nodes[contents]

    def get_operands(self, node: str) -> list[str]:
        """Return the operands of the tuple `node`, a reference or inline. Other nodes have none."""
        if node not in self._operands:
            text = node
            if node[1:].isdigit():
                start = self._masked.index("!", self._get_definition_offsets()[int(node[1:])])
                text = self._text[start : find_bracket_end(self._masked, start)]
            self._operands[node] = _split_tuple(text)
        return self._operands[node]

    def get_field(self, node: str, name: str) -> str | None:
        """Return the field `name` of a specialized node such as a DILocation, given by number."""
        start = self._get_definition_offsets()[int(node[1:])]
        end = find_bracket_end(self._masked, start)
        field = compile_pattern(rf"[(,]\s*{name}:").search(self._masked, start, end)
        if field is None:
            return None
        return self._text[field.end() : find_item_end(self._masked, field.end(), end)].strip()

    def get_integers(self, node: str) -> list[int]:
        """Return the integer operands of the tuple `node`."""
        if node not in self._integers:
            matches = [
                _INTEGER.fullmatch(mask_text(operand)) for operand in self.get_operands(node)
            ]
            self._integers[node] = [int(match[1]) for match in matches if match]
        return self._integers[node].copy()

    def get_branch_weights(self, attachments: dict[str, str], edge_count: int) -> list[int] | None:
        """Return the branch weights in `attachments`, or None unless there are `edge_count`."""
        node = attachments.get("prof")
        if node is None or self.get_operands(node)[:1] != ['!"branch_weights"']:
            return None
        weights = [weight & _MAX_WEIGHT for weight in self.get_integers(node)]
        return weights if len(weights) == edge_count else None

    def replace_branch_weights(self, node: str, weights: list[int]) -> str:
        """Return a `!prof` node like `node` with `weights`, scaled down if one exceeds 32 bits."""
        if weights == [weight & _MAX_WEIGHT for weight in self.get_integers(node)]:
            return node
        scale = max(weights) // (_MAX_WEIGHT + 1) + 1
        labels = [operand for operand in self.get_operands(node) if operand[0] == "!"]
        return self.node(*labels, *(f"i32 {weight // scale}" for weight in weights))


def _split_tuple(text: str) -> list[str]:
    masked = mask_text(text)
    opening = compile_pattern(r"!\s*\{").match(masked)
    items = split_items(text, masked, opening.end()) if opening else []
    # Whitespace and comments may follow the `!` of a reference.
    return [
        "!" + slice_trimmed(item, mask_text(item), 1, len(item)) if item[0] == "!" else item
        for item in items
    ]
