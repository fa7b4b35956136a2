"""Defines the functions that a kernel may call without defining them.

    declare i64 @_Z13get_global_idj(i32)   =>   define internal i64 @builtin._Z13get_global_idj(...)

These are OpenCL's work-item, synchronization, integer and atomic functions, plain or mangled, and
parts of the C library. The definitions call intrinsics, a target's math functions, and its
`PRIMITIVES`.
"""

from __future__ import annotations

from typing import NamedTuple

from ...ir import Module, StructurizeError
from ...ir.prototypes import Prototype, find_prototypes, format_global_name, get_symbol_name
from ...ir.retarget import replace_globals
from ...ir.text_edits import Edits, apply_edits
from ...ir.types import DOUBLE, FLOAT, HALF, I32, VOID, Type
from .libc import LIBC_BODIES
from .target import INLINE, KernelTarget, format_dimension_function

PRIMITIVES = (
    "@kernel.local_id",
    "@kernel.group_id",
    "@kernel.global_size",
    "@kernel.barrier",
    "@kernel.trap",
)
"""What each target defines. The first three take a dimension, and `barrier` an i1 that says
whether it also orders the accesses to buffers."""

INEXACT_INTRINSICS = {
    **dict.fromkeys(["sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh"], "ff"),
    **dict.fromkeys(["exp", "exp2", "exp10", "log", "log2", "log10"], "ff"),
    **{"pow": "fff", "atan2": "fff", "powi": "ffw"},
}
"""The math functions that LLVM has intrinsics for, each with its `_Builtin.signature`."""
_INEXACT_FUNCTIONS = {
    **INEXACT_INTRINSICS,
    **dict.fromkeys(["expm1", "log1p", "asinh", "acosh", "atanh", "cbrt", "erf", "erfc"], "ff"),
    **{"tgamma": "ff", "lgamma": "ff", "hypot": "fff", "nextafter": "fff"},
}
_SYNONYMS = {
    **{"pown": "powi", "powr": "pow", "scalbn": "ldexp", "labs": "abs", "llabs": "abs"},
    **{"work_group_barrier": "barrier", "get_enqueued_local_size": "get_local_size"},
    **dict.fromkeys(["read_mem_fence", "write_mem_fence"], "mem_fence"),
}
_PREFIXES = {"atom_": "atomic_", "native_": "", "half_": ""}
_GLOBAL_MEMORY_FENCE = 2
_UNSIGNED_CODES = "htjmy"
"""The unsigned integer types in the Itanium C++ mangling."""


class _Builtin(NamedTuple):
    signature: str
    """A letter for the result and for each parameter: `f` or `i` for the overloaded float or
    integer type, `w` for i32, `n` for any integer type, `p` for a pointer and `v` for void."""
    body: str
    """Instructions that compute `%result` from `%a`, `%b` and `%c`. `{T}` is the overloaded type,
    `{R}` the result type, `{P}` the pointer type, and `{s}` is "s" or "u" for the signedness."""


def _wrap_intrinsic(name: str, signature: str, extra_operands: str = "") -> _Builtin:
    types = ["i32" if letter == "w" else "{T}" for letter in signature[1:]]
    operands = ", ".join(f"{type_} %{value}" for type_, value in zip(types, "abc", strict=False))
    return _Builtin(signature, f"%result = call {{R}} @llvm.{name}({operands}{extra_operands})")


def _wrap_atomic(operation: str, value: str = "%b") -> _Builtin:
    signature = "ipi" if value == "%b" else "ip"
    return _Builtin(signature, f"%result = atomicrmw {operation} {{P}} %a, {{T}} {value} monotonic")


