"""Compare text from two modules that number their metadata and attribute groups differently.

load i32, ptr %p, !range !4      !4 = !{i32 0, i32 8}
load i32, ptr %p, !range !9      !9 = !{i32 0, i32 8}      both resolve to ... !range !0
"""

from __future__ import annotations

from typing import Final, NamedTuple, final

from .function_body import FunctionBody
from .lexer import NAME, compile_pattern, find_parameter_list, mask_text
from .module_text import ModuleText
from .templates import normalize_layout, remove_hints
from .text_edits import apply_edits
from .types import split_items

_REFERENCE: Final = compile_pattern(r"[!\#]\d+")
_NUMBERED_ENTITY: Final = compile_pattern(r"(?:attributes )?([!\#]\d+) = ")
_NAMED_ENTITY: Final = compile_pattern(
    rf"(?:declare [^@]*)?([@%$]{NAME})|(target triple|target datalayout|module asm)"
)
_ADDITIONS: Final = compile_pattern(
    r"(?:\s*(?:declare void @llvm\.[^\n{=]*|!\d+ = !\{[^\n{}]*\})\r?$)*"
)


class ResolvedText(NamedTuple):
    text: str
    distinct_nodes: list[str]
    """The `distinct` metadata nodes that it reaches, whose identity `text` does not show."""


def has_same_context(before: ModuleText, after: ModuleText) -> bool:
    """Return whether the text outside the function definitions is the same in `before` and
    `after`, apart from intrinsics and metadata tuples that `after` adds at its end."""
    original, changed = _get_context(before), _get_context(after)
    if not changed.startswith(original):
        return False
    return all(_ADDITIONS.fullmatch(line.strip()) for line in changed[len(original) :].split("\n"))


def _get_context(module: ModuleText) -> str:
    spans = module.function_index.find_top_level_spans()
    return "".join([module.text[start:end].strip() + "\n" for start, end in spans])


def get_signature(function: FunctionBody) -> str:
    """Return the header of `function` without its hints and the names of its arguments."""
    header = function.header
    masked = mask_text(header)
    start, end = find_parameter_list(masked, 0)
    parameters = split_items(header, masked, start + 1)
    for index, argument in enumerate(function.arguments):
        parameters[index] = parameters[index].removesuffix(" " + argument.value)
    return normalize_layout(remove_hints(f"{header[:start]}({','.join(parameters)}){header[end:]}"))


@final
class ReferenceResolver:
    """Resolve references in `module`, which must be laid out as LLVM prints it.

    The resolvers of two modules share `numbers`, and so give equal contents the same number.
    """

    def __init__(self, module: ModuleText, numbers: dict[str, int]) -> None:
        self._numbers = numbers
        self._contents: dict[str, str] = {}
        self._resolved: dict[str, ResolvedText] = {}
        self._named_entities: dict[str, str] = {}
        for line in _get_context(module).split("\n"):
            if numbered := _NUMBERED_ENTITY.match(line):
                self._contents[numbered[1]] = line[numbered.end() :]
            elif named := _NAMED_ENTITY.match(line):
                name = named[1] or named[2]
                self._named_entities[name] = self._named_entities.get(name, "") + line

    def get_named_entities(self) -> dict[str, str]:
        """Return the resolved text of each type, global variable, alias, comdat, declaration and
        `target` line, and of the module's inline assembly, by name."""
        return {
            name: normalize_layout(self.resolve(remove_hints(text)).text)
            for name, text in self._named_entities.items()
        }

    def resolve(self, text: str) -> ResolvedText:
        """Return `text` with each reference renumbered by the contents that it refers to."""
        edits: dict[int, tuple[int, str]] = {}
        distinct_nodes: list[str] = []
        for match in _REFERENCE.finditer(mask_text(text)):
            resolved = self._resolved.get(match[0]) or self._resolve_reference(match[0])
            edits[match.start()] = match.end(), resolved.text
            distinct_nodes += resolved.distinct_nodes
        return ResolvedText(apply_edits(text, edits), distinct_nodes)

    def _resolve_reference(self, root: str) -> ResolvedText:
        """Serialize the graph of nodes that `root` reaches, in breadth-first order."""
        nodes, indices = [root], {root: 0}
        serialized: list[str] = []
        for node in nodes:
            contents = self._contents[node]
            edits: dict[int, tuple[int, str]] = {}
            for match in _REFERENCE.finditer(mask_text(contents)):
                if match[0] not in indices:
                    indices[match[0]] = len(nodes)
                    nodes.append(match[0])
                edits[match.start()] = match.end(), f"!{indices[match[0]]}"
            serialized.append(apply_edits(contents, edits))
        number = self._numbers.setdefault("\n".join(serialized), len(self._numbers))
        distinct_nodes = [node for node in nodes if self._contents[node].startswith("distinct")]
        self._resolved[root] = ResolvedText(f"{root[0]}{number}", distinct_nodes)
        return self._resolved[root]
