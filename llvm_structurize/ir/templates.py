"""Split instructions into a template and the local names that fill it.

    %sum = add nsw i32 %x, 1, !dbg !7     =>     "add nsw i32 \\0, 1" with %sum and %x

Most instructions of a module share a few templates, and a template is parsed only once. So two
functions can be compared up to the names of their values at little more than the cost of a scan.
"""

from __future__ import annotations

import re
from typing import Final, NamedTuple, final

from .instructions import Instruction, Operand, parse_instructions
from .lexer import LOCAL, canonicalize_value, compile_pattern, find_next_name, mask_text
from .module_text import ModuleText
from .names import BLOCK_ADDRESS

PLACEHOLDER: Final = "\0"
"""It stands for a local value in a template. Valid IR has no such character."""

_PLACEHOLDER_NAME: Final = "%$placeholder"
_MAX_TYPE_PREFIXES: Final = 32
_VALUE_NAME: Final = r'(?:[-a-zA-Z$._][-\w$.]*|(?:[1-9]\d*|0)(?!\d)|"[^"\n]*")'
_DEBUG_INFO: Final = compile_pattern(
    r', !(?:dbg|DIAssignID) !\d+(?=[^"\n]*\n)|\n +\#dbg_\w+\([^\n";@\#]*, !\d+\)(?=\n)'
)
_HINT: Final = compile_pattern(
    r"\s*,?\s*!(?:dbg|DIAssignID|heapallocsite|srcloc|annotation|prof|unpredictable|llvm\.loop|"
    r"amdgpu\.(?:uniform|noclobber)|structurizecfg\.uniform)\s*!\d+"
)
_UB_ATTRIBUTE: Final = compile_pattern(
    r",\s*!noundef\s*!\d+|(?<![-\w$.%@!])(?:noundef(?![-\w$.])|dereferenceable\w*\s*\(\s*\d+\s*\))"
)
_LABEL_OPERAND: Final = compile_pattern(rf"(?<![-\w$.%@!])label\s*({LOCAL})")
_TOKEN: Final = compile_pattern(r'"[^"]*"|[-+\w$.%@!\#\\]+|\S')


@final
class Template:
    """An instruction without its result, its hints and the names of the values that it reads."""

    __slots__ = ("has_result", "is_ignored", "name_count", "opcode", "text")

    def __init__(self, text: str, opcode: str, has_result: bool, is_ignored: bool) -> None:
        self.text = text
        self.opcode = opcode
        self.has_result = has_result
        """Whether it names a result."""
        self.is_ignored = is_ignored
        """Whether it is debug info, a call that the reader was told to ignore, or a blank line."""
        self.name_count = text.count(PLACEHOLDER) + int(has_result)
        """The number of names that fill it: the result's, and then one for each placeholder."""

    def format(self, names: list[str]) -> str:
        """Return the instruction's text with `names` filled in."""
        fragments = self.text.split(PLACEHOLDER)
        operands = [*names[int(self.has_result) :], ""]
        text = "".join([fragment + name for fragment, name in zip(fragments, operands)])
        return f"{names[0]} = {text}" if self.has_result else text