_FLOAT_BUILTINS = {
    **{name: _wrap_intrinsic(name, "ff") for name in ("sqrt", "fabs", "floor", "ceil", "trunc")},
    **{name: _wrap_intrinsic(name, "ff") for name in ("round", "roundeven", "rint", "nearbyint")},
    **{name: _wrap_intrinsic(name, "nf") for name in ("lround", "llround", "lrint", "llrint")},
    **dict.fromkeys(["fmin", "min"], _wrap_intrinsic("minnum", "fff")),
    **dict.fromkeys(["fmax", "max"], _wrap_intrinsic("maxnum", "fff")),
    "copysign": _wrap_intrinsic("copysign", "fff"),
    "ldexp": _wrap_intrinsic("ldexp", "ffw"),
    "fma": _wrap_intrinsic("fma", "ffff"),
    "mad": _wrap_intrinsic("fmuladd", "ffff"),
    "fmod": _Builtin("fff", "%result = frem {T} %a, %b"),
    "rsqrt": _Builtin("ff", "%root = call {T} @llvm.sqrt({T} %a)  %result = fdiv {T} 1.0, %root"),
    "fdim": _Builtin(
        "fff",
        "%is.zero = fcmp ole {T} %a, %b  %difference = fsub {T} %a, %b"
        "  %result = select i1 %is.zero, {T} 0.0, {T} %difference",
    ),
    "clamp": _Builtin(
        "ffff",
        "%raised = call {T} @llvm.maxnum({T} %a, {T} %b)"
        "  %result = call {T} @llvm.minnum({T} %raised, {T} %c)",
    ),
    "frexp": _Builtin(
        "ffp",
        "%pair = call {{ {T}, i32 }} @llvm.frexp({T} %a)"
        "  %exponent = extractvalue {{ {T}, i32 }} %pair, 1  store i32 %exponent, {P} %b"
        "  %result = extractvalue {{ {T}, i32 }} %pair, 0",
    ),
    "modf": _Builtin(
        "ffp",
        "%whole = call {T} @llvm.trunc({T} %a)  store {T} %whole, {P} %b"
        "  %is.whole = fcmp oeq {T} %a, %whole  %difference = fsub {T} %a, %whole"
        "  %fraction = select i1 %is.whole, {T} 0.0, {T} %difference"
        "  %result = call {T} @llvm.copysign({T} %fraction, {T} %a)",
    ),
}
_INTEGER_BUILTINS = {
    "min": _wrap_intrinsic("{s}min", "iii"),
    "max": _wrap_intrinsic("{s}max", "iii"),
    "popcount": _wrap_intrinsic("ctpop", "ii"),
    "clz": _wrap_intrinsic("ctlz", "ii", ", i1 false"),
    "ctz": _wrap_intrinsic("cttz", "ii", ", i1 false"),
    "add_sat": _wrap_intrinsic("{s}add.sat", "iii"),
    "sub_sat": _wrap_intrinsic("{s}sub.sat", "iii"),
    "rotate": _Builtin("iii", "%result = call {T} @llvm.fshl({T} %a, {T} %a, {T} %b)"),
    "abs": _Builtin(
        "ii",
        "%is.negative = icmp {s}lt {T} %a, 0  %negated = sub {T} 0, %a"
        "  %result = select i1 %is.negative, {T} %negated, {T} %a",
    ),
    "clamp": _Builtin(
        "iiii",
        "%raised = call {T} @llvm.{s}max({T} %a, {T} %b)"
        "  %result = call {T} @llvm.{s}min({T} %raised, {T} %c)",
    ),
    **{f"atomic_{name}": _wrap_atomic(name) for name in ("add", "sub", "and", "or", "xor", "xchg")},
    **{f"atomic_{name}": _wrap_atomic("{u}" + name) for name in ("min", "max")},
    "atomic_inc": _wrap_atomic("add", "1"),
    "atomic_dec": _wrap_atomic("sub", "1"),
    "atomic_cmpxchg": _Builtin(
        "ipii",
        "%pair = cmpxchg {P} %a, {T} %b, {T} %c monotonic monotonic"
        "  %result = extractvalue {{ {T}, i1 }} %pair, 0",
    ),
}
_WORK_ITEM_VALUES = {
    "get_local_id": "%local_id",
    "get_group_id": "%group_id",
    "get_global_id": "%global_id",
    "get_local_size": "%local_size",
    "get_global_size": "%global_size",
    "get_num_groups": "%group_count",
    "get_global_offset": "0",
}
_WORK_ITEM_BODY = """
  %local_id = call i32 @kernel.local_id(i32 %dimension)
  %group_id = call i32 @kernel.group_id(i32 %dimension)
  %local_size = call i32 @kernel.local_size(i32 %dimension)
  %global_size = call i32 @kernel.global_size(i32 %dimension)
  %first_id = mul nuw i32 %group_id, %local_size
  %global_id = add nuw i32 %first_id, %local_id
  %last_id = sub i32 %global_size, 1
  %last_group = udiv i32 %last_id, %local_size
  %group_count = add i32 %last_group, 1
"""


class _Name(NamedTuple):
    """A symbol as the name of a built-in function."""

    function: str
    is_unsigned: bool


def has_barrier(module: Module) -> bool:
    """Return whether `module` declares OpenCL's barrier, or an intrinsic that is one."""
    declared = [name for name, each in find_prototypes(module).items() if each.is_declaration]
    functions = [_decode_name(get_symbol_name(name)).function for name in declared]
    return any(
        each == "barrier" or (each.startswith("llvm.") and ".barrier" in each) for each in functions
    )


