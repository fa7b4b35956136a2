"""Finds the symbols that a module references and does not define."""

from __future__ import annotations

from collections.abc import Collection

from ..ir import Module, StructurizeError
from ..ir.function_header import count_global_references
from ..ir.prototypes import find_prototypes, get_symbol_name
from ..ir.symbols import find_global_variables

_INTRINSIC_PREFIXES = ("@llvm.", '@"llvm.')
DEFINE_SYMBOL = "define it in the module or in a library"


class UndefinedSymbolError(StructurizeError):
    """A reference to a function or a variable that neither the module nor a library defines."""

    def __init__(self, names: list[str], remedy: str) -> None:
        quoted = ", ".join(f"'{name}'" for name in names)
        super().__init__(f"undefined symbol{'s' * (len(names) > 1)} {quoted}: {remedy}")
        self.names = names


def find_undefined_symbols(
    module: Module, provided: Collection[str] = (), external_address_space: int | None = None
) -> list[str]:
    """Return the names, without `@`, that `module` uses and only declares.

    Omit intrinsics, the references in `provided`, and the variables of `external_address_space`.
    """
    names = [name for name, each in find_prototypes(module).items() if each.is_declaration]
    names += [
        name
        for name, each in find_global_variables(module).items()
        if each.initializer is None and each.address_space != external_address_space
    ]
    names = [
        each for each in names if each not in provided and not each.startswith(_INTRINSIC_PREFIXES)
    ]
    reference_counts = count_global_references(module) if names else {}
    return [get_symbol_name(name) for name in names if reference_counts[name] > 1]
