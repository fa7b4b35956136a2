"""Clones a kernel and its callees so that each Python loop in them is one loop in the IR.

Numba resolves a callee through the caller's globals and closure, so a patched callee needs a clone
of each caller too. An overload is resolved by type instead, through a template that all kernels
share. So while a kernel compiles, each template returns clones and has a separate cache.
"""

from __future__ import annotations

import operator
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import wraps
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any
from weakref import WeakKeyDictionary

from .while_loops import undo_loop_inversion

DispatcherCloner = Callable[[Any, FunctionType], Any]
"""A function that clones a dispatcher, given the Python function that the clone compiles."""

_LIBRARIES = {*sys.stdlib_module_names, "numpy", "numba", "numba_cuda", "numba_vulkan", "llvmlite"}
"""Packages whose functions are not searched for the user's loops."""

_FACTORY_ATTRIBUTES = ("_overload_func", "_definition_func")
"""The attributes of overload and intrinsic templates whose function returns the implementation."""

_library_caches: WeakKeyDictionary[type, dict[Any, Any]] = WeakKeyDictionary()
"""Our `_impl_cache` for each library overload, whose implementation may call a user's overload."""


@contextmanager
def restore_source_loops(
    kernel: Any, target: Any, clone_dispatcher: DispatcherCloner
) -> Iterator[Any]:
    """Yield `kernel`, or a clone in which `undo_loop_inversion` has patched all that it calls.

    Compile it inside the block, and hold the global compiler lock throughout: the templates and
    the context class of `target`, a Numba target descriptor, are modified until the block ends.
    """
    typing_context, target_context = target.typing_context, target.target_context
    typing_context.refresh()
    target_context.refresh()
    factories = _find_factories(typing_context)
    user_factories = {
        template: attribute
        for template, attribute in factories.items()
        if _is_user_function(getattr(template, attribute)) or _is_user_function(template.key)
    }
    has_extensions = bool(user_factories) or any(
        _is_user_function(lowering)
        for selector in target_context._defns.values()
        for _, lowering in selector.versions
    )
    graph = _CallGraph(typing_context, clone_dispatcher, clones_dispatchers=has_extensions)
    with ExitStack() as stack:

        def override_attribute(owner: type, name: str, value: Any) -> None:
            if name in vars(owner):
                stack.callback(setattr, owner, name, vars(owner)[name])
            else:
                stack.callback(delattr, owner, name)
            setattr(owner, name, value)

        context_class = type(target_context)
        method = _wrap_compile_subroutine(context_class.compile_subroutine, graph)
        override_attribute(context_class, "compile_subroutine", method)
        if has_extensions:
            for template, attribute in factories.items():
                if template in user_factories:
                    factory = _wrap_factory(getattr(template, attribute), graph)
                    override_attribute(template, attribute, staticmethod(factory))
                    override_attribute(template, "_impl_cache", {})
                    override_attribute(template, "_overload_cache", {})
                elif attribute == "_overload_func":
                    cache = _library_caches.setdefault(template, {})
                    override_attribute(template, "_impl_cache", cache)
        yield graph.add_root(kernel)


def _find_factories(typing_context: Any) -> dict[Any, str]:
    """Map each overload's and intrinsic's template class to its entry of `_FACTORY_ATTRIBUTES`.

    `@overload_method` and `@overload_attribute` register their factories as overloads too.
    """
    templates = [type(each) for group in typing_context._functions.values() for each in group]
    for global_type in list(typing_context._globals.values()):
        templates += getattr(global_type, "templates", ())
    return {
        template: attribute
        for template in dict.fromkeys(templates)
        for attribute in _FACTORY_ATTRIBUTES
        if hasattr(template, attribute)
    }


def _wrap_factory(factory: Callable[..., Any], graph: _CallGraph) -> Callable[..., Any]:
    """Return a wrapper of `factory` that returns the clones from `graph` of its implementations."""

    @wraps(factory)
    def get_implementation(*arguments: Any, **keywords: Any) -> Any:
        match result := factory(*arguments, **keywords):
            case FunctionType():
                return graph.add_root(result)
            case (signature, FunctionType() as implementation):
                return signature, graph.add_root(implementation)
        return result

    return get_implementation


def find_names(code: CodeType) -> list[str]:
    """Return the global and attribute names in `code` and in the functions that it defines."""
    nested = [find_names(each) for each in code.co_consts if isinstance(each, CodeType)]
    return sorted(set(code.co_names).union(*nested))


def find_referenced_values(function: FunctionType) -> Iterator[Any]:
    """Yield the values of the globals and the closure variables that `function` names."""
    for name in find_names(function.__code__):
        if name in function.__globals__:
            yield function.__globals__[name]
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # The variable is not yet assigned.
            yield cell.cell_contents


def _is_dispatcher(value: Any) -> bool:
    return isinstance(getattr(value, "__dict__", {}).get("py_func"), FunctionType)


def _is_library(module_name: str | None) -> bool:
    return (module_name or "").partition(".")[0] in _LIBRARIES


def _is_user_function(value: Any) -> bool:
    return isinstance(value, FunctionType) and not _is_library(value.__module__)