def define_builtins(text: str, target: KernelTarget, workgroup_size: tuple[int, int, int]) -> str:
    """Return `text` with a definition for each built-in function that it declares.

    A function that does not return, such as `abort` or a Rust panic, becomes a trap. Raises
    `StructurizeError` if a work-item function has the wrong signature.
    """
    module = Module(text)
    prototypes = find_prototypes(module)
    noreturn_names = module.attributes.find_functions_with("noreturn")
    writer = _DefinitionWriter(target)
    edits: Edits = {}
    new_names = {}
    for name, prototype in prototypes.items():
        if prototype.is_declaration:
            new_name = format_global_name(f"builtin.{get_symbol_name(name)}")
            if writer.define_function(prototype, new_name, name[1:] in noreturn_names):
                edits[prototype.start], new_names[name] = (prototype.end, ""), new_name
    declarations = [
        declaration
        for name, declaration in writer.declarations.items()
        if name not in prototypes or name in new_names
    ]
    local_size = format_dimension_function("@kernel.local_size", map(str, workgroup_size), 1, "")
    text = replace_globals(apply_edits(text, edits), new_names)
    return "\n".join([text, *writer.definitions, *declarations, local_size])


def _decode_name(symbol: str) -> _Name:
    """Demangle `symbol`, and replace a synonym by the name that the tables have."""
    function, codes = symbol, ""
    rest = symbol[2:].lstrip("0123456789")
    if symbol.startswith("_Z") and (digits := symbol[2 : len(symbol) - len(rest)]):
        function, codes = rest[: int(digits)], rest[int(digits) :].rstrip("S_0123456789")
    for prefix, replacement in _PREFIXES.items():
        if codes and function.startswith(prefix):
            function = replacement + function.removeprefix(prefix)
    return _Name(_SYNONYMS.get(function, function), codes.endswith(tuple(_UNSIGNED_CODES)))


class _DefinitionWriter:
    def __init__(self, target: KernelTarget) -> None:
        self._target = target
        self.definitions: list[str] = []
        self.declarations: dict[str, str] = {}
        """Of the target's math functions, by name."""

    def define_function(self, prototype: Prototype, new_name: str, is_noreturn: bool) -> bool:
        """Define `new_name` as the built-in function of `prototype`. Return whether it is one."""
        symbol = get_symbol_name(prototype.name)
        name = _decode_name(symbol)
        types = [parameter.type for parameter in prototype.parameters]
        body: str | None
        if is_noreturn or symbol == "abort":
            body = "call void @kernel.trap()  unreachable"
        elif (
            key := f"{prototype.return_type} {symbol}({', '.join(map(str, types))})"
        ) in LIBC_BODIES:
            body = LIBC_BODIES[key]
        elif name.function in _WORK_ITEM_VALUES:
            body = _format_work_item_body(prototype, name.function)
        elif name.function in ("barrier", "mem_fence"):
            body = _format_synchronization_body(prototype, name.function)
        elif prototype.return_type.kind == "vector":
            scalar = prototype._replace(
                return_type=prototype.return_type.scalar,
                parameters=[each._replace(type=each.type.scalar) for each in prototype.parameters],
            )
            scalar_name = format_global_name(f"builtin.scalar.{symbol}")
            is_elementwise = all(each.kind != "pointer" for each in types)
            if not (is_elementwise and self.define_function(scalar, scalar_name, False)):
                return False
            body = _format_vector_body(prototype.return_type, types, scalar_name)
        else:
            body = self._format_scalar_body(name, symbol, prototype.return_type, types)
        if body is None:
            return False
        parameters = [f"{type_} {_get_parameter_name(index)}" for index, type_ in enumerate(types)]
        self.definitions.append(
            f"define internal {prototype.return_type} {new_name}"
            f"({', '.join(parameters + ['...'] * prototype.is_variadic)}) {INLINE} {{\n"
            f"  {body}\n}}"
        )
        return True

    def _format_scalar_body(
        self, name: _Name, symbol: str, result: Type, types: list[Type]
    ) -> str | None:
        overload = next((each for each in [*types, result] if each.kind != "pointer"), VOID)
        function = name.function
        builtin: _Builtin | None = None
        if overload.kind == "integer":
            # Without mangling, the signedness is known only for the C library's functions.
            is_known = symbol.startswith("_Z") or function == "abs"
            builtin = _INTEGER_BUILTINS.get(function) if is_known else None
        elif overload in (HALF, FLOAT, DOUBLE):
            if symbol.startswith("llvm."):
                function = symbol.split(".")[1]
                function = function if function in INEXACT_INTRINSICS else ""
            elif overload == FLOAT and function == symbol:
                function = _SYNONYMS.get(symbol[:-1], symbol[:-1]) if symbol[-1] == "f" else ""
            builtin = _FLOAT_BUILTINS.get(function)
            signature = _INEXACT_FUNCTIONS.get(function)
            if signature and _matches_signature(signature, overload, [result, *types]):
                callee = self._target.get_math_function(function, overload)
                if callee.startswith("@llvm.") and symbol.startswith("llvm."):
                    return None  # The target implements the intrinsic.
                builtin = self._wrap_math_function(callee, signature, result, types)
        if builtin is None or not _matches_signature(builtin.signature, overload, [result, *types]):
            return None
        body = builtin.body.format(
            T=overload,
            R=result,
            P=next((each for each in types if each.kind == "pointer"), ""),
            s="u" if name.is_unsigned else "s",
            u="u" * name.is_unsigned,
        )
        return f"{body}  ret {result} %result"

    def _wrap_math_function(
        self, callee: str, signature: str, result: Type, types: list[Type]
    ) -> _Builtin:
        if not callee.startswith("@llvm."):
            self.declarations[callee] = (
                f"declare {result} {callee}({', '.join(map(str, types))}) "
                "nounwind willreturn memory(none)"
            )
        operands = ", ".join(f"{each} {_get_parameter_name(n)}" for n, each in enumerate(types))
        return _Builtin(signature, f"%result = call {result} {callee}({operands})")


