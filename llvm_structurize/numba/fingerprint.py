"""The cache key that distinguishes our builds from Numba's default builds and from stale ones."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Iterator
from functools import cache, partial
from hashlib import sha256
from importlib.machinery import all_suffixes
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import llvmlite

from .. import __version__
from ..pipeline.parser import parse_pipeline
from ..pipeline.registry import BUILT_IN
from .callees import find_referenced_values

_PACKAGE = __package__.partition(".")[0]
_SCALAR_TYPES = (str, bytes, int, float, complex, type(None))


def hash_module_files(path: Path) -> str:
    """Return a digest of the module file at `path`, or of all the modules under a directory."""
    suffixes = tuple(suffix for suffix in all_suffixes() if suffix != ".pyc")
    files = sorted(file for file in path.rglob("*") if file.name.endswith(suffixes)) or [path]
    digest = sha256()
    for file in filter(Path.is_file, files):
        digest.update(file.relative_to(path).as_posix().encode())
        digest.update(sha256(file.read_bytes()).digest())
    return digest.hexdigest()


_PACKAGE_DIGEST = hash_module_files(Path(__file__).parents[1])
"""Computed at import: a later edit of the files does not change the code that this process runs."""


def compute_fingerprint(passes: str) -> str:
    """Return a hex digest of everything that determines the output of the pipeline `passes`.

    That is this package's files, llvmlite's version, `passes` itself, and the code of its plugins.
    """
    parts = [_PACKAGE_DIGEST, __version__, llvmlite.__version__, passes]
    for step in parse_pipeline(passes):
        if step.entry.name not in BUILT_IN:
            parts += _describe_plugin(step.entry.run)
    return sha256(repr(parts).encode()).hexdigest()[:12]


def _describe_plugin(plugin: Callable[..., Any]) -> Iterator[str]:
    """Yield the code and the data that `plugin` references, directly or not."""
    worklist: list[Any] = [plugin]
    visited: dict[int, Any] = {}
    while worklist:
        value = worklist.pop()
        if isinstance(value, _SCALAR_TYPES):
            yield repr(value)
        elif isinstance(value, tuple | frozenset):
            yield str(len(value))
            worklist += value if isinstance(value, tuple) else sorted(value, key=repr)
        elif id(value) not in visited:
            visited[id(value)] = value
            if isinstance(value, ModuleType):
                yield _hash_module(value)
            else:
                worklist += _find_dependencies(value)


def _find_dependencies(value: Any) -> list[Any]:
    """Return the values that determine the behavior of `value`, if that is the user's code."""
    if isinstance(value, CodeType):
        return [value.co_code, value.co_names, value.co_consts]
    if isinstance(value, dict | list | set):
        items = value.items() if isinstance(value, dict) else value
        return [frozenset(items) if isinstance(value, set) else tuple(items)]
    if isinstance(value, re.Pattern):
        return [value.pattern, value.flags]
    if isinstance(value, partial):
        return [value.func, value.args, *value.keywords.items()]
    if isinstance(value, MethodType | staticmethod | classmethod):
        return [value.__func__, getattr(value, "__self__", None)]
    if isinstance(value, property):
        return [value.fget, value.fset]
    if isinstance(value, FunctionType):
        if _is_already_hashed(value.__module__):
            return [value.__qualname__, getattr(value, "__wrapped__", None)]
        defaults = [value.__defaults__, *(value.__kwdefaults__ or {}).items()]
        return [value.__code__, *defaults, *find_referenced_values(value)]
    if isinstance(value, type):
        return (
            [] if _is_already_hashed(value.__module__) else [*value.__bases__, *vars(value).items()]
        )
    attributes = getattr(value, "__dict__", {})
    is_opaque = _is_already_hashed(type(value).__module__) and not isinstance(
        value, SimpleNamespace
    )
    return [attributes.get("__wrapped__")] if is_opaque else [type(value), attributes]


def _is_already_hashed(module_name: str | None) -> bool:
    """Return whether Python's version or `_PACKAGE_DIGEST` already covers `module_name`."""
    package = (module_name or "").partition(".")[0]
    return package == _PACKAGE or package in sys.stdlib_module_names


@cache
def _hash_module(module: ModuleType) -> str:
    """Return a digest of the files of the top-level package that contains `module`."""
    root = sys.modules.get(module.__name__.partition(".")[0], module)
    file = getattr(root, "__file__", None)
    paths = getattr(root, "__path__", None) or ([file] if file else [])
    if _is_already_hashed(module.__name__):
        return module.__name__
    return " ".join([module.__name__, *(hash_module_files(Path(path)) for path in paths)])
