"""Module-level edits that move IR from one target to another.

Each function takes valid IR as LLVM prints it, and returns the edited text in the same layout.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Final, NamedTuple

from .cfg import INDENT
from .data_layout import DataLayout
from .editor import FunctionEditor
from .errors import StructurizeError
from .lexer import (
    NAME,
    canonicalize_name,
    compile_pattern,
    find_bracket_end,
    find_keyword_offsets,
    mask_text,
)
from .module import Module
from .operations import Operation
from .prototypes import find_prototypes
from .symbols import GlobalVariable, find_global_variables, remove_inlining_barriers
from .text_edits import Edits, apply_edits
from .types import Type

_GLOBAL: Final = compile_pattern(rf"@({NAME})")
_LAYOUT: Final = compile_pattern(r'(?m)^target datalayout = "(_*)"')
_ALIAS: Final = compile_pattern(rf"(?m)^(@{NAME}) = [\w() ]*\balias [^\n]*, ptr[\w() ]* (@{NAME})$")
_TARGET_LINE: Final = compile_pattern(
    rf"(?m)^(?:target |module asm |\${NAME} = comdat |!(?!llvm\.(?:dbg\.cu|module\.flags) )[a-z]|"
    r"@llvm\.(?:used|compiler\.used|global\.annotations) )[^\n]*"
)
_TARGET_KEYWORD: Final = compile_pattern(
    r"(?<=[\w)]) (?:spir_kernel|spir_func|amdgpu_kernel|ptx_kernel|ptx_device)(?= )|"
    rf'(?<=[^ \n]) (?:comdat(?:\(\${NAME}\))?|section "_*")(?=[ ,\n])'
)
_PERSONALITY: Final = compile_pattern(rf" personality ptr @{NAME}")
_STACK_PROTECTOR: Final = compile_pattern(
    r"(?<= )(?:ssp|sspreq|sspstrong|uwtable(?:\(\w+\))?)(?= )"
)
_STRING_ATTRIBUTE: Final = compile_pattern(r'"(_+)"="_*"')
_GROUP: Final = compile_pattern(r"(?m)^attributes #\d+ = \{[^\n]*")
_CPU_ATTRIBUTES: Final = (
    "target-cpu",
    "target-features",
    "tune-cpu",
    "frame-pointer",
    "probe-stack",
    "stack-protector-buffer-size",
)
_ADDRESS_SPACE: Final = compile_pattern(r" addrspace\(\d+\)")
_VARIABLE_KEYWORD: Final = compile_pattern(
    r"(?:addrspace\(\d+\) )?(?=(?:externally_initialized )?(?:global|constant) )"
)
_WIDE_INTEGER: Final = "i128"
_ALIGNED_WIDE_INTEGER: Final = "<2 x i64>"
"""A type with the size of an i128, which is aligned to 16 bytes on every target."""


class SourceLayout(NamedTuple):
    """The properties of a data layout that retargeting depends on."""

    is_little_endian: bool
    pointer_bits: int
    has_aligned_i128: bool
    """Whether an i128 is aligned to 16 bytes. The GPU targets align it to 8."""


def read_source_layout(module: Module) -> SourceLayout:
    """Return the layout that `module` declares, or LLVM's default."""
    line = _LAYOUT.search(module.masked)
    fields = module.text[line.start(1) : line.end(1)].split("-") if line else []
    widths = [int(each.split(":")[1]) for each in fields if each.startswith(("p:", "p0:"))]
    return SourceLayout("E" not in fields, widths[-1] if widths else 64, "i128:128" in fields)


def remove_target_details(text: str) -> str:
    """Return `text` without its triple, data layout, CPU attributes and kernel calling conventions.

    Also remove what only a linker or an unoptimized build needs: comdats, sections, lists of used
    symbols, `noinline` and `optnone`.
    """
    module = Module(text)
    masked = module.masked
    edits = remove_inlining_barriers(module)
    for group in _GROUP.finditer(masked):
        for word in _STACK_PROTECTOR.finditer(masked, group.start(), group.end()):
            edits[word.start()] = word.end(), "nounwind"  # A group must not be empty.
        for attribute in _STRING_ATTRIBUTE.finditer(masked, group.start(), group.end()):
            if text[attribute.start(1) : attribute.end(1)] in _CPU_ATTRIBUTES:
                edits[attribute.start()] = attribute.end(), "nounwind"
    for line in _TARGET_LINE.finditer(masked):
        edits[line.start()] = line.end(), ""
    text = apply_edits(text, edits)
    masked = mask_text(text)
    edits = {}
    for keyword in _TARGET_KEYWORD.finditer(masked):
        has_comma = masked[keyword.start() - 1] == ","
        edits[keyword.start() - has_comma] = keyword.end(), ""
    return apply_edits(text, edits)


