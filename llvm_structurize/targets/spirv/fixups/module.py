"""A SPIR-V module whose declarations can be looked up and added to."""

from __future__ import annotations

from .encoding import Id, Instruction, Operand, create_instruction
from .grammar import ANNOTATIONS, CAPABILITIES, DECORATIONS, has_result_type

_DECLARATION_PREFIXES = ("OpType", "OpConstant", "OpSpec", "OpUndef", "OpVariable", "OpFunction")


class SpirvModule:
    """`instructions` in three sections. All ids are below `bound`."""

    def __init__(self, instructions: list[Instruction], bound: int) -> None:
        self.bound = bound
        names = [each.name for each in instructions] + ["OpFunction"]
        first = next(n for n, name in enumerate(names) if name.startswith(_DECLARATION_PREFIXES))
        self.preamble = instructions[:first]
        """Capabilities, entry points, names and decorations."""
        self.declarations = instructions[first : names.index("OpFunction")]
        """Types, constants and global variables."""
        self.code = instructions[names.index("OpFunction") :]
        self.definitions = {each.result: each for each in instructions if each.result is not None}
        """The instruction that first defined each id."""
        self._declared = {_get_key(each): each.result for each in self.declarations}

    @property
    def instructions(self) -> list[Instruction]:
        return [*self.preamble, *self.declarations, *self.code]

    def define(self, name: str, *operands: Operand) -> Instruction:
        """Return an instruction with a new result id, which `operands` omits."""
        position = has_result_type(name)
        result, self.bound = Id(self.bound), self.bound + 1
        instruction = create_instruction(name, *operands[:position], result, *operands[position:])
        self.definitions[result] = instruction
        return instruction

    def declare(self, name: str, *operands: Operand, is_unique: bool = False) -> Id:
        """Return the id of a type or a constant, which is added if `is_unique` or missing."""
        result = None if is_unique else self._declared.get((name, operands))
        if result is None:
            self.declarations.append(instruction := self.define(name, *operands))
            result = self._declared[name, operands] = instruction.get_id(has_result_type(name))
        return result

    def get_word_constant(self, value: int) -> Id:
        """Return the id of the unsigned 32-bit constant `value`."""
        return self.declare("OpConstant", self.declare("OpTypeInt", 32, 0), value)

    def get_constant_value(self, constant: Id) -> int:
        """Return the first word of `constant`."""
        definition = self.definitions[constant]
        return 0 if definition.name == "OpConstantNull" else int(definition.operands[2])

    def get_type(self, value: Id) -> Instruction:
        """Return the declaration of the type of `value`."""
        return self.definitions[self.definitions[value].get_id(0)]

    def get_variable(self, pointer: Id) -> Id:
        """Return the variable or parameter that `pointer` is derived from."""
        while self.definitions[pointer].name.endswith(("AccessChain", "OpCopyObject")):
            pointer = self.definitions[pointer].get_id(2)
        return pointer

    def decorate(self, target: Id, decoration: str, *literals: int) -> None:
        self.preamble.append(
            create_instruction("OpDecorate", target, DECORATIONS[decoration], *literals)
        )

    def find_annotations(self, target: Id) -> list[Instruction]:
        return [
            each
            for each in self.preamble
            if each.name in ANNOTATIONS and each.operands[0] == target
        ]

    def require_capability(self, name: str, extension: str = "") -> None:
        """Declare the capability `name` and the `extension` that has it, unless they are."""
        capability = create_instruction("OpCapability", CAPABILITIES[name])
        if capability not in self.preamble:
            index = [each.name for each in self.preamble].count("OpCapability")
            if extension:
                self.preamble.insert(index, create_instruction("OpExtension", f'"{extension}"'))
            self.preamble.insert(index, capability)


def _get_key(declaration: Instruction) -> tuple[str, tuple[Operand, ...]]:
    position, operands = has_result_type(declaration.name), declaration.operands
    return declaration.name, operands[:position] + operands[position + 1 :]
