"""The typed view of an instruction or a constant expression, for passes that interpret it.

    %r = call i8 @llvm.umax.i8(i8 %a, i8 7)   =>   name "llvm.umax", type i8, operands %a and 7

Decoding parses every operand, so a pass decodes only the functions that it must understand.
"""

from __future__ import annotations

from typing import Final, NamedTuple, final

from .instructions import Instruction
from .lexer import NAME, canonicalize_name, compile_pattern, mask_text
from .module import Module
from .names import BLOCK_ADDRESS
from .result_types import infer_result_type
from .types import I32, Type

_OVERLOAD_SUFFIX: Final = compile_pattern(
    r"\.(?:(?:i|f|bf|ppcf|p)\d+(?:\.|$)|(?:v|nxv|a)\d|sl?_|tspirv\.).*"
)
_ALIGNMENT: Final = compile_pattern(r",\s*align\s*(\d+)")
_SYNC_SCOPE: Final = compile_pattern(r'syncscope\s*\(\s*"(_*)"')
_ORDERING: Final = compile_pattern(r"\s(unordered|monotonic|acquire|release|acq_rel|seq_cst)\b")
_SIMPLE_LOAD: Final = compile_pattern(
    r"(?:%[\w.]+ = )?load[\w\s<>]*,\s*ptr\s*(?:addrspace\s*\(\s*(\d+)\s*\)\s*)?[%@]"
)
_SYMBOLIC_ADDRESS_SPACE: Final = compile_pattern(r'addrspace\s*\(\s*"(_)"\s*\)\s*\*?$')
_GLOBAL_POINTER: Final = compile_pattern(rf"addrspace\s*\(\s*(\d+)\s*\)\s*@{NAME}(?![-\w$.]|\s*\()")
ATTACHMENT: Final = compile_pattern(r",\s*!([-\w$.]+)\s*(!\d+)")


class TypedOperand(NamedTuple):
    type: Type
    value: str
    """A local such as "%x", or the text of a constant."""

    @property
    def is_constant(self) -> bool:
        return self.value[0] != "%"


@final
class Operation:
    """`instruction` with its types resolved in `module`."""

    __slots__ = ("flags", "instruction", "name", "operands", "result", "type", "type_operand")

    def __init__(self, instruction: Instruction, module: Module) -> None:
        types = module.types
        self.instruction = instruction
        self.result = instruction.result
        self.flags = instruction.flags
        self.type = types.parse(infer_result_type(instruction, types, module.has_typed_pointers))
        """The type of the result."""
        self.type_operand = types.parse(instruction.types[0]) if instruction.types else self.type
        """The type that an `alloca` allocates or a `getelementptr` indexes."""
        self.name = instruction.opcode
        """The opcode, or for an intrinsic call the intrinsic's name without overload suffixes."""
        operands = instruction.operands
        if self.name == "call":
            operands = instruction.arguments
            callee = instruction.callee.replace('"', "")  # A type in the suffix may need quotes.
            if callee.startswith("@llvm."):
                self.name = _OVERLOAD_SUFFIX.sub("", callee[1:])
        self.operands = [
            TypedOperand(types.parse(text) if text else I32, value) for text, value in operands
        ]
        """For a call, its arguments. The indices of `extractvalue` and `insertvalue` are i32."""

    @property
    def alignment(self) -> int:
        """The `align` of a memory access, or 1 if it has none."""
        match = _ALIGNMENT.search(mask_text(self.instruction.text))
        return int(match[1]) if match else 1

    @property
    def sync_scope(self) -> str:
        """The name in `syncscope`, or "" for the system scope."""
        match = _SYNC_SCOPE.search(mask_text(self.instruction.text))
        return self.instruction.text[match.start(1) : match.end(1)] if match else ""

    @property
    def orderings(self) -> list[str]:
        """The atomic orderings: none for a non-atomic access, and two for `cmpxchg`."""
        return list(_ORDERING.findall(mask_text(self.instruction.text)))

    def get_attachment(self, kind: str) -> str | None:
        """Return the numbered metadata node of `kind`, such as "!7" for "dbg"."""
        return dict(ATTACHMENT.findall(mask_text(self.instruction.text))).get(kind)

    def get_return_attribute(self, name: str) -> int | None:
        """Return N for a call whose result has the attribute `name(N)`."""
        texts = [flag[len(name) + 1 : -1] for flag in self.flags if flag.startswith(f"{name}(")]
        return int(texts[0]) if texts else None


def get_pointer_address_space(instruction: Instruction, module: Module) -> int | None:
    """Return the address space of the first operand of `instruction`, a pointer or their vector.

    Return None if the pointer's type is an alias.
    """
    if load := _SIMPLE_LOAD.match(instruction.text):
        return int(load[1] or 0)
    pointer = module.types.parse(instruction.operands[0].type).scalar
    if pointer.text[0] == "%" and not pointer.text.endswith("*"):
        return None
    symbolic = _SYMBOLIC_ADDRESS_SPACE.search(mask_text(pointer.text))
    if symbolic:
        return module.get_address_space(pointer.text[symbolic.start(1)])
    return pointer.address_space


def find_global_address_spaces(instruction: Instruction) -> list[int]:
    """Return the explicit address space of each global variable that `instruction` references.

    Those inside constant expressions are included.
    """
    if "@" not in instruction.text:
        return []
    return [int(space) for space in _GLOBAL_POINTER.findall(mask_text(instruction.text))]


def find_addressed_blocks(instruction: Instruction) -> list[str]:
    """Return the name of the block in each `blockaddress` of `instruction`, in order."""
    text = instruction.text
    matches = BLOCK_ADDRESS.finditer(mask_text(text))
    return [canonicalize_name(text[match.start(2) + 1 : match.end(2)]) for match in matches]


def decode_expression(text: str, module: Module) -> Operation | None:
    """Return the operation of the constant expression `text`, or None for any other constant."""
    match = compile_pattern(
        r"((?:getelementptr|\w+cast|ptrto\w+|inttoptr|trunc|add|sub|xor)\b.*?) \("
    ).match(text)
    return Operation(Instruction(f"{match[1]} {text[match.end() : -1]}"), module) if match else None
