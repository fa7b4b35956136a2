"""Lowers one function: its arguments, phis, instructions and terminators."""

from __future__ import annotations

from ....ir import Branch, Edge, Jump, Return, Switch, Terminator, Unreachable
from ....ir.ir_builder import IRValue
from ....ir.operations import TypedOperand
from ....ir.types import I1, I32, I64
from ..convergence import find_escaping_tokens
from .allocation import initialize_workgroup_memory
from .context import Context
from .errors import LoweringError, attribute_errors
from .integers import widen_boolean
from .objects import MemoryObject
from .values import (
    convert_from_native,
    convert_to_native,
    create_pointer,
    create_zero,
    flatten_value,
    is_address,
    unflatten_value,
)


def lower_function(context: Context, accessed: set[MemoryObject]) -> bool:
    """Replace the body of the function of `context`, which accesses the objects `accessed`.

    Return whether the new body has an i64.
    """
    decoded, builder = context.decoded, context.builder
    function = decoded.function
    with attribute_errors(function):
        context.kept_tokens = find_escaping_tokens(function, decoded.graph, decoded.operations)
        _create_blocks(context)
        builder.start_block(context.blocks[context.source_block.name])
        _define_arguments(context)
        initialize_workgroup_memory(context, accessed)
    for block, operations in decoded.operations.items():
        if block is not decoded.graph.blocks[0]:
            context.source_block = block
            builder.start_block(context.blocks[block.name])
        for operation in operations:
            with attribute_errors(function, operation):
                result = context.apply_rule(operation)
            if operation.result and result is not None:
                context.define(operation.result, result)
        with attribute_errors(function):
            _lower_terminator(context, block.terminator)
    return any(value.type.scalar == I64 for value in builder.finish())


def _create_blocks(context: Context) -> None:
    builder, function = context.builder, context.decoded.function
    for block, phis in context.decoded.phis.items():
        name = function.fresh("block") if block.name.isdigit() else block.name
        new = context.blocks[block.name] = builder.create_block(name)
        # Flattening a zero gives the types, and emits nothing.
        for phi in phis:
            zeros = flatten_value(create_zero(builder, phi.type))
            parameters = iter([builder.add_parameter(new, zero.type) for zero in zeros])
            congruence = context.get_congruence(phi.result)
            context.define(phi.result, unflatten_value(phi.type, parameters, congruence))


def _define_arguments(context: Context) -> None:
    builder, arguments = context.builder, context.decoded.function.arguments
    if context.stage and (arguments or context.decoded.function.return_type != "void"):
        raise LoweringError("an entry point must have no arguments and return void")
    for type_text, name in arguments:
        type_ = context.shared.module.types.parse(type_text)
        if is_address(type_):
            context.define(name, create_pointer(builder, 0))
        else:
            context.define(name, convert_from_native(builder.create_argument(type_, name)))


def _lower_terminator(context: Context, terminator: Terminator) -> None:
    builder, types = context.builder, context.shared.module.types
    edges = [_lower_edge(context, edge) for edge in terminator.edges]
    if isinstance(terminator, Jump):
        builder.terminate(Jump(edges[0]))
    elif isinstance(terminator, Branch):
        condition = context.get_value(TypedOperand(I1, terminator.value))
        builder.terminate(Branch(condition.name, *edges), condition)
    elif isinstance(terminator, Switch):
        selector, cases = _lower_selector(context, terminator)
        builder.terminate(Switch("i32", selector.name, cases, edges), selector)
    elif isinstance(terminator, Return):
        value = None
        if terminator.type != "void":
            operand = TypedOperand(types.parse(terminator.type), terminator.value)
            value = convert_to_native(builder, context.get_operand(operand), operand.type)
        builder.create_return(value)
    elif isinstance(terminator, Unreachable):
        builder.terminate(Unreachable())
    else:
        raise LoweringError(f"the terminator '{terminator.opcode}' is not supported")
    builder.block.terminator.metadata = terminator.metadata


def _lower_edge(context: Context, edge: Edge) -> Edge:
    arguments: list[IRValue] = []
    for phi, argument in zip(context.decoded.phis[edge.target], edge.args, strict=True):
        value = context.get_operand(TypedOperand(phi.type, argument or "poison"))
        arguments += flatten_value(value, context.get_congruence(phi.result))
    return context.builder.create_edge(context.blocks[edge.target.name], arguments)


def _lower_selector(context: Context, switch: Switch) -> tuple[IRValue, list[str]]:
    """Return the i32 selector and the cases for `switch`. A wider one becomes a case number."""
    type_ = context.shared.module.types.parse(switch.type)
    selector, *cases = [
        widen_boolean(context.get_value(TypedOperand(type_, text)))
        for text in (switch.value, *switch.cases)
    ]
    if selector.active_bits <= 32 and all(case.active_bits <= 32 for case in cases):
        return selector.resize(I32), [case.resize(I32).name for case in cases]
    number = context.builder.get_constant(I32, len(cases))
    for index, case in enumerate(cases):
        number = selector.compare("eq", case).select(index, number)
    return number, [str(index) for index in range(len(cases))]