def _wrap_compile_subroutine(method: Callable[..., Any], graph: _CallGraph) -> Callable[..., Any]:
    """Return a version of `method`, which `compile_internal` calls, that compiles clones."""

    def compile_subroutine(
        context: Any, builder: Any, impl: Any, *arguments: Any, **keywords: Any
    ) -> Any:
        clone = graph.add_root(impl) if _is_user_function(impl) else impl
        if clone is not impl:
            keywords["caching"] = False  # The cache's key omits the clone's globals.
        return method(context, builder, clone, *arguments, **keywords)

    return compile_subroutine


class _CallGraph:
    """The functions and dispatchers that a kernel references. Each is keyed by its `id`.

    With `clones_dispatchers`, every dispatcher is cloned: a default build may have compiled it
    already, and linked it with an overload that is not patched.
    """

    def __init__(
        self, typing_context: Any, clone_dispatcher: DispatcherCloner, *, clones_dispatchers: bool
    ) -> None:
        self._typing_context = typing_context
        self._clone_dispatcher = clone_dispatcher
        self._clones_dispatchers = clones_dispatchers
        self._nodes: dict[int, Any] = {}
        """A strong reference to each node, so that its `id` is not reused."""
        self._patched_code: dict[int, CodeType] = {}
        self._affected: set[int] = set()
        self._clones: dict[int, Any] = {}

    def add_root(self, root: Any) -> Any:
        """Add `root` and all that it references to the graph, and return `clone(root)`."""
        nodes: dict[int, Any] = {}
        callers: dict[int, list[int]] = {}
        affected: list[int] = []
        worklist = [root]
        while worklist:
            caller = worklist.pop()
            if id(caller) in nodes or id(caller) in self._nodes:
                continue
            nodes[id(caller)] = caller
            if isinstance(caller, FunctionType):
                code = undo_loop_inversion(caller.__code__)
                if code is not caller.__code__:
                    self._patched_code[id(caller)] = code
                    affected.append(id(caller))
            elif self._clones_dispatchers and caller is not root:
                affected.append(id(caller))
            for callee in self._find_callees(caller):
                worklist.append(callee)
                callers.setdefault(id(callee), []).append(id(caller))
                if id(callee) in self._affected:
                    affected.append(id(caller))
        self._nodes |= nodes
        while affected:
            if (key := affected.pop()) not in self._affected:
                self._affected.add(key)
                affected += callers.get(key, ())
        return self.clone(root)

    def clone(self, value: Any) -> Any:
        """Return the clone of `value`, or `value` itself if it references no patched code."""
        if id(value) not in self._affected:
            return value
        if id(value) not in self._clones:
            if isinstance(value, FunctionType):
                self._clone_function(value)
            else:
                function = self.clone(value.py_func)
                if id(value) not in self._clones:  # A recursive function has cloned it by now.
                    self._clones[id(value)] = self._clone_dispatcher(value, function)
        return self._clones[id(value)]

    def _find_callees(self, caller: Any) -> Iterator[Any]:
        if not isinstance(caller, FunctionType):
            if _is_dispatcher(caller):
                yield caller.py_func
            return
        names = find_names(caller.__code__)
        values = [*find_referenced_values(caller), caller.__defaults__]
        modules: set[int] = set()
        while values:
            value = values.pop()
            if isinstance(value, ModuleType):
                if id(value) not in modules and not _is_library(value.__name__):
                    modules.add(id(value))
                    values += [vars(value)[name] for name in names if name in vars(value)]
            elif isinstance(value, tuple):
                values += value
            elif self._is_callee(value):
                yield value

    def _is_callee(self, value: Any) -> bool:
        """Return whether a reference to `value` may be replaced. A template's key may not."""
        if isinstance(value, FunctionType):
            return _is_user_function(value) and self._typing_context._lookup_global(value) is None
        return _is_dispatcher(value)

    def _clone_function(self, function: FunctionType) -> None:
        """Clone `function`. The clone is recorded first, since its scope may reference it."""
        code = self._patched_code.get(id(function), function.__code__)
        scope, cells = dict(function.__globals__), tuple(CellType() for _ in code.co_freevars)
        clone = FunctionType(code, scope, function.__name__, function.__defaults__, cells)
        for attribute in ("__kwdefaults__", "__module__", "__qualname__"):
            setattr(clone, attribute, getattr(function, attribute))
        self._clones[id(function)] = clone
        names = find_names(code)
        clone.__defaults__ = self._clone_reference(function.__defaults__, names)
        scope |= {
            name: self._clone_reference(scope[name], names) for name in names if name in scope
        }
        for cell, original in zip(cells, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # The variable is not yet assigned.
                cell.cell_contents = original.cell_contents
                cell.cell_contents = self._clone_reference(cell.cell_contents, names)

    def _clone_reference(self, value: Any, names: list[str], path: tuple[Any, ...] = ()) -> Any:
        """Return `clone(value)`, extended to tuples and to modules' attributes in `names`.

        A container is copied only if a member has a clone. `path` lists the enclosing modules.
        """
        if isinstance(value, tuple):
            elements = [self._clone_reference(each, names, path) for each in value]
            if all(map(operator.is_, elements, value)):
                return value
            return tuple.__new__(type(value), elements)
        if not isinstance(value, ModuleType):
            return self.clone(value) if self._is_callee(value) else value
        if value in path or _is_library(value.__name__):
            return value
        members = vars(value)
        clones = {
            name: self._clone_reference(members[name], names, (*path, value))
            for name in names
            if name in members
        }
        if all(clone is members[name] for name, clone in clones.items()):
            return value
        module = ModuleType(value.__name__)
        vars(module).update(members | clones)
        return module
