"""The public region tree API, for back ends whose language has no `goto`. See `region_tree`."""

from .forms.regions import region_tree
from .ir import Instruction, Module, Operand, Param, Value, result_types
from .ir.constants import (
    Aggregate,
    Constant,
    Expression,
    Float,
    Global,
    Integer,
    Null,
    Undefined,
    parse_constant,
)
from .printers.regions import format_regions
from .structure.tree import (
    Break,
    Case,
    Code,
    Construct,
    Continue,
    End,
    If,
    Loop,
    Node,
    Region,
    Repeat,
    Return,
    Switch,
    Unreachable,
    Yield,
)

__all__ = [
    "Aggregate",
    "Break",
    "Case",
    "Code",
    "Constant",
    "Construct",
    "Continue",
    "End",
    "Expression",
    "Float",
    "Global",
    "If",
    "Instruction",
    "Integer",
    "Loop",
    "Node",
    "Null",
    "Operand",
    "Param",
    "Region",
    "Repeat",
    "Return",
    "Switch",
    "Undefined",
    "Unreachable",
    "Value",
    "Yield",
    "constant",
    "format_regions",
    "region_tree",
    "result_type",
]


def result_type(module: Module, instruction: Instruction) -> str:
    """Return the result type of `instruction`, which belongs to `module`, or "void"."""
    return result_types.infer_result_type(instruction, module.types, module.has_typed_pointers)


def constant(module: Module, type: str, value: Value) -> Constant | None:
    """Parse `value` as a constant of type `type`. Return None for a local value such as "%x"."""
    if value is not None and value.startswith("%"):
        return None
    return parse_constant(type, value, module.types)
