"""Rules that create, offset, convert and compare pointers and handles."""

from __future__ import annotations

from ....ir.ir_builder import IRValue
from ....ir.operations import Operation
from ....ir.types import I32, I64, get_pointer_type
from .addressing import get_offset_formula
from .bit_operations import get_constant_like, join_words, split_words
from .bit_packing import pack_words, unpack_words
from .context import Context, Rule
from .errors import LoweringError
from .integers import cast_integer, compare_integers
from .objects import ObjectKind
from .values import Lowered, Offset, Pointer, as_pointer, create_pointer

_POINTER = get_pointer_type(0)


def _convert_to_integer(context: Context, pointer: Pointer) -> IRValue:
    return join_words(pack_words(context.builder, pointer, _POINTER), I64)


def _convert_to_pointer(context: Context, integer: IRValue) -> Pointer:
    return as_pointer(unpack_words(context.builder, split_words(integer), _POINTER))


def _lower_alloca(context: Context, operation: Operation) -> Lowered:
    graph = context.decoded.graph
    index = graph.rpo_index[context.source_block]
    if any(header <= index <= graph.predecessors[header][-1] for header in graph.headers):
        raise LoweringError("an alloca in a loop is not supported: move it to the entry block")
    return create_pointer(context.builder, context.shared.objects.get_alloca(operation).id)


def _lower_address_arithmetic(context: Context, operation: Operation) -> Lowered:
    """Lower `getelementptr` and `llvm.spv.resource.getpointer`."""
    formula = get_offset_formula(operation, context.layout)
    targets = context.get_facts(operation.operands[0]).targets
    if not targets and operation.name != "getelementptr":
        raise LoweringError("the handle is not bound to any resource")
    # A pointer that addresses no object is only an integer, and its offset has no 32-bit limit.
    is_integer = all(target.kind in (ObjectKind.NULL, ObjectKind.INTEGER) for target in targets)
    if texel_size := operation.get_return_attribute("dereferenceable"):
        for target in targets:
            target.size = texel_size if target.kind is ObjectKind.IMAGE else target.size

    def add_offset(base: Pointer, *operands: IRValue) -> Pointer:
        terms = [
            (operands[position - 1], operation.operands[position].type.scalar, scale)
            for position, scale in formula.indices
        ]
        if is_integer:
            address = _convert_to_integer(context, base) + formula.constant
            for index, type_, scale in terms:
                address += cast_integer(index, type_, I64, is_signed=True) * scale
            return _convert_to_pointer(context, address)
        offset = base.offset.add_constant(formula.constant)
        if operation.name != "getelementptr":
            offset = Offset(formula.constant, 0, get_constant_like(base.descriptor_index, 0))
        for index, type_, scale in terms:
            offset = offset.add_scaled(cast_integer(index, type_, I32, is_signed=True), scale)
        return base._replace(offset=offset)

    return context.map_elements(operation, add_offset)


def _lower_pointer_to_integer(context: Context, operation: Operation) -> Lowered:
    type_ = operation.type.scalar
    return context.map_elements(
        operation,
        lambda pointer: cast_integer(
            _convert_to_integer(context, pointer), I64, type_, is_signed=False
        ),
    )


def _lower_integer_to_pointer(context: Context, operation: Operation) -> Lowered:
    type_ = operation.operands[0].type.scalar
    return context.map_elements(
        operation,
        lambda value: _convert_to_pointer(
            context, cast_integer(value, type_, I64, is_signed=False)
        ),
    )


def _lower_pointer_mask(context: Context, operation: Operation) -> Lowered:
    def apply_mask(pointer: Pointer, mask: IRValue) -> Pointer:
        masked = _convert_to_pointer(context, _convert_to_integer(context, pointer) & mask)
        return masked._replace(descriptor_index=pointer.descriptor_index)

    return context.map_elements(operation, apply_mask)


def _lower_compare(context: Context, operation: Operation) -> Lowered:
    """Lower `icmp` of integers or pointers."""
    predicate, type_ = operation.flags[-1], operation.operands[0].type.scalar

    targets = [
        each for operand in operation.operands for each in context.get_facts(operand).targets
    ]
    if any(each.is_argument for each in targets):
        raise LoweringError("a pointer argument cannot be compared")

    def compare(left: IRValue | Pointer, right: IRValue | Pointer) -> IRValue:
        if isinstance(left, IRValue) and isinstance(right, IRValue):
            return compare_integers(predicate, type_.bits, left, right)
        left, right = as_pointer(left), as_pointer(right)
        if left.object_id is right.object_id and left.object_id.constant:
            signed = predicate.replace("u", "s")
            holds = left.offset.divide(1).compare(signed, right.offset.divide(1))
        else:
            holds = _convert_to_integer(context, left).compare(
                predicate, _convert_to_integer(context, right)
            )
        if not any(each.is_descriptor_array for each in targets):
            return holds
        is_same_descriptor = left.descriptor_index.compare("eq", right.descriptor_index)
        return is_same_descriptor.select(
            holds, left.descriptor_index.compare(predicate, right.descriptor_index)
        )

    return context.map_elements(operation, compare)


def _lower_handle(context: Context, operation: Operation) -> Lowered:
    resource = context.shared.objects.get_resource(operation)
    handle = create_pointer(context.builder, resource.id)
    index = context.get_value(operation.operands[3])
    context.declared_indices.add(index)
    return handle._replace(descriptor_index=index)


def _lower_counter_handle(context: Context, operation: Operation) -> Lowered:
    """Keep the buffer's descriptor index. `Context.define` sets the id of the only counter."""
    buffer = context.get_pointer(operation.operands[0])
    return buffer._replace(object_id=context.builder.get_constant(I32, 0))


RULES: dict[str, Rule] = {
    "alloca": _lower_alloca,
    "getelementptr": _lower_address_arithmetic,
    "ptrtoint": _lower_pointer_to_integer,
    "ptrtoaddr": _lower_pointer_to_integer,
    "inttoptr": _lower_integer_to_pointer,
    "llvm.ptrmask": _lower_pointer_mask,
    "icmp": _lower_compare,
    "llvm.spv.resource.getpointer": _lower_address_arithmetic,
    "llvm.spv.resource.handlefrombinding": _lower_handle,
    "llvm.spv.resource.handlefromimplicitbinding": _lower_handle,
    "llvm.spv.resource.counterhandlefrombinding": _lower_counter_handle,
    "llvm.spv.resource.counterhandlefromimplicitbinding": _lower_counter_handle,
}
