"""The memory objects of a module: allocas, global variables and resources."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum
from itertools import count
from typing import NamedTuple

from ....ir import Module
from ....ir.constants import Aggregate, Global, Integer, parse_constant
from ....ir.data_layout import DataLayout
from ....ir.operations import Operation, TypedOperand
from ....ir.symbols import GlobalVariable, find_global_variables, find_named_metadata
from ....ir.types import Type
from .errors import LoweringError

WORKGROUP_SPACE, INPUT_SPACE, OUTPUT_SPACE, PRIVATE_SPACE = 3, 7, 8, 10
BUFFER_SPACE, UNIFORM_SPACE, PUSH_CONSTANT_SPACE = 11, 12, 13
"""The address spaces that LLVM's back end maps to these storage classes."""

MAX_OBJECT_SIZE = 1 << 26
_UNIFORM_CLASS = 2
_ZERO_INITIALIZERS = ("zeroinitializer", "0", "false", "null", "0.000000e+00", "0xH0000")


class ObjectKind(Enum):
    NULL = "null pointer"
    INTEGER = "integer"
    """The target of a pointer that was converted from an arbitrary integer."""
    LOCAL = "local variable"
    PRIVATE = "private variable"
    WORKGROUP = "workgroup variable"
    BUFFER = "storage buffer"
    UNIFORM = "constant buffer"
    PUSH_CONSTANT = "push constant"
    IMAGE = "image"
    """Or a sampler."""
    INTERFACE = "interface variable"
    """Memory whose type is fixed from outside: a stage variable, or a library's import."""


class AccessKind(NamedTuple):
    type: Type
    """A scalar or a vector."""
    alignment: int
    atomic_operation: str = ""


@dataclass
class Binding:
    descriptor_set: int
    number: int | None
    """None until an implicit binding is assigned."""
    implicit_order: int
    descriptor_count: int


@dataclass(eq=False)
class MemoryObject:
    id: int
    kind: ObjectKind
    name: str
    """The IR name of a variable, or the source name of a resource."""
    type: Type | None = None
    """The type of a variable, or the first handle type of a resource."""
    size: int = 0
    address_space: int = 0
    is_writable: bool = True
    initializer: str | None = None
    binding: Binding | None = None
    handle_types: set[Type] = field(default_factory=set)
    accesses: set[AccessKind] = field(default_factory=set)
    is_written: bool = False
    """Whether a store, an atomic update or a memory intrinsic may write it."""

    def __hash__(self) -> int:
        return self.id

    def __str__(self) -> str:
        return f"{self.kind.value} '{self.name}'"

    @property
    def is_shared(self) -> bool:
        """Whether other lanes can write it."""
        return self.kind in (ObjectKind.WORKGROUP, ObjectKind.BUFFER)

    @property
    def is_zero_initialized(self) -> bool:
        return self.initializer in _ZERO_INITIALIZERS

    @property
    def is_argument(self) -> bool:
        """Whether it is what an argument of a library function points to."""
        return self.kind is ObjectKind.INTERFACE and self.type is None

    @property
    def is_descriptor_array(self) -> bool:
        return self.binding is not None and self.binding.descriptor_count != 1


class ConstantBufferMember(NamedTuple):
    handle_variable: str
    """The global that holds the buffer's handle."""
    offset: int


