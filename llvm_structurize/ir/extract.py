"""Derived modules that LLVM verifies faster than the original.

`FunctionExtractor` reduces a module to its edited functions, as `llvm-extract` does:

    @table = constant [900 x i8] c"..."         @table = constant [900 x i8] zeroinitializer
    define @callee() { ... }              =>    define @callee() {unreachable}
    define @other() { ... }
    define @edited() { call @callee() }         define @edited() { call @callee() }

If the extracted module is valid, so are the edited functions in their own module. The converse is
true for text as LLVM prints it, but not for every formatting.

`move_metadata_first` puts the metadata before the functions. LLVM prints metadata last, so its
parser must create a forward reference for each node that an instruction names, and resolve it
later. With debug info that is a third of the time to verify a module.
"""

from __future__ import annotations

from typing import Final

from .lexer import compile_pattern, find_names, find_type_end
from .module_index import Definition
from .module_text import ModuleText
from .text_edits import Edits, apply_edits

_LONG_VARIABLE: Final = compile_pattern(
    r"\n@(?!llvm\.)[^\n=]+=[\w ()]*? (?:constant|global) (?=([^\n]{300,}))"
)


class FunctionExtractor:
    """A factory of modules that contain only some functions of `module`."""

    def __init__(self, module: ModuleText) -> None:
        self._module = module
        self._by_name: dict[str, Definition] = {}
        self._shared: dict[int, str] | None = None

    @property
    def shared_size(self) -> int:
        """The length of the types, declarations and metadata that each extract repeats."""
        return sum([len(text) for text in self._get_shared_fragments().values()])

    def extract_module(self, edits: Edits) -> str:
        """Return a module with the functions in `edits`. Each edit replaces one whole function."""
        module = self._module
        is_small_module = len(edits) == len(module.definitions) and len(module.text) < 1 << 16
        if is_small_module or module.has_use_list_orders:
            return module.format_with_edits(edits)
        fragments = dict(self._get_shared_fragments())
        for start, edit in edits.items():
            fragments[start] = edit[1]
        unscanned = list(fragments.values())
        while unscanned:
            definitions = [self._by_name.get(name) for name in _find_global_names(unscanned)]
            added = {
                d.start: self._format_stub(d) for d in definitions if d and d.start not in fragments
            }
            fragments.update(added)
            unscanned = list(added.values())
        return "\n".join([fragments[start] for start in sorted(fragments)] + module.additions)

    def _format_stub(self, definition: Definition) -> str:
        module = self._module
        brace, end = module.function_index.find_body_span(definition)
        if module.get_stub_edits(definition):
            return module.text[definition.start : brace] + "{unreachable}"
        return module.text[definition.start : end]

    def _get_shared_fragments(self) -> dict[int, str]:
        """Return the fragments between the functions, each keyed by its start offset minus 1.

        The first fragment also has the metadata, which LLVM parses faster there.
        """
        if self._shared is None:
            module = self._module
            self._by_name = {
                "@" + module.get_function_name(each): each for each in module.definitions
            }
            text, masked, metadata_start = module.text, module.masked, find_movable_metadata(module)
            spans = [
                (start, min(end, metadata_start))
                for start, end in module.function_index.find_top_level_spans()
            ]
            self._shared = {
                start - 1: _zero_long_initializers(text[start:end], masked[start:end])
                for start, end in spans
            }
            self._shared[-1] = self._shared.get(-1, "") + text[metadata_start:]
        return self._shared


def _zero_long_initializers(text: str, masked: str) -> str:
    edits: Edits = {}
    for variable in _LONG_VARIABLE.finditer(masked):
        initializer_start = find_type_end(masked, variable.end())
        if initializer_start < variable.end(1) and "external" not in variable[0]:
            edits[initializer_start] = variable.end(1), " zeroinitializer"
    return apply_edits(text, edits)


def _find_global_names(texts: list[str]) -> set[str]:
    """Return every `@name` in `texts`. A false match in a string or a comment is harmless."""
    return {name for text in texts for name in find_names("@", text, text)}


_NODE: Final = compile_pattern(r"\n!\d+ = ")

_MIN_MOVED_RATIO: Final = 100
"""Metadata is moved only if it exceeds the module's length divided by this."""


def find_movable_metadata(module: ModuleText) -> int:
    """Return the offset from which the text of `module` may precede the first function.

    The move never makes an invalid module valid. Order matters only to types and globals, and the
    moved text references neither. It ends in a bracket, and so not within a comment or a string.
    """
    masked = module.masked
    node = _NODE.search(masked, max(masked.rfind("@"), masked.rfind("%")))
    functions = module.search.find_keyword("define")
    if not (node and functions and functions[-1] < node.start()):
        return len(masked)
    last_bracket_end = max(masked.rfind("}", node.start()), masked.rfind(")", node.start())) + 1
    return (
        node.start()
        if last_bracket_end and not module.text[last_bracket_end:].strip()
        else len(masked)
    )


def move_metadata_first(module: ModuleText) -> str:
    """Return a text that is valid only if `module` is, or its own text if little can move."""
    text, metadata_start = module.text, find_movable_metadata(module)
    if len(text) - metadata_start <= len(text) // _MIN_MOVED_RATIO:
        return text
    first_function = module.search.find_keyword("define")[0]
    return "\n".join(
        [text[:first_function], text[metadata_start:], text[first_function:metadata_start]]
    )