def remove_personalities(text: str) -> str:
    """Return `text`, which has no landing pad, without the personalities of its functions."""
    return apply_edits(
        text, {match.start(): (match.end(), "") for match in _PERSONALITY.finditer(mask_text(text))}
    )


def replace_globals(text: str, replacements: Mapping[str, str]) -> str:
    """Return `text` with each symbol in `replacements` replaced, except where it starts a line.

    That renames a function, and replaces the uses of a variable. Names have their `@`.
    """
    edits: Edits = {}
    for match in _GLOBAL.finditer(mask_text(text)):
        replacement = replacements.get("@" + canonicalize_name(text[match.start(1) : match.end(1)]))
        if replacement and match.start() and text[match.start() - 1] != "\n":
            edits[match.start()] = match.end(), replacement
    return apply_edits(text, edits)


def resolve_aliases(text: str) -> tuple[str, dict[str, str]]:
    """Return `text` with each alias of a symbol replaced by that symbol, and those replacements."""
    aliasees: dict[str, str] = {}
    edits: Edits = {}
    for alias in _ALIAS.finditer(mask_text(text)):
        aliasees[text[alias.start(1) : alias.end(1)]] = text[alias.start(2) : alias.end(2)]
        edits[alias.start()] = alias.end(), ""
    for name in aliasees:
        while aliasees[name] in aliasees:
            aliasees[name] = aliasees[aliasees[name]]
    return replace_globals(apply_edits(text, edits), aliasees) if aliasees else text, aliasees


def copy_byval_parameters(text: str) -> str:
    """Return `text` without `byval` attributes. Each function copies such a parameter itself."""
    module = Module(text)
    if not module.search.find_keyword("byval"):
        return text
    prototypes, layout = find_prototypes(module), DataLayout()
    for function in module.functions:
        parameters = prototypes["@" + function.name].parameters
        for parameter, argument in zip(parameters, function.arguments):
            if parameter.value_type and not parameter.type.address_space:
                copy = function.create_unique_name("byval")
                size = layout.get_layout(_align_wide_integers(module, parameter.value_type)).size
                function.replace_uses({argument.value: copy})
                entry = function.blocks[0]
                entry.body = (
                    f"{INDENT}{copy} = alloca [{size} x i8], align {max(parameter.alignment, 8)}"
                    f"{INDENT}call void @llvm.memcpy.p0.p0.i64(ptr {copy}, ptr {argument.value}, "
                    f"i64 {layout.get_layout(parameter.value_type).size}, i1 false){entry.body}"
                )
    text = str(module)
    masked = mask_text(text)
    return apply_edits(
        text,
        {
            start: (find_bracket_end(masked, start), "")
            for start in find_keyword_offsets(masked, "byval")
        },
    )


def preserve_wide_integer_alignment(text: str) -> str:
    """Return `text`, whose layout aligns i128 to 16 bytes, with the same offsets under any layout.

    Raises `StructurizeError` if a value or a variable has an aggregate type whose layout changes.
    """
    module = Module(text)
    if not module.search.find_keyword(_WIDE_INTEGER):
        return text
    layout = DataLayout()

    def check_type(type_: Type) -> None:
        if not _has_equal_layout(layout, type_, _align_wide_integers(module, type_)):
            raise StructurizeError(
                f"the type '{type_}' has another layout on a GPU, where i128 is aligned to 8 "
                "bytes: pad it explicitly"
            )

    for variable in find_global_variables(module).values():
        check_type(variable.type)
    for function in module.functions:
        editor = FunctionEditor(function)
        for site in editor.find_instructions():
            instruction = site.instruction
            if instruction.opcode in ("alloca", "getelementptr"):
                type_ = module.types.parse(instruction.types[0])
                aligned = _align_wide_integers(module, type_)
                if not _has_equal_layout(layout, type_, aligned):
                    start = instruction.text.index(type_.text, instruction.text.index(" = "))
                    edit = {start: (start + len(type_.text), aligned.text)}
                    editor.replace(site, apply_edits(instruction.text, edit))
            elif instruction.opcode in ("load", "store"):
                operation = Operation(instruction, module)
                check_type(operation.type if operation.result else operation.operands[0].type)
        editor.commit()
    return str(module)


