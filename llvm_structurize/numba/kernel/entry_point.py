"""Wraps a compiled Numba function in a function that `build_kernel` takes.

| Numba's parameter | the kernel's parameters                                                   |
| number            | itself                                                                    |
| complex `z`       | `z.real`, `z.imag`                                                        |
| tuple `t`         | those of `t.0`, `t.1`, ...                                                |
| array `a`         | `a`, `a.offset`, each `a.shape.N`, and unless contiguous each `a.stride.N` |

Offsets and strides are in bytes. The last parameter is the buffer `status`.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.np.arrayobj import populate_array
from numba.np.numpy_support import as_dtype

from .target import Library, RaiseSite

_I32, _I64 = ir.IntType(32), ir.IntType(64)
_POINTER = ir.IntType(8).as_pointer()


class EntryPoint:
    """The function `name`, which calls the compiled function `result` with the thread's index.

    Offsets, shapes and strides have `index_bits` bits. Raises `TypeError` for a parameter that
    cannot be passed.
    """

    def __init__(self, result: Any, name: str, index_bits: int) -> None:
        self._context = context = result.target_context
        self._index_type = ir.IntType(index_bits)
        self.libraries: list[Library] = result.library.find_dependencies()
        sites = {key: site for each in self.libraries for key, site in each.raise_sites.items()}
        self.raise_sites: list[RaiseSite] = [*sites.values()]
        """Word N of `status` is 0, or the complement of the first thread that raised site N."""
        descriptor = result.fndesc
        named_types = list(zip(descriptor.args[1:], descriptor.argtypes[1:], strict=True))
        parameters = [each for pair in named_types for each in self._flatten_type(*pair)]
        parameters.append(("status", _I32.as_pointer()))
        self.module = context.create_module(name)
        function_type = ir.FunctionType(ir.VoidType(), [type_ for _, type_ in parameters])
        function = ir.Function(self.module, function_type, name)
        for argument, (parameter_name, _) in zip(function.args, parameters, strict=True):
            argument.name = parameter_name
        self._builder = builder = ir.IRBuilder(function.append_basic_block("entry"))
        get_global_id = ir.Function(self.module, ir.FunctionType(_I64, [_I32]), "get_global_id")
        index, values = builder.call(get_global_id, [_I32(0)]), iter(function.args)
        arguments = [index, *[self._build_value(type_, values) for _, type_ in named_types]]
        status, _ = context.call_conv.call_function(
            builder,
            context.declare_function(self.module, descriptor),
            descriptor.restype,
            descriptor.argtypes,
            arguments,
        )
        if sites:
            with cgutils.if_unlikely(builder, status.is_error):
                self._record_exception(function.args[-1], status, [*sites], index)
        builder.ret_void()

    def _flatten_type(self, name: str, type_: Any) -> Iterator[tuple[str, Any]]:
        if isinstance(type_, types.Array):
            yield name, _POINTER
            yield f"{name}.offset", self._index_type
            for field in ("shape", "stride") if type_.layout == "A" else ("shape",):
                yield from [(f"{name}.{field}.{n}", self._index_type) for n in range(type_.ndim)]
        elif isinstance(type_, types.BaseTuple):
            for index, member in enumerate(type_):
                yield from self._flatten_type(f"{name}.{index}", member)
        elif isinstance(type_, types.Complex):
            for part in ("real", "imag"):
                yield from self._flatten_type(f"{name}.{part}", type_.underlying_float)
        elif isinstance(type_, types.Boolean | types.Integer | types.Float):
            yield name, self._context.get_value_type(type_)
        else:
            raise TypeError(
                f"the parameter '{name}' has the type {type_}: expected a number, an array, or a "
                "tuple of those"
            )

    def _build_value(self, type_: Any, values: Iterator[Any]) -> Any:
        """Return Numba's value of `type_`, from the next parameters in `values`."""
        context, builder = self._context, self._builder
        if isinstance(type_, types.Array):
            return self._build_array(type_, values)
        if isinstance(type_, types.BaseTuple):
            members = [self._build_value(member, values) for member in type_]
            return context.make_tuple(builder, type_, members)
        if isinstance(type_, types.Complex):
            number = context.make_complex(builder, type_)
            number.real, number.imag = next(values), next(values)
            return number._getvalue()
        return next(values)

    def _build_array(self, type_: Any, values: Iterator[Any]) -> Any:
        context, builder = self._context, self._builder
        dtype = as_dtype(type_.dtype)
        # These masks change no value. They tell the optimizer its alignment and its sign.
        alignment_mask = self._index_type(-dtype.alignment if type_.aligned else -1)
        size_mask = self._index_type(2 ** (self._index_type.width - 1) - 1)

        def read_index(mask: Any) -> Any:
            return builder.sext(builder.and_(next(values), mask), _I64)

        data = builder.gep(next(values), [read_index(alignment_mask)])
        shape = [read_index(size_mask) for _ in range(type_.ndim)]
        if type_.layout == "A":
            strides = [read_index(alignment_mask) for _ in shape]
        else:
            step = -1 if type_.layout == "C" else 1
            strides = [_I64(dtype.itemsize)]
            for size in shape[::step]:
                strides.append(builder.mul(strides[-1], size))
            strides = strides[:-1][::step]
        array = context.make_array(type_)(context, builder)
        data = builder.bitcast(data, array.data.type)
        populate_array(array, data, shape, strides, _I64(dtype.itemsize), meminfo=None)
        return array._getvalue()

    def _record_exception(self, words: Any, status: Any, keys: Sequence[int], index: Any) -> None:
        builder = self._builder
        key, word_index = builder.ptrtoint(status.excinfoptr, _I64), _I32(0)
        for position, each in enumerate(keys):
            is_match = builder.icmp_unsigned("==", key, _I64(each))
            word_index = builder.select(is_match, _I32(position), word_index)
        complement = builder.not_(builder.trunc(index, _I32))
        builder.atomic_rmw("umax", builder.gep(words, [word_index]), complement, "monotonic")
