"""Convert any control flow in LLVM IR to the structured forms that GPU back ends need."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.3.0"

__all__ = [
    "Function",
    "Module",
    "Sources",
    "StructurizeError",
    "StructurizeWarning",
    "Uniformity",
    "ValidationResult",
    "parse_module",
    "register_pass",
    "scope_events",
    "spirv_merges",
    "structurize",
    "validate_translation",
]

if TYPE_CHECKING:
    from .analysis.uniformity import Uniformity
    from .api import parse_module, scope_events, spirv_merges, structurize, validate_translation
    from .ir import Function, Module, Sources, StructurizeError, StructurizeWarning
    from .pipeline.registry import register_pass
    from .validation import ValidationResult
else:
    _DEFINING_MODULES = {
        **dict.fromkeys(["parse_module", "scope_events", "spirv_merges", "structurize"], ".api"),
        "Uniformity": ".analysis.uniformity",
        "ValidationResult": ".validation",
        "validate_translation": ".api",
        "register_pass": ".pipeline.registry",
    }
    """The module that defines each public name, where that is not `ir`."""

    def __getattr__(name):
        """Import `name` on first use, so that a command can start LLVM before it loads `ir`."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(import_module(_DEFINING_MODULES.get(name, ".ir"), __name__), name)
        return globals()[name]

    def __dir__():
        return sorted({*globals(), *__all__})