def _align_wide_integers(module: Module, type_: Type) -> Type:
    """Return `type_` with `_ALIGNED_WIDE_INTEGER` in place of each i128."""
    if type_.text == _WIDE_INTEGER:
        return module.types.parse(_ALIGNED_WIDE_INTEGER)
    if not type_.is_aggregate:
        return type_
    members = ", ".join([_align_wide_integers(module, each).text for each in type_.members])
    if type_.kind == "array":
        return module.types.parse(f"[{type_.length} x {members}]")
    return module.types.parse(f"<{{ {members} }}>" if type_.is_packed else f"{{ {members} }}")


def _has_equal_layout(layout: DataLayout, first: Type, second: Type) -> bool:
    if not first.is_aggregate:
        return True
    left, right = layout.get_layout(first), layout.get_layout(second)
    return (left.size, left.field_offsets) == (right.size, right.field_offsets) and all(
        _has_equal_layout(layout, one, other) for one, other in zip(first.members, second.members)
    )


def erase_address_spaces(text: str) -> str:
    """Return `text` with all pointers and variables in address space 0."""
    masked = mask_text(text)
    edits: Edits = {}
    for match in _ADDRESS_SPACE.finditer(masked):
        edits[match.start() - (masked[match.start() - 1] == ",")] = match.end(), ""
    for start in find_keyword_offsets(masked, "addrspacecast"):
        edits[start] = start + len("addrspacecast"), "bitcast"
    return apply_edits(text, edits)


def move_globals(text: str, address_spaces: Mapping[str, int]) -> str:
    """Move each variable in `address_spaces` from address space 0 to its value there."""
    module = Module(text)
    edits: Edits = {}
    for name, variable in find_global_variables(module).items():
        if name in address_spaces:
            keyword = _VARIABLE_KEYWORD.search(
                module.masked, module.masked.index("=", variable.start)
            )
            assert keyword
            edits[keyword.start()] = keyword.end(), f"addrspace({address_spaces[name]}) "
    casts = {
        name: f"addrspacecast (ptr addrspace({space}) {name} to ptr)"
        for name, space in address_spaces.items()
    }
    return replace_globals(apply_edits(text, edits), casts)


def remove_initializers(text: str, address_space: int) -> tuple[str, list[GlobalVariable]]:
    """Return `text` with the variables of `address_space` undefined, and those that were not."""
    edits: Edits = {}
    variables = []
    for variable in find_global_variables(Module(text)).values():
        initializer = variable.initializer or "undef"
        if variable.address_space == address_space and initializer not in ("undef", "poison"):
            prefix = f" {variable.type.text} "
            start = text.index(prefix + initializer, variable.start) + len(prefix)
            edits[start] = start + len(initializer), "poison"
            variables.append(variable)
    return apply_edits(text, edits), variables


def move_allocas(text: str, address_space: int) -> str:
    """Move each `alloca` of address space 0 to `address_space`, and cast its result back.

    A lifetime marker must name an `alloca` itself, so the markers of address space 0 are removed.
    """
    module = Module(text)
    for function in module.functions:
        editor = FunctionEditor(function)
        for site in editor.find_instructions("alloca"):
            alloca = site.instruction
            masked = mask_text(alloca.text)
            if not compile_pattern(r", addrspace\(").search(masked):
                moved = function.create_unique_name("private", alloca.result or "")
                end = (masked + ", !").index(", !")
                operands = alloca.text[masked.index(" = ") : end]
                space = f"addrspace({address_space})"
                cast = f"{alloca.result} = addrspacecast ptr {space} {moved} to ptr"
                editor.replace(site, f"{moved}{operands}, {space}", cast)
        for site in editor.find_calls("@llvm.lifetime."):
            if site.instruction.arguments[-1].type == "ptr":
                editor.erase(site)
        editor.commit()
    return str(module)