class ObjectTable:
    """Creates each object of `module` on first use. `is_library` allows imported variables."""

    def __init__(self, module: Module, layout: DataLayout, is_library: bool) -> None:
        self._module = module
        self._layout = layout
        self._is_library = is_library
        self._by_key: dict[object, MemoryObject] = {}
        self.objects: list[MemoryObject] = []
        """Indexed by id."""
        self.null = self.create_object(ObjectKind.NULL, "null")
        self.integer = self.create_object(ObjectKind.INTEGER, "inttoptr")
        self.variables = find_global_variables(module)
        self.constant_buffer_members = self._find_constant_buffer_members()

    def create_object(self, kind: ObjectKind, name: str) -> MemoryObject:
        self.objects.append(MemoryObject(len(self.objects), kind, name))
        return self.objects[-1]

    def get_alloca(self, alloca: Operation) -> MemoryObject:
        if alloca not in self._by_key:
            counts = [self._read_integer(each, "size of an alloca") for each in alloca.operands]
            size = self._get_size(alloca.type_operand, *counts)
            self._by_key[alloca] = self.create_object(ObjectKind.LOCAL, alloca.result or "")
            self._by_key[alloca].size = size
        return self._by_key[alloca]

    def get_variable(self, name: str) -> MemoryObject:
        """Return the object of the global variable `name`."""
        if name not in self._by_key:
            if name not in self.variables:
                raise LoweringError(f"the address of the function or alias {name} is not supported")
            variable = self.variables[name]
            created = self._by_key[name] = self.create_object(
                self._classify_variable(variable), name
            )
            created.type, created.size = variable.type, self._get_size(variable.type)
            created.address_space = variable.address_space
            is_input = variable.address_space in (INPUT_SPACE, PUSH_CONSTANT_SPACE)
            created.is_writable = not (variable.is_constant or is_input)
            if variable.initializer not in ("undef", "poison"):
                created.initializer = variable.initializer
        return self._by_key[name]

    def _classify_variable(self, variable: GlobalVariable) -> ObjectKind:
        space = variable.address_space
        if space == WORKGROUP_SPACE:
            if not self._layout.get_layout(variable.type).size:
                raise LoweringError(f"the workgroup variable {variable.name} has no fixed size")
            return ObjectKind.WORKGROUP
        if space == PUSH_CONSTANT_SPACE:
            return ObjectKind.PUSH_CONSTANT
        is_private = space in (0, PRIVATE_SPACE) or variable.is_constant
        if is_private and variable.initializer is not None:
            return ObjectKind.PRIVATE
        can_import = self._is_library and space in (PRIVATE_SPACE, BUFFER_SPACE)
        if space in (INPUT_SPACE, OUTPUT_SPACE) or can_import:
            return ObjectKind.INTERFACE
        if variable.initializer is None:
            raise LoweringError(f"the variable {variable.name} is not defined")
        raise LoweringError(
            f"the variable {variable.name} is writable and in address space {space}: expected 0 or "
            f"{PRIVATE_SPACE} for one lane, {WORKGROUP_SPACE} for a workgroup, or else a buffer"
        )

    def _get_size(self, type_: Type, element_count: int = 1) -> int:
        if type_.kind == "other":
            raise LoweringError(f"the type '{type_}' is not supported")
        size = self._layout.get_layout(type_).size * element_count
        if size > MAX_OBJECT_SIZE:
            raise LoweringError(f"a variable has {size} bytes, and the limit is {MAX_OBJECT_SIZE}")
        return size

    def get_resource(self, call: Operation) -> MemoryObject:
        """Return the resource of a call to `handlefrombinding` or `handlefromimplicitbinding`."""
        first, second, descriptor_count = [
            self._read_integer(operand, "binding of a resource") for operand in call.operands[:3]
        ]
        if "implicit" in call.name:
            binding = Binding(second, None, first, descriptor_count)
        else:
            binding = Binding(first, second, 0, descriptor_count)
        return self._get_bound_object(call.type, binding, self._read_name(call.operands[4]))

    def get_counter(self, call: Operation, buffer: MemoryObject) -> MemoryObject:
        """Return the resource that holds the counter of `buffer`, as `call` binds it."""
        assert buffer.binding
        number, descriptor_set = [
            self._read_integer(operand, "binding of a counter") for operand in call.operands[1:]
        ]
        binding = Binding(descriptor_set, number, 0, buffer.binding.descriptor_count)
        if "implicit" in call.name:
            binding.number, binding.implicit_order = None, number
        return self._get_bound_object(call.type, binding, f"{buffer.name}.counter")

    def _get_bound_object(self, handle_type: Type, binding: Binding, name: str) -> MemoryObject:
        kind = ObjectKind.IMAGE
        if handle_type.name == "spirv.VulkanBuffer":
            is_uniform = handle_type.parameters[0] == _UNIFORM_CLASS
            kind = ObjectKind.UNIFORM if is_uniform else ObjectKind.BUFFER
        # Storage buffers at one binding are one object, whatever their element types.
        view = kind if kind is ObjectKind.BUFFER else handle_type
        key = view, binding.descriptor_set, binding.number, binding.implicit_order
        if key not in self._by_key:
            created = self._by_key[key] = self.create_object(kind, name)
            created.type, created.binding, created.is_writable = handle_type, binding, False
        resource = self._by_key[key]
        resource.handle_types.add(handle_type)
        if kind is ObjectKind.IMAGE or (kind is ObjectKind.BUFFER and handle_type.parameters[1]):
            resource.is_writable = True
        return resource

    def assign_implicit_bindings(self) -> None:
        """Give each implicit binding, in their order, the lowest unused number of its set."""
        bindings = [each.binding for each in self.objects if each.binding]
        used = {(binding.descriptor_set, binding.number) for binding in bindings}
        for binding in sorted(bindings, key=lambda binding: binding.implicit_order):
            if binding.number is None:
                binding.number = next(n for n in count() if (binding.descriptor_set, n) not in used)
                used.add((binding.descriptor_set, binding.number))

    def _read_integer(self, operand: TypedOperand, description: str) -> int:
        constant = parse_constant(operand.type.text, operand.value, self._module.types)
        if not isinstance(constant, Integer):
            raise LoweringError(f"the {description} must be a constant, not {operand.value}")
        return constant.value

    def _read_name(self, operand: TypedOperand) -> str:
        """Return the string that `operand` points to. It is only debug information."""
        variable = self.variables.get(operand.value)
        text = variable and parse_constant(
            variable.type.text, variable.initializer, self._module.types
        )
        if not isinstance(text, Aggregate):
            return "resource"
        codes = [each.value & 0xFF for each in text.elements if isinstance(each, Integer)]
        return bytes(codes).partition(b"\0")[0].decode(errors="replace") or "resource"

    def _read_global_name(self, metadata_operand: str) -> str:
        """Return the name, with its `@`, in an operand such as `ptr @x`, or "" for `null`."""
        _, sigil, name = metadata_operand.partition("@")
        constant = parse_constant("ptr", sigil + name or None, self._module.types)
        return f"@{constant.name}" if isinstance(constant, Global) else ""

    def _find_constant_buffer_members(self) -> dict[str, ConstantBufferMember]:
        """Read `!hlsl.cbs`, where clang lists each cbuffer's handle and then its members."""
        members = {}
        for node in find_named_metadata(self._module, "hlsl.cbs")[0]:
            operands = self._module.metadata.get_operands(node)
            handle, *names = [self._read_global_name(operand) for operand in operands]
            if handle in self.variables:
                struct = self.variables[handle].type.members[0]
                fields = struct.members[0].members if struct.kind == "target" else struct.members
                offsets = [
                    self._layout.get_member_offset(struct, index)
                    for index, member in enumerate(fields)
                    if member.name != "spirv.Padding"
                ]
                for name, offset in zip(names, offsets, strict=False):
                    members[name] = ConstantBufferMember(handle, offset)
        return members