def _get_parameter_name(index: int) -> str:
    return f"%{'abc'[index]}" if index < 3 else f"%parameter{index}"


def _matches_signature(signature: str, overload: Type, types: list[Type]) -> bool:
    """Return whether `types`, the result's and the parameters', are those of `signature`."""
    return len(signature) == len(types) and all(
        {"w": type_ == I32, "n": type_.kind == "integer", "p": type_.kind == "pointer"}.get(
            letter, type_ == overload
        )
        for letter, type_ in zip(signature, types, strict=True)
    )


def _format_resize(value: str, source: Type, destination: Type) -> str:
    opcode = "zext" if source.bits < destination.bits else "trunc"
    return f"{'bitcast' if source == destination else opcode} {source} {value} to {destination}"


def _format_work_item_body(prototype: Prototype, function: str) -> str:
    result, types = prototype.return_type, [each.type for each in prototype.parameters]
    if prototype.is_variadic or [each.kind for each in [result, *types]] != ["integer"] * 2:
        raise StructurizeError(
            f"{prototype.name} is declared with the wrong signature: expected one integer "
            f"parameter, the dimension, and an integer result, as in 'size_t {function}(unsigned)'"
        )
    return (
        f"%dimension = {_format_resize('%a', types[0], I32)}{_WORK_ITEM_BODY}"
        f"  %result = {_format_resize(_WORK_ITEM_VALUES[function], I32, result)}"
        f"  ret {result} %result"
    )


def _format_synchronization_body(prototype: Prototype, function: str) -> str:
    kinds = {each.type.kind for each in prototype.parameters}
    if prototype.is_variadic or prototype.return_type != VOID or kinds - {"integer"}:
        raise StructurizeError(
            f"{prototype.name} is declared with the wrong signature: expected "
            f"'void {function}(unsigned flags)' or 'void {function}(void)'"
        )
    if function == "mem_fence":
        return "fence acq_rel  ret void"
    if not prototype.parameters:
        return "call void @kernel.barrier(i1 true)  ret void"
    type_ = prototype.parameters[0].type
    return (
        f"%flag = and {type_} %a, {_GLOBAL_MEMORY_FENCE}  %is.global = icmp ne {type_} %flag, 0"
        "  call void @kernel.barrier(i1 %is.global)  ret void"
    )


def _format_vector_body(result: Type, types: list[Type], scalar_name: str) -> str:
    """Return instructions that call `scalar_name` for each element. A scalar is broadcast."""
    lines, vector = [], "poison"
    for element in range(result.length):
        operands = []
        for index, type_ in enumerate(types):
            value = _get_parameter_name(index)
            if type_.kind == "vector":
                lines.append(f"{value}.{element} = extractelement {type_} {value}, i32 {element}")
                value += f".{element}"
            operands.append(f"{type_.scalar} {value}")
        lines += [
            f"%scalar{element} = call {result.scalar} {scalar_name}({', '.join(operands)})",
            f"%vector{element} = insertelement {result} {vector}, "
            f"{result.scalar} %scalar{element}, i32 {element}",
        ]
        vector = f"%vector{element}"
    return "\n  ".join([*lines, f"ret {result} {vector}"])
