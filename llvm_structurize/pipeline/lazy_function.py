"""Defers the import of a pass that most runs do not use. Those take a tenth of the start-up."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from importlib import import_module
from typing import Any


class LazyFunction:
    """The function `name` in the module `module_name` of this package, imported on first use."""

    def __init__(self, module_name: str, name: str) -> None:
        self._module_name = module_name
        self._name = name

    @cached_property
    def __wrapped__(self) -> Callable[..., Any]:
        """The function. `inspect.signature` follows this attribute."""
        function: Callable[..., Any] = getattr(
            import_module(f"..{self._module_name}", __package__), self._name
        )
        return function

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return self.__wrapped__(*arguments, **options)
