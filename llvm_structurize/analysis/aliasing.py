"""Decides whether two memory accesses of an AMDGPU kernel may overlap.

Two accesses are disjoint by their address spaces, by the objects that their pointers are based on,
by `!alias.scope` and `!noalias`, or by the scalar types in `!tbaa`. Offsets are not compared.
"""

from __future__ import annotations

from typing import Final, NamedTuple, final

from ..ir import Function, Value
from ..ir.function_header import find_arguments_with
from ..ir.operations import Operation, TypedOperand
from .def_use import DefinitionIndex

_DISJOINT_ADDRESS_SPACES: Final = (1, 2, 3, 5)
"""Global, region, workgroup and private memory."""
_ADDRESS_OPCODES: Final = ("getelementptr", "bitcast", "addrspacecast")
_MAX_VISITED_POINTERS: Final = 32
_KERNEL_ARGUMENTS: Final = "@llvm.amdgcn.kernarg.segment.ptr"


class Location(NamedTuple):
    """The memory that an instruction may access. An attachment is None if it is absent."""

    address_space: int
    objects: frozenset[str] | None
    """The arguments and variables that the pointer may be based on, or None if it is unknown."""
    tbaa: str | None
    scopes: str | None
    noalias_scopes: str | None


@final
class AliasAnalysis:
    """The alias analysis of `function`, which must not be modified between queries."""

    def __init__(self, function: Function) -> None:
        self._metadata = function.module.metadata
        self._definitions = DefinitionIndex(function)
        self._incoming = function.incoming()
        self._arguments = {name for _, name in function.arguments}
        self._noalias_arguments = set(find_arguments_with(function, "noalias"))

    def get_location(self, access: Operation, pointer: TypedOperand) -> Location:
        """Return the location that `access` reads or writes through `pointer`."""
        return Location(
            pointer.type.address_space,
            self._find_objects(pointer.value),
            access.get_attachment("tbaa"),
            access.get_attachment("alias.scope"),
            access.get_attachment("noalias"),
        )

    def may_alias(self, first: Location, second: Location) -> bool:
        """Return False only if `first` and `second` are disjoint."""
        spaces = {first.address_space, second.address_space}
        return not (
            (len(spaces) == 2 and spaces.issubset(_DISJOINT_ADDRESS_SPACES))
            or self._have_distinct_objects(first.objects, second.objects)
            or self._are_scopes_excluded(first.scopes, second.noalias_scopes)
            or self._are_scopes_excluded(second.scopes, first.noalias_scopes)
            or self._have_unrelated_types(first.tbaa, second.tbaa)
        )

    def _find_objects(self, pointer: str) -> frozenset[str] | None:
        """Return the globals and the arguments, or their loads, that `pointer` is based on."""
        definitions = self._definitions
        objects: set[str] = set()
        worklist: list[Value] = [pointer]
        for value in worklist:
            if value is None or len(worklist) > _MAX_VISITED_POINTERS:
                return None
            sources: list[Value] = []
            if value[0] == "@" or value in self._arguments:
                objects.add(value)
            elif value in definitions.param_index:
                edges = self._incoming[definitions.defining_block[value]]
                sources = [edge.args[definitions.param_index[value]] for _, edge in edges]
            elif value not in definitions.defining_block:
                return None
            elif (definition := definitions.get_instruction(value)).opcode in _ADDRESS_OPCODES:
                sources = [definition.operands[0].value]
            elif definition.opcode == "select":
                sources = [operand.value for operand in definition.operands[1:]]
            elif self._is_from_kernel_arguments(value):
                objects.add(value)
            else:
                return None
            worklist += [source for source in sources if source not in worklist]
        return frozenset(objects)

    def _is_from_kernel_arguments(self, value: str) -> bool:
        """Return whether `value` is loaded from the kernel's arguments, as the back end reads any
        argument that is not `noalias`."""
        definitions, load_count = self._definitions, 0
        while value in definitions.defining_block and value not in definitions.param_index:
            definition = definitions.get_instruction(value)
            if definition.opcode == "call":
                return load_count == 1 and definition.callee == _KERNEL_ARGUMENTS
            if definition.opcode == "load":
                load_count += 1
            elif definition.opcode not in ("getelementptr", "extractelement", "inttoptr"):
                break
            value = definition.operands[0].value
        return False

    def _have_distinct_objects(
        self, first: frozenset[str] | None, second: frozenset[str] | None
    ) -> bool:
        if first is None or second is None or not first.isdisjoint(second):
            return False
        return first <= self._noalias_arguments or second <= self._noalias_arguments

    def _are_scopes_excluded(self, scopes: str | None, noalias_scopes: str | None) -> bool:
        """Return whether `noalias_scopes` lists all the members of `scopes` of some domain."""
        if scopes is None or noalias_scopes is None:
            return False
        operands = self._metadata.get_operands
        excluded = set(operands(noalias_scopes))
        is_excluded_by_domain: dict[str, bool] = {}
        for scope in operands(scopes):
            domain = operands(scope)[1]
            is_excluded = is_excluded_by_domain.get(domain, True) and scope in excluded
            is_excluded_by_domain[domain] = is_excluded
        return any(is_excluded_by_domain.values())

    def _have_unrelated_types(self, first_tag: str | None, second_tag: str | None) -> bool:
        """Return whether the tags' access types share a root, and neither is above the other."""
        first, second = self._list_type_ancestors(first_tag), self._list_type_ancestors(second_tag)
        if not first or not second or first[-1] != second[-1]:
            return False
        return first[0] not in second and second[0] not in first

    def _list_type_ancestors(self, tag: str | None) -> list[str]:
        """Return the path from the access type of `tag` to its root, or [] if it is not scalar."""
        fields = self._metadata.get_operands(tag) if tag else []
        ancestors: list[str] = []
        while len(fields) > 1:
            node = fields[1]
            fields = self._metadata.get_operands(node) if node[1:].isdigit() else []
            if node in ancestors or not 0 < len(fields) <= 3 or not fields[0].startswith('!"'):
                return []
            ancestors.append(node)
        return ancestors