@final
class TemplateReader:
    """Read bodies that belong to `module`. Calls of `ignored_callees`, by prefix, are ignored."""

    def __init__(self, module: ModuleText, ignored_callees: tuple[str, ...]) -> None:
        self._type_names = module.type_names
        self._ignored_callees = ignored_callees
        self._value_pattern = _compile_value_pattern(module.type_names - module.numbered_types)
        self._templates: dict[tuple[str, bool], Template] = {}
        self._templates_by_line: dict[str, Template | None] = {}
        self._value_only_lines: dict[str, bool] = {}

    def read(self, body: str) -> tuple[list[Template], list[str]]:
        """Return the templates of the instructions in `body`, and the names that fill them."""
        text = _DEBUG_INFO.sub("", body) if "dbg" in body else body
        fragments: list[str] = self._value_pattern.split(text)
        names = fragments[1::2]
        if '"' in text:
            names = [canonicalize_value(name) for name in names]
        may_name_type = bool(self._type_names) and not self._type_names.isdisjoint(names)
        templates: list[Template] = []
        for line in PLACEHOLDER.join(fragments[::2]).split("\n"):
            template = self._templates_by_line.get(line)
            if template is None:
                if line not in self._templates_by_line:
                    template = self._templates_by_line[line] = self._read_line(line)
                if template is None:
                    return self.read_any_layout(body)
            if template.text:
                if may_name_type and not (template.is_ignored or self._has_only_values(line)):
                    return self.read_any_layout(body)
                templates.append(template)
        return templates, names

    def read_any_layout(self, body: str) -> tuple[list[Template], list[str]]:
        """Return what `read` does, without its fast path for one instruction a line."""
        names: list[str] = []
        return [
            self.read_instruction(instruction, names) for instruction in parse_instructions(body)
        ], names

    def read_instruction(self, instruction: Instruction, names: list[str]) -> Template:
        """Return the template of `instruction`, and append its names to `names`.

        The labels of a terminator are removed.
        """
        if self._is_ignored(instruction):
            return self._intern_template("ignored", instruction.opcode, False, True)
        text = instruction.text
        masked = mask_text(text)
        label_offsets = {match.start(1) for match in _LABEL_OPERAND.finditer(masked)}
        address_offsets = {match.start(2) for match in BLOCK_ADDRESS.finditer(masked)}
        fragments: list[str] = []
        offset = 0
        start, end = find_next_name("%", masked, 0)
        while start < len(masked):
            name = canonicalize_value(text[start:end])
            if start in label_offsets:
                fragments.append(text[offset:start])
                offset = end
            elif start not in address_offsets and (
                name not in self._type_names or (start, end) in instruction.find_local_spans()
            ):
                fragments += (text[offset:start], PLACEHOLDER)
                names.append(name)
                offset = end
            start, end = find_next_name("%", masked, end)
        text = "".join(fragments) + text[offset:]
        has_result = instruction.result is not None
        if has_result:
            text = text[mask_text(text).index("=") + 1 :].lstrip()
        return self._intern_template(remove_hints(text), instruction.opcode, has_result, False)

    def _read_line(self, line: str) -> Template | None:
        """Return the template of `line`, or None unless it is one whole instruction or blank,
        with a placeholder for exactly the names of values."""
        text = line.strip().replace(PLACEHOLDER, _PLACEHOLDER_NAME)
        if not text:
            return self._intern_template("", "", False, True)
        if _PLACEHOLDER_NAME in line:
            return None
        try:
            instructions = list(parse_instructions(f"unreachable\n{text}\nunreachable"))
        except AssertionError:
            return None
        if len(instructions) != 3 or instructions[1].text != text:
            return None
        name_count = line.count(PLACEHOLDER)
        if self._is_ignored(instructions[1]):
            return Template("ignored" + PLACEHOLDER * name_count, "", False, True)
        names: list[str] = []
        template = self.read_instruction(instructions[1], names)
        return template if names == [_PLACEHOLDER_NAME] * name_count else None

    def _has_only_values(self, line: str) -> bool:
        """Return whether each placeholder in the instruction `line` is its result or an operand.

        A type and a value may have the same name, as `%0` often does.
        """
        result = self._value_only_lines.get(line)
        if result is None:
            instruction = Instruction(line.strip().replace(PLACEHOLDER, _PLACEHOLDER_NAME))
            result = len(instruction.find_local_spans()) == line.count(PLACEHOLDER)
            self._value_only_lines[line] = result
        return result

    def _is_ignored(self, instruction: Instruction) -> bool:
        if instruction.opcode == "call" and "llvm." in instruction.text:
            is_void = instruction.result is None
            if is_void and instruction.callee.startswith(self._ignored_callees):
                return True
        return instruction.is_debug

    def _intern_template(
        self, text: str, opcode: str, has_result: bool, is_ignored: bool
    ) -> Template:
        template = self._templates.get((text, has_result))
        if template is None:
            template = Template(text, opcode, has_result, is_ignored)
            self._templates[text, has_result] = template
        return template


def _compile_value_pattern(type_names: frozenset[str]) -> re.Pattern[str]:
    """Return a pattern for local names that skips most of `type_names`, such as all `%struct.*`.

    It is only a guess at which names are values: `TemplateReader.read` checks the result.
    """
    prefixes = sorted({"".join(name[1:].partition(".")[:2]) for name in type_names})
    alternatives = [
        re.escape(prefix) + ("" if prefix.endswith(".") else r"(?![-\w$.])")
        for prefix in prefixes[:_MAX_TYPE_PREFIXES]
    ]
    exclusion = f"(?!{'|'.join(alternatives)})" if alternatives else ""
    return compile_pattern(f"(%{exclusion}{_VALUE_NAME})")


class AbstractInstruction(NamedTuple):
    """A template whose constant operands have become placeholders too."""

    text: str
    constants: list[Operand | None]
    """For each placeholder, its constant, or None if it was a placeholder already."""
    instruction: Instruction
    """The template, parsed. Its local operands have an arbitrary name."""


def abstract_constants(template_text: str) -> AbstractInstruction:
    """Replace the constant operands in `template_text`, except an intrinsic's name and the
    indices of `extractvalue` and `insertvalue`."""
    instruction = Instruction(template_text.replace(PLACEHOLDER, _PLACEHOLDER_NAME + " "))
    text = instruction.text
    fragments: list[str] = []
    constants: list[Operand | None] = []
    offset = 0
    for type_text, start, end in instruction._get_fields().operands:
        if type_text and not text.startswith(("%", "@llvm.", '@"llvm.'), start):
            fragments.append(text[offset:start])
            constants += [None] * fragments[-1].count(_PLACEHOLDER_NAME)
            constants.append(Operand(type_text, text[start:end]))
            offset = end
    fragments.append(text[offset:])
    constants += [None] * fragments[-1].count(_PLACEHOLDER_NAME)
    text = PLACEHOLDER.join(fragments).replace(_PLACEHOLDER_NAME, PLACEHOLDER)
    return AbstractInstruction(text, constants, instruction)


def remove_hints(text: str) -> str:
    """Return `text` without the attachments that do not affect what one thread computes."""
    return _remove_matches(_HINT, text) if "!" in text else text


def remove_ub_attributes(text: str) -> str:
    """Return `text` without `noundef` and `dereferenceable`, which cause undefined behavior."""
    return _remove_matches(_UB_ATTRIBUTE, text)


def _remove_matches(regex: re.Pattern[str], text: str) -> str:
    fragments: list[str] = []
    offset = 0
    for match in regex.finditer(mask_text(text)):
        fragments.append(text[offset : match.start()])
        offset = match.end()
    return " ".join([*fragments, text[offset:]]).rstrip()


def normalize_layout(text: str) -> str:
    """Return the tokens of `text`, without comments, separated by single spaces."""
    if text.isalnum():
        return text
    return " ".join(
        [text[token.start() : token.end()] for token in _TOKEN.finditer(mask_text(text))]
    )
